"""The estimator, on walks over fields that are known."""

from functools import partial

import numpy as np
import pytest
from scipy import ndimage

from geoengine.maps.cells import sum_cells
from geoengine.maps.estimates import estimate, smoothed, where_they_differ
from geoengine.maps.grid import Grid
from geoengine.maps.paths import Paths
from geoengine.maps.smoothing import pool, smoothing_weights, sum_around

GRID = Grid(0, 6000, 100, 60, 60)


def flat(xy):
    return np.zeros(len(xy))


def hills(xy):
    return np.sin(xy[:, 0] / 500) * np.cos(xy[:, 1] / 700)


def patch(xy):
    return 2.0 * (np.hypot(*(xy - (2000, 4000)).T) < 600)


def walks(seed, field, animals=20, each=2, fixes=400, habit=0.0, name="a"):
    """Return paths across the grid, values with noise that lasts about 5 cells, and each track's animal."""
    rng, count = np.random.default_rng(seed), animals * each
    heading = rng.uniform(0, 7, (count, 1)) + rng.normal(0, 0.1, (count, fixes)).cumsum(axis=1)
    xy = rng.uniform(0, 6000, (count, 1, 2)) + 40 * np.stack([np.cos(heading), np.sin(heading)], 2).cumsum(1)
    xy = np.abs(xy.reshape(-1, 2) % 12_000 - 6000)
    track, step = np.divmod(np.arange(count * fixes), fixes)
    noise = ndimage.gaussian_filter1d(rng.normal(size=len(xy)), 4)
    values = field(xy) + noise / noise.std() + rng.normal(0, habit, animals)[track // each]
    paths = Paths(np.arange(len(xy)), xy, 1e4 * track + 2.0 * step, track, step > 0)
    return paths, values[:, None], [f"{name}{track // each}" for track in range(count)]


def summed(*arguments, **more):
    return sum_cells(GRID, *walks(*arguments, **more))


def truth(field):
    return field(GRID.centres()).reshape(GRID.shape)


def scattered(seed):
    rng = np.random.default_rng(seed)
    cells = np.sort(rng.choice(3600, 200, replace=False))
    return cells, rng.normal(size=(200, 2))


@pytest.mark.parametrize("radius", [None, 0, 250, 3000])
def test_sums_around_cells_equal_a_scipy_convolution(radius):
    (cells, values), weights = scattered(0), smoothing_weights(radius, 100)
    expected = GRID.band(cells, values[:, 1], 0.0)
    for axis in (0, 1):
        expected = ndimage.convolve1d(expected, weights, axis, mode="constant")
    found = sum_around(GRID, cells, values, weights, np.arange(0, 3600, 7))[:, 1]
    np.testing.assert_allclose(found, expected.ravel()[::7] / weights.max() / weights.sum(), atol=1e-12)


@pytest.mark.parametrize("spacing", [1, 3, 9])
def test_pooling_is_nearly_a_gaussian_and_counts_a_straight_track_as_one_visit(spacing):
    cells, values = scattered(1)
    expected = ndimage.gaussian_filter(GRID.band(cells, values[:, 0], 0.0), 0.7 * spacing, mode="constant")
    assert (
        np.corrcoef(pool(GRID, cells, values, spacing, np.arange(3600))[:, 0], expected.ravel())[0, 1] > 0.98
    )
    line = np.arange(1800, 1860)
    assert pool(GRID, line, np.ones((60, 1)), spacing, line[30:31]) == pytest.approx(1, abs=0.1)


def test_the_estimate_is_about_as_near_the_truth_as_the_best_radius_in_hindsight():
    studies = [summed(seed, hills) for seed in range(4)]

    def error(make):
        return np.mean([np.nanmean((make(sums).values[0] - truth(hills)) ** 2) for sums in studies])

    paper, *others = (
        error(partial(smoothed, weights=smoothing_weights(radius, 100))) for radius in (None, 150, 300, 600)
    )
    assert error(estimate) < min(1.25 * min(others), paper / 3)


def test_the_skill_is_that_found_on_new_animals():
    claimed, found = [], []
    for seed in range(6):
        made, new = estimate(summed(seed, hills)), summed(100 + seed, hills, animals=50, each=1)
        seen, predicted = new.track_means[:, 0] / new.tracks, made.values[0].ravel()[new.cell]
        found.append(1 - np.nanmean((seen - predicted) ** 2) / seen.var())
        claimed.append(made.skill.r2[0])
        assert made.skill.is_shown[0]
        assert made.skill.held_out == "units"
    assert np.mean(found) - 0.05 < np.mean(claimed) < np.mean(found) + 0.01


@pytest.mark.parametrize(("animals", "each", "fixes"), [(20, 2, 400), (1, 1, 6000), (3, 4, 400)])
def test_without_a_pattern_the_map_is_flat_and_claims_no_skill(animals, each, fixes):
    made = [estimate(summed(seed, flat, animals, each, fixes)) for seed in range(20)]
    assert np.mean([one.skill.r2[0] for one in made]) < 0.002
    assert sum(one.skill.is_shown[0] for one in made) <= 1
    assert sum(np.nanstd(one.values[0]) > 1e-6 for one in made) <= 1


def test_one_animals_habits_are_no_pattern():
    made = [estimate(summed(seed, flat, animals=10, each=1, fixes=300, habit=2)) for seed in range(20)]
    assert sum(one.skill.is_shown[0] for one in made) <= 1


@pytest.mark.parametrize("animals", [1, 3, 12])
def test_behaviour_that_merely_lasts_is_no_skill(animals):
    """Each animal passes once, on a line of its own, and changes slowly."""
    track, step = np.divmod(np.arange(animals * 300), 300)
    xy = np.c_[10 + 19.0 * step + 20_000 * track, np.full(len(step), 50.0)]
    paths = Paths(np.arange(len(xy)), xy, 1.0 * step, track, step > 0)
    sums = sum_cells(
        Grid(0, 100, 100, 1, 2400),
        paths,
        np.sin(step / 90 + np.random.default_rng(0).uniform(0, 7, animals)[track])[:, None],
        "abcdefghijkl",
    )
    assert estimate(sums).skill.notes == ["no skill" if animals == 12 else "too few visits to test"]


def test_animals_with_ranges_of_their_own_are_held_out_by_time():
    paths, values, names = walks(0, hills, animals=9, each=8)
    apart = paths.xy + 7000 * np.column_stack(np.divmod(paths.track // 8, 3))
    paths = Paths(paths.fix, apart, paths.time, paths.track, paths.joined)
    skill = estimate(sum_cells(Grid(0, 21_000, 100, 210, 210), paths, values, names)).skill
    assert skill.held_out == "time"
    assert skill.is_shown[0]


@pytest.mark.parametrize("field", [hills, patch])
@pytest.mark.parametrize("animals", [10, 60])
def test_two_standard_errors_cover_the_truth_in_most_cells(field, animals):
    misses = []
    for seed in range(4):
        made = estimate(summed(seed, field, animals))
        off = np.abs(made.values[0] - truth(field)) / made.errors[0]
        misses.append(off[np.isfinite(off)])
    off = np.concatenate(misses)
    assert np.mean(off < 2) > 0.88
    assert np.median(off) > 0.3  # and are not idly wide


@pytest.mark.parametrize("many_rows", [10**6, 3000, 100])
def test_sums_of_partitions_give_the_same_map(monkeypatch, many_rows):
    monkeypatch.setattr("geoengine.maps.cells._MANY_ROWS", many_rows)
    paths, values, names = walks(0, hills)
    whole = estimate(sum_cells(GRID, paths, values, names))
    parts = [np.flatnonzero(paths.track % 3 == part) for part in range(3)]
    one, two, three = (sum_cells(GRID, paths, values[among], names, among) for among in parts)
    added = estimate(three + one + two)
    np.testing.assert_allclose(added.values[0], whole.values[0], atol=1e-6)
    np.testing.assert_allclose(added.errors[0], whole.errors[0], atol=1e-6)
    np.testing.assert_allclose(added.skill.r2, whole.skill.r2, atol=1e-7)


def test_the_map_does_not_depend_on_where_the_grid_starts_or_on_the_values_zero():
    paths, values, names = walks(0, hills)
    usual = estimate(sum_cells(GRID, paths, values, names))
    moved = estimate(sum_cells(GRID.widened(4), paths, values + 1000, names))
    np.testing.assert_allclose(moved.values[0][4:-4, 4:-4] - 1000, usual.values[0], atol=1e-3)


def with_a_den(hours):
    """One animal rests, with jitter over a cell's edge, where all others only pass."""
    paths, _, names = walks(0, flat)
    minutes = np.arange(60 * hours)
    den = np.column_stack([3050 + 0 * minutes, 3002 - 4.0 * (minutes % 9 == 0)])
    last = paths.track[-1]
    xy, time = np.r_[paths.xy, den], np.r_[paths.time, paths.time[-1] + 100 + 60 * minutes]
    track, joined = np.r_[paths.track, last + 0 * minutes], np.r_[paths.joined, minutes > 0]
    rests = (np.arange(len(xy)) >= len(paths)).astype(float)
    return sum_cells(GRID, Paths(np.arange(len(xy)), xy, time, track, joined), np.c_[rests, 1 - rests], names)


def test_a_den_is_mapped_as_rest_and_does_not_spread():
    made = estimate(with_a_den(13), are_shares=True)
    assert made.values[0][29, 30] > 0.99
    assert made.opacity()[29, 30] == 255
    assert np.sum(made.values[0] > 0.1) <= 2
    total = made.values[0] + made.values[1]
    np.testing.assert_allclose(total[np.isfinite(total)], 1, atol=1e-5)


def test_jitter_over_an_edge_is_one_visit():
    assert with_a_den(13).visits.sum() == summed(0, flat).visits.sum() + 2


def test_thin_evidence_fades_but_never_vanishes():
    few, many = (estimate(summed(0, hills, animals)) for animals in (2, 100))
    np.testing.assert_array_equal(few.opacity() > 0, np.isfinite(few.values[0]))
    assert np.median(few.opacity()[few.opacity() > 0]) < 110
    assert np.median(many.opacity()) == 255
    assert np.nanmedian(many.errors[0]) < np.nanmedian(few.errors[0])


@pytest.mark.parametrize(("many", "few", "habit"), [(30, 8, 0), (30, 8, 0.5), (3, 3, 0.5)])
def test_groups_that_are_alike_show_no_difference_however_unequal(many, few, habit):
    shown = [
        where_they_differ(
            summed(seed, hills, many, habit=habit), summed(50 + seed, hills, few, habit=habit, name="b")
        )[1]
        for seed in range(20)
    ]
    assert sum(signs.any() for signs in shown) <= 1


def test_a_difference_shows_where_it_is():
    cells, signs = where_they_differ(
        summed(0, lambda xy: hills(xy) + patch(xy), 30), summed(1, hills, 30, name="b")
    )
    distance = np.hypot(*(GRID.centres()[cells] - (2000, 4000)).T)
    assert np.mean(signs[distance < 500] == 1) > 0.8
    assert np.mean(signs[distance > 1200] != 0) < 0.01


def test_a_difference_in_level_shows_everywhere():
    _, signs = where_they_differ(summed(0, lambda xy: hills(xy) - 0.5), summed(1, hills, name="b"))
    assert np.mean(signs == -1) > 0.9
