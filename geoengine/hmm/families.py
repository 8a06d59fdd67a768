"""The emission families by name, and the one-state model from which a fit starts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from geoengine.arrays import Floats
from geoengine.hmm.circular import VonMises, WrappedCauchy
from geoengine.hmm.gaussian import Gaussian
from geoengine.hmm.positive import Gamma, LogNormal, Positive
from geoengine.hmm.series import Series
from geoengine.hmm.structure import Hmm
from geoengine.hmm.switching import Markov, MarkovPosterior
from geoengine.hmm.timed import with_exponents
from geoengine.hmm.variational import GaussianPosterior, GaussianPrior

FAMILIES: dict[str, Any] = {
    family.name: family for family in (Gaussian, Gamma, LogNormal, VonMises, WrappedCauchy)
}

# The priors are on the scale of the data, so that units do not matter.
_MEAN_SD = 3.0  # in standard deviations of all the data
_STATE_SD = 1 / 3  # in typical changes from one independent value to the next


def blank_model(
    series: Series, overlap: int, families: Sequence[str] = (), step_column: int | None = None
) -> Hmm:
    """Return a one-state model that brings the families and the priors.

    Gaussian columns share one covariance matrix. If there are no others, the model is variational.
    """
    columns = range(series.values.shape[1])
    gaussian = tuple(column for column in columns if not families or families[column] == Gaussian.name)
    emissions = [FAMILIES[families[c]].blank(c, series.values[:, c]) for c in columns if c not in gaussian]
    for index, part in enumerate(emissions):
        if isinstance(part, Positive) and part.columns == (step_column,):
            emissions[index] = part.for_steps(series.values[:, step_column])
    if not series.is_regular:
        emissions = list(with_exponents(tuple(emissions), step_column))
    if not gaussian:
        return Hmm(Markov(np.zeros((1, 2))), tuple(emissions))
    posterior = _vague_gaussian(series.values, gaussian, overlap)
    if not emissions:
        return Hmm(MarkovPosterior(np.zeros((1, 2))), (posterior,))
    return Hmm(Markov(np.zeros((1, 2))), (posterior.estimate(), *emissions))


def _vague_gaussian(values: Floats, columns: tuple[int, ...], overlap: int) -> GaussianPosterior:
    d = len(columns)
    centre, spread, change = np.array([_scales(values[:, column], overlap) for column in columns]).T
    scale = np.minimum(spread, 10 * change)
    prior = GaussianPrior(
        mean=np.zeros((1, d)),
        mean_precision=np.diag((scale / (_MEAN_SD * spread)) ** 2)[None],
        degrees=np.full(1, float(d)),
        scatter=np.diag((_STATE_SD * change / scale) ** 2)[None],
    )
    return GaussianPosterior.at_prior(columns, centre, scale, prior)


def _scales(column: Floats, overlap: int) -> tuple[float, float, float]:
    """Return the median, the spread, and the typical change, which outliers do not inflate."""
    column = column[~np.isnan(column)]
    apart = column[::overlap]
    spread = float(column.std())
    changes = np.abs(np.diff(apart))
    changes = changes[changes > 0]
    change = float(np.median(changes)) if len(changes) else spread
    return float(np.median(apart)), spread, max(change, 1e-5 * spread)
