"""What the figures share: their look, and turning them into pictures. Layout engines are too slow to use."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image

from geoengine.store.styles import colours_of

DPI = 150
INK, GREY = "#22272e", "#8b949e"

_LOOK: Any = {
    "font.size": 9,
    "text.color": INK,
    "text.hinting": "no_hinting",  # it is slow, and does little at this resolution
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "geoengine",  # the same run gives the same file
    "image.composite_image": False,
}


@contextmanager
def house_style() -> Iterator[None]:
    """Draw alike whatever the user's own settings of matplotlib, and leave those as they were."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        _excuse_missing_glyphs()
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_LOOK)
        yield


def _excuse_missing_glyphs() -> None:
    """The SVG has the letters. Said before each drawing too, since another thread may have reset the filters."""
    warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")


def chart(
    width: float = 4.8,
    height: float = 3.1,
    *,
    left: float = 0.7,
    right: float = 0.15,
    top: float = 0.15,
    bottom: float = 0.5,
) -> tuple[Figure, Axes]:
    """Return a figure with one pair of axes. All sizes are inches."""
    figure = Figure((width, height), DPI)
    box = left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height
    return figure, figure.add_axes(box)


def plain(text: str, longest: int = 28) -> str:
    """Return a user's text, short enough to fit and safe from being typeset as mathematics."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return (text if len(text) <= longest else f"{text[: longest - 1]}…").replace("$", r"\$")


def state_key(names: Sequence[str]) -> list[Patch]:
    pairs = zip(colours_of(names), names, strict=True)
    return [Patch(color=colour, label=" " + plain(name, 20)) for colour, name in pairs]


def with_unit(name: str, unit: str) -> str:
    return plain(name, 34) + (f" ({plain(unit)})" if unit else "")


def as_image(figure: Figure) -> Image.Image:
    _excuse_missing_glyphs()
    figure.set_dpi(DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")


def as_svg(figure: Figure) -> bytes:
    _excuse_missing_glyphs()
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return file.getvalue()


def encoded(image: Image.Image, kind: str, **settings: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **settings)
    return file.getvalue()


def data_address(content: bytes, kind: str) -> str:
    """Return an image as an address that holds it, so that the page needs no other file."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
