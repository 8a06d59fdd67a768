"""`sample`: the simulated study that the manual's examples use."""

import shlex

from geoengine.options import SampleOptions
from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.simulation.sample import write_sample_study
from geoengine.store.staging import staged_folder


def run(options: SampleOptions, progress: Progress) -> Result:
    with staged_folder(options.out, options.overwrite, "sample") as stage:
        flights = write_sample_study(stage.folder, progress=progress)
    summary = {"simulated": True, "tracks": len(flights), "fixes": sum(len(one.time) for one in flights)}
    tracks, features, elevation = (
        str(options.out / name) for name in ("flights.csv.gz", "landscape.gpkg", "elevation.tif")
    )
    analysis = [tracks, "--landscape", features, "--landscape", elevation, "--out", "results"]
    lines = (
        f"Simulated {summary['tracks']} homing flights ({summary['fixes']:,} fixes), a collar study, and their "
        "landscape. None of it is real: README.md says what the true behaviours are.",
        f"Open sample.qgz in QGIS, or try: geoengine analyse {shlex.join(analysis)}",
    )
    return Result(summary, lines, files=stage.files)
