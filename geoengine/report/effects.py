"""What the transition covariates, the differences between animals and the known states come to, in words."""

from dataclasses import asdict
from typing import Any

from geoengine.behaviour.fit import BehaviourFit
from geoengine.behaviour.known import Validation
from geoengine.report.findings import switching_sentences
from geoengine.result import Result
from geoengine.wording import counted, listed


def describe_effects(fit: BehaviourFit) -> Result:
    result = _covariates(fit) + _animals(fit)
    return result + _validation(fit.validation, fit.is_fitted) if fit.validation else result


def effect_methods(fit: BehaviourFit) -> str:
    """Return the sentences for a paper."""
    formula, text = fit.saved.formula, ""
    if fit.validation:
        text += (
            f" Fixes labelled in {fit.validation.column} were held in their states, and their observations counted "
            f"{fit.model.label_weight:.3g} times, as chosen by five-fold cross-validation over blocks of labels."
        )
    if formula.encodings:
        text += " Transition probabilities were a multinomial logit of standardised covariates"
        text += f", with penalised cubic splines of {listed(list(formula.splines), 20)}" * bool(
            formula.splines
        )
        text += f", each interacting with {formula.interaction}." if formula.interaction else "."
        text += (
            " Each covariate had a score test, whose variance came from contrasts in time, in space and between "
            "animals; the largest p is given."
        )
    if fit.model.owners:
        text += " Each animal had a normal random intercept in every transition."
    if formula.splines or fit.model.owners:
        text += (
            " Variance and smoothing parameters maximised an approximate restricted likelihood (Koslik 2024)."
        )
    return text


def _covariates(fit: BehaviourFit) -> Result:
    if fit.covariates is None:
        return Result()
    gaps = [
        f"The covariate {name!r} has no usable value at {100 * share:.3g}% of the fixes; its mean stands in "
        "there, which weakens its effect."
        + (
            f" The fit had too few fixes of {listed(rare)}."
            if (rare := fit.covariates.unfitted.get(name))
            else ""
        )
        for name, share in fit.covariates.missing.items()
        if share
    ]
    curves, warnings = fit.long_run_curves, (*fit.covariates.available.warnings, *gaps)
    return Result({"long_run_curves": curves}, tuple(switching_sentences(curves)), warnings)


def _animals(fit: BehaviourFit) -> Result:
    if not (shares := fit.animal_shares):
        return Result()
    spreads: list[dict[str, Any]] = [row for row in fit.parameter_rows if row["parameter"] == "animal_sd"]
    state = max(range(fit.n_states), key=lambda k: max(shares["estimate"][k]) - min(shares["estimate"][k]))
    own, sds = shares["estimate"][state], sorted(row["estimate"] for row in spreads)
    line = (
        f"Between the {counted(len(own), 'animal')}, the log odds of a change of state have a standard deviation of "
        f"{' to '.join(dict.fromkeys(f'{sd:.2f}' for sd in (sds[0], sds[-1])))}. In like conditions they would spend "
        f"from {min(own):.0%} to {max(own):.0%} of their time in {fit.names[state]}."
    )
    if all(row["lower"] == 0 for row in spreads):
        line += " Chance alone could give that."
    return Result({"animal_shares": shares}, (line,))


def _validation(found: Validation, is_fitted: bool) -> Result:
    steps, labels = int(found.confusion.sum()), len(found.recall)
    how = "Held out in blocks" if is_fitted else "Without their labels"
    line = f"{how}, {found.accuracy:.0%} of the {steps:,} fixes labelled in {found.column} were given their own state"
    if labels > 1:
        line += f" (balanced accuracy {found.balanced_accuracy:.0%}, against {1 / labels:.0%} by chance)"
    warnings = []
    if labels > 1 and found.balanced_accuracy < 1.2 / labels:
        warnings.append(
            "What is observed hardly tells the labels apart, so the states of unlabelled fixes are little better "
            "than guesses. Merge labels, or try other --observe."
        )
    if found.unused:
        warnings.append(
            "Labels were not used at fixes that get no state, such as those at rest or removed in cleaning: "
            f"{listed([f'{name} ({count:,})' for name, count in found.unused.items()])}."
        )
    if found.unmatched:
        warnings.append(
            f"The saved model has no state for {listed(found.unmatched)}, so those labels were not used."
        )
    facts = asdict(found) | {
        "confusion": found.confusion.tolist(),
        "accuracy": found.accuracy,
        "balanced_accuracy": found.balanced_accuracy,
    }
    return Result({"known": facts}, (f"{line}.",) * bool(steps), tuple(warnings))
