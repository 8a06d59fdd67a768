"""The daily rhythm: how tracked time is spent in each hour, and by day, twilight and night."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geoengine.arrays import Floats, Integers, run_offsets
from geoengine.behaviour.budgets import STATELESS, stateless_kinds
from geoengine.behaviour.groups import BY_DAYLIGHT
from geoengine.behaviour.states import States
from geoengine.kernels import kernel
from geoengine.records import Clock
from geoengine.tracks.sun import DAY, DAYLIGHT, HORIZONS, HOUR, Almanac, Sun, why_no_sun
from geoengine.tracks.tracks import Tracks

HOURS = 24
CLOCKS = {
    "solar_hour": "local solar time",
    "utc_hour": "UTC",
    "written_hour": "the input's clock, of no stated zone",
}
"""The name of the column of hours, and the clock that it keeps."""

_MOST_HOURLY_GROUPS = 100


def clock_of(tracks: Tracks) -> str:
    """Return the key in `CLOCKS` of the best clock that the tracks allow; nothing for plain seconds."""
    if tracks.clock is Clock.ELAPSED:
        return ""
    return (
        "solar_hour"
        if not why_no_sun(tracks)
        else "utc_hour"
        if tracks.clock is Clock.UTC
        else "written_hour"
    )


@dataclass(frozen=True)
class Activity:
    """Seconds of each group (the study is "") and animal. Those of a study's partitions add up.

    Each array has a row for each hour and then each of `DAYLIGHT`, and the columns of a `TimeBudget`.
    """

    clock: str
    seconds: dict[str, dict[str, Floats]]

    @classmethod
    def of(cls, states: States, labels: Sequence[str] = (), group: Integers | None = None) -> Activity:
        """Share out every step and silence among the hours that it spans. `group` indexes `labels` at each fix."""
        tracks, paths = states.tracks, states.paths
        unit_names, of_track = _owners(tracks)
        unit = of_track[tracks.track]
        runs = run_offsets(pair := unit if group is None or not labels else group * len(unit_names) + unit)
        pairs, cell = np.unique(pair[runs[:-1]], return_inverse=True)
        cell = np.repeat(cell.astype(np.int32), np.diff(runs))

        # The column of the step that each fix ends: -1 if it has the states of its fixes, -2 if there is none.
        column = np.full(len(tracks), -2, dtype=np.int8)
        for number, kind in enumerate(stateless_kinds(tracks), start=states.n_states):
            column[kind] = number
        column[paths.fix[paths.joined]] = -1
        column[run_offsets(tracks.track)[:-1]] = -2

        clock = clock_of(tracks)
        if clock == "solar_hour":
            sun = Sun.at(tracks)
        else:
            nowhere = np.zeros(len(tracks))
            sun = Sun(tracks.time, nowhere, nowhere, Almanac(np.array([0.0, DAY]), np.zeros(2), np.zeros(2)))
        sums = np.zeros((len(pairs), HOURS + len(DAYLIGHT), states.n_states + len(STATELESS)))
        sky = (sun.lon, sun.lat, sun.almanac.time, sun.almanac.declination, sun.almanac.ahead)
        probabilities = np.ascontiguousarray(states.probabilities)
        _share_out(sums, cell, column, probabilities, float(states.ahead), tracks.time, *sky)
        _add_thinned_ends(sums, cell, tracks, sun)

        seconds: dict[str, dict[str, Floats]] = {"": {}}
        for number, own in zip(pairs.tolist(), sums, strict=True):
            name = unit_names[number % len(unit_names)]
            seconds[""][name] = seconds[""].get(name, 0) + own
            if labels:
                seconds.setdefault(labels[number // len(unit_names)], {})[name] = own
        return cls(clock, seconds)

    def __add__(self, other: Activity) -> Activity:
        seconds = {label: dict(units) for label, units in self.seconds.items()}
        for label, units in other.seconds.items():
            mine = seconds.setdefault(label, {})
            mine |= {name: own + mine.get(name, 0) for name, own in units.items()}
        return replace(self, seconds=seconds)

    @property
    def columns(self) -> list[str]:
        """Those of activity.csv."""
        when = [self.clock] * bool(self.clock) + ["daylight"] * (self.clock == "solar_hour")
        return ["group", *when, "state", "state_name", "seconds", "share", "low", "high", "units", "note"]

    def by_daylight(self) -> dict[str, Floats]:
        """Return the time budgets under the labels that the groups have when they are also made by daylight."""
        return {
            f"{label}{',' * bool(label)}{BY_DAYLIGHT}={name}": np.sum(list(units.values()), axis=0)[HOURS + k]
            for label, units in self.seconds.items()
            for k, name in enumerate(DAYLIGHT)
        }

    def rows(self, states: States) -> Iterator[dict[str, Any]]:
        """Yield the rows of activity.csv: for the study and then each group, all time, daylight, and the hours.

        `states` are of the study, or of a sample whose herds then stand for all.
        """
        from geoengine.utilisation import share_interval

        (owners, of_track), herds = _owners(states.tracks), states.tracks.units
        herd_of = dict(zip((owners[each] for each in of_track), herds.of_track.tolist(), strict=True))
        is_one_herd = herds.noun == "herd" and not herds.of_track.any()
        kinds = [*enumerate(states.names, start=1), *((None, name) for name in STATELESS)]
        occurs = np.sum(list(self.seconds[""].values()), axis=(0, 1)) > 0
        for label, units in sorted(self.seconds.items()):
            independent: dict[int | str, Floats] = {}
            for name, own in units.items():
                herd = herd_of.get(name, 0 if is_one_herd else name)
                independent[herd] = own + independent.get(herd, 0)
            seconds = np.array(list(independent.values()))
            periods: list[tuple[dict[str, Any], Floats]] = [({}, seconds[:, :HOURS].sum(axis=1))]
            if self.clock == "solar_hour":
                periods += [({"daylight": name}, seconds[:, HOURS + k]) for k, name in enumerate(DAYLIGHT)]
            if self.clock and (not label or len(self.seconds) <= _MOST_HOURLY_GROUPS + 1):
                periods += [({self.clock: hour}, seconds[:, hour]) for hour in range(HOURS)]
            for when, spent in periods:
                tracked = spent.sum(axis=1)
                for k, (state, name) in enumerate(kinds):
                    if not (state or occurs[k]):
                        continue
                    row = {"group": label, **when, "state": state, "state_name": name}
                    row |= {
                        "seconds": round(float(spent[:, k].sum()), 3),
                        "units": int(np.count_nonzero(tracked)),
                    }
                    if not tracked.any():
                        yield row | {"note": f"no {when.get('daylight', 'time')} while tracked"}
                        continue
                    low, high = (
                        None if np.isnan(end) else end for end in share_interval(spent[:, k], tracked)
                    )
                    yield row | {"share": float(spent[:, k].sum() / tracked.sum()), "low": low, "high": high}


def _owners(tracks: Tracks) -> tuple[tuple[str, ...], Integers]:
    """Return the names of the input's groups, or else its animals, which hold across partitions; and each track's."""
    who = tracks.identities
    return (
        (who.animal_names, who.animal_of_track)
        if who.group_of_track is None
        else (who.group_names, who.group_of_track)
    )


def _add_thinned_ends(sums: Floats, cell: Integers, tracks: Tracks, sun: Sun) -> None:
    """Count as unobserved, as the budget does, the moments by which thinned fixes outlast a track's steps."""
    offsets = run_offsets(tracks.track)
    first, last = offsets[:-1], offsets[1:] - 1
    extra = tracks.tracked_seconds[tracks.track[last]] - (tracks.time[last] - tracks.time[first])
    there = Sun(sun.time[last], sun.lon[last], sun.lat[last], sun.almanac)
    for row in (there.solar_time.astype(int) % HOURS, HOURS + there.daylight):
        np.add.at(sums[..., -1], (cell[last], row), extra.round(4))


@kernel
def _share_out(
    sums: Floats,
    cell: Integers,
    column: Integers,
    probabilities: Floats,
    ahead: float,
    time: Floats,
    lon: Floats,
    lat: Floats,
    knots: Floats,
    declination: Floats,
    sundial: Floats,
) -> None:
    """Cut each step at every solar hour, dawn and dusk, and add the pieces to `sums`."""
    valid_from = valid_to = 0.0
    seen_from = hour = light = 0
    for end in range(1, len(time)):
        if column[end] == -2:
            continue
        middle = time[end] if column[end] >= 0 else time[end - 1] + ahead * (time[end] - time[end - 1])
        for fix, now, stop in ((end - 1, time[end - 1], middle), (end, middle, time[end])):
            while now < stop:
                if not (
                    valid_from <= now < valid_to and lon[fix] == lon[seen_from] and lat[fix] == lat[seen_from]
                ):
                    hour, light, lasts = _period(now, lon[fix], lat[fix], knots, declination, sundial)
                    seen_from, valid_from, valid_to = fix, now, now + lasts
                piece = min(stop, valid_to) - now
                for row in (hour, HOURS + light):
                    if column[end] >= 0:
                        sums[cell[fix], row, column[end]] += piece
                    else:
                        for state in range(probabilities.shape[1]):
                            sums[cell[fix], row, state] += piece * probabilities[fix, state]
                now = min(stop, valid_to)


@kernel
def _period(
    time: float, lon: float, lat: float, knots: Floats, declination: Floats, sundial: Floats
) -> tuple[int, int, float]:
    """Return the solar hour and the daylight at a moment, and the seconds until either changes."""
    place = (time - knots[0]) / (knots[1] - knots[0])
    knot = min(max(int(place), 0), len(knots) - 2)
    tilt = declination[knot] + (place - knot) * (declination[knot + 1] - declination[knot])
    solar = time + sundial[knot] + (place - knot) * (sundial[knot + 1] - sundial[knot]) + lon * (DAY / 360)
    solar = (solar + 0.01) % DAY  # past the boundary that the last piece ended on
    hour = int(solar / HOUR)
    change, light, north = (hour + 1) * HOUR, 0, np.radians(lat)
    for horizon in HORIZONS:
        cosine = (np.sin(north) * np.sin(tilt) - np.sin(np.radians(horizon))) / (np.cos(north) * np.cos(tilt))
        rises = (
            np.arccos(min(max(cosine, -1.0), 1.0)) * DAY / (2 * np.pi)
        )  # at 0 or noon, if it never crosses
        light += not rises <= solar < DAY - rises
        for crossing in (rises, DAY - rises):
            if solar < crossing < change:
                change = crossing
    return hour, light, change - solar + 0.01
