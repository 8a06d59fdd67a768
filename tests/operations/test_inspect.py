import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import geoengine
from geoengine.errors import InputError
from geoengine.options import ReadingOptions
from geoengine.reading import read_records


def walk(interval="1s", count=200, lon=-1.3):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "bird": "a",
            "time": pd.date_range("2021-05-14", periods=count, freq=interval),
            "lon": (lon + np.cumsum(rng.normal(2e-4, 5e-5, count)) + 180) % 360 - 180,
            "lat": 51.8 + np.cumsum(rng.normal(1e-4, 5e-5, count)),
        }
    )


def test_it_tells_what_was_read_and_what_would_be_set_aside():
    fixes = walk()
    fixes.loc[0, "lon"] = np.nan
    result = geoengine.inspect(pd.concat([fixes, fixes[50:52]]))
    summary = json.loads(json.dumps(result.summary, allow_nan=False))
    assert (summary["fixes"], summary["tracks"]) == (201, 1)
    assert (summary["start"], summary["end"]) == ("2021-05-14T00:00:01", "2021-05-14T00:03:19")
    read = fixes.dropna()
    assert summary["bbox"] == pytest.approx([read.lon.min(), read.lat.min(), read.lon.max(), read.lat.max()])
    assert (summary["rows"]["no_position"], summary["rows"]["duplicate"]) == (1, 2)
    assert summary["advice"] == ["An analysis would observe entropy, which suits fixes 1 s apart."]
    assert re.search(r"animal +bird +\(its name\)", str(result))


def test_it_says_why_steps_are_shorter_than_the_median_interval():
    fixes = walk("60s", 600)
    assert "schedule varies" not in str(geoengine.inspect(fixes))
    told = str(geoengine.inspect(fixes[(fixes.index < 150) | (fixes.index % 2 == 0)]))
    assert "Median interval 2 min" in told and "Steps are reported for 60 s" in told


def test_the_box_takes_the_short_way_round():
    west, _, east, _ = geoengine.inspect(walk(lon=179.98)).summary["bbox"]
    assert west > 179.9 > -179.9 > east


def test_coarse_sampling_gets_advice():
    assert "too coarse for entropy" in str(geoengine.inspect(walk("15min")))


def test_the_reading_is_shown_even_if_cleaning_fails():
    result = geoengine.inspect(walk(), max_speed=1e-3)
    assert result.summary["fixes"] == 200
    assert "cannot be cleaned" in result.warnings[0]


def test_earlier_results_in_the_folder_are_not_read_again(tmp_path):
    walk().to_csv(tmp_path / "fixes.csv", index=False)
    geoengine.prepare(tmp_path, tmp_path / "results" / "prepared.gpkg")
    assert geoengine.inspect(tmp_path).summary["fixes"] == 200
    assert geoengine.inspect(tmp_path / "results").summary["fixes"] == 200


AMBIGUOUS = {
    "technosmart.txt": {"y": "2", "x": "3"},
    "pathtrack.pos": {"y": "9", "x": "10"},
    "movebank_lines_shapefile/lines.shp": {"interval": "6h"},
}


def test_real_logger_files(real_data):
    folder = real_data / "logger_files"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        options = AMBIGUOUS.get(name, {})
        if options:
            with pytest.raises(InputError, match=".*".join(rf"\b{option}[=`]" for option in options)):
                geoengine.inspect(folder / name)
        found = geoengine.inspect(folder / name, **options).summary
        assert (found["fixes"], found["tracks"]) == (expected["fixes"], expected["tracks"]), name
        assert found["bbox"] == pytest.approx(expected["bbox"], abs=1e-5), name
        for ours, theirs in (("start", "earliest"), ("end", "latest")):
            assert (found[ours] and pd.Timestamp(found[ours])) == (
                expected.get(theirs) and pd.Timestamp(expected[theirs])
            ), name


@pytest.mark.parametrize(
    ("study", "options", "animals"),
    [
        ("terns", {}, 28),
        ("goats", {}, 16),
        ("sheep", {"input_crs": "local"}, 16),
        ("elk", {"input_crs": "EPSG:32617", "interval": "1d"}, 4),
        ("deer", {"input_crs": "EPSG:3035"}, 1),
    ],
)
def test_real_studies_are_prepared_and_read_back(study, options, animals, real_data, tmp_path):
    before = geoengine.inspect(real_data / study, **options).summary
    geoengine.prepare(real_data / study, tmp_path / "prepared.gpkg", **options)
    after = geoengine.inspect(tmp_path / "prepared.gpkg").summary
    assert before["animals"] == after["animals"] == animals
    for fact in ("tracks", "rows", "clock"):
        assert before[fact] == after[fact]


def test_the_raw_pigeon_files_equal_their_table(real_data, tmp_path):
    shutil.unpack_archive(real_data / "pigeons" / "raw_igotu_csv.tar.gz", tmp_path)
    raw, table = (
        read_records(ReadingOptions(tracks=(str(path),)))
        for path in (tmp_path, real_data / "pigeons" / "flack2014_all.csv.gz")
    )
    assert raw.identities.track_names == table.identities.track_names
    assert (len(table.identities.track_names), len(table.identities.animal_names)) == (468, 26)
    raw_order, table_order = (np.argsort(records.track, kind="stable") for records in (raw, table))
    for field in ("x", "y", "time", "altitude"):
        np.testing.assert_array_equal(getattr(raw, field)[raw_order], getattr(table, field)[table_order])
