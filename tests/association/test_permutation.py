import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from geoengine.arrays import run_index
from geoengine.association.patches import gather_patches, stratify
from geoengine.association.permutation import (
    DIRECTIONS,
    PRODUCT,
    SPREAD,
    Pairing,
    Zones,
    draw_displacements,
    permutation_p,
    permutation_test,
)
from geoengine.maps.grid import Grid

SMALL = Grid(300.0, 3900.0, 50.0, 61, 70)
GRID = Grid(-2000.0, 6000.0, 40.0, 200, 200)
EVERYWHERE = np.ones(200 * 200, dtype=bool)


@pytest.fixture(scope="module")
def study(make_fixes, wander):
    rng = np.random.default_rng(1)
    fixes = make_fixes(wander(rng), lambda xy: 1 + (np.sin(xy[:, 0] / 90) > 0), entropy=rng.random(4800))
    patches = gather_patches(fixes, stratify(fixes.xy, fixes.track, 200), 40, 200)
    known, at, edge = rng.random((3, 61 * 70)) < [[0.9], [0.3], [0.5]]
    direction = rng.integers(0, DIRECTIONS, 61 * 70) * np.pi / DIRECTIONS
    return patches, (known, at, edge, direction)


def plain_sums(patches, layers, turn, east, south):
    """Lays out the four mirror images in full, on the map's own axes, and regresses within each stratum."""
    known, at, edge, direction = (layer.reshape(SMALL.shape) for layer in layers)

    def tiled(layer, sign=1):
        return np.block([[layer, sign * layer[:, ::-1]], [sign * layer[::-1], layer[::-1, ::-1]]])

    place = (patches.xy[:, 0] - SMALL.west + 1j * (patches.xy[:, 1] - SMALL.north)) / SMALL.cell_size
    moved = place * np.exp(1j * turn) + 2 * east * SMALL.columns - 2j * south * SMALL.rows
    cell = (
        np.floor(-moved.imag).astype(int) % (2 * SMALL.rows),
        np.floor(moved.real).astype(int) % (2 * SMALL.columns),
    )
    row, column = np.floor(-place.imag).astype(int), np.floor(place.real).astype(int)
    covered = (row >= 0) & (row < SMALL.rows) & (column >= 0) & (column < SMALL.columns)
    used = covered & known[row * covered, column * covered] & (tiled(known * 1)[cell] > 0)
    stratum = run_index(patches.place_offsets[patches.stratum_places])

    def centred(zone):
        exposure = tiled(zone * 1.0)[cell] * used
        for members in (used & (stratum == one) for one in np.unique(stratum[used])):
            exposure[members] -= np.average(exposure[members], weights=patches.seconds[members])
        return exposure

    *measures, changes, cosine, sine = patches.responses.T
    along = ((cosine + 1j * sine) * np.exp(2j * (turn - tiled(direction, -1)[cell]))).real
    tests = [
        *((centred(at), one) for one in measures),
        (centred(edge), changes),
        (tiled(at * 1.0)[cell] * used, along),
    ]
    sums = []
    for exposure, response in tests:
        product = np.add.reduceat(exposure * response, patches.place_offsets[:-1])
        spread = np.add.reduceat(exposure**2 * patches.seconds, patches.place_offsets[:-1])
        sums.append([product.sum(), spread.sum(), product @ product, product @ spread, spread @ spread])
    return np.transpose(sums)


def test_the_kernels_equal_their_plain_twin(study):
    patches, layers = study
    displacements = draw_displacements(18, 3)
    sums = Pairing.of(patches, Zones.of(SMALL, *layers)).displaced_sums(displacements)
    assert np.abs(sums).min() > 0
    for lane, displacement in enumerate(displacements):
        np.testing.assert_allclose(sums[..., lane], plain_sums(patches, layers, *displacement), rtol=1e-8)


def test_the_animals_add_up_to_the_landscape_as_it_lies(study):
    patches, layers = study
    pairing = Pairing.of(patches, Zones.of(SMALL, *layers))
    sums = pairing.displaced_sums(draw_displacements(1, 0))[..., 0]
    np.testing.assert_allclose(
        [part.sum(axis=0) for part in pairing.unit_sums()[:2]], sums[[PRODUCT, SPREAD]]
    )


def test_patches_hold_all_the_time_of_their_fixes_and_no_stratum_effect(make_fixes, wander):
    fixes = make_fixes(wander(np.random.default_rng(2)), lambda xy: 1 + (xy[:, 1] > 2000))
    strata = stratify(fixes.xy, fixes.track, 200)
    patches = gather_patches(fixes, strata, 40, 200)
    assert patches.seconds.sum() == fixes.seconds[strata.stratum >= 0].sum()
    by_stratum = np.add.reduceat(patches.responses[:, :3], patches.place_offsets[patches.stratum_places[:-1]])
    np.testing.assert_allclose(by_stratum, 0, atol=1e-6)


def blotches(rng):
    return gaussian_filter(rng.normal(size=GRID.shape), 3, mode="wrap").ravel() > 0.03


def under(field, xy):
    column, row = GRID.cell_coordinates(xy).astype(int).clip(0, 199).T
    return field.reshape(GRID.shape)[row, column]


def run(fixes, *fields, direction=None, permutations=199, seed=0):
    patches = gather_patches(fixes, stratify(fixes.xy, fixes.track, 200), 40, 200)
    kinds = [Zones.of(GRID, EVERYWHERE, field, field, direction) for field in fields]
    return permutation_test(patches, kinds, permutations, seed)


def test_the_correction_equals_the_textbook_procedure():
    scores = np.abs(np.random.default_rng(0).normal(size=(200, 6))) * [1, 2, 3, 4, 5, 6]
    scores[0] = [3.5, 1, 8, 2, 11, 0.1]
    scaled = scores / np.sqrt(np.mean(scores**2, axis=0))
    expected, remaining, running = np.zeros(6), list(np.argsort(-scaled[0])), 0
    while remaining:
        running = max(running, np.mean(scaled[:, remaining].max(axis=1) >= scaled[0, remaining[0]]))
        expected[remaining.pop(0)] = running
    p, adjusted, _ = permutation_p(scores)
    np.testing.assert_allclose(p, np.mean(scores >= scores[0], axis=0))
    np.testing.assert_allclose(adjusted, expected)


def test_one_strong_finding_survives_a_hundred_tests():
    scores = np.abs(np.random.default_rng(0).normal(size=(1000, 100)))
    scores[0, 7] = 6
    assert permutation_p(scores)[1][7] == 0.001


def test_merely_meeting_a_rare_feature_is_no_finding():
    scores = np.abs(np.random.default_rng(0).normal(size=(1000, 2)))
    scores[30:, 0], scores[0], scores[:, 1] = np.nan, 0.7, np.nan
    p, adjusted, _ = permutation_p(scores)
    assert 0.2 < p[0] <= adjusted[0]
    assert np.isnan([p[1], adjusted[1]]).all()


def test_a_planted_effect_is_found_at_its_size(make_fixes, wander):
    rng = np.random.default_rng(0)
    woods, ponds = blotches(rng), blotches(rng)
    fixes = make_fixes(wander(rng, 30), lambda xy: 1 + (rng.random(len(xy)) < 0.2 + 0.4 * under(woods, xy)))
    found = run(fixes, woods, ponds)
    assert found.effect[0, :2] == pytest.approx([-0.4, 0.4], abs=0.07)
    assert found.low[0, 1] < found.effect[0, 1] < found.high[0, 1]
    assert found.p_adjusted[0, 1] == 0.005
    assert found.agreeing[0, 1] >= 27
    assert np.nanmin(found.p_adjusted[1]) > 0.05


def test_states_shared_along_routes_give_no_more_findings_than_chance(make_fixes, wander):
    """Five animals fly each route, in states set by the ground: a test that counted animals would fail here."""
    rng, any_found, covered = np.random.default_rng(5), [], []
    for seed in range(120):
        ground = blotches(rng)
        paths = [route + rng.normal(0, 15, 2) for route in wander(rng, 4) for _ in range(5)]
        fixes = make_fixes(paths, lambda xy, ground=ground: 1 + under(ground, xy))
        found = run(fixes, blotches(rng), blotches(rng), permutations=63, seed=seed)
        any_found.append(np.nanmin(found.p_adjusted) <= 0.05)
        covered += list((found.low[:, 0] < 0) & (found.high[:, 0] > 0))
    assert np.mean(any_found) <= 0.09
    assert 0.9 <= np.mean(covered) < 1


def homing(rng, sites, goal=(2000, 2000)):
    share = np.linspace(0, 1, 300)[:, None]
    bows = (np.sin(np.pi * share) * rng.normal(0, 250, 2) for _ in range(8 * len(sites)))
    return [site + share * np.subtract(goal, site) + next(bows) for site in sites for _ in range(8)]


def test_what_stands_at_the_release_sites_is_no_driver(make_fixes):
    sites = 2000 + 3000 * np.array([[np.cos(angle), np.sin(angle)] for angle in range(6)])

    def to_site(xy):
        return np.linalg.norm(xy[:, None] - sites, axis=2).min(axis=1)

    rng = np.random.default_rng(0)
    fixes = make_fixes(homing(rng, sites), lambda xy: 1 + (rng.random(len(xy)) < np.exp(-to_site(xy) / 700)))
    decoy = to_site(GRID.centres()) < 700
    inside = under(decoy, fixes.xy)
    assert fixes.state[inside].mean() - fixes.state[~inside].mean() > 0.4
    found = run(fixes, decoy)
    assert abs(found.effect[0, 1]) < 0.15
    assert np.nanmin(found.p_adjusted) > 0.05


def test_roads_that_merely_lead_home_are_not_followed(make_fixes):
    sites = 2000 + 3000 * np.array([[np.cos(angle), np.sin(angle)] for angle in range(6)])
    fixes = make_fixes(homing(np.random.default_rng(0), sites), lambda xy: np.ones(len(xy)))
    east, north = (GRID.centres() - 2000).T
    found = run(fixes, EVERYWHERE, direction=np.arctan2(north, east))
    assert abs(found.effect[0, -1]) < 0.03
    assert found.p[0, -1] > 0.05


def test_following_and_crossing_lines_have_opposite_signs(make_fixes):
    rng = np.random.default_rng(0)
    angle = 12 * gaussian_filter(rng.normal(size=GRID.shape), 6).ravel()
    xy = [rng.uniform(0, 4000, (40, 2))]
    for _ in range(200):
        xy.append(xy[-1] + 10 * np.column_stack([np.cos(under(angle, xy[-1])), np.sin(under(angle, xy[-1]))]))
    fixes = make_fixes(list(np.swapaxes(xy, 0, 1)), lambda xy: np.ones(len(xy)))
    along, across = (run(fixes, EVERYWHERE, direction=angle + turn) for turn in (0, np.pi / 2))
    assert along.effect[0, -1] == pytest.approx(-across.effect[0, -1], abs=1e-9)
    assert along.effect[0, -1] > 0.2
    assert along.p_adjusted[0, -1] <= 0.05
    assert np.isnan(along.p[0, :-1]).all()  # with one state there is nothing else to test


def test_only_animals_that_met_a_feature_can_agree(make_fixes, wander):
    paths = wander(np.random.default_rng(3))
    field = (np.sin(GRID.centres() / 150).prod(axis=1) > 0.2) & (GRID.centres()[:, 0] < 2200)
    fixes = make_fixes(paths, lambda xy: 1 + under(field, xy))
    patches = gather_patches(fixes, stratify(fixes.xy, fixes.track, 100, homing=False), 20, 100)
    found = permutation_test(patches, [Zones.of(GRID, EVERYWHERE, field, field)], 39, 0)
    met = sum(under(field, path).any() for path in paths)
    assert 2 < met < len(paths)
    assert (found.units[0, 1], found.agreeing[0, 1]) == (met, met)
