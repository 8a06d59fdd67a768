import numpy as np
import pytest
import shapely
from scipy.optimize import minimize_scalar

from geoengine.utilisation import movement
from geoengine.utilisation.estimators import (
    Bridges,
    Dependence,
    autocorrelated_density,
    convex_polygons,
    reference_density,
)
from geoengine.utilisation.movement import fit_movement, why_not_resident
from geoengine.utilisation.population import Resampling, pool, share_interval, shares_inside
from geoengine.utilisation.surfaces import contours
from tests.space_use.wandering import DAY, HOUR, even, normal_area, wander


def area(surfaces, level=0.95):
    return contours(surfaces, [level])[0].area


def correlation(lags, slow, quick):
    if slow == 0:
        return 1.0 * (lags == 0)
    if quick == 0:
        return np.exp(-lags / slow)
    if quick == slow:
        return (1 + lags / slow) * np.exp(-lags / slow)
    return (slow * np.exp(-lags / slow) - quick * np.exp(-lags / quick)) / (slow - quick)


@pytest.mark.parametrize(
    "scales", [(0, 0, 0), (50, 0, 0), (50, 4, 0), (9, 9, 0), (50, 4, 0.01), (50, 0, 0.2)]
)
def test_the_filter_gives_the_likelihood_of_the_full_normal_distribution(scales):
    random = np.random.default_rng(0)
    time = np.cumsum(random.uniform(0.5, 9, 60))
    xy = wander(random, time, 40, 3) @ [[1, 0.4], [0, 2]]
    matrix = correlation(np.abs(time - time[:, None]), *scales[:2]) + scales[2] * np.eye(60)
    inverse = np.linalg.inv(matrix)
    mean = inverse.sum(axis=0) @ xy / inverse.sum()
    covariance = (xy - mean).T @ inverse @ (xy - mean) / 60
    cost = np.linalg.slogdet(2 * np.pi * np.kron(matrix, covariance))[1] / 2 + 60
    found = movement._profiles(np.diff(time, prepend=-np.inf), xy, np.array([scales], dtype=float), False)[0]
    expected = [cost, np.log(inverse.sum()), *mean, *covariance.ravel()[[0, 1, 3]]]
    assert np.delete(found, 1) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("slow", "quick", "stretch", "name"),
    [
        (1, 0, 1, "IID"),
        (DAY, 0, 1, "OU"),
        (DAY, 0, 3, "OU anisotropic"),
        (2 * DAY, HOUR, 2, "OUF anisotropic"),
    ],
)
def test_the_model_that_made_irregular_fixes_is_usually_chosen(slow, quick, stretch, name):
    random, names = np.random.default_rng(1), []
    for _ in range(7):
        time = np.cumsum(random.choice([0.5, 1, 1, 2, 11], 700)) * HOUR
        model = fit_movement(time, wander(random, time, slow, quick) * [1, stretch])
        names.append(model.name)
        if model.name == name != "IID":
            assert (model.position_time, model.velocity_time) == pytest.approx((slow, quick), rel=0.5)
    assert names.count(name) >= 4


def test_position_error_at_one_fix_a_second_is_not_taken_for_movement():
    random, time = np.random.default_rng(2), np.arange(30_000.0)
    model = fit_movement(time, wander(random, time, 1000, 60, 100) + random.normal(0, 4, (len(time), 2)))
    assert model.position_error == pytest.approx(4, rel=0.1)
    assert (model.position_time, model.velocity_time) == pytest.approx((1000, 60), rel=0.4)
    assert 15 < model.area_dof < 50


def test_the_bandwidth_is_that_of_a_sum_over_all_pairs():
    random = np.random.default_rng(3)
    time = np.cumsum(random.choice([1, 2, 700], 400, p=[0.6, 0.39, 0.01])) * HOUR
    model, weights = fit_movement(time, wander(random, time, DAY, HOUR)), random.dirichlet(np.ones(400))
    pairs = correlation(np.abs(time - time[:, None]), model.position_time, model.velocity_time)
    best = minimize_scalar(
        lambda v: weights @ (0.5 / (1 - pairs + v)) @ weights - 2 / (2 + v), bounds=(0.01, 3)
    )
    dependence = Dependence.of(time, weights, model)
    assert (dependence.bandwidth(), dependence.mean) == pytest.approx(
        (best.x, weights @ pairs @ weights), rel=0.01
    )


def test_areas_from_sixteen_crossings_are_near_the_truth_and_their_intervals_cover_it():
    random, time = np.random.default_rng(4), np.arange(400) * HOUR
    ratios, covered, plain = [], [], []
    for _ in range(150):
        xy = wander(random, time, 25 * HOUR, HOUR)
        estimate = autocorrelated_density(time, xy, even(400), fit_movement(time, xy))
        ratios.append([area([estimate.surface], level) / normal_area(level) for level in (0.5, 0.95)])
        covered.append([low < 1 < high for low, high in np.outer(ratios[-1], estimate.interval())])
        plain.append(area([reference_density(xy, even(400)).surface]) / normal_area(0.95))
    assert np.median(ratios, axis=0) == pytest.approx(1, abs=0.2)
    assert np.mean(covered, axis=0).min() >= 0.85
    assert np.median(plain) < np.median(ratios, axis=0)[1]


def test_the_plain_estimators_agree_with_their_definitions():
    random = np.random.default_rng(5)
    xy = random.normal(0, 1000, (500, 2)) * [1, 2]
    estimate, places = reference_density(xy, even(500)), random.normal(0, 700, (20, 2))
    width = np.sqrt(xy.var(axis=0).mean()) * 500 ** (-1 / 6)
    kernels = np.exp(-((places[:, None] - xy) ** 2).sum(axis=2) / (2 * width**2)) / (2 * np.pi * width**2)
    assert estimate.surface.at(places) == pytest.approx(kernels.mean(axis=1), rel=0.02)
    nearest = xy[np.argsort(np.hypot(*(xy - xy.mean(axis=0)).T))[:451]]
    assert convex_polygons(xy, even(500), [0.901])[0].area == pytest.approx(
        shapely.MultiPoint(nearest).convex_hull.area
    )


def test_a_part_of_the_time_gets_a_range_of_its_own_size():
    random, time = np.random.default_rng(6), np.arange(4000) * HOUR
    xy = wander(random, time, 10 * HOUR)
    east = 1.0 * (np.hypot(*(xy - [1000, 0]).T) < 400)
    part = autocorrelated_density(time, xy, even(4000), fit_movement(time, xy), east / east.sum())
    outline = contours([part.surface], [0.95])[0]
    assert outline.area == pytest.approx(np.pi * 400**2, rel=0.3)
    assert outline.centroid.distance(shapely.Point(1000, 0)) < 60


@pytest.mark.parametrize(
    ("shift", "reason"),
    [
        (lambda day: 0 * day, None),
        (lambda day: 20_000 * (day % 1 < 0.5), None),  # commutes
        (lambda day: 300_000 * np.clip((day - 100) / 8, 0, 1), "separate"),
        (lambda day: 300_000 * np.clip(8 * np.sin(day / 30), -1, 1), "separate"),  # there and back, twice
        (lambda day: 60 * day, "steadily"),
    ],
)
def test_migrants_and_drifters_are_not_resident(shift, reason):
    time = np.arange(2200) * 4 * HOUR
    xy = wander(np.random.default_rng(7), time, DAY) + np.outer(shift(time / DAY), [0.6, 0.8])
    found = why_not_resident(time, xy, even(len(time)), fit_movement(time, xy))
    assert found is None if reason is None else reason in found


def test_bridges_hold_the_path_between_the_fixes():
    random = np.random.default_rng(8)
    path = np.cumsum(random.normal([6, 0], 10, (6001, 2)), axis=0)
    xy, joined = path[::30], np.arange(201) > 0
    bridges = Bridges.of(np.arange(201.0), xy, joined, 0.0)
    outline = contours([bridges.density(1.0 * joined, 1.0 * joined[::-1], np.zeros(201)).surface], [0.95])[0]
    assert shapely.contains_xy(outline, *path.T).mean() > 0.92
    assert outline.area < 400 * np.ptp(path[:, 0])


def normal_surface(random, centre, spread=1000.0):
    return reference_density(random.normal(centre, spread, (300, 2)), even(300)).surface


def test_pooling_keeps_small_ranges_that_lie_far_apart():
    one, other = (normal_surface(np.random.default_rng(9), centre, 100) for centre in (0, 3e6))
    parts = pool([one, other], np.ones(2))
    assert area(parts) == pytest.approx(2 * area([one]), rel=0.03)
    assert [part.shares.sum() for part in pool([one, other], np.array([3.0, 1.0]))] in (
        pytest.approx([0.75, 0.25], rel=1e-3),
        pytest.approx([0.25, 0.75], rel=1e-3),
    )


@pytest.mark.parametrize(("scatter", "low", "high"), [(0, 0.92, 0.96), (3000, 0.4, 0.9), (1e6, 0, 0.01)])
def test_resampling_tells_shared_ground_from_territories(scatter, low, high):
    random = np.random.default_rng(10)
    surfaces = [normal_surface(random, random.normal(0, scatter, 2)) for _ in range(8)]
    resampling = Resampling.of(surfaces, np.ones(8), np.arange(8), pool(surfaces, np.ones(8)))
    sizes, shares = resampling.inclusion([0.95])
    assert sizes[-1] == 7
    assert low <= shares[-1, 0] <= high
    left_out = np.log([area(pool(surfaces[:k] + surfaces[k + 1 :], np.ones(7))) for k in range(8)])
    expected = 2.365 * np.sqrt(7 * left_out.var())
    assert np.log(resampling.area_interval([0.95])[0, 1]) == pytest.approx(expected, rel=0.15, abs=0.02)


def test_intervals_of_a_share_cover_it_where_most_animals_never_enter():
    random = np.random.default_rng(11)
    draws = (random.random((400, 15)) < 0.3) * random.beta(1, 4, (400, 15))
    limits = np.array([share_interval(inside, np.ones(15)) for inside in draws])
    assert np.mean((limits[:, 0] <= 0.06) & (limits[:, 1] >= 0.06)) > 0.9
    assert share_interval(np.zeros(10), np.ones(10)) == pytest.approx((0, 1 - 0.025**0.1))
    assert np.isnan(share_interval(np.ones(2), np.ones(2))).all()


def test_a_step_counts_for_the_part_of_it_that_is_inside():
    ring = shapely.box(0, 0, 10, 10).difference(shapely.box(4, 4, 6, 6))
    start = np.array([[-5, 5], [1, 1], [2, 2], [5, 5], [20, 20], [8, 1]], dtype=float)
    end = np.array([[15, 5], [2, 1], [2, 2], [5, 5], [30, 20], [16, 1]], dtype=float)
    assert shares_inside(ring, start, end) == pytest.approx([0.4, 1, 1, 0, 0, 0.25])
