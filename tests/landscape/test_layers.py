import struct

import geopandas
import numpy as np
import pyarrow as pa
import pyogrio
import pytest
import rasterio
import shapely
from pyproj import CRS, Transformer

from geoengine import InputError
from geoengine.landscape import layer_covariates, open_layers
from geoengine.tracks.projection import Projection
from geoengine.transforms import WGS84, choose_transform

GRID = Projection(CRS.from_epsg(32630))
ORIGIN = np.array([500_000.0, 5_700_000.0])
STUDY = (*ORIGIN, *(ORIGIN + 1000))


def write_raster(path, cells, crs=32630, west=ORIGIN[0], north=ORIGIN[1] + 1000, size=10, **profile):
    shape = {"height": cells.shape[0], "width": cells.shape[1], "count": 1, "dtype": cells.dtype}
    transform = rasterio.Affine(size, 0, west, 0, -size, north)
    with rasterio.open(
        path, "w", crs=crs and f"EPSG:{crs}", transform=transform, **shape, **profile
    ) as raster:
        raster.write(cells, 1)
    return path


def write_layer(path, layer, geometries, crs=32630):
    placed = shapely.transform(np.array(geometries), lambda xy: xy + ORIGIN)
    geopandas.GeoDataFrame(geometry=placed, crs=32630).to_crs(crs).to_file(path, layer=layer)
    return path


def measure(arguments, offsets, heading=None, **options):
    layers = open_layers(arguments, GRID, STUDY, **options)
    return {
        each.name: each for each in layer_covariates(layers, ORIGIN + offsets, GRID, 100, heading=heading)
    }


def test_heights_and_slope_from_a_raster_in_degrees_that_counts_longitude_from_0(tmp_path):
    lon, lat = np.meshgrid(-3.05 + (np.arange(1100) + 0.5) * 1e-4, 51.5 - (np.arange(700) + 0.5) * 1e-4)
    x, y = Transformer.from_crs(4326, 32630, always_xy=True).transform(lon, lat)
    heights = 0.3 * (x - ORIGIN[0]) + 0.4 * (y - ORIGIN[1])
    offsets = np.random.default_rng(0).uniform(-1000, 1000, (500, 2))
    found = measure([write_raster(tmp_path / "dem.tif", heights, 4326, 356.95, 51.5, 1e-4)], offsets)
    np.testing.assert_allclose(found["dem"].values, offsets @ [0.3, 0.4], atol=0.01)
    np.testing.assert_allclose(found["dem_slope"].values, np.degrees(np.arctan(0.5)), atol=0.01)


def test_nodata_and_the_world_outside_give_no_value_and_do_not_leak(tmp_path):
    cells = np.full((100, 100), 7.5, dtype="float32")
    cells[:, 50:] = -9999
    path = write_raster(tmp_path / "rain.tif", cells, nodata=-9999)
    found = measure([path], np.array([[499, 500], [501, 500], [1, 1], [-1, 500], [np.nan, 0]]))
    np.testing.assert_array_equal(found["rain"].values, [7.5, np.nan, 7.5, np.nan, np.nan])


def test_classes_are_recognised_and_never_blended(tmp_path):
    path = write_raster(tmp_path / "cover.tif", np.tile(np.repeat(np.uint8([10, 40]), 50), (100, 1)))
    offsets = np.array([[499, 500], [501, 500]])
    classes = measure([path], offsets)["cover"]
    assert (classes.levels, classes.values.tolist()) == (("10", "40"), [0, 1])
    assert measure([path], offsets, continuous=["cover"])["cover"].values == pytest.approx([22, 28])


def test_many_classes_are_told_from_a_rounded_quantity(tmp_path):
    patches = np.random.default_rng(0).integers(1, 40, (20, 20)).repeat(5, 0).repeat(5, 1).astype("uint8")
    ramp = np.tile(np.arange(100, dtype="uint8") // 3, (100, 1))
    paths = [write_raster(tmp_path / f"{name}.tif", cells) for name, cells in (("a", patches), ("b", ramp))]
    assert [layer.categorical for layer in open_layers(paths, GRID, STUDY)] == [True, False]


@pytest.mark.parametrize("crs", [32630, 4326, 3857])
def test_vector_covariates_in_any_crs(tmp_path, crs):
    write_layer(tmp_path / "map.gpkg", "road", [shapely.LineString([(-2000, 0), (2000, 0)])], crs)
    path = write_layer(tmp_path / "map.gpkg", "wood", [shapely.box(0, 500, 1000, 1000)], crs)
    found = measure([path], np.array([[500, 60], [500, 750]]), np.radians([180, -60]))
    expected = {
        "road_distance": [60, 750],
        "road_angle": [0, 60],
        "road_length": [160, 0],
        "wood_distance": [440, 0],
        "wood_inside": [0, 1],
        "wood_cover": [0, 1],
    }
    assert list(found) == list(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name].values, values, atol=0.7, err_msg=name)
    assert {each.source for each in measure([f"{path}:wood"], np.zeros((1, 2))).values()} == {"wood"}


def test_a_survey_ends_at_its_extent_unless_it_is_complete(tmp_path):
    path = write_layer(
        tmp_path / "map.gpkg", "trees", shapely.points(np.mgrid[:501:50, :501:50].reshape(2, -1).T)
    )
    offsets = np.array([[260, 250], [900, 250]])
    for name in ("trees_distance", "trees_count"):
        assert np.isnan(measure([path], offsets)[name].values).tolist() == [False, True]
    assert measure([path], offsets, complete=True)["trees_distance"].values.tolist() == [10, 400]


def test_a_layer_from_elsewhere_gives_no_values(tmp_path):
    path = write_layer(tmp_path / "far.gpkg", "far", [shapely.box(0, 900_000, 10, 900_010)])
    assert all(np.isnan(each.values).all() for each in measure([path], np.zeros((2, 2))).values())


def test_names_are_kept_apart(tmp_path):
    paths = [write_layer(tmp_path / f"{name}.gpkg", "nests", [shapely.Point(0, 0)]) for name in "ab"]
    assert [layer.name for layer in open_layers([*paths, paths[0]], GRID, STUDY)] == ["nests", "nests_2"]


def test_mistakes_are_named(tmp_path):
    path = write_layer(tmp_path / "map.gpkg", "road", [shapely.Point(0, 0)])
    (tmp_path / "broken.tif").write_bytes(b"II*\0 cut short")
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    for argument, message in {
        tmp_path / "none.tif": "does not exist",
        f"{path}:rode": "no layer 'rode'. It has road",
        tmp_path / "broken.tif": "broken.tif cannot be read",
        tmp_path / "table.csv": "without geometries",
        write_raster(tmp_path / "bare.tif", np.ones((2, 2)), crs=None): "does not say which CRS",
    }.items():
        with pytest.raises(InputError, match=message):
            open_layers([argument], GRID, STUDY)
    with pytest.raises(InputError, match="tracks are in local metres"):
        open_layers([path], Projection(), STUDY)


def test_arcs_are_measured_as_the_curves_that_they_are(tmp_path):
    x, y = ORIGIN
    ring = struct.pack("<BII6d", 1, 8, 3, x, y, x + 200, y, x, y)  # a CircularString: a whole circle
    pond = pa.table({"depth": [2], "geom": [struct.pack("<BII", 1, 10, 1) + ring]})
    pyogrio.write_arrow(
        pond, tmp_path / "pond.gpkg", geometry_name="geom", geometry_type="Unknown", crs="EPSG:32630"
    )
    found = measure([tmp_path / "pond.gpkg"], np.array([[100, 50], [100, 300]]))
    np.testing.assert_allclose(found["pond_distance"].values, [0, 200], atol=0.5)


def test_a_layer_of_unknown_datum_is_warned_of(tmp_path):
    crs = {"vague": "+proj=tmerc +lon_0=-4 +ellps=intl", "named": 23030}
    paths = [write_layer(tmp_path / f"{name}.gpkg", name, [shapely.Point(0, 0)], crs[name]) for name in crs]
    vague, named = (layer.placement.warnings for layer in open_layers(paths, GRID, STUDY))
    assert "No datum shift is known" in vague[0]
    assert not named


def test_metres_in_a_geojson_that_names_no_crs_are_refused(tmp_path):
    (path := tmp_path / "nest.geojson").write_text(shapely.to_geojson(shapely.Point(ORIGIN)))
    with pytest.raises(InputError, match="are not degrees"):
        open_layers([path], GRID, STUDY)


@pytest.mark.parametrize("crs", [4326, 3857])
def test_features_right_beside_the_antimeridian_are_read(tmp_path, crs):
    rocks = geopandas.GeoDataFrame(geometry=shapely.points([179.9999, -179.9999], 52), crs=4326)
    rocks.to_crs(crs).to_file(tmp_path / "rocks.gpkg")
    transform = choose_transform(WGS84, CRS(32660))
    study = tuple(transform.apply([179.9, -179.95], [51.9, 52.1]).ravel())
    [layer] = open_layers([tmp_path / "rocks.gpkg"], Projection(CRS(32660), transform, transform), study)
    assert len(layer.geometries) == 2


@pytest.mark.parametrize("nodata", [-9999, -32768, np.finfo("float32").min])
def test_usual_codes_for_nodata_need_not_be_declared(tmp_path, nodata):
    cells = np.full((100, 100), 7.5, dtype="float32")
    cells[:, 50:] = nodata
    found = measure([write_raster(tmp_path / "rain.tif", cells)], np.array([[499, 500], [501, 500]]))
    np.testing.assert_array_equal(found["rain"].values, [7.5, np.nan])


def test_slopes_that_face_north_are_not_blended_into_south(tmp_path):
    path = write_raster(tmp_path / "aspect.tif", np.tile([359.5, 0.5], (100, 50)))
    assert measure([path], np.array([[9, 500], [11, 500]]))["aspect"].values.tolist() == [359.5, 0.5]


def test_the_missing_part_of_a_shapefile_is_named(tmp_path):
    path = write_layer(tmp_path / "nest.shp", "nest", [shapely.Point(0, 0)])
    path.with_suffix(".shx").unlink()
    with pytest.raises(InputError, match=r"nest\.shx"):
        open_layers([path], GRID, STUDY)
