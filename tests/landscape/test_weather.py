import numpy as np
import pytest

from geoengine import InputError
from geoengine.landscape.weather import weather_covariates
from geoengine.options import ReadingOptions
from geoengine.records import Clock


def read(tmp_path, text, hours=(0,), clock=Clock.UTC, encoding="utf-8", **options):
    (path := tmp_path / "weather.csv").write_text(text, encoding=encoding)
    return weather_covariates(path, np.array(hours) * 3600.0, clock, ReadingOptions(**options))[0]


def test_values_are_interpolated_but_not_beyond_the_table_or_over_its_gaps(tmp_path):
    rows = [
        (2, 20, 10, "rain"),
        (1, 10, 350, "sun"),
        (3, "", 10, "sun"),
        (4, 40, 0, "sun"),
        (12, 0, 0, "sun"),
    ]
    text = "time,heat,wind_dir,sky\n" + "".join(
        f"1970-01-01T{h + 1:02}:00+01:00,{a},{b},{c}\n" for h, a, b, c in rows
    )
    heat, wind, sky = read(tmp_path, text, [0.5, 1.25, 3, 4, 8, 13])
    np.testing.assert_allclose(heat.values, [np.nan, 12.5, 30, 40, np.nan, np.nan])
    assert wind.values[1] == pytest.approx(355)
    assert sky.levels[int(sky.values[1])] == "sun"


@pytest.mark.parametrize(
    "text",
    [
        "Station Süd\n\nDatum;Uhrzeit;heat\n14.01.1970;01:00;1,5\n14.01.1970;02:00;2,5\n",
        "latitude,longitude,utc_offset_seconds\n51.8,-1.3,0\n\ntime,heat\n1970-01-14T01:00,1.5\n1970-01-14T02:00,2.5\n",
        "Year\tMonth\tDay\tHour\theat\n1970\t1\t14\t1\t1.5\n1970\t1\t14\t2\t2.5\n",
    ],
)
def test_tables_are_read_as_stations_and_spreadsheets_write_them(tmp_path, text):
    (heat,) = read(tmp_path, text, [13 * 24 + 1.5], encoding="cp1252")
    assert (heat.name, heat.values.tolist()) == ("heat", [2.0])


def test_the_zone_of_the_tracks_is_that_of_a_table_that_states_none(tmp_path):
    text = "time,heat\n1970-01-01 03:00,3\n1970-01-01 04:00,4\n"
    assert read(tmp_path, text, [1.5], timezone="+02:00")[0].values.tolist() == [3.5]


def test_a_daily_value_holds_all_day(tmp_path):
    text = "date,T,H\n1970-01-01,1,20\n1970-01-02,2,20\n1970-01-03,3,20\n1970-01-05,5,20\n"
    heat, _ = read(tmp_path, text, [-1, 23, 24, 80, 119, 120])
    np.testing.assert_array_equal(heat.values, [np.nan, 1, 2, np.nan, 5, np.nan])


def test_tracks_without_dates_take_seconds(tmp_path):
    assert read(tmp_path, "t,heat\n0,1\n7200,3\n", [1], Clock.ELAPSED)[0].values.tolist() == [2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("when,heat\n1,2\n", "no column named time"),
        ("time,heat\n03/06/2024,1\n04/06/2024,2\n", "order of day and month"),
        ("time,heat\nnoon,1\ndusk,2\n", "first 'noon' in row 1 .* in a column named time"),
        ("time,heat\n2024-06-03,1\n2024-06-03,2\n", "row 2 of .* occurs twice"),
        ("time,heat\n2024-06-03,1\n2024-06-04,2\n2024-06-05,2C\n", "'2C' in column 'heat', row 3"),
        ("time,heat\n2024-06-03 09:00+02:00,1\n", "gives time zones"),
        ("time,heat\n0,1\n60,2\n", "must be dates"),
        ("", "is empty"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, clock=Clock.UNZONED)


@pytest.mark.parametrize("code", ["-999", "-9999.0", "-999.9"])
def test_codes_for_a_missing_reading_are_not_readings(tmp_path, code):
    text = f"time,heat\n1970-01-01 00:00,1\n1970-01-01 01:00,{code}\n1970-01-01 02:00,3\n"
    assert read(tmp_path, text, [1])[0].values.tolist() == [2]
