import numpy as np
import pytest
import shapely
from matplotlib.figure import Figure
from pyproj import CRS

from geoengine.plot.bearings import Bearings


def around(epsg, lon, lat, metres):
    bearings = Bearings.on(CRS(epsg))
    middle = bearings.projection.from_lonlat(lon, lat)
    return bearings, (*(middle - metres).tolist(), *(middle + metres).tolist())


@pytest.mark.parametrize(
    ("epsg", "land", "sea", "metres"),
    [
        (32730, (-5.71, -15.96), (-5.5, -15.96), 50e3),  # St Helena
        (27700, (-2.9, 56.28), (-2.3, 56.2), 60e3),  # Fife
        (32760, (179.3, -16.6), (-179.6, -17.6), 250e3),  # Fiji, across the antimeridian
        (3031, (0, -80), (-40, -62), 4000e3),  # around the pole
        (32736, (31.5, -1.5), (33, -1), 250e3),  # Lake Victoria
    ],
)
def test_the_coast_divides_land_from_water(epsg, land, sea, metres):
    bearings, view = around(epsg, *land, metres)
    (shape,) = bearings.land(view)
    assert shapely.contains_xy(
        shape, *bearings.projection.from_lonlat(*np.transpose([land, sea])).T
    ).tolist() == [True, False]


def test_no_coast_inland_or_closer_than_it_is_true():
    for place in ((32632, 9, 24, 50e3), (32730, -5.71, -15.96, 5e3)):
        bearings, view = around(*place)
        assert bearings.land(view) == []


def test_degrees_stand_where_they_are():
    bearings, view = around(32760, 180, -17, 150e3)
    bearings.draw(axes := Figure().subplots(), view, small=False)
    places = {text.get_text(): bearings.projection.to_lonlat(np.array(text.xy)) for text in axes.texts}
    assert places["179°W"][0] == pytest.approx(-179, abs=1e-3) and places["17°S"][1] == pytest.approx(
        -17, abs=1e-3
    )
