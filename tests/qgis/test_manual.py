"""The examples of docs/qgis.md, read from the page and run in QGIS."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from scripts.build_plugin import FOLDER, ROOT
from tests.manual import blocks_of, commands_of
from tests.qgis.installations import Qgis

PAGE = (ROOT / "docs/qgis.md").read_text(encoding="utf-8")
BLOCKS = blocks_of(PAGE)


def code_in(language):
    return "".join(block.code for block in BLOCKS if block.language == language)


def test_no_example_is_left_out():
    assert {block.language for block in BLOCKS} == {"python", "sh"}


def test_the_example_for_the_console(desktop, sample_copy, tmp_path):
    added = desktop("running.type_in_console", sample_copy / "sample.qgz", tmp_path, code_in("python"))
    assert [[label for label, _ in layer["legend"]] for layer in added] == [
        ["straight", "winding", "tortuous"]
    ]
    assert (tmp_path / "results" / "report.html").exists()


@pytest.mark.parametrize(
    "sets_up",
    [
        False,
        pytest.param(
            True,
            marks=pytest.mark.skipif(
                not os.environ.get("CI"), reason="downloads the engine's libraries: set CI=1 to run it"
            ),
        ),
    ],
    ids=["with this Python", "with a real set-up"],
)
def test_the_examples_for_the_terminal(qgis, plugins, sample, tmp_path, sets_up):
    if sets_up and qgis.name != "conda":
        pytest.skip("once is enough")
    fresh = Qgis(qgis.name, tmp_path / "profile")  # in which the plugin is installed, but not yet on
    shutil.copytree(plugins / FOLDER, fresh.home / "profiles/default/python/plugins" / FOLDER)
    shutil.copytree(sample, tmp_path / "sample_layers")
    lent = {} if sets_up else {name: qgis.variables[name] for name in ("GEOENGINE_PYTHON", "NUMBA_CACHE_DIR")}
    # Each program is typed as the page says, and found on the PATH.
    on_debian = re.search(r"On Debian 12, type `(\S+)` in place of `(\S+)`", PAGE)
    typed = {on_debian[2]: on_debian[1]} if qgis.name == "system" else {}
    for line in commands_of(code_in("sh")):
        program, *arguments = shlex.split(line, comments=True)
        if sets_up or "geoengine:setup" not in arguments:
            done = subprocess.run(
                [typed.get(program, program), *arguments],
                cwd=tmp_path,
                env=fresh.variables | lent,
                capture_output=True,
                text=True,
                timeout=900,
            )
            assert done.returncode == 0, f"{line}\n{done.stderr}"
    assert (tmp_path / "results" / "dominant_state.tif").exists()
    assert (tmp_path / "map.pdf").exists()
    assert "CELL_SIZE" in done.stdout and "DOMINANT_STATE" in done.stdout
