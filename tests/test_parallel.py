import threading
import warnings

import pytest

from geoengine.errors import Cancelled
from geoengine.parallel import Meanwhile, thread_map
from geoengine.progress import silent


def test_a_job_reports_on_the_thread_that_waits_for_it():
    heard = []

    def work(progress):
        progress("working", 0.5)
        return threading.current_thread()

    with Meanwhile(lambda *report: heard.append((*report, threading.current_thread()))) as meanwhile:
        assert meanwhile.start(work).wait() is not threading.current_thread()
    assert heard == [("working", 0.5, threading.current_thread())]


def test_work_is_shared_among_the_cores_that_jobs_leave(monkeypatch):
    def threads():
        return set(thread_map(lambda _: threading.current_thread(), range(4)))

    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    turns = threading.Barrier(2)
    with Meanwhile(silent) as meanwhile:
        job = meanwhile.start(lambda _: (turns.wait(), turns.wait()))
        turns.wait()
        beside = threads()
        turns.wait()
        job.wait()
        assert beside == {threading.current_thread()}
        assert not beside & threads()


def test_a_failure_of_the_caller_stops_its_jobs_and_leaves_the_warning_filters_as_they_were():
    def endless(progress):
        warnings.simplefilter("ignore", UnicodeWarning)
        running.set()
        while True:
            progress("working", 0.0)

    usual, running = list(warnings.filters), threading.Event()
    with pytest.raises(KeyError), Meanwhile(silent) as meanwhile:
        job = meanwhile.start(endless)
        running.wait()
        raise KeyError
    with pytest.raises(Cancelled):
        job.wait()
    assert warnings.filters == usual
