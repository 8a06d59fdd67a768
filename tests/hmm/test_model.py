import json

import numpy as np
import pytest

from geoengine import InputError, fit_states
from geoengine.hmm import StateModel
from tests.hmm.known import gaussian_series

VALUES = gaussian_series(np.random.default_rng(0), 600, 2, separation=2)[0]

# Written out, because every later release must read it.
VERSION_1 = {
    "format_version": 1,
    "n_states": 2,
    "initial": [0.5, 0.5],
    "transition": [[1.0, 0.0], [0.25, 0.75]],
    "emissions": [{"family": "gaussian", "columns": [0], "mean": [[0], [2]], "covariance": [[[1]], [[1]]]}],
    "status": "converged",
    "iterations": 5,
    "free_energy_history": [12.0],
    "log_likelihood": -10.0,
    "observations": 8,
    "overlap": 1,
    "evidence": [],
}


@pytest.fixture(scope="module")
def model():
    return fit_states(VALUES, 2)


def test_survives_json(model):
    restored = StateModel.from_dict(json.loads(json.dumps(model.to_dict(), allow_nan=False)))
    np.testing.assert_allclose(restored.probabilities(VALUES), model.probabilities(VALUES), atol=1e-12)
    assert (restored.evidence, restored.free_energy) == (model.evidence, model.free_energy)


def test_reads_the_first_format():
    model = StateModel.from_dict(VERSION_1)
    np.testing.assert_allclose(model.probabilities([1.0, np.nan]), [[0.5, 0.5], [0.625, 0.375]])


def test_decode_lays_sequences_end_to_end(model):
    probabilities, path = model.decode([VALUES[:100], [], VALUES[100:]])
    np.testing.assert_allclose(probabilities[100:], model.probabilities(VALUES[100:]), atol=1e-9)
    np.testing.assert_array_equal(path[:100], model.viterbi(VALUES[:100]))
    assert model.probabilities([]).shape == (0, 2)


def test_refuses_another_number_of_columns(model):
    with pytest.raises(InputError, match="takes 1 column"):
        model.probabilities(np.ones((5, 2)))


def gaussian(**changes):
    return {"emissions": [VERSION_1["emissions"][0] | changes]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "later geoengine"),
        ({"n_states": 3}, "'initial'"),
        ({"transition": [[0.5, 0.6], [0.5, 0.5]]}, "sum to 1"),
        ({"emissions": []}, "each column once"),
        ({"emissions": [{}]}, "has no 'family'"),
        ({"status": "fine"}, "status"),
        (gaussian(family="cauchy"), "unknown"),
        (gaussian(mean=[[0], [None]]), "'mean' must be finite"),
        (gaussian(covariance=[[[1]], [[-1]]]), "positive definite"),
    ],
)
def test_a_damaged_document_gets_a_clear_error(change, message):
    with pytest.raises(InputError, match=message):
        StateModel.from_dict(VERSION_1 | change)
