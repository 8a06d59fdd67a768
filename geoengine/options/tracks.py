"""Options for reading, cleaning and measuring tracks."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .schema import HOMING, Kind, Pick, option


@dataclass(frozen=True)
class ReadingOptions:
    topic = "Reading"
    tracks: tuple[Any, ...] = option(
        Kind.TRACKS,
        "Tracks",
        "GPS fixes: files, folders or patterns.",
        required=True,
        many=True,
        accepts=("Tracks", "States"),
    )
    track: tuple[str, ...] = option(
        Kind.COLUMN,
        "Track column",
        "The column, or columns, that tell one track from another. Found by name if not given.",
        many=True,
        advanced=True,
    )
    animal: str | None = option(
        Kind.COLUMN,
        "Animal column",
        "The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given; "
        "failing that, each track is an animal.",
        advanced=True,
    )
    group: str | None = option(
        Kind.COLUMN, "Group column", "The column that names animals tracked together.", advanced=True
    )
    time: tuple[str, ...] = option(
        Kind.COLUMN,
        "Time column",
        "The column with the time of each fix, or a date column and a time column, or the parts from year to "
        "second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.",
        many=True,
        advanced=True,
    )
    x: str | None = option(
        Kind.COLUMN,
        "Longitude or easting column",
        "The column of longitudes or eastings, by name or by number from 1. Found by name if not given.",
        advanced=True,
    )
    y: str | None = option(
        Kind.COLUMN,
        "Latitude or northing column",
        "The column of latitudes or northings, by name or by number from 1. Found by name if not given.",
        advanced=True,
    )
    altitude: str | None = option(
        Kind.COLUMN, "Altitude column", "The column of altitudes. Found by name if not given.", advanced=True
    )
    date_order: str = option(
        Kind.CHOICE,
        "Order of day, month and year",
        "How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it cannot.",
        default="auto",
        choices=("auto", "dmy", "mdy", "ymd"),
        advanced=True,
    )
    time_unit: str = option(
        Kind.CHOICE,
        "Unit of numeric times",
        "What a time that is a plain number counts. 'excel' is a spreadsheet's day number.",
        default="auto",
        choices=("auto", "s", "ms", "min", "h", "d", "hhmm", "excel"),
        advanced=True,
    )
    timezone: str | None = option(
        Kind.TEXT,
        "Time zone of the input",
        "The zone of times that do not state their own, such as Europe/London or +02:00. They are converted "
        "to UTC. Without it they stay as written.",
        advanced=True,
        picks=(Pick.ZONE,),
    )
    input_crs: str | None = option(
        Kind.CRS,
        "CRS of the input",
        "The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.",
        choices=("local",),
        advanced=True,
    )
    crs: str | None = option(
        Kind.CRS,
        "Output grid",
        "The projected coordinate system of the results, in metres. By default the national grid.",
        advanced=True,
    )
    interval: float | None = option(
        Kind.SECONDS,
        "Interval between fixes",
        "Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is "
        "moved. Chosen from the data if not given. For a file without times, the time between its rows.",
        minimum=0.001,
        advanced=True,
    )
    max_dop: float | None = option(
        Kind.NUMBER,
        "Maximum DOP",
        "Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.",
        minimum=0.1,
        advanced=True,
    )


@dataclass(frozen=True)
class CleaningOptions(ReadingOptions):
    topic = "Cleaning"
    # The options that the user set, which outrank those of an earlier step. It is not an option itself.
    given: tuple[str, ...] = field(default=(), compare=False)
    home: tuple[float, float] | None = option(
        Kind.POINT,
        "Destination",
        "Where the tracks end, such as the loft. What follows arrival is set aside. "
        "Found from the tracks if not given.",
        advanced=True,
        topic=HOMING,
    )
    trim: bool = option(
        Kind.SWITCH,
        "Set aside what follows arrival",
        "Whether to set aside the fixes that follow arrival at a shared destination.",
        default=True,
        advanced=True,
        topic=HOMING,
    )
    colony: tuple[tuple[float, float], ...] = option(
        Kind.POINT,
        "Colony",
        "The central place that the animals make trips from, such as a colony, nest or den. Fixes there get no state. "
        "Found from the tracks if not given.",
        many=True,
        advanced=True,
        topic="Colonies",
    )
    colony_radius: float | None = option(
        Kind.METRES,
        "Colony radius",
        "A fix within this distance of its colony is at the colony. By default a twentieth of the distance at "
        "which the animals travel, and enough for all nests.",
        minimum=1,
        advanced=True,
        topic="Colonies",
    )
    find_colony: bool = option(
        Kind.SWITCH,
        "Look for a colony",
        "Whether to look for a central place, if none is given.",
        default=True,
        advanced=True,
        topic="Colonies",
    )
    deployments: Path | None = option(
        Kind.FILE,
        "Table of deployments",
        "A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods are "
        "set aside, and those within them are taken as deployed. Judged from the tracks if not given.",
        advanced=True,
    )
    find_undeployed: bool = option(
        Kind.SWITCH,
        "Look for fixes that are not of a live, free animal",
        "Whether to find and set aside fixes before deployment, in transport, and after death or loss of the tag.",
        default=True,
        advanced=True,
    )
    max_speed: float | None = option(
        Kind.NUMBER,
        "Maximum speed (m/s)",
        "Faster steps, in metres a second, are position errors. Judged from the data if not given.",
        minimum=1e-6,
        advanced=True,
    )
    max_gap: float | None = option(
        Kind.SECONDS,
        "Maximum gap",
        "A longer silence of the tag is not taken as a step. By default that is about six of the usual "
        "intervals, or of those of a slower schedule.",
        minimum=0.001,
        advanced=True,
    )
    rest_radius: float | None = option(
        Kind.METRES,
        "Rest radius",
        "An animal is at rest while the fixes of a window spread less than this (root mean square). "
        "Judged from the position noise if not given.",
        minimum=0,
        advanced=True,
    )
    window: int = option(
        Kind.INTEGER,
        "Window (fixes)",
        "The number of fixes over which entropy and rest are judged.",
        default=30,
        minimum=4,
        maximum=2000,
        advanced=True,
        inherited=True,
    )


@dataclass(frozen=True)
class MeasuringOptions(CleaningOptions):
    topic = "Entropy"
    dimension: int = option(
        Kind.INTEGER,
        "Embedding dimension",
        "The number of delayed copies of the path that each window compares.",
        default=5,
        minimum=1,
        maximum=30,
        advanced=True,
        inherited=True,
    )
    lag: int = option(
        Kind.INTEGER,
        "Embedding lag (fixes)",
        "The delay between those copies.",
        default=1,
        minimum=1,
        advanced=True,
        inherited=True,
    )
    scaling: str = option(
        Kind.CHOICE,
        "Scaling",
        "'isotropic' gives the same entropy on every heading. 'per-column' reproduces Roberts et al. (2004), "
        "and is inflated where tracks run along a grid axis.",
        default="isotropic",
        choices=("isotropic", "per-column"),
        advanced=True,
        inherited=True,
    )
    use_altitude: bool = option(
        Kind.SWITCH,
        "Use altitude",
        "Measure entropy in three dimensions. GPS altitude is much noisier than position.",
        default=False,
        advanced=True,
        inherited=True,
    )
