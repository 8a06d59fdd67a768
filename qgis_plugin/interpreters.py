"""Finds Python interpreters, and keeps the settings of QGIS away from them."""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from . import child

# What QGIS sets for its own libraries would send another Python, or the PROJ in its wheels, astray.
_QGIS_VARIABLES = ("PYTHON", "__PYVENV", "PROJ_", "GDAL_", "GEOTIFF_", "QT_", "QGIS_", "DYLD_")
_PROBE_SECONDS = 30
_PROBE = """
import json, sqlite3, ssl, sys, importlib.util, importlib.metadata as metadata
def version(name):
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
modules = [name for name in ("ensurepip", "pip") if importlib.util.find_spec(name)]
versions = {name: version(name) for name in sys.argv[1:]}
print(json.dumps([sys.version.split()[0], modules, versions]))
"""


@dataclass(frozen=True)
class Probe:
    """What an interpreter has."""

    version: str
    modules: list[str]  # those of ensurepip and pip that it can import
    unmet: list[str]  # the requirements that are missing or too old


@dataclass(frozen=True)
class Interpreter:
    """A Python. Only the one that belongs to QGIS needs, and gets, the variables that QGIS set."""

    path: Path
    of_qgis: bool = False

    def command(self, *arguments: str | Path) -> list[str]:
        """Return a command line for it."""
        isolation = [] if self.of_qgis else ["-I"]
        return [str(self.path), *isolation, "-X", "utf8", *map(str, arguments)]

    def variables(self) -> dict[str, str]:
        """Return the environment variables to run it with."""
        if self.of_qgis:
            return dict(os.environ)
        return {name: value for name, value in os.environ.items() if not name.startswith(_QGIS_VARIABLES)}

    def probe(self, requirements: Iterable[str] = ()) -> Probe | None:
        """Return what it has, or None if it does not run or lacks parts of the standard library."""
        matches = (re.match(r"([\w.-]+)(?:\[.*\])?(?:>=([\d.]+))?[^;]*$", line) for line in requirements)
        oldest = {match[1]: match[2] or "0" for match in matches if match}
        lines: list[str] = []
        deadline = time.monotonic() + _PROBE_SECONDS
        try:
            command = self.command("-c", _PROBE, *oldest)
            child.run(command, self.variables(), lines.append, lambda: time.monotonic() > deadline)
            version, modules, installed = json.loads(lines[-1])
        except (child.Failure, child.Stopped, IndexError, ValueError):
            return None
        unmet = [name for name in oldest if not at_least(installed[name], oldest[name])]
        return Probe(version, modules, unmet)


def at_least(version: str | None, oldest: str) -> bool:
    """Say whether something is installed in a version no older than another."""
    return version is not None and _numbers(version) >= _numbers(oldest)


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


@dataclass(frozen=True)
class Computer:
    """Where things are on this computer. `sys.executable` is no guide: inside QGIS it is often QGIS."""

    platform: str = sys.platform
    prefix: Path = Path(sys.prefix)
    version: Sequence[int] = sys.version_info[:2]
    root: Path = Path("/")
    variables: Mapping[str, str] = field(default_factory=lambda: os.environ)
    kernel: str = os.uname().version if sys.platform == "darwin" else ""

    def python_in(self, environment: Path) -> Interpreter:
        """Return the interpreter of a virtual environment."""
        return Interpreter(environment / ("Scripts/python.exe" if self.platform == "win32" else "bin/python"))

    def python_of_qgis(self) -> Interpreter | None:
        """Return the Python that QGIS embeds, if it can be used on its own."""
        if self._macos_bundle():
            return None  # the macOS bundle makes broken environments and refuses third-party extensions
        versioned = "bin/python{}.{}".format(*self.version)
        names = ["python.exe"] if self.platform == "win32" else [versioned, "bin/python3"]
        paths = (self.prefix / name for name in names)
        return next((Interpreter(path, of_qgis=True) for path in paths if path.is_file()), None)

    def bundled_pythons(self) -> list[Interpreter]:
        """Return the Python inside QGIS for macOS, which can at least run pip. QGIS 3.44 moved it."""
        bundle = self._macos_bundle()
        paths = [bundle / "Contents/MacOS" / name for name in ("python", "bin/python3")] if bundle else []
        return [Interpreter(path, of_qgis=True) for path in paths if path.is_file()]

    def _macos_bundle(self) -> Path | None:
        return next(
            (one for one in reversed((self.prefix, *self.prefix.parents)) if one.suffix == ".app"), None
        )

    def osgeo4w_libraries(self) -> Path | None:
        """Return the folder of DLLs that QGIS for Windows shares with its Python, which is in apps beside it."""
        folder = self.prefix.parent.with_name("bin") if self.prefix.parent.name.lower() == "apps" else None
        return folder if self.platform == "win32" and folder and folder.is_dir() else None

    def has_cpp_runtime(self) -> bool:
        """Say whether Windows has Microsoft's C++ runtime for every program to use."""
        return Path(self.variables.get("SYSTEMROOT", self.root), "System32/msvcp140.dll").exists()

    def pythons(self) -> list[Interpreter]:
        """Return those that an environment could be built on: that of QGIS, then others, newest first."""
        found = [
            Interpreter(path)
            for folder, pattern in self._usual_places()
            for path in sorted(folder.glob(pattern), key=lambda path: _numbers(str(path)), reverse=True)
        ]
        own = self.python_of_qgis()
        return [own, *found] if own else found

    def _usual_places(self) -> list[tuple[Path, str]]:
        # Not PATH: QGIS replaces it, and on Windows and macOS it leads to stubs that open an installer.
        managed = "uv/python/cpython-3.*/"
        if self.platform == "win32":
            places = [
                ("LOCALAPPDATA", "Programs/Python/Python3*/python.exe"),
                ("LOCALAPPDATA", "Python/pythoncore-3*/python.exe"),
                ("PROGRAMFILES", "Python3*/python.exe"),
                ("APPDATA", managed + "python.exe"),
            ]
            return [(Path(self.variables[name]), rest) for name, rest in places if name in self.variables]
        home = (Path(self.variables.get("HOME", self.root)), f".local/share/{managed}bin/python3")
        if self.platform == "darwin":
            return [
                (self.root, "Library/Frameworks/Python.framework/Versions/3.*/bin/python3"),
                home,
                (self.root, "opt/homebrew/bin/python3.[0-9][0-9]"),
                (self.root, "usr/local/bin/python3.[0-9][0-9]"),
            ]
        return [(self.root, f"{usr}/bin/python3.[0-9][0-9]") for usr in ("usr", "usr/local")] + [home]
