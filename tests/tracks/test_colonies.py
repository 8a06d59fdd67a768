import json

import numpy as np
import pandas as pd
import pytest

import geoengine
from geoengine.behaviour.states import States
from tests.foragers import colony, den_user, forager, resident, table


def truth(tracks):
    return tracks.numbers("truth")


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"birds": 1},
        {"step": 900, "lon": 179.9, "lat": 60},
        {"step": 10, "reach": 4000, "hours": (0.4, 0.8)},
        {"step": 3600, "reach": 600_000, "hours": (100, 200), "lat": -50},
    ],
)
def test_a_colony_and_its_trips_are_found_at_any_scale(settings):
    tracks = geoengine.read_tracks(colony(**settings))
    (place,) = tracks.colonies.places
    assert (place.lon, place.lat) == pytest.approx(
        (settings.get("lon", -5.7), settings.get("lat", -16)), abs=0.05
    )
    assert tracks.at_colony[truth(tracks) == 0].all()
    assert tracks.at_colony[truth(tracks) > 0].mean() < 0.03
    on_trip = tracks.trip >= 0
    assert (tracks.trip == 4 * tracks.track + truth(tracks) - 1)[on_trip].all()
    assert tracks.trip.max() + 1 == 4 * settings.get("birds", 5)


def test_each_bird_has_its_own_colony_even_if_it_never_leaves():
    stays = forager("stays", 9, trips=0, lon=-5.2)
    tracks = geoengine.read_tracks(pd.concat([colony(4), colony(3, 10, "other", lon=-5.2), stays]))
    assert [round(place.lon, 1) for place in tracks.colonies.places] == [-5.7, -5.2]
    assert tracks.colonies.of_track.tolist() == [0] * 4 + [1] * 4


def test_one_trip_that_ends_where_it_began_has_a_colony():
    bird = forager("a", 1, trips=1)
    away = np.flatnonzero(bird.truth)
    tracks = geoengine.read_tracks(bird[away[0] - 1 : away[-1] + 2])
    assert tracks.at_colony[[0, -1]].all() and tracks.trip.max() == 0


def homing(seed):
    """Flights home after rides to the release, with the logger off."""
    random = np.random.default_rng(seed)
    flight = np.concatenate([np.zeros((100, 2)), np.linspace([9000, 0], 0, 30), np.zeros((100, 2))])
    seconds = 30 * np.arange(230) + 7200 * (np.arange(230) >= 100)
    xy = np.tile(flight, (5, 1))
    return table(
        f"p{seed}", (seconds + 86_400 * np.arange(5)[:, None]).ravel(), xy + random.normal(0, 5, xy.shape)
    )


@pytest.mark.parametrize(
    "animal",
    [
        lambda k: resident(f"r{k}", k),
        lambda k: resident(f"r{k}", k, fixes=300, crossing=4),
        lambda k: den_user(f"d{k}", k),
        lambda k: den_user(f"d{k}", k, silent=True),
        lambda k: forager(f"m{k}", k, trips=2, step=86_400, reach=2e6, hours=(3000, 4000)),
        homing,
    ],
    ids=["resident", "quick resident", "dens", "silent dens", "migrant", "pigeon"],
)
def test_other_animals_have_no_colony_even_alone(animal):
    assert [geoengine.read_tracks(animal(k)).colonies for k in range(4)] == [None] * 4


def test_the_user_overrules():
    birds = colony(2)
    assert not geoengine.read_tracks(birds, find_colony=False).at_colony.any()
    assert not geoengine.fit_behaviour(
        geoengine.read_tracks(birds), states=2, find_colony=False
    ).tracks.colonies
    den = den_user("d", 0)
    place = den[den.truth == 1][["lon", "lat"]].median().tolist()
    tracks = geoengine.read_tracks(den, colony=place, colony_radius=50)
    assert np.mean(tracks.at_colony == (truth(tracks) == 1)) > 0.99
    two = pd.concat([birds, colony(1, 5, "other", lon=-5.2)])
    assert geoengine.read_tracks(two, colony=["-5.2,-16", "-5.7,-16"]).colonies.of_track.tolist() == [1, 1, 0]
    with pytest.raises(geoengine.OptionError, match="No track comes near"):
        geoengine.read_tracks(birds, colony=(-16, -5.7))


def test_the_colony_has_its_own_budget_and_no_part_in_the_fit(tmp_path):
    birds = pd.concat([colony(3), colony(2, 10, "other", lon=-5.2)])
    birds.to_csv(file := tmp_path / "birds.csv", index=False)
    fit = geoengine.fit_behaviour(file, states=2)
    assert not fit.state[fit.tracks.at_colony].any() and fit.state[~fit.tracks.at_colony].all()
    assert not fit.tracks.at_colony[fit.observations.rows].any()
    budgets = fit.time_budgets
    there = budgets[budgets.state_name == "at colony"].set_index("animal")
    assert there.state.isna().all()
    assert there.share.tolist() == pytest.approx((birds.truth == 0).groupby(birds.animal).mean(), abs=0.02)
    assert budgets.groupby("animal").seconds.sum().tolist() == pytest.approx(fit.tracks.tracked_seconds)

    geoengine.prepare(file, prepared := tmp_path / "prepared.gpkg")
    exported = geoengine.read_tracks(prepared).to_geodataframe()
    for name, source, more in (
        ("whole", file, {}),
        ("prepared", prepared, {}),
        ("exported", exported, {}),
        ("partitions", file, {"partition_size": 2000}),
        ("both", prepared, {"partition_size": 2000}),
    ):
        geoengine.analyse(source, tmp_path / name, states=2, report=False, **more)
        written = pd.read_csv(tmp_path / name / "time_budgets.csv")
        assert written.share.tolist() == pytest.approx(budgets.share, abs=1e-3), name
        summary = json.loads((tmp_path / name / "summary.json").read_text())
        assert [each["tracks"] for each in summary["colonies"]] == [3, 2], name
        assert summary["rows"]["at_colony"] == fit.tracks.at_colony.sum()

    # Without their fixes, the stays at the colony must not come back as rest, nor the trips as one.
    back = geoengine.read_tracks(tmp_path / "partitions" / "analysis.gpkg")
    assert back.trip.max() + 1 == 20 and not back.rested.any() and len(back.colonies.places) == 2


@pytest.mark.parametrize(
    ("file", "colonies"),
    [
        ("boobies/boobies", 1),
        ("labelled/booby_tdr", 1),
        ("labelled/gannet", 1),
        ("fishers/fishers", 0),
        ("buffalo/buffalo", 0),
        ("deer/deer", 0),
        ("goats/goats16", 0),
    ],
)
def test_real_animals(real_data, file, colonies):
    found = geoengine.read_tracks(real_data / f"{file}.csv.gz").colonies
    assert len(found.places if found else ()) == colonies


def test_a_stay_between_two_short_outings_is_not_read_back_as_a_step():
    fixes = colony(birds=3)
    tracks = geoengine.read_tracks(fixes)
    stay = next(at for at in range(len(tracks)) if tracks.at_colony[at : at + 12].all())
    outings = tracks.row[stay + np.r_[1:5, 6:10]]
    fixes.iloc[outings, fixes.columns.get_loc("lat")] += (
        1.5 * tracks.colonies.radius[0] / 111_000 + np.arange(8) * 1e-4
    )
    fit = geoengine.fit_behaviour(fixes, states=2)
    assert (fit.state[stay : stay + 11] > 0).tolist() == [False, *[True] * 4, False, *[True] * 4, False]
    read = States.read(geoengine.read_tracks(fit.to_geodataframe()))
    assert read.paths.joined.tolist() == fit.paths.joined.tolist()
