import gzip
import shutil
import zipfile

import geopandas as gpd
import pytest
import shapely

from geoengine.errors import Cancelled, InputError
from geoengine.options import ReadingOptions
from geoengine.reading import read_records, sources


def test_a_folder_may_hold_much_else(flights, read, write, tmp_path, assert_holds):
    write(flights, "gps/fixes.csv")
    write("Collected in 2021, by hand.\nSee the paper, 2nd page.\n", "README.txt")
    write("bird,date,lon,lat\n007,2021-05-01,-1.4,51.8\nZoë,2021-05-02,-1.3,51.8\n", "releases.csv")
    write("site,lon,lat\nloft,-1.4,51.8\nfarm,-1.3,51.8\n", "sites.csv")
    write('{"window": 30}', "settings.json")
    write("", "gps/failed.csv")
    write(b"\xff\xd8", "photo.jpg")
    write(flights, ".backup/fixes.csv")
    write(flights, "gps/._fixes.csv")
    gpd.GeoSeries([shapely.box(0, 0, 1, 1)], crs=4326).to_file(tmp_path / "woods.shp")
    gpd.GeoSeries([shapely.LineString([(0, 1), (1, 1)])], crs=4326).to_file(tmp_path / "roads.gpkg")
    for options in ({}, {"interval": 1}):
        records = read(tmp_path, **options)
        assert_holds(records, flights)
        for name in ("README.txt", "releases.csv", "sites.csv", "failed.csv", "woods.shp", "roads.gpkg"):
            assert name in records.warnings[0]


def test_a_file_named_twice_is_read_once(flights, read, write, tmp_path, assert_holds):
    assert_holds(read(write(flights, "a[1].csv"), tmp_path, tmp_path / "*.csv"), flights)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_reads_like_its_folder(kind, flight, read, write, tmp_path):
    write(flight, "study/a/one.csv")
    write(flight, "study/b/one.csv")
    archive = shutil.make_archive(tmp_path / "packed", kind, tmp_path / "study")
    assert read(archive).identities.track_names == ("a/one", "b/one")


def test_an_archive_is_unpacked_only_into_its_scratch_folder(flight, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../../up.csv", flight.to_csv())
    (scratch := tmp_path / "scratch").mkdir()
    [source] = sources.unpacked(*sources.find_files(str(tmp_path / "a.zip")), scratch, lambda *_: None)
    assert scratch in source.path.resolve().parents


def test_what_is_missing_is_named(read, write, tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv does not exist"):
        read(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="no file of a known kind"):
        read(tmp_path)
    for name in ("a.gpkg", "a.xlsx", "a.zip", "a.kml", "a.gpx", "a.parquet", "a.shp", "a.tar.gz"):
        with pytest.raises(InputError, match=f"{name} cannot be read"):
            read(write("not what it says", name))


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_UNPACKED_BYTES"])
def test_a_file_past_a_limit_is_refused_from_its_first_blocks(limit, flights, write, monkeypatch):
    header, rows = flights.to_csv(index=False).split("\n", 1)
    path = write(gzip.compress((header + "\n" + rows * 8000).encode(), compresslevel=0), "big.csv.gz")
    monkeypatch.setattr(sources, limit, {"MAX_ROWS": 400_000, "MAX_UNPACKED_BYTES": 20_000_000}[limit])
    shares = [0.0]
    with pytest.raises(InputError, match="the limit is"):
        read_records(ReadingOptions(tracks=(str(path),)), lambda stage, done: shares.append(done))
    assert max(shares) < 0.2


def test_an_archive_past_the_limit_is_refused(flights, read, write, tmp_path, monkeypatch):
    write(flights, "study/a.csv")
    monkeypatch.setattr(sources, "MAX_UNPACKED_BYTES", 2000)
    with pytest.raises(InputError, match=r"packed\.zip is about .* unpacked"):
        read(shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "study"))


def test_reading_can_be_cancelled(flights, write):
    def cancel(stage, done):
        raise Cancelled

    with pytest.raises(Cancelled):
        read_records(ReadingOptions(tracks=(str(write(flights)),)), cancel)


def test_the_tables_of_earlier_results_are_passed_over_at_any_depth(flight, write, tmp_path):
    kept = [write(flight, name) for name in ("a.csv", "out/tables/mine.csv")]
    write(flight, "out/tables/states.csv")
    write('{"analyse": ["tables/states.csv"]}', "out/.geoengine.json")
    assert sources.matching_files(str(tmp_path)) == kept
