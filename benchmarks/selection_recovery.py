"""How well step selection, with its defaults, recovers a planted coefficient over independent simulations.

Run with `python -m benchmarks.selection_recovery [TRIALS] [STUDY...]`.

Each simulation is also fitted with alternatives of any length, as integrated step selection usually is.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import geoengine
from geoengine.association import selection
from geoengine.association.steps import offer
from geoengine.simulation.collars import WOODS_SELECTION
from geoengine.simulation.sample import GRID_CRS
from tests.walkers import CRS, Field, collared, wanderers

LANDSCAPE = Path(__file__).parents[1] / "sample_layers" / "landscape.gpkg"


def both_ways(tracks: Any, layer: Any) -> pd.DataFrame:
    same = geoengine.fit_selection(tracks, layer).table.assign(lengths="the real length")
    with patch.object(selection, "offer", partial(offer, any_length=True)):
        return pd.concat([same, geoengine.fit_selection(tracks, layer).table.assign(lengths="any length")])


def collars(random: np.random.Generator, _: float, **how: float) -> pd.DataFrame:
    fit = geoengine.fit_behaviour(collared(random, LANDSCAPE, **how), input_crs=GRID_CRS, states=3)
    return both_ways(fit, f"{LANDSCAPE}:woods")


def wandering(random: np.random.Generator, planted: float) -> pd.DataFrame:
    food = Field.smooth(random, 150, across=800, west=470_000, south=5_590_000)
    tracks = geoengine.read_tracks(wanderers(random, food, planted), input_crs=CRS)
    with tempfile.TemporaryDirectory() as folder:
        return both_ways(tracks, food.write(Path(folder) / "food.tif"))


STUDIES = {
    "collars": (collars, WOODS_SELECTION),
    "exact_collars": (partial(collars, error=0.0), WOODS_SELECTION),
    "selecting": (wandering, 0.5),
    "slowing": (wandering, 0.0),
}


def main(trials: str = "40", *names: str) -> None:
    for name in names or STUDIES:
        study, planted = STUDIES[name]
        tables = (study(np.random.default_rng([7, trial]), planted) for trial in range(int(trials)))
        population = pd.concat(tables).query("animal.isna()")
        for (state, lengths), rows in population.groupby(["state", "lengths"], dropna=False):
            covered = ((rows.low < planted) & (rows.high > planted)).mean()
            print(
                f"{name}, state {'all' if pd.isna(state) else state}, {lengths}: planted {planted}, found "
                f"{rows.estimate.mean():.3f} (s.d. {rows.estimate.std():.3f}), covered in {covered:.0%} of {len(rows)}",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
