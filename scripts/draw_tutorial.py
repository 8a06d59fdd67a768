"""Redraws the pictures of the README and the tutorials, from the simulated sample."""

import tempfile
from pathlib import Path

import geopandas
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image

import geoengine
from geoengine.plot.drawing import as_image, house_style, state_key
from geoengine.plot.routines import plot_rhythm

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "sample_layers"
_WOODS = "#cfe3cf"


def save(image: Image.Image, name: str, width: int) -> None:
    image.thumbnail((width, 2 * width), Image.Resampling.LANCZOS)
    image.quantize(128, Image.Quantize.FASTOCTREE).save(ROOT / f"docs/images/{name}.png", optimize=True)


def flights() -> None:
    """Two figures of the report."""
    with tempfile.TemporaryDirectory() as folder:
        geoengine.analyse(
            SAMPLE / "flights.csv.gz",
            folder,
            state_names="direct,meandering,circling",
            landscape=[SAMPLE / "landscape.gpkg", SAMPLE / "elevation.tif"],
        )
        for figure, name, width in (("map_states", "sample", 560), ("driver_curves", "sample-curves", 860)):
            save(Image.open(f"{folder}/figures/{figure}.png"), name, width)


def as_map(ax: Axes, centre: tuple[float, float], across: float, bar_km: int) -> None:
    """Frame a square around a place, over the woods, with a scale bar in place of the axes."""
    geopandas.read_file(SAMPLE / "landscape.gpkg", layer="woods").plot(ax=ax, color=_WOODS, zorder=0)
    west, south = centre[0] - across / 2, centre[1] - across / 2
    ax.set(
        xlim=(west, west + across), ylim=(south, south + across), xticks=[], yticks=[], xlabel="", ylabel=""
    )
    ax.spines[:].set(visible=True, color="0.7")
    x, y = west + across / 20, south + across / 20
    ax.plot([x, x + 1000 * bar_km], [y, y], color="black", lw=2)
    ax.text(x, y + across / 50, f"{bar_km} km")


def collars() -> None:
    """Three of the questions that the product answers, side by side."""
    names = ["resting", "foraging", "travelling"]
    fit = geoengine.fit_behaviour(SAMPLE / "collars.csv.gz", state_names=names)
    ranges = geoengine.estimate_ranges(fit)
    fixes = fit.to_geodataframe()
    one = fixes[fixes.animal == "collar2"]
    with house_style():
        figure = Figure(figsize=(10, 3.6), layout="constrained")
        path, rhythm, areas = figure.subplots(1, 3, width_ratios=(1, 1.15, 1))
        geoengine.fit_behaviour(one[["animal", "time", "geometry"]], model=fit).plot(ax=path)
        for line in path.lines[:2]:  # short steps would hide beneath the long ones
            line.set(linewidth=2, zorder=3, solid_capstyle="round")
        path.lines[0].set(linewidth=4, zorder=4)
        as_map(path, (one.geometry.x.median(), one.geometry.y.median()), 7_000, 1)
        hourly = fit.activity.dropna(subset=["solar_hour", "state"]).astype({"state": int})
        plot_rhythm(hourly.to_dict("records"), "solar_hour", "local solar time", names, rhythm)
        ranges.plot(ax=areas)
        west, south, east, north = ranges.to_geodataframe().total_bounds
        as_map(areas, ((west + east) / 2, (south + north) / 2), 1.05 * max(east - west, north - south), 5)
        for ax, title in zip(
            figure.axes, ("Doing what, and where?", "When?", "In what home range?"), strict=True
        ):
            ax.legend(handles=[], frameon=False)  # one key serves all three
            ax.set_title(title, loc="left", fontsize=12, fontweight="bold")
        key = [*state_key(names), Patch(color=_WOODS, label="woods")]
        figure.legend(handles=key, loc="outside lower left", ncols=4, frameon=False, fontsize=11)
        figure.text(0.98, 0.025, "Simulated sample data", ha="right", fontsize=11, style="italic")
        save(as_image(figure), "collars", 1400)


if __name__ == "__main__":
    flights()
    collars()
