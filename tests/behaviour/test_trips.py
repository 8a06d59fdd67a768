import geopandas
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pyproj import Geod

import geoengine
from tests.foragers import colony, forager, resident


def test_each_trip_is_measured_over_the_ground():
    birds = colony(3, bearing=250, lat=70, lon=8.9)  # where grid north is far from true north
    trips = geoengine.find_trips(birds)
    (lon, lat), earth = trips.colony_table[["lon", "lat"]].iloc[0], Geod(ellps="WGS84")
    assert len(trips) == 12 and repr(trips).startswith("Trips(12 trips of 3 animals; median")
    for row, (key, own) in zip(
        trips.table.to_dict("records"), birds[birds.truth > 0].groupby(["animal", "truth"]), strict=True
    ):
        bearing, _, metres = earth.inv(np.full(len(own), lon), np.full(len(own), lat), own.lon, own.lat)
        assert (row["animal"], row["trip"], row["complete"]) == (*key, True)
        assert abs(row["departure"] - own.time.min()) <= pd.Timedelta("8min")
        assert abs(row["return"] - own.time.max()) <= pd.Timedelta("8min")
        assert row["range_km"] == pytest.approx(metres.max() / 1000, rel=0.003)
        assert row["length_km"] == pytest.approx(earth.line_length(own.lon, own.lat) / 1000, rel=0.03)
        assert row["bearing"] == pytest.approx(bearing[metres.argmax()] % 360, abs=0.1)
    assert trips.to_geodataframe().length.tolist() == pytest.approx(1000 * trips.table.length_km, rel=0.003)
    assert len(trips.plot(Figure().subplots()).collections[0].get_segments()) == 12


def test_cut_tracks_and_silent_burrows():
    bird = forager("a", 0, trips=6)
    middles = [int(np.median(np.flatnonzero(bird.truth == trip))) for trip in (1, 6)]
    assert geoengine.find_trips(bird[slice(*middles)]).table.complete.tolist() == [False, *[True] * 4, False]
    whole = geoengine.find_trips(bird).table
    silent = geoengine.find_trips(bird[bird.truth > 0], colony=(-5.7, -16), colony_radius=600).table
    assert silent.complete.all() and silent.duration_h.tolist() == pytest.approx(whole.duration_h, abs=0.2)


def test_the_budget_is_that_of_the_states():
    fit = geoengine.fit_behaviour(colony(3), states=2)
    table = geoengine.find_trips(fit).table
    assert table.share_state1.tolist() == pytest.approx([1 / 3] * 12, abs=0.06)  # a third is spent searching
    assert table.filter(like="share_").sum(axis=1).tolist() == pytest.approx([1] * 12, abs=1e-3)
    pd.testing.assert_frame_equal(table, fit.trips.table)
    assert geoengine.find_trips(fit.tracks).table.share_moving.min() == 1


def test_the_command_and_analyse_write_the_same_trips(tmp_path):
    colony(4).to_csv(file := tmp_path / "birds.csv", index=False)
    geoengine.trips(file, tmp_path / "trips", states=2)
    geoengine.analyse(file, tmp_path / "whole", states=2)
    geoengine.analyse(file, tmp_path / "parts", states=2, partition_size=2000, report=False)
    table = pd.read_csv(tmp_path / "trips" / "trips.csv")
    assert len(table) == 16 and table.departure.str.endswith("Z").all()
    for name in ("whole", "parts"):
        pd.testing.assert_frame_equal(table, pd.read_csv(tmp_path / name / "trips.csv"), atol=1e-3)
        assert len(geopandas.read_file(tmp_path / name / "analysis.gpkg", layer="trips")) == 16
        assert geopandas.read_file(tmp_path / name / "analysis.gpkg", layer="colonies").tracks.tolist() == [4]
    geoengine.rename(tmp_path / "whole", state_names=["searching", "commuting"])
    assert "commuting" in set(pd.read_csv(tmp_path / "whole" / "activity.csv").state_name)
    for name in ("trips", "whole"):
        assert "Departure (UTC)" in (tmp_path / name / "report.html").read_text(encoding="utf-8")
    assert [path.name for path in geoengine.find_trips(file).save(tmp_path / "saved")] == [
        "trips.csv",
        "trips.gpkg",
    ]


def test_no_central_place_and_no_trip_are_said(tmp_path):
    with pytest.raises(geoengine.AnalysisError, match=r"no central place.*`colony`"):
        geoengine.trips(resident("a", 0), tmp_path / "out")
    with pytest.raises(geoengine.AnalysisError, match="too short to show it"):
        geoengine.find_trips(forager("a", 0)[:3])
    with pytest.raises(geoengine.AnalysisError, match="No absence"):
        geoengine.find_trips(colony(1), min_duration="2d")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("settings", "within", "tolerance"),
    [
        (
            {
                "colony": "-5.72638,-16.00711",
                "colony_radius": 3000,
                "return_radius": 10_000,
                "min_duration": "1h",
            },
            2,
            0.02,
        ),
        ({}, 21, 0.1),
    ],
)
def test_the_boobies_agree_with_track2kba(real_data, settings, within, tolerance):
    table = geoengine.find_trips(real_data / "boobies" / "boobies.csv.gz", **settings).table
    assert abs(len(table) - 215) <= within and (~table.complete).sum() == 2
    medians = table[table.complete][["duration_h", "range_km", "length_km"]].median()
    assert medians.tolist() == pytest.approx([2.592, 22.97, 88.16], rel=tolerance)
