"""The covariates of some tracks: from map layers, the journey, neighbours, the weather and the input's columns."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from geoengine.arrays import Floats, Integers
from geoengine.covariate import Covariate
from geoengine.errors import InputError, OptionError
from geoengine.landscape.flows import find_flows
from geoengine.landscape.layers import RESERVED, MapLayer, VectorLayer, is_called
from geoengine.landscape.neighbours import bearing, measure_neighbours
from geoengine.landscape.placement import span
from geoengine.landscape.rasters import RasterLayer
from geoengine.landscape.weather import weather_covariates
from geoengine.maps.grid import bounds_of, choose_cell_size
from geoengine.measures import column_name, measure
from geoengine.options import MEASURES, CovariateOptions, ReadingOptions
from geoengine.progress import Progress, silent
from geoengine.reading import as_text, distinct
from geoengine.records import Clock
from geoengine.tracks.projection import Projection
from geoengine.tracks.sun import DAY, DAYLIGHT, HOUR, Sun, why_no_sun
from geoengine.tracks.tracks import Thinned, Tracks
from geoengine.wording import listed

_ACCOMPANIED = 0.8  # of the fixes of independent animals, for their neighbours to be measured unasked
_HIDDEN_NEIGHBOURS = (
    "Neighbours cannot be measured: the input holds only the fixes that an earlier step or a filter kept, so "
    "animals would be missed. Give the original tracks."
)
_AMOUNTS = (("count", ""), ("length", "m"), ("cover", "share"))
HOME = "home"
_HOUR = "time of day"  # the source of both clocks


@dataclass(frozen=True)
class Covariates:
    """Everything that can be measured about some tracks. Layers are measured only where they are asked about."""

    tracks: Tracks
    layers: Sequence[MapLayer]
    radius: float
    neighbour_radius: float | None  # None if neighbours were not measured
    of_layers: Sequence[Covariate]  # without values, to say what the layers give
    others: Sequence[Covariate]  # with a value for every fix
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, tracks: Tracks, layers: Sequence[MapLayer], options: CovariateOptions, progress: Progress
    ) -> Covariates:
        radius = options.radius or 2 * choose_cell_size(span(bounds_of(tracks.xy)))
        layers, warnings = _in_time(layers, tracks, options.map_time)
        none = np.empty(0)
        of_layers = layer_covariates(
            layers, tracks.xy[:0], tracks.projection, radius, heading=none, speed=none
        )
        names = [covariate.name.lower() for covariate in of_layers]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"Two layers both give a covariate named {twice[0]}. Rename one of them.")
        columns = tracks.columns.column_names
        for name in options.categorical:
            if name not in columns and not any(is_called(layer, name) for layer in layers):
                raise OptionError(f"--categorical {name} is neither a raster nor a column of the tracks.")
        others, neighbour_radius = _of_journey(tracks), None
        asked = bool(options.neighbours or options.species or options.neighbour_radius)
        if options.neighbours != 0 and (asked or len(tracks.identities.animal_names) > 1):
            species = column_covariate(tracks, options.species, as_category=True) if options.species else None
            least = _ACCOMPANIED if not asked and tracks.units.noun == "animal" else 0.0
            found, within = measure_neighbours(
                tracks, options.neighbours or 1, options.neighbour_radius, species, progress, least
            )
            if asked and not found:
                raise InputError(
                    "No two animals of one group were tracked at the same time, so there are no neighbours. "
                    "Check --animal, --group and the times."
                )
            if not tracks.provenance.incomplete:
                others, neighbour_radius = others + found, within
            elif asked:
                raise InputError(_HIDDEN_NEIGHBOURS)
            elif found and "neighbour_distance" not in columns:
                warnings.append(_HIDDEN_NEIGHBOURS)
        if options.weather is not None:
            reading = options if isinstance(options, ReadingOptions) else ReadingOptions()
            weather, remarks = weather_covariates(options.weather, tracks.time, tracks.clock, reading)
            others, warnings = others + weather, warnings + remarks
        others = _named_apart(others, {*names, *RESERVED})
        return cls(tracks, layers, radius, neighbour_radius, of_layers, others, tuple(warnings))

    @property
    def names(self) -> list[str]:
        return [each.name for each in (*self.of_layers, *self.others)]

    @property
    def files(self) -> list[Path]:
        return [file for layer in self.layers for file in layer.files]

    def when(self, names: Collection[str]) -> str:
        """Return what to add to the title of a map of some covariates: the times that it shows, if any changes."""
        sources = {each.source for each in self.of_layers if each.name in names}
        rasters = (layer for layer in self.layers if isinstance(layer, RasterLayer) and layer.name in sources)
        times = dict.fromkeys(layer.when for layer in rasters if layer.timeline)
        return f" ({'; '.join(times)})" * bool(times)

    @property
    def of_places(self) -> set[str]:
        """The covariates that any point has, whether or not an animal was there."""
        return {each.name for each in self.of_layers if not each.optional}

    def at_fixes(
        self, fix: Integers, wanted: Callable[[str], bool], progress: Progress, within: Thinned | None = None
    ) -> list[Covariate]:
        """Return the wanted covariates at some fixes, or at the places and times of those `within` their steps."""
        tracks = self.tracks
        turned = any(each.optional and wanted(each.name) for each in self.of_layers)
        measured = layer_covariates(
            self.layers,
            tracks.xy.take(fix, axis=0) if within is None else within.xy,
            tracks.projection,
            self.radius,
            time=tracks.time[fix] if within is None else within.time,
            heading=_of_step(tracks, "heading")[fix] if turned else None,
            speed=_of_step(tracks, "speed")[fix] if turned else None,
            wanted=wanted,
            progress=progress,
        )
        return measured + [each.take(fix) for each in self.others if wanted(each.name)]

    def at_places(
        self,
        xy: Floats,
        names: Collection[str],
        progress: Progress,
        time: Floats | None = None,
        heading: Floats | None = None,
    ) -> list[Covariate]:
        """Return some covariates of the layers at any points. By default the time is the one that maps show."""
        projection, wanted = self.tracks.projection, names.__contains__
        return layer_covariates(
            self.layers,
            xy,
            projection,
            self.radius,
            time=time,
            heading=heading,
            wanted=wanted,
            progress=progress,
        )

    def with_columns(self, names: Iterable[str], categorical: Collection[str]) -> Covariates:
        """Add the covariates that an earlier step wrote with the fixes, and those of `names` that are columns."""
        added = [each for each in earlier_covariates(self.tracks) if each.name not in self.names]
        known = [*self.names, *(each.name for each in added)]
        columns = self.tracks.columns.column_names
        for name in dict.fromkeys(name for name in names if name not in known):
            if name not in MEASURES and column_name(self.tracks, name) not in columns:
                raise OptionError(
                    f"--covariate {name} is unknown. There are: {listed([*columns, *sorted(known)], 60)}."
                )
            added.append(column_covariate(self.tracks, name, name in categorical))
        return replace(self, others=[*self.others, *added])

    def offered(self, include: Collection[str], exclude: Collection[str]) -> list[str]:
        """Return the names to model: all but the optional and those that match a pattern, unless included."""
        candidates = [*self.of_layers, *self.others]
        clocks = {each.name for each in candidates if each.source == _HOUR}
        excluded = {each.name for each in candidates if each.optional}
        # Either stands for the hour, so the other must not creep back in.
        if not clocks.isdisjoint([*include, *exclude]):
            excluded |= clocks
        for pattern in exclude:
            literal = pattern.replace("[", "[[]")
            sources = {pattern, *(layer.name for layer in self.layers if is_called(layer, pattern))}
            matched = {
                each.name for each in candidates if fnmatchcase(each.name, literal) or each.source in sources
            }
            if not matched:
                raise OptionError(
                    f"--exclude {pattern} matches no covariate. There are: {listed(sorted(self.names), 60)}."
                )
            excluded |= matched
        return [name for name in self.names if name in include or name not in excluded]


def earlier_covariates(tracks: Tracks) -> list[Covariate]:
    """Return the covariates that the input holds, if it is the output of `covariates`."""
    described = tracks.provenance.merged("covariates")
    return [
        replace(
            column_covariate(tracks, name, facts["category"]),
            **{key: facts[key] for key in ("unit", "source", "period", "optional")},
            legend=facts.get("legend", {}),
        )
        for name, facts in described.items()
        if name in tracks.columns.column_names
    ]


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


def class_columns(covariates: Iterable[Covariate]) -> dict[str, Any]:
    """Return the column NAME_class, of names, for each covariate whose classes have them."""
    return {
        f"{each.name}_class": as_column(
            replace(each, levels=tuple(each.legend.get(one, one) for one in each.levels))
        )
        for each in covariates
        if each.legend and each.levels
    }


def as_column(covariate: Covariate) -> Any:
    """Return a covariate as a column of a layer. Classes that are whole numbers stay numbers."""
    if covariate.levels is None:
        return covariate.values
    levels = pa.array(covariate.levels, pa.string())
    if all(level.isdecimal() and level == str(int(level)) and len(level) < 10 for level in covariate.levels):
        levels = levels.cast(pa.int32())
    return levels.take(pa.array(np.nan_to_num(covariate.values).astype(int), mask=np.isnan(covariate.values)))


def _of_step(tracks: Tracks, name: str) -> Floats:
    """Return a measure of the next step or, at the end of a segment, the last. An animal at rest has none."""
    values = measure(tracks, name).values
    return np.where(tracks.resting, np.nan, np.where(tracks.seconds > 0, values, np.roll(values, 1)))


def _in_time(
    layers: Sequence[MapLayer], tracks: Tracks, asked: str | None
) -> tuple[list[MapLayer], list[str]]:
    """Check that the layers that change cover the tracks' times, and choose the time that maps show. Add warnings."""
    timelines = {
        each.name: each.timeline for each in layers if isinstance(each, RasterLayer) and each.timeline
    }
    moment = _moment(asked) if asked else None
    if not timelines:
        return list(layers), ["--map-time had no effect, because no layer changes in time."] * bool(asked)
    if tracks.clock is Clock.ELAPSED:
        raise InputError(f"{listed(list(timelines))} changes in time, but the tracks' times have no dates.")
    times = np.sort(tracks.time)
    held = {name: timeline.find(times)[0] >= 0 for name, timeline in timelines.items()}
    shared = np.logical_and.reduce(list(held.values()))
    shown = {}
    for name, timeline in timelines.items():
        if not len(own := times[shared if shared.any() else held[name]]):
            first, last = (as_text(each)[:10] for each in times[[0, -1]])
            raise InputError(
                f"Layer {name} runs from {timeline.span}, and has no value at the time of any fix: the tracks run "
                f"from {first} to {last}. Give a layer of those dates."
            )
        shown[name] = float(own[len(own) // 2]) if moment is None else moment
        if timeline.find(np.array([shown[name]]))[0][0] < 0:
            raise OptionError(
                f"Layer {name} has no value at --map-time {asked}. It runs from {timeline.span}."
            )
    warning = (
        f"The times of {listed(list(timelines))} are taken as UTC, and so were the tracks', which name no zone. "
        "If they are not, give --timezone."
    )
    is_hourly = any(np.diff(each.starts).min() < DAY for each in timelines.values())
    timed = [
        replace(each, shown=shown[each.name]) if isinstance(each, RasterLayer) and each.timeline else each
        for each in layers
    ]
    return timed, [warning] * (is_hourly and tracks.clock is Clock.UNZONED)


def _moment(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise OptionError(
            f"--map-time {text} is not a date or a time, such as 2014-01-05 or 2014-01-05 18:00."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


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


def layer_covariates(
    layers: Sequence[MapLayer],
    xy: Floats,
    projection: Projection,
    radius: float,
    *,
    time: Floats | None = None,
    heading: Floats | None = None,
    speed: Floats | None = None,
    wanted: Callable[[str], bool] = lambda name: True,
    progress: Progress = silent,
) -> list[Covariate]:
    """Return the covariates at (n, 2) points on the grid, NaN wherever a layer does not cover them.

    A raster NAME gives NAME, and NAME_slope if it holds heights. A vector layer gives NAME_distance; within
    `radius`, NAME_count, NAME_length or NAME_cover; NAME_inside for polygons; and for lines, given the
    `heading` in radians anticlockwise from east, NAME_angle. A pair of rasters that is a wind or a current gives
    what `Flow.covariates` says. Only those that are `wanted` are measured.
    """
    covariates: list[Covariate] = []
    for done, layer in enumerate(layers):

        def report(stage: str, share: float, done: int = done) -> None:
            progress(stage, (done + share) / len(layers))

        if isinstance(layer, RasterLayer):
            covariates += _of_raster(layer, xy, time, wanted, report)
        else:
            covariates += _of_vector(layer, xy, projection, radius, heading, wanted, report)
    for flow in find_flows([layer for layer in layers if isinstance(layer, RasterLayer)]):
        covariates += flow.covariates(xy, time, projection, heading, speed, wanted, progress)
    return covariates


def _of_raster(
    layer: RasterLayer, xy: Floats, time: Floats | None, wanted: Callable[[str], bool], progress: Progress
) -> Iterator[Covariate]:
    if wanted(name := layer.name):
        values = layer.sample(xy, progress, time)
        if layer.categorical:
            legend = {f"{value:.15g}": label for value, label in layer.legend.items()}
            yield replace(Covariate.of_labels(name, values, name), legend=legend)
        else:
            yield Covariate(name, values, layer.unit, name)
    if layer.elevation and wanted(name := f"{layer.name}_slope"):
        yield Covariate(name, layer.slope(xy, progress, time), "degrees", layer.name)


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


def _of_journey(tracks: Tracks) -> list[Covariate]:
    """Return the distance and bearing from release and to home, and the time since release and of day."""
    release = tracks.release.take(tracks.track, axis=0)
    elapsed = tracks.time - tracks.release_time[tracks.track]
    covariates = [
        # Without a destination, a track starts wherever the tag was put on.
        Covariate(
            "release_distance",
            tracks.projection.distance(release, tracks.xy),
            "m",
            "release",
            optional=tracks.home is None,
        ),
        bearing("release_bearing", tracks.xy - release, "release"),
        # Optional, since an animal that has wound about is thereby late for its distance.
        Covariate("time_since_release", elapsed, "s", "release", optional=True),
    ]
    if tracks.home is not None:
        covariates += [
            Covariate("home_distance", tracks.projection.distance(tracks.xy, tracks.home), "m", HOME),
            bearing("home_bearing", tracks.home - tracks.xy, HOME),
        ]
    has_sun = not why_no_sun(tracks)
    if tracks.clock is not Clock.ELAPSED:
        hours, unit = tracks.time % DAY / HOUR, f"h, {tracks.clock.label}"
        covariates.append(Covariate("time_of_day", hours, unit, _HOUR, period=24, optional=has_sun))
    if has_sun:  # all say much the same, and solar time means the same at every longitude
        sun = Sun.at(tracks)
        covariates += [
            Covariate("solar_time", sun.solar_time, "h, local solar", _HOUR, period=24),
            Covariate("sun_elevation", sun.elevation, "degrees", "sun", optional=True),
            Covariate("daylight", sun.daylight.astype(float), "", "sun", DAYLIGHT, optional=True),
        ]
    if tracks.colonies:
        covariates.append(Covariate("colony_distance", tracks.colony_distance, "m", "colony"))
    return covariates
