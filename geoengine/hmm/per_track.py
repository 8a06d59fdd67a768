"""One model for each track, with the same meaning for state k in all of them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.hmm.counting import evidence_row
from geoengine.hmm.fitting import fit_states
from geoengine.hmm.learning import Tick, convergence_tolerance, learn
from geoengine.hmm.model import StateModel, checked_owners
from geoengine.hmm.series import Series, as_series
from geoengine.hmm.structure import Data, Hmm, Statistics
from geoengine.hmm.switching import Markov, MarkovPosterior
from geoengine.hmm.variational import GaussianPosterior
from geoengine.progress import Progress, silent

# In independent observations:
_PRIOR_WEIGHT = 2.0  # what the pooled model counts for in each state
_LEAST_VISIT = 3.0  # what a track must have of a state to move it
_HELD_WEIGHT = 1e6


@dataclass(frozen=True, eq=False)
class TrackModels:
    """The model of all tracks together, and each track's own."""

    pooled: StateModel
    models: dict[Hashable, StateModel]

    @property
    def n_states(self) -> int:
        return self.pooled.n_states

    def decode(
        self, sequences: Sequence[Any], owners: Sequence[Hashable], *, progress: Progress = silent
    ) -> tuple[Floats, Integers]:
        """Like `StateModel.decode`, with each track's own model; an unknown track gets the pooled one."""
        decoded = [self.pooled.decode([[]])]
        for sequence, owner in zip(sequences, checked_owners(owners, sequences), strict=True):
            progress("Assigning states", (len(decoded) - 1) / len(sequences))
            decoded.append(self.models.get(owner, self.pooled).decode([sequence]))
        probabilities, paths = zip(*decoded, strict=True)
        return np.concatenate(probabilities), np.concatenate(paths)


def fit_each(
    sequences: Sequence[Any],
    owners: Sequence[Hashable],
    states: int | str = "auto",
    *,
    families: Sequence[str] = (),
    step_column: int | None = None,
    overlap: int | None = None,
    max_states: int = 10,
    seed: int = 0,
    progress: Progress = silent,
) -> TrackModels:
    """Fit a model to each track. `owners[i]` is the track of sequence i; the rest is as for `fit_states`.

    The pooled model sets the number of states, and is each track's starting point and weak prior. So a short
    track stays close to it, and a state that a track never visits is left unused.
    """
    owned: dict[Hashable, list[Any]] = {}
    for sequence, owner in zip(sequences, checked_owners(owners, sequences), strict=True):
        owned.setdefault(owner, []).append(sequence)
    pooled = fit_states(
        sequences,
        states,
        families=families,
        step_column=step_column,
        overlap=overlap,
        max_states=max_states,
        seed=seed,
        progress=progress,
    )
    totals = pooled.statistics(sequences)
    models = {}
    for done, (owner, own) in enumerate(owned.items()):
        series = as_series(own)
        if series.observations:
            models[owner] = _adapt(
                pooled, totals, series, partial(progress, "Fitting each track", done / len(owned))
            )
    return TrackModels(pooled, models)


def _adapt(pooled: StateModel, totals: Statistics, series: Series, tick: Tick) -> StateModel:
    """Fit one track. A state that it barely visits, or that strays into another's range, is held in place."""
    data = Data.prepare(series, pooled.hmm)
    pooled_terms = np.hstack([block.layout.gather(pooled.hmm.log_emission(block)) for block in data.blocks])
    held = data.probabilities(pooled.hmm)[:, series.observed].sum(axis=1) < _LEAST_VISIT * pooled.overlap
    tolerance = 10 * convergence_tolerance(series.observations, pooled.overlap)
    while True:
        start = _at_prior(pooled, totals, np.where(held, _HELD_WEIGHT, _PRIOR_WEIGHT * pooled.overlap))
        fit = learn(start, data.expect, tolerance, tick=tick)
        likeliest = np.einsum("kt,jt->kj", data.probabilities(fit.hmm), pooled_terms).argmax(axis=1)
        strayed = (likeliest != np.arange(pooled.n_states)) & ~held
        if not strayed.any():
            return StateModel.of(fit, evidence_row(fit, data), series.observations, pooled.overlap)
        held |= strayed


def _at_prior(pooled: StateModel, totals: Statistics, weight: Floats) -> Hmm:
    # The pooled transitions count for as long as it takes to leave each state once.
    stay = np.diag(pooled.transition)[:, None]
    counts = np.column_stack([pooled.initial, pooled.transition / np.maximum(1 - stay, 1e-4)])
    if pooled.fitted.is_variational:
        posterior = GaussianPosterior.around(pooled.hmm.emissions[0], weight)
        return Hmm(MarkovPosterior(np.log(counts + 0.5), counts + 0.5), (posterior,))
    emissions = []
    for family, statistics in zip(pooled.hmm.families, totals.parts[1:], strict=True):
        sums = (statistics + family.prior).reshape(len(weight), -1)
        emissions.append(
            replace(family, prior=(sums * weight[:, None] / sums[:, :1]).reshape(statistics.shape))
        )
    return Hmm(Markov(np.log(counts), counts), tuple(emissions))
