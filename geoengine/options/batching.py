"""Options for maps by group, for studies larger than memory, and for batches."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .schema import Kind, Operation, Output, option
from .writing import WritingOptions


@dataclass(frozen=True)
class GroupingOptions:
    by: tuple[str, ...] = option(
        Kind.COLUMN,
        "Also map by",
        "Also write maps for each value of these columns, such as site, animal, 'file' or 'folder'. "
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


@dataclass(frozen=True)
class BatchOptions(WritingOptions):
    study: Path = option(
        Kind.FILE, "Study file", "The TOML file that lists the analyses.", required=True, suffixes=(".toml",)
    )
    out: Path | None = option(
        Kind.OUTPUT_FOLDER,
        "Results folder",
        "The folder for the results, instead of the one that the file names.",
    )
    dry_run: bool = option(
        Kind.SWITCH,
        "Only list the jobs",
        "Check the file and list its jobs, without running them.",
        default=False,
    )
    workers: int | None = option(
        Kind.INTEGER,
        "Processes",
        "How many jobs or partitions to work on at once. By default one for each core; fewer need less memory.",
        minimum=1,
        maximum=1024,
        advanced=True,
    )
    scheduler: str | None = option(
        Kind.TEXT,
        "Dask scheduler",
        "The address of a Dask scheduler to run on, such as tcp://127.0.0.1:8786.",
        advanced=True,
    )


BATCH = Operation(
    "batch",
    "Run a batch of analyses",
    "Tools",
    "Run all the analyses that a study file lists.",
    "The file, in TOML, lists studies, how to split them and which options to vary. Jobs run side by side. "
    "One that fails does not stop the others, and running the file again skips those that are finished.",
    BatchOptions,
    (Output("index", "Index of jobs", "index.csv"),),
    example="from pathlib import Path\n"
    """Path("study.toml").write_text('tracks = "sample/flights.csv.gz"\\nsweep.window = [20, 40]')\n"""
    'geoengine.batch("study.toml", dry_run=True)',
)
