"""What the engine reads of a handed-over layer must be what QGIS shows, by whichever route it came."""

from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio

import geoengine
from geoengine.layer_views import View
from geoengine.options import ReadingOptions
from geoengine.own_files import read_settings
from geoengine.reading import read_records
from geoengine.records import Clock
from tests.stacks import warming, write_bands, write_netcdf

START = pd.Timestamp("2024-06-03 09:00:00.250", tz="UTC")


def fixes():
    """Three tracks of 40 fixes."""
    number = np.arange(120)
    return pd.DataFrame(
        {
            "track": np.repeat(["a", "b", "ц"], 40),
            "n": number,
            "time": START + pd.to_timedelta(number, "s"),
            "lon": -1.3 + number / 1024,
            "lat": 51.75 + number / 2048,
        }
    )


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handover") / "Zoë's [птицы] 100%"
    folder.mkdir()
    table = fixes()
    table.assign(time=table.time.map(pd.Timestamp.isoformat)).to_csv(folder / "fixes.csv", index=False)
    points = geopandas.points_from_xy(table.lon, table.lat)
    frame = geopandas.GeoDataFrame(table.drop(columns=["lon", "lat"]), geometry=points, crs=4326)
    metadata = {"GEOENGINE": '{"window": 12}'}
    frame.to_file(folder / "fixes.gpkg", layer="my fixes", VERSION="1.2", layer_metadata=metadata)
    frame.iloc[:5].to_file(folder / "fixes.gpkg", layer="fixes")
    as_text = frame.assign(time=frame.time.map(pd.Timestamp.isoformat))
    as_text.to_file(folder / "fixes.shp")
    as_text.to_file(folder / "fixes.geojson")
    as_text.to_file(folder.parent / "fixes.sqlite", driver="SQLite", SPATIALITE="YES")
    (folder / "sexes.csv").write_text("track,sex\na,f\nц,m\n", encoding="utf-8")
    return folder


def read(delivered):
    source, options = delivered
    path = View(**source).write() if isinstance(source, dict) else source
    return read_records(ReadingOptions(tracks=(path,), **options))


def assert_holds(records, expected):
    assert records.columns["n"].to_pylist() == expected.n.tolist()
    assert [records.identities.track_names[track] for track in records.track] == expected.track.tolist()
    np.testing.assert_allclose(records.x, expected.lon, atol=1e-12, rtol=0)
    np.testing.assert_allclose(records.y, expected.lat, atol=1e-12, rtol=0)
    np.testing.assert_allclose(records.time, expected.time.map(pd.Timestamp.timestamp), atol=1e-4, rtol=0)


LAYERS = {
    "geopackage": ("fixes.gpkg|layername=my fixes", "ogr"),
    "shapefile": ("fixes.shp", "ogr"),
    "geojson": ("fixes.geojson", "ogr"),
    "text": ("fixes.csv", "delimitedtext"),
    "memory": ("fixes.gpkg|layername=my fixes", "memory"),
    "database": ("../fixes.sqlite", "spatialite"),
}
EDITABLE = [kind for kind in LAYERS if kind != "text"]


@pytest.fixture
def hand_over(desktop, files, tmp_path):
    def call(kind, *query, **changes):
        name, provider = LAYERS[kind]
        path = (files / name).resolve()
        return desktop("layers.hand_over", path, provider, changes, tmp_path, *query)

    return call


@pytest.mark.parametrize("kind", LAYERS)
def test_whole_layer(hand_over, kind, tmp_path):
    delivered = hand_over(kind)
    assert_holds(read(delivered), fixes())
    assert any(tmp_path.iterdir()) == (kind in ("geojson", "memory", "database")), "copied only if need be"


@pytest.mark.parametrize("kind", LAYERS)
def test_selection_within_filter(hand_over, kind):
    records = read(hand_over(kind, filter="track != 'b'", select="n % 3 > 0"))
    assert_holds(records, fixes().query("track != 'b' and n % 3 > 0"))


@pytest.mark.parametrize("kind", LAYERS)
def test_feature_limit(hand_over, kind):
    assert_holds(read(hand_over(kind, limit=50)), fixes()[:50])


@pytest.mark.parametrize("kind", EDITABLE)
def test_unsaved_edits(hand_over, kind):
    new = [{"track": "ц", "n": 500 + k, "time": "2024-06-03T09:05:00Z"} for k in range(3)]
    delivered = hand_over(
        kind,
        delete="n < 4",
        set=["n >= 30 and n < 40", "track", "a2"],
        move=["n = 50", "Point (-1.25 51.5)"],
        add=[[f"Point (-1 {52 + k})", values] for k, values in enumerate(new)],
    )
    expected = fixes()
    expected.loc[30:39, "track"] = "a2"
    expected.loc[50, ["lon", "lat"]] = -1.25, 51.5
    added = pd.DataFrame(new).assign(lon=-1.0, lat=[52.0, 53.0, 54.0], time=pd.Timestamp(new[0]["time"]))
    assert_holds(read(delivered), pd.concat([expected[4:], added]))


@pytest.mark.parametrize("kind", ["geopackage", "text", "memory"])
def test_joined_and_virtual_fields(hand_over, kind, files):
    records = read(hand_over(kind, join=files / "sexes.csv", virtual=["half", "n / 2"], select="n >= 30"))
    assert_holds(records, fixes()[30:])
    assert records.columns["half"].to_pylist() == [n / 2 for n in range(30, 120)]
    assert [sex or "" for sex in records.columns["sex"].to_pylist()] == ["f"] * 10 + [""] * 40 + ["m"] * 40


def test_unsaved_renaming(hand_over):
    records = read(hand_over("geopackage", rename=["n", "number"]))
    assert records.columns["number"].to_pylist() == list(range(120))
    assert "fid" not in records.columns.column_names


@pytest.mark.parametrize("kind", LAYERS)
@pytest.mark.parametrize("changes", [{}, {"select": "n < 100"}], ids=["whole", "selected"])
def test_overridden_crs(hand_over, kind, changes):
    assert read(hand_over(kind, crs="EPSG:4277", **changes)).crs.to_epsg() == 4277


def test_text_layer_is_read_with_the_columns_chosen_in_qgis(hand_over):
    records = read(hand_over("text", "type=csv&xField=lat&yField=lon&crs=EPSG:4326"))
    np.testing.assert_allclose(records.x, fixes().lat)


@pytest.mark.parametrize("note", ["plain", "two\nlines"])
@pytest.mark.parametrize(
    "changes", [{"select": "n % 2 = 1"}, {"filter": "n % 2 = 1"}], ids=["selected", "filtered"]
)
def test_some_rows_of_an_untidy_text_file(desktop, tmp_path, note, changes):
    text = fixes().assign(note=note).to_csv(index=False, lineterminator="\r\n")
    (path := tmp_path / "untidy.csv").write_bytes(text.replace("\r\nb,40,", "\r\n\r\nb,40,").encode())
    (scratch := tmp_path / "scratch").mkdir()
    assert_holds(read(desktop("layers.hand_over", path, "delimitedtext", changes, scratch)), fixes()[1::2])


def test_text_layer_without_geometry(hand_over):
    assert_holds(read(hand_over("text", "type=csv&geomType=none", select="n > 9")), fixes()[10:])


def test_times_keep_their_zones(desktop, tmp_path):
    records = read(desktop("layers.hand_over_zoned_times", tmp_path))
    assert records.clock is Clock.UTC
    first = pd.Timestamp("2024-10-27 00:59:59.5Z").timestamp()
    assert records.time.tolist() == [first, first + 1, first + 2, first + 3]
    assert np.isnan(records.x).tolist() == [False, False, False, True]
    assert records.identities.track_names == ("gull 7",)


def test_selection_keeps_the_clock_and_the_settings_of_an_earlier_step(hand_over):
    delivered = hand_over("geopackage", select="n > 9")
    assert read(delivered).clock is Clock.UTC
    assert read_settings(Path(View(**delivered[0]).write()), "my fixes") == {"window": 12}


def test_empty_selection_is_refused(hand_over):
    with pytest.raises(AssertionError, match="Nothing is selected in fixes"):
        hand_over("geopackage", select="n < 0")


def test_landscape_raster(desktop, sample_copy, tmp_path):
    path = sample_copy / "elevation.tif"
    assert desktop("layers.hand_over_landscape", path, "", {}, tmp_path) == str(path)
    copy = desktop("layers.hand_over_landscape", path, "EPSG:32630", {}, tmp_path)
    assert copy == str(tmp_path / "___my_ hills.tif")
    with rasterio.open(path) as original, rasterio.open(copy) as relabelled:
        assert relabelled.crs.to_epsg() == 32630
        assert relabelled.transform == original.transform
        np.testing.assert_array_equal(relabelled.read(), original.read())


@pytest.mark.parametrize(
    ("form", "how"),
    [(form, how) for form in ("netcdf", "bands") for how in ("plain", "crs", "nodata")]
    + [("netcdf", "mesh"), ("variable", "plain")],
)
def test_a_layer_that_changes_keeps_its_dates(desktop, tmp_path, form, how):
    if form == "bands":
        address = write_bands(tmp_path / "sst.tif", warming(3), ["2014-01-05", "2014-01-06", "2014-01-07"])
    else:
        others = {"ice": -warming(3)} if form == "variable" else {}
        address = write_netcdf(tmp_path / "sea.nc", others | {"sst": warming(3)}, range(3))
        address = f'NETCDF:"{address}":sst' if others else address
    (scratch := tmp_path / "scratch").mkdir()
    given = desktop("layers.hand_over_stack", address, how, scratch)
    time = pd.date_range("2014-01-05", periods=60, freq="h", tz="UTC")
    bird = pd.DataFrame({"time": time, "lon": -7 + np.arange(60) / 100, "lat": -16.0})
    geoengine.covariates(bird, tmp_path / "out.gpkg", landscape=given)
    found = pyogrio.read_dataframe(tmp_path / "out.gpkg", "fixes")
    assert "ice" not in found
    np.testing.assert_allclose(found["sst"], 20 + np.arange(60) // 24 / 2 + np.arange(60) / 500, atol=1e-3)


def test_landscape_vector(desktop, sample_copy, tmp_path):
    path = sample_copy / "landscape.gpkg"
    uri = f"{path}|layername=roads"
    assert desktop("layers.hand_over_landscape", uri, "", {}, tmp_path) == f"{path}:roads"
    view = desktop("layers.hand_over_landscape", uri, "EPSG:32630", {"filter": "fid <= 2"}, tmp_path)
    copy = pyogrio.read_dataframe(View(**view).write(), "roads")
    assert copy.crs.to_epsg() == 32630
    assert copy.geometry.tolist() == pyogrio.read_dataframe(path, "roads").geometry[:2].tolist()


def test_sample_project_opens_anywhere_and_its_flights_go_by_path(desktop, sample_copy, tmp_path):
    files, delivered = desktop(
        "layers.hand_over_project_layer", sample_copy / "sample.qgz", "flights", tmp_path
    )
    assert files == {
        "flights": str(sample_copy / "flights.csv.gz"),
        "roads": str(sample_copy / "landscape.gpkg"),
        "woods": str(sample_copy / "landscape.gpkg"),
        "elevation": str(sample_copy / "elevation.tif"),
    }
    assert delivered == [files["flights"], {"x": "lon", "y": "lat", "input_crs": "EPSG:4326"}]
