"""Tracks with a state for their fixes: what maps, budgets, the overlay and the report are made from."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats, Integers
from geoengine.behaviour.budgets import (
    STATELESS,
    TimeBudget,
    bout_layer,
    track_layer,
    transition_layer,
)
from geoengine.behaviour.observations import nearest_window
from geoengine.behaviour.rest_sites import Stops, find_stops, site_layer
from geoengine.behaviour.trips import Trips
from geoengine.errors import InputError
from geoengine.maps.paths import Paths
from geoengine.measures import measure
from geoengine.records import Identities
from geoengine.store.fixes import fix_layer, stateless_layer
from geoengine.store.styles import StateNames
from geoengine.store.vectors import Layer
from geoengine.tracks.tracks import Column, Tracks, Units

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

BUDGET_COLUMNS = ("animal", "state", "state_name", "seconds", "share")


@dataclass(frozen=True, repr=False, eq=False)
class States:
    """The state of each fix of some tracks, and the probability of every state."""

    tracks: Tracks
    state: NDArray[np.int16]  # on the likeliest path, from 1; 0 where there is none
    probabilities: Floats  # (fixes, states), NaN where there is none
    names: tuple[str, ...]
    entropy: Floats | None  # if it was observed
    ahead: float  # the share of a step that has the state of the fix that it leaves
    stateless: (
        Floats | None
    )  # the seconds of each track in each of STATELESS, if the tracks no longer show them

    @staticmethod
    def read(tracks: Tracks) -> States:
        """Return the states that an earlier step wrote with these fixes, which may have been edited since."""
        columns, provenance = tracks.columns.column_names, tracks.provenance
        count = sum(bool(re.fullmatch(r"p_state\d+", name)) for name in columns)
        needed = ["state", *(f"p_state{k + 1}" for k in range(count or 1))]
        if missing := [name for name in needed if name not in columns]:
            raise InputError(f"The fixes have no column {missing[0]}. Run analyse or states on them first.")
        state, *chances = map(tracks.numbers, needed)
        has_state = np.isfinite(sum(chances)) & (state >= 1) & (state <= count)
        if not np.any(has_state[:-1] & has_state[1:] & (tracks.seconds[:-1] > 0)):
            raise InputError("No two successive fixes have a state. Run analyse or states again.")
        numbers, names = np.where(has_state, state, 0).astype(np.int16), default_names(count)
        if "state_name" in columns:
            firsts = dict(zip(*np.unique(numbers, return_index=True), strict=True))
            written = {k: tracks.columns["state_name"][tracks.row[fix]].as_py() for k, fix in firsts.items()}
            names = tuple(written.get(k) or name for k, name in enumerate(names, start=1))
        entropy = tracks.numbers("entropy") if "entropy" in columns else None
        recorded = provenance.merged("stateless_s")
        return States(
            tracks,
            numbers,
            np.where(has_state[:, None], np.column_stack(chances), np.nan),
            StateNames.of(provenance.agreed("state_names") or names, provenance.agreed("state_colours")),
            None if entropy is None or np.isnan(entropy).all() else entropy,
            provenance.agreed("ahead") or 0.5,
            np.array([recorded.get(name, [0] * len(STATELESS)) for name in tracks.identities.track_names])
            if recorded
            else None,
        )

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self.names)

    @cached_property
    def paths(self) -> Paths:
        """The path through the fixes that have a state."""
        return Paths.through(self.tracks, self.state > 0, self.ahead)

    @cached_property
    def budget(self) -> TimeBudget:
        """The time budget of each track."""
        budget = TimeBudget.of_tracks(self.tracks, self.paths, self.probabilities)
        if self.stateless is not None:
            budget.seconds[:, -len(STATELESS) :] = self.stateless
        return budget

    @cached_property
    def mapped_entropy(self) -> Floats:
        """The entropy of each fix or, towards the ends of a moving stretch, that of the nearest window."""
        if self.entropy is None:
            return np.full(len(self.state), np.nan)
        nearest = nearest_window(self.tracks, np.isfinite(self.entropy))
        return np.where(nearest >= 0, self.entropy[nearest], np.nan)

    @property
    def seconds_by_animal(self) -> dict[str, Floats]:
        """Each animal's row of the time budget."""
        who = self.tracks.identities
        return dict(
            zip(
                who.animal_names,
                self.budget.merged(who.animal_of_track, len(who.animal_names)).seconds,
                strict=True,
            )
        )

    @property
    def time_budgets(self) -> pd.DataFrame:
        """Each animal's time in each state, at rest, at the colony and unobserved, as in time_budgets.csv."""
        import pandas as pd

        return pd.DataFrame(budget_rows(self.seconds_by_animal, self.names), columns=BUDGET_COLUMNS)

    @cached_property
    def with_states(self) -> Tracks:
        """The tracks, with `state` and `p_state1`... among their columns."""
        window = 1 if self.entropy is None else self.tracks.settings.window
        columns = {
            f"p_state{k}": Column(each, window=window) for k, each in enumerate(self.probabilities.T, start=1)
        }
        columns["state"] = Column(np.where(self.state > 0, self.state, np.nan))
        return replace(self.tracks, measured=self.tracks.measured | columns, state_names=self.names)

    @cached_property
    def fixes(self) -> StateFixes:
        """The fixes that have a state, and nothing else."""
        tracks, fix = self.tracks, self.paths.fix
        return StateFixes(
            replace(self.paths, fix=np.arange(len(fix))),
            self.state[fix],
            self.probabilities.take(fix, axis=0),
            None if self.entropy is None else self.entropy[fix],
            measure(tracks, "speed").values[fix],
            self.names,
            tracks.identities,
            tracks.units,
            tracks.interval,
            1 if self.entropy is None else tracks.settings.window,
        )

    @cached_property
    def stops(self) -> tuple[Stops, Layer]:
        return find_stops(self.tracks)

    @property
    def rest_sites(self) -> pd.DataFrame:
        """The places where each animal stays or returns to rest, as in rest_sites.csv."""
        return site_layer(self.stops[0], self.tracks).table.drop_columns("geom").to_pandas()

    @cached_property
    def trips(self) -> Trips | None:
        """The trips, with the time of each in every state; None without a colony."""
        tracks = self.tracks
        return Trips(tracks, tracks.colonies, tracks.trip_bounds(), self) if tracks.colonies else None

    def measured(self) -> dict[str, Floats]:
        """Return the values at each fix that the layer of fixes holds beside the states."""
        return {}

    def fix_layer(self) -> Layer:
        """Return the fixes that have a state."""
        fix = self.paths.fix
        state, measured = self.state[fix], {name: values[fix] for name, values in self.measured().items()}
        columns: dict[str, Any] = {"entropy": measured.pop("entropy")} if "entropy" in measured else {}
        columns["state"] = state
        if self.names != default_names(self.n_states):
            columns["state_name"] = pa.array(self.names).take(state - 1)
        columns |= {f"p_state{k + 1}": self.probabilities[fix, k] for k in range(self.n_states)} | measured
        stateless = zip(
            self.tracks.identities.track_names, self.budget.seconds[:, self.n_states :].tolist(), strict=True
        )
        record = {"stateless_s": dict(stateless), "ahead": self.ahead, "state_names": self.names}
        if colours := getattr(self.names, "colours", ()):
            record["state_colours"] = colours
        return fix_layer(self.tracks, fix, columns, record)

    def stateless_layer(self) -> Layer:
        """Return the other fixes."""
        return stateless_layer(self.tracks, np.delete(np.arange(len(self.tracks)), self.paths.fix))

    def summary_layers(self) -> list[Layer]:
        """Return the bouts, the changes of state, the stops, the tracks and any trips."""
        tracks, paths, state = self.tracks, self.paths, self.state[self.paths.fix]
        entropy = np.full(len(paths), np.nan) if self.entropy is None else self.entropy[paths.fix]
        layers = [
            bout_layer(tracks, paths, state, self.names, entropy),
            transition_layer(tracks, paths, state),
            self.stops[1],
            track_layer(tracks, paths, self.budget, entropy),
            *([] if self.trips is None else [self.trips.layer]),
        ]
        return [replace(layer, settings={"state_names": self.names}) for layer in layers]

    def to_geodataframe(self, layer: str = "fixes") -> Any:
        """Return a layer of analysis.gpkg as a GeoDataFrame.

        layer: "fixes", "bouts", "transitions", "stops", "rest_sites", "tracks" or "trips".
        """
        if layer == "fixes":
            return self.fix_layer().to_geodataframe(self.tracks.projection.crs)
        layers = {
            each.name: each for each in [*self.summary_layers(), site_layer(self.stops[0], self.tracks)]
        }
        if layer not in layers:
            raise InputError(f"There is no layer {layer!r}. There are: fixes, {', '.join(layers)}.")
        return layers[layer].to_geodataframe(self.tracks.projection.crs)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the tracks in the colours of their states, and return the axes.

        ax: Matplotlib axes to draw on. By default, those of a new figure.
        """
        from geoengine.plot import plot_states

        return plot_states(self.paths, self.state[self.paths.fix], self.names, ax)


def core_of(xy: Floats) -> Floats:
    """Return the south-west and north-east corners of a study, without its few strays."""
    return np.quantile(xy[:: len(xy) // 50_000 + 1], [0.025, 0.975], axis=0)


def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"state {number + 1}" for number in range(count))


def budget_rows(seconds_by_animal: dict[str, Floats], names: tuple[str, ...]) -> list[dict[str, Any]]:
    """Return the rows of time_budgets.csv. Time without a state has an empty `state`."""
    kinds = [*enumerate(names, start=1), *((None, name) for name in STATELESS)]
    return [
        dict(zip(BUDGET_COLUMNS, (animal, state, name, spent, spent / float(own.sum())), strict=True))
        for animal, own in seconds_by_animal.items()
        for (state, name), spent in zip(kinds, own.tolist(), strict=True)
        if own.any() and (state or spent)
    ]


@dataclass(frozen=True)
class StateFixes:
    """The fixes that have a state, ordered by track and time."""

    paths: Paths
    state: Integers  # from 1
    probabilities: Floats  # (fixes, states)
    entropy: Floats | None  # NaN where a fix has none
    speed: Floats  # likewise
    names: tuple[str, ...]
    identities: Identities
    units: Units
    interval: float
    window: int  # the steps behind one fix's state

    def __len__(self) -> int:
        return len(self.state)

    @property
    def xy(self) -> Floats:
        return self.paths.xy

    @property
    def time(self) -> Floats:
        return self.paths.time

    @property
    def track(self) -> Integers:
        return self.paths.track

    @cached_property
    def seconds(self) -> Floats:
        """The time that each fix stands for."""
        return self.paths.seconds

    @cached_property
    def changed(self) -> Flags:
        """Whether the state differs from that of the fix before."""
        return self.paths.joined & (np.diff(self.state, prepend=0) != 0)

    @cached_property
    def travel(self) -> Floats:
        """The metres east and north that each fix stands for."""
        every = np.arange(len(self.paths))
        return self.paths.exits(every) - self.paths.entries(every)

    @cached_property
    def resolution(self) -> float:
        """The length of path behind one fix's state, in metres. Nothing finer can be told apart."""
        return float(np.hypot(*self.travel.T).sum() / self.seconds.sum()) * self.interval * self.window

    @cached_property
    def core(self) -> Floats:
        return core_of(self.xy)

    @property
    def unit(self) -> Integers:
        """The independent unit behind each fix."""
        return self.units.of_track[self.track]

    @cached_property
    def measures(self) -> list[Floats]:
        """The probability of each state, and then the entropy if there is any."""
        return [
            *np.ascontiguousarray(self.probabilities.T),
            *([] if self.entropy is None else [self.entropy]),
        ]

    @cached_property
    def direct_state(self) -> int:
        """The state of direct travel: that of the lowest entropy or, without entropy, the fastest."""
        values = -self.speed if self.entropy is None else self.entropy
        known = ~np.isnan(values)
        totals, counts = np.bincount(self.state[known], values[known]), np.bincount(self.state[known])
        return int(np.argmin(np.where(counts > 0, totals / np.maximum(counts, 1), np.inf)))
