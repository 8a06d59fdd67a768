"""The trips of central-place foragers: when, how far, which way, and how their time was spent."""

import os
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from geoengine.arrays import Floats, Integers, run_index
from geoengine.behaviour.budgets import STATELESS, TimeBudget
from geoengine.behaviour.rest_sites import place_columns
from geoengine.errors import InputError
from geoengine.maps.paths import Paths
from geoengine.store.fixes import identity_columns, time_column
from geoengine.store.staging import Stage, staged_folder
from geoengine.store.tables import write_columns
from geoengine.store.vectors import Layer, lines, points, write_geopackage
from geoengine.tracks.colonies import Colonies, Colony, TripBounds
from geoengine.tracks.tracks import Tracks
from geoengine.wording import counted, metres, roughly

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from geoengine.behaviour.states import States


@dataclass(frozen=True, repr=False, eq=False)
class Trips:
    """The trips that some tracks make from their colonies."""

    tracks: Tracks
    colonies: Colonies
    bounds: TripBounds
    states: States | None = None
    warnings: tuple[str, ...] = ()  # what to weigh, for users of the library

    def __len__(self) -> int:
        return len(self.bounds.first)

    def __repr__(self) -> str:
        medians = median_trip(self.layer.table)
        usual = (
            medians
            and f"; median {roughly(3600 * medians['duration_h'])}, {metres(1000 * medians['range_km'])} out"
        )
        animals = counted(len(np.unique(self.tracks.animal[self.bounds.first])), "animal")
        return "\nWarning: ".join(
            [f"Trips({counted(len(self), 'trip')} of {animals}{usual or ''})", *self.warnings]
        )

    @property
    def table(self) -> pd.DataFrame:
        """A row for each trip, as in trips.csv."""
        return self.layer.table.drop_columns("geom").to_pandas()

    @property
    def colony_table(self) -> pd.DataFrame:
        """A row for each colony."""
        return self._colony_layer.table.drop_columns("geom").to_pandas()

    def to_geodataframe(self, layer: str = "trips") -> Any:
        """Return a layer of trips.gpkg as a GeoDataFrame.

        layer: "trips" or "colonies".
        """
        if layer not in ("trips", "colonies"):
            raise InputError(f"There is no layer {layer!r}. There are: trips, colonies.")
        return (self.layer if layer == "trips" else self._colony_layer).to_geodataframe(
            self.tracks.projection.crs
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the trips in a colour for each animal, with the colonies, and return the axes.

        ax: Matplotlib axes to draw on. By default, those of a new figure.
        """
        from geoengine.plot.routines import plot_trips

        return plot_trips(self.lines_by_animal, self.colonies.xy, ax)

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> tuple[Path, ...]:
        """Write trips.csv and trips.gpkg, and return their paths.

        folder: The folder for the results.
        overwrite: Whether to replace files that geoengine did not write, or that were changed since.
        """
        with staged_folder(Path(folder), overwrite, "trips") as stage:
            stage.protect(self.tracks.provenance.files)
            self.write(stage)
        return stage.files

    def write(self, stage: Stage) -> None:
        """Put the same files in an operation's folder."""
        write_columns(stage.path("trips.csv"), self.layer.table)
        write_geopackage(
            stage.path("trips.gpkg"), self.tracks.projection.crs, [self.layer, self._colony_layer]
        )

    @property
    def _colony_layer(self) -> Layer:
        return colony_layer(self.tracks, tracks_by_colony(self.tracks))

    @cached_property
    def _fixes(self) -> tuple[Integers, Integers]:
        """The fixes of all trips, one trip after another, and where each trip's start."""
        first, counts = self.bounds.first, self.bounds.last + 1 - self.bounds.first
        offsets = np.append(0, np.cumsum(counts))
        return np.arange(offsets[-1]) + np.repeat(first - offsets[:-1], counts), offsets

    @cached_property
    def _vertices(self) -> tuple[Floats, Integers]:
        """The same as lines. One that was seen to leave starts at its colony."""
        (fix, offsets), tracks, first = self._fixes, self.tracks, self.bounds.first
        homes = self.colonies.xy[self.colonies.of_track[tracks.track[first]]]
        starts = np.where(self.bounds.left[:, None], homes, tracks.xy[first])
        return np.insert(tracks.xy[fix], offsets[:-1], starts, axis=0), offsets + np.arange(len(offsets))

    @property
    def lines_by_animal(self) -> dict[str, list[Floats]]:
        """The vertices of each animal's trips."""
        (vertices, offsets), by_animal = self._vertices, dict[str, list[Floats]]()
        for animal, line in zip(
            self.tracks.animal[self.bounds.first], np.split(vertices, offsets[1:-1]), strict=False
        ):
            by_animal.setdefault(self.tracks.identities.animal_names[animal], []).append(line)
        return by_animal

    @cached_property
    def layer(self) -> Layer:
        """A line for each trip."""
        tracks, (first, last, left, returned), (fix, offsets) = self.tracks, self.bounds, self._fixes
        track, starts = tracks.track[first], offsets[:-1]
        distance, (vertices, vertex_offsets) = tracks.colony_distance[fix], self._vertices
        farthest = fix[np.lexsort((-distance, run_index(offsets)))[starts]]
        steps = np.append(tracks.projection.distance(vertices[:-1], vertices[1:]), 0)[: len(vertices)]
        steps[vertex_offsets[1:] - 1] = 0
        waits = np.diff(tracks.time[fix], prepend=0)
        waits[starts] = 0
        homes = self.colonies.xy[self.colonies.of_track[track]]
        columns = identity_columns(tracks.identities, track) | {
            "trip": np.arange(len(track)) + 1 - np.searchsorted(track, track),
            "departure": time_column(tracks.time[first], tracks.clock),
            "return": time_column(tracks.time[last], tracks.clock),
            "duration_h": ((tracks.time[last] - tracks.time[first]) / 3600).round(4),
            "range_km": (tracks.colony_distance[farthest] / 1000).round(3),
            "length_km": (np.add.reduceat(steps, vertex_offsets[:-1]) / 1000).round(3),
            "bearing": tracks.projection.bearing(homes, tracks.xy[farthest]).round(1),
            "complete": left & returned,
            "fixes": np.diff(offsets),
            "longest_gap_h": (np.maximum.reduceat(waits, starts) / 3600).round(4),
            **self._budgets(),
            **place_columns(tracks, tracks.xy[farthest], "farthest_"),
            **place_columns(tracks, homes, "colony_"),
        }
        return Layer("trips", "LineString", lines(vertices, vertex_offsets), columns)

    def _budgets(self) -> dict[str, Floats]:
        """Return the shares of the time between each trip's fixes away. Without states, all steps but rest move."""
        tracks, trip = self.tracks, self.bounds.of_fixes(self.tracks.at_colony)
        within = (trip >= 0) & (np.diff(trip, prepend=-1) == 0)
        if self.states:
            paths, probabilities = self.states.paths, self.states.probabilities
        else:
            paths, probabilities = Paths.through(tracks, ~tracks.resting), np.ones((len(tracks), 1))
        seconds = TimeBudget.of_fixes(tracks, paths, probabilities, trip + 1, len(self) + 1, within).seconds[
            1:
        ]
        shares = TimeBudget(seconds).columns()
        del shares[f"share_{STATELESS[1]}".replace(" ", "_")]
        return {
            (name if self.states else name.replace("state1", "moving")): each.round(4)
            for name, each in shares.items()
        }


def tracks_by_colony(tracks: Tracks) -> Counter[Colony]:
    if tracks.colonies is None:
        return Counter()
    return Counter(tracks.colonies.places[each] for each in tracks.colonies.of_track.tolist() if each >= 0)


def colony_layer(tracks: Tracks, colonies: Counter[Colony]) -> Layer:
    """A point for each colony, with the number of its tracks."""
    lon, lat, radius, _ = np.array(list(colonies)).T
    xy = tracks.projection.from_lonlat(lon, lat)
    columns = place_columns(tracks, xy) | {
        "radius_m": radius.copy(),
        "tracks": np.array(list(colonies.values())),
    }
    return Layer("colonies", "Point", points(xy), columns)


def median_trip(trips: pa.Table) -> dict[str, float]:
    """Return the medians of the complete trips; nothing if none is."""
    complete = trips.filter(trips["complete"])
    names = ("duration_h", "range_km", "length_km") if len(complete) else ()
    return {name: float(np.median(complete[name].to_numpy())) for name in names}
