"""Writes a layer as GeoParquet."""

import json
from pathlib import Path

from pyproj import CRS

from geoengine.maps.geopackage import FORMAT_VERSION, Layer
from geoengine.maps.settings import PARQUET_KEY
from geoengine.progress import Progress


def write_geoparquet(path: Path, crs: CRS | None, layer: Layer, progress: Progress) -> None:
    """Write the layer a batch at a time, which GeoPandas cannot."""
    from pyarrow import parquet

    column = {
        "encoding": "WKB",
        "geometry_types": [layer.geometry_type],
        "crs": crs.to_json_dict() if crs else None,
    }
    metadata = {
        "geo": json.dumps({"version": "1.0.0", "primary_column": "geom", "columns": {"geom": column}}),
        PARQUET_KEY: json.dumps({"format_version": FORMAT_VERSION, **layer.settings}),
    }
    schema = layer.table.schema.with_metadata(metadata)
    texts = [field.name for field in schema if field.type == "string"]
    with parquet.ParquetWriter(path, schema, use_dictionary=texts) as writer:
        for batch in layer.batches(progress, rows=500_000):
            writer.write_batch(batch)
