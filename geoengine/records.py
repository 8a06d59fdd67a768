"""Every input row as it was read: what the readers hand to cleaning."""

from dataclasses import dataclass
from enum import Enum, IntEnum
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyproj import CRS

from geoengine.arrays import Floats, Integers


class Status(IntEnum):
    """What became of an input row."""

    USED = 0
    RESTING = 1
    NO_POSITION = 2
    NO_TIME = 3
    MARKED_OUTLIER = 4
    DUPLICATE = 5
    SPIKE = 6
    AFTER_ARRIVAL = 7
    THINNED = 8
    NOT_DEPLOYED = 9
    ISOLATED = 10  # live, but among too few fixes to be given a state
    AT_COLONY = 11

    @property
    def label(self) -> str:
        """The status as it stands in outputs."""
        return self.name.lower()


class Clock(Enum):
    """What times are measured from."""

    UTC = "utc"
    UNZONED = "unzoned"  # dates as written, in a zone that the input does not state
    ELAPSED = "elapsed"  # plain seconds, with no date

    @property
    def label(self) -> str:
        """What stands beside a time, or an axis of time, to say its clock."""
        return {"utc": "UTC", "unzoned": "as written", "elapsed": "seconds"}[self.value]


@dataclass(frozen=True)
class Identities:
    """Whose each track is. The arrays have an entry for each track, and index the names."""

    track_names: tuple[str, ...]
    animal_names: tuple[str, ...]
    animal_of_track: Integers
    group_names: tuple[str, ...] = ()
    group_of_track: Integers | None = None
    file_of_track: tuple[PurePath, ...] = ()  # the one that it starts in


@dataclass(frozen=True)
class Records:
    """One entry for each input row, in the order read. Tracks are numbered in the order of their names."""

    x: Floats  # in `crs`, east first; NaN where there is no position
    y: Floats
    time: Floats  # seconds, since 1970 unless the clock is ELAPSED; NaN where unreadable
    altitude: Floats | None
    track: Integers
    status: NDArray[np.uint8]  # USED, NO_POSITION, NO_TIME, MARKED_OUTLIER or NOT_DEPLOYED
    columns: pa.Table  # the input's own columns, under their own names
    identities: Identities
    crs: CRS | None  # None for local metres
    clock: Clock
    files: tuple[Path, ...] = ()
    readings: tuple[dict[str, Any], ...] = ()  # for each distinct layout: which columns were taken, and why
    warnings: tuple[str, ...] = ()
