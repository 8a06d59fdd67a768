"""Chooses the rows, the covariates and the independent units of a driver analysis, and carries it out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.covariate import Covariate
from geoengine.errors import AnalysisError, OptionError
from geoengine.landscape import hilbert_positions
from geoengine.landscape.journeys import HOME, stride
from geoengine.landscape.surroundings import Surroundings, column_covariate
from geoengine.operations._targets import is_windowed
from geoengine.options import ExplainingOptions
from geoengine.progress import Progress
from geoengine.rbf import (
    FOLDS,
    Curve,
    DriverModel,
    Observations,
    Tie,
    Validation,
    balanced_folds,
    cross_validate,
    fit_observations,
    one_blas_thread,
    response_curves,
    spread_rows,
)
from geoengine.tracks.tracks import Tracks
from geoengine.wording import listed

_MOST_ROWS, _FEW_ROWS = 200_000, 5000
_ROWS_PER_WINDOW = 3  # more would only repeat one another
_PLACES = 150
_TIME_BLOCKS = 20
_LEAST_ROWS = 50


@dataclass(frozen=True)
class DriverStudy:
    """A fitted model and the evidence about it."""

    model: DriverModel
    rejected: tuple[str, ...]  # the drivers of a model that was dropped, because it failed on held-out data
    offered: Sequence[Covariate]  # at every row that has the target, complete or not
    validation: Validation
    unit_name: str  # of what is held out and resampled
    together: bool  # whether the animals count by their groups
    curves: Sequence[Curve]


def offer_covariates(
    tracks: Tracks, surroundings: Surroundings, options: ExplainingOptions
) -> tuple[Surroundings, list[str]]:
    """Return the surroundings with the input's own covariates added, and the names of all that are on offer."""
    known = {each.name for each in (*surroundings.of_layers, *surroundings.others)}
    added = [each for each in earlier_covariates(tracks) if each.name not in known]
    known |= {each.name for each in added}
    for name in dict.fromkeys(name for name in options.covariate if name not in known):
        if name not in (columns := tracks.columns.column_names):
            raise OptionError(
                f"--covariate {name} is unknown. There are: {listed([*columns, *sorted(known)], 60)}."
            )
        added.append(column_covariate(tracks, name, name in options.categorical))
    surroundings = replace(surroundings, others=[*surroundings.others, *added])
    candidates = [*surroundings.of_layers, *surroundings.others]
    excluded: set[str] = set()
    for pattern in options.exclude:
        literal = pattern.replace("[", "[[]")
        matched = {
            each.name for each in candidates if fnmatchcase(each.name, literal) or each.source == pattern
        }
        if not matched:
            raise OptionError(
                f"--exclude {pattern} matches no covariate. There are: {listed(sorted(known), 60)}."
            )
        excluded |= matched
    excluded |= {each.name for each in candidates if each.optional}
    return surroundings, [
        each.name for each in candidates if each.name in options.covariate or each.name not in excluded
    ]


def study_drivers(
    surroundings: Surroundings,
    names: Sequence[str],
    target: Covariate,
    options: ExplainingOptions,
    progress: Progress,
) -> DriverStudy:
    """Fit a model of the target, test it on held-out data, and trace its curves."""
    tracks = surroundings.tracks
    fix = np.flatnonzero(np.isfinite(target.values))
    overlap = (
        tracks.settings.window
        if is_windowed(target.name)
        else 1
        if target.source == "column"
        else stride(tracks)
    )
    most = max(len(fix) * _ROWS_PER_WINDOW // overlap, _FEW_ROWS)
    fix = fix[spread_rows(len(fix), min(most, _MOST_ROWS))]
    if len(fix) < _LEAST_ROWS or np.ptp(target.values[fix]) == 0:
        flaw = (
            "never changes"
            if len(fix) >= _LEAST_ROWS
            else f"is known at {len(fix)} fixes, and {_LEAST_ROWS} are needed"
        )
        raise AnalysisError(f"There is nothing to explain: {target.name} {flaw}. Choose another --target.")
    offered = surroundings.at_fixes(fix, (set(names) - {target.name}).__contains__, progress)
    if not offered:
        raise OptionError(
            "No covariate is left to explain the target. Give --landscape or --covariate, or exclude fewer."
        )
    layered = {each.name for each in surroundings.of_layers}
    of_layers = [each for each in offered if each.name in layered]
    if of_layers and all(np.isnan(each.values).all() for each in of_layers):
        raise AnalysisError(
            "No landscape layer covers any of the fixes. Check the layers' CRS, or pass --complete-layers if "
            "vector layers hold every feature there is."
        )
    groups = tracks.identities.group_of_track
    group = np.zeros(len(fix), dtype=int) if groups is None else groups[tracks.track[fix]]
    ties = [Tie(group, tracks.time[fix], names)] if surroundings.together else []
    if fixed := [each.name for each in offered if each.name in layered or each.source == HOME]:
        ties.append(place_tie(tracks.xy.take(fix, axis=0), fixed))
    # Joined to another covariate, a distance from a fixed point would only serve to single out a place.
    controls = {"release_distance", "home_distance"} - layered
    observations = Observations(offered, target.values[fix], tracks.animal[fix], ties, controls)
    with one_blas_thread():
        model = fit_observations(observations, options.max_terms, progress=progress)
        idle = {encoding.name for encoding in model.encodings if encoding.width == 0}
        rows = np.flatnonzero(observations.complete(idle))
        usable = [each for each in offered if each.name not in idle]
        if not usable or len(rows) < _LEAST_ROWS or np.ptp(observations.target[rows]) == 0:
            raise AnalysisError(
                "Too few fixes have the target and covariates that vary. Leave out those that are often missing "
                "with --exclude, or give others with --landscape."
            )
        observations = replace(observations, covariates=usable).take(rows)
        owner, owners = (group[rows], "groups") if surroundings.together else (observations.animal, "animals")
        unit_name, unit, fold_of_unit = _units(owner, owners, tracks.time[fix[rows]])
        validation = cross_validate(observations, unit, fold_of_unit, options.max_terms, progress)
        rejected: tuple[str, ...] = ()
        if validation.gain(validation.predictions(), validation.linear_predictions(()))[0] < -1e-9:
            rejected = tuple(driver.name for driver in model.drivers)
            model = replace(model, terms=(), weights=(), constant=float(observations.target.mean()))
        curves = response_curves(model, observations, unit, options.seed, progress)
    return DriverStudy(model, rejected, offered, validation, unit_name, surroundings.together, curves)


def _units(owner: Integers, owners: str, time: Floats) -> tuple[str, Integers, Integers]:
    """Return what counts as independent, which of them each row belongs to, and the fold of each."""
    unit = np.unique(owner, return_inverse=True)[1]
    if unit.max() + 1 >= FOLDS:
        return owners, unit, balanced_folds(unit)
    unit[np.lexsort((time, unit))] = np.arange(len(unit)) * _TIME_BLOCKS // len(unit)
    return "time blocks", unit, np.arange(_TIME_BLOCKS) * FOLDS // _TIME_BLOCKS


def place_tie(xy: Floats, covariates: Sequence[str]) -> Tie:
    """Cut the ground that the fixes cover into the largest patches of which there are enough.

    Animals that share a route share all that lies along it, so a layer can pass for whatever else is there.
    """
    position = hilbert_positions(xy)
    visited = np.unique(position)
    coarseness = next((bits for bits in range(30, 0, -1) if len(np.unique(visited >> bits)) >= _PLACES), 0)
    return Tie(position >> coarseness, position.astype(float), covariates)


def earlier_covariates(tracks: Tracks) -> list[Covariate]:
    """Return the covariates that the input holds, if it is the output of `covariates`."""
    described = tracks.provenance.merged("covariates")
    return [
        replace(
            column_covariate(tracks, name, facts["category"]),
            **{key: facts[key] for key in ("unit", "source", "period", "optional")},
        )
        for name, facts in described.items()
        if name in tracks.columns.column_names
    ]
