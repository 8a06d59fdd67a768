"""The time that each fix stands for, over all states and in each, and how much of it lies inside polygons."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from scipy import ndimage

from geoengine.arrays import Flags, Floats, Integers
from geoengine.behaviour.states import States
from geoengine.tracks.schedule import LONGEST_STEP
from geoengine.tracks.tracks import Tracks
from geoengine.utilisation import share_interval, shares_inside


@dataclass(frozen=True)
class Stays:
    """Seconds, as (1 + states, fixes): row 0 is all states together, and row k is state k."""

    tracks: Tracks
    before: Floats  # on the second half of the step that ends at each fix
    after: Floats  # on the first half of the step that leaves it
    still: Floats  # at the fix itself, in the silences beside it, which have no state

    @classmethod
    def of(cls, tracks: Tracks, states: States | None) -> Stays:
        """Count every step, and all of a silence that was rest. Any other silence counts as one usual step.

        Time at a colony is no part of a range.
        """
        away = ~tracks.at_colony
        half = tracks.seconds / 2 * (away & np.roll(away, -1))
        before, after, still = np.zeros((3, 1 + (states.n_states if states else 0), len(tracks)))
        before[0, 1:], after[0] = half[:-1], half
        if states is not None:
            chances = np.nan_to_num(states.probabilities.T)
            known = half[:-1] * ((states.state[:-1] > 0) & (states.state[1:] > 0))
            for seconds, own in ((after[1:, :-1], 2 * states.ahead), (before[1:, 1:], 2 * states.ahead - 1)):
                own = min(max(own, 0), 1)
                seconds[:] = known * (own * chances[:, :-1] + (1 - own) * chances[:, 1:])
        elapsed = np.where(np.diff(tracks.track) == 0, np.diff(tracks.time), 0)
        silent = np.flatnonzero((half[:-1] == 0) & (elapsed > 0))
        if len(silent):
            # Where a tag was slow throughout, its long waits are the usual steps.
            usual = ndimage.median_filter(elapsed, 9, mode="mirror")[silent]
            counted = tracks.waited[silent + 1] | (elapsed[silent] <= LONGEST_STEP * usual)
            counted &= away[silent] & away[silent + 1]
            seconds = np.where(counted, elapsed[silent], np.minimum(usual, elapsed[silent]))
            for end in (silent, silent + 1):
                still[0, end] += away[end] * seconds / 2
        return cls(tracks, before, after, still)

    @cached_property
    def seconds(self) -> Floats:
        return self.before + self.after + self.still

    @cached_property
    def joined(self) -> Flags:
        """Whether a step ends at each fix."""
        return self.before[0] > 0

    def by_animal(self) -> dict[int, Integers]:
        """Return each animal's fixes, with its tracks in the order in which they began."""
        tracks = self.tracks
        present, first = np.unique(tracks.segment_track, return_index=True)
        starts = tracks.offsets[np.append(first, -1)]
        runs: dict[int, list[Integers]] = {}
        for k in np.argsort(tracks.time[starts[:-1]], kind="stable"):
            animal = int(tracks.identities.animal_of_track[present[k]])
            runs.setdefault(animal, []).append(np.arange(starts[k], starts[k + 1]))
        return {animal: np.concatenate(runs[animal]) for animal in sorted(runs)}

    def unit_of_animal(self) -> Integers:
        """Return each animal's independent unit. Groups that share an animal are one."""
        from scipy.sparse import coo_array, csgraph

        who, unit = self.tracks.identities, self.tracks.units.of_track
        count = len(who.animal_names)
        size = count + int(unit.max()) + 1
        links = coo_array((np.ones(len(unit)), (who.animal_of_track, count + unit)), shape=(size, size))
        return csgraph.connected_components(links, directed=False)[1][:count]

    def inside(self, polygon: shapely.Geometry) -> list[list[dict[str, Any]]]:
        """Return for each state the use inside a polygon: by all animals, and then by each."""
        trip = None if self.tracks.colonies is None else self.tracks.trip
        xy, animal, names = self.tracks.xy, self.tracks.animal, self.tracks.identities.animal_names
        middle = np.where(self.joined[:, None], (xy + np.roll(xy, 1, axis=0)) / 2, xy)
        onward = np.where(self.after[0, :, None] > 0, np.roll(middle, -1, axis=0), xy)
        within = sum(
            seconds * shares_inside(polygon, xy, end)
            for seconds, end in ((self.before, middle), (self.after, onward), (self.still, xy))
        )
        unit, tables = self.unit_of_animal(), []
        for spent, seconds in zip(np.asarray(within), self.seconds, strict=True):
            hours, total = (np.bincount(animal, each, len(names)) / 3600 for each in (spent, seconds))
            # A visit in a state needs that state to be likely there, not merely possible.
            visits = (spent > 0) & (spent >= 0.5 * np.asarray(within)[0] * (seconds < self.seconds[0]))
            entered = np.bincount(animal[visits], minlength=len(names)) > 0
            trips = [
                None if trip is None else _trips(animal, trip, at, len(names)) for at in (visits, seconds > 0)
            ]
            tracked = np.bincount(animal, self.seconds[0], len(names)) / 3600
            tables.append(_use_rows(names, unit, hours, total, tracked, entered, *trips))
        return tables


def _trips(animal: Integers, trip: Integers, among: Flags, animals: int) -> Integers:
    fix = np.flatnonzero(among & (trip >= 0))
    return np.bincount(animal[fix[np.unique(trip[fix], return_index=True)[1]]], minlength=animals)


def _use_rows(
    names: Any,
    unit: Integers,
    hours: Floats,
    total: Floats,
    tracked: Floats,
    entered: Flags,
    trips: Integers | None,
    all_trips: Integers | None,
) -> list[dict[str, Any]]:
    """In the population's share each animal counts once, however long it was tracked, as in its distribution."""
    present = total > 0
    if not present.any():
        return []

    def row(among: Any) -> dict[str, Any]:
        counts = {"hours": hours, "of_hours": total, "animals": entered, "of_animals": present}
        counts |= {} if trips is None or all_trips is None else {"trips": trips, "of_trips": all_trips}
        return {name: values[among].sum().item() for name, values in counts.items()}

    def interval(name: str, part: Any, whole: Any, scale: float) -> dict[str, float]:
        low, high = share_interval(*(np.bincount(unit, each).astype(float) for each in (part, whole)))
        return {f"{name}low": low * scale, f"{name}high": high * scale}

    part, whole = (
        np.divide(each, tracked, where=present, out=np.zeros(len(each))) for each in (hours, total)
    )
    population: dict[str, Any] = {"animal": None, "share": float(part.sum() / whole.sum())} | row(present)
    population |= interval("", part, whole, 1) | interval("hours_", hours, total, population["of_hours"])
    population |= interval("animals_", entered, present, population["of_animals"])
    if trips is not None:
        population |= interval("trips_", trips, all_trips, population["of_trips"])
    return [population] + [
        {"animal": names[k], "share": float(hours[k] / total[k])} | row([k]) for k in np.flatnonzero(present)
    ]
