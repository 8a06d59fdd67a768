"""The memory and time that `covariates` takes on stacks of 5 GB. Run with `python -m benchmarks.stacks`."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from scipy.io import netcdf_file

DAYS, SIDE, FIXES = pd.date_range("2014-01-01", periods=1000), 1120, 100_000
CENTRES = (np.arange(SIDE) + 0.5) / 100


def write_netcdf(path: Path) -> None:
    """Write one day, and then lengthen the file with holes, which take no room."""
    with netcdf_file(path, "w", version=2) as file:
        for name, size, unit in (
            ("time", None, "days since 2014-01-01"),
            ("lat", SIDE, "degrees_north"),
            ("lon", SIDE, "degrees_east"),
        ):
            file.createDimension(name, size)
            axis = file.createVariable(name, "d", (name,))
            axis[:], axis.units = CENTRES if size else [0], unit
        file.createVariable("sst", "f", ("time", "lat", "lon"))[0] = np.ones((SIDE, SIDE))
    record = 8 + 4 * SIDE**2
    first = path.stat().st_size - record
    with path.open("r+b") as file:
        file.seek(4)
        file.write(len(DAYS).to_bytes(4, "big"))
        for day in range(len(DAYS)):
            file.seek(first + day * record)
            file.write(np.array(day, ">f8").tobytes())
        file.truncate(first + len(DAYS) * record)


def write_bands(path: Path) -> None:
    """Keep all days of a cell together, as GDAL does by default, which is the slowest to read by day."""
    place, row = rasterio.Affine(0.01, 0, 0, 0, -0.01, SIDE / 100), np.ones((len(DAYS), 1, SIDE), "f")
    with (
        rasterio.Env(GDAL_CACHEMAX=64 << 20),
        rasterio.open(
            path,
            "w",
            "GTiff",
            SIDE,
            SIDE,
            len(DAYS),
            "EPSG:4326",
            place,
            "float32",
            compress="zstd",
            zstd_level=1,
        ) as raster,
    ):
        raster.descriptions = DAYS.strftime("%Y-%m-%d")
        for top in range(SIDE):
            raster.write(row, window=((top, top + 1), (0, SIDE)))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, turns = Path(name), np.linspace(0, 1, FIXES)
        time = pd.date_range(DAYS[0], DAYS[-1], FIXES, tz="UTC").round("s")
        lon, lat = 5.6 + 5 * np.sin(170 * turns), 5.6 + 5 * np.sin(110 * turns)
        pd.DataFrame({"time": time, "lon": lon, "lat": lat}).to_csv(folder / "bird.csv", index=False)
        for file, write in (("sst.nc", write_netcdf), ("sst.tif", write_bands)):
            write(folder / file)
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            arguments = [folder / "bird.csv", "--landscape", folder / file, "--out", folder / f"{file}.gpkg"]
            subprocess.run([sys.executable, "-m", "geoengine", "covariates", *arguments], check=True)
            used = resource.getrusage(resource.RUSAGE_CHILDREN)
            print(
                f"{file}: {sum(used[:2]) - sum(before[:2]):.1f} s of CPU, at most {used.ru_maxrss / 1024:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
