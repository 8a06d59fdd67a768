import numpy as np
import pandas as pd
import pytest

from geoengine.errors import InputError, OptionError
from geoengine.records import Clock, Status


def animals(records):
    identities = records.identities
    return {
        track: identities.animal_names[at]
        for track, at in zip(identities.track_names, identities.animal_of_track, strict=True)
    }


@pytest.mark.parametrize(
    "name", ["id", "Animal ID", "individual.local.identifier", "CollarID", "tag_ID", "Name", "Vogel"]
)
def test_interleaved_animals_are_told_apart(name, flights, read, write, assert_holds):
    flights = flights.sort_values("time", kind="stable")
    assert_holds(read(write(flights.rename(columns={"bird": name}))), flights)


def test_an_unknown_column_is_found_even_if_the_times_never_coincide(flights, read, write, assert_holds):
    flights.loc[30:, "time"] += pd.Timedelta("500ms")
    records = read(write(flights.rename(columns={"bird": "Vogel"}).assign(state=["a", "b", "c"] * 20)))
    assert_holds(records, flights)
    assert "'Vogel'" in records.warnings[0]


def test_behaviours_row_numbers_and_headings_do_not_split_a_track(read, write):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"time": np.arange(2000), "lon": 1 + np.arange(2000) * 1e-4, "lat": 50.0})
    frame = frame.assign(
        id=np.arange(2000), track=rng.integers(0, 360, 2000), state=np.repeat(list("abab"), 500)
    )
    assert read(write(frame)).identities.track_names == ("fixes",)


def test_animals_mixed_with_no_column_to_part_them_are_refused(flights, read, write):
    with pytest.raises(InputError, match=r"share a time but not a place.*--track"):
        read(write(flights[flights.index % 3 == 0].drop(columns="bird").sort_values("time")))


def test_trip_numbers_that_start_again_for_each_animal(flights, read, write):
    expected = {"007_1": "007", "007_2": "007", "Zoë_1": "Zoë", "Zoë_2": "Zoë"}
    for name in ("trip", "track_id"):
        assert animals(read(write(flights.assign(**{name: np.repeat([1, 2, 1, 2], 15)})))) == expected


def test_options_choose_the_columns(flights, read, write):
    path = write(flights.assign(leg=np.repeat(list("abcd"), 15), flock="F", group="ignored"))
    records = read(path, track=("leg",), group="flock")
    assert animals(records) == {"a": "007", "b": "007", "c": "Zoë", "d": "Zoë"}
    assert records.identities.group_names == ("F",)
    assert read(path).identities.group_of_track is None
    with pytest.raises(OptionError, match="Did you mean 'flock'"):
        read(path, group="flok")


def test_the_folder_can_name_the_animal(flight, read, write, tmp_path):
    for name in ("ann/1st.csv", "ann/2nd.csv", "bob/3rd.csv"):
        write(flight, name)
    assert animals(read(tmp_path, animal="folder")) == {"1st": "ann", "2nd": "ann", "3rd": "bob"}


def test_ids_that_only_look_alike_stay_apart(flights, read, write):
    for ids in (("007", "7"), ("1.1", "1.10"), ("1E5", "100000")):
        assert read(write(flights.assign(bird=np.repeat(ids, 30)))).identities.track_names == tuple(
            sorted(ids)
        )


def test_an_id_written_once_covers_the_rows_below(flights, read, write, assert_holds):
    assert_holds(
        read(write(flights.assign(bird=flights["bird"].mask(flights["bird"].duplicated())))), flights
    )


def test_newest_first_is_turned_round_with_equal_times_in_their_true_order(
    flights, read, write, assert_holds
):
    flights.loc[11, "time"] = flights.loc[10, "time"]
    records = read(write(pd.concat([flights[29::-1], flights[30:]])))
    assert_holds(records, flights)
    assert records.columns["alt"].to_pylist() == flights["alt"].tolist()


def test_movebank(flights, read, write):
    names = {
        "bird": "individual-local-identifier",
        "time": "timestamp",
        "lon": "location-long",
        "lat": "location-lat",
    }
    export = flights.rename(columns=names).assign(
        visible="true", **{"tag-local-identifier": 5, "event-id": range(60)}
    )
    export.loc[4, "visible"] = "false"
    records = read(write(export))
    assert np.flatnonzero(records.status == Status.MARKED_OUTLIER).tolist() == [4]
    assert records.identities.track_names == ("007", "Zoë")
    assert records.clock is Clock.UTC


@pytest.mark.parametrize(
    "column",
    [
        {"TAG": np.repeat(list("TCT"), 10)},
        {"flight": np.repeat([0, 1, 0], 10)},
        {"bat": np.repeat([4100, 4090, 4080], 10)},
        {"bout_id": np.repeat([1, 2, 3], 10)},
        {"cat": range(30)},
        {"track": np.linspace(10.5, 80, 30)},
    ],
)
def test_what_only_sounds_like_an_id_does_not_split_a_track(column, flight, read, write):
    assert read(write(flight.assign(**column))).identities.track_names == ("fixes",)


@pytest.mark.parametrize("name", ["LynxID", "Luchs"])
def test_animals_followed_in_turn_are_found_under_any_name(name, flights, read, write, assert_holds):
    flights.loc[30:, "time"] += pd.Timedelta("1h")
    assert_holds(read(write(flights.rename(columns={"bird": name}))), flights)


@pytest.mark.parametrize(("name", "warned"), [("burst", False), ("outing", True)])
def test_a_count_of_outings_does_not_make_animals_of_them(name, warned, flights, read, write):
    flights.loc[30:, "time"] += pd.Timedelta("1h")
    records = read(write(flights.drop(columns="bird").assign(**{name: np.repeat([1, 2], 30)})))
    assert records.identities.animal_names == ("fixes",)
    assert any(f'--animal "{name}"' in warning for warning in records.warnings) == warned


@pytest.mark.parametrize("footer", ["Total,,-80.8,3108.1,64382.3", "Mean,,-1.35,51.8,1073.0", ",Total,,,"])
def test_a_footer_is_a_row_without_a_fix_and_no_track(footer, flights, read, write):
    records = read(write(flights.to_csv(index=False) + footer + "\n"))
    assert records.identities.track_names == ("007", "Zoë")
    assert (records.status != Status.USED).nonzero()[0].tolist() == [60]


def test_a_track_column_is_believed_even_if_no_value_repeats(flight, read, write):
    assert len(read(write(flight.assign(track=[f"t{n}" for n in range(30)]))).identities.track_names) == 30


def test_one_id_at_two_sites_at_once_is_refused(flights, read, write):
    flights.loc[30:, "time"] += pd.Timedelta("500ms")
    path = write(
        flights.rename(columns={"bird": "site"}).assign(
            id=np.repeat([1, 2, 1, 2], 15), lat=np.repeat([51, 52, 51, 52], 15)
        )
    )
    with pytest.raises(InputError, match="start again in row 31"):
        read(path)
    assert read(path, track=("site", "id")).identities.track_names == ("007_1", "007_2", "Zoë_1", "Zoë_2")


def test_a_kind_of_device_gives_way_to_the_column_that_does_tell_animals_apart(
    flights, read, write, assert_holds
):
    assert_holds(read(write(flights.rename(columns={"bird": "wer"}).assign(device="gps"))), flights)


def test_a_whole_number_that_follows_the_movement_is_no_animal(read, write):
    rng = np.random.default_rng(0)
    speed = np.concatenate([rng.integers(1, 300, 300), np.zeros(1700, dtype=int)])
    frame = pd.DataFrame(
        {"time": np.arange(2000), "lon": 1 + np.cumsum(speed) * 1e-6, "lat": 50.0, "speed": speed}
    )
    assert read(write(frame)).identities.track_names == ("fixes",)


def test_a_few_odd_tracks_are_noticed_among_very_many(read):
    frame = pd.DataFrame({"track": np.repeat(np.arange(1200), 8), "time": np.tile(np.arange(8.0), 1200)})
    frame = frame.assign(lon=1 + np.arange(9600) * 1e-5, lat=50.0)
    frame.loc[frame["track"] == 7, "time"] = np.arange(8.0)[::-1]
    frame.loc[frame["track"] == 9, "time"] = 3.0
    records = read(frame)
    assert records.time[56:64].tolist() == list(range(8))
    assert np.flatnonzero(records.status).tolist() == list(range(72, 80))


@pytest.mark.parametrize("other", ["ZOË", "Zoe\u0308"])
def test_names_that_look_alike_stay_apart_and_are_pointed_out(other, flights, read, write):
    records = read(write(flights.replace({"bird": {"007": other}})))
    assert len(records.identities.animal_names) == 2
    assert "differ only in case or Unicode form" in records.warnings[0]
