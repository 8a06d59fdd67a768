"""Small rasters that change in time, written as the usual sources write them."""

import numpy as np
import rasterio
from scipy.io import netcdf_file

LON, LAT = np.arange(-8, -3.9, 0.25), np.arange(-18, -13.9, 0.25)


def warming(count):
    """Return (times, northward, eastward): 20, and 0.5 more at each time, 0.2 a degree east, 0.1 a degree north."""
    return 20 + 0.5 * np.arange(count)[:, None, None] + 0.2 * (LON + 7) + 0.1 * (LAT[:, None] + 16)


def write_netcdf(path, variables, times, since="days since 2014-01-05", lon=LON, bounds=None, **attributes):
    """Write a CF file that names no CRS."""
    with netcdf_file(path, "w") as file:
        for name, values, unit in (
            ("time", times, since),
            ("lat", LAT, "degrees_north"),
            ("lon", lon, "degrees_east"),
        ):
            file.createDimension(name, len(values))
            axis = file.createVariable(name, "d", (name,))
            axis[:], axis.units = values, unit
        if bounds is not None:
            file.createDimension("nv", 2)
            file.createVariable("time_bnds", "d", ("time", "nv"))[:] = bounds
            file.variables["time"].bounds = "time_bnds"
        for name, values in variables.items():
            variable = file.createVariable(name, values.dtype.char, ("time", "lat", "lon"))
            variable[:] = values
            for key, value in attributes.items():
                setattr(variable, key, value)
    return path


def write_bands(path, values, titles=(), crs="EPSG:4326", **profile):
    place = rasterio.Affine(0.25, 0, LON[0] - 0.125, 0, -0.25, LAT[-1] + 0.125)
    with rasterio.open(
        path, "w", "GTiff", len(LON), len(LAT), len(values), crs, place, values.dtype, **profile
    ) as raster:
        raster.write(values[:, ::-1])
        for band, title in enumerate(titles, start=1):
            raster.set_band_description(band, title)
    return path
