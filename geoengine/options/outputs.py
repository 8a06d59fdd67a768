"""Options for what is written, where, and how maps are drawn."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .schema import Kind, option


@dataclass(frozen=True)
class WritingOptions:
    overwrite: bool = option(
        Kind.SWITCH,
        "Replace changed files",
        "Also replace results that were edited, and files in the way from elsewhere. Inputs are never replaced.",
        default=False,
        advanced=True,
    )


@dataclass(frozen=True)
class FolderOptions(WritingOptions):
    out: Path = option(Kind.OUTPUT_FOLDER, "Results folder", "The folder for the results.", required=True)


@dataclass(frozen=True)
class GeoPackageOptions(WritingOptions):
    out: Path = option(
        Kind.OUTPUT_FILE, "Fixes", "The GeoPackage to write.", required=True, suffixes=(".gpkg",)
    )


@dataclass(frozen=True)
class MappingOptions:
    topic = "Maps"
    cell_size: float | None = option(
        Kind.METRES,
        "Cell size",
        "The side of a raster cell. By default 150 m, or a round size that suits a smaller or larger study.",
        minimum=0.001,
    )
    smoothing: float | None = option(
        Kind.METRES,
        "Smoothing radius",
        "The standard deviation of a Gaussian smoother; 0 for none. By default, whatever smoothing best predicts "
        "animals that are held out.",
        minimum=0,
        advanced=True,
    )
    extent: tuple[float, float, float, float] | None = option(
        Kind.EXTENT,
        "Map extent",
        "The area to map, in longitude and latitude. By default all of the tracks.",
        advanced=True,
    )
    paper_map: bool = option(
        Kind.SWITCH,
        "Map as in the paper",
        "Give each track one vote in a cell, and smooth over 3 x 3 cells, as Roberts et al. (2004) did.",
        default=False,
        advanced=True,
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
class GroupingOptions:
    topic = "Groups"
    by: tuple[str, ...] = option(
        Kind.COLUMN,
        "Also map by",
        "Also write maps for each value of these columns, such as site, animal, 'file', 'folder' or "
        "'daylight' (day, twilight and night). "
        "All share one grid and one set of states, so that they can be compared.",
        many=True,
    )
    period: str = option(
        Kind.CHOICE,
        "Also map by period",
        "Also write maps for each calendar period. Seasons are three months long, starting with December.",
        default="none",
        choices=("none", "year", "season", "month", "week", "day"),
        advanced=True,
    )
    season: tuple[str, ...] = option(
        Kind.TEXT,
        "Also map by your own seasons",
        "Seasons that recur each year, written as wet=Nov-Apr or rut=15Sep-20Oct. Each gets maps, a time budget and "
        "its rows in activity.csv.",
        many=True,
        advanced=True,
    )
    compare: str | None = option(
        Kind.TEXT,
        "Difference maps",
        "Subtract this group, written as site=north, from each of the others; or 'pairs' for every pair.",
        advanced=True,
    )
    separate_models: bool = option(
        Kind.SWITCH,
        "One model for each group",
        "Fit each group's states on their own. State maps then cannot be compared between groups.",
        default=False,
        advanced=True,
    )


@dataclass(frozen=True)
class ScaleOptions:
    topic = "Large studies"
    fixes_format: str = option(
        Kind.CHOICE,
        "Format of the fixes",
        "Write the analysed fixes to the GeoPackage, to fixes.parquet (far quicker for many millions), or not at all.",
        default="gpkg",
        choices=("gpkg", "parquet", "none"),
        advanced=True,
    )
    partition_size: int | None = option(
        Kind.INTEGER,
        "Fixes in memory at a time",
        "Work through the study in partitions of about this many fixes. By default only a very large study is.",
        minimum=1000,
        advanced=True,
    )
