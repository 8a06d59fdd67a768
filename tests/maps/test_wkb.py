import numpy as np
import pytest
import shapely

from geoengine.store.vectors import lines, points


@pytest.mark.parametrize("seed", range(5))
def test_lines_are_the_bytes_that_shapely_writes(seed):
    rng = np.random.default_rng(seed)
    offsets = np.cumsum([0, *rng.integers(2, 9, 1 + 4 * seed)])
    xy = np.asfortranarray(rng.normal(size=(offsets[-1], 2)))
    owner = np.cumsum(rng.random(len(offsets) - 1) < 0.5)
    each = [shapely.LineString(part) for part in np.split(xy, offsets[1:-1])]
    assert lines(xy, offsets).to_pylist() == [line.wkb for line in each]
    whole = shapely.multilinestrings(each, indices=owner - owner[0])
    assert lines(xy, offsets, owner).to_pylist() == [line.wkb for line in whole]


def test_a_missing_position_has_no_point():
    assert points(np.array([[1.0, 2.0], [np.nan, np.nan]])).to_pylist() == [shapely.Point(1, 2).wkb, None]
