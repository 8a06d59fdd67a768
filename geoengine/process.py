"""Settings for a process that exists only to run one operation. A user's own Python session is left alone."""

import gc
import os
import sys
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


def load_without_pandas() -> None:
    """Load pyarrow and pyogrio, which otherwise import pandas just to look for its types: a fifth of a short run."""
    sys.meta_path.insert(0, _NoPandas)
    try:
        import pyarrow
        import pyogrio  # noqa: F401

        pyarrow.array([0])  # it looks once, and again only for `to_pandas`
    finally:
        sys.meta_path.remove(_NoPandas)


class _NoPandas:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name in ("pandas", "geopandas"):
            raise ModuleNotFoundError(name)
