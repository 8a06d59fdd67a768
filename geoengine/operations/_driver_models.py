"""drivers.json: a driver model with all that is needed to apply it to another landscape."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geoengine.errors import InputError
from geoengine.rbf import DriverModel, Surface

FORMAT = "geoengine drivers"
FORMAT_VERSION = 1
_MOST_BYTES = 100 << 20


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

    def document(self, findings: dict[str, Any]) -> dict[str, Any]:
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
    """Read a drivers.json."""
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
