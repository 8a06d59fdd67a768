"""Radial basis models of what drives a behaviour, sized by their description length."""

from geoengine.rbf.fitting import (
    Observations,
    SeriesModel,
    Tie,
    fit_drivers,
    fit_observations,
    fit_series,
    one_blas_thread,
    place_tie,
    spread_rows,
)
from geoengine.rbf.model import DriverModel
from geoengine.rbf.responses import Curve, Surface, response_curves
from geoengine.rbf.validation import FOLDS, Validation, alike_covariates, balanced_folds, cross_validate

__all__ = [
    "Observations",
    "SeriesModel",
    "Tie",
    "fit_drivers",
    "fit_observations",
    "fit_series",
    "one_blas_thread",
    "place_tie",
    "spread_rows",
]
__all__ += ["DriverModel"]
__all__ += ["Curve", "Surface", "response_curves"]
__all__ += ["FOLDS", "Validation", "alike_covariates", "balanced_folds", "cross_validate"]
