"""Compiled kernels, and their cache on disk."""

import logging
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event

# Lets the compiler vectorise sums and fuse multiply-adds, but keeps NaN and infinity meaningful.
_VECTOR_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function on first use, keep it on disk, and let it run without the interpreter lock.

    It may use the kernels and constants of its own package only.
    """
    return _compiled(function, fastmath=False)


def vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, but free to reorder floating-point arithmetic."""
    return _compiled(function, fastmath=_VECTOR_MATH)


def _compiled[Function: Callable[..., Any]](function: Function, fastmath: Any) -> Function:
    # numba keeps a kernel under this name and watches only its own file, so an upgrade could leave it calling old code.
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename).parent):08x}"
    settings = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return cast(Function, numba.njit(cache=True, **settings)(function))
    except RuntimeError:  # no folder can be written to
        _NOTICE.remark = (
            "No folder can keep the result. Set NUMBA_CACHE_DIR to one, and it is done only once."
        )
        return cast(Function, numba.njit(**settings)(function))


@cache
def _checksum(package: Path) -> int:
    return zlib.crc32(b"".join(source.read_bytes() for source in sorted(package.glob("*.py"))))


class _Notice(event.Listener):
    """Says, once, why a run is slow. A kernel that is loaded from the cache raises no event."""

    remark = "Later runs start at once."
    is_given = False

    def on_start(self, compiling: event.Event) -> None:
        if not self.is_given and compiling.data["dispatcher"].py_func.__module__.startswith("geoengine."):
            self.is_given = True
            logging.getLogger("geoengine").warning(
                "Compiling for this computer, which takes up to half a minute. %s", self.remark
            )

    def on_end(self, compiling: event.Event) -> None:
        pass


_NOTICE = _Notice()
event.register("numba:compile", _NOTICE)
