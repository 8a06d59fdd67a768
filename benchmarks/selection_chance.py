"""How often step selection calls a random smooth layer significant, and how often it finds a planted effect.

Run with `python -m benchmarks.selection_chance [TRIALS] [STUDY...]`.

Each trial lays a new random field under the same steps and alternatives. Its reach is in turn 1, 4 and 16 mean
steps. For the power, in every tenth trial each choice is made anew among its alternatives, with a log-RSS of 0.1
for the usual difference between them. STUDY:N takes the steps of state N of two.
"""

import sys
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

import geoengine
from benchmarks.harness import real_data
from geoengine.association.choices import Choices
from geoengine.association.selection_function import fit_alone, fit_function
from geoengine.association.steps import Offer, Steps, offer
from geoengine.covariate import Covariate, Encoding
from geoengine.progress import silent
from geoengine.rbf import one_blas_thread
from geoengine.tracks.tracks import Tracks
from tests.walkers import CRS, Field, walkers

PLANTED, ALTERNATIVES = 0.1, 5


def simulated(**how: Any) -> Tracks:
    frame = walkers(np.random.default_rng(1), lambda places, *_: np.zeros(places.shape), **how)
    return geoengine.read_tracks(frame, input_crs=CRS)


STUDIES = {
    "boobies": lambda: geoengine.read_tracks(real_data() / "boobies" / "boobies.csv.gz"),
    "fishers": lambda: geoengine.read_tracks(real_data() / "fishers" / "fishers.csv.gz"),
    "walkers": lambda: simulated(animals=10, missed=0.2),
    "one_den": lambda: simulated(animals=20, steps=200, homing=0.4, spread=100),
    "one_walker": lambda: simulated(animals=1, steps=1000, homing=0.1),
}


def with_places(steps: Steps) -> Offer:
    """Return the steps' alternatives, with their x and y for covariates."""
    axes = [Covariate(name, np.zeros(1)) for name in "xy"]
    middle = steps.start.mean(axis=0)
    available = SimpleNamespace(
        of_layers=axes,
        at_places=lambda xy, *_: [replace(a, values=v) for a, v in zip(axes, (xy - middle).T, strict=True)],
    )
    return offer(steps, available, ["x", "y"], ALTERNATIVES, {}, np.random.default_rng(0), silent)


def with_layer(offered: Offer, values: Any, order: Any = None) -> Offer:
    table = np.dstack([values.astype(np.float32), offered.choices.values[:, :, 2:]])
    table = table if order is None else np.take_along_axis(table, order[:, :, None], axis=1)
    sample = table[::5, 1, 0].astype(float)
    choices = Choices(table, offered.choices.classes[1:])
    return replace(
        offered, choices=choices, encodings=[Encoding.of(Covariate("layer", sample))], sample=[sample]
    )


def rates(tracks: Tracks, steps: Steps, trials: int) -> Any:
    random, offered = np.random.default_rng(2), with_places(steps)
    places = offered.choices.values[:, :, 0] + 1j * offered.choices.values[:, :, 1]
    unit, animals = (
        tracks.units.of_track[tracks.track[steps.fix]],
        np.flatnonzero(np.bincount(steps.animal) >= 30),
    )
    extent, step = 2 * max(np.abs(places.real).max(), np.abs(places.imag).max()), np.abs(steps.moves).mean()
    found = []
    for trial in range(trials):
        size = max(extent / 512, step / 4)
        field = Field.smooth(random, step * 4 ** (trial % 3), size, 512, west=-256 * size, south=-256 * size)
        values = field.at(places)
        null = with_layer(offered, values)
        function = fit_function(null, unit, True, [True])
        own = steps.animal == animals[trial // 3 % len(animals)]
        alone = fit_alone(null.choices.take(own), steps.take(own))
        naive = abs(function.linear.coefficients[0]) / np.sqrt(function.linear.covariance[0, 0])
        tests = [function.linear.estimates().p[0], alone.estimates().p[0], function.effects[0].p]
        found.append([*np.less(tests, 0.05), bool(function.mapped), naive > 1.96, np.nan])
        if trial % 10 == 0:
            pull = PLANTED * values / np.sqrt(values.var(axis=1).mean()) + random.gumbel(size=values.shape)
            planted = with_layer(offered, values, np.argsort(-pull, axis=1))
            found[-1][-1] = bool(fit_function(planted, unit, False, [True]).mapped)
    return np.nanmean(found, axis=0)


def main(trials: str = "100", *names: str) -> None:
    titles = ("population", "one animal", "curved", "mapped", "model only", "power")
    print(f"{'':34}" + "".join(f"{title:>12}" for title in titles))
    for name in names or [*STUDIES, "boobies:1", "boobies:2", "fishers:2"]:
        study, _, state = name.partition(":")
        steps = Steps.of(tracks := STUDIES[study]())
        if state:
            steps = steps.take(geoengine.fit_behaviour(tracks, states=2).state[steps.fix] == int(state))
        with one_blas_thread():
            shares = "".join(f"{share:12.1%}" for share in rates(tracks, steps, int(trials)))
        print(f"{name:22}{len(steps.fix):6} steps{shares}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
