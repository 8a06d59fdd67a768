import numpy as np
import pytest

from geoengine.landscape.neighbours import Herd


@pytest.mark.parametrize("seed", range(4))
def test_company_agrees_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 60, 25)
    offsets = np.append(0, np.cumsum(lengths))
    time = 1.7e9 + np.concatenate([rng.uniform(0, 80) + np.arange(length) for length in lengths])
    xy = rng.uniform(0, 50, (len(time), 2))
    animal, group, kind = rng.integers(0, 12, 25), rng.integers(0, 2, 25), np.arange(25) % 3 - 1
    found = Herd(xy, time, offsets, animal, group, kind, 0.0).neighbourhoods(2, 20)

    segment = np.repeat(np.arange(25), lengths)
    ways = np.full((len(time), 25, 2), np.nan)
    for other in range(25):
        rows = slice(offsets[other], offsets[other + 1])
        there = np.column_stack([np.interp(time, time[rows], part, np.nan, np.nan) for part in xy[rows].T])
        counts = (animal[segment] != animal[other]) & (group[segment] == group[other])
        ways[counts, other] = (there - xy)[counts]
    distances = np.hypot(*ways.transpose(2, 0, 1))
    of_kind = [np.sort(distances[:, kind == each], axis=1)[:, :1] for each in (0, 1)]
    expected = np.hstack([np.sort(distances, axis=1)[:, :2], *of_kind])
    assert np.isfinite(expected).mean() > 0.5
    np.testing.assert_allclose(np.hypot(*found.way.transpose(2, 0, 1)), expected, atol=1e-4)
    np.testing.assert_array_equal(found.within, (distances <= 20).sum(axis=1))
