"""Puts results on the map: named, grouped and in order. Lets go of them while a rerun replaces their files.

Their styles are those that the engine saved with the files.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from qgis import utils
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsDataProvider,
    QgsLayerTreeLayer,
    QgsProcessingContext,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingUtils,
    QgsReadWriteContext,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal, pyqtSlot
from qgis.PyQt.QtXml import QDomDocument

from . import layouts
from .captions import is_on_earth
from .child import Failure, Stopped
from .outputs import MapLayer, file_of

_RESULT = "geoengine/result"
_FOLDER = "geoengine/folder"
_SPECK = 0.05  # of the view
# QGIS keeps only the C++ half of a post-processor, and would call it after Python had dropped the other.
_waiting: set[Any] = set()


def title_of_run(algorithm: str, out: Path) -> str:
    """Return what a run's group of layers and its report are called."""
    return algorithm + ("" if Path(QgsProcessingUtils.tempFolder()) in out.parents else f" ({out.name})")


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


def folders_loaded(project: Any, title: str) -> list[Path]:
    """Return the results folders that one algorithm has put on the map."""
    keys = (str(group.customProperty(_FOLDER)) for group in project.layerTreeRoot().findGroups())
    return [Path(key.partition(") in ")[2]) for key in keys if key.startswith(f"{title} (")]


@contextmanager
def released(project: Any, files: Callable[[], set[Path]], feedback: Any) -> Iterator[None]:
    """Close the project's layers of some files, and reopen them afterwards: Windows replaces no open file.

    The layers keep their place, style and layouts, so a run that fails leaves the project as it was.
    """
    sources: dict[str, str] = {}

    def release() -> None:
        targets = files()
        layers = [
            layer for layer in project.mapLayers().values() if layer.isValid() and file_of(layer) in targets
        ]
        for layer in layers:
            if layer.isModified():
                raise Failure(
                    f"The layer {layer.name()} has unsaved edits, and this run would replace its file. Choose "
                    "another output, or discard the edits, or export the layer and remove it."
                )
        for layer in layers:
            sources[layer.id()] = layer.source()
            _close(layer, project)

    def reopen() -> None:
        for key, source in sources.items():
            if (layer := project.mapLayer(key)) is not None:
                _point_at(layer, source)
                layer.setOriginalXmlProperties("")
                layouts.refresh(project, layer)

    if project is None or not project.count():
        yield
        return
    releasing = _MAIN_THREAD.submit(release)
    try:
        while not wait([releasing], timeout=0.05).done:
            if feedback.isCanceled():
                raise Stopped
        releasing.result()
        yield
    finally:
        _MAIN_THREAD.submit(reopen)


def _close(layer: Any, project: Any) -> None:
    if layer.isEditable():
        layer.rollBack()
    # QGIS saves this in place of a layer with no file, should the user save the project meanwhile.
    document, context = QDomDocument(), QgsReadWriteContext()
    context.setPathResolver(project.pathResolver())
    document.appendChild(element := document.createElement("maplayer"))
    layer.writeLayerXml(element, document, context)
    _point_at(layer, str(file_of(layer) / "being replaced"))
    layer.setOriginalXmlProperties(document.toString())


def _point_at(layer: Any, source: str) -> None:
    options = QgsDataProvider.ProviderOptions()
    options.transformContext = layer.transformContext()
    layer.setDataSource(source, layer.name(), layer.providerType(), options)


class _MainThread(QObject):
    """Calls functions, in order, on the thread that owns the layers. On that thread it calls them at once."""

    asked = pyqtSignal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self.moveToThread(QgsApplication.instance().thread())
        self.asked.connect(self._call)

    def submit(self, function: Callable[[], None]) -> Future[None]:
        future: Future[None] = Future()
        self.asked.emit(function, future)
        return future

    @pyqtSlot(object, object)
    def _call(self, function: Callable[[], None], future: Future[None]) -> None:
        try:
            function()
            future.set_result(None)
        except Exception as error:
            future.set_exception(error)


_MAIN_THREAD = _MainThread()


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
        _point_at(layer, layer.source())
        _restyle(layer, context.project())  # Processing skips it


def restyle_states(project: Any, files: list[str]) -> None:
    """Give the layers that show the states in some files their saved styles again."""
    paths = {Path(file).resolve() for file in files}

    def restyle() -> None:
        for layer in project.mapLayers().values():
            has_states = layer.providerType() != "ogr" or {"state", "to_state"} & set(layer.fields().names())
            if layer.isValid() and file_of(layer) in paths and has_states:
                _restyle(layer, project)

    if project is not None and project.count():
        _MAIN_THREAD.submit(restyle)


def _restyle(layer: Any, project: Any) -> None:
    layer.styleManager().reset()
    layer.loadDefaultStyle()
    _add_other_styles(layer)
    if (node := project.layerTreeRoot().findLayer(layer)) is not None and node.isVisible():
        node.setExpanded(False)  # the view has folded the legend, which the node does not know
        node.setExpanded(True)
    layouts.refresh(project, layer)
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
            group.setExpanded(False)  # the view may have folded it, which the node does not know
            group.setExpanded(True)
            shown = [one.layer() for one in group.findLayers() if is_result(one) and one.isVisible()]
            if shown and utils.iface is not None:
                utils.iface.setActiveLayer(shown[0])
                _bring_into_view(shown[0], self.project)


def _bring_into_view(layer: Any, project: Any) -> None:
    """Go to a result that is out of sight or a mere speck. Any other view is the user's choice."""
    canvas = utils.iface.mapCanvas()

    def extent_in(crs: Any) -> Any:
        return QgsCoordinateTransform(layer.crs(), crs, project).transformBoundingBox(layer.extent())

    try:
        extent, view = extent_in(project.crs()), canvas.extent()
        is_speck = extent.width() < _SPECK * view.width() and extent.height() < _SPECK * view.height()
        if extent.intersects(view) and not is_speck:
            return
        meant_for = project.crs().bounds()  # empty if unknown
        is_distorted = is_on_earth(layer.crs()) and not (
            meant_for.isEmpty() or meant_for.intersects(extent_in(QgsCoordinateReferenceSystem("EPSG:4326")))
        )
    except QgsCsException:
        is_distorted = True
    if is_distorted:  # as on the grid of an earlier study, in another part of the world
        project.setCrs(layer.crs())
        extent = layer.extent()
    canvas.setExtent(extent.buffered(0.03 * max(extent.width(), extent.height())))
    canvas.refresh()


def _add_other_styles(layer: Any) -> None:
    """Offer the style of each state under Styles in the layer's menu. QGIS reads only the first by itself."""
    style_file = Path(layer.styleURI())
    if layer.providerType() == "gdal" and style_file.is_file():
        document = QDomDocument()
        document.setContent(style_file.read_bytes())
        styles = document.documentElement().firstChildElement("map-layer-style-manager")
        if not styles.isNull():
            layer.styleManager().readXml(styles)
