"""Behavioural states from animal GPS tracks, as maps.

Names are loaded on first use, so that the command line and QGIS can read the declared options without
importing the numerical libraries. Editors and type checkers read __init__.pyi, which scripts/write_reference.py writes.
"""

from importlib import import_module
from typing import Any

from .errors import AnalysisError, Cancelled, GeoengineError, InputError, OptionError, OutputError
from .options import FUNCTIONS, OPERATIONS

__version__ = "0.3.0"

_DECLARED = OPERATIONS | FUNCTIONS
_MODULE_OF = {
    "Result": "result",
    "Tracks": "tracks.tracks",
    "BehaviourFit": "behaviour.fit",
    "Overlay": "association.overlay",
    "DriverFit": "association.drivers",
    "SelectionFit": "association.selection",
    "Ranges": "space_use.ranges",
    "Trips": "behaviour.trips",
    "track_entropy": "measures.entropy",
    "fit_states": "hmm",
    "fit_drivers": "rbf",
    "fit_series": "rbf",
    "load_drivers": "association.predictions",
}

__all__ = ["AnalysisError", "Cancelled", "GeoengineError", "InputError", "OptionError", "OutputError"]
__all__ += [*_DECLARED, *_MODULE_OF]


def __getattr__(name: str) -> Any:
    if name in _DECLARED:
        value = import_module(".operations.functions", __name__).as_function(_DECLARED[name])
    elif name in _MODULE_OF:
        value = getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
