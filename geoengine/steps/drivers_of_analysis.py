"""The two calls by which `analyse` takes in a landscape. They import what they need, as most runs have none."""

from typing import TYPE_CHECKING

import numpy as np

from geoengine.arrays import Floats
from geoengine.covariate import Covariate
from geoengine.errors import AnalysisError
from geoengine.maps.canvas import Canvas
from geoengine.maps.grid import bounds_of
from geoengine.options.catalogue import ExplainingOptions
from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.store.staging import Stage
from geoengine.tracks.cleaning import Cleaned

if TYPE_CHECKING:
    from geoengine.landscape import MapLayer


def open_landscape_of(
    cleaned: Cleaned, canvas: Canvas, options: ExplainingOptions, stage: Stage, progress: Progress
) -> list["MapLayer"]:
    """Open the layers around the tracks and the map, and keep their files from being replaced."""
    from geoengine.steps.surroundings import open_landscape

    tracks = cleaned.tracks
    corners = np.reshape([canvas.grid.bounds, bounds_of(tracks.xy)], (-1, 2))
    layers = open_landscape(options, tracks.projection, bounds_of(corners), progress)
    stage.protect([*(layer.path for layer in layers), options.weather])
    return layers


def explain_analysis(
    cleaned: Cleaned,
    layers: list["MapLayer"],
    entropy: Floats,
    probabilities: Floats,
    canvas: Canvas,
    options: ExplainingOptions,
    stage: Stage,
    progress: Progress,
) -> Result:
    """Write the driver files. Data too thin for a driver model do not cost the user the rest of the analysis."""
    from geoengine.steps.explaining import explain
    from geoengine.steps.surroundings import Surroundings
    from geoengine.steps.targets import as_probability, is_windowed, measure_target

    surroundings, name = Surroundings.of(cleaned.tracks, layers, options, progress), options.target
    if name == "entropy":
        target = Covariate(name, entropy, "bits")
    else:
        target = (
            as_probability(name, probabilities)
            if is_windowed(name)
            else measure_target(name, surroundings, progress)
        )
    try:
        return explain(cleaned, surroundings, target, canvas, options, stage, progress)
    except AnalysisError as problem:
        return Result(warnings=(f"No driver model was fitted. {problem}",))
