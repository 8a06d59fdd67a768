"""Options that say how to read tracks and which grid to put them on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .schema import Kind, option


@dataclass(frozen=True)
class ReadingOptions:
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
    )
    animal: str | None = option(
        Kind.COLUMN,
        "Animal column",
        "The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given; "
        "failing that, each track is an animal.",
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
        "Greatest DOP",
        "Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.",
        minimum=0.1,
        advanced=True,
    )
