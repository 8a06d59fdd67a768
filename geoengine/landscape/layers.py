"""Map layers on a study's grid: points, lines and polygons, and the opening of every kind of layer."""

import os
from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyogrio
import shapely
from numpy.typing import NDArray

from geoengine.arrays import Flags, Floats
from geoengine.errors import InputError, OptionError
from geoengine.landscape.class_names import given_legends, told_apart
from geoengine.landscape.placement import Bounds, Placement, span, widened
from geoengine.landscape.rasters import RasterLayer, holds_heights, read_bands
from geoengine.landscape.shapes import Nearest, Shapes, single_parts
from geoengine.landscape.stacks import RASTER_SUFFIXES, OpenRaster, dated, files_in, is_raster
from geoengine.options import LandscapeOptions
from geoengine.progress import Progress, silent
from geoengine.reading import Format, Source, gdal, gdal_name, series_column, split_layer, with_valid_text
from geoengine.tracks.projection import Projection
from geoengine.wording import listed

MOST_FEATURES = 5_000_000
_FEW_FEATURES = 10  # so few are a list of places, not a survey of an area
_MANY_FEATURES = 200_000
_USUAL_REACH, _SHORT_REACH = 50_000.0, 5_000.0  # metres
_STRAIGHT_TYPES = {(kind + z).to_bytes(4, "little") for kind in range(1, 7) for z in (0, 1000)}  # in WKB
MOST_LAYERS = 100
RESERVED = {"track", "animal", "tracked_with", "time", "altitude", "segment", "fix_status", "fid", "geom"}
RESERVED |= {"entropy", "state", "observed", "fitted", "residual"}
"""Columns of the layer `fixes`, which a covariate must not be mistaken for."""


@dataclass(frozen=True)
class VectorLayer:
    """The features of one layer that lie within `reach` metres of the study."""

    name: str
    path: Path | None  # None if it was given in memory
    geometries: NDArray[np.object_]  # on the study's grid
    attributes: pa.Table  # a row for each geometry
    extent: Bounds  # of the whole layer, in its own coordinates
    coverage: Bounds | None  # likewise, where it is taken to be complete; None for everywhere
    placement: Placement
    reach: float

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.geometries)

    @property
    def files(self) -> set[Path]:
        return {self.path} if self.path else set()

    @property
    def dimension(self) -> int:
        """0 for points, 1 if there is any line, 2 if there is any polygon."""
        return self.shapes.dimension

    def covers(self, xy: Floats) -> Flags:
        """Return which of (n, 2) points on the grid lie where the layer knows the landscape."""
        if self.coverage is None:
            return np.isfinite(xy[:, 0] + xy[:, 1])
        west, south, east, north = self.coverage
        x, y = self.placement.to_layer(xy).T
        return (x >= west) & (x <= east) & (y >= south) & (y <= north)

    def nearest(self, xy: Floats, progress: Progress = silent, bands: Floats | None = None) -> Nearest:
        """Return what lies nearest to each point; unknown outside the coverage, or if nothing is in reach."""
        covered = np.where(self.covers(xy)[:, None], xy, np.nan)
        # Beyond the layer's own reach, a feature that was not read may be nearer.
        return self.shapes.nearest(covered, progress, self.reach, bands)


MapLayer = VectorLayer | RasterLayer


def read_vector(path: Path, layer: str, projection: Projection, study: Bounds, complete: bool) -> VectorLayer:
    """Read one layer. If `complete`, it is trusted beyond its own extent."""
    label, file = f"{path}:{layer}", gdal_name(path)
    info = pyogrio.read_info(file, layer=layer, force_feature_count=True, force_total_bounds=True)
    count, extent = info["features"], info["total_bounds"] or (0.0, 0.0, 0.0, 0.0)
    placement = Placement.of(label, info["crs"], extent, projection, study)
    reach, window = _reach(label, count, placement, study)
    if (
        count > MOST_FEATURES
        and pyogrio.read_bounds(file, layer, bbox=window, max_features=MOST_FEATURES + 1)[0].size
        > MOST_FEATURES
    ):
        raise InputError(
            f"{label} has over {MOST_FEATURES:,} features near the tracks. Keep those that matter."
        )
    unplaced = VectorLayer(layer, path, *_features(file, layer, window), extent, None, placement, reach)
    return _placed(unplaced, count, window, complete)


def _frame_layer(frame: Any, name: str, projection: Projection, study: Bounds, complete: bool) -> VectorLayer:
    label, geometries = f"the layer {name!r}", np.array(frame.geometry, dtype=object)
    extent = tuple(np.nan_to_num(frame.total_bounds).tolist())
    placement = Placement.of(label, frame.crs and frame.crs.to_wkt(), extent, projection, study)
    reach, window = _reach(label, len(frame), placement, study)
    near = shapely.intersects(shapely.envelope(geometries), shapely.box(*window))
    own = frame[near].select_dtypes(exclude="geometry") if hasattr(frame, "columns") else {}
    attributes = pa.table({str(column): series_column(values) for column, values in own.items()})
    unplaced = VectorLayer(name, None, geometries[near], attributes, extent, None, placement, reach)
    return _placed(unplaced, len(frame), window, complete)


def _reach(label: str, count: int, placement: Placement, study: Bounds) -> tuple[float, Bounds]:
    """Return how far around the study to read, and that window in the layer's own coordinates."""
    reach = max(span(study), _USUAL_REACH) if count <= _MANY_FEATURES else max(span(study) / 4, _SHORT_REACH)
    if (window := placement.window(widened(study, 1.05 * reach))) is None:
        raise InputError(f"The CRS of {label} does not reach the tracks. Check that it is the right one.")
    return reach, window


def _placed(layer: VectorLayer, count: int, window: Bounds, complete: bool) -> VectorLayer:
    """Put the features that were read, of `count` in all, on the grid."""
    pieces, extent = max(count, len(single_parts(layer.geometries)[0])), layer.extent
    geometries = (
        _on_grid(layer.geometries, window, layer.placement) if layer.placement.moves else layer.geometries
    )
    coordinates, owner = shapely.get_coordinates(geometries, return_index=True)
    kept = np.setdiff1d(owner, owner[~np.isfinite(coordinates).all(axis=1)])
    # Scattered features stop short of the edge of the surveyed area by about the span over their number.
    coverage = None if complete or pieces <= _FEW_FEATURES else widened(extent, 2 * span(extent) / pieces)
    return replace(
        layer, geometries=geometries[kept], attributes=layer.attributes.take(kept), coverage=coverage
    )


def _features(file: str, layer: str, window: Bounds) -> tuple[NDArray[np.object_], pa.Table]:
    meta, table = pyogrio.read_arrow(file, layer=layer, bbox=window, return_fids=True)
    column = meta["geometry_name"] or "wkb_geometry"
    wkb = table[column].to_numpy(zero_copy_only=False)
    if not {shape[1:5] for shape in wkb if shape} <= _STRAIGHT_TYPES:
        # Shapely reads no arcs, and GDAL turns them into short edges only on its slower way.
        wkb = pyogrio.raw.read(file, layer, columns=[], fids=table.column(0).to_numpy())[2]
    attributes = with_valid_text(table.remove_column(0).drop_columns([column]))
    return shapely.from_wkb(wkb, on_invalid="ignore"), attributes


def _on_grid(geometries: NDArray[np.object_], window: Bounds, placement: Placement) -> NDArray[np.object_]:
    """Cut off what lies far away, where the grid may be meaningless, and let long edges bend."""
    box = shapely.box(*window)
    overhanging = ~shapely.covers(box, shapely.envelope(geometries))
    geometries[overhanging] = shapely.intersection(shapely.make_valid(geometries[overhanging]), box)
    long = shapely.length(geometries) > (longest := span(window) / 200)
    geometries[long] = shapely.segmentize(geometries[long], longest)
    return shapely.transform(geometries, placement.to_grid)


def open_layers(
    arguments: Sequence[Any],
    projection: Projection,
    bounds: Bounds,
    *,
    categorical: Collection[str] = (),
    continuous: Collection[str] = (),
    elevation: Collection[str] = (),
    complete: bool = False,
    class_names: Sequence[Any] = (),
    progress: Progress = silent,
) -> list[MapLayer]:
    """Return every layer of some arguments, each under a name of its own.

    An argument is a file, a folder of rasters, `file.gpkg:layer`, a GeoDataFrame, an open raster, or a dict of
    those by name. `bounds` is the area of the grid that will be asked about. `categorical`, `continuous` and
    `elevation` name rasters, and overrule the guess at what they hold. With `complete`, vector layers cover everywhere.
    `class_names` are tables of them, or dicts of {raster: {value: name}}. A name that is taken gets a number after it.
    """
    layers: dict[str, MapLayer] = {}
    legends = given_legends(class_names)
    for given, source in _sources(arguments):
        found = list(_layers_of(source, given, projection, bounds, complete))
        for layer in found:
            if given:
                layer = replace(layer, name=given if len(found) == 1 else f"{given}_{layer.name}")
                if isinstance(layer, RasterLayer) and holds_heights(given):
                    layer = replace(layer, categorical=False, elevation=True)
            progress("Reading the landscape", len(layers) / (len(layers) + 3))
            name, copy = layer.name, 1
            while name.lower() in layers or name.lower() in RESERVED:
                name = f"{layer.name}_{(copy := copy + 1)}"
            layer = replace(layer, name=name)
            if isinstance(layer, RasterLayer):
                own = [owner for owner, _ in legends if owner and is_called(layer, owner)]
                named = (legend for owner, legend in legends if not owner or owner in own)
                layer = replace(layer, legend=told_apart(ChainMap(*named, layer.legend)))
                classes = (layer.categorical or bool(own)) and not is_called(layer, *continuous, *elevation)
                classes = classes or is_called(layer, *categorical)
                heights = not classes and (layer.elevation or is_called(layer, *elevation))
                layer = replace(layer, categorical=classes, elevation=heights)
            layers[name.lower()] = layer
            if len(layers) > MOST_LAYERS:
                raise InputError(
                    f"There are over {MOST_LAYERS} layers. Name those that matter, as FILE:LAYER."
                )
    rasters = [layer for layer in layers.values() if isinstance(layer, RasterLayer)]
    for flag, names in (
        ("--continuous", continuous),
        ("--elevation", elevation),
        ("--class-names", [owner for owner, _ in legends if owner]),
    ):
        if unknown := [name for name in names if not any(is_called(each, name) for each in rasters)]:
            known = listed([each.name for each in rasters]) or "none"
            raise OptionError(f"{flag} {unknown[0]} is not a raster's name. They are: {known}.")
    if any(not owner for owner, _ in legends) and sum(layer.categorical for layer in rasters) != 1:
        raise OptionError(
            "--class-names needs a column layer, to say which raster it describes, unless just one holds classes. "
            f"The rasters are: {listed([each.name for each in rasters]) or 'none'}."
        )
    return list(layers.values())


def is_called(layer: MapLayer, *texts: str) -> bool:
    """Whether any of some texts is the layer's name, or its file as in --landscape, or the folder of its files."""
    if layer.name in texts or not texts:
        return bool(texts)
    files = {file.resolve() for file in layer.files}
    if isinstance(layer, RasterLayer) and len(files) > 1:
        files |= {folder for file in files for folder in file.parents[:2]}
    parts = ("", layer.name, layer.frames[0].variable if isinstance(layer, RasterLayer) else "")
    return any(path.resolve() in files and part in parts for path, part in map(split_layer, texts))


def open_landscape(
    options: LandscapeOptions, projection: Projection, bounds: Bounds, progress: Progress
) -> list[MapLayer]:
    """Return the layers that the options name."""
    return open_layers(
        options.landscape,
        projection,
        bounds,
        categorical=options.categorical,
        continuous=options.continuous,
        elevation=options.elevation,
        complete=options.complete_layers,
        class_names=options.class_names,
        progress=progress,
    )


def _sources(arguments: Sequence[Any]) -> list[tuple[str, Any]]:
    """Return each argument once, with the name that it was given, if any. A file becomes its path and layer.

    Rasters whose names differ only in a day or a month become one list.
    """
    sources: dict[Any, tuple[str, Any]] = {}
    for argument in arguments:
        for name, source in argument.items() if isinstance(argument, Mapping) else [("", argument)]:
            if isinstance(source, str | os.PathLike):
                path, layer = split_layer(os.fspath(source))
                if not path.exists():
                    raise InputError(f"The landscape layer {source} does not exist. Check the path.")
                source, (when, rest) = (path.absolute(), layer), dated(path.stem, years=False)
                if when is not None and not name and path.suffix.lower() in RASTER_SUFFIXES:
                    sources.setdefault((rest, layer), ("", []))[1].append(source)
                    continue
            elif not hasattr(source, "total_bounds") and not isinstance(source, OpenRaster):
                raise OptionError(
                    f"--landscape takes paths, GeoDataFrames and open rasters, not a {type(source).__name__}."
                )
            sources[name, source if isinstance(source, tuple) else id(source)] = str(name), source
    return list(sources.values())


def _layers_of(
    given: Any, name: str, projection: Projection, bounds: Bounds, complete: bool
) -> Iterator[MapLayer]:
    if isinstance(given, OpenRaster):
        yield from read_bands([given], Path(given.name).stem, projection, bounds)
    elif isinstance(given, list):
        (first, wanted), files = given[0], list(dict(given))
        title = first.stem if len(files) == 1 else dated(first.stem)[1] or first.parent.name
        yield from read_bands(files, title, projection, bounds, wanted)
    elif isinstance(given, tuple):
        yield from _layers_of_file(given[0], given[1], projection, bounds, complete)
    else:
        yield _frame_layer(given, name or "layer", projection, bounds, complete)


def _layers_of_file(
    path: Path, wanted: str, projection: Projection, bounds: Bounds, complete: bool
) -> Iterator[MapLayer]:
    is_plain_folder = path.is_dir() and not any(path.glob("*.[sS][hH][pP]"))
    if files := files_in(path) if is_plain_folder else [path] * (path.suffix.lower() in RASTER_SUFFIXES):
        yield from read_bands(files, path.stem, projection, bounds, wanted)
        return
    source = Source(path, path, path)
    try:
        with gdal(source) as pyogrio:
            present = pyogrio.list_layers(gdal_name(path)).tolist()
    except InputError:
        if source.format is Format.LAYERS and not is_raster(path):
            raise
        present = []
    names = [name for name, geometry in present if geometry]
    if present and not names and path.suffix.lower() != ".gpkg":
        raise InputError(f"{path} is a table without geometries. Save it as a GeoPackage of points first.")
    if not names:
        yield from read_bands([path], path.stem, projection, bounds, wanted)
    elif wanted and wanted not in names:
        raise InputError(f"{path} has no layer {wanted!r}. It has {', '.join(names)}.")
    for name in (name for name in names if wanted in ("", name)):
        with gdal(source):
            layer = read_vector(path, name, projection, bounds, complete)
        yield layer
