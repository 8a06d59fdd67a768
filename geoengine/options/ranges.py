"""The options and declarations of `ranges` and `estimate_ranges`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .analyses import ModellingOptions
from .outputs import FolderOptions, ReportOptions
from .schema import Kind, Operation, Output, Pick, function, option


@dataclass(frozen=True)
class EstimateRangesOptions(ModellingOptions):
    topic = "Ranges"
    landscape: tuple[Any, ...] = option(
        Kind.LAYER,
        "Polygon layers",
        "Polygons, such as a wind farm or a reserve, for the share of each state's use inside them. Other layers "
        "are only drawn under the maps.",
        many=True,
    )
    class_field: tuple[str, ...] = option(
        Kind.TEXT,
        "Field that names the polygons",
        "Also give the use inside the polygons of each value of this field. Write LAYER:FIELD for one layer only.",
        many=True,
        picks=(Pick.FIELD,),
    )
    core_level: float = option(
        Kind.NUMBER,
        "Level of the core area (%)",
        "The percentage of the time that the inner polygon holds.",
        default=50,
        minimum=5,
        maximum=99,
    )
    range_level: float = option(
        Kind.NUMBER,
        "Level of the range (%)",
        "The percentage of the time that the outer polygon holds.",
        default=95,
        minimum=5,
        maximum=99,
    )


@dataclass(frozen=True)
class RangesOptions(ReportOptions, FolderOptions, EstimateRangesOptions):
    topic = "Ranges"
    cell_size: float | None = option(
        Kind.METRES,
        "Cell size",
        "The side of a raster cell. By default a round size that suits the ranges. Areas do not depend on it.",
        minimum=0.001,
    )
    animal_rasters: bool = option(
        Kind.SWITCH,
        "Write a raster for each animal",
        "Write each animal's utilisation distribution to the folder animals.",
        default=True,
    )


RANGES = Operation(
    "ranges",
    "Home ranges and use by state",
    "Whole analysis",
    "Estimate where each animal, and the population, spends its time: over all states, and in each.",
    "Gives utilisation distributions and their 50% and 95% polygons, by autocorrelated kernel density (AKDE) with "
    "intervals for the area. An animal that is not resident gets the ground that it used. States come from the "
    "input if it is an analysis, and are otherwise fitted; with one state, none are. With polygon layers, it gives "
    "the share of each state's use inside them.",
    RangesOptions,
    (
        Output("utilisation", "Utilisation distribution", "utilisation.tif", show=True),
        Output("animal_ranges", "Ranges", "ranges.gpkg", "ranges", show=True),
        Output("state_ranges", "Ranges by state", "ranges.gpkg", "state_ranges"),
        Output("population", "Ranges of the population", "ranges.gpkg", "population"),
        Output("kernels", "Plain kernels", "ranges.gpkg", "kernels"),
        Output("convex_polygons", "Convex polygons", "ranges.gpkg", "convex_polygons"),
        Output("areas", "Areas", "ranges.csv"),
        Output("range_models", "Movement models", "range_models.csv"),
        Output("representativeness", "Representativeness", "representativeness.csv"),
        Output("use_in_polygons", "Use inside polygons", "use_in_polygons.csv"),
        Output("report_page", "Report", "report.html", show=True),
    ),
    main=("states", "state_names", "landscape", "class_field"),
    example='geoengine.ranges("sample/flights.csv.gz", "ranges", landscape="sample/landscape.gpkg:woods")',
)
ESTIMATE_RANGES = function(
    "estimate_ranges",
    "Estimate the ranges of each animal and of the population, over all states and in each.",
    "Takes tracks, or a fit with its states. The result has the tables `table`, `models`, `representativeness` and "
    "`use_in_polygons`, and `to_geodataframe()`, `plot()` and `save()`. Its `warnings` say what to weigh.",
    EstimateRangesOptions,
    runs="ranges.estimate_ranges",
    returns="Ranges",
    positional=("tracks", "landscape"),
    example='ranges = geoengine.estimate_ranges("sample/flights.csv.gz", states=2)\nareas = ranges.table',
)
