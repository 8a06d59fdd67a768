"""Step-and-turn models: agreement with moveHMM on the elk, accuracy and speed on the terns, and memory."""

import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import geoengine
from benchmarks.harness import best_time, compare, real_data
from benchmarks.hmm import PEER, peer_iteration
from geoengine import fit_states
from geoengine.arrays import Floats
from geoengine.hmm.em import Data, Hmm, run_em
from geoengine.hmm.emissions import Gamma, VonMises
from geoengine.hmm.selection import initial_model
from geoengine.hmm.series import Series
from geoengine.hmm.transitions import Markov
from tests.hmm.known import STEP_AND_TURN, walking_model


def million_fixes(chains: int) -> None:
    rng = np.random.default_rng(0)
    covariates = [rng.normal(size=(1_000_000 // chains, 3)) for _ in range(chains)]
    truth = walking_model(slopes=[0.5, -0.3, 0.0])
    sequences = [truth.simulate(len(own), own, seed=rng)[0] for own in covariates]
    start = time.perf_counter()
    model = fit_states(sequences, 2, families=STEP_AND_TURN, covariates=covariates)
    fitted = time.perf_counter()
    model.uncertainty(sequences, covariates)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(
        f"a million fixes in {chains} track(s), 3 covariates: fit {fitted - start:.1f} s ({model.status}), "
        f"intervals {time.perf_counter() - fitted:.1f} s, peak of the process {peak:.0f} MB"
    )


def elk(path: Path) -> None:
    for covariates, reference in (((), -1892.974), (("dist_water",), -1884.747)):
        fit = geoengine.fit_behaviour(
            path, input_crs="local", interval=86400, states=2, transition_covariate=covariates
        )
        in_km = fit.model.log_likelihood + np.sum(fit.measured()["step"] > 0) * np.log(1000)
        shown = fit.parameters.query("parameter in ('mean', 'intercept', 'slope_per_sd')").estimate
        print(
            f"elk {list(covariates)}: log-likelihood in km {in_km:.3f} (moveHMM {reference}); "
            f"{np.round(shown, 3).tolist()}"
        )


def balanced_accuracy(path: Path, observe: tuple[str, ...]) -> tuple[float, Series]:
    """Compare the slower state with the observers' foraging. The labels are read only after the fit."""
    fit = geoengine.fit_behaviour(path, observe=observe, states=2)
    tracks, state = fit.tracks, fit.state
    slow = state[state > 0] == 1
    foraging = pd.read_csv(path)["CONTBEH"].to_numpy()[tracks.row[state > 0]] == "AS"
    accuracy = (slow[foraging].mean() + (~slow[~foraging]).mean()) / 2
    return accuracy, fit.observations.series


def random_starts(series: Series, count: int = 50) -> tuple[float, int]:
    """Return the best log-likelihood from random starting values, and how many closed in on a repeated value."""
    initial, rng = initial_model(series, 1, STEP_AND_TURN), np.random.default_rng(0)
    data, steps = Data.prepare(series, initial), series.values[series.values[:, 0] > 0, 0]
    zero_mass = np.full(2, 0.02) if (series.values[:, 0] == 0).any() else None
    sound = []
    for _ in range(count):
        means, stay = np.quantile(steps, rng.random(2)), rng.uniform(0.5, 0.99)
        starts = (
            Gamma.of(0, means, means * rng.uniform(0.2, 1.5, 2), zero_mass),
            VonMises.of(1, rng.choice([0, np.pi], 2), np.exp(rng.uniform(-1, 4, 2))),
        )
        emissions = tuple(
            part.at(start.parameters) for part, start in zip(initial.emissions, starts, strict=True)
        )
        transitions = Markov.of(np.full(2, 0.5), np.array([[stay, 1 - stay], [1 - stay, stay]]))
        fit = run_em(Hmm(transitions, emissions), data.expect, 1e-4)
        if not fit.collapsed:
            sound.append(data.expect(fit.hmm).log_likelihood)
    return max(sound), count - len(sound)


def terns(paths: list[Path]) -> None:
    studies, scores = [], []
    print(f"{'terns':<26}step,turn  + entropy  log-likelihood  best of 50 starts  collapsed starts")
    for path in paths:
        plain, series = balanced_accuracy(path, ("step", "turn"))
        scores.append((plain, balanced_accuracy(path, ("step", "turn", "entropy"))[0]))
        studies.append(series)
        ours = fit_states(series, 2, families=STEP_AND_TURN).log_likelihood
        best, collapsed = random_starts(series)
        print(
            f"{path.name:<26}{plain:9.3f}{scores[-1][1]:11.3f}{ours:16.2f}{best:19.2f}{collapsed:18}",
            flush=True,
        )
    print("{:<26}{:9.3f}{:11.3f}".format("mean balanced accuracy", *np.mean(scores, axis=0)))

    def sequences(series: Series) -> list[Floats]:
        return np.split(series.values, series.offsets[1:-1])

    seconds = best_time(
        lambda: [fit_states(sequences(series), 2, families=STEP_AND_TURN) for series in studies]
    )
    theirs = 100 * sum(
        peer_iteration(list(map(np.nan_to_num, sequences(series))), 2, 20) for series in studies
    )
    compare("five tern fits, restarts included", seconds, f"100 x {PEER}", theirs)


def main() -> None:
    million_fixes(100)  # first, while the peak of memory is its own
    million_fixes(1)
    elk(real_data() / "elk" / "elk.csv")
    terns(sorted((real_data() / "terns").glob("*.csv.gz")))


if __name__ == "__main__":
    main()
