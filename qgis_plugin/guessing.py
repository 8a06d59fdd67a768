"""What a dialog shows when it opens. Scripts and models are never given these guesses."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis import utils
from qgis.core import QgsApplication, QgsProject, QgsVectorLayer, QgsWkbTypes
from qgis.PyQt.QtCore import QThread

from .declarations import Kind, Option
from .loading import is_result
from .outputs import record_of


def preselect(parameter: Any, option: Option, operation: str) -> None:
    """Start a picker on the likeliest choice. Optional columns stay empty, for the engine to find."""
    if not _in_dialog():
        return
    if option.kind is Kind.TRACKS and (layer := _likeliest_tracks(operation)):
        parameter.setGuiDefaultValueOverride(layer.id())
    elif option.kind is Kind.COLUMN and option.required:
        parameter.setGuiDefaultValueOverride("entropy")
    elif option.name == "analysis":  # a temporary folder would be hard to find
        parameter.setGuiDefaultValueOverride(_likeliest_analysis())
    elif option.name == "state_names" and operation == "rename" and (analysis := _likeliest_analysis()):
        record = record_of(Path(analysis, "analysis.gpkg") if Path(analysis).is_dir() else Path(analysis))
        names = record.get("names") or [state["name"] for state in record.get("states", ())]
        parameter.setGuiDefaultValueOverride(", ".join(names))


def preselect_result(parameter: Any) -> None:
    """Start a picker on the topmost result that is switched on."""
    nodes = QgsProject.instance().layerTreeRoot().findLayers() if _in_dialog() else []
    if results := sorted(filter(is_result, nodes), key=lambda node: not node.isVisible()):
        parameter.setGuiDefaultValueOverride(results[0].layerId())


def _in_dialog() -> bool:
    return utils.iface is not None and QThread.currentThread() == QgsApplication.instance().thread()


def _point_layers() -> list[Any]:
    """Return the nodes of the layers of points: the active one, and then the rest from the top."""
    points, active = QgsWkbTypes.GeometryType.PointGeometry, utils.iface.activeLayer()
    nodes = [
        node
        for node in QgsProject.instance().layerTreeRoot().findLayers()
        if isinstance(node.layer(), QgsVectorLayer) and node.layer().geometryType() == points
    ]
    return sorted(nodes, key=lambda node: node.layer() is not active)


def _likeliest_tracks(operation: str) -> Any:
    """Results come last, and so do fixes with states where all are needed: they may lack those at rest."""

    def rank(node: Any) -> tuple[bool, bool]:
        has_states = {"p_state1", "fix_status"} <= set(node.layer().fields().names())
        return is_result(node), has_states and operation not in ("rasterise", "drivers")

    node = min(_point_layers(), key=rank, default=None)
    return None if node is None else node.layer()


def _likeliest_analysis() -> str | None:
    """Return the results folder, or else the file, behind a layer of fixes with states."""
    for node in _point_layers():
        file = Path(node.layer().source().partition("|")[0])
        if file.suffix == ".gpkg" and {"state", "p_state1", "segment"} <= set(node.layer().fields().names()):
            return str(file.parent if file.name == "analysis.gpkg" else file)
    return None
