"""Small tracks for tests, in local metres and plain seconds."""

import numpy as np
import pandas as pd

from geoengine.options import CleaningOptions
from geoengine.records import Status
from geoengine.simulation.flight import Behaviours, fly
from geoengine.tracks.loading import load_tracks


def flight(seed=0, length=600, behaviours=1, **details):
    return fly(Behaviours.built_in(behaviours), length, np.random.default_rng(seed), **details)[0]


def table(xy, time=None, track="a", **columns):
    time = np.arange(len(xy), dtype=float) if time is None else np.asarray(time, dtype=float)
    return pd.DataFrame({"track": track, "time": time, "x": xy[:, 0], "y": xy[:, 1], **columns})


def cleaned(*tables, **options):
    rows = pd.concat(tables, ignore_index=True)
    return load_tracks(CleaningOptions(tracks=(rows,), input_crs="local", given=tuple(options), **options))


def seconds_of(fixes):
    """The time that each fix of a 1 Hz layer stands for: half a second for each neighbour in its segment."""
    own = fixes.groupby("segment").time
    one = pd.Timedelta(seconds=1) if fixes.time.dtype.kind == "M" else 1
    return ((own.diff() == one).astype(float) + (own.diff(-1) == -one)) / 2


def rows_with(result, status: Status):
    return np.flatnonzero(result.provenance.status == status).tolist()
