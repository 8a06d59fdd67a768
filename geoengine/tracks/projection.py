"""The one metric grid that a study is put on, and the national and other grids that it is chosen from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from pyproj import CRS, Geod
from pyproj.crs import ProjectedCRS
from pyproj.transformer import AreaOfInterest

from geoengine.arrays import Flags, Floats, Integers, run_offsets
from geoengine.errors import InputError, OptionError
from geoengine.reading import parse_crs
from geoengine.records import Records, Status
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

    def bearing(self, a_xy: Floats, b_xy: Floats) -> Floats:
        """Return the degrees clockwise from true north, or from the y axis, in which each b lies from its a."""
        if self.crs is None or len(a_xy) == 0:
            return np.degrees(np.arctan2(*(b_xy - a_xy).T)) % 360
        ends = (end.tolist() for xy in (a_xy, b_xy) for end in self.to_lonlat(xy).T)
        return np.array(_ELLIPSOID.inv(*ends)[0]) % 360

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
        return {
            "crs": crs_text(self.crs),
            "name": self.crs.name,
            "operation": self.from_input.name,
            "accuracy_m": self.from_input.accuracy,
            "scale_error": round(self.scale_error, 5),
        }


@lru_cache(maxsize=16)
def crs_text(crs: CRS) -> str:
    """Return a grid's code, or else its WKT. PROJ searches its whole database to find that a grid has no code.

    >>> crs_text(CRS.from_epsg(27700))
    'EPSG:27700'
    """
    authority = crs.to_authority(min_confidence=100)
    return ":".join(authority) if authority else crs.to_wkt()


@dataclass(frozen=True)
class Placed:
    """Records with the position of each row on a grid; NaN where it has none."""

    records: Records
    projection: Projection
    xy: Floats

    @classmethod
    def on(cls, records: Records, projection: Projection) -> Placed:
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
    def of(cls, records: Records, crs: CRS) -> _Study:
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
    def of(cls, study: _Study, grid: CRS) -> _Fit:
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


_CLEARLY_INSIDE = 0.8
_POLAR_LATITUDE = 75.0


class NationalGrid(NamedTuple):
    """A grid and where it is at home: a rough outline, as lon,lat corners, that takes in coastal waters."""

    country: str
    epsg: int
    outline: str

    def holds(self, lon: Floats, lat: Floats) -> Flags:
        """Say which points lie inside the outline."""
        corners = np.array([corner.split(",") for corner in self.outline.split()], dtype=float)
        bearings = (corners[:, 0] - lon[:, None]) + 1j * (corners[:, 1] - lat[:, None])
        winding = np.angle(np.roll(bearings, -1, axis=1) * bearings.conj()).sum(axis=1)
        return np.abs(winding) > np.pi


# The areas of use that EPSG gives are boxes, which overlap: Britain's holds Dublin and Calais.
NATIONAL_GRIDS = (
    NationalGrid(
        "Great Britain",
        27700,
        "-7.2,49.7 -2,50 0.8,50.4 1.5,51 2.2,51.7 2.6,53 1,56 1,61.2 -2,61.2 -9,58.6 -9,56.3 -6.6,55.5 "
        "-6,55.33 -5.3,54.7 -5,54 -5.3,53 -6,51.6",
    ),
    NationalGrid(
        "Ireland", 2157, "-11.5,51 -7,51 -6,51.6 -5.3,53 -5,54 -5.3,54.7 -6,55.33 -6.6,55.5 -9,56 -11.5,54.5"
    ),
    NationalGrid(
        "the Netherlands",
        28992,
        "3,51.5 3.4,51.28 3.9,51.22 4.4,51.42 5,51.45 5.25,51.27 5.8,51.15 5.68,50.76 6.02,50.76 6.05,50.95 "
        "5.92,51.03 6.2,51.4 5.97,51.82 6.75,51.9 7.05,52.3 6.7,52.55 7.05,52.65 7.2,53.25 6.4,53.8 4,53.5",
    ),
    NationalGrid(
        "Belgium",
        3812,
        "2.3,51.4 2.62,50.83 3.15,50.77 3.3,50.52 4.15,50.27 4.2,49.97 4.85,50.12 4.87,49.8 5.5,49.52 "
        "5.85,49.55 5.75,49.88 6.02,50.17 6.38,50.33 6.02,50.76 5.68,50.76 5.8,51.15 5.25,51.27 5,51.45 "
        "4.4,51.42 3.9,51.22 3.4,51.28 3,51.5",
    ),
    NationalGrid(
        "Switzerland",
        2056,
        "5.96,46.13 6.1,46.58 7,47.48 7.58,47.6 8.4,47.6 8.6,47.8 9.6,47.5 9.62,47.06 10.45,46.95 "
        "10.47,46.54 10.08,46.58 10.13,46.23 9.3,46.48 9.02,45.83 8.42,46.42 7.87,45.92 7.05,45.9 6.78,46.42 "
        "6.3,46.35 6.2,46.14",
    ),
    NationalGrid(
        "France",
        2154,
        "-5.8,48.8 -2,48.8 -1.8,49.3 -2.1,49.9 0.8,50.4 1.5,51 2.3,51.4 2.62,50.83 3.15,50.77 3.3,50.52 "
        "4.15,50.27 4.2,49.97 4.85,50.12 4.87,49.8 5.5,49.52 6.4,49.45 6.9,49.2 8.2,48.97 7.7,48.4 7.58,47.6 "
        "7,47.48 6.1,46.58 5.96,46.13 6.2,46.14 6.3,46.35 6.78,46.42 7.15,45.3 6.65,45.1 7,44.25 7.7,44.1 "
        "7.5,43.7 9.7,43.1 9.7,41.33 8.3,41.33 3.2,42.43 1.8,42.45 0.7,42.85 0,42.7 -1.4,43.05 -1.8,43.4 "
        "-2.5,45.5 -5.8,47.7",
    ),
    NationalGrid(
        "Austria",
        31287,
        "9.6,47.5 9.62,47.06 10.45,46.95 11,46.78 12.15,47.05 12.45,46.68 14.55,46.4 16,46.7 16.5,47.05 "
        "16.6,47.7 17.1,47.75 16.9,48.7 15,49 14.7,48.6 13.8,48.72 12.77,48.12 13.05,47.5 12.25,47.7 "
        "11,47.4 10.45,47.55 10.2,47.28",
    ),
    NationalGrid(
        "Denmark",
        25832,
        "7.3,55.1 8.5,55.07 8.7,54.9 9.9,54.8 12,54.45 12.9,55 12.85,55.6 12.65,56.04 11.8,56.8 10.9,58 "
        "7.3,57.2",
    ),
    NationalGrid(
        "Sweden",
        3006,
        "12.9,55.1 14.5,55.4 17,55.9 20,57.3 19.1,60.3 19.8,62.5 21,63.7 24.15,65.6 23.65,66.4 23.6,67.9 "
        "20.55,69.06 19.9,68.38 18.1,68.53 16.2,67.4 14.55,66.1 13.7,64.6 14.1,64.1 12.7,63.98 12.05,63.1 "
        "12.2,61.7 12.85,61.3 12.25,61 12.55,60.2 11.8,59.8 11.65,58.9 10.9,59 10.9,58 11.8,56.8 12.65,56.04 "
        "12.85,55.6",
    ),
    NationalGrid(
        "Finland",
        3067,
        "19.3,59.6 23,59.5 27.5,60.2 31.55,62.9 30,63.75 30.5,64.2 29.65,64.9 30.1,65.7 29.1,66.9 30,67.7 "
        "28.5,68.5 29.3,69.45 27.9,70.08 26,69.7 24.9,68.58 22.4,68.72 21.3,69.3 20.55,69.06 23.6,67.9 "
        "23.65,66.4 24.15,65.6 21,63.7 19.8,62.5 19.1,60.3",
    ),
    NationalGrid(
        "Norway",
        25833,
        "4,58.3 7,57.6 10.9,58.6 10.9,59 11.65,58.9 11.8,59.8 12.55,60.2 12.25,61 12.85,61.3 12.2,61.7 "
        "12.05,63.1 12.7,63.98 14.1,64.1 13.7,64.6 14.55,66.1 16.2,67.4 18.1,68.53 19.9,68.38 20.55,69.06 "
        "21.3,69.3 22.4,68.72 24.9,68.58 26,69.7 27.9,70.08 29.3,69.45 29,69.02 30.9,69.6 32,70.6 26,71.7 "
        "17,70.5 11,67.8 9,64.8 3.7,62.2",
    ),
    NationalGrid("Iceland", 3057, "-25.5,63 -12.8,63 -12.8,67 -25.5,67"),
    NationalGrid(
        "Estonia",
        3301,
        "21.4,57.85 24.3,57.87 25.2,58.07 26.5,57.53 27.4,57.55 27.5,58.8 28.15,59.37 27,59.8 21.4,59.2",
    ),
    NationalGrid(
        "Poland",
        2180,
        "14.2,54.3 14.15,52.85 14.6,52.55 15,51 16.6,50.15 17.7,50.3 19.1,49.42 22.85,49.03 22.7,49.55 "
        "24.1,50.55 23.6,52.08 23.2,52.28 23.93,52.7 23.5,54 22.8,54.36 19.6,54.45 18.5,55.2",
    ),
    NationalGrid(
        "Portugal",
        3763,
        "-10.3,36.6 -7.4,36.6 -7.5,37.55 -6.97,38.18 -7.3,38.45 -7,39 -7.5,39.65 -7,39.68 -6.8,41 -6.2,41.58 "
        "-6.6,41.96 -8.1,41.82 -8.2,42.13 -8.9,41.87 -10.3,41.87",
    ),
    NationalGrid(
        "Latvia",
        3059,
        "20.6,56.07 21.1,56.07 22,56.42 24.4,56.27 24.9,56.43 25.6,56.15 26.6,55.67 27.6,55.8 28.2,56.2 27.7,56.9 "
        "27.85,57.3 27.4,57.55 26.5,57.53 25.2,58.07 24.3,57.87 21.4,57.85 20.6,56.9",
    ),
    NationalGrid(
        "Lithuania",
        3346,
        "20.6,56.07 20.7,55.3 21.3,55.25 22.6,55.07 22.85,54.8 22.8,54.36 23.5,54 24.8,54 25.55,54.3 25.8,54.9 "
        "26.6,55.2 26.6,55.67 25.6,56.15 24.9,56.43 24.4,56.27 22,56.42 21.1,56.07",
    ),
    NationalGrid(
        "Czechia",
        5514,
        "12.2,50.25 12.5,49.6 13.8,48.72 14.7,48.6 15,49 16.9,48.7 17.9,48.95 18.85,49.5 17.7,50.3 16.6,50.15 "
        "16.3,50.65 15,51 14.3,50.9",
    ),
    NationalGrid(
        "Hungary",
        23700,
        "16.15,46.88 17.7,45.85 18.4,45.76 19.6,46.17 21.1,46.28 22,47.5 22.85,47.97 22.1,48.4 20.5,48.53 "
        "19.9,48.15 18.85,48.05 18.75,47.8 17.8,47.75 17.15,48 17.1,47.75 16.6,47.7 16.5,47.05",
    ),
    NationalGrid(
        "Romania",
        3844,
        "20.3,46.12 21.5,45.15 21.4,44.8 22.7,44.55 22.5,44.3 23,43.85 25.4,43.65 27,44.15 28.6,43.74 30,44.3 "
        "30,45.2 28.2,45.45 28.2,46.7 26.7,48.25 26.2,48 24.9,47.73 22.85,47.97 22,47.5 21.1,46.28",
    ),
    NationalGrid(
        "Greece",
        2100,
        "19.3,39.8 20.2,39.65 21,40.85 22.7,41.15 24.3,41.55 25.3,41.25 26.3,41.5 26,40.7 25.5,40 26.6,39.1 "
        "26.1,38.2 27,37.7 27.3,36.6 28.3,36.4 26.5,34.6 23.3,34.6 20.3,37.5",
    ),
    NationalGrid("Taiwan", 3826, "119.9,22.9 120.7,21.6 121.8,21.9 122.2,25.2 121.2,25.5 120,24"),
    NationalGrid(
        "South Korea",
        5179,
        "125.8,33 127,33 129.1,34.9 129.9,36 128.5,38.55 128.1,38.3 127.1,38.25 126.6,37.75 125.7,37.4",
    ),
    NationalGrid(
        "New Zealand", 2193, "165.5,-48 171,-48 179.5,-40 179.5,-36.5 173,-33.5 171,-34 171,-40 165.5,-44.5"
    ),
)


def candidate_grids(lon: Floats, lat: Floats) -> Iterator[CRS]:
    """Yield the published grids that may suit these positions: national, then UTM."""
    for grid in NATIONAL_GRIDS:
        if grid.holds(lon, lat).mean() >= _CLEARLY_INSIDE:
            yield CRS.from_epsg(grid.epsg)
    middle_lon, middle_lat = middle(lon, lat)
    if -80 <= middle_lat <= 84:
        zone = int((middle_lon + 180) // 6) % 60 + 1
        yield CRS.from_epsg((32600 if middle_lat >= 0 else 32700) + zone)


def wide_grid(lon: Floats, lat: Floats) -> CRS:
    """Return a grid for any extent. It is stereographic, so it keeps the local shapes that entropy measures."""
    middle_lon, middle_lat = middle(lon, lat)
    nearness = unit_vectors(lon, lat) @ unit_vectors(np.array([middle_lon]), np.array([middle_lat]))[0]
    if nearness[far := nearness.argmin()] < -0.5:  # the scale grows without bound towards the antipode
        middle_lon, middle_lat = middle(np.array([middle_lon, lon[far]]), np.array([middle_lat, lat[far]]))
    if abs(middle_lat) >= _POLAR_LATITUDE:
        return CRS.from_epsg(3995 if middle_lat > 0 else 3031)
    middle_lon, middle_lat = round(middle_lon, 1), round(middle_lat, 1)
    local = CRS.from_dict({"proj": "stere", "lon_0": middle_lon, "lat_0": middle_lat, "datum": "WGS84"})
    return CRS(ProjectedCRS(local.coordinate_operation, f"Stereographic at {middle_lon:g}, {middle_lat:g}"))


def middle(lon: Floats, lat: Floats) -> tuple[float, float]:
    """Return the mean position on the sphere, which the antimeridian does not upset.

    >>> [round(angle) for angle in middle(np.array([178.0, -176.0]), np.array([10.0, -10.0]))]
    [-179, 0]
    """
    x, y, z = unit_vectors(lon, lat).mean(axis=0)
    return float(np.degrees(np.arctan2(y, x))), float(np.degrees(np.arctan2(z, np.hypot(x, y))))


def unit_vectors(lon: Floats, lat: Floats) -> Floats:
    """Return positions as (n, 3) points on the unit sphere."""
    east, north = np.radians(lon), np.radians(lat)
    return np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])


def longitude_range(lon: Floats) -> tuple[float, float]:
    """Return the west and east ends of the shortest span. West exceeds east across the antimeridian.

    >>> longitude_range(np.array([170.0, -175.0, 179.0]))
    (170.0, -175.0)
    """
    if np.ptp(lon) <= 180:
        return float(lon.min()), float(lon.max())
    ordered = np.sort(lon)
    widest_gap = int(np.diff(ordered, prepend=ordered[-1] - 360).argmax())
    return float(ordered[widest_gap]), float(ordered[widest_gap - 1])
