import numpy as np
import pandas as pd
import pytest

from geoengine import InputError
from geoengine.records import Status
from tests.made_up import cleaned, flight, rows_with, table


class TestClock:
    def test_true_duplicates_are_set_aside(self):
        rows = table(flight())
        result = cleaned(rows, rows[100:250])
        assert rows_with(result, Status.DUPLICATE) == list(range(600, 750))
        np.testing.assert_array_equal(result.xy, flight())

    @pytest.mark.parametrize("seed", range(8))
    def test_fixes_under_a_rounded_clock_are_kept_at_their_true_times(self, seed):
        rng = np.random.default_rng(seed)
        error = rng.choice([-1, 1]) * (rng.random(600) < 0.08)
        error[:5] = error[-5:] = 0
        result = cleaned(table(flight(seed), np.arange(600) + error))
        np.testing.assert_array_equal(result.xy, flight(seed))
        np.testing.assert_array_equal(result.time, np.arange(600))

    def test_a_fix_that_was_really_missed_is_not_taken_for_rounding(self):
        time = np.arange(600)
        time[100] -= 1
        result = cleaned(table(flight(), time).drop(index=300))
        assert result.time[result.row >= 0].tolist() == [*range(300), *range(301, 600)]

    @pytest.mark.parametrize("interval", [0.1, 0.2, 0.5])
    def test_a_logger_faster_than_its_clock(self, interval):
        time = (np.arange(600) + 3) * interval
        tracks = cleaned(table(flight() * interval, (time + 1e-9) // 1))
        assert tracks.interval == interval
        np.testing.assert_allclose(tracks.time, time, atol=1e-6)

    def test_a_second_solution_for_an_hourly_fix_is_a_duplicate(self):
        rows = table(flight() * 10, np.arange(600) * 3600)
        result = cleaned(rows, rows[50:51].assign(x=rows.x[50] + 80))
        assert rows_with(result, Status.DUPLICATE) == [600]

    def test_animals_that_share_one_track_name_are_refused(self):
        with pytest.raises(InputError, match=r"more than one animal.*--track"):
            cleaned(pd.concat([table(flight(1)), table(flight(1) + 60)]).sort_values("time", kind="stable"))


class TestSpikes:
    @pytest.mark.parametrize("rows", [[200], [200, 201, 202], [0], [0, 1], [599], [100, 103, 400]])
    @pytest.mark.parametrize("metres", [300, 1e5])
    def test_only_the_displaced_fixes_go(self, rows, metres):
        xy = flight()
        xy[rows, 1] += metres
        assert rows_with(cleaned(table(xy)), Status.SPIKE) == rows

    def test_a_lasting_jump_splits_the_track(self):
        xy = flight()
        xy[300:] += 5000
        result = cleaned(table(xy))
        assert rows_with(result, Status.SPIKE) == []
        assert result.offsets.tolist() == [0, 300, 600]

    def test_a_rare_flight_among_long_rest_is_not_a_spike(self):
        path = np.concatenate([np.zeros((10_000, 2)), flight(length=100)])
        result = cleaned(table(path + np.random.default_rng(0).normal(0, 0.3, path.shape)))
        assert rows_with(result, Status.SPIKE) == []
        assert (result.provenance.status[-90:] == Status.USED).all()

    def test_a_foray_between_sparse_fixes_is_not_a_spike(self):
        xy = np.random.default_rng(0).normal(0, 100, (300, 2))
        xy[150] += 2000
        assert (cleaned(table(xy, np.arange(300) * 21_600)).provenance.status == Status.USED).all()

    def test_positions_in_the_wrong_unit_are_refused(self):
        with pytest.raises(InputError, match="Most steps are faster than 150 m/s"):
            cleaned(table(flight() * 100).assign(time=pd.date_range("2024-06-01", periods=600, freq="s")))

    def test_a_given_limit_is_obeyed(self):
        xy = np.c_[np.arange(600.0) * 10, np.zeros(600)]
        xy[200, 1] = 15
        assert rows_with(cleaned(table(xy)), Status.SPIKE) == []
        assert rows_with(cleaned(table(xy), max_speed=15), Status.SPIKE) == [200]


def homing(seed, start):
    xy = flight(seed, 1200, start=start, goal=(0.0, 0.0))
    arrival = np.flatnonzero(np.hypot(*xy.T) < 100)[0]
    return np.concatenate([xy[:arrival], np.random.default_rng(seed).normal(0, 1, (300, 2))])


class TestDestination:
    starts = ((8000, 0), (0, 8000), (-8000, 0), (0, -8000))

    def study(self, shape=lambda xy: xy):
        return [table(shape(homing(k, start)), track=f"t{k}") for k, start in enumerate(self.starts)]

    def test_it_is_found_and_what_follows_arrival_is_set_aside(self):
        result = cleaned(*self.study())
        assert np.hypot(*result.home) < 5
        assert np.count_nonzero(result.provenance.status == Status.AFTER_ARRIVAL) >= 4 * 300
        assert 150 < np.hypot(*result.xy.T).min() <= 200

    def test_giving_it_changes_nothing(self):
        found = cleaned(*self.study())
        given = cleaned(*self.study(), home=tuple(found.home))
        np.testing.assert_array_equal(given.provenance.status, found.provenance.status)

    def test_trimming_can_be_turned_off(self):
        assert rows_with(cleaned(*self.study(), trim=False), Status.AFTER_ARRIVAL) == []

    @pytest.mark.parametrize("home", [None, (0, 0)])
    def test_round_trips_stay_whole(self, home):
        trips = self.study(lambda xy: np.concatenate([xy[::-1], xy]))
        assert rows_with(cleaned(*trips, home=home), Status.AFTER_ARRIVAL) == []

    def test_foragers_that_go_out_again_stay_whole(self):
        trips = self.study(lambda xy: np.concatenate([xy, xy[::-1], xy]))
        assert rows_with(cleaned(*trips), Status.AFTER_ARRIVAL) == []

    @pytest.mark.parametrize(("on_the_way", "afterwards"), [(600, 600), (1, 3600), (600, 1)])
    def test_a_migration_or_a_season_is_not_trimmed(self, on_the_way, afterwards):
        study = [
            rows.assign(time=np.cumsum(np.where(np.hypot(rows.x, rows.y) > 50, on_the_way, afterwards)))
            for rows in self.study()
        ]
        assert rows_with(cleaned(*study), Status.AFTER_ARRIVAL) == []

    def test_wanderers_and_a_herd_on_the_move_have_none(self):
        assert cleaned(*(table(flight(seed), track=f"t{seed}") for seed in range(6))).home is None
        assert cleaned(*(table(flight() + 3 * k, track=f"t{k}") for k in range(6))).home is None
