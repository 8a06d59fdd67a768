"""A user's first hour: analyse with nothing changed, rename, run again and print. By dialogs, or by batch dialogs."""

from pathlib import Path

import processing
from layers import opened
from pictures import press_run, shoot, show_dialog, tidy_window
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis.core import QgsCoordinateReferenceSystem, QgsProject
from qgis.PyQt.QtGui import QColor
from qgis.utils import iface
from running import algorithm, look, wait


def _by_dialog(name, values, picture):
    dialog = show_dialog(name, values)
    picture(dialog, "dialog")
    assert press_run(dialog, 300), name
    picture(dialog, "log")
    dialog.close()


def _by_batch(name, values, picture):
    dialog = BatchAlgorithmDialog(algorithm(name))
    panel, context = dialog.mainWidget(), processing.tools.dataobjects.createContext()
    panel.checkLoadLayersOnCompletion.setChecked(True)
    for parameter, value in values.items():
        column = panel.parameter_to_column[parameter]
        if parameter == "OUTPUT":
            panel.tblParameters.cellWidget(1, column).setValue(value)
        else:
            panel.wrappers[0][column].setParameterValue(value, context)
    dialog.resize(1300, 500)
    dialog.show()
    picture(dialog, "dialog")
    dialog.runAlgorithm()
    wait(lambda: not dialog.cancelButton().isEnabled(), 300)
    picture(dialog, "log")
    dialog.close()


def first_hour(tracks, folder, batch, query=None, pictures=None):
    """Return the names that renaming starts on, and the legends after each step."""
    project, seen = QgsProject.instance(), {}
    layer = opened(tracks, "delimitedtext", query) if query else opened(tracks)
    project.setCrs(QgsCoordinateReferenceSystem(layer.crs()))
    tidy_window()

    def step(title, name, values):
        def picture(widget, part):
            if pictures:
                shoot(widget, Path(pictures, f"{len(seen)}-{title}-{part}.png"))

        (_by_batch if batch else _by_dialog)(name, values, picture)
        project.layerTreeRoot().findLayer(layer).setItemVisibilityChecked(False)
        picture(iface.mainWindow(), "map")
        seen[title] = [
            (one.name(), look(one)["legend"])
            for one in project.layerTreeRoot().layerOrder()
            if one is not layer
        ]

    first = {"INPUT": layer.id(), "OUTPUT": str(Path(folder, "results"))} if batch else {}
    step("analyse", "analyse", first)
    out = Path(project.mapLayersByName("Dominant state")[0].source()).parent
    offered = processing.createAlgorithmDialog("geoengine:rename").createProcessingParameters()
    names = ["resting", "foraging", "travelling", "fleeing"][: len(offered["STATE_NAMES"].split(","))]
    chosen = {"STATE_NAMES": ", ".join(names), "COLOUR_2": QColor("#008080")}
    step("rename", "rename", chosen | ({"ANALYSIS": str(out)} if batch else {}))
    step("again", "analyse", first | {"OUTPUT": str(out)})
    result = {"RESULT": project.mapLayersByName("Dominant state")[0].id()} if batch else {}
    step("layout", "layout", result | {"OUTPUT": str(Path(folder, "map.pdf"))})
    return offered["STATE_NAMES"], seen
