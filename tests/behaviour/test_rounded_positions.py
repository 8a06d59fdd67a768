"""Steps of a few units of rounding take few values, which must not pass for behaviours."""

import numpy as np
import pytest

import geoengine
from geoengine.measures.movement import walk
from tests.made_up import flight, table


@pytest.mark.parametrize("seed", range(3))
def test_rounding_adds_no_states(seed, tmp_path):
    random, unit = np.random.default_rng(seed), np.array([0.103, 0.111])  # a millionth of a degree
    walking = np.cumsum(random.random(6000) < 0.02) % 2 == 1
    steps = np.where(walking, random.gamma(12, 0.065, 6000), random.gamma(1, 0.1, 6000))
    xy = walk(steps, random.vonmises(0, np.where(walking, 40, 1)))
    rounded = table(np.round(xy / unit) * unit)
    found = geoengine.states(
        rounded, tmp_path / "s.gpkg", input_crs="local", observe="step,turn", report=False
    )
    assert found.summary["n_states"] == 2


@pytest.mark.parametrize(
    ("low", "high"), [((60, 2), (110, 10)), ((10, 1.5), (30, 6))], ids=["pulse", "score"]
)
def test_the_least_of_whole_numbers_is_no_unit_of_rounding(low, high, tmp_path):
    random = np.random.default_rng(0)
    active = np.cumsum(random.random(4000) < 0.03) % 2 == 1
    level = np.rint(np.where(active, random.normal(*high, 4000), random.normal(*low, 4000)))
    level[random.random(4000) < 0.01] = 0
    rows = table(flight(length=4000), level=level)
    found = geoengine.states(
        rows, tmp_path / "s.gpkg", input_crs="local", observe="level:gamma", trim=False, report=False
    )
    assert found.summary["n_states"] > 1
    assert not found.summary["evidence"][1]["collapsed"]


def test_goats_get_lasting_states_and_the_same_when_they_are_named(real_data, tmp_path):
    chosen, named = (
        geoengine.states(real_data / "goats", tmp_path / "s.gpkg", observe="step,turn", report=False, **more)
        for more in ({}, {"state_names": "standing,grazing,walking"})
    )
    assert np.diag(chosen.summary["transition"]).min() > 0.5
    np.testing.assert_allclose(named.summary["transition"], chosen.summary["transition"], atol=0.01)
    assert chosen.summary["evidence"][3]["verdict"] != "better"
    assert not named.warnings
