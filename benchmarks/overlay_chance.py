"""How often the overlay reports an association where there is none, and how often it finds planted ones.

Run as `python -m benchmarks.overlay_chance [TRIALS]`; 200 trials take about ten minutes.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

import geoengine
from benchmarks.harness import real_data
from geoengine.association.features import FeatureKind, feature_kinds
from geoengine.association.overlay import run_tests
from geoengine.association.patches import choose_scales
from geoengine.behaviour.states import StateFixes
from geoengine.landscape import VectorLayer, open_layers
from geoengine.landscape.placement import Placement
from geoengine.maps.grid import bounds_of
from geoengine.maps.paths import Paths
from geoengine.operations.overlay import read_study
from geoengine.progress import silent
from geoengine.records import Identities
from geoengine.simulation.sample import Flight, simulate_study
from geoengine.tracks.tracks import Units
from geoengine.transforms import Transform

_NULLS_EACH = 5  # null landscapes for each set of simulated flights


def kinds_of(fixes: StateFixes, layers: dict[str, Any]) -> list[FeatureKind]:
    """Return the kinds in arrays of geometries. As with files, a long list covers only its own extent."""
    scales, kinds, unmoved = choose_scales(fixes), [], Placement(Transform())
    for name, geometries in layers.items():
        extent = tuple(shapely.total_bounds(geometries))
        coverage = extent if len(geometries) > 10 else None
        layer = VectorLayer(name, Path(), geometries, pa.table({}), extent, coverage, unmoved, 1e9)
        located = feature_kinds(layer, None, fixes.xy[:1], scales.arena, scales.near, silent)
        kinds += [one.kind for one in located]
    return kinds


def found(fixes: StateFixes, kinds: list[FeatureKind], seed: int, permutations: int = 999) -> set[str]:
    """Return the layers with any association that stands out."""
    tests, _ = run_tests(fixes, kinds, choose_scales(fixes), True, permutations, seed, silent)
    return {test["layer"] for test in tests if test["significant"]}


def fitted(flights: Sequence[Flight]) -> StateFixes:
    """Return the flights between release and arrival, with three states fitted to their entropy."""
    paths = [flight.xy[flight.true_state > 0] for flight in flights]
    entropies = [geoengine.track_entropy(xy) for xy in paths]
    xy = np.concatenate([xy[np.isfinite(entropy)] for xy, entropy in zip(paths, entropies, strict=True)])
    entropies = [entropy[np.isfinite(entropy)] for entropy in entropies]
    probabilities, state = geoengine.fit_states(entropies, 3, overlap=30).decode(entropies)
    track = np.repeat(np.arange(len(flights)), [len(entropy) for entropy in entropies])
    who = Identities((), (), np.unique([flight.bird for flight in flights], return_inverse=True)[1])
    time, names = np.arange(len(xy), dtype=float), ("1", "2", "3")
    path = Paths(np.arange(len(xy)), xy, time, track, np.diff(track, prepend=-1) == 0)
    speed, units = np.hypot(*np.diff(xy, axis=0, append=xy[-1:]).T), Units(who.animal_of_track, "animal")
    return StateFixes(
        path, state + 1, probabilities, np.concatenate(entropies), speed, names, who, units, 1.0, 30
    )


def simulated_trials(trials: int) -> Iterator[tuple[str, bool]]:
    """Each study's flights answer to their own landscape. Those of other studies are null, and so are decoys."""
    studies = []
    for seed in range(1, max(trials // _NULLS_EACH, _NULLS_EACH + 1) + 1):
        landscape, flights = simulate_study(seed)
        fixes = fitted(flights)
        kinds = kinds_of(fixes, {name: getattr(landscape, name) for name in ("roads", "woods", "ponds")})
        studies.append((fixes, kinds, np.array(list({one.site: one.xy[0] for one in flights}.values()))))
        layers = found(fixes, kinds, seed)
        yield from ((f"found: simulated, {name}", name in layers) for name in ("woods", "roads"))
        yield "false: simulated, ponds beside those", "ponds" in layers
    for seed in range(trials):
        (study, turn), rng = divmod(seed, _NULLS_EACH), np.random.default_rng([seed, 2])
        fixes, _, sites = studies[study % len(studies)]
        unrelated = studies[(study + 1 + turn) % len(studies)][1]
        centres = shapely.points(sites + rng.normal(0, rng.choice([0, 200, 500]), sites.shape))
        decoy = kinds_of(fixes, {"decoy": shapely.buffer(centres, rng.uniform(200, 1800))})
        yield "false: simulated, an unrelated landscape", bool(found(fixes, unrelated, seed))
        yield "false: simulated, a decoy at the release sites", bool(found(fixes, decoy, seed))
        yield "false: simulated, both", bool(found(fixes, unrelated + decoy, seed))


def pigeon_trials(trials: int) -> Iterator[tuple[str, bool]]:
    """The Oxford layers are turned about their middle and shifted by up to 5 km, all together."""
    data = real_data()
    with tempfile.TemporaryDirectory() as folder:
        geoengine.analyse(data / "pigeons/flack2014_all.csv.gz", folder, report=False)
        study, _ = read_study(Path(folder), silent)
    layers = open_layers([data / "oxford/oxford_osm2021.gpkg"], study.projection, bounds_of(study.fixes.xy))
    middle = study.fixes.core.mean(axis=0)
    for seed in range(trials):
        rng = np.random.default_rng([seed, 1])
        angle, shift = rng.uniform(0, 2 * np.pi), rng.uniform(-5000, 5000, 2)
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

        def move(xy: Any, turn: Any = turn, shift: Any = shift) -> Any:
            return (xy - middle) @ turn + middle + shift

        moved = {layer.name: shapely.transform(layer.geometries, move) for layer in layers}
        kinds = kinds_of(study.fixes, moved)
        yield (
            "false: pigeons, displaced Oxford layers",
            bool(found(study.fixes, kinds, seed, permutations=199)),
        )


def report(outcomes: Iterator[tuple[str, bool]]) -> None:
    counts = Counter(outcomes)
    for name in dict.fromkeys(name for name, _ in counts):
        hits, total = counts[name, True], counts[name, True] + counts[name, False]
        print(f"{name:<60}{hits:4} of {total}  {hits / total:6.1%}", flush=True)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    report(simulated_trials(count))
    report(pigeon_trials(count))
