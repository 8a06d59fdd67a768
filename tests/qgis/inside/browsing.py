"""Panning over a layer and identifying its features on the desktop's own canvas, for the benchmark."""

import time
from statistics import median

from qgis.core import QgsFeatureSource, QgsMapRendererParallelJob, QgsProject, QgsRectangle, QgsVectorLayer
from qgis.gui import QgsMapToolIdentify
from qgis.utils import iface


def browse(source, metres, stops=9):
    """Return whether there is an index, and the median seconds of a pan and an identify in a view so wide."""
    layer, canvas = QgsProject.instance().addMapLayer(QgsVectorLayer(source, "fixes")), iface.mapCanvas()
    canvas.setDestinationCrs(layer.crs())
    canvas.setLayers([layer])
    canvas.freeze()  # so that only the job below draws
    tool, pans, identifies = QgsMapToolIdentify(canvas), [], []
    for stop in range(1, stops + 1):
        point = layer.getFeature(stop * layer.featureCount() // (stops + 1)).geometry().asPoint()
        start = time.perf_counter()
        canvas.setExtent(QgsRectangle.fromCenterAndSize(point, metres, metres / 2))
        _drawn(canvas)
        pans.append(time.perf_counter() - start)
        pixel, start = canvas.getCoordinateTransform().transform(point), time.perf_counter()
        assert tool.identify(round(pixel.x()), round(pixel.y()), [layer], tool.TopDownAll)
        identifies.append(time.perf_counter() - start)
    indexed = layer.hasSpatialIndex() == QgsFeatureSource.SpatialIndexPresent
    QgsProject.instance().removeMapLayer(layer)
    return indexed, median(pans), median(identifies)


def _drawn(canvas):
    job = QgsMapRendererParallelJob(canvas.mapSettings())
    job.start()
    job.waitForFinished()
