"""The styles as files. tests/qgis checks how QGIS draws them."""

from xml.etree import ElementTree

import numpy as np
import pyogrio
import pytest

import geoengine
from geoengine.own_files import is_own
from geoengine.store.styles import colours_of, save_raster_style
from geoengine.store.vectors import Layer, points, write_geopackage

NAMES = ['<b>"flight" & [% 1+1 %]', "пошук\x07"]
AS_TEXT = ['<b>"flight" & [ % 1+1 %]', "пошук "]


def layer_style(tmp_path, settings=(), **columns):
    xy = np.zeros((len(next(iter(columns.values()))), 2))
    write_geopackage(
        tmp_path / "a.gpkg", None, [Layer("fixes", "Point", points(xy), columns, dict(settings))]
    )
    (style,) = pyogrio.read_arrow(tmp_path / "a.gpkg", "layer_styles")[1].to_pylist()
    assert (style["f_table_name"], style["useAsDefault"]) == ("fixes", True)
    return ElementTree.fromstring(style["styleQML"])


def test_state_names_stay_text(tmp_path):
    save_raster_style(tmp_path / "a.tif", [("state", np.ones((2, 2), np.uint8))], states=NAMES)
    entries = ElementTree.parse(tmp_path / "a.qml").iter("paletteEntry")
    assert [(e.get("label"), e.get("color")) for e in entries] == [
        (name, colour) for name, colour in zip(AS_TEXT, colours_of(NAMES), strict=True)
    ]
    style = layer_style(tmp_path, {"state_names": NAMES}, state=np.array([2, 1]))
    assert [category.get("label") for category in style.iter("category")] == AS_TEXT


def test_fixes_are_drawn_by_what_the_step_found_not_by_what_it_inherited(tmp_path):
    one = np.ones(3, int)
    style = layer_style(tmp_path, entropy=np.arange(3.0), segment=one, state=one)
    assert style.find("renderer-v2").get("attr") == "entropy"


@pytest.mark.parametrize("values", [[0.5] * 9, [*np.linspace(0, 1, 200), -50, 1e6, np.nan]])
def test_classes_of_values_leave_no_fix_undrawn(tmp_path, values):
    style = layer_style(tmp_path, entropy=np.array(values))
    bounds = np.array([[float(r.get("lower")), float(r.get("upper"))] for r in style.iter("range")])
    assert bounds[0, 0] <= np.nanmin(values) and bounds[-1, 1] >= np.nanmax(values)
    assert (bounds[1:, 0] == bounds[:-1, 1]).all() and (bounds[:, 0] < bounds[:, 1]).all()
    assert bounds[-1, 0] < 2, "one wild value does not take up the ramp"


@pytest.mark.parametrize("value", [np.nan, 0.0, 7e20])
def test_flat_and_empty_rasters_get_a_ramp(tmp_path, value):
    save_raster_style(tmp_path / "a.tif", [("depth", np.full((3, 3), value))])
    stops = [float(item.get("value")) for item in ElementTree.parse(tmp_path / "a.qml").iter("item")]
    assert (np.diff(stops) > 0).all()


def test_a_style_of_the_users_is_kept(tmp_path):
    tracks = geoengine.simulate(tmp_path / "tracks.gpkg", count=2, length=200).files[0]
    style = tmp_path / "map.qml"
    geoengine.rasterise(tracks, column="true_state", out=tmp_path / "map.tif")
    assert style.exists() and is_own(style)
    style.write_text("<qgis/>")
    with pytest.raises(geoengine.OutputError, match=r"map\.qml has been changed"):
        geoengine.rasterise(tracks, column="true_state", out=tmp_path / "map.tif")
    assert style.read_text() == "<qgis/>"


@pytest.mark.parametrize("count", range(2, 6))
@pytest.mark.parametrize("cones", [(0.2126, 0.7152, 0.0722), (0.11, 0.82, 0.07), (0.29, 0.66, 0.05)])
def test_states_grow_lighter_in_order_with_or_without_colour_vision(count, cones):
    """The weights give luminance to normal, protanopic and deuteranopic eyes, roughly."""
    rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in colours_of(range(count))]) / 255
    lightness = 116 * (rgb**2.2 @ cones) ** (1 / 3) - 16
    assert np.diff(lightness).min() > 10
