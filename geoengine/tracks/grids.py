"""The metric grids that suit a place on Earth, best first."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pyproj import CRS
from pyproj.crs import ProjectedCRS

from geoengine.arrays import Flags, Floats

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
