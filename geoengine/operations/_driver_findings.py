"""What a driver analysis found, as plain records and as sentences."""

from typing import Any

import numpy as np

from geoengine.covariate import Covariate
from geoengine.operations._driver_study import DriverStudy
from geoengine.rbf import FOLDS, Curve, alike_covariates
from geoengine.result import Result
from geoengine.wording import counted, listed

IMPORTANCE_COLUMNS = (
    "covariate",
    "rank",
    "importance",
    "low",
    "high",
    "in_model",
    "folds_chosen",
    "gain_if_added",
    "layer",
    "layer_importance",
    "layer_low",
    "correlated_with",
    "note",
)
CURVE_COLUMNS = (
    "covariate",
    "given",
    "value",
    "level",
    "unit",
    "response",
    "low",
    "high",
    "observed",
    "rows",
)
_NOTABLE = 0.02  # in R²
_SPARSE, _CONSTANT = "often missing", "does not vary"


def findings(study: DriverStudy, target: Covariate) -> dict[str, Any]:
    """Return the skill, the importance of each covariate and the curves."""
    validation, model = study.validation, study.model
    mean = float(validation.observations.target.mean())
    r2, low, high = validation.gain(validation.predictions(), mean)
    return {
        "target": {"name": target.name, "unit": target.unit, "mean": mean},
        "predicts": bool(model.terms),
        "n_basis": model.n_basis,
        "n_linear": model.n_linear,
        "skill": {
            "r2": r2,
            "low": low,
            "high": high,
            "linear_r2": validation.gain(
                validation.linear_predictions({each.name for each in study.offered}), mean
            )[0],
            "held_out": study.unit_name,
            "units": int(validation.unit.max()) + 1,
            "folds": FOLDS,
            "rows": len(validation.unit),
        },
        "importance": _importance(study),
        "curves": [_curve(curve) for curve in study.curves],
    }


def curve_rows(found: dict[str, Any]) -> list[dict[str, Any]]:
    """Return a row for each point of each curve."""
    return [
        {key: value[at] if isinstance(value, list) else value for key, value in curve.items()}
        for curve in found["curves"]
        for at in range(len(curve["response"]))
    ]


def account(study: DriverStudy, found: dict[str, Any]) -> Result:
    """Put the findings in words."""
    name, skill, rows = found["target"]["name"], found["skill"], found["importance"]
    drivers = [row for row in rows if row["in_model"]]
    used = {row["layer"] for row in drivers}
    borderline = [
        row
        for row in rows
        if row["layer"] not in used and (row["folds_chosen"] > 1 or (row["gain_if_added"] or 0) > _NOTABLE)
    ]
    tested = f"on held-out {skill['held_out']}"
    warnings = []
    if drivers:
        ranked = [f"{row['covariate']} ({_r2(row['importance'])})" for row in drivers]
        lines = [
            f"Drivers of {name}, with the R² lost when each is shuffled: {listed(ranked, 12)}.",
            f"R² {tested} is {_r2(skill['r2'])} ({_r2(skill['low'])} to {_r2(skill['high'])}), against "
            f"{_r2(skill['linear_r2'])} for a linear model. The model has {counted(found['n_basis'], 'Gaussian')} "
            f"and {counted(found['n_linear'], 'linear term')}, from {counted(skill['rows'], 'fix')}.",
        ]
        mentioned = {row["layer"] for row in (*drivers, *borderline)}
        if idle := list(
            dict.fromkeys(row["layer"] for row in rows if row["layer"] not in mentioned and not row["note"])
        ):
            lines.append(f"No evidence of a further effect of: {listed(idle, 12)}.")
        if doubtful := [row["covariate"] for row in drivers if max(row["low"], row["layer_low"]) <= 0]:
            warnings.append(f"Not confirmed {tested}, so treat as tentative: {listed(doubtful, 12)}.")
    else:
        offered = counted(len(study.validation.observations.covariates), "covariate")
        lines = [
            f"Nothing predicts {name}: no model of the {offered} offered is supported by the evidence. "
            f"R² {tested} is {_r2(skill['r2'])}, and {_r2(skill['linear_r2'])} for a linear model."
        ]
        if study.rejected:
            lines.append(f"A model of {listed(study.rejected)} fitted these fixes, but failed {tested}.")
    if borderline:
        lines.append(
            f"Borderline, and left out for want of evidence: {listed([row['covariate'] for row in borderline])}."
        )
    place = {row["covariate"]: row for row in rows}
    rivals = [
        f"{row['covariate']} and {other}"
        for row in drivers
        for other in row["correlated_with"]
        if place[other]["layer"] != row["layer"] and place[other]["rank"] > row["rank"]
    ]
    if rivals:
        warnings.append(f"Too closely correlated to tell apart: {'; '.join(rivals)}.")
    if skill["linear_r2"] > max(skill["r2"], 0) + _NOTABLE:
        warnings.append(
            f"A linear model of all the covariates does better {tested}. There are probably effects here that are "
            "too weak to establish one by one."
        )
    missing = {each.name: np.isnan(each.values).mean() for each in study.offered}
    if sparse := [
        f"{row['covariate']} ({missing[row['covariate']]:.0%})" for row in rows if row["note"] == _SPARSE
    ]:
        warnings.append(f"Left out, because they are missing at too many fixes: {listed(sparse, 12)}.")
    if skill["held_out"] == "time blocks":
        few = f"fewer than {FOLDS} independent animals or groups"
        cause = (
            f"Animals that were tracked together count as one, which leaves {few}"
            if study.together
            else f"There are {few}"
        )
        warnings.append(
            f"{cause}, so skill and intervals rest on blocks of time. They hold for these animals, and may not "
            "for others."
        )
    return Result(
        {"drivers": {key: found[key] for key in found if key != "curves"}}, tuple(lines), tuple(warnings)
    )


def _r2(share: float) -> str:
    return f"{round(share, 3) + 0:.3f}"  # never -0.000


def _importance(study: DriverStudy) -> list[dict[str, Any]]:
    validation = study.validation
    whole, alike = validation.predictions(), alike_covariates(validation.observations)
    used = {driver.name for driver in study.model.drivers}

    def loss(names: set[str]) -> tuple[float, float, float]:
        return validation.gain(whole, validation.predictions(names)) if names & used else (0.0, 0.0, 0.0)

    def gain_if_added(name: str) -> float | None:
        if name in used or name not in alike:
            return None
        return validation.gain(
            validation.linear_predictions({name}, whole, degree=2), validation.linear_predictions((), whole)
        )[0]

    sources = {each.source for each in study.offered}
    of_source = {
        source: loss({each.name for each in study.offered if each.source == source}) for source in sources
    }
    rows: list[dict[str, Any]] = [
        {
            "covariate": each.name,
            **dict(zip(("importance", "low", "high"), loss({each.name}), strict=True)),
            "in_model": each.name in used,
            "folds_chosen": validation.times_chosen(each.name),
            "gain_if_added": gain_if_added(each.name),
            "layer": each.source,
            "layer_importance": of_source[each.source][0],
            "layer_low": of_source[each.source][1],
            "correlated_with": alike.get(each.name, []),
            "note": "" if each.name in alike else _SPARSE if _varies(each) else _CONSTANT,
        }
        for each in study.offered
    ]
    steadiest = {
        source: max(row["folds_chosen"] for row in rows if row["layer"] == source) for source in sources
    }
    rows.sort(
        key=lambda row: (
            row["in_model"],
            row["importance"],
            row["layer_importance"],
            not row["note"],
            steadiest[row["layer"]],
            row["folds_chosen"],
            row["gain_if_added"] or 0,
        ),
        reverse=True,
    )
    return [{"rank": rank, **row} for rank, row in enumerate(rows, start=1)]


def _varies(covariate: Covariate) -> bool:
    known = covariate.values[np.isfinite(covariate.values)]
    return len(known) == 0 or (len(known) < len(covariate.values) and bool(np.ptp(known)))


def _curve(curve: Curve) -> dict[str, Any]:
    driver = curve.driver
    levels = driver.levels and [driver.levels[int(code)] for code in curve.values]
    return {
        "covariate": driver.name,
        "given": curve.given,
        "unit": driver.unit,
        "value": None if levels else curve.values.tolist(),
        "level": levels,
        **{part: getattr(curve, part).tolist() for part in ("response", "low", "high", "rows")},
        "observed": [None if np.isnan(mean) else mean for mean in curve.observed.tolist()],
    }
