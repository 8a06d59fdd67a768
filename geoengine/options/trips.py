"""The operation `trips`, and its function."""

from __future__ import annotations

from dataclasses import dataclass

from .analyses import ModellingOptions
from .outputs import FolderOptions, ReportOptions
from .schema import Kind, Operation, Output, function, option


@dataclass(frozen=True)
class FindTripsOptions(ModellingOptions):
    topic = "Colonies"
    min_duration: float | None = option(
        Kind.SECONDS,
        "Shortest trip",
        "A shorter absence is an outing, and no trip. By default an hour, or half the usual trip if that is less.",
        minimum=0,
    )
    return_radius: float | None = option(
        Kind.METRES,
        "Return radius",
        "A trip is complete if it starts and ends within this distance of the colony. By default five colony radii.",
        minimum=0,
    )


@dataclass(frozen=True)
class TripsOptions(ReportOptions, FolderOptions, FindTripsOptions):
    pass


TRIPS = Operation(
    "trips",
    "Trips from a colony",
    "Whole analysis",
    "Find the colonies of central-place foragers, and split their tracks into trips.",
    "Gives each trip's departure, return, duration, range, length, bearing, completeness and time budget. The "
    "states of the budget come from the input if it is an analysis, or are fitted if you give their number.",
    TripsOptions,
    (
        Output("trip_lines", "Trips", "trips.gpkg", "trips", show=True),
        Output("colonies", "Colonies", "trips.gpkg", "colonies", show=True),
        Output("trip_table", "Table of trips", "trips.csv"),
        Output("report_page", "Report", "report.html", show=True),
    ),
    runs="routines.run_trips",
    main=("colony", "colony_radius", "min_duration", "return_radius", "states"),
    example='geoengine.trips("sample/seabirds.csv.gz", "trips")',
)
FIND_TRIPS = function(
    "find_trips",
    "Find the colonies of central-place foragers, and split their tracks into trips.",
    "Takes tracks, or a fit with its states. The result has the tables `table` and `colony_table`, and "
    "`to_geodataframe()`, `plot()` and `save()`. Its `warnings` say what to weigh.",
    FindTripsOptions,
    runs="routines.find_trips",
    returns="Trips",
    example='trips = geoengine.find_trips("sample/seabirds.csv.gz")\nranges = trips.table["range_km"]',
)
