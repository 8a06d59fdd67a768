"""What a printed result shows and how it was made, from the record that its run left beside it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qgis.core import QgsRasterLayer

from . import outputs

_VARIABLES = {"entropy": "track entropy", "step": "step length", "turn": "turning angle"}
_AKDE = "autocorrelated kernel density estimation (AKDE)"
_OF_THE_TRACKS_ALONE = ("entropy", "support", "trips", "colonies", "stops", "tracks")  # no states in them


def caption(result: Any, beneath: list[Any]) -> str:
    """Return the caption of a result over some layers."""
    file = outputs.file_of(result)
    record, shown = outputs.record_of(file), name_of(result)
    if isinstance(result, QgsRasterLayer):
        shown += f", in cells of {result.rasterUnitsPerPixelX():,.6g} m"
    for group in record.get("groups", ()):
        shown += f", for {group['group']}" * file.parent.match(group.get("folder") or "?")
    sentences = [f"{shown}."]
    if record:
        kind = outputs.layer_name(result) or file.stem
        sentences += [*_meaning(kind, file, record), *_data(record), *_model(kind, record)]
    crs = result.crs()
    if is_on_earth(crs):
        code = f" ({crs.authid()})" if crs.authid().startswith("EPSG") else ""
        sentences.append(f"Projection: {crs.description() or crs.toProj()}{code}; graticule: WGS 84.")
    else:
        sentences.append("The grid is in the tracks' own metres.")
    credits = dict.fromkeys(right for layer in beneath for right in layer.metadata().rights())
    sentences += [f"Background: {'; '.join(credits)}."] if credits else []
    if version := record.get("versions", {}).get("geoengine"):
        sentences.append(f"Analysed with geoengine {version}.")
    return " ".join(sentences)


def name_of(layer: Any) -> str:
    """Return a layer's name and, if it draws one band of several, which state that is."""
    renderer: Any = isinstance(layer, QgsRasterLayer) and layer.renderer()
    several = renderer and layer.bandCount() - (renderer.alphaBand() > 0) > 1  # a mask counts as a band
    if several and len(bands := renderer.usesBands()) == 1:
        return f"{layer.name()} ({layer.bandName(bands[0]).partition(': ')[2] or f'band {bands[0]}'})"
    return layer.name()


def is_on_earth(crs: Any) -> bool:
    return bool(crs.ellipsoidAcronym())


def _meaning(kind: str, file: Path, record: dict[str, Any]) -> Iterator[str]:
    """Say what the legend cannot. The `kind` of a result is its layer in a GeoPackage, or else its file."""
    is_estimate = record.get("maps", {}).get("method") == "estimated"
    if "ranges" in record:
        yield from _ranges(kind, file, record["ranges"])
    elif "selection" in record:
        yield (
            "Values are the log of relative selection strength (log-RSS) by a step-selection function: above 0, "
            "a place is preferred to the mean of those within reach."
        )
    elif kind in ("trips", "colonies") and "trips" in record:
        yield from _trips(record["trips"], record.get("colonies") or ())
    elif file.stem in ("prediction", "drivers"):
        drivers = record.get("drivers", record)  # alone, `drivers` leaves only its model
        skill, target = (drivers.get("skill") or {}).get("r2"), drivers.get("target", {}).get("name", "")
        held_out = "" if skill is None else f" (held-out R² {skill:.2f})"
        target = _VARIABLES.get(target, target.replace("p_state", "the probability of state "))
        yield f"A radial basis function model of the drivers predicts {target or 'the values'}{held_out}."
    elif kind == "corridors":
        yield "A corridor is ground where the most direct state is dominant, and that several tracks share."
    elif file.match(outputs.DIFFERENCES):
        yield "Only cells where the groups differ are drawn, at a false discovery rate of 1%."
    elif kind == "dominant_state" and is_estimate:
        yield (
            "Each cell has the state that took the most time in and beside it, and is faint where less time "
            "was spent than in the average visited cell."
        )
    elif kind == "dominant_state":
        yield "Each cell has the state with the highest mean probability."
    elif kind in ("states", "entropy") and is_estimate:
        yield (
            "Values are estimates for one visit, smoothed by cross-validation, and are faint where there were "
            "few visits."
        )
    elif kind == "use":
        yield "Each shade, with those darker, is the least ground that holds that share of the state's time."


def _ranges(kind: str, file: Path, ranges: dict[str, Any]) -> Iterator[str]:
    method = {"kernels": "conventional kernel density estimation", "convex_polygons": "convex polygons"}
    if file.suffix == ".tif":
        yield f"Each shade, with those darker, is the least ground that holds that share of the time, by {_AKDE}."
    else:
        core, whole = (f"{100 * level:g}%" for level in ranges["levels"])
        yield f"Inner outlines are {core} core areas, and outer ones {whole} ranges, by {method.get(kind, _AKDE)}."
    roaming = list(ranges["not_resident"])
    if file.parent.name == "animals":
        roaming = [name for name in roaming if name == file.stem]
    if roaming and kind not in method:
        who = _listed(roaming) if len(roaming) <= 6 else _counted(len(roaming), "animal")
        yield f"For {who}, with no stable range, this is the ground used while tracked, and no home range."


def _trips(trips: dict[str, Any], colonies: Any) -> Iterator[str]:
    found = f"There are {_counted(trips['count'], 'trip')} of {_counted(trips['animals'], 'animal')}"
    yield f"{found}, {trips['complete']:,} of them complete."
    if colonies and trips["shortest_s"]:
        radius = _span([one["radius"] for one in colonies], lambda metres: f"{metres:,.0f} m")
        shortest = _span(trips["shortest_s"], _duration)
        yield f"A trip lasts at least {shortest}, and goes beyond twice the colony's radius of {radius}."


def _data(record: dict[str, Any]) -> Iterator[str]:
    if not {"input_rows", "tracks", "animals"} <= record.keys():
        return
    tracks = _counted(record["tracks"], "track")
    tracks += f" of {_counted(record['animals'], 'animal')}" if record["animals"] else ""
    if "analysed_fixes" in record:
        dated = record.get("interval") and record.get("clock") != "none"
        usually = f", usually {_duration(record['interval'])} apart" if dated else ""
        yield f"The analysis rests on {_counted(record['analysed_fixes'], 'fix', 'fixes')}{usually}, from {tracks}."
    else:
        yield f"The data are {_counted(record['input_rows'], 'fix', 'fixes')} before cleaning, from {tracks}."


def _model(kind: str, record: dict[str, Any]) -> Iterator[str]:
    options = record.get("options", record)
    observed = [_VARIABLES.get(one["name"], one["name"]) for one in record.get("observed", ())]
    if observed and kind not in _OF_THE_TRACKS_ALONE:
        saved = ", saved from an earlier run," if options.get("model") else ""
        model, count = f"A hidden Markov model of {_listed(observed)}{saved}", record["n_states"]
        if record.get("is_continuum"):
            yield f"{model} cuts the movement into {count} levels: it looks like a continuum, not distinct states."
        else:
            yield f"{model} has {_counted(count, 'behavioural state')}."
    has_entropy = _VARIABLES["entropy"] in observed and kind not in _OF_THE_TRACKS_ALONE
    if (has_entropy or kind == "entropy") and (window := record.get("window") or options.get("window")):
        yield f"Entropy measures how winding the track is, over {window} fixes."


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _span(values: list[float], spell: Any) -> str:
    return " to ".join(dict.fromkeys(map(spell, (min(values), max(values)))))


def _counted(number: int, one: str, several: str = "") -> str:
    return f"{number:,} {one if number == 1 else several or one + 's'}"


def _duration(seconds: float) -> str:
    size, unit = next(
        pair for pair in ((3600, "h"), (60, "min"), (1, "s")) if seconds >= pair[0] or pair[0] == 1
    )
    return f"{seconds / size:.3g} {unit}"
