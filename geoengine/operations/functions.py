"""Carries out what is declared in `geoengine.options`, and makes its public Python function."""

import dataclasses
import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from geoengine.errors import GeoengineError, OptionError
from geoengine.options import Operation, Option, as_keyword, parse_options, respell
from geoengine.progress import Progress, silent

_PROGRESS = "Called with the name of a stage and the share of it that is done. It may raise Cancelled."


def carry_out(operation: Operation, given: Mapping[str, Any], progress: Progress) -> Any:
    """Check the options and do the work. Messages name options by their flags."""
    from threadpoolctl import threadpool_limits

    options, work = parse_options(operation, given), implementation(operation)
    # The kernels bring their own threads. Those of BLAS would fight them, and make last digits vary by machine.
    with threadpool_limits(1, "blas"):
        return work(options, progress)


def implementation(operation: Operation) -> Any:
    """Return what does the work, given (options, progress)."""
    module, _, name = (operation.runs or f"{operation.name}.run").partition(".")
    return getattr(import_module(f"geoengine.operations.{module}"), name)


def as_function(operation: Operation) -> Callable[..., Any]:
    """Return `f(leading options..., **other options, progress=...)`, with a signature and a docstring."""
    leading = operation.leading

    def function(*positional: Any, progress: Progress = silent, **named: Any) -> Any:
        if len(positional) > len(leading) or named.keys() & leading[: len(positional)]:
            raise OptionError(
                f"{operation.name} takes {', '.join(leading)} once each, and other options by name. "
                "Pass several files as a list."
            )
        given = dict(zip(leading, positional, strict=False)) | named
        with _errors_in_keywords(operation, given):
            result = carry_out(operation, given, progress)
        if not dataclasses.is_dataclass(result) or isinstance(result, type):
            return result
        sentences = {
            name: tuple(
                respell(text, as_keyword, operation, given.values()) for text in getattr(result, name)
            )
            for name in {"lines", "warnings"} & {field.name for field in dataclasses.fields(result)}
        }
        vars(result).update(sentences)  # in place, to keep what a result has worked out
        return result

    kinds = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [
        inspect.Parameter(
            o.name, kinds[o.name in leading], default=inspect.Parameter.empty if o.required else o.default
        )
        for o in _in_order(operation)
    ]
    parameters.append(inspect.Parameter("progress", kinds[0], default=silent))
    function.__signature__ = inspect.Signature(parameters, return_annotation=operation.returns)  # type: ignore[attr-defined]
    function.__doc__ = _docstring(operation)
    function.__name__ = function.__qualname__ = operation.name
    function.__module__ = "geoengine"
    return function


@contextmanager
def _errors_in_keywords(operation: Operation, given: Mapping[str, Any]) -> Iterator[None]:
    names: list[str] = []

    def noting(verb: str, option: Option, value: str) -> str:
        names.append(option.name)
        return as_keyword(verb, option, value)

    try:
        yield
    except GeoengineError as error:
        error.args = (respell(str(error), noting, operation, given.values()),)
        error.options = tuple(dict.fromkeys(names)) or error.options
        raise


def _in_order(operation: Operation) -> list[Option]:
    options = {option.name: option for option in operation.options}
    return [options.pop(name) for name in operation.leading] + list(options.values())


def _docstring(operation: Operation) -> str:
    def wrapped(text: str, indent: str = "") -> str:
        return textwrap.indent(textwrap.fill(respell(text, as_keyword, operation), 100), indent)

    meanings = {option.name: option.help for option in _in_order(operation)} | {"progress": _PROGRESS}
    example = (
        'import geoengine\ngeoengine.sample("sample")\n' * ("sample/" in operation.example)
        or "import geoengine\n"
    )
    parts = [
        operation.summary,
        wrapped(operation.description),
        "Parameters\n----------\n"
        + "\n".join(f"{name}\n{wrapped(text, '    ')}" for name, text in meanings.items()),
        f"Returns\n-------\n{operation.returns}",
        "Examples\n--------\n" + textwrap.indent(example + operation.example, ">>> "),
    ]
    return "\n\n".join(filter(None, parts))
