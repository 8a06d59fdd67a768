"""The step that writes the report. Nothing that draws is imported unless a report is written."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.store.staging import Stage

if TYPE_CHECKING:
    from geoengine.association.studies import Study
    from geoengine.landscape import MapLayer


def write_report(
    stage: Stage,
    result: Result,
    progress: Progress,
    study: "Study | None" = None,
    layers: Sequence["MapLayer"] = (),
    alone_as: str = "",
) -> None:
    """Write report.html with figures/ and tables/, or only the page, under the name `alone_as`."""
    progress("Writing the report", 0.0)
    from geoengine.report.contents import compose
    from geoengine.report.page import Page

    page = compose(Page(None if alone_as else stage.path, progress), result, study, layers, stage.folder)
    stage.path(alone_as or "report.html").write_text(page, encoding="utf-8", errors="replace")
