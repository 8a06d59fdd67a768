"""A wheel in an environment of its own, which its user cannot write to. Needs micromamba, and setpriv if root."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# Root ignores permissions, unless it gives that power up.
_UNPRIVILEGED = (
    ["setpriv", "--bounding-set=-dac_override"] if os.name == "posix" and os.geteuid() == 0 else []
)
_CACHE_SETTINGS = ("NUMBA_", "XDG_", "MPL", "PYTHON")


def call(*command, **settings):
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=900, **settings)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done


def uv(*arguments, **settings):
    return call(sys.executable, "-m", "uv", *arguments, **settings)


@dataclass(frozen=True)
class Installation:
    folder: Path

    @property
    def prefix(self):
        return self.folder / "environment"

    @property
    def home(self):
        return self.folder / "home"

    @property
    def work(self):
        return self.folder / "work"

    def create(self, python, wheel, project, resolution):
        """Install the wheel, and the `resolution` of the versions that the `project` file declares."""
        for folder in (self.home, self.work):
            folder.mkdir(parents=True)
        base = self.folder / "python"
        conda_forge = ("--override-channels", "--channel", "conda-forge")
        own_cache = ("--root-prefix", self.folder / "downloads")  # others would wait for a shared one's lock
        call("micromamba", "create", "--yes", "--prefix", base, *own_cache, *conda_forge, f"python={python}")
        uv("venv", "--python", base / "bin/python", self.prefix)
        # The wheel's own dependencies would count as indirect, and stay at their highest.
        wanted = (wheel, "--requirement", project, "--resolution", resolution)
        uv("pip", "install", "--python", self.prefix, "--only-binary", ":all:", *wanted)
        for folder, _, _ in os.walk(self.prefix):
            Path(folder).chmod(0o555)

    def run(self, program, *arguments, home=None):
        """Run one of the environment's programs in the work folder, with no cache but those in a home folder."""
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(_CACHE_SETTINGS)
        }
        environment |= {"HOME": str(home or self.home), "PYTHONPYCACHEPREFIX": str(self.folder / "bytecode")}
        return call(*_UNPRIVILEGED, self.prefix / "bin" / program, *arguments, cwd=self.work, env=environment)
