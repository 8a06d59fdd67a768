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
from geoengine.hmm.model import StateModel, checked_owners, gaussian_steps_scaled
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
        self,
        sequences: Any,
        owners: Sequence[Hashable],
        *,
        durations: Any = None,
        progress: Progress = silent,
    ) -> tuple[Floats, Integers]:
        """Like `StateModel.decode`, with each track's own model; an unknown track gets the pooled one."""
        series, owners = _owned(sequences, owners, durations)
        decoded = [self.pooled.decode([[]])]
        for chain, owner in enumerate(owners):
            progress("Assigning states", chain / len(owners))
            decoded.append(self.models.get(owner, self.pooled).decode(series.chains(chain, chain + 1)))
        probabilities, paths = zip(*decoded, strict=True)
        return np.concatenate(probabilities), np.concatenate(paths)


def _owned(sequences: Any, owners: Sequence[Hashable], durations: Any) -> tuple[Series, list[Hashable]]:
    """Return the series, and the owner of each of its chains."""
    lengths = np.diff(sequences.offsets) if isinstance(sequences, Series) else [len(s) for s in sequences]
    kept = [owner for owner, length in zip(checked_owners(owners, lengths), lengths, strict=True) if length]
    return as_series(sequences, None, durations), kept


def fit_each(
    sequences: Any,
    owners: Sequence[Hashable],
    states: int | str = "auto",
    *,
    families: Sequence[str] = (),
    step_column: int | None = None,
    durations: Any = None,
    overlap: int | None = None,
    max_states: int = 10,
    seed: int = 0,
    progress: Progress = silent,
) -> TrackModels:
    """Fit a model to each track. `owners[i]` is the track of sequence i; the rest is as for `fit_states`.

    The pooled model sets the number of states, and is each track's starting point and weak prior. So a short
    track stays close to it, and a state that a track never visits is left unused.
    """
    whole, owners = _owned(sequences, owners, durations)
    owned: dict[Hashable, list[Integers]] = {}
    for chain, owner in enumerate(owners):
        owned.setdefault(owner, []).append(np.arange(*whole.offsets[chain : chain + 2]))
    pooled = fit_states(
        whole,
        states,
        families=families,
        step_column=step_column,
        overlap=overlap,
        max_states=max_states,
        seed=seed,
        progress=progress,
    )
    totals = pooled.statistics(whole)
    whole = gaussian_steps_scaled(whole, pooled.families, step_column)
    models = {}
    for done, (owner, own) in enumerate(owned.items()):
        rows = np.concatenate(own)
        series = whole.take(rows, whole.chain[rows])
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
            model = StateModel.of(fit, evidence_row(fit, data), series.observations, pooled.overlap)
            return replace(model, step_column=pooled.step_column)
        held |= strayed


def _at_prior(pooled: StateModel, totals: Statistics, weight: Floats) -> Hmm:
    # The pooled transitions count for as long as it takes to leave each state once.
    stay = np.diag(pooled.transition)[:, None]
    counts = np.column_stack([pooled.initial, pooled.transition / np.maximum(1 - stay, 1e-4)])
    if pooled.fitted.is_variational:
        posterior = GaussianPosterior.around(pooled.hmm.emissions[0], weight)
        return Hmm(MarkovPosterior(np.log(counts + 0.5), counts + 0.5), (posterior,))
    parts: Any = zip(pooled.hmm.emissions, totals.parts[1:], strict=True)
    return Hmm(Markov(np.log(counts), counts), tuple(part.as_prior(sums, weight) for part, sums in parts))
