"""The step from clean tracks to the entropy of each fix."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from geoengine.arrays import Floats, Integers
from geoengine.errors import AnalysisError, InputError, OptionError
from geoengine.measures.entropy import check_embedding, window_entropy
from geoengine.measures.windows import window_starts, window_sums
from geoengine.options.measuring import CleaningOptions, MeasuringOptions
from geoengine.own_files import earlier_settings, is_output
from geoengine.progress import Progress
from geoengine.reading import floats, matching_files
from geoengine.records import Status
from geoengine.result import Result
from geoengine.tracks.cleaning import COARSEST_INTERVAL, Cleaned
from geoengine.tracks.schedule import EvenStretches
from geoengine.tracks.tracks import Tracks
from geoengine.wording import counted, duration, listed

Options = TypeVar("Options", bound=CleaningOptions)

_CARRIED_SETTINGS = ("max_gap", "window", "dimension", "lag", "scaling", "use_altitude")
# Rest and interpolated fixes both distort entropy, so a window may hold only these shares of them.
_MOST_RESTING, _MOST_FILLED = 0.5, 0.25
_MATCHED_WINDOWS = 5000


def carried_settings(options: CleaningOptions) -> dict[str, Any]:
    """Return the options that later steps must share with this one."""
    return {name: getattr(options, name) for name in _CARRIED_SETTINGS if hasattr(options, name)}


def adopt_earlier_settings(options: Options) -> Options:
    """Where the inputs are an earlier step's fixes, take its settings for the options that were not given."""
    matched = [matching_files(source) for source in options.tracks if isinstance(source, str)]
    # A result that lies among raw files is not read, and so has no say.
    earlier = earlier_settings(chain(*(files for files in matched if all(map(is_output, files)))))
    adopted = {}
    for name in _CARRIED_SETTINGS:
        values = {settings[name] for settings in earlier if name in settings}
        if values and hasattr(options, name) and name not in options.given:
            if len(values) > 1:
                flag = f"--{name.replace('_', '-')}"
                raise OptionError(
                    f"The inputs were made with different values of {flag}. Give the one to use."
                )
            adopted[name] = values.pop()
    return replace(options, **adopted)


def usable_windows(tracks: Tracks, window: int) -> Integers:
    """Return the first tick of each window of the even stretches that is mostly movement and real fixes."""
    even = tracks.even
    starts, resting = window_starts(even.offsets, window), even.flagged(tracks.resting)
    starts = starts[
        ~resting[starts + window // 2] & (window_sums(resting, starts, window) <= _MOST_RESTING * window)
    ]
    if even.tick is None:
        return starts
    return starts[window_sums(even.filled, starts, window) <= _MOST_FILLED * window]


def measure_entropy(cleaned: Cleaned, options: MeasuringOptions, progress: Progress) -> tuple[Floats, Result]:
    """Return the entropy of each fix of the tracks, NaN where it has none, and name the tracks that have none."""
    tracks, window = cleaned.tracks, options.window
    check_embedding(window, options.dimension, options.lag, options.scaling)
    if tracks.interval > COARSEST_INTERVAL and options.interval is None:
        raise AnalysisError(
            f"The fixes are {duration(tracks.interval)} apart, which is too coarse for entropy: one window would "
            f"span {duration(window * tracks.interval)}. States can be told by steps and turns, as they are by "
            "default. If only some stretches are that coarse, give the finer --interval."
        )
    positions = tracks.xy
    if options.use_altitude:
        if tracks.altitude is None:
            raise InputError("--use-altitude needs a column of altitudes, and none was found.")
        positions = np.column_stack([positions, tracks.altitude])
    measure = partial(
        window_entropy, window=window, dimension=options.dimension, lag=options.lag, scaling=options.scaling
    )
    positions = tracks.even.at_ticks(positions)
    entropy = measure(positions, usable_windows(tracks, window), progress=progress)
    _to_usual_spacing(entropy, positions, tracks.even, window, measure)
    entropy = tracks.even.at_fixes(entropy)
    if cleaned.findings is None:
        entropy = _with_earlier_entropy(cleaned, entropy)

    measured = np.isfinite(entropy)
    skipped = _skipped_tracks(cleaned, np.unique(tracks.track[measured]), options)
    by_reason: dict[str, list[str]] = {}
    for name, reason in skipped.items():
        by_reason.setdefault(reason, []).append(name)
    sentences = [
        f"{counted(len(names), 'track')} ({listed(names)}): {why}." for why, names in by_reason.items()
    ]
    if not measured.any():
        raise AnalysisError("\n".join(["No track gives any entropy.", *sentences]))
    count = int(np.count_nonzero(measured))
    without = int(np.count_nonzero(cleaned.status == Status.USED)) - count
    summary = {
        "entropy_fixes": count,
        "analysed_fixes": count,
        "fixes_without_window": without,
        "skipped_tracks": skipped,
    }
    line = (
        f"Measured entropy at {counted(count, 'fix')}, over windows of {duration(window * tracks.interval)}."
    )
    return entropy, Result(summary, (line,), tuple(f"Skipped {sentence}" for sentence in sentences))


def _to_usual_spacing(
    entropy: Floats, positions: Floats, even: EvenStretches, window: int, measure: Callable[..., Floats]
) -> None:
    """Put the entropy of slower stretches on the scale of the others, by matching its quantiles in thinned ones.

    A path winds more in a longer window: at 3 s a pigeon scores 0.3 bits more than at 1 s, as much as a state.
    """
    for stride in np.unique(even.stride[even.stride > 1]).tolist():
        of_tick, span = np.repeat(even.stride, np.diff(even.offsets)), (window - 1) * stride + 1
        starts = window_starts(even.offsets, span)
        starts = starts[(of_tick[starts] == 1) & (window_sums(np.isnan(entropy), starts, span) <= window)]
        starts = starts[:: len(starts) // _MATCHED_WINDOWS + 1]
        thinned = positions[(starts[:, None] + stride * np.arange(window)).ravel()]
        pairs = np.array(
            [
                measure(thinned, window * np.arange(len(starts)))[window // 2 :: window],
                entropy[starts + span // 2],
            ]
        )
        coarse, fine = np.sort(pairs[:, np.isfinite(pairs).all(axis=0)])
        slower = of_tick == stride
        entropy[slower] = np.interp(entropy[slower], coarse, fine) if len(fine) >= 3 * window else np.nan


def _with_earlier_entropy(cleaned: Cleaned, entropy: Floats) -> Floats:
    """Keep the values in an earlier output whose windows it no longer holds, if they were measured alike."""
    tracks = cleaned.tracks
    if "entropy" not in tracks.columns.column_names or not pa.types.is_floating(
        tracks.columns["entropy"].type
    ):
        return entropy
    earlier = floats(tracks.columns["entropy"])[tracks.row]
    difference = np.abs(earlier - entropy)
    count = len(tracks.identities.track_names)
    agree, differ = (
        np.bincount(tracks.track, which, count) for which in (difference < 1e-6, difference >= 1e-6)
    )
    # A track too short to compare goes with the others, if they all agree.
    alike = (agree > differ) | ((agree + differ == 0) & agree.any() & (agree >= differ).all())
    return np.where(np.isnan(entropy) & alike[tracks.track], earlier, entropy)


def _skipped_tracks(cleaned: Cleaned, analysed: Any, options: MeasuringOptions) -> dict[str, str]:
    tracks = cleaned.tracks
    names = tracks.identities.track_names
    fixes = np.bincount(tracks.track, minlength=len(names))
    moving = np.bincount(tracks.track, ~tracks.resting, len(names))

    def reason(track: int) -> str:
        if fixes[track] == 0:
            return "no usable fix"
        if fixes[track] < options.window:
            return f"shorter than the window of {options.window} fixes (--window)"
        if moving[track] < options.window:
            return "the animal never moves farther than the position noise (--rest-radius)"
        if options.use_altitude and np.isnan(tracks.altitude[tracks.track == track]).any():  # type: ignore[index]
            return "altitudes are missing"
        return (
            f"no even run of {options.window} moving fixes, about {duration(tracks.interval)} apart "
            "(a longer --interval takes in more sparsely sampled tracks)"
        )

    return {names[track]: reason(track) for track in np.setdiff1d(np.arange(len(names)), analysed).tolist()}
