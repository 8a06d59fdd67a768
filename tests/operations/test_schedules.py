"""Tags on any schedule, against simulations whose every moment is known."""

import geopandas
import numpy as np
import pandas as pd
import pytest

import geoengine
from tests.made_up import flight, table

LOCAL = {"input_crs": "local", "report": False}


def walker(rng, interval, pace, length=900, track="a"):
    """A slow and a fast behaviour, each lasting about twenty steps."""
    fast = np.cumsum(rng.random(length) < 0.05) % 2 == 1
    step = pace * np.where(fast, rng.gamma(4, 1 / 4, length), rng.gamma(1.5, 0.05, length))
    heading = np.cumsum(rng.vonmises(0, np.where(fast, 3, 0.2)))
    xy = np.cumsum(np.c_[np.cos(heading), np.sin(heading)] * step[:, None], axis=0)
    return table(np.vstack([[0, 0], xy[:-1]]), np.arange(length) * interval, track, truth=1 + fast)


def as_recorded(rows, rng, interval):
    """Miss fixes, slow down for part of each cycle, shift the clock, and pad some steps with a burst."""
    tick = np.arange(len(rows))
    kept = (rng.random(len(rows)) > rng.choice([0, 0.25])) & (
        (tick % 24 < 12) | (tick % rng.choice([1, 2, 3]) == 0)
    )
    rows = rows.assign(time=rows.time + rng.choice([0, 0.5]) * interval * (tick > rng.integers(len(rows))))
    padded = np.flatnonzero(rng.random(len(rows) - 1) < rng.choice([0, 0.1]))
    path = ["time", "x", "y"]
    bursts = []
    for share in np.arange(1, 8) / 200:
        burst = rows.iloc[padded].copy()
        burst[path] = burst[path].to_numpy() + share * rows[path].diff().to_numpy()[padded + 1]
        bursts.append(burst)
    return pd.concat([rows[kept], *bursts]).sort_values("time")


@pytest.mark.parametrize("seed", range(10))
def test_the_budget_holds_however_a_track_is_thinned_shifted_and_padded(seed, tmp_path):
    rng = np.random.default_rng(seed)
    interval = float(rng.choice([30, 300, 3600, 14_400]))
    pace = interval * rng.choice([0.02, 0.3, 5])
    truth = [walker(rng, interval, pace, track=name) for name in "abc"]
    rows = pd.concat([as_recorded(each, rng, interval) for each in truth], ignore_index=True)
    summary = geoengine.analyse(rows, tmp_path, states=2, **LOCAL).summary
    fixes = geopandas.read_file(tmp_path / "analysis.gpkg", layer="fixes")
    budgets = pd.read_csv(tmp_path / "time_budgets.csv")

    assert sum(summary["rows"].values()) == len(rows)
    assert len(fixes) == summary["analysed_fixes"] > 0.97 * len(rows)
    for status in ("used", "thinned"):
        assert (fixes.fix_status == status).sum() == summary["rows"][status]
    written = fixes.get_coordinates().assign(time=fixes.time, track=fixes.track)
    assert len(written.merge(rows)) == len(fixes)
    assert (fixes.state == fixes.truth).groupby(fixes.truth).mean().mean() > 0.92

    np.testing.assert_allclose(
        budgets.groupby("animal").seconds.sum(), rows.groupby("track").time.agg(np.ptp)
    )
    fast = budgets.seconds[budgets.state == 2].sum() / budgets.seconds.sum()
    assert fast == pytest.approx(np.mean(pd.concat(truth).truth == 2), abs=0.06)
    assert summary["states"][1]["share_of_time"] == pytest.approx(fast)


def test_a_silence_is_rest_only_if_it_ends_where_it_began(tmp_path):
    rows = walker(np.random.default_rng(0), 600, 200)
    rows.loc[300:, "time"] += 10 * 3600  # asleep
    rows = rows.drop(index=range(500, 560))  # on the move, unheard
    geoengine.analyse(rows, tmp_path, states=2, input_crs="local")
    budgets = pd.read_csv(tmp_path / "time_budgets.csv")
    stateless = budgets[budgets.state.isna()].set_index("state_name")
    assert stateless.seconds.to_dict() == {"rest": 10 * 3600 + 600, "unobserved": 61 * 600}
    stops = geopandas.read_file(tmp_path / "analysis.gpkg", layer="stops")
    assert stops.query("duration_s >= 36_600").duration_s.tolist() == [36_600]

    layer = geopandas.read_file(tmp_path / "analysis.gpkg", layer="tracks")
    for shares in (
        layer.filter(like="share_").iloc[0],
        pd.read_csv(tmp_path / "tables/tracks.csv").filter(like="share_").iloc[0],
    ):
        np.testing.assert_allclose(shares[shares > 0], budgets.share, rtol=1e-6)
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "tables/states.csv").share_of_time, budgets.share[:2], rtol=1e-6
    )


@pytest.mark.parametrize(("interval", "observed"), [(1, ["entropy"]), (60, ["step", "turn"])])
def test_what_is_observed_follows_from_the_fixes(tmp_path, interval, observed):
    result = geoengine.states(
        table(flight(behaviours=2), np.arange(600) * interval), tmp_path / "s.gpkg", **LOCAL
    )
    assert [each["name"] for each in result.summary["observed"]][: len(observed)] == observed
    assert any(line.startswith("Observed ") for line in result.lines)


def test_a_slower_stretch_has_the_entropy_of_the_same_flight_at_the_usual_interval(tmp_path):
    rows = [table(flight(seed, 3000, 3), track=f"t{seed:02}") for seed in range(16)]
    geoengine.entropy(pd.concat([*rows[1:], rows[0][::3]]), tmp_path / "e.gpkg", input_crs="local")
    slower = geopandas.read_file(tmp_path / "e.gpkg", layer="fixes").query("track == 't00'").entropy
    xy = rows[0][["x", "y"]].to_numpy()
    usual, as_it_is = (np.nanmedian(geoengine.track_entropy(each)) for each in (xy, xy[::3]))
    assert slower.count() > 950
    assert abs(slower.median() - usual) < 0.4 * abs(as_it_is - usual)


def test_a_partition_may_hold_no_live_fix(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.concat([walker(rng, 3600, 300, 1000, name) for name in "abc"])
    rows.assign(time=pd.to_datetime(rows.time, unit="s")).to_csv(tmp_path / "tracks.csv", index=False)
    (tmp_path / "worn.csv").write_text("animal,start,end\na,,\nb,2020-01-01,\nc,,\n")
    summary = geoengine.analyse(
        tmp_path / "tracks.csv",
        tmp_path / "out",
        states=2,
        deployments=tmp_path / "worn.csv",
        partition_size=1000,
        **LOCAL,
    ).summary
    assert (summary["rows"]["not_deployed"], summary["analysed_fixes"]) == (1000, 2000)
