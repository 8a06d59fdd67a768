import sys
import threading

import pytest

from geoengine.errors import Cancelled
from geoengine.parallel import Meanwhile
from geoengine.progress import silent


def test_a_job_reports_on_the_thread_that_waits_for_it():
    heard = []

    def work(progress):
        progress("working", 0.5)
        return threading.current_thread()

    with Meanwhile(lambda *report: heard.append((*report, threading.current_thread()))) as meanwhile:
        assert meanwhile.start(work).wait() is not threading.current_thread()
    assert heard == [("working", 0.5, threading.current_thread())]


def test_a_job_does_not_start_if_the_one_before_it_fails():
    started = []
    with Meanwhile(silent) as meanwhile, pytest.raises(ZeroDivisionError):
        meanwhile.start(started.append, after=meanwhile.start(lambda _: 1 / 0)).wait()
    assert not started


def test_a_failure_of_the_caller_stops_its_jobs_and_leaves_the_interpreter_as_it_was():
    def endless(progress):
        running.set()
        while True:
            progress("working", 0.0)

    usual, running = sys.getswitchinterval(), threading.Event()
    with pytest.raises(KeyError), Meanwhile(silent) as meanwhile:
        job = meanwhile.start(endless)
        running.wait()
        raise KeyError
    with pytest.raises(Cancelled):
        job.outcome()
    assert sys.getswitchinterval() == pytest.approx(usual, rel=0.01)
