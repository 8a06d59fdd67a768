"""Simulated animals that choose their steps, on random smooth landscapes."""

from dataclasses import dataclass

import geopandas
import numpy as np
import pandas as pd
import rasterio
import shapely
from scipy.ndimage import map_coordinates

from geoengine.simulation.collars import ANIMALS, simulate_collars
from geoengine.simulation.sample import LOFT

CRS, WEST, SOUTH = "EPSG:32630", 480_000.0, 5_600_000.0


@dataclass
class Field:
    """Values on square cells, with row 0 in the south."""

    cells: np.ndarray
    size: float
    west: float = WEST
    south: float = SOUTH

    @classmethod
    def smooth(cls, random, reach, size=50.0, across=400, **corner):
        """Return noise of mean 0 and spread 1, blurred over `reach` metres."""
        waves = np.hypot(*np.meshgrid(np.fft.rfftfreq(across, size), np.fft.fftfreq(across, size)))
        noise = np.fft.rfft2(random.normal(size=(across, across)))
        cells = np.fft.irfft2(noise * np.exp(-2 * (np.pi * waves * reach) ** 2))
        return cls((cells - cells.mean()) / cells.std(), size, **corner)

    def at(self, places, order=1):
        """Return the value at places, which are complex numbers."""
        where = [(places.imag - self.south) / self.size - 0.5, (places.real - self.west) / self.size - 0.5]
        return map_coordinates(self.cells, where, order=order, mode="nearest")

    def write(self, path, crs=CRS):
        rows, columns = self.cells.shape
        place = rasterio.Affine(self.size, 0, self.west, 0, -self.size, self.south + rows * self.size)
        with rasterio.open(path, "w", "GTiff", columns, rows, 1, crs, place, "float32") as raster:
            raster.write(self.cells[::-1].astype("float32"), 1)
        return path


def walkers(random, preference, animals=8, steps=400, mean_step=120.0, missed=0.0, homing=0.0, spread=3000.0):
    """Return hourly fixes of animals that weigh 100 random steps by exp(preference(places, animal, step)).

    With `missed`, that share of the steps lasts two or three hours. `homing` draws all to one den.
    `mean_step` may be given for each step.
    """
    den = complex(WEST + 10_000, SOUTH + 10_000)
    place = den + spread * (random.uniform(-1, 1, animals) + 1j * random.uniform(-1, 1, animals))
    heading, everyone = random.uniform(0, 7, animals), np.arange(animals)
    hours = np.where(random.random((steps, animals)) < missed, random.integers(2, 4, (steps, animals)), 1)
    places = []
    for step, mean in enumerate(np.broadcast_to(mean_step, steps)):
        headings = heading[:, None] + random.vonmises(0, 0.8, (animals, 100))
        lengths = random.gamma(2, mean / 2, (animals, 100)) * hours[step, :, None] ** 0.7
        ends = place[:, None] + lengths * np.exp(1j * headings)
        weights = preference(ends, everyone[:, None], step) - homing * np.abs(ends - den) / mean
        chosen = (weights + random.gumbel(size=ends.shape)).argmax(axis=1)
        place, heading = ends[everyone, chosen], headings[everyone, chosen]
        places.append(place)
    return _fixes(np.array(places), hours.cumsum(axis=0))


def wanderers(random, food, selection, animals=8, steps=500):
    """Return hourly fixes of animals without states, whose pace drifts and is slower where there is food.

    Lengths are Weibull and turns wrapped Cauchy, straighter at speed. Each animal's log-RSS for food is about
    `selection`. Fixes err by 10 m, and 15% are missed.
    """
    place = complex(WEST + 10_000, SOUTH + 10_000) + random.uniform(-3000, 3000, 2 * animals).view(complex)
    heading, everyone = random.uniform(0, 7, animals), np.arange(animals)
    own, mood, places = random.normal(selection, 0.1, (animals, 1)), np.zeros((animals, 1)), []
    for _ in range(steps):
        mood = 0.8 * mood + random.normal(0, 0.5, mood.shape)
        pace = np.exp(mood - 0.5 * food.at(place)[:, None])
        headings = heading[:, None] + random.standard_cauchy((animals, 300)) * np.log1p(1.5 / pace)
        ends = place[:, None] + 120 * pace * random.weibull(1.5, headings.shape) * np.exp(1j * headings)
        chosen = (own * food.at(ends) + random.gumbel(size=ends.shape)).argmax(axis=1)
        place, heading = ends[everyone, chosen], headings[everyone, chosen]
        places.append(place + random.normal(0, 10, 2 * animals).view(complex))
    fixes = _fixes(np.array(places), np.indices((steps, animals))[0])
    return fixes[random.random(len(fixes)) > 0.15]


def collared(random, landscape, animals=ANIMALS, **how):
    """Return a new study like the sample's collars, on the sample's grid and in its woods."""
    woods = geopandas.read_file(landscape, layer="woods").union_all()
    shapely.prepare(woods)
    centres = LOFT + random.uniform(-6000, 6000, (animals, 2))
    columns, xy = simulate_collars(centres, lambda ends: shapely.contains_xy(woods, *ends.T).T, random, **how)
    times = pd.to_datetime(columns["time"], unit="s", utc=True)
    return pd.DataFrame({"animal": columns["animal"], "time": times, "x": xy[:, 0], "y": xy[:, 1]})


def _fixes(places, hours):
    """Both are (steps, animals)."""
    xy, (steps, animals) = places.T.ravel(), places.shape
    times = pd.Timestamp("2021-05-01", tz="UTC") + pd.to_timedelta(hours.T.ravel(), "h")
    names = np.repeat([f"a{animal + 1}" for animal in range(animals)], steps)
    return pd.DataFrame({"animal": names, "time": times, "x": xy.real, "y": xy.imag})
