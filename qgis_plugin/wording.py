"""Puts the engine's sentences, which were written for the command line, in the words of a dialog."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from qgis.core import QgsProcessingException, QgsProcessingUtils

from .child import Failure, Stopped
from .declarations import Kind, Operation

COMMAND_LINE_ONLY = ("json",)
SCRATCH = "handover"  # begins the name of a folder of handed-over copies


@contextlib.contextmanager
def in_plain_sentences(operation: Operation | None = None) -> Iterator[None]:
    """Turn a failure into the one exception that QGIS shows without a traceback."""
    try:
        yield
    except Stopped:
        raise QgsProcessingException("Cancelled.") from None
    except Failure as failure:
        message = in_dialog_words(str(failure), operation) if operation else str(failure)
        raise QgsProcessingException(message) from None


def in_dialog_words(text: str, operation: Operation) -> str:
    """Replace the command-line flags in a message with the dialog's labels, and hide the folders of copies."""
    options = {option.flag: option for option in operation.options}

    def reworded(match: re.Match[str]) -> str:
        verb, option = match[1] or "", options.get(match[2])
        if option is None:
            return match[0]
        if option.name in COMMAND_LINE_ONLY:
            return f"{match[0]}, on the command line,"
        if option.kind is Kind.SWITCH and verb and not option.inherited:
            action = "untick " if option.default else "tick "
            verb = action.capitalize() if verb[0].isupper() else action
        return f"{verb}“{option.label}”"

    copies = re.escape(str(Path(QgsProcessingUtils.tempFolder()))) + rf"[\\/]{SCRATCH}\w+[\\/]\w+[\\/]"
    text = re.sub(copies, "a copy of ", text)
    return re.sub(r"(\b[Uu]se |[Pp]ass |[Aa]dd )?(?<![\w/\\-])(--[a-z][a-z-]*|\bANALYSIS\b)", reworded, text)
