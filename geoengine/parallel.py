"""The threads that run kernels side by side."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

from geoengine.errors import Cancelled
from geoengine.progress import Progress, silent

_Reports = SimpleQueue[tuple[str, float] | None]
_MOST_JOBS = 4


def thread_count() -> int:
    """Return the number of threads to use: the available cores, or NUMBA_NUM_THREADS."""
    return int(os.environ.get("NUMBA_NUM_THREADS") or os.process_cpu_count() or 1)


class Job[Outcome]:
    """Work on another thread. Its reports reach the caller's `progress` while the caller waits for it."""

    def __init__(self, future: Future[Outcome], reports: _Reports, progress: Progress) -> None:
        self._future, self._reports, self._progress = future, reports, progress
        future.add_done_callback(lambda _: reports.put(None))

    def wait(self) -> Outcome:
        """Return the outcome, or raise what the work did. Call it once."""
        for report in iter(self._reports.get, None):
            self._progress(*report)
        return self.outcome()

    def outcome(self) -> Outcome:
        """Like `wait`, but for another job, which must not report."""
        return self._future.result()


class Meanwhile:
    """Starts jobs that run beside the caller. A `with` block stops any that are left, and ends when they have."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._is_over = progress, False

    def __enter__(self) -> Meanwhile:
        self._pool, self._usual_interval = ThreadPoolExecutor(_MOST_JOBS), sys.getswitchinterval()
        sys.setswitchinterval(2e-4)  # else each of numpy's many short calls waits 5 ms for the lock
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over = True
        self._pool.shutdown(cancel_futures=True)
        sys.setswitchinterval(self._usual_interval)

    def start[Outcome](
        self, work: Callable[[Progress], Outcome], after: Job[Any] | None = None
    ) -> Job[Outcome]:
        """Start some work now, or once another job has succeeded."""
        reports: _Reports = SimpleQueue()

        def report(stage: str, done: float) -> None:
            if self._is_over:
                raise Cancelled
            reports.put((stage, done))

        def in_turn() -> Outcome:
            if after:
                after.outcome()
            return work(report)

        return Job(self._pool.submit(in_turn), reports, self._progress)


def thread_map[Item, Outcome](
    function: Callable[[Item], Outcome], items: Sequence[Item], progress: Progress = silent, stage: str = ""
) -> list[Outcome]:
    """Apply a function to each item on all threads, and return the outcomes in order.

    Cut the work by the data, never by the thread count, so that results do not depend on the machine.
    """
    outcomes = []
    progress(stage, 0.0)
    pool = ThreadPoolExecutor(thread_count())
    try:
        for outcome in (pool.map if len(items) > 1 else map)(function, items):
            outcomes.append(outcome)
            progress(stage, len(outcomes) / len(items))
    finally:
        pool.shutdown(cancel_futures=True)
    return outcomes


def blocks(length: int, size: int) -> list[slice]:
    """Cut a length into consecutive slices.

    >>> blocks(5, 3)
    [slice(0, 3, None), slice(3, 5, None)]
    """
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
