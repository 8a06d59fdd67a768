"""Puts the engine's sentences, which were written for the command line, in the words of a dialog."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsProcessingUtils

from .child import Failure, Stopped
from .declarations import Operation, Option, as_label, respell

COMMAND_LINE_ONLY = ("json",)
SCRATCH = "handover"  # begins the name of a folder of handed-over copies


@contextlib.contextmanager
def in_plain_sentences(operation: Operation | None = None, given: Iterable[Any] = ()) -> Iterator[None]:
    """Turn a failure into the one exception that QGIS shows without a traceback."""
    try:
        yield
    except Stopped:
        raise QgsProcessingException("Cancelled.") from None
    except Failure as failure:
        message = in_dialog_words(str(failure), operation, given) if operation else str(failure)
        if operation and any(o.advanced and f"“{o.label}”" in message for o in operation.options):
            message += " (See Advanced Parameters.)"
        raise QgsProcessingException(message) from None


def in_dialog_words(text: str, operation: Operation, given: Iterable[Any] = ()) -> str:
    """Name the options in a message by the dialog's labels, and hide the folders of copies."""
    copies = re.escape(str(Path(QgsProcessingUtils.tempFolder()))) + rf"[\\/]{SCRATCH}\w+[\\/]\w+[\\/]"
    return respell(re.sub(copies, "a copy of ", text), _spelled, operation, given)


def _spelled(verb: str, option: Option, value: str) -> str:
    if option.name in COMMAND_LINE_ONLY:
        return f"{verb}{option.flag}, on the command line,"
    return as_label(verb, option, value)
