"""Turns the values of Processing parameters into the engine's options."""

from __future__ import annotations

import re
from typing import Any

from qgis.core import QgsCoordinateReferenceSystem
from qgis.PyQt.QtCore import QVariant

from .child import Failure
from .declarations import Kind, Option
from .parameters import keyword_switches, name_of

_ANSWERS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


def is_keyword(option: Option, given: Any) -> bool:
    """Say whether a script passed one of the option's keywords, such as 'auto', in place of a value."""
    if option.kind is Kind.SWITCH:
        return str(given).lower() in _ANSWERS
    keywords = ("auto",) if option.kind is Kind.COUNT_OR_AUTO else option.choices
    return isinstance(given, str) and given in keywords


def is_empty(given: Any) -> bool:
    return given is None or given in ("", []) or (isinstance(given, QVariant) and given.isNull())


def value_of(option: Option, algorithm: Any, parameters: dict[str, Any], context: Any, local: bool) -> Any:
    """Return what the engine takes for an option that is not a layer, or None if the user chose nothing.

    A dialog sends back the defaults that it showed, and those are no choice. It shows none where the difference
    matters: an inherited option starts empty. Points and extents become longitude and latitude, unless the
    tracks are in `local` metres.
    """
    value = _value(option, algorithm, parameters, context, local)
    for switch, keyword in keyword_switches(option).items():
        if algorithm.parameterAsBoolean(parameters, switch, context):
            if value not in (None, keyword, [keyword]):
                label = algorithm.parameterDefinition(switch).description()
                raise Failure(f"“{option.label}” is set, and the box {label} is ticked. Clear one of them.")
            return keyword
    return None if str(value) == str(option.default) and not option.inherited else value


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
    return [part.strip() for part in re.split("[;,]", text)] if option.many and text else text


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
