"""Writes layers that the engine cannot read where they are to files that it can."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsPoint,
    QgsRasterBlockFeedback,
    QgsRasterFileWriter,
    QgsRasterPipe,
    QgsVectorFileWriter,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import Qt, QVariant

from .child import Failure, Stopped

_NO_ROOM = "Check that the disk with the temporary folder has room."


def export_features(
    batches: Iterator[list[Any]], fields: Any, kept: list[int], wkb_type: Any, crs: Any, stem: Path
) -> str:
    """Write batches of features with the fields at the indices `kept`, and return the file's path."""
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.layerOptions = ["SPATIAL_INDEX=NO"]
    if QgsWkbTypes.flatType(wkb_type) == QgsWkbTypes.Type.Point:
        options.driverName, path = "FlatGeobuf", f"{stem}.fgb"  # the quickest to write
    else:
        options.driverName, path = "GPKG", f"{stem}.gpkg"
        options.layerOptions += ["FID=exported_row"]
    writer = QgsVectorFileWriter.create(
        path, _exported_fields(fields, kept), wkb_type, crs, QgsCoordinateTransformContext(), options
    )
    dropped = sorted(set(range(fields.count())) - set(kept), reverse=True)
    try:
        written = not writer.hasError()
        while written and (batch := next(batches, None)):
            for index in dropped:
                for feature in batch:
                    feature.deleteAttribute(index)
            if options.driverName == "FlatGeobuf":  # older GDAL would leave out rows with no position
                for feature in filterfalse(QgsFeature.hasGeometry, batch):
                    feature.setGeometry(QgsGeometry(QgsPoint(math.inf, math.inf)))
            written = writer.addFeatures(batch)
        if not written:
            raise Failure(f"Cannot export {stem.name}: {writer.errorMessage()} {_NO_ROOM}")
    finally:
        writer = None  # closes the file
    return path


def _exported_fields(fields: Any, kept: list[int]) -> Any:
    """Dates and times go as ISO text, which keeps their zone. Older QGIS drops it from a date-time field."""
    exported = QgsFields()
    for index in kept:
        field = fields[index]
        keeps_zone = field.type() == QVariant.DateTime and Qgis.QGIS_VERSION_INT >= 34400  # and is quicker
        as_text = field.isDateOrTime() and not keeps_zone
        exported.append(QgsField(field.name(), QVariant.String if as_text else field.type()))
    return exported


def export_raster(provider: Any, crs: Any, path: Path, feedback: Any) -> str:
    """Write a raster's own cells, labelled with a CRS, and return the file's path."""
    pipe = QgsRasterPipe()
    pipe.set(provider)
    progress = QgsRasterBlockFeedback()
    feedback.canceled.connect(progress.cancel, Qt.ConnectionType.DirectConnection)
    size = (provider.xSize(), provider.ySize())
    error = QgsRasterFileWriter(str(path)).writeRaster(
        pipe, *size, provider.extent(), crs, QgsCoordinateTransformContext(), progress
    )
    if feedback.isCanceled():
        raise Stopped
    if error != QgsRasterFileWriter.WriterError.NoError:
        raise Failure(f"Cannot export {path.stem}. {_NO_ROOM}")
    return str(path)
