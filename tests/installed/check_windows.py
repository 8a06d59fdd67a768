"""The main job, as Windows runs it. pytest runs this only by name: on Windows, or through .ci/wine."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pyogrio
import pytest

import geoengine
from qgis_plugin.engine import Engine
from qgis_plugin.interpreters import Interpreter
from tests.conftest import ROOT
from tests.qgis.stand_ins import Feedback

pytestmark = pytest.mark.skipif(os.name != "nt", reason="needs Windows, or .ci/wine")
# The command. If it hangs, it ends and shows where each thread stood.
WATCHED = (
    "import faulthandler, runpy; faulthandler.dump_traceback_later(600, exit=True); "
    "runpy.run_module('geoengine', run_name='__main__')"
)


def share_right(results):
    fixes = pyogrio.read_dataframe(results / "analysis.gpkg", layer="fixes", read_geometry=False)
    return (fixes.state == fixes.true_state).mean()


def test_the_command_finds_the_simulated_truth(sample, tmp_path):
    out = tmp_path / "Zoë's птицы #1 100%"
    landscape = ["--landscape", sample / "landscape.gpkg", "--landscape", sample / "elevation.tif"]
    command = ["analyse", sample / "flights.csv.gz", *landscape, "--states", "3", "--out", out]
    done = subprocess.run([sys.executable, "-c", WATCHED, *command], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    assert share_right(out) > 0.8
    assert "woods" in (out / "report.html").read_text(encoding="utf-8")
    assert all(text in done.stdout.decode() for text in ("птицы", "R²"))


def test_partitioned_runs_replace_each_other(sample, tmp_path):
    """A file that is still open cannot be deleted, and whether one is depends on the timing of threads."""
    for _ in range(int(os.environ.get("GEOENGINE_PARTITIONED_RUNS", "2"))):
        geoengine.analyse(sample / "flights.csv.gz", tmp_path, states=3, partition_size=1000, report=False)
    assert share_right(tmp_path) > 0.8
    assert not list(tmp_path.glob(".geoengine-*"))


def test_the_worker_serves_the_plugin_twice_into_one_folder(sample, tmp_path):
    out, feedback = tmp_path / "鳩", Feedback()
    for states in (2, 3):
        options = {
            "tracks": [str(sample / "flights.csv.gz")],
            "out": str(out),
            "states": states,
            "report": False,
        }
        request = {"operation": "analyse", "options": options}
        result = Engine(tmp_path, ROOT).call(Interpreter(Path(sys.executable)), request, feedback)
        assert json.loads((out / "summary.json").read_bytes())["n_states"] == states
    assert str(out / "dominant_state.tif") in result["files"]
    assert feedback.stages
