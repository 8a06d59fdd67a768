"""Maps as `analyse` and `rasterise` write them."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import rasterio

import geoengine
from tests.made_up import flight, table


def read(path):
    with rasterio.open(path) as raster:
        return raster.read()


def legend(path):
    style = ElementTree.parse(path.with_suffix(".qml")).find("pipe")
    return " ".join(node.get("suffix") or node.get("label") or "" for node in style.iter())


def folded(xy, side):
    return np.abs(xy % (2 * side) - side)


@pytest.fixture(scope="module")
def aimless(tmp_path_factory):
    """Flights whose behaviour has nothing to do with place, in two groups that are alike."""
    starts = np.random.default_rng(0).uniform(0, 6000, (24, 2))
    rows = pd.concat(
        table(flight(seed, 900, behaviours=2) + starts[seed], track=f"t{seed}", half="ab"[seed % 2])
        for seed in range(24)
    )
    out = tmp_path_factory.mktemp("aimless")
    return out, geoengine.analyse(
        rows, out, input_crs="local", states=2, by="half", compare="a", report=False
    )


def test_a_map_without_skill_is_flat_and_says_so(aimless):
    out, result = aimless
    assert set(result.summary["map_skill"]) == {"entropy", "state1", "state2"}
    assert max(result.summary["map_skill"].values()) < 0.02
    assert "(no skill)" in str(result)
    assert np.nanstd(read(out / "entropy.tif")) < 1e-5
    for name in ("entropy.tif", "states.tif", "dominant_state.tif", "groups/half=a/states.tif"):
        assert "no skill" in legend(out / name)


def test_groups_that_are_alike_have_an_empty_difference(aimless):
    difference = aimless[0] / "differences/half=b_minus_half=a/entropy.tif"
    assert np.isnan(read(difference)).all()
    assert "no difference holds" in legend(difference)


def test_a_difference_is_written_where_the_groups_differ(tmp_path):
    """Both groups cross the same ground, and one of them winds in the east."""
    rng, tables = np.random.default_rng(0), []
    for number in range(20):
        winds = (np.arange(600) >= 300) & (number % 2 == 1)
        heading = rng.normal(0, np.where(winds, 0.5, 0.03))
        xy = 15 * np.c_[np.cos(heading), np.sin(heading)].cumsum(axis=0) + (0, rng.uniform(0, 600))
        tables.append(table(xy, 1e4 * number + np.arange(600), track=f"t{number}", half="ab"[number % 2]))
    common = {"input_crs": "local", "observe": "entropy", "states": 2, "report": False}
    geoengine.analyse(pd.concat(tables), tmp_path, by="half", compare="a", **common)
    (difference,) = read(tmp_path / "differences/half=b_minus_half=a/entropy.tif")
    (one,), (other,) = (read(tmp_path / f"groups/half={half}/entropy.tif") for half in "ba")
    holds, shared = np.isfinite(difference), np.isfinite(one - other)
    np.testing.assert_array_equal(difference[holds], (one - other)[holds])
    assert holds[:, 36:].sum() > 0.9 * shared[:, 36:].sum()
    assert holds[:, :24].sum() < 0.1 * shared[:, :24].sum()


def test_the_mask_fades_thin_evidence_and_leaves_the_bands_alone(aimless):
    out, _ = aimless
    with rasterio.open(out / "states.tif") as raster:
        bands, opacity = raster.read(masked=True), raster.read_masks(1)
    np.testing.assert_array_equal(bands.mask, np.isnan(bands.data))
    np.testing.assert_allclose(bands.sum(axis=0).compressed(), 1, atol=1e-5)
    (support,) = read(out / "support.tif")
    assert np.median(opacity[support == 1]) < 160 < np.median(opacity[support >= 4])
    assert ElementTree.parse(out / "states.qml").find("pipe/rasterrenderer").get("alphaBand") == "3"
    errors = read(out / "uncertainty.tif")
    np.testing.assert_array_equal(errors > 0, ~bands.mask[[0, 0, 0]])


@pytest.fixture(scope="module")
def collars():
    """Animals that walk and dawdle at 10-minute fixes. One falls silent for 13 hours in a cell that all pass."""
    rng, tables = np.random.default_rng(0), []
    for animal in range(3):
        is_slow = np.arange(900) // 6 % 3 == 0
        heading = rng.normal(0, np.where(is_slow, 2, 0.4)).cumsum()
        steps = rng.gamma(4, np.where(is_slow, 8, 50))[:, None] * np.c_[np.cos(heading), np.sin(heading)]
        xy, time = folded(steps.cumsum(axis=0), 2400), 600.0 * np.arange(900)
        if animal == 0:
            den = xy[400]
            xy, time = np.insert(xy, 401, den + 0.5, axis=0), np.r_[time[:401], time[400:] + 13 * 3600]
        tables.append(table(xy, time, track=f"t{animal}"))
    return pd.concat(tables), den


def test_a_silence_in_a_den_is_mapped_as_the_slowest_state_but_stays_rest_in_the_budgets(collars, tmp_path):
    (rows, den), common = collars, {"input_crs": "local", "states": 2, "cell_size": 150, "report": False}
    result = geoengine.analyse(rows, tmp_path / "a", **common)
    with rasterio.open(tmp_path / "a/states.tif") as raster:
        cell = (0, *raster.index(*den))
    assert read(tmp_path / "a/states.tif")[cell] > 0.75  # the others' visits take some hours too
    assert read(tmp_path / "a/dominant_state.tif")[cell] == 1
    assert np.mean(read(tmp_path / "a/states.tif")[0] > 0.5) < 0.05
    assert result.summary["maps"]["held_out"] == "blocks of time"
    budgets = pd.read_csv(tmp_path / "a/time_budgets.csv")
    assert budgets.seconds[budgets.state_name == "rest"].sum() >= 13 * 3600
    np.testing.assert_allclose(
        np.nansum(read(tmp_path / "a/time_in_state.tif"), axis=(1, 2)),
        budgets.groupby("state").seconds.sum(),
        1e-4,
    )

    rows.to_csv(tmp_path / "collars.csv", index=False)
    model = tmp_path / "a/model.json"
    parts = geoengine.analyse(
        tmp_path / "collars.csv", tmp_path / "b", partition_size=1000, model=model, **common
    )
    assert parts.summary["partitions"] > 1
    for name in (
        "states.tif",
        "states.tif.msk",
        "uncertainty.tif",
        "time_in_state.tif",
        "dominant_state.tif",
        "dominant_state.tif.msk",
    ):
        np.testing.assert_allclose(
            read(tmp_path / "b" / name), read(tmp_path / "a" / name), rtol=1e-4, atol=1e-6
        )


def test_a_column_that_follows_the_ground_is_mapped_with_skill(tmp_path):
    paths = [folded(flight(seed, 600) + 300 * seed, 3000) for seed in range(10)]
    rows = pd.concat(table(xy, track=f"t{k}", depth=np.sin(xy[:, 0] / 500)) for k, xy in enumerate(paths))
    result = geoengine.rasterise(
        rows, column="depth", out=tmp_path / "d.tif", input_crs="local", cell_size=100
    )
    assert result.summary["map_skill"]["depth"] > 0.8
    assert "skill" not in legend(tmp_path / "d.tif")
    assert np.nanmedian(read(tmp_path / "d.uncertainty.tif")) < 0.3
    geoengine.rasterise(
        rows, column="depth", out=tmp_path / "d.tif", input_crs="local"
    )  # replaces its own files
