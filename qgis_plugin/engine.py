"""Chooses the Python that runs the engine, and speaks to `geoengine.worker` in it."""

from __future__ import annotations

import contextlib
import json
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from . import child
from .child import Failure
from .interpreters import Computer, Interpreter, at_least

SET_UP = "Open the Processing Toolbox and run geoengine > Set up engine"
_OUTDATED = f"The engine needs updating, because the plugin or Python has changed. {SET_UP}."
_START = "import sys; sys.path[0:0] = sys.argv[1:]; from geoengine.worker import main; main()"


class BrokenLibrary(Failure):
    """The worker could not import something."""

    def __init__(self, library: str) -> None:
        super().__init__(f"The engine cannot load one of its libraries ({library}). {SET_UP}.")
        self.library = library


class Feedback(Protocol):
    """The part of QgsProcessingFeedback that is used without QGIS."""

    def isCanceled(self) -> bool: ...
    def setProgress(self, percent: float) -> None: ...
    def setProgressText(self, text: str) -> None: ...
    def pushInfo(self, text: str) -> None: ...
    def pushConsoleInfo(self, text: str) -> None: ...


@dataclass(frozen=True)
class Engine:
    """The engine's source in the plugin, and the folder of the QGIS profile that holds what it needs."""

    home: Path
    bundle: Path = Path(__file__).parent / "bundled"
    computer: Computer = field(default_factory=Computer)

    @property
    def environment(self) -> Path:
        return self.home / "environment"

    @property
    def receipt(self) -> Path:
        """A copy of the needs that the environment meets, written once it is complete."""
        return self.environment / "needs.json"

    @property
    def needs(self) -> dict[str, Any]:
        """The oldest `python` that will do, which is also the one to fetch, and the `requirements`."""
        return json.loads((self.bundle / "needs.json").read_text())

    def interpreter(self, chosen: str = "") -> Interpreter:
        """Return the Python that the user chose, or else the one that set-up made, or else that of QGIS."""
        if chosen:
            python = Interpreter(Path(chosen).expanduser())
            if problem := self._problem(python):
                raise Failure(
                    f"The Python chosen for the engine, {chosen}, {problem}. Correct or clear it in Settings "
                    "> Options > Processing > Providers > geoengine, or in the variable GEOENGINE_PYTHON."
                )
            return python
        if self.receipt.exists():
            python = self.computer.python_in(self.environment)
            if python.path.exists() and json.loads(self.receipt.read_text()) == self.needs:
                return python
            raise Failure(_OUTDATED)
        own = self.computer.python_of_qgis()
        if own and not self._problem(own):
            return own
        raise Failure(
            f"The engine is not set up yet. {SET_UP} (without the desktop: qgis_process run geoengine:setup)."
            " This is needed once, and takes a few minutes and an internet connection."
        )

    def _problem(self, python: Interpreter) -> str:
        probe = python.probe(self.needs["requirements"])
        if probe is None:
            return "does not run"
        if not at_least(probe.version, self.needs["python"]):
            return f"is older than Python {self.needs['python']}"
        return f"lacks recent versions of {', '.join(probe.unmet)}" if probe.unmet else ""

    def call(
        self,
        python: Interpreter,
        request: dict[str, Any],
        feedback: Feedback,
        layers: Callable[[], dict[str, Any]] = dict,
    ) -> dict[str, Any]:
        """Have the worker carry out a request, and return its result.

        `layers` gives further options that are slow to make. The worker starts up meanwhile.
        """
        heard: dict[str, Any] = {}
        options = request.get("options", {})

        def on_line(line: str) -> None:
            if not line.startswith('{"'):  # a start-up script of the user's may print
                return
            message = json.loads(line)
            if "stage" in message:
                if message["stage"] != heard.get("stage"):
                    feedback.setProgressText(message["stage"])
                feedback.setProgress(100 * message["done"])
            if "notice" in message:
                feedback.pushInfo(message["notice"])
            heard.update(message)

        def sent() -> str:
            return json.dumps({**request, "options": options | layers()}) + "\n"

        variables = {"NUMBA_CACHE_DIR": str(self.home / "kernels"), **python.variables()}
        command = python.command("-c", _START, self.bundle)
        out = options.get("out")
        folders = [Path(out), Path(out).parent] if out else []
        new_folders = [folder for folder in folders if not folder.exists()]
        scratch = tempfile.mkdtemp(prefix="geoengine-")  # ours to remove, in case the worker is killed
        variables.update(dict.fromkeys(("TMPDIR", "TEMP", "TMP"), scratch))
        try:
            code, errors = child.run(command, variables, on_line, feedback.isCanceled, sent)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            if "result" not in heard:
                _tidy(folders, new_folders, heard.get("pid"))
        if "result" in heard:
            return heard["result"]
        if "error" in heard:
            raise Failure(heard["error"])
        feedback.pushConsoleInfo(errors)
        if "missing" in heard:
            raise BrokenLibrary(heard["missing"])
        if "pid" not in heard and python.probe() is None:  # upgrading QGIS for Windows moves its Python
            raise Failure(_OUTDATED)
        if code < 0:
            raise Failure("The engine was ended by the system, perhaps for want of memory. Try fewer tracks.")
        raise Failure("The engine stopped unexpectedly. Please report this, with the log above.")


def _tidy(folders: list[Path], new_folders: list[Path], pid: int | None) -> None:
    """Remove what a killed worker could not: its half-written outputs, and the folder made for them."""
    for folder in folders:
        for staging in folder.glob(f".geoengine-{pid}-*"):
            # Killed in the instant of the swap, it may hold the only copy of earlier results.
            if not any(staging.glob("old/*")):
                shutil.rmtree(staging, ignore_errors=True)
    for folder in new_folders:
        with contextlib.suppress(OSError):
            folder.rmdir()
