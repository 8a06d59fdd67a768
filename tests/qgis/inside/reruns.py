"""Runs into a folder whose results are open, and the layouts that show them."""

import os
from pathlib import Path

import processing
from pictures import press_run, show_dialog
from qgis.core import QgsProcessingException, QgsProject, QgsRasterLayer
from qgis.PyQt.QtCore import QTimer
from qgis.utils import iface
from running import look, wait


def named(name):
    return QgsProject.instance().mapLayersByName(name)[0]


def held(folder):
    """Return the files of a folder that QGIS has open. Windows would replace none of them."""
    paths = (Path(os.path.realpath(link)) for link in Path("/proc/self/fd").iterdir())
    return sorted({path.name for path in paths if Path(folder) in path.parents})


def state():
    """Describe all layers, once the map has been drawn with them."""
    iface.mapCanvas().zoomToFullExtent()
    iface.mapCanvas().waitWhileRendering()
    layers = QgsProject.instance().mapLayers()
    return {key: layer.isValid() and [layer.source(), look(layer)] for key, layer in layers.items()}


def worker_is_running():
    children = [
        pid for file in Path("/proc/self/task").glob("*/children") for pid in file.read_text().split()
    ]
    return any(b"geoengine.worker" in Path(f"/proc/{pid}/cmdline").read_bytes() for pid in children)


def rerun(first, second, saved):
    """Run twice, the second time from the dialog, and save the project while that runs."""
    project, out, seen = QgsProject.instance(), first["OUTPUT"], {}
    processing.runAndLoadResults("geoengine:analyse", first)
    project.addMapLayer(QgsRasterLayer(f"{out}/support.tif", "opened by hand"))
    project.layerTreeRoot().findLayer(named("Bouts")).setItemVisibilityChecked(True)
    named("Dominant state").renderer().setOpacity(0.25)
    named("Bouts").setSubsetString("state = 1")
    named("Fixes").startEditing()
    seen["before"], seen["held_before"] = state(), held(out)

    def watch():
        if "held" not in seen and worker_is_running():
            seen["held"] = held(out)
            project.write(saved)

    timer, dialog = QTimer(interval=300, timeout=watch), show_dialog("analyse", first | second)
    timer.start()
    seen["succeeded"] = press_run(dialog)
    timer.stop()
    dialog.close()
    wait(lambda: not iface.mapCanvas().isDrawing())
    seen["after"] = state()
    assert project.read(saved)
    return seen | {"saved": state()}


def rerun_with_edits(parameters):
    processing.runAndLoadResults("geoengine:analyse", parameters)
    bouts = named("Bouts")
    bouts.startEditing()
    bouts.deleteFeature(1)
    try:
        processing.run("geoengine:analyse", parameters)
    except QgsProcessingException as error:
        return str(error), bouts.editBuffer().deletedFeatureIds(), all(state().values())


def describe_layout(name):
    layout = QgsProject.instance().layoutManager().layoutByName(name)
    frame, legend, bar = map(layout.itemById, ("map", "legend", "scale bar"))
    nodes = legend.model().rootGroup().findLayers()
    page = layout.pageCollection().page(0).rect()
    return {
        "layers": [layer.name() for layer in frame.layers()],
        "legend": {
            n.name(): [one.data(0) or "" for one in legend.model().layerLegendNodes(n)] for n in nodes
        },
        "caption": layout.itemById("caption").currentText(),
        "legend_starts": legend.pos().x() / page.width(),
        "on_page": all(page.contains(one.sceneBoundingRect()) for one in (frame, legend, bar)),
    }


def print_then_rerun(project, first, second, pdf):
    """Analyse, press Run in the untouched dialog of the layout, and analyse again."""
    assert QgsProject.instance().read(project)
    QgsProject.instance().layerTreeRoot().findLayer(named("flights")).setItemVisibilityChecked(False)
    processing.runAndLoadResults("geoengine:analyse", first)
    dialog = show_dialog("layout", {"OUTPUT": pdf})
    assert press_run(dialog)
    dialog.close()
    before = describe_layout("Dominant state")
    processing.runAndLoadResults("geoengine:analyse", first | second)
    return before, describe_layout("Dominant state")


def print_result(source, page, dpi=100):
    """Print a result that is given as a file, and describe the page."""
    made = processing.run("geoengine:layout", {"RESULT": source, "OUTPUT": page, "DPI": dpi})
    return describe_layout(made["LAYOUT"])


def print_file(path, *pages):
    layer = QgsProject.instance().addMapLayer(QgsRasterLayer(path, "square"))
    for page in pages:
        processing.run("geoengine:layout", {"RESULT": layer, "OUTPUT": page, "DPI": 150})
