"""What a dialog shows when it opens. Scripts and models are never given these guesses."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis import utils
from qgis.core import QgsApplication, QgsProject, QgsVectorLayer, QgsWkbTypes
from qgis.PyQt.QtCore import QThread

from .declarations import Kind, Option
from .loading import is_result
from .outputs import is_other_than_fixes, record_of

_STARTING_AFRESH = ("analyse", "prepare", "entropy", "states")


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


def _has_states(layer: Any) -> bool:
    return {"state", "p_state1", "segment"} <= set(layer.fields().names())


def _likeliest_tracks(operation: str) -> Any:
    """Return the active layer if it suits, or else the topmost, or None.

    Fixes with states lack those at rest, so they do not suit a fresh start. The later steps prefer them.
    """
    layers = [node.layer() for node in _point_layers() if not is_other_than_fixes(node.layer())]
    if operation in _STARTING_AFRESH:
        layers = [layer for layer in layers if not _has_states(layer)]
    active = utils.iface.activeLayer()
    return min(layers, key=lambda layer: (layer is not active, not _has_states(layer)), default=None)


def _likeliest_analysis() -> str | None:
    """Return the results folder, or else the file, behind a layer of fixes with states."""
    for node in _point_layers():
        file = Path(node.layer().source().partition("|")[0])
        if file.suffix == ".gpkg" and _has_states(node.layer()):
            return str(file.parent if file.name == "analysis.gpkg" else file)
    return None
