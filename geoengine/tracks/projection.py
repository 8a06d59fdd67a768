"""The one metric grid that a study is put on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pyproj import CRS, Geod
from pyproj.transformer import AreaOfInterest

from geoengine.arrays import Flags, Floats, Integers, run_offsets
from geoengine.errors import InputError, OptionError
from geoengine.reading import parse_crs
from geoengine.records import Records, Status
from geoengine.tracks.grids import candidate_grids, longitude_range, unit_vectors, wide_grid
from geoengine.transforms import WGS84, Transform, choose_transform

_ELLIPSOID = Geod(ellps="WGS84")
_SAMPLE = 2000
_PLACE, _NEIGHBOURHOOD = 200 / 6.371e6, 200_000 / 6.371e6  # on the unit sphere
_FEWEST_PLACES = 8  # in one neighbourhood, that show an animal lived there
_NEGLIGIBLE_SCALE_ERROR = 0.002
_SMALL_SCALE_ERROR = 0.01  # Norway's grid reaches 0.5% at the country's edges
_USABLE_SCALE_ERROR = 0.05  # the polar grids reach 3% at the pole
_USABLE_SHAPE_ERROR = 0.01
_EVERYWHERE = (-np.inf, -np.inf, np.inf, np.inf)


@dataclass(frozen=True)
class Projection:
    """A grid, and the ways on to it and off it. `Projection()` is local metres, with no place on Earth."""

    crs: CRS | None = None
    from_input: Transform = field(default_factory=Transform)
    from_wgs84: Transform = field(default_factory=Transform)
    true_scale_box: tuple[float, ...] | None = _EVERYWHERE  # where grid metres are ground metres
    scale_error: float = 0.0  # the largest over the study, as a share
    warnings: tuple[str, ...] = ()

    def forward(self, x: Floats, y: Floats) -> Floats:
        """Return (n, 2) grid metres for the input's own coordinates; NaN where the grid does not reach."""
        return self.from_input.apply(x, y)

    def from_lonlat(self, lon: Any, lat: Any) -> Floats:
        """Return (n, 2) grid metres for WGS 84 degrees, or (2,) for a single position."""
        return self.from_wgs84.apply(lon, lat).reshape(*np.shape(lon), 2)

    def to_lonlat(self, xy: Floats) -> Floats:
        """Return WGS 84 longitude and latitude, in the shape of `xy`."""
        x, y = np.reshape(xy, (-1, 2)).T
        return self.from_wgs84.apply(x, y, inverse=True).reshape(np.shape(xy))

    def distance(self, a_xy: Floats, b_xy: Floats) -> Floats:
        """Return the metres over the ground between grid positions, which broadcast against each other."""
        a, b = np.broadcast_arrays(np.asarray(a_xy, dtype=float), np.asarray(b_xy, dtype=float))
        shape = a.shape[:-1]
        a, b = a.reshape(-1, 2), b.reshape(-1, 2)
        east, north = a[:, 0] - b[:, 0], a[:, 1] - b[:, 1]
        metres = np.sqrt(east * east + north * north)
        distorted = metres > 0
        if self.true_scale_box is not None:
            west_edge, south_edge, east_edge, north_edge = self.true_scale_box
            outside = np.zeros(len(metres), dtype=bool)
            for x, y in (a.T, b.T):
                outside |= (x < west_edge) | (x > east_edge) | (y < south_edge) | (y > north_edge)
            distorted &= outside
        if distorted.any():
            metres[distorted] = _geodesic(self.to_lonlat(a[distorted]), self.to_lonlat(b[distorted]))
        return metres.reshape(shape)

    def scale_along(self, xy: Floats) -> Floats | None:
        """Return roughly the grid metres to a ground metre along a path; None if that is 1 over the study."""
        if self.scale_error <= _SMALL_SCALE_ERROR or len(xy) == 0:
            return None
        runs = run_offsets(*(xy // 50_000).T)
        return np.repeat(100 / self.distance(xy[runs[:-1]], xy[runs[:-1]] + [100, 0]), np.diff(runs))

    def describe(self) -> dict[str, Any]:
        """Return the grid and the coordinate operation, as JSON values."""
        if self.crs is None:
            return {"crs": None, "name": "local metres", "operation": "none", "accuracy_m": 0.0}
        authority = self.crs.to_authority(min_confidence=100)
        return {
            "crs": ":".join(authority) if authority else self.crs.to_wkt(),
            "name": self.crs.name,
            "operation": self.from_input.name,
            "accuracy_m": self.from_input.accuracy,
            "scale_error": round(self.scale_error, 5),
        }


@dataclass(frozen=True)
class Placed:
    """Records with the position of each row on a grid; NaN where it has none."""

    records: Records
    projection: Projection
    xy: Floats

    @classmethod
    def on(cls, records: Records, projection: Projection) -> "Placed":
        return cls(records, projection, np.ascontiguousarray(projection.forward(records.x, records.y)))


def choose_projection(records: Records, crs: str | None = None, is_result: bool = False) -> Projection:
    """Return the grid asked for, else the input's own if it is fit to measure on, else the best for the place."""
    if records.crs is None:
        if crs is not None:
            raise OptionError(
                "Tracks in local metres have no place on Earth, so --crs cannot apply. Leave it out."
            )
        return Projection()
    study = _Study.of(records, records.crs)
    if crs is not None:
        return _requested(study, crs)
    if _unfit_for_measuring(records.crs) is None:
        own = _Fit.of(study, records.crs)
        is_result = is_result or "fix_status" in records.columns.column_names
        # Grids that count westwards and southwards would turn bearings round, or mirror the turns.
        is_upright = all(axis.direction != "west" for axis in records.crs.axis_info)
        if (is_result and np.isfinite(own.scale_error)) or (
            is_upright
            and own.least_scale_error <= _SMALL_SCALE_ERROR
            and own.shape_error <= _USABLE_SHAPE_ERROR
        ):
            return own.projection()
    for grid in candidate_grids(study.lon, study.lat):
        fit = _Fit.of(study, grid)
        is_utm = grid.name.startswith("WGS 84 / UTM")
        if fit.scale_error <= (_NEGLIGIBLE_SCALE_ERROR if is_utm else _SMALL_SCALE_ERROR):
            return fit.projection()
    return _Fit.of(study, wide_grid(study.lon, study.lat)).projection()


@dataclass(frozen=True)
class _Study:
    """Where a study lies: a sample of its positions, without strays."""

    crs: CRS
    lon: Floats
    lat: Floats

    @classmethod
    def of(cls, records: Records, crs: CRS) -> "_Study":
        rows = _sample(records)
        lonlat = choose_transform(crs, WGS84).apply(records.x[rows], records.y[rows])
        on_earth = np.isfinite(lonlat).all(axis=1)
        lon, lat = lonlat[on_earth].T
        if len(lon) == 0:
            raise InputError(f"No position lies on Earth when read as {crs.name}. Check --input-crs.")
        real = _lived_in(unit_vectors(lon, lat), records.track[rows[on_earth]])
        return cls(crs, (lon[real] + 180) % 360 - 180, lat[real])

    @property
    def area(self) -> AreaOfInterest:
        west, east = longitude_range(self.lon)
        return AreaOfInterest(west, float(self.lat.min()), east, float(self.lat.max()))


def _sample(records: Records) -> Integers:
    """Return usable rows from all over the input, with more from tracks so short that they would be missed."""
    rows = np.flatnonzero(records.status == Status.USED)
    every, track = len(rows) // _SAMPLE + 1, records.track[rows]
    short = rows[(np.bincount(track) < 3 * _FEWEST_PLACES * every)[track]]
    return np.union1d(rows[::every], short[:: len(short) // _SAMPLE + 1])


def _lived_in(points: Floats, track: Integers) -> Flags:
    """Flag the bulk of a study, and its distant sites. A wild fix, or a month in an office, is just one place."""
    _, firsts, place = np.unique(np.rint(points / _PLACE), axis=0, return_index=True, return_inverse=True)
    places = points[firsts]
    voters = places if len(places) >= 3 * _FEWEST_PLACES else points
    middle = np.median(voters, axis=0)
    usual = 2 * np.quantile(np.linalg.norm(voters - middle, axis=1), 0.8, method="lower")
    real = np.linalg.norm(places - middle, axis=1) <= usual + 2 * _PLACE
    real[~real] = (places[~real] @ places.T > np.cos(_NEIGHBOURHOOD)).sum(axis=1) >= _FEWEST_PLACES
    real = real[place.ravel()]
    # An animal that keeps to a few places, all far from the others, lives there too.
    lives_apart = (np.bincount(track, weights=real) == 0) & (np.bincount(track) >= _FEWEST_PLACES)
    return np.asarray(real | lives_apart[track])


@dataclass(frozen=True)
class _Fit:
    """How well one grid suits a study."""

    study: _Study
    grid: CRS
    from_wgs84: Transform
    xy: Floats
    scales: Floats

    @classmethod
    def of(cls, study: _Study, grid: CRS) -> "_Fit":
        from_wgs84 = choose_transform(WGS84, grid, study.area)
        xy = from_wgs84.apply(study.lon, study.lat)
        return cls(study, grid, from_wgs84, xy, _scales(from_wgs84, xy))

    @property
    def scale_error(self) -> float:
        return float(np.abs(self.scales - 1).max())

    @property
    def least_scale_error(self) -> float:
        return float(np.abs(self.scales - 1).max(axis=0).min())

    @property
    def shape_error(self) -> float:
        return float((self.scales.max(axis=0) / self.scales.min(axis=0)).max() - 1)

    def projection(self) -> Projection:
        study, name = self.study, self.grid.name
        from_input = (
            self.from_wgs84 if study.crs == WGS84 else choose_transform(study.crs, self.grid, study.area)
        )
        warnings = []
        if from_input.is_guess:
            warnings.append(
                f"No datum shift from {study.crs.name} to {name} is known, so the results may lie some "
                "hundred metres off other maps. Shapes and distances are not affected."
            )
        if self.scale_error > _SMALL_SCALE_ERROR:
            warnings.append(
                f"The scale of the grid ({name}) is off by up to {self.scale_error:.0%} over this study. "
                "Distances and speeds are measured on the ellipsoid, but raster cells differ in ground size."
            )
        if self.shape_error > _USABLE_SHAPE_ERROR:
            warnings.append(
                f"The grid ({name}) stretches shapes by up to {self.shape_error:.0%} here, which biases "
                "entropy and turning angles. Leave out --crs to get a grid that does not."
            )
        box = self._true_scale_box()
        return Projection(self.grid, from_input, self.from_wgs84, box, self.scale_error, tuple(warnings))

    def _true_scale_box(self) -> tuple[float, ...] | None:
        for margin in (100_000, 10_000, 0):
            low, high = self.xy.min(axis=0) - margin, self.xy.max(axis=0) + margin
            lattice = np.stack(np.meshgrid(*np.linspace(low, high, 5).T), axis=-1).reshape(-1, 2)
            if np.abs(_scales(self.from_wgs84, lattice) - 1).max() <= _NEGLIGIBLE_SCALE_ERROR:
                return (*low.tolist(), *high.tolist())
        return None


def _requested(study: _Study, text: str) -> Projection:
    grid = parse_crs(text, "--crs")
    remedy = "Give a projected CRS in metres that covers the study, or leave out --crs."
    if (flaw := _unfit_for_measuring(grid)) is not None:
        raise OptionError(f"--crs {text} ({grid.name}) {flaw}. {remedy}")
    fit = _Fit.of(study, grid)
    if not (fit.least_scale_error <= _USABLE_SCALE_ERROR and np.isfinite(fit.scale_error)):
        raise OptionError(
            f"--crs {text} ({grid.name}) is badly distorted where the tracks are, near longitude "
            f"{np.median(study.lon):.1f}, latitude {np.median(study.lat):.1f}. {remedy} "
            "If that is not where they should be, latitude and longitude may be swapped."
        )
    return fit.projection()


def _unfit_for_measuring(crs: CRS) -> str | None:
    if not crs.is_projected:
        return "is in degrees, not metres" if crs.is_geographic else "is not a map projection"
    if crs.axis_info[0].unit_conversion_factor != 1:
        return f"is in units of {crs.axis_info[0].unit_name}, not metres"
    method = crs.coordinate_operation.method_name if crs.coordinate_operation else ""
    if "Pseudo Mercator" in method or "Pseudo-Mercator" in crs.name:
        return "is Web Mercator, whose metres are not metres on the ground"
    return None


def _scales(from_wgs84: Transform, xy: Floats) -> Floats:
    """Return the grid metres to a ground metre in four directions, as (4, n)."""
    step = 100.0
    angles = np.radians([0, 45, 90, 135])
    here = from_wgs84.apply(xy[:, 0], xy[:, 1], inverse=True)
    nearby = [xy + step * np.array([np.cos(angle), np.sin(angle)]) for angle in angles]
    with np.errstate(divide="ignore"):
        return step / np.array(
            [_geodesic(here, from_wgs84.apply(to[:, 0], to[:, 1], inverse=True)) for to in nearby]
        )


def _geodesic(a_lonlat: Floats, b_lonlat: Floats) -> Floats:
    ends = [*a_lonlat.T, *b_lonlat.T]
    return np.asarray(_ELLIPSOID.inv(*(end if len(end) > 1 else end.tolist() for end in ends))[2])
