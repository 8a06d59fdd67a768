"""What is said about a state model: facts for summary.json, and sentences for the closing summary."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.errors import AnalysisError
from geoengine.hmm import StateModel, Uncertainty
from geoengine.maps.budgets import STATELESS, TimeBudget
from geoengine.options.modelling import ModellingOptions
from geoengine.report.findings import switching_sentences
from geoengine.result import Result
from geoengine.steps.incomplete import PART_ONLY
from geoengine.steps.observing import Observations, Variable
from geoengine.tracks.tracks import Tracks
from geoengine.wording import counted, listed

_SPEED_CORRELATION = -0.7  # beyond this, speed alone accounts for half the variation in entropy
_CLEAR_OF_NOISE = 10  # a step of this many times the position noise
_MEDIAN_FIXES = 5000  # of each state, evenly spread


def refuse_failure(model: StateModel, subject: str) -> None:
    if model.status == "failed":
        raise AnalysisError(f"{subject} broke down numerically. Try fewer --states or another --seed.")


def of_saved(model: StateModel, options: ModellingOptions) -> Result:
    source = options.model.name if options.model else "the model"
    line = f"Applied the {counted(model.n_states, 'state')} of {source} (the means are its own, not these tracks'):"
    return Result(_fit_facts(model), (line,))


def of_fit(
    model: StateModel,
    own: Mapping[Any, StateModel],
    observed: Observations,
    options: ModellingOptions,
    most_states: int,
) -> Result:
    """Say how the count was chosen and how the fit went. `own` holds each track's model, if any."""
    line, warnings = f"Fitted {counted(model.n_states, 'state')}", []
    if observed.names != ["entropy"]:
        line += " to " + ", ".join(f"{each.name} ({each.family})" for each in observed.variables)
    line += f"{', track by track' * bool(own)} ({model.status})"
    chosen = next(row for row in model.evidence if row["chosen"])
    if options.states == "auto":
        best = max(model.evidence, key=lambda row: row["log_evidence"])
        line += f". Among 1 to {len(model.evidence)}, that had the best evidence"
        line += (
            ""
            if best is chosen
            else " for states that are real"
            if best["collapsed"]
            else " for states that last"
        )
        if model.n_states == most_states:
            warnings.append(
                f"The evidence was still rising at {most_states} states, the most that are tried. Extra states may "
                "only mend the shape of the distributions: choose --states from what you know of the animal."
            )
        if model.overlap == 1 and (chosen["persistence"] or 0) < -0.2:
            warnings.append(
                "Some states alternate from fix to fix, as in a daily cycle. Consider fewer --states, with "
                "--transition-covariate time_of_day."
            )
    if chosen["collapsed"]:
        warnings.append(
            "A state has closed in on one repeated value, as rounded positions cause. Use fewer --states."
        )
    if model.status == "capped":
        warnings.append(f"The fit had not converged after {model.iterations} iterations. Try fewer --states.")
    if capped := [track for track, fitted in own.items() if fitted.status == "capped"]:
        warnings.append(f"The fits of {counted(len(capped), 'track')} did not converge: {listed(capped)}.")
    return Result(_fit_facts(model) | _methods(model, observed, options), (f"{line}:",), tuple(warnings))


def _methods(model: StateModel, observed: Observations, options: ModellingOptions) -> dict[str, str]:
    """Return the sentences for a paper, unless the model is the usual one of entropy, which the report knows."""
    if observed.names == ["entropy"] and not model.n_covariates:
        return {}
    how = (
        "variational Bayes"
        if model.fitted.is_variational
        else "maximum likelihood from several starting points"
    )
    variables = ", ".join(f"{each.name} ({each.family})" for each in observed.variables)
    variables = variables.replace("(von-mises)", "(von Mises)").replace(
        "(wrapped-cauchy)", "(wrapped Cauchy)"
    )
    text = f"A hidden Markov model of {variables} with {counted(model.n_states, 'state')} was fitted by {how}"
    text += " to each track, with states matched across tracks." if options.per_track else "."
    if options.states == "auto":
        criterion = "evidence" if all(family == "gaussian" for family in model.families) else "BIC"
        text += f" That number was chosen by {criterion} among 1 to {len(model.evidence)} states"
        text += f", on one fix in {model.overlap}." if model.overlap > 1 else "."
        if not max(model.evidence, key=lambda row: row["log_evidence"])["chosen"]:
            text += " Models with a state that did not persist, or held one repeated value, were passed over."
    if model.n_covariates:
        text += " Transition probabilities were a multinomial logit of standardised covariates."
    return {
        "methods": f"{text} Each 95% interval is the wider of the Wald interval and a cluster-robust one."
    }


def _fit_facts(model: StateModel) -> dict[str, Any]:
    facts = (
        "n_states",
        "status",
        "iterations",
        "free_energy",
        "log_likelihood",
        "n_parameters",
        "aic",
        "bic",
        "overlap",
        "evidence",
    )
    return {name: getattr(model, name) for name in facts} | {"transition": model.transition.tolist()}


def independent_units(tracks: Tracks, fix: Integers) -> tuple[Integers, str]:
    """Return the group, the one herd or else the animal of some fixes, and which of those it is."""
    groups, track = tracks.identities.group_of_track, tracks.track[fix]
    if groups is not None:
        return groups[track], "group"
    if tracks.one_herd:
        return np.zeros_like(track), "herd"
    return tracks.identities.animal_of_track[track], "animal"


def of_uncertainty(uncertainty: Uncertainty, noun: str) -> Result:
    basis = f"differences between {noun}s"
    if not uncertainty.by_owner:
        reason = "the animals moved as one herd" if noun == "herd" else f"there are too few {noun}s"
        basis = f"{uncertainty.units} blocks of time, as {reason}; they hold for those tracked only"
    return Result({"intervals": f"95% intervals rest on {basis}."})


def of_states(
    tracks: Tracks,
    observed: Observations,
    model: StateModel,
    names: Sequence[str],
    state: Integers,
    budget: TimeBudget,
    window: int,
    position_noise: float | None,
) -> Result:
    """Describe each state, given the state of each analysed fix."""
    fix, has_entropy = np.flatnonzero(observed.source >= 0), "entropy" in observed.names
    rows, warnings = [], [PART_ONLY] * (tracks.incomplete and observed.names != ["entropy"])
    for index, name in enumerate(names):
        members = fix[state == index + 1]
        if has_entropy:
            speed, straightness = map(_median, _movement(tracks, _spread(members), window))
        else:
            speed, straightness = _median(_movement(tracks, _spread(members), 2)[0]), None
        means, sds = (
            dict(zip(observed.names, table[index].tolist(), strict=True))
            for table in (model.means, model.sds)
        )
        row = {"state": index + 1, "name": name, "means": means, "sds": sds}
        row |= {"mean": means["entropy"], "sd": sds["entropy"]} if has_entropy else {}
        rows.append(row | {"median_speed": speed, "median_straightness": straightness})
        warnings += [f"No fix is in {name}."] * (len(members) == 0)
    has_state = np.bincount(fix, minlength=len(tracks)) > 0
    facts = {
        "observed": list(map(asdict, observed.variables)),
        "analysed_fixes": len(fix) + int(has_state[tracks.thinned.step].sum()),
        "fixes_without_window": 0,  # of the used ones: those without a state count as isolated
    }
    found = Result(facts, warnings=tuple(warnings)) + of_shares(
        rows, observed.variables, budget.seconds.sum(axis=0)
    )
    if observed.names == ["entropy"]:
        return found + _check_speed(tracks, observed, model, window, position_noise)
    absent = np.setdiff1d(np.arange(len(tracks.identities.track_names)), tracks.track[observed.firsts])
    skipped = dict.fromkeys((tracks.identities.track_names[track] for track in absent), "nothing to observe")
    warning = (
        f"Skipped {counted(len(skipped), 'track')} ({listed(list(skipped))}): no fix has anything to observe."
    )
    line = (
        f"Log-likelihood {model.log_likelihood:,.2f}, AIC {model.aic:,.1f}, BIC {model.bic:,.1f}, "
        f"on the {model.observations:,} fixes that the model was fitted to."
    )
    return found + Result({"skipped_tracks": skipped}, (line,), (warning,) * bool(skipped))


def of_shares(states: Sequence[Mapping[str, Any]], variables: Sequence[Variable], seconds: Floats) -> Result:
    """Give each state its share of the tracked time, and a line. `seconds` is the budget of the whole study."""
    shares = (seconds / (seconds.sum() or 1)).tolist()
    rows, lines = [{**row, "share_of_time": share} for row, share in zip(states, shares, strict=False)], []
    for row in rows:
        parts = [_emitted(each, row["means"][each.name], row["sds"][each.name]) for each in variables]
        parts.append(f"{row['share_of_time']:.0%} of the time")
        if row["median_speed"] is not None and row["median_straightness"] is not None:
            parts.append(f"{row['median_speed']:.3g} m/s, straightness {row['median_straightness']:.2f}")
        lines.append(f"  {row['name']}: {', '.join(parts)}")
    stateless = dict(zip(STATELESS, shares[len(rows) :], strict=True))
    lines += [f"  {name}: {share:.0%} of the time" for name, share in stateless.items() if share >= 0.005]
    facts = {f"share_{name}": share for name, share in stateless.items()}
    return Result({"states": rows, "tracked_seconds": float(seconds.sum()), **facts}, tuple(lines))


def _emitted(variable: Variable, mean: float, sd: float) -> str:
    if variable.is_angle:
        return f"{variable.name} {round(mean, 2) + 0:.2f} +/- {sd:.2f} rad"
    return f"{variable.name} {_figure(mean)} {variable.unit}".rstrip()


def _check_speed(
    tracks: Tracks, observed: Observations, model: StateModel, window: int, noise: float | None
) -> Result:
    steps = _spread(np.flatnonzero(observed.series.observed))
    speed = _movement(tracks, observed.rows[steps], window)[0]
    moving = speed > 0
    pairs = np.array([observed.series.values[steps[moving], 0], np.log(speed[moving])])
    correlation = _correlation(np.array([np.searchsorted(np.sort(values), values) for values in pairs]))
    warnings = []
    # Ranks understate how two distinct paces go with two levels of entropy, so the values have a say too.
    if model.n_states > 1 and min(correlation or 0, _correlation(pairs) or 0) < _SPEED_CORRELATION:
        noisy = noise is not None and np.nanquantile(speed, 0.25) * tracks.interval < _CLEAR_OF_NOISE * noise
        warnings.append(
            f"The states largely follow speed (rank correlation of entropy with speed {correlation:.2f})."
            + " Position noise makes slow movement look winding; a longer --interval lessens that."
            * bool(noisy)
        )
    return Result({"entropy_speed_correlation": correlation}, warnings=tuple(warnings))


def _movement(tracks: Tracks, fix: Integers, window: int) -> tuple[Floats, Floats]:
    """Return the speed along the path, and net over gross distance, in the window around some fixes."""
    segment = tracks.segment[fix]
    around = fix[:, None] + np.arange(window) - (window - 1) // 2
    around = np.clip(around, tracks.offsets[segment, None], tracks.offsets[segment + 1, None] - 1)
    xy = tracks.xy.take(around, axis=0)
    gross = tracks.projection.distance(xy[:, :-1], xy[:, 1:]).sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        speed = gross / (tracks.time[around[:, -1]] - tracks.time[around[:, 0]])
        return speed, np.minimum(tracks.projection.distance(xy[:, 0], xy[:, -1]) / gross, 1)


def _spread(rows: Integers) -> Integers:
    return rows[:: len(rows) // _MEDIAN_FIXES + 1]


def _median(values: Floats) -> float | None:
    values = values[np.isfinite(values)]
    return float(np.median(values)) if len(values) else None


def _figure(number: float) -> str:
    return (
        f"{number:,.0f}" if abs(number) >= 100 else f"{number:.2f}" if abs(number) >= 0.1 else f"{number:.2g}"
    )


def _correlation(pairs: Floats) -> float | None:
    return float(np.asarray(np.corrcoef(pairs))[0, 1]) if pairs.size and np.ptp(pairs, axis=1).all() else None


def time_budgets(tracks: Tracks, budget: TimeBudget, names: Sequence[str]) -> list[dict[str, Any]]:
    """Return each animal's expected time in each state, and the time without one, given the budget of its tracks."""
    who = tracks.identities
    return budget_rows(who.animal_names, budget.merged(who.animal_of_track, len(who.animal_names)), names)


def budget_rows(animals: Sequence[str], budget: TimeBudget, names: Sequence[str]) -> list[dict[str, Any]]:
    kinds = [*enumerate(names, start=1), *((None, name) for name in STATELESS)]
    return [
        {"animal": animal, "state": state, "state_name": name, "seconds": spent, "share": spent / sum(own)}
        for animal, own in zip(animals, budget.seconds.tolist(), strict=True)
        for (state, name), spent in zip(kinds, own, strict=True)
        if any(own) and (state or spent)
    ]


def of_covariates(curves: list[dict[str, Any]]) -> Result:
    return Result({"long_run_curves": curves}, tuple(switching_sentences(curves)))
