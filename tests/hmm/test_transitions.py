import numpy as np
import pytest
from scipy import stats

from geoengine.hmm.transitions import Markov, MarkovPosterior


def test_dirichlet_terms_equal_their_monte_carlo_estimates():
    rng = np.random.default_rng(0)
    counts, prior = rng.uniform(1, 20, (3, 4)), rng.uniform(0.5, 2, (3, 4))
    part = MarkovPosterior(np.log(counts), prior)
    divergence, expected_logs = 0.0, []
    for own, before in zip([counts[:, 0], *counts[:, 1:]], [prior[:, 0], *prior[:, 1:]], strict=True):
        draws = rng.dirichlet(own, 50_000).T
        divergence += np.mean(stats.dirichlet.logpdf(draws, own) - stats.dirichlet.logpdf(draws, before))
        expected_logs.append(np.log(draws).mean(axis=1))
    assert part.penalty() == pytest.approx(divergence, abs=0.05)
    np.testing.assert_allclose(np.log(np.vstack(part.typical())), expected_logs, atol=0.02)


def test_reordering_moves_rows_and_columns():
    transition = np.array([[0.7, 0.2, 0.1], [0.3, 0.3, 0.4], [0.05, 0.15, 0.8]])
    order = np.array([2, 0, 1])
    initial, moved = Markov.of(np.array([0.5, 0.3, 0.2]), transition).reordered(order).typical()
    np.testing.assert_allclose(initial, [0.2, 0.5, 0.3])
    np.testing.assert_allclose(moved, transition[order][:, order])
