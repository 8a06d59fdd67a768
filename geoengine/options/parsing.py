"""Turns what a user typed or passed into checked, typed options."""

from __future__ import annotations

import difflib
import math
import os
import re
import reprlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..errors import OptionError
from .schema import Kind, Operation, Option

_SECONDS_IN = {"": 1, "s": 1, "sec": 1, "min": 60, "h": 3600, "d": 86400}
_SPLIT_AT_COMMAS = (Kind.COLUMN, Kind.TEXT, Kind.CHOICE)


def parse_options(operation: Operation, given: Mapping[str, Any], only_given: bool = False) -> Any:
    """Return the operation's options record, or raise one error that lists every problem.

    A value of None stands for the default. With `only_given`, a required option may be left out altogether.
    """
    declared = {option.name: option for option in operation.options}
    problems = [_unknown(name, operation) for name in given if name not in declared]
    values = {}
    for name, option in declared.items():
        value = given.get(name)
        if isinstance(value, (Iterator, set)):  # such as Path.glob gives
            value = sorted(value, key=str)
        if value is None or (isinstance(value, (str, list, tuple, dict)) and len(value) == 0):
            if option.required and (name in given or not only_given):
                problems.append(f"{option.flag} is required. {option.help}")
            continue
        try:
            values[name] = _parse(option, value)
        except ValueError as problem:
            shown = repr(value) if isinstance(value, (str, os.PathLike)) else reprlib.repr(value)
            problems.append(f"{name if option.kind is Kind.SWITCH else option.flag} {problem}, not {shown}.")
    if problems:
        raise OptionError("\n".join(problems))
    if hasattr(operation.options_type, "given"):
        values["given"] = tuple(values)
    return operation.options_type(**values)


def _unknown(name: str, operation: Operation) -> str:
    near = difflib.get_close_matches(name, [option.name for option in operation.options], n=1)
    return f"{operation.name} has no option {name!r}." + (f" Did you mean {near[0]!r}?" if near else "")


def _parse(option: Option, value: Any) -> Any:
    if not option.many:
        return _parse_one(option, value)
    values = value if isinstance(value, (list, tuple)) else [value]
    if option.kind is Kind.POINT and not any(hasattr(one, "__len__") for one in values):
        values = [values]  # one pair of numbers
    if option.kind in _SPLIT_AT_COMMAS:
        split = ([text] if isinstance(text, os.PathLike) else str(text).split(",") for text in values)
        values = [str(part).strip() for parts in split for part in parts]
    return tuple(_parse_one(option, one) for one in values)


def _parse_one(option: Option, value: Any) -> Any:
    if isinstance(value, str) and value.lower() in option.choices:
        return value.lower()
    if any(kind.__name__ in option.accepts for kind in type(value).__mro__):
        return value
    return _PARSERS[option.kind](option, value)


def _number(option: Option, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if isinstance(value, bool) or not math.isfinite(number):
        raise ValueError("must be a number")
    if option.minimum is not None and number < option.minimum:
        raise ValueError(f"must be at least {option.minimum:g}")
    if option.maximum is not None and number > option.maximum:
        raise ValueError(f"must be at most {option.maximum:g}")
    return number


def _integer(option: Option, value: Any) -> int:
    number = _number(option, value)
    if not number.is_integer():
        raise ValueError("must be a whole number")
    return int(number)


def _count_or_auto(option: Option, value: Any) -> int | str:
    if str(value).lower() == "auto":
        return "auto"
    try:
        return _integer(option, value)
    except ValueError as problem:
        raise ValueError(f"is 'auto' or else {problem}") from None


def _seconds(option: Option, value: Any) -> float:
    if hasattr(value, "total_seconds"):
        return _number(option, value.total_seconds())
    match = re.fullmatch(r"(.*?)\s*([a-z]*)", str(value).strip().lower())
    if match is None or match[2] not in _SECONDS_IN:
        raise ValueError("must be a number of seconds, or a duration such as 15min, 6h or 1d")
    return _number(option, _number(Option(Kind.NUMBER, "", ""), match[1]) * _SECONDS_IN[match[2]])


def _coordinates(option: Option, value: Any) -> tuple[float, ...]:
    try:
        numbers = tuple(
            _number(option, part) for part in (value.split(",") if isinstance(value, str) else value)
        )
    except (TypeError, ValueError):
        numbers = ()
    if len(numbers) != len(option.kind.value.split(",")):
        raise ValueError(f"must be numbers written as {option.kind.value}")
    return numbers


def _path(option: Option, value: Any) -> Path:
    if not isinstance(value, (str, os.PathLike)):
        raise ValueError("must be a path" + "".join(f" or a {kind}" for kind in option.accepts))
    path = Path(value).expanduser()
    if option.suffixes and option.kind is not Kind.FOLDER and not path.name.lower().endswith(option.suffixes):
        raise ValueError(f"must end in {' or '.join(option.suffixes)}")
    return path


def _choice(option: Option, value: Any) -> str:
    raise ValueError(f"must be one of {', '.join(option.choices)}")


def _switch(option: Option, value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("must be true or false")
    return bool(value)


def _source(option: Option, value: Any) -> Any:
    """Paths become text, since they may be globs or name a layer; objects pass through."""
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _text(option: Option, value: Any) -> str:
    return str(value)


_PARSERS: dict[Kind, Callable[[Option, Any], Any]] = {
    Kind.TRACKS: _source,
    Kind.LAYER: _source,
    Kind.FILE: _path,
    Kind.FOLDER: _path,
    Kind.OUTPUT_FILE: _path,
    Kind.OUTPUT_FOLDER: _path,
    Kind.COLUMN: _text,
    Kind.TEXT: _text,
    Kind.CRS: _text,
    Kind.CHOICE: _choice,
    Kind.SWITCH: _switch,
    Kind.INTEGER: _integer,
    Kind.COUNT_OR_AUTO: _count_or_auto,
    Kind.NUMBER: _number,
    Kind.METRES: _number,
    Kind.SECONDS: _seconds,
    Kind.POINT: _coordinates,
    Kind.EXTENT: _coordinates,
}
