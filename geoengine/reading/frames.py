"""Tables that come with types of their own: Parquet, R's .rds and .rda, and tables in memory."""

import json
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
from pyproj.exceptions import CRSError

from geoengine.errors import InputError, OptionError
from geoengine.progress import Progress
from geoengine.reading.layers import declared_crs, geometry_sheet, plain_columns
from geoengine.reading.sources import PART_ROWS, STAGE, Source, check_bytes, check_rows, reading
from geoengine.reading.tables import PART, NotTracks, Origin, Sheet, sheet_of, unique_names
from geoengine.transforms import WGS84


def read_parquet(source: Source, progress: Progress) -> Iterator[Sheet]:
    """Yield a Parquet table, with its geometry if it is GeoParquet."""
    from pyarrow import parquet

    origin = Origin(source.shown)
    with reading(source, pa.ArrowException, CRSError), parquet.ParquetFile(source.path) as file:
        total = file.metadata.num_rows
        geo = json.loads((file.schema_arrow.metadata or {}).get(b"geo", "{}"))
        name = geo.get("primary_column")
        geometry = geo["columns"][name] if name else {"encoding": "WKB", "geometry_types": ["Point"]}
        # GeoParquet: a missing "crs" means WGS 84, and a null one means unknown.
        crs = declared_crs(geometry.get("crs", WGS84))
        in_parts = source.in_parts and geometry.get("geometry_types") in (["Point"], ["Point Z"])
        if not in_parts:
            check_rows(total, str(origin))
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_bytes(sum(group.total_byte_size for group in groups), str(origin))
        if geometry["encoding"] != "WKB":
            import geopandas

            yield read_frame(geopandas.read_parquet(source.path), origin)
            return
        rows = 0
        for table in map(pa.table, file.iter_batches(PART_ROWS)) if in_parts else [file.read()]:
            progress(STAGE, rows / max(total, 1))
            sheet = geometry_sheet(
                table.drop_columns([name] if name else []), name and table[name], crs, origin
            )
            yield replace(sheet, first_row=rows)
            rows += len(table)


def read_frame(frame: Any, origin: Origin) -> Sheet:
    """Return a (Geo)DataFrame, an Arrow table, or a MovingPandas trajectory or collection."""
    import pandas as pd

    if hasattr(frame, "to_point_gdf"):
        trajectories = getattr(frame, "trajectories", [frame])
        if not trajectories:
            raise NotTracks("The collection holds no trajectories.")
        frame = pd.concat([one.to_point_gdf().assign(**{PART: str(one.id)}) for one in trajectories])
    if not isinstance(frame, pd.DataFrame):
        if hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "columns"):
            return sheet_of(plain_columns(pa.table(frame)), origin)
        raise OptionError(f"Tracks must be paths or a table of fixes, not {type(frame).__name__}.")
    check_rows(len(frame), str(origin))
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        frame = frame.rename_axis("time")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    columns, shapes = {}, None
    for name, (_, values) in zip(unique_names(list(map(str, frame.columns))), frame.items(), strict=True):
        if values.dtype.name == "geometry":
            if shapes is None or name == getattr(frame, "active_geometry_name", None):
                shapes = values.array
            continue
        columns[name] = series_column(values)
    if shapes is None:
        return sheet_of(plain_columns(pa.table(columns)), origin)
    return geometry_sheet(pa.table(columns), np.asarray(shapes), declared_crs(shapes.crs), origin)


def series_column(values: Any) -> pa.Array:
    """Return a pandas Series as it is or, if it is of mixed types, as text."""
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException, OverflowError:
        return pa.array(values.astype("string"), from_pandas=True)


def frame_origin(number: int) -> Origin:
    """Name the table in memory that stands at this place among the inputs, from 0."""
    return Origin(PurePath(f"table{number + 1}" if number else "table"))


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
