"""Ranges: the buffalo beside ctmm, the coverage of intervals, and growth with fixes and with animals. CPU times."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np

import geoengine
from benchmarks.harness import real_data
from tests.space_use.wandering import DAY, HOUR, normal_area, table, wander


def cpu(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def buffalo() -> None:
    source = real_data() / "buffalo/buffalo.csv.gz"
    ranges = geoengine.estimate_ranges(source, states=1)
    reference = real_data().parent / "reference/ctmm_home_ranges/reference.json"
    peer = json.loads(reference.read_bytes())["animals"] if reference.exists() else {}
    models = ranges.models.set_index("animal")
    for row in ranges.table.query("level == 0.95 and animal.notna()").itertuples():
        own = models.loc[row.animal]
        line = f"{row.animal:<7} {row.area_km2:4.0f} km², {own.position_time_h:4.0f} h, {own.velocity_time_h:.2f} h"
        if theirs := peer.get(row.animal):
            slow, quick = (seconds / HOUR for seconds in theirs["selected"]["tau_s"].values())
            line += f"   ctmm {theirs['akde_km2']['95']['est']:4.0f} km², {slow:4.0f} h, {quick:.2f} h"
        print(line)
    with tempfile.TemporaryDirectory() as out:
        for label, work in {
            "estimate_ranges, no states": partial(geoengine.estimate_ranges, source, states=1),
            "ranges, with states and files": partial(geoengine.ranges, source, out, report=False),
            "and with the report": partial(geoengine.ranges, source, out),
        }.items():
            print(f"{label:<32} {min(cpu(work), cpu(work)):5.2f} s")


def coverage(animals: int = 400) -> None:
    random, hours = np.random.default_rng(0), np.arange(768) * HOUR
    for crossings in (8, 16, 64):
        paths = {k: (hours, wander(random, hours, hours[-1] / crossings, HOUR)) for k in range(animals)}
        rows = geoengine.estimate_ranges(table(paths), states=1).table.query("estimate == 'home range'")
        for level, own in rows.groupby("level"):
            truth = normal_area(level) / 1e6
            ratio, covered = own.area_km2.median() / truth, ((own.low < truth) & (truth < own.high)).mean()
            print(
                f"{crossings:2} crossings, {level:.0%}: {len(own)} of {animals} resident, "
                f"median {ratio:.2f} of the truth, {covered:.0%} covered"
            )


def growth() -> None:
    random = np.random.default_rng(0)

    def seconds(animals: int, fixes: int, interval: float) -> float:
        clock = np.arange(fixes) * interval
        paths = {
            k: (clock, wander(random, clock, DAY, HOUR) + random.normal(0, 1000 * animals**0.5, 2))
            for k in range(animals)
        }
        tracks = geoengine.read_tracks(table(paths))
        with tempfile.TemporaryDirectory() as out:
            return cpu(partial(geoengine.ranges, tracks, out, states=1, report=False))

    seconds(4, 500, HOUR)
    for sizes in (
        [(animals, 500, HOUR) for animals in (10, 100, 1000)],
        [(4, fixes, 120.0) for fixes in (3000, 30_000, 300_000)],
    ):
        for size in sizes:
            print(f"{size[0]:5,} animals of {size[1]:7,} fixes: {seconds(*size):6.2f} s", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (buffalo, coverage, growth)}
    parser = argparse.ArgumentParser("python -m benchmarks.ranges", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    for name in parser.parse_args().parts:
        parts[name]()
