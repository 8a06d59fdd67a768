"""Hands the engine exactly what QGIS shows of a layer, by the quickest route that keeps it so.

A plain file goes by its path. Of a vector file with a filter, a selection, edits or added fields, only those
differences are sent, since QGIS reads features ten times slower than the engine. Anything else is exported.
"""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from qgis.core import (
    QgsFeatureRequest,
    QgsMapLayer,
    QgsMeshLayer,
    QgsPalettedRasterRenderer,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsVectorLayer,
)

from .child import Failure
from .outputs import is_other_than_fixes, layer_names
from .snapshot import Snapshot, export_features, export_raster, label_raster
from .values import crs_text, is_empty

_SPATIAL_FILES = (".gpkg", ".shp", ".fgb")
# The settings of a delimited-text layer that do not change what its columns and rows are.
_HARMLESS = {
    "crs",
    "geomType",
    "maxFields",
    "detectTypes",
    "trimFields",
    "spatialIndex",
    "subsetIndex",
    "watchFile",
}
_USUAL = {("type", "csv"), ("encoding", "UTF-8")}


def is_path(given: Any, context: Any) -> bool:
    """Say whether a value names files rather than an open layer. QGIS need not be able to read them."""
    if not isinstance(given, str) or QgsProcessingUtils.mapLayerFromString(given, context, False):
        return False
    is_layer_of_file = "|" not in given and os.path.isfile(given.rpartition(":")[0])  # noqa: PTH113
    return os.path.exists(given) or is_layer_of_file or any(glob.iglob(given))  # noqa: PTH110, PTH207


def check_tracks(given: Any, context: Any) -> None:
    """Refuse a result that is not fixes. The engine would take it for tracks that lack something."""
    if isinstance(given, QgsProcessingFeatureSourceDefinition):
        given = given.source.value(context.expressionContext())[0]
    if isinstance(given, str) and not is_path(given, context):
        given = QgsProcessingUtils.mapLayerFromString(given, context)
    if isinstance(given, QgsVectorLayer) and is_other_than_fixes(given):
        raise Failure(
            f"The layer {given.name()} is a result, and does not hold the animals' fixes. As “Tracks”, choose "
            "the original layer or file, or to keep the states of an analysis, its layer Fixes."
        )


def source_of(given: Any, context: Any, is_tracks: bool) -> Source:
    """Return the source for a value of a layer parameter. Call this on the thread that owns the layers."""
    definition = given if isinstance(given, QgsProcessingFeatureSourceDefinition) else None
    if definition or isinstance(given, QgsProcessingOutputLayerDefinition):
        given = given.source if definition else given.sink
    if isinstance(given, QgsProperty):
        given = given.value(context.expressionContext())[0]
    if definition is None and is_path(given, context):
        return Source(given)
    layer = given if isinstance(given, QgsMapLayer) else QgsProcessingUtils.mapLayerFromString(given, context)
    if layer is None or not layer.isValid():
        name = given if layer is None else layer.name()
        raise Failure(f"Cannot open the layer {name}. Check that its file or database is still there.")
    if isinstance(layer, QgsVectorLayer):
        return VectorSource(layer, definition, is_tracks)
    if isinstance(layer, QgsRasterLayer) and layer.providerType() == "gdal" and not is_tracks:
        return RasterSource(layer)
    if isinstance(layer, QgsMeshLayer) and not is_tracks and (grid := _grid_file(layer)):
        return grid  # QGIS opens NetCDF and GRIB as meshes too
    raise Failure(f"The layer {layer.name()} is a picture or a mesh, not data. Choose another layer.")


class Source:
    """Files that the engine reads by itself."""

    def __init__(self, text: str, file: Path | None = None) -> None:
        self.text = text
        self.file = file or Path(text)  # what must not be overwritten
        self.options: dict[str, str] = {}  # how QGIS was told to read it
        self.local = False
        self.legend: dict[float, str] = {}  # the names of its classes on the map

    def deliver(self, scratch: Path, feedback: Any) -> Any:
        """Return what to send to the engine, after writing to the scratch folder if need be."""
        return self.text


def file_name(layer: Any) -> str:
    """Return the layer's name, made safe for a file. The engine names tracks and covariates after it."""
    return re.sub(r"[^\w -]", "_", layer.name())[:60].strip() or "layer"


def _grid_file(layer: Any) -> Source | None:
    """Return the file behind a raster or a mesh, with the one variable that a NetCDF layer may show."""
    within = re.fullmatch(r'(?:\w+:"(.+)")(?::(.+))?', layer.source())
    file, variable = within.groups() if within else (layer.source(), None)
    if (variable and not layer.source().upper().startswith("NETCDF:")) or not Path(file).is_file():
        return None
    return Source(f"{file}:{variable.rpartition('/')[2]}" if variable else file, Path(file))


class RasterSource(Source):
    """A raster layer, which is copied if it is not a plain file or its CRS was overridden."""

    def __init__(self, layer: Any) -> None:
        own = _grid_file(layer)
        super().__init__(*((own.text, own.file) if own else (layer.source(),)))
        self.address, self.name, self.crs = layer.source(), file_name(layer), layer.crs()
        self.is_as_stored = bool(own) and not any(layer.dataProvider().userNoDataValues(1))
        plain = self.is_as_stored and layer.crs() == layer.dataProvider().crs()
        self.provider = None if plain else layer.dataProvider().clone()
        if layer.bandCount() == 1 and isinstance(layer.renderer(), QgsPalettedRasterRenderer):
            classes = layer.renderer().classes()
            self.legend = {one.value: one.label for one in classes if one.label.strip(" -.,0123456789")}

    def deliver(self, scratch: Path, feedback: Any) -> Any:
        if self.provider is None:
            return self.text
        if self.is_as_stored and self.provider.bandCount() > 1:
            return label_raster(self.address, self.crs, scratch / f"{self.name}.vrt")
        return export_raster(self.provider, self.crs, scratch / f"{self.name}.tif", feedback)


class VectorSource(Source):
    """A vector layer, and the routes by which it can reach the engine."""

    def __init__(self, layer: Any, definition: Any, is_tracks: bool) -> None:
        address = _address(layer)
        super().__init__(address.get("path", ""))
        self.name, self.crs, self.wkb_type = file_name(layer), layer.crs(), layer.wkbType()
        self.shown, self.is_tracks = Snapshot(layer, definition), is_tracks
        self.unchanged = self.shown.is_as_stored
        self.local = layer.isSpatial() and not self.crs.ellipsoidAcronym()  # no CRS, or one not on the Earth
        overridden = layer.isSpatial() and self.crs != layer.dataProvider().crs()
        self.layer_name = ""
        self.readable = False  # the engine reads the file as QGIS does
        self.patchable = False  # and can apply differences to it
        self.by_line = False  # or else the lines that are shown can be copied
        # Edits in a transaction are neither in the edit buffer nor yet in the file.
        on_disk = self.file.is_file() and layer.dataProvider().transaction() is None
        provider = layer.providerType() if on_disk else ""
        if provider == "delimitedtext" or (
            provider == "ogr" and self.text.lower().endswith((".csv", ".csv.gz"))
        ):
            if is_tracks:
                self._note_text_file(layer, address)
        elif provider == "ogr":
            self._note_file(layer, address)
        if overridden and is_tracks:
            self.options["input_crs"] = "local" if self.local else crs_text(self.crs)
        elif overridden:
            self.unchanged = False

    def _note_file(self, layer: Any, address: dict[str, Any]) -> None:
        suffix = self.file.suffix.lower()
        if address.keys() - {"path", "layerName", "layerId", "subset", "uniqueGeometryType"}:
            return
        self.readable = suffix in _SPATIAL_FILES and layer.isSpatial()
        is_query = re.search(r"^\s*select\s|--", self.shown.where, re.IGNORECASE)
        self.patchable = self.readable and not (self.shown.renamed or is_query)
        if suffix == ".gpkg" and (self.patchable or self.unchanged):
            self.layer_name = address.get("layerName") or layer_names(self.file)[address.get("layerId", 0)]
            self.text = f"{self.file}:{self.layer_name}"

    def _note_text_file(self, layer: Any, address: dict[str, Any]) -> None:
        if layer.providerType() == "ogr":
            settings = dict(option.partition("=")[::2] for option in address.get("openOptions", ()))
        else:
            settings = dict(parse_qsl(urlsplit(layer.source()).query.replace("+", "%2B")))
        x, y = (
            settings.pop(f"{axis}Field", settings.pop(f"{axis.upper()}_POSSIBLE_NAMES", "")) for axis in "xy"
        )
        plain = all(name in _HARMLESS or (name, value) in _USUAL for name, value in settings.items())
        self.readable = plain and (not layer.isSpatial() or {x, y} <= set(self.shown.fields.names()))
        self.by_line = (
            self.readable and layer.providerType() != "ogr" and not (self.shown.computed or self.unchanged)
        )
        if layer.isSpatial() and (self.by_line or (self.readable and self.unchanged)):
            self.options.update(x=x, y=y)
            if self.crs.isValid():
                self.options["input_crs"] = crs_text(self.crs)

    def deliver(self, scratch: Path, feedback: Any) -> Any:
        if self.readable and self.unchanged:
            return self.text
        feedback.setProgressText(f"Handing over {self.name}")
        ids = self.shown.chosen_ids(feedback)
        if self.patchable:
            return self._differences(ids, scratch, feedback)
        if self.by_line and (copy := self._copy_lines(ids, scratch, feedback)):
            return copy
        batches, fields, kept = self.shown.batches(ids, feedback), self.shown.fields, self.shown.kept
        return export_features(batches, fields, kept, self.wkb_type, self.crs, scratch / self.name)

    def _copy_lines(self, ids: list[int] | None, scratch: Path, feedback: Any) -> str:
        """Copy the header and some rows of a text layer, whose ids are line numbers, unless rows span lines."""
        lines = self.file.read_bytes().splitlines(keepends=True)
        if not lines[0].strip() or any(line.count(b'"') % 2 for line in lines):
            return ""
        if ids is None:
            ids = list(self.shown.ids(QgsFeatureRequest().setNoAttributes(), feedback))
        copy = scratch / self.file.name
        copy.write_bytes(b"".join(lines[number - 1] for number in [1, *sorted(ids)]))
        return str(copy)

    def _differences(self, ids: list[int] | None, scratch: Path, feedback: Any) -> dict[str, Any]:
        """Return the arguments of `geoengine.layer_views.View`."""
        return {
            "path": str(self.file),
            "layer": self.layer_name or None,
            "where": self.shown.where or None,
            "crs": crs_text(self.crs) if self.crs.isValid() else None,
            "chosen": ids,
            "deleted": self.shown.deleted,
            "added": self.shown.added,
            "cells": self.shown.unstored_cells(ids, feedback),
            "geometries": self.shown.unstored_geometries(),
            "is_tracks": self.is_tracks,
            "folder": str(scratch),
        }


def _address(layer: Any) -> dict[str, Any]:
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return {key: value for key, value in parts.items() if not is_empty(value)}
