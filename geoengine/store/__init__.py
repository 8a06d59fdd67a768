"""Writes results: vector layers, rasters and their styles, through a stage that makes them appear whole."""
