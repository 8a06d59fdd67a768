import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from pyproj import Transformer
from scipy import ndimage

import geoengine
from geoengine import OptionError
from geoengine.maps.cells import sum_cells
from geoengine.maps.estimates import smoothed
from geoengine.maps.grid import bounds_of, cover
from geoengine.maps.paths import Paths
from geoengine.maps.smoothing import smooth, smoothing_weights
from tests.made_up import cleaned, flight, table


def whole_paths(*tables):
    tracks = cleaned(*tables)
    return Paths.through(tracks, np.ones(len(tracks), dtype=bool))


@pytest.mark.parametrize("seed", range(4))
def test_time_in_each_cell_equals_that_from_cutting_the_path_with_shapely(seed):
    xy = flight(seed, 25)
    paths = whole_paths(table(xy))
    grid = cover(bounds_of(xy), 7.0)
    sums = sum_cells(grid, paths, np.ones((25, 1)), "a")
    boxes = shapely.box(*(grid.centres() - 3.5).T, *(grid.centres() + 3.5).T)
    steps = shapely.linestrings(np.stack([xy[:-1], xy[1:]], axis=1))
    expected = (shapely.length(shapely.intersection(boxes[:, None], steps)) / shapely.length(steps)).sum(
        axis=1
    )
    np.testing.assert_allclose(
        grid.band(sums.visited, sums.by_cell(sums.seconds), 0.0).ravel(), expected, atol=1e-5
    )


def test_a_track_has_one_vote_in_the_papers_map_and_counts_by_time_with_a_radius():
    short, long = flight(1, 11), flight(2, 491)
    paths = whole_paths(table(short + 20_000), table(long + 20_000, track="b"))
    sums = sum_cells(cover((0, 0, 50_000, 50_000), 100_000.0), paths, paths.track[:, None] * 10.0, "ab")
    assert sums.by_cell(sums.tracks) == pytest.approx([2])
    assert np.nanmax(smoothed(sums, np.ones(1), by_track=True).values[0]) == pytest.approx(5)
    assert np.nanmax(smoothed(sums, np.ones(1)).values[0]) == pytest.approx(9.8)


def test_the_papers_map_is_the_3_by_3_mean_of_the_mean_over_tracks(tmp_path):
    # Two tracks run side by side along one row of cells, at different speeds.
    rows = [
        table(np.c_[np.arange(5, 1000, step), np.full(1000 // step, 50.0)], track=str(step), v=0.0)
        for step in (10, 20)
    ]
    rows[1]["v"] = 8.0 * (np.abs(rows[1].x - 550) < 55)
    common = {"column": "v", "input_crs": "local", "cell_size": 100, "paper_map": True}
    geoengine.rasterise(pd.concat(rows), out=tmp_path / "v.tif", **common)
    with rasterio.open(tmp_path / "v.tif") as raster:
        found = [value for (value,) in raster.sample([(x, 50) for x in (250, 450, 550, 650)])]
    assert found == pytest.approx([0, 1, 2, 1], abs=0.06)


def test_no_path_is_drawn_across_a_gap():
    xy = np.c_[np.arange(400.0) * 15 + 1, np.ones(400)]
    paths = whole_paths(table(xy).drop(index=range(100, 300)))
    assert len(sum_cells(cover(bounds_of(xy), 150.0), paths, np.ones((200, 1)), "a").visited) == 20


@pytest.mark.parametrize("radius", [None, 0, 200, 900])
def test_smoothing_equals_a_normalised_scipy_convolution(radius):
    rng = np.random.default_rng(0)
    band = np.where(rng.random((30, 50)) < 0.05, rng.random((30, 50)), np.nan).astype(np.float32)
    weights = smoothing_weights(radius, 150)
    total, weight = (
        ndimage.convolve(field.astype(float), np.outer(weights, weights), mode="constant")
        for field in (np.nan_to_num(band), np.isfinite(band))
    )
    np.testing.assert_allclose(smooth(band, weights), total / np.where(weight > 0, weight, np.nan), rtol=1e-5)


@pytest.mark.parametrize("smoothing", [None, 400])
def test_a_constant_field_stays_constant_to_the_edge(tmp_path, smoothing):
    geoengine.rasterise(
        table(flight(), depth=7.5),
        column="depth",
        out=tmp_path / "a.tif",
        input_crs="local",
        smoothing=smoothing,
    )
    with rasterio.open(tmp_path / "a.tif") as raster:
        band = raster.read(1, masked=True)
        assert raster.descriptions == ("depth",)
    assert 0 < band.count() < band.size
    np.testing.assert_allclose(band.compressed(), 7.5, rtol=1e-6)


def test_a_known_fix_lands_in_the_cell_that_gdal_names(tmp_path):
    lon, lat = np.array([-1.31733, -1.25, -1.4]), np.array([51.78287, 51.8, 51.75])
    rows = pd.DataFrame(
        {"track": list("abc"), "time": "2024-01-01 10:00:00", "lon": lon, "lat": lat, "v": [1, 2, 3]}
    )
    geoengine.rasterise(rows, column="v", out=tmp_path / "v.tif", track="track", smoothing=0)
    with rasterio.open(tmp_path / "v.tif") as raster:
        band = raster.read(1)
        xy = zip(*Transformer.from_crs(4326, 27700, always_xy=True).transform(lon, lat), strict=True)
        assert [band[raster.index(x, y)] for x, y in xy] == [1, 2, 3]
        assert np.isfinite(band).sum() == 3
        assert (raster.crs.to_epsg(), raster.res) == (27700, (150, 150))
        assert all(edge % 150 == 0 for edge in raster.bounds)


def test_an_extent_crops_a_smoothed_map_without_changing_it(tmp_path):
    rows = table(np.c_[np.arange(400.0) * 15, np.arange(400.0) * 7], v=np.arange(400.0))
    common = {"column": "v", "input_crs": "local", "cell_size": 100, "smoothing": 150}
    geoengine.rasterise(rows, out=tmp_path / "all.tif", **common)
    geoengine.rasterise(rows, out=tmp_path / "part.tif", extent=(1000, 300, 3000, 1500), **common)
    with rasterio.open(tmp_path / "all.tif") as whole, rasterio.open(tmp_path / "part.tif") as part:
        assert tuple(part.bounds) == (1000, 300, 3000, 1500)
        np.testing.assert_allclose(part.read(1), whole.read(1, window=whole.window(*part.bounds)), rtol=1e-6)


@pytest.mark.parametrize(("size", "message"), [(0.01, "limit is 100,000,000"), (1e6, "whole study")])
def test_an_absurd_cell_size_is_refused_with_a_better_one(size, message):
    with pytest.raises(OptionError, match=f"{message}.*--cell-size 150"):
        cover((0, 0, 15_000, 9000), size)


def test_a_large_grid_gives_the_same_sums_up_to_a_limit(monkeypatch):
    xy = flight(0, 200)
    paths, values, small = whole_paths(table(xy)), np.ones((200, 3)), cover(bounds_of(xy), 8.0)
    usual, large = (sum_cells(grid, paths, values, "a") for grid in (small, small.widened(1500)))
    assert large.grid.is_large and not usual.grid.is_large
    np.testing.assert_allclose(large.integrals, usual.integrals, atol=1e-9)
    monkeypatch.setattr("geoengine.maps.cells.MOST_SUMS", usual.integrals.size - 1)
    with pytest.raises(OptionError, match="larger --cell-size"):
        sum_cells(large.grid, paths, values, "a")
