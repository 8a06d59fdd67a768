"""One fixed coordinate operation between two CRSs."""

import warnings
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from pyproj import CRS, Transformer
from pyproj.enums import TransformDirection
from pyproj.transformer import AreaOfInterest, TransformerGroup

from geoengine.arrays import Floats
from geoengine.errors import InputError
from geoengine.parallel import blocks, thread_map

WGS84 = CRS.from_epsg(4326)
_BLOCK = 100_000


@dataclass(frozen=True)
class Transform:
    """A coordinate operation. Left to itself, PROJ picks one for each point, which puts jumps in tracks."""

    transformer: Transformer | None = None  # None leaves coordinates as they are
    name: str = "none"
    accuracy: float | None = 0.0  # metres; None if PROJ does not know

    @property
    def is_guess(self) -> bool:
        """Whether it leaves out a shift of datum, for want of knowing one."""
        return _is_guess(self.name)

    def apply(self, x: Floats, y: Floats, inverse: bool = False) -> Floats:
        """Return (n, 2) coordinates, east first, with NaN where the operation is undefined."""
        x, y = np.atleast_1d(np.asarray(x, dtype=float), np.asarray(y, dtype=float))
        transformer = self.transformer
        if transformer is None:
            return np.column_stack([x, y])
        direction = TransformDirection.INVERSE if inverse else TransformDirection.FORWARD
        xy = np.empty((len(x), 2))

        def transform(rows: slice) -> None:
            east, north = x[rows], y[rows]
            moved = np.ones(len(east), dtype=bool)  # a logger at rest repeats its position
            moved[1:] = (east[1:] != east[:-1]) | (north[1:] != north[:-1])
            # pyproj takes an array of one element for a scalar, so it is given a list then.
            distinct = [axis[moved] if moved.sum() > 1 else axis[:1].tolist() for axis in (east, north)]
            placed = np.column_stack(transformer.transform(distinct[0], distinct[1], direction=direction))
            placed[np.isinf(placed)] = np.nan
            np.take(placed, np.cumsum(moved) - 1, axis=0, out=xy[rows], mode="clip")

        thread_map(transform, blocks(len(x), _BLOCK))
        return xy


def choose_transform(source: CRS, target: CRS, area: AreaOfInterest | None = None) -> Transform:
    """Return the best installed operation for an area."""
    if source.equals(target, ignore_axis_order=True):
        return Transform()
    legs = [_best(source, target, area)]
    if _is_guess(legs[0].description):
        # PROJ looks no further than a direct shift whose grid is not installed, as from ETRS89 to OSGB36.
        detour = [_best(source, WGS84, area), _best(WGS84, target, area)]
        # A CRS that names only an ellipsoid is likeliest on the datum of another that has that ellipsoid.
        if source.ellipsoid != target.ellipsoid or not any(_is_guess(leg.description) for leg in detour):
            legs = detour
    pipeline = " ".join(f"step {leg.definition.removeprefix('proj=pipeline step ')}" for leg in legs)
    steps = [step for leg in legs for step in leg.description.split(" + ")]
    # The members of a group must not be shared between threads; one made from a pipeline may be.
    return Transform(
        Transformer.from_pipeline(f"proj=pipeline {pipeline}"),
        " + ".join(step for step in steps if not step.startswith("axis order")),
        sum(leg.accuracy for leg in legs) if all(leg.accuracy >= 0 for leg in legs) else None,
    )


def _best(source: CRS, target: CRS, area: AreaOfInterest | None) -> Transformer:
    """Return PROJ's first choice. Offshore, that of the nearby land beats none at all."""
    for place, ballpark in ((area, False), (None, False), (None, True)):
        # The group may be empty, and for a projection that PROJ lacks, pyproj itself raises IndexError.
        with warnings.catch_warnings(), suppress(IndexError):
            warnings.filterwarnings("ignore", "Best transformation is not available")
            return TransformerGroup(
                source, target, always_xy=True, area_of_interest=place, allow_ballpark=ballpark
            ).transformers[0]
    raise InputError(f"There is no way to convert {source.name} to {target.name}. Use another CRS.")


def _is_guess(name: str) -> bool:
    return "ballpark" in name.lower()
