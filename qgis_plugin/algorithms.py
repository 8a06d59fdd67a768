"""The Processing algorithm of an operation: a thin adapter between a dialog and the engine."""

from __future__ import annotations

import re
import tempfile
from html import escape
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingException,
    QgsProcessingOutputFile,
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingUtils,
)

from . import guessing, handover, loading, outputs, settings
from .child import Failure
from .declarations import HOMING, Kind, Operation, Option, OptionError, parse_options
from .parameters import (
    INPUT,
    LAYER_KINDS,
    OUTPUT,
    advanced,
    definitions,
    help_of,
    name_of,
    options_of,
    pickers,
)
from .values import PickedLayer, as_list, is_keyword, value_of
from .wording import SCRATCH, in_dialog_words, in_plain_sentences

_LOAD, _MESSAGE = "LOAD_RESULTS", "MESSAGE"
_CHECKED_IN_THE_RUN = (
    *LAYER_KINDS,
    Kind.FOLDER,
    Kind.OUTPUT_FILE,
    Kind.OUTPUT_FOLDER,
    Kind.POINT,
    Kind.EXTENT,
)


def dialog_of(algorithm: Any, parent: Any) -> Any:
    """Return an algorithm's dialog, or None for QGIS's own."""
    try:
        from .dialogs import Dialog  # which needs the desktop
    except ImportError:  # the class that it extends is no promised part of QGIS
        return None
    return Dialog(algorithm, parent)


class OperationAlgorithm(QgsProcessingAlgorithm):
    """Any declared operation."""

    def __init__(self, operation: Operation) -> None:
        super().__init__()
        self.operation = operation
        self.options = options_of(operation)
        self.writes_folder = any(option.kind is Kind.OUTPUT_FOLDER for option in self.options)

    def createInstance(self) -> OperationAlgorithm:
        return type(self)(self.operation)

    def name(self) -> str:
        return self.operation.name

    def displayName(self) -> str:
        return self.operation.title

    def group(self) -> str:
        return self.operation.group

    def groupId(self) -> str:
        return self.group().lower().replace(" ", "")

    def icon(self) -> Any:
        return settings.icon()

    def tags(self) -> list[str]:
        return ["gps", "track", "animal", "movement", "behaviour", "behavior", self.operation.name]

    def shortDescription(self) -> str:
        return self.operation.summary

    def shortHelpString(self) -> str:
        paragraphs = [
            (self.shortDescription(), ""),
            ("", in_dialog_words(self.operation.description, self.operation)),
        ]
        paragraphs += [
            (f"{option.label}.", help_of(option, self.operation))
            for option in self.options
            if not option.advanced and not (name_of(option) == OUTPUT and option.required)
        ]
        paragraphs.append(("", "Rest the pointer on any other setting to see what it does."))
        return "\n".join(f"<b>{escape(lead, False)}</b> {escape(text, False)}" for lead, text in paragraphs)

    def createCustomParametersWidget(self, parent: Any = None) -> Any:
        return dialog_of(self, parent)

    def initAlgorithm(self, configuration: Any = None) -> None:
        has_fields = any(option.kind is Kind.TRACKS for option in self.options)
        parameters = []
        for option in self.options:
            parameters += (own := definitions(option, self.operation, has_fields))
            guessing.preselect(own[0], option, self.operation.name)
        makes_maps = self.operation.name == "batch" or any(output.show for output in self.operation.outputs)
        if self.writes_folder and makes_maps:
            parameters.append(
                advanced(QgsProcessingParameterBoolean(_LOAD, "Open the results on the map", True))
            )
        for parameter in sorted(parameters, key=lambda one: one.description().startswith(HOMING)):
            self.addParameter(parameter)
        for output in outputs.declared(self.operation):
            self.addOutput(outputs.definition(output))
        if not any(name_of(option) == OUTPUT for option in self.options):
            self.addOutput(self._only_output())

    def _only_output(self) -> Any:
        return QgsProcessingOutputString(_MESSAGE, "Findings")

    def checkParameterValues(self, parameters: dict[str, Any], context: Any) -> tuple[bool, str]:
        """Check as QGIS and the engine do. Keywords and files are left to the engine, which reads more kinds."""
        options = {name_of(option): option for option in self.options}
        for parameter in self.parameterDefinitions():
            given, option = parameters.get(parameter.name()), options.get(parameter.name())
            if option and (
                is_keyword(option, given) or pickers(option) or _are_paths(option, given, context)
            ):
                continue
            if given is None and parameter.defaultValue() is not None:
                continue
            if not parameter.checkValueIsAcceptable(given, context):
                problem = "is required" if given is None else f"cannot be {given}"
                return (
                    False,
                    f"“{parameter.description()}” ({parameter.name()}) {problem}. {parameter.help()}",
                )
        try:
            handover.check_tracks(parameters.get(INPUT), context)
            values = {
                option.name: value_of(option, self, parameters, context, False)
                for option in self.options
                if option.kind not in _CHECKED_IN_THE_RUN
            }
            parse_options(self.operation, values, only_given=True)
        except (Failure, OptionError) as problem:
            return False, in_dialog_words(str(problem), self.operation, parameters.values())
        return True, ""

    def prepareAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> bool:
        """Take what is needed from the layers, while still on their thread."""
        self.chosen_python = settings.chosen_python()
        with in_plain_sentences(self.operation):
            layers = {
                o: as_list(parameters.get(name_of(o)))[:] for o in self.options if o.kind in LAYER_KINDS
            }
            landscape = next((given for option, given in layers.items() if option.name == "landscape"), [])
            self.picked = {
                option: _in_landscape(value_of(option, self, parameters, context, False), landscape, context)
                for option in self.options
                if pickers(option)
            }
            self.sources = {
                option: [handover.source_of(one, context, option.kind is Kind.TRACKS) for one in given]
                for option, given in layers.items()
            }
        return True

    def processAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        scratch_folder = tempfile.TemporaryDirectory(prefix=SCRATCH, dir=QgsProcessingUtils.tempFolder())
        with in_plain_sentences(self.operation, parameters.values()), scratch_folder as scratch:
            engine = settings.engine()
            python = engine.interpreter(self.chosen_python)
            values = self.option_values(parameters, context)
            self._protect_inputs(values.get("out"))
            request = {"operation": self.operation.name, "options": values}
            project = context.project()
            with loading.released(project, lambda: self._replaced(values, project), feedback):
                result = engine.call(python, request, feedback, lambda: self._deliver(scratch, feedback))

        lines = [in_dialog_words(line, self.operation, parameters.values()) for line in result["lines"]]
        warnings = [
            in_dialog_words(warning, self.operation, parameters.values()) for warning in result["warnings"]
        ]
        for line in lines:
            # The log is HTML, in which the spaces that line up a table would collapse.
            feedback.pushInfo(re.sub(r"  +", lambda spaces: "\N{NO-BREAK SPACE}" * len(spaces[0]), line))
        for warning in warnings:
            feedback.pushWarning(warning)
        if result["failures"]:
            raise QgsProcessingException(f"{result['failures']} of the jobs failed. The log above says why.")
        if not result["files"]:
            return {_MESSAGE: "\n".join(lines + warnings)}
        out = values.get("out") or str(Path(result["files"][0]).parent)
        found = self._outputs(out, result, parameters, context)
        if feedback.metaObject().className().endswith("BatchFeedback"):
            # The batch dialog of QGIS fails on being given a page. The file is written all the same.
            found = {name: path for name, path in found.items() if not path.endswith(".html")}
        return found

    def option_values(self, parameters: dict[str, Any], context: Any) -> dict[str, Any]:
        """Return the engine's options, but for the layers."""
        tracks = next((found for o, found in self.sources.items() if o.kind is Kind.TRACKS), [])
        values: dict[str, Any] = dict(tracks[0].options) if tracks else {}
        local = any(source.local for source in tracks)
        # The CRS comes first, since it says what the numbers of a point or an extent mean.
        for option in sorted(self.options, key=lambda option: option.kind is not Kind.CRS):
            if option.kind not in LAYER_KINDS:
                value = (
                    self.picked[option]
                    if pickers(option)
                    else value_of(option, self, parameters, context, local)
                )
                if value is not None:
                    values[option.name] = value
                    local = value == "local" if option.name == "input_crs" else local
        landscape = next((found for o, found in self.sources.items() if o.name == "landscape"), [])
        if legends := [
            {"landscape": at, "legend": one.legend} for at, one in enumerate(landscape) if one.legend
        ]:
            values["class_names"] = as_list(values.get("class_names")) + legends
        return values

    def _deliver(self, scratch: str, feedback: Any) -> dict[str, Any]:
        """Return the options that are layers."""
        delivered = {}
        for option, sources in self.sources.items():
            sent = [source.deliver(Path(tempfile.mkdtemp(dir=scratch)), feedback) for source in sources]
            delivered[option.name] = sent if option.many else next(iter(sent), None)
        return delivered

    def _replaced(self, values: dict[str, Any], project: Any) -> set[Path]:
        """Return the files that a run may replace. Only the engine knows the folder that a study file names."""
        places = (
            [Path(out)] if (out := values.get("out")) else loading.folders_loaded(project, self.displayName())
        )
        return {file for place in places for file in outputs.replaced(self.operation, place)}

    def _protect_inputs(self, out: str | None) -> None:
        """The engine never replaces its inputs, but does not know which file a copy came from."""
        targets = {Path(out, output.file).resolve() for output in self.operation.outputs} if out else set()
        for source in (source for sources in self.sources.values() for source in sources):
            if source.file.resolve() in targets:
                raise Failure(f"The results would replace the input {source.file}. Choose another output.")

    def _outputs(
        self, out: str, result: dict[str, Any], parameters: dict[str, Any], context: Any
    ) -> dict[str, Any]:
        path = Path(out).expanduser().absolute()
        sources = outputs.written(self.operation, path, result["files"])
        if not self.writes_folder:
            loading.load_file(out, context)
        elif (
            context.project()
            and self.parameterDefinition(_LOAD)
            and self.parameterAsBoolean(parameters, _LOAD, context)
        ):
            group = loading.title_of_run(self.displayName(), path)
            loading.load_folder(outputs.map_layers(sources, path, result), path, group, context)
        named = {output.name.upper(): source for output, source in sources.items()}
        return {
            OUTPUT: out,
            **{name: source for name, source in named.items() if self.outputDefinition(name)},
        }


def _in_landscape(value: Any, landscape: list[Any], context: Any) -> Any:
    """Refer to each picked layer by its place among the landscape layers, which it joins if need be."""
    if isinstance(value, list):
        return [_in_landscape(one, landscape, context) for one in value]
    if not isinstance(value, PickedLayer):
        return value

    def same(given: Any) -> Any:
        return (
            isinstance(given, str) and QgsProcessingUtils.mapLayerFromString(given, context, False)
        ) or given

    if same(value.given) not in map(same, landscape):
        landscape.append(value.given)
    return {"landscape": list(map(same, landscape)).index(same(value.given)), "suffix": value.suffix}


def _are_paths(option: Option, given: Any, context: Any) -> bool:
    values = as_list(given) if option.kind in LAYER_KINDS else []
    return bool(values) and all(handover.is_path(value, context) for value in values)


class Renaming(OperationAlgorithm):
    """Renaming states, which revises the files behind the layers on the map."""

    def _only_output(self) -> Any:
        return QgsProcessingOutputFile(OUTPUT, "Renamed analysis")

    def _replaced(self, values: dict[str, Any], project: Any) -> set[Path]:
        return outputs.of_analysis(Path(values["analysis"]))

    def _outputs(
        self, out: str, result: dict[str, Any], parameters: dict[str, Any], context: Any
    ) -> dict[str, Any]:
        loading.restyle_states(context.project(), result["files"])
        return {OUTPUT: self.parameterAsString(parameters, "ANALYSIS", context)}


class FolderImport(OperationAlgorithm):
    """Preparing tracks from a folder, which a layer picker cannot hold."""

    def __init__(self, operation: Operation) -> None:
        super().__init__(operation)
        label, help_ = "Folder of logger files", "Every track file in it, and in its subfolders, is read."
        folder = Option(Kind.FOLDER, label, help_, required=True, name="tracks")
        self.options = [folder if option.kind is Kind.TRACKS else option for option in self.options]

    def name(self) -> str:
        return "importfolder"

    def displayName(self) -> str:
        return "Import a folder of logger files"

    def shortDescription(self) -> str:
        return "Read a folder of files, as the loggers wrote them, into one layer that is ready to analyse."
