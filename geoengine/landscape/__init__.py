"""What surrounds each fix: map layers, other animals, the weather."""

# ruff: noqa: F403
from geoengine.landscape.covariates import *
from geoengine.landscape.layers import *
from geoengine.landscape.neighbours import *
from geoengine.landscape.placement import *
from geoengine.landscape.rasters import *
from geoengine.landscape.shapes import *
from geoengine.landscape.stacks import *
