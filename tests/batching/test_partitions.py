import json

import geopandas
import numpy as np
import pandas as pd
import pytest

import geoengine
from geoengine import OptionError
from geoengine.batching.workers import Workers
from geoengine.operations import analyse, partitions
from geoengine.options import OPERATIONS, parse_options
from geoengine.own_files import read_settings
from geoengine.progress import silent
from tests.batching.results import assert_same_rasters
from tests.made_up import flight, table


def in_partitions(tracks, out, **options):
    given = {"tracks": tracks, "out": out, "partition_size": 7000} | options
    return analyse.run(parse_options(OPERATIONS["analyse"], given), silent, Workers())


def layer(path, name):
    return geopandas.read_file(path, layer=name)


@pytest.fixture(scope="module")
def interleaved(sample, tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "flights.csv"
    pd.read_csv(sample / "flights.csv.gz").sample(frac=0.98, random_state=0).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("observe", ["entropy", "step,turn"])
def test_partitions_give_what_memory_gives(interleaved, tmp_path, observe):
    options = {"states": 2, "by": "site", "period": "day", "report": False, "observe": observe}
    whole = geoengine.analyse(interleaved, tmp_path / "whole", **options).summary
    parts = in_partitions(interleaved, tmp_path / "parts", **options).summary
    assert parts["partitions"] == 7
    assert_same_rasters(tmp_path / "parts", tmp_path / "whole", 1e-6)
    for key in (
        "rows",
        "cleaning",
        "tracks",
        "animals",
        "segments",
        "analysed_fixes",
        "skipped_tracks",
    ):
        assert parts[key] == whole[key]
    for key in ("states", "groups"):
        found, wanted = (
            pd.DataFrame(run[key]).filter(regex="group|fixes|share|seconds") for run in (parts, whole)
        )
        pd.testing.assert_frame_equal(found, wanted)
    pd.testing.assert_frame_equal(pd.DataFrame(parts["time_budgets"]), pd.DataFrame(whole["time_budgets"]))
    for name in ("fixes", "bouts", "transitions", "stops", "tracks"):
        found, wanted = (layer(tmp_path / run / "analysis.gpkg", name) for run in ("parts", "whole"))
        checks = [column for column in wanted if column.startswith("residual")]  # drawn at random at ties
        pd.testing.assert_frame_equal(found.drop(columns=checks), wanted.drop(columns=checks), atol=1e-9)
    assert [path.name for path in (tmp_path / "parts").glob(".*")] == [".geoengine.json"]


def test_a_model_from_a_sample_is_carried_to_that_of_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "SAMPLE_FIXES", 10_000)
    geoengine.simulate(tmp_path / "tracks.csv", count=120, length=1000)
    whole = geoengine.analyse(tmp_path / "tracks.csv", tmp_path / "whole", states=3, report=False).summary
    parts = in_partitions(
        tmp_path / "tracks.csv", tmp_path / "parts", states=3, partition_size=10_000, fixes_format="parquet"
    ).summary
    assert (parts["sampled_tracks"], parts["status"]) == (10, "converged")
    assert parts["entropy_fixes"] == whole["entropy_fixes"]
    report = (tmp_path / "parts/report.html").read_text(encoding="utf-8")
    for said in ("Shown are", "checks were made on", "were estimated from"):
        assert f"{said} a random sample of 10 of the 120 tracks" in report
    np.testing.assert_allclose(
        *([state["mean"] for state in run["states"]] for run in (parts, whole)), atol=1e-3
    )
    fixes = geopandas.read_parquet(tmp_path / "parts/fixes.parquet")
    wanted = layer(tmp_path / "whole/analysis.gpkg", "fixes")
    assert fixes.crs == wanted.crs
    np.testing.assert_array_equal(fixes.get_coordinates(), wanted.get_coordinates())
    assert np.mean(fixes.state.to_numpy() == wanted.state) > 0.999
    assert json.loads((tmp_path / "parts/model.json").read_text())["status"] == "converged"


def test_a_partition_with_nothing_to_analyse_is_skipped(tmp_path):
    still = table(np.full((5000, 2), 7.0), track="still")
    rows = pd.concat([table(flight(1, 5000)), still, table(flight(2, 5000), track="b")])
    summary = in_partitions(
        rows, tmp_path, input_crs="local", states=1, partition_size=5000, fixes_format="none"
    ).summary
    assert (summary["partitions"], list(summary["skipped_tracks"]), summary["input_rows"]) == (
        3,
        ["still"],
        15_000,
    )


def test_what_needs_all_tracks_at_once_is_refused(sample, tmp_path):
    with pytest.raises(OptionError, match="--per-track needs all tracks in memory"):
        in_partitions(sample / "flights.csv.gz", tmp_path, per_track=True)


def test_partitions_get_the_overlay_the_intervals_and_the_report(sample, tmp_path):
    options = {"landscape": f"{sample}/landscape.gpkg:woods", "permutations": 19, "states": 2, "max_terms": 2}
    whole = geoengine.analyse(sample / "flights.csv.gz", tmp_path / "whole", **options)
    parts = geoengine.analyse(sample / "flights.csv.gz", tmp_path / "parts", partition_size=20_000, **options)
    assert parts.summary["partitions"] > 1
    assert [path.name for path in parts.files] == [path.name for path in whole.files]
    for name in ("overlay.csv", "parameters.csv", "tables/states.csv", "tables/time_by_zone.csv"):
        pd.testing.assert_frame_equal(*(pd.read_csv(tmp_path / run / name) for run in ("parts", "whole")))
    assert "random sample" not in (tmp_path / "parts/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("distance", [40_000, 900_000])
def test_a_short_track_far_away_is_framed_or_left_out_as_in_memory(tmp_path, distance):
    rows = pd.concat(
        [table(flight(seed, 3000) / 10, track=f"near{seed}") for seed in range(100, 200)]
        + [table(flight(0, 200) / 10 + distance, track="far")]
    )
    options = {"input_crs": "local", "states": 1, "report": False, "fixes_format": "none", "observe": "step"}
    whole = geoengine.analyse(rows, tmp_path / "whole", **options)
    parts = in_partitions(rows, tmp_path / "parts", partition_size=500_000, **options)
    assert parts.summary["grid"] == whole.summary["grid"]
    left_out = [
        [each.split(".")[0] for each in run.warnings if "leave out" in each] for run in (parts, whole)
    ]
    assert left_out[0] == left_out[1]
    assert bool(left_out[0]) == (distance > 300_000)


def test_a_herd_stays_one_though_each_partition_holds_one_animal(tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "SAMPLE_FIXES", 3000)
    random, time = np.random.default_rng(0), pd.date_range("2024-05-01", periods=1000, freq="s")
    rows = pd.concat(
        table(flight(0, 1000) + random.normal(0, 10, 2), track=f"goat{number}").assign(time=time)
        for number in range(8)
    )
    summary = in_partitions(
        rows, tmp_path, input_crs="local", states=2, partition_size=1000, report=False
    ).summary
    assert (summary["partitions"], summary["sampled_tracks"]) == (8, 3)
    assert "the animals moved as one herd" in summary["intervals"]
    assert read_settings(tmp_path / "analysis.gpkg", "fixes")["one_herd"]


def test_the_grid_suits_a_site_that_the_sample_missed(tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "SAMPLE_FIXES", 1000)
    rows = pd.concat(
        table(flight(number, 1000) / 1e5 + [15.0 if number == 0 else -1.3, 52.0], track=f"bird{number}")
        for number in range(4)
    ).rename(columns={"x": "lon", "y": "lat"})
    options = {"states": 1, "report": False, "fixes_format": "none"}
    whole = geoengine.analyse(rows, tmp_path / "whole", **options).summary
    parts = in_partitions(rows, tmp_path / "parts", partition_size=1000, **options).summary
    assert parts["sampled_tracks"] == 1
    assert parts["coordinate_operation"]["name"] == whole["coordinate_operation"]["name"]
