"""Whether a covariate explains more than random fields do that are as smooth as it is, in space and in time.

Animals share their ground and their days, so any smooth layer or weather series goes with some of what they do, in
held-out animals too. The surrogates are Gaussian fields with the covariate's own variogram, cut at its own quantiles.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist
from scipy.special import ndtri

from geoengine.arrays import Floats

SURROGATES = 1000
_AT_ONCE = 100
_CLEAR = 2  # times the best of the first surrogates, beyond which the others need not be drawn
_BINS = 20
_PAIRED_ROWS = 600
_OCTAVES = 12  # of distance and of time, below the largest
_SCALES, _WAVES = 8, 48


def beats_surrogates(values: Floats, errors: Floats, position: Floats, level: float, others: Floats) -> bool:
    """Whether some range of the values picks out the errors better than in all but a share `level` of surrogates.

    The errors are those of the terms `others`, (terms, rows). `position` has each row's east, north and time.
    """
    _, index, ties = np.unique(values, return_inverse=True, return_counts=True)
    if len(ties) == 1:
        return False
    ends, rng = np.cumsum(ties), np.random.default_rng(0)
    quantiles = ends[np.abs(ends - np.linspace(0, len(values), _BINS + 1)[1:, None]).argmin(axis=1)]
    cuts = np.unique([0, ends[0], ends[-2], *quantiles])
    first, last = np.triu_indices(len(cuts), 1)
    sizes = cuts[last] - cuts[first]
    table = np.column_stack([errors, np.linalg.qr(others.T)[0]]).astype(np.float32)

    def best_contrast(fields: NDArray[np.floating]) -> Floats:
        """Return the most that a step up and down again, along each field, would add to the other terms."""
        sums = np.add.reduceat(table.take(fields.argsort(axis=1), axis=0), cuts[:-1], axis=1)
        sums = np.pad(sums.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
        squares = (sums[:, last] - sums[:, first]) ** 2
        return (squares[..., 0] / np.maximum(sizes - squares[..., 1:].sum(axis=2), 0.02 * sizes)).max(axis=1)

    scores, position = ndtri((ends - ties / 2) / len(values))[index], position - position.mean(axis=0)
    waves = []
    for variance, lengths in _scales(scores / scores.std(), position, bool(ties.max() > len(values) / 2)):
        phase = (rng.normal(size=(_WAVES, 3)) / lengths @ position.T).astype(np.float32)
        waves += [np.float32(np.sqrt(variance)) * wave(phase) for wave in (np.cos, np.sin)]
    basis, own, theirs = np.vstack(waves), best_contrast(values[None])[0], np.empty(0)
    while len(theirs) < SURROGATES and (theirs >= own).sum() <= level * SURROGATES:
        fields = rng.standard_normal((_AT_ONCE, len(basis)), np.float32) @ basis
        if own > _CLEAR * (theirs := np.append(theirs, best_contrast(fields))).max():
            break
    return bool((theirs >= own).sum() <= level * SURROGATES)


def _scales(scores: Floats, position: Floats, is_cut: bool) -> Iterator[tuple[float, Floats]]:
    """Yield the variances and the lengths along each axis of Gaussian covariances that add up to the variogram."""
    from scipy.optimize import nnls  # slow to import, and needed only once a layer is in a model

    rows = np.random.default_rng(0).permutation(len(scores))[:_PAIRED_ROWS]
    lags = np.array([pdist(position[rows, :2]), pdist(position[rows, 2:])])
    longest = np.maximum(lags.max(axis=1, keepdims=True), 1e-9)
    steps = np.minimum(-2 * np.log2(lags / longest + 1e-9), 2 * _OCTAVES).astype(int)
    _, cell, pairs = np.unique(steps[0] * 100 + steps[1], return_inverse=True, return_counts=True)
    halved = pdist(scores[rows, None], "sqeuclidean") / 2
    apart, later, variogram = (np.bincount(cell, each) / pairs for each in (*lags, halved))
    if is_cut:  # as a class is, from a field that is smoother than its patches
        variogram = 1 - np.cos(np.pi / 2 * np.minimum(variogram, 2))
    octaves = longest * np.append(np.inf, 2.0 ** -np.arange(-1, _OCTAVES + 1))
    length, duration = (each.ravel()[1:] for each in np.meshgrid(*octaves))
    design = 1 - np.exp(-0.5 * ((apart[:, None] / length) ** 2 + (later[:, None] / duration) ** 2))
    variance = nnls(design * np.sqrt(pairs)[:, None], variogram * np.sqrt(pairs), maxiter=10_000)[0]
    for at in np.argsort(-variance * design.max(axis=0))[: np.clip(np.count_nonzero(variance), 1, _SCALES)]:
        yield max(variance[at], 1e-9), np.array([length[at], length[at], duration[at]])
