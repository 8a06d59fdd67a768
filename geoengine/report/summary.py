"""What each step found: facts for summary.json, and sentences for the closing summary."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from geoengine.arrays import Floats
from geoengine.behaviour.budgets import STATELESS
from geoengine.behaviour.diagnostics import ResidualCheck, entropy_against_speed
from geoengine.behaviour.fit import BehaviourFit, most_states
from geoengine.behaviour.observations import Variable, by_reason, skipped_tracks
from geoengine.behaviour.states import budget_rows
from geoengine.hmm import StateModel
from geoengine.report.cleaning import PART_ONLY
from geoengine.report.effects import describe_effects, effect_methods
from geoengine.report.findings import sampling_findings
from geoengine.result import Result
from geoengine.tracks.schedule import FAST_INTERVAL
from geoengine.tracks.tracks import Tracks
from geoengine.wording import counted, duration, listed

_SPEED_CORRELATION = -0.7  # beyond this, speed alone accounts for half the variation in entropy
_CLEAR_OF_NOISE = 10  # a step of this many times the position noise
_AUTOCORRELATED = 0.3
_TOO_MANY_UNEXPECTED = 0.15


@dataclass(frozen=True)
class Totals:
    """What a study's states add up to. Those of its partitions add up."""

    seconds_by_animal: dict[str, Floats]
    analysed_fixes: int
    entropy_fixes: int
    skipped_tracks: dict[str, str]

    @classmethod
    def of(cls, fit: BehaviourFit) -> Totals:
        tracks, has_state = fit.tracks, fit.state > 0
        analysed = int(has_state.sum() + has_state[tracks.thinned.step].sum())
        with_entropy = 0 if fit.entropy is None else int(np.isfinite(fit.entropy).sum())
        skipped = skipped_tracks(tracks, has_state, fit.observations.names)
        return cls(fit.seconds_by_animal, analysed, with_entropy, skipped)

    def __add__(self, other: Totals) -> Totals:
        mine, theirs = self.seconds_by_animal, other.seconds_by_animal
        seconds = {
            animal: np.add(mine.get(animal, 0), theirs.get(animal, 0)) for animal in sorted(mine | theirs)
        }
        skipped = dict(sorted((self.skipped_tracks | other.skipped_tracks).items()))
        return Totals(
            seconds,
            self.analysed_fixes + other.analysed_fixes,
            self.entropy_fixes + other.entropy_fixes,
            skipped,
        )


def describe_choice(tracks: Tracks, variables: Sequence[Variable], verb: str = "Observed") -> str:
    """Say what `--observe auto` chose, and why."""
    apart = f"fixes {duration(tracks.interval)} apart"
    if variables[0].name == "entropy":
        speed = ", and speed, which varies widely" * (len(variables) > 1)
        return f"{verb} entropy, which suits {apart}{speed}."
    if tracks.interval > FAST_INTERVAL:
        return f"{verb} steps and turns, since {apart} are too coarse for entropy."
    return f"{verb} steps and turns, since few windows of {tracks.settings.window} fixes are even and of one pace."


def describe_entropy(tracks: Tracks, count: int) -> Result:
    span = duration(tracks.settings.window * tracks.interval)
    return Result(
        {"entropy_fixes": count}, (f"Measured entropy at {counted(count, 'fix')}, over windows of {span}.",)
    )


def describe_skipped(skipped: dict[str, str]) -> Result:
    return Result(
        {"skipped_tracks": skipped}, warnings=tuple(f"Skipped {each}" for each in by_reason(skipped))
    )


def describe_fit(fit: BehaviourFit, totals: Totals, chose_count: bool, source: str = "") -> Result:
    """Say how the fit went, and what each state is. `source` names the model, if it was only applied."""
    model, observed = fit.model, fit.observations
    if source:
        line = f"Applied the {counted(model.n_states, 'state')} of {source} (the means are its own, not these tracks'):"
        result = Result(_fit_facts(model), (line,))
    else:
        result = _describe_fitting(fit, chose_count) + _describe_intervals(fit)
    if fit.entropy is not None:
        result = describe_entropy(fit.tracks, totals.entropy_fixes) + result
    result += _describe_states(fit, totals) + describe_skipped(totals.skipped_tracks)
    if observed.names == ["entropy"]:
        result += _describe_speed(fit)
    else:
        values = "fixes" if model.window == 1 else "separate windows"
        line = (
            f"Log-likelihood {model.log_likelihood:,.2f}, AIC {model.aic:,.1f}, BIC {model.bic:,.1f}, "
            f"on the {model.observations:,} {values} that the model was fitted to."
        )
        result += Result(
            lines=(line,),
            warnings=(PART_ONLY,) * (fit.tracks.provenance.incomplete and not observed.only_windows),
        )
    facts: Any = {
        "parameters": fit.parameter_rows,
        "time_budgets": budget_rows(totals.seconds_by_animal, fit.names),
        "herds": _herds(fit.tracks),
    }
    result += Result(facts, tuple(sampling_findings(facts)))
    result += describe_effects(fit)
    checks = {
        "residuals": list(map(asdict, fit.residual_checks)),
        "distributions": list(map(asdict, fit.distributions)),
    }
    return result + Result(checks, warnings=tuple(_doubts(fit.residual_checks)))


def _herds(tracks: Tracks) -> list[list[str]]:
    """Return the animals of each herd that was found."""
    who, units = tracks.identities, tracks.units
    members: dict[int, set[str]] = {}
    for herd, animal in zip(units.of_track.tolist(), who.animal_of_track.tolist(), strict=True):
        members.setdefault(herd, set()).add(who.animal_names[animal])
    return [sorted(names) for names in members.values() if units.noun == "herd" and len(names) > 1]


def _describe_fitting(fit: BehaviourFit, chose_count: bool) -> Result:
    model, own, observed = fit.model, fit.track_models, fit.observations
    line, warnings = f"Fitted {counted(model.n_states, 'state')}", []
    if observed.names != ["entropy"]:
        line += " to " + ", ".join(f"{each.name} ({each.family})" for each in observed.variables)
    line += f"{', track by track' * bool(own)} ({model.status})"
    chosen = next(row for row in model.evidence if row["chosen"])
    if chose_count:
        line += f". Among 1 to {len(model.evidence)}, no more were distinct"
        if model.is_continuum:
            line += "; the data look like a continuum, which these cut into levels"
        if model.n_states == most_states(observed):
            line = line.replace("no more were distinct", "all were distinct")
            warnings.append(
                f"{model.n_states} states are the most that are tried. Some may only mend the shape of the "
                "distributions: choose --states from what you know of the animal."
            )
        if model.overlap == 1 and (chosen["persistence"] or 0) < -0.2:
            warnings.append(
                "Some states alternate from fix to fix, as in a daily cycle. Consider fewer --states, with "
                "--transition-covariate solar_time."
            )
    if chosen["collapsed"]:
        warnings.append(
            "A state has closed in on one repeated value, as rounded positions cause. Use fewer --states."
        )
    if model.status == "capped":
        warnings.append(f"The fit had not converged after {model.iterations} iterations. Try fewer --states.")
    if capped := [track for track, fitted in own.items() if fitted.status == "capped"]:
        warnings.append(f"The fits of {counted(len(capped), 'track')} did not converge: {listed(capped)}.")
    return Result(_fit_facts(model) | _methods(fit, chose_count), (f"{line}:",), tuple(warnings))


def _methods(fit: BehaviourFit, chose_count: bool) -> dict[str, str]:
    """Return the sentences for a paper."""
    model, observed, per_track = fit.model, fit.observations, bool(fit.track_models)
    how = (
        "variational Bayes"
        if model.fitted.is_variational
        else "maximum likelihood from several starting points"
    )
    variables = ", ".join(f"{each.name} ({each.family})" for each in observed.variables)
    variables = variables.replace("root_speed", "the square root of net speed over 30 s")
    variables = variables.replace("(von-mises)", "(von Mises)").replace(
        "(wrapped-cauchy)", "(wrapped Cauchy)"
    )
    text = f"A hidden Markov model of {variables} with {counted(model.n_states, 'state')} was fitted by {how}"
    text += " to each track, with states matched across tracks." if per_track else "."
    if model.window > 1:
        text += (
            f" It was fitted to values {model.window} fixes apart, and each fix was then given a state with its "
            "likelihood tempered to allow for their overlap."
        )
    if chose_count:
        text += (
            f" Among 1 to {len(model.evidence)} states, one more was accepted while every state stayed distinct and "
            "the likelihood for each value rose appreciably."
        )
    return {"methods": text + effect_methods(fit)}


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
        "is_continuum",
    )
    return {name: getattr(model, name) for name in facts} | {"transition": model.transition.tolist()}


def _describe_intervals(fit: BehaviourFit) -> Result:
    if (uncertainty := fit.uncertainty) is None:
        return Result({"intervals": "Intervals are left out for a study of this size with --no-report."})
    noun, is_one = fit.tracks.units.noun, not fit.tracks.units.of_track.any()
    owners = "independent animals or herds" if noun == "herd" else f"{noun}s"
    basis = f"differences between {owners}"
    if not uncertainty.by_owner:
        reason = (
            "the animals moved as one herd" if noun == "herd" and is_one else f"there are too few {owners}"
        )
        basis = f"{uncertainty.units} blocks of time, as {reason}; they hold for those tracked only"
    return Result({"intervals": f"95% intervals rest on {basis}."})


def _describe_states(fit: BehaviourFit, totals: Totals) -> Result:
    seconds = np.sum(list(totals.seconds_by_animal.values()), axis=0)
    shares, variables = (seconds / (seconds.sum() or 1)).tolist(), fit.observations.variables
    rows, lines = [], []
    for name, profile, share in zip(fit.names, fit.profiles, shares, strict=False):
        entropy = (
            {"mean": profile.means["entropy"], "sd": profile.sds["entropy"]}
            if "entropy" in profile.means
            else {}
        )
        facts = {
            key: value for key, value in asdict(profile).items() if key.startswith(("means", "sds", "median"))
        }
        rows.append({"state": profile.state, "name": name, "share_of_time": share} | entropy | facts)
        parts = [
            _emitted(each, profile.means[each.name], profile.sds[each.name])
            for each in variables
            if each.name != "root_speed"
        ]
        parts.append(f"{share:.0%} of the time")
        if profile.median_speed is not None and profile.median_straightness is not None:
            parts.append(f"{profile.median_speed:.3g} m/s, straightness {profile.median_straightness:.2f}")
        label = name if name == f"state {profile.state}" else f"state {profile.state} ({name})"
        lines.append(f"  {label}: {', '.join(parts)}")
    stateless = dict(zip(STATELESS, shares[fit.n_states :], strict=True))
    lines += [f"  {name}: {share:.0%} of the time" for name, share in stateless.items() if share >= 0.005]
    facts = {
        "observed": list(map(asdict, variables)),
        "states": rows,
        "tracked_seconds": float(seconds.sum()),
        **{f"share_{name}".replace(" ", "_"): share for name, share in stateless.items()},
        "analysed_fixes": totals.analysed_fixes,
        "fixes_without_window": 0,  # of the used ones: those without a state count as isolated
    }
    return Result(
        facts,
        tuple(lines),
        tuple(f"No fix is in state {each.state}." for each in fit.profiles if not each.fixes),
    )


def _describe_speed(fit: BehaviourFit) -> Result:
    by_rank, by_value, slow = entropy_against_speed(fit.observations)
    findings, warnings = fit.tracks.provenance.findings, []
    # Ranks understate how two distinct paces go with two levels of entropy, so the values have a say too.
    if fit.n_states > 1 and min(by_rank or 0, by_value or 0) < _SPEED_CORRELATION:
        noise = (findings and findings.position_noise) or 0.0
        warnings.append(
            f"The states largely follow speed (rank correlation of entropy with speed {by_rank:.2f})."
            + " Position noise makes slow movement look winding; a longer --interval lessens that."
            * (slow * fit.tracks.interval < _CLEAR_OF_NOISE * noise)
        )
    return Result({"entropy_speed_correlation": by_rank}, warnings=tuple(warnings))


def _emitted(variable: Variable, mean: float, sd: float) -> str:
    if variable.is_angle:
        return f"{variable.name} {round(mean, 2) + 0:.2f} +/- {sd:.2f} rad"
    return f"{variable.name} {_figure(mean)} {variable.unit}".rstrip()


def _figure(number: float) -> str:
    return (
        f"{number:,.0f}" if abs(number) >= 100 else f"{number:.2f}" if abs(number) >= 0.1 else f"{number:.2g}"
    )


def _doubts(checks: Sequence[ResidualCheck]) -> Iterator[str]:
    if misfits := [
        f"{check.share_unexpected:.0%} of the values of {check.variable}"
        for check in checks
        if check.count > 30 and check.share_unexpected > _TOO_MANY_UNEXPECTED
    ]:
        yield (
            f"The model does not suit these tracks: {listed(misfits)} lie outside the range in which it expects "
            "99%. If it was saved from other tracks, fit a new one; if not, try more --states or another family."
        )
    if dependent := [
        f"{check.variable} ({check.autocorrelation[0]:.2f})"
        for check in checks
        if check.stride == 1 and check.count > 100 and (check.autocorrelation[0] or 0) > _AUTOCORRELATED
    ]:
        yield (
            f"The residuals of {listed(dependent)} are autocorrelated: within a state, each value resembles the last. "
            "The states, maps, time budgets and intervals can be used as they are, but state probabilities are a "
            "little too sure. Do not choose the number of states by AIC or BIC, which would favour too many."
        )
