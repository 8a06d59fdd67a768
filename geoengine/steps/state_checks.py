"""How well a state model matches the data, as numbers for summary.json and the report's figures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from geoengine.arrays import Floats
from geoengine.hmm import Circular, Markov, Positive, Series, StateModel, autocorrelation, wrapped
from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.steps.observing import Observations
from geoengine.wording import listed

_QUANTILES, _LAGS, _BINS = 99, 20, 45
_AUTOCORRELATED = 0.3
_FEWEST_PAIRS = 20  # behind an autocorrelation
_UNEXPECTED = float(ndtri(0.995))  # a true model leaves 1% of its residuals beyond this
_TOO_MANY_UNEXPECTED = 0.15


def distributions(model: StateModel, observed: Observations, probabilities: Floats) -> list[dict[str, Any]]:
    """Return each variable's histogram, and each state's fitted part of it, given the probabilities of the steps."""
    if observed.names == ["entropy"]:
        return []
    entries = {}
    for family in model.hmm.families:
        for column in family.columns:
            values, variable = observed.series.values[:, column], observed.variables[column]
            if (
                durations := observed.series.durations
            ) is not None:  # the fitted families are those of a usual step
                values = np.where(durations == 1, values, np.nan)
            seen = ~np.isnan(values)
            logarithmic, circular = isinstance(family, Positive), isinstance(family, Circular)
            shown = values[values > 0] if logarithmic else wrapped(values[seen]) if circular else values[seen]
            if len(shown) == 0 or np.ptp(shown) == 0:
                continue
            low, high = np.quantile(shown, [0.002, 0.998])
            if circular:
                high = min(1.2 * np.quantile(np.abs(shown), 0.98) + 0.01, np.pi - 1e-3)  # short of the cut
                low = -high
            edges = (np.geomspace if logarithmic else np.linspace)(low, high, _BINS + 1)
            shares = probabilities.compress(seen, axis=0).mean(axis=0)[:, None]
            entries[column] = {
                "variable": variable.name,
                "unit": "rad" if circular else variable.unit,
                "logarithmic": logarithmic,
                "edges": edges.tolist(),
                "observed": (np.histogram(shown, edges)[0] / seen.sum()).round(6).tolist(),
                "fitted": (shares * np.diff(family.cdf(edges, column, np.random.default_rng(0))))
                .round(6)
                .tolist(),
            }
    return [entries[column] for column in sorted(entries)]


def check_fit(
    model: StateModel, observed: Observations, seed: int, progress: Progress
) -> tuple[dict[str, Floats], Result]:
    """Return columns of pseudo-residuals for the steps, and their quantiles and autocorrelation.

    Entropy alone is checked on windows that do not overlap, and gets no column.
    """
    series, stride = observed.series, model.overlap if observed.names == ["entropy"] else 1
    if stride > 1:
        series = Series(series.values, series.offsets, series.covariates[:, :0]).thinned(stride)
        thinned = Markov.of(model.initial, np.linalg.matrix_power(model.transition, stride))
        model = replace(model, fitted=replace(model.hmm, transitions=thinned))
    residuals = dict(
        zip(observed.names, model.residuals(series, seed=seed, progress=progress).T, strict=True)
    )
    checks = []
    for name, values in residuals.items():
        if (count := int(np.count_nonzero(~np.isnan(values)))) < 3:
            continue
        # Evenly spread on the normal scale, so that the tails are seen.
        expected = np.linspace(1, -1, min(count, _QUANTILES)) * ndtri(0.5 / count)
        correlations, pairs = autocorrelation(values, series.chain, _LAGS)
        correlations[pairs < _FEWEST_PAIRS] = np.nan
        checks.append(
            {
                "variable": name,
                "count": count,
                "stride": stride,
                "expected": expected.round(4).tolist(),
                "observed": np.nanquantile(values, ndtr(expected), method="hazen").round(4).tolist(),
                "autocorrelation": [
                    None if np.isnan(value) else round(value, 4) for value in correlations.tolist()
                ],
                "pairs": pairs.tolist(),
                "share_unexpected": np.count_nonzero(np.abs(values) > _UNEXPECTED) / count,
            }
        )
    columns = {f"residual_{name}": values for name, values in residuals.items() if stride == 1}
    return columns, Result({"residuals": checks}, warnings=tuple(_doubts(checks)))


def _doubts(checks: Sequence[dict[str, Any]]) -> Iterator[str]:
    if misfits := [
        f"{check['share_unexpected']:.0%} of the values of {check['variable']}"
        for check in checks
        if check["count"] > 30 and check["share_unexpected"] > _TOO_MANY_UNEXPECTED
    ]:
        yield (
            f"The model does not suit these tracks: {listed(misfits)} lie outside the range in which it expects "
            "99%. If it was saved from other tracks, fit a new one; if not, try more --states or another family."
        )
    if dependent := [
        f"{check['variable']} ({check['autocorrelation'][0]:.2f})"
        for check in checks
        if check["stride"] == 1
        and check["count"] > 100
        and (check["autocorrelation"][0] or 0) > _AUTOCORRELATED
    ]:
        yield (
            f"The residuals of {listed(dependent)} are autocorrelated, so AIC and BIC favour too many states and "
            "the state probabilities are too sure. The intervals allow for it; a longer --interval lessens it."
        )
