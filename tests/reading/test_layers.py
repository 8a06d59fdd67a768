import json
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely

from geoengine.errors import InputError, OptionError
from geoengine.records import Clock, Status


@pytest.fixture
def points(flights):
    return gpd.GeoDataFrame(
        flights[["bird", "time"]], geometry=gpd.points_from_xy(flights["lon"], flights["lat"]), crs=4326
    )


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".fgb", ".shp", ".parquet"])
@pytest.mark.parametrize("zone", [None, "Europe/London"])
def test_points(suffix, zone, points, flights, read, tmp_path, assert_holds):
    path = tmp_path / f"fixes{suffix}"
    if zone:
        points["time"] = points["time"].dt.tz_localize("UTC").dt.tz_convert(zone)
    if suffix == ".parquet":
        points.to_parquet(path)
    else:
        points = points.astype({"time": str}) if suffix == ".shp" else points
        points.to_file(path, **({"SPATIAL_INDEX": "NO"} if suffix == ".fgb" else {}))
    records = read(path)
    assert_holds(records, flights)
    assert records.clock is (Clock.UTC if zone else Clock.UNZONED)
    assert records.columns.column_names == ["bird", "time"]


def test_tables_in_memory(points, flights, read, assert_holds):
    mixed = flights.assign(note=[1, "a"] * 30, lists=[[1]] * 60, bird=flights["bird"].astype("category"))
    for table in (points, points.set_index("time"), flights, mixed, pa.Table.from_pandas(flights)):
        assert_holds(read(table), flights)
    with pytest.raises(OptionError, match="not ndarray"):
        read(np.zeros((3, 2)))


@pytest.mark.filterwarnings("ignore:Missing optional")
def test_movingpandas(points, flights, read, assert_holds):
    movingpandas = pytest.importorskip("movingpandas")
    collection = movingpandas.TrajectoryCollection(points.rename(columns={"bird": "who"}), "who", t="time")
    assert_holds(read(collection), flights)


def test_heights_and_missing_geometry(points, flights, read, tmp_path):
    points.geometry = points.force_3d(flights["alt"])
    points.loc[3, "geometry"] = None
    points.loc[4, "geometry"] = shapely.Point()
    points.to_file(tmp_path / "a.gpkg")
    records = read(tmp_path / "a.gpkg")
    assert np.flatnonzero(records.status == Status.NO_POSITION).tolist() == [3, 4]
    np.testing.assert_allclose(records.altitude[5:], flights["alt"][5:])


def test_choosing_a_layer(points, read, tmp_path):
    path = tmp_path / "study.gpkg"
    points[:30].to_file(path, layer="early")
    points[30:].to_file(path, layer="late")
    with pytest.raises(InputError, match=r"study\.gpkg:LAYER"):
        read(path)
    assert read(f"{path}:late").identities.track_names == ("Zoë",)
    points.to_file(path, layer="fixes")
    assert len(read(path).x) == 60


def test_layers_in_different_crss_meet_in_degrees(points, flights, read, assert_holds):
    assert_holds(read(points[:30].to_crs(32630), points[30:].to_crs(3857)), flights, tolerance=1e-7)


def test_a_projected_layer_without_a_crs_is_refused(points, read, tmp_path):
    points.astype({"time": str}).to_crs(27700).to_file(tmp_path / "a.shp")
    (tmp_path / "a.prj").unlink()
    with pytest.raises(InputError, match="--input-crs"):
        read(tmp_path / "a.shp")
    assert read(tmp_path / "a.shp", input_crs="EPSG:27700").crs.to_epsg() == 27700


def test_lines_are_tracks_without_times(flights, read, tmp_path):
    lines = shapely.linestrings(flights[["lon", "lat"]], indices=flights.index // 20)
    gpd.GeoDataFrame(
        {"bird": ["a", "b", "b"], "time": flights["time"][:3]}, geometry=lines, crs=4326
    ).to_file(tmp_path / "a.gpkg")
    with pytest.raises(InputError, match="--interval"):
        read(tmp_path / "a.gpkg")
    records = read(tmp_path / "a.gpkg", interval=5)
    np.testing.assert_array_equal(records.x, flights["lon"])
    np.testing.assert_array_equal(records.time, np.tile(np.arange(20) * 5, 3))
    assert records.identities.animal_of_track.tolist() == [0, 1, 1]


def test_a_line_with_a_time_for_each_vertex(flight, read, write, assert_holds):
    line = {"type": "LineString", "coordinates": flight[["lon", "lat"]].to_numpy().tolist()}
    times = {"coordTimes": flight["time"].dt.strftime("%FT%TZ").tolist()}
    assert_holds(
        read(write(json.dumps({"type": "Feature", "properties": times, "geometry": line}), "a.geojson")),
        flight,
    )


def test_gpx(flights, read, write, assert_holds):
    tracks = "".join(
        f"<trk><name>{bird}</name><trkseg>"
        + "".join(
            f'<trkpt lat="{f.lat}" lon="{f.lon}"><ele>{f.alt}</ele><time>{f.time:%FT%TZ}</time></trkpt>'
            for f in rows.itertuples()
        )
        + "</trkseg></trk>"
        for bird, rows in flights.groupby("bird")
    )
    records = read(
        write(f'<?xml version="1.0"?><gpx version="1.1"><wpt lat="1" lon="1"/>{tracks}</gpx>', "a.gpx")
    )
    assert_holds(records, flights)
    np.testing.assert_allclose(records.altitude, flights["alt"])


def kml(placemarks):
    return (
        '<?xml version="1.0" encoding="UTF-8"?><kml xmlns="http://www.opengis.net/kml/2.2" '
        f'xmlns:gx="http://www.google.com/kml/ext/2.2"><Document>{"".join(placemarks)}</Document></kml>'
    )


def test_kml_track_also_zipped(flight, read, write, tmp_path, assert_holds):
    when = "".join(f"<when>{time:%FT%TZ}</when>" for time in flight["time"])
    coords = "".join(f"<gx:coord>{f.lon} {f.lat} {f.alt}</gx:coord>" for f in flight.itertuples())
    document = kml([f"<Placemark><name>A</name><gx:Track>{when}{coords}</gx:Track></Placemark>"])
    assert_holds(read(write(document, "a.kml")), flight)
    with zipfile.ZipFile(tmp_path / "bird.kmz", "w") as archive:
        archive.writestr("doc.kml", document)
    assert_holds(read(tmp_path / "bird.kmz"), flight.assign(bird="bird"))


def test_kml_placemarks_with_a_line_through_them(flight, read, write, assert_holds):
    placemarks = [
        f"<Placemark><name>P{f.Index}</name><TimeStamp><when>{f.time:%FT%TZ}</when></TimeStamp>"
        f"<Point><coordinates>{f.lon},{f.lat}</coordinates></Point></Placemark>"
        for f in flight.itertuples()
    ]
    path = " ".join(f"{f.lon},{f.lat}" for f in flight.itertuples())
    placemarks.append(f"<Placemark><LineString><coordinates>{path}</coordinates></LineString></Placemark>")
    assert_holds(read(write(kml(placemarks), "a.kml")), flight.assign(bird="a"))


def test_in_our_own_layers_the_geometry_and_our_names_win(points, read, tmp_path):
    ours = points.to_crs(27700).assign(
        track=np.repeat(["01", "2"], 30),
        animal="1",
        tracked_with="pair",
        time=np.tile(np.arange(30) + 40000.123456, 2),
        utc_time=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(60), "s"),
        lon=5.0,
        lat=5.0,
        trip=np.arange(60) // 7,
    )
    ours.to_file(tmp_path / "a.gpkg")
    records = read(tmp_path / "a.gpkg")
    np.testing.assert_array_equal(records.x, ours.geometry.x)
    np.testing.assert_array_equal(records.time, ours["time"])
    identities = records.identities
    assert (identities.track_names, identities.animal_names, identities.group_names) == (
        ("01", "2"),
        ("1",),
        ("pair",),
    )


def test_a_field_of_numbers_and_text_is_kept(points, read, write):
    document = json.loads(points.assign(time=points["time"].astype(str), alt=5.5).to_json())
    document["features"][0]["properties"]["alt"] = "n/a"
    np.testing.assert_array_equal(read(write(json.dumps(document), "a.geojson")).altitude[:2], [np.nan, 5.5])


@pytest.mark.parametrize("name", ["Zoë", "Müller", "Niño", "Weiß"])
def test_a_shapefile_from_windows_that_names_no_encoding(name, points, read, tmp_path):
    points["bird"] = points["bird"].replace("Zoë", name)
    points.assign(time=points["time"].astype(str)).to_file(tmp_path / "a.shp", encoding="cp1252")
    (tmp_path / "a.cpg").unlink()
    assert read(tmp_path / "a.shp").identities.track_names == ("007", name)


def test_lines_of_geojson_are_all_read_whatever_the_order_of_their_keys(
    points, flights, read, write, assert_holds
):
    features = json.loads(points.astype({"time": str}).to_json(drop_id=True))["features"]
    path = write("\n".join(json.dumps(feature, sort_keys=True) for feature in features), "a.geojsonl")
    assert_holds(read(path), flights)


@pytest.mark.parametrize("name", ["old!a.gpkg", "a.gpkg;2.gpkg"])
def test_another_file_is_not_read_for_one_with_an_odd_name(name, points, read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    points.to_file("a.gpkg")
    (tmp_path / name).write_bytes((tmp_path / "a.gpkg").read_bytes())
    with pytest.raises(InputError, match="cannot have ! or ;"):
        read(name)
