import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from geoengine import Tracks
from geoengine.records import Status
from tests.made_up import cleaned, flight, rows_with, table


def test_a_clean_track_is_left_as_it_is():
    xy = flight()
    result = cleaned(table(xy))
    np.testing.assert_array_equal(result.xy, xy)
    assert (result.provenance.status == Status.USED).all()
    assert result.offsets.tolist() == [0, 600]


def test_the_order_of_rows_does_not_matter():
    rows = pd.concat([table(flight(seed), track=f"t{seed}") for seed in range(3)])
    np.testing.assert_array_equal(cleaned(rows.sample(frac=1, random_state=0)).xy, cleaned(rows).xy)


class TestInterval:
    def test_five_missed_fixes_lengthen_a_step_and_more_split_the_track(self):
        tracks = cleaned(table(flight()).drop(index=[*range(100, 105), *range(300, 306)]))
        assert tracks.seconds[99] == 6
        assert tracks.offsets.tolist() == [0, 295, 589]

    @pytest.mark.parametrize("slow", [4, 12, 24])
    def test_a_slower_schedule_is_no_silence(self, slow):
        hours = np.cumsum([*[1] * 300, *[slow] * 20, 2 * slow, *[slow] * 20])
        tracks = cleaned(table(flight(length=len(hours)) * 10, hours * 3600))
        assert (tracks.interval, tracks.offsets.tolist()) == (3600, [0, len(hours)])

    @pytest.mark.parametrize(("run", "wait", "interval"), [(10, 300, 300), (60, 3600, 3600), (1200, 7200, 1)])
    def test_brief_bursts_are_thinned_and_long_ones_are_not(self, run, wait, interval):
        time = (np.arange(20)[:, None] * wait + np.arange(run)).ravel()
        tracks = cleaned(table(flight(length=len(time)), time))
        assert tracks.interval == pytest.approx(interval, rel=0.05)
        assert len(tracks) == (len(time) if interval == 1 else 20)
        assert len(tracks) + len(tracks.thinned.row) == len(time)

    def test_a_duty_cycle_keeps_the_interval_of_its_fixes(self):
        hours = (np.arange(40)[:, None] * 48 + np.arange(6)).ravel()
        tracks = cleaned(table(flight(length=len(hours)) * 10, hours * 3600))
        assert (tracks.interval, len(tracks.segment_track)) == (3600, 40)

    def test_mixed_rates_meet_at_the_slower_one(self):
        fast, slow = table(flight(1, 3000)), table(flight(2, 3000), track="b")[::5]
        result = cleaned(fast, slow)
        assert result.interval == 5
        np.testing.assert_array_equal(result.xy[:600], flight(1, 3000)[::5])
        assert len(rows_with(result, Status.THINNED)) == 2399  # its last fix ends a shorter step

    @pytest.mark.parametrize("seed", range(5))
    def test_irregular_fixes_stay_where_they_are_and_even_ticks_lie_on_the_path(self, seed):
        time = np.cumsum(np.random.default_rng(seed).uniform(1, 3, 800))
        result = cleaned(table(np.c_[12 * time, -5 * time], time))
        tracks = result
        np.testing.assert_array_equal(tracks.time, time[tracks.row])
        assert 1.5 <= tracks.interval <= 3
        ticks = np.split(tracks.even.at_ticks(tracks.xy)[:, 0], tracks.even.offsets[1:-1])
        np.testing.assert_allclose(np.diff(max(ticks, key=len)), 12 * tracks.interval, rtol=0.03)

    def test_thinned_animals_stay_in_step(self):
        early, late = (
            table(flight(1) / 10, np.arange(600) / 10),
            table(flight(2) / 10, np.arange(3, 603) / 10, "b"),
        )
        tracks = cleaned(early, late, interval=1.0)
        np.testing.assert_allclose(tracks.time[tracks.seconds > 0] % 1, 0, atol=1e-9)

    def test_it_is_lengthened_where_steps_drown_in_noise(self):
        walk = flight(length=6000) / 30 + np.random.default_rng(0).normal(0, 1, (6000, 2))
        result = cleaned(table(walk))
        assert result.interval >= 5
        assert not result.resting.any()


class TestRest:
    @pytest.mark.parametrize("noise", [0, 0.1, 3])
    @pytest.mark.parametrize("scale", [0.05, 1])
    def test_a_stop_is_found_at_any_scale_and_noise(self, noise, scale):
        xy = flight()
        xy = np.concatenate([xy[:300], np.tile(xy[300], (200, 1)), xy[300:]])
        xy = scale * (xy + np.random.default_rng(0).normal(0, noise, xy.shape))
        resting = cleaned(table(xy)).resting
        assert resting[300:500].all()
        assert not resting[:290].any()
        assert not resting[510:].any()

    def test_noise_is_estimated_through_the_movement(self):
        xy = flight(length=3000) + np.random.default_rng(0).normal(0, 2, (3000, 2))
        assert cleaned(table(xy)).provenance.findings.position_noise == pytest.approx(
            np.hypot(2, 0.5), rel=0.1
        )

    @pytest.mark.parametrize("memory", [0, 0.9, 0.99])
    def test_a_drifting_logger_that_lies_still_is_at_rest(self, memory):
        drift = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(4000, 2)), axis=0)
        assert cleaned(table(drift)).resting.all()


@pytest.mark.parametrize("seed", range(25))
def test_whatever_the_damage_every_row_is_accounted_for_and_no_fix_moves(seed):
    rng = np.random.default_rng(seed)
    length = int(rng.choice([3, 40, 500]))
    rows = pd.concat([table(flight(seed + k, length), track=f"t{k}") for k in range(3)], ignore_index=True)
    rows["time"] += rng.choice([0, 0, 0, -1, 0.3, 7], len(rows)) * (rng.random(len(rows)) < rng.random())
    rows.loc[rng.random(len(rows)) < 0.03, "x"] += 4000
    rows.loc[rng.random(len(rows)) < 0.03, "y"] = np.nan
    result = cleaned(rows)
    tracks = result
    assert sorted(tracks.row) == np.flatnonzero(result.provenance.status <= Status.RESTING).tolist()
    assert sorted(tracks.thinned.row) == rows_with(result, Status.THINNED)
    assert rows_with(result, Status.NO_POSITION) == np.flatnonzero(rows.y.isna()).tolist()
    assert tracks.seconds[tracks.seconds > 0].min(initial=np.inf) >= tracks.interval / 2
    np.testing.assert_array_equal(rows.track.str[1].astype(int).to_numpy()[tracks.row], tracks.track)
    np.testing.assert_array_equal(
        rows.track.str[1].astype(int).to_numpy()[tracks.thinned.row], tracks.track[tracks.thinned.step]
    )
    np.testing.assert_array_equal(tracks.xy, rows[["x", "y"]].to_numpy()[tracks.row])


def test_tracks_go_to_geopandas_and_back(sample):
    frame = Tracks.from_geodataframe(pd.read_csv(sample / "flights.csv.gz")).to_geodataframe()
    assert frame.crs == "EPSG:27700"
    assert (frame.track.nunique(), frame.animal.nunique()) == (48, 12)
    np.testing.assert_array_equal(Tracks.from_geodataframe(frame).xy, frame.get_coordinates())
