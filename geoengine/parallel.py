"""The threads that run kernels side by side."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from typing import Self

from geoengine.errors import Cancelled
from geoengine.progress import Progress, silent

_Reports = SimpleQueue[tuple[str, float] | None]
# The work that runs beside a thread. More threads than cores spend their time queueing for the interpreter lock.
_jobs: set[object] = set()
_waits: set[object] = set()


def thread_count() -> int:
    """Return the number of threads to use: the available cores, or NUMBA_NUM_THREADS."""
    return int(os.environ.get("NUMBA_NUM_THREADS") or os.process_cpu_count() or 1)


@contextmanager
def _counted(among: set[object]) -> Iterator[None]:
    among.add(token := object())
    try:
        yield
    finally:
        among.remove(token)


class Job[Outcome]:
    """Work on another thread. Its reports reach the caller's `progress` while the caller waits for it."""

    def __init__(self, future: Future[Outcome], reports: _Reports, progress: Progress) -> None:
        self._future, self._reports, self._progress = future, reports, progress
        future.add_done_callback(lambda _: reports.put(None))

    def wait(self) -> Outcome:
        """Return the outcome, or raise what the work did. Call it once."""
        with _counted(_waits):
            for report in iter(self._reports.get, None):
                self._progress(*report)
        return self._future.result()


class Meanwhile:
    """Runs jobs in order, on the cores that the caller leaves. A `with` block stops any that are left."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._is_over = progress, False

    def __enter__(self) -> Self:
        self._undo = ExitStack()
        # Threads that each catch warnings may restore one another's filters, and so leave the wrong ones behind.
        self._undo.enter_context(warnings.catch_warnings())
        self._pool = ThreadPoolExecutor(max(thread_count() - 1, 1))
        self._undo.callback(self._pool.shutdown, cancel_futures=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over = True
        self._undo.close()

    def start[Outcome](self, work: Callable[[Progress], Outcome]) -> Job[Outcome]:
        reports: _Reports = SimpleQueue()

        def report(stage: str, done: float) -> None:
            if self._is_over:
                raise Cancelled
            reports.put((stage, done))

        def run() -> Outcome:
            with _counted(_jobs):
                return work(report)

        return Job(self._pool.submit(run), reports, self._progress)


def thread_map[Item, Outcome](
    function: Callable[[Item], Outcome], items: Sequence[Item], progress: Progress = silent, stage: str = ""
) -> list[Outcome]:
    """Apply a function to each item on the free cores, and return the outcomes in order.

    Cut the work by the data, never by the thread count, so that results do not depend on the machine.
    """
    outcomes = []
    progress(stage, 0.0)
    threads = min(thread_count() - max(len(_jobs) - len(_waits), 0), len(items))
    pool = ThreadPoolExecutor(max(threads, 1))
    try:
        for outcome in (pool.map if threads > 1 else map)(function, items):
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
