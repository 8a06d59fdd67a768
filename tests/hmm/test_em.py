import numpy as np
import pytest

from geoengine.hmm import fit_states
from geoengine.hmm.em import Data, run_em
from geoengine.hmm.selection import Search, initial_model
from geoengine.hmm.series import as_series
from tests.hmm.known import gaussian_series


def poor_start(seed, states=4):
    """Skewed, correlated values with holes, and a model from random labels."""
    rng = np.random.default_rng(seed)
    first = gaussian_series(rng, 600, 3, separation=2)[0]
    values = np.column_stack([first, first + rng.exponential(size=600)])
    values[rng.random(values.shape) < 0.1] = np.nan
    series = as_series([values[:250], values[250:]])
    search = Search(series, initial_model(series, 1), 0, lambda: None)
    return search.start(rng.integers(states, size=series.observed.sum()), states), search.data


@pytest.mark.parametrize("seed", range(4))
def test_no_plain_step_worsens_the_free_energy(seed):
    hmm, data = poor_start(seed)
    energies = []
    for _ in range(60):
        statistics = data.expect(hmm)
        energies.append(hmm.penalty() - statistics.log_likelihood)
        hmm = hmm.updated(statistics)
    assert np.diff(energies).max() < 1e-8
    assert energies[-1] < energies[0] - 50


@pytest.mark.parametrize("seed", range(4))
def test_leaps_never_worsen_it_and_end_where_plain_steps_gain_nothing(seed):
    hmm, data = poor_start(seed)
    fit = run_em(hmm, data.expect, 1e-6)
    assert fit.status == "converged"
    assert np.diff(fit.history).max() <= 0
    after = fit.hmm.updated(data.expect(fit.hmm))
    assert after.penalty() - data.expect(after).log_likelihood == pytest.approx(fit.free_energy, abs=1e-4)


def test_running_out_of_iterations_is_reported():
    hmm, data = poor_start(0)
    fit = run_em(hmm, data.expect, 1e-9, max_iterations=7)
    assert (fit.status, fit.iterations) == ("capped", 7)


def test_a_breakdown_is_reported():
    hmm, data = poor_start(0)
    assert run_em(hmm.at(hmm.parameters * 1e6), data.expect, 1e-6).status == "failed"


def test_the_result_does_not_depend_on_the_threads(monkeypatch):
    rng = np.random.default_rng(0)
    sequences = [gaussian_series(rng, 11_000, 3, separation=2)[0] for _ in range(12)]
    documents = []
    for threads in (1, 3):
        monkeypatch.setattr("geoengine.parallel.thread_count", lambda threads=threads: threads)
        model = fit_states(sequences, 3)
        documents.append(model.to_dict())
    assert len(Data.prepare(as_series(sequences), model.hmm).blocks) > 3
    assert documents[0] == documents[1]
