import numpy as np
import pytest
from pyproj import CRS, Transformer
from pyproj.transformer import AreaOfInterest

from geoengine import InputError
from geoengine.transforms import WGS84, choose_transform

OXFORD, ATHENS, MONTANA = (-1.3, 51.8), (23.7, 38.0), (-110.0, 46.0)
MODIS = "+proj=sinu +R=6371007.181"
BRITISH_WITHOUT_DATUM = "+proj=tmerc +lat_0=49 +lon_0=-2 +k=0.9996012717 +x_0=400000 +y_0=-100000 +ellps=airy"


def on(crs, place):
    return Transformer.from_crs(WGS84, crs, always_xy=True).transform(*place)


@pytest.mark.parametrize(
    ("source", "target", "place"),
    [
        (3035, 27700, OXFORD),
        (4258, 27700, OXFORD),
        (27700, 25830, OXFORD),
        (MODIS, 27700, OXFORD),
        (MODIS, 2100, ATHENS),
        (26712, 26912, MONTANA),
        (27572, 2154, (2.0, 47.0)),
    ],
)
def test_a_place_stays_put_between_datums_whose_direct_shift_is_not_installed(source, target, place):
    area = AreaOfInterest(*place, *place)
    there, wanted = (choose_transform(WGS84, CRS(crs), area).apply(*place) for crs in (source, target))
    transform = choose_transform(CRS(source), CRS(target), area)
    np.testing.assert_allclose(transform.apply(*there.T), wanted, rtol=0, atol=3)
    np.testing.assert_allclose(wanted[0], on(target, place), rtol=0, atol=10)
    assert transform.is_guess == (source == MODIS)


def test_a_grid_that_lost_the_name_of_its_datum_is_not_shifted():
    transform = choose_transform(CRS(BRITISH_WITHOUT_DATUM), CRS(27700))
    np.testing.assert_allclose(transform.apply(450_000, 200_000), [[450_000, 200_000]], rtol=0, atol=0.01)


def test_a_projection_that_proj_lacks_is_refused():
    with pytest.raises(InputError, match="no way to convert"):
        choose_transform(WGS84, CRS(3052))
