"""Builds the engine's own Python environment in the QGIS profile, on the first Python that will do."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import child
from .child import Failure
from .engine import BrokenLibrary, Engine, Feedback
from .interpreters import Computer, Interpreter, Probe, at_least

# A user's pip settings may name a mirror, but must not send the packages anywhere else.
_PIP_DESTINATIONS = ("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON")
_VARIABLES = {
    "PIP_USER": "0",
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "UV_SYSTEM_CERTS": "1",  # an institution's firewall signs with a certificate that only the system knows
}
_INSTALL = ("install", "--only-binary=:all:", "--no-input", "--no-compile", "--no-warn-script-location")
_UV = "uv>=0.14"
OLDEST_MACOS = 14  # that every library has a wheel for: tests/qgis/test_build_plugin.py checks
# Windows on ARM runs x64 programs, and not every library is built for ARM. An Intel build of QGIS runs on Apple
# silicon, and would be given a Python for Intel.
_BUILDS = {"win32": "-windows-x86_64-none", "darwin": "-macos-aarch64-none"}
_PROXY = "the proxy in Settings > Options > Network"
# What pip, uv and venv say, and what that means. The first that matches is the cause.
_CAUSES = {
    r"No space left|not enough space|[Qq]uota exceeded": "The disk is full. Free 2 GB on the one that holds {home}",
    r"Long Path|WinError 206": "The paths in {home} are too long for Windows. Use a QGIS profile with a shorter path",
    r"certificate verify failed|invalid peer certificate": (
        "The server's certificate is not trusted, as happens behind a firewall that inspects traffic. "
        "Try another network"
    ),
    r"ProxyError|proxy.connection.(error|failed)|Proxy Authentication|tunnel error": (
        f"The proxy did not let the download through. Check {_PROXY}"
    ),
    r"\b[45]\d\d (Client|Server) Error|HTTP (error|status)|too many 5\d\d": (
        "The server, or a firewall on the way to it, refused the download. Try later or on another network"
    ),
    r"(?i)connection.?(error|broken|failed)|timed out|didn't respond|error sending request|IncompleteRead": (
        f"The server cannot be reached. Check the internet connection, and {_PROXY}"
    ),
    r"WinError 32|os error 32": "Another program holds a file in {home}. Close any other window of QGIS",
    r"Permission denied|WinError 5\b|os error 5\b|Read-only file": "Writing to {home} is not permitted. Allow it",
}


class _Unsuitable(Exception):
    """Why one Python will not do, where another might."""


def set_up(engine: Engine, feedback: Feedback, base: str = "", proxy: str = "") -> Interpreter:
    """Build or update the environment, compile the kernels in it, and return its Python."""
    _refuse_a_mac_without_wheels(engine.computer)
    installer = _Installer(engine, feedback, proxy)
    reasons = []
    try:
        for python, probe in installer.bases(base):
            try:
                return installer.build(python, probe)
            except _Unsuitable as reason:
                reasons.append(f"Python {probe.version} ({python.path}) {reason}.")
                feedback.pushInfo(reasons[-1])
    except Failure as failure:
        raise Failure(" ".join([*reasons, str(failure)])) from None
    remedy = "Clear “Python to build on”, so that set-up finds one" if base else "Please report this"
    raise Failure(" ".join([*reasons, f"{remedy}."]))


def _refuse_a_mac_without_wheels(computer: Computer) -> None:
    # The kernel names the real processor, even to a program that runs through Rosetta.
    kernel = re.match(r"Darwin Kernel Version (\d+)\..*?(X86_64)?$", computer.kernel)
    conda = "install the libraries with conda: see “Older Macs” in the manual's page “Install”"
    if kernel and kernel[2]:
        raise Failure(
            "The engine cannot be set up on a Mac with an Intel processor, because its compiler, numba, "
            f"offers no download for one. Instead, {conda}."
        )
    if kernel and int(kernel[1]) - 9 < OLDEST_MACOS:  # Darwin 23 is macOS 14
        raise Failure(f"The engine's libraries need macOS {OLDEST_MACOS} or later. Update macOS, or {conda}.")


@dataclass
class _Installer:
    engine: Engine
    feedback: Feedback
    proxy: str

    @property
    def python(self) -> Interpreter:
        return self.engine.computer.python_in(self.engine.environment)

    def bases(self, chosen: str) -> Iterator[tuple[Interpreter, Probe]]:
        """Yield the Pythons to try: the chosen one, or else the engine's, the computer's and a fetched one."""
        version = self.engine.needs["python"]

        def usable(pythons: Sequence[Interpreter]) -> Iterator[tuple[Interpreter, Probe]]:
            return (pair for pair in _running(pythons) if at_least(pair[1].version, version))

        if chosen:
            if not (found := list(usable([Interpreter(Path(chosen))]))):
                raise Failure(
                    f"{chosen} is not a working Python {version} or newer. Choose another, or none."
                )
            yield from found
            return
        # Only an environment that was once complete is kept: an interrupted pip leaves half a package.
        if self.engine.receipt.exists():
            yield from usable([self.python])
        self.feedback.setProgressText("Looking for Python")
        yield from usable(self.engine.computer.pythons())
        fetched = self._fetch(version)
        if not (found := list(usable([fetched]))):
            raise Failure(f"The Python that was downloaded, {fetched.path}, is not able or allowed to run.")
        yield from found

    def build(self, base: Interpreter, probe: Probe) -> Interpreter:
        """Return the environment's Python, once it has analysed the sample study."""
        if base != self.python:
            probe = self._create(base)
        self.engine.receipt.unlink(missing_ok=True)
        if "pip" not in probe.modules and "ensurepip" in probe.modules:
            self._run(self.python, ["-m", "ensurepip"], "pip cannot be installed")
            probe.modules.append("pip")
        self.feedback.setProgressText("Downloading the engine's libraries")
        self._install(self.python, probe, self.engine.needs["requirements"], "The engine's libraries")
        try:
            self.engine.call(self.python, {"warm_up": True}, self.feedback)
        except BrokenLibrary as error:
            raise _Unsuitable(f"cannot load {error.library}") from None
        self.engine.receipt.write_text(json.dumps(self.engine.needs))
        return self.python

    def _create(self, base: Interpreter) -> Probe:
        self.feedback.setProgressText(f"Making an environment on {base.path}")
        folder = self.engine.environment
        shutil.rmtree(folder, ignore_errors=True)
        if errors := self._errors(base, ["-m", "venv", "--clear", "--without-pip", folder]):
            if self._cause(errors):
                raise self._failure("The environment cannot be made", errors)
            raise _Unsuitable(f"cannot make an environment: {_last_line(errors)}")
        computer = self.engine.computer
        # OSGeo4W's Python finds SQLite and OpenSSL through a start-up script that an environment does not run.
        # numba needs Microsoft's C++ runtime, which QGIS brings, and which neither Python nor a new Windows does.
        if (libraries := computer.osgeo4w_libraries()) and (base.of_qgis or not computer.has_cpp_runtime()):
            line = f"import os; os.add_dll_directory({str(libraries)!a})\n"
            (folder / "Lib/site-packages/osgeo4w.pth").write_text(line)
        if (probe := self.python.probe()) is None:
            raise _Unsuitable("makes an environment that does not run")
        return probe

    def _fetch(self, version: str) -> Interpreter:
        """Download a Python into the profile with uv, which any Python's pip can download, even that of QGIS."""
        self.feedback.setProgressText(f"Downloading Python {version}")
        computer, tools, folder = self.engine.computer, self.engine.home / "uv", self.engine.home / "python"
        helpers = (
            (python, probe)
            for python, probe in _running([*computer.pythons(), *computer.bundled_pythons()])
            if not self._errors(python, [*self._pip(probe), "--version"])
        )
        by_hand = f"Install Python {version} from python.org, then run Set up engine again."
        if (helper := next(helpers, None)) is None:
            raise Failure(f"No Python on this computer can run pip, not even that of QGIS. {by_hand}")
        wanted = f"cpython-{version}{_BUILDS.get(computer.platform, '')}"
        try:
            self._install(*helper, ["--upgrade", "--target", tools, _UV], "The tool that fetches Python")
            uv = next(path for path in tools.glob("*/uv*") if path.stem == "uv" and path.is_file())
            arguments = [
                "--install-dir",
                str(folder),
                "--no-bin",
                "--no-registry",
                "--no-cache",
                "--reinstall",
            ]
            self._run(_Program(uv), ["python", "install", *arguments, wanted], "Python cannot be downloaded")
        except _Unsuitable:
            raise Failure(f"uv, which fetches Python, is not built for this computer. {by_hand}") from None
        finally:
            shutil.rmtree(tools, ignore_errors=True)
        name = "python.exe" if computer.platform == "win32" else f"bin/python{version}"
        return Interpreter(max(folder.glob(f"cpython-{version}.*/{name}")))

    def _pip(self, probe: Probe) -> list[str | Path]:
        # Debian and Ubuntu take pip out of Python.
        return ["-m", "pip"] if "pip" in probe.modules else [self.engine.bundle / "pip.zip" / "pip"]

    def _install(self, python: Interpreter, probe: Probe, wanted: Sequence[str | Path], what: str) -> None:
        pip = self._pip(probe)
        collected = 0

        def follow(line: str) -> None:
            nonlocal collected
            self.feedback.pushConsoleInfo(line)
            if line.startswith(("Collecting", "Requirement already")):
                collected += 1
                self.feedback.setProgress(min(80, 40 * collected / len(wanted)))  # each brings about one more
            elif line.startswith("Installing"):
                self.feedback.setProgressText("Unpacking")

        errors = self._errors(python, [*pip, *_INSTALL, "--progress-bar=off", *wanted], follow)
        if not errors:
            return
        if absent := re.search(r"No matching distribution found for (([\w.-]+).*)", errors):
            # pip says that of a server that it could not read, too. Only its verbose log tells the two apart.
            log: list[str] = []
            self._errors(python, [*pip, *_INSTALL, "-vv", "--retries=0", "--dry-run", absent[1]], log.append)
            if any(
                re.search(r"Found link|wheel's tags|No sources permitted|different Python", one)
                for one in log
            ):
                raise _Unsuitable(f"has no build of {absent[2]} for this computer")
            errors = "\n".join([*(line for line in log if "Could not fetch" in line), errors])
        elif (conflict := re.search(r"Cannot install ([\w.-]+).* because", errors)) and not self._cause(
            errors
        ):
            raise _Unsuitable(f"has no build of a library that {conflict[1]} needs, for this computer")
        raise self._failure(f"{what} cannot be installed", errors)

    def _run(self, program: Interpreter, arguments: Sequence[str | Path], problem: str) -> None:
        if errors := self._errors(program, arguments):
            raise self._failure(problem, errors)

    def _errors(
        self,
        program: Interpreter,
        arguments: Sequence[str | Path],
        follow: Callable[[str], None] | None = None,
    ) -> str:
        """Run a program, and return what it said if it failed."""
        variables = {
            name: value for name, value in program.variables().items() if name not in _PIP_DESTINATIONS
        }
        variables |= _VARIABLES
        if self.proxy:
            variables |= dict.fromkeys(("PIP_PROXY", "HTTP_PROXY", "HTTPS_PROXY"), self.proxy)
        on_line = follow or self.feedback.pushConsoleInfo
        code, errors = child.run(program.command(*arguments), variables, on_line, self.feedback.isCanceled)
        if not code:
            return ""
        self.feedback.pushConsoleInfo(errors)
        return errors or f"It stopped with code {code}"

    def _cause(self, errors: str) -> str:
        causes = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, errors))
        return next(causes, "").format(home=self.engine.home)

    def _failure(self, problem: str, errors: str) -> Failure:
        if cause := self._cause(errors):
            return Failure(f"{problem}. {cause}, then run Set up engine again.")
        return Failure(f"{problem}: {_last_line(errors)}. The log above has the details.")


class _Program(Interpreter):
    """A program that is not Python, but is run with the same care."""

    def command(self, *arguments: str | Path) -> list[str]:
        return [str(self.path), *map(str, arguments)]


def _running(pythons: Sequence[Interpreter]) -> Iterator[tuple[Interpreter, Probe]]:
    return ((python, probe) for python in pythons if (probe := python.probe()))


def _last_line(text: str) -> str:
    return text.splitlines()[-1].strip(" .")
