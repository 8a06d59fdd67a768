"""Writes docs/commands.md and geoengine/__init__.pyi from the declared options, and docs/api.md from docstrings."""

import inspect
import re
import textwrap
from annotationlib import Format
from collections import Counter
from dataclasses import replace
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

`TRACKS` is any mix of [files, folders and patterns](reading.md#inputs), and `--out` is where the results go.
Options that several commands share are [listed by topic](#shared-options), and a QGIS dialog keeps most of them
under **Advanced Parameters**. It shows a `--no-` option as a box to untick.
"""
_API_OPENING = """# Python API

<!-- Written by scripts/write_reference.py from the signatures and docstrings. -->

[Work in Python](python.md) has examples. Names are in `geoengine` unless their heading says otherwise.

## Operations

Each writes the files of its command, and returns a [`Result`](#result). Its `options` are the command's, as keywords:
`--cell-size 50` is `cell_size=50`, and `--no-trim` is `trim=False`. One that may repeat takes a list, or one value.
`help()` and your editor show them all. `progress(stage, done)` is called with a name and a share from 0 to 1, and may
raise `Cancelled`. Messages name options as keywords, and an error lists those that it names in `options`.
"""
_CLASSES_OPENING = """## Classes

Every `plot()` draws on the Matplotlib axes `ax`, or on a new figure. Every `save()` refuses to replace a file that
geoengine did not write, or that was changed since, unless `overwrite` is true.
"""
_COMMON_PARAMETERS = re.compile(r"^ *(ax|overwrite|folder|path): .*$", re.M)  # which that opening covers
_STUB_OPENING = """# Written by scripts/write_reference.py from geoengine/options.
# ruff: noqa
# fmt: off
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import Any, Literal

from geopandas import GeoDataFrame
from pandas import DataFrame
from pyproj import CRS
from rasterio.io import DatasetReader

from geoengine.progress import Progress
{imports}
type _Path = str | PathLike[str]
type _Layer = _Path | GeoDataFrame | DatasetReader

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
    geoengine.BehaviourFit: "activity activity_by to_geodataframe plot save",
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
    """Return the page. An option that several commands share is described once, under its topic."""
    taken = {name: [replace(o, advanced=False) for o in one.options] for name, one in OPERATIONS.items()}
    uses = Counter(option for options in taken.values() for option in options)
    topics: dict[str, list[Option]] = {}
    for option in uses:
        if uses[option] > 1 and not option.required:
            topics.setdefault(option.topic or "General", []).append(option)
    parts = [_OPENING]
    for name, operation in OPERATIONS.items():
        required = " ".join(_usage(option) for option in operation.options if option.required)
        parts.append(f"## {name}\n\n`geoengine {name} {required}`, or **{operation.title}** in QGIS.\n")
        parts.append(f"{operation.summary} {operation.description}\n")
        if own := [option for option in taken[name] if uses[option] == 1]:
            parts.append(_option_table(own))
        shared = filter(None, (_share_of(topic, options, taken[name]) for topic, options in topics.items()))
        parts.append(f"Shared options: {'; '.join(shared)}.\n")
    parts.append("## Shared options\n")
    for topic, options in topics.items():
        parts += [f"### {topic}: options\n", _option_table(options)]
    return "\n".join(parts)


def _share_of(topic: str, options: list[Option], taken: list[Option]) -> str:
    """Return a link to a topic, with the options that a command takes of it or, if they are fewer, lacks."""
    link = f"[{topic}](#{topic.lower().replace(' ', '-')}-options)"
    has, lacks = ([f"`{o.flag}`" for o in options if (o in taken) is wanted] for wanted in (True, False))
    if not lacks or not has:
        return link * bool(has)
    return f"{link} except {', '.join(lacks)}" if len(lacks) < len(has) else f"{', '.join(has)} of {link}"


def _option_table(options: list[Option]) -> str:
    return "\n".join(
        ["| Option | In QGIS | Default | Meaning |", "|---|---|---|---|", *map(_row, options), ""]
    )


def _usage(option: Option) -> str:
    is_bare = option.positional or option.kind is Kind.SWITCH
    return option.flag if is_bare else f"{option.flag} {option.placeholder}"


def _row(option: Option) -> str:
    default = "required" if option.required else option.default_text
    cells = (
        f"`{_usage(option)}`",
        option.label,
        "" if option.kind is Kind.SWITCH else default,
        option.flag_help,
    )
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def api_reference() -> str:
    """Return the page, which covers every name that `geoengine` exports."""
    public = {
        name: getattr(geoengine, name) for name in geoengine.__all__ if name not in OPERATIONS | FUNCTIONS
    }
    parts = [_API_OPENING]
    parts += [f"- [`{_short_call(one)}`](commands.md#{one.name})" for one in OPERATIONS.values()]
    parts.append("\n## Functions\n")
    for name, declared in FUNCTIONS.items():
        about = f"{declared.summary} {declared.description} Returns `{declared.returns}`."
        parts += [f"### {name}\n", _paragraph(f"`{_short_call(declared)}`")]
        parts += [_paragraph(respell(about, as_keyword)), *_options_of(declared)]
    functions = {name: value for name, value in public.items() if inspect.isfunction(value)}
    for name, function in (functions | {"hmm.fit_each": fit_each}).items():
        parts += [f"### {name}\n", _paragraph(f"`{_call(function)}`"), _prose(function)]
    parts.append(_CLASSES_OPENING)
    for kind, members in _MEMBERS.items():
        parts += [f"### {kind.__name__}\n", _prose(kind)]
        if members:
            parts.append(_table("Member", [_member(kind, name) for name in members.split()]))
    errors = [value for value in public.values() if inspect.isclass(value) and issubclass(value, Exception)]
    raised = [
        (f"{error.__name__}({', '.join(base.__name__ for base in error.__bases__)})", error)
        for error in errors
    ]
    return "\n".join([*parts, "## Exceptions\n", _table("Exception", raised)])


def _short_call(declared: Operation) -> str:
    return f"{declared.name}({', '.join(declared.leading)}, **options)"


def _options_of(declared: Operation) -> list[str]:
    """Return a function's options as those of the most similar command, and a table of any that differ."""
    mine = {option.name: option for option in declared.options}
    command = min(OPERATIONS.values(), key=lambda one: len(mine.keys() ^ {o.name for o in one.options}))
    theirs = {option.name: option for option in command.options}
    lacks = ", ".join(f"`{name}`" for name in theirs if name not in mine)
    sentence = f"Its options are those of [{command.name}](commands.md#{command.name}), except {lacks}."
    rows = [
        f"| `{name}` | {option.default_text} | {respell(option.help, as_keyword)} |"
        for name, option in mine.items()
        if name not in theirs or (option.help, option.default) != (theirs[name].help, theirs[name].default)
    ]
    table = "\n".join(["| Its own option | Default | Meaning |", "|---|---|---|", *rows, ""])
    return [_paragraph(sentence), *[table] * bool(rows)]


def _call(function: Any) -> str:
    """Return a signature without the annotations, which are in the project's own shorthand."""
    plain = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function, annotation_format=Format.STRING).parameters.values()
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
    meanings = [(name, _COMMON_PARAMETERS.sub("", _prose(documented))) for name, documented in rows]
    lines = [f"| `{name}` | {' '.join(meaning.split())} |" for name, meaning in meanings]
    return "\n".join([f"| {title} | Meaning |", "|---|---|", *lines, ""])


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
