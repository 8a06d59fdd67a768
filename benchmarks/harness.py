"""What the benchmarks share: the real data, timing, and one way to print a comparison."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).parents[1]


def real_data() -> Path:
    """Return the folder of real tracks, or end the benchmark if it is absent."""
    folder = Path(os.environ.get("GEOENGINE_REAL_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        print("Skipped: real data not found. Set GEOENGINE_REAL_DATA.")
        sys.exit(0)
    return folder


def recorded(peer: str) -> dict[str, Any]:
    """Return what another package gave on the real tracks, or nothing if that is not beside them."""
    file = real_data().parent / "reference" / peer / "reference.json"
    return json.loads(file.read_bytes()) if file.exists() else {}


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the shortest wall time of several runs, which leaves out compiling and cold caches."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def timed(*arguments: object, repeats: int = 3) -> tuple[float, float]:
    """Return the best wall time of `python -m ...`, and the peak memory of all its processes together, in MB."""
    times, memory = [], []

    def watch(command: psutil.Process) -> None:
        while command.is_running():
            time.sleep(0.5)
            with suppress(psutil.Error):
                memory.append(
                    sum(each.memory_info().rss for each in (command, *command.children(recursive=True)))
                )

    for _ in range(repeats):
        start = time.perf_counter()
        command = psutil.Popen(
            [sys.executable, "-m", *map(str, arguments)], stdout=subprocess.DEVNULL, cwd=ROOT
        )
        threading.Thread(target=watch, args=(command,), daemon=True).start()
        _, status, usage = os.wait4(command.pid, 0)
        times.append(time.perf_counter() - start)
        memory.append(usage.ru_maxrss * 1024)  # exact for the largest process, where sampling can miss a peak
        if status:
            sys.exit(f"{' '.join(map(str, arguments))} failed")
    return min(times), max(memory) / 1e6


def compare(job: str, ours: float, peer: str, theirs: float) -> None:
    """Print our time beside a peer's."""
    print(f"{job:<48} {ours:8.3f} s   {peer:<34} {theirs:8.3f} s   {theirs / ours:6.1f}x", flush=True)
