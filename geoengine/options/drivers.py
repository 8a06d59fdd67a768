"""Options for the landscape, the covariates and the driver model."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .schema import Kind, option


@dataclass(frozen=True)
class LandscapeOptions:
    landscape: tuple[Any, ...] = option(
        Kind.LAYER,
        "Landscape layers",
        "A raster, a vector file with all its layers, or file.gpkg:layer, in any CRS. Repeat it for more.",
        many=True,
    )
    categorical: tuple[str, ...] = option(
        Kind.TEXT,
        "Rasters and columns of classes",
        "Rasters or columns whose numbers are classes, such as land cover. Judged from the values if not given.",
        many=True,
        advanced=True,
    )
    continuous: tuple[str, ...] = option(
        Kind.TEXT,
        "Rasters of quantities",
        "Rasters that hold a quantity, although they have only a few whole numbers.",
        many=True,
        advanced=True,
    )
    elevation: tuple[str, ...] = option(
        Kind.TEXT,
        "Rasters of heights",
        "Rasters that hold heights, and so have a slope. Found by name (elevation, DEM, SRTM...) if not given.",
        many=True,
        advanced=True,
    )
    complete_layers: bool = option(
        Kind.SWITCH,
        "Vector layers are complete",
        "Trust vector layers beyond their own extent, as for the turbines of one wind farm. Otherwise fixes "
        "out there get missing values.",
        default=False,
        advanced=True,
        inherited=True,
    )


@dataclass(frozen=True)
class CovariateOptions(LandscapeOptions):
    radius: float | None = option(
        Kind.METRES,
        "Radius for length and cover",
        "The distance around each fix within which lines, polygons and points are added up. By default 300 m, "
        "or a size that suits a much smaller or larger study.",
        minimum=0.001,
        maximum=50_000,
        advanced=True,
    )
    weather: Path | None = option(
        Kind.FILE,
        "Weather table",
        "A CSV file with a column of times, whose other columns are matched to the fixes.",
        advanced=True,
    )
    neighbours: int | None = option(
        Kind.INTEGER,
        "Nearest neighbours",
        "How many of the nearest other animals to measure; 0 for none. By default 1, if the animals were "
        "tracked together.",
        minimum=0,
        maximum=10,
        advanced=True,
    )
    species: str | None = option(
        Kind.COLUMN,
        "Species column",
        "The column with each animal's species, sex or role. The nearest neighbour of each is then measured.",
        advanced=True,
    )
    neighbour_radius: float | None = option(
        Kind.METRES,
        "Radius for local density",
        "The distance within which neighbours are counted. By default about three times that to the nearest.",
        minimum=0.001,
        advanced=True,
    )


@dataclass(frozen=True)
class DriverOptions(CovariateOptions):
    target: str = option(
        Kind.TEXT,
        "Behaviour to explain",
        "entropy, speed, turning, a state's probability such as p_state2, or any numeric column; approach, how fast "
        "the gap to the nearest neighbour closes, or speed_toward, the animal's own part in that. With --species, "
        "also approach_NAME and speed_toward_NAME.",
        default="entropy",
        inherited=True,
    )
    focal: str | None = option(
        Kind.TEXT,
        "Species to explain",
        "Explain the behaviour of this value of the species column only. The others still count as neighbours.",
        advanced=True,
    )
    covariate: tuple[str, ...] = option(
        Kind.TEXT,
        "Further covariates",
        "Columns of the tracks to offer as drivers too, or optional covariates such as home_bearing.",
        many=True,
        advanced=True,
    )
    exclude: tuple[str, ...] = option(
        Kind.TEXT,
        "Covariates to leave out",
        "Covariates or layers not to offer as drivers. A * stands for any text, as in *_cover.",
        many=True,
        advanced=True,
    )
    max_terms: int = option(
        Kind.INTEGER,
        "Most terms",
        "The most terms that the driver model may have. The evidence decides how many it keeps.",
        default=40,
        minimum=1,
        maximum=200,
        advanced=True,
    )
