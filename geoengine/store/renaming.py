"""Copies of result files in which the states have other names and colours. All else in them stays as it is.

A state is found by its number or its band, never by searching for its name, which may be any word.
"""

import csv
import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from shutil import copyfile
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa
import rasterio
from pyarrow import parquet

from geoengine.own_files import MARK, quoted, reading_geopackage
from geoengine.store import qml
from geoengine.store.styles import STATE_COLUMNS, StateNames, colours_of, use_tints
from geoengine.store.tables import cell


@dataclass(frozen=True)
class Renaming:
    """The names that some states have, and those that they are to have."""

    old: Sequence[str]
    new: StateNames

    def copy(self, source: Path, target: Path) -> None:
        """Write the renamed copy of a file, unless it is of a kind that shows no states."""
        if source.suffix == ".json":
            content = self.in_record(json.loads(source.read_bytes()))
            target.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        elif source.suffix == ".qml":
            bands = self._bands(source.with_suffix(".tif"))
            if bands or b"paletteEntry" in source.read_bytes():
                target.write_text(self._style(source.read_text(encoding="utf-8"), bands), encoding="utf-8")
        else:
            kinds = {
                ".csv": self._table,
                ".tif": self._raster,
                ".gpkg": self._layers,
                ".parquet": self._parquet,
            }
            kinds.get(source.suffix.lower(), lambda *_: None)(source, target)

    def in_record(self, value: Any) -> Any:
        """Return part of a summary, a model or a layer's settings."""
        if isinstance(value, list):
            return list(map(self.in_record, value))
        if not isinstance(value, dict):
            return value
        record: dict[str, Any] = {}
        for key, entry in value.items():
            if key in ("names", "state_names") and entry == list(self.old):
                record[key] = list(self.new)
            elif key in ("name", "state_name") and (name := self._name(value.get("state"))):
                record[key] = name
            else:
                record[key] = self.in_record(entry)
        if self.new.colours and list(self.new) in (record.get("names"), record.get("state_names")):
            record["state_colours"] = list(self.new.colours)
        return record

    def _name(self, state: Any) -> str | None:
        return dict(zip(map(str, range(1, len(self.new) + 1)), self.new, strict=True)).get(str(state))

    def _table(self, source: Path, target: Path) -> None:
        with source.open(newline="", encoding="utf-8") as file:
            header, *rows = csv.reader(file)
        if "state" in header and (titles := [title for title in ("state_name", "name") if title in header]):
            number, name = header.index("state"), header.index(titles[0])
            for row in filter(None, rows):
                row[name] = cell(self._name(row[number])) or row[name]
            with target.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([header, *rows])

    def _bands(self, raster: Path) -> dict[int, tuple[int, str, str]]:
        """Return the state of each band that maps one, with the band's old and new description."""
        with rasterio.open(raster) as opened:
            titles = [title or "" for title in opened.descriptions]
        for first in range(len(titles) - len(self.old) + 1):
            # Titles may share a start, such as "standard error of ", or an end, such as a date.
            for lead, _, end in (titles[first].partition(self.old[0]), titles[first].rpartition(self.old[0])):
                old, new = ([lead + name + end for name in names] for names in (self.old, self.new))
                if titles[first : first + len(old)] == old:
                    return {first + k + 1: (k, old[k], new[k]) for k in range(len(old))}
        return {}

    def _raster(self, source: Path, target: Path) -> None:
        with rasterio.open(source) as raster:
            has_palette = raster.colorinterp[0] is rasterio.enums.ColorInterp.palette
        if (bands := self._bands(source)) or has_palette:
            copyfile(source, target)
            with rasterio.open(target, "r+") as raster:
                for band, (_, _, title) in bands.items():
                    raster.set_band_description(band, title)
                if has_palette:
                    colours = enumerate(colours_of(self.new), start=1)
                    raster.write_colormap(1, {k: tuple(bytes.fromhex(colour[1:])) for k, colour in colours})

    def _style(self, text: str, bands: dict[int, tuple[int, str, str]]) -> str:
        root, colours = ElementTree.fromstring(text), colours_of(self.new)  # nosec B314
        titles = {
            qml.safe(lead + old): qml.safe(lead + new)
            for band, (_, old, new) in bands.items()
            for lead in ("", f"{band}: ")
        }

        def relabel(node: ElementTree.Element, key: str, old: str, new: str) -> None:
            node.set(key, node.get(key, "").replace(qml.safe(old), qml.safe(new), 1))

        for entry in root.iter("paletteEntry"):
            if self._name(entry.get("value")):
                k = int(entry.attrib["value"]) - 1
                relabel(entry, "label", self.old[k], self.new[k])
                entry.set("color", colours[k])
        for renderer in root.iter("rasterrenderer"):
            if found := bands.get(int(renderer.get("band", 0))):
                items = renderer.findall("*/colorrampshader/item")
                if len({item.get("color") for item in items}) == 1:
                    for item in items:
                        item.set("color", colours[found[0]])
                elif [item.get("label") for item in items] == list(tints := use_tints(colours[found[0]])):
                    for item in items:
                        item.set("color", tints[item.attrib["label"]])
                for legend in renderer.iter("rampLegendSettings"):
                    if legend.get("suffix", "").startswith(f"  {qml.safe(found[1])}"):
                        relabel(legend, "suffix", *found[1:])
        for tag, key in (("map-layer-style", "name"), ("map-layer-style-manager", "current")):
            for node in root.iter(tag):
                node.set(key, titles.get(node.attrib[key], node.attrib[key]))
        for renderer in (one for one in root.iter("renderer-v2") if one.get("attr") in STATE_COLUMNS[:2]):
            for category in renderer.iter("category"):
                if name := self._name(category.get("value")):
                    category.set("label", qml.safe(name))
                    for option in renderer.iterfind(
                        f"symbols/symbol[@name='{category.get('symbol')}']//Option"
                    ):
                        if option.get("name") in ("color", "line_color"):
                            option.set("value", colours[int(category.attrib["value"]) - 1])
        return ElementTree.tostring(root, encoding="unicode")

    def _layers(self, source: Path, target: Path) -> None:
        with reading_geopackage(source) as original, closing(sqlite3.connect(target)) as package:
            package.execute("PRAGMA synchronous = OFF")
            original.backup(package)
            package.execute("PRAGMA journal_mode = MEMORY")
            # The triggers of the spatial index need GDAL's functions to exist, but call none here.
            for function in ("IsEmpty", "MinX", "MaxX", "MinY", "MaxY"):
                package.create_function(f"ST_{function}", 1, lambda _: None)
            package.create_function("new_name", 1, self._name)
            package.create_function("new_style", 1, lambda text: self._style(text, {}))
            package.create_function("new_metadata", 1, self._metadata)
            for (table,) in package.execute("SELECT table_name FROM gpkg_geometry_columns").fetchall():
                columns = {
                    name for (name,) in package.execute("SELECT name FROM pragma_table_info(?)", [table])
                }
                if table == "fixes" and "p_state1" in columns and "state_name" not in columns:
                    package.execute("ALTER TABLE fixes ADD COLUMN state_name TEXT")
                    columns.add("state_name")
                if {"state", "state_name"} <= columns:
                    change = "SET state_name = coalesce(new_name(state), state_name)"
                    package.execute(f"UPDATE {quoted(table)} {change}")  # nosec B608
            package.execute("UPDATE layer_styles SET styleQML = new_style(styleQML)")
            package.execute(
                "UPDATE gpkg_metadata SET metadata = new_metadata(metadata) WHERE mime_type = 'text/xml'"
            )
            package.commit()

    def _metadata(self, text: str) -> str:
        root = ElementTree.fromstring(text)  # nosec B314
        for item in root.iterfind(f".//MDI[@key='{MARK.upper()}']"):
            settings = json.loads(item.text or "{}")  # the first release kept no names with the fixes
            named = (
                {"state_names": list(self.old)} if "window" in settings and "target" not in settings else {}
            )
            item.text = json.dumps(self.in_record(settings | named))
        return ElementTree.tostring(root, encoding="unicode")

    def _parquet(self, source: Path, target: Path) -> None:
        with source.open("rb") as file, target.open("wb") as copy:
            original = parquet.ParquetFile(file)
            schema, key = original.schema_arrow, MARK.encode()
            settings = json.dumps(self.in_record(json.loads(schema.metadata[key])))
            if "state_name" not in schema.names:
                schema = schema.append(pa.field("state_name", pa.string()))
            schema = schema.with_metadata(schema.metadata | {key: settings})
            texts = [field.name for field in schema if field.type == "string"]
            with parquet.ParquetWriter(copy, schema, use_dictionary=texts) as writer:
                for group in range(original.num_row_groups):
                    table = original.read_row_group(group)
                    columns = dict(zip(table.column_names, table.columns, strict=True))
                    columns["state_name"] = pa.array([None, *self.new]).take(table["state"])
                    writer.write_table(pa.table(columns, schema=schema))
