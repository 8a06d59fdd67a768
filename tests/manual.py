"""Finds the examples in the manual, and runs them as a reader would."""

import contextlib
import io
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

import geoengine
from geoengine.cli import command
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(
    r"^(?: *<!-- not run: (?P<excuse>[^\n]+) -->\n)? *```(?P<language>\w*)\n(?P<code>.*?)^ *```$", re.M | re.S
)


@dataclass(frozen=True)
class Block:
    language: str
    code: str
    excuse: str | None


def blocks_of(text):
    blocks = [Block(**match.groupdict()) for match in FENCE.finditer(text)]
    assert text.count("```") == 2 * len(blocks), "a fence was not understood"
    return blocks


def commands_of(code):
    return [line.strip() for line in code.replace("\\\n", " ").splitlines() if line.strip()]


def run_blocks(blocks):
    """Run blocks in order, in the current folder. Python blocks share their names."""
    names, output = {}, ""
    for block in blocks:
        if block.excuse:
            continue
        if block.language == "text":
            check_quote(block.code, output)
        elif block.language == "sh":
            output = "".join(map(run_command, commands_of(block.code)))
        elif block.language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(block.code, names)
            output = printed.getvalue()
        else:
            assert block.language == "toml", f"label this block sh, python, toml or text:\n{block.code}"
            Path("study.toml").write_text(block.code, encoding="utf-8")
            result = geoengine.batch("study.toml")
            assert not result.failures, result
            output = str(result)


def run_command(line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "geoengine":  # in this process, which has the libraries loaded
        outcome = CliRunner().invoke(command, arguments, catch_exceptions=False)
        status, output = outcome.exit_code, outcome.output
    else:
        done = subprocess.run(line, shell=True, capture_output=True, text=True)
        status, output = done.returncode, done.stdout + done.stderr
    assert status == 0, f"{line}\n{output}"
    return output


def check_quote(quote, output):
    """Each quoted line must be a whole line of the output, in order. `...` stands for anything."""
    lines = iter(output.splitlines())
    for quoted in quote.splitlines():
        if quoted != "...":
            pattern = ".*".join(map(re.escape, quoted.split("...")))
            assert any(re.fullmatch(pattern, line) for line in lines), f"{quoted}\nis not in:\n{output}"


def anchors_of(page):
    """Return the anchors that GitHub gives the headings."""
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text(encoding="utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
