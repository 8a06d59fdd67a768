import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from geoengine.hmm.gaussian import Gaussian, GaussianPosterior, GaussianPrior

MEANS = np.array([[1.0, -20.0, 300.0], [2.0, 10.0, 100.0]])
SDS = np.array([1.0, 10.0, 100.0])
COVARIANCES = np.array([np.eye(3) + 0.8, 2 * np.eye(3) - 0.5]) * np.outer(SDS, SDS)


def log_terms(part, values):
    out = np.zeros((len(part.parameters), len(values)))
    part.add_log_density(part.features(values), out)
    return out


def test_missing_variables_are_marginalised():
    rng = np.random.default_rng(0)
    values = rng.multivariate_normal(MEANS[0], COVARIANCES[0], 64)
    values[rng.random(values.shape) < 0.4] = np.nan
    terms = log_terms(Gaussian.of((0, 1, 2), MEANS, COVARIANCES), values)
    for row, term in zip(values, terms.T, strict=True):
        seen = ~np.isnan(row)
        expected = [
            stats.multivariate_normal.logpdf(row[seen], mean[seen], covariance[seen][:, seen])
            if seen.any()
            else 0
            for mean, covariance in zip(MEANS, COVARIANCES, strict=True)
        ]
        np.testing.assert_allclose(term, expected, atol=1e-10)


def test_estimates_are_unbiased_when_high_values_of_one_variable_hide_another():
    rng = np.random.default_rng(1)
    values = rng.multivariate_normal(MEANS[0], COVARIANCES[0], 32_000)
    values[values[:, 0] > 1, 1] = np.nan
    part = Gaussian.of((0, 1, 2), MEANS[1:], COVARIANCES[1:])
    features = part.features(values)
    for _ in range(80):
        part = part.updated(part.statistics(features, np.ones((1, len(values)))))
    np.testing.assert_allclose(part.means / SDS, MEANS[:1] / SDS, atol=0.05)
    np.testing.assert_allclose(part.covariances, COVARIANCES[:1], rtol=0.1)


@pytest.fixture
def posterior():
    """A posterior after 16 values, the values, and draws from it: means and precisions."""
    rng = np.random.default_rng(2)
    prior = GaussianPrior(
        np.array([[0.5, 0.0]]), np.array([[[1, 0.2], [0.2, 2]]]), np.array([3.0]), np.eye(2)[None] / 2
    )
    part = GaussianPosterior.at_prior((0, 1), np.zeros(2), np.ones(2), prior)
    values = rng.multivariate_normal([1, -1], [[1, 0.6], [0.6, 1]], 16)
    for _ in range(50):
        part = part.updated(part.statistics(part.features(values), np.ones((1, 16))))
    mean, degrees, uncertainty, covariance = part._unpacked
    normal = stats.multivariate_normal(mean[0], uncertainty.matrix[0])
    wishart = stats.wishart(degrees[0], np.linalg.inv(covariance.matrix[0] * degrees[0]))
    means, precisions = normal.rvs(4000, rng), wishart.rvs(4000, rng)
    log_ratio = normal.logpdf(means) + wishart.logpdf(precisions.T)
    log_ratio -= stats.multivariate_normal.logpdf(
        means, prior.mean[0], np.linalg.inv(prior.mean_precision[0])
    )
    log_ratio -= stats.wishart.logpdf(precisions.T, 3, 2 * np.eye(2))
    shift = values - means[:, None]
    squares = np.einsum("sti,sij,stj->st", shift, precisions, shift)
    log_density = (np.linalg.slogdet(precisions / (2 * np.pi))[1][:, None] - squares) / 2
    return part, values, log_ratio, log_density


def test_expected_terms_and_divergence_equal_their_monte_carlo_estimates(posterior):
    part, values, log_ratio, log_density = posterior
    assert part.penalty() == pytest.approx(log_ratio.mean(), abs=0.1)
    np.testing.assert_allclose(log_terms(part, values)[0], log_density.mean(axis=0), rtol=0.02)


def test_the_free_energy_bounds_the_evidence_closely(posterior):
    part, values, log_ratio, log_density = posterior
    evidence = logsumexp(log_density.sum(axis=1) - log_ratio) - np.log(len(log_ratio))
    assert 0 < evidence - (log_terms(part, values).sum() - part.penalty()) < 0.4


def test_the_update_reaches_a_minimum_of_the_free_energy(posterior):
    part, values, _, _ = posterior
    best = part.penalty() - log_terms(part, values).sum()
    for nudge in 1e-3 * np.vstack([np.eye(part.parameters.size), -np.eye(part.parameters.size)]):
        nudged = part.at(part.parameters + nudge)
        assert nudged.penalty() - log_terms(nudged, values).sum() > best
