"""The time that step selection takes on the deer, and its memory on a million steps.

Run with `python -m benchmarks.selection`.
"""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import geoengine
from benchmarks.harness import real_data, recorded
from tests.walkers import CRS, SOUTH, WEST, Field

ANIMALS, FIXES = 50, 20_001


def million_steps(folder: Path) -> None:
    random = np.random.default_rng(0)
    cover = Field(np.digitize(Field.smooth(random, 200).cells, np.linspace(-1.5, 1.5, 9)) * 1.0, 50)
    fields = {"cover": cover, "height": Field.smooth(random, 300), "food": Field.smooth(random, 100)}
    layers = [field.write(folder / f"{name}.tif") for name, field in fields.items()]
    walked = random.normal(0, 100, (2, ANIMALS, FIXES)).cumsum(axis=2).reshape(2, -1)
    x, y = 1000 + np.abs(walked % 36_000 - 18_000)  # reflected at the edges
    hours = pd.to_datetime(np.tile(np.arange(FIXES), ANIMALS) + 440_000, unit="h", utc=True)
    fixes = pd.DataFrame(
        {"animal": np.repeat(range(ANIMALS), FIXES), "time": hours, "x": x + WEST, "y": y + SOUTH}
    )
    tracks, start = geoengine.read_tracks(fixes, input_crs=CRS), time.process_time()
    fit = geoengine.fit_selection(tracks, layers, categorical="cover", alternatives=10)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{fit.parts[0].steps:,} steps: {time.process_time() - start:.0f} s of CPU, at most {peak:.0f} MB")


def deer() -> None:
    folder, seconds = real_data() / "deer", []
    tracks = geoengine.read_tracks(folder / "deer.csv.gz", input_crs="EPSG:3035")
    for _ in range(4):
        start = time.process_time()
        fit = geoengine.fit_selection(tracks, folder / "sh_forest.tif")
        seconds.append(time.process_time() - start)
    print(f"The deer: forest {fit.table['estimate'][0]:.2f}, in {min(seconds):.3f} s of CPU")
    if amt := recorded("amt_step_selection").get("deer"):
        print(f"amt: forest {amt['coef']['forest']:.2f}, in {amt['cpu_s']['total']:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        million_steps(Path(name))
    deer()
