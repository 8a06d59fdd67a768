import numpy as np
import shapely

from geoengine.association.budgets import by_distance, points_in_polygons
from geoengine.landscape import Shapes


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
