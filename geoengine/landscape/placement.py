"""Relates a layer's own coordinates to the study's grid. Every change of datum is made here, by pyproj."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pyproj.transformer import AreaOfInterest

from geoengine.arrays import Floats
from geoengine.errors import InputError
from geoengine.reading import declared_crs
from geoengine.tracks.projection import Projection, longitude_range
from geoengine.transforms import WGS84, Transform, choose_transform

Bounds = tuple[float, float, float, float]
"""West, south, east, north."""

_BEYOND_DEGREES = 1000


@dataclass(frozen=True)
class Placement:
    """The way from a layer's coordinates to the grid, and back."""

    transform: Transform
    middle_longitude: float | None = None  # of a layer in degrees, which may count from -180 or from 0
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, label: str, declared: Any, extent: Bounds, projection: Projection, study: Bounds
    ) -> Placement:
        """Return the placement of a layer that declares this CRS and has this extent in it."""
        crs = declared_crs(declared or None)
        if crs is None:
            if projection.crs is not None:
                raise InputError(
                    f"{label} does not say which CRS it is in. Assign one to the file, in QGIS or GDAL."
                )
            return cls(Transform())
        if projection.crs is None:
            raise InputError(
                f"{label} is in {crs.name}, but the tracks are in local metres. Give the tracks their CRS with "
                "--input-crs, or use a layer in the same local metres, without a CRS."
            )
        if crs.is_geographic and max(map(abs, extent)) > _BEYOND_DEGREES:
            raise InputError(
                f"The coordinates of {label} are not degrees, as its CRS ({crs.name}) says. "
                "Assign the right CRS to the file, in QGIS or GDAL."
            )
        middle = (extent[0] + extent[2]) / 2 if crs.is_geographic else None
        if crs.equals(WGS84, ignore_axis_order=True) and projection.from_wgs84.transformer is not None:
            return cls(projection.from_wgs84, middle)  # the very operation that placed the tracks
        lonlat = projection.to_lonlat(lattice(study, 3))
        lon, lat = lonlat[np.isfinite(lonlat).all(axis=1)].T
        west, east = longitude_range(lon)
        area = AreaOfInterest(west, float(lat.min()), east, float(lat.max()))
        transform = choose_transform(crs, projection.crs, area)
        warning = (
            f"No datum shift is known for the CRS of {label}, so it may lie some hundred metres off the tracks. "
            "If that CRS has an EPSG code, assign it to the file."
        )
        return cls(transform, middle, (warning,) if transform.is_guess else ())

    @property
    def moves(self) -> bool:
        """Whether the layer's coordinates differ from the grid's."""
        return self.transform.transformer is not None

    def to_grid(self, xy: Floats) -> Floats:
        return self.transform.apply(xy[:, 0], xy[:, 1])

    def to_layer(self, xy: Floats) -> Floats:
        placed = self.transform.apply(xy[:, 0], xy[:, 1], inverse=True)
        if self.middle_longitude is not None:
            placed[:, 0] -= 360 * np.round((placed[:, 0] - self.middle_longitude) / 360)
        return placed

    def window(self, bounds: Bounds) -> Bounds | None:
        """Return the bounds, in the layer's coordinates, of an area of the grid; None if it has none."""
        placed = self.to_layer(lattice(bounds, 33))
        steps = np.abs(np.diff(placed[:, 0].reshape(33, 33)))
        placed = placed[np.isfinite(placed).all(axis=1)]
        if len(placed) == 0:
            return None
        (west, south), (east, north) = placed.min(axis=0).tolist(), placed.max(axis=0).tolist()
        # Across the layer's seam, such as the antimeridian, the lattice stops short of it on either side.
        margin = float(np.nanmedian(steps)) if (steps > (east - west) / 2).any() else 0.0
        return west - margin, south, east + margin, north


def lattice(bounds: Bounds, count: int) -> Floats:
    """Return count x count points all over some bounds."""
    return np.stack(np.meshgrid(*np.linspace(bounds[:2], bounds[2:], count).T), axis=-1).reshape(-1, 2)


def widened(bounds: Bounds, margin: float) -> Bounds:
    west, south, east, north = bounds
    return west - margin, south - margin, east + margin, north + margin


def span(bounds: Bounds) -> float:
    """Return the longer side."""
    return max(bounds[2] - bounds[0], bounds[3] - bounds[1])
