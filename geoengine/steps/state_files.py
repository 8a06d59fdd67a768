"""The tables and the map that describe a state model."""

from collections.abc import Iterator, Mapping
from typing import Any

from geoengine.hmm import COLUMNS
from geoengine.maps.canvas import Canvas
from geoengine.maps.grid import OnDemand
from geoengine.progress import Progress
from geoengine.report.tables import write_table
from geoengine.steps.modelling import States
from geoengine.steps.state_effects import Effects
from geoengine.store.rasters import write_map
from geoengine.store.staging import Stage

_BUDGET_COLUMNS = ("animal", "state", "state_name", "seconds", "share")


MODEL_FILES = (
    "model.json",
    "parameters.csv",
    "time_budgets.csv",
    "long_run_states.csv",
    "long_run_states.tif",
    "long_run_states.qml",
)


def write_model_files(states: States, stage: Stage, prefix: str = "") -> None:
    """Write model.json, parameters.csv and time_budgets.csv, and keep the covariates' layers from harm."""
    stage.protect(states.covariates.account.files if states.covariates else ())
    stage.write_json(f"{prefix}model.json", states.model_document)
    write_table(stage.path(f"{prefix}parameters.csv"), COLUMNS, states.summary["parameters"])
    write_table(stage.path(f"{prefix}time_budgets.csv"), _BUDGET_COLUMNS, states.summary["time_budgets"])


def write_long_run_states(
    states: States, canvas: Canvas, stage: Stage, progress: Progress, prefix: str = ""
) -> None:
    """For a model with covariates, write each state's long-run share as curves and, for layers, as a raster."""
    if states.covariates is None:
        return
    rows = [row for curve in states.summary["long_run_curves"] for row in _curve_rows(curve, states.names)]
    write_table(stage.path(f"{prefix}long_run_states.csv"), list(rows[0]), rows)
    bands = Effects(states.saved.model, states.covariates).on_map(canvas.grid, progress)
    if bands is not None:
        named = OnDemand(len(bands), lambda k: (states.names[k], bands[k]))
        write_map(canvas, stage.path(f"{prefix}long_run_states.tif"), named, states.names)


def _curve_rows(curve: Mapping[str, Any], names: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    for state, name in enumerate(names):
        for point, value in enumerate(curve["values"]):
            shares = {
                side: curve[side] and curve[side][state][point] for side in ("estimate", "lower", "upper")
            }
            yield {
                "covariate": curve["covariate"],
                "value": value,
                "state": state + 1,
                "state_name": name,
            } | shares
