"""Covariates of the other animals that were tracked at the same time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from geoengine.arrays import Floats
from geoengine.covariate import Covariate
from geoengine.errors import InputError
from geoengine.landscape.company import Herd
from geoengine.landscape.journeys import bearing, velocities
from geoengine.progress import Progress, silent
from geoengine.tracks.tracks import Tracks

MOST_SPECIES = 12
SOURCE = "neighbours"
_SLACK = 0.05  # of the interval: loggers on one schedule do not fix at the very same moment
_SAMPLING_ERROR = 0.1  # of the share with company; nearer to a threshold than this, every fix is counted


@dataclass(frozen=True)
class Neighbours:
    """The covariates, the radius of the density, and the share of fixes at which another animal was tracked."""

    covariates: list[Covariate]
    radius: float
    accompanied: float


def measure_neighbours(
    tracks: Tracks,
    count: int = 1,
    radius: float | None = None,
    species: Covariate | None = None,
    progress: Progress = silent,
    least_accompanied: float = 0.0,
) -> Neighbours:
    """Measure the `count` nearest animals of the same group, the nearest of each species, and the density.

    There are no covariates unless more than the share `least_accompanied` of the fixes have company.
    """
    herd = _herd(tracks, species)
    gaps = herd.sampled_gaps()
    if (share := float(np.isfinite(gaps).mean())) < least_accompanied - _SAMPLING_ERROR:
        return Neighbours([], radius or 0.0, share)
    if radius is None:
        if np.isnan(gaps).all():  # the sample may have missed a brief meeting
            gaps = np.hypot(*herd.company(1, 0.0, progress).way[:, 0].T)
        radius = 0.0 if np.isnan(gaps).all() else float(f"{3 * np.nanmedian(gaps):.1g}") or 1.0
    company = herd.company(count, radius, progress)
    accompanied = np.isfinite(company.fix[:, 0])
    if (share := float(accompanied.mean())) <= least_accompanied:
        return Neighbours([], radius, share)
    velocity = velocities(tracks)
    names = [f"neighbour{rank + 1 if rank else ''}" for rank in range(count)]
    names += [f"neighbour_{level}" for level in (species and species.levels) or ()]
    covariates = [
        covariate
        for slot, name in enumerate(names[: company.fix.shape[1]])
        for covariate in _towards(name, company.way[:, slot], company.fix[:, slot], velocity, tracks)
    ]
    density = np.where(accompanied, company.within / (np.pi * radius**2) * 10_000, np.nan)
    covariates.append(Covariate("neighbour_density", density, "animals/ha", SOURCE))
    if species is not None:
        own = np.where(herd.kind >= 0, herd.kind, np.nan)[tracks.segment]
        other = np.where(accompanied, own[np.nan_to_num(company.fix[:, 0]).astype(int)], np.nan)
        same = np.where(np.isnan(own + other), np.nan, own == other)
        covariates.append(replace(species, values=own))
        covariates.append(Covariate("neighbour_same_species", same, "", SOURCE, ("0", "1")))
    return Neighbours(covariates, radius, share)


def _towards(name: str, way: Floats, fix: Floats, velocity: Floats, tracks: Tracks) -> Iterator[Covariate]:
    """Speeds are taken along the line between the two. The change in their distance would not do: sideways
    steps always widen a gap, and so pass for repulsion."""
    yield Covariate(f"{name}_distance", tracks.projection.distance(tracks.xy, tracks.xy + way), "m", SOURCE)
    yield bearing(f"{name}_bearing", way, SOURCE)
    theirs = np.column_stack([np.interp(fix, np.arange(len(fix)), part) for part in velocity.T])
    with np.errstate(invalid="ignore"):
        line = way / np.hypot(*way.T)[:, None]
    for measure, moving in (("speed_toward", velocity), ("approach", velocity - theirs)):
        yield Covariate(f"{name}_{measure}", (moving * line).sum(axis=1), "m/s", SOURCE, optional=True)


def _herd(tracks: Tracks, species: Covariate | None) -> Herd:
    identities, track = tracks.identities, tracks.segment_track
    group = (
        np.zeros(len(track), dtype=int)
        if identities.group_of_track is None
        else identities.group_of_track[track]
    )
    kind = np.full(len(track), -1)
    if species is not None:
        if len(species.levels or ()) > MOST_SPECIES:
            raise InputError(
                f"--species {species.name} has {len(species.levels or ())} values, and the limit is {MOST_SPECIES}. "
                "Name a column of species, sexes or roles."
            )
        least, greatest = (
            extreme.reduceat(species.values, tracks.offsets[:-1]) for extreme in (np.fmin, np.fmax)
        )
        if (least < greatest).any():
            name = identities.track_names[track[np.argmax(least < greatest)]]
            raise InputError(
                f"--species {species.name} changes within track {name}. Name a column that does not."
            )
        kind = np.nan_to_num(least, nan=-1).astype(int)
    animal = identities.animal_of_track[track]
    return Herd(
        np.ascontiguousarray(tracks.xy),
        tracks.time,
        tracks.offsets,
        animal,
        group,
        kind,
        _SLACK * tracks.interval,
    )
