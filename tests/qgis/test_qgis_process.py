"""The built zip, run by the real qgis_process."""

import json
import os
import shutil

import numpy as np
import pyogrio
import pytest
import rasterio

import geoengine
from tests.qgis.installations import Qgis


def band(path):
    with rasterio.open(path) as raster:
        return raster.read()


def results(process):
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)["results"]


def test_results_equal_those_of_the_engine_alone(qgis, study, tmp_path):
    folder = tmp_path / 'Zoë\'s "птицы" 鳩'
    folder.mkdir()
    tracks = shutil.copy(study, folder / "день 1.gpkg")
    outputs = results(qgis.process("geoengine:analyse", INPUT=tracks, OUTPUT=folder / "ré sults"))

    geoengine.analyse(study, tmp_path / "direct", report=False)
    for name, file in [("STATE_PROBABILITY", "states.tif"), ("ENTROPY", "entropy.tif")]:
        np.testing.assert_array_equal(band(outputs[name]), band(tmp_path / "direct" / file))
    path, layer = outputs["FIXES"].split("|layername=")
    direct = pyogrio.read_dataframe(tmp_path / "direct" / "analysis.gpkg", "fixes")
    assert pyogrio.read_dataframe(path, layer).equals(direct)


def test_ranges_come_back_as_layers(qgis, study, tmp_path):
    outputs = results(qgis.process("geoengine:ranges", INPUT=study, OUTPUT=tmp_path / "ranges"))
    assert band(outputs["UTILISATION"])[0].sum() == pytest.approx(1, abs=1e-3)
    assert set(pyogrio.read_dataframe(*outputs["ANIMAL_RANGES"].split("|layername=")).level) == {0.5, 0.95}


def test_model_chains_entropy_states_and_rasterise(qgis, desktop, study, tmp_path):
    output = desktop("running.save_model", tmp_path / "chain.model3")
    results(qgis.process(tmp_path / "chain.model3", TRACKS=study, **{output: tmp_path / "model.tif"}))

    geoengine.entropy(study, tmp_path / "entropy.gpkg")
    geoengine.states(tmp_path / "entropy.gpkg", tmp_path / "states.gpkg", states=2, report=False)
    geoengine.rasterise(tmp_path / "states.gpkg", column="p_state2", out=tmp_path / "direct.tif")
    np.testing.assert_array_equal(band(tmp_path / "model.tif"), band(tmp_path / "direct.tif"))


def test_without_the_engine_it_says_what_to_do(qgis, study, tmp_path):
    process = qgis.process(
        "geoengine:analyse", {"GEOENGINE_PYTHON": ""}, INPUT=study, OUTPUT=tmp_path / "out"
    )
    assert process.returncode != 0
    assert "run geoengine > Set up engine" in process.stderr
    assert "Traceback" not in process.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(not os.environ.get("CI"), reason="downloads the engine's libraries: set CI=1 to run it")
def test_from_an_empty_profile_to_a_map(qgis, plugin_zip, study, tmp_path):
    if qgis.name != "system":
        pytest.skip("once is enough, on the Python that lacks pip")
    with Qgis(qgis.name, tmp_path / "Zoë's профиль").desktop() as desktop:
        desktop("running.install", plugin_zip)
        assert "profiles/default/geoengine" in desktop("running.set_up", timeout=600)
        tree = desktop("running.run_and_load", "analyse", {"INPUT": study, "OUTPUT": tmp_path / "out"})
    assert [layer["name"] for layer in tree if layer["visible"]] == ["Dominant state"]


def test_selection_comes_back_as_a_map(qgis, sample, tmp_path):
    asked = {"INPUT": sample / "collars.csv.gz", "LANDSCAPE": f"{sample / 'landscape.gpkg'}|layername=woods"}
    outputs = results(qgis.process("geoengine:selection", **asked, STATES=1, OUTPUT=tmp_path / "out"))
    assert outputs["SELECTION_MAP"].endswith("selection.tif")
    assert "woods_inside = 1" in (tmp_path / "out" / "selection.csv").read_text()
