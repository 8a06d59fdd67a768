"""The vocabulary in which operations and options are declared."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

HOMING = "Homing flights"  # the topic that comes last, since few studies have them
HOMING_COVARIATES = (
    "home_distance",
    "home_bearing",
    "release_distance",
    "release_bearing",
    "time_since_release",
)


class Kind(Enum):
    """What an option holds. The value is its placeholder on the command line."""

    TRACKS = "TRACKS"  # files, folders, globs or an in-memory table
    LAYER = "LAYER"  # a raster, a vector file, or file.gpkg:layer
    FILE = "FILE"
    FOLDER = "FOLDER"
    OUTPUT_FILE = "NEW_FILE"
    OUTPUT_FOLDER = "DIR"
    COLUMN = "COLUMN"  # a column of the tracks
    TEXT = "TEXT"
    CHOICE = "CHOICE"
    SWITCH = "SWITCH"
    INTEGER = "N"
    COUNT_OR_AUTO = "auto|N"
    NUMBER = "NUMBER"
    METRES = "METRES"
    SECONDS = "SECONDS"  # also written as 15min, 6h or 1d
    CRS = "CRS"
    POINT = "LON,LAT"  # WGS 84, or x,y for tracks in local metres
    EXTENT = "WEST,SOUTH,EAST,NORTH"  # likewise


class Pick(Enum):
    """What else the text of an option may name. A dialog has a picker for each."""

    COLUMNS = "columns"  # of the tracks
    LAYERS = "layers"  # of the landscape
    RASTERS = "rasters"
    FIELD = "field"  # of a landscape layer
    JOURNEY = "journey"  # one of `HOMING_COVARIATES`
    ZONE = "zone"  # of time
    COLOURS = "colours"  # one for each state


@dataclass(frozen=True)
class Option:
    """One option. `label` names it in a dialog; `help` is a sentence or two for a biologist."""

    kind: Kind
    label: str
    help: str
    default: Any = None
    required: bool = False
    many: bool = False  # takes several values, and is then a tuple
    advanced: bool = False
    inherited: bool = False  # unless it is given, an earlier step or a saved model may outrank its default
    minimum: float | None = None
    maximum: float | None = None
    choices: tuple[str, ...] = ()  # the only values for CHOICE; keywords that other kinds also accept
    suffixes: tuple[
        str, ...
    ] = ()  # of a file, the usual one first; for a FOLDER, of files that may stand for it
    accepts: tuple[str, ...] = ()  # public classes, whose objects Python may pass in place of a path
    names: tuple[str, ...] = ()  # the built-in values of a TEXT, which a dialog lists
    picks: tuple[Pick, ...] = ()
    topic: str = ""  # heads the advanced options; by default the `topic` of the class that declares it
    name: str = ""

    @property
    def positional(self) -> bool:
        """Whether this is the operation's main input, which is typed without a flag."""
        return self.required and self.kind in (Kind.TRACKS, Kind.FOLDER, Kind.FILE)

    @property
    def flag(self) -> str:
        """The option as typed on the command line. A switch that is on by default is turned off."""
        if self.positional:
            return self.name.upper()
        return ("--no-" if self.default is True else "--") + self.name.replace("_", "-")

    @property
    def placeholder(self) -> str:
        """What stands for the value after the flag."""
        return "|".join(self.choices) if self.kind is Kind.CHOICE else self.kind.value

    @property
    def default_text(self) -> str:
        """The default as it would be typed, or nothing."""
        return ",".join(self.default) if self.many else "" if self.default is None else str(self.default)

    @property
    def flag_help(self) -> str:
        """What the flag does."""
        return f"Do not {self.label[0].lower()}{self.label[1:]}." if self.default is True else self.help


def option(kind: Kind, label: str, help: str, **details: Any) -> Any:
    """Declare a field of an options dataclass."""
    if details.get("many"):
        details.setdefault("default", ())
    declared = Option(kind, label, help, **details)
    return dataclasses.field(default=declared.default, metadata={"option": declared})


@dataclass(frozen=True)
class Output:
    """A file, or a layer of one, that an operation can write. Not every run writes every output."""

    name: str
    title: str
    file: str = ""  # within the output folder, or the ending of a file beside `out`; empty for `out` itself
    layer: str = ""  # within a GeoPackage
    show: bool = False  # worth opening on the map straight away


@dataclass(frozen=True)
class Operation:
    """Something a user runs, or a function of the library, which has no title, group or outputs."""

    name: str
    title: str
    group: str
    summary: str
    description: str
    options_type: type[Any]
    outputs: tuple[Output, ...] = ()
    advanced: tuple[str, ...] = ()  # options that are everyday in other operations, but not in this one
    main: tuple[str, ...] = ()  # if given, the only everyday options besides the required ones, in order
    example: str = ""  # Python statements, one on each line, that run beside the folder of the sample study
    runs: str = (
        ""  # "module.function" in `geoengine.operations`, given (options, progress); else "<name>.run"
    )
    returns: str = "Result"  # a public class
    positional: tuple[str, ...] = ()  # in Python; by default the required options

    @property
    def leading(self) -> tuple[str, ...]:
        """The options that Python may pass by position."""
        return self.positional or tuple(option.name for option in self.options if option.required)

    @cached_property
    def options(self) -> tuple[Option, ...]:
        """The options in the order to show them: the input, what is required, the everyday, the advanced."""
        declared = []
        for field in dataclasses.fields(self.options_type):
            if own := field.metadata.get("option"):
                owner = next(kind for kind in self.options_type.__mro__ if field.name in vars(kind))
                hidden = field.name not in self.main if self.main else own.advanced
                advanced = not own.required and (hidden or field.name in self.advanced)
                topic = own.topic or vars(owner).get("topic", "")
                declared.append(dataclasses.replace(own, name=field.name, advanced=advanced, topic=topic))
        topics = list(
            dict.fromkeys([*(o.topic for o in declared if o.topic not in ("", HOMING)), "", HOMING])
        )

        def rank(o: Option) -> tuple[int, int]:
            if o.required:
                return 0, not o.positional
            return (2, topics.index(o.topic)) if o.advanced else (1, (*self.main, o.name).index(o.name))

        return tuple(sorted(declared, key=rank))


def function(name: str, summary: str, description: str, options_type: type[Any], **details: Any) -> Operation:
    """Declare a function of the library, which only Python offers."""
    return Operation(name, "", "", summary, description, options_type, **details)
