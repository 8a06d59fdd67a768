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

STATE_COLUMNS = ("state", "to_state", "true_state")
_VALUE_COLUMNS = ("fitted", "entropy")
RAMP_SAMPLE = 20_000  # values that are enough to set the ends of a ramp
_NEUTRAL = "#4d4d4d"
_STATUS_COLOURS = {
    Status.USED: _NEUTRAL,
    Status.RESTING: "#44aa99",
    Status.AT_COLONY: "#332288",
    Status.AFTER_ARRIVAL: "#bbbbbb",
}
_REJECTED, _PROBABILITY = "#cc6677", "#7a32a0"

# From dark blue to light amber, so that the order shows in lightness, with or without colour vision.
_STATE_RAMP = np.array([[24, 38, 128], [122, 50, 160], [206, 72, 112], [240, 128, 56], [244, 190, 30]])

ENTROPY_RAMP = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
"""Viridis, low to high."""

USE_OPACITIES = {0.95: 0.2, 0.75: 0.45, 0.5: 0.72, 0.25: 1.0}
"""The shade of the least ground that holds each share of the time."""

ALL_STATES_COLOUR = "#00594c"
# Okabe and Ito's colour-blind-safe set, and then colours from Tol's muted set.
_ANIMAL_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"]
_ANIMAL_COLOURS += ["#332288", "#999933", "#882255", "#44aa99", "#aa4499", "#555555"]

DIFFERENCE_RAMP = ("#2166ac", "#f7f7f7", "#b2182b")
"""Less, the same, more."""


class StateNames(tuple[str, ...]):
    """The names of some states, with the colours that a user gave them."""

    colours: tuple[str, ...] = ()

    @classmethod
    def of(cls, names: Sequence[str], colours: Sequence[str] | None) -> StateNames:
        """Return names with colours, if there is a #rrggbb for each."""
        named = cls(names)
        if colours and [bool(re.fullmatch("#[0-9a-f]{6}", str(one))) for one in colours] == [True] * len(
            names
        ):
            named.colours = tuple(colours)
        return named


class Drawable(Protocol):
    """A layer of a GeoPackage."""

    @property
    def name(self) -> str: ...
    @property
    def geometry_type(self) -> str: ...
    @property
    def columns(self) -> Mapping[str, Any]: ...
    @property
    def settings(self) -> Mapping[str, Any]: ...


def save_raster_style(
    raster: Path,
    bands: Sequence[tuple[str, NDArray[Any]]],
    unit: str = "",
    states: Sequence[str] = (),
    notes: Sequence[str] | None = None,
) -> None:
    """Write the style that QGIS looks for beside a raster.

    Given the names of `states`, the raster has a band for each, or else one band of their numbers.
    An estimate has `notes` for the legend of each band, which may be empty, and fades by its mask.
    """
    remarks = [f"  ({note})" * bool(note) for note in notes or [""] * len(bands)]
    if states and bands[0][1].dtype.kind != "f":
        classes = [(number, colour, name + remarks[0]) for number, colour, name in _state_classes(states)]
        pipes = {(first := bands[0][0]): qml.palette(classes)}
    else:
        pipes = {
            name: _band_style(number, name, band, unit, states, remark)
            for number, ((name, band), remark) in enumerate(zip(bands, remarks, strict=True), start=1)
        }
        first = bands[-1 if states else 0][0]  # the last state is the most winding, and usually the rarest
    if notes is not None:
        pipes = {name: qml.faded(pipe, len(bands) + 1) for name, pipe in pipes.items()}
    _save_pipes(raster, pipes, first)


def save_difference_style(raster: Path, bands: Sequence[tuple[str, NDArray[Any]]], first: int = -1) -> None:
    """Write the style of a difference between two maps, on which no difference is white."""
    pipes = {}
    for number, (name, band) in enumerate(bands, start=1):
        held = np.abs(band[np.isfinite(band)])
        reach, remark = _usual_range(np.append(held, 0))[1], "  (no difference holds)" * (len(held) == 0)
        pipes[name] = qml.ramp(number, -reach, reach, DIFFERENCE_RAMP, f"  {name}{remark}")
    _save_pipes(raster, pipes, bands[first][0])


def save_use_style(raster: Path, heights: Mapping[str, Sequence[float]], colours: Sequence[str]) -> None:
    """Write the style of bands of use, given for each the heights of the levels of `USE_OPACITIES`."""
    pipes = {
        name: qml.shades(number, own, use_tints(colour))
        for number, ((name, own), colour) in enumerate(zip(heights.items(), colours, strict=True), start=1)
    }
    _save_pipes(raster, pipes, next(iter(pipes)))


def use_tints(colour: str) -> dict[str, str]:
    """Return each shade of use as it looks on white. A printed legend would ignore the opacity of a colour."""
    depth = 255 - np.array(list(bytes.fromhex(colour[1:])))
    return {
        f"{level:.0%} of the time": f"#{bytes(np.rint(255 - opacity * depth).astype(np.uint8)).hex()}"
        for level, opacity in USE_OPACITIES.items()
    }


def _save_pipes(raster: Path, pipes: Mapping[str, Element], first: str) -> None:
    parts = [pipes[first], *([qml.named_styles(pipes, first)] if len(pipes) > 1 else [])]
    raster.with_suffix(".qml").write_text(qml.document(*parts, categories="Symbology"), encoding="utf-8")


def style_table(layers: Sequence[Drawable]) -> pa.Table:
    """Return the table `layer_styles`, from which QGIS takes the default style of each layer."""
    names = next((layer.settings["state_names"] for layer in layers if "state_names" in layer.settings), ())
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


def _band_style(
    number: int, name: str, band: NDArray[Any], unit: str, states: Sequence[str], remark: str
) -> Element:
    low, high = _usual_range(band[np.isfinite(band)] if band.dtype.kind == "f" else band[band > 0])
    suffix = f" {unit}" * bool(unit) + remark
    if states:
        colours = [colours_of(states)[number - 1]] * 2
        return qml.ramp(number, 0.0, high if unit else 1.0, colours, suffix, fade=True)
    if re.search(r"\bp_state(\d+)$", name):
        return qml.ramp(number, 0.0, 1.0, [_PROBABILITY] * 2, remark, fade=True)
    return qml.ramp(number, low, high, ENTROPY_RAMP, suffix)


def _usual_range(values: NDArray[Any]) -> tuple[float, float]:
    """Return round bounds that leave out the extremes, which would take up most of a ramp."""
    values = values[:: len(values) // RAMP_SAMPLE + 1].astype(float)
    values = values[np.isfinite(values)]
    if len(values) == 0:
        return 0.0, 1.0
    low, high = np.percentile(values, [2, 98])
    if low == high:
        low, high = values.min(), values.max()
    if low == high:  # a flat map takes the middle colour
        low, high = low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2
    digits = 1 - int(np.floor(np.log10(high - low)))
    return round(float(low), digits), round(float(high), digits)


def _renderer(layer: Drawable, names: Sequence[str]) -> Element:
    # In a layer of fixes, what this step found stands before `segment`, and what it inherited after.
    found = {name: _arrow(layer.columns[name]) for name in takewhile("segment".__ne__, layer.columns)}
    if layer.geometry_type == "MultiPolygon" and "level" in found:
        return _range_renderer(found, names)
    for column in STATE_COLUMNS:
        if column in found and pa.types.is_integer(found[column].type):
            count = pc.max(found[column]).as_py() or 1
            classes = _state_classes(
                names if len(names) >= count else [f"state {k + 1}" for k in range(count)]
            )
            stateless = [(0, _NEUTRAL, "no state")] if pc.min(found[column]).as_py() == 0 else []
            return qml.categories(layer.geometry_type, column, [*classes, *stateless])
    for column in _VALUE_COLUMNS:
        if column in found and pa.types.is_floating(found[column].type):
            return qml.ranges(layer.geometry_type, column, _value_classes(found[column]))
    if "fix_status" in layer.columns:
        classes = [(s.label, _STATUS_COLOURS.get(s, _REJECTED), s.label.replace("_", " ")) for s in Status]
        return qml.categories(layer.geometry_type, "fix_status", classes)
    return qml.single(layer.geometry_type, _NEUTRAL)


def _range_renderer(columns: Mapping[str, Any], names: Sequence[str]) -> Element:
    if "animal" in columns and columns["state"].null_count:
        animals = pc.unique(columns["animal"]).to_pylist()
        by_animal = [(name, animal_colour(k), name) for k, name in enumerate(animals)]
        return qml.categories("Polygon", "animal", by_animal, outlined=True)
    together = [(0, ALL_STATES_COLOUR, "all states")] * bool(columns["state"].null_count)
    classes = [(name, colour, name) for _, colour, name in (*together, *_state_classes(names))]
    return qml.categories("Polygon", "state_name", classes, outlined=True)


def animal_colour(number: int) -> str:
    return _ANIMAL_COLOURS[number % len(_ANIMAL_COLOURS)]


def _state_classes(names: Sequence[str]) -> qml.Classes:
    return list(zip(range(1, len(names) + 1), colours_of(names), names, strict=True))


def _value_classes(column: Any) -> qml.Classes:
    values = column.to_numpy(zero_copy_only=False)
    inner = np.linspace(*_usual_range(values), len(ENTROPY_RAMP) + 1)[1:-1].tolist()
    low = min(np.fmin.reduce(values, initial=np.inf), inner[0]) - 1e-9
    high = max(np.fmax.reduce(values, initial=-np.inf), inner[-1]) + 1e-9
    bounds = zip([float(low), *inner], [*inner, float(high)], strict=True)
    labels = [f"{lower:.4g} to {upper:.4g}" for lower, upper in pairwise(inner)]
    labels = [f"up to {inner[0]:.4g}", *labels, f"over {inner[-1]:.4g}"]
    return list(zip(bounds, ENTROPY_RAMP, labels, strict=True))


def _timing(columns: Mapping[str, Any]) -> list[Element]:
    for fields in (("time",), ("start", "end")):
        if all(name in columns and pa.types.is_timestamp(_arrow(columns[name]).type) for name in fields):
            return [qml.temporal(*fields)]
    return []


def _arrow(values: Any) -> Any:
    return pa.array(values) if isinstance(values, np.ndarray) else values


def colours_of(names: Sequence[str]) -> tuple[str, ...]:
    """Return the colour of each of some states: the user's own, or else colours that show their order.

    >>> colours_of(["rest", "travel"])
    ('#182680', '#f4be1e')
    """
    places = np.linspace(0, len(_STATE_RAMP) - 1, len(names))
    ramp = np.rint([np.interp(places, range(len(_STATE_RAMP)), channel) for channel in _STATE_RAMP.T])
    return getattr(names, "colours", ()) or tuple(f"#{bytes(rgb).hex()}" for rgb in ramp.T.astype(np.uint8))
