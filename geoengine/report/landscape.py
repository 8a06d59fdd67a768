"""What the landscape, the overlay, the driver model and step selection add to an operation's closing summary."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from geoengine.association.drivers import BY_CHANCE, SPARSE, DriverFit
from geoengine.association.permutation import FEWEST_UNITS
from geoengine.association.predictions import PredictionMap, SavedDrivers
from geoengine.association.selection import SelectionFit, StateSelection
from geoengine.effects import OverlayFindings
from geoengine.landscape import Covariates, MapLayer, RasterLayer, VectorLayer
from geoengine.rbf import FOLDS
from geoengine.report.findings import association_sentences
from geoengine.result import Result
from geoengine.wording import counted, listed

_WELL_COVERED = 0.9
_MANY_LOST = 0.2  # of the steps
_NOTABLE = 0.02  # in R²


def describe_landscape(available: Covariates, missing: Mapping[str, float]) -> Result:
    """Say how the layers were taken, and which leave fixes without a value. `missing` is by covariate."""
    layers = {layer.name: layer for layer in available.layers}
    described = [f"{name} ({_holding(layer)})" for name, layer in layers.items()]
    uncovered: dict[str, float] = {}
    for each in (*available.of_layers, *available.others):
        if each.name in missing and each.source in (*layers, "weather"):
            uncovered[each.source] = min(uncovered.get(each.source, 1.0), missing[each.name])
    warnings = list(available.warnings)
    if gaps := {name: share for name, share in uncovered.items() if share}:
        shares = [f"{name} ({100 * share:.3g}%)" for name, share in gaps.items()]
        remedy = " If a vector layer holds every feature there is, pass --complete-layers."
        warnings.append(
            f"Some fixes lie outside the coverage of {listed(shares, 20)}, and have no value there."
            + remedy * any(isinstance(layers.get(name), VectorLayer) for name in gaps)
        )
    radii = {"radius": available.radius, "neighbour_radius": available.neighbour_radius}
    lines = (f"Landscape: {listed(described, 20)}.",) * bool(layers)
    return Result({"landscape": radii | {"share_not_covered": uncovered}}, lines, tuple(warnings))


def _holding(layer: MapLayer) -> str:
    if isinstance(layer, RasterLayer):
        kind = "classes" if layer.categorical else "heights" if layer.elevation else "a quantity"
        return kind + (f" at {len(layer.frames):,} times, {layer.timeline.span}" if layer.timeline else "")
    return ("points", "lines", "polygons")[layer.dimension] if len(layer.geometries) else "no feature nearby"


def describe_overlay(found: OverlayFindings, names: Sequence[str]) -> Result:
    return Result({"overlay": found}, tuple(_overlay_lines(found, names)), tuple(_overlay_warnings(found)))


def _overlay_lines(found: OverlayFindings, names: Sequence[str]) -> Iterator[str]:
    if tests := found["tests"]:
        significant = sum(row["significant"] for row in tests)
        yield (
            f"Of {counted(len(tests), 'test')} against {found['permutations']:,} displaced landscapes, "
            f"{significant or 'none'} {'stand' if significant > 1 else 'stands'} out after correction "
            f"(resolution about {tests[0]['resolution_m']:,g} m){':' if significant else '.'}"
        )
        yield from (f"  {sentence}" for sentence in association_sentences(tests))
    corridors = found["corridors"]
    yield (
        f"Found {counted(corridors['count'], 'corridor')} where at least "
        f"{counted(corridors['fewest_tracks'], 'track')} share {names[corridors['state'] - 1]}."
    )


def _overlay_warnings(found: OverlayFindings) -> Iterator[str]:
    for layer, share in found["coverage"].items():
        if share < _WELL_COVERED:
            yield f"Layer {layer} covers {share:.0%} of the tracks' time; the overlay leaves out the rest."
    if any(test["significant"] and test["animals"] < FEWEST_UNITS for test in found["tests"]):
        yield (
            f"Some associations rest on fewer than {FEWEST_UNITS} independent animals or groups. They hold for those, "
            "and may not for others."
        )
    if found["untested"]:
        beyond = f" more than {found['left_out_m']:,g} m from where they start or end" * (
            found["left_out_share"] > 0
        )
        yield f"Not tested: {listed(found['untested'])}. The tracks meet or leave these in too few places{beyond}."


def describe_drivers(fit: DriverFit) -> Result:
    found = fit.findings
    name, skill, rows = found["target"]["name"], found["skill"], found["importance"]
    drivers = [row for row in rows if row["confirmed"]]
    used = {row["layer"] for row in rows if row["in_model"]}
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
        mentioned = used | {row["layer"] for row in borderline}
        if idle := list(
            dict.fromkeys(row["layer"] for row in rows if row["layer"] not in mentioned and not row["note"])
        ):
            lines.append(f"No evidence of a further effect of: {listed(idle, 12)}.")
        if doubtful := [row["covariate"] for row in rows if row["in_model"] and not row["confirmed"]]:
            lines.append(
                f"In the model, but not confirmed {tested}, and so not mapped: {listed(doubtful, 12)}."
            )
    else:
        offered = counted(len([row for row in rows if row["note"] in ("", BY_CHANCE)]), "covariate")
        lines = [
            f"Nothing predicts {name}: no model of the {offered} offered is supported by the evidence. "
            f"R² {tested} is {_r2(skill['r2'])}, and {_r2(skill['linear_r2'])} for a linear model."
        ]
        if fit.rejected:
            lines.append(f"A model of {listed(fit.rejected)} fitted these fixes, but failed {tested}.")
    if idle := [
        row["layer"] if row["layer"] != "weather" else row["covariate"]
        for row in rows
        if row["note"] == BY_CHANCE
    ]:
        lines.append(
            f"No better than random patterns that are as smooth: {listed(list(dict.fromkeys(idle)), 12)}."
        )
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
    if sparse := [
        f"{row['covariate']} ({fit.missing[row['covariate']]:.0%})" for row in rows if row["note"] == SPARSE
    ]:
        warnings.append(f"Left out, because they are missing at too many fixes: {listed(sparse, 12)}.")
    if skill["held_out"] == "time blocks":
        few = f"fewer than {FOLDS} independent animals or groups"
        cause = (
            f"Animals that were tracked together count as one, which leaves {few}"
            if fit.available.tracks.units.noun != "animal"
            else f"There are {few}"
        )
        warnings.append(
            f"{cause}, so skill and intervals rest on blocks of time. They hold for these animals, and may not "
            "for others."
        )
    return Result({"drivers": found}, tuple(lines), tuple(warnings))


def _r2(share: float) -> str:
    return f"{round(share, 3) + 0:.3f}"  # never -0.000


def describe_prediction(saved: SavedDrivers, prediction: PredictionMap, has_layers: bool) -> Result:
    if not (names := [driver.name for driver in saved.surface.model.drivers]):
        return Result(
            lines=("The prediction map is flat, because no landscape layer was confirmed as a driver.",)
            * has_layers
        )
    averaged = [driver.name for driver in saved.model.drivers if driver.name not in names]
    line = (
        f"The prediction map shows {listed(names)}{prediction.label.removeprefix(f'predicted {saved.target}')}"
        + (f", averaged over {listed(averaged)}" if averaged else "")
        + f". {np.isnan(prediction.band).mean():.0%} of it is empty, where a layer ends or the model would extrapolate."
    )
    return Result(lines=(line,))


def describe_selection(fit: SelectionFit) -> Result:
    overall, noun = fit.parts[0], fit.available.tracks.units.noun
    held_out = f"{noun}s" if overall.function.over_units else "stretches of time"
    lines = [
        f"Compared {counted(overall.steps, 'step')} of {counted(overall.animals, 'animal')} with {fit.alternatives} "
        f"alternatives each. Intervals are over {held_out}, and over places."
    ]
    lines += [line for part in fit.parts for line in _selection_lines(fit, part, noun)]
    if fit.jittering:
        lines.append(
            f"Selection was not fitted within {listed(fit.jittering)}, whose steps are short and tend to turn back, "
            "as errors of position do."
        )
    parts = [
        part.which
        | {key: getattr(part, key) for key in ("steps", "animals", "units")}
        | {key: getattr(part.function, key) for key in ("over_units", "has_pull")}
        | {key: getattr(part.function, key)._asdict() for key in ("skill", "map_skill")}
        | {"mapped": [effect.name for effect in part.function.mapped], "band": fit.label(part)}
        for part in fit.parts
    ]
    curved = any(effect.gaussians for part in fit.parts for effect in part.function.effects)
    found = {"alternatives": fit.alternatives, "unit": noun, "curved": curved, "parts": parts}
    found["jittering"] = fit.jittering
    return Result({"selection": found}, tuple(lines), tuple(_selection_warnings(fit, noun)))


def _selection_lines(fit: SelectionFit, part: StateSelection, noun: str) -> Iterator[str]:
    function = part.function
    where, skill = f"In {part.name}" if part.state else "Over all states", function.map_skill
    held_out = f"held-out {noun}s" if function.over_units else "held-out stretches of time"
    if not function.mapped:
        yield f"{where}, {held_out} confirm no selection of a place, so the map is flat."
        return
    names = [effect.name for effect in function.mapped]
    yield (
        f"{where}, {held_out} confirm selection by {listed(names)}. The map{fit.available.when(names)} ranks a real "
        f"step above an alternative {skill.concordance:.0%} of the time ({skill.low:.0%} to {skill.high:.0%}; chance "
        "is 50%)."
    )
    for effect in function.mapped:
        encoding = effect.encoding
        if encoding.levels:
            chosen = np.flatnonzero(effect.confirmed) + 1
            values, against = chosen.astype(float), np.zeros(1)
            texts = [f"{effect.name} = {encoding.labels[at]}, against {encoding.labels[0]}" for at in chosen]
        else:
            points = np.quantile(
                effect.sample, np.linspace(0.05, 0.95, 37) if effect.gaussians else [0.05, 0.95]
            )
            points = (
                np.array([float(f"{each:.3g}") for each in points])
                if np.ptp(points) > 0.02 * abs(points[0])
                else points
            )
            strength = function.log_rss(effect, points.clip(encoding.low, encoding.high))
            values, against = points[[strength.argmax()]], points[[strength.argmin()]]
            texts = [f"{effect.name} of {f'{values[0]:g} {encoding.unit}'.strip()}, against {against[0]:g}"]
        strengths = np.exp(np.clip(effect.contrasts(function.fit, values, against)[:3], -700, 700))
        for text, *found in zip(texts, *strengths, strict=True):
            rss, low, high = (f"{float(f'{each:.3g}'):,g}" for each in found)
            yield f"  {text}: {rss} times as likely to be chosen (95% interval {low} to {high})."


def _selection_warnings(fit: SelectionFit, noun: str) -> Iterator[str]:
    overall = fit.parts[0]
    if few := [part for part in fit.parts if not part.function.over_units]:
        whose = (
            "The results" if few[0] is overall else f"The results in {listed([part.name for part in few])}"
        )
        yield (
            f"{whose} rest on {counted(max(part.units for part in few), noun)}. They hold for what was tracked, and "
            "say nothing of how others would choose."
        )
    if overall.constant:
        yield f"Left out {listed(overall.constant)}: too few steps had a choice of it."
    if fit.skipped:
        yield f"Selection was not fitted within {listed(fit.skipped)}: too few steps had a choice."
    if lost := [
        name
        for name, share in overall.uncovered.items()
        if share > _MANY_LOST and name not in overall.constant
    ]:
        yield f"Many steps end where {listed(lost)} has no value, and are left out. Without it, they would count."
