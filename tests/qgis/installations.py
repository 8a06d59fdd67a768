"""Finds QGIS, and drives its real programs in a profile of their own. The benchmark uses this too."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from scripts.build_plugin import FOLDER, ROOT

INSIDE = Path(__file__).with_name("inside")
PREFIXES = {
    "system": Path("/usr"),
    "conda": Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "geoengine" / "qgis",
}
# No news feed, update check or font download, and no dialog that would wait for a click.
_SETTINGS = r"""
[core]
projects\anonymize_saved_projects=true
projects\anonymize_new_projects=true
NewsFeed\httpsfeedqgisorg\disabled=true
httpsfeedqgisorg\disabled=true
[qgis]
checkVersion=false
askToSaveProjectChanges=false
[app]
plugin_installer\checkOnStart=false
plugin_repositories\QGIS%20Official%20Plugin%20Repository\enabled=false
projections\promptWhenMultipleTransformsExist=false
askToSaveMemoryLayers=false
[fonts]
downloadMissingFonts=false
[plugin-manager]
automatically-check-for-updates=false
[projections]
promptWhenMultipleTransformsExist=false
[PythonPlugins]
processing=true
"""


def is_installed(name):
    return (PREFIXES[name] / "bin" / "qgis").exists()


def unpack(plugin_zip, folder):
    """Unpack the plugin, and lend it the kernels already compiled for the same sources in the checkout."""
    with zipfile.ZipFile(plugin_zip) as archive:
        archive.extractall(folder)
    bundle = folder / FOLDER / "bundled"
    for source in (ROOT / "geoengine").rglob("*"):
        copy = bundle / source.relative_to(ROOT)
        if source.suffix in (".nbi", ".nbc"):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy)
        elif source.suffix == ".py" and copy.exists():
            shutil.copy2(source, copy)  # the zip's differs only by the comments that waive Bandit's findings
    return folder


@dataclass
class Qgis:
    """An installation with a new profile. Given `plugins`, the plugin is on and uses this Python."""

    name: str
    home: Path
    plugins: Path | None = None

    def __post_init__(self):
        settings = self.home / "profiles" / "default" / "QGIS" / "QGIS3.ini"
        settings.parent.mkdir(parents=True)
        settings.write_text(_SETTINGS + (f"{FOLDER}=true\n" if self.plugins else ""), encoding="utf-8")
        prefix = PREFIXES[self.name]
        self.variables = {
            k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "GEOENGINE"))
        } | {
            "PATH": f"{prefix}/bin:/usr/bin:/bin",
            "LC_ALL": "C.UTF-8",
            "PROJ_NETWORK": "OFF",
            "QT_QPA_PLATFORM": "offscreen",
            "QGIS_CUSTOM_CONFIG_PATH": str(self.home),
        }
        if self.name == "conda":
            self.variables |= {
                "QGIS_PREFIX_PATH": str(prefix),
                "PYTHONPATH": f"{prefix}/share/qgis/python:{prefix}/share/qgis/python/plugins",
                "PROJ_DATA": f"{prefix}/share/proj",
                "GDAL_DATA": f"{prefix}/share/gdal",
                "QT_PLUGIN_PATH": f"{prefix}/plugins",
            }
        if self.plugins:
            self.variables |= {
                "QGIS_PLUGINPATH": str(self.plugins),
                "GEOENGINE_PYTHON": sys.executable,
                "NUMBA_CACHE_DIR": "",
            }

    def program(self, name):
        path = PREFIXES[self.name] / "bin" / name
        unwrapped = path.with_suffix(".bin")  # Debian's wrapper of qgis_process is broken
        return str(unwrapped if unwrapped.exists() else path)

    def process(self, algorithm, variables=None, **parameters):
        """Run an algorithm, or a model's file, through qgis_process."""
        values = [f"{name}={value}" for name, value in parameters.items()]
        command = [self.program("qgis_process"), "--json", "run", str(algorithm), "--", *values]
        return subprocess.run(
            command, env=self.variables | (variables or {}), capture_output=True, text=True, timeout=900
        )

    @contextmanager
    def desktop(self):
        """Start the desktop on a virtual screen, and yield `call("module.function", *arguments)`."""
        replies, reply_end = os.pipe()
        command = ["xvfb-run", "-a", "-s", "-screen 0 1400x900x24", self.program("qgis")]
        command += ["--nologo", "--noversioncheck", "--code", str(INSIDE / "serve.py")]
        variables = {"QT_QPA_PLATFORM": "xcb", "SCENARIOS": str(INSIDE), "REPLIES": str(reply_end)}
        log = self.home / "desktop.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                command,
                env=self.variables | variables,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[reply_end],
                start_new_session=True,
            )
        os.close(reply_end)

        def call(function, *arguments, timeout=120):
            process.stdin.write(json.dumps([function, arguments], default=str).encode() + b"\n")
            line = stream.readline() if select.select([stream], [], [], timeout)[0] else ""
            if not line:
                os.killpg(process.pid, signal.SIGTERM)  # so that later calls fail at once
                raise TimeoutError(f"QGIS did not answer:\n{log.read_text()[-3000:]}")
            problem, answer = json.loads(line)
            assert not problem, problem
            return answer

        try:
            with os.fdopen(replies) as stream, process.stdin:
                yield call
        finally:
            os.killpg(process.pid, signal.SIGTERM)
            process.wait()
