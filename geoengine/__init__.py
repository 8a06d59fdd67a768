"""Behavioural states from animal GPS tracks, as maps.

Names are loaded on first use, so that the command line and QGIS can read the declared options without
importing the numerical libraries. Editors and type checkers read __init__.pyi, which scripts/write_reference.py writes.
"""

from importlib import import_module
from typing import Any

from .errors import AnalysisError, Cancelled, GeoengineError, InputError, OptionError, OutputError

__version__ = "0.3.0"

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

_ERRORS = (AnalysisError, Cancelled, GeoengineError, InputError, OptionError, OutputError)


def __getattr__(name: str) -> Any:
    from .options import FUNCTIONS, OPERATIONS

    declared = OPERATIONS | FUNCTIONS
    if name == "__all__":
        value: Any = [*(error.__name__ for error in _ERRORS), *declared, *_MODULE_OF]
    elif name in declared:
        value = import_module(".operations.functions", __name__).as_function(declared[name])
    elif name in _MODULE_OF:
        value = getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted(__getattr__("__all__"))
