"""What QGIS does to a file that it shows is no change; what a user saves is."""

import shutil

import pytest

import geoengine
from geoengine.store.staging import check_folder


@pytest.fixture(scope="module")
def first(study, tmp_path_factory):
    geoengine.analyse(study, out := tmp_path_factory.mktemp("first"), states=2, report=False)
    return out


@pytest.fixture
def results(first, tmp_path):
    return shutil.copytree(first, tmp_path / "results")


def test_looking_is_no_change(desktop, first, results):
    desktop("touching.look", results)
    check_folder(results, False, "analyse")
    desktop("touching.close")
    assert (results / "analysis.gpkg").read_bytes() != (first / "analysis.gpkg").read_bytes()
    assert (results / "states.tif.aux.xml").exists()
    check_folder(results, False, "analyse")


@pytest.mark.parametrize(
    "change", ["correct_state", "delete_field", "save_project", "save_layer_style", "save_raster_style"]
)
def test_saving_is_a_change(desktop, results, change):
    assert desktop(f"touching.{change}", results)
    with pytest.raises(geoengine.OutputError, match="has been changed"):
        check_folder(results, False, "analyse")


def test_the_algorithm_names_a_changed_file(qgis, study, results):
    (results / "parameters.csv").write_text("mine")
    done = qgis.process("geoengine:analyse", INPUT=study, OUTPUT=results)
    assert done.returncode and "parameters.csv has been changed" in done.stdout + done.stderr
    assert (results / "parameters.csv").read_text() == "mine"
