"""Takes up the fixes that an earlier step wrote, without cleaning them again.

Cleaning twice is not the same as cleaning once: with rest and arrivals gone, the noise and the destination would
be judged differently. The columns alone carry the earlier verdicts, so that a selection or an export still does.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geoengine.arrays import latest_flagged
from geoengine.options.measuring import CleaningOptions
from geoengine.records import Records, Status
from geoengine.tracks.cleaning import BRIDGED_INTERVALS, Cleaned, assemble
from geoengine.tracks.projection import Placed
from geoengine.tracks.regular import fill_missed
from geoengine.tracks.screening import ordered_fixes


def was_cleaned(records: Records) -> bool:
    """Whether the records come from an output of geoengine."""
    return {"track", "segment", "fix_status"} <= set(records.columns.column_names)


def resume(placed: Placed, options: CleaningOptions) -> Cleaned | None:
    """Rebuild the tracks of an earlier output. Return None if it is not one, or must be cleaned afresh."""
    records, projection = placed.records, placed.projection
    asks_for_cleaning = (
        options.home or options.max_speed or options.rest_radius is not None or not options.trim
    )
    if asks_for_cleaning or "max_gap" in options.given or not was_cleaned(records):
        return None
    labels = pa.array([status.label for status in Status])
    known = pc.index_in(records.columns["fix_status"].cast(pa.string()), value_set=labels)
    if known.null_count:
        return None
    status = np.where(records.status == Status.USED, known.to_numpy(), records.status).astype(np.uint8)
    in_tracks = status <= Status.RESTING
    if not in_tracks.any():
        return None

    fixes = ordered_fixes(placed, in_tracks)
    written_segment = records.columns["segment"].cast(pa.float64()).to_numpy()[fixes.row]
    continues = np.isfinite(fixes.elapsed) & (np.diff(written_segment, prepend=np.nan) == 0)
    if not continues.any():
        return None
    elapsed = fixes.elapsed[continues]
    interval = round(float(elapsed.min()), 3)
    if interval == 0 or np.abs(elapsed - np.rint(elapsed / interval) * interval).max() > 1e-3:
        return None
    if options.interval is not None and abs(options.interval - interval) > 1e-3:
        return None

    continues &= fixes.elapsed <= (options.max_gap or BRIDGED_INTERVALS * interval) + interval / 2
    regular, offsets = fill_missed(fixes, np.cumsum(~continues), interval)
    latest_real = latest_flagged(regular.row >= 0)
    resting = status[regular.row[latest_real]] == Status.RESTING
    return Cleaned(
        assemble(records, projection, regular, offsets, interval, resting, home=None), records, status, None
    )
