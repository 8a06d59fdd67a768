"""Makes the public Python function of an operation from its declaration."""

import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any

from geoengine.errors import OptionError
from geoengine.options import Operation
from geoengine.options.parsing import parse_options
from geoengine.progress import Progress, silent
from geoengine.result import Result

_COMMON = """progress: Called with the name of a stage and the share of it that is done. It may raise Cancelled.

Returns a Result, whose `summary` holds the facts, and whose `warnings` are not printed unless it is."""


def as_function(operation: Operation) -> Callable[..., Result]:
    """Return `f(required options..., **other options, progress=...)`, with a signature and a docstring."""
    required = [option.name for option in operation.options if option.required]

    def function(*positional: Any, progress: Progress = silent, **given: Any) -> Result:
        if len(positional) > len(required) or given.keys() & required[: len(positional)]:
            raise OptionError(
                f"{operation.name} takes {', '.join(required)} once each, and other options by name. "
                "Pass several files as a list."
            )
        options = parse_options(operation, dict(zip(required, positional, strict=False)) | given)
        return import_module(f"geoengine.operations.{operation.name}").run(options, progress)

    defaults = {option.name: option.default for option in operation.options if not option.required}
    signature = inspect.Signature(
        [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in required]
        + [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
            for name, default in (defaults | {"progress": silent}).items()
        ],
        return_annotation=Result,
    )
    described = "\n".join(f"{option.name}: {option.help}" for option in operation.options)
    function.__doc__ = f"{operation.summary}\n\n{operation.description}\n\n{described}\n{_COMMON}"
    function.__name__ = function.__qualname__ = operation.name
    function.__module__ = "geoengine"
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function
