"""Skill on animals that the model has not seen, and how much of it each covariate carries."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from threading import Lock

import numpy as np
from scipy.special import stdtrit

from geoengine.arrays import Floats, Integers
from geoengine.covariate import Covariate, Encoding
from geoengine.parallel import thread_map
from geoengine.progress import Progress, silent
from geoengine.rbf.fitting import Observations, fit_observations, spread_rows
from geoengine.rbf.model import DriverModel

FOLDS = 5
ALIKE = 0.8  # the rank correlation beyond which two covariates cannot be told apart


@dataclass(frozen=True)
class Fold:
    """Some held-out rows, and what was fitted to all the others."""

    rows: Integers
    model: DriverModel
    mean: float


@dataclass(frozen=True)
class Validation:
    """Held-out predictions for complete observations. `unit` numbers the independent sets of rows from 0."""

    observations: Observations
    unit: Integers
    folds: Sequence[Fold]

    def predictions(self, shuffled: Collection[str] = ()) -> Floats:
        """Return each row's prediction by the model that did not see it, with some covariates shuffled together."""
        predicted = np.empty(len(self.unit))
        for fold in self.folds:
            mixed = np.random.default_rng(0).permutation(fold.rows)
            table = [
                each.take(mixed if each.name in shuffled else fold.rows)
                for each in self.observations.covariates
            ]
            predicted[fold.rows] = np.nan_to_num(fold.model.predict(table), nan=fold.mean)  # an unseen level
        return predicted

    def linear_predictions(
        self, names: Collection[str], start: Floats | float = 0.0, degree: int = 1
    ) -> Floats:
        """Return `start` plus a held-out least-squares fit of its errors: a constant, and powers of some covariates."""
        chosen = [each for each in self.observations.covariates if each.name in names]
        inputs = np.vstack(
            [np.ones(len(self.unit)), *(_inputs(each) ** (k + 1) for each in chosen for k in range(degree))]
        )
        errors = self.observations.target - start
        gram, moments, predicted = inputs @ inputs.T, inputs @ errors, np.empty(len(errors))
        for fold in self.folds:
            unseen = inputs[:, fold.rows]
            seen = gram - unseen @ unseen.T, moments - unseen @ errors[fold.rows]
            predicted[fold.rows] = np.linalg.lstsq(*seen, rcond=1e-10)[0] @ unseen
        return start + predicted

    def gain(self, better: Floats, worse: Floats | float) -> tuple[float, float, float]:
        """Return how much more of the target's variance one prediction explains, with a 95% interval."""
        target = self.observations.target
        gains = np.bincount(self.unit, (target - worse) ** 2 - (target - better) ** 2)
        spreads = np.bincount(self.unit, (target - target.mean()) ** 2)
        share = gains.sum() / spreads.sum()
        reach = margin(len(gains)) * np.linalg.norm(gains - share * spreads) / spreads.sum()
        return float(share), float(share - reach), float(share + reach)

    def times_chosen(self, name: str) -> int:
        return sum(any(driver.name == name for driver in fold.model.drivers) for fold in self.folds)


def margin(units: int) -> float:
    """Return the half-width of a 95% interval, in standard errors found by resampling so many units."""
    return float(stdtrit(units - 1, 0.975) * np.sqrt(units / (units - 1)))


def cross_validate(
    observations: Observations,
    unit: Integers,
    fold_of_unit: Integers,
    max_terms: int,
    progress: Progress = silent,
) -> Validation:
    """Repeat the whole choice of terms without each fold in turn."""
    fold, done, turn = fold_of_unit[unit], [0.0] * FOLDS, Lock()

    def hold_out(number: int) -> Fold:
        def report(stage: str, share: float) -> None:
            done[number] = max(done[number], share)
            with turn:
                progress("Testing on held-out data", sum(done) / FOLDS)

        rows, seen = np.flatnonzero(fold == number), observations.take(np.flatnonzero(fold != number))
        model = fit_observations(seen, max_terms, progress=report)
        report("", 1.0)
        return Fold(rows, model, float(seen.target.mean()))

    return Validation(observations, unit, thread_map(hold_out, range(FOLDS)))


def balanced_folds(unit: Integers) -> Integers:
    """Return a fold for each unit, such that the folds have about as many rows.

    >>> balanced_folds(np.repeat(np.arange(6), [9, 8, 7, 6, 2, 1])).tolist()
    [0, 1, 2, 3, 4, 4]
    """
    sizes, loads = np.bincount(unit), np.zeros(FOLDS)
    folds = np.empty(len(sizes), dtype=int)
    for each in np.argsort(-sizes, kind="stable"):
        folds[each] = loads.argmin()
        loads[folds[each]] += sizes[each]
    return folds


def alike_covariates(observations: Observations) -> dict[str, list[str]]:
    """Return, for each covariate, the others that rise or fall with it too closely to be told apart."""
    sample = observations.take(spread_rows(len(observations.target), 5000))
    ranks = {each.name: np.array([_ranks(values) for values in _inputs(each)]) for each in sample.covariates}
    return {
        name: [
            other
            for other, theirs in ranks.items()
            if other != name and len(own) and len(theirs) and np.abs(own @ theirs.T).max() >= ALIKE
        ]
        for name, own in ranks.items()
    }


def _ranks(values: Floats) -> Floats:
    """Return ranks, tied values sharing one, centred and scaled to unit length."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[index] - len(values) / 2
    return ranks / max(float(np.linalg.norm(ranks)), 1e-12)


def _inputs(covariate: Covariate) -> Floats:
    encoding = Encoding.of(covariate)
    return encoding.standardise(encoding.values_of(covariate))
