"""Setting up the engine and talking to it, without QGIS. A stand-in worker misbehaves on demand."""

import json
import os
import sys
import zipfile
from pathlib import Path

import pytest

from qgis_plugin.child import Failure, Stopped
from qgis_plugin.engine import Engine
from qgis_plugin.installing import set_up
from qgis_plugin.interpreters import Computer, Interpreter
from scripts.build_plugin import FOLDER, ROOT

PYTHON = Interpreter(Path(sys.executable))
WORKER = """
import json, os, pathlib, sys, time
def main():
    request = json.loads(input())
    print(json.dumps({"pid": os.getpid()}))
    if request.get("warm_up"):
        import tiny
        return print(json.dumps({"result": {}}))
    sys.stderr.write("noise " * 100_000)
    staging = pathlib.Path(request["options"]["out"], f".geoengine-{os.getpid()}-x", request["place"])
    staging.mkdir(parents=True)
    (staging / "states.tif").touch()
    print(json.dumps({"stage": str(os.getpid()), "done": 0.5}), flush=True)
    if request.get("crash"):
        raise SystemExit("a bug")
    time.sleep(1000)
"""


class Feedback:
    def __init__(self, cancel_at=None):
        self.stages, self.log, self.cancel_at = [], [], cancel_at
        self.setProgressText, self.pushConsoleInfo = self.stages.append, self.log.append
        self.pushInfo = self.log.append

    def isCanceled(self):
        return self.cancel_at is not None and any(stage.startswith(self.cancel_at) for stage in self.stages)

    def setProgress(self, percent):
        assert 0 <= percent <= 100


@pytest.fixture
def engine(tmp_path, plugin_zip):
    """An engine that needs only the package `tiny`, on a computer whose QGIS lacks it."""
    bundle = tmp_path / "bundled"
    (bundle / "geoengine").mkdir(parents=True)
    (bundle / "geoengine" / "__init__.py").touch()
    (bundle / "geoengine" / "worker.py").write_text(WORKER)
    (bundle / "needs.json").write_text(json.dumps({"python": "3.10", "requirements": ["tiny>=1"]}))
    (bundle / "pip.zip").write_bytes(zipfile.Path(plugin_zip, f"{FOLDER}/bundled/pip.zip").read_bytes())
    return Engine(tmp_path / "Zoë's профиль", bundle, Computer(prefix=Path(sys.base_prefix), root=tmp_path))


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Keeps pip to a local folder, and puts a version of `tiny` there."""
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("PIP_TARGET", str(tmp_path / "elsewhere"))

    def wheel(version):
        with zipfile.ZipFile(tmp_path / f"tiny-{version}-py3-none-any.whl", "w") as archive:
            info = f"tiny-{version}.dist-info"
            archive.writestr("tiny.py", "")
            archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: tiny\nVersion: {version}\n")
            archive.writestr(
                f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            archive.writestr(f"{info}/RECORD", "")

    return wheel


def test_set_up_can_be_rerun_after_a_failure_and_after_an_upgrade(engine, publish, tmp_path):
    with pytest.raises(Failure, match=r"could not be installed\. Check the internet connection"):
        set_up(engine, Feedback())
    with pytest.raises(Failure, match="not set up yet"):
        engine.interpreter()

    publish(1)
    assert set_up(engine, Feedback()) == engine.interpreter()
    assert engine.home in engine.interpreter().path.parents

    publish(2)
    (engine.bundle / "needs.json").write_text(json.dumps({"python": "3.10", "requirements": ["tiny>=2"]}))
    with pytest.raises(Failure, match="needs updating"):
        engine.interpreter()
    set_up(engine, Feedback())
    assert engine.interpreter().probe(["tiny>=2"]).unmet == []
    assert PYTHON.probe(["tiny"]).unmet == ["tiny"]
    assert not (tmp_path / "elsewhere").exists()


def test_cancelled_set_up_is_not_taken_for_a_finished_one(engine, publish):
    with pytest.raises(Stopped):
        set_up(engine, Feedback(cancel_at="Downloading"))
    with pytest.raises(Failure, match="not set up yet"):
        engine.interpreter()


def test_set_up_with_no_python_says_where_to_get_one(engine, tmp_path):
    mac = Computer("darwin", tmp_path / "QGIS.app/Contents/MacOS", root=tmp_path, variables={})
    with pytest.raises(Failure, match=r"no usable Python 3\.10 or newer\. Install one from python\.org"):
        set_up(Engine(engine.home, engine.bundle, mac), Feedback())


def test_a_chosen_python_must_do(engine, tmp_path):
    with pytest.raises(Failure, match="lacks recent versions of tiny"):
        engine.interpreter(sys.executable)
    with pytest.raises(Failure, match="does not run"):
        engine.interpreter(str(tmp_path / "absent"))


def test_the_python_of_qgis_is_used_if_it_has_everything(engine):
    (engine.bundle / "needs.json").write_text(json.dumps({"python": "3.10", "requirements": []}))
    assert engine.interpreter().of_qgis


def test_a_deaf_worker_is_killed_and_only_its_own_files_go(engine, tmp_path):
    other = tmp_path / "out" / ".geoengine-1-x"
    other.mkdir(parents=True)
    feedback = Feedback(cancel_at="")
    with pytest.raises(Stopped):
        engine.call(PYTHON, {"options": {"out": str(other.parent)}, "place": "new"}, feedback)
    assert list(other.parent.iterdir()) == [other]
    with pytest.raises(ProcessLookupError):
        os.kill(int(feedback.stages[0]), 0)


def test_earlier_results_survive_a_kill_during_the_swap(engine, tmp_path):
    with pytest.raises(Stopped):
        engine.call(PYTHON, {"options": {"out": str(tmp_path)}, "place": "old"}, Feedback(cancel_at=""))
    assert len(list(tmp_path.glob(".geoengine-*/old/states.tif"))) == 1


def test_a_crash_is_logged_and_tidied(engine, tmp_path):
    feedback, out = Feedback(), tmp_path / "new" / "out"
    with pytest.raises(Failure, match="stopped unexpectedly"):
        engine.call(PYTHON, {"options": {"out": str(out)}, "place": "new", "crash": True}, feedback)
    assert feedback.log[0].endswith("a bug")
    assert not out.parent.exists()


def test_the_real_worker_reports_results_and_errors(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")  # the kernels of the checkout
    engine, feedback, out = Engine(tmp_path, ROOT), Feedback(), str(tmp_path / "鳩.csv")
    result = engine.call(PYTHON, {"operation": "simulate", "options": {"out": out, "count": "2"}}, feedback)
    assert result["files"] == [out]
    assert feedback.stages
    with pytest.raises(Failure, match="--count must be at least 1"):
        engine.call(PYTHON, {"operation": "simulate", "options": {"out": out, "count": 0}}, feedback)
