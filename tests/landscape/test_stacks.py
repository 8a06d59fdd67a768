"""Layers that change in time."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio.shutil

import geoengine
from geoengine.landscape import dated, layer_covariates, open_layers
from tests.stacks import LON, warming, write_bands, write_netcdf

DAYS = pd.date_range("2014-01-05", periods=6)


def seconds(*times):
    return np.array([pd.Timestamp(time).timestamp() for time in times])


@pytest.fixture(scope="module")
def fixes():
    """Three birds at sea for four days, which fly straighter and faster where and when it is warmer."""
    random, frames = np.random.default_rng(0), []
    for bird in "abc":
        time = pd.date_range("2014-01-06", periods=380, freq="15min", tz="UTC")
        fast = np.arange(380) // 12 % 4 < 1 + np.arange(380) // 130
        heading = np.cumsum(random.normal(0, np.where(fast, 0.3, 1.5)))
        path = np.cumsum(random.gamma(9, np.where(fast, 0.002, 0.0003)) * np.exp(1j * heading))
        frames.append(pd.DataFrame({"bird": bird, "time": time, "lon": path.real - 6, "lat": path.imag - 16}))
    return pd.concat(frames)


@pytest.fixture(scope="module")
def tracks(fixes):
    return geoengine.read_tracks(fixes)


def opened(tracks, *sources, **how):
    return open_layers(sources, tracks.projection, (*tracks.xy.min(axis=0), *tracks.xy.max(axis=0)), **how)


def frame_at(tracks, source, *times):
    """Return the number of the frame, with fractions, that `warming` gives at some times."""
    (layer,) = opened(tracks, source)
    xy = tracks.projection.from_lonlat(np.full(len(times), -7.0), np.full(len(times), -16.0))
    return ((layer.sample(xy, time=seconds(*times)) - 20) * 2).round(3).tolist()


def in_files(folder, pattern, write=write_bands):
    (folder := folder / "sst").mkdir()
    return [write(folder / day.strftime(pattern), warming(6)[at : at + 1]) for at, day in enumerate(DAYS)]


def daily_netcdf(folder):
    (folder := folder / "downloads").mkdir()
    for at in range(6):
        write_netcdf(folder / f"part{5 - at}.nc", {"sst": warming(6)[at : at + 1]}, [at + 0.5])
    return folder


FORMS = {
    "netcdf": lambda at: write_netcdf(at / "x.nc", {"sst": warming(6)}, range(6)),
    "stamped at noon": lambda at: write_netcdf(at / "x.nc", {"sst": warming(6)}, np.arange(6) + 0.5),
    "east to 360": lambda at: write_netcdf(at / "x.nc", {"sst": warming(6)}, range(6), lon=LON + 360),
    "latest first": lambda at: write_netcdf(at / "x.nc", {"sst": warming(6)[::-1]}, range(5, -1, -1)),
    "hours since year 1": lambda at: write_netcdf(
        at / "x.nc", {"sst": warming(6)}, 24 * (735239 + np.arange(6)), "hours since 1-1-1 00:00:0.0"
    ),
    "packed": lambda at: write_netcdf(
        at / "x.nc",
        {"sst": np.rint((warming(6) - 20) * 200).astype("int16")},
        range(6),
        scale_factor=0.005,
        add_offset=20.0,
    ),
    "a variable of several": lambda at: (
        f"{write_netcdf(at / 'x.nc', {'ice': -warming(6), 'sst': warming(6)}, range(6))}:sst"
    ),
    "bands": lambda at: write_bands(at / "sst.tif", warming(6), DAYS.strftime("%Y-%m-%d"), interleave="band"),
    "bands from R": lambda at: write_bands(
        at / "sst.tif", warming(6), DAYS.strftime("X%Y.%m.%d"), interleave="pixel"
    ),
    "numbered bands": lambda at: write_bands(
        at / "sst.tif", warming(6), [f"{k}_{day:%Y%m%d}_sst" for k, day in enumerate(DAYS)]
    ),
    "folder": lambda at: in_files(at, "sst_%Y-%m-%d.tif")[0].parent,
    "days of the year": lambda at: in_files(at, "MOD.A%Y%j.061.TIF")[0].parent,
    "files one by one": lambda at: in_files(at, "sst_%Y%m%d.tif"),
    "folder of netcdf": daily_netcdf,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_fix_gets_its_own_day_in_one_column(tracks, tmp_path, form):
    geoengine.covariates(tracks, out := tmp_path / "out.gpkg", landscape=FORMS[form](tmp_path))
    found = geopandas.read_file(out, layer="fixes").to_crs(4326)
    day = (found["time"] - DAYS[0].tz_localize("UTC")).dt.days
    assert [name for name in found if "sst" in name] == ["sst"] and day.nunique() == 4
    expected = 20 + 0.5 * day + 0.2 * (found.geometry.x + 7) + 0.1 * (found.geometry.y + 16)
    np.testing.assert_allclose(found["sst"], expected, atol=1e-4)


def test_hours_are_interpolated_but_not_across_a_gap(tracks, tmp_path):
    path = write_netcdf(tmp_path / "x.nc", {"t": warming(4)}, [0, 6, 12, 48], "hours since 2014-01-05")
    times = ["04 23:59", "05 00:00", "05 07:30", "05 12:00", "05 13:00", "07 00:00", "07 00:01"]
    found = frame_at(tracks, path, *(f"2014-01-{time}" for time in times))
    np.testing.assert_equal(found, [np.nan, 0, 1.25, 2, np.nan, 3, np.nan])


@pytest.mark.parametrize(
    ("titles", "times", "expected"),
    [
        (["2014-01-05", "2014-01-06", "2014-01-08"], ["2014-01-06 23:59", "2014-01-07 12:00"], [1, np.nan]),
        (["2014-01", "2014-02", "2014-03"], ["2014-01-31", "2014-03-31 12:00", "2014-04-01"], [0, 2, np.nan]),
        (["2014-01-16", "2014-02-15", "2014-03-16"], ["2014-01-01", "2014-02-28"], [0, 1]),
        (["A2014001", "A2014017", "A2014033"], ["2014-01-16", "2014-02-17", "2014-02-18"], [0, 2, np.nan]),
        (["y2006", "y2011", "y2016"], ["2010-12-01", "2019-01-01", "2005-01-01"], [0, 2, np.nan]),
    ],
)
def test_a_frame_holds_for_its_period(tracks, tmp_path, titles, times, expected):
    np.testing.assert_equal(
        frame_at(tracks, write_bands(tmp_path / "x.tif", warming(3), titles), *times), expected
    )


def test_netcdf_times_are_middles_unless_it_has_bounds(tracks, tmp_path):
    times, bounds = ("2014-01-08", "2014-01-10", "2014-01-14"), [[-8, 0], [0, 8], [8, 16]]
    assert frame_at(tracks, write_netcdf(tmp_path / "a.nc", {"t": warming(3)}, [0, 8, 16]), *times) == [
        0,
        1,
        1,
    ]
    ends = write_netcdf(tmp_path / "b.nc", {"t": warming(3)}, [0, 8, 16], bounds=bounds)
    assert frame_at(tracks, ends, *times) == [1, 1, 2]


def test_classes_are_not_blended(tracks, tmp_path):
    classes = np.broadcast_to(np.array([10, 30], "int16")[:, None, None], warming(2).shape)
    path = write_bands(tmp_path / "ice.tif", classes, ["2014-01-05 00:00", "2014-01-05 06:00"])
    (layer,) = opened(tracks, path, categorical=["ice"])
    assert layer.sample(tracks.xy[:2], time=seconds("2014-01-05 02:00", "2014-01-05 04:00")).tolist() == [
        10,
        30,
    ]


@pytest.mark.parametrize(
    "name", ["bio12", "B8A", "srtm_1000m", "N51W002", "depth_2500", "05-01-2014", "Jan 2014"]
)
def test_other_names_hold_no_date(name):
    assert dated(name) == (None, name)


@pytest.mark.parametrize(
    ("titles", "message"),
    [
        (["05/01/2014", "06/01/2014"], "year first"),
        (["2014-01-05", "2014-01-05"], "2014-01-05 00:00 twice"),
        (
            ["2015-01-05", "2015-01-06"],
            "sst runs from 2015-01-05 to 2015-01-06.*from 2014-01-06 to 2014-01-09",
        ),
    ],
)
def test_dates_that_cannot_be_used_are_refused(tracks, tmp_path, titles, message):
    with pytest.raises(geoengine.InputError, match=message):
        geoengine.covariates(
            tracks, tmp_path / "x.gpkg", landscape=write_bands(tmp_path / "sst.tif", warming(2), titles)
        )


@pytest.mark.parametrize(
    ("east", "north", "unit", "names"),
    [
        ("u10", "v10", "m s**-1", ["wind_speed", "wind_support", "wind_crosswind", "wind_airspeed"]),
        (
            "uo",
            "vo",
            "cm/s",
            ["current_speed", "current_support", "current_crosscurrent", "current_waterspeed"],
        ),
    ],
)
def test_a_flow_is_resolved_along_the_true_heading(fixes, tmp_path, east, north, unit, names):
    """The grid is that of a distant zone, on which north is some degrees off."""
    tracks, even = (
        geoengine.read_tracks(fixes, crs="EPSG:32728"),
        np.full(warming(6).shape, 100.0 if "cm" in unit else 1.0),
    )
    layers = opened(
        tracks, write_netcdf(tmp_path / "x.nc", {east: 3 * even, north: 4 * even}, range(6), units=unit)
    )
    start, further = (
        tracks.projection.from_lonlat(np.array([-6.0]), np.array([lat])) for lat in (-16, -15.999)
    )
    due_north = np.angle((further - start) @ [1, 1j])
    assert abs(due_north - np.pi / 2) > 0.03
    found = layer_covariates(layers, start, tracks.projection, 1, heading=due_north, speed=np.array([10.0]))
    assert [each.name for each in found[2:]] == names
    np.testing.assert_allclose([each.values[0] for each in found[2:]], [5, 4, 3, np.hypot(3, 6)], rtol=1e-3)


def test_an_analysis_takes_a_changing_layer_everywhere_but_in_the_overlay(tracks, tmp_path):
    sst, out = FORMS["netcdf"](tmp_path), tmp_path / "out"
    asked = {"states": 2, "transition_covariate": "sst", "map_time": "2014-01-08", "report": False}
    result = geoengine.analyse(tracks, out, landscape=sst, **asked)
    assert any("overlay cannot test what changes in time: sst" in each for each in result.warnings)
    assert "sst" in pd.read_csv(out / "importance.csv")["covariate"].tolist()
    with rasterio.open(out / "long_run_states.tif") as raster:
        assert all(title.endswith("(2014-01-08)") for title in raster.descriptions)
    with pytest.raises(geoengine.InputError, match="changes in time: sst"):
        geoengine.overlay(out, tmp_path / "overlay", landscape=sst)
    with pytest.raises(geoengine.OptionError, match=r"no value at.*2014-02-01"):
        geoengine.analyse(tracks, out, landscape=sst, **asked | {"map_time": "2014-02-01"})


def test_grib_bands_have_their_valid_times(tracks, tmp_path):
    hours = {
        f"BAND_{k + 1}_PDS_TEMPLATE_ASSEMBLED_VALUES": f"2 2 2 0 0 0 0 1 {6 * k} 103 0 10 255 0 0"
        for k in range(3)
    }
    source, ids = write_bands(tmp_path / "x.tif", warming(3)), "REF_TIME=2014-01-05T00:00:00Z"
    rasterio.shutil.copy(
        source, tmp_path / "x.grb2", driver="GRIB", DISCIPLINE=0, IDS=ids, PDS_PDTN=0, **hours
    )
    assert frame_at(tracks, tmp_path / "x.grb2", "2014-01-05 09:00") == pytest.approx([1.5], abs=0.01)
