"""Points written in bulk equal those that GDAL writes, and SQLite can use and edit their index."""

import datetime
import decimal
import os
import sqlite3
from contextlib import closing

import numpy as np
import psutil
import pyarrow as pa
import pyogrio
import pytest
from pyproj import CRS

from geoengine.errors import Cancelled, OutputError
from geoengine.store import bulk_points, vectors
from geoengine.store.vectors import Layer, points, write_geopackage

MOMENT = datetime.datetime(1969, 7, 20, 20, 17, 40, 123000)
COLUMNS = {
    'te"xt; --': pa.array(["Åsa's", "", None]),
    "long text": pa.array(["007", "a", None], pa.large_string()),
    "flag": pa.array([True, False, None]),
    **{
        str(kind): pa.array([1, 100, None], kind)
        for kind in (pa.int8(), pa.uint16(), pa.uint32(), pa.uint64())
    },
    "large": pa.array([2**62 + 1, -1, None]),
    "single": pa.array([0.1, np.inf, None], pa.float32()),
    "double": np.array([0.1, -1e300, np.nan]),
    "decimal": pa.array([decimal.Decimal("1.25"), decimal.Decimal("-3.50"), None]),
    "day": pa.array([MOMENT.date(), datetime.date(2024, 2, 29), None]),
    "bytes": pa.array([b"\0\1", b"x", None]),
    **{
        f"time {unit} {zone}": pa.array(
            [
                MOMENT.replace(year=2024, microsecond=123000 * (unit != "s")),
                MOMENT.replace(microsecond=0),
                None,
            ],
            pa.timestamp(unit, zone),
        )
        for unit in ("s", "ms", "ns")
        for zone in (None, "UTC")
    },
}


def written(path, layer, many, monkeypatch, crs=27700):
    monkeypatch.setattr(vectors, "MANY_POINTS", many)
    write_geopackage(path, crs and CRS(crs), [layer])
    return closing(sqlite3.connect(path))


@pytest.mark.parametrize("crs", [27700, None, "+proj=laea +lon_0=-20 +lat_0=-30"])
def test_file_is_the_one_that_gdal_writes(tmp_path, monkeypatch, crs):
    layer = Layer("fixes", "Point", points(np.array([[1.5, 2], [np.nan, np.nan], [-3, 4]])), COLUMNS)
    queries = [
        "SELECT * FROM fixes",
        "SELECT name, sql FROM sqlite_master ORDER BY name",
        "SELECT table_name, min_x, min_y, max_x, max_y, srs_id FROM gpkg_contents",
        "SELECT * FROM gpkg_ogr_contents",
        "SELECT * FROM sqlite_sequence ORDER BY name",
        "SELECT * FROM gpkg_extensions ORDER BY 1, 3",
    ]
    with (
        written(tmp_path / "ours #1 100%.gpkg", layer, 1, monkeypatch, crs) as ours,
        written(tmp_path / "gdal.gpkg", layer, 10, monkeypatch, crs) as gdal,
    ):
        for query in queries:
            assert ours.execute(query).fetchall() == gdal.execute(query).fetchall()


def test_time_in_another_zone_is_the_same_moment(tmp_path, monkeypatch):
    moment = pa.array([MOMENT], pa.timestamp("ms", "UTC")).cast(pa.timestamp("ms", "Asia/Kolkata"))
    layer = Layer("fixes", "Point", points(np.zeros((1, 2))), {"local": moment})
    with written(tmp_path / "a.gpkg", layer, 1, monkeypatch) as package:
        assert package.execute("SELECT local FROM fixes").fetchall() == [("1969-07-20T20:17:40.123Z",)]


@pytest.mark.parametrize("count", [0, 1, 51, 52, 2601, 2602, 9000])
@pytest.mark.parametrize("in_parts", [False, True])
def test_index_finds_what_brute_force_does_and_survives_edits(tmp_path, monkeypatch, count, in_parts):
    rng = np.random.default_rng(count)
    xy = np.append(np.round(rng.normal(5e6, 300, (count, 2)), 2), np.full((60, 2), np.nan), axis=0)
    layer = Layer("fixes", "Point", points(xy := rng.permutation(xy)), {})
    if in_parts:
        monkeypatch.setattr(bulk_points, "_PACKED_AT_ONCE", 1000)
        table = layer.table
        parts = [table[start : start + 700] for start in range(0, len(xy), 700)]
        layer = Layer("fixes", "Point", table["geom"][:1], {}, stream=(len(xy), lambda: iter(parts)))
    with written(path := tmp_path / "a.gpkg", layer, 1, monkeypatch) as package:
        for corner in xy[np.isfinite(xy[:, 0])][:10]:  # one point lies on the very edge
            found = pyogrio.read_bounds(path, "fixes", bbox=(*corner, *(corner + 200)))[0]
            assert sorted(found) == list(
                np.flatnonzero(((xy >= corner) & (xy <= corner + 200)).all(axis=1)) + 1
            )
        edits = [
            "SELECT 1",
            "DELETE FROM fixes WHERE fid % 10",
            "INSERT INTO rtree_fixes_geom SELECT id + 10000, minx, maxx, miny, maxy FROM rtree_fixes_geom",
        ]
        kept = np.isfinite(xy[9::10, 0]).sum()
        for edit, left in zip(edits, (count, kept, 2 * kept), strict=True):
            package.execute(edit)
            assert package.execute("SELECT rtreecheck('rtree_fixes_geom')").fetchone() == ("ok",)
            assert package.execute("SELECT count(*) FROM rtree_fixes_geom").fetchone() == (left,)


@pytest.fixture
def many():
    xy = np.random.default_rng(0).uniform(0, 1e5, (12 * vectors.MANY_POINTS, 2))
    return Layer("fixes", "Point", points(xy), {"number": np.arange(len(xy))})


def assert_closed(path):
    if os.name == "nt":
        path.unlink()  # Windows refuses this for a file that is open
    else:
        assert not [file for file in psutil.Process().open_files() if file.path.startswith(str(path))]


@pytest.mark.parametrize("name", ["Zoë's птицы 鳩", "#1", "100%", "a%20b", "why?mode=ro"])
def test_any_path_is_written_to_and_let_go_of(tmp_path, many, name):
    if os.name == "nt" and "?" in name:
        pytest.skip("Windows allows no such name")
    (path := tmp_path / name / f"{name}.gpkg").parent.mkdir()
    write_geopackage(path, CRS(27700), [many])
    assert list(tmp_path.rglob("*")) == [path.parent, path]
    with closing(sqlite3.connect(path)) as package:
        assert package.execute("SELECT count(*), max(number) + 1 FROM fixes").fetchone() == (many.rows,) * 2
    assert_closed(path)


def test_a_cancelled_file_is_let_go_of(tmp_path, many):
    def cancel(stage, done):
        if done > 0.5:
            raise Cancelled

    with pytest.raises(Cancelled) as _kept:  # its traceback keeps alive whatever was not closed
        write_geopackage(path := tmp_path / "a.gpkg", CRS(27700), [many], cancel)
    assert_closed(path)


@pytest.mark.parametrize("share", [0.2, 0.7, 0.99], ids=["rows", "index", "commit"])
def test_a_full_disk_is_named_and_the_file_let_go_of(tmp_path, many, share):
    resource = pytest.importorskip("resource", reason="Windows cannot limit the size of a file")
    write_geopackage(whole := tmp_path / "whole.gpkg", CRS(27700), [many])
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * whole.stat().st_size), usual[1]))
    try:
        with pytest.raises(OutputError, match="is the disk full") as _kept:
            write_geopackage(path := tmp_path / "a.gpkg", CRS(27700), [many])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert_closed(path)
