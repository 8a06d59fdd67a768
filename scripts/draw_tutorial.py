"""Redraws the pictures of the README and the tutorial, which are figures of the sample's report."""

import tempfile
from pathlib import Path

from PIL import Image

import geoengine

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "sample_layers"

with tempfile.TemporaryDirectory() as folder:
    geoengine.analyse(
        SAMPLE / "flights.csv.gz",
        folder,
        state_names="direct,meandering,circling",
        landscape=[SAMPLE / "landscape.gpkg", SAMPLE / "elevation.tif"],
    )
    for figure, name, width in (("map_states", "sample", 560), ("driver_curves", "sample-curves", 860)):
        image = Image.open(f"{folder}/figures/{figure}.png")
        image.thumbnail((width, 2 * width), Image.Resampling.LANCZOS)
        image.quantize(128, Image.Quantize.FASTOCTREE).save(ROOT / f"docs/images/{name}.png", optimize=True)
