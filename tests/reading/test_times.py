import re

import numpy as np
import pandas as pd
import pytest

from geoengine.errors import InputError, OptionError
from geoengine.records import Clock, Status


def day_seconds(t):
    return t.dt.hour * 3600 + t.dt.minute * 60 + t.dt.second


def excel(t):
    return (t - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)


def unix(t):
    return (t - pd.Timestamp("1970-01-01")) // pd.Timedelta(seconds=1)


def parts(t, *names):
    return {name.title(): getattr(t.dt, name) for name in names}


@pytest.fixture
def at(read, write):
    """Read a track with these times."""

    def at(times, column="time", **options):
        columns = times if isinstance(times, dict) else {column: times}
        frame = pd.DataFrame(columns)
        return read(write(frame.assign(lon=1 + 1e-5 * np.arange(len(frame)), lat=50.5)), **options)

    return at


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%dT%H:%M:%S", "%Y/%m/%d %H:%M:%S.000", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%y %H:%M:%S", "%m/%d/%y %I:%M:%S%p", "%d-%b-%Y %H:%M:%S", "%B %d, %Y %H:%M:%S", "%d%b%Y:%H:%M:%S",
        "%a %b %d %H:%M:%S %Y", "%H:%M:%S %d/%m/%Y", "%Y%m%dT%H%M%S", "%Y%m%d%H%M%S", "%Y:%m:%d %H:%M:%S",
        "%d.%m.%Y %H.%M.%S", "%d Mai %Y %Hh%Mm%Ss", "%Y-%m-%d %H:%M:%S,000", "%Y年%m月%d日 %H:%M:%S",
        "%d-%m-%Y,%H:%M:%S", "%Y-%m-%d_%H-%M-%S", "%Y-%m-%d %H:%M:%S BST",
    ],
)  # fmt: skip
def test_one_column_of_text(layout, flight, at, seconds):
    records = at(flight["time"].dt.strftime(layout))
    np.testing.assert_array_equal(records.time, seconds(flight["time"]))
    assert records.clock is Clock.UNZONED


COLUMNS = {
    "date and time": lambda t: {"Date": t.dt.strftime("%d/%m/%Y"), "Time": t.dt.time},
    "time first": lambda t: {"Time": t.dt.strftime("%I:%M:%S %p"), "Date": t.dt.date},
    "column of AM and PM": lambda t: {
        "Date": t.dt.date,
        "Time": t.dt.strftime("%I:%M:%S"),
        "h": t.dt.strftime("%p"),
    },
    "date at midnight": lambda t: {"Date": t.dt.strftime("%F 00:00:00"), "Time": t.dt.time},
    "time on day zero": lambda t: {"Date": t.dt.date, "Time": t.dt.strftime("1899-12-30 %T")},
    "seconds of the day": lambda t: {"DATE_": t.dt.date, "TSECS": day_seconds(t)},
    "unnamed seconds of the day": lambda t: {"date": t.dt.date, "time": day_seconds(t)},
    "packed digits": lambda t: {"DATE": t.dt.strftime("%Y%m%d"), "TIME": t.dt.strftime("%H%M%S")},
    "day and fraction": lambda t: {"Date": excel(t) // 1, "Time": day_seconds(t) / 86400},
    "parts": lambda t: parts(t, "day", "month", "year", "hour", "minute", "second"),
    "date and parts": lambda t: {"date": t.dt.date, **parts(t, "hour", "minute", "second")},
    "parts and time": lambda t: {**parts(t, "year", "month", "day"), "time": t.dt.time},
    "day of the year": lambda t: {"year": t.dt.year, "doy": t.dt.day_of_year, "time": t.dt.time},
    "Unix seconds": lambda t: {"timestamp": unix(t)},
    "Unix milliseconds": lambda t: {"time": unix(t) * 1000},
    "Unix nanoseconds": lambda t: {"epoch": unix(t) * 10**9},
    "Excel": lambda t: {"time": excel(t).round(8)},
    "unknown name": lambda t: {"wann": t},
    "UTC over local": lambda t: {"Local time": t + pd.Timedelta("2h"), "UTC time": t},
    "fix over receipt": lambda t: {"received": t + pd.Timedelta("2h"), "fix time": t},
    "seconds over none": lambda t: {"DateTime": t.dt.floor("min"), "Date": t.dt.date, "Time": t.dt.time},
    "fix over release": lambda t: {"release_date": "2021-01-01", "date": t.dt.date, "time": t.dt.time},
    "date over a count": lambda t: {"t": range(len(t)), "timestamp": t},
    "offset in the cell": lambda t: {"time": (t - pd.Timedelta("3.5h")).dt.strftime("%d/%m/%Y %T-03:30")},
    "offset in ISO": lambda t: {"time": (t + pd.Timedelta("1h")).dt.strftime("%F %T+01")},
    "offset in the name": lambda t: {"Time (GMT+2)": t + pd.Timedelta("2h")},
}


@pytest.mark.parametrize("columns", COLUMNS)
def test_other_columns(columns, flight, at, seconds):
    np.testing.assert_array_equal(at(COLUMNS[columns](flight["time"])).time, seconds(flight["time"]))


def test_random_times_in_random_layouts_match_pandas(at, seconds):
    rng = np.random.default_rng(1)
    for _ in range(25):
        times = pd.Series(pd.to_datetime(np.sort(rng.integers(10**12, 1.7e12, 60)), unit="ms"))
        date = rng.choice(list("/.- ")).join(rng.choice(["d m Y", "m d Y", "Y m d", "d b Y"]).split())
        layout = "".join(f"%{sign}" if sign.isalpha() else sign for sign in date)
        written = times.dt.strftime(layout + rng.choice([" %H:%M:%S.%f", " %I:%M:%S.%f %p", "T%T.%f"]))
        written = (
            written.str.replace(r"(^|[ /])0(\d[/:])", r"\1\2", regex=True) if rng.random() < 0.5 else written
        )
        np.testing.assert_allclose(at(written).time, seconds(times), rtol=0, atol=1e-4, err_msg=written[0])


def test_milliseconds_in_a_column_of_their_own(at):
    records = at(
        {"time": ["2021-05-14 10:00:00"] * 5 + ["2021-05-14 10:00:01"] * 5, "ms": [0, 200, 400, 600, 800] * 2}
    )
    np.testing.assert_allclose(np.diff(records.time), 0.2, atol=1e-6)


def test_a_date_alone_among_times_is_midnight(at):
    assert np.diff(at(["2021-05-14 23:59:59", "2021-05-15", "2021-05-15 00:00:01"]).time).tolist() == [1, 1]


def test_ambiguous_dates_are_refused_until_the_order_is_given(at, seconds):
    times = ["03/04/2021 10:00:00", "03/04/2021 10:00:05", "05/04/2021 10:00:10"]
    with pytest.raises(InputError, match="--date-order dmy if it is 03 April 2021 or --date-order mdy"):
        at(times)
    assert at(times, date_order="mdy").time[0] == seconds("2021-03-04T10")
    assert at(times, column="time (dd/mm/yyyy hh:mm:ss)").time[0] == seconds("2021-04-03T10")


@pytest.mark.parametrize("layout", ["%d/%m/%Y %T", "%m/%d/%Y %T", "%y-%m-%d %T", "%d.%m.%y %T"])
def test_running_through_midnight_settles_the_order(layout, at, seconds):
    times = pd.date_range("2011-04-03 22:00", periods=30, freq="10min")
    np.testing.assert_array_equal(at(times.strftime(layout)).time, seconds(times))


def test_one_file_settles_the_dates_of_its_fellows(flight, read, write, tmp_path, seconds):
    for name, date in (("a.csv", "03/04/2021"), ("b.csv", "13/04/2021")):
        write(flight.assign(time=flight["time"].dt.strftime(f"{date} %T")), name)
    assert read(tmp_path).time[0] == seconds("2021-04-03T12:59:45")


def test_mixed_orders_are_refused(at):
    with pytest.raises(InputError, match=r"mixes day-first and month-first.*row 2"):
        at(["13/05/2021 10:00", "05/14/2021 10:00", "05/15/2021 10:00"])


@pytest.mark.parametrize("start", ["2021-03-27 22:00", "2021-10-30 22:00"])
@pytest.mark.parametrize("interval", ["1min", "25min", "1h", "90min", "3h"])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_zone_is_followed_through_both_changes_of_the_clocks(start, interval, direction, at, seconds):
    utc = pd.date_range(start, periods=300, freq=interval)
    wall = utc.tz_localize("UTC").tz_convert("Europe/London").tz_localize(None)
    records = at(wall[::direction], timezone="Europe/London")
    np.testing.assert_array_equal(records.time, seconds(utc))
    assert records.clock is Clock.UTC


def test_a_repeated_hour_asks_for_the_zone(at):
    utc = pd.date_range("2021-10-30 22:00", periods=300, freq="min", tz="UTC")
    with pytest.raises(InputError, match="--timezone"):
        at(utc.tz_convert("Europe/Berlin").tz_localize(None))


def test_a_logger_that_ignored_summer_time_is_noticed(at, seconds):
    times = pd.date_range("2021-03-28 00:00", periods=9, freq="30min")
    with pytest.raises(InputError, match=r"01:00:00 in row 3 .* does not exist"):
        at(times, timezone="Europe/London")
    np.testing.assert_array_equal(at(times, timezone="UTC-5").time, seconds(times) + 5 * 3600)
    with pytest.raises(OptionError, match="not a known zone"):
        at(times, timezone="Europe/Oxford")


def test_a_stated_zone_is_not_converted_twice(flight, at, seconds):
    for times in ({"time": flight["time"].dt.strftime("%FT%TZ")}, {"UTC": flight["time"]}):
        np.testing.assert_array_equal(at(times, timezone="Asia/Tokyo").time, seconds(flight["time"]))


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ({"t": [0, 0.1, 0.2]}, {}, [0, 0.1, 0.2]),
        ({"time": [34457, 34458, 34459]}, {}, [34457, 34458, 34459]),
        ({"time_ms": [0, 100, 200]}, {}, [0, 0.1, 0.2]),
        ({"time": [1, 2, 3]}, {"time_unit": "h"}, [3600, 7200, 10800]),
        ({"time": ["23:59:59", "00:00:00", "00:00:01"]}, {}, [86399, 86400, 86401]),
        ({"frame": [5, 6, 7]}, {"interval": 2}, [0, 2, 4]),
        ({"time": ["2021-05-14 10:00"] * 3}, {"interval": 2, "time": ("none",)}, [0, 2, 4]),
    ],
)
def test_times_without_dates(columns, options, expected, at):
    records = at(columns, **options)
    np.testing.assert_allclose(records.time, expected)
    assert records.clock is Clock.ELAPSED


@pytest.mark.parametrize(
    ("columns", "remedy"),
    [
        ({"frame": [1, 2, 3]}, "--interval"),
        ({"time": [44000.25, 44000.5, 44000.75]}, "--time-unit"),
        ({"date": "2021-05-14", "time": [10, 11, 12]}, "--time-unit"),
        ({"time": ["59:45.0", "59:46.0", "59:47.0"]}, "cannot be read, first '59:45.0'"),
        ({"time": ["14/05/2021 12:59"] * 15 + ["14/05/2021 13:00"] * 15}, "no seconds"),
        ({"time": ["1.62099E+09"] * 30}, "rounded by a spreadsheet"),
        ({"date": ["14-May", "15-May", "15-May"], "time": ["10:00", "10:05", "10:10"]}, "no whole dates"),
        ({"date": ["2021-05-14"] * 30}, "no time of day"),
    ],
)
def test_times_that_cannot_be_trusted_are_refused(columns, remedy, at):
    with pytest.raises(InputError, match=remedy):
        at(columns)


@pytest.mark.parametrize(
    "bad",
    [
        "2021-05-14 12:6x:00",
        "2021-05-32 12:00:00",
        "2021-05-14 12:75:00",
        "2021-05-14 99:00:00",
        "9999-12-31 23:59:59",
        "é:",
    ],
)
def test_one_bad_time_costs_one_row(bad, flight, at):
    times = flight["time"].astype(str)
    times[7] = bad
    records = at(times)
    assert np.flatnonzero(records.status == Status.NO_TIME).tolist() == [7]
    assert re.search(f"{bad}.* in row 8", records.warnings[0])


def test_dates_half_converted_by_a_spreadsheet_are_refused(at):
    with pytest.raises(InputError, match="swapped the day and month"):
        at(["2021-11-05 10:00:00", "2021-12-05 10:00:00", "13/05/2021 10:00:00"])


def test_a_count_too_fast_to_be_seconds_is_refused(read, write):
    with pytest.raises(InputError, match="--time-unit"):
        read(write("t,lon,lat\n1,5.0,50\n2,5.1,50\n3,5.2,50\n"))


def test_a_logger_faster_than_its_clock_is_let_through(flight, at):
    assert not at(flight["time"].repeat(5).to_numpy()).status.any()


def test_hours_and_minutes_as_digits(at, seconds):
    records = at({"date": "2021-05-14", "time": [930, 1015]}, time_unit="hhmm")
    assert records.time.tolist() == seconds(["2021-05-14T09:30", "2021-05-14T10:15"]).tolist()


@pytest.fixture
def relayed():
    """Two-hourly fixes, and when each arrived: in batches, some hours later."""
    rng = np.random.default_rng(3)
    taken = pd.date_range("2022-07-14", periods=90, freq="2h")
    arrived = taken.ceil("12h") + pd.to_timedelta(rng.integers(60, 900, 90), "s")
    return taken, arrived, {"lon": 120 + rng.normal(0, 0.01, 90), "lat": 30 + rng.normal(0, 0.01, 90)}


@pytest.mark.parametrize(
    ("late", "fix"),
    [
        ("Received (UTC)", "Sampled"),
        ("upload_time", "Positioning time"),
        ("timestamp", "GPS time"),
        ("Zeitpunkt A", "Zeitpunkt B"),
    ],
)
def test_the_time_of_the_fix_is_not_that_of_its_reception(late, fix, relayed, read, write, seconds):
    taken, arrived, place = relayed
    records = read(write(pd.DataFrame({late: arrived, fix: taken, **place})))
    assert records.time.tolist() == seconds(taken).tolist()


def test_two_dates_without_a_header_keep_their_own_clocks(relayed, read, write, seconds):
    taken, arrived, place = relayed
    parts = [arrived.strftime("%F"), arrived.strftime("%T"), taken.strftime("%F"), taken.strftime("%H:%M")]
    records = read(write(pd.DataFrame(dict(enumerate(parts)) | place).to_csv(index=False, header=False)))
    assert records.time.tolist() == seconds(taken).tolist()
    assert "'column3' + 'column4' was taken" in records.warnings[0]


def test_a_time_of_reception_alone_is_warned_of(relayed, read, write):
    _, arrived, place = relayed
    assert "sent or received" in read(write(pd.DataFrame({"Receive Time": arrived, **place}))).warnings[0]


def test_a_rounded_or_local_copy_of_the_time_is_no_rival(relayed, read, write, seconds):
    _, _, place = relayed
    time = pd.date_range("2022-07-14 00:00:07", periods=90, freq="7min")
    copies = {
        "date": time.date,
        "hour": time.hour,
        "datetime": time.floor("h"),
        "t": time - pd.Timedelta("5h"),
    }
    records = read(write(pd.DataFrame({"timestamp": time, **copies, **place})))
    assert records.time.tolist() == seconds(time).tolist()
    assert not records.warnings


@pytest.mark.parametrize("form", ["{}", "00:00:{:02}"])
def test_the_time_that_a_fix_took_is_not_its_time_of_day(form, relayed, read, write, seconds):
    taken, _, place = relayed
    took = list(map(form.format, np.random.default_rng(4).integers(5, 60, 90)))
    table = pd.DataFrame({"Date": taken.date, "GPS Time": took, "Hour": taken.hour, "Minute": 0, **place})
    assert read(write(table)).time.tolist() == seconds(taken).tolist()


@pytest.mark.parametrize(
    ("start", "form"), [("2021-02-03 08:00", "%d.%m.%Y %H:%M"), ("2021-02-03 21:00", "%m/%d/%Y {}:%M %p")]
)
def test_dots_or_a_midnight_settle_the_order(start, form, relayed, read, write, seconds):
    time = pd.date_range(start, periods=90, freq="10min")
    written = [one.strftime(form).format(one.hour % 12 or 12) for one in time]
    assert read(write(pd.DataFrame({"time": written, **relayed[2]}))).time.tolist() == seconds(time).tolist()


@pytest.mark.parametrize("name", ["Zeitpunkt", "report time"])
def test_the_start_of_a_trip_is_no_rival(name, relayed, read, write, seconds):
    taken, _, place = relayed
    table = pd.DataFrame({"departure": taken.floor("12h") - pd.Timedelta("7min"), name: taken, **place})
    assert read(write(table)).time.tolist() == seconds(taken).tolist()
