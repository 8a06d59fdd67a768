"""Turns declared options into Processing parameters."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterDistance,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterPoint,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorDestination,
    QgsUnitTypes,
)

from .declarations import Kind, Operation, Option
from .wording import COMMAND_LINE_ONLY, in_dialog_words

INPUT, OUTPUT = "INPUT", "OUTPUT"
LAYER_KINDS = (Kind.TRACKS, Kind.LAYER)
_PICKER_HELP = {
    Kind.TRACKS: "A layer or table of GPS fixes. With the … button, also a file as the logger wrote it.",
    Kind.LAYER: "Roads, woods, elevation, land cover or any other vector or raster layers, in any CRS.",
    Kind.EXTENT: "The area to map. By default all of the tracks.",
}
_Source = QgsProcessing.SourceType


def options_of(operation: Operation) -> list[Option]:
    """Return the options that a dialog offers."""
    # QGIS names a temporary layer after its parameter, so that must say which step made it.
    title = next((output.title for output in operation.outputs if not output.file), "")
    return [
        replace(option, label=title) if option.kind is Kind.OUTPUT_FILE and title else option
        for option in operation.options
        if option.name not in COMMAND_LINE_ONLY
    ]


def name_of(option: Option) -> str:
    """Return the name of an option's parameter."""
    return {"tracks": INPUT, "out": OUTPUT}.get(option.name, option.name.upper())


def help_of(option: Option, operation: Operation) -> str:
    """Return an option's help, as it applies in a dialog."""
    several = " Separate several with commas." if option.many and _is_typed(option) else ""
    text = _PICKER_HELP.get(option.kind) or in_dialog_words(option.help, operation) + several
    if option.inherited:
        usual = ("yes" if option.default else "no") if option.kind is Kind.SWITCH else option.default
        text += f" If left empty: as in the earlier step or the saved model, or else {usual}."
    return text


def definitions(option: Option, operation: Operation, has_fields: bool) -> list[Any]:
    """Return an option's parameter, and a tick box for each keyword that its picker cannot hold."""
    parameter = _definition(_starting_empty(option) if option.inherited else option, has_fields)
    parameter.setHelp(help_of(option, operation))
    switches = [
        QgsProcessingParameterBoolean(name, f"{option.label} is “{keyword}”", False)
        for name, keyword in keyword_switches(option).items()
    ]
    for switch in switches:
        switch.setHelp(parameter.help())
    return [advanced(parameter) if option.advanced else parameter, *map(advanced, switches)]


def advanced(parameter: Any) -> Any:
    """Move a parameter under Advanced Parameters."""
    parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    return parameter


def keyword_switches(option: Option) -> dict[str, str]:
    """Return the keyword behind each tick box that goes with an option, by the name of its parameter."""
    if option.kind in (Kind.CHOICE, Kind.COUNT_OR_AUTO) or _is_typed(option):
        return {}
    keywords = ("none",) if option.name == "time" else option.choices
    return {f"{name_of(option)}_{keyword.upper()}": keyword for keyword in keywords}


def _starting_empty(option: Option) -> Option:
    """A default on show could not be told from a choice, and one of the two would have to be ignored."""
    if option.kind is Kind.SWITCH:  # a tick box cannot be empty
        option = replace(option, kind=Kind.CHOICE, choices=("yes", "no"))
    return replace(option, default=None)


def _is_typed(option: Option) -> bool:
    """Say whether an option needs a text box: no picker holds several numbers, or a column yet to be made."""
    if option.kind is Kind.COLUMN:
        return bool(option.choices or option.default)
    return option.kind is Kind.TEXT or (option.many and option.kind not in (*LAYER_KINDS, Kind.CHOICE))


def _definition(option: Option, has_fields: bool) -> Any:
    kind, default = option.kind, option.default or None
    named = (name_of(option), option.label)
    optional = not option.required and option.default in (None, ())
    if _is_typed(option) or (kind is Kind.COLUMN and not has_fields):
        text = ",".join(map(str, default)) if option.many and default else default
        return QgsProcessingParameterString(*named, text, optional=not option.required)
    if kind is Kind.SECONDS:  # QGIS's duration box cannot be left empty
        label = f"{option.label} (such as 30s, 15min or 6h)"
        return QgsProcessingParameterString(name_of(option), label, option.default, optional=optional)
    if kind is Kind.TRACKS:
        types = [_Source.TypeVectorPoint, _Source.TypeVectorLine, _Source.TypeVector]
        return QgsProcessingParameterFeatureSource(*named, types, optional=optional)
    if kind is Kind.LAYER:
        if option.many:
            return QgsProcessingParameterMultipleLayers(*named, _Source.TypeMapLayer, optional=optional)
        return QgsProcessingParameterMapLayer(*named, optional=optional)
    if kind is Kind.COLUMN:
        return QgsProcessingParameterField(*named, None, INPUT, allowMultiple=option.many, optional=optional)
    if kind is Kind.CHOICE:
        chosen = list(default) if option.many and default else default
        return QgsProcessingParameterEnum(*named, option.choices, option.many, chosen, optional, True)
    if kind is Kind.COUNT_OR_AUTO:  # each count is its own index, so that scripts can pass the number
        counts = ["automatic", *map(str, range(1, int(option.maximum or 100) + 1))]
        return QgsProcessingParameterEnum(*named, counts, defaultValue=0 if default == "auto" else default)
    if kind is Kind.SWITCH:
        return QgsProcessingParameterBoolean(*named, bool(default))
    if kind is Kind.FOLDER:
        return QgsProcessingParameterFile(
            *named, QgsProcessingParameterFile.Behavior.Folder, optional=optional
        )
    if kind is Kind.FILE:
        return QgsProcessingParameterFile(*named, optional=optional, fileFilter=_file_filter(option))
    if kind is Kind.OUTPUT_FOLDER:
        return QgsProcessingParameterFolderDestination(
            *named, optional=optional, createByDefault=not optional
        )
    if kind is Kind.OUTPUT_FILE:
        return _destination(option, optional)
    pickers = {
        Kind.CRS: QgsProcessingParameterCrs,
        Kind.POINT: QgsProcessingParameterPoint,
        Kind.EXTENT: QgsProcessingParameterExtent,
    }
    return pickers[kind](*named, optional=optional) if kind in pickers else _number(option, optional)


def _file_filter(option: Option) -> str:
    patterns = " ".join(f"*{suffix}" for suffix in option.suffixes) or "*"
    return f"{option.label} ({patterns})"


def _destination(option: Option, optional: bool) -> Any:
    named = (name_of(option), option.label)
    if ".gpkg" in option.suffixes:
        return QgsProcessingParameterVectorDestination(*named, _Source.TypeVectorPoint, optional=optional)
    if ".tif" in option.suffixes:
        return QgsProcessingParameterRasterDestination(*named, optional=optional)
    return QgsProcessingParameterFileDestination(*named, _file_filter(option), optional=optional)


def _number(option: Option, optional: bool) -> Any:
    named = (name_of(option), option.label)
    if option.kind is Kind.METRES:
        parameter = QgsProcessingParameterDistance(*named, option.default, optional=optional)
        parameter.setDefaultUnit(QgsUnitTypes.DistanceUnit.DistanceMeters)
    else:
        types = QgsProcessingParameterNumber.Type
        number_type = {Kind.INTEGER: types.Integer, Kind.NUMBER: types.Double}[option.kind]
        parameter = QgsProcessingParameterNumber(*named, number_type, option.default, optional)
    if option.minimum is not None:
        parameter.setMinimum(option.minimum)
    if option.maximum is not None:
        parameter.setMaximum(option.maximum)
    return parameter
