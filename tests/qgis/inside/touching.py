"""What users do to results in QGIS, short of changing them and beyond."""

from pathlib import Path

from osgeo import gdal
from qgis.core import (
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
    edit,
)
from qgis.PyQt.QtCore import QSize


def _layer(folder, name):
    return QgsProject.instance().addMapLayer(QgsVectorLayer(f"{folder}/analysis.gpkg|layername={name}", name))


def look(folder):
    """Draw everything, with statistics, a new spatial index and an edit that is taken back. The layers stay open."""
    package = gdal.OpenEx(f"{folder}/analysis.gpkg", gdal.OF_UPDATE | gdal.OF_VECTOR)
    package.ReleaseResultSet(package.ExecuteSQL("SELECT DisableSpatialIndex('fixes', 'geom')"))
    del package  # so that QGIS has an index to make, as in large layers of version 0.2.0
    layers = [_layer(folder, name) for name in ("fixes", "bouts", "tracks")]
    for layer in layers:
        layer.updateExtents(True)
        assert layer.dataProvider().createSpatialIndex()
        assert layer.startEditing() and layer.deleteFeature(1) and layer.rollBack()
    for path in Path(folder).glob("*.tif"):
        layers.append(raster := QgsProject.instance().addMapLayer(QgsRasterLayer(str(path), path.stem)))
        raster.dataProvider().bandStatistics(1)
        gdal.Info(str(path), stats=True)  # as Raster > Information does, which leaves an .aux.xml
    settings = QgsMapSettings()
    settings.setLayers(layers)
    settings.setExtent(layers[0].extent())
    settings.setOutputSize(QSize(100, 100))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()


def close():
    """The project is emptied before every call."""


def correct_state(folder):
    layer = _layer(folder, "fixes")
    with edit(layer):
        assert layer.changeAttributeValue(100, layer.fields().indexOf("state"), 9)
    return layer.getFeature(100)["state"] == 9


def delete_field(folder):
    layer = _layer(folder, "fixes")
    with edit(layer):
        return layer.deleteAttribute(layer.fields().indexOf("segment"))


def save_project(folder):
    return QgsProject.instance().write(f"geopackage:{folder}/analysis.gpkg?projectName=mine")


def save_layer_style(folder):
    return not _layer(folder, "bouts").saveStyleToDatabase("mine", "", True, "")


def save_raster_style(folder):
    return QgsRasterLayer(f"{folder}/states.tif").saveDefaultStyle()[1]
