"""`simulate`: tracks from known behaviours, or from a fitted model."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pyproj import CRS

from geoengine.errors import OptionError
from geoengine.options import SimulateOptions
from geoengine.options.measures import MEASURES
from geoengine.progress import Progress
from geoengine.records import Clock
from geoengine.result import Result
from geoengine.simulation.files import write_tracks
from geoengine.simulation.flight import Behaviours, Draw, fly
from geoengine.store.fixes import time_column
from geoengine.store.staging import staged_file
from geoengine.transforms import WGS84, choose_transform
from geoengine.wording import counted, duration

if TYPE_CHECKING:
    from geoengine.behaviour.observations import Variable

MOST_FIXES = 100_000_000
_AROUND_OXFORD = "+proj=aeqd +lon_0=-1.3 +lat_0=51.8 +datum=WGS84"
_START = np.datetime64("2024-06-01T08:00:00", "s").astype(float)


def run(options: SimulateOptions, progress: Progress) -> Result:
    count, length = options.count, options.length
    if count * length > MOST_FIXES:
        raise OptionError(
            f"--count times --length is {count * length:,} fixes, and the limit is {MOST_FIXES:,}."
        )
    with staged_file(options.out, options.overwrite) as stage:
        draw, states, interval, variables, remarks = _source(options)
        values = np.empty((count, length, len(variables)))
        xy, state = np.empty((count, length, 2)), np.empty((count, length), dtype=np.int16)
        rng = np.random.default_rng(options.seed)
        for track in range(count):
            progress("Simulating", track / count)
            start = rng.uniform(-5000, 5000, 2)
            xy[track], state[track], values[track] = draw(length, rng)
            xy[track] += start
        names = [f"simulated{track + 1:0{len(str(count))}}" for track in range(count)]
        columns = {
            "track": pa.array(names).take(np.repeat(np.arange(count), length)),
            "time": time_column(np.tile(_START + np.arange(length) * interval, count), Clock.UTC),
        }
        for variable, drawn in zip(variables, values.reshape(count * length, -1).T, strict=True):
            if variable is not None:
                columns.setdefault(variable.name, np.degrees(drawn) if variable.unit == "degrees" else drawn)
        columns["true_state"] = state.ravel() + 1
        lonlat = choose_transform(CRS(_AROUND_OXFORD), WGS84).apply(*xy.reshape(-1, 2).T)
        write_tracks(stage.path(options.out.name), columns, lonlat, progress)
    line = (
        f"Simulated {counted(count, 'track')} of {counted(length, 'fix')}, {duration(interval)} apart, "
        f"with {counted(states, 'state')}."
    )
    summary = {"tracks": count, "fixes": count * length, "n_states": states, "interval": interval}
    return Result(summary, (line, *remarks), files=stage.files)


def _source(options: SimulateOptions) -> tuple[Draw, int, float, list[Variable | None], list[str]]:
    """Return what draws a track, the number of states, the interval, the variables to write, and remarks.

    A variable that is measured from the positions is None.
    """
    if options.model is None:
        behaviours = Behaviours.built_in(options.behaviours)
        return (
            lambda length, rng: (*fly(behaviours, length, rng), np.empty((length, 0))),
            options.behaviours,
            1.0,
            [],
            [],
        )
    # Models are slow to load.
    from geoengine.behaviour.formula import is_clock
    from geoengine.behaviour.saved import load_model
    from geoengine.simulation.from_model import is_flown, track_drawer

    saved = load_model(options.model)
    if saved.settings["use_altitude"]:
        raise OptionError(f"{options.model} was fitted with altitude, and simulated tracks have none.")
    embedding = {name: saved.settings[name] for name in ("window", "dimension", "lag", "scaling")}
    interval, names = saved.settings["interval"], [variable.name for variable in saved.variables]
    covariates = np.full((options.length, saved.model.n_covariates), np.nan) if saved.encodings else None
    remarks = []
    for encoding in saved.encodings:
        if covariates is not None and is_clock(encoding) and not is_flown(names):
            hours = (_START + np.arange(options.length) * interval) / 3600
            logit: Any = saved.model.hmm.transitions
            covariates = saved.formula.table({encoding.name: hours}, logit.centre)
        else:
            remarks.append(f"The covariate {encoding.name} was held at its mean.")
    if saved.model.owners:
        remarks.append("Every track is of a typical animal, with no random intercept.")
    if not is_flown(names) and not {"step", "speed"} & set(names):
        remarks.append("The model holds no step length, so the positions are made up, at 1 m/s.")
    draw = track_drawer(saved.model, names, interval, embedding, covariates)
    written = [None if variable.name in MEASURES else variable for variable in saved.variables]
    return draw, saved.model.n_states, interval, written, remarks
