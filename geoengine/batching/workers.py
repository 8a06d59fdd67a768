"""Where tasks run: in this process, in one process for each core, or on a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from geoengine.errors import Cancelled, OptionError
from geoengine.parallel import thread_count
from geoengine.progress import Progress, silent

_POLL = 0.1  # seconds between reports while waiting, which is how a wait is cancelled
_CONNECT_TIMEOUT = 10


@dataclass(frozen=True)
class Workers:
    """Runs `function(item, progress)` for each item. Without `submit`, that happens here, one at a time."""

    submit: Callable[..., Future[Any]] | None = None

    def attempt[Item, Outcome](
        self,
        function: Callable[[Item, Progress], Outcome],
        items: Sequence[Item],
        progress: Progress,
        stage: str,
    ) -> Iterator[Outcome | Exception]:
        """Yield each item's outcome in order, or else what it raised."""
        futures = [self.submit(function, item, silent) for item in items] if self.submit else []
        for index, item in enumerate(items):

            def report(*_: object, done: float = index / len(items)) -> None:
                progress(stage, done)

            report()
            try:
                if futures:
                    while wait(futures[index : index + 1], _POLL).not_done:
                        report()
                    outcome, futures[index] = futures[index].result(), Future()  # lets the outcome be freed
                else:
                    outcome = function(item, progress if len(items) == 1 else report)
            except Cancelled:
                raise
            except Exception as problem:
                yield problem
            else:
                yield outcome
        progress(stage, 1.0)

    def map[Item, Outcome](
        self,
        function: Callable[[Item, Progress], Outcome],
        items: Sequence[Item],
        progress: Progress,
        stage: str,
    ) -> Iterator[Outcome]:
        """Yield each item's outcome in order, and stop at the first that fails."""
        for outcome in self.attempt(function, items, progress, stage):
            if isinstance(outcome, Exception):
                raise outcome
            yield outcome


@contextmanager
def local_workers(count: int | None = None) -> Iterator[Workers]:
    """Start processes as they are needed. Threads would not do: GDAL writes while holding the interpreter lock."""
    count = count or thread_count()
    if count == 1:
        yield Workers()
        return
    from loky import ProcessPoolExecutor
    from loky.process_executor import TerminatedWorkerError

    # A pool for each process, since a pool fails all its tasks when one process is killed for its memory.
    pools: dict[int, Any] = {}
    lock, closing = threading.Lock(), threading.Event()
    environment = {"NUMBA_NUM_THREADS": str(max(1, thread_count() // count)), "OPENBLAS_NUM_THREADS": "1"}

    def run(*task: Any) -> Any:
        slot = threading.get_ident()
        with lock:
            if closing.is_set():
                raise Cancelled
            if slot not in pools:
                pools[slot] = ProcessPoolExecutor(
                    1, initializer=_end_with, initargs=(os.getpid(),), env=environment
                )
            future = pools[slot].submit(*task)
        try:
            return future.result()
        except TerminatedWorkerError:
            with lock:
                del pools[slot]
            raise MemoryError("its process was killed, most likely for lack of memory") from None

    threads = ThreadPoolExecutor(count)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "A worker was restarted")  # as one is after a large job
            yield Workers(lambda *task: threads.submit(run, *task))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        with lock:
            closing.set()
            running = list(pools.values())
        for pool in running:
            pool.shutdown(kill_workers=True)


def _end_with(parent: int) -> None:
    """A worker that outlived a killed batch would go on writing results, beside those of the rerun."""
    import psutil

    def watch() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_POLL)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def dask_workers(address: str) -> Iterator[Workers]:
    """Use a running Dask scheduler, whose workers see the same files. It reruns the tasks of a lost worker."""
    try:
        from distributed import Client
    except ImportError:
        raise OptionError("--scheduler needs Dask. In the checkout, run: pip install '.[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as problem:
        raise OptionError(
            f"No Dask scheduler answers at {address}: {problem}. Start one with 'dask scheduler'."
        ) from None
    with client:
        yield Workers(client.get_executor(pure=False).submit)
