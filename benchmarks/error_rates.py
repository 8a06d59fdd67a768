"""How often the overlay and the driver model find smooth noise, and how often an effect that was planted in it.

Run as `python -m benchmarks.error_rates [TRIALS] [STUDY...]`. A layer has a correlation length of 2% to 50% of the
study's span, and a series one of 30 minutes to 5 days. Power is from a quarter as many trials.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.io import MemoryFile
from rasterio.transform import Affine

import geoengine
from benchmarks.harness import real_data
from geoengine.arrays import Floats
from geoengine.association.drivers import choose_model
from geoengine.association.features import FeatureKind
from geoengine.association.overlay import run_tests
from geoengine.association.patches import choose_scales
from geoengine.association.permutation import Zones
from geoengine.behaviour.fit import BehaviourFit
from geoengine.covariate import Covariate
from geoengine.landscape import Covariates, open_layers, span
from geoengine.maps.grid import Grid, bounds_of, cover
from geoengine.options import CovariateOptions
from geoengine.progress import silent
from geoengine.rbf import one_blas_thread
from geoengine.simulation.sample import write_sample_study

_CELLS, _WAVES = 300, 64
_PLANTED_SHARE = 0.25  # of the time in the layer's highest quarter, turned into the last state
_PLANTED_SD = 0.3  # of the target, for each of the covariate


def fits_of(study: str) -> list[BehaviourFit]:
    if study != "simulated":
        tracks = real_data() / study / f"{study}.csv.gz"
        return [geoengine.fit_behaviour(tracks, states=3)]
    fits = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(4):
            write_sample_study(Path(folder), seed)
            fits.append(geoengine.fit_behaviour(Path(folder, "flights.csv.gz"), states=3))
    return fits


def random_field(fit: BehaviourFit, grid: Grid, rng: np.random.Generator) -> Floats:
    length = np.ptp(fit.fixes.core, axis=0).max() * np.exp(rng.uniform(np.log(0.02), np.log(0.5)))
    south, east = (
        np.exp(1j * grid.cell_size * np.arange(cells)[:, None] * rng.normal(0, 1 / length, _WAVES))
        for cells in grid.shape
    )
    return np.asarray((south * np.exp(2j * np.pi * rng.random(_WAVES)) @ east.T).real)


@contextmanager
def random_layer(fit: BehaviourFit, rng: np.random.Generator) -> Iterator[Any]:
    bounds = bounds_of(fit.tracks.xy)
    grid = cover(bounds, span(bounds) / _CELLS, margin=1)
    place = {"crs": fit.tracks.projection.crs, "transform": Affine(*grid.affine), "dtype": "float64"}
    with MemoryFile() as file, file.open("GTiff", grid.columns, grid.rows, 1, **place) as raster:
        raster.write(random_field(fit, grid, rng), 1)
        yield open_layers([{"noise": raster}], fit.tracks.projection, bounds)[0]


def overlay_trial(fit: BehaviourFit, rng: np.random.Generator, planted: bool) -> bool:
    """The field's outer quarters are tested, as a raster's are. Its slope gives the distance to an edge."""
    fixes, scales = fit.fixes, choose_scales(fit.fixes)
    field = random_field(fit, grid := scales.arena, rng).astype(np.float32)
    reach = scales.near / grid.cell_size * np.hypot(*np.gradient(field))
    low, high = np.quantile(field[::5, ::5], [0.25, 0.75])
    kinds = [
        FeatureKind(
            "noise", "", True, True, Zones.of(grid, np.isfinite(depth), depth > 0, np.abs(depth) < reach)
        )
        for depth in (low - field, field - high)
    ]
    if planted:
        column, row = grid.cell_coordinates(fixes.xy).astype(int).clip(0, np.array(grid.shape[::-1]) - 1).T
        moved = _PLANTED_SHARE * (field[row, column] > high)[:, None]
        fixes = replace(fixes, probabilities=(1 - moved) * fixes.probabilities + moved * (0, 0, 1))
    tests, _ = run_tests(
        fixes, kinds, scales, fit.tracks.home is not None, 199, int(rng.integers(1000)), silent
    )
    return any(test["significant"] for test in tests)


def is_chosen(fit: BehaviourFit, available: Covariates, planted: bool) -> bool:
    """Whether the noise enters the model. To be named as a driver, it would also have to be confirmed."""
    target = fit.with_states.measured["p_state3"]
    values = target.values
    if planted:
        noise = available.at_fixes(np.arange(len(values)), "noise".__eq__, silent)[0].values
        values = values + _PLANTED_SD * np.nanstd(values) * noise / noise[np.isfinite(values)].std()
    model, _, _ = choose_model(
        available, available.offered((), ()), Covariate("y", values), target.window, 40, silent
    )
    return any(driver.name == "noise" for driver in model.drivers)


def layer_trial(fit: BehaviourFit, rng: np.random.Generator, planted: bool) -> bool:
    with random_layer(fit, rng) as layer:
        return is_chosen(
            fit, Covariates.of(fit.tracks, [layer], CovariateOptions(neighbours=0), silent), planted
        )


def weather_trial(fit: BehaviourFit, rng: np.random.Generator, planted: bool) -> bool:
    time, seconds = fit.tracks.time, 3600 * np.exp(rng.uniform(np.log(0.5), np.log(120)))
    moments = np.arange(time.min(), time.max() + seconds, seconds / 5)
    waves = np.cos(moments[:, None] * rng.normal(0, 1 / seconds, _WAVES) + rng.uniform(0, 2 * np.pi, _WAVES))
    noise = Covariate("noise", np.interp(time, moments, waves.sum(axis=1)), source="weather")
    available = Covariates.of(fit.tracks, [], CovariateOptions(neighbours=0), silent)
    return is_chosen(fit, replace(available, others=[*available.others, noise]), planted)


TRIALS: dict[str, Callable[[BehaviourFit, np.random.Generator, bool], bool]] = {
    "drivers, a layer": layer_trial,
    "drivers, shared weather": weather_trial,
    "overlay, a layer": overlay_trial,
}


def main(count: int, studies: list[str]) -> None:
    for study in studies:
        fits = fits_of(study)
        for name, trial in TRIALS.items():
            with one_blas_thread():
                false, found = (
                    sum(
                        trial(fits[seed % len(fits)], np.random.default_rng([seed, planted]), planted)
                        for seed in range(n)
                    )
                    for planted, n in ((False, count), (True, count // 4))
                )
            print(
                f"{study:<11}{name:<26}false {false:3} of {count}, planted {found:3} of {count // 4}",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200, sys.argv[2:] or ["fishers", "boobies", "simulated"])
