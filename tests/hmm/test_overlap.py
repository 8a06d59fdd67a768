import numpy as np
import pytest

from geoengine.hmm.series import as_series, estimate_overlap
from tests.hmm.known import gaussian_series


def test_plain_series_have_none():
    rng = np.random.default_rng(0)
    for _ in range(300):
        length, stay = rng.choice([5, 110, 500, 3000]), rng.choice([0, 0.6, 0.8, 0.99])
        values = gaussian_series(rng, length, rng.integers(1, 7), stay, rng.choice([2, 50]))[0]
        assert estimate_overlap(as_series(values)) == 1


@pytest.mark.parametrize("window", [6, 30, 100])
def test_a_moving_average_has_about_its_window(window):
    values = np.convolve(np.random.default_rng(1).normal(size=50_000), np.ones(window), "valid")
    assert window <= estimate_overlap(as_series(values)) <= 1.7 * window
