"""The package in an environment of its own, which its user cannot write to. Needs setpriv if root."""

import os
import shutil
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

    def create(self, source):
        """Install a wheel or a git URL, with the newest libraries."""
        for folder in (self.home, self.work):
            folder.mkdir(parents=True)
        uv("venv", "--python", sys.executable, self.prefix)
        uv("pip", "install", "--python", self.prefix, source)
        for folder, _, _ in self.prefix.walk():
            folder.chmod(0o555)

    def remove(self):
        call("chmod", "-R", "u+w", self.folder)
        shutil.rmtree(self.folder)

    def run(self, program, *arguments, home=None):
        """Run one of the environment's programs in the work folder, with no cache but those in a home folder."""
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(_CACHE_SETTINGS)
        }
        environment |= {"HOME": str(home or self.home), "PYTHONPYCACHEPREFIX": str(self.folder / "bytecode")}
        return call(*_UNPRIVILEGED, self.prefix / "bin" / program, *arguments, cwd=self.work, env=environment)
