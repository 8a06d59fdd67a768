"""How well a state model matches the data, and how the animals moved in each state."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.special import ndtr, ndtri

from geoengine.arrays import Floats, Integers
from geoengine.behaviour.observations import Observations
from geoengine.behaviour.rest_sites import GPS_SCATTER
from geoengine.hmm import Circular, Positive, StateModel, autocorrelation, wrapped
from geoengine.measures import measure
from geoengine.measures.movement import window_paths
from geoengine.progress import Progress

_QUANTILES, _LAGS, _BINS = 99, 20, 45
_FEWEST_PAIRS = 20  # behind an autocorrelation
_UNEXPECTED = float(ndtri(0.995))  # a true model leaves 1% of its residuals beyond this
_MEDIAN_FIXES = 5000  # of each state, evenly spread
_OTHER_PACE, _OTHER_STRAIGHTNESS = 1.5, 0.02
_WINDING, _DIRECTED = 0.3, 0.6  # mean cosines of the turns; a state between them is neither
_STATIONARY, _DRIFT = 0.15, 0.5  # a share of the fastest state's speed; and m/s
_MANNERS = ((0.96, "straight"), (0.7, "winding"), (0.0, "tortuous"))
_PACES = {
    2: ("slow", "fast"),
    3: ("slow", "moderate", "fast"),
    4: ("very slow", "slow", "moderate", "fast"),
    5: ("very slow", "slow", "moderate", "fast", "very fast"),
}
_DEGREES = {
    2: ("straighter", "more winding"),
    3: ("straightest", "intermediate", "most winding"),
    4: ("straightest", "straighter", "more winding", "most winding"),
    5: ("straightest", "straighter", "intermediate", "more winding", "most winding"),
}


@dataclass(frozen=True)
class Distribution:
    """A variable's histogram, and each state's fitted part of it."""

    variable: str
    unit: str
    logarithmic: bool
    edges: list[float]
    observed: list[float]
    fitted: list[list[float]]


@dataclass(frozen=True)
class ResidualCheck:
    """The quantiles and the autocorrelation of a variable's pseudo-residuals, on every `stride`-th step."""

    variable: str
    count: int
    stride: int
    expected: list[float]
    observed: list[float]
    autocorrelation: list[float | None]
    pairs: list[int]
    share_unexpected: float


@dataclass(frozen=True)
class StateProfile:
    """What a state emits, and how the animals moved in it."""

    state: int
    fixes: int
    means: dict[str, float]
    sds: dict[str, float]
    median_speed: float | None
    median_straightness: float | None
    mean_cosine: float | None  # of the turns


def distributions(model: StateModel, observed: Observations, probabilities: Floats) -> list[Distribution]:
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
            entries[column] = Distribution(
                variable=variable.name,
                unit="rad" if circular else variable.unit,
                logarithmic=logarithmic,
                edges=edges.tolist(),
                observed=(np.histogram(shown, edges)[0] / seen.sum()).round(6).tolist(),
                fitted=(shares * np.diff(family.cdf(edges, column, np.random.default_rng(0))))
                .round(6)
                .tolist(),
            )
    return [entries[column] for column in sorted(entries)]


def check_fit(
    model: StateModel, observed: Observations, seed: int, progress: Progress
) -> tuple[dict[str, Floats], list[ResidualCheck]]:
    """Return columns of pseudo-residuals for the steps, and their quantiles and autocorrelation.

    Windows are checked where they do not overlap, and get no column.
    """
    series, stride = observed.series, max(model.window, observed.window)
    residuals = dict(
        zip(observed.names, model.residuals(series, seed=seed, progress=progress).T, strict=True)
    )
    apart = series.place % stride == 0
    checks = []
    for name, every in residuals.items():
        values = every[apart]
        if (count := int(np.count_nonzero(~np.isnan(values)))) < 3:
            continue
        # Evenly spread on the normal scale, so that the tails are seen.
        expected = np.linspace(1, -1, min(count, _QUANTILES)) * ndtri(0.5 / count)
        correlations, pairs = autocorrelation(values, series.chain[apart], _LAGS)
        correlations[pairs < _FEWEST_PAIRS] = np.nan
        checks.append(
            ResidualCheck(
                variable=name,
                count=count,
                stride=stride,
                expected=expected.round(4).tolist(),
                observed=np.nanquantile(values, ndtr(expected), method="hazen").round(4).tolist(),
                autocorrelation=[
                    None if np.isnan(value) else round(value, 4) for value in correlations.tolist()
                ],
                pairs=pairs.tolist(),
                share_unexpected=np.count_nonzero(np.abs(values) > _UNEXPECTED) / count,
            )
        )
    columns = {f"residual_{name}": values for name, values in residuals.items() if not observed.only_windows}
    return columns, checks


def profiles(model: StateModel, observed: Observations, state: Integers) -> list[StateProfile]:
    """Describe each state, given that of each fix of the tracks."""
    tracks, found = observed.tracks, []
    for index in range(model.n_states):
        members = np.flatnonzero(state == index + 1)
        means, sds = (
            dict(zip(observed.names, each[index].tolist(), strict=True)) for each in (model.means, model.sds)
        )
        some, straightness, cosine = _spread(members), None, None
        if observed.window > 1:
            straightness = _median(measure(tracks, "straightness").values[some])
        elif len(turns := (turns := measure(tracks, "turn").values[some])[np.isfinite(turns)]):
            cosine = float(np.cos(turns).mean())
        speed = _median(measure(tracks, "speed").values[some])
        found.append(StateProfile(index + 1, len(members), means, sds, speed, straightness, cosine))
    return found


def descriptive_names(states: Sequence[StateProfile], interval: float) -> tuple[str, ...]:
    """Name states by their speed where that differs, and by how straight they are. No two names are alike.

    Paces are relative, but a state is stationary only if its steps, of `interval` seconds, could be position error.
    """
    speeds = np.array([each.median_speed or 0.0 for each in states])
    straight = np.array([each.median_straightness or each.mean_cosine or 0.0 for each in states])
    names = [_manner(each) for each in states]
    lacks_words = len(set(names) - {""}) < len(names)
    only_pace = lacks_words and np.ptp(straight) <= _OTHER_STRAIGHTNESS
    if speeds.max() > (1.1 if only_pace else _OTHER_PACE) * speeds.min() and len(states) in _PACES:
        paces = np.array(_PACES[len(states)])[speeds.argsort().argsort()]
        names = [f"{pace} {manner}".strip() for pace, manner in zip(paces, names, strict=True)]
        is_still = speeds.min() < min(_STATIONARY * speeds.max(), _DRIFT, GPS_SCATTER / interval)
        if is_still and names[speeds.argmin()].endswith(("winding", "tortuous")):
            names[speeds.argmin()] = "nearly stationary"
    elif lacks_words and len(states) in _DEGREES and not only_pace:
        names = np.array(_DEGREES[len(states)])[(-straight).argsort().argsort()].tolist()
    return tuple(
        name if name and names.count(name) == 1 else f"{name or 'state'} {number}"
        for number, name in enumerate(names, start=1)
    )


def may_be_descriptive(name: str) -> bool:
    """Whether `descriptive_names` could give a state this name.

    >>> may_be_descriptive("Slow winding"), may_be_descriptive("foraging")
    (True, False)
    """
    known = [*chain(*_PACES.values(), *_DEGREES.values()), *(word for _, word in _MANNERS)]
    words = " ".join([*known, "directed nearly stationary state"]).split()
    return all(word in words or word.isdigit() for word in name.lower().split())


def _manner(state: StateProfile) -> str:
    if state.median_straightness is not None:
        return next(word for least, word in _MANNERS if state.median_straightness >= least)
    if state.mean_cosine is None or _WINDING < state.mean_cosine < _DIRECTED:
        return ""
    return "directed" if state.mean_cosine >= _DIRECTED else "winding"


def entropy_against_speed(observed: Observations) -> tuple[float | None, float | None, float]:
    """Return how entropy correlates with the mean speed of its window, by rank and by value, and a slow speed."""
    tracks, steps = observed.tracks, _spread(np.flatnonzero(observed.series.observed))
    first, last, travelled = (each[observed.rows[steps]] for each in window_paths(tracks))
    speed = travelled / (tracks.time[last.astype(int)] - tracks.time[first.astype(int)])
    pairs = np.array([observed.series.values[steps[speed > 0], 0], np.log(speed[speed > 0])])
    ranks = np.array([np.searchsorted(np.sort(values), values) for values in pairs], dtype=float)
    return _correlation(ranks), _correlation(pairs), float(np.quantile(speed, 0.25))


def _spread(rows: Integers) -> Integers:
    return rows[:: len(rows) // _MEDIAN_FIXES + 1]


def _median(values: Floats) -> float | None:
    values = values[np.isfinite(values)]
    return float(np.median(values)) if len(values) else None


def _correlation(pairs: Floats) -> float | None:
    return float(np.asarray(np.corrcoef(pairs))[0, 1]) if pairs.size and np.ptp(pairs, axis=1).all() else None
