"""Longitude and latitude in the ways they are written: signed, with hemisphere letters, or in minutes."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geoengine.arrays import Flags, Floats
from geoengine.errors import InputError
from geoengine.reading.arrow import captures, distinct, is_text, matches, rows_matching, spread
from geoengine.reading.column_names import PositionPair, squeezed, words
from geoengine.reading.numbers import column_numbers, parse_numbers, plain_numbers
from geoengine.reading.sheet import Sheet

_NUMBER = r"\d+(?:\.\d*)?"
_BREAK = r"[^\w.+-]+|[dms\x{ba}]\s*"
_ANGLE = (
    rf"^(?P<before>[NSEW]?)\s*(?P<sign>[-+]?)(?P<degrees>{_NUMBER})(?:(?:{_BREAK})(?P<minutes>{_NUMBER}))?"
    rf"(?:(?:{_BREAK})(?P<seconds>{_NUMBER}))?[^\w.+)-]*(?P<after>[NSEW]?)$"
)


def read_angles(sheet: Sheet, pair: PositionPair) -> tuple[tuple[Floats, Floats], bool, str]:
    """Return signed degrees; whether they were written as only angles are; and a note on how."""
    (x, x_letters), (y, y_letters) = _axis(sheet, pair.x, "ew"), _axis(sheet, pair.y, "ns")
    lettered = x_letters or y_letters
    if (lettered or pair.is_lonlat) and _are_packed_minutes(x, y):
        return (_unpacked(x), _unpacked(y)), True, ", as degrees and minutes (ddmm.mm)"
    return (x, y), lettered, ", with hemisphere letters" if lettered else ""


def _axis(sheet: Sheet, name: str, letters: str) -> tuple[Floats, bool]:
    column = sheet.table[name]
    lettered = False
    if is_text(column):
        texts, codes = distinct(column)
        texts = pc.replace_substring(pc.utf8_trim_whitespace(texts), "\u2212", "-")
        _refuse_other_axis(sheet, name, texts, letters)
        parts = captures(pc.replace_substring(texts, ",", "."), _ANGLE)
        minutes, seconds = (np.nan_to_num(plain_numbers(parts[unit])) for unit in ("minutes", "seconds"))
        angles = plain_numbers(parts["degrees"]) + minutes / 60 + seconds / 3600
        angles[(minutes >= 60) | (seconds > 60)] = np.nan
        angles[matches(texts, rf"^[NE]?\s*-|^{letters[1]}|{letters[1]}$")] *= -1
        plain = parse_numbers(texts, sheet.decimal_mark or ",")
        degrees = spread(np.where(np.isnan(plain), angles, plain), codes)
        lettered = bool((np.isnan(plain) & np.isfinite(angles)).any())
    else:
        degrees = column_numbers(column, sheet.decimal_mark)
    degrees = _with_minute_columns(sheet, name, degrees)
    if (negative := _hemisphere_column(sheet, name, letters)) is not None:
        return np.where(negative, -np.abs(degrees), degrees), True
    # As in "Longitude (°W)". A bare "lat_s" may as well be a smoothed latitude.
    reversing = r"(?i)\bwest\b|[\W_]w\W*$" if letters == "ew" else r"(?i)\bsouth\b|([(\[°]|deg\w* )\s*s\W*$"
    if re.search(reversing, name) and letters[0] not in words(name) and not (degrees < 0).any():
        return -degrees, True
    return degrees, lettered


def _refuse_other_axis(sheet: Sheet, name: str, texts: pa.Array, letters: str) -> None:
    others = "ns" if letters == "ew" else "ew"
    if matches(texts, rf"^[{others}]\s*\d|\d[^\w.]*[{others}]$").sum() > matches(texts, r"\d").sum() / 2:
        raise InputError(
            f"Latitude and longitude seem to be swapped: column {name!r} of {sheet} is marked "
            f"{' or '.join(others.upper())}. Name the columns with --x and --y."
        )


def _with_minute_columns(sheet: Sheet, name: str, degrees: Floats) -> Floats:
    """Add columns such as lat_min and lat_sec to whole degrees."""
    for other, unit, in_degree in zip(sheet.after(name), ("min", "sec"), (60, 3600), strict=False):
        last = words(other)[-1:]
        if (
            not (last and (last[0].startswith(unit) or last[0] == unit[0]))
            or words(other)[:1] != words(name)[:1]
        ):
            break
        if unit == "min" and np.nanmax(degrees % 1, initial=0) > 0:
            break
        degrees = degrees + np.copysign(
            column_numbers(sheet.table[other], sheet.decimal_mark) / in_degree, degrees
        )
    return degrees


def _hemisphere_column(sheet: Sheet, name: str, letters: str) -> Flags | None:
    """Return the rows that a column of letters, beside this one or named for them, puts south or west."""
    at = sheet.names.index(name)
    beside = sheet.names[at + 1 : at + 2] + sheet.names[max(at - 1, 0) : at]
    axis, full = ("lon|lng", "east|west") if letters == "ew" else ("lat", "north|south")
    for other in sheet.names:
        is_named = re.fullmatch(
            rf"(gps)?(({axis})\w*(dir|direction|ref|{letters})|(({axis})\w*)?(hemi\w*|{letters}(ind\w*)?|{letters[::-1]}))",
            squeezed(other),
        )
        # Beside a latitude, a column of S under any other name may be a species or a state.
        is_beside = other in beside and re.match(r"column|dir", other.lower())
        if is_text(sheet.table[other]) and (is_named or is_beside):
            texts, codes = distinct(sheet.table[other])
            if len(texts) and matches(texts, rf"^\s*([{letters}]|{full})\s*$").all():
                return rows_matching(texts, codes, rf"^\s*{letters[1]}")
    return None


def _are_packed_minutes(x: Floats, y: Floats) -> bool:
    """Say whether values are NMEA's, in which 5151.497 is 51 degrees and 51.497 minutes."""
    stride = len(x) // 5000 + 1
    x, y = np.abs(x[::stride]), np.abs(y[::stride])
    is_fix = np.isfinite(x + y) & (x + y > 0)
    x, y = x[is_fix], y[is_fix]
    possible = (x <= 18000) & (y <= 9000) & (x % 100 < 60) & (y % 100 < 60)
    # Values up to 180 in both columns may be degrees the wrong way round.
    return bool(len(x) and possible.mean() > 0.99 and (np.maximum(x / 2, y) > 180).mean() > 0.5)


def _unpacked(packed: Floats) -> Floats:
    degrees, minutes = np.divmod(np.abs(packed), 100)
    return np.copysign(degrees + minutes / 60, packed)
