"""What surrounds each fix: map layers, other animals, the weather."""

from geoengine.landscape.covariates import layer_covariates
from geoengine.landscape.layers import MapLayer, VectorLayer, open_layers
from geoengine.landscape.neighbours import measure_neighbours
from geoengine.landscape.placement import Bounds, span
from geoengine.landscape.rasters import RasterLayer, open_raster
from geoengine.landscape.shapes import Nearest, Shapes, hilbert_positions, single_parts
from geoengine.landscape.weather import weather_covariates

__all__ = ["layer_covariates"]
__all__ += ["MapLayer", "VectorLayer", "open_layers"]
__all__ += ["measure_neighbours"]
__all__ += ["Bounds", "span"]
__all__ += ["RasterLayer", "open_raster"]
__all__ += ["Nearest", "Shapes", "hilbert_positions", "single_parts"]
__all__ += ["weather_covariates"]
