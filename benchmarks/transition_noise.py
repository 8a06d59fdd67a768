"""How often noise is called a significant transition covariate, and how often a planted effect is found.

The noise is a smooth random function of time, which all animals share, or of place. The test of it needs no refit,
so its trials are quick. Power and intervals need a fit each, and so get fewer.

    python -m benchmarks.transition_noise [trials] [fits] [boobies] [fishers] [simulated]
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

import geoengine
from benchmarks.harness import real_data
from geoengine.arrays import Floats, Integers
from geoengine.hmm import Series, StateModel, Uncertainty
from geoengine.hmm.contrasts import score_test
from geoengine.hmm.em import Data, run_em
from geoengine.hmm.logit import Logit
from tests.hmm.known import shared_noise, smooth_noise, walking_model

PLANTED = 0.5  # log odds for each standard deviation: of moves to a higher state, and less that of moves back


@dataclass(frozen=True)
class Study:
    """A fit without covariates, and the scales of noise to try: in hours, and in km."""

    model: StateModel
    series: Series
    animals: Integers
    times: Floats
    places: Floats
    hours: tuple[float, ...]
    km: tuple[float, ...]

    @classmethod
    def read(cls, path: object, hours: tuple[float, ...], km: tuple[float, ...], **options: object) -> Study:
        fit = geoengine.fit_behaviour(path, states=3, observe=("step", "turn"), **options)
        tracks, observed = fit.tracks, fit.observations
        animals, rows = tracks.animal[observed.firsts], observed.rows
        return cls(fit.model, observed.series, animals, tracks.time[rows], tracks.xy[rows], hours, km)

    def noises(self) -> Iterator[tuple[str, Floats]]:
        yield from ((f"time, {scale:g} h", self.times[:, None] / (3600 * scale)) for scale in self.hours)
        yield from ((f"place, {scale:g} km", self.places / (1000 * scale)) for scale in self.km)

    def fitted(self, covariate: Floats, series: Series | None = None) -> Uncertainty:
        series = replace(series or self.series, covariates=covariate[:, None])
        hmm = replace(self.model.hmm, transitions=self.logit(covariate))
        hmm = run_em(hmm, Data.prepare(series, hmm).expect, 0.01).hmm
        return replace(self.model, fitted=hmm).uncertainty(
            series, owners=self.animals, times=self.times, places=self.places
        )

    def logit(self, covariate: Floats) -> Logit:
        return Logit.without_effects(self.model.hmm.transitions, covariate[:, None])

    def planted(self, covariate: Floats, rng: np.random.Generator) -> Series:
        """Return made-up steps at the study's own times and places."""
        logit, states = self.logit(covariate), np.arange(self.model.n_states)
        coefficients = logit.coefficients.copy()
        coefficients[:, :, 1] = PLANTED * np.sign(states - states[:, None])
        truth = replace(
            self.model, fitted=replace(self.model.hmm, transitions=logit.with_coefficients(coefficients))
        )
        return replace(
            self.series, values=truth.simulate(len(covariate), covariate, seed=rng)[0], durations=None
        )


def simulated() -> Study:
    """Walkers whose switching follows weather and ground that the model is not told of."""
    sequences, times, places = shared_noise(np.random.default_rng(0), walking_model([0.5, 0.5]), 20, 500)
    series = Series(np.vstack(sequences), np.arange(21) * 500, np.empty((10_000, 0)))
    model = geoengine.fit_states(series, 2, families=("gamma", "von-mises"))
    return Study(model, series, np.arange(20), times, places, (3, 12, 48), (0.3, 1, 3))


def report(name: str, study: Study, trials: int, fits: int) -> None:
    rng, ones = np.random.default_rng(1), np.ones((1, len(study.series)))
    any_fit = study.fitted(rng.normal(size=len(study.series)))
    residuals = any_fit.residuals_without(np.array([True]))
    print(f"{name}: noise called significant | its slopes' intervals without 0 | planted effect found")
    for title, coordinates in study.noises():
        noises = (smooth_noise(rng, coordinates) for _ in range(trials))
        alarms = [score_test(x[None], ones, residuals, any_fit.layouts).p_value < 0.05 for x in noises]
        misses, found = [], []
        for _ in range(fits):
            noise = smooth_noise(rng, coordinates)
            slopes = study.fitted(noise).interval(lambda hmm: hmm.transitions.coefficients[:, :, 1])
            misses += list((slopes.lower * slopes.upper > 0)[~np.eye(study.model.n_states, dtype=bool)])
            found.append(study.fitted(noise, study.planted(noise, rng)).p_value([0]) < 0.05)
        print(f"  {title:<16}{np.mean(alarms):7.1%}{np.mean(misses):7.1%}{np.mean(found):6.0%}", flush=True)


def studies(names: tuple[str, ...]) -> Iterator[tuple[str, Study]]:
    if "boobies" in names:
        path = real_data().parent / "cases/landscape/booby_trips14.csv.gz"
        yield "Boobies", Study.read(path, (3, 12, 48), (2, 10, 40), animal="bird")
    if "fishers" in names:
        yield "Fishers", Study.read(real_data() / "fishers/fishers.csv.gz", (6, 48, 240), (0.1, 0.5, 2))
    if "simulated" in names:
        yield "Simulated", simulated()


def main(trials: str = "200", fits: str = "50", *names: str) -> None:
    for name, study in studies(names or ("boobies", "fishers", "simulated")):
        report(name, study, int(trials), int(fits))


if __name__ == "__main__":
    main(*sys.argv[1:])
