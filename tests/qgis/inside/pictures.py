"""The sample project, and walks through the dialogs, one of which the manual shows."""

import time
from pathlib import Path

import processing
from layers import opened
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFillSymbol,
    QgsLineSymbol,
    QgsMarkerSymbol,
    QgsProject,
    QgsRasterLayer,
    QgsReferencedRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QAction, QApplication, QDockWidget, QToolBar, QTreeView
from qgis.utils import iface
from running import wait


def save_sample_project(folder):
    project = QgsProject.instance()
    elevation = QgsRasterLayer(f"{folder}/elevation.tif", "elevation")
    elevation.renderer().setOpacity(0.15)
    woods, roads = (
        QgsVectorLayer(f"{folder}/landscape.gpkg|layername={name}", name) for name in ("woods", "roads")
    )
    woods.renderer().setSymbol(QgsFillSymbol.createSimple({"color": "#8fbf8a", "outline_style": "no"}))
    roads.renderer().setSymbol(QgsLineSymbol.createSimple({"color": "#333333", "width": "0.35"}))
    columns = "option:X_POSSIBLE_NAMES=lon|option:Y_POSSIBLE_NAMES=lat"
    fixes = QgsVectorLayer(f"/vsigzip/{folder}/flights.csv.gz|{columns}", "flights")
    fixes.setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    dot = {"color": "90,90,90,120", "size": "0.4", "outline_style": "no"}
    fixes.renderer().setSymbol(QgsMarkerSymbol.createSimple(dot))
    for layer in (elevation, woods, roads, fixes):
        assert layer.isValid()
        project.addMapLayer(layer, False)
        project.layerTreeRoot().insertLayer(0, layer).setExpanded(False)
    iface.mapCanvas().setExtent(elevation.extent())
    project.viewSettings().setDefaultViewExtent(QgsReferencedRectangle(elevation.extent(), elevation.crs()))
    project.setTitle("Simulated homing flights")
    assert project.write(f"{folder}/sample.qgz")
    return project.fileName()


def shoot(widget, path):
    settled = time.monotonic() + 1.5
    wait(lambda: time.monotonic() > settled)
    wait(lambda: not iface.mapCanvas().isDrawing())
    assert widget.grab().save(str(path))


def tidy_window():
    """Leave only the layers, the map and the toolbox, and return the last."""
    window = iface.mainWindow()
    window.resize(1200, 720)
    for dock in window.findChildren(QDockWidget):
        dock.setVisible(dock.objectName() in ("Layers", "ProcessingToolbox"))
    for bar in window.findChildren(QToolBar):
        if bar.parent() is window:
            bar.hide()
    toolbox = window.findChild(QDockWidget, "ProcessingToolbox")
    toolbox.searchBox.setText("geoengine")
    toolbox.findChild(QTreeView).expandAll()
    return toolbox


def show_dialog(name, parameters=None):
    dialog = processing.createAlgorithmDialog(f"geoengine:{name}", parameters or {})
    dialog.resize(900, 640)
    dialog.show()
    return dialog


def press_run(dialog, seconds=100):
    finished = []
    dialog.algorithmFinished.connect(lambda succeeded, _: finished.append(succeeded))
    dialog.runButton().click()
    wait(lambda: finished, seconds)
    return finished[0]


def run_dialog(name, parameters):
    dialog = show_dialog(name, parameters)
    assert press_run(dialog)
    dialog.close()


def analyse_then_states(path, out):
    tracks = opened(f"{path}|layername=fixes")
    run_dialog("analyse", {"OUTPUT": out, "STATES": 2, "REPORT": False})
    overlay = processing.createAlgorithmDialog("geoengine:overlay")
    iface.setActiveLayer(QgsProject.instance().mapLayersByName("Bouts")[0])
    run_dialog("states", {"INPUT": tracks.id(), "STATES": 2, "REPORT": False})
    iface.setActiveLayer(QgsProject.instance().mapLayersByName("Fixes with states")[0])
    dialogs = [processing.createAlgorithmDialog(f"geoengine:{name}") for name in ("states", "rasterise")]
    inputs = [dialog.mainWidget().wrappers["INPUT"].parameterValue() for dialog in dialogs]
    return {
        "states_and_maps_start_on": [QgsProject.instance().mapLayer(one).name() for one in inputs],
        "overlay_starts_on": overlay.mainWidget().wrappers["ANALYSIS"].parameterValue(),
        "top_level": [node.name() for node in QgsProject.instance().layerTreeRoot().children()],
    }


def get_sample(folder):
    """Choose Plugins > geoengine > Get the sample study, and return the layers that are then open."""

    def fill_in():
        dialog = next(
            one for one in QApplication.topLevelWidgets() if one.isVisible() and hasattr(one, "runButton")
        )
        dialog.setParameters({"OUTPUT": folder})
        try:
            press_run(dialog)
        finally:
            QgsProject.instance().setDirty(False)
            dialog.close()

    QTimer.singleShot(0, fill_in)
    next(one for one in iface.mainWindow().findChildren(QAction) if "sample study" in one.text()).trigger()
    return [node.name() for node in QgsProject.instance().layerTreeRoot().findLayers()]


def walk_through(project, folder):
    assert QgsProject.instance().read(project)
    tidy_window()
    dialog = show_dialog("analyse")
    shoot(dialog, Path(folder, "qgis-analyse.png"))
    assert press_run(dialog)
    dialog.close()
    root = QgsProject.instance().layerTreeRoot()
    root.findLayer(QgsProject.instance().mapLayersByName("flights")[0]).setItemVisibilityChecked(False)
    tidy_window()
    iface.messageBar().clearWidgets()
    shoot(iface.mainWindow(), Path(folder, "qgis-result.png"))
    dialog = show_dialog("rename", {"ANALYSIS": "results", "STATE_NAMES": "commuting, searching, circling"})
    shoot(dialog, Path(folder, "qgis-rename.png"))
    dialog.close()
    run_dialog("layout", {"OUTPUT": str(Path(folder, "qgis-layout.png")), "DPI": 90})
