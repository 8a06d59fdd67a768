import numpy as np
import pandas as pd

from geoengine.tracks.tracks import is_one_herd
from tests.made_up import cleaned, flight, table


def tracks_of(paths, days_apart=0):
    tables = [table(xy, track=f"goat{number}") for number, xy in enumerate(paths)]
    for number, rows in enumerate(tables):
        start = pd.Timestamp("2024-05-01") + pd.Timedelta(days=number * days_apart)
        rows["time"] = start + pd.to_timedelta(rows.time, "s")
    return cleaned(*tables, trim=False)


def test_a_herd_shares_its_route_and_its_time():
    side_by_side = [flight() + np.array([10 * number, 0]) for number in range(6)]
    assert is_one_herd(tracks_of(side_by_side))
    assert not is_one_herd(tracks_of(side_by_side, days_apart=1))
    assert not is_one_herd(tracks_of([flight(seed, behaviours=3) for seed in range(6)]))
