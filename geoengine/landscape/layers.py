"""From LAYER arguments to layers on a study's grid."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from geoengine.errors import InputError, OptionError
from geoengine.landscape.placing import Bounds
from geoengine.landscape.rasters import RasterLayer, is_raster, read_bands
from geoengine.landscape.vectors import VectorLayer, read_vector
from geoengine.progress import Progress, silent
from geoengine.reading import Format, Source, gdal, gdal_name, split_layer
from geoengine.tracks.projection import Projection

MapLayer = VectorLayer | RasterLayer

MOST_LAYERS = 100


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
