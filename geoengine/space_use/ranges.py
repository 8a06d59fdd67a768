"""`Ranges`: the utilisation distributions of a study, as tables, polygons and rasters."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import shapely

from geoengine.behaviour.states import States
from geoengine.errors import AnalysisError, InputError
from geoengine.maps.grid import Band, Grid, OnDemand, cover
from geoengine.parallel import thread_map
from geoengine.progress import Progress, silent
from geoengine.space_use.estimation import (
    Animal,
    Distribution,
    estimate_animal,
    estimate_population,
    ground_areas,
)
from geoengine.space_use.stays import Stays
from geoengine.store.rasters import write_use
from geoengine.store.staging import Stage, folder_names, staged_folder
from geoengine.store.styles import ALL_STATES_COLOUR, colours_of
from geoengine.store.tables import as_frame, write_table
from geoengine.store.vectors import Layer, write_geopackage
from geoengine.tracks.tracks import Tracks
from geoengine.utilisation import Lattice
from geoengine.wording import counted

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Row = dict[str, Any]

ALL_STATES = "all states"
AREA_COLUMN = {"home range": "area_km2", "ground used": "ground_used_km2", "population": "area_km2"}
"""By the kind of estimate. The ground used is no home range, so no column may hold both to be averaged."""
_AMPLE_ACROSS, _MOST_ACROSS = 500, 2000  # cells of a raster, unless their size is given
_COLUMNS = {
    "ranges": "animal state level area_km2 low high state_name estimate ground_used_km2 dof bandwidth_m "
    "kernel_km2 convex_km2",
    "range_models": "animal fixes days resident reason model position_time_h position_time_low position_time_high "
    "velocity_time_h velocity_time_low velocity_time_high position_error_m dof",
    "representativeness": "state state_name level sample_size inclusion representativeness",
    "use_in_polygons": "polygons animal state state_name share low high hours hours_low hours_high of_hours "
    "animals animals_low animals_high of_animals trips trips_low trips_high of_trips",
}
_TYPES = dict.fromkeys(("animal", "state_name", "estimate"), pa.string()) | {"state": pa.int16()}


@dataclass(frozen=True, repr=False, eq=False)
class Ranges:
    """Where each animal, and the population, spent its time: over all states, and in each."""

    tracks: Tracks
    names: tuple[str, ...]  # of the states
    levels: tuple[float, ...]
    animals: tuple[Animal, ...]
    population: dict[int, Distribution]  # by state; empty for a single animal
    rows_inside: list[Row]
    warnings: tuple[str, ...] = ()

    @staticmethod
    def estimate(
        tracks: Tracks,
        states: States | None,
        levels: Sequence[float],
        polygons: Mapping[str, shapely.Geometry],
        progress: Progress = silent,
    ) -> Ranges:
        """Estimate all ranges, and the use inside named polygons."""
        stays, names, levels = (
            Stays.of(tracks, states),
            states.names if states else (),
            tuple(sorted(set(levels))),
        )
        fixes, unit = stays.by_animal(), stays.unit_of_animal()
        animals = thread_map(
            lambda k: estimate_animal(stays, fixes[k], int(unit[k]), levels),
            list(fixes),
            progress,
            "Estimating ranges",
        )
        ranged = [animal for animal in animals if animal.distributions]
        if not ranged:
            raise AnalysisError(
                f"No range can be estimated for any animal. The first, {animals[0].name}, {animals[0].reason}."
            )
        pooled = thread_map(
            lambda state: estimate_population(ranged, state, levels),
            range(len(names) + 1 if ranged[1:] else 0),
            progress,
            "Pooling the animals",
        )
        inside = [
            {"polygons": label} | _state_columns(state, names) | row
            for label, polygon in polygons.items()
            for state, rows in enumerate(stays.inside(polygon))
            for row in rows
        ]
        population = {state: each for state, each in enumerate(pooled) if each}
        return Ranges(tracks, names, levels, tuple(animals), population, inside)

    def __repr__(self) -> str:
        ranged = [animal for animal in self.animals if animal.distributions]
        residents = sum(animal.reason is None for animal in ranged)
        head = f"Ranges({counted(len(ranged), 'animal')}, {residents} resident, {counted(len(self.names), 'state')})"
        return "\nWarning: ".join([head, *self.warnings])

    @property
    def table(self) -> pd.DataFrame:
        """The areas, as in ranges.csv. `animal` is empty for the population, and `state` for all states together."""
        return self._frame("ranges")

    @property
    def models(self) -> pd.DataFrame:
        """Whether each animal is resident, and its movement model, as in range_models.csv."""
        return self._frame("range_models")

    @property
    def representativeness(self) -> pd.DataFrame:
        """How much of the other animals' use the range of a sample holds, by the size of the sample."""
        return self._frame("representativeness")

    @property
    def use_in_polygons(self) -> pd.DataFrame:
        """The share of each state's time inside the polygon layers, with the hours, animals and trips."""
        return self._frame("use_in_polygons")

    def to_geodataframe(self, layer: str = "ranges") -> Any:
        """Return a layer of ranges.gpkg as a GeoDataFrame.

        layer: "ranges", "state_ranges", "population", "kernels" or "convex_polygons".
        """
        layers = {each.name: each for each in self._layers()}
        if layer not in layers:
            raise InputError(f"There is no layer {layer!r}. There are: {', '.join(layers)}.")
        return layers[layer].to_geodataframe(self.tracks.projection.crs)

    def plot(self, ax: Axes | None = None, state: int | None = None) -> Axes:
        """Draw each animal's range, and return the axes.

        ax: Matplotlib axes to draw on. By default, those of a new figure.
        state: The number of a state. By default, all states together.
        """
        from geoengine.plot.ranges import plot_ranges

        if not (outlines := self.outlines(state or 0)):
            raise InputError(f"No animal has a range in state {state!r}. There are {len(self.names)} states.")
        return plot_ranges(outlines, ax)

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> tuple[Path, ...]:
        """Write the tables, ranges.gpkg and the rasters, and return their paths.

        folder: The folder for the results.
        overwrite: Whether to replace files that geoengine did not write, or that were changed since.
        """
        with staged_folder(Path(folder), overwrite, "ranges") as stage:
            stage.protect(self.tracks.provenance.files)
            self.write(stage)
        return stage.files

    @property
    def overall(self) -> dict[int, Distribution]:
        """The distributions of the population, or of the only animal."""
        return self.population or next(
            animal.distributions for animal in self.animals if animal.distributions
        )

    def outlines(self, state: int) -> dict[str, Sequence[shapely.MultiPolygon]]:
        """Return each animal's polygons in a state, the smallest level first."""
        return {
            each.name: each.distributions[state].polygons
            for each in self.animals
            if state in each.distributions
        }

    @cached_property
    def rows(self) -> dict[str, list[Row]]:
        """The rows of each table, by the name of its file."""
        inclusion = [
            _state_columns(state, self.names) | row
            for state, each in self.population.items()
            for row in each.inclusion
        ]
        return {
            "ranges": list(self._range_rows()),
            "range_models": list(map(_model_row, self.animals)),
            "representativeness": inclusion,
            "use_in_polygons": self.rows_inside,
        }

    def _range_rows(self) -> Iterator[Row]:
        measure = ground_areas(self.tracks.projection, np.median(self.tracks.xy, axis=0))
        owners: list[tuple[str | None, str, dict[int, Distribution]]] = [
            (each.name, "ground used" if each.reason else "home range", each.distributions)
            for each in self.animals
        ]
        for animal, kind, distributions in [*owners, (None, "population", self.population)]:
            for state, each in distributions.items():
                shapes = np.reshape(
                    np.array([*each.polygons, *each.kernels, *each.hulls]), (-1, len(self.levels))
                )
                areas = measure(shapes.ravel()).reshape(shapes.shape)
                for at, level in enumerate(self.levels):
                    low, high = (areas[0, at] * each.interval[at]).tolist()
                    row = {
                        "animal": animal,
                        **_state_columns(state, self.names),
                        "level": level,
                        "estimate": kind,
                    }
                    row |= {"low": low, "high": high, "dof": each.dof, "bandwidth_m": each.bandwidth}
                    row |= dict.fromkeys(AREA_COLUMN.values(), math.nan)
                    row |= zip(
                        (AREA_COLUMN[kind], "kernel_km2", "convex_km2"), areas[:, at].tolist(), strict=False
                    )
                    yield row | {"_shapes": shapes[:, at]}

    def _frame(self, name: str) -> pd.DataFrame:
        frame = as_frame(_COLUMNS[name].split(), self.rows[name])
        return frame.astype({"state": "Int64"}) if "state" in frame else frame

    def _layers(self) -> Iterator[Layer]:
        rows = sorted(self.rows["ranges"], key=lambda row: -row["level"])  # so that cores are drawn on top
        own, usual = [row for row in rows if row["animal"] is not None], _COLUMNS["ranges"].split()[:9]
        whole = [row for row in own if row["state"] is None]
        for name, chosen, shape, columns in (
            ("ranges", whole, 0, usual),
            ("state_ranges", [row for row in own if row["state"]], 0, usual),
            ("population", [row for row in rows if row["animal"] is None], 0, usual[1:7]),
            ("kernels", own, 1, [*usual[:3], "state_name", "kernel_km2"]),
            ("convex_polygons", own, 2, [*usual[:3], "state_name", "convex_km2"]),
        ):
            if chosen:
                geometry = pa.array(
                    shapely.to_wkb([row["_shapes"][shape] for row in chosen]), pa.large_binary()
                )
                values = {
                    key: pa.array(
                        [row[key] for row in chosen], _TYPES.get(key, pa.float64()), from_pandas=True
                    )
                    for key in columns
                }
                yield Layer(name, "MultiPolygon", geometry, values, {"state_names": self.names})

    def write(
        self,
        stage: Stage,
        cell_size: float | None = None,
        each_animal: bool = True,
        progress: Progress = silent,
    ) -> None:
        crs = self.tracks.projection.crs
        for name, rows in self.rows.items():
            if rows:
                write_table(stage.path(f"{name}.csv"), _COLUMNS[name].split(), rows)
        write_geopackage(stage.path("ranges.gpkg"), crs, self._layers(), progress)
        rasters = [(stage.path("utilisation.tif"), self.overall)]
        if each_animal and self.population:
            ranged = [animal for animal in self.animals if animal.distributions]
            files = folder_names([animal.name for animal in ranged])
            rasters += [
                (stage.path(f"animals/{file}.tif"), each.distributions)
                for file, each in zip(files, ranged, strict=True)
            ]

        def write(raster: tuple[Path, dict[int, Distribution]]) -> None:
            path, distributions = raster
            grid, states = grid_of(list(distributions.values()), cell_size), list(distributions)
            names, colours = (ALL_STATES, *self.names), (ALL_STATES_COLOUR, *colours_of(self.names))
            bands = OnDemand(len(states), lambda k: on_grid(distributions[states[k]], grid))
            write_use(path, grid, crs, [names[k] for k in states], bands, [colours[k] for k in states])

        thread_map(write, rasters, progress, "Writing the rasters")


def grid_of(distributions: Sequence[Distribution], cell_size: float | None = None) -> Grid:
    """Return a grid that covers some distributions, by default with round cells about as fine as their own."""
    parts = [part for each in distributions for part in each.parts]
    bounds = np.array([part.bounds() for part in parts])
    (west, south), (east, north) = bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)
    if cell_size is None:
        own = min(part.lattice.detail for part in parts)
        span, side = max(east - west, north - south), math.sqrt((east - west) * (north - south))
        wanted = max(min(own, max(own / 2, side / _AMPLE_ACROSS)), span / _MOST_ACROSS)
        decade = 10.0 ** math.floor(math.log10(wanted))
        cell_size = next(step * decade for step in (1, 2, 5, 10) if step * decade >= wanted)
    return cover((west, south, east, north), cell_size)


def on_grid(distribution: Distribution, grid: Grid) -> Band:
    """Return the share of the time in each cell."""
    size, shares = grid.cell_size, np.zeros(grid.shape, dtype=np.float32)
    lattice = Lattice(
        np.array([grid.west + size / 2, grid.north - size / 2]), np.diag([size, -size]), grid.shape
    )
    for part in distribution.parts:
        part.add_to(shares, lattice, 1.0)
    return shares


def _state_columns(state: int, names: Sequence[str]) -> Row:
    return {"state": state or None, "state_name": names[state - 1] if state else ALL_STATES}


def _model_row(animal: Animal) -> Row:
    row = {"animal": animal.name, "fixes": animal.fixes, "days": animal.seconds / 86_400}
    row |= {"resident": animal.reason is None if animal.distributions else None, "reason": animal.reason}
    if (model := animal.model) is not None:
        row |= {"model": model.name, "position_error_m": model.position_error or None, "dof": model.area_dof}
        scales = {"position_time": model.position_time, "velocity_time": model.velocity_time}
        for (name, seconds), error in zip(scales.items(), model.time_errors, strict=True):
            for end, side in (("h", 0), ("low", -1), ("high", 1)):
                row[f"{name}_{end}"] = seconds / 3600 * math.exp(1.96 * side * error) if seconds else None
    return row
