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

import geopandas
import numpy as np
import pandas as pd
import shapely

import geoengine
from geoengine.association import selection
from geoengine.association.steps import offer
from geoengine.simulation.collars import ANIMALS, WOODS_SELECTION, simulate_collars
from geoengine.simulation.sample import GRID_CRS, LOFT
from tests.walkers import CRS, Field, wanderers

LANDSCAPE = Path(__file__).parents[1] / "sample_layers" / "landscape.gpkg"


def both_ways(tracks: Any, layer: Any) -> pd.DataFrame:
    same = geoengine.fit_selection(tracks, layer).table.assign(lengths="the real length")
    with patch.object(selection, "offer", partial(offer, any_length=True)):
        return pd.concat([same, geoengine.fit_selection(tracks, layer).table.assign(lengths="any length")])


def collars(random: np.random.Generator, _: float, max_gap: str | None = None) -> pd.DataFrame:
    """The animals choose every 30 minutes. With `max_gap`, only the steps of one choice are used."""
    woods = geopandas.read_file(LANDSCAPE, layer="woods").union_all()
    shapely.prepare(woods)
    centres = LOFT + random.uniform(-6000, 6000, (ANIMALS, 2))
    columns, xy = simulate_collars(centres, lambda ends: shapely.contains_xy(woods, *ends.T).T, random)
    times = pd.to_datetime(columns["time"], unit="s", utc=True)
    fixes = pd.DataFrame({"animal": columns["animal"], "time": times, "x": xy[:, 0], "y": xy[:, 1]})
    fit = geoengine.fit_behaviour(fixes, input_crs=GRID_CRS, states=3, max_gap=max_gap)
    return both_ways(fit, f"{LANDSCAPE}:woods")


def wandering(random: np.random.Generator, planted: float) -> pd.DataFrame:
    food = Field.smooth(random, 150, across=800, west=470_000, south=5_590_000)
    tracks = geoengine.read_tracks(wanderers(random, food, planted), input_crs=CRS)
    with tempfile.TemporaryDirectory() as folder:
        return both_ways(tracks, food.write(Path(folder) / "food.tif"))


STUDIES = {
    "collars": (collars, WOODS_SELECTION),
    "on_schedule": (partial(collars, max_gap="45min"), WOODS_SELECTION),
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
