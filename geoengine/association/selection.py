"""Step selection: where animals chose to go, overall and in each state, as tables, curves and a map."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from geoengine.arrays import Floats, run_offsets
from geoengine.association.choices import PRIOR_SD, ChoiceFit, fit_choices
from geoengine.association.selection_function import Effect, SelectionFunction, fit_alone, fit_function
from geoengine.association.steps import FEWEST_STEPS, Offer, Steps, offer
from geoengine.behaviour.states import States
from geoengine.errors import AnalysisError, OptionError
from geoengine.landscape import Covariates, RasterLayer, as_column, span
from geoengine.maps.canvas import Canvas
from geoengine.maps.grid import Grid, OnDemand, round_length
from geoengine.options import MappingOptions
from geoengine.parallel import blocks
from geoengine.progress import Progress, silent
from geoengine.rbf import one_blas_thread, spread_rows
from geoengine.store.rasters import write_geotiff
from geoengine.store.staging import Stage, staged_folder
from geoengine.store.styles import save_difference_style
from geoengine.store.tables import as_frame, write_table
from geoengine.wording import counted, listed

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Row = dict[str, Any]

ALL_STATES = "all states"
_WHICH = ("covariate", "state", "animal")
_COLUMNS = {
    "selection": (*_WHICH, "estimate", "low", "high", "p", "per", "state_name", "steps", "sd_between"),
    "selection_curves": ("covariate", "state", "state_name", "value", "reference", "rss", "low", "high"),
    "selection_skill": ("covariate", "state", "state_name", "shape", "p", "held_out_gain", "mapped"),
    "selection_movement": (
        *("animal", "state", "state_name", "steps"),
        *("step_mean_m", "step_shape", "turn_concentration"),
    ),
}
_FEWEST_ALTERNATIVES, _MOST_ALTERNATIVES, _USUAL_POINTS = 10, 100, 200_000
_MOVEMENT_STEPS = 2000  # of each animal
_MOST_VALUES = 1_000_000_000  # of 4 bytes
_KNOWN = 0.8  # of the prior's spread; an estimate that is no surer than that says nothing
_CELLS_ACROSS, _CELLS_AT_ONCE = 1000, 250_000


@dataclass(frozen=True)
class StateSelection:
    """The selection within one state, or over all."""

    state: int | None
    name: str
    function: SelectionFunction
    steps: int
    animals: int
    units: int
    rows: Sequence[Row]  # of selection.csv
    movement: Sequence[Row]
    uncovered: Mapping[str, float]
    constant: Sequence[str]

    @property
    def which(self) -> Row:
        return {"state": self.state, "state_name": self.name if self.state else None}


@dataclass(frozen=True, repr=False)
class SelectionFit:
    """Step selection functions of each animal and of the population, over all states and in each."""

    available: Covariates
    states: States | None
    parts: Sequence[StateSelection]  # the first is of all states
    alternatives: int
    skipped: tuple[str, ...]  # the states in which too few steps had a choice
    jittering: tuple[str, ...]  # those whose steps are errors of position
    lines: tuple[str, ...] = ()  # the findings in words
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        part = self.parts[0]
        names = listed([effect.name for effect in part.function.mapped]) or "nothing"
        head = (
            f"SelectionFit({counted(part.steps, 'step')} of {counted(part.animals, 'animal')}; {names} confirmed; "
            f"held-out concordance {part.function.skill.concordance:.2f})"
        )
        return "\nWarning: ".join([head, *self.warnings])

    @cached_property
    def rows(self) -> dict[str, list[Row]]:
        """The rows of each table, by the name of its file."""
        effects = [(part, effect) for part in self.parts for effect in part.function.effects]
        return {
            "selection": [row for part in self.parts for row in part.rows],
            "selection_curves": [row for each in effects for row in _curve_rows(*each)],
            "selection_skill": [_skill_row(*each) for each in effects],
            "selection_movement": [row for part in self.parts for row in part.movement],
        }

    def _frame(self, name: str) -> pd.DataFrame:
        return as_frame(_COLUMNS[name], self.rows[name]).astype({"state": "Int64"})

    @property
    def table(self) -> pd.DataFrame:
        """The coefficients, as in selection.csv. `animal` is empty for the population, and `state` for all states."""
        return self._frame("selection")

    @property
    def curves(self) -> pd.DataFrame:
        """The population's relative selection strength along each covariate, as in selection_curves.csv."""
        return self._frame("selection_curves")

    @property
    def skill(self) -> pd.DataFrame:
        """What each covariate adds on held-out data, and whether it is mapped, as in selection_skill.csv."""
        return self._frame("selection_skill")

    @property
    def movement(self) -> pd.DataFrame:
        """How each animal would move if it selected nothing, as in selection_movement.csv."""
        return self._frame("selection_movement")

    def to_geodataframe(self) -> Any:
        """Return each step as a line, with the covariates at its end and their confirmed log-RSS over all states."""
        import geopandas

        tracks, function = self.available.tracks, self.parts[0].function
        steps, who = Steps.of(tracks), tracks.identities
        columns: Row = {"animal": np.array(who.animal_names)[steps.animal]}
        columns["track"] = np.array(who.track_names)[tracks.track[steps.fix]]
        if self.states:
            columns["state"] = self.states.state[steps.fix]
        names = [effect.name for effect in function.effects]
        found = self.available.at_places(steps.end, names, silent, steps.time, np.angle(steps.moves))
        columns |= {each.name: np.asarray(as_column(each)) for each in found}
        columns["log_rss"] = _log_rss(function, {each.name: each for each in found}, len(steps.fix))
        lines = shapely.linestrings(np.stack([steps.start, steps.end], axis=1))
        return geopandas.GeoDataFrame(columns, geometry=lines, crs=tracks.projection.crs)

    def plot(self, ax: Axes | None = None, covariate: str | None = None) -> Axes:
        """Draw the relative selection strength along one covariate, over all states and in each, and return the axes.

        ax: Matplotlib axes to draw on. By default, those of a new figure.
        covariate: Its name. By default, that of the one that adds most on held-out data.
        """
        from geoengine.plot.selection import plot_strength

        effects = {effect.name: effect for effect in self.parts[0].function.effects}
        name = covariate or max(effects, key=lambda name: effects[name].gain)
        if name not in effects:
            raise OptionError(f"{name!r} is not in the model. There are: {listed(list(effects), 60)}.")
        rows = [row for row in self.rows["selection_curves"] if row["covariate"] == name]
        return plot_strength(rows, effects[name].encoding.unit, self.states.names if self.states else (), ax)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Write the tables and selection.tif, as `selection` does, and return the folder.

        path: The folder to write to.
        overwrite: Whether to replace files that geoengine did not write, or that were changed since.
        """
        with staged_folder(folder := Path(path), overwrite, "selection") as stage:
            stage.protect([*self.available.tracks.provenance.files, *self.available.files])
            self.write(stage, self.grid()[0], silent)
        return folder

    def grid(self, cell_size: float | None = None, extent: Any = None) -> tuple[Grid, tuple[str, ...]]:
        """Return the cells of the map, and any warning. By default they are about as fine as the layers."""
        tracks = self.available.tracks
        if cell_size is None:
            usual = Canvas.around(tracks.xy, tracks.projection, MappingOptions(extent=extent)).grid
            sizes = [each.cell_size if isinstance(each, RasterLayer) else 0 for each in self.available.layers]
            cell_size = round_length(
                max(min(*sizes, usual.cell_size), 2 * span(usual.bounds) / _CELLS_ACROSS)
            )
        canvas = Canvas.around(
            tracks.xy, tracks.projection, MappingOptions(cell_size=cell_size, extent=extent)
        )
        return canvas.grid, canvas.warnings

    def band(self, part: StateSelection, grid: Grid, progress: Progress = silent) -> Any:
        """Return the confirmed log-RSS of each cell, against the mean of what was on offer."""
        names, band = [effect.name for effect in part.function.mapped], np.zeros(grid.shape, dtype=np.float32)
        for rows in blocks(grid.rows if names else 0, max(_CELLS_AT_ONCE // grid.columns, 1)):
            progress("Mapping selection", rows.start / grid.rows)
            centres = grid.strip(rows).centres()
            found = {each.name: each for each in self.available.at_places(centres, names, silent)}
            band[rows] = _log_rss(part.function, found, len(centres)).reshape(-1, grid.columns)
        return band

    def label(self, part: StateSelection) -> str:
        """Return what a band of the map shows."""
        names = [effect.name for effect in part.function.mapped]
        return f"log-RSS, {part.name}" + (self.available.when(names) if names else ": nothing confirmed")

    def write(self, stage: Stage, grid: Grid, progress: Progress) -> None:
        for name, columns in _COLUMNS.items():
            write_table(stage.path(f"{name}.csv"), columns, self.rows[name])
        parts, path = self.parts, stage.path("selection.tif")
        bands = OnDemand(len(parts), lambda k: (self.label(parts[k]), self.band(parts[k], grid, progress)))
        save_difference_style(
            path, write_geotiff(path, grid, self.available.tracks.projection.crs, bands), first=0
        )


def select(
    available: Covariates,
    names: Sequence[str],
    states: States | None = None,
    *,
    curved: bool = False,
    alternatives: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> SelectionFit:
    """Fit step selection functions of some covariates of the layers."""
    steps = Steps.of(available.tracks)
    if (count := len(steps.fix)) < FEWEST_STEPS:
        raise AnalysisError(
            f"Step selection needs {FEWEST_STEPS} steps, and the tracks have {count} outside rest."
        )
    alternatives = alternatives or int(
        np.clip(_USUAL_POINTS // count, _FEWEST_ALTERNATIVES, _MOST_ALTERNATIVES)
    )
    if count * (alternatives + 1) * (len(names) + 8) > _MOST_VALUES:
        raise OptionError(
            f"{count:,} steps with {alternatives} alternatives and {counted(len(names), 'covariate')} are too many. "
            "Give a longer --interval, or fewer --alternatives or layers."
        )
    references: dict[str, str] = {}

    def part_of(own: Steps, state: int | None, name: str) -> StateSelection:
        random = np.random.default_rng([seed, state or 0])
        offered = offer(own, available, names, alternatives, references, random, progress)
        _check(offered)
        for each in offered.encodings:
            references.setdefault(each.name, each.levels[0] if each.levels else "")
        some, used = _some_of_each(offered.steps), [each.name for each in offered.encodings]
        free = offer(
            some, available, used, _FEWEST_ALTERNATIVES, references, random, progress, any_length=True
        )
        return _fitted(offered, free, available, state, name, curved, progress)

    with one_blas_thread():
        parts, skipped, jittering = [part_of(steps, None, ALL_STATES)], [], []
        for state, name in enumerate(states.names, start=1) if states else ():
            own = steps.take(states.state[steps.fix] == state)  # type: ignore[union-attr]
            if len(own.fix) < FEWEST_STEPS:
                skipped.append(name)
            elif own.are_jitter:
                jittering.append(name)
            else:
                try:
                    parts.append(part_of(own, state, name))
                except AnalysisError:
                    skipped.append(name)
    return SelectionFit(available, states, parts, alternatives, tuple(skipped), tuple(jittering))


def _some_of_each(steps: Steps) -> Steps:
    runs = pairwise(run_offsets(steps.animal).tolist())
    return steps.take(
        np.concatenate([start + spread_rows(end - start, _MOVEMENT_STEPS) for start, end in runs])
    )


def _check(offered: Offer) -> None:
    gaps = listed([f"{name} ({share:.0%})" for name, share in offered.uncovered.items() if share > 0.1])
    if gaps and (len(offered.choices) < FEWEST_STEPS or not offered.encodings):
        raise AnalysisError(
            f"Too many steps end where a layer has no value: {gaps}. Check the place, the CRS and any dates of "
            "the layers, or leave those out."
        )
    if not offered.encodings or len(offered.choices) < FEWEST_STEPS:
        raise AnalysisError(
            f"Too few steps had a choice of {listed(offered.constant or list(offered.uncovered))}: it hardly differs "
            "within a step's reach. Give layers that vary where the animals went."
        )


def _fitted(
    offered: Offer,
    free: Offer,
    available: Covariates,
    state: int | None,
    name: str,
    curved: bool,
    progress: Progress,
) -> StateSelection:
    """The alternatives of `free` have any length. They serve only to tell how each animal moves."""
    tracks, steps, stage = available.tracks, offered.steps, f"Fitting selection in {name}"
    progress(stage, 0.0)
    unit = tracks.units.of_track[tracks.track[steps.fix]]
    placed = [each.name in available.of_places for each in offered.encodings]
    function = fit_function(offered, unit, curved, placed)
    which = {"state": state, "state_name": name if state else None}
    spread = function.linear.spread if function.over_units else None
    rows = list(_coefficient_rows(function.linear, function.effects, which | {"animal": None}, spread))
    movement, offsets = [], run_offsets(steps.animal)
    first = int(free.choices.starts[len(free.encodings)])
    for start, end in pairwise(offsets.tolist()):
        progress(stage, 0.5 + start / offsets[-1] / 2)
        if end - start >= FEWEST_STEPS:
            own, animal = slice(start, end), int(steps.animal[start])
            is_all = len(offsets) == 2 and not function.over_units
            fit = function.linear if is_all else fit_alone(offered.choices.take(own), steps.take(own))
            whose = which | {"animal": tracks.identities.animal_names[animal]}
            rows += _coefficient_rows(fit, function.effects, whose, None)
            if len(moved := free.choices.take(free.steps.animal == animal)):
                terms = fit_choices(moved).coefficients[first:]
                movement.append(whose | {"steps": end - start} | free.movement.corrected(animal, terms))
    counts = len(unit), len(offsets) - 1, len(np.unique(unit))
    return StateSelection(state, name, function, *counts, rows, movement, offered.uncovered, offered.constant)


def _coefficient_rows(
    fit: ChoiceFit, effects: Sequence[Effect], whose: Row, spread: Floats | None
) -> Iterator[Row]:
    """An animal that never had a choice of something gets no row for it."""
    estimates = fit.estimates()._asdict()
    known = fit.varies & (np.sqrt(fit.covariance.diagonal()) * fit.scale < _KNOWN * PRIOR_SD)
    for effect in effects:
        encoding = effect.encoding
        per = f"against {encoding.labels[0]}" if encoding.levels else encoding.unit or "unit"
        for name, term in zip(encoding.terms, effect.terms, strict=False):
            if known[term] or whose["animal"] is None:
                yield {
                    "covariate": name,
                    **whose,
                    **{key: float(values[term]) for key, values in estimates.items()},
                    "per": per,
                    "steps": len(fit.group),
                    "sd_between": None if spread is None else float(spread[term]),
                }


def _curve_rows(part: StateSelection, effect: Effect) -> Iterator[Row]:
    values, reference, estimates = part.function.curve(effect)
    for value, *strengths in zip(values, *np.exp(np.clip(estimates[:3], -100, 100)).tolist(), strict=True):
        row = {"covariate": effect.name, **part.which, "value": value, "reference": reference}
        yield row | dict(zip(("rss", "low", "high"), strengths, strict=True))


def _skill_row(part: StateSelection, effect: Effect) -> Row:
    shape = "classes" if effect.encoding.levels else "curved" if effect.gaussians else "linear"
    judged = {"shape": shape, "p": effect.p, "held_out_gain": effect.gain, "mapped": any(effect.confirmed)}
    return {"covariate": effect.name, **part.which, **judged}


def _log_rss(function: SelectionFunction, covariates: Mapping[str, Any], count: int) -> Floats:
    parts = (
        function.log_rss(each, each.encoding.values_of(covariates[each.name])) for each in function.mapped
    )
    return sum(parts, np.zeros(count))
