from dataclasses import replace

import numpy as np
import shapely

from geoengine.association.budgets import by_distance, corridor_support, find_corridors, points_in_polygons
from geoengine.landscape import Shapes
from geoengine.maps.cells import sum_cells
from geoengine.maps.estimates import estimate
from geoengine.maps.grid import Grid
from geoengine.tracks.tracks import Units


def test_time_on_near_and_away_can_be_checked_on_paper(make_fixes):
    fixes = make_fixes([np.column_stack([np.arange(8), np.zeros(8)])], lambda xy: [1, 1, 2, 2, 2, 1, 2, 2])
    distance = np.array([-5, 0, 19, 20, 99, 100, np.inf, np.nan])
    bands, zones = by_distance(fixes, distance, 100, areal=True)
    assert zones.state_seconds.tolist() == [[0.5, 0], [1, 3], [1, 1], [0, 0.5]]
    assert zones.changes.tolist() == [0, 1, 2, 0]
    assert bands.state_seconds.sum() == 6.5
    _, zones = by_distance(fixes, np.abs(distance), 100, areal=False)
    assert zones.columns()["seconds"].tolist() == [2.5, 2, 2, 0.5]


def test_a_point_counts_in_every_polygon_that_holds_it():
    rng = np.random.default_rng(0)
    xy = rng.uniform(0, 100, (3000, 2))
    discs = shapely.buffer(shapely.points(rng.uniform(0, 100, (40, 2))), rng.uniform(1, 20, 40))
    polygons = shapely.difference(discs, shapely.box(40, 40, 45, 45))
    nearest = Shapes(polygons).nearest(xy)
    found = points_in_polygons(xy, polygons, np.where(nearest.inside, nearest.feature, -1))
    expected = shapely.STRtree(polygons).query(shapely.points(xy), predicate="within")
    assert expected.shape[1] > 1.3 * nearest.inside.sum()
    assert sorted(zip(*found, strict=True)) == sorted(zip(*expected, strict=True))


def test_a_corridor_needs_many_tracks_and_the_direct_state(make_fixes):
    def route(north):
        return np.column_stack([np.arange(5, 2000, 10), np.full(200, north)])

    paths = [route(250)] * 5 + [route(750)] * 2
    # State 2 has the lower entropy, and holds in the west.
    entropy = np.where(np.concatenate(paths)[:, 0] < 1200, 0.2, 1.5)
    fixes = make_fixes(paths, lambda xy: 1 + (xy[:, 0] < 1200), entropy=entropy)
    sums = sum_cells(Grid(0, 1000, 100, 10, 20), fixes.paths, fixes.probabilities, "abcdefg")
    likeliest = estimate(sums, are_shares=True).likeliest()
    found = find_corridors(fixes, sums, likeliest, 3)
    assert len(found.polygons) == 1
    assert found.polygons[0].equals(shapely.box(0, 200, 1200, 300))
    assert np.count_nonzero(found.of_fix == 0) == 5 * 120
    assert len(find_corridors(fixes, sums, likeliest, 2).polygons) == 2
    assert len(find_corridors(fixes, sums, likeliest, 6).polygons) == 0


def test_one_passage_of_the_largest_group_is_too_few_tracks(make_fixes):
    fixes = make_fixes([np.zeros((2, 2))] * 12, lambda xy: np.ones(len(xy)))
    assert (
        corridor_support(fixes),
        corridor_support(replace(fixes, units=Units(np.zeros(12, dtype=int), "herd"))),
    ) == (
        3,
        13,
    )
    two_trips_each = replace(
        fixes.identities, animal_of_track=np.arange(12) // 2, group_of_track=np.repeat([0, 1], [8, 4])
    )
    assert (
        corridor_support(
            replace(fixes, identities=two_trips_each, units=Units(two_trips_each.group_of_track, "group"))
        )
        == 5
    )
