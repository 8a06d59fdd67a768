"""Turns the values of Processing parameters into the engine's options."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from qgis.core import QgsCoordinateReferenceSystem, QgsMapLayer, QgsProcessingUtils, QgsProperty
from qgis.PyQt.QtCore import QVariant

from .child import Failure
from .declarations import MEASURES, Kind, Option, Pick
from .parameters import colour_pickers, keyword_switches, layer_of_field, name_of, pickers

_ANSWERS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


class PickedLayer(NamedTuple):
    """A landscape layer that another option names, and what follows its name there."""

    given: Any
    suffix: str = ""


def is_keyword(option: Option, given: Any) -> bool:
    """Say whether a script passed one of the option's keywords, such as 'auto', in place of a value."""
    if option.kind is Kind.SWITCH:
        return str(given).lower() in _ANSWERS
    keywords = ("auto",) if option.kind is Kind.COUNT_OR_AUTO else option.choices
    return isinstance(given, str) and given in keywords


def is_empty(given: Any) -> bool:
    return given is None or given in ("", []) or (isinstance(given, QVariant) and given.isNull())


def as_list(given: Any) -> list[Any]:
    return [] if is_empty(given) else given if isinstance(given, list) else [given]


def value_of(option: Option, algorithm: Any, parameters: dict[str, Any], context: Any, local: bool) -> Any:
    """Return what the engine takes for an option that is not a layer, or None if the user chose nothing.

    A dialog sends back the defaults that it showed, and those are no choice. It shows none where the difference
    matters: an inherited option starts empty. Points and extents become longitude and latitude, unless the
    tracks are in `local` metres.
    """
    if pickers(option):
        return _picked(option, algorithm, parameters, context)
    value = _value(option, algorithm, parameters, context, local)
    value = _colours(option, algorithm, parameters, context) if value is None else value
    for switch, keyword in keyword_switches(option).items():
        if algorithm.parameterAsBoolean(parameters, switch, context):
            if value not in (None, keyword, [keyword]):
                label = algorithm.parameterDefinition(switch).description()
                raise Failure(f"“{option.label}” is set, and the box {label} is ticked. Clear one of them.")
            return keyword
    return None if str(value) == str(option.default) and not option.inherited else value


def _picked(option: Option, algorithm: Any, parameters: dict[str, Any], context: Any) -> Any:
    """Return what was chosen in all the pickers of an option."""
    chosen: list[Any] = []
    for name, pick in pickers(option).items():
        given = parameters.get(name)
        given = given.value(context.expressionContext())[0] if isinstance(given, QgsProperty) else given
        for one in as_list(given):
            if pick in (Pick.LAYERS, Pick.RASTERS) and _is_layer(one, context):
                chosen.append(PickedLayer(one))
            elif not is_empty(one):
                parts = [part.strip() for part in re.split("[;,]", str(one))] if option.many else [str(one)]
                # Beside a list of measures, a column that shares the name of one is still the column.
                own = pick is Pick.COLUMNS and name != name_of(option)
                chosen += [
                    "input_" * (own and part in MEASURES and part in option.names) + part for part in parts
                ]
    if Pick.FIELD in option.picks and not is_empty(layer := parameters.get(layer_of_field(option))):
        if not chosen:
            raise Failure(f"A layer with classes is chosen, so choose its “{option.label}” too.")
        chosen = [PickedLayer(layer, f":{field}") for field in chosen]
    if len(chosen) > 1 and not option.many:
        raise Failure(f"“{option.label}” is both {chosen[0]} and {chosen[1]}. Clear one of them.")
    return (chosen if option.many else chosen[0]) if chosen else None


def _is_layer(given: Any, context: Any) -> bool:
    """A plain name is left to the engine, which knows a layer by its name in the file."""
    if not isinstance(given, str):
        return isinstance(given, QgsMapLayer)
    layer = QgsProcessingUtils.mapLayerFromString(given, context, False)
    return layer.name() != given if layer else bool(re.search(r"[/\\|]", given))


def _colours(option: Option, algorithm: Any, parameters: dict[str, Any], context: Any) -> list[str] | None:
    """Return the colour that was picked for each state, which is empty where none was."""
    picked = [algorithm.parameterAsColor(parameters, name, context) for name in colour_pickers(option)]
    colours = ",".join(colour.name() if colour.isValid() else "" for colour in picked).rstrip(",")
    return colours.split(",") if colours else None


def _value(option: Option, algorithm: Any, parameters: dict[str, Any], context: Any, local: bool) -> Any:
    kind, given = option.kind, parameters.get(name_of(option))
    at = (parameters, name_of(option), context)
    if is_empty(given):
        return None
    if kind is Kind.SWITCH:
        return _ANSWERS.get(algorithm.parameterAsString(*at).lower(), given)
    if is_keyword(option, given) or (isinstance(given, list) and option.many):
        return given
    if kind in (Kind.POINT, Kind.EXTENT):
        lonlat = QgsCoordinateReferenceSystem("" if local else "EPSG:4326")
        if kind is Kind.POINT:
            point = algorithm.parameterAsPoint(*at, lonlat)
            return [point.x(), point.y()]
        box = algorithm.parameterAsExtent(*at, lonlat)
        return [box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()]
    if kind is Kind.CRS:
        return _crs(option, given, algorithm.parameterAsCrs(*at))
    if kind is Kind.COUNT_OR_AUTO:
        return algorithm.parameterAsInt(*at) or "auto"
    if kind is Kind.OUTPUT_FILE:
        return algorithm.parameterAsOutputLayer(*at)
    if kind is Kind.OUTPUT_FOLDER:
        return algorithm.parameterAsFileOutput(*at) or None
    text = algorithm.parameterAsString(*at)  # the engine parses it, and says what is wrong with it
    is_list = option.many and text and kind is not Kind.FILE
    return [part.strip() for part in re.split("[;,]", text)] if is_list else text


def _crs(option: Option, given: Any, crs: Any) -> str | None:
    if crs.isValid():
        return crs_text(crs)
    if isinstance(given, str):
        raise Failure(f"“{option.label}” {given} is not a known coordinate system.")
    return None  # an empty picker


def crs_text(crs: Any) -> str:
    """Return a CRS in a form that means the same outside this QGIS profile."""
    if crs.authid().startswith("EPSG:"):
        return crs.authid()
    return crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED)
