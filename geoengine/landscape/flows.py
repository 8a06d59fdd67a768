"""Wind and currents, from rasters of their eastward and northward parts, and what they do to a moving animal."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from geoengine.arrays import Floats
from geoengine.covariate import Covariate
from geoengine.landscape.rasters import RasterLayer
from geoengine.progress import Progress
from geoengine.tracks.projection import Projection

_EASTWARD = re.compile(r"east|zonal|(?<![a-z])u|u(?![a-z])", re.IGNORECASE)
_NORTHWARD = {"east": "north", "zonal": "meridional", "u": "v"}
_OF_WATER = re.compile(
    r"water|current|ocean|geostroph|(?<![a-z])u(o|gosa?|cur|ogrd|vel)(?![a-z])", re.IGNORECASE
)
_SPEEDS = {
    r"|m(et(er|re)s?)?(per)?s(ec(ond)?)?1?": 1.0,
    r"c(enti)?m(et(er|re)s?)?(per)?s(ec(ond)?)?1?": 0.01,
    r"kmh(r|our)?1?|kph": 1 / 3.6,
    r"kn|kts?|knots?": 1852 / 3600,
}
_MEASURES = {"wind": ("crosswind", "airspeed"), "current": ("crosscurrent", "waterspeed")}


class Flow(NamedTuple):
    name: str
    medium: str  # "wind" or "current"
    east: RasterLayer
    north: RasterLayer
    factor: float  # to metres a second

    def covariates(
        self,
        xy: Floats,
        time: Floats | None,
        projection: Projection,
        heading: Floats | None,
        speed: Floats | None,
        wanted: Callable[[str], bool],
        progress: Progress,
    ) -> Iterator[Covariate]:
        """Yield its speed; given a heading, its parts along and across that; given a speed, that through the medium."""
        count = 1 if heading is None else 3 if speed is None else 4
        names = [f"{self.name}_{each}" for each in ("speed", "support", *_MEASURES[self.medium])][:count]
        if not any(map(wanted, names)):
            return
        flow = self.factor * (
            self.east.sample(xy, progress, time) + 1j * self.north.sample(xy, progress, time)
        )
        values = [np.abs(flow)]
        if heading is not None:
            flow = flow * np.exp(1j * (_east_on_grid(xy, projection) - heading))
            values += [flow.real, np.abs(flow.imag), *([] if speed is None else [np.abs(speed - flow)])]
        for name, each in zip(names, values, strict=True):
            if wanted(name):
                yield Covariate(name, each, "m/s", self.east.name, optional=name != names[0])


def find_flows(rasters: Sequence[RasterLayer]) -> list[Flow]:
    """Pair the rasters whose names differ as u and v do, or as eastward and northward, and that hold speeds."""
    by_name, pairs = {layer.name.lower(): layer for layer in rasters}, []
    for name, east in by_name.items():
        others = (
            name[: at.start()] + _NORTHWARD[at[0]] + name[at.end() :] for at in _EASTWARD.finditer(name)
        )
        north = next((by_name[other] for other in others if other in by_name), None)
        unit = re.sub(r"[^a-z0-9]", "", east.unit.lower())
        factor = next((factor for pattern, factor in _SPEEDS.items() if re.fullmatch(pattern, unit)), None)
        if north and factor and not east.categorical:
            words = f"{name} {east.meaning}"
            words += "" if "wind" in words.lower() else f" {east.path.stem}"
            medium = "current" if _OF_WATER.search(words) and "wind" not in words.lower() else "wind"
            pairs.append(Flow(medium, medium, east, north, factor))
    media = [flow.medium for flow in pairs]
    return [
        flow
        if media.count(flow.medium) == 1 and f"{flow.name}_speed" not in by_name
        else _named_in_full(flow)
        for flow in pairs
    ]


def _named_in_full(flow: Flow) -> Flow:
    return flow._replace(name=f"{flow.medium}_{flow.east.name}")


def _east_on_grid(xy: Floats, projection: Projection) -> Floats | float:
    """Return the direction of true east, in radians anticlockwise from the grid's."""
    if projection.crs is None:
        return 0.0
    lon, lat = projection.to_lonlat(xy).T
    across, up = (projection.from_lonlat(lon + 1e-4, lat) - projection.from_lonlat(lon, lat)).T
    return np.arctan2(up, across)
