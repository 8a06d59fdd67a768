"""The whole job as an able user would script it: pandas, GeoPandas, numpy's SVD, hmmlearn and rasterio.

It is told the format, the loft and the thresholds, skips rest and arrivals before the SVD, and uses the fastest
setting of each library. It writes less than geoengine does: no bouts, stops or transitions.
"""

import sys
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import rasterio
from geopandas import GeoDataFrame
from hmmlearn.vhmm import VariationalGaussianHMM
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from rasterio.transform import from_origin
from scipy.ndimage import convolve

LOFT, ARRIVAL_RADIUS, REST_RADIUS, CELL = (-1.31733, 51.78287), 250, 12, 150
SHARES = ["p_state1", "p_state2", "p_state3"]
_WINDOWS_AT_ONCE = 100_000


def read(source: Path) -> GeoDataFrame:
    table = pd.read_csv(source, parse_dates=["time"])
    fixes = GeoDataFrame(table, geometry=geopandas.points_from_xy(table.lon, table.lat), crs=4326)
    return fixes.to_crs(27700)


def trim(fixes: GeoDataFrame, loft: tuple[float, float] | None) -> list[NDArray[np.intp]]:
    """Return the rows of each track, up to its arrival."""
    tracks = list(fixes.groupby("track").indices.values())
    if loft is None:
        return tracks
    home = geopandas.GeoSeries.from_xy(*zip(loft), crs=4326).to_crs(27700).get_coordinates().to_numpy()
    arrived = np.hypot(*(fixes.get_coordinates().to_numpy() - home).T) < ARRIVAL_RADIUS
    return [rows[: arrived[rows].argmax()] if arrived[rows].any() else rows for rows in tracks]


def svd_entropy(windows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the entropy of (windows, axes, 30) positions by one batched SVD."""
    delayed = sliding_window_view(windows, 5, axis=2).transpose(0, 2, 1, 3).reshape(len(windows), 26, 10)
    singular = np.linalg.svd(delayed - delayed.mean(axis=1, keepdims=True), compute_uv=False)
    share = singular / singular.sum(axis=1, keepdims=True)
    return -(share * np.log2(share + 1e-300)).sum(axis=1)


def with_entropy(fixes: GeoDataFrame, flights: list[NDArray[np.intp]]) -> GeoDataFrame:
    """Return the fixes that have an entropy."""
    xy, entropy = fixes.get_coordinates().to_numpy(), np.full(len(fixes), np.nan)
    for flight in flights:
        for start in range(0, len(flight) - 29, _WINDOWS_AT_ONCE):
            rows = flight[start : start + _WINDOWS_AT_ONCE + 29]
            windows = sliding_window_view(xy[rows], 30, axis=0)
            moving = np.flatnonzero(windows.var(axis=2).sum(axis=1) > REST_RADIUS**2)
            entropy[rows[moving + 15]] = svd_entropy(windows[moving])
    return fixes.assign(entropy=entropy).dropna(subset="entropy")


def with_states(fixes: GeoDataFrame, stop_early: bool) -> GeoDataFrame:
    values, lengths = fixes[["entropy"]].to_numpy(), fixes.groupby("track", sort=False).size().to_numpy()
    tolerance = {"tol": 1e-6 * len(values)} if stop_early else {}
    model = VariationalGaussianHMM(3, n_iter=100, implementation="scaling", random_state=0, **tolerance)
    model.fit(values, lengths)
    shares = dict(zip(SHARES, model.predict_proba(values, lengths).T, strict=True))
    return fixes.assign(**shares, state=model.predict(values, lengths) + 1)


def write_maps(fixes: GeoDataFrame, bands: dict[str, list[str]], out: Path) -> None:
    """Write a smoothed GeoTIFF of each named list of columns."""
    xy = fixes.get_coordinates().to_numpy()
    west, north = (xy[:, 0].min() // CELL - 1) * CELL, (xy[:, 1].max() // CELL + 2) * CELL
    cell = {
        "row": ((north - xy[:, 1]) // CELL).astype(int),
        "column": ((xy[:, 0] - west) // CELL).astype(int),
    }
    mapped = [column for columns in bands.values() for column in columns]
    means = fixes.assign(**cell).groupby(["row", "column", "track"])[mapped].mean()
    means = means.groupby(["row", "column"]).mean()
    shape = cell["row"].max() + 2, cell["column"].max() + 2
    where = tuple(means.index.get_level_values(level) for level in (0, 1))
    weights, visited = np.outer([1, 2, 1], [1, 2, 1]), np.zeros(shape)
    visited[where] = 1
    profile = {"dtype": "float32", "nodata": np.nan, "compress": "deflate", "tiled": True}
    profile |= {"crs": "EPSG:27700", "transform": from_origin(west, north, CELL, CELL)}
    for name, columns in bands.items():
        with rasterio.open(
            out / f"{name}.tif", "w", "GTiff", *shape[::-1], len(columns), **profile
        ) as raster:
            for index, column in enumerate(columns, start=1):
                band = np.zeros(shape)
                band[where] = means[column]
                with np.errstate(invalid="ignore"):
                    raster.write(convolve(band, weights) / convolve(visited, weights), index)


def write_fixes(fixes: GeoDataFrame, path: Path) -> None:
    path.unlink(missing_ok=True)
    fixes.to_file(path, layer="fixes", use_arrow=True, SPATIAL_INDEX="NO")


def main(source: Path, out: Path, stop_early: bool) -> None:
    fixes = read(source)
    fixes = with_states(with_entropy(fixes, trim(fixes, LOFT)), stop_early)
    out.mkdir(exist_ok=True)
    write_maps(fixes, {"entropy": ["entropy"], "states": SHARES}, out)
    write_fixes(fixes, out / "analysis.gpkg")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), stop_early="early" in sys.argv[3:])
