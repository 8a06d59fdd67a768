"""What surrounds each fix: map layers, other animals, the weather."""

from geoengine.landscape.covariates import (
    HOME,
    Covariates,
    as_column,
    column_covariate,
    earlier_covariates,
    layer_covariates,
)
from geoengine.landscape.layers import MapLayer, VectorLayer, is_called, open_landscape, open_layers
from geoengine.landscape.neighbours import stride
from geoengine.landscape.placement import Bounds, span
from geoengine.landscape.rasters import RasterLayer, open_raster
from geoengine.landscape.shapes import Nearest, Shapes, single_parts

__all__ = ["HOME", "Covariates", "as_column", "column_covariate", "earlier_covariates", "layer_covariates"]
__all__ += ["MapLayer", "VectorLayer", "is_called", "open_landscape", "open_layers", "stride"]
__all__ += ["Bounds", "RasterLayer", "open_raster", "span"]
__all__ += ["Nearest", "Shapes", "single_parts"]
