import json
import os
import shutil
import subprocess
import sys

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely
from rasterio.features import geometry_mask

import geoengine
from geoengine import Cancelled, InputError, OptionError
from tests.made_up import seconds_of


@pytest.fixture(scope="module")
def analysis(sample, tmp_path_factory):
    out = tmp_path_factory.mktemp("analysis")
    geoengine.analyse(sample / "flights.csv.gz", out, report=False)
    return out


@pytest.fixture(scope="module")
def fixes(analysis):
    return geopandas.read_file(analysis / "analysis.gpkg", layer="fixes")


@pytest.fixture(scope="module")
def high_ground(sample, tmp_path_factory):
    """A raster of classes: 2 where the simulation makes birds meander."""
    path = tmp_path_factory.mktemp("layers") / "ground.tif"
    with (
        rasterio.open(sample / "elevation.tif") as source,
        rasterio.open(path, "w", **source.profile) as raster,
    ):
        raster.write(1 + (source.read(1) > 130).astype(source.dtypes[0]), 1)
    return path


@pytest.fixture(scope="module")
def overlaid(analysis, sample, high_ground, tmp_path_factory):
    out = tmp_path_factory.mktemp("overlay")
    geoengine.overlay(analysis, out, landscape=[sample / "landscape.gpkg", high_ground], report=False)
    return out


def overlay(analysis, out, landscape, **options):
    result = geoengine.overlay(analysis, out, landscape=landscape, report=False, permutations=39, **options)
    return result.summary.get("overlay"), result


def layer_file(path, geometries, crs=27700, **columns):
    geopandas.GeoDataFrame(columns, geometry=list(geometries), crs=crs).to_file(path)
    return path


def test_the_planted_associations_are_found_and_the_decoy_is_not(overlaid):
    tests = pd.read_csv(overlaid / "overlay.csv").fillna({"state": 0, "class": 0})
    found = tests[tests.p_adjusted <= 0.05]
    rising = set(
        found[found.effect > 0][["layer", "class", "test", "state"]].itertuples(index=False, name=None)
    )
    assert {("roads", 0, "state", 1), ("roads", 0, "alignment", 0), ("woods", 0, "state", 3)} <= rising
    assert ("ground", 2, "state", 2) in rising
    assert tests.query("layer == 'woods' and test == 'changes'").effect.item() > 0
    assert "ponds" in set(tests.layer) - set(found.layer)
    assert (tests.p_adjusted >= tests.p).all()
    assert ((tests.low < tests.effect) & (tests.effect < tests.high)).all()
    assert tests.resolution_m.between(450, 600).all()


def test_time_by_zone_equals_geopandas(overlaid, fixes, sample, high_ground):
    table = (
        pd.read_csv(overlaid / "tables/time_by_zone.csv")
        .fillna({"class": 0})
        .set_index(["layer", "class", "zone"])
    )
    fixes = fixes.assign(seconds=seconds_of(fixes))
    for name, on in (("roads", 50), ("woods", 1e-9)):
        distance = fixes.distance(geopandas.read_file(sample / "landscape.gpkg", layer=name).union_all())
        for zone, part in fixes.groupby(np.select([distance < on, distance < 250], ["on", "near"], "away")):
            row, measured = table.loc[name, 0, zone], part.dropna(subset="entropy")
            assert [row.seconds, row.seconds_state3, row.mean_entropy] == pytest.approx(
                [
                    part.seconds.sum(),
                    part.seconds @ part.p_state3,
                    np.average(measured.entropy, weights=measured.seconds),
                ],
                rel=1e-6,
            )
    with rasterio.open(high_ground) as raster:
        high = (
            raster.read(1)[rasterio.transform.rowcol(raster.transform, fixes.geometry.x, fixes.geometry.y)]
            == 2
        )
    assert table.loc["ground", 2, "on"].seconds == fixes.seconds[high].sum()


def test_each_feature_has_its_own_states(overlaid, fixes):
    fixes = fixes.assign(seconds=seconds_of(fixes), direct=seconds_of(fixes) * fixes.p_state1)
    for name, join in (
        ("woods", fixes.sjoin),
        ("roads", lambda other: fixes.sjoin_nearest(other, max_distance=250)),
    ):
        features = geopandas.read_file(overlaid / "overlay.gpkg", layer=f"features_{name}")
        groups = join(features[["geometry"]]).groupby("index_right")
        visited = features[features.seconds > 0]
        assert visited.seconds.to_dict() == pytest.approx(groups.seconds.sum().to_dict())
        assert visited.tracks.tolist() == groups.track.nunique().tolist()
        np.testing.assert_allclose(visited.share_state1, groups.direct.sum() / groups.seconds.sum())
        assert features.name.str.startswith("simulated").all()
        assert (features.state[features.seconds == 0] == 0).all()


def test_corridors_lie_along_the_roads(overlaid, sample):
    corridors = geopandas.read_file(overlaid / "overlay.gpkg", layer="corridors")
    roads = geopandas.read_file(sample / "landscape.gpkg", layer="roads").union_all()
    assert corridors.is_valid.all() and (corridors.tracks >= 3).all()
    assert corridors.intersection(roads.buffer(300)).area.sum() > 0.6 * corridors.area.sum() > 0


def test_analyse_and_states_give_the_same_tests_as_their_files(analysis, sample, tmp_path):
    tracks, roads = sample / "flights.csv.gz", f"{sample}/landscape.gpkg:roads"
    geoengine.analyse(tracks, tmp_path / "a", landscape=roads, permutations=39, report=False)
    geoengine.states(tracks, tmp_path / "s.gpkg", report=False)
    overlay(analysis, tmp_path / "b", roads)
    overlay(tmp_path / "s.gpkg", tmp_path / "c", roads)
    shuffled = geopandas.read_file(tmp_path / "s.gpkg", layer="fixes").sample(frac=1, random_state=0)
    marks = pyogrio.read_info(tmp_path / "s.gpkg", layer="fixes")["layer_metadata"]
    shuffled.to_file(tmp_path / "edited.gpkg", layer="fixes", layer_metadata=marks, index=False)
    overlay(tmp_path / "edited.gpkg", tmp_path / "d", roads)
    first, *others = (pd.read_csv(tmp_path / name / "overlay.csv") for name in "abcd")
    assert len(first) == 6
    for other in others:
        pd.testing.assert_frame_equal(first, other)


def test_classes_points_and_other_crss(analysis, sample, tmp_path):
    woods, ponds = (geopandas.read_file(sample / "landscape.gpkg", layer=name) for name in ("woods", "ponds"))
    cover = pd.concat([woods.assign(kind="wood"), ponds.assign(kind="pond")]).to_crs(4326)
    cover.assign(tracks="mine", fid=7).to_file(tmp_path / "cover.geojson")
    layer_file(tmp_path / "trees.gpkg", woods.centroid)
    layers = [tmp_path / "cover.geojson", tmp_path / "trees.gpkg"]
    summary, _ = overlay(analysis, tmp_path / "out", layers, class_field="kind")
    circling = {(row["layer"], row["class"]): row for row in summary["tests"] if row.get("state") == 3}
    assert circling["cover", "wood"]["effect"] > 0.5 > 0.2 > abs(circling["cover", "pond"]["effect"])
    assert circling["trees", ""]["where"] == "near" and circling["trees", ""]["effect"] > 0.3
    written = geopandas.read_file(tmp_path / "out/overlay.gpkg", layer="features_cover")
    assert written.crs == 27700 and set(written.input_tracks) == {"mine"}
    with pytest.raises(OptionError, match="cover:kind"):
        overlay(analysis, tmp_path / "out", layers, class_field="type")
    with pytest.raises(InputError, match="140 classes"):
        overlay(analysis, tmp_path / "out", layers, class_field="cover:name")


def test_a_layer_speaks_only_for_the_ground_that_it_covers(analysis, sample, fixes, tmp_path):
    woods = geopandas.read_file(sample / "landscape.gpkg", layer="woods")
    west = layer_file(tmp_path / "west.gpkg", woods.geometry[woods.centroid.x < 445_000])
    far = layer_file(tmp_path / "far.gpkg", woods.translate(0, 300_000))
    lone = layer_file(tmp_path / "lone.gpkg", woods.translate(0, 300_000)[:1])
    summary, result = overlay(analysis, tmp_path / "out", [west, far, lone])
    assert summary["coverage"]["far"] == 0 and 0.1 < summary["coverage"]["west"] < 0.7
    assert {row["layer"] for row in summary["tests"]} == {"west"}
    assert "Layer far covers 0%" in str(result) and "Not tested: lone" in str(result)
    with pytest.raises(InputError, match="covers the tracks"):
        overlay(analysis, tmp_path / "other", far)
    assert not (tmp_path / "other").exists()


def test_zonal_statistics_equal_rasterio(analysis, sample, tmp_path):
    boxes = [shapely.box(436_010, 200_010, 448_010, 220_010), shapely.Point(447_000, 209_000).buffer(2500)]
    zones = layer_file(tmp_path / "zones.gpkg", [*boxes, shapely.box(430_000, 190_000, 430_100, 190_100)])
    overlay(analysis / "states.tif", tmp_path, zones)
    table = pd.read_csv(tmp_path / "zonal.csv").set_index(["feature", "band"])
    layer = geopandas.read_file(tmp_path / "overlay.gpkg", layer="features_zones")
    with rasterio.open(analysis / "states.tif") as raster:
        for at, box in enumerate(boxes):
            values = raster.read(2)[geometry_mask([box], raster.shape, raster.transform, invert=True)]
            values = values[np.isfinite(values)].astype(float)
            expected = [len(values), values.mean(), values.min(), values.max(), values.sum()]
            assert table.loc[at + 1, raster.descriptions[1]].tolist()[1:] == pytest.approx(expected)
            assert layer[f"mean_{raster.descriptions[1]}"][at] == pytest.approx(values.mean())
    assert layer.cells[2] == 0
    overlay(analysis / "dominant_state.tif", tmp_path, zones)
    assert pd.read_csv(tmp_path / "zonal.csv").groupby("feature")["mean"].sum().tolist() == pytest.approx(
        [1, 1]
    )
    with pytest.raises(InputError, match="polygons"):
        overlay(analysis / "states.tif", tmp_path, f"{sample}/landscape.gpkg:roads")


def test_mistakes_name_their_remedy(analysis, sample, tmp_path):
    geoengine.entropy(sample / "flights.csv.gz", tmp_path / "entropy.gpkg")
    for source, message in (
        (tmp_path / "none", "does not exist"),
        (sample, "is not an analysis"),
        (sample / "landscape.gpkg", "is not an analysis"),
        (tmp_path / "entropy.gpkg", "no column state"),
    ):
        with pytest.raises(InputError, match=message):
            overlay(source, tmp_path / "out", sample / "landscape.gpkg")
    with pytest.raises(OptionError, match="Give between"):
        overlay(analysis, tmp_path / "out", sample / "landscape.gpkg", near=0.5)


def test_writing_into_the_analysis_keeps_it_and_cancelling_changes_nothing(analysis, sample, tmp_path):
    shutil.copytree(analysis, tmp_path, dirs_exist_ok=True)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def cancel(stage, done):
        if stage == "Displacing the landscape":
            raise Cancelled

    with pytest.raises(Cancelled):
        overlay(tmp_path, tmp_path, sample / "landscape.gpkg", progress=cancel)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    overlay(tmp_path, tmp_path, [])
    assert all(
        path.read_bytes() == content for path, content in before.items() if path.name != ".geoengine.json"
    )
    assert pyogrio.read_info(tmp_path / "overlay.gpkg", layer="corridors")["features"] > 0


def test_the_command_gives_the_same_on_one_thread_and_draws_nothing(
    analysis, overlaid, sample, high_ground, tmp_path
):
    script = (
        "import sys; from geoengine.cli import main\n"
        "try: main()\n"
        "finally: assert not {'matplotlib', 'jinja2', 'PIL'} & set(sys.modules)"
    )
    layers = ["--landscape", sample / "landscape.gpkg", "--landscape", high_ground]
    for arguments in (["overlay", analysis], ["analyse", sample / "flights.csv.gz"]):
        command = [
            sys.executable,
            "-c",
            script,
            *arguments,
            *layers,
            "--no-report",
            "--out",
            tmp_path / arguments[0],
        ]
        subprocess.run(command, check=True, env=os.environ | {"NUMBA_NUM_THREADS": "1"})
    assert (tmp_path / "overlay/overlay.csv").read_bytes() == (overlaid / "overlay.csv").read_bytes()
    assert json.loads((tmp_path / "analyse/summary.json").read_bytes())["overlay"]["permutations"] == 999


def test_the_deer_against_its_forest(real_data, tmp_path):
    options = {"observe": "step,turn", "states": 2, "input_crs": "EPSG:3035", "state_names": "rest,travel"}
    geoengine.states(real_data / "deer/deer.csv.gz", tmp_path / "deer.gpkg", report=False, **options)
    summary, _ = overlay(tmp_path / "deer.gpkg", tmp_path / "out", real_data / "deer/sh_forest.tif")
    assert {row["state_name"] or row["test"] for row in summary["tests"]} == {"rest", "travel", "changes"}
    assert summary["corridors"]["state"] == 2


@pytest.mark.parametrize(
    "crs", ["+proj=tmerc +lon_0=-2 +k=0.98 +datum=WGS84", "+proj=tmerc +axis=wsu +datum=WGS84"]
)
def test_an_analysis_stays_on_a_grid_that_was_asked_for_and_would_not_be_chosen(sample, tmp_path, crs):
    rows = pd.read_csv(sample / "flights.csv.gz").query("bird <= 'bird02'")
    geoengine.analyse(rows, tmp_path, crs=crs, states=2, report=False)
    summary, _ = overlay(tmp_path, tmp_path / "overlay", f"{sample}/landscape.gpkg:roads")
    assert summary["coverage"]["roads"] > 0.9
