"""A rerun destroys nothing that a user changed, and is stopped by nothing else."""

import os
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio

import geoengine
from geoengine import OutputError
from geoengine.store.staging import staged_folder
from tests.made_up import flight, table

QUICK = {"input_crs": "local", "states": 2, "report": False}


def analyse(out, **options):
    return geoengine.analyse(table(flight()), out, **QUICK | options)


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def no_work(stage, done):
    raise AssertionError(f"The work began: {stage}")


def sql(script):
    def change(path):
        with closing(sqlite3.connect(path)) as package:
            for name in (
                "ST_IsEmpty",
                "ST_MinX",
                "ST_MaxX",
                "ST_MinY",
                "ST_MaxY",
            ):  # GDAL's triggers name them
                package.create_function(name, 1, lambda shape: 0)
            package.executescript(script)

    return change


def add_raster(path):
    place = {"crs": "EPSG:27700", "transform": rasterio.Affine(10, 0, 0, 0, -10, 0)}
    more = {"APPEND_SUBDATASET": "YES", "RASTER_TABLE": "habitat"}
    with rasterio.open(path, "w", "GPKG", 4, 4, 1, dtype="uint8", **place, **more) as raster:
        raster.write(np.ones((1, 4, 4), np.uint8))


def rewrite_fixes(path):
    geopandas.read_file(path, layer="fixes").assign(state=1).to_file(path, layer="fixes")


def swap_a_digit(path):
    status = path.stat()
    path.write_bytes(path.read_bytes().replace(b"1", b"2", 1))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


ADD_PROJECT = sql("CREATE TABLE qgis_projects (name TEXT PRIMARY KEY, metadata BLOB, content BLOB)")
CORRECT_STATE = sql("UPDATE fixes SET state = 3 - state WHERE fid = 100")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    analyse(out := tmp_path_factory.mktemp("first"))
    return out


@pytest.fixture
def results(first, tmp_path):
    return shutil.copytree(first, tmp_path / "a copy, 100% #1", copy_function=shutil.copyfile)


@pytest.fixture
def stored(tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "stored" / "0.1.0.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("analysis.gpkg", add_raster),
        ("analysis.gpkg", ADD_PROJECT),
        ("analysis.gpkg", CORRECT_STATE),
        ("analysis.gpkg", rewrite_fixes),
        ("analysis.gpkg", sql("DELETE FROM bouts")),
        ("analysis.gpkg", sql("INSERT INTO layer_styles (styleName) VALUES ('mine')")),
        ("analysis.gpkg", sql("ALTER TABLE tracks RENAME COLUMN animal TO bird")),
        ("analysis.gpkg", sql("CREATE VIEW mine AS SELECT * FROM fixes")),
        ("analysis.gpkg", sql("UPDATE gpkg_contents SET description = 'checked' WHERE table_name = 'fixes'")),
        ("time_budgets.csv", swap_a_digit),
        ("states.qml", swap_a_digit),
        ("states.tif", swap_a_digit),
    ],
)
def test_a_change_stops_the_run_before_any_work(results, name, change):
    change(results / name)
    before = contents(results)
    with pytest.raises(OutputError, match=f"{name} has been changed.*overwrite=True"):
        analyse(results, progress=no_work)
    assert contents(results) == before
    analyse(results, overwrite=True)
    analyse(results)


def test_copying_opening_indexing_and_deleting_are_no_change(results):
    sql(
        "PRAGMA journal_mode = WAL; CREATE INDEX by_state ON fixes (state); ANALYZE; VACUUM;"
        "UPDATE gpkg_contents SET min_x = 0; BEGIN; DELETE FROM bouts; ROLLBACK"
    )(results / "analysis.gpkg")
    with rasterio.open(results / "states.tif") as raster:
        raster.stats()
    (results / "support.tif").unlink()
    analyse(results)
    assert not (results / "earlier_results").exists()


@pytest.mark.skipif(os.name == "nt", reason="there, the open file itself stops the run")
def test_an_edit_that_is_still_in_the_log_of_an_open_file_is_seen(results):
    with closing(sqlite3.connect(results / "analysis.gpkg")) as package:
        package.executescript("PRAGMA journal_mode = WAL; DELETE FROM layer_styles")
        with pytest.raises(OutputError, match="has been changed"):
            analyse(results, progress=no_work)


def test_a_change_made_during_the_run_is_not_lost(results):
    with pytest.raises(OutputError, match=r"parameters\.csv has been changed"):
        analyse(results, progress=lambda *_: (results / "parameters.csv").write_text("mine"))
    assert (results / "parameters.csv").read_text() == "mine"


def test_one_step_does_not_replace_part_of_an_analysis(results, tmp_path):
    rows, local = table(flight(), v=1.0), {"input_crs": "local", "progress": no_work}
    for out in (results / "analysis.gpkg", shutil.copy(results / "analysis.gpkg", tmp_path)):
        with pytest.raises(OutputError, match="holds other results"):
            geoengine.prepare(rows, out, **local)
    with pytest.raises(OutputError, match="holds other results"):
        geoengine.rasterise(rows, column="v", out=results / "entropy.tif", **local)


@pytest.mark.parametrize(
    ("operation", "out", "name", "change"),
    [
        ("prepare", "a.gpkg", "a.gpkg", sql("DELETE FROM fixes WHERE fid = 1")),
        ("states", "a.gpkg", "a.gpkg", CORRECT_STATE),
        ("states", "a.gpkg", "a.parameters.csv", swap_a_digit),
        ("rasterise", "a.tif", "a.qml", swap_a_digit),
        ("simulate", "a.csv", "a.csv", swap_a_digit),
    ],
)
def test_single_files_and_their_companions_are_guarded_too(tmp_path, operation, out, name, change):
    tracks = {"tracks": table(flight(), v=1.0), "input_crs": "local"}
    options = {
        "prepare": tracks,
        "states": tracks | QUICK,
        "rasterise": tracks | {"column": "v"},
        "simulate": {"count": 1, "length": 100},
    }[operation]
    for _ in range(2):
        getattr(geoengine, operation)(out=tmp_path / out, **options)
    assert not (tmp_path / "earlier_results").exists()
    change(tmp_path / name)
    with pytest.raises(OutputError, match=f"{name} has been changed"):
        getattr(geoengine, operation)(out=tmp_path / out, progress=no_work, **options)


def test_a_batch_names_changed_results_before_any_job_and_passes_overwrite_on(tmp_path):
    table(flight()).to_csv(tmp_path / "a.csv", index=False)
    study, text = tmp_path / "s.toml", "tracks='a.csv'\ninput_crs='local'\nstates=2\nreport=false\nseed={}\n"
    study.write_text(text.format(1) + "[[study]]\n[[study]]")
    geoengine.batch(study)
    swap_a_digit(tmp_path / "s_results/study2/parameters.csv")
    assert geoengine.batch(study).summary["skipped"] == 2
    study.write_text(text.format(2) + "[[study]]\n[[study]]")
    assert "parameters.csv" in geoengine.batch(study, dry_run=True).warnings[0]
    with pytest.raises(OutputError, match=r"study2: .*parameters\.csv has been changed"):
        geoengine.batch(study, progress=no_work)
    assert geoengine.batch(study, overwrite=True).summary["done"] == 2


def test_results_without_fingerprints_are_kept_once(stored, caplog):
    swap_a_digit(stored / "analysis/parameters.csv")
    before, prepared = contents(stored / "analysis"), (stored / "prepared.gpkg").read_bytes()
    for _ in range(2):
        analyse(stored / "analysis")
        geoengine.prepare(table(flight()), stored / "prepared.gpkg", input_crs="local")
    assert contents(stored / "analysis/earlier_results") == before
    assert contents(stored / "earlier_results") == {Path("prepared.gpkg"): prepared}
    assert caplog.text.count("were moved to") == 2


@pytest.mark.parametrize("change", [add_raster, ADD_PROJECT, rewrite_fixes])
def test_a_change_that_shows_without_fingerprints_stops_the_run(stored, change):
    change(stored / "analysis/analysis.gpkg")
    with pytest.raises(OutputError, match=r"analysis\.gpkg is in the way"):
        analyse(stored / "analysis", progress=no_work)


@contextmanager
def another_run(out):
    program = (
        "import pathlib, sys; from geoengine.store.staging import staged_folder\n"
        "with staged_folder(pathlib.Path(sys.argv[1]), False, 'overlay'): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, out], **pipes) as process:
        process.stdout.readline()
        yield
        process.kill()


def hidden_after_a_run(out):
    with staged_folder(out, False, "analyse"):
        pass
    return list(out.glob(".geoengine-*"))


def test_a_killed_runs_folder_is_cleared_but_not_a_live_ones(tmp_path):
    with another_run(tmp_path):
        assert len(hidden_after_a_run(tmp_path)) == 1
    assert hidden_after_a_run(tmp_path) == []


def test_a_run_on_another_computer_is_given_a_week(tmp_path):
    (hidden := tmp_path / ".geoengine-99999999-abc@elsewhere").mkdir()
    assert hidden_after_a_run(tmp_path) == [hidden]
    os.utime(hidden, (1e9, 1e9))
    assert hidden_after_a_run(tmp_path) == []


@pytest.mark.skipif(os.name != "nt", reason="only Windows keeps an open file from being replaced")
def test_a_file_held_by_another_program_is_named_before_any_work(results):
    with (results / "parameters.csv").open(), pytest.raises(OutputError, match=r"parameters\.csv is open in"):
        analyse(results, overwrite=True, progress=no_work)


@pytest.mark.skipif(os.name == "nt", reason="needs modes")
def test_the_hidden_folder_is_as_open_as_any_other(tmp_path):
    (tmp_path / "usual").mkdir()
    with staged_folder(tmp_path, False, "analyse") as stage:
        assert stage.folder.parent.stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path):
    command = [
        sys.executable,
        "-m",
        "geoengine",
        "simulate",
        "--count",
        "1",
        "--out",
        tmp_path / "\u2212².csv",
    ]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "\u2212².csv" in printed.decode()
