"""What drives a behaviour: the rows and independent units of the fit, its skill, and each covariate's part in it."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.association.predictions import SavedDrivers
from geoengine.covariate import Covariate
from geoengine.effects import DriverFindings, Importance, ResponseCurve
from geoengine.errors import AnalysisError, OptionError
from geoengine.landscape import HOME, Covariates, stride
from geoengine.progress import Progress, silent
from geoengine.rbf import (
    FOLDS,
    Curve,
    DriverModel,
    Observations,
    Surface,
    Tie,
    Validation,
    alike_covariates,
    balanced_folds,
    cross_validate,
    fit_beyond_chance,
    one_blas_thread,
    place_tie,
    response_curves,
    spread_rows,
)
from geoengine.store.staging import Stage, staged_file
from geoengine.store.tables import as_frame, write_table
from geoengine.wording import listed

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

SPARSE, CONSTANT, BY_CHANCE = "often missing", "does not vary", "no better than chance"
# The sources of covariates that no random field could stand in for.
_OWN_COURSE = ("release", HOME, "colony", "time of day", "sun", "neighbours")
_LEAST_SKILL = 0.005  # in R²
_MOST_ROWS, _AMPLE_ROWS, _FEW_ROWS, _LEAST_ROWS = 200_000, 15_000, 5000, 50
_ROWS_PER_WINDOW = 3  # more would only repeat one another
_TIME_BLOCKS = 20


@dataclass(frozen=True, repr=False)
class DriverFit:
    """A driver model, with its skill on held-out data and the importance and the curve of each covariate."""

    saved: SavedDrivers
    findings: DriverFindings
    response_curves: Sequence[ResponseCurve]
    available: Covariates
    target: Covariate
    fitted_fixes: Integers  # those that the model was fitted to
    missing: dict[str, float]  # the share of the fixes at which each covariate on offer has no value
    rejected: tuple[str, ...]  # the drivers of a model that was dropped, because it failed on held-out data
    lines: tuple[str, ...] = ()  # the findings in words
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        skill, names = (
            self.findings["skill"],
            [row["covariate"] for row in self.findings["importance"] if row["confirmed"]],
        )
        head = (
            f"DriverFit({self.saved.target}: {listed(names) or 'no driver'}; held-out R² {skill['r2']:.2f})"
        )
        return "\nWarning: ".join([head, *self.warnings])

    @property
    def table(self) -> pd.DataFrame:
        """A row for each covariate, the most important first, as in importance.csv."""
        return as_frame(list(Importance.__annotations__), self._importance_rows())

    @property
    def curves(self) -> pd.DataFrame:
        """The response to each driver, as in curves.csv."""
        return as_frame(list(ResponseCurve.__annotations__), self._curve_rows())

    def predict(self, X: Any) -> Any:
        """Return the prediction for each row of a table that has a column for each driver."""
        return self.saved.predict(X)

    def to_geodataframe(self) -> Any:
        """Return the fixes with their drivers, and the fitted, observed and residual values."""
        fix = np.flatnonzero(np.isfinite(self.target.values))
        layer, _ = self.saved.at_fixes(self.available, fix, self.target, silent)
        return layer.to_geodataframe(self.available.tracks.projection.crs)

    def plot(self, ax: Axes | None = None, driver: str | None = None) -> Axes:
        """Draw the importance of each covariate, or the curve of one driver, and return the axes.

        ax: Matplotlib axes to draw on. By default, those of a new figure.
        driver: The name of the driver whose curve to draw.
        """
        from geoengine.plot.landscape import plot_importance, plot_response

        if driver is None:
            return plot_importance(self.findings, ax)
        if not (own := [curve for curve in self.response_curves if curve["covariate"] == driver]):
            raise OptionError(f"{driver!r} is not in the model, so it has no curve. See `table`.")
        return plot_response(own, self.findings["target"], ax)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Write the model as a drivers.json, which `drivers(model=)` and --model apply, and return its path.

        path: The file to write.
        overwrite: Whether to replace a file that geoengine did not write, or that was changed since.
        """
        with staged_file(file := Path(path), overwrite) as stage:
            stage.write_json(file.name, self.document())
        return file

    def write(self, stage: Stage) -> None:
        write_table(stage.path("importance.csv"), list(Importance.__annotations__), self._importance_rows())
        write_table(stage.path("curves.csv"), list(ResponseCurve.__annotations__), self._curve_rows())
        stage.write_json("drivers.json", self.document())

    def document(self) -> dict[str, Any]:
        words = {"lines": self.lines, "warnings": self.warnings}
        return self.saved.document({**words, **self.findings, "curves": self.response_curves})

    def _importance_rows(self) -> list[dict[str, Any]]:
        return [
            {**row, "correlated_with": "; ".join(row["correlated_with"])}
            for row in self.findings["importance"]
        ]

    def _curve_rows(self) -> list[dict[str, Any]]:
        return [
            {key: value[at] if isinstance(value, list) else value for key, value in curve.items()}
            for curve in self.response_curves
            for at in range(len(curve["response"]))
        ]


def explain(
    available: Covariates,
    names: Collection[str],
    target: Covariate,
    *,
    window: int = 1,
    max_terms: int = 40,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> DriverFit:
    """Model a target from some covariates, test the model on held-out data, and trace its curves.

    `window` is the number of fixes behind each value of the target. `settings` are saved with the model.
    """
    tracks = available.tracks
    with one_blas_thread():
        model, observations, fix = choose_model(available, names, target, window, max_terms, progress)
        offered = observations.covariates
        idle = {each.name for each in model.encodings if each.width == 0} - set(observations.by_chance)
        rows = np.flatnonzero(observations.complete(idle))
        usable = [each for each in offered if each.name not in idle]
        if not usable or len(rows) < _LEAST_ROWS or np.ptp(observations.target[rows]) == 0:
            raise AnalysisError(
                "Too few fixes have the target and covariates that vary. Leave out those that are often missing "
                "with --exclude, or give others with --landscape."
            )
        observations, fix = replace(observations, covariates=usable).take(rows), fix[rows]
        owner, mean = tracks.units.of_track[tracks.track[fix]], float(observations.target.mean())
        held_out, unit, fold_of_unit = _units(owner, f"{tracks.units.noun}s", tracks.time[fix])
        validation = cross_validate(observations, unit, fold_of_unit, max_terms, progress)
        predicted, rejected = validation.predictions(), []
        (r2, low, high), importance = (
            validation.gain(predicted, mean),
            _importance(model, offered, validation, predicted),
        )
        beats_mean = validation.gain(predicted, validation.linear_predictions(()))[0] >= -1e-9
        if not (beats_mean and r2 >= _LEAST_SKILL and any(row["confirmed"] for row in importance)):
            rejected = [driver.name for driver in model.drivers]
            model = replace(model, terms=(), weights=(), constant=mean)
            importance = _importance(model, offered, validation, predicted)
        curves = list(map(_curve, response_curves(model, observations, unit, seed, progress)))
    findings: DriverFindings = {
        "target": {"name": target.name, "unit": target.unit, "mean": mean},
        "predicts": bool(model.terms),
        "n_basis": model.n_basis,
        "n_linear": model.n_linear,
        "skill": {
            "r2": r2,
            "low": low,
            "high": high,
            "linear_r2": validation.gain(
                validation.linear_predictions({*names} - {*observations.by_chance}), mean
            )[0],
            "held_out": held_out,
            "units": int(unit.max()) + 1,
            "folds": FOLDS,
            "rows": len(unit),
        },
        "importance": importance,
    }
    mapped = available.of_places & {row["covariate"] for row in importance if row["confirmed"]}
    surface = Surface.of(model, *model.values_of(observations.covariates), mapped)
    radii = {"radius": available.radius, "neighbour_radius": available.neighbour_radius}
    measured_with = radii | dict(settings or {}) | asdict(tracks.settings)
    saved = SavedDrivers(model, surface, target.name, target.unit, tracks.interval, measured_with)
    missing = {each.name: float(np.isnan(each.values).mean()) for each in offered}
    return DriverFit(saved, findings, curves, available, target, fix, missing, tuple(rejected))


def choose_model(
    available: Covariates,
    names: Collection[str],
    target: Covariate,
    window: int,
    max_terms: int,
    progress: Progress,
) -> tuple[DriverModel, Observations, Integers]:
    """Return the model before any test on held-out data, what it was fitted to, and at which fixes."""
    tracks, fix = available.tracks, np.flatnonzero(np.isfinite(target.values))
    most = max(len(fix) * _ROWS_PER_WINDOW // max(window, stride(tracks)), _FEW_ROWS)
    # Overlapping windows add a little, which only a small study needs. Single steps are noisy, and all help.
    most = min(most, max(len(fix) // window, _AMPLE_ROWS))
    fix = fix[spread_rows(len(fix), min(most, _MOST_ROWS))]
    if (few := len(fix) < _LEAST_ROWS) or np.ptp(target.values[fix]) == 0:
        flaw = f"is known at {len(fix)} fixes, and {_LEAST_ROWS} are needed" if few else "never changes"
        raise AnalysisError(f"There is nothing to explain: {target.name} {flaw}. Choose another --target.")
    offered = available.at_fixes(fix, (set(names) - {target.name}).__contains__, progress)
    if not offered:
        raise OptionError(
            "No covariate is left to explain the target. Give --landscape or --covariate, or exclude fewer."
        )
    layered = {each.name for each in available.of_layers}
    of_layers = [each for each in offered if each.name in layered]
    if of_layers and all(np.isnan(each.values).all() for each in of_layers):
        raise AnalysisError(
            "No landscape layer covers any of the fixes. Check the layers' CRS, or pass --complete-layers if "
            "vector layers hold every feature there is."
        )
    units = tracks.units
    ties = [] if units.noun == "animal" else [Tie(units.of_track[tracks.track[fix]], tracks.time[fix], names)]
    if fixed := [each.name for each in offered if each.name in layered or each.source in (HOME, "colony")]:
        ties.append(place_tie(tracks.xy.take(fix, axis=0), fixed))
    # Joined to another covariate, a distance from a fixed point would only serve to single out a place.
    controls = {"release_distance", "home_distance", "colony_distance"} - layered
    observations = Observations(offered, target.values[fix], tracks.animal[fix], ties, controls)
    layers: dict[str, list[str]] = {}
    for each in offered:
        if each.source not in _OWN_COURSE:  # each column of a weather table stands on its own
            layers.setdefault(each.name if each.source == "weather" else each.source, []).append(each.name)
    position = np.column_stack([tracks.xy.take(fix, axis=0), tracks.time[fix]])
    return *fit_beyond_chance(observations, position, layers.values(), max_terms, progress=progress), fix


def _units(owner: Integers, owners: str, time: Floats) -> tuple[str, Integers, Integers]:
    """Return what counts as independent, which of them each row belongs to, and the fold of each."""
    unit = np.unique(owner, return_inverse=True)[1]
    if unit.max() + 1 >= FOLDS:
        return owners, unit, balanced_folds(unit)
    unit[np.lexsort((time, unit))] = np.arange(len(unit)) * _TIME_BLOCKS // len(unit)
    return "time blocks", unit, np.arange(_TIME_BLOCKS) * FOLDS // _TIME_BLOCKS


def _importance(
    model: DriverModel, offered: Sequence[Covariate], validation: Validation, whole: Floats
) -> list[Importance]:
    """`whole` are the held-out predictions with nothing shuffled."""
    alike, used = alike_covariates(validation.observations), {driver.name for driver in model.drivers}
    levelled, by_chance = validation.linear_predictions((), whole), validation.observations.by_chance

    def loss(names: set[str]) -> tuple[float, float, float]:
        return validation.gain(whole, validation.predictions(names)) if names & used else (0.0, 0.0, 0.0)

    def row(covariate: Covariate) -> Importance:
        name, (importance, low, high) = covariate.name, loss({covariate.name})
        added = (
            None
            if name in (*used, *by_chance) or name not in alike
            else validation.linear_predictions({name}, whole, 2)
        )
        return {
            "covariate": name,
            "rank": 0,
            "importance": importance,
            "low": low,
            "high": high,
            "in_model": name in used,
            "confirmed": name in used
            and (low > 0 or (importance > 0 and of_source[covariate.source][1] > 0)),
            "folds_chosen": validation.times_chosen(name),
            "gain_if_added": None if added is None else validation.gain(added, levelled)[0],
            "layer": covariate.source,
            "layer_importance": of_source[covariate.source][0],
            "layer_low": of_source[covariate.source][1],
            "correlated_with": alike.get(name, []),
            "note": BY_CHANCE
            if name in by_chance
            else ""
            if name in alike
            else SPARSE
            if _varies(covariate)
            else CONSTANT,
        }

    members = {each.source: {one.name for one in offered if one.source == each.source} for each in offered}
    of_source = {source: loss(names) for source, names in members.items()}
    steadiest = {source: max(map(validation.times_chosen, names)) for source, names in members.items()}

    def standing(row: Importance) -> tuple[float, ...]:
        chances = not row["note"], steadiest[row["layer"]], row["folds_chosen"], row["gain_if_added"] or 0
        return row["confirmed"], row["in_model"], row["importance"], row["layer_importance"], *chances

    rows = sorted(map(row, offered), key=standing, reverse=True)
    return [{**row, "rank": rank} for rank, row in enumerate(rows, start=1)]


def _varies(covariate: Covariate) -> bool:
    known = covariate.values[np.isfinite(covariate.values)]
    return len(known) == 0 or (len(known) < len(covariate.values) and bool(np.ptp(known)))


def _curve(curve: Curve) -> ResponseCurve:
    driver = curve.driver
    return {
        "covariate": driver.name,
        "given": curve.given,
        "value": None if driver.levels else curve.values.tolist(),
        "level": [driver.labels[int(code)] for code in curve.values] if driver.levels else None,
        "unit": driver.unit,
        "response": curve.response.tolist(),
        "low": curve.low.tolist(),
        "high": curve.high.tolist(),
        "observed": [None if np.isnan(mean) else mean for mean in curve.observed.tolist()],
        "rows": curve.rows.tolist(),
    }
