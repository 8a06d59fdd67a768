"""Times every operation through Python, the command line and QGIS, on studies of very different shapes.

Prints a Markdown table for each study. A cell is our time and, in brackets, how many times as long the peer takes.
Python is a warm session beside the peer's steps; the other two include starting, as the peer's script then does.
"""

import argparse
import shutil
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import geoengine
from benchmarks.harness import ROOT, best_time
from benchmarks.interfaces import AFTER_ANALYSE, Runner, jobs, runners
from benchmarks.peers import PEERS, start_up, time_steps
from benchmarks.studies import STUDIES, WITHOUT_PEER, write_study
from geoengine.errors import GeoengineError

_INTERFACES = {"python": "Python", "command": "Command line", "qgis": "QGIS"}


def _seconds(run: Runner, operation: str, options: dict[str, Any], stale: list[Path], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        for folder in stale:
            shutil.rmtree(folder, ignore_errors=True)
        times.append(best_time(partial(run, operation, options), 1))
    return min(times)


def _row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def _heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    _row("Operation", *columns)
    print("|---" * (len(columns) + 1) + "|")


def warm(name: str, operations: list[str], interfaces: dict[str, Runner], folder: Path) -> None:
    """Print one study's table. A large one is also run at a tenth of its size."""
    study, is_small = write_study(name, folder / "whole"), name == "flight"
    repeats = 3 if is_small else 1
    steps = [time_steps(study, folder / "whole") for _ in range(repeats) if name not in WITHOUT_PEER]
    whole, tenth = jobs(study, folder / "whole"), {}
    if not is_small and "python" in interfaces:
        tenth = jobs(write_study(name, folder / "tenth", 0.1), folder / "tenth")
    columns = ["Peer", *(_INTERFACES[each] for each in interfaces), *["Against a tenth"] * bool(tenth)]
    _heading(f"{STUDIES[name]}, {study.fixes:,} fixes", *columns)
    for operation in operations:
        try:
            ours = {
                interface: _seconds(run, operation, whole[operation], [folder / "whole" / operation], repeats)
                for interface, run in interfaces.items()
            }
        except GeoengineError as refusal:
            _row(f"`{operation}`", f"Refused: {refusal}")
            continue
        cells = ["none", *(f"{seconds:.2f} s" for seconds in ours.values())]
        if steps and (peer := PEERS.get(operation)):
            working = sum(min(run[step] for run in steps) for step in peer.steps)
            cells[0] = f"{working:.2f} s"
            for place, (interface, seconds) in enumerate(ours.items(), start=1):
                theirs = working + (0 if interface == "python" else start_up(peer.libraries))
                cells[place] += f" ({theirs / seconds:.1f})"
        if tenth:
            with suppress(GeoengineError):  # a tenth of the tracks may hold no trip
                small = _seconds(
                    interfaces["python"], operation, tenth[operation], [folder / "tenth" / operation], 2
                )
                cells.append(f"{ours['python'] / small:.1f}")
        _row(f"`{operation}`", *cells)


def cold(operations: list[str], names: list[str], folder: Path) -> None:
    """Print the time of a first run, with nothing compiled."""
    each = jobs(write_study("flight", folder / "flight"), folder / "flight")
    sample = {"tracks": ROOT / "sample_layers/flights.csv.gz", "out": folder / "flight/analyse"}
    rows = [(f"`{operation}`", operation, each[operation]) for operation in operations]
    with runners(names, folder / "qgis", folder / "cache") as interfaces:
        _heading("A first run, on one short flight", *(_INTERFACES[each] for each in interfaces))
        for label, operation, options in [
            *rows,
            ("`analyse` of the sample, with its report", "analyse", sample),
        ]:
            stale = [folder / "cache", folder / "flight" / operation]
            _row(
                label,
                *(f"{_seconds(run, operation, options, stale, 1):.1f} s" for run in interfaces.values()),
            )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    operations = [*PEERS, *AFTER_ANALYSE, "ranges", "trips", "selection"]
    for flag, choices in (
        ("studies", [*STUDIES, "cold"]),
        ("operations", operations),
        ("interfaces", _INTERFACES),
    ):
        parser.add_argument(f"--{flag}", nargs="+", choices=choices, default=list(choices))
    chosen = parser.parse_args()
    if {*AFTER_ANALYSE} & {*chosen.operations} and chosen.operations[0] != "analyse":
        parser.error("overlay and rename need analyse first")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        with runners(chosen.interfaces, scratch / "qgis") as interfaces:
            for name, share in (("flight", 1.0), ("collars", 0.02)):  # compiles, and loads the libraries
                small = jobs(write_study(name, scratch / f"small {name}", share), scratch / f"small {name}")
                for operation in chosen.operations:
                    with suppress(GeoengineError):
                        getattr(geoengine, operation)(**small[operation])
            for study in filter(STUDIES.__contains__, chosen.studies):
                warm(study, chosen.operations, interfaces, scratch / study)
                shutil.rmtree(scratch / study)
        if "cold" in chosen.studies:
            cold(chosen.operations, chosen.interfaces, scratch / "cold")


if __name__ == "__main__":
    main()
