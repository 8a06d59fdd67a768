"""Choices made in the pickers of a dialog, and the text that scripts and older models give for them."""

import processing
from qgis.core import (
    QgsPalettedRasterRenderer,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProject,
    QgsRasterLayer,
)
from qgis.PyQt.QtGui import QColor
from running import algorithm


def chosen(project, name, choices):
    """Set the pickers of a dialog, with layers given by name. Return the engine's options and landscape."""
    assert QgsProject.instance().read(project)
    ids = {layer.name(): layer.id() for layer in QgsProject.instance().mapLayers().values()}
    dialog, context = (
        processing.createAlgorithmDialog(f"geoengine:{name}"),
        processing.tools.dataobjects.createContext(),
    )
    for parameter, value in choices.items():
        value = [ids.get(one, one) for one in value] if isinstance(value, list) else ids.get(value, value)
        dialog.mainWidget().wrappers[parameter].setParameterValue(value, context)
    parameters, one = dialog.createProcessingParameters(), algorithm(name)
    accepted, problem = one.checkParameterValues(parameters, context)
    if not accepted:
        return problem
    one.prepareAlgorithm(parameters, context, QgsProcessingFeedback())
    sources = [
        source.text for option, found in one.sources.items() if option.name == "landscape" for source in found
    ]
    return one.option_values(parameters, context) | {"landscape": sources}


def run_as_model(name, values, path):
    """Save a model of one step with fixed values, open it again, and run it. Return what the designer objects to."""
    model, child = (
        QgsProcessingModelAlgorithm("one", "tests"),
        QgsProcessingModelChildAlgorithm(f"geoengine:{name}"),
    )
    child.setChildId(name)
    for parameter, value in values.items():
        child.addParameterSources(parameter, [QgsProcessingModelChildParameterSource.fromStaticValue(value)])
    model.addChildAlgorithm(child)
    assert model.toFile(path)
    model = QgsProcessingModelAlgorithm()
    assert model.fromFile(path)
    processing.run(model, {})
    return model.validate()[1]


def covariates_of_labelled(tracks, raster, labels, out):
    """Label a raster's classes on the map, without saving the style, and measure it."""
    layer = QgsRasterLayer(raster, "cover")
    classes = [QgsPalettedRasterRenderer.Class(value, QColor("green"), label) for value, label in labels]
    layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, classes))
    processing.run("geoengine:covariates", {"INPUT": tracks, "LANDSCAPE": [layer], "OUTPUT": out})
