"""The step that `drivers` and `analyse` share: from a behaviour and its surroundings to the driver files."""

from dataclasses import asdict
from typing import Any

import numpy as np

from geoengine.covariate import Covariate
from geoengine.landscape.surroundings import Surroundings, as_column
from geoengine.maps.canvas import Canvas
from geoengine.maps.smoothing import smooth
from geoengine.operations._driver_findings import (
    CURVE_COLUMNS,
    IMPORTANCE_COLUMNS,
    account,
    curve_rows,
    findings,
)
from geoengine.operations._driver_models import SavedDrivers
from geoengine.operations._driver_study import offer_covariates, study_drivers
from geoengine.operations._targets import is_windowed, of_focal_species
from geoengine.options import ExplainingOptions
from geoengine.parallel import blocks
from geoengine.progress import Progress
from geoengine.rbf import Surface
from geoengine.report.cleaning import PART_ONLY
from geoengine.result import Result
from geoengine.store.fixes import fix_layer
from geoengine.store.rasters import write_map
from geoengine.store.staging import Stage
from geoengine.store.tables import write_table
from geoengine.store.vectors import write_geopackage
from geoengine.tracks.tracks import Tracks
from geoengine.wording import listed

_CELLS_AT_ONCE = 100_000


def explain(
    tracks: Tracks,
    surroundings: Surroundings,
    target: Covariate,
    canvas: Canvas,
    options: ExplainingOptions,
    stage: Stage,
    progress: Progress,
) -> Result:
    """Fit a driver model, and write it with its tables, map and fitted values."""
    target = of_focal_species(target, tracks, options)
    surroundings, names = offer_covariates(tracks, surroundings, options)
    study = study_drivers(surroundings, names, target, options, progress)
    model, found = study.model, findings(study, target)
    surface = Surface.of(
        model, *model.values_of(study.validation.observations.covariates), surroundings.of_places
    )
    settings = {
        "radius": surroundings.radius,
        "neighbour_radius": surroundings.neighbour_radius,
        "neighbours": options.neighbours,
        "species": options.species,
        "focal": options.focal,
        "complete_layers": options.complete_layers,
        **asdict(tracks.settings),
    }
    saved = SavedDrivers(model, surface, target.name, target.unit, tracks.interval, settings)
    mapped = write_predictions(tracks, surroundings, saved, target, canvas, stage, progress)
    importance = [row | {"correlated_with": "; ".join(row["correlated_with"])} for row in found["importance"]]
    write_table(stage.path("importance.csv"), IMPORTANCE_COLUMNS, importance)
    write_table(stage.path("curves.csv"), CURVE_COLUMNS, curve_rows(found))
    result = surroundings.account(study.offered) + account(study, found) + mapped
    if tracks.provenance.incomplete and not is_windowed(target.name):
        result += Result(warnings=(PART_ONLY,))
    stage.write_json(
        "drivers.json", saved.document({"lines": result.lines, "warnings": result.warnings, **found})
    )
    return result


def write_predictions(
    tracks: Tracks,
    surroundings: Surroundings,
    saved: SavedDrivers,
    target: Covariate | None,
    canvas: Canvas,
    stage: Stage,
    progress: Progress,
) -> Result:
    """Write a model's predictions for the fixes and for the map, and its errors where the target is known."""
    model = saved.model
    fix = np.arange(len(tracks)) if target is None else np.flatnonzero(np.isfinite(target.values))
    drivers = surroundings.at_fixes(fix, {driver.name for driver in model.drivers}.__contains__, progress)
    fitted = model.predict(drivers) if drivers else np.full(len(fix), model.constant)
    columns: dict[str, Any] = {"fitted": fitted}
    summary = {}
    if target is not None:
        observed = target.values[fix]
        columns |= {"observed": observed, "residual": observed - fitted}
        known = np.isfinite(fitted)
        if known.any() and (spread := observed[known].var()) > 0:
            summary["r2_of_fitted"] = float(1 - np.mean(columns["residual"][known] ** 2) / spread)
    columns |= {each.name: as_column(each) for each in drivers}
    layer = fix_layer(tracks, fix, columns, {"target": saved.target})
    write_geopackage(stage.path("drivers.gpkg"), tracks.projection.crs, [layer], progress)
    return Result(summary) + _write_map(surroundings, saved, canvas, stage, progress)


def _write_map(
    surroundings: Surroundings, saved: SavedDrivers, canvas: Canvas, stage: Stage, progress: Progress
) -> Result:
    surface, grid = saved.surface, canvas.grid.widened(len(canvas.weights) // 2)
    names = [driver.name for driver in surface.model.drivers]
    band = np.full(grid.shape, surface.model.constant, dtype=np.float32)
    for rows in blocks(grid.rows if names else 0, max(_CELLS_AT_ONCE // grid.columns, 1)):

        def report(stage: str, share: float, done: float = rows.start / grid.rows) -> None:
            progress("Mapping the prediction", done)

        strip = grid.strip(rows)
        band[rows] = surface.predict(surroundings.at_places(strip.centres(), names, report)).reshape(
            strip.shape
        )
    if saved.target.startswith("p_state"):
        band = np.clip(band, 0, 1)
    band = canvas.cropped(np.where(np.isnan(band), band, smooth(band, canvas.weights)))
    write_map(canvas, stage.path("prediction.tif"), [(f"predicted {saved.target}", band)], unit=saved.unit)
    if not names:
        line = "The prediction map is flat, because the model uses no landscape layer."
        return Result(lines=(line,) if surroundings.layers else ())
    averaged = [driver.name for driver in saved.model.drivers if driver.name not in names]
    line = (
        f"The prediction map shows {listed(names)}"
        + (f", averaged over {listed(averaged)}" if averaged else "")
        + f". {np.isnan(band).mean():.0%} of it is empty, where a layer ends or the model would extrapolate."
    )
    return Result(lines=(line,))
