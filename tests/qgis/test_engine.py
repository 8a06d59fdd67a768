"""Setting up the engine and talking to it, without QGIS. A stand-in worker misbehaves on demand."""

import os
import sys
from pathlib import Path

import pytest

from qgis_plugin.child import Failure, Stopped
from qgis_plugin.engine import Engine
from qgis_plugin.interpreters import Interpreter
from scripts.build_plugin import ROOT
from tests.qgis.stand_ins import Feedback, need

PYTHON = Interpreter(Path(sys.executable))


def test_a_chosen_python_must_do(engine, tmp_path):
    with pytest.raises(Failure, match="lacks recent versions of tiny"):
        engine.interpreter(sys.executable)
    with pytest.raises(Failure, match="does not run"):
        engine.interpreter(str(tmp_path / "absent"))


def test_the_python_of_qgis_is_used_if_it_has_everything(engine):
    need(engine)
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
