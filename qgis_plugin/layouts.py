"""A print layout of one result over the user's layers: map, graticule, legend, scale bar and caption."""

from __future__ import annotations

import math
from itertools import count
from typing import Any

from qgis import utils
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsLayoutExporter,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemMapGrid,
    QgsLayoutItemScaleBar,
    QgsLayoutMeasurement,
    QgsLayoutPoint,
    QgsLayoutRenderContext,
    QgsLayoutSize,
    QgsLayoutUtils,
    QgsLegendRenderer,
    QgsLegendStyle,
    QgsLineSymbol,
    QgsMapLayerLegendUtils,
    QgsPrintLayout,
    QgsRasterLayer,
    QgsRenderContext,
    QgsTextFormat,
    QgsUnitTypes,
)
from qgis.PyQt.QtCore import QCoreApplication, QEvent, QSizeF
from qgis.PyQt.QtGui import QFont

from .captions import caption, is_on_earth, name_of
from .child import Failure

# Lengths on the page are millimetres.
PAPERS = {"A4": (210.0, 297.0), "A3": (297.0, 420.0), "Letter": (215.9, 279.4)}
_MARGIN, _GAP, _TITLE, _LINE, _SCALE_BAR, _LEAST_COLUMN = 12.0, 6.0, 10.0, 3.6, 14.0, 42.0
_RAMP = (5.0, 24.0)
_METRES_IN_DEGREE = 111_200
_LAYER, _WRITTEN = "geoengine/layer", "geoengine/written"


def make(project: Any, result: Any, beneath: list[Any], extent: Any, paper: str, title: str) -> Any:
    """Add a layout to the project, on the result's own grid, and return it. The page turns to suit the extent."""
    layout = QgsPrintLayout(project)
    layout.initializeDefaults()
    title = title or name_of(result)
    names = (f"{title} ({number})" if number > 1 else title for number in count(1))
    layout.setName(next(name for name in names if project.layoutManager().layoutByName(name) is None))
    width, height = sorted(PAPERS[paper], reverse=extent.width() > 0.8 * extent.height())
    layout.pageCollection().page(0).setPageSize(QgsLayoutSize(width, height))

    top, left = _MARGIN + _TITLE, _MARGIN + _GAP
    across, words = width - left - _MARGIN, caption(result, beneath)
    # Two lines to spare, for the breaks between words and for what a rerun may add.
    below = _LINE * (2 + math.ceil(QgsLayoutUtils.textWidthMM(QFont(QFont().family(), 8), words) / across))
    tall = height - top - _GAP - below - _MARGIN
    legend, needed = _legend(layout, [result, *beneath], width / 3, tall - _SCALE_BAR)
    column = max(needed.width(), _LEAST_COLUMN)
    wide = width - left - _GAP - column - _MARGIN
    _place(legend, "legend", left + wide + _GAP, top, column, needed.height())

    frame = QgsLayoutItemMap(layout)
    _place(frame, "map", left, top, wide, tall)
    frame.setCrs(result.crs())
    frame.setLayers([result, *beneath])
    frame.setKeepLayerSet(True)
    frame.zoomToExtent(extent)
    frame.setFrameEnabled(True)
    frame.setFrameStrokeWidth(QgsLayoutMeasurement(0.2))
    layout.setReferenceMap(frame)
    legend.setLinkedMap(frame)
    _add_graticule(frame, project)
    _place(
        _scale_bar(frame, column), "scale bar", left + wide + _GAP, top + tall - _SCALE_BAR + 4, column, 10
    )

    _place(_label(layout, title, 14), "title", left, _MARGIN, across, _TITLE)
    text = _label(layout, words, 8)
    text.setCustomProperty(_LAYER, result.id())
    text.setCustomProperty(_WRITTEN, text.text())
    _place(text, "caption", left, top + tall + _GAP + 2, across, below)
    project.layoutManager().addLayout(layout)
    return layout


def refresh(project: Any, result: Any) -> None:
    """Bring the layouts of a result up to date after a rerun. A caption that the user rewrote is left alone."""
    for layout in project.layoutManager().printLayouts():
        text, frame, legend = map(layout.itemById, ("caption", "map", "legend"))
        if not (text and frame and result.isValid() and text.customProperty(_LAYER) == result.id()):
            continue
        if text.text() == text.customProperty(_WRITTEN):
            text.setText(_literal(caption(result, frame.layers())))
            text.setCustomProperty(_WRITTEN, text.text())
        if legend and (node := legend.model().rootGroup().findLayer(result)):
            _tidy_entry(legend, node)


def export(layout: Any, path: str, dpi: int) -> None:
    """Write the layout as PDF or PNG, by the ending of the path."""
    exporter, is_pdf = QgsLayoutExporter(layout), path.lower().endswith(".pdf")
    settings = exporter.PdfExportSettings() if is_pdf else exporter.ImageExportSettings()
    settings.dpi = dpi
    # The seams between the tiles of a raster would pass for lines of the graticule.
    settings.flags |= QgsLayoutRenderContext.Flag.FlagDisableTiledRasterLayerRenders
    if is_pdf:  # as text rather than outlines, so that a journal can edit it
        settings.textRenderFormat = QgsRenderContext.TextFormatAlwaysText
    outcome = (exporter.exportToPdf if is_pdf else exporter.exportToImage)(path, settings)
    if Qgis.QGIS_VERSION_INT < 32400 and utils.iface is None:
        _close_connections(layout.referenceMap().layers())
    if outcome != QgsLayoutExporter.ExportResult.Success:
        raise Failure(
            f"Cannot write {path}. Close it if it is open, and check that its folder can be written to."
        )


def _close_connections(layers: list[Any]) -> None:
    """qgis_process 3.22 crashes as it ends if a layer of the project still has those that drew it."""
    for layer in layers:
        if layer.providerType() == "ogr":
            layer.dataProvider().reloadData()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def _place(item: Any, name: str, left: float, top: float, width: float, height: float) -> None:
    item.setId(name)
    item.layout().addLayoutItem(item)
    item.attemptResize(QgsLayoutSize(width, height))
    item.attemptMove(QgsLayoutPoint(left, top))


def _lettering(points: float) -> Any:
    lettering = QgsTextFormat()
    lettering.setFont(QFont())
    lettering.setSize(points)
    return lettering


def _letter(item: Any, points: float) -> None:
    if hasattr(item, "setTextFormat"):
        item.setTextFormat(_lettering(points))
    else:  # labels and legends of QGIS 3.22
        item.setFont(QFont(QFont().family(), points))


def _literal(text: str) -> str:
    """A label would run what stands between [% and %]."""
    return text.replace("[%", "[% '[' %]%")


def _label(layout: Any, text: str, points: float) -> Any:
    label = QgsLayoutItemLabel(layout)
    label.setText(_literal(text))
    _letter(label, points)
    return label


def _legend(layout: Any, layers: list[Any], width: float, height: float) -> tuple[Any, Any]:
    """Return the legend and its size. A layer that would not fit is left out, unless it is the result."""
    legend = QgsLayoutItemLegend(layout)
    legend.setAutoUpdateModel(False)
    legend.setBoxSpace(0)
    for part, points in (("Subgroup", 9), ("SymbolLabel", 8)):
        _letter(legend.rstyle(getattr(QgsLegendStyle.Style, part)), points)
    root = legend.model().rootGroup()
    root.removeAllChildren()

    def size() -> Any:
        return QgsLegendRenderer(legend.model(), legend.legendSettings()).minimumSize()

    for layer in (layer for layer in layers if layer.providerType() != "wms"):  # a basemap has no legend
        _tidy_entry(legend, node := root.addLayer(layer))
        if layer is not layers[0] and (size().width() > width or size().height() > height):
            root.removeChildNode(node)
    return legend, size()


def _tidy_entry(legend: Any, node: Any) -> None:
    """Leave out the line that QGIS puts under a raster's name, such as “Band 1 (Gray)”, and give a ramp some length."""
    if isinstance(layer := node.layer(), QgsRasterLayer) and layer.renderer():
        node.setCustomProperty("legend/title-label", name_of(layer))
        node.removeCustomProperty("legend/node-order")
        legend.model().refreshLayerLegend(node)
        bands = {layer.dataProvider().displayBandName(band) for band in layer.renderer().usesBands()}
        entries = legend.model().layerOriginalLegendNodes(node)
        kept = [index for index, entry in enumerate(entries) if entry.data(0) not in bands]
        for index in kept:
            is_ramp = entries[index].inherits("QgsColorRampLegendNode")
            QgsMapLayerLegendUtils.setLegendNodeSymbolSize(
                node, index, QSizeF(*_RAMP) if is_ramp else QSizeF()
            )
        QgsMapLayerLegendUtils.setLegendNodeOrder(node, kept)
        legend.model().refreshLayerLegend(node)


def _round_below(limit: float) -> float:
    """Return the largest of 1, 2, 5, 10, 20 and so on that does not exceed a limit."""
    power = 10.0 ** math.floor(math.log10(limit))
    return max((step * power for step in (2, 5) if step * power <= limit), default=power)


def _add_graticule(frame: Any, project: Any) -> None:
    grid, extent, kinds = QgsLayoutItemMapGrid("Graticule", frame), frame.extent(), QgsLayoutItemMapGrid
    across, up = extent.width(), extent.height()
    if is_on_earth(frame.presetCrs()):  # with none, `crs` would give that of the project
        lonlat = QgsCoordinateReferenceSystem("EPSG:4326")
        latitude = QgsCoordinateTransform(frame.crs(), lonlat, project).transform(extent.center()).y()
        across = min(across / _METRES_IN_DEGREE / math.cos(math.radians(latitude)), 180)
        up /= _METRES_IN_DEGREE
        grid.setCrs(lonlat)
        grid.setAnnotationFormat(kinds.AnnotationFormat.DecimalWithSuffix)
    grid.setIntervalX(_round_below(across / 3))
    grid.setIntervalY(_round_below(up / 3))
    grid.setAnnotationPrecision(
        max(0, -math.floor(math.log10(min(grid.intervalX(), grid.intervalY())) + 1e-9))
    )
    grid.setLineSymbol(QgsLineSymbol.createSimple({"color": "90,90,90,110", "width": "0.1"}))
    grid.setAnnotationEnabled(True)
    grid.setAnnotationTextFormat(_lettering(7))
    sides, modes = kinds.BorderSide, kinds.DisplayMode
    grid.setAnnotationDisplay(modes.LatitudeOnly, sides.Left)
    grid.setAnnotationDisplay(modes.LongitudeOnly, sides.Bottom)
    for side in (sides.Top, sides.Right):
        grid.setAnnotationDisplay(modes.HideAll, side)
    grid.setAnnotationDirection(kinds.AnnotationDirection.Vertical, sides.Left)
    frame.grids().addGrid(grid)
    frame.updateBoundingRect()


def _scale_bar(frame: Any, room: float) -> Any:
    bar = QgsLayoutItemScaleBar(frame.layout())
    bar.setLinkedMap(frame)
    bar.setStyle("Single Box")
    metres = _round_below(0.8 * room * frame.extent().width() / frame.rect().width())
    units = QgsUnitTypes.DistanceUnit
    # Without a place on the Earth, QGIS can only count map units, which are metres.
    bar.setUnits(units.DistanceMeters if is_on_earth(frame.presetCrs()) else units.DistanceUnknownUnit)
    bar.setMapUnitsPerScaleBarUnit(1000 if metres >= 2000 else 1)
    bar.setUnitLabel("km" if metres >= 2000 else "m")
    bar.setNumberOfSegmentsLeft(0)
    bar.setNumberOfSegments(2)
    bar.setUnitsPerSegment(metres / 2)
    bar.setHeight(1.5)
    bar.setLabelBarSpace(1)
    _letter(bar, 8)
    return bar
