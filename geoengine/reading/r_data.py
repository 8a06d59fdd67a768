"""The tables in R's .rds and .rda files: data frames, and the classes of sf, sp, move, move2, amt and ctmm."""

import warnings
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from geoengine.errors import InputError
from geoengine.progress import Progress
from geoengine.reading.frames import read_frame
from geoengine.reading.limits import check_bytes
from geoengine.reading.sheet import NotTracks, Origin, Sheet
from geoengine.reading.sources import STAGE, Source


def read_r_data(source: Source, progress: Progress) -> Iterator[Sheet | NotTracks]:
    """Yield the table asked for, or else every table, also those within lists."""
    import rdata

    check_bytes(source.size, str(source.shown), document=True)
    progress(STAGE, 0.0)
    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, **_CLASSES}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of each class that is taken as the one it extends
            saved = rdata.read_rds(source.path, constructor_dict=classes, default_encoding="utf_8")
    except MemoryError:
        raise
    except Exception as problem:  # rdata has no errors of its own, and an R object can be anything
        raise NotTracks(
            f"{source.shown} cannot be read as R data ({problem or type(problem).__name__}). "
            "In R, save the table of fixes alone, with saveRDS or write.csv."
        ) from None
    tables = dict(_tables(saved, ""))
    wanted = [name for name in tables if source.layer in ("", name, name.partition("/")[0])]
    if tables and not wanted:
        raise InputError(f"{source.shown} has no table {source.layer!r}. It has {', '.join(tables)}.")
    if not tables:
        raise NotTracks(f"{source.shown} holds no data frame. In R, convert it with as.data.frame.")
    for name in wanted:
        try:
            yield read_frame(tables[name], Origin(source.shown, name))
        except NotTracks as reason:
            yield reason


def _tables(saved: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(saved, SimpleNamespace) and hasattr(saved, "coords") and hasattr(saved, "data"):
        saved = _spatial_points(saved)
    if hasattr(saved, "columns"):
        yield name, saved
    elif isinstance(saved, Mapping | list):
        for key, item in saved.items() if isinstance(saved, Mapping) else enumerate(saved, 1):
            yield from _tables(item, f"{name}/{key}" if name else str(key))


def _numbers(vector: Any) -> Any:
    return np.ma.filled(np.ma.asarray(getattr(vector, "values", vector), dtype=float), np.nan)


def _times(seconds: Any, zone: str | None) -> Any:
    import pandas as pd

    known = np.where(np.abs(seconds) < 9e9, seconds, np.nan)
    return pd.to_datetime(np.rint(known * 1000), unit="ms", utc=bool(zone)).array


def _wall_times(parts: Mapping[str, Any], _: object) -> Any:
    year, month, day, hour, minute, second = (
        _numbers(parts[name]) for name in ("year", "mon", "mday", "hour", "min", "sec")
    )
    first = np.nan_to_num((year - 70) * 12 + month).astype("M8[M]").astype("M8[s]").astype(float)
    return _times(first + (day - 1) * 86400 + hour * 3600 + minute * 60 + second, None)


def _data_frame(columns: Any, attributes: Mapping[str, Any]) -> Any:
    import pandas as pd

    def column(values: Any) -> Any:
        values = values if isinstance(values, Mapping) else getattr(values, "values", values)
        return pd.array(values.tolist()) if np.ma.isMaskedArray(values) else values

    flat = {str(name): column(values) for name, values in columns.items()}
    for cells in flat.values():  # a column of tables, as tidyr nests them
        if isinstance(cells, list) and cells and all(hasattr(cell, "columns") for cell in cells):
            outer = _data_frame({name: one for name, one in flat.items() if not isinstance(one, list)}, {})
            repeated = outer.loc[outer.index.repeat(list(map(len, cells)))].reset_index(drop=True)
            return pd.concat([repeated, pd.concat(cells, ignore_index=True)], axis=1)
    frame = pd.DataFrame({name: values for name, values in flat.items() if getattr(values, "ndim", 0) == 1})
    if (crs := _wkt(attributes.get("crs_"))) and {"x_", "y_"} <= set(frame):  # amt
        return _with_points(frame, frame["x_"], frame["y_"], crs)
    return frame


def _wkt(crs: Any) -> str | None:
    """Return the text of sf's or sp's record of a CRS."""
    said = crs if isinstance(crs, Mapping) else getattr(crs, "__dict__", {})
    texts = (said[key][0] for key in ("wkt", "comment", "proj4string", "projargs") if key in said)
    return next((str(text) for text in texts if isinstance(text, str) and text), None)


def _with_points(frame: Any, x: Any, y: Any, crs: str | None) -> Any:
    import geopandas

    return frame.assign(geometry=geopandas.points_from_xy(x, y, crs=crs))


def _sf_points(points: Any, attributes: Mapping[str, Any]) -> Any:
    import geopandas

    points = points.values() if isinstance(points, Mapping) else points
    x, y = np.reshape([_numbers(point)[:2] for point in points], (-1, 2)).T
    return geopandas.points_from_xy(x, y, crs=_wkt(attributes.get("crs")))


def _spatial_points(points: SimpleNamespace) -> Any:
    """Return sp's points with their table, and with the times and animals that move keeps beside it."""
    slots = {"timestamp": "timestamps", "track": "trackId"}
    frame = points.data.assign(
        **{name: getattr(points, slot) for name, slot in slots.items() if hasattr(points, slot)}
    )
    x, y = _numbers(points.coords).T[:2]
    return _with_points(frame, x, y, _wkt(points.proj4string))


_CLASSES: dict[Any, Any] = {
    "data.frame": _data_frame,
    "telemetry": _data_frame,
    "sfc_POINT": _sf_points,
    "POSIXct": lambda seconds, _: _times(_numbers(seconds), "UTC"),
    "POSIXlt": _wall_times,
    "Date": lambda days, _: _times(_numbers(days) * 86400, None),
    "hms": lambda seconds, _: _times(_numbers(seconds), None) - np.datetime64(0, "s"),
    "integer64": lambda bits, _: np.ma.masked_equal(np.asarray(bits).view(np.int64), -(2**63)),
}
