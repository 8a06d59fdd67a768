"""Writes docs/commands.md and geoengine/__init__.pyi from the declared options, and docs/api.md from docstrings."""

import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path
from typing import Any

import geoengine
from geoengine.association.predictions import SavedDrivers
from geoengine.hmm import StateModel, TrackModels, fit_each
from geoengine.options import FUNCTIONS, OPERATIONS, Kind, Operation, Option, as_keyword, respell
from geoengine.rbf import DriverModel, SeriesModel
from geoengine.result import Result

ROOT = Path(__file__).parents[1]
_OPENING = """# Commands and options

<!-- Written by scripts/write_reference.py from geoengine/options. -->

Each command is also a Python function and a QGIS algorithm. `geoengine analyse a.csv --out r --cell-size 50 --no-trim`
is `geoengine.analyse("a.csv", "r", cell_size=50, trim=False)` in Python, and `geoengine:analyse` with `CELL_SIZE` and
`TRIM` in QGIS. The exit status is 0 on success, 1 if a job of a batch failed, 2 for a mistake in the input or
options, and 130 if cancelled.
"""
_API_OPENING = """# Python API

<!-- Written by scripts/write_reference.py from the signatures and docstrings. -->

[Work in Python](python.md) has examples. Names are in `geoengine` unless their heading says otherwise.

## Operations

Each returns a [`Result`](#result), and links to the meaning of its options. One that may repeat takes a list, or one
value. `progress(stage, done)` is called with a name and a share from 0 to 1, and may raise `Cancelled`. Messages
name options as keyword arguments, and an error lists those that it names in `options`.
"""
_STUB_OPENING = """# Written by scripts/write_reference.py from geoengine/options.
# ruff: noqa
# fmt: off
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import Any, Literal, TypeAlias

from geopandas import GeoDataFrame
from pandas import DataFrame
from pyproj import CRS
from rasterio.io import DatasetReader

from geoengine.progress import Progress
{imports}
_Path: TypeAlias = str | PathLike[str]
_Layer: TypeAlias = _Path | GeoDataFrame | DatasetReader

__version__: str
{names}
"""
_TYPES = {
    Kind.TRACKS: "_Path | DataFrame | Any",  # also Arrow tables, and the collections of MovingPandas
    Kind.LAYER: "_Layer | Mapping[str, _Layer]",
    **dict.fromkeys((Kind.FILE, Kind.FOLDER, Kind.OUTPUT_FILE, Kind.OUTPUT_FOLDER), "_Path"),
    **dict.fromkeys((Kind.NUMBER, Kind.METRES), "float"),
    **dict.fromkeys((Kind.POINT, Kind.EXTENT), "Sequence[float] | str"),
    Kind.COLUMN: "str | int",
    Kind.SWITCH: "bool",
    Kind.INTEGER: "int",
    Kind.COUNT_OR_AUTO: "int | Literal['auto']",
    Kind.SECONDS: "float | str | timedelta",
    Kind.CRS: "str | int | CRS",
}
# Of the objects that public functions return, the members that users can rely on.
_MEMBERS: dict[type, str] = {
    Result: "",
    geoengine.Tracks: "from_geodataframe to_geodataframe track animal segment where numbers",
    geoengine.Overlay: "table time_by_zone by_distance to_geodataframe plot save",
    geoengine.DriverFit: "table curves predict to_geodataframe plot save",
    StateModel: "n_states families means sds initial transition probabilities viterbi decode residuals "
    "long_run_shares uncertainty parameters simulate to_dict from_dict",
    TrackModels: "decode",
    DriverModel: "predict drivers n_basis n_linear to_json from_json",
    SavedDrivers: "predict",
    SeriesModel: "predict run",
}


def pages() -> dict[Path, str]:
    return {
        ROOT / "docs/commands.md": command_reference(),
        ROOT / "docs/api.md": api_reference(),
        ROOT / "geoengine/__init__.pyi": stub(),
    }


def stub() -> str:
    """Return the package as editors and type checkers see it: every public name, and no other."""
    parts, imports = [], []
    for name in geoengine.__all__:
        value = getattr(geoengine, name)
        if not (declared := (OPERATIONS | FUNCTIONS).get(name)):
            imports.append(f"from {value.__module__} import {name} as {name}\n")
            continue
        types = {option.name: _annotation(option) for option in declared.options} | {"progress": "Progress"}
        lines = [
            f"{one.name}: {types[one.name]}"
            + (
                ""
                if one.default is one.empty
                else " = ..."
                if callable(one.default)
                else f" = {one.default!r}"
            )
            for one in inspect.signature(value).parameters.values()
        ]
        lines.insert(len(declared.leading), "*")
        head = f"def {name}(\n" + "".join(f"    {line},\n" for line in lines) + f") -> {declared.returns}:\n"
        parts.append(head + textwrap.indent(f'r"""{value.__doc__}\n"""\n', "    "))
    names = textwrap.fill(f"__all__ = {sorted(geoengine.__all__)}", 110, subsequent_indent="    ")
    return "\n".join([_STUB_OPENING.format(imports="".join(imports), names=names), *parts])


def _annotation(option: Option) -> str:
    one = f"Literal{list(option.choices)}" if option.kind is Kind.CHOICE else _TYPES.get(option.kind, "str")
    one = " | ".join([one, *(name for name in option.accepts if name in (*geoengine.__all__, "dict"))])
    return one + f" | Iterable[{one}]" * option.many + " | None" * (not option.required)


def command_reference() -> str:
    """Return the page. An option that several commands share is described once."""
    parts = [_OPENING]
    first_used_by: dict[Option, str] = {}
    for operation in OPERATIONS.values():
        parts.append(f"## {operation.name}\n\n{operation.summary} {operation.description}\n")
        shared: dict[str, list[str]] = {}
        rows = []
        for option in operation.options:
            if (earlier := first_used_by.setdefault(option, operation.name)) == operation.name:
                rows.append(_row(option))
            else:
                shared.setdefault(earlier, []).append(f"`{option.flag}`")
        if rows:
            parts.append("\n".join(["| Option | Default | Meaning |", "|---|---|---|", *rows, ""]))
        parts += [f"As for [{name}](#{name}): {', '.join(flags)}.\n" for name, flags in shared.items()]
    return "\n".join(parts)


def _row(option: Option) -> str:
    usage = (
        option.flag
        if option.positional or option.kind is Kind.SWITCH
        else f"{option.flag} {option.placeholder}"
    )
    default = "required" if option.required else option.default_text
    cells = f"`{usage}`", "" if option.kind is Kind.SWITCH else default, option.flag_help
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def api_reference() -> str:
    """Return the page, which covers every name that `geoengine` exports."""
    public = {
        name: getattr(geoengine, name) for name in geoengine.__all__ if name not in OPERATIONS | FUNCTIONS
    }
    parts = [_API_OPENING]
    for name, operation in OPERATIONS.items():
        call = _call(getattr(geoengine, name))
        parts.append(_paragraph(f"**[{name}](commands.md#{name})**: {operation.summary} `{call}`"))
    parts.append("## Functions\n")
    for name, declared in FUNCTIONS.items():
        about = f"{declared.summary} {declared.description} Returns `{declared.returns}`."
        parts += [f"### {name}\n", _paragraph(f"`{_call(getattr(geoengine, name))}`")]
        parts += [_paragraph(respell(about, as_keyword)), *_own_options(declared)]
    functions = {name: value for name, value in public.items() if inspect.isfunction(value)}
    for name, function in (functions | {"hmm.fit_each": fit_each}).items():
        parts += [f"### {name}\n", _paragraph(f"`{_call(function)}`"), _prose(function)]
    parts.append("## Classes\n")
    for kind, members in _MEMBERS.items():
        parts += [f"### {kind.__name__}\n", _prose(kind)]
        if members:
            parts.append(_table("Member", [_member(kind, name) for name in members.split()]))
    errors = [value for value in public.values() if inspect.isclass(value) and issubclass(value, Exception)]
    rows = [
        (f"{error.__name__}({', '.join(base.__name__ for base in error.__bases__)})", error)
        for error in errors
    ]
    return "\n".join([*parts, "## Exceptions\n", _table("Exception", rows)])


def _own_options(declared: Operation) -> list[str]:
    """Return a table of the options that no command has. The others are in the reference of the commands."""
    shared = {(option.name, option.help) for one in OPERATIONS.values() for option in one.options}
    own = [option for option in declared.options if (option.name, option.help) not in shared]
    rows = [f"| `{option.name}` | {respell(option.help, as_keyword)} |" for option in own]
    return ["\n".join(["| Option | Meaning |", "|---|---|", *rows, ""])] * bool(own)


def _call(function: Any) -> str:
    """Return a signature without the annotations, which are in the project's own shorthand."""
    plain = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return function.__name__ + re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(plain)))


def _member(kind: type, name: str) -> tuple[str, Any]:
    member = getattr(kind, name)
    return name if isinstance(member, property | cached_property) else _call(member), member


def _prose(documented: Any) -> str:
    """Return a docstring without its doctests."""
    if not (text := inspect.getdoc(documented)):
        raise SystemExit(f"{documented!r} is public, and needs a docstring.")
    return text.split(">>>")[0].strip() + "\n"


def _paragraph(text: str) -> str:
    return textwrap.fill(text, 120, break_on_hyphens=False) + "\n"


def _table(title: str, rows: list[tuple[str, Any]]) -> str:
    lines = [f"| `{name}` | {' '.join(_prose(documented).split())} |" for name, documented in rows]
    return "\n".join([f"| {title} | Meaning |", "|---|---|", *lines, ""])


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
