"""Options for the landscape, and for the analyses: states, their overlay, and drivers."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .measures import MEASURES
from .schema import Kind, Pick, option
from .tracks import MeasuringOptions

_COVARIATES = (
    "solar_time",
    "sun_elevation",
    "daylight",
    "time_of_day",
    "neighbour_distance",
)  # the usual ones that need no layer
_PROBABILITIES = tuple(f"p_state{number}" for number in range(1, 7))


@dataclass(frozen=True)
class LandscapeOptions:
    topic = "Landscape"
    landscape: tuple[Any, ...] = option(
        Kind.LAYER,
        "Landscape layers",
        "A raster, a vector file with all its layers, or file.gpkg:layer, in any CRS. Repeat it for more. NetCDF, "
        "dated bands and a folder of dated rasters are layers that change in time.",
        many=True,
    )
    categorical: tuple[str, ...] = option(
        Kind.TEXT,
        "Categorical layers",
        "Rasters or columns whose numbers are classes, such as land cover. Judged from the values if not given.",
        many=True,
        advanced=True,
        picks=(Pick.RASTERS, Pick.COLUMNS),
    )
    class_names: tuple[Any, ...] = option(
        Kind.FILE,
        "Names of the classes",
        "A CSV file or workbook with the columns value and name, and layer if several rasters hold classes. By "
        "default the names are those in a raster's QGIS style or attribute table.",
        many=True,
        advanced=True,
        accepts=("dict",),
    )
    continuous: tuple[str, ...] = option(
        Kind.TEXT,
        "Continuous rasters",
        "Rasters that hold a quantity, although they have only a few whole numbers.",
        many=True,
        advanced=True,
        picks=(Pick.RASTERS,),
    )
    elevation: tuple[str, ...] = option(
        Kind.TEXT,
        "Elevation rasters",
        "Rasters that hold heights, and so have a slope. Found by name (elevation, DEM, SRTM...) if not given.",
        many=True,
        advanced=True,
        picks=(Pick.RASTERS,),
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
    topic = "Covariates"
    radius: float | None = option(
        Kind.METRES,
        "Radius for length and cover",
        "The distance around each fix within which lines, polygons and points are added up. By default 300 m, "
        "or a size that suits a much smaller or larger study.",
        minimum=0.001,
        maximum=50_000,
        advanced=True,
    )
    map_time: str | None = option(
        Kind.TEXT,
        "Time that maps show",
        "The date, or time in UTC, at which maps take the layers that change, as in 2014-01-05 18:00. By default that "
        "of the middle fix.",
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
    topic = "Drivers"
    target: str = option(
        Kind.TEXT,
        "Behaviour to explain",
        "entropy, speed, turning, a state by its name or as p_state2, or any numeric column; approach, how fast "
        "the gap to the nearest neighbour closes, or speed_toward, the animal's own part in that. With --species, "
        "also approach_NAME and speed_toward_NAME. Where the states are not of entropy, as for collars, the "
        "default is the fastest state.",
        default="entropy",
        inherited=True,
        names=(*MEASURES, *_PROBABILITIES, "approach", "speed_toward"),
        picks=(Pick.COLUMNS,),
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
        picks=(Pick.COLUMNS, Pick.JOURNEY),
    )
    exclude: tuple[str, ...] = option(
        Kind.TEXT,
        "Covariates to leave out",
        "Covariates or layers not to offer as drivers. A * stands for any text, as in *_cover.",
        many=True,
        advanced=True,
        names=_COVARIATES,
        picks=(Pick.LAYERS, Pick.JOURNEY),
    )
    max_terms: int = option(
        Kind.INTEGER,
        "Maximum number of terms",
        "The most terms that the driver model may have. The evidence decides how many it keeps.",
        default=40,
        minimum=1,
        maximum=200,
        advanced=True,
    )


@dataclass(frozen=True)
class SeedOptions:
    seed: int = option(
        Kind.INTEGER,
        "Random seed",
        "The same input, options and seed always give the same result.",
        default=0,
        minimum=0,
        advanced=True,
    )


@dataclass(frozen=True)
class ModellingOptions(SeedOptions, CovariateOptions, MeasuringOptions):
    topic = "States"
    observe: tuple[str, ...] = option(
        Kind.TEXT,
        "Observed variables",
        f"What tells the states apart: any of {', '.join(MEASURES)} and your own columns. By default it is "
        "entropy where most fixes are seconds apart, and otherwise step lengths and turning angles. A distribution "
        "may follow a colon: gaussian, gamma, log-normal, von-mises or wrapped-cauchy.",
        default=("auto",),
        many=True,
        names=(*MEASURES, "step:log-normal", "turn:wrapped-cauchy"),
        picks=(Pick.COLUMNS,),
    )
    states: int | str = option(
        Kind.COUNT_OR_AUTO,
        "Number of states",
        "How many behavioural states to fit. With 'auto' the evidence decides.",
        default="auto",
        minimum=1,
        maximum=20,
    )
    state_names: tuple[str, ...] = option(
        Kind.TEXT,
        "Names of the states",
        "Names for layers, bands and legends, such as resting,travelling: from the lowest entropy or shortest "
        "step up. They also set the number of states.",
        many=True,
    )
    transition_covariate: tuple[str, ...] = option(
        Kind.TEXT,
        "Transition covariates",
        "What the transition probabilities, the chances of changing state, depend on: solar_time, columns, "
        "landscape layers, or any other covariate that the covariates tool measures.",
        many=True,
        names=_COVARIATES,
        picks=(Pick.COLUMNS, Pick.LAYERS, Pick.JOURNEY),
    )
    known: str | None = option(
        Kind.COLUMN,
        "Known states",
        "A column with the behaviour of some fixes, as from dives, video or observers, and empty elsewhere. Each "
        "label anchors and names a state, and the accuracy on held-out labels is reported.",
        advanced=True,
    )
    random_effects: str = option(
        Kind.CHOICE,
        "Random effects",
        "With 'animal', each animal has a random intercept in every transition. 'auto' does that where there are "
        "transition covariates and at least five animals.",
        default="auto",
        choices=("auto", "animal", "none"),
        advanced=True,
    )
    effect_shape: str = option(
        Kind.CHOICE,
        "Shape of covariate effects",
        "'smooth' lets each transition covariate curve as far as the data support (penalised splines), and "
        "'linear' lets none. 'auto' makes only the time of day smooth.",
        default="auto",
        choices=("auto", "linear", "smooth"),
        advanced=True,
    )
    knots: int | None = option(
        Kind.INTEGER,
        "Knots of each smooth",
        "How finely a smooth can bend at most. By default 17 through a cycle, such as the day, and otherwise 10.",
        minimum=5,
        maximum=50,
        advanced=True,
    )
    interaction: str | None = option(
        Kind.COLUMN,
        "Class that effects differ by",
        "A column of classes, such as sex or season. The effect of each transition covariate may then "
        "differ between the classes.",
        advanced=True,
    )
    per_track: bool = option(
        Kind.SWITCH,
        "One model for each track",
        "Fit each track on its own, with states matched across tracks, instead of one model for all.",
        default=False,
        advanced=True,
    )
    model: Any = option(
        Kind.FILE,
        "Saved model",
        "Apply the model.json of an earlier run instead of fitting a new one.",
        suffixes=(".json",),
        accepts=("BehaviourFit",),
        advanced=True,
    )


@dataclass(frozen=True)
class AssociationOptions(SeedOptions, LandscapeOptions):
    topic = "Overlay"
    class_field: tuple[str, ...] = option(
        Kind.TEXT,
        "Class field",
        "Also test each class of this field, such as each type of road. Write LAYER:FIELD for one layer only.",
        many=True,
        picks=(Pick.FIELD,),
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
        "Number of permutations",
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
