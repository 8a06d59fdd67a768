"""Options for cleaning tracks and measuring their entropy."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from .reading import ReadingOptions
from .schema import Kind, option


@dataclass(frozen=True)
class CleaningOptions(ReadingOptions):
    # The options that the user set, which outrank those of an earlier step. It is not an option itself.
    given: tuple[str, ...] = field(default=(), compare=False)
    home: tuple[float, float] | None = option(
        Kind.POINT,
        "Destination",
        "Where the tracks end, such as the loft. What follows arrival is set aside. "
        "Found from the tracks if not given.",
    )
    trim: bool = option(
        Kind.SWITCH,
        "Set aside what follows arrival",
        "Whether to set aside the fixes that follow arrival at a shared destination.",
        default=True,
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
        "Highest believable speed (m/s)",
        "Faster steps, in metres a second, are position errors. Judged from the data if not given.",
        minimum=1e-6,
        advanced=True,
    )
    max_gap: float | None = option(
        Kind.SECONDS,
        "Longest step in time",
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
