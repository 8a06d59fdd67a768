"""Registers the provider and its menu with QGIS."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication, QgsProcessingProvider

from . import settings
from .algorithms import FolderImport, OperationAlgorithm, Renaming
from .declarations import OPERATIONS
from .tools import PrintMap, SetUp

_MENU = "&geoengine"


class Provider(QgsProcessingProvider):
    """An algorithm for each declared operation."""

    def id(self) -> str:
        return "geoengine"

    def name(self) -> str:
        return "geoengine"

    def icon(self) -> Any:
        return settings.icon()

    def load(self) -> bool:
        settings.register(self.name())
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        settings.unregister()

    def loadAlgorithms(self) -> None:
        for operation in OPERATIONS.values():
            self.addAlgorithm((Renaming if operation.name == "rename" else OperationAlgorithm)(operation))
        self.addAlgorithm(FolderImport(OPERATIONS["prepare"]))
        self.addAlgorithm(PrintMap())
        self.addAlgorithm(SetUp())

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return ["gpkg"]

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        return [("GTiff", "tif")]  # what QGIS 4 asks instead

    def supportsNonFileBasedOutput(self) -> bool:
        return False


class Plugin:
    """What QGIS starts and stops. Without the desktop, only `initProcessing` is called."""

    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: Provider | None = None
        self.actions: list[Any] = []

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        from qgis.PyQt.QtWidgets import QAction

        self.initProcessing()
        for name in (
            "geoengine:analyse",
            "geoengine:rename",
            "geoengine:layout",
            "geoengine:sample",
            "geoengine:setup",
        ):
            title = QgsApplication.processingRegistry().algorithmById(name).displayName()
            action = QAction(settings.icon(), f"{title}…", self.iface.mainWindow())
            action.triggered.connect(lambda _checked, name=name: self._run(name))
            self.iface.addPluginToMenu(_MENU, action)
            self.actions.append(action)

    def _run(self, name: str) -> None:
        """Show a dialog until it is closed, and then open the project that it wrote, if any."""
        from processing import execAlgorithmDialog

        if project := execAlgorithmDialog(name).get("PROJECT"):
            self.iface.addProject(project)  # offers to save the open one

    def unload(self) -> None:
        for action in self.actions:
            self.iface.removePluginMenu(_MENU, action)
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
        self.provider, self.actions = None, []
