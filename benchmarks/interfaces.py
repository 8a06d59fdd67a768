"""One job for each operation, and the three ways to run it."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import geoengine
from benchmarks.peer_script import LOFT
from benchmarks.studies import Study
from geoengine.options import OPERATIONS
from scripts.build_plugin import build
from tests.qgis.installations import Qgis, is_installed, unpack

AFTER_ANALYSE = ("overlay", "rename")
Runner = Callable[[str, dict[str, Any]], object]


def jobs(study: Study, out: Path) -> dict[str, dict[str, Any]]:
    """Return the options of each operation. Those of `AFTER_ANALYSE` read what `analyse` writes."""
    tracks, roads, bare = {"tracks": study.tracks}, f"{study.roads}:roads", {"report": False}
    landscape = {"landscape": [roads, str(study.elevation)]}
    shutil.copy(study.tracks, out / "copy.csv")
    (out / "study.toml").write_text(
        "out = 'batch'\nstates = 3\nreport = false\n"
        f"[[study]]\nname = 'one'\ntracks = {json.dumps(str(study.tracks))}\n"
        "[[study]]\nname = 'two'\ntracks = 'copy.csv'\n"
    )
    return {
        "analyse": tracks | bare | {"out": out / "analyse", "states": 3},
        "inspect": tracks,
        "prepare": tracks | {"out": out / "prepare/fixes.gpkg"},
        "entropy": tracks | {"out": out / "entropy/fixes.gpkg"},
        "states": tracks | bare | {"out": out / "states/fixes.gpkg", "states": 3},
        "rasterise": tracks | {"out": out / "rasterise/alt.tif", "column": "alt"},
        "covariates": tracks | landscape | {"out": out / "covariates/fixes.gpkg"},
        "drivers": tracks | landscape | bare | {"out": out / "drivers"},
        "overlay": bare | {"analysis": out / "analyse", "landscape": [roads], "out": out / "overlay"},
        "rename": bare | {"analysis": out / "analyse", "state_names": ["slow", "middling", "fast"]},
        "ranges": tracks | bare | {"out": out / "ranges", "states": 3},
        "trips": tracks | bare | {"out": out / "trips", "states": 3, "colony": ",".join(map(str, LOFT))},
        "selection": tracks | landscape | bare | {"out": out / "selection", "states": 3},
        "simulate": {
            "out": out / "simulate/a.csv",
            "count": study.count,
            "length": study.fixes // study.count,
        },
        "batch": {"study": out / "study.toml"},
    }


@contextmanager
def runners(names: list[str], folder: Path, cache: Path | None = None) -> Iterator[dict[str, Runner]]:
    """Yield a runner for each interface. With `cache`, each run is a new process that keeps its kernels there."""
    variables = {"NUMBA_CACHE_DIR": str(cache), "MPLCONFIGDIR": str(cache)} if cache else {}

    def child(*arguments: str) -> None:
        subprocess.run(
            [sys.executable, *arguments], env=os.environ | variables, check=True, capture_output=True
        )

    def in_python(operation: str, options: dict[str, Any]) -> None:
        if cache:
            child(
                "-c",
                f"import geoengine; geoengine.{operation}(**{json.loads(json.dumps(options, default=str))})",
            )
        else:
            getattr(geoengine, operation)(**options)

    found: dict[str, Runner] = {
        "python": in_python,
        "command": lambda operation, options: child("-m", "geoengine", *_arguments(operation, options)),
    }
    with ExitStack() as stack:
        if "qgis" in names and is_installed("system"):
            folder.mkdir()
            qgis = Qgis("system", folder / "profile", unpack(build(folder, "", ""), folder / "plugins"))
            qgis.variables |= variables
            desktop = stack.enter_context(qgis.desktop())
            desktop("running.engine_libraries_loaded")  # waits until it has started
            found["qgis"] = lambda operation, options: desktop(
                "running.run_with", operation, _parameters(options), timeout=1800
            )
        yield {name: found[name] for name in names if name in found}


def _arguments(operation: str, options: dict[str, Any]) -> Iterator[str]:
    yield operation
    for option in OPERATIONS[operation].options:
        value = options.get(option.name, [])
        for one in value if isinstance(value, list) else [value]:
            yield from [option.flag] * (not option.positional) + [str(one)] * (one is not False)


def _parameters(options: dict[str, Any]) -> dict[str, Any]:
    named = {
        {"tracks": "INPUT", "out": "OUTPUT"}.get(name, name.upper()): one for name, one in options.items()
    }
    if "LANDSCAPE" in named:
        named["LANDSCAPE"] = [layer.replace(":roads", "|layername=roads") for layer in named["LANDSCAPE"]]
    return named
