"""Finds what the value of a layer parameter stands for: files, a raster layer or a vector layer."""

from __future__ import annotations

import glob
import os
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsRasterLayer,
    QgsVectorLayer,
)

from .child import Failure
from .sources import RasterSource, Source
from .values import is_empty
from .vector_source import VectorSource


def as_list(given: Any) -> list[Any]:
    return [] if is_empty(given) else given if isinstance(given, list) else [given]


def is_path(given: Any, context: Any) -> bool:
    """Say whether a value names files rather than an open layer. QGIS need not be able to read them."""
    if not isinstance(given, str) or QgsProcessingUtils.mapLayerFromString(given, context, False):
        return False
    is_layer_of_file = "|" not in given and os.path.isfile(given.rpartition(":")[0])  # noqa: PTH113
    return os.path.exists(given) or is_layer_of_file or any(glob.iglob(given))  # noqa: PTH110, PTH207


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
    raise Failure(f"The layer {layer.name()} is a picture or a mesh, not data. Choose another layer.")
