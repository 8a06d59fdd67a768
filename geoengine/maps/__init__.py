"""Grids, sums along paths, and the maps that are estimated from them. Nothing here writes a file."""
