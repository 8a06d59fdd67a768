"""Takes up the fixes that an earlier step wrote, without cleaning them again.

Cleaning twice is not the same as cleaning once: with rest and arrivals gone, the noise and the destination would
be judged differently. The columns alone carry the earlier verdicts, so that a selection or an export still does.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geoengine.options.measuring import CleaningOptions
from geoengine.records import Records, Status
from geoengine.tracks.cleaning import Cleaned, Spaced
from geoengine.tracks.projection import Placed
from geoengine.tracks.schedule import Stillness, choose_interval
from geoengine.tracks.screening import ordered_fixes


def was_cleaned(records: Records) -> bool:
    """Whether the records come from an output of geoengine."""
    return {"track", "segment", "fix_status"} <= set(records.columns.column_names)


def resume(placed: Placed, options: CleaningOptions, interval: float | None) -> Cleaned | None:
    """Rebuild the tracks of an earlier output. Return None if it is not one, or must be cleaned afresh.

    `interval` is the one that the output records, if it still does.
    """
    records, projection = placed.records, placed.projection
    asks_for_cleaning = (
        options.home
        or options.deployments
        or not options.find_undeployed
        or options.max_speed
        or options.rest_radius is not None
        or not options.trim
    )
    if asks_for_cleaning or "max_gap" in options.given or not was_cleaned(records):
        return None
    labels = pa.array([status.label for status in Status])
    known = pc.index_in(records.columns["fix_status"].cast(pa.string()), value_set=labels)
    if known.null_count:
        return None
    status = np.where(records.status == Status.USED, known.to_numpy(), records.status).astype(np.uint8)
    if not (status <= Status.RESTING).any():
        return None

    live = ordered_fixes(placed, (status <= Status.RESTING) | (status == Status.THINNED))
    chosen = status[live.row] != Status.THINNED
    # A filter may have left thinned fixes of a track without any other.
    keep = np.isin(live.track, live.track[chosen]) if not chosen.all() else chosen
    live, chosen = live.where(keep), chosen[keep]
    fixes = live.where(chosen)
    if not np.isfinite(fixes.elapsed).any() or fixes.elapsed.min() <= 0:
        return None
    interval = interval or choose_interval(fixes)
    if options.interval is not None and abs(options.interval - interval) > 1e-3:
        return None

    segment = records.columns["segment"].cast(pa.float64()).to_numpy()
    breaks = np.isinf(live.elapsed)
    breaks[chosen] |= np.isfinite(fixes.elapsed) & (np.diff(segment[fixes.row], prepend=np.nan) != 0)
    waited = Stillness.of(fixes, interval).find(fixes, interval)
    spacing = Spaced(live, chosen, breaks, interval, options.max_gap)
    tracks = spacing.tracks(records, projection, status[fixes.row] == Status.RESTING, waited, home=None)
    return Cleaned(tracks, records, status, None)
