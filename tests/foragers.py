"""Simulated central-place foragers and other animals, whose trips and rests are known."""

import numpy as np
import pandas as pd

_METRES_IN_DEGREE = 111_200


def table(animal, seconds, xy, lon=-5.7, lat=-16.0, start="2020-03-01", **columns):
    """Return fixes that lie `xy` metres east and north of a place."""
    return pd.DataFrame(
        {
            "animal": animal,
            "time": pd.Timestamp(start, tz="UTC") + pd.to_timedelta(np.rint(seconds), "s"),
            "lon": lon + xy[:, 0] / (_METRES_IN_DEGREE * np.cos(np.radians(lat))),
            "lat": lat + xy[:, 1] / _METRES_IN_DEGREE,
            **columns,
        }
    )


def forager(name, seed, trips=4, step=120, reach=30_000, hours=(4, 8), bearing=None, **place):
    """A bird that stays at its nest, flies out, searches and flies back. `truth` numbers its trips; 0 is the nest."""
    random = np.random.default_rng(seed)
    nest, parts, truth = random.normal(0, reach / 300, 2), [], []
    for trip in range(1, trips + 2):
        stay, leg = (int(random.uniform(*hours) * 3600 / step / part) for part in (0.5, 3))
        parts.append(np.zeros((stay, 2)))
        truth += [0] * stay
        if trip <= trips:
            angle = random.uniform(0, 2 * np.pi) if bearing is None else np.radians(bearing)
            goal = random.uniform(0.7, 1.3) * reach * np.array([np.sin(angle), np.cos(angle)])
            out = np.cumsum(goal / leg + random.normal(0, reach / leg / 8, (leg, 2)), axis=0)
            search = out[-1] + np.cumsum(random.normal(0, reach / leg / 8, (leg, 2)), axis=0)
            wobble = random.normal(0, reach / leg / 10, (leg, 2))
            parts += [out, search, np.linspace(search[-1], 0, leg + 2)[1:-1] + wobble]
            truth += [trip] * 3 * leg
    xy = nest + np.concatenate(parts)
    return table(name, step * np.arange(len(xy)), xy + random.normal(0, 6, xy.shape), truth=truth, **place)


def colony(birds=5, seed=0, prefix="bird", **settings):
    return pd.concat([forager(f"{prefix}{k}", seed + k, **settings) for k in range(birds)], ignore_index=True)


def resident(name, seed, fixes=2000, step=3600, spread=5000, crossing=48):
    """An animal that wanders about a home range (an Ornstein-Uhlenbeck process)."""
    random, kept = np.random.default_rng(seed), np.exp(-1 / crossing)
    xy = random.normal(0, spread * np.sqrt(1 - kept**2), (fixes, 2))
    for fix in range(1, fixes):
        xy[fix] += kept * xy[fix - 1]
    return table(name, step * np.arange(fixes), xy)


def den_user(name, seed, days=30, step=600, dens=4, silent=False, **place):
    """An animal that sleeps by day in one of its dens. `truth` numbers the den that it is in; 0 is out.

    It is in from 06:00 to 18:00 by the sun. A `silent` tag takes no fix between its arrival and its leaving.
    """
    random = np.random.default_rng(seed)
    angles = 2 * np.pi * np.arange(dens) / dens
    sites, half = 2500 * np.column_stack([np.cos(angles), np.sin(angles)]), int(43_200 / step)
    used, parts, truth = random.integers(dens, size=days + 1), [], []
    for day in range(days):
        walk = np.cumsum(random.normal(0, 3000 / np.sqrt(half), (half + 2, 2)), axis=0)
        walk += np.linspace(sites[used[day]] - walk[0], sites[used[day + 1]] - walk[-1], half + 2)
        parts += [np.tile(sites[used[day]], (half, 1)), walk[1:-1]]
        truth += [used[day] + 1] * half + [0] * half
    xy, truth = np.concatenate(parts), np.array(truth)
    seconds = step * np.arange(len(xy)) + 6 * 3600 - 240 * place.get("lon", -5.7)
    fixes = table(name, seconds, xy + random.normal(0, 8, xy.shape), truth=truth, **place)
    return fixes[~((truth > 0) & (np.roll(truth, 1) > 0) & (np.roll(truth, -1) > 0))] if silent else fixes
