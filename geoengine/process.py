"""Settings for a process that exists only to run one operation. A user's own Python session is left alone."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def own_process() -> Iterator[None]:
    """Run the work of the whole process. It must come before any numerical library is imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the kernels bring their own threads
    gc.set_threshold(1_000_000)  # more than the libraries' objects, which live until exit
    try:
        yield
    finally:
        gc.freeze()
