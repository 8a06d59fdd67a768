"""The Processing algorithms that are not operations of the engine: setting it up, and printing a map."""

from __future__ import annotations

from html import escape
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingOutputFile,
    QgsProcessingOutputString,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
    QgsProject,
    QgsRasterLayer,
)

from . import guessing, installing, layouts, outputs, settings
from .algorithms import dialog_of
from .child import Failure
from .declarations import OPERATIONS
from .loading import is_result
from .parameters import OUTPUT, advanced
from .values import is_empty
from .wording import in_plain_sentences


class SetUp(QgsProcessingAlgorithm):
    """The one explicit action that downloads anything."""

    def createInstance(self) -> SetUp:
        return SetUp()

    def name(self) -> str:
        return "setup"

    def displayName(self) -> str:
        return "Set up engine"

    def icon(self) -> Any:
        return settings.icon()

    def flags(self) -> Any:
        flag = QgsProcessingAlgorithm.Flag
        return (super().flags() | flag.FlagHideFromModeler) & ~flag.FlagSupportsBatch

    def shortHelpString(self) -> str:
        return (
            "<b>Run this once before your first analysis, and again after upgrading the plugin or QGIS.</b>\n"
            "It downloads the scientific libraries that geoengine needs and prepares them for this computer. "
            "If this computer has no suitable Python, it downloads that too. "
            "It takes a few minutes, an internet connection and 1 GB of disk.\n"
            f"Everything goes into {escape(str(settings.engine().home))}. QGIS itself is not changed, and "
            "deleting that folder undoes the set-up.\n"
            "If it fails or you cancel it, run it again."
        )

    def initAlgorithm(self, configuration: Any = None) -> None:
        python = QgsProcessingParameterFile("PYTHON", "Python to build on", optional=True)
        python.setHelp(
            "Leave it empty, and one is found or downloaded. The one that you choose is not changed."
        )
        self.addParameter(advanced(python))
        self.addOutput(QgsProcessingOutputFile("ENGINE_PYTHON", "The engine's Python"))

    def prepareAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> bool:
        self.proxy, self.chosen_python = settings.proxy(), settings.chosen_python()
        return True

    def processAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        base = self.parameterAsFile(parameters, "PYTHON", context)
        with in_plain_sentences():
            python = installing.set_up(settings.engine(), feedback, base, self.proxy)
        feedback.pushInfo("The engine is ready. Next, run Analyse tracks.")
        if self.chosen_python:
            feedback.pushWarning(f"It will not be used while {self.chosen_python} is chosen in the settings.")
        return {"ENGINE_PYTHON": str(python.path)}


class PrintMap(QgsProcessingAlgorithm):
    """Lays out a result for print, and exports it."""

    def createInstance(self) -> PrintMap:
        return PrintMap()

    def name(self) -> str:
        return "layout"

    def displayName(self) -> str:
        return "Make a map to print"

    def group(self) -> str:
        return OPERATIONS["analyse"].group

    def groupId(self) -> str:
        return self.group().lower().replace(" ", "")

    def icon(self) -> Any:
        return settings.icon()

    def flags(self) -> Any:
        return super().flags() | QgsProcessingAlgorithm.Flag.FlagNoThreading  # layouts belong to the project

    def shortHelpString(self) -> str:
        return (
            "<b>Draw a result over your own layers, as a PDF or PNG.</b>\n"
            "The page has a legend, a scale bar, a graticule and a caption that states the method. "
            "Layers look as they do on the map, so style them first.\n"
            "To change the page, open it from Project > Layouts."
        )

    def createCustomParametersWidget(self, parent: Any = None) -> Any:
        return dialog_of(self, parent)

    def initAlgorithm(self, configuration: Any = None) -> None:
        result = QgsProcessingParameterMapLayer("RESULT", "Result to show")
        result.setHelp("Any layer that geoengine made, such as Dominant state (dominant_state.tif).")
        guessing.preselect_result(result)
        any_layer = QgsProcessing.SourceType.TypeMapLayer
        beneath = QgsProcessingParameterMultipleLayers(
            "LAYERS", "Layers beneath it", any_layer, optional=True
        )
        beneath.setHelp("The top one first. If left empty: your own layers that are switched on.")
        extent = QgsProcessingParameterExtent("EXTENT", "Area to show", optional=True)
        extent.setHelp("If left empty: all of the result.")
        title = QgsProcessingParameterString("TITLE", "Title", optional=True)
        title.setHelp("If left empty: the name of the result.")
        paper = QgsProcessingParameterEnum("PAPER", "Paper", list(layouts.PAPERS), False, "A4", False, True)
        whole = QgsProcessingParameterNumber.Type.Integer
        dpi = QgsProcessingParameterNumber("DPI", "Dots per inch", whole, 300, False, 30, 1200)
        file = QgsProcessingParameterFileDestination(OUTPUT, "Map", "PDF (*.pdf);;PNG (*.png)")
        for parameter in (result, beneath, extent, title, paper, advanced(dpi), file):
            self.addParameter(parameter)
        self.addOutput(QgsProcessingOutputString("LAYOUT", "Name of the layout"))

    def processAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        project = context.project() or QgsProject()
        with in_plain_sentences():
            path = self.parameterAsFileOutput(parameters, OUTPUT, context)
            if Path(path).suffix.lower() not in (".pdf", ".png"):
                raise Failure(f"The name of the map must end in .pdf or .png, and {path} does not.")
            result = self.parameterAsLayer(parameters, "RESULT", context)
            if (
                result is None
                or not result.isValid()
                or not result.isSpatial()
                or result.crs().isGeographic()
            ):
                raise Failure("“Result to show” must be a layer that geoengine made, such as Dominant state.")
            extent = self._extent(result, parameters, context)
            beneath = [layer for layer in self._beneath(project, parameters, context) if layer is not result]
            for layer in reversed([result, *beneath]):
                _adopt(layer, project, context)
            title, paper = (self.parameterAsString(parameters, name, context) for name in ("TITLE", "PAPER"))
            layout = layouts.make(project, result, beneath, extent, paper, title)
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            layouts.export(layout, path, self.parameterAsInt(parameters, "DPI", context))
        listed = layout.itemById("legend").model().rootGroup().findLayerIds()
        for layer in beneath:
            if layer.id() not in listed and layer.providerType() != "wms":
                feedback.pushWarning(f"The legend has no room for {layer.name()}. Larger paper may have.")
        if not outputs.record_of(outputs.file_of(result)):
            feedback.pushWarning(
                f"No record of its run lies beside {result.name()}, so the caption has no method."
            )
        return {OUTPUT: path, "LAYOUT": layout.name()}

    def _extent(self, result: Any, parameters: dict[str, Any], context: Any) -> Any:
        if not is_empty(parameters.get("EXTENT")):
            extent = self.parameterAsExtent(parameters, "EXTENT", context, result.crs())
            if extent.isEmpty() or not extent.intersects(result.extent()):
                raise Failure(f"“Area to show” holds no part of {result.name()}.")
            return extent
        if result.extent().isNull():
            raise Failure(f"{result.name()} is empty.")
        whole = result.extent()
        return whole.buffered(0.03 * max(whole.width(), whole.height()) or 1000)  # metres around a lone point

    def _beneath(self, project: Any, parameters: dict[str, Any], context: Any) -> list[Any]:
        if not is_empty(parameters.get("LAYERS")):
            return self.parameterAsLayerList(parameters, "LAYERS", context)
        root = project.layerTreeRoot()
        nodes = (root.findLayer(layer) for layer in root.layerOrder() if layer.isValid())
        return [node.layer() for node in nodes if node and node.isVisible() and not is_result(node)]


def _adopt(layer: Any, project: Any, context: Any) -> None:
    """Add a layer that was given as a file to the project, since a layout can draw no other."""
    if project.mapLayer(layer.id()) is None:
        if context.temporaryLayerStore().mapLayer(layer.id()) is not None:
            context.takeResultLayer(layer.id())
            layer.setName(outputs.title_of(layer))
            _, styled = layer.loadDefaultStyle()  # Processing skips it
            if not styled and isinstance(layer, QgsRasterLayer):
                layer.renderer().setOpacity(0.3)  # from black to white, it would drown the result
        project.addMapLayer(layer)
