"""Recognises an earlier output that holds only part of its tracks, so that what is missing is not taken for absent."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from geoengine.tracks.cleaning import Cleaned
from geoengine.tracks.resuming import was_cleaned
from geoengine.tracks.tracks import Tracks

_NEGLIGIBLE = 0.02  # of the fixes; deleting a few bad ones leaves a study whole
PART_ONLY = (
    "The input holds only the fixes that an earlier step or a filter kept, which may leave out all rest. The results "
    "describe that part alone. For a whole time budget, give the original tracks."
)


def is_incomplete(cleaned: Cleaned, earlier: Sequence[Mapping[str, Any]]) -> bool:
    """Whether a step or a filter left out fixes by what the animals were doing. `earlier` are the inputs' settings."""
    if not was_cleaned(cleaned.records):
        return False
    columns = cleaned.records.columns
    names = set(columns.column_names)
    return (
        any(settings.get("incomplete") or "target" in settings for settings in earlier)
        or {"fitted", "residual"} <= names  # an export of drivers; alone, it may say when a collar was fitted
        or (
            {"state", "entropy"} <= names
            and "residual_entropy" not in names
            and not cleaned.tracks.resting.any()
        )
        or (
            cleaned.findings is None and _cut_from_company(cleaned.tracks) > _NEGLIGIBLE * len(cleaned.tracks)
        )
    )


def _cut_from_company(tracks: Tracks) -> float:
    """Count the fixes that were cut out of the written segments at times when other tracks kept theirs."""
    after = tracks.offsets[1:-1]
    written = (
        tracks.columns["segment"].take(tracks.row[np.append(after - 1, after)]).to_numpy().reshape(2, -1)
    )
    after = after[(written[0] == written[1]) & (np.diff(tracks.segment_track) == 0)]
    if len(after) == 0:
        return 0
    start, end, times = tracks.time[after - 1], tracks.time[after], np.sort(tracks.time)
    others = np.searchsorted(times, end) - np.searchsorted(times, start, "right")
    return float(np.minimum(others, (end - start) / tracks.interval - 1).sum())
