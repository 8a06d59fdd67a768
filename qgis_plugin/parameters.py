"""Turns declared options into Processing parameters."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterColor,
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
    QgsProcessingParameterVectorLayer,
    QgsUnitTypes,
)
from qgis.PyQt.QtCore import QTimeZone

from .declarations import HOMING, HOMING_COVARIATES, Kind, Operation, Option, Pick
from .wording import COMMAND_LINE_ONLY, in_dialog_words

INPUT, OUTPUT = "INPUT", "OUTPUT"
LAYER_KINDS = (Kind.TRACKS, Kind.LAYER)
_PICKER_HELP = {
    Kind.TRACKS: "A layer or table of GPS fixes. With the … button, also a file as the logger wrote it.",
    Kind.LAYER: "Roads, woods, elevation, land cover or any other vector or raster layers, in any CRS.",
    Kind.EXTENT: "The area to map. By default all of the tracks.",
}
_SHOWN_COLOURS, _MOST_COLOURS = 6, 12
_REGIONS = "Africa America Antarctica Arctic Asia Atlantic Australia Europe Indian Pacific"
_Source = QgsProcessing.SourceType
_Flag = QgsProcessingParameterDefinition.Flag


class _List(QgsProcessingParameterEnum):
    """A list of names. A script or a model may also give text, as on the command line, for the engine to check."""

    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        return isinstance(value, (str, list)) or super().checkValueIsAcceptable(value, context)


class _FileOrFolder(QgsProcessingParameterFile):
    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        return (isinstance(value, str) and bool(value)) or super().checkValueIsAcceptable(value, context)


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
    text = _PICKER_HELP.get(option.kind) or in_dialog_words(option.help, operation)
    if option.many and _is_typed(option):
        text += " Separate several with commas."
    more = [pick.value for pick in list(pickers(option).values())[1:] if pick in (Pick.COLUMNS, Pick.LAYERS)]
    if more and not option.advanced:
        text += f" Choose {' or '.join(more)} under Advanced Parameters."
    if option.inherited:
        usual = ("yes" if option.default else "no") if option.kind is Kind.SWITCH else option.default_text
        text += f" If left empty: as in the earlier step or the saved model, or else {usual}."
    return text


def pickers(option: Option) -> dict[str, Pick | None]:
    """Return the parameters that together say what a text names. The first has the option's name; None is a list."""
    picks = [None] * bool(option.names) + [pick for pick in option.picks if pick is not Pick.COLOURS]
    if picks and option.kind is Kind.COLUMN:
        picks.insert(0, Pick.COLUMNS)
    endings = (f"_{pick.name if pick else 'MEASURE'}" * bool(at) for at, pick in enumerate(picks))
    return {name_of(option) + ending: picks[at] for at, ending in enumerate(endings)}


def colour_pickers(option: Option) -> list[str]:
    """Return the parameter of each state's colour."""
    return [f"COLOUR_{k + 1}" for k in range(_MOST_COLOURS * (Pick.COLOURS in option.picks))]


def layer_of_field(option: Option) -> str:
    """Return the parameter of the layer whose field an option names."""
    return f"{name_of(option)}_LAYER"


def keyword_switches(option: Option) -> dict[str, str]:
    """Return the keyword behind each tick box that goes with an option, by the name of its parameter."""
    if option.kind in (Kind.CHOICE, Kind.COUNT_OR_AUTO, Kind.TEXT) or _is_typed(option):
        return {}
    keywords = ("none",) if option.name == "time" else option.choices
    return {f"{name_of(option)}_{keyword.upper()}": keyword for keyword in keywords}


def definitions(option: Option, operation: Operation, has_fields: bool) -> list[Any]:
    """Return an option's parameter, and those that go with it for what its own picker cannot hold."""
    if pickers(option):
        found = [_picker(option, name, pick) for name, pick in pickers(option).items()]
    else:
        found = [_definition(_starting_empty(option) if option.inherited else option, has_fields)]
    everyday = [] if option.advanced else found[: None if option.required else 1]
    if Pick.FIELD in option.picks:
        found.insert(
            0, QgsProcessingParameterVectorLayer(layer_of_field(option), "Layer with classes", optional=True)
        )
        everyday = found[: 2 * len(everyday)]
    if colours := colour_pickers(option):
        found[0].setFlags(found[0].flags() | _Flag.FlagHidden)
        found += [
            QgsProcessingParameterColor(name, f"Colour of state {k}", None, False, True)
            for k, name in enumerate(colours, start=1)
        ]
        everyday = found[: (1 + _SHOWN_COLOURS) * len(everyday)]
    found += [
        QgsProcessingParameterBoolean(name, f"{option.label} is “{keyword}”", False)
        for name, keyword in keyword_switches(option).items()
    ]
    for parameter in found:
        parameter.setHelp(help_of(option, operation))
        topic = (
            HOMING
            if pickers(option).get(parameter.name()) is Pick.JOURNEY
            else option.topic * option.advanced
        )
        if topic:  # QGIS has no headings within a dialog
            parameter.setDescription(f"{topic}: {parameter.description()}")
    return [parameter if parameter in everyday else advanced(parameter) for parameter in found]


def advanced(parameter: Any) -> Any:
    """Move a parameter under Advanced Parameters."""
    parameter.setFlags(parameter.flags() | _Flag.FlagAdvanced)
    return parameter


def _starting_empty(option: Option) -> Option:
    """A default on show could not be told from a choice, and one of the two would have to be ignored."""
    if option.kind is Kind.SWITCH:  # a tick box cannot be empty
        option = replace(option, kind=Kind.CHOICE, choices=("yes", "no"))
    return replace(option, default=None)


def _is_typed(option: Option) -> bool:
    """Say whether an option needs a text box: no picker holds several numbers, or a column yet to be made."""
    if pickers(option):
        return False
    if option.kind is Kind.COLUMN:
        return bool(option.choices or option.default)
    return option.kind is Kind.TEXT or (
        option.many and option.kind not in (*LAYER_KINDS, Kind.CHOICE, Kind.FILE, Kind.POINT)
    )


def _picker(option: Option, name: str, pick: Pick | None) -> Any:
    label = option.label
    if name != name_of(option) and pick is not Pick.JOURNEY:
        label = f"{label}, from {pick.value}" if pick else "Or a measure of movement"
    if pick in (Pick.COLUMNS, Pick.FIELD):
        parent = INPUT if pick is Pick.COLUMNS else layer_of_field(option)
        return QgsProcessingParameterField(
            name, label, None, parent, allowMultiple=option.many, optional=True
        )
    if pick in (Pick.LAYERS, Pick.RASTERS):
        kind = _Source.TypeRaster if pick is Pick.RASTERS else _Source.TypeMapLayer
        return QgsProcessingParameterMultipleLayers(name, label, kind, optional=True)
    if option.default_text == "auto":
        label += " (automatic if none is chosen)"
    names = _zones() if pick is Pick.ZONE else HOMING_COVARIATES if pick else option.names
    return _List(name, label, names, option.many, None, True, True)


def _zones() -> list[str]:
    zones = (bytes(zone).decode() for zone in QTimeZone.availableTimeZoneIds())
    places = sorted(zone for zone in zones if zone.partition("/")[0] in _REGIONS.split())
    return ["UTC", *(f"UTC{hours:+03}:00" for hours in range(-12, 15) if hours), *places]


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
    if kind is Kind.FOLDER and not option.suffixes:
        return QgsProcessingParameterFile(
            *named, QgsProcessingParameterFile.Behavior.Folder, optional=optional
        )
    if kind is Kind.FOLDER:  # no picker takes both, and a file can stand for its folder
        return _FileOrFolder(*named, optional=optional, fileFilter=_file_filter(option))
    if kind is Kind.FILE:
        return QgsProcessingParameterFile(*named, optional=optional, fileFilter=_file_filter(option))
    if kind is Kind.OUTPUT_FOLDER:
        return QgsProcessingParameterFolderDestination(
            *named, optional=optional, createByDefault=not optional
        )
    if kind is Kind.OUTPUT_FILE:
        return _destination(option, optional)
    on_map = {
        Kind.CRS: QgsProcessingParameterCrs,
        Kind.POINT: QgsProcessingParameterPoint,
        Kind.EXTENT: QgsProcessingParameterExtent,
    }
    return on_map[kind](*named, optional=optional) if kind in on_map else _number(option, optional)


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
