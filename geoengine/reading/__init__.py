"""From the files that users have to `Records`.

Files (`sources`) become *sheets*, which are tables of unknown meaning (`tables`; one module for each family of
formats). Sheets of one layout are interpreted together as a *batch* of fixes (`interpreting`), and an `inventory`
of the batches names the tracks of the whole `study`.
"""

# ruff: noqa: F401
from geoengine.reading.frames import series_column
from geoengine.reading.interpreting import Batch
from geoengine.reading.inventory import Key, Study
from geoengine.reading.layers import (
    WKB_POINT,
    declared_crs,
    gdal,
    gdal_name,
    geometry_sheet,
    parse_crs,
    plain_columns,
)
from geoengine.reading.side_tables import (
    TimedTable,
    classes_in,
    name_key,
    read_deployments,
    read_legend,
    read_timed_table,
)
from geoengine.reading.sources import Format, Source, matching_files, named_after, names_a_file, split_layer
from geoengine.reading.study import Rows, estimated_rows, read_in_chunks, read_records, records_of
from geoengine.reading.tables import (
    Origin,
    X,
    Y,
    column_numbers,
    distinct,
    floats,
    release_memory,
    stack,
    with_valid_text,
)
from geoengine.reading.timestamps import DAY, as_text
