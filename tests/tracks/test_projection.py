import numpy as np
import pandas as pd
import pytest
from pyproj import CRS, Geod, Transformer

from geoengine.errors import OptionError
from geoengine.options import ReadingOptions
from geoengine.reading import read_records
from geoengine.tracks.projection import choose_projection

GEOD = Geod(ellps="WGS84")


def records_at(x, y, crs="EPSG:4326"):
    frame = pd.DataFrame({"x": x, "y": y})
    return read_records(ReadingOptions(tracks=(frame,), input_crs=crs, interval=1))


def around(lon, lat, spread=0.02, count=50):
    rng = np.random.default_rng(0)
    return lon + rng.uniform(-spread, spread, count), lat + rng.uniform(-spread, spread, count)


PLACES = {
    "Oxford": (-1.26, 51.75, 27700), "Dover": (1.31, 51.13, 27700), "St Kilda": (-8.57, 57.81, 27700),
    "Shetland": (-0.9, 60.8, 27700), "Skomer": (-5.3, 51.74, 27700), "Scilly": (-6.3, 49.92, 27700),
    "Dublin": (-6.26, 53.35, 2157), "Belfast": (-5.93, 54.6, 2157), "Calais": (1.86, 50.95, 2154),
    "Camargue": (4.5, 43.5, 2154), "Corsica": (9.1, 42.2, 2154), "Texel": (4.8, 53.05, 28992),
    "Antwerp": (4.4, 51.22, 3812), "Zurich": (8.54, 47.38, 2056), "Vienna": (16.37, 48.2, 31287),
    "Aarhus": (10.2, 56.16, 25832), "Lund": (13.19, 55.7, 3006), "Abisko": (18.8, 68.35, 3006),
    "Oslo": (10.75, 59.91, 25833), "Hornøya": (31.15, 70.39, 25833), "Oulu": (25.47, 65.01, 3067),
    "Reykjavik": (-21.9, 64.15, 3057), "Tartu": (26.72, 58.38, 3301), "Warsaw": (21.0, 52.2, 2180),
    "Lisbon": (-9.14, 38.72, 3763), "Dunedin": (170.5, -45.87, 2193), "Auckland": (174.76, -36.85, 2193),
    "Riga": (24.1, 56.95, 3059), "Kaunas": (23.9, 54.9, 3346), "Brno": (16.6, 49.2, 5514),
    "Hortobágy": (21.15, 47.58, 23700), "Tulcea": (28.8, 45.1, 3844), "Crete": (25.1, 35.3, 2100),
    "Tainan": (120.2, 23.0, 3826), "Seoul": (127.0, 37.55, 5179),
    "Cologne": (6.96, 50.94, 32632), "Milan": (9.19, 45.46, 32632), "Luxembourg": (6.13, 49.61, 32632),
    "Jersey": (-2.13, 49.21, 32630), "Namib": (15.76, -22.38, 32733), "Montana": (-113.9, 47.5, 32612),
    "Fiji": (179.995, -16.8, 32760), "Pacific in 0-360": (200.0, 21.0, 32604), "North Pole": (30, 88, 3995),
    "South Pole": (-60, -86, 3031),
}  # fmt: skip


@pytest.mark.parametrize("place", PLACES)
def test_the_grid_of_a_place_measures_truly_and_round_trips(place):
    *middle, epsg = PLACES[place]
    lon, lat = around(*middle)
    projection = choose_projection(records_at(lon, lat))
    assert projection.crs.to_epsg() == epsg
    xy = projection.forward(lon, lat)
    np.testing.assert_allclose(
        xy, np.transpose(Transformer.from_crs(4326, epsg, always_xy=True).transform(lon, lat)), atol=10
    )
    np.testing.assert_allclose(projection.distance(xy[1:], xy[:-1]), GEOD.line_lengths(lon, lat), rtol=0.002)
    assert GEOD.inv(*projection.to_lonlat(xy).T, lon, lat)[2].max() < 0.02


def test_distances_are_true_on_random_journeys_of_any_length():
    rng = np.random.default_rng(2)
    for _ in range(25):
        start = np.tile([rng.uniform(-180, 180), np.degrees(np.arcsin(rng.uniform(-1, 1)))], (60, 1)).T
        reach = np.linspace(0, 10 ** rng.uniform(4, 7.2), 60)
        lon, lat, _ = GEOD.fwd(*start, rng.uniform(0, 360) + rng.normal(0, 2, 60), reach)
        projection = choose_projection(records_at(lon, lat))
        xy = projection.forward(lon, lat)
        np.testing.assert_allclose(
            projection.distance(xy[1:], xy[:-1]), GEOD.line_lengths(lon, lat), rtol=0.002
        )
        np.testing.assert_allclose(projection.distance(xy[0], xy[1:]), reach[1:], rtol=0.002)


def test_a_track_across_the_antimeridian_has_no_jump():
    lon = (np.linspace(160, 200, 400) + 180) % 360 - 180
    projection = choose_projection(records_at(lon, np.full(400, -50.0)))
    steps = np.hypot(*np.diff(projection.forward(lon, np.full(400, -50.0)), axis=0).T)
    assert steps.max() / steps.min() < 1.02


def test_wild_fixes_neither_choose_the_grid_nor_are_mismeasured():
    lon, lat = around(-1.3, 51.8, count=500)
    lon[:3], lat[:3] = [40, 41, -120], [10, 10, -40]
    projection = choose_projection(records_at(lon, lat))
    assert projection.crs.to_epsg() == 27700
    assert projection.distance(*projection.forward(lon[:2], lat[:2])) == pytest.approx(
        GEOD.inv(40, 10, 41, 10)[2], rel=1e-4
    )


def test_one_operation_serves_on_land_and_far_out_at_sea():
    lon = np.concatenate([np.linspace(-1.6, 0, 2000), np.linspace(0, 3.5, 400)[1:]])
    lat = np.full(len(lon), 55.3)
    projection = choose_projection(records_at(lon, lat))
    assert projection.describe()["accuracy_m"] <= 2
    steps = np.hypot(*np.diff(projection.forward(lon, lat), axis=0).T)
    assert np.abs(steps - GEOD.line_lengths(lon, lat)).max() < 3


def test_repeated_and_missing_positions_keep_their_rows():
    lon, lat = (np.repeat(axis, 3000) for axis in around(-1.3, 51.8))
    projection = choose_projection(records_at(lon, lat))
    lon[[0, 100_000]] = np.nan
    expected = np.transpose(projection.from_input.transformer.transform(lon, lat))
    np.testing.assert_array_equal(
        projection.forward(lon, lat), np.where(np.isfinite(expected), expected, np.nan)
    )


@pytest.mark.parametrize(("crs", "stays"), [(32630, True), (3034, False), (3857, False), (27700, True)])
def test_input_stays_on_its_own_grid_if_that_is_fit_to_measure_on(crs, stays):
    x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(*around(-5.9, 57.5))
    projection = choose_projection(records_at(x, y, f"EPSG:{crs}"))
    assert projection.crs.to_epsg() == (crs if stays else 27700)
    assert np.array_equal(projection.forward(x, y), np.transpose([x, y])) == stays


def test_feet_become_metres():
    lon, lat = around(-74, 40.7)
    x, y = Transformer.from_crs(4326, 2263, always_xy=True).transform(lon, lat)
    xy = choose_projection(records_at(x, y, "EPSG:2263")).forward(x, y)
    np.testing.assert_allclose(np.hypot(*np.diff(xy, axis=0).T), GEOD.line_lengths(lon, lat), rtol=0.001)


def test_our_own_wide_grid_is_kept():
    lon, lat = np.linspace(-10, 60, 99), np.linspace(-30, 70, 99)
    first = choose_projection(records_at(lon, lat))
    again = choose_projection(records_at(*first.forward(lon, lat).T, first.describe()["crs"]))
    assert again.crs == first.crs
    assert "scale" in first.warnings[0]


@pytest.mark.parametrize(
    ("crs", "cause"),
    [
        ("EPSG:4326", "degrees"),
        ("EPSG:2263", "foot"),
        ("EPSG:3857", "Web Mercator"),
        ("EPSG:32640", "distorted"),
        ("BNG!", "not a known"),
    ],
)
def test_unfit_output_grids_are_refused(crs, cause):
    with pytest.raises(OptionError, match=cause):
        choose_projection(records_at(*around(-1.3, 51.8)), crs)


def test_a_fit_output_grid_is_used():
    assert choose_projection(records_at(*around(-1.3, 51.8)), "EPSG:32630").crs == CRS.from_epsg(32630)


def test_local_metres_stay_as_they_are():
    records = records_at([0.0, 3], [0.0, 4], "local")
    projection = choose_projection(records)
    assert projection.crs is None
    assert projection.distance(*projection.forward(records.x, records.y)) == 5
    with pytest.raises(OptionError, match="no place on Earth"):
        choose_projection(records, "EPSG:27700")


@pytest.mark.parametrize(("own", "place", "chosen"), [(5513, (15, 50), 5514), (2053, (29, -26), 32735)])
def test_a_grid_that_counts_westwards_is_not_kept(own, place, chosen):
    x, y = Transformer.from_crs(4326, own, always_xy=True).transform(*around(*place))
    assert choose_projection(records_at(x, y, f"EPSG:{own}")).crs.to_epsg() == chosen
