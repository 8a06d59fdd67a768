"""Runs every operation from the built wheel, and the main job from a git URL, outside the checkout.

It downloads the libraries, so pytest runs it only by name.
"""

import json
import shlex
import shutil
import tarfile
import zipfile

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio

from geoengine.options import OPERATIONS
from tests.conftest import ROOT
from tests.installed.installation import Installation, call, uv

LANDSCAPE = "--landscape sample/landscape.gpkg --landscape sample/elevation.tif"
COMMANDS = (
    "sample --out sample",
    f"analyse sample/flights.csv.gz {LANDSCAPE} --states 3 --out results",
    "inspect sample/flights.csv.gz --json",
    "prepare sample/flights.csv.gz --out prepared.gpkg",
    "entropy prepared.gpkg --out entropy.gpkg",
    "rasterise entropy.gpkg --column entropy --out entropy.tif",
    f"covariates prepared.gpkg {LANDSCAPE} --out covariates.gpkg",
    "states prepared.gpkg --observe step,turn --states 2 --no-report --out steps.gpkg",
    f"overlay results {LANDSCAPE} --no-report --out overlay",
    f"drivers prepared.gpkg {LANDSCAPE} --model results/drivers.json --no-report --out drivers",
    "simulate --model results/model.json --count 4 --out simulated.csv",
    "batch study.toml --workers 2",
    "ranges sample/collars.csv.gz --out ranges",
    "trips sample/seabirds.csv.gz --out trips",
    "selection sample/collars.csv.gz --landscape sample/landscape.gpkg:woods --out selection",
    "rename steps.gpkg --state-names slow,fast --no-report",
)
STUDY = """
[[study]]
name = "cells"
tracks = "sample/flights.csv.gz"
model = "results/model.json"
report = false
sweep.cell_size = [150, 300]
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", folder, ROOT)
    return next(folder.glob("*.tar.gz")), next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installation(built, tmp_path_factory):
    """The installed wheel, after all the commands have run."""
    installation = Installation(tmp_path_factory.mktemp("wheel"))
    installation.create(built[1])
    (installation.work / "study.toml").write_text(STUDY)
    for command in map(shlex.split, COMMANDS):
        done = installation.run("geoengine", *command)
        (installation.work / f"{command[0]}.stdout").write_text(done.stdout)
        (installation.work / f"{command[0]}.stderr").write_text(done.stderr)
    yield installation
    installation.remove()


def source_files():
    return call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.splitlines()


def fixes(path):
    return geopandas.read_file(path, layer="fixes")


def pixels(path):
    with rasterio.open(path) as raster:
        return raster.read()


def test_the_archives_hold_the_source_and_nothing_else(built):
    listed = source_files()
    with tarfile.open(built[0]) as sdist, zipfile.ZipFile(built[1]) as wheel:
        packed = {name.split("/", 1)[1] for name in sdist.getnames()}
        installed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed - {"PKG-INFO"} == {name for name in listed if not name.startswith(".ci/")}
    assert installed == {name for name in listed if name.startswith("geoengine/")}


def test_every_operation_ran_without_a_warning_from_a_library(installation):
    complaints = {name: (installation.work / f"{name}.stderr").read_text() for name in OPERATIONS}
    assert {name: text for name, text in complaints.items() if "Warning" in text} == {}


def test_the_sample_is_that_of_the_checkout(installation, sample):
    written = installation.work / "sample"
    assert {path.name for path in written.iterdir()} == {path.name for path in sample.iterdir()}
    rows = pd.read_csv(sample / "flights.csv.gz")
    pd.testing.assert_frame_equal(pd.read_csv(written / "flights.csv.gz"), rows, rtol=0, atol=1e-4)
    assert json.loads((installation.work / "inspect.stdout").read_text())["fixes"] == len(rows)


def test_the_analysis_finds_the_simulated_truth(installation):
    results = installation.work / "results"
    analysed = fixes(results / "analysis.gpkg")
    assert (analysed.state == analysed.true_state).mean() > 0.8
    for table, found in (("overlay.csv", "significant"), ("importance.csv", "in_model")):
        layers = set(pd.read_csv(results / table).query(found).layer)
        assert layers >= {"roads", "woods"}
        assert "ponds" not in layers
    page = (results / "report.html").read_text(encoding="utf-8")
    assert "woods" in page
    assert page.count("data:image/") >= len(list(results.glob("figures/*.png"))) > 5


def test_the_single_steps_agree_with_the_analysis(installation):
    work = installation.work
    analysed = fixes(work / "results/analysis.gpkg")
    np.testing.assert_allclose(
        fixes(work / "entropy.gpkg").entropy.dropna(), analysed.entropy.dropna(), atol=1e-5
    )
    pd.testing.assert_frame_equal(
        *(pd.read_csv(work / name / "overlay.csv") for name in ("overlay", "results"))
    )
    for step, whole in (
        ("drivers/prediction.tif", "results/prediction.tif"),
        ("study_results/cells/cell_size=150/states.tif", "results/states.tif"),
    ):
        np.testing.assert_allclose(pixels(work / step), pixels(work / whole), atol=1e-4)


def test_a_git_url_installs_and_gives_the_same_analysis(installation, tmp_path):
    repository = tmp_path / "repository"  # of the files as they are now, committed or not
    for name in source_files():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repository / name)
    for command in ("init", "add .", "-c user.name=Test -c user.email=test@example.org commit -m Test"):
        call("git", *command.split(), cwd=repository)
    cloned = Installation(tmp_path / "cloned")
    cloned.create(f"git+{repository.as_uri()}")
    shutil.rmtree(repository)
    for command in COMMANDS[:2]:
        cloned.run("geoengine", *shlex.split(command))
    results = [each.work / "results" for each in (cloned, installation)]
    pd.testing.assert_frame_equal(*(fixes(folder / "analysis.gpkg") for folder in results))
    np.testing.assert_array_equal(*(pixels(folder / "states.tif") for folder in results))
    assert "woods" in (results[0] / "report.html").read_text(encoding="utf-8")
    cloned.remove()


def test_a_read_only_installation_keeps_its_kernels_in_the_home_folder(installation):
    def kernels():
        return {path: path.stat().st_mtime_ns for path in installation.home.rglob("*.nbc")}

    before = kernels()
    script = "import geoengine; geoengine.analyse('sample/flights.csv.gz', 'again', states=3, report=False)"
    assert "Compiling" in (installation.work / "analyse.stderr").read_text()
    assert "Compiling" not in installation.run("python", "-c", script).stderr
    assert before
    assert kernels() == before
    assert not list(installation.prefix.rglob("*.nbc"))


def test_it_runs_with_nowhere_to_keep_kernels(installation):
    (home := installation.folder / "read-only home").mkdir(0o555)
    done = installation.run("geoengine", "entropy", "prepared.gpkg", "--out", "uncached.gpkg", home=home)
    assert "NUMBA_CACHE_DIR" in done.stderr
    assert not any(home.iterdir())
    uncached, cached = (fixes(installation.work / name).entropy for name in ("uncached.gpkg", "entropy.gpkg"))
    np.testing.assert_array_equal(uncached, cached)
