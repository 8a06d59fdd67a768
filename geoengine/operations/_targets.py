"""The behaviours that a driver model can explain."""

import re
from dataclasses import replace

import numpy as np

from geoengine.arrays import Floats
from geoengine.covariate import Covariate
from geoengine.errors import InputError, OptionError
from geoengine.landscape.surroundings import Surroundings, column_covariate
from geoengine.measures import measure
from geoengine.options import DriverOptions
from geoengine.options.measures import MEASURES
from geoengine.progress import Progress
from geoengine.tracks.tracks import Tracks
from geoengine.wording import listed

TOWARDS_NEIGHBOUR = re.compile(r"(approach|speed_toward)(_.+)?")


def is_windowed(target: str) -> bool:
    """Whether a target comes from windows that slide along the track."""
    return (
        MEASURES[target].windowed if target in MEASURES else re.fullmatch(r"p_state\d+", target) is not None
    )


def measure_target(name: str, surroundings: Surroundings, progress: Progress) -> Covariate:
    """Return a column of the input, a measure of movement or a covariate, at every fix."""
    tracks = surroundings.tracks
    if name.lower() in MEASURES or name in (*tracks.columns.column_names, *tracks.measured):
        column = measure(tracks, name, progress)
        return Covariate(name, column.values, column.unit, "" if name.lower() in MEASURES else "column")
    approach = TOWARDS_NEIGHBOUR.fullmatch(name)
    wanted = f"neighbour{approach[2] or ''}_{approach[1]}" if approach else name
    for found in surroundings.at_fixes(np.arange(len(tracks)), wanted.__eq__, progress):
        if found.levels is None and found.period is None:
            return found
    if approach:
        raise InputError(
            f"--target {name} needs animals tracked together"
            + (
                f", and a --species column that holds {approach[2][1:]!r}."
                if approach[2]
                else ". Give --group."
            )
        )
    try:
        return Covariate(name, measure(tracks, name).values, source="column")
    except InputError as problem:
        raise InputError(
            f"{problem} --target may also be {', '.join(MEASURES)}, approach or p_stateN."
        ) from None


def of_focal_species(target: Covariate, tracks: Tracks, options: DriverOptions) -> Covariate:
    """Return the target, missing for all but the animals of `--focal`."""
    if options.focal is None:
        return target
    if options.species is None:
        raise OptionError("--focal needs --species, the column that says which species each animal is.")
    species = column_covariate(tracks, options.species, as_category=True)
    if options.focal not in (levels := species.levels or ()):
        raise OptionError(
            f"--focal {options.focal} is not in column {options.species}, which holds {listed(levels)}."
        )
    return replace(
        target, values=np.where(species.values == levels.index(options.focal), target.values, np.nan)
    )


def as_probability(name: str, probabilities: Floats) -> Covariate:
    """Return the column of (fixes, states) probabilities that a name such as p_state2 stands for."""
    number, count = int(name.removeprefix("p_state")), probabilities.shape[1]
    if not 1 <= number <= count:
        raise InputError(
            f"--target {name} does not exist: the states are numbered 1 to {count}. See --states."
        )
    return Covariate(name, probabilities[:, number - 1])
