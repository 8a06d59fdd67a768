"""The bands of raster files: which of them are one layer that changes in time, and when each of those holds."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import BufferedDatasetWriter, DatasetReader, DatasetWriter
from rasterio.vrt import WarpedVRT

from geoengine.arrays import Floats, Integers
from geoengine.errors import InputError
from geoengine.reading import DAY
from geoengine.transforms import WGS84

OpenRaster = DatasetReader | DatasetWriter | BufferedDatasetWriter | WarpedVRT

RASTER_SUFFIXES = (".tif", ".tiff", ".nc", ".nc4", ".grib", ".grib2", ".grb", ".grb2", ".img", ".asc", ".bil")
_MOST_FRAMES = 1_000_000  # GDAL's own limit would drop all but four years of hours
_CACHE = 128 << 20  # bytes; GDAL's own is a share of the machine's memory
_LONGEST_GAP = 2.5  # in a stack's usual intervals
_YEAR, _MONTH, _DAY = r"(?<!\d)(?P<year>19[5-9]\d|20\d\d)", r"(?P<month>0[1-9]|1[0-2])", r"(?P<day>[0-3]\d)"
_CLOCK = (
    r"(?:[T_. -]?(?P<hour>[01]\d|2[0-3])(?:[:._h-]?(?P<minute>[0-5]\d)(?:[:._-]?(?P<second>[0-5]\d))?)?Z?)?"
)
_DATES = [
    re.compile(_YEAR + pattern + r"(?!\d)")
    for pattern in (
        rf"(?P<mark>[-_./]?){_MONTH}(?P=mark){_DAY}{_CLOCK}",
        r"(?P<mark>[-_./])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"[-_.]?(?P<ordinal>[0-3]\d\d)",
        rf"[-_./]?{_MONTH}",
        r"[-_./](?P<month>[1-9])",
        "",
    )
]
_MONTH_NAME = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(r?uary|ch|il|e|y|ust|t?ember|ober)?"
_YEAR_LAST = re.compile(
    rf"(?<!\d)(\d\d?([-_./])\d\d?\2|[0-3]\d[0-3]\d|(?<![a-z])({_MONTH_NAME})[-_. ,]*(\d\d?[-_. ,]+)?)(19|20)\d\d(?!\d)",
    re.IGNORECASE,
)


class Frame(NamedTuple):
    """One band, with its time if it has one."""

    source: Any  # what rasterio opens, or an open raster
    band: int
    file: Path
    crs: Any
    name: str  # if it stands alone
    variable: str  # of a NetCDF file
    series: str = ""  # what it has in common with the other bands of its layer
    time: float | None = None
    period: tuple[float, float] | None = None  # that the file says it holds for
    is_moment: bool = False  # its time is the middle of what it stands for, as in CF, and not the start


@dataclass(frozen=True)
class Timeline:
    """When each of some frames holds: for a period, or at a moment from which it fades into the next."""

    starts: Floats
    ends: Floats
    fades: bool

    @classmethod
    def of(cls, frames: Sequence[Frame]) -> Timeline:
        """Take frames in order. One of a daily, monthly or yearly series holds for its calendar day, month or year."""
        if all(frame.period for frame in frames):
            starts, ends = np.array([frame.period for frame in frames]).T
            if (ends > starts).all():
                return cls(starts, ends, False)
        times = np.array([frame.time for frame in frames])
        gaps = np.diff(times, append=np.inf)
        usual = float(np.sort(gaps[:-1])[(len(gaps) - 2) // 2])
        is_joined = gaps <= _LONGEST_GAP * usual
        if usual < 0.9 * DAY:
            return cls(times, np.where(is_joined, times + gaps, times), True)
        for unit, least, most in (("D", 0.9, 1.1), ("M", 28, 31.5), ("Y", 360, 367)):
            calendar = times.astype("datetime64[s]").astype(f"datetime64[{unit}]")
            if least <= usual / DAY <= most and len(np.unique(calendar)) == len(times):
                bounds = (calendar, calendar + np.ones(1, f"timedelta64[{unit}]"))
                starts, ends = (each.astype("datetime64[s]").astype(float) for each in bounds)
                return cls(starts, ends, False)
        after = np.where(is_joined, gaps, usual)
        if frames[0].is_moment:
            return cls(times - np.append(usual, after[:-1]) / 2, times + after / 2, False)
        return cls(times, times + after, False)

    def find(self, time: Floats) -> tuple[Integers, Floats]:
        """Return the frame at each time, or -1, and the weight of the next one."""
        frame = np.searchsorted(self.starts, time, side="right") - 1
        start, end = self.starts[frame], self.ends[frame]
        held = (frame >= 0) & ((time < end) | (time == start))
        weight = np.where(held & self.fades, (time - start) / np.maximum(end - start, 1e-9), 0.0)
        return np.where(held, frame, -1), weight

    def label(self, time: float) -> str:
        """Return what a map of some time shows: the moment, the day, or the days that its frame holds for."""
        frame = int(self.find(np.array([time]))[0][0])
        if self.fades or frame < 0 or self.ends[frame] - self.starts[frame] < DAY:
            return f"{_moment(time):%Y-%m-%d %H:%M} UTC"
        return _days(self.starts[frame], self.ends[frame] - 1)

    @property
    def span(self) -> str:
        return _days(self.starts[0], self.ends[-1] - (not self.fades))


def _moment(seconds: float) -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=float(seconds))


def _days(first: float, last: float) -> str:
    return " to ".join(dict.fromkeys(_moment(each).date().isoformat() for each in (first, last)))


def dated(text: str, *, years: bool = True) -> tuple[float | None, str]:
    """Return the time in the name of a band or a file, if there is one, and the rest of the name.

    >>> dated("sst_1970-01-02T06"), dated("MOD13Q1.A1970002.ndvi"), dated("bio12")
    ((108000.0, 'sst'), (86400.0, 'MOD13Q1.A_ndvi'), (None, 'bio12'))
    """
    for pattern in _DATES[: None if years else -1]:
        if pattern is not _DATES[0] and _YEAR_LAST.search(text):
            break
        for match in pattern.finditer(text):
            parts = {key: int(value) for key, value in match.groupdict().items() if value and key != "mark"}
            later = timedelta(days=parts.pop("ordinal", 1) - 1)
            try:
                moment = datetime(**{"month": 1, "day": 1} | parts, tzinfo=UTC) + later
            except ValueError:
                continue
            rest = (each.strip("-_. ") for each in (text[: match.start()], text[match.end() :]))
            return moment.timestamp(), "_".join(filter(None, rest))
    return None, text


@contextmanager
def open_raster(path: Any) -> Iterator[Any]:
    """Open a raster unless it is open, and turn GDAL's complaints into an error that names it."""
    if isinstance(path, OpenRaster):
        if not path.closed:
            yield path
            return
        path = path.name
    try:
        with rasterio.Env(GDAL_MAX_BAND_COUNT=_MOST_FRAMES, GDAL_CACHEMAX=_CACHE):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", NotGeoreferencedWarning)
                raster = rasterio.open(path)
            with raster:
                yield raster
    except RasterioError as problem:
        raise InputError(
            f"{path} cannot be read as a raster or a vector layer: {str(problem.__cause__ or problem).rstrip('.')}. "
            "Check that it is whole."
        ) from None


def is_raster(path: Path) -> bool:
    """Say whether GDAL opens a file as a raster."""
    with suppress(InputError), open_raster(path):
        return True
    return False


def declared_wkt(raster: Any) -> str | None:
    """Return a raster's CRS. By the CF conventions, a NetCDF file on longitude and latitude need not name one."""
    if raster.crs:
        return str(raster.crs.to_wkt())
    tags = raster.tags()
    has_longitude = any(
        key.endswith("#units") and re.fullmatch("degrees?_?E(ast)?", unit, re.I) for key, unit in tags.items()
    )
    is_plain = "NETCDF_VARNAME" in raster.tags(1) and not any(
        re.match("(x|rlon|easting)#", key, re.I) for key in tags
    )
    west, south, east, north = np.abs(raster.bounds)
    return (
        WGS84.to_wkt()
        if (has_longitude or is_plain) and max(west, east) < 365 and max(south, north) < 95
        else None
    )


def files_in(folder: Path) -> list[Path]:
    """Return the rasters in a folder and in those within it, but for hidden ones."""
    found = (file for file in folder.rglob("*") if file.suffix.lower() in RASTER_SUFFIXES and file.is_file())
    return sorted(
        file for file in found if not any(part[0] == "." for part in file.relative_to(folder).parts)
    )


def find_series(sources: Sequence[Any], title: str) -> list[tuple[str, list[Frame]]]:
    """Return the name and the frames of each layer in some files. Dated bands of one series make one layer."""
    frames = [frame for source in sources for frame in _frames_of(source, by_name=len(sources) > 1)]
    labels = [frame.series for frame in frames if frame.time is None and _YEAR_LAST.search(frame.series)]
    if len(labels) > 1:
        raise InputError(
            f"The dates of {title}, such as that in {labels[0]!r}, must be written year first and in figures, "
            "as in 2014-01-05. Rename the bands or the files."
        )
    series = _in_series(frames, title)
    several = sum(len(own) > 1 for own in series) > 1

    def name_of(first: Frame, count: int) -> str:
        if count == 1:
            return first.name
        if first.is_moment and first.series and not re.fullmatch(r"Band\d*|__.*", first.series):
            return first.series
        if several and first.series:
            return first.series if first.series.startswith(title) else f"{title}_{first.series}"
        return title

    return [(name_of(own[0], len(own)), own) for own in series]


def _frames_of(source: Any, by_name: bool) -> Iterator[Frame]:
    """Yield the bands of a file, or of each of its variables. With `by_name`, its name may date them."""
    with open_raster(source) as raster:
        file = Path(raster.files[0] if raster.name.upper().startswith("NETCDF:") else raster.name)
        is_container = raster.count == 0 and raster.driver == "netCDF"
        parts = [f'NETCDF:"{file}":{each.rpartition(":")[2]}' for each in raster.subdatasets if is_container]
        frames = [] if parts or raster.transform.is_identity else list(_bands(raster, source, file))
    for part in parts:
        with open_raster(part) as raster:
            if not raster.transform.is_identity:  # as are the bounds of a coordinate
                frames += [
                    each._replace(name=each.name.replace(file.stem, each.variable, 1))
                    for each in _bands(raster, part, file)
                ]
    if not frames:
        raise InputError(
            f"{file} does not say where it lies, or is not on a regular grid. Georeference it first."
        )
    when, rest = dated(file.stem)
    for frame in frames:
        if by_name and not frame.is_moment:
            own = frame.series or frame.variable or str(frame.band) * (len(frames) > 1 and frame.time is None)
            frame = frame._replace(series="_".join(filter(None, [rest, own])), time=frame.time or when)
        yield frame


def _bands(raster: Any, source: Any, file: Path) -> Iterator[Frame]:
    """Yield the bands with the times that NetCDF, GRIB or their descriptions give them."""
    tags, titles, crs = raster.tags(), raster.descriptions, raster.crs
    bands = [band for band, role in enumerate(raster.colorinterp, start=1) if role is not ColorInterp.alpha]
    own = [raster.tags(band) for band in bands]
    extra = [key.removeprefix("NETCDF_DIM_") for key in own[0] if key.startswith("NETCDF_DIM_")]
    axis = next((name for name in extra if " since " in tags.get(f"{name}#units", "")), None)
    levels = [
        name for name in extra if name != axis and len({each[f"NETCDF_DIM_{name}"] for each in own}) > 1
    ]
    if axis:
        numbers = np.array([float(each[f"NETCDF_DIM_{axis}"]) for each in own])
        times, periods = _cf_seconds(numbers, tags, axis, file), _cf_periods(raster, file, axis, numbers)
    elif "time" in map(str.lower, levels):
        raise InputError(
            f"The times in {file} have no dates. Give them units, such as 'days since 2014-01-01'."
        )
    for at, (band, each) in enumerate(zip(bands, own, strict=True)):
        title, variable = titles[band - 1] or "", each.get("NETCDF_VARNAME", "")
        frame = Frame(source, band, file, crs, file.stem + f"_{title or band}" * (len(bands) > 1), variable)
        if axis:
            series = "_".join(
                [variable, *(f"{name}{float(each[f'NETCDF_DIM_{name}']):.4g}" for name in levels)]
            )
            yield frame._replace(series=series, time=float(times[at]), period=periods[at], is_moment=True)
        elif "GRIB_VALID_TIME" in each:
            series = f"{each.get('GRIB_ELEMENT')}_{each.get('GRIB_SHORT_NAME')}".replace("-", "")
            yield frame._replace(
                series=series, time=float(each["GRIB_VALID_TIME"].split()[0]), is_moment=True
            )
        else:
            when, series = dated(title)
            yield frame._replace(series=series, time=when)


def _cf_seconds(numbers: Floats, tags: dict[str, str], axis: str, file: Path) -> Floats:
    import cftime

    units, calendar = tags[f"{axis}#units"], tags.get(f"{axis}#calendar", "standard")
    try:
        moments = cftime.num2date(numbers, units, calendar)
        return np.array([datetime(*each.timetuple()[:6]).replace(tzinfo=UTC).timestamp() for each in moments])
    except (ValueError, OverflowError) as problem:
        raise InputError(
            f"The times of {file} ({units}, calendar {calendar}) are no real dates: {problem}. Save it with "
            "days or hours since a date, in the standard calendar."
        ) from None


def _cf_periods(raster: Any, file: Path, axis: str, numbers: Floats) -> list[Any]:
    """Return the period of each band, if the file has a variable of bounds."""
    tags, unknown = raster.tags(), [None] * len(numbers)
    if raster.driver != "netCDF" or f"{axis}#bounds" not in tags:
        return unknown
    try:
        with open_raster(f'NETCDF:"{file}":{tags[f"{axis}#bounds"]}') as variable:
            bounds = np.sort(np.sort(variable.read(1), axis=1), axis=0)
    except InputError:  # subsets often lose the variable, and keep its name
        return unknown
    distinct, index = np.unique(numbers, return_inverse=True)
    if bounds.shape != (len(distinct), 2) or ((distinct < bounds[:, 0]) | (distinct > bounds[:, 1])).any():
        return unknown
    return list(map(tuple, _cf_seconds(bounds.ravel(), tags, axis, file).reshape(-1, 2)[index].tolist()))


def _in_series(frames: Sequence[Frame], where: str) -> list[list[Frame]]:
    """Gather the dated frames of each series, in order of time. Any other frame stands alone."""
    timed = [frame for frame in frames if frame.time is not None]
    if len({frame.series for frame in timed}) == len(timed) == len({frame.time for frame in timed}) > 1:
        # Names may also hold a running number, or the time at which the file was made.
        plain = [
            frame._replace(series=re.sub(r"[-_.]*\d+", "", frame.series).strip("-_.")) for frame in timed
        ]
        if len({frame.series for frame in plain}) == 1:
            frames = [*plain, *(frame for frame in frames if frame.time is None)]
    series: dict[Any, list[Frame]] = {}
    for number, frame in enumerate(frames):
        series.setdefault(number if frame.time is None else frame.series, []).append(frame)
    for own in series.values():
        own.sort(key=lambda frame: frame.time or 0)
        for first, second in pairwise(own):
            if first.time == second.time:
                raise InputError(
                    f"{where} holds {_moment(first.time or 0):%Y-%m-%d %H:%M} twice. Keep one band or file for each "
                    "time, and merge any tiles."
                )
    return list(series.values())
