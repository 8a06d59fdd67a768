import numpy as np
import pytest
import shapely

from geoengine.landscape import Shapes


def scattered(kind, rng, count=60):
    centres = rng.uniform(0, 1000, (count, 2))
    if kind == "points":
        return shapely.points(centres)
    lines = shapely.linestrings(centres[:, None] + rng.normal(0, 30, (count, 5, 2)).cumsum(axis=1))
    return (
        lines
        if kind == "lines"
        else shapely.difference(shapely.buffer(lines, 40, quad_segs=2), shapely.buffer(lines, 8, quad_segs=2))
    )


@pytest.mark.parametrize("kind", ["points", "lines", "polygons"])
@pytest.mark.parametrize("count", [1, 3, 60])
def test_nearest_agrees_with_shapely(kind, count):
    rng = np.random.default_rng(count)
    geometries = scattered(kind, rng, count)
    xy = np.vstack([500 + rng.normal(0, 12, (400, 2)).cumsum(axis=0), rng.uniform(-500, 1500, (200, 2))])
    distances = shapely.distance(shapely.points(xy)[:, None], geometries)
    nearest = Shapes(geometries).nearest(xy)
    np.testing.assert_allclose(nearest.distance, distances.min(axis=1), atol=1e-9)
    np.testing.assert_allclose(distances[np.arange(len(xy)), nearest.feature], nearest.distance, atol=1e-9)
    np.testing.assert_array_equal(nearest.inside, distances.min(axis=1) == 0)


@pytest.mark.parametrize("kind", ["points", "lines", "polygons"])
def test_amounts_agree_with_shapely(kind):
    rng = np.random.default_rng(0)
    geometries, xy = scattered(kind, rng), rng.uniform(0, 1000, (40, 2))
    discs = shapely.buffer(shapely.points(xy), 120, quad_segs=256)
    if kind == "polygons":
        expected = shapely.area(shapely.intersection(discs, shapely.union_all(geometries))) / shapely.area(
            discs
        )
    else:
        parts = shapely.intersection(discs[:, None], geometries)
        expected = (shapely.length(parts) if kind == "lines" else ~shapely.is_empty(parts)).sum(axis=1)
    np.testing.assert_allclose(Shapes(geometries).amount_within(xy, 120), expected, rtol=1e-3, atol=1e-4)


def test_cover_on_an_edge_and_at_a_corner():
    cover = Shapes([shapely.box(0, 0, 100, 100)]).amount_within(np.array([[0, 50], [100, 100], [50, 50]]), 10)
    np.testing.assert_allclose(cover, [0.5, 0.25, 1], atol=1e-5)


def test_odd_geometries_and_missing_points():
    bow_tie = shapely.Polygon([(0, 0), (10, 10), (10, 0), (0, 10)])
    mixed = shapely.GeometryCollection(
        [shapely.MultiPoint([(50, 0)]), shapely.LineString([(60, 0), (60, 0)])]
    )
    shapes = Shapes([None, shapely.Polygon(), bow_tie, mixed])
    xy = np.array([[1, 5], [np.nan, 0], [63, 4]])
    nearest = shapes.nearest(xy)
    assert nearest.feature.tolist() == [2, -1, 3]
    np.testing.assert_allclose(nearest.distance, [0, np.nan, 5])
    np.testing.assert_allclose(shapes.amount_within(xy, 20), [50 / (400 * np.pi), np.nan, 0], atol=1e-6)
    assert np.isnan(Shapes([]).nearest(xy).distance).all()


@pytest.mark.parametrize("kind", ["points", "lines", "polygons"])
@pytest.mark.parametrize("bands", [[0, 10, 25, 60], [30, 45, 100], [20]])
def test_a_search_by_bands_finds_the_band_that_shapely_does(kind, bands):
    rng = np.random.default_rng(3)
    geometries, xy = scattered(kind, rng, 12), (500 + rng.normal(0, 8, (8000, 2)).cumsum(axis=0)) % 1000
    distances = shapely.distance(shapely.points(xy)[:, None], geometries)
    exact, found = distances.min(axis=1), Shapes(geometries).nearest(xy, bands=np.array(bands, dtype=float))
    band = np.searchsorted(bands, exact, side="right")
    assert len(set(band)) >= len(bands)
    np.testing.assert_array_equal(np.searchsorted(bands, found.distance, side="right"), band)
    np.testing.assert_array_equal(found.inside, exact == 0)
    named = (band == 0) | found.inside
    np.testing.assert_allclose(distances[named, found.feature[named]], exact[named], atol=1e-9)
