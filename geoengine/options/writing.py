"""Options for where results go and how maps are drawn."""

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
    cell_size: float | None = option(
        Kind.METRES,
        "Cell size",
        "The side of a raster cell. By default 150 m, or a round size that suits a smaller or larger study.",
        minimum=0.001,
    )
    smoothing: float | None = option(
        Kind.METRES,
        "Smoothing radius",
        "The standard deviation of a Gaussian smoother; 0 for none. By default 3 x 3 cells.",
        minimum=0,
        advanced=True,
    )
    extent: tuple[float, float, float, float] | None = option(
        Kind.EXTENT,
        "Map extent",
        "The area to map, in longitude and latitude. By default all of the tracks.",
        advanced=True,
    )
