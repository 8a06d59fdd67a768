import json
import sqlite3

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from matplotlib.figure import Figure
from pyproj import Geod, Proj

import geoengine
from tests.space_use.wandering import DAY, HOUR, normal_area, table, wander

TIME = np.arange(900) * HOUR


def resident(seed, centre=(0, 0), time=TIME):
    return time, wander(np.random.default_rng(seed), time, 12 * HOUR, HOUR) + centre


def commuter(seed):
    """Forages in small steps around one of two patches, 6 km apart, and travels between them along a line."""
    random, xy, patch = np.random.default_rng(seed), [], 0
    for _ in range(24):
        here = np.array([6000.0 * patch, 0])
        xy += [here + wander(random, np.arange(30.0), 8, spread=120)]
        along = np.linspace(0, 6000 * (1 - 2 * patch), 10)[1:-1]
        xy += [here + np.column_stack([along, 0 * along]) + random.normal(0, 80, (8, 2))]
        patch = 1 - patch
    return np.arange(24 * 38) * HOUR + seed * 50 * DAY, np.concatenate(xy)


def box(west, south, east, north):
    place = Proj(proj="laea", lon_0=31, lat_0=-24, ellps="WGS84")
    corners = np.array(shapely.box(west, south, east, north).exterior.coords)
    return shapely.Polygon(np.column_stack(place(*corners.T, inverse=True)))


def whole(frame, level=0.95):
    return frame[frame.state.isna() & (frame.level == level) & frame.animal.notna()].set_index("animal")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranges")
    table({name: commuter(seed) for seed, name in enumerate(["Ada", "=Bo", "Cy/..", "Di"])}).to_csv(
        folder / "tracks.csv", index=False
    )
    farms = {"name": ["between", "unused"], "geometry": [box(1500, -900, 4500, 900), box(0, 8000, 900, 9000)]}
    geopandas.GeoDataFrame(farms, crs=4326).to_file(folder / "farm.gpkg")
    result = geoengine.ranges(
        folder / "tracks.csv",
        folder / "out",
        state_names=["forage", "travel"],
        landscape=folder / "farm.gpkg",
        class_field="name",
    )
    return folder, result


def test_the_tables_polygons_and_rasters_tell_of_the_same_ranges(study):
    out = study[0] / "out"
    areas = pd.read_csv(out / "ranges.csv")
    assert list(areas)[:6] == ["animal", "state", "level", "area_km2", "low", "high"]
    assert len(areas) == 5 * 3 * 2
    assert ((areas.low < areas.area_km2) & (areas.area_km2 < areas.high)).all()
    population = geopandas.read_file(out / "ranges.gpkg", layer="population")
    ground = [
        abs(Geod(ellps="WGS84").geometry_area_perimeter(each)[0]) for each in population.to_crs(4326).geometry
    ]
    assert population.area_km2.to_numpy() == pytest.approx(np.divide(ground, 1e6), rel=1e-3)
    with rasterio.open(out / "utilisation.tif") as raster:
        assert raster.descriptions == ("all states", "forage", "travel")
        shares, x, y = raster.read(), *raster.xy(*np.indices(raster.shape).reshape(2, -1))
    assert shares.sum(axis=(1, 2)) == pytest.approx(1, abs=1e-3)
    for row in population.fillna({"state": 0}).itertuples():
        inside = shapely.contains_xy(row.geometry, x, y)
        assert shares[int(row.state)].ravel()[inside].sum() == pytest.approx(row.level, abs=0.02)
    assert len(list((out / "animals").glob("*.tif"))) == 4
    assert "Use inside polygons" in (out / "report.html").read_text(encoding="utf-8")
    with sqlite3.connect(out / "ranges.gpkg") as file:
        styles = dict(file.execute("SELECT f_table_name, styleQML FROM layer_styles"))
    assert 'label="Ada"' in styles["ranges"]
    assert 'label="travel"' in styles["state_ranges"]


def test_each_state_has_its_own_ground(study):
    cores = geopandas.read_file(study[0] / "out/ranges.gpkg", layer="population").query("level == 0.5")
    middle = box(2990, -10, 3010, 10)
    assert cores.to_crs(4326).set_index("state_name").contains(middle)[["forage", "travel"]].tolist() == [
        False,
        True,
    ]


def test_use_inside_a_polygon_is_the_time_on_the_paths_there(study):
    use = pd.read_csv(study[0] / "out/use_in_polygons.csv").query("animal.isna()")
    use = use.set_index(["polygons", "state_name"])
    crossing = use.loc["farm: between"]
    assert crossing.hours["all states"] == pytest.approx(4 * 24 * 4.5, rel=0.03)
    assert crossing.share["travel"] == pytest.approx(0.5, abs=0.03)
    assert crossing.share["forage"] < 0.005
    assert crossing.low["travel"] < crossing.share["travel"] < crossing.high["travel"]
    assert crossing.animals["travel"] == 4
    assert use.loc["farm: unused", "all states"][["share", "animals", "low"]].tolist() == [0, 0, 0]


def test_an_analysis_lends_its_states_and_shows_their_use(study):
    folder = study[0]
    geoengine.analyse(
        folder / "tracks.csv", folder / "analysis", state_names=["forage", "travel"], report=False
    )
    again = geoengine.estimate_ranges(folder / "analysis")
    assert again.names == ("forage", "travel")
    first = pd.read_csv(folder / "out/ranges.csv")
    assert again.table.area_km2.to_numpy() == pytest.approx(first.area_km2.to_numpy(), rel=0.02)
    with rasterio.open(folder / "analysis/use.tif") as raster:
        use = np.nan_to_num(raster.read())
    assert use.sum(axis=(1, 2)) == pytest.approx(1, abs=1e-3)
    third = use.shape[2] // 3
    forage, travel = use[:, :, third:-third].sum(axis=(1, 2))
    assert forage < 0.02 < 0.3 < travel


def test_the_result_of_the_library_has_tables_a_plot_and_files(study, tmp_path):
    fit = geoengine.fit_behaviour(study[0] / "tracks.csv", states=3)
    ranges = geoengine.estimate_ranges(fit, range_level=90)
    assert repr(ranges).startswith("Ranges(4 animals, 4 resident, 3 states)")
    assert set(ranges.table.level) == {0.5, 0.9}
    assert ranges.models.resident.all()
    assert (
        ranges.representativeness.query("state.isna() and sample_size == 3").representativeness.min() > 0.85
    )
    assert len(ranges.to_geodataframe()) == len(ranges.plot(Figure().subplots()).patches) == 8
    assert {"ranges.csv", "ranges.gpkg", "utilisation.tif"} <= {path.name for path in ranges.save(tmp_path)}
    with pytest.raises(geoengine.InputError, match="state 7"):
        ranges.plot(state=7)


def test_a_batch_runs_ranges_and_then_skips_them(study):
    path = study[0] / "study.toml"
    path.write_text("""tracks = "tracks.csv"
        operation = "ranges"
        landscape = "farm.gpkg"
        report = false
        states = 1
        sweep.range_level = [80, 90]""")
    assert geoengine.batch(path).summary["done"] == 2
    assert set(pd.read_csv(study[0] / "study_results/study1/range_level=80/ranges.csv").level) == {0.5, 0.8}
    assert geoengine.batch(path).summary["skipped"] == 2
    path.write_text('tracks = "tracks.csv"\noperation = "sample"')
    with pytest.raises(geoengine.OptionError, match=r"one of analyse, .*ranges"):
        geoengine.batch(path)


def test_a_migrant_is_named_and_gets_the_ground_that_it_used():
    time, xy = resident(2)
    journey = np.outer(np.clip((time - 15 * DAY) / (3 * DAY), 0, 1), [0, 200_000])
    ranges = geoengine.estimate_ranges(table({"Stay": resident(1), "Go": (time, xy + journey)}), states=1)
    areas = whole(ranges.table)
    assert areas.estimate.to_dict() == {"Stay": "home range", "Go": "ground used"}
    assert np.isnan(areas.low["Go"])
    assert areas.ground_used_km2["Go"] < 20 * areas.area_km2["Stay"]
    for rows in (ranges.table, ranges.to_geodataframe()):
        assert set(rows.dropna(subset=["animal", "area_km2"]).animal) == {"Stay"}
        assert set(rows.dropna(subset="ground_used_km2").animal) == {"Go"}
    assert any("Not resident" in warning and "Go" in warning for warning in ranges.warnings)
    assert any("need 3 that are independent" in warning for warning in ranges.warnings)


def test_time_counts_and_not_fixes():
    """The tag takes six times as many fixes while the animal is in the east of its range."""
    time, xy = resident(3, time=np.arange(20_000) * 600.0)
    kept = (xy[:, 0] > 0) | (np.arange(len(time)) % 6 == 0)
    centres = [
        geoengine.estimate_ranges(table({"A": path}), states=1).to_geodataframe().centroid.x.iloc[-1]
        for path in ((time, xy), (time[kept], xy[kept]))
    ]
    assert xy[kept, 0].mean() - xy[:, 0].mean() > 450
    assert abs(centres[1] - centres[0]) < 100


def test_rest_in_a_silence_is_time_at_its_place(tmp_path):
    """The animal is out for 8 hours a day, and its tag is silent for the 16 in its den."""
    random, turn = np.random.default_rng(4), np.linspace(0, np.pi, 49)
    time = (np.arange(30)[:, None] * DAY + np.arange(49) * 600).ravel()
    loops = [
        np.outer(np.sin(turn), random.normal(0, 1500, 2)) + np.outer(np.sin(2 * turn), [300, 300])
        for _ in range(30)
    ]
    geopandas.GeoDataFrame(geometry=[box(-40, -40, 40, 40)], crs=4326).to_file(tmp_path / "den.gpkg")
    tracks = table({"A": (time, np.concatenate(loops) + random.normal(0, 5, (len(time), 2)))})
    ranges = geoengine.estimate_ranges(tracks, tmp_path / "den.gpkg", states=1, find_colony=False)
    assert ranges.use_in_polygons.share[0] == pytest.approx(2 / 3, abs=0.03)


def test_time_at_a_colony_is_no_part_of_a_range(tmp_path):
    """Each day, every bird flies a loop of 6 hours from one nest site. Half of the loops go east."""
    random, paths = np.random.default_rng(5), {}
    for bird in "ABCDEF":
        time, xy = np.arange(8 * 144) * 600.0, random.normal(0, 8, (8 * 144, 2))
        for day in range(8):
            start, turn = 144 * day + random.integers(20, 90), np.linspace(0, np.pi, 37)
            east = random.uniform(30_000, 50_000) * (-1) ** day * np.sin(turn)
            xy[start : start + 37] += np.column_stack([east, random.uniform(5e3, 2e4) * np.sin(2 * turn)])
        paths[bird] = time, xy
    geopandas.GeoDataFrame(geometry=[box(10_000, -1e5, 1e5, 1e5)], crs=4326).to_file(tmp_path / "east.gpkg")
    ranges = geoengine.estimate_ranges(table(paths), tmp_path / "east.gpkg", states=1)
    use = ranges.use_in_polygons.iloc[0]
    assert (use.trips, use.of_trips, use.animals) == (24, 48, 6)
    assert use.of_hours == pytest.approx(48 * 6, rel=0.06)
    assert use.share == pytest.approx(0.43, abs=0.03)


def test_areas_are_those_on_the_ground_however_the_grid_stretches_them():
    near, far = table({"Near": resident(6)}, 0, 70), table({"Far": resident(6)}, 0, -20)
    areas = whole(geoengine.estimate_ranges(pd.concat([near, far]), states=1).table).area_km2
    assert areas["Near"] == pytest.approx(areas["Far"], rel=0.01)
    assert areas["Near"] == pytest.approx(normal_area(0.95) / 1e6, rel=0.3)


def test_too_few_fixes_and_one_animal_get_a_message(tmp_path):
    few = resident(7, time=TIME[:12])
    with pytest.raises(geoengine.AnalysisError, match="Brief, has fewer than 20 fixes"):
        geoengine.ranges(table({"Brief": few}), tmp_path / "none")
    assert not (tmp_path / "none").exists()
    result = geoengine.ranges(table({"Brief": few, "Long": resident(8)}), tmp_path, states=1)
    assert "No range (has fewer than 20 fixes): Brief." in result.warnings
    assert any("One animal is no population" in warning for warning in result.warnings)
    assert set(pd.read_csv(tmp_path / "ranges.csv").animal) == {"Long"}
    assert not (tmp_path / "representativeness.csv").exists()


def test_a_field_that_no_polygon_layer_has_is_refused(study):
    with pytest.raises(geoengine.OptionError, match="owner"):
        geoengine.estimate_ranges(study[0] / "tracks.csv", study[0] / "farm.gpkg", class_field="owner")


def test_tags_that_sleep_in_the_den_do_not_swell_a_range(real_data):
    areas = whole(geoengine.estimate_ranges(real_data / "fishers/fishers.csv.gz", states=1).table)
    assert (areas.estimate == "home range").all()
    assert (areas.area_km2 < 1.8 * areas.kernel_km2).all()


def test_the_buffalo_agree_with_ctmm(real_data):
    reference = real_data.parent / "reference/ctmm_home_ranges/reference.json"
    if not reference.exists():
        pytest.skip("ctmm's values are not beside the real data")
    ranges = geoengine.estimate_ranges(real_data / "buffalo/buffalo.csv.gz", states=1)
    areas, models = whole(ranges.table).area_km2, ranges.models.set_index("animal")
    for name, theirs in json.loads(reference.read_text(encoding="utf-8"))["animals"].items():
        assert areas[name] == pytest.approx(theirs["akde_km2"]["95"]["est"], rel=0.1)
        for scale in ("position", "velocity"):
            limits = theirs["selected"]["CI_SI_units"][f"τ[{scale}] (seconds)"]
            assert limits["low"] < 3600 * models[f"{scale}_time_h"][name] < limits["high"]
