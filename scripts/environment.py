"""Makes the checkout's own environment, .venv, with nothing but Python.

The syntax is that of Python 3.6, so that a system's old Python gets as far as being told that it is too old.
"""

import hashlib
import os
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

OLDEST = (3, 15)
ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / ".venv"
PYTHON = FOLDER / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(*extras: str) -> None:
    """Install the checkout with some extras, unless that was done since its dependencies last changed."""
    if sys.version_info < OLDEST:
        sys.exit(
            f"geoengine needs Python {OLDEST[0]}.{OLDEST[1]} or newer, and this is {sys.version.split()[0]}."
        )
    fingerprint = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()[:16]
    receipts = [FOLDER / f"installed-{part}-{fingerprint}" for part in ("geoengine", *extras)]
    if all(receipt.exists() for receipt in receipts):
        return
    print(f"Installing geoengine and its libraries into {FOLDER}. This takes a minute or two.", flush=True)
    is_usable = _is_new_enough()
    if not (is_usable and any(PYTHON.parent.glob("pip*"))):
        if not find_spec("ensurepip"):
            sys.exit(
                f"{sys.executable} cannot make an environment, because it lacks ensurepip. On Debian and Ubuntu, "
                f"run `sudo apt install python3.{sys.version_info.minor}-venv`, and then this again."
            )
        venv.create(FOLDER, clear=not is_usable, with_pip=True, symlinks=os.name != "nt")
    target = f".[{','.join(extras)}]" if extras else "."
    run("-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", target)
    for receipt in receipts:
        receipt.touch()


def _is_new_enough() -> bool:
    """Say whether the environment's Python still runs, and is not too old."""
    check = f"import sys; sys.exit(sys.version_info < {OLDEST})"
    return PYTHON.exists() and subprocess.run([PYTHON, "-c", check], check=False).returncode == 0


def run(*arguments: str) -> None:
    """Run the environment's Python in the checkout, and stop if it fails."""
    status = subprocess.run([PYTHON, *arguments], cwd=ROOT, check=False).returncode
    if status:
        sys.exit(status)


if __name__ == "__main__":
    install(*sys.argv[1:])
