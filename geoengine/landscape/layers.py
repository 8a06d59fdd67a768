"""Map layers on a study's grid: points, lines and polygons, and the opening of every kind of layer."""

from collections.abc import Collection, Iterator, Sequence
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
from geoengine.landscape.placement import Bounds, Placement, span, widened
from geoengine.landscape.rasters import RasterLayer, is_raster, read_bands
from geoengine.landscape.shapes import Nearest, Shapes, single_parts
from geoengine.progress import Progress, silent
from geoengine.reading import Format, Source, gdal, gdal_name, split_layer, with_valid_text
from geoengine.tracks.projection import Projection

MOST_FEATURES = 5_000_000
_FEW_FEATURES = 10  # so few are a list of places, not a survey of an area
_MANY_FEATURES = 200_000
_USUAL_REACH, _SHORT_REACH = 50_000.0, 5_000.0  # metres
_STRAIGHT_TYPES = {(kind + z).to_bytes(4, "little") for kind in range(1, 7) for z in (0, 1000)}  # in WKB
MOST_LAYERS = 100


@dataclass(frozen=True)
class VectorLayer:
    """The features of one layer that lie within `reach` metres of the study."""

    name: str
    path: Path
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

    def nearest(self, xy: Floats, progress: Progress = silent) -> Nearest:
        """Return what lies nearest to each point; unknown outside the coverage, or if nothing is in reach."""
        nearest = self.shapes.nearest(np.where(self.covers(xy)[:, None], xy, np.nan), progress)
        beyond = nearest.distance > self.reach  # a feature that was not read may be nearer
        nearest.feature[beyond], nearest.offset[beyond], nearest.direction[beyond] = -1, np.nan, np.nan
        return nearest


MapLayer = VectorLayer | RasterLayer


def read_vector(path: Path, layer: str, projection: Projection, study: Bounds, complete: bool) -> VectorLayer:
    """Read one layer. If `complete`, it is trusted beyond its own extent."""
    label, file = f"{path}:{layer}", gdal_name(path)
    info = pyogrio.read_info(file, layer=layer, force_feature_count=True, force_total_bounds=True)
    count, extent = info["features"], info["total_bounds"] or (0.0, 0.0, 0.0, 0.0)
    placement = Placement.of(label, info["crs"], extent, projection, study)
    reach = max(span(study), _USUAL_REACH) if count <= _MANY_FEATURES else max(span(study) / 4, _SHORT_REACH)
    window = placement.window(widened(study, 1.05 * reach))
    if window is None:
        raise InputError(f"The CRS of {label} does not reach the tracks. Check that it is the right one.")
    if (
        count > MOST_FEATURES
        and pyogrio.read_bounds(file, layer, bbox=window, max_features=MOST_FEATURES + 1)[0].size
        > MOST_FEATURES
    ):
        raise InputError(
            f"{label} has over {MOST_FEATURES:,} features near the tracks. Keep those that matter."
        )
    geometries, attributes = _features(file, layer, window)
    pieces = max(count, len(single_parts(geometries)[0]))
    if placement.moves:
        geometries = _on_grid(geometries, window, placement)
    coordinates, owner = shapely.get_coordinates(geometries, return_index=True)
    kept = np.setdiff1d(owner, owner[~np.isfinite(coordinates).all(axis=1)])
    # Scattered features stop short of the edge of the surveyed area by about the span over their number.
    coverage = None if complete or pieces <= _FEW_FEATURES else widened(extent, 2 * span(extent) / pieces)
    return VectorLayer(
        layer, path, geometries[kept], attributes.take(kept), extent, coverage, placement, reach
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
    reserved: Collection[str] = (),
    progress: Progress = silent,
) -> list[MapLayer]:
    """Return every layer of some rasters, vector files or `file.gpkg:layer`, each under a name of its own.

    `bounds` is the area of the grid that will be asked about. `categorical`, `continuous` and `elevation` name
    rasters, and overrule the guess at what they hold. With `complete`, vector layers cover everywhere.
    A name that is taken, or `reserved`, gets a number after it.
    """
    layers: dict[str, MapLayer] = {}
    for path, wanted in dict.fromkeys(map(_file_and_layer, arguments)):
        for layer in _layers_of(path, wanted, projection, bounds, complete):
            progress("Reading the landscape", len(layers) / (len(layers) + 3))
            name, copy = layer.name, 1
            while name.lower() in layers or name.lower() in reserved:
                name = f"{layer.name}_{(copy := copy + 1)}"
            if isinstance(layer, RasterLayer):
                classes = name in categorical or (layer.categorical and name not in (*continuous, *elevation))
                heights = not classes and (layer.elevation or name in elevation)
                layer = replace(layer, categorical=classes, elevation=heights)
            layers[name.lower()] = replace(layer, name=name)
            if len(layers) > MOST_LAYERS:
                raise InputError(
                    f"There are over {MOST_LAYERS} layers. Name those that matter, as FILE:LAYER."
                )
    return list(layers.values())


def _file_and_layer(argument: Any) -> tuple[Path, str]:
    """Return the file that an argument names, and the layer within it, or '' for all."""
    if not isinstance(argument, str | Path):
        raise OptionError(
            f"--landscape takes the path of a file, not a {type(argument).__name__}. Save it first."
        )
    path, layer = split_layer(argument)
    if not path.exists():
        raise InputError(f"The landscape layer {argument} does not exist. Check the path.")
    return path.absolute(), layer


def _layers_of(
    path: Path, wanted: str, projection: Projection, bounds: Bounds, complete: bool
) -> Iterator[MapLayer]:
    source = Source(path, path, path)
    try:
        with gdal(source) as pyogrio:
            listed = pyogrio.list_layers(gdal_name(path)).tolist()
    except InputError:
        if source.format is Format.LAYERS and not is_raster(path):
            raise
        listed = []
    names = [name for name, geometry in listed if geometry]
    if listed and not names and path.suffix.lower() != ".gpkg":
        raise InputError(f"{path} is a table without geometries. Save it as a GeoPackage of points first.")
    bands = [] if names else read_bands(path, projection, bounds)
    if wanted and wanted not in (known := names or [band.name for band in bands]):
        raise InputError(f"{path} has no layer {wanted!r}. It has {', '.join(known)}.")
    yield from (band for band in bands if wanted in ("", band.name))
    for name in (name for name in names if wanted in ("", name)):
        with gdal(source):
            layer = read_vector(path, name, projection, bounds, complete)
        yield layer
