"""A saved driver model (drivers.json), and what it predicts at fixes and on a map."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geoengine.arrays import Integers
from geoengine.covariate import Covariate
from geoengine.errors import InputError
from geoengine.landscape import Covariates, as_column, class_columns
from geoengine.maps.canvas import Canvas
from geoengine.maps.grid import Band
from geoengine.maps.smoothing import smooth
from geoengine.parallel import blocks
from geoengine.progress import Progress
from geoengine.rbf import DriverModel, Surface
from geoengine.store.fixes import fix_layer
from geoengine.store.vectors import Layer

FORMAT = "geoengine drivers"
FORMAT_VERSION = 1
_MOST_BYTES = 100 << 20
_CELLS_AT_ONCE = 100_000


class PredictionMap(NamedTuple):
    canvas: Canvas
    band: Band
    label: str
    unit: str


@dataclass(frozen=True)
class SavedDrivers:
    """A model, the part of it that is mapped, and the options that its covariates were measured with."""

    model: DriverModel
    surface: Surface
    target: str
    unit: str
    interval: float
    settings: dict[str, Any]

    def predict(self, X: Any) -> Any:
        """Return the prediction for each row of a table that has a column for each driver."""
        return self.model.predict(X)

    def at_fixes(
        self, available: Covariates, fix: Integers, target: Covariate | None, progress: Progress
    ) -> tuple[Layer, float | None]:
        """Return some fixes with their drivers and predictions and, if the target is known, the errors and R²."""
        drivers = available.at_fixes(fix, {each.name for each in self.model.drivers}.__contains__, progress)
        fitted = self.model.predict(drivers) if drivers else np.full(len(fix), self.model.constant)
        columns, r2 = {"fitted": fitted}, None
        if target is not None:
            observed, known = target.values[fix], np.isfinite(fitted)
            columns |= {"observed": observed, "residual": observed - fitted}
            if known.any() and (spread := observed[known].var()) > 0:
                r2 = float(1 - np.mean(columns["residual"][known] ** 2) / spread)
        columns |= {each.name: as_column(each) for each in drivers} | class_columns(drivers)
        return fix_layer(available.tracks, fix, columns, {"target": self.target}), r2

    def on_map(self, available: Covariates, canvas: Canvas, progress: Progress) -> PredictionMap:
        """Return the prediction from the landscape, which is empty where the model would extrapolate."""
        surface, grid = self.surface, canvas.grid.widened(len(canvas.weights) // 2)
        names = [driver.name for driver in surface.model.drivers]
        band = np.full(grid.shape, surface.model.constant, dtype=np.float32)
        for rows in blocks(grid.rows if names else 0, max(_CELLS_AT_ONCE // grid.columns, 1)):

            def report(stage: str, share: float, done: float = rows.start / grid.rows) -> None:
                progress("Mapping the prediction", done)

            strip = grid.strip(rows)
            band[rows] = surface.predict(available.at_places(strip.centres(), names, report)).reshape(
                strip.shape
            )
        if self.target.startswith("p_state"):
            band = np.clip(band, 0, 1)
        band = canvas.cropped(np.where(np.isnan(band), band, smooth(band, canvas.weights)))
        return PredictionMap(canvas, band, f"predicted {self.target}{available.when(names)}", self.unit)

    def document(self, findings: Mapping[str, Any]) -> dict[str, Any]:
        """Return the file's content, with the findings first."""
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            **findings,
            "interval": self.interval,
            "settings": self.settings,
            "model": self.model.to_json(),
            "surface": self.surface.to_json(),
        }


def load_drivers(path: str | Path) -> SavedDrivers:
    """Read the drivers.json at `path`.

    >>> load_drivers("drivers/drivers.json").predict({"elevation": [80, 140]})  # doctest: +SKIP
    """
    try:
        stored = json.loads(Path(path).read_bytes()) if Path(path).stat().st_size <= _MOST_BYTES else None
    except (OSError, ValueError, RecursionError) as problem:
        raise InputError(
            f"{path} cannot be read: {problem}. Give the drivers.json of an earlier run."
        ) from None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise InputError(f"{path} is not a driver model. Give the drivers.json of an earlier run.")
    try:
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a later release of geoengine. Upgrade to use it.")
        return SavedDrivers(
            DriverModel.from_json(stored["model"]),
            Surface.from_json(stored["surface"]),
            str(stored["target"]["name"]),
            str(stored["target"]["unit"]),
            float(stored["interval"]),
            dict(stored["settings"]),
        )
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as problem:
        raise InputError(f"{path} is damaged ({problem!r}). Fit the model again.") from None
