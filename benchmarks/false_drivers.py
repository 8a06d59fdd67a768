"""How often the driver model finds an effect that is not there, and how often one that is.

Run with `python -m benchmarks.false_drivers [TRIALS]`.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import geopandas
import numpy as np

import geoengine
from benchmarks.harness import real_data
from geoengine.covariate import Covariate
from geoengine.landscape import Shapes
from geoengine.rbf import place_tie
from geoengine.rbf.fitting import Observations, fit_observations
from geoengine.simulation.sample import write_sample_study
from tests.made_up_drivers import NOISES


def on_noise(trials: int) -> None:
    print(f"Models with any term, of {trials} fitted to 4,000 rows of noise")
    for name, draw in NOISES.items():
        false = sum(
            bool(geoengine.fit_drivers(*draw(np.random.default_rng(seed), 4000)).terms)
            for seed in range(trials)
        )
        print(f"  {name:<22}{false:4}", flush=True)


def on_sample_studies(trials: int, folder: Path) -> None:
    print(f"Layers in the model, in {trials} simulated studies of 12 birds (ponds have no effect)")
    for target in ("entropy", "p_state2"):
        found: Counter[str] = Counter()
        for seed in range(trials):
            write_sample_study(folder, seed)
            layers = [folder / "landscape.gpkg", folder / "elevation.tif"]
            result = geoengine.drivers(
                folder / "flights.csv.gz",
                folder / "out",
                landscape=layers,
                target=target,
                states=3,
                report=False,
            )
            found.update({row["layer"] for row in result.summary["drivers"]["importance"] if row["in_model"]})
        print(
            f"  {target:<10}",
            *(f"{name} {found[name]}" for name in ("woods", "roads", "elevation", "ponds")),
            flush=True,
        )


def on_displaced_layers(trials: int, folder: Path) -> None:
    """The real pigeons, over real layers that are turned, shifted and mirrored at their edges."""
    geoengine.entropy(real_data() / "pigeons" / "flack2014_all.csv.gz", folder / "entropy.gpkg")
    fixes = geopandas.read_file(
        folder / "entropy.gpkg", layer="fixes", where="entropy IS NOT NULL AND fid % 15 = 0"
    )
    xy = fixes.get_coordinates()
    release = Covariate("release", np.hypot(*(xy - xy.groupby(fixes.track).transform("first")).to_numpy().T))
    path = real_data() / "oxford" / "oxford_osm2021.gpkg"
    layers = {
        name: geopandas.read_file(path, layer=name) for name in ("roads", "woods", "builtup", "railways")
    }
    corner, far = layers["roads"].total_bounds.reshape(2, 2)
    shapes = {name: Shapes(layer.geometry.values) for name, layer in layers.items()}
    place, bird = [place_tie(xy.to_numpy(), list(layers))], fixes.animal.factorize()[0]
    counts: Counter[str] = Counter()
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        turned = (xy.to_numpy() @ [1, 1j] * np.exp(2j * np.pi * rng.random())).view(float).reshape(-1, 2)
        moved = corner + (far - corner) * np.abs((turned / (far - corner) + rng.uniform(0, 2, 2)) % 2 - 1)
        distances = [Covariate(name, each.nearest(moved).distance) for name, each in shapes.items()]
        planted = fixes.entropy.to_numpy() - 0.08 * (distances[0].values < 100)
        for case, target, ties in (
            ("no effect, rows weighed by bird alone", fixes.entropy.to_numpy(), []),
            ("no effect, by bird and by place", fixes.entropy.to_numpy(), place),
            ("0.08 bits less within 100 m of a road", planted, place),
        ):
            model = fit_observations(Observations([release, *distances], target, bird, ties, {"release"}), 40)
            used = {driver.name for driver in model.drivers}
            counts[case] += "roads" in used if target is planted else bool(used & layers.keys())
    print(f"Models with a layer, of {trials} fitted to real pigeons over displaced layers")
    for case, count in counts.items():
        print(f"  {case:<40}{count:4}")


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    on_noise(count)
    with tempfile.TemporaryDirectory() as scratch:
        on_sample_studies(count // 10, Path(scratch))
        on_displaced_layers(count // 5, Path(scratch))
