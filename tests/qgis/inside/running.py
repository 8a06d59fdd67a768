"""Algorithms run as the desktop runs them."""

import os
import sys
import time
from pathlib import Path

import processing
from layers import changed, opened
from qgis.core import (
    QgsApplication,
    QgsDateTimeRange,
    QgsProcessingAlgRunnerTask,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProcessingModelParameter,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterFeatureSource,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
    QgsVectorLayerTemporalContext,
)
from qgis.PyQt.QtCore import QEventLoop, QTimer


def wait(until, seconds=100):
    """Keep the interface alive until something is true."""
    deadline = time.monotonic() + seconds
    while not until():
        assert time.monotonic() < deadline, "timed out"
        loop = QEventLoop()
        QTimer.singleShot(10, loop.quit)
        loop.exec()


def algorithm(name):
    return QgsApplication.processingRegistry().createAlgorithmById(f"geoengine:{name}")


def toolbox():
    """Describe each algorithm, after opening its dialog and its batch dialog."""
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    described = {}
    for one in QgsApplication.processingRegistry().providerById("geoengine").algorithms():
        processing.createAlgorithmDialog(one.id()).deleteLater()
        BatchAlgorithmDialog(one.create()).deleteLater()
        advanced = QgsProcessingParameterDefinition.FlagAdvanced
        shown = [p for p in one.parameterDefinitions() if not p.flags() & p.FlagHidden]
        described[one.name()] = {
            "types": {p.name(): p.type() for p in one.parameterDefinitions()},
            "labels": {p.name(): p.description() for p in shown},
            "lists": {p.name(): p.options() for p in shown if p.type() == "enum"},
            "advanced": [p.name() for p in one.parameterDefinitions() if p.flags() & advanced],
            "outputs": {output.name(): output.type() for output in one.outputDefinitions()},
            "help": one.shortHelpString() + " ".join(p.help() for p in one.parameterDefinitions()),
        }
    return described


def engine_libraries_loaded():
    return [name for name in ("numba", "rasterio", "pyogrio", "geoengine") if name in sys.modules]


def options_sent(name, parameters=None, path=None, typed=None):
    """Return the options that the engine would get: from a script's parameters, or else from the dialog."""
    context = processing.tools.dataobjects.createContext()
    if path:
        opened(path)
    if parameters is None:
        parameters = processing.createAlgorithmDialog(
            f"geoengine:{name}", typed or {}
        ).createProcessingParameters()
    one = algorithm(name)
    accepted, problem = one.checkParameterValues(parameters, context)
    if not accepted:
        return problem
    one.prepareAlgorithm(parameters, context, QgsProcessingFeedback())
    return one.option_values(parameters, context)


def run(name, path, provider, changes, parameters):
    """Return an algorithm's outputs, or its error, and the seconds it took."""
    value = changed(opened(path, provider), changes)
    start = time.perf_counter()
    try:
        outcome = processing.run(f"geoengine:{name}", {"INPUT": value, **parameters})
    except QgsProcessingException as error:
        outcome = str(error)
    return outcome, time.perf_counter() - start


def run_with(name, parameters):
    """Run an algorithm as a script would."""
    processing.run(f"geoengine:{name}", parameters)


def look(layer):
    """Describe how a layer is drawn."""
    renderer = layer.renderer()
    seen = {"name": layer.name(), "renderer": renderer.type(), "styles": layer.styleManager().styles()}
    if isinstance(layer, QgsRasterLayer):
        seen["columns"] = layer.width()
        legend = [(label, colour.name()) for label, colour in renderer.legendSymbologyItems()]
        return {**seen, "legend": legend, "opacity": renderer.opacity(), "band": renderer.usesBands()}
    seen["fields"] = layer.fields().names()
    count = layer.featureCount() if not layer.subsetString() else len(list(layer.getFeatures()))
    legend = [(item.label(), item.symbol().color().name()) for item in renderer.legendSymbolItems()]
    return {**seen, "legend": legend, "features": count, "first_minute": _first_minute(layer)}


def _first_minute(layer):
    """Count the features that the Temporal Controller would show in the layer's first minute."""
    timing = layer.temporalProperties()
    if not timing.isActive():
        return None
    start = layer.minimumValue(layer.fields().indexOf(timing.startField()))
    context = QgsVectorLayerTemporalContext()
    context.setLayer(layer)
    return len(
        list(
            layer.getFeatures(timing.createFilterString(context, QgsDateTimeRange(start, start.addSecs(60))))
        )
    )


def open_by_hand(source):
    layer = QgsRasterLayer(source) if source.endswith(".tif") else QgsVectorLayer(source)
    return look(layer)


def run_and_load(name, *runs):
    """Run an algorithm with each set of parameters, and describe the layer tree and the map."""
    for parameters in runs:
        processing.runAndLoadResults(f"geoengine:{name}", parameters)
    nodes = QgsProject.instance().layerTreeRoot().findLayers()
    tree = [{**look(n.layer()), "group": n.parent().name(), "visible": n.isVisible()} for n in nodes]
    for node, seen in zip(nodes, tree, strict=True):
        seen["by_style"] = {}
        for style in seen["styles"]:
            node.layer().styleManager().setCurrentStyle(style)
            seen["by_style"][style] = look(node.layer())
    return tree


def run_in_project(path, filters, name, parameters):
    assert QgsProject.instance().read(path)
    for layer, expression in filters.items():
        QgsProject.instance().mapLayersByName(layer)[0].setSubsetString(expression)
    return run_and_load(name, parameters)


def type_in_console(path, folder, code):
    """Run code with the names that the Python Console has, and describe the layers that it adds to a project."""
    project, names, earlier_folder = QgsProject.instance(), {}, Path.cwd()
    assert project.read(path)
    before = set(project.mapLayers())
    os.chdir(folder)
    try:
        exec(f"import processing\nfrom qgis.core import *\nfrom qgis.utils import iface\n{code}", names)
    finally:
        os.chdir(earlier_folder)
    return [look(layer) for key, layer in project.mapLayers().items() if key not in before]


def cancel(path, provider, out, stage):
    """Cancel a background analysis at a stage. Return the delay, and the longest freeze of the interface."""

    class Watching(QgsProcessingFeedback):
        reached = False

        def setProgressText(self, text):
            self.reached = self.reached or text.startswith(stage)

    feedback, finished, ticks = Watching(), [], []
    context = processing.tools.dataobjects.createContext(feedback)
    parameters = {"INPUT": opened(path, provider).id(), "OUTPUT": out}
    task = QgsProcessingAlgRunnerTask(algorithm("analyse"), parameters, context, feedback)
    task.executed.connect(lambda succeeded, _: finished.append(succeeded))
    QgsApplication.taskManager().addTask(task)
    wait(lambda: ticks.append(time.perf_counter()) or feedback.reached or finished)
    start = time.perf_counter()
    feedback.cancel()
    wait(lambda: finished)
    children = [
        pid for file in Path("/proc/self/task").glob("*/children") for pid in file.read_text().split()
    ]
    return {
        "succeeded": finished[0],
        "seconds": time.perf_counter() - start,
        "ticks": len(ticks),
        "workers": [pid for pid in children if b"geoengine" in Path(f"/proc/{pid}/cmdline").read_bytes()],
    }


def save_model(path):
    """Save a model that chains entropy, states and rasterise."""
    source = QgsProcessingModelChildParameterSource
    model = QgsProcessingModelAlgorithm("chain", "tests")
    model.addModelParameter(
        QgsProcessingParameterFeatureSource("TRACKS"), QgsProcessingModelParameter("TRACKS")
    )
    tracks = source.fromModelParameter("TRACKS")
    for name, values in {
        "entropy": {},
        "states": {"STATES": 2, "REPORT": False},
        "rasterise": {"COLUMN": "p_state2"},
    }.items():
        child = QgsProcessingModelChildAlgorithm(f"geoengine:{name}")
        child.setChildId(name)
        child.addParameterSources("INPUT", [tracks])
        for parameter, value in values.items():
            child.addParameterSources(parameter, [source.fromStaticValue(value)])
        if name == "rasterise":
            output = QgsProcessingModelOutput("map")
            output.setChildId(name)
            output.setChildOutputName("OUTPUT")
            child.setModelOutputs({"map": output})
        model.addChildAlgorithm(child)
        tracks = source.fromChildOutput(name, "OUTPUT")
    model.updateDestinationParameters()
    assert model.toFile(path)
    return model.destinationParameterDefinitions()[0].name()


def run_batch(name, rows):
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    dialog = BatchAlgorithmDialog(algorithm(name))
    panel, context = dialog.mainWidget(), processing.tools.dataobjects.createContext()
    while panel.batchRowCount() < len(rows):
        panel.addRow()
    for number, row in enumerate(rows):
        panel.tblParameters.cellWidget(number + 1, panel.parameter_to_column["OUTPUT"]).setValue(
            row.pop("OUTPUT")
        )
        for parameter, value in row.items():
            panel.wrappers[number][panel.parameter_to_column[parameter]].setParameterValue(value, context)
    dialog.runAlgorithm()
    wait(lambda: not dialog.cancelButton().isEnabled())


def parameter_types():
    """Return the type of parameter for each kind of option, alone and as a list."""
    from geoengine_tracks.declarations import OPERATIONS, Kind, Option
    from geoengine_tracks.parameters import definitions

    types = {}
    for kind in Kind:
        options = (
            Option(kind, "Label", "Help.", many=many, choices=("a",), name="x") for many in (False, True)
        )
        types[kind.name] = [definitions(option, OPERATIONS["analyse"], True)[0].type() for option in options]
    return types


def install(plugin_zip):
    """Do what Plugins > Manage and Install Plugins > Install from ZIP does."""
    import pyplugin_installer

    pyplugin_installer.instance().installFromZipFile(plugin_zip)
    assert algorithm("analyse")


def set_up():
    return processing.run("geoengine:setup", {})["ENGINE_PYTHON"]
