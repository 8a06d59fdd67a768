"""The few parts of QGIS's style format, QML, that results need. QGIS gives the rest its defaults."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element, tostring

from geoengine.own_files import MARK

_RASTER_OPACITY = 0.7  # lets the landscape show through
_FADED_OPACITY = 0.85  # where the evidence is ample
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")

Classes = Sequence[tuple[Any, str, str]]
"""The value, colour and label of each entry of a legend."""


def document(*parts: Element, categories: str) -> str:
    """Return a style that sets only some of QGIS's style categories, such as `Symbology|Temporal`."""
    root = _node("qgis", *parts, version="3.22.0", styleCategories=categories, **{MARK: 1})
    return tostring(root, encoding="unicode")


def palette(classes: Classes) -> Element:
    """Draw a raster of classes."""
    entries = (_node("paletteEntry", value=v, color=c, alpha=255, label=label) for v, c, label in classes)
    return _pipe("paletted", 1, _node("colorPalette", *entries))


def ramp(
    band: int, low: float, high: float, colours: Sequence[str], unit: str, fade: bool = False
) -> Element:
    """Draw a band in evenly spaced colours. With `fade`, low values are also transparent."""
    items = []
    for step, colour in enumerate(colours):
        share = step / (len(colours) - 1)
        value, alpha = low + share * (high - low), 30 + round(225 * share) if fade else 255
        items.append(_node("item", value=value, color=colour, alpha=alpha, label=f"{value:.3g}"))
    legend = _node("rampLegendSettings", useContinuousLegend=1, orientation=2, direction=0, suffix=unit)
    limits = {"minimumValue": low, "maximumValue": high}
    shader = _node("colorrampshader", *items, legend, colorRampType="INTERPOLATED", clip=0, **limits)
    stretch = {"classificationMin": low, "classificationMax": high}
    return _pipe("singlebandpseudocolor", band, _node("rastershader", shader), **stretch)


def faded(pipe: Element, alpha_band: int) -> Element:
    """Draw a raster as opaque as one of its bands says, from 0 to 255. QGIS counts a mask as the last band."""
    pipe[0].attrib.update(alphaBand=str(alpha_band), opacity=str(_FADED_OPACITY))
    return pipe


def shades(band: int, heights: Sequence[float], colours: Mapping[str, str]) -> Element:
    """Draw a band in the next labelled colour at each height. Below the first it is clear."""
    items = (
        _node("item", value=top, color=colour, alpha=255, label=label)
        for top, (label, colour) in zip([*heights[1:], "inf"], colours.items(), strict=True)
    )
    shader = _node("colorrampshader", *items, colorRampType="DISCRETE", clip=0)
    pipe = _pipe("singlebandpseudocolor", band, _node("rastershader", shader))
    clear = _node("pixelListEntry", min=0, max=heights[0], percentTransparent=100)
    pipe[0].append(_node("rasterTransparency", _node("singleValuePixelList", clear)))
    return pipe


def named_styles(pipes: Mapping[str, Element], current: str) -> Element:
    """Offer several ways to draw one raster."""
    styles = (_node("map-layer-style", _node("qgis", pipe), name=name) for name, pipe in pipes.items())
    return _node("map-layer-style-manager", *styles, current=current)


def single(geometry_type: str, colour: str) -> Element:
    """Draw all features alike."""
    return _node("renderer-v2", _symbols(geometry_type, [colour]), type="singleSymbol")


def categories(geometry_type: str, column: str, classes: Classes, outlined: bool = False) -> Element:
    """Draw features by the value of a column. Polygons that overlap need to be `outlined`, or their colours mix."""
    entries = (
        _node("category", value=value, label=label, symbol=number, render="true")
        for number, (value, _, label) in enumerate(classes)
    )
    symbols = _symbols(geometry_type, [colour for _, colour, _ in classes], outlined)
    return _node("renderer-v2", _node("categories", *entries), symbols, type="categorizedSymbol", attr=column)


def ranges(geometry_type: str, column: str, classes: Classes) -> Element:
    """Draw features by the range that a column lies in. Each value of `classes` is a pair of bounds."""
    entries = (
        _node("range", lower=lower, upper=upper, label=label, symbol=number, render="true")
        for number, ((lower, upper), _, label) in enumerate(classes)
    )
    symbols = _symbols(geometry_type, [colour for _, colour, _ in classes])
    return _node("renderer-v2", _node("ranges", *entries), symbols, type="graduatedSymbol", attr=column)


def temporal(start: str, end: str = "") -> Element:
    """Make features follow the Temporal Controller, by an instant or by a period."""
    return _node(
        "temporal", enabled=1, mode=2 if end else 1, startField=start, endField=end, durationUnit="s"
    )


def _pipe(kind: str, band: int, colouring: Element, **more: Any) -> Element:
    renderer = _node("rasterrenderer", colouring, type=kind, band=band, opacity=_RASTER_OPACITY, **more)
    return _node("pipe", renderer)


def _symbols(geometry_type: str, colours: Sequence[str], outlined: bool = False) -> Element:
    symbols = []
    for number, colour in enumerate(colours):
        if "Point" in geometry_type:
            kind, settings = "marker", {"color": colour, "size": "1.4", "outline_style": "no"}
        elif "Line" in geometry_type:
            kind, settings = "line", {"line_color": colour, "line_width": "0.4", "capstyle": "round"}
        elif outlined:
            faint = f"#14{colour[1:]}"  # Qt puts the opacity first
            kind, settings = "fill", {"color": faint, "outline_color": colour, "outline_width": "0.4"}
        else:
            kind, settings = "fill", {"color": colour, "outline_style": "no"}
        options = (
            _node("Option", type="QString", name=name, value=value) for name, value in settings.items()
        )
        layer = _node("layer", _node("Option", *options, type="Map"), **{"class": f"Simple{kind.title()}"})
        opacity = 0.5 if kind == "fill" and not outlined else 1
        symbols.append(_node("symbol", layer, type=kind, name=number, alpha=opacity))
    return _node("symbols", *symbols)


def safe(text: str) -> str:
    """Return text as a style may hold it. In a legend, QGIS would evaluate what stands between [% and %]."""
    return _NOT_XML.sub(" ", text).replace("[%", "[ %")


def _node(tag: str, *children: Element, **attributes: Any) -> Element:
    node = Element(tag, {name: safe(str(value)) for name, value in attributes.items()})
    node.extend(children)
    return node
