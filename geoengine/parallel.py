"""The threads that run kernels side by side."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from geoengine.progress import Progress, silent

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def thread_count() -> int:
    """Return the number of threads to use: the available cores, or NUMBA_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("NUMBA_NUM_THREADS") or cores or 1)


@contextmanager
def meanwhile(work: Callable[[], Outcome]) -> Iterator[Future[Outcome]]:
    """Do some work on another thread during the `with` block, which ends only when that has too."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(min(usual, 2e-4))  # else each of numpy's many short calls waits 5 ms for the lock
    try:
        with ThreadPoolExecutor(1) as pool:
            yield pool.submit(work)
    finally:
        sys.setswitchinterval(usual)


def thread_map(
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
