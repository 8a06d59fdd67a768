"""How often 95% intervals cover the truth, and how often a covariate with no effect is flagged.

Takes about ten minutes. Give a smaller number of trials as an argument for a quick look.
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from geoengine import fit_states, track_entropy
from geoengine.arrays import Floats
from geoengine.hmm import StateModel
from geoengine.simulation.flight import Behaviours, fly
from tests.hmm.known import STEP_AND_TURN, walking_model

Trial = Callable[[np.random.Generator], tuple[StateModel, list[Floats], list[Floats] | None]]


def drifting(rng: np.random.Generator, length: int) -> Floats:
    """Two covariates that change slowly along a track, as landscape does."""
    return np.column_stack(
        [np.convolve(rng.normal(size=length + 9), np.full(10, 10**-0.5), "valid") for _ in range(2)]
    )


def walks(truth: StateModel, animals: int, length: int, rng: np.random.Generator) -> tuple:
    covariates = [drifting(rng, length) for _ in range(animals)]
    sequences = []
    for own in covariates:
        sequences.append(truth.simulate(length, own, seed=rng)[0])
    return fit_states(sequences, 2, families=STEP_AND_TURN, covariates=covariates), sequences, covariates


def flights(count: int, rng: np.random.Generator) -> tuple:
    sequences = [track_entropy(fly(Behaviours.built_in(3), 1000, rng)[0])[15:-14] for _ in range(count)]
    return fit_states(sequences, 3, overlap=30), sequences, None


def coverage(title: str, truth: StateModel, trial: Trial, trials: int, kinds: set[str]) -> None:
    covered: dict[str, list[bool]] = defaultdict(list)
    flagged = []
    for seed in range(trials):
        model, sequences, covariates = trial(np.random.default_rng([1, seed]))
        uncertainty = model.uncertainty(sequences, covariates)
        for row, true in zip(model.parameters(uncertainty), truth.parameters(), strict=True):
            if row["parameter"] in kinds:
                value = true["estimate"]
                if row["variable"] == "column 1" and row["parameter"] == "mean":  # an angle
                    value += 2 * np.pi * round((row["estimate"] - value) / (2 * np.pi))
                name = " ".join(
                    str(row[key]) for key in ("parameter", "variable", "state", "to_state") if row[key]
                )
                covered[name].append(row["lower"] <= value <= row["upper"])
        if covariates:
            flagged.append(uncertainty.p_value([1]) < 0.05)
    print(f"{title}, {trials} trials: {np.mean(list(covered.values())):.1%} covered")
    for name, hits in covered.items():
        print(f"  {name:<36}{np.mean(hits):7.1%}")
    if flagged:
        print(f"  covariate without effect flagged in {np.mean(flagged):.1%}", flush=True)


def false_alarms_of_entropy(trials: int) -> None:
    flagged = []
    for seed in range(trials):
        rng = np.random.default_rng([2, seed])
        sequences = [track_entropy(fly(Behaviours.built_in(2), 1000, rng)[0])[15:-14] for _ in range(12)]
        covariates = [np.cumsum(rng.normal(size=len(sequence))) for sequence in sequences]
        model = fit_states(sequences, 2, covariates=covariates, overlap=30)
        flagged.append(model.uncertainty(sequences, covariates).p_value([0]) < 0.05)
    print(f"12 flights, {trials} trials: a random walk as covariate flagged in {np.mean(flagged):.1%}")


def main(trials: int = 400) -> None:
    truth = walking_model(slopes=[0.6, 0.0])
    kinds = {"mean", "sd", "concentration", "slope_per_unit"}
    for animals, length in ((12, 250), (1, 2000)):
        coverage(
            f"{animals} walker(s) of {length} fixes",
            truth,
            partial(walks, truth, animals, length),
            trials,
            kinds,
        )
    # Entropy is not Gaussian, so the truth is what an endless study would find; here, one of 4,000 flights.
    endless = flights(4000, np.random.default_rng(0))[0]
    kinds = {"mean", "sd", "long_run_share", "dwell_time"}
    coverage("24 flights", endless, partial(flights, 24), trials, kinds)
    false_alarms_of_entropy(trials)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
