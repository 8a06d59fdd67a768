"""The Processing algorithm that sets up the engine."""

from __future__ import annotations

from html import escape
from typing import Any

from qgis.core import QgsProcessingAlgorithm, QgsProcessingOutputFile, QgsProcessingParameterFile

from . import installing, settings
from .parameters import advanced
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
            "That takes a few minutes, an internet connection and 1 GB of disk.\n"
            f"Everything goes into {escape(str(settings.engine().home))}. QGIS itself is not changed, and "
            "deleting that folder undoes the set-up.\n"
            "If it fails or you cancel it, run it again."
        )

    def initAlgorithm(self, configuration: Any = None) -> None:
        python = QgsProcessingParameterFile("PYTHON", "Python to build on", optional=True)
        python.setHelp("Found by itself, unless yours is in an unusual place. It is not changed.")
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
