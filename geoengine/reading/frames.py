"""Tables that come with types of their own: Parquet files, and tables in memory."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa
from pyproj.exceptions import CRSError

from geoengine.errors import OptionError
from geoengine.progress import Progress
from geoengine.reading.crs import declared_crs
from geoengine.reading.geometry import geometry_sheet, plain_columns
from geoengine.reading.limits import check_bytes, check_rows
from geoengine.reading.sheet import PART, NotTracks, Origin, Sheet, sheet_of, unique_names
from geoengine.reading.sources import PART_ROWS, STAGE, Source, reading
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
        try:
            columns[name] = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            columns[name] = pa.array(values.astype("string"), from_pandas=True)
    if shapes is None:
        return sheet_of(plain_columns(pa.table(columns)), origin)
    return geometry_sheet(pa.table(columns), np.asarray(shapes), declared_crs(shapes.crs), origin)


def frame_origin(number: int) -> Origin:
    """Name the table in memory that stands at this place among the inputs, from 0."""
    return Origin(PurePath(f"table{number + 1}" if number else "table"))
