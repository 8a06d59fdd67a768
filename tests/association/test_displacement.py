import numpy as np
import pytest

from geoengine.arrays import run_index
from geoengine.association.displacement import PRODUCT, SPREAD, Pairing, draw_displacements
from geoengine.association.patches import gather_patches
from geoengine.association.strata import stratify
from geoengine.association.zones import DIRECTIONS, Zones
from geoengine.maps.grid import Grid

GRID = Grid(300.0, 3900.0, 50.0, 61, 70)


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
    known, at, edge, direction = (layer.reshape(GRID.shape) for layer in layers)

    def tiled(layer, sign=1):
        return np.block([[layer, sign * layer[:, ::-1]], [sign * layer[::-1], layer[::-1, ::-1]]])

    place = (patches.xy[:, 0] - GRID.west + 1j * (patches.xy[:, 1] - GRID.north)) / GRID.cell_size
    moved = place * np.exp(1j * turn) + 2 * east * GRID.columns - 2j * south * GRID.rows
    cell = (
        np.floor(-moved.imag).astype(int) % (2 * GRID.rows),
        np.floor(moved.real).astype(int) % (2 * GRID.columns),
    )
    row, column = np.floor(-place.imag).astype(int), np.floor(place.real).astype(int)
    covered = (row >= 0) & (row < GRID.rows) & (column >= 0) & (column < GRID.columns)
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
    sums = Pairing.of(patches, Zones.of(GRID, *layers)).displaced_sums(displacements)
    assert np.abs(sums).min() > 0
    for lane, displacement in enumerate(displacements):
        np.testing.assert_allclose(sums[..., lane], plain_sums(patches, layers, *displacement), rtol=1e-8)


def test_the_animals_add_up_to_the_landscape_as_it_lies(study):
    patches, layers = study
    pairing = Pairing.of(patches, Zones.of(GRID, *layers))
    sums = pairing.displaced_sums(draw_displacements(1, 0))[..., 0]
    np.testing.assert_allclose([part.sum(axis=0) for part in pairing.unit_sums()], sums[[PRODUCT, SPREAD]])


def test_patches_hold_all_the_time_of_their_fixes_and_no_stratum_effect(make_fixes, wander):
    fixes = make_fixes(wander(np.random.default_rng(2)), lambda xy: 1 + (xy[:, 1] > 2000))
    strata = stratify(fixes.xy, fixes.track, 200)
    patches = gather_patches(fixes, strata, 40, 200)
    assert patches.seconds.sum() == fixes.seconds[strata.stratum >= 0].sum()
    by_stratum = np.add.reduceat(patches.responses[:, :3], patches.place_offsets[patches.stratum_places[:-1]])
    np.testing.assert_allclose(by_stratum, 0, atol=1e-6)
