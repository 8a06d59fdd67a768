"""Screening of collars and other tags that run for days, on simulated tracks whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from pyproj import Geod

from geoengine import InputError
from geoengine.maps.canvas import Canvas
from geoengine.options import CleaningOptions, MappingOptions
from geoengine.progress import silent
from geoengine.records import Status
from geoengine.report.cleaning import add_screenings, describe_screening
from geoengine.tracks.loading import place
from geoengine.tracks.projection import Projection
from geoengine.tracks.screening import screen

HOUR, DAY = 3600, 86400
# The seconds between fixes, the speed when active (m/s), and the position noise (m).
TAGS = [
    (60, 0.3, 3),
    (600, 0.2, 10),
    (HOUR, 0.01, 5),
    (HOUR, 0.15, 20),
    (4 * HOUR, 0.1, 8),
    (12 * HOUR, 0.03, 10),
]
tags = pytest.mark.parametrize(("interval", "speed", "noise"), TAGS)


def roam(seed, interval, speed, days=30):
    """An animal that is active and still by turns, for some hours each."""
    rng = np.random.default_rng(seed)
    count = max(days * DAY // interval // (4 if interval < 600 else 1), 300)
    active = np.cumsum(rng.random(count) < min(interval / (5 * HOUR), 0.4)) % 2 == 0
    length = rng.gamma(3, speed * interval / 3, count) * np.where(active, 1, 0.02)
    path = np.cumsum(length * np.exp(1j * np.cumsum(rng.normal(0, 1, count))))
    return np.c_[path.real, path.imag] - [path.real[0], path.imag[0]]


def still(place, days, interval):
    return np.tile(place, (int(days * DAY / interval), 1))


def rows(parts, interval, noise=5, animal="a", place=(10, 50)):
    xy = np.concatenate(parts)
    xy = xy + np.random.default_rng(len(xy)).normal(0, noise, xy.shape)
    lon, lat, _ = Geod(ellps="WGS84").fwd(
        *np.tile(place, (len(xy), 1)).T, np.degrees(np.arctan2(*xy.T)), np.hypot(*xy.T)
    )
    time = pd.Timestamp("2022-03-01") + pd.to_timedelta(np.arange(len(xy)) * interval, "s")
    return pd.DataFrame({"animal": animal, "time": time, "lon": lon, "lat": lat})


def placed(*tables, **options):
    options = CleaningOptions(tracks=(pd.concat(tables, ignore_index=True),), **options)
    return place(options, silent), options


def screened(*tables, like=None, **options):
    return screen(*placed(*tables, **options), silent, like)


def where(result, status):
    return np.flatnonzero(result.status == status).tolist()


def said(result):
    account = describe_screening({"cleaning": vars(result.screening), "home": None, "tracks": 2})
    return " ".join(account.lines + account.warnings)


@tags
def test_free_animals_lose_nothing(interval, speed, noise):
    result = screened(*(rows([roam(k, interval, speed)], interval, noise, f"a{k}") for k in range(4)))
    assert (result.status == Status.THINNED).all()
    assert len(result.breaks) == 0


class TestStillness:
    @tags
    def test_a_dead_collar_is_set_aside_and_named(self, interval, speed, noise):
        live = roam(1, interval, speed)
        dead = still(live[-1], 6 if interval < 600 else 40, interval)
        result = screened(
            rows([live, dead], interval, noise), rows([roam(2, interval, speed)], interval, noise, "b")
        )
        found = where(result, Status.NOT_DEPLOYED)
        assert found[-1] == len(live) + len(dead) - 1
        assert -DAY <= (found[0] - len(live)) * interval <= 2 * interval
        assert "a from 2022-" in said(result)

    @tags
    def test_a_den_that_is_left_is_kept(self, interval, speed, noise):
        live = roam(1, interval, speed)
        parts = [still(live[0], 5, interval), live, still(live[-1], 20, interval), live[-1] + live]
        assert where(screened(rows(parts, interval, noise)), Status.NOT_DEPLOYED) == []

    @pytest.mark.parametrize("sign", ["denned before", "recesses", "under cover", "shifts about", "all den"])
    def test_a_record_that_ends_in_a_den_or_nest_is_kept(self, sign):
        live, rng = roam(1, HOUR, 0.1), np.random.default_rng(0)
        den = still(live[-1], 30, HOUR)
        if sign == "recesses":
            den[::24] += rng.normal(0, 500, (30, 2))
        if sign == "shifts about":
            den += np.cumsum(rng.normal(0, 1.5, den.shape), axis=0)
        earlier = [live - live[-1], still([0, 0], 25, HOUR)] if sign == "denned before" else []
        study = [rows([*earlier, live, den], HOUR)]
        if sign == "under cover":
            study = [study[0][(study[0].index < len(live)) | (rng.random(len(study[0])) < 0.3)]]
        if sign == "all den":
            study += [
                rows([(xy := roam(k, HOUR, 0.1)), still(xy[-1], 25, HOUR)], HOUR, 5, f"b{k}") for k in (2, 3)
            ]
        assert where(screened(*study), Status.NOT_DEPLOYED) == []

    def test_an_incubation_shift_after_one_trip_is_kept(self):
        trip = roam(1, HOUR, 3)[:200]
        result = screened(rows([np.zeros((2, 2)), trip, trip[::-1] * 0.9, still([0, 0], 15, HOUR)], HOUR))
        assert where(result, Status.NOT_DEPLOYED) == []

    def test_the_search_can_be_turned_off(self):
        live = roam(1, HOUR, 0.1)
        result = screened(rows([live, still(live[-1], 30, HOUR)], HOUR), find_undeployed=False)
        assert where(result, Status.NOT_DEPLOYED) == []

    def test_partitions_are_judged_as_the_whole_study_is(self):
        live = roam(1, HOUR, 0.1)
        parts = [
            rows([live, still(live[-1], 10, HOUR)], HOUR),
            rows([live, still(live[-1], 12, HOUR), live[-1] + live], HOUR, animal="b"),
            rows([live, still(live[-1], 60, HOUR)], HOUR, animal="c"),
            rows([live], HOUR, animal="d"),
        ]
        whole = screened(*parts)
        each = [screened(part, like=whole.screening) for part in parts]
        np.testing.assert_array_equal(np.concatenate([part.status for part in each]), whole.status)
        added = add_screenings([vars(part.screening) for part in each])
        assert [stretch["animal"] for stretch in added["not_deployed"]] == ["c"]
        assert [stretch["animal"] for stretch in added["still_at_end"]] == ["a"]


def drive(start, end, interval, speed=15):
    steps = int(np.ceil(np.hypot(*np.subtract(end, start)) / speed / interval))
    return np.linspace(start, end, steps + 1)[1:-1]


class TestTransport:
    @tags
    def test_the_office_and_the_way_from_and_to_it_are_set_aside(self, interval, speed, noise):
        office, study, truth = np.array([-150_000.0, 20_000.0]), [], []
        for k in range(4):
            live = roam(k, interval, speed)
            before = [still(office, 1 + k, interval), drive(office, live[0], interval)]
            after = [drive(live[-1], office, interval), still(office, 2, interval)]
            study.append(rows([*before, live, *after], interval, noise, f"a{k}"))
            truth += [True] * sum(map(len, before)) + [False] * len(live) + [True] * sum(map(len, after))
        assert where(screened(*study), Status.NOT_DEPLOYED) == np.flatnonzero(truth).tolist()

    @pytest.mark.parametrize("count", [1, 3, 400])
    @pytest.mark.parametrize("factory", [(-75, 45), (17, 50)])
    def test_a_factory_decides_neither_the_grid_nor_the_fixes(self, count, factory):
        early = rows([np.zeros((count, 2))], HOUR, place=factory)
        study = [early.assign(time=early.time - pd.Timedelta(days=90)), rows([roam(1, HOUR, 0.1)], HOUR)]
        assert placed(*study)[0].projection.crs.to_epsg() == 32632
        assert where(screened(*study), Status.NOT_DEPLOYED) == list(range(count))

    @pytest.mark.parametrize("interval", [60, 600, HOUR])
    def test_a_herd_s_ride_is_set_aside_and_breaks_the_track(self, interval):
        live = roam(1, interval, 0.15)
        ride = drive(live[-1], pasture := live[-1] + [120_000, 0], interval)
        result = screened(*(rows([live, ride, pasture + live], interval, animal=name) for name in "abc"))
        assert where(result, Status.NOT_DEPLOYED)[: len(ride)] == list(
            range(len(live), len(live) + len(ride))
        )
        assert len(where(result, Status.NOT_DEPLOYED)) == 3 * len(ride)
        assert result.breaks.tolist() == [len(live), 3 * len(live), 5 * len(live)]


class TestFlight:
    @pytest.mark.parametrize("interval", [1, 60, 600, HOUR, 12 * HOUR])
    def test_rare_flights_are_kept_and_an_error_is_not(self, interval):
        rng = np.random.default_rng(interval)
        steps = rng.normal(0, 0.03 * interval, (6000, 2))
        for start in range(300, 6000, 500):
            heading, length = rng.uniform(0, 7), rng.integers(1, 4) if interval > 1 else 15
            steps[start : start + length] = (
                rng.uniform(5, 10) * interval * np.array([np.cos(heading), np.sin(heading)])
            )
        xy = np.cumsum(steps, axis=0)
        xy[1000] += 60 * interval
        result = screened(rows([xy], interval, noise=0.3))
        assert (
            np.flatnonzero(result.status != Status.THINNED).tolist() == where(result, Status.SPIKE) == [1000]
        )
        assert len(result.breaks) == 0

    @pytest.mark.parametrize("stay", [1, 2, 6])
    def test_visits_to_a_feeding_site_are_kept(self, stay):
        xy = np.zeros((900, 2))
        for start in range(100, 900, 170):
            xy[start : start + stay] = 2000
        assert (screened(rows([xy], 600, noise=20)).status == Status.THINNED).all()

    def test_errors_that_scatter_are_spikes_however_many(self):
        xy, wrong = roam(1, 600, 0.1), list(range(100, 4000, 150))
        angle = np.random.default_rng(0).uniform(0, 7, len(wrong))
        xy[wrong] += 4000 * np.c_[np.cos(angle), np.sin(angle)]
        assert where(screened(rows([xy], 600)), Status.SPIKE) == wrong

    def test_errors_among_irregular_fixes_do_not_pass_for_flights(self):
        rng, xy = np.random.default_rng(0), roam(1, 600, 0.1)
        wrong = rng.random(len(xy)) < 0.015
        xy[wrong] += 6000 * np.c_[np.cos(angle := rng.uniform(0, 7, wrong.sum())), np.sin(angle)]
        taken = rng.random(len(xy)) < 0.5
        is_spike = screened(rows([xy], 600)[taken]).status == Status.SPIKE
        assert is_spike[wrong[taken]].mean() > 0.9
        assert not is_spike[~wrong[taken]].any()

    @pytest.mark.parametrize("days_before", [1, 20])
    def test_one_bird_s_only_migration_is_kept(self, days_before):
        summer = roam(1, HOUR, 0.05)[: 24 * days_before]
        winter = summer[-1] + [0, -1.5e6] + roam(2, HOUR, 0.05)
        result = screened(rows([summer, drive(summer[-1], winter[0], HOUR), winter], HOUR))
        assert (result.status == Status.THINNED).all()
        assert len(result.breaks) == 0

    def test_the_one_flight_of_a_bird_that_otherwise_sits_is_no_ride(self):
        parts = [still([0, 0], 0.2, 60), drive([0, 0], [20_000, 0], 60), still([20_000, 0], 1.5, 60)]
        assert (screened(rows(parts, 60)).status == Status.THINNED).all()

    def test_a_jump_is_named(self):
        xy = roam(1, 600, 0.1)
        xy[2016:] += [100_000, 0]
        result = screened(rows([xy], 600, animal="Cilla"))
        assert result.breaks.tolist() == [2016]
        assert "Cilla at 2022-03-15T00:00:00" in said(result)


class TestDistantSites:
    @pytest.mark.parametrize("far", [(100, 1), (-179.99, -17), (-170, -50), (-70, 45)])
    @pytest.mark.parametrize("count", [60, 720])
    def test_every_fix_has_a_place_and_true_steps_and_the_map_keeps_its_cells(self, far, count):
        study = [rows([roam(k, HOUR, 0.1)], HOUR, animal=f"a{k}") for k in range(6)]
        study.append(rows([roam(9, HOUR, 0.1)[:count]], HOUR, animal="z", place=far))
        result, projection = screened(*study), placed(*study)[0].projection
        assert (result.status == Status.THINNED).all()
        xy = result.fixes.xy[-count:]
        true = Geod(ellps="WGS84").line_lengths(study[-1].lon, study[-1].lat)
        np.testing.assert_allclose(projection.distance(xy[1:], xy[:-1]), true, rtol=0.002)
        canvas = Canvas.around(result.fixes.xy, projection, MappingOptions())
        assert canvas.grid.cell_size <= 500
        assert f"leave out {count} fixes" in canvas.account().warnings[0]

    def test_strays_do_not_decide_the_frame_but_a_feeding_site_does(self):
        nest = np.random.default_rng(0).normal(0, 30, (900, 2))
        alone, strays, feeding = (
            Canvas.around(np.r_[nest, nest[:count] + 9000], Projection(), MappingOptions()).grid
            for count in (0, 3, 30)
        )
        assert strays == alone
        assert feeding.bounds[2] > 9000


class TestTable:
    @pytest.fixture
    def study(self):
        return [rows([roam(k, HOUR, 0.1)], HOUR, animal=name) for k, name in enumerate(["Ada", "007", "Cy"])]

    def with_table(self, study, tmp_path, text, **options):
        (path := tmp_path / "deployments.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return screened(*study, deployments=path, **options)

    @pytest.mark.parametrize(
        "text",
        [
            "animal,start,end\nAda,2022-03-02 06:00,2022-03-13\nAda,2022-03-20,\n007,,2022-03-25 12:00",
            "Collars\n\nID;From;To;Notes\nADA ;02.03.2022 06:00;13.03.2022;x\n;;;\n"
            "ada;20.03.2022;NA;\n7;;25.03.2022 12:00;\n",
            "animal-id\ttag-id\tdeploy-on-date\tdeploy-off-date\nAda\t1\t3/2/2022 6:00 AM\t3/13/2022\n"
            "Ada\t2\t3/20/2022\t\n007\t3\t\t3/25/2022 12:00 PM\n".encode("utf-16"),
            "Name,Start date,Start time,End date,End time\nAda,2022-03-02,06:00,2022-03-13,\nAda,2022-03-20,,,\n"
            "007,,,2022-03-25,12:00\n",
            "workbook",
        ],
    )
    def test_it_is_read_as_users_save_it(self, study, tmp_path, text):
        if text == "workbook":
            starts, ends = (
                ["2022-03-02 06:00", "2022-03-20 00:00", None],
                ["2022-03-13 00:00", None, "2022-03-25 12:00"],
            )
            table = {
                "animal": ["Ada", "Ada", 7],
                "start": pd.to_datetime(starts),
                "end": pd.to_datetime(ends),
            }
            pd.DataFrame(table).to_excel(tmp_path / "deployments.xlsx", index=False)
            result = screened(*study, deployments=tmp_path / "deployments.xlsx")
        else:
            result = self.with_table(study, tmp_path, text)
        expected = [*range(30), *range(13 * 24, 19 * 24), *range(720 + 24 * 24 + 13, 1440)]
        assert where(result, Status.NOT_DEPLOYED) == expected
        assert result.fixes.row[result.breaks].tolist() == [19 * 24]
        assert (result.screening.unknown_animals, result.screening.unlisted_animals) == ([], ["Cy"])

    def test_it_overrules_the_search_and_unknown_animals_are_named(self, tmp_path):
        live = roam(1, HOUR, 0.1)
        study = [rows([live, still(live[-1], 30, HOUR)], HOUR)]
        result = self.with_table(study, tmp_path, "animal,start,end\na,,\nBob,2022-03-01,\n")
        assert where(result, Status.NOT_DEPLOYED) == []
        assert "no track: Bob" in said(result)

    def test_its_times_are_in_the_zone_of_the_tracks(self, study, tmp_path):
        result = self.with_table(
            study, tmp_path, "animal,start\nAda,2022-03-01 05:00\n", timezone="Asia/Tokyo"
        )
        assert where(result, Status.NOT_DEPLOYED) == list(range(5))

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ("animal,weight\nAda,3\n", "animal, start and end"),
            ("animal,start,end\nAda,2022-03-05,2022-03-02\n", "ends before it starts"),
            ("animal,start,end\nAda,2022-03-05,spring\n", "'spring'.*not a time"),
            ("animal,start,end\nAda,02/03/2022,05/04/2022\n", "--date-order"),
            ("animal,start,end\nAda,2023-01-01,\n7,2023-01-01,\nCy,2023-01-01,\n", "No fix lies within"),
        ],
    )
    def test_a_faulty_one_is_refused(self, study, tmp_path, text, message):
        with pytest.raises(InputError, match=message):
            self.with_table(study, tmp_path, text)
