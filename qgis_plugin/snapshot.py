"""What QGIS shows of a layer at one moment, in a form that another thread may read or export."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsPoint,
    QgsRasterBlockFeedback,
    QgsRasterFileWriter,
    QgsRasterPipe,
    QgsVectorFileWriter,
    QgsVectorLayerFeatureSource,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QDate, QDateTime, Qt, QTime, QVariant

from .child import Failure, Stopped

_BATCH = 500  # small enough to stay in the processor's cache
_FEW = 50_000  # features that can be sorted in memory at once
_NO_ROOM = "Check that the disk with the temporary folder has room."


class Snapshot:
    """A layer's features, and how they differ from those that are stored."""

    def __init__(self, layer: Any, definition: Any) -> None:
        self.source, self.count = QgsVectorLayerFeatureSource(layer), layer.featureCount()
        self.where = layer.subsetString()
        self.selected = layer.selectedFeatureIds() if definition and definition.selectedFeaturesOnly else None
        if self.selected == []:
            raise Failure(f"Nothing is selected in {layer.name()}. Untick “Selected features only”.")
        self.limit = definition.featureLimit if definition else -1
        self.expression = getattr(definition, "filterExpression", "")  # since QGIS 3.32
        self.expression_context = layer.createExpressionContext()
        self._note_fields(layer)
        self._note_edits(layer)
        narrowed = self.where or self.selected or self.limit >= 0 or self.expression
        self.is_as_stored = not (narrowed or self.computed or layer.isModified())

    def _note_fields(self, layer: Any) -> None:
        fields = layer.fields()
        # A GeoPackage's key is not one of its columns to the engine, and new features have none yet.
        keys = layer.primaryKeyAttributes() if layer.providerType() == "ogr" else []
        self.fields = fields
        self.kept = [index for index in range(fields.count()) if index not in keys]
        stored = QgsFields.FieldOrigin.OriginProvider
        self.computed = [index for index in self.kept if fields.fieldOrigin(index) != stored]
        self.renamed = any(
            fields[index].name() != layer.dataProvider().fields()[fields.fieldOriginIndex(index)].name()
            for index in self.kept
            if index not in self.computed
        )

    def _note_edits(self, layer: Any) -> None:
        edits = layer.editBuffer()
        self.deleted = list(edits.deletedFeatureIds()) if edits else []
        self.added = sorted(edits.addedFeatures(), reverse=True) if edits else []  # ids count down from -1
        self.moved = list(edits.changedGeometries()) if edits else []
        self.changed: dict[int, list[int]] = {}
        for feature_id, values in edits.changedAttributeValues().items() if edits else ():
            for index in values:
                self.changed.setdefault(index, []).append(feature_id)

    def chosen_ids(self, feedback: Any) -> list[int] | None:
        """Return the features that the selection, expression and limit leave, or None for all."""
        if not self.expression and self.limit < 0:
            return self.selected
        request = QgsFeatureRequest().setExpressionContext(self.expression_context)
        if self.expression:
            request.setFilterExpression(self.expression)
        selected = set(self.selected or ())
        ids = (number for number in self.ids(request, feedback) if not selected or number in selected)
        return list(islice(ids, self.limit if self.limit >= 0 else None))

    def ids(self, request: Any, feedback: Any) -> Iterator[int]:
        batches = _in_batches(self.source.getFeatures(request), self.count, feedback)
        return (feature.id() for feature in chain.from_iterable(batches))

    def batches(self, ids: list[int] | None, feedback: Any) -> Iterator[list[Any]]:
        """Yield features in the layer's order, new ones last. Order settles fixes that share a time."""
        return _in_batches(self._in_order(ids), self.count if ids is None else len(ids), feedback)

    def _in_order(self, ids: list[int] | None) -> Iterator[Any]:
        if ids is None and not self.added:
            return self.source.getFeatures()
        if ids is not None and len(ids) <= _FEW:
            return iter(self._sorted(ids))
        wanted, added = set(ids or ()), set(self.added)
        stored = (
            feature
            for feature in self.source.getFeatures()
            if (ids is None or feature.id() in wanted) and feature.id() not in added
        )
        return chain(stored, self._sorted(list(added if ids is None else added & wanted)))

    def _sorted(self, ids: list[int]) -> list[Any]:
        features = self.source.getFeatures(QgsFeatureRequest().setFilterFids(ids))
        return sorted(features, key=lambda feature: (feature.id() < 0, abs(feature.id())))

    def unstored_cells(self, ids: list[int] | None, feedback: Any) -> dict[str, list[list[Any]]]:
        """Return, for each field, the ids of the features whose value is not stored, and those values."""
        cells = self._cells(self.computed, ids if ids is not None and len(ids) <= _FEW else None, feedback)
        for index in set(self.kept) - set(self.computed):
            cells |= self._cells([index], self.added + self.changed.get(index, []), feedback)
        return {self.fields[index].name(): cells[index] for index in self.kept}

    def _cells(self, indices: list[int], ids: list[int] | None, feedback: Any) -> dict[int, list[list[Any]]]:
        request = QgsFeatureRequest().setSubsetOfAttributes(indices)
        request.setFlags(request.flags() | QgsFeatureRequest.Flag.NoGeometry)
        if ids is not None:
            request.setFilterFids(ids)
        found: list[int] = []
        columns: dict[int, list[Any]] = {index: [] for index in indices}
        features, feature = self.source.getFeatures(request), QgsFeature()
        while indices and features.nextFeature(feature):  # a quarter quicker than a new feature each time
            found.append(feature.id())
            for index in indices:
                columns[index].append(feature[index])
            if len(found) % _BATCH == 0:
                _report(len(found), self.count, feedback)
        return {index: [found, list(map(_plain, values))] for index, values in columns.items()}

    def unstored_geometries(self) -> list[list[Any]]:
        """Return the ids of the new and the moved features, and their well-known binary in hexadecimal."""
        drawn = self._sorted(self.added + self.moved)
        return [[one.id() for one in drawn], [bytes(one.geometry().asWkb()).hex() for one in drawn]]


def _in_batches(features: Iterator[Any], count: int, feedback: Any) -> Iterator[list[Any]]:
    done = 0
    while batch := list(islice(features, _BATCH)):
        done += len(batch)
        _report(done, count, feedback)
        yield batch


def _report(done: int, count: int, feedback: Any) -> None:
    if feedback.isCanceled():
        raise Stopped
    feedback.setProgress(100 * done / max(count, done))


def _plain(value: Any) -> Any:
    """Return an attribute as a JSON value."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, QDate):
        return value.toString(Qt.DateFormat.ISODate) or None
    if isinstance(value, (QDateTime, QTime)):
        return value.toString(Qt.DateFormat.ISODateWithMs) or None
    return None if isinstance(value, QVariant) else str(value)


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


def label_raster(address: str, crs: Any, path: Path) -> str:
    """Write a virtual raster that gives a stack a CRS, and so spares copying it. Return the file's path."""
    from osgeo import gdal

    gdal.Translate(str(path), address, format="VRT", outputSRS=crs.toWkt() or None)
    return str(path)


def _copy_dates(address: str, path: Path) -> None:
    """QGIS writes only the cells, and a stack's dates are in the descriptions and the metadata."""
    from osgeo import gdal

    original, copy = gdal.Open(address), gdal.Open(str(path), gdal.GA_Update)
    copy.SetMetadata({key: text for key, text in original.GetMetadata().items() if "#" in key})
    for number in range(1, copy.RasterCount + 1):
        band, own = copy.GetRasterBand(number), original.GetRasterBand(number)
        band.SetDescription(own.GetDescription())
        band.SetMetadata(own.GetMetadata())
        band.SetUnitType(own.GetUnitType())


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
    if provider.bandCount() > 1:
        _copy_dates(provider.dataSourceUri(), path)
    return str(path)
