"""The steps that operations share. Each joins some options to an analysis, and says what it found."""

import platform
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geoengine import __version__
from geoengine.errors import AnalysisError
from geoengine.measures import passed_over
from geoengine.options import CleaningOptions
from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.store.staging import Stage
from geoengine.tracks.cleaning import COARSEST_INTERVAL
from geoengine.tracks.loading import load_tracks
from geoengine.tracks.tracks import Tracks
from geoengine.wording import duration

if TYPE_CHECKING:
    from geoengine.association.predictions import PredictionMap
    from geoengine.behaviour.maps import Study
    from geoengine.landscape import MapLayer
    from geoengine.report.contents import StudySections
    from geoengine.report.page import Page


SUMMARY_FORMAT_VERSION = 1
_LIBRARIES = ("numpy", "numba", "pyarrow", "pyproj", "shapely", "rasterio", "pyogrio")


def load[Options: CleaningOptions](
    options: Options, stage: Stage | None, progress: Progress, *, for_entropy: bool = True
) -> tuple[Tracks, Options]:
    """Return the tracks, and the options with the settings that they are measured with."""
    tracks = load_tracks(options, progress, for_entropy=for_entropy)
    if stage:
        protect(stage, options, tracks.provenance.files)
    return tracks, with_settings(options, tracks)


def with_settings[Options: CleaningOptions](options: Options, tracks: Tracks) -> Options:
    return replace(
        options, **{name: value for name, value in asdict(tracks.settings).items() if hasattr(options, name)}
    )


def protect(stage: Stage, options: CleaningOptions, files: Sequence[Path]) -> None:
    """Keep every input from being replaced."""
    named = [getattr(options, name, None) for name in ("model", "weather", "deployments")]
    stage.protect([*files, *(path for path in named if isinstance(path, Path))])


def check_measures(tracks: Tracks, names: list[str], options: CleaningOptions) -> Result:
    """Refuse entropy on coarse fixes, unless the interval was given, and point out columns that are passed over."""
    if "entropy" in names and tracks.interval > COARSEST_INTERVAL and options.interval is None:
        raise AnalysisError(
            f"The fixes are {duration(tracks.interval)} apart, which is too coarse for entropy: one window would "
            f"span {duration(tracks.settings.window * tracks.interval)}. States can be told by steps and turns, as "
            "they are by default. If only some stretches are that coarse, give the finer --interval."
        )
    return Result(
        warnings=tuple(
            f"{name} was measured from the positions. For the input's own column of that name, write input_{name}."
            for name in passed_over(tracks, names)
        )
    )


def provenance(options: Any) -> Result:
    """Return the options and the versions behind a run."""
    versions = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return Result(
        {
            "format_version": SUMMARY_FORMAT_VERSION,
            "options": {name: _plain(value) for name, value in vars(options).items() if name != "given"},
            "versions": {"geoengine": __version__, "python": platform.python_version(), **versions},
        }
    )


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(one) for one in value]
    if value is None or isinstance(value, str | int | float):
        return value
    return str(value) if hasattr(value, "__fspath__") else f"<{type(value).__name__}>"


def write_report(
    stage: Stage,
    result: Result,
    progress: Progress,
    study: Study | None = None,
    layers: Sequence[MapLayer] = (),
    alone_as: str = "",
    drivers: dict[str, Any] | None = None,
    prediction: PredictionMap | None = None,
    *,
    title: str = "",
    sections: Callable[[Page], None] | None = None,
    drawn: StudySections | None = None,
) -> None:
    """Write report.html with figures/ and tables/, or only the page, under the name `alone_as`.

    An operation with a report of its own gives its `title`, and what adds its `sections` after the findings.
    """
    progress("Writing the report", 0.0)
    # Nothing that draws is imported unless a report is written.
    from geoengine.report.contents import compose
    from geoengine.report.page import Page

    page = compose(
        Page(None if alone_as else stage.path, progress),
        result,
        study,
        layers,
        drivers,
        prediction,
        title,
        sections,
        drawn,
    )
    stage.path(alone_as or "report.html").write_text(page, encoding="utf-8", errors="replace")
