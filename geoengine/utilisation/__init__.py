"""Ranges on arrays: movement models, kernel densities, contours, and the pooling of animals."""

from geoengine.utilisation.estimators import (
    Bridges,
    autocorrelated_density,
    convex_polygons,
    reference_density,
    smoothed,
)
from geoengine.utilisation.movement import Movement, fit_movement, why_not_resident
from geoengine.utilisation.population import FEWEST_UNITS, Resampling, pool, share_interval, shares_inside
from geoengine.utilisation.surfaces import Lattice, Surface, contours

__all__ = ["Bridges", "autocorrelated_density", "convex_polygons", "reference_density", "smoothed"]
__all__ += ["Movement", "fit_movement", "why_not_resident"]
__all__ += ["FEWEST_UNITS", "Resampling", "pool", "share_interval", "shares_inside"]
__all__ += ["Lattice", "Surface", "contours"]
