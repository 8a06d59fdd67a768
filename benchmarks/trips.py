"""Trips: the boobies beside track2KBA, and how trips, activity and rest sites grow with the study. CPU times."""

import tempfile
import time
from collections.abc import Callable
from functools import partial

import pandas as pd

import geoengine
from benchmarks.harness import real_data, recorded
from tests.foragers import colony, den_user

_AS_TRACK2KBA = {
    "colony": "-5.72638,-16.00711",
    "colony_radius": 3000,
    "return_radius": 10_000,
    "min_duration": "1h",
}


def cpu(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def boobies() -> None:
    source = real_data() / "boobies/boobies.csv.gz"
    print(
        "| | Trips | Complete | Median hours | Range, km | Length, km | Seconds |\n|---|---|---|---|---|---|---|"
    )
    if peer := recorded("track2kba_trips"):
        medians = "{:.2f} | {:.1f} | {:.1f}".format(*peer["complete_median"].values())
        seconds = sum(peer["cpu_s"].values())
        print(f"| track2KBA | {peer['trips']} | {peer['complete_trips']} | {medians} | {seconds:.0f} |")
    for label, settings in {
        "With its settings": _AS_TRACK2KBA,
        "With no option": {},
        "With trips of 50 minutes": {"min_duration": "50min"},
    }.items():
        table = geoengine.find_trips(source, **settings).table
        hours, reach, length = table[table.complete][["duration_h", "range_km", "length_km"]].median()
        with tempfile.TemporaryDirectory() as out:
            seconds = cpu(partial(geoengine.trips, source, out, report=False, **settings))
        medians = f"{hours:.2f} | {reach:.1f} | {length:.1f}"
        print(f"| {label} | {len(table)} | {table.complete.sum()} | {medians} | {seconds:.2f} |")


def growth() -> None:
    def of_trips(birds: int, trips: int) -> float:
        fixes = colony(birds, trips=trips)
        return cpu(lambda: geoengine.find_trips(fixes).table)

    def of_routines(animals: int, days: int) -> float:
        fit = geoengine.fit_behaviour(
            pd.concat([den_user(f"a{k}", k, days) for k in range(animals)]), states=2
        )
        return cpu(lambda: (vars(fit).pop("stops", None), fit.activity, fit.rest_sites))

    for label, seconds in (("trips", of_trips), ("activity and rest sites", of_routines)):
        base = seconds(20, 10)
        print(
            f"{label}: {base:.3f} s; ten times the fixes {seconds(20, 100) / base:.1f} times as long, "
            f"ten times the animals {seconds(200, 10) / base:.1f}"
        )


if __name__ == "__main__":
    boobies()
    growth()
