"""The covariates that map layers give, at fixes or at any other points."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from geoengine.arrays import Floats
from geoengine.covariate import Covariate
from geoengine.landscape.layers import MapLayer, VectorLayer
from geoengine.landscape.rasters import RasterLayer
from geoengine.progress import Progress, silent
from geoengine.tracks.projection import Projection

_AMOUNTS = (("count", ""), ("length", "m"), ("cover", "share"))


def layer_covariates(
    layers: Sequence[MapLayer],
    xy: Floats,
    projection: Projection,
    radius: float,
    *,
    heading: Floats | None = None,
    wanted: Callable[[str], bool] = lambda name: True,
    progress: Progress = silent,
) -> list[Covariate]:
    """Return the covariates at (n, 2) points on the grid, NaN wherever a layer does not cover them.

    A raster NAME gives NAME, and NAME_slope if it holds heights. A vector layer gives NAME_distance; within
    `radius`, NAME_count, NAME_length or NAME_cover; NAME_inside for polygons; and for lines, given the
    `heading` in radians anticlockwise from east, NAME_angle. Only those that are `wanted` are measured.
    """
    covariates: list[Covariate] = []
    for done, layer in enumerate(layers):

        def report(stage: str, share: float, done: int = done) -> None:
            progress(stage, (done + share) / len(layers))

        if isinstance(layer, RasterLayer):
            covariates += _of_raster(layer, xy, wanted, report)
        else:
            covariates += _of_vector(layer, xy, projection, radius, heading, wanted, report)
    return covariates


def _of_raster(
    layer: RasterLayer, xy: Floats, wanted: Callable[[str], bool], progress: Progress
) -> Iterator[Covariate]:
    if wanted(name := layer.name):
        values = layer.sample(xy, progress)
        yield (
            Covariate.of_labels(name, values, name)
            if layer.categorical
            else Covariate(name, values, layer.unit, name)
        )
    if layer.elevation and wanted(name := f"{layer.name}_slope"):
        yield Covariate(name, layer.slope(xy, progress), "degrees", layer.name)


def _of_vector(
    layer: VectorLayer,
    xy: Floats,
    projection: Projection,
    radius: float,
    heading: Floats | None,
    wanted: Callable[[str], bool],
    progress: Progress,
) -> Iterator[Covariate]:
    source = layer.name
    distance, inside, angle = (f"{source}_{measure}" for measure in ("distance", "inside", "angle"))
    if any(map(wanted, (distance, inside, angle))):
        nearest = layer.nearest(xy, progress)
        if wanted(distance):
            metres = np.where(nearest.inside, 0.0, projection.distance(xy, xy + nearest.offset))
            yield Covariate(distance, metres, "m", source)
        if layer.dimension == 2 and wanted(inside):
            yield Covariate(
                inside, np.where(layer.covers(xy), nearest.inside, np.nan), "", source, ("0", "1")
            )
        if layer.dimension == 1 and heading is not None and wanted(angle):
            across = np.abs((heading - nearest.direction + np.pi / 2) % np.pi - np.pi / 2)
            yield Covariate(angle, np.degrees(across), "degrees", source, optional=True)
    measure, unit = _AMOUNTS[layer.dimension]
    if wanted(name := f"{source}_{measure}"):
        known = layer.covers(xy) & (len(layer.geometries) > 0) & (radius <= layer.reach)
        yield Covariate(
            name,
            layer.shapes.amount_within(np.where(known[:, None], xy, np.nan), radius, progress),
            unit,
            source,
        )
