"""Ranges: the buffalo beside ctmm, held-out trips, coverage, residency, and growth with the study. CPU times."""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import shapely

import geoengine
from benchmarks.harness import real_data, recorded
from geoengine.space_use.estimation import estimate_animal
from geoengine.space_use.stays import Stays
from tests.space_use.wandering import DAY, HOUR, normal_area, table, wander


def cpu(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def buffalo() -> None:
    source = real_data() / "buffalo/buffalo.csv.gz"
    ranges = geoengine.estimate_ranges(source, states=1)
    peer = recorded("ctmm_home_ranges").get("animals", {})
    models = ranges.models.set_index("animal")
    for row in ranges.table.query("level == 0.95 and animal.notna()").itertuples():
        own = models.loc[row.animal]
        line = f"{row.animal:<7} {row.area_km2:4.0f} km², {own.position_time_h:4.0f} h, {own.velocity_time_h:.2f} h"
        if theirs := peer.get(row.animal):
            slow, quick = (seconds / HOUR for seconds in theirs["selected"]["tau_s"].values())
            line += f"   ctmm {theirs['akde_km2']['95']['est']:4.0f} km², {slow:4.0f} h, {quick:.2f} h"
            if timed := theirs.get("unmodified_ctmm"):
                line += f", in {timed['cpu_s']['select']:.0f} s"
        print(line)
    with tempfile.TemporaryDirectory() as out:
        for label, work in {
            "estimate_ranges, no states": partial(geoengine.estimate_ranges, source, states=1),
            "ranges, with states and files": partial(geoengine.ranges, source, out, report=False),
            "and with the report": partial(geoengine.ranges, source, out),
        }.items():
            print(f"{label:<32} {min(cpu(work), cpu(work)):5.2f} s")


def held_out() -> None:
    """Leave out each trip of each booby in turn, and see how much of its time the range of the other trips holds."""
    tracks = geoengine.read_tracks(real_data() / "boobies/boobies.csv.gz")
    stays, levels, rows = Stays.of(tracks, None), (0.5, 0.95), []
    for animal, fix in stays.by_animal().items():
        for trip in set(tracks.trip[fix].tolist()) - {-1}:
            left = tracks.trip[fix] == trip
            if (others := estimate_animal(stays, fix[~left], 0, levels)).reason:
                continue
            found, xy, seconds = others.distributions[0], tracks.xy[fix[left]], stays.seconds[0, fix[left]]
            for kind, polygons in {"AKDE": found.polygons, "KDE": found.kernels, "MCP": found.hulls}.items():
                for level, polygon in zip(levels, polygons, strict=True):
                    inside = seconds @ shapely.contains_xy(polygon, *xy.T)
                    rows.append((kind, level, animal, inside, seconds.sum(), polygon.area / 1e6))
    frame = pd.DataFrame(rows, columns=["kind", "level", "animal", "inside", "seconds", "km2"])
    for (kind, level), own in frame.groupby(["kind", "level"]):
        shares = (birds := own.groupby("animal")).inside.sum() / birds.seconds.sum()
        print(
            f"{kind} {level:.0%}: holds {shares.mean():.0%} (s.e. {shares.sem():.0%}) of the time on {len(own)} "
            f"held-out trips of {len(shares)} birds; median {own.km2.median():,.0f} km²"
        )


def random_walks(animals: int = 200) -> None:
    random, hours = np.random.default_rng(0), np.arange(768) * HOUR
    paths = {k: (hours, random.normal(0, 100, (len(hours), 2)).cumsum(axis=0)) for k in range(animals)}
    residents = geoengine.estimate_ranges(table(paths), states=1).models.query("resident")
    print(
        f"{len(residents)} of {animals} random walks are resident, {(residents.dof < 5).sum()} with a dof under 5"
    )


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
    parts = {part.__name__: part for part in (buffalo, held_out, random_walks, coverage, growth)}
    parser = argparse.ArgumentParser("python -m benchmarks.ranges", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    for name in parser.parse_args().parts:
        parts[name]()
