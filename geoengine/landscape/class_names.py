"""The names of a raster's classes: from the user's table, the raster's QGIS style, or its attribute table."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pyogrio
import rasterio.shutil
from pyogrio.errors import DataLayerError, DataSourceError

from geoengine.errors import OptionError
from geoengine.reading import classes_in, read_legend

Legend = dict[float, str]


def given_legends(sources: Sequence[Any]) -> list[tuple[str, Legend]]:
    """Return the legends in some tables and dicts, each with the raster that it names, if any."""
    given = [pair for one in sources for pair in (read_legend(one) if isinstance(one, Path) else one).items()]
    try:
        return [
            (str(owner), {float(value): str(name) for value, name in names.items()}) for owner, names in given
        ]
    except AttributeError, TypeError, ValueError:
        raise OptionError(
            "--class-names takes a file, or a dict such as {'landuse': {140: 'forest'}}."
        ) from None


def own_legend(raster: Any, band: int) -> Legend:
    """Return the names that go with an open raster. A label that only repeats the value is no name."""
    path, names = Path(raster.name), {}
    for value, name in (*_in_metadata(raster, band), *_in_dbase(path, band), *_in_style(path, band)):
        with suppress(TypeError, ValueError):
            if name.strip(" -.,0123456789"):
                names[float(value)] = name.strip()
    return names


def told_apart(legend: Mapping[float, str]) -> Legend:
    """Return a legend in which classes that share a name are told apart.

    >>> told_apart({41: "forest", 42: "forest", 11: "water"})
    {41: 'forest 41', 42: 'forest 42', 11: 'water'}
    """
    uses = Counter(legend.values())
    return {value: name if uses[name] == 1 else f"{name} {value:g}" for value, name in legend.items()}


def _in_metadata(raster: Any, band: int) -> Iterator[tuple[Any, str]]:
    """rasterio reads neither category names nor attribute tables, but GDAL copies both into a virtual raster."""
    with rasterio.MemoryFile(ext=".vrt") as copy:
        rasterio.shutil.copy(raster, copy.name, driver="VRT")
        root = ElementTree.fromstring(copy.read().decode(errors="replace"))  # nosec B314
    own = root.findall("VRTRasterBand")[band - 1]
    yield from enumerate(name.text or "" for name in own.iterfind("CategoryNames/Category"))
    for table in own.iterfind("GDALRasterAttributeTable"):
        rows = [[cell.text or "" for cell in row] for row in table.iterfind("Row")]
        columns = {}
        # Without a column of values (usage 5), as in ERDAS files, they are those of the row's bin.
        if not any(field.findtext("Usage") == "5" for field in table.iterfind("FieldDefn")):
            first, step = float(table.get("Row0Min", 0)), float(table.get("BinSize", 1))
            columns["value"] = [f"{first + step * row:.15g}" for row in range(len(rows))]
        for at, field in enumerate(table.iterfind("FieldDefn")):
            title = {"2": "name", "5": "value"}.get(field.findtext("Usage", ""), field.findtext("Name", ""))
            columns[title.lower()] = [row[at] for row in rows]
        yield from classes_in(columns)


def _in_dbase(path: Path, band: int) -> Iterator[tuple[Any, str]]:
    """ArcGIS keeps the attribute table beside the raster."""
    if band == 1 and (file := path.with_name(f"{path.name}.vat.dbf")).is_file():
        with suppress(DataLayerError, DataSourceError):
            meta, _, _, fields = pyogrio.raw.read(file, read_geometry=False)
            cells = (["" if cell is None else str(cell) for cell in one] for one in fields)
            yield from classes_in(dict(zip(meta["fields"], cells, strict=True)))


def _in_style(path: Path, band: int) -> Iterator[tuple[Any, str]]:
    with suppress(OSError, ElementTree.ParseError):
        style = ElementTree.parse(path.with_suffix(".qml"))  # nosec B314
        for renderer in style.iterfind(f"pipe/rasterrenderer[@band='{band}']"):
            exact = renderer.findall("*/colorrampshader[@colorRampType='EXACT']/item")
            for entry in (*renderer.iter("paletteEntry"), *exact):
                yield entry.get("value"), entry.get("label", "")
