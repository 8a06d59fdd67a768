"""Coordinates as well-known binary. Geometry objects on the way would cost more than all the rest of a layer."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers, run_offsets
from geoengine.reading import WKB_POINT

_POINT, _LINE, _MULTI_LINE = 1, 2, 5
_WKB_HEAD = np.dtype([("order", "u1"), ("kind", "<u4"), ("count", "<u4")])


def points(xy: Floats) -> pa.Array:
    """Return points as well-known binary, null where the position is NaN."""
    wkb = np.empty(len(xy), dtype=WKB_POINT)
    wkb["order"], wkb["kind"], wkb["xy"] = 1, _POINT, xy
    return _cut(wkb, np.arange(len(xy) + 1) * wkb.itemsize, np.isfinite(xy[:, 0]))


def lines(xy: Floats, offsets: Integers, owner: Integers | None = None) -> pa.Array:
    """Return a line for each run of vertices or, given the owner of each run, a multi-line for each owner."""
    each = _prefixed(_LINE, np.diff(offsets), _cut(xy, offsets * 2 * xy.itemsize))
    if owner is None:
        return each
    parts = run_offsets(owner)
    bytes_before = np.append(0, np.cumsum(pc.binary_length(each).to_numpy()))
    return _prefixed(
        _MULTI_LINE, np.diff(parts), _cut(np.frombuffer(each.buffers()[2], np.uint8), bytes_before[parts])
    )


def _prefixed(kind: int, counts: Integers, bodies: pa.Array) -> pa.Array:
    heads = np.empty(len(counts), dtype=_WKB_HEAD)
    heads["order"], heads["kind"], heads["count"] = 1, kind, counts
    cuts = np.arange(len(heads) + 1) * heads.itemsize
    return pc.binary_join_element_wise(_cut(heads, cuts), bodies, pa.scalar(b"", pa.large_binary()))


def _cut(values: NDArray[Any], offsets: Integers, valid: Flags | None = None) -> pa.Array:
    """Return the bytes of an array as binary values, without a copy."""
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffers = [pa.py_buffer(np.ascontiguousarray(part)) for part in (offsets.astype(np.int64), values)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, [validity, *buffers])
