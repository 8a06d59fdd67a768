import numpy as np
import pandas as pd
import pytest

from geoengine.batching.partitions import spill
from geoengine.errors import OptionError
from geoengine.options import ReadingOptions
from geoengine.records import Status


@pytest.fixture
def collar():
    """An animal that walks 300 m an hour."""
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "individual-local-identifier": "Ada",
            "timestamp": pd.date_range("2022-02-01", periods=200, freq="h"),
            "location-long": 8 + np.cumsum(rng.normal(0.004, 0.001, 200)),
            "location-lat": 47 + np.cumsum(rng.normal(0, 0.001, 200)),
        }
    )


def rows_with(records, status):
    return np.flatnonzero(records.status == status).tolist()


def stay(collar, start, end):
    place = ["location-long", "location-lat"]
    noise = np.random.default_rng(2).normal(0, 1e-4, (end - start, 2))
    collar.loc[end:, place] -= collar.loc[end - 1, place].astype(float) - collar.loc[start, place].astype(
        float
    )
    collar.loc[start : end - 1, place] = collar.loc[start, place].to_numpy(float) + noise


def test_all_of_movebanks_outlier_columns_count_unless_the_owner_overrules_them(collar, read, write):
    for column, rows in {
        "algorithm-marked-outlier": [3, 4],
        "import_marked_outlier": [5],
        "manually.marked.outlier": [6],
        "manually-marked-valid": [4, 6],
    }.items():
        collar.loc[rows, column] = "TRUE"
    collar["visible"] = collar.index != 9
    assert rows_with(read(write(collar)), Status.MARKED_OUTLIER) == [3, 5, 6, 9]


@pytest.mark.parametrize("blank", [10, 150])
def test_movebank_rows_without_an_animal_are_not_deployed(blank, collar, read, write):
    collar["tag-local-identifier"] = "t9"
    collar.loc[: blank - 1, "individual-local-identifier"] = None
    records = read(write(collar))
    assert rows_with(records, Status.NOT_DEPLOYED) == list(range(blank))
    assert records.identities.track_names[records.track[-1]] == "Ada"
    [warning] = records.warnings
    assert "2022-02-01 00:00" in warning


@pytest.mark.parametrize(
    ("column", "gps", "argos"),
    [
        ("sensor-type", "gps", "argos-doppler-shift"),
        ("Type", "FastGPS", "Argos"),
        ("sensor_type_id", 653, 82798),
    ],
)
def test_gps_displaces_argos_and_argos_alone_is_warned_of(column, gps, argos, collar, read, write):
    coarse = collar.assign(**{column: argos, "location-lat": collar["location-lat"] + 0.05})
    other = coarse.assign(**{"individual-local-identifier": "Bo"})
    records = read(write(pd.concat([collar.assign(**{column: gps}), coarse, other])))
    assert rows_with(records, Status.MARKED_OUTLIER) == list(range(200, 400))
    assert records.identities.animal_names == ("Ada", "Bo")
    assert "Ada (200 of 400)" in records.warnings[0]
    assert "Bo come from Argos" in records.warnings[1]


def test_class_z_is_an_outlier_only_among_argos_classes(collar, read, write):
    records = read(write(collar.assign(lc=np.resize(list("3210ABBB") * 12 + ["Z"], 200))))
    assert rows_with(records, Status.MARKED_OUTLIER) == [96, 193]
    assert "not modelled" in records.warnings[0]
    records = read(write(collar.assign(quality=np.resize(list("XYZ"), 200))))
    assert not records.status.any()
    assert not records.warnings


@pytest.mark.parametrize(
    ("on", "off"), [("Yes", "No"), ("Mortality no radius", "normal"), (1, 0), ("Y", None), (5, 1)]
)
@pytest.mark.parametrize("step", [1, -1])
def test_mortality_is_a_death_only_if_the_tag_never_leaves(on, off, step, collar, read, write):
    stay(collar, 40, 60)
    stay(collar, 150, 200)
    flag = np.full(200, off, dtype=object)
    flag[45:60] = flag[150:170] = flag[173:] = on  # a rest; then a death, and a scavenger
    path = write(collar.assign(Mortality=flag)[::step])
    records = read(path)
    assert rows_with(records, Status.NOT_DEPLOYED) == list(range(150, 200))
    [warning] = records.warnings
    assert "Ada from 2022-02-07 06:00 to 2022-02-09 07:00 (50 fixes)" in warning
    chunks = [
        each.load() for each in spill(ReadingOptions(tracks=(str(path),)), 40, path.parent).partitions(40)
    ]
    dead = np.concatenate([chunk.time[chunk.status == Status.NOT_DEPLOYED] for chunk in chunks])
    assert sorted(dead) == records.time[150:].tolist()


def test_a_flag_that_sticks_on_a_moving_animal_is_only_pointed_out(collar, read, write):
    records = read(write(collar.assign(mortality=collar.index >= 100)))
    assert not records.status.any()
    assert "were kept" in records.warnings[0]


def test_an_alarm_at_the_end_of_one_download_is_undone_by_the_next(collar, read, write):
    stay(collar, 80, 100)
    collar["mortality"] = (collar.index >= 85) & (collar.index < 100)
    assert not read(write(collar[:100], "a.csv"), write(collar[100:], "b.csv")).status.any()


def test_a_flag_holds_over_rows_that_leave_it_blank(collar, read, write):
    stay(collar, 150, 200)
    collar.loc[::10, "Mortality"] = np.where(collar.index[::10] >= 150, "Yes", "No")
    collar["Predeployment Data"] = np.where(collar.index < 5, "Yes", "No")
    assert rows_with(read(write(collar)), Status.NOT_DEPLOYED) == [*range(5), *range(150, 200)]


def test_max_dop(collar, read, write):
    with pytest.raises(OptionError, match="no column of HDOP"):
        read(write(collar), max_dop=5)
    collar["PDOP"], collar["gps:hdop"] = 9.0, np.resize([1.5, 5, np.nan, *[2] * 96, 5.1], 200)
    assert not read(write(collar)).status.any()
    assert rows_with(read(write(collar), max_dop=5), Status.MARKED_OUTLIER) == [99, 199]
