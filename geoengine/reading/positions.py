"""Which columns hold the position, how its angles are written, and in what coordinate system."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyproj import CRS, Transformer

from geoengine.arrays import Flags, Floats
from geoengine.errors import InputError, OptionError
from geoengine.options import ReadingOptions
from geoengine.reading.column_names import (
    ALTITUDE_NAMES,
    PositionPair,
    lone_axis,
    position_pairs,
    ranked,
    squeezed,
    words,
)
from geoengine.reading.layers import parse_crs
from geoengine.reading.tables import (
    NotTracks,
    Sheet,
    X,
    Y,
    Z,
    captures,
    column_numbers,
    distinct,
    is_text,
    matches,
    parse_numbers,
    plain_numbers,
    rows_matching,
    spread,
    texts_at,
)
from geoengine.transforms import WGS84

CRS_REMEDY = "Give its code with --input-crs, such as EPSG:32630, or --input-crs local for plain metres."
_WKT_POINT = r"^(?:SRID=\d+;)?POINT ?Z?M? ?\( ?(?P<x>\S+) (?P<y>[^\s)]+)"
_FOOT = 0.3048
_SAMPLE = 1000
_NUMBER = r"\d+(?:\.\d*)?"
_BREAK = r"[^\w.+-]+|[dms\x{ba}]\s*"
_ANGLE = (
    rf"^(?P<before>[NSEW]?)\s*(?P<sign>[-+]?)(?P<degrees>{_NUMBER})(?:(?:{_BREAK})(?P<minutes>{_NUMBER}))?"
    rf"(?:(?:{_BREAK})(?P<seconds>{_NUMBER}))?[^\w.+)-]*(?P<after>[NSEW]?)$"
)


@dataclass(frozen=True)
class Positions:
    """The position of each row, NaN where it has none."""

    x: Floats
    y: Floats
    crs: CRS | None
    columns: tuple[str, ...]
    why: str
    may_be_metres: bool = False  # degrees were assumed from the range of the values alone
    warnings: tuple[str, ...] = ()

    @property
    def present(self) -> Flags:
        """Which rows have a position."""
        return ~np.isnan(self.x)


def find_positions(sheet: Sheet, options: ReadingOptions) -> Positions:
    """Return the positions in the columns asked for, else in the geometry, else in the likeliest columns."""
    if (options.x is None) != (options.y is None):
        raise OptionError("--x and --y go together. Give both.")
    is_local = options.input_crs == "local"
    given = parse_crs(options.input_crs, "--input-crs") if options.input_crs and not is_local else None
    if options.x and options.y:
        x, y = sheet.named(options.x, "--x"), sheet.named(options.y, "--y")
        is_lonlat = not options.input_crs and any(pair.is_lonlat for pair in position_pairs([x, y]))
        found = _from_columns(sheet, PositionPair(x, y, is_lonlat, True), given, is_local, "--x and --y")
    elif sheet.has(X):
        found = _from_geometry(sheet, given, is_local)
    else:
        found = _from_likeliest_columns(sheet, given, is_local)
    if given is not None:
        _check_area(sheet, found, given)
    return found


def find_altitude(sheet: Sheet, options: ReadingOptions) -> tuple[Floats | None, dict[str, object]]:
    """Return the altitude in metres, if there is one; and which column was taken, and why."""
    if options.altitude:
        names = [sheet.named(options.altitude, "--altitude")]
    elif sheet.is_result:  # where an "elevation" is that of the ground
        names = ["altitude"]
    else:
        names = [*ranked(sheet.names, ALTITUDE_NAMES), Z]
    for name in filter(sheet.has, names):
        altitude = column_numbers(sheet.table[name], sheet.decimal_mark, with_unit=True)
        if not np.isnan(altitude).all():
            first = texts_at(sheet.table[name], [int(np.isnan(altitude).argmin())])[0]
            if {"ft", "feet"} & {*words(name), *words(first)}:
                altitude *= _FOOT
            why = "--altitude" if options.altitude else "its name"
            return altitude, {"columns": ["geometry" if name == Z else name], "why": why}
    if options.altitude:
        raise InputError(f"Column {names[0]!r} of {sheet} holds no numbers. Check --altitude.")
    return None, {"columns": [], "why": "none found"}


def _from_geometry(sheet: Sheet, given: CRS | None, is_local: bool) -> Positions:
    x, y = (column_numbers(sheet.table[axis], ".") for axis in (X, Y))
    if is_local or (sheet.is_result and not given and sheet.crs is None):
        return _checked(sheet, Positions(x, y, None, ("geometry",), "local metres"))
    found = Positions(x, y, given or sheet.crs or WGS84, ("geometry",), "the layer's geometry")
    if given and sheet.crs and not given.equals(sheet.crs, ignore_axis_order=True):
        warning = (
            f"{sheet} says that it is in {sheet.crs.name}, but was read as {given.name}, as --input-crs says."
        )
        found = replace(found, warnings=(warning,))
    return _checked(sheet, replace(found, may_be_metres=not (given or sheet.crs)))


def _from_likeliest_columns(sheet: Sheet, given: CRS | None, is_local: bool) -> Positions:
    pairs = position_pairs(sheet.names)
    filled = [pair for pair in pairs if not (sheet.is_empty(pair.x) or sheet.is_empty(pair.y))]
    if not filled:
        if pairs:
            raise NotTracks(
                f"{sheet} has no fixes: its column {next(filter(sheet.is_empty, pairs[0][:2]))!r} is empty."
            )
        return _without_names(sheet, given, is_local)
    if is_local or (given is not None and given.is_projected):
        filled = [pair for pair in filled if not pair.is_lonlat] or filled
    if len(filled) > 1 and not filled[0].is_plain:
        # The place of a nest or a release repeats, while that of the animal changes.
        variety = {pair: len(distinct(sheet.table[pair.x].slice(0, 100_000))[0]) for pair in filled}
        filled.sort(key=lambda pair: variety[pair] < max(variety.values()) / 2)
    if not (given or is_local) and _is_projected_amt_track(sheet, filled[0]):
        warning = (
            f"{sheet} is a projected amt track that has lost its coordinate system (CRS). It was read as plain "
            "metres, so its maps have no place on Earth. Give the code with --input-crs, such as EPSG:32630."
        )
        return replace(_from_columns(sheet, filled[0], None, True, "their names"), warnings=(warning,))
    found = _from_columns(sheet, filled[0], given, is_local, "their names")
    rivals = [pair.x for pair in filled[1:] if pair[2:] == filled[0][2:]]
    if rivals:
        warning = (
            f"{sheet} has several positions. {filled[0].x!r} and {filled[0].y!r} were taken, not "
            f"{', '.join(map(repr, rivals))}. Choose with --x and --y."
        )
        found = replace(found, warnings=(*found.warnings, warning))
    return found


def _is_projected_amt_track(sheet: Sheet, pair: PositionPair) -> bool:
    """R's amt names its axes x_ and y_, measures steps in their units, and leaves the CRS behind in a CSV."""
    if pair[:2] != ("x_", "y_"):
        return False
    x, y = (column_numbers(sheet.table[name], sheet.decimal_mark) for name in pair[:2])
    return bool((np.maximum(np.abs(x), np.abs(y)) > 360).sum() > np.isfinite(x + y).sum() / 2)


def _from_columns(sheet: Sheet, pair: PositionPair, given: CRS | None, is_local: bool, why: str) -> Positions:
    columns, crs = (pair.x, pair.y), None if is_local else given or WGS84
    if crs is not None and crs.is_geographic:
        (x, y), written_as_angles, note = read_angles(sheet, pair)
        may_be_metres = not (given or pair.is_lonlat or written_as_angles)
        return _checked(sheet, Positions(x, y, crs, columns, why + note, may_be_metres))
    for name in columns:
        column = sheet.table[name]
        if (
            sheet.decimal_mark is None
            and is_text(column)
            and matches(distinct(column)[0], r"\d,\d{3}$").any()
        ):
            raise InputError(
                f"The commas in column {name!r} of {sheet} may mark decimals or thousands. "
                "Save the file without thousands separators, or with decimal points."
            )
    x, y = (column_numbers(sheet.table[name], sheet.decimal_mark) for name in columns)
    if pair.is_lonlat and _within_degrees(x, y)[np.isfinite(x + y)].all():
        raise InputError(
            f"Columns {pair.x!r} and {pair.y!r} of {sheet} hold degrees, but --input-crs says that they do not. "
            "Leave it out. To choose the grid of the results, use --crs."
        )
    for name in sheet.names:
        if re.fullmatch(r"(gps)?(utm)?zone", squeezed(name)) and crs is not None and "UTM" in crs.name:
            zones = {
                zone
                for text in distinct(sheet.table[name])[0].to_pylist()
                for zone in re.findall(r"^\d+", str(text))
            }
            if len(zones) > 1:
                raise InputError(
                    f"The positions in {sheet} are in several UTM zones ({', '.join(sorted(zones))}; column "
                    f"{name!r}), so no one --input-crs fits. Export longitude and latitude instead."
                )
    return _checked(sheet, Positions(x, y, crs, columns, why))


def _without_names(sheet: Sheet, given: CRS | None, is_local: bool) -> Positions:
    """Find points written as WKT, or two neighbouring columns that look like degrees."""
    for name in sheet.names:
        if is_text(sheet.table[name]):
            texts, codes = distinct(sheet.table[name])
            if matches(texts[:100], _WKT_POINT).any():
                x, y = (spread(plain_numbers(axis), codes) for axis in captures(texts, _WKT_POINT).values())
                crs = None if is_local else given or WGS84
                return _checked(
                    sheet, Positions(x, y, crs, (name,), "points as WKT", not (given or is_local))
                )
    lack = lone_axis(sheet.names) or f"has no position among its columns ({sheet.listing()})"
    lack = lack if sheet.has_header else "has no header"
    looks = [_degree_reach(sheet, name) for name in sheet.names]
    for at, (first, second) in enumerate(pairwise(looks)):
        if first and second and min(first, second) <= 90:
            if max(first, second) > 90 and not sheet.has_header:
                x_name, y_name = sheet.names[at : at + 2][:: 1 if first > 90 else -1]
                why = "their values, since only a longitude exceeds 90"
                return _from_columns(sheet, PositionPair(x_name, y_name, False, True), given, is_local, why)
            raise (NotTracks if sheet.has_header else InputError)(
                f"{sheet} {lack}. Columns {at + 1} and {at + 2} look like degrees, but not which is which. "
                f"Give --y {at + 1} --x {at + 2} if the latitude comes first, else --x {at + 1} --y {at + 2}."
            )
    raise NotTracks(
        f"{sheet} {lack}. Name the columns of the position with --x and --y, or give their numbers."
    )


def _degree_reach(sheet: Sheet, name: str) -> float:
    """Return the usual size of a column's values if they have the range and the decimals of degrees, else 0."""
    values = column_numbers(sheet.table[name].slice(0, _SAMPLE), sheet.decimal_mark)
    values = np.abs(values[np.isfinite(values) & (values != 0)])
    if len(values) == 0 or values.max() > 360 or (values.round(3) == values).mean() > 0.5:
        return 0.0
    return float(np.median(values))


def _within_degrees(x: Floats, y: Floats) -> Flags:
    return (x >= -180) & (x <= 360) & (y >= -90) & (y <= 90)


def _checked(sheet: Sheet, found: Positions) -> Positions:
    """Blank the failed fixes, and refuse values that the coordinate system cannot hold."""
    x, y = found.x, found.y
    present = np.isfinite(x) & np.isfinite(y)
    warnings = [*found.warnings, *_unreadable(sheet, found, present)]
    if found.crs is not None:
        present &= (x != 0) | (y != 0)
    if found.crs is not None and found.crs.is_geographic:
        beyond = present & ~_within_degrees(x, y)
        # One impossible value, over and over, is a logger's code for a failed fix.
        if beyond.any() and (len(np.unique(x[beyond] + y[beyond])) > 2 or beyond.sum() == present.sum()):
            if beyond.sum() > 0.02 * present.sum():
                raise _not_degrees(sheet, found, beyond)
            warnings.append(
                f"{beyond.sum()} positions are not on Earth, first in {sheet.where(int(beyond.argmax()))}."
            )
        present &= ~beyond
    if not present.any():
        raise NotTracks(f"{sheet} has no fixes: every position is empty or 0,0.")
    if not present.all():
        x[~present] = y[~present] = np.nan
    return replace(found, warnings=tuple(warnings))


def _unreadable(sheet: Sheet, found: Positions, present: Flags) -> list[str]:
    """Report the cells that hold digits and yet no coordinate, and refuse if they are many."""
    for name, values in zip(found.columns, (found.x, found.y), strict=False):
        if sheet.has(name) and is_text(sheet.table[name]) and not present.all():
            texts, codes = distinct(sheet.table[name])
            lost = rows_matching(texts, codes, r"\pN") & np.isnan(values)
            if lost.any():
                row = int(lost.argmax())
                message = (
                    f"{lost.sum():,} values in column {name!r} cannot be read as a coordinate, first "
                    f"{texts[codes[row]].as_py()[:40]!r} in {sheet.where(row)}."
                )
                if lost.sum() > max(0.1 * present.sum(), 2) or not present.any():
                    raise InputError(f"{message} Write them as decimal numbers, or choose with --x and --y.")
                return [message]
    return []


def _not_degrees(sheet: Sheet, found: Positions, beyond: Flags) -> InputError:
    row = int(beyond.argmax())
    columns = " and ".join(map(repr, found.columns))
    example = f"{found.x[row]:.10g}, {found.y[row]:.10g} in {sheet.where(row)}"
    if _within_degrees(found.y[beyond], found.x[beyond]).mean() > 0.9 and not found.may_be_metres:
        return InputError(
            f"Latitude and longitude seem to be swapped: {columns} hold {example}, and a latitude cannot "
            f"exceed 90. {_swap_remedy(found)}"
        )
    if sheet.crs is not None:
        return InputError(f"The position {example} is not in degrees, as the file says it is. {CRS_REMEDY}")
    return InputError(
        f"The position in {columns} is not longitude and latitude in degrees ({example}), and the file does "
        f"not name its coordinate system (CRS). {CRS_REMEDY}"
        + (
            f" If they are degrees, they are swapped. {_swap_remedy(found)}"
            if _within_degrees(found.y[row], found.x[row])
            else ""
        )
    )


def _swap_remedy(found: Positions) -> str:
    if len(found.columns) < 2:
        return "Rebuild the points with the longitude as x."
    return f'Give --x "{found.columns[1]}" --y "{found.columns[0]}".'


def _check_area(sheet: Sheet, found: Positions, crs: CRS) -> None:
    """Refuse positions that lie far from where the CRS that the user gave is used."""
    area = crs.area_of_use
    if area is None or area.west > area.east or crs.geodetic_crs is None or sheet.is_ours:
        return
    x, y = (float(np.nanmedian(axis)) for axis in (found.x, found.y))
    to_degrees = Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True)

    def degrees_outside(east: float, north: float) -> float:
        lon, lat = to_degrees.transform(east, north)
        lon = lon - 360 * (lon > 180)
        return float(max(area.west - lon, lon - area.east, area.south - lat, lat - area.north, 0))

    where = f"The positions in {sheet}, around {x:.10g}, {y:.10g},"
    if crs.is_projected and _within_degrees(found.x, found.y)[found.present].all():
        raise InputError(
            f"{where} are too small for {crs.name}. Leave out --input-crs if they are degrees, or give "
            "--input-crs local if they are plain metres. To choose the grid of the results, use --crs."
        )
    if degrees_outside(x, y) > 10 and degrees_outside(y, x) < 3:
        raise InputError(f"{where} fit {crs.name} only with x and y swapped. {_swap_remedy(found)}")
    if degrees_outside(x, y) > 25:
        raise InputError(f"{where} lie far outside the area of {crs.name}. Check --input-crs.")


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
