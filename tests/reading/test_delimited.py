import bz2
import csv
import gzip
import lzma

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from geoengine.errors import InputError
from geoengine.options import ReadingOptions
from geoengine.reading import delimited, read_deployments, sources
from geoengine.records import Clock, Status


def text(frame, **style):
    return frame.to_csv(index=False, **{"lineterminator": "\n", **style})


def with_line(frame, at, line):
    lines = text(frame).splitlines()
    return "\n".join([*lines[:at], line, *lines[at:]]) + "\n"


SAVINGS = {
    "plain": text,
    "tabs": lambda frame: text(frame, sep="\t"),
    "spaces, also inside the time": lambda frame: text(frame).replace(",", " "),
    "padded with NUL": lambda frame: text(frame).replace("Zoë,", "Zoë\0\0,", 3) + "\0" * 99,
    "bars": lambda frame: text(frame, sep="|"),
    "spaces": lambda frame: text(frame, sep=" ").replace('" ', '"    '),
    "decimal commas": lambda frame: text(frame, sep=";", decimal=","),
    "quoted decimal commas": lambda frame: text(frame, decimal=","),
    "all quoted": lambda frame: text(frame, quoting=csv.QUOTE_ALL),
    "padded": lambda frame: text(frame).replace(",", " , "),
    "bare CR": lambda frame: text(frame, lineterminator="\r"),
    "doubled CR": lambda frame: text(frame, lineterminator="\r\r\n"),
    "byte-order mark": lambda frame: text(frame).encode("utf-8-sig"),
    "UTF-16": lambda frame: text(frame, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "UTF-16 unmarked": lambda frame: text(frame).encode("utf-16-le"),
    "Windows-1252": lambda frame: text(frame).encode("cp1252"),
    "separator hint": lambda frame: "sep=;\n" + text(frame, sep=";"),
    "title": lambda frame: "Latitude, longitude and time\nHome lat,51.7,Home lon,-1.3\n\n" + text(frame),
    "commented header": lambda frame: "# logger 5\n#" + text(frame),
    "units row": lambda frame: with_line(frame, 1, ",UTC,deg,deg,m"),
    "empty rows": lambda frame: with_line(frame, 9, ",,,,") + ",,,,\n\n",
    "comment among rows": lambda frame: with_line(frame, 9, "# battery changed"),
    "files pasted together": lambda frame: text(frame[:30]) + text(frame[30:]),
    "trailing separator": lambda frame: text(frame).replace("\n", ",\n").replace("alt,", "alt"),
    "row names": lambda frame: frame.to_csv(index_label=False),
    "line break in a cell": lambda frame: text(frame.assign(note='said "hi",\nand left')),
    "thousands": lambda frame: text(frame.assign(alt=frame["alt"].map("{:,.1f}".format))),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_way_of_saving_gives_the_same_fixes(saving, flights, read, write, assert_holds):
    records = read(write(SAVINGS[saving](flights)))
    assert_holds(records, flights)
    np.testing.assert_allclose(records.altitude, flights["alt"])


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_compressed(suffix, module, flights, read, write, assert_holds):
    packed = module.compress(text(flights).encode())
    assert_holds(read(write(packed, f"a.csv{suffix}")), flights)
    with pytest.raises(InputError, match=r"b\.csv.* cannot be read"):
        read(write(packed[:-40], f"b.csv{suffix}"))


@pytest.mark.parametrize("saving", ["plain", "bare CR", "doubled CR", "line break in a cell"])
def test_rows_survive_being_cut_into_blocks(saving, flights, read, write, assert_holds, monkeypatch):
    for module in (sources, delimited):
        monkeypatch.setattr(module, "BLOCK_BYTES", 251)
    assert_holds(read(write(SAVINGS[saving](flights))), flights)


def test_a_last_line_cut_in_mid_number_is_no_fix(flights, read, write):
    records = read(write(text(flights) + "Zoë,2021-05-14 13:00:15,-1.29,51.8"))
    assert records.status.tolist() == [Status.USED] * 60 + [Status.NO_POSITION]


def test_extra_cells_are_reported(flights, read, write):
    records = read(write(with_line(flights, 61, "Zoë,2021-05-14 13:00:15,-1.29,51.8,10,stray")))
    assert len(records.x) == 61
    assert "10,stray" in records.warnings[0]


def test_an_open_quote_does_not_swallow_rows(flights, read, write):
    flights["note"] = "ok"
    with pytest.raises(InputError, match="quotation mark"):
        read(write(text(flights).replace(",ok\n", ',"ok\n', 1)))


def test_columns_keep_sensible_types(flight, read, write):
    frame = flight.assign(
        ring=["1.10"] * 30, code="0042", release=3, label="x", serial_no="12345678901234567890"
    )
    frame = frame.assign(late=[1] * 29 + [1.5], gaps=["NA", "2,5"] * 15)
    columns = read(write(frame)).columns
    assert columns.slice(29).select(range(4, 11)).to_pylist() == [
        {"ring": "1.10", "code": "0042", "release": 3, "label": "x", "serial_no": "12345678901234567890",
         "late": 1.5, "gaps": 2.5}
    ]  # fmt: skip
    assert columns["release"].type == pa.int64()


def test_text_far_down_a_column_of_numbers(read, write, seconds):
    times = pd.date_range("2021-05-14", periods=1000, freq="s")
    frame = pd.DataFrame({"time": times, "lon": np.linspace(1, 1.1, 1000).astype(object), "lat": 50.0})
    frame.loc[900, "lon"] = "no fix"
    records = read(write(frame))
    assert np.flatnonzero(records.status).tolist() == [900]
    np.testing.assert_array_equal(records.time, seconds(times))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n\n", "is empty"),
        ("time,lon,lat\n", "no rows of data"),
        ("Dear colleague, here are the data.\n", "no table"),
        (bytes(range(256)) * 9, "no table|no header|no position"),
        ("time,a,b\n1,2,3\n2,3,4\n", "--x and --y"),
        ("time,lon,lat\n1,,\n2,0,0\n", "no fixes"),
    ],
)
def test_what_is_not_a_track_is_refused(content, cause, read, write):
    with pytest.raises(InputError, match=cause):
        read(write(content))


def test_workbook_with_a_title_and_a_sheet_of_notes(flights, read, tmp_path, assert_holds):
    path = tmp_path / "study.xlsx"
    split = flights.assign(date=flights["time"].dt.date, time=flights["time"].dt.time)
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Fixes of 2021"]}).to_excel(book, sheet_name="Notes", index=False)
        split.to_excel(book, sheet_name="Fixes", index=False, startrow=2, startcol=1)
    assert_holds(read(path), flights)
    assert "Notes" in read(path).warnings[0]
    assert read(f"{path}:Fixes").warnings == ()
    with pytest.raises(InputError, match="It has Notes, Fixes"):
        read(f"{path}:Other")


def test_workbook_with_a_sheet_for_each_animal(flights, read, tmp_path, assert_holds):
    with pd.ExcelWriter(tmp_path / "study.xlsx") as book:
        for bird, rows in flights.groupby("bird"):
            rows.drop(columns="bird").to_excel(book, sheet_name=bird, index=False)
    assert_holds(read(tmp_path / "study.xlsx"), flights.assign(bird="study/" + flights["bird"]))


def test_only_some_numbers_of_a_column_need_a_thousands_separator(flight, read, write):
    cells = [f"{height:,.1f}".replace(",", " ").replace(".", ",") for height in flight["alt"]]
    records = read(write(flight.assign(alt=cells).to_csv(index=False, sep=";", decimal=",")))
    assert records.altitude.tolist() == flight["alt"].tolist()


def test_a_first_deployment_without_dates_is_no_row_of_units(write):
    periods = read_deployments(
        write("animal,start,end\nAda,,\nBo,2021-05-14,\n"), ReadingOptions(), Clock.UTC
    )
    assert periods["Ada"] == [(-np.inf, np.inf)]
