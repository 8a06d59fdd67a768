import numpy as np
import pandas as pd

from tests.made_up import cleaned, flight, table


def tracks_of(paths, days_apart=0):
    tables = [table(xy, track=f"goat{number}") for number, xy in enumerate(paths)]
    for number, rows in enumerate(tables):
        start = pd.Timestamp("2024-05-01") + pd.Timedelta(days=number * days_apart)
        rows["time"] = start + pd.to_timedelta(rows.time, "s")
    return cleaned(*tables, trim=False)


def test_a_herd_shares_its_route_and_its_time():
    side_by_side = [flight() + np.array([10 * number, 0]) for number in range(6)]
    assert units_of(side_by_side) == ([0] * 6, "herd")
    assert units_of(side_by_side, days_apart=1) == (list(range(6)), "animal")
    assert units_of([flight(seed, behaviours=3) for seed in range(6)]) == (list(range(6)), "animal")


def test_two_herds_and_a_loner_are_three_units_however_much_of_the_time_they_share():
    for shared in (600, 450, 200):
        paths = [flight(seed // 3) + np.array([10 * seed + 11_000 * (seed // 3), 0]) for seed in range(7)]
        assert units_of([path[: 600 if k < 2 else shared] for k, path in enumerate(paths)])[0] == [
            0,
            0,
            0,
            1,
            1,
            1,
            2,
        ]


def units_of(paths, **details):
    units = tracks_of(paths, **details).units
    return units.of_track.tolist(), units.noun
