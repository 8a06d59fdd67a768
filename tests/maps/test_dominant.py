import geopandas
import numpy as np
import pandas as pd
import rasterio

import geoengine
from geoengine.maps.canvas import Canvas
from geoengine.maps.cells import sum_cells
from geoengine.maps.dominant import dominant_state
from geoengine.maps.grid import Grid
from geoengine.maps.paths import Paths


def test_the_collars_are_mapped_where_they_truly_rested_foraged_and_travelled(sample, tmp_path):
    geoengine.analyse(sample / "collars.csv.gz", tmp_path, report=False)
    fixes = geopandas.read_file(tmp_path / "analysis.gpkg", layer="fixes")
    woods = geopandas.read_file(sample / "landscape.gpkg", layer="woods").union_all()
    with rasterio.open(tmp_path / "dominant_state.tif") as raster:
        band = raster.read(1)
        at_fixes = band[rasterio.transform.rowcol(raster.transform, fixes.geometry.x, fixes.geometry.y)]
        cells = geopandas.GeoSeries.from_xy(*rasterio.transform.xy(raster.transform, *np.nonzero(band)))
    # A step of travel starts where the animal last dwelt, so only the slow states can be judged at their fixes.
    found = pd.Series(at_fixes == fixes.true_state.astype(int)).groupby(fixes.true_state.astype(int)).mean()
    assert found[1] > 0.7 and found[2] > 0.7
    state, in_wood = band[band > 0], cells.within(woods).to_numpy()
    assert np.mean(state[in_wood] == 2) > 0.75
    assert np.mean(state[~in_wood] == 3) > np.mean(state[~in_wood] == 2)


def test_time_outweighs_passages_but_a_den_keeps_to_its_cell():
    """Ten animals pass along a row of cells, in 100 s each. One stays for 50 minutes, and one for a day."""
    x = np.tile(np.repeat(np.arange(50, 2000, 100.0), 2), 10)
    seconds, track = np.tile([0.01, 100], 200), np.repeat(np.arange(10), 40)
    seconds[10], seconds[70] = 3000, 86_400
    is_slow, joined = seconds > 100, np.diff(track, prepend=-1) == 0
    paths = Paths(np.arange(400), np.c_[x, 0 * x + 150], seconds.cumsum() - seconds, track, joined, 1.0)
    canvas = Canvas(Grid(0, 300, 100, 3, 20), np.array([1.0, 2, 1]), None)
    sums = sum_cells(canvas.grid.widened(1), paths, np.c_[is_slow, ~is_slow] * 1.0, "abcdefghij")
    state, opacity, _ = dominant_state(canvas, sums, canvas.estimate(sums, are_shares=True))
    assert np.flatnonzero(state[1] == 1).tolist() == [5, 15]
    assert opacity[1, 15] == 255 > opacity[0, 10] > 0
