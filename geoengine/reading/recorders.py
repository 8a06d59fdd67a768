"""The logs of GPS receivers and flight recorders: NMEA and IGC."""

import re
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from geoengine.arrays import Floats, latest_flagged
from geoengine.progress import Progress
from geoengine.reading.sources import Source, read_blocks
from geoengine.reading.tables import NotTracks, Origin, Sheet, sheet_of
from geoengine.reading.timestamps import DAY, day_number

NMEA_SENTENCE = re.compile(rb"\$[A-Z]{2}(?:RMC|GGA|GLL|ZDA),[^\r\n$*]*(\*\w\w)?")
_NMEA_FIELDS = {"lon": "lon", "lat": "lat", "alt": "altitude", "HDOP": "hdop", "numSV": "satellites"}


def read_nmea(source: Source, progress: Progress) -> Iterator[Sheet]:
    """Yield a row for each moment that the sentences of an NMEA 0183 log speak of."""
    from pynmeagps import NMEAMessageError, NMEAParseError, NMEAReader, NMEATypeError

    rows: list[dict[str, Any]] = []
    damaged, has_checksums = 0, False
    for sentence in filter(None, map(NMEA_SENTENCE.search, _lines(source, progress))):
        has_checksums |= bool(sentence[1])
        try:
            message = NMEAReader.parse(sentence[0] + b"*" * (not sentence[1]), validate=int(has_checksums))
        except NMEAMessageError, NMEAParseError, NMEATypeError, ValueError:
            damaged += 1
            continue
        said = {name: value for name, value in vars(message).items() if value != ""}
        if "time" not in said:
            continue
        clock = said["time"]
        seconds = 3600 * clock.hour + 60 * clock.minute + clock.second + clock.microsecond / 1e6
        if not rows or rows[-1]["seconds"] != seconds:
            rows.append({"seconds": seconds})
        if said.get("status") == "V" or said.get("quality") == 0:  # no fix, and maybe no true date yet
            continue
        rows[-1] |= {column: said[name] for name, column in _NMEA_FIELDS.items() if name in said}
        if "date" in said:
            rows[-1]["day"] = (said["date"] - date(1970, 1, 1)).days
        elif "year" in said:
            rows[-1]["day"] = day_number("{year}-{month}-{day}".format_map(said), "ymd")
    names = ("seconds", "day", *_NMEA_FIELDS.values())
    columns = {name: np.array([row.get(name, np.nan) for row in rows], dtype=float) for name in names}
    yield _log_sheet(source, columns, damaged)


def read_igc(source: Source, progress: Progress) -> Iterator[Sheet]:
    """Yield the fixes of an IGC flight log."""
    from libigc.gnss_fix import GNSSFix

    lines = [line.decode("latin_1") for line in _lines(source, progress)]
    records = [GNSSFix.build_from_B_record(line, 0) for line in lines if line.startswith("B")]
    fixes = list(filter(None, records))
    seconds, lon, lat, gnss, pressure = (
        np.array([getattr(fix, name) for fix in fixes])
        for name in ("rawtime", "lon", "lat", "gnss_alt", "press_alt")
    )
    is_void = np.array([fix.validity == "V" for fix in fixes], dtype=bool)
    if not is_void.all():  # a recorder without GPS altitude marks every fix so
        lon[is_void] = np.nan
    # libigc gives the date only of a flight that passes its checks for a glider.
    stated = re.search(r"(?im)^H.DTE\D*(\d{6})", "\n".join(lines))
    day = np.full(len(fixes), np.nan)
    day[:1] = day_number(stated[1], "dmy") if stated else np.nan
    columns = {"seconds": seconds, "day": day, "lon": lon, "lat": lat}
    yield _log_sheet(
        source, columns | {"altitude": gnss if gnss.any() else pressure}, len(records) - len(fixes)
    )


def _lines(source: Source, progress: Progress) -> Iterable[bytes]:
    rest = b""
    for block, _ in read_blocks(source, progress):
        *lines, rest = re.split(rb"[\r\n]+|(?=\$)", rest[-1000:] + block)
        yield from lines
    yield rest


def _log_sheet(source: Source, columns: dict[str, Floats], damaged: int) -> Sheet:
    """Return the sheet of a log, in which only some rows state the day, and the others follow through midnight."""
    seconds, day = columns.pop("seconds"), columns.pop("day")
    if len(seconds) == 0:
        raise NotTracks(f"{source.shown} holds no fixes that can be read.")
    has_fix, is_dated = np.isfinite(columns["lon"]), np.isfinite(day)
    clock = seconds[np.maximum(latest_flagged(has_fix), has_fix.argmax())]  # it may be wrong without a fix
    midnights = np.cumsum(np.diff(clock, prepend=clock[0]) < -DAY / 2)
    if is_dated.any():
        nearest = np.maximum(latest_flagged(is_dated), is_dated.argmax())
        seconds = seconds + (day[nearest] + midnights - midnights[nearest]) * DAY
    ticks = np.rint(seconds * 1000).astype(np.int64)
    time = (
        pa.array(ticks, pa.timestamp("ms", "UTC"))
        if is_dated.any()
        else pa.array(ticks.astype(np.int32), pa.time32("ms"))
    )
    filled = {
        name: pa.array(values, mask=np.isnan(values))
        for name, values in columns.items()
        if name in ("lon", "lat") or np.isfinite(values).any()
    }
    warnings = (f"{damaged:,} damaged lines of {source.shown} were left out.",) if damaged else ()
    return sheet_of(pa.table({"time": time, **filled}), Origin(source.shown), warnings=warnings)
