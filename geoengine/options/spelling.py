"""Messages name an option by its flag, as in --date-order. Each interface then spells it in its own way."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .catalogue import FUNCTIONS, OPERATIONS
from .schema import Kind, Operation, Option

# Returns an option as an interface writes it. It is given the verb before the flag and the value after it, or "".
Spelling = Callable[[str, Option, str], str]

_NUMBER = r"-?\d+(?:\.\d+)?(?:e[+-]?\d+)?"
_VALUE = rf'"[^"\n]*"|{_NUMBER}(?:,{_NUMBER})*(?!\w|[.,]\d)|[a-z]+(?:_[a-z]+)+\b|none\b'
# Quotations, and whole commands to paste into a terminal.
_LITERAL = r"""(?<!\w)(?:'[^'\n]*'|"[^"\n]*")(?!\w)|\bgeoengine [a-z]+ (?=.* --out ).*"""


def respell(text: str, spelling: Spelling, operation: Operation | None = None, given: Any = ()) -> str:
    """Return a message with its options spelled for an interface.

    The user's own text stays: whatever is quoted, is part of a path, or is among the values that were `given`.
    """
    if "--" not in text and not (
        operation and any(o.flag in text for o in operation.options if o.positional)
    ):
        return text
    declared = (*FUNCTIONS.values(), *OPERATIONS.values())
    options = {o.flag: o for one in declared for o in one.options if not o.positional}
    options |= {o.flag: o for o in (operation.options if operation else ())}
    own = (rf"(?<![\w-]){re.escape(name)}(?![\w-])" for name in sorted(_names(given), key=len, reverse=True))
    flags = "|".join(rf"{flag}(?![\w/\\-]|\.\w){_value_of(o)}" for flag, o in options.items())

    def spelled(match: re.Match[str]) -> str:
        if not match["option"]:
            return match[0]
        flag, value = re.split("[ =]|$", match["option"], maxsplit=1)
        return spelling(match["verb"] or "", options[flag], value)

    named = rf"(?P<verb>\b(?:[Uu]se|[Pp]ass|[Aa]dd) )?(?<![\w/\\.-])(?P<option>{flags})"
    return re.sub("|".join([*own, _LITERAL, named]), spelled, text)


def _value_of(option: Option) -> str:
    if option.kind is Kind.SWITCH or option.positional:
        return ""
    return "(?:[ =](?:" + "".join(rf"{choice}\b|" for choice in option.choices) + _VALUE + "))?"


def _names(given: Iterable[Any]) -> Iterator[str]:
    """Yield the texts among these values, and the parts of paths, that could be taken for a flag."""
    for value in given:
        if isinstance(value, (list, tuple, dict)):
            yield from _names(value)
        elif isinstance(value, (str, os.PathLike)):
            yield from (part for part in re.split(r"[/\\]", str(value)) if re.search("--|TRACKS", part))


def as_keyword(verb: str, option: Option, value: str) -> str:
    """Spell an option as a keyword argument in Python."""
    value = str(not option.default) if _is_set(verb, option) else _literal(value)
    return verb + (f"{option.name}={value}" if value else f"`{option.name}`")


def as_key(verb: str, option: Option, value: str) -> str:
    """Spell an option as a line of a study file."""
    value = str(not option.default).lower() if _is_set(verb, option) else _literal(value)
    return verb + (f"{option.name} = {value}" if value else f"`{option.name}`")


def as_label(verb: str, option: Option, value: str) -> str:
    """Spell an option as a field of a dialog."""
    if _is_set(verb, option) and not option.inherited:  # an inherited switch is a list, not a box
        action = "tick " if not option.default else "untick "
        verb = action.capitalize() if verb[:1].isupper() else action if verb else action[:-1] + "ed "
    return f"{verb}“{option.label}” {value}".rstrip()


def _is_set(verb: str, option: Option) -> bool:
    """Whether a switch is to be written with its value: the advice is to use it, or its flag turns it off."""
    return option.kind is Kind.SWITCH and bool(verb or option.default)


def _literal(value: str) -> str:
    if value[:1].isalpha():
        return f'"{value}"'
    return f"[{value.replace(',', ', ')}]" if "," in value and value[0] != '"' else value
