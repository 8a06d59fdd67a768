"""Layers in the states that users leave them in, and what the plugin hands over for each."""

from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsGeometry,
    QgsMeshLayer,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsRasterRange,
    QgsVectorLayer,
    QgsVectorLayerJoinInfo,
)
from qgis.PyQt.QtCore import QDate, QDateTime, Qt, QTime, QUrl, QVariant


def opened(path, provider="ogr", query="type=csv&xField=lon&yField=lat&crs=EPSG:4326"):
    """Add a file to the project, through a provider or as a copy in memory."""
    if provider == "delimitedtext":
        url = bytes(QUrl.fromLocalFile(path).toEncoded()).decode()
        layer = QgsVectorLayer(f"{url}?{query}", "fixes", provider)
    elif provider == "spatialite":
        layer = QgsVectorLayer(f"dbname='{path}' table=\"fixes\" (geometry)", "fixes", provider)
    else:
        layer = QgsVectorLayer(path, "fixes")
    if provider == "memory":
        layer = layer.materialize(QgsFeatureRequest())
    assert layer.isValid()
    return QgsProject.instance().addMapLayer(layer)


def changed(layer, changes):
    """Change a layer as a user would, and return it as the value of a parameter."""

    def where(expression):
        return list(layer.getFeatures(expression))

    if "filter" in changes:
        assert layer.setSubsetString(changes["filter"])
    if "crs" in changes:
        layer.setCrs(QgsCoordinateReferenceSystem(changes["crs"]))
    if changes.keys() & {"delete", "set", "move", "add", "rename"}:
        assert layer.startEditing()
    if "delete" in changes:
        layer.deleteFeatures([feature.id() for feature in where(changes["delete"])])
    if "set" in changes:
        expression, name, value = changes["set"]
        for feature in where(expression):
            layer.changeAttributeValue(feature.id(), layer.fields().indexOf(name), value)
    if "move" in changes:
        layer.changeGeometry(where(changes["move"][0])[0].id(), QgsGeometry.fromWkt(changes["move"][1]))
    for wkt, values in changes.get("add", ()):
        feature = QgsFeature(layer.fields())
        feature.setGeometry(QgsGeometry.fromWkt(wkt))
        for name, value in values.items():
            is_time = layer.fields().field(name).isDateOrTime()
            feature[name] = QDateTime.fromString(value, Qt.ISODate) if is_time else value
        assert layer.addFeature(feature)
    if "rename" in changes:
        assert layer.renameAttribute(layer.fields().indexOf(changes["rename"][0]), changes["rename"][1])
    if "virtual" in changes:
        layer.addExpressionField(changes["virtual"][1], QgsField(changes["virtual"][0], QVariant.Double))
    if "join" in changes:
        join = QgsVectorLayerJoinInfo()
        join.setJoinLayer(opened(changes["join"]))
        join.setJoinFieldName("track")
        join.setTargetFieldName("track")
        join.setPrefix("")
        join.setUsingMemoryCache(True)
        assert layer.addJoin(join)
    if "select" in changes:
        layer.selectByExpression(changes["select"])
    return QgsProcessingFeatureSourceDefinition(layer.id(), "select" in changes, changes.get("limit", -1))


def _delivered(value, scratch, is_tracks=True):
    from geoengine_tracks import handover  # one test starts without the plugin

    context = QgsProcessingContext()
    context.setProject(QgsProject.instance())
    source = handover.source_of(value, context, is_tracks)
    return [source.deliver(Path(scratch), QgsProcessingFeedback()), source.options]


def hand_over(path, provider, changes, scratch, *query):
    return _delivered(changed(opened(path, provider, *query), changes), scratch)


def hand_over_zoned_times(scratch):
    """Hand over three fixes a second apart, across the end of summer time, and one with no position."""
    layer = QgsVectorLayer("Point?crs=EPSG:4326&field=time:datetime&field=day:date", "gull 7", "memory")
    clock = [(QTime(1, 59, 59, 500), 3600), (QTime(1, 0, 0, 500), 0), (QTime(6, 30, 1, 500), 19800)]
    for number, (time, offset) in enumerate([*clock, (QTime(1, 0, 2, 500), 0)]):
        feature = QgsFeature(layer.fields())
        day = QDate(2024, 10, 27)
        feature.setAttributes([QDateTime(day, time, Qt.OffsetFromUTC, offset), day])
        if number < len(clock):
            feature.setGeometry(QgsGeometry.fromWkt(f"Point (-1.3 51.700{number})"))
        layer.dataProvider().addFeature(feature)
    return _delivered(layer, scratch)


def hand_over_landscape(path, crs, changes, scratch):
    layer = QgsRasterLayer(path, "../my: hills") if path.endswith(".tif") else QgsVectorLayer(path, "roads")
    QgsProject.instance().addMapLayer(layer)
    if crs:
        layer.setCrs(QgsCoordinateReferenceSystem(crs))
    return _delivered(changed(layer, changes).source, scratch, is_tracks=False)[0]


def hand_over_stack(address, how, scratch):
    """Return what is handed over for a NetCDF file or dated bands, as a user may have opened and changed it."""
    layer = QgsMeshLayer(address, "sst", "mdal") if how == "mesh" else QgsRasterLayer(address, "sst")
    QgsProject.instance().addMapLayer(layer)
    if how in ("crs", "nodata"):
        layer.setCrs(QgsCoordinateReferenceSystem("EPSG:4326" if address.endswith(".nc") else "EPSG:4148"))
    if how == "nodata":
        layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(-5, -1)])
    return _delivered(layer, scratch, is_tracks=False)[0]


def hand_over_project_layer(path, name, scratch):
    """Return the file behind each layer of a project that opens, and what is handed over for one."""
    assert QgsProject.instance().read(path)
    layers = [layer for layer in QgsProject.instance().mapLayers().values() if layer.isValid()]
    files = {layer.name(): layer.source().removeprefix("/vsigzip/").split("|")[0] for layer in layers}
    return files, _delivered(name, scratch)
