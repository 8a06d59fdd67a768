"""The colours of all maps and figures, and the styles that are saved with results, so they open styled in QGIS."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any, Protocol
from xml.etree.ElementTree import Element

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from geoengine.records import Status
from geoengine.store import qml

_STATE_COLUMNS = ("state", "to_state", "true_state")
_VALUE_COLUMNS = ("fitted", "entropy")
RAMP_SAMPLE = 20_000  # values that are enough to set the ends of a ramp
_NEUTRAL = "#4d4d4d"
_STATUS_COLOURS = {Status.USED: _NEUTRAL, Status.RESTING: "#44aa99", Status.AFTER_ARRIVAL: "#bbbbbb"}
_REJECTED = "#cc6677"

# Okabe and Ito's colour-blind-safe set, cool to warm for the first three, then colours from Tol's muted set.
_STATE_COLOURS = (
    "#0072b2",
    "#e69f00",
    "#d55e00",
    "#cc79a7",
    "#009e73",
    "#56b4e9",
    "#f0e442",
    "#332288",
    "#882255",
    "#000000",
)

ENTROPY_RAMP = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
"""Viridis, low to high."""

DIFFERENCE_RAMP = ("#2166ac", "#f7f7f7", "#b2182b")
"""Less, the same, more."""


class Drawable(Protocol):
    """A layer of a GeoPackage."""

    @property
    def name(self) -> str: ...
    @property
    def geometry_type(self) -> str: ...
    @property
    def columns(self) -> Mapping[str, Any]: ...


def save_raster_style(
    raster: Path, bands: Sequence[tuple[str, NDArray[Any]]], unit: str = "", states: Sequence[str] = ()
) -> None:
    """Write the style that QGIS looks for beside a raster.

    Given the names of `states`, the raster has a band for each, or else one band of their numbers.
    """
    if states and bands[0][1].dtype.kind != "f":
        pipes = {(first := bands[0][0]): qml.palette(_state_classes(dict(enumerate(states, start=1))))}
    else:
        pipes = {
            name: _band_style(number, name, band, unit, bool(states))
            for number, (name, band) in enumerate(bands, start=1)
        }
        first = bands[-1 if states else 0][0]  # the last state is the most winding, and usually the rarest
    _save_pipes(raster, pipes, first)


def save_difference_style(raster: Path, bands: Sequence[tuple[str, NDArray[Any]]]) -> None:
    """Write the style of a difference between two maps, on which no difference is white."""
    pipes = {}
    for number, (name, band) in enumerate(bands, start=1):
        reach = _usual_range(np.abs(band[np.isfinite(band)]))[1]
        pipes[name] = qml.ramp(number, -reach, reach, DIFFERENCE_RAMP, f"  {name}")
    _save_pipes(raster, pipes, bands[-1][0])


def _save_pipes(raster: Path, pipes: Mapping[str, Element], first: str) -> None:
    parts = [pipes[first], *([qml.named_styles(pipes, first)] if len(pipes) > 1 else [])]
    raster.with_suffix(".qml").write_text(qml.document(*parts, categories="Symbology"), encoding="utf-8")


def style_table(layers: Sequence[Drawable]) -> pa.Table:
    """Return the table `layer_styles`, from which QGIS takes the default style of each layer."""
    names = _state_names(layers)
    rows = [
        {
            "f_table_catalog": "",
            "f_table_schema": "",
            "f_table_name": layer.name,
            "f_geometry_column": "geom",
            "styleName": "geoengine",
            "styleQML": qml.document(
                _renderer(layer, names), *_timing(layer.columns), categories="Symbology|Temporal"
            ),
            "styleSLD": "",
            "useAsDefault": True,
            "description": "",
            "owner": "",
            "ui": "",
        }
        for layer in layers
    ]
    return pa.Table.from_pylist(rows).append_column("update_time", pa.nulls(len(rows), pa.timestamp("ms")))


def _band_style(number: int, name: str, band: NDArray[Any], unit: str, is_state: bool) -> Element:
    low, high = _usual_range(band[np.isfinite(band)] if band.dtype.kind == "f" else band[band > 0])
    suffix = f" {unit}" if unit else ""
    if is_state:
        colours = [state_colour(number)] * 2
        return qml.ramp(number, 0.0, high if unit else 1.0, colours, suffix, fade=True)
    if probability := re.search(r"\bp_state(\d+)$", name):
        return qml.ramp(number, 0.0, 1.0, [state_colour(int(probability[1]))] * 2, "", fade=True)
    return qml.ramp(number, low, high, ENTROPY_RAMP, suffix)


def _usual_range(values: NDArray[Any]) -> tuple[float, float]:
    """Return round bounds that leave out the extremes, which would take up most of a ramp."""
    values = values[:: len(values) // RAMP_SAMPLE + 1].astype(float)
    values = values[np.isfinite(values)]
    if len(values) == 0:
        return 0.0, 1.0
    low, high = np.percentile(values, [2, 98])
    if low == high:
        low, high = values.min(), max(values.max(), values.min() + (abs(values.min()) or 1))
    digits = 1 - int(np.floor(np.log10(high - low)))
    return round(float(low), digits), round(float(high), digits)


def _renderer(layer: Drawable, names: Mapping[int, str]) -> Element:
    # In a layer of fixes, what this step found stands before `segment`, and what it inherited after.
    found = {name: _arrow(layer.columns[name]) for name in takewhile("segment".__ne__, layer.columns)}
    for column in _STATE_COLUMNS:
        if column in found and pa.types.is_integer(found[column].type):
            states = range(1, max(pc.max(found[column]).as_py() or 1, *names, 1) + 1)
            classes = _state_classes({state: names.get(state, f"state {state}") for state in states})
            stateless = [(0, _NEUTRAL, "no state")] if pc.min(found[column]).as_py() == 0 else []
            return qml.categories(layer.geometry_type, column, [*classes, *stateless])
    for column in _VALUE_COLUMNS:
        if column in found and pa.types.is_floating(found[column].type):
            return qml.ranges(layer.geometry_type, column, _value_classes(found[column]))
    if "fix_status" in layer.columns:
        classes = [(s.label, _STATUS_COLOURS.get(s, _REJECTED), s.label.replace("_", " ")) for s in Status]
        return qml.categories(layer.geometry_type, "fix_status", classes)
    return qml.single(layer.geometry_type, _NEUTRAL)


def _state_classes(names: Mapping[int, str]) -> qml.Classes:
    return [(state, state_colour(state), name) for state, name in names.items()]


def _value_classes(column: Any) -> qml.Classes:
    values = column.to_numpy(zero_copy_only=False)
    inner = np.linspace(*_usual_range(values), len(ENTROPY_RAMP) + 1)[1:-1].tolist()
    low = min(np.fmin.reduce(values, initial=np.inf), inner[0]) - 1e-9
    high = max(np.fmax.reduce(values, initial=-np.inf), inner[-1]) + 1e-9
    bounds = zip([float(low), *inner], [*inner, float(high)], strict=True)
    labels = [f"{lower:.4g} to {upper:.4g}" for lower, upper in pairwise(inner)]
    labels = [f"up to {inner[0]:.4g}", *labels, f"over {inner[-1]:.4g}"]
    return list(zip(bounds, ENTROPY_RAMP, labels, strict=True))


def _state_names(layers: Sequence[Drawable]) -> dict[int, str]:
    """Return the names that the shortest layer with named states gives them."""
    named = [layer.columns for layer in layers if {"state", "state_name"} <= layer.columns.keys()]
    if not named:
        return {}
    columns = min(named, key=lambda columns: len(columns["state"]))
    state, name = _arrow(columns["state"]), _arrow(columns["state_name"])
    if not pa.types.is_integer(state.type):
        return {}
    numbers = pc.unique(state).drop_null().to_pylist()
    return {number: str(name[pc.index(state, number).as_py()].as_py()) for number in numbers}


def _timing(columns: Mapping[str, Any]) -> list[Element]:
    for fields in (("time",), ("start", "end")):
        if all(name in columns and pa.types.is_timestamp(_arrow(columns[name]).type) for name in fields):
            return [qml.temporal(*fields)]
    return []


def _arrow(values: Any) -> Any:
    return pa.array(values) if isinstance(values, np.ndarray) else values


def state_colour(state: int) -> str:
    """Return the colour of a state, numbered from 1.

    >>> state_colour(1)
    '#0072b2'
    """
    return _STATE_COLOURS[(state - 1) % len(_STATE_COLOURS)]
