import json

import numpy as np
import pandas as pd
import pytest

import geoengine
from geoengine.behaviour.activity import Activity
from geoengine.tracks.sun import Almanac, Sun
from tests.foragers import den_user, table


def sun(when, lon, lat):
    time = np.atleast_1d(np.asarray(when, dtype="datetime64[s]")).astype(float)
    return Sun(
        time,
        np.broadcast_to(lon, time.shape),
        np.broadcast_to(lat, time.shape),
        Almanac.over(time.min(), time.max()),
    )


def plain_elevation(seconds, lon, lat):
    """From the sun's mean longitude and anomaly, which is good to about 0.01°."""
    days = np.asarray(seconds) / 86_400 - 10_957.5
    anomaly, tilt, lat = np.radians(357.528 + 0.9856003 * days), np.radians(23.438), np.radians(lat)
    along = np.radians(280.46 + 0.9856474 * days + 1.915 * np.sin(anomaly) + 0.02 * np.sin(2 * anomaly))
    declination = np.arcsin(np.sin(tilt) * np.sin(along))
    angle = np.radians(280.46062 + 360.98564737 * days + lon) - np.arctan2(
        np.cos(tilt) * np.sin(along), np.cos(along)
    )
    return np.degrees(
        np.arcsin(np.sin(lat) * np.sin(declination) + np.cos(lat) * np.cos(declination) * np.cos(angle))
    )


def test_the_sun_is_where_other_formulae_put_it():
    random = np.random.default_rng(0)
    seconds, lon, lat = (
        random.integers(6e8, 2e9, 2000),
        random.uniform(-180, 180, 2000),
        random.uniform(-89, 89, 2000),
    )
    assert sun(seconds, lon, lat).elevation == pytest.approx(plain_elevation(seconds, lon, lat), abs=0.04)
    # A sundial is about 16.4 minutes ahead in early November, and 14.2 behind in February.
    hours = sun(["2021-11-03T12:00", "2021-02-11T12:00"], 0, 50).solar_time
    assert 60 * (hours - 12) == pytest.approx([16.4, -14.2], abs=0.15)


def nocturnal(lon, lat, start, animals=3, days=12, step=900, by_clock=False):
    """Animals that move fast while the sun is down, or `by_clock` from 18 h to 6 h of mean solar time."""
    tables = []
    for seed in range(animals):
        random, seconds = np.random.default_rng(seed), step * np.arange(days * 86_400 // step)
        utc = seconds + step / 2 + pd.Timestamp(start).timestamp()
        dark = (
            np.abs((utc / 3600 + lon / 15) % 24 - 12) > 6
            if by_clock
            else plain_elevation(utc, lon, lat) < -0.833
        )
        moves = random.gamma(3, np.where(dark, 100, 4)) * np.exp(2j * np.pi * random.random(len(dark)))
        xy = np.append(0, np.cumsum(moves)[:-1]).view(float).reshape(-1, 2)
        tables.append(table(f"a{seed}", seconds, xy + 3000 * seed, lon, lat, start, sex="fm"[seed % 2]))
    return pd.concat(tables, ignore_index=True)


@pytest.mark.parametrize(
    ("lon", "lat", "start"),
    [(-74, 43, "2020-01-10"), (150, -35, "2020-06-15"), (179.99, 10, "2021-03-15"), (10, 55, "2019-06-15")],
)
def test_a_nocturnal_animal_is_nocturnal_anywhere(lon, lat, start):
    fit = geoengine.fit_behaviour(nocturnal(lon, lat, start), states=2)
    fast = fit.activity.query("state == 2")
    light, hours = fast.set_index("daylight"), fast.set_index("solar_hour").share
    assert light.share["night"] > 0.97 and light.share["day"] < 0.03
    assert light.low["night"] <= light.share["night"] <= light.high["night"]
    assert hours[[23, 0]].min() > 0.95 and hours[[11, 12]].max() < 0.05
    for column in ("solar_hour", "daylight"):
        assert fit.activity.dropna(subset=column).groupby(
            "state_name"
        ).seconds.sum().to_dict() == pytest.approx(
            fit.time_budgets.groupby("state_name").seconds.sum().to_dict()
        )


def test_polar_summer_has_no_night(tmp_path):
    result = geoengine.analyse(
        nocturnal(15, 78, "2020-06-10", by_clock=True), tmp_path, states=2, report=False
    )
    activity = pd.read_csv(tmp_path / "activity.csv")
    night = activity.query("daylight == 'night'")
    assert len(night) == 2 and night.share.isna().all() and set(night.note) == {"no night while tracked"}
    assert activity.query("solar_hour == 0 and state == 2").share.item() > 0.95
    assert "There was no night" in " ".join(result.lines)


def test_silences_are_split_as_second_by_second():
    fit = geoengine.fit_behaviour(den_user("a", 0, days=8, silent=True, lon=100, lat=58), states=2)
    tracks, (summed,) = fit.tracks, Activity.of(fit).seconds[""].values()
    moments = np.arange(tracks.time[0], tracks.time[-1], 5) + 2.5
    before = np.searchsorted(tracks.time, moments) - 1
    seen = sun(moments.astype(int), *tracks.projection.to_lonlat(tracks.xy)[before].T)
    rests = (tracks.rested & ~np.roll((fit.state > 0) & (tracks.seconds > 0), 1))[before + 1]
    assert summed[:24, 2] == pytest.approx(
        5 * np.bincount(seen.solar_time[rests].astype(int), minlength=24), abs=120
    )
    assert summed[24:].sum(axis=1) == pytest.approx(5 * np.bincount(seen.daylight), abs=200)
    assert summed[8:16, 2].sum() > 0.85 * summed[8:16].sum()


def test_times_that_do_not_place_the_sun():
    fixes = nocturnal(-74, 43, "2020-01-10", animals=1)
    unzoned = fixes.assign(time=fixes.time.dt.tz_localize(None))
    activity = geoengine.fit_behaviour(unzoned, states=2).activity
    assert "written_hour" in activity and not {"solar_hour", "daylight"} & set(activity)
    assert activity.query("state == 2 and written_hour == 17").share.item() < 0.05
    assert activity.low.isna().all()  # one animal
    assert "solar_hour" in geoengine.fit_behaviour(unzoned, states=2, timezone="UTC").activity
    with pytest.raises(geoengine.OptionError, match="state no zone"):
        geoengine.analyse(unzoned, "unwritten", by="daylight")
    elapsed = geoengine.fit_behaviour(fixes.assign(time=900.0 * np.arange(len(fixes))), states=2)
    assert elapsed.activity.share.tolist() == pytest.approx(elapsed.time_budgets.share)


def test_seasons_recur_across_years_and_daylight_makes_groups(tmp_path):
    fixes = nocturnal(31, -25, "2019-12-01", days=420, step=7200)
    fixes.to_csv(tmp_path / "fixes.csv", index=False)
    asked = {"states": 2, "season": "wet=Nov-Apr,dry=1May-15Oct", "by": "daylight", "report": False}
    geoengine.analyse(tmp_path / "fixes.csv", tmp_path / "whole", **asked)
    geoengine.analyse(tmp_path / "fixes.csv", tmp_path / "parts", partition_size=6000, **asked)
    activity, parts = (pd.read_csv(tmp_path / name / "activity.csv") for name in ("whole", "parts"))
    pd.testing.assert_frame_equal(activity, parts, atol=1e-3, rtol=1e-3)
    days = activity.query("solar_hour >= 0").groupby("group").seconds.sum() / 3 / 86_400
    assert days.to_dict() == pytest.approx(
        {"season=dry": 168, "season=other": 16, "season=wet": 236}, abs=0.2
    )
    groups = {
        row["group"]: row for row in json.loads((tmp_path / "whole" / "summary.json").read_text())["groups"]
    }
    night = activity.query("group == 'season=wet' and daylight == 'night'")
    assert groups["season=wet,daylight=night"]["seconds"][:2] == pytest.approx(night.seconds)


def test_groups_and_bad_seasons():
    fit = geoengine.fit_behaviour(nocturnal(0, 0, "2020-01-01"), states=2)
    assert fit.activity_by("sex").groupby("group").units.max().to_dict() == {"": 3, "sex=f": 2, "sex=m": 1}
    for season in ("wet", "wet=Nov-Foo", "=Nov-Apr", "wet=30Feb-Apr", "wet=13-2", "wet=11-01-04-30"):
        with pytest.raises(geoengine.OptionError, match="is written as"):
            fit.activity_by(season=season)
    with pytest.raises(geoengine.OptionError, match="overlaps wet"):
        fit.activity_by(season=["wet=Nov-Apr", "dry=Apr-Oct"])


def test_the_sun_is_a_covariate():
    fit = geoengine.fit_behaviour(
        nocturnal(-100, 30, "2020-03-15", animals=2), states=2, transition_covariate="solar_time"
    )
    (curve,) = fit.long_run_curves
    assert "solar" in curve["unit"] and abs(curve["values"][np.argmin(curve["estimate"][1])] - 12) < 5
    assert np.interp([1, 12], curve["values"], curve["estimate"][1]) == pytest.approx([1, 0], abs=0.1)
