"""Runs one operation for another program, such as QGIS, and reports in lines of JSON.

The first line of stdin is `{"operation": name, "options": {...}}`, or `{"warm_up": true}`. A layer among
the options may be the fields of a `layer_views.View`. Other options refer to a landscape layer as
`{"landscape": index, "suffix": text}`, or give the `"legend"` of one. Closing stdin cancels the work.

Stdout carries `{"pid": ...}`, any number of `{"stage": ..., "done": ...}` and `{"notice": text}`, and then one of
`{"result": ...}`, `{"error": message}` or `{"missing": library}`. A bug ends the process with its traceback on stderr.
A result's `folders` names the group or job whose maps each subfolder holds.
"""

import json
import logging
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import geoengine
from geoengine.errors import Cancelled, GeoengineError
from geoengine.operations.functions import carry_out
from geoengine.options import OPERATIONS, Kind
from geoengine.process import own_process
from geoengine.progress import Progress

# What most operations need, and can be loaded while the other program is still exporting a layer.
_SLOW_TO_LOAD = ("operations.analyse", "layer_views", "hmm", "store.rasters")


def main() -> None:
    """Serve one request."""
    # Private copies of the pipes: libraries print, and on Windows they hang on a stdin that is being read.
    requests, replies = os.dup(0), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def send(**message: Any) -> None:
        replies.write(json.dumps(message) + "\n")

    send(pid=os.getpid())
    with own_process():
        _answer(requests, send)


def _answer(requests: int, send: Callable[..., None]) -> None:
    try:
        request = _await_request(requests)
        listener = threading.Thread(target=os.read, args=(requests, 1), daemon=True)
        listener.start()
        if "operation" in request:  # a warm-up need not say that it compiles
            logging.getLogger("geoengine").addHandler(_Notices(send))
        send(result=_serve(request, _reporter(send, listener.is_alive)))
    except Cancelled:
        sys.exit(1)
    except GeoengineError as error:
        send(error=str(error))
    except MemoryError:
        send(error="The computer ran out of memory. Try fewer tracks or larger cells.")
    except ImportError as error:
        send(missing=error.name or str(error))
        raise


def _await_request(pipe: int) -> dict[str, Any]:
    lines: list[bytes] = []
    with os.fdopen(pipe, "rb", closefd=False) as stream:
        reader = threading.Thread(target=lambda: lines.append(stream.readline()), daemon=True)
        reader.start()
        try:
            for module in _SLOW_TO_LOAD:
                reader.join(0.01)
                if not lines:
                    import_module(f"geoengine.{module}")
        finally:
            reader.join()
    if not lines[0].endswith(b"\n"):
        raise Cancelled
    return json.loads(lines[0])


class _Notices(logging.Handler):
    def __init__(self, send: Callable[..., None]) -> None:
        super().__init__()
        self.send = send

    def emit(self, record: logging.LogRecord) -> None:
        self.send(notice=record.getMessage())


def _reporter(send: Callable[..., None], wanted: Callable[[], bool]) -> Progress:
    last = None

    def progress(stage: str, done: float) -> None:
        nonlocal last
        if not wanted():
            raise Cancelled
        if last != (now := (stage, round(float(done), 2))):
            last = now
            send(stage=stage, done=now[1])

    return progress


def _serve(request: dict[str, Any], progress: Progress) -> dict[str, Any]:
    if request.get("warm_up"):
        _warm_up(progress)
        return {}
    operation, options = OPERATIONS[request["operation"]], request["options"]
    for name in (o.name for o in operation.options if o.kind in (Kind.TRACKS, Kind.LAYER)):
        options[name] = _with_views_copied(options.get(name), progress)
    options = {name: _with_layers_named(value, options.get("landscape")) for name, value in options.items()}
    result = carry_out(operation, options, progress)
    files = list(map(str, result.files))
    parts = (*result.summary.get("groups", ()), *result.summary.get("jobs", ()))
    return {
        "lines": result.lines,
        "warnings": result.warnings,
        "files": files,
        "failures": result.failures,
        "folders": {part["folder"]: part.get("job") or part["group"] for part in parts if part.get("folder")},
    }


def _with_views_copied(value: Any, progress: Progress) -> Any:
    if isinstance(value, list):
        return [_with_views_copied(one, progress) for one in value]
    if isinstance(value, dict):
        from geoengine.layer_views import View

        progress("Applying the layer's filter, selection and edits", 0.0)
        return View(**value).write()
    return value


def _with_layers_named(value: Any, landscape: Any) -> Any:
    if isinstance(value, list):
        return [_with_layers_named(one, landscape) for one in value]
    if isinstance(value, dict):
        path = landscape[value["landscape"]]
        return {path: value["legend"]} if "legend" in value else Path(path + value["suffix"])
    return value


def _warm_up(progress: Progress) -> None:
    """Compile the kernels and prove that the libraries work, by analysing the simulated sample study."""
    from geoengine.simulation.sample import write_sample_study

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tracks, landscape = folder / "flights.csv.gz", [folder / "landscape.gpkg", folder / "elevation.tif"]
        steps: list[tuple[str, dict[str, Any]]] = [
            ("analyse", {"out": folder / "analysis", "landscape": landscape, "permutations": 99}),
            ("states", {"out": folder / "states.gpkg", "observe": "step,turn", "states": 2, "report": False}),
        ]
        progress("Preparing for this computer", 0.0)
        write_sample_study(folder)
        for operation, options in steps:
            getattr(geoengine, operation)(
                tracks, **options, progress=lambda stage, done: progress(f"Trial run: {stage.lower()}", done)
            )
