import gzip
from functools import reduce
from operator import xor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata

from geoengine.errors import InputError
from geoengine.records import Clock, Status

TIMES = pd.date_range("2019-12-31 23:59:57", periods=6, freq="s")


def sentence(body):
    return f"${body}*{reduce(xor, body.encode()):02X}\r\n"


def nmea(dated=True):
    lines = []
    for at, time in enumerate(TIMES):
        place = f"3330.{at}000,S,07015.0000,W"
        lines.append(sentence(f"GNGGA,{time:%H%M%S}.00,{place},1,08,1.{at},52{at}.0,M,30.0,M,,"))
        lines.append(sentence("GPGSV,1,1,01,10,63,137,17"))
        if dated and at in (1, 5):
            lines.append(sentence(f"GNRMC,{time:%H%M%S}.00,A,{place},0.5,54.7,{time:%d%m%y},,,A"))
    return lines


@pytest.mark.parametrize("name", ["log.nmea", "log.TXT", "log.nmea.gz"])
def test_nmea_runs_through_midnight(name, read, write, seconds):
    content = "".join(nmea()).encode()
    records = read(write(gzip.compress(content) if name.endswith("gz") else content, name))
    assert records.time.tolist() == seconds(TIMES).tolist()
    assert records.clock is Clock.UTC
    np.testing.assert_allclose(records.y, -33.5 - np.arange(6) / 600)
    np.testing.assert_allclose(records.x, -70.25)
    assert records.altitude.tolist() == list(range(520, 526))


def test_nmea_void_and_damaged_sentences_give_no_fixes(read, write):
    void = sentence("GPRMC,120000.00,V,3330.0000,S,07015.0000,W,,,060180,,,N")
    lines = nmea()
    records = read(write("".join([void, *lines, lines[0].replace("3330", "3830"), lines[0][:25]]), "a.nmea"))
    assert records.status.tolist() == [Status.NO_POSITION] + [Status.USED] * 6
    assert "2 damaged lines" in records.warnings[0]


def test_nmea_without_dates_or_checksums(read, write):
    records = read(write("\n".join(line.partition("*")[0] for line in nmea(dated=False)), "a.nmea"))
    assert records.clock is Clock.ELAPSED
    assert np.diff(records.time).tolist() == [1] * 5


@pytest.mark.parametrize("header", ["HFDTE311219", "HFDTEDATE:311219,01"])
def test_igc(header, read, write, seconds):
    fixes = [
        f"B{time:%H%M%S}3330{at}00S07015000W{'V' if at == 4 else 'A'}0050000520"
        for at, time in enumerate(TIMES)
    ]
    records = read(write("\r\n".join(["AXYZ123", header, "HFPLTPILOT:Zoë", *fixes]), "flight.IGC"))
    assert records.time.tolist() == seconds(TIMES).tolist()
    assert np.flatnonzero(records.status).tolist() == [4]
    np.testing.assert_allclose(records.y[:4], -33.5 - np.arange(4) / 600)
    assert records.altitude[0] == 520


def test_r_data_frames(flights, read, assert_holds, tmp_path):
    table = flights.astype({"time": str}).astype({"time": object, "bird": "category"})
    rdata.write_rds(tmp_path / "one.rds", table)
    assert_holds(read(tmp_path / "one.rds"), flights)
    rdata.write_rda(tmp_path / "all.RData", {"gps": table, "masses": pd.DataFrame({"g": [1.0, 2.0]}), "n": 3})
    assert_holds(read(tmp_path / "all.RData"), flights)
    with pytest.raises(InputError, match=r"has no table 'fixes'\. It has gps, masses"):
        read(f"{tmp_path / 'all.RData'}:fixes")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.rds", "not R at all", "cannot be read as R data"),
        ("a.igc", "AXYZ123\n", "holds no fixes"),
        ("a.nmea", "hello\n", "holds no fixes"),
        (
            "a.dat",
            "04567 123456   3 31 K B 2015-03-02 10:11:12  12.345  301.234  0.000 401678000\n",
            "Argos's PRV",
        ),
        (
            "a.csv",
            f"time,lon,lat{',c' * 2100}\n1,2.5,3.5{',0' * 2100}\n",
            "2,103 columns, and the limit is 1,500",
        ),
    ],
    ids=["rds", "igc", "nmea", "argos", "wide"],
)
def test_refusals_name_the_cause(name, content, cause, read, write):
    with pytest.raises(InputError, match=cause):
        read(write(content, name))


@pytest.mark.parametrize(
    ("table", "epsg"),
    [("fixes", 4326), ("wall", 4326), ("nested", 4326), ("sf", 4258), ("sp", 4258), ("amt", 4258)],
)
def test_rs_classes_keep_their_times_and_crs(table, epsg, read, seconds):
    records = read(f"{Path(__file__).with_name('classes.rda')}:{table}")
    assert (
        records.time.tolist() == seconds(pd.date_range("2021-05-01 10:00", periods=4, freq="10min")).tolist()
    )
    np.testing.assert_allclose(records.x, [10, 10.01, 10.02, 10.03])
    assert records.crs.to_epsg() == epsg
