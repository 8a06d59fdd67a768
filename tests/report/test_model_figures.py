import numpy as np
import pytest

import geoengine
from geoengine.behaviour.diagnostics import Distribution, ResidualCheck
from geoengine.plot.drawing import as_image, house_style
from geoengine.report.state_figures import fitted_figure, long_run_figure, residual_figure
from tests.operations.test_state_models import WALKING, walkers

NAMES = ["_resting", r"$\broken$"]


@pytest.fixture(scope="module")
def summary(tmp_path_factory):
    out = tmp_path_factory.mktemp("figures") / "a.gpkg"
    return geoengine.states(walkers(), out, states=2, transition_covariate="soil,noise", **WALKING).summary


def drawn(figure):
    with house_style():
        as_image(figure)
    return figure


def test_the_states_add_up_to_the_histogram(summary):
    figure = drawn(fitted_figure([Distribution(**each) for each in summary["distributions"]], NAMES))
    for axes, entry in zip(figure.axes, summary["distributions"], strict=True):
        np.testing.assert_allclose(axes.lines[-1].get_ydata(), entry["observed"], atol=0.012)
    assert len(figure.legends[0].texts) == 3


def test_residuals_of_a_good_fit_follow_the_line(summary):
    expected, observed = (
        drawn(residual_figure([ResidualCheck(**each) for each in summary["residuals"]]))
        .axes[0]
        .lines[1]
        .get_data()
    )
    assert np.abs(expected - observed)[np.abs(expected) < 2].max() < 0.15


def test_classes_are_labelled_and_quantities_get_bands(summary):
    soil, noise = drawn(long_run_figure(summary["long_run_curves"], NAMES)).axes
    assert [label.get_text() for label in soil.get_xticklabels()] == ["chalk", "peat"]
    assert len(noise.collections) == 2
