"""The options and declarations of `selection` and `fit_selection`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .analyses import ModellingOptions
from .outputs import FolderOptions, ReportOptions
from .schema import Kind, Operation, Output, Pick, function, option


@dataclass(frozen=True)
class FitSelectionOptions(ModellingOptions):
    topic = "Selection"
    landscape: tuple[Any, ...] = option(
        Kind.LAYER,
        "Landscape layers",
        "What the animals may select. Of a raster its value is used, of polygons being inside, and of lines and "
        "points the distance. Repeat it for more.",
        many=True,
        required=True,
    )
    effects: str = option(
        Kind.CHOICE,
        "Shape of the effects",
        "With 'curved', radial basis functions bend an effect wherever the steps call for it, as for a best height.",
        default="linear",
        choices=("linear", "curved"),
    )
    covariate: tuple[str, ...] = option(
        Kind.TEXT,
        "Further covariates",
        "Other covariates of the layers, such as elevation_slope, woods_distance or wind_support.",
        many=True,
        names=("wind_speed", "wind_support", "wind_crosswind", "current_speed", "current_support"),
    )
    exclude: tuple[str, ...] = option(
        Kind.TEXT,
        "Covariates to leave out",
        "Covariates or layers not to model. A * stands for any text, as in *_inside.",
        many=True,
        picks=(Pick.LAYERS,),
    )
    alternatives: int | None = option(
        Kind.INTEGER,
        "Alternatives for each step",
        "How many random steps each real one is compared with. By default from 100 in a small study to 10.",
        minimum=1,
        maximum=1000,
    )


@dataclass(frozen=True)
class SelectionOptions(ReportOptions, FolderOptions, FitSelectionOptions):
    topic = "Maps"
    cell_size: float | None = option(
        Kind.METRES,
        "Cell size",
        "The side of a raster cell. By default about that of the finest layer.",
        minimum=0.001,
    )
    extent: tuple[float, float, float, float] | None = option(
        Kind.EXTENT, "Map extent", "The area to map, in longitude and latitude. By default all of the tracks."
    )


SELECTION = Operation(
    "selection",
    "Habitat selection",
    "Whole analysis",
    "Find what the animals choose to step into, from what was within their reach: over all states, and in each.",
    "Fits step selection functions for each animal and for the population, with intervals over animals. "
    "Relative selection strength is given as curves, and as a map of the effects that held-out animals confirm. "
    "States come from the input if it is an analysis, and are otherwise fitted; with one state, none are.",
    SelectionOptions,
    (
        Output("selection_map", "Relative selection strength", "selection.tif", show=True),
        Output("coefficients", "Selection coefficients", "selection.csv"),
        Output("selection_curves", "Selection curves", "selection_curves.csv"),
        Output("selection_skill", "Held-out skill", "selection_skill.csv"),
        Output("selection_movement", "Movement", "selection_movement.csv"),
        Output("report_page", "Report", "report.html", show=True),
    ),
    main=("states", "state_names", "effects", "interval"),
    example='geoengine.selection("sample/collars.csv.gz", landscape="sample/landscape.gpkg:woods", out="selection", '
    "states=1)",
    positional=("tracks", "out"),
)
FIT_SELECTION = function(
    "fit_selection",
    "Fit step selection functions, for each animal and for the population.",
    "Given a fit, an analysis or a number of states, it also does so within each state. The result has the tables "
    "`table`, `curves`, `skill` and `movement`, and `to_geodataframe()`, `plot()` and `save()`. Its `warnings` say "
    "what to weigh.",
    FitSelectionOptions,
    runs="selection.fit_selection",
    returns="SelectionFit",
    positional=("tracks", "landscape"),
    example='fit = geoengine.fit_selection("sample/collars.csv.gz", "sample/landscape.gpkg:woods")\n'
    "coefficients = fit.table",
)
