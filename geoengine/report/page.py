"""A page of sections, figures and tables, and the files that go with it. The template escapes all text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from geoengine.plot.drawing import DPI, as_image, as_svg, data_address, encoded
from geoengine.progress import Progress
from geoengine.store.tables import write_table

Row = Mapping[str, Any]
Section = dict[str, Any]

_MOST_ROWS = 1000  # on the page; the CSV file has all
_USUAL_FIGURES = 6


@dataclass(frozen=True)
class Column:
    """A column of a table. `show` is a format for the row's value of `key`, or makes the cell from the row.

    A cell may also be a `Bar`, a `Strip` or a `Swatch`.
    """

    title: str
    key: str = ""
    show: str | Callable[[Any], Any] = ""
    text: bool = False  # so aligned to the left

    def cell(self, row: Row) -> Any:
        if callable(self.show):
            return self.show(row)
        return "" if (value := row.get(self.key)) is None or value != value else format(value, self.show)


@dataclass(frozen=True)
class Bar:
    """The shares of the states, side by side."""

    shares: Sequence[float]
    rest: float = 0.0


@dataclass(frozen=True)
class Strip:
    """A timeline, as the address of a picture."""

    address: str


@dataclass(frozen=True)
class Swatch:
    """A state's name beside its colour."""

    state: int
    name: str


@dataclass
class Page:
    """Gathers the parts in order. With `place`, which gives the path for a name, they are saved as files too."""

    place: Callable[[str], Path] | None
    progress: Progress
    sections: list[Section] = field(default_factory=list)
    figures: int = 0

    def section(self, title: str, introduction: str = "") -> None:
        self.sections.append({"title": title, "blocks": []})
        if introduction:
            self.add("paragraph", text=introduction)

    def set_aside(self) -> list[Section]:
        """Take out the sections so far, to be put in their place later."""
        sections, self.sections = self.sections, []
        return sections

    def add(self, kind: str, **content: Any) -> None:
        self.sections[-1]["blocks"].append({"kind": kind, **content})

    def figure(self, name: str, figure: Figure, caption: str, *, is_map: bool = False) -> None:
        """Add a figure. The page shows a map as a JPEG, whose size does not grow with the landscape."""
        self.progress("Writing the report", self.figures / (self.figures + _USUAL_FIGURES))
        self.figures += 1
        image = as_image(figure) if is_map or self.place else None
        svg = as_svg(figure) if not is_map or self.place else b""
        if image and self.place:
            image.save(self.place(f"figures/{name}.png"), dpi=(DPI, DPI), compress_level=2)
            self.place(f"figures/{name}.svg").write_bytes(svg)
        if image and is_map:
            address = data_address(encoded(image, "jpeg", quality=85, subsampling=0), "jpeg")
        else:
            address = data_address(svg, "svg+xml")
        width = figure.get_figwidth()
        size = ("panel" if is_map else "small") if width < 5.5 else "map" if is_map else "wide"
        self.add("figure", address=address, caption=caption, size=size, inches=width)

    def table(
        self, name: str, caption: str, columns: Sequence[Column], rows: Sequence[Row], folded: bool = False
    ) -> None:
        """Add a table. Unless its name is empty, the rows are saved with all their values but for those named _*."""
        if not rows:
            return
        if name and self.place:
            keys = [key for key in rows[0] if not key.startswith("_")]
            write_table(self.place(f"tables/{name}.csv"), keys, rows)
        if len(rows) > _MOST_ROWS:
            caption += f" (the first {_MOST_ROWS:,} of {len(rows):,} rows)"
        cells = [
            (row.get("significant"), [column.cell(row) for column in columns]) for row in rows[:_MOST_ROWS]
        ]
        self.add("table", caption=caption, columns=columns, rows=cells, folded=folded)

    def render(self, **heading: Any) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("geoengine.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        figures = (
            each for section in self.sections for each in section["blocks"] if each["kind"] == "figure"
        )
        for number, figure in enumerate(figures, start=1):
            figure["number"] = number
        template = environment.get_template("report.html")
        return template.render(sections=self.sections, saved=bool(self.place), **heading)
