"""Options for the overlay of states on the landscape, and for the report."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .drivers import LandscapeOptions
from .modelling import SeedOptions
from .schema import Kind, Operation, Output, option
from .writing import FolderOptions

REPORT = Output("report_page", "Report", "report.html", show=True)
OVERLAY_OUTPUTS = (
    Output("overlay_tests", "Tests against the landscape", "overlay.csv"),
    Output("corridors", "Corridors", "overlay.gpkg", "corridors", show=True),
)


@dataclass(frozen=True)
class ReportOptions:
    report: bool = option(
        Kind.SWITCH,
        "Write the report",
        "Write a page with the findings, maps and methods, which opens in any browser.",
        default=True,
    )


@dataclass(frozen=True)
class AssociationOptions(SeedOptions, LandscapeOptions):
    class_field: tuple[str, ...] = option(
        Kind.TEXT,
        "Class field",
        "Also test each class of this field, such as each type of road. Write LAYER:FIELD for one layer only.",
        many=True,
    )
    near: float | None = option(
        Kind.METRES,
        "Distance that counts as near",
        "How close to a feature a fix must be to count as near it. By default about half the length of path "
        "that one fix's state rests on.",
        minimum=0.001,
        advanced=True,
    )
    permutations: int = option(
        Kind.INTEGER,
        "Displacements",
        "How many times the landscape is shifted and turned at random, to see what chance can do.",
        default=999,
        minimum=19,
        maximum=99_999,
        advanced=True,
    )
    corridor_tracks: int | None = option(
        Kind.INTEGER,
        "Tracks that make a corridor",
        "How many tracks must cross a cell in the direct state. By default 2% of the tracks, at least 3, and more "
        "than the animals in the largest group or herd.",
        minimum=1,
        advanced=True,
    )


@dataclass(frozen=True)
class OverlayOptions(ReportOptions, FolderOptions, AssociationOptions):
    analysis: Path = option(
        Kind.FOLDER,
        "Analysis",
        "The results folder of analyse, or the GeoPackage from states. Or a raster such as states.tif, for "
        "plain statistics in each polygon.",
        required=True,
    )


OVERLAY = Operation(
    "overlay",
    "States over the landscape",
    "Step by step",
    "Test whether states go with landscape features, and find corridors.",
    "Gives the time in each state on, near and away from each kind of feature. Tests whether states, changes of "
    "state and headings go with features more than they do when the landscape is shifted and turned at random. "
    "ANALYSIS is the results folder of analyse or the GeoPackage from states; given a raster such as states.tif, "
    "it writes plain statistics for each polygon.",
    OverlayOptions,
    (*OVERLAY_OUTPUTS, Output("zonal", "Statistics in each polygon", "zonal.csv"), REPORT),
    example='geoengine.states("sample/flights.csv.gz", "states.gpkg", states=2, report=False)\n'
    'geoengine.overlay("states.gpkg", "overlay", landscape="sample/landscape.gpkg:roads", permutations=99)',
)
