"""Each operation as a script of the usual libraries, told all that geoengine finds out by itself.

The scripts share their steps, so each step is timed once and an operation's time is the sum of its steps.
"""

import logging
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas as pd
import rasterio
from geopandas import GeoDataFrame
from pygam import LinearGAM
from pyproj import Transformer
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

from benchmarks import peer_script as script
from benchmarks.harness import best_time
from benchmarks.studies import Study


@dataclass(frozen=True)
class Peer:
    """The libraries that a script loads, and the steps that it takes."""

    libraries: str
    steps: tuple[str, ...]


_COVARIATES = ["roads", "height", "slope", "away", "elapsed"]
_MEASURING = ("read", "trim", "entropy")
_ANALYSIS = (*_MEASURING, "states", "maps", "write states")
_ANALYSING = "geopandas, hmmlearn.vhmm, rasterio, scipy.ndimage"
PEERS = {
    "analyse": Peer(_ANALYSING, _ANALYSIS),
    "inspect": Peer("geopandas", ("read", "trim", "clean")),
    "prepare": Peer("geopandas", ("read", "trim", "clean", "write all")),
    "entropy": Peer("geopandas", (*_MEASURING, "write entropy")),
    "states": Peer("geopandas, hmmlearn.vhmm", (*_MEASURING, "states", "write states")),
    "rasterise": Peer("geopandas, rasterio, scipy.ndimage", ("read", "trim", "map a column")),
    "covariates": Peer("geopandas, rasterio", ("read", "trim", "covariates", "write covariates")),
    "drivers": Peer("geopandas, rasterio, pygam", (*_MEASURING, "covariates", "grid search", "write fitted")),
    "simulate": Peer("pandas, pyproj", ("simulate",)),
    "batch": Peer(_ANALYSING, _ANALYSIS * 2),
}


@cache
def start_up(libraries: str) -> float:
    """Return the seconds that Python takes to start, load some libraries, and end."""
    return best_time(lambda: subprocess.run([sys.executable, "-c", f"import {libraries}"], check=True))


def time_steps(study: Study, out: Path) -> dict[str, float]:
    """Return the seconds that each step takes."""
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    seconds = {}

    def step(name: str, work: Callable[..., Any], *arguments: Any) -> Any:
        start = time.perf_counter()
        outcome = work(*arguments)
        seconds[name] = time.perf_counter() - start
        return outcome

    fixes = step("read", script.read, study.tracks)
    flights = step("trim", script.trim, fixes, study.loft)
    flown = fixes.iloc[np.concatenate(flights)]
    step("write all", script.write_fixes, step("clean", _cleaned, fixes), out / "fixes.gpkg")
    step("map a column", script.write_maps, flown, {"alt": ["alt"]}, out)
    described = step("covariates", _covariates, flown, study)
    step("write covariates", script.write_fixes, described, out / "fixes.gpkg")
    measured = step("entropy", script.with_entropy, fixes, flights)
    step("write entropy", script.write_fixes, measured, out / "fixes.gpkg")
    described = described.loc[measured.index].assign(entropy=measured.entropy)
    model = step("grid search", _grid_search, described[::30])
    step("write fitted", _write_fitted, model, described, out / "fixes.gpkg")
    decoded = step("states", script.with_states, measured, True)
    step("maps", script.write_maps, decoded, {"entropy": ["entropy"], "states": script.SHARES}, out)
    step("write states", script.write_fixes, decoded, out / "fixes.gpkg")
    step("simulate", _simulate, study.count, study.fixes // study.count, out / "simulated.csv")
    return seconds


def _cleaned(fixes: GeoDataFrame) -> GeoDataFrame:
    """Flag duplicates, spikes and rest."""
    xy, track = fixes.get_coordinates(), fixes.track
    moves = xy.assign(time=fixes.time).groupby(track).diff()
    speed = np.hypot(moves.x, moves.y) / moves.time.dt.total_seconds()
    spread = (
        xy.groupby(track).rolling(30, center=True).var().sum(axis=1, skipna=False).droplevel(0).sort_index()
    )
    flaws = [fixes.duplicated(["track", "time"]), (speed > 50) & (speed.shift(-1) > 50)]
    status = np.select([*flaws, spread < script.REST_RADIUS**2], ["duplicate", "spike", "resting"], "used")
    return fixes.assign(status=status)


def _covariates(fixes: GeoDataFrame, study: Study) -> GeoDataFrame:
    roads = geopandas.read_file(study.roads, layer="roads", columns=[], use_arrow=True)
    joined = fixes.sjoin_nearest(roads, distance_col="roads")
    joined = joined[~joined.index.duplicated()]
    xy = joined.get_coordinates()
    with rasterio.open(study.elevation) as raster:
        height = raster.read(1).astype(float)
        slope = np.hypot(*np.gradient(height, raster.res[0]))
        column, row = (np.floor(axis).astype(int) for axis in ~raster.transform * (xy.x, xy.y))
    cell = row.clip(0, height.shape[0] - 1), column.clip(0, height.shape[1] - 1)
    away = xy - xy.groupby(joined.track).transform("first")
    elapsed = joined.time - joined.groupby("track").time.transform("first")
    return joined.assign(
        height=height[cell],
        slope=slope[cell],
        away=np.hypot(away.x, away.y),
        elapsed=elapsed.dt.total_seconds(),
    )


def _grid_search(windows: GeoDataFrame) -> LinearGAM:
    """Choose the smoothing once, and score it on five held-out folds."""
    X, y = windows[_COVARIATES].to_numpy(), windows.entropy.to_numpy()
    model = LinearGAM().gridsearch(X, y, progress=False)
    for seen, unseen in KFold(5).split(X):
        r2_score(y[unseen], LinearGAM(lam=model.lam).fit(X[seen], y[seen]).predict(X[unseen]))
    return model


def _write_fitted(model: LinearGAM, fixes: GeoDataFrame, path: Path) -> None:
    parts = np.array_split(fixes[_COVARIATES].to_numpy(), len(fixes) // 100_000 + 1)
    script.write_fixes(fixes.assign(fitted=np.concatenate(list(map(model.predict, parts)))), path)


def _simulate(count: int, length: int, path: Path) -> None:
    rng = np.random.default_rng(0)
    state = (
        np.cumsum((rng.random((count, length)) < 1 / 200) * rng.integers(1, 3, (count, length)), axis=1)
    ) % 3
    heading = np.cumsum(np.radians([0.5, 6, 25])[state] * rng.normal(size=state.shape), axis=1)
    x, y = (np.cumsum(17 * along(heading), axis=1).ravel() for along in (np.cos, np.sin))
    lon, lat = Transformer.from_crs("+proj=aeqd +lon_0=-1.3 +lat_0=51.8", 4326, always_xy=True).transform(
        x, y
    )
    times = np.datetime64("2024-06-01T08:00:00") + np.tile(np.arange(length), count)
    table = {"track": np.repeat(np.arange(count), length), "time": times, "state": state.ravel()}
    pd.DataFrame(table | {"lon": lon.round(7), "lat": lat.round(7)}).to_csv(path, index=False)
