"""How often the true number of states is chosen, and what is chosen for the pigeons. Takes some minutes."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.hmm import pigeon_entropy
from geoengine import fit_states, track_entropy
from geoengine.simulation.flight import Behaviours, fly
from tests.hmm.known import STEP_AND_TURN, continuum, gaussian_series, ragged_walks, winding_flights


def report(case: str, draw: Callable[[np.random.Generator], Any], trials: int, **settings: Any) -> None:
    models = [
        fit_states(draw(np.random.default_rng([trial, *case.encode()])), **settings)
        for trial in range(trials)
    ]
    chosen = Counter(model.n_states for model in models)
    tally = ", ".join(f"{count} x {states}" for states, count in sorted(chosen.items()))
    print(f"{case:<58} {tally:<24} {sum(model.is_continuum for model in models)}", flush=True)


def plain(states: int, stay: float, rng: np.random.Generator) -> Any:
    return gaussian_series(rng, 1000, states, stay, 4)[0]


def built_in(behaviours: int, count: int, rng: np.random.Generator) -> Any:
    return [track_entropy(fly(Behaviours.built_in(behaviours), 1000, rng)[0]) for _ in range(count)]


def winding(turns: list[float], bout: int, count: int, rng: np.random.Generator) -> Any:
    return winding_flights(rng, turns, count, bout, 1000)[0]


def some_of(flights: list[Any], count: int, rng: np.random.Generator) -> Any:
    return [run for flight in rng.choice(len(flights), count, replace=False) for run in flights[flight]]


def main() -> None:
    print(f"{'case':<58} {'trials x states chosen':<24} called a continuum")
    for stay in (0.95, 0.5):
        for states in range(1, 6):
            report(f"1,000 values, {states} states 4 sd apart, stay {stay}", partial(plain, states, stay), 10)
    for count, trials in ((48, 10), (468, 5)):
        cases = {f"{number} behaviours": partial(built_in, number, count) for number in (1, 2, 3)} | {
            "3 close behaviours": partial(winding, [0.05, 0.1, 0.2], 200, count),
            "2 behaviours of 40 s": partial(winding, [0.02, 0.3], 40, count),
            "a continuum": partial(continuum, count=count),
        }
        for case, draw in cases.items():
            report(f"{count} simulated flights, {case}", draw, trials, overlap=30)
    for count, trials in ((4, 10), (40, 5)):
        for stay in (0.9, 0.7):
            for states in (1, 2, 3):
                walks = partial(ragged_walks, states=states, count=count, stay=stay)
                case = f"{count} heavy-tailed walks, {states} behaviours, stay {stay}"
                report(case, walks, trials, families=STEP_AND_TURN, step_column=0)
    pigeons = pigeon_entropy()
    for count, trials in ((48, 10), (150, 10), (len(pigeons), 1)):
        report(f"{count} pigeon flights", partial(some_of, pigeons, count), trials, overlap=30)


if __name__ == "__main__":
    main()
