"""What a user sees on opening a dialog, and when results arrive."""

import time

import processing
from layers import opened
from pictures import press_run, shoot
from processing.core.ProcessingResults import resultsList
from qgis.core import QgsCoordinateTransform, QgsProject, QgsVectorLayer
from qgis.PyQt.QtWidgets import QAbstractButton, QScrollArea
from qgis.utils import iface
from running import wait


def settle():
    until = time.monotonic() + 0.5
    wait(lambda: time.monotonic() > until)


def out_of_sight(name, picture=None):
    """Open a dialog at the size that a new profile gives. Return the fields that need scrolling to."""
    dialog = processing.createAlgorithmDialog(f"geoengine:{name}")
    dialog.show()
    dialog.resize(685, 525)
    settle()
    if picture:
        shoot(dialog, picture)
    form, hidden = dialog.mainWidget().findChild(QScrollArea).viewport(), []
    for parameter, wrapper in dialog.mainWidget().wrappers.items():
        field = wrapper.wrappedWidget()
        parts = [one for one in (field, *field.findChildren(QAbstractButton)) if one.isVisible()]
        if not all(form.rect().contains(one.mapTo(form, one.rect().bottomRight())) for one in parts):
            hidden.append(parameter)
    dialog.close()
    return hidden


def tracks_offered(results, tracks, names):
    """Open the colonies and fixes of an analysis, and perhaps tracks. Return what each dialog starts on."""
    project, offered = QgsProject.instance(), {}
    if tracks:
        opened(tracks).setName("tracks")
    for name in ("fixes", "colonies"):
        layer = project.addMapLayer(QgsVectorLayer(f"{results}/analysis.gpkg|layername={name}", name))
    iface.setActiveLayer(layer)
    for name in names:
        dialog = processing.createAlgorithmDialog(f"geoengine:{name}")
        dialog.show()
        settle()
        layer = project.mapLayer(dialog.mainWidget().wrappers["INPUT"].parameterValue() or "")
        offered[name] = layer and layer.name()
        dialog.close()
    return offered


def run_each(runs, picture=None):
    """Run dialogs in turn, and describe the window after each."""
    project, canvas, tree, seen = QgsProject.instance(), iface.mapCanvas(), iface.layerTreeView(), []
    for name, parameters in runs:
        dialog = processing.createAlgorithmDialog(f"geoengine:{name}", parameters)
        dialog.show()
        assert press_run(dialog, 900)
        dialog.close()
        settle()
        group = project.layerTreeRoot().children()[0]
        layer = next(node.layer() for node in group.findLayers() if node.isVisible())
        extent = QgsCoordinateTransform(layer.crs(), project.crs(), project).transformBoundingBox(
            layer.extent()
        )
        view = canvas.extent()
        seen.append(
            {
                "unfolded": tree.isExpanded(tree.node2index(group)),
                "in_view": view.contains(extent),
                "share_of_view": max(extent.width() / view.width(), extent.height() / view.height()),
                "crs": project.crs().authid(),
                "report": resultsList.getResults()[-1].name,
            }
        )
    if picture:
        shoot(iface.mainWindow(), picture)
    return seen
