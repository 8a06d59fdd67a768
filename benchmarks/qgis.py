"""What QGIS adds to the command line for each way of handing over a layer, and how fast it cancels and pans."""

import subprocess
import sys
import tempfile
from pathlib import Path

import geopandas
import pandas as pd

import geoengine
from benchmarks.harness import best_time, real_data
from scripts.build_plugin import build
from tests.qgis.installations import PREFIXES, Qgis, is_installed, unpack

FIXES = 1_000_000
REPEATS = 2
EVERY_FIX = "release > 0"
# Each case shows every fix, so that the engine's own work is the same in all.
CASES = [
    ("GeoPackage", "gpkg", "ogr", {}, 1.5),
    ("delimited text", "csv", "delimitedtext", {}, 1.5),
    ("GeoPackage, filtered", "gpkg", "ogr", {"filter": EVERY_FIX}, 5),
    ("GeoPackage, selected", "gpkg", "ogr", {"select": EVERY_FIX}, 5),
    ("GeoPackage, unsaved edit", "gpkg", "ogr", {"set": ["fid = 9", "site", "R9"]}, 5),
    ("GeoPackage, virtual field", "gpkg", "ogr", {"virtual": ["feet", "alt * 3.28"]}, 5),
    ("memory layer", "gpkg", "memory", {}, 5),
    ("delimited text, selected", "csv", "delimitedtext", {"select": EVERY_FIX}, 5),
]


def write_inputs(folder: Path) -> None:
    table = pd.read_csv(real_data() / "pigeons" / "flack2014_all.csv.gz", nrows=FIXES)
    table.to_csv(folder / "fixes.csv", index=False)
    points = geopandas.points_from_xy(table.pop("lon"), table.pop("lat"))
    frame = geopandas.GeoDataFrame(table.assign(time=pd.to_datetime(table.time, utc=True)), geometry=points)
    frame.set_crs(4326).to_file(folder / "fixes.gpkg", VERSION="1.2", use_arrow=True)


def measure(qgis: Qgis, folder: Path) -> None:
    out = folder / "results"

    def alone(suffix: str) -> float:
        command = [sys.executable, "-m", "geoengine", "analyse", f"fixes.{suffix}", "--out", str(out)]
        command += ["--states", "3", "--no-report"]
        return best_time(
            lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True), REPEATS
        )

    print(f"\n{qgis.name + ' QGIS, a million fixes':<32} command line     QGIS    extra   allowed")
    with qgis.desktop() as desktop:
        for name, suffix, provider, changes, allowed in CASES:
            parameters = {"OUTPUT": out, "STATES": 3, "REPORT": False}
            arguments = ("analyse", folder / f"fixes.{suffix}", provider, changes, parameters)
            runs = [desktop("running.run", *arguments, timeout=600) for _ in range(REPEATS)]
            assert all(isinstance(outputs, dict) for outputs, _ in runs), runs
            inside, outside = min(seconds for _, seconds in runs), alone(suffix)
            print(
                f"{name:<32} {outside:10.2f} s {inside:6.2f} s {inside - outside:6.2f} s {allowed:7.1f} s",
                flush=True,
            )
        for provider, stage in [("memory", "Handing over"), ("ogr", "Reading"), ("ogr", "Writing fixes")]:
            outcome = desktop("running.cancel", folder / "fixes.gpkg", provider, folder / "cancelled", stage)
            left = len(outcome["workers"]) + (folder / "cancelled").exists()
            print(
                f"cancel while {stage.lower():<19} {outcome['seconds']:28.2f} s {1:7.1f} s   {left} left behind"
            )


def browse(qgis: Qgis, folder: Path) -> None:
    """Pan over the fixes of all the pigeons and identify some, as written and with the index dropped."""
    written, bare = folder / "pigeons/analysis.gpkg", folder / "bare.gpkg"
    geoengine.analyse(real_data() / "pigeons/flack2014_all.csv.gz", written.parent, states=3, report=False)
    fixes = geopandas.read_file(written, layer="fixes", use_arrow=True)
    fixes.to_file(bare, layer="fixes", VERSION="1.2", SPATIAL_INDEX="NO", use_arrow=True)
    with qgis.desktop() as desktop:
        for path in (written, bare):
            indexed, pan, identify = desktop("browsing.browse", f"{path}|layername=fixes", 300, timeout=600)
            print(f"{len(fixes):,} fixes, {indexed=}: pan {pan:.3f} s, identify {identify:.3f} s", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder)
        plugins = unpack(build(folder, "", ""), folder / "plugins")
        for installation in sys.argv[1:] or PREFIXES:
            if is_installed(installation):
                qgis = Qgis(installation, folder / installation, plugins)
                measure(qgis, folder)
                browse(qgis, folder)
            else:
                print(f"Skipped: the {installation} QGIS was not found. Run .ci/install-qgis.")


if __name__ == "__main__":
    main()
