"""Puts results on the map: named, grouped and in order.

Their styles are those that the engine saved with the files.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsDataProvider,
    QgsLayerTreeLayer,
    QgsProcessingContext,
    QgsProcessingLayerPostProcessorInterface,
)
from qgis.PyQt.QtXml import QDomDocument

from .outputs import MapLayer

_RESULT = "geoengine/result"
_FOLDER = "geoengine/folder"
# QGIS keeps only the C++ half of a post-processor, and would call it after Python had dropped the other.
_waiting: set[Any] = set()


def load_folder(layers: list[MapLayer], out: Path, title: str, context: Any) -> None:
    """Ask QGIS to open a run's layers, as one group."""
    group = _Group(context.project(), title, out, len(layers))
    for rank, layer in enumerate(layers):
        details = QgsProcessingContext.LayerDetails(layer.name, context.project(), "")
        details.forceName = True
        details.setPostProcessor(_Finishing(partial(group.place, rank, layer.subgroup, layer.visible)))
        context.addLayerToLoadOnCompletion(layer.source, details)


def load_file(path: str, context: Any) -> None:
    """Finish a single output, if the user asked QGIS to open it."""
    if context.willLoadLayerOnCompletion(path):
        finishing = _Finishing(partial(_keep_out_of_groups, context.project()))
        context.layerToLoadOnCompletionDetails(path).setPostProcessor(finishing)


def _keep_out_of_groups(project: Any, layer: Any) -> None:
    """QGIS adds a layer where the selection is, which may be among the results of another run."""
    root = project.layerTreeRoot()
    node = root.findLayer(layer)
    if node is not None and any(map(is_result, node.parent().children())):
        root.insertChildNode(0, node.clone())
        node.parent().removeChildNode(node)


def is_result(node: Any) -> bool:
    """Say whether a node of the layer tree came from a results folder."""
    return _RESULT in node.customProperties()


class _Finishing(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, place: Callable[[Any], None]) -> None:
        super().__init__()
        self.place = place
        _waiting.add(self)

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        _waiting.discard(self)
        self.place(layer)
        # If the file that this one replaced was open, QGIS hands back that layer, with its old contents.
        layer.dataProvider().reloadData()
        options = QgsDataProvider.ProviderOptions()
        options.transformContext = context.transformContext()
        layer.setDataSource(layer.source(), layer.name(), layer.providerType(), options)
        layer.styleManager().reset()
        layer.loadDefaultStyle()  # Processing skips it
        _add_other_styles(layer)
        layer.triggerRepaint()


class _Group:
    """The group of one run in the layer tree. It takes over that of an earlier run into the same folder."""

    def __init__(self, project: Any, title: str, folder: Path, size: int) -> None:
        self.project, self.title, self.key, self.size = project, title, f"{title} in {folder}", size
        self.ranks: dict[str, int] = {}  # of the layers placed so far

    def place(self, rank: int, subgroup: str, visible: bool, layer: Any) -> None:
        """Move a layer here from where QGIS put it. Layers arrive in any order."""
        root = self.project.layerTreeRoot()
        group = next((one for one in root.findGroups() if one.customProperty(_FOLDER) == self.key), None)
        if group is None:
            group = root.insertGroup(0, self.title)
            group.setCustomProperty(_FOLDER, self.key)
        parent = group
        if subgroup:
            later = sum(one.name() > subgroup for one in group.findGroups())
            parent = group.findGroup(subgroup) or group.insertGroup(len(group.children()) - later, subgroup)
            parent.setExpanded(False)
        placed, node = root.findLayer(layer), QgsLayerTreeLayer(layer)
        node.setCustomProperty(_RESULT, True)
        node.setItemVisibilityChecked(visible)
        ranks = [self.ranks.get(one.layerId(), rank) if is_result(one) else rank for one in parent.children()]
        parent.insertChildNode(
            max((at + 1 for at, other in enumerate(ranks) if other < rank), default=0), node
        )
        node.setExpanded(visible)
        if placed is not None:
            placed.parent().removeChildNode(placed)
        self.ranks[layer.id()] = rank
        if len(self.ranks) == self.size:
            earlier = {one.layerId() for one in group.findLayers() if is_result(one)} - self.ranks.keys()
            self.project.removeMapLayers(list(earlier))


def _add_other_styles(layer: Any) -> None:
    """Offer the style of each state under Styles in the layer's menu. QGIS reads only the first by itself."""
    style_file = Path(layer.styleURI())
    if layer.providerType() == "gdal" and style_file.is_file():
        document = QDomDocument()
        document.setContent(style_file.read_bytes())
        styles = document.documentElement().firstChildElement("map-layer-style-manager")
        if not styles.isNull():
            layer.styleManager().readXml(styles)
