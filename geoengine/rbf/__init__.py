"""Radial basis models of what drives a behaviour, sized by their description length."""

# ruff: noqa: F403
from geoengine.rbf.fitting import *
from geoengine.rbf.model import *
from geoengine.rbf.responses import *
from geoengine.rbf.validation import *
