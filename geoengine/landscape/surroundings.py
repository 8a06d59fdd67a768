"""The step from tracks and layers to covariates, which `covariates` and `drivers` share."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from geoengine.arrays import Floats, Integers
from geoengine.covariate import Covariate
from geoengine.errors import InputError, OptionError
from geoengine.landscape import (
    Bounds,
    MapLayer,
    RasterLayer,
    VectorLayer,
    layer_covariates,
    measure_neighbours,
    open_layers,
    span,
    weather_covariates,
)
from geoengine.landscape.journeys import headings, journey_covariates
from geoengine.maps.grid import bounds_of, choose_cell_size
from geoengine.measures import column_name, measure
from geoengine.options import CovariateOptions, LandscapeOptions, ReadingOptions
from geoengine.options.measures import MEASURES
from geoengine.progress import Progress
from geoengine.reading import distinct
from geoengine.result import Result
from geoengine.tracks.projection import Projection
from geoengine.tracks.tracks import Tracks
from geoengine.wording import listed

_TOGETHER = 0.8  # without --group, the share of fixes at which another animal must have been tracked
_HIDDEN_NEIGHBOURS = (
    "Neighbours cannot be measured: the input holds only the fixes that an earlier step or a filter kept, so "
    "animals would be missed. Give the original tracks."
)
# Columns of the layer `fixes`, which a covariate must not be mistaken for.
_RESERVED = {"track", "animal", "tracked_with", "time", "altitude", "segment", "fix_status", "fid", "geom"}
_RESERVED |= {"entropy", "state", "observed", "fitted", "residual"}


def open_landscape(
    options: LandscapeOptions, projection: Projection, bounds: Bounds, progress: Progress
) -> list[MapLayer]:
    """Return the layers that the options name, ready for questions about this area of the grid."""
    layers = open_layers(
        options.landscape,
        projection,
        bounds,
        categorical=options.categorical,
        continuous=options.continuous,
        elevation=options.elevation,
        complete=options.complete_layers,
        reserved=_RESERVED,
        progress=progress,
    )
    rasters = [layer.name for layer in layers if isinstance(layer, RasterLayer)]
    for flag, names in (("--continuous", options.continuous), ("--elevation", options.elevation)):
        if unknown := [name for name in names if name not in rasters]:
            raise OptionError(
                f"{flag} {unknown[0]} is not a raster's name. They are: {listed(rasters) or 'none'}."
            )
    return layers


@dataclass(frozen=True)
class Surroundings:
    """Everything that can be measured about some tracks. Layers are measured only where they are asked about."""

    tracks: Tracks
    layers: Sequence[MapLayer]
    radius: float
    neighbour_radius: float | None  # None if neighbours were not measured
    together: bool  # whether most fixes have company, so that the animals are not independent
    of_layers: Sequence[Covariate]  # with one value each, to say what the layers give
    others: Sequence[Covariate]  # with a value for every fix
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, tracks: Tracks, layers: Sequence[MapLayer], options: CovariateOptions, progress: Progress
    ) -> "Surroundings":
        radius = options.radius or 2 * choose_cell_size(span(bounds_of(tracks.xy)))
        of_layers = layer_covariates(layers, tracks.xy[:1], tracks.projection, radius, heading=np.zeros(1))
        names = [covariate.name.lower() for covariate in of_layers]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"Two layers both give a covariate named {twice[0]}. Rename one of them.")
        columns = tracks.columns.column_names
        if unknown := set(options.categorical) - {layer.name for layer in layers} - set(columns):
            raise OptionError(f"--categorical {min(unknown)} is neither a raster nor a column of the tracks.")
        others, neighbour_radius, together = journey_covariates(tracks), None, False
        warnings: list[str] = []
        asked = bool(options.neighbours or options.species or options.neighbour_radius)
        if options.neighbours != 0 and (asked or len(tracks.identities.animal_names) > 1):
            species = column_covariate(tracks, options.species, as_category=True) if options.species else None
            least = 0.0 if asked or tracks.identities.group_of_track is not None else _TOGETHER
            found = measure_neighbours(
                tracks, options.neighbours or 1, options.neighbour_radius, species, progress, least
            )
            if asked and not found.accompanied:
                raise InputError(
                    "No two animals of one group were tracked at the same time, so there are no neighbours. "
                    "Check --animal, --group and the times."
                )
            if found.covariates:
                together = found.accompanied > 0.5
                if not tracks.provenance.incomplete:
                    others, neighbour_radius = others + found.covariates, found.radius
                elif asked:
                    raise InputError(_HIDDEN_NEIGHBOURS)
                elif "neighbour_distance" not in columns:
                    warnings.append(_HIDDEN_NEIGHBOURS)
        if options.weather is not None:
            reading = options if isinstance(options, ReadingOptions) else ReadingOptions()
            weather, remarks = weather_covariates(options.weather, tracks.time, tracks.clock, reading)
            others, warnings = others + weather, warnings + remarks
        others = _named_apart(others, {*names, *_RESERVED})
        return cls(tracks, layers, radius, neighbour_radius, together, of_layers, others, tuple(warnings))

    @property
    def of_places(self) -> set[str]:
        """The covariates that any point has, whether or not an animal was there."""
        return {each.name for each in self.of_layers if not each.optional}

    def at_fixes(
        self, fix: Integers, wanted: Callable[[str], bool], progress: Progress, xy: Floats | None = None
    ) -> list[Covariate]:
        """Return the wanted covariates at some fixes or, with `xy`, at places within their steps."""
        tracks = self.tracks
        turned = any(each.optional and wanted(each.name) for each in self.of_layers)
        measured = layer_covariates(
            self.layers,
            tracks.xy.take(fix, axis=0) if xy is None else xy,
            tracks.projection,
            self.radius,
            heading=headings(tracks)[fix] if turned else None,
            wanted=wanted,
            progress=progress,
        )
        return measured + [each.take(fix) for each in self.others if wanted(each.name)]

    def at_places(self, xy: Floats, names: Collection[str], progress: Progress) -> list[Covariate]:
        """Return some of `of_places` at any points."""
        projection = self.tracks.projection
        return layer_covariates(
            self.layers, xy, projection, self.radius, wanted=names.__contains__, progress=progress
        )

    def account(self, covariates: Sequence[Covariate]) -> Result:
        """Say how the layers were taken, and which of them leave fixes without a value."""
        sources = {layer.name: layer for layer in self.layers}
        lines = []
        if sources:
            described = [f"{layer.name} ({_holding(layer)})" for layer in self.layers]
            lines.append(f"Landscape: {listed(described, 20)}.")
        missing: dict[str, float] = {}
        for each in covariates:
            if each.source in (*sources, "weather"):
                missing[each.source] = min(missing.get(each.source, 1.0), float(np.isnan(each.values).mean()))
        gaps = {name: share for name, share in missing.items() if share}
        warnings = [*self.warnings, *(each for layer in self.layers for each in layer.placement.warnings)]
        if gaps:
            shares = [f"{name} ({100 * share:.3g}%)" for name, share in gaps.items()]
            remedy = " If a vector layer holds every feature there is, pass --complete-layers."
            warnings.append(
                f"Some fixes lie outside the coverage of {listed(shares, 20)}, and have no value there."
                + remedy * any(isinstance(sources.get(name), VectorLayer) for name in gaps)
            )
        summary = {
            "radius": self.radius,
            "neighbour_radius": self.neighbour_radius,
            "share_not_covered": missing,
        }
        return Result({"landscape": summary}, tuple(lines), tuple(warnings))


def column_covariate(tracks: Tracks, name: str, as_category: bool = False) -> Covariate:
    """Return a measure or one of the input's columns at each fix: numbers if it holds numbers, or else a category."""
    if name in MEASURES:
        return Covariate(name, measure(tracks, name).values, MEASURES[name].unit, name)
    if (own := column_name(tracks, name)) not in tracks.columns.column_names:
        raise InputError(
            f"The tracks have no column {name!r}. They have: {', '.join(tracks.columns.column_names)}."
        )
    if not as_category:
        try:
            return Covariate(name, tracks.numbers(own), source=name)
        except InputError:
            pass  # it holds text
    labels, index = distinct(tracks.columns[own])
    levels = Covariate.of_labels(name, np.array([*labels.to_pylist(), None], dtype=object), name)
    return levels.take(index[tracks.row])


def as_column(covariate: Covariate) -> Any:
    """Return a covariate as a column of a layer. Classes that are whole numbers stay numbers."""
    if covariate.levels is None:
        return covariate.values
    levels = pa.array(covariate.levels, pa.string())
    if all(level.isdecimal() and level == str(int(level)) and len(level) < 10 for level in covariate.levels):
        levels = levels.cast(pa.int32())
    return levels.take(pa.array(np.nan_to_num(covariate.values).astype(int), mask=np.isnan(covariate.values)))


def _named_apart(covariates: Sequence[Covariate], taken: set[str]) -> list[Covariate]:
    """Put an underscore after each name that is already taken, whatever its case."""
    renamed = []
    for covariate in covariates:
        name = covariate.name
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        renamed.append(replace(covariate, name=name))
    return renamed


def _holding(layer: MapLayer) -> str:
    if isinstance(layer, RasterLayer):
        return "classes" if layer.categorical else "heights" if layer.elevation else "a quantity"
    return ("points", "lines", "polygons")[layer.dimension] if len(layer.geometries) else "no feature nearby"
