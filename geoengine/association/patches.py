"""Sums fixes into small patches of ground, so that the test's cost follows the area and not the fixes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Floats, Integers, run_offsets
from geoengine.association.fixes import StateFixes
from geoengine.association.strata import Strata

Axes = NDArray[np.complex128]


@dataclass(frozen=True)
class Patches:
    """Patches, ordered by stratum and then by place. A place is a square that counts as one piece of evidence.

    The responses are what is left of each fix's value once its stratum's mean is taken away, times its seconds.
    Their columns are the fixes' measures, the changes of state in an hour, and the heading's doubled angle as a
    cosine and a sine.
    """

    xy: Floats
    seconds: Floats
    responses: Floats  # (patches, columns)
    place_offsets: Integers
    stratum_places: Integers  # the place at which each stratum starts, and then their number
    # The same for each visit, which is one unit's time in one patch.
    visit_patch: Integers
    visit_unit: Integers
    visit_seconds: Floats
    visit_responses: Floats

    def __len__(self) -> int:
        return len(self.seconds)


def gather_patches(fixes: StateFixes, strata: Strata, patch_size: float, place_size: float) -> Patches:
    """Sum the fixes that have a stratum. There must be some."""
    used = np.flatnonzero((strata.stratum >= 0) & (fixes.seconds > 0))
    xy, seconds, stratum = fixes.xy.take(used, axis=0), fixes.seconds[used], strata.stratum[used]
    across = round(place_size / patch_size)
    keys, patch = _numbered(_patch_keys(xy, stratum, patch_size, across))
    stratum_of_patch = np.empty(len(keys), dtype=int)
    stratum_of_patch[patch] = stratum

    unit = fixes.unit[used]
    visits, visit = _numbered(patch * (int(unit.max()) + 1) + unit)
    visit_patch, visit_unit = np.divmod(visits, int(unit.max()) + 1)

    def responses() -> Iterator[Floats]:  # one at a time, as each is as long as the fixes
        for measure in fixes.measures:
            yield _off_mean(measure[used], stratum, seconds)
        yield _off_mean(3600 * fixes.changed[used] / seconds, stratum, seconds)
        heading = _heading_off_beeline(_axis(fixes.travel, used), _axis(strata.beeline, used), seconds)
        yield from (heading.real, heading.imag)

    visit_responses = np.column_stack([np.bincount(visit, seconds * column) for column in responses()])
    patch_seconds = np.bincount(patch, seconds).astype(float)
    place_offsets = run_offsets(keys // across**2)
    return Patches(
        np.column_stack([np.bincount(patch, seconds * axis) / patch_seconds for axis in xy.T]),
        patch_seconds,
        np.add.reduceat(visit_responses, run_offsets(visit_patch)[:-1]),
        place_offsets,
        run_offsets(stratum_of_patch[place_offsets[:-1]]),
        visit_patch,
        visit_unit,
        np.bincount(visit, seconds).astype(float),
        visit_responses.astype(float),
    )


def _patch_keys(xy: Floats, stratum: Integers, patch_size: float, across: int) -> Integers:
    """Return numbers that sort by stratum, then by place, and then by the `across` ** 2 patches of a place."""
    (east, column), (north, row) = (
        np.divmod(((axis - axis.min()) / patch_size).astype(np.int64), across) for axis in xy.T
    )
    place = (stratum * (east.max() + 1) + east) * (north.max() + 1) + north
    return (place * across + column) * across + row


def _numbered(keys: Integers) -> tuple[Integers, Integers]:
    """Return the distinct keys in order, and the index of each. Only one of each run need be sorted."""
    runs = run_offsets(keys)
    distinct, index = np.unique(keys[runs[:-1]], return_inverse=True)
    return distinct, np.repeat(index, np.diff(runs))


def _off_mean(values: Floats, stratum: Integers, seconds: Floats) -> Floats:
    """Return values less their stratum's mean; 0 where there is none."""
    known = ~np.isnan(values)
    values = np.where(known, values, 0)
    means = np.bincount(stratum, seconds * values) / np.maximum(np.bincount(stratum, seconds * known), 1e-300)
    return (values - means[stratum]) * known


def _heading_off_beeline(heading: Axes, beeline: Axes, seconds: Floats) -> Axes:
    """Take from each heading what flying the beeline explains: a road home is not thereby followed."""
    beeline *= np.average(heading.real * beeline.real + heading.imag * beeline.imag, weights=seconds)
    heading -= beeline
    return heading


def _axis(vectors: Floats, rows: Integers) -> Axes:
    """Return exp(2i angle), which is the same for a direction and its opposite; 0 for no direction."""
    squared = vectors.take(rows, axis=0).view(np.complex128)[:, 0]
    squared *= squared
    squared /= np.maximum(np.abs(squared), 1e-300)
    return squared
