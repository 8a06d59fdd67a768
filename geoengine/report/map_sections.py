"""The sections of the report that hold maps: of the whole study, of its groups, and of a prediction."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from geoengine.arrays import Flags, Floats
from geoengine.association.budgets import find_corridors
from geoengine.behaviour.budgets import TimeBudget
from geoengine.behaviour.maps import Study
from geoengine.landscape import Bounds, MapLayer, VectorLayer, span
from geoengine.maps.dominant import Dominant, dominant_state
from geoengine.maps.estimates import Skill
from geoengine.maps.grid import Grid, bounds_of
from geoengine.maps.use import heights_holding, use_bands
from geoengine.plot.bearings import Bearings
from geoengine.plot.maps import (
    Backdrop,
    dominant_map,
    estimate_in_view,
    state_map,
    value_map,
    within_view,
)
from geoengine.plot.ranges import use_map
from geoengine.report.map_skill import as_score, held_out
from geoengine.report.page import Column, Page
from geoengine.report.schema import Summary
from geoengine.report.state_sections import BAR_KEY, bar_of
from geoengine.store.styles import USE_OPACITIES, colours_of
from geoengine.wording import counted, metres, roughly

if TYPE_CHECKING:
    from geoengine.association.predictions import PredictionMap

SHADES = "From dark to light, the shades hold 25%, 50%, 75% and 95% of the time."
_OUTWARD = np.array([[-1], [1]])
_SQUARES_ACROSS, _LEAST_SITE_SHARE, _MOST_SITES = 20, 0.05, 4
_MOST_GROUP_MAPS = 12
_METHODS = {
    "estimated": "The first map is a record of where these animals spent their time. Each of the others "
    "is an estimate of how an animal moves on one visit, however short. It draws on the surroundings as "
    "far as that helps to predict, and is faint where visits were few.",
    "gaussian": "Each shows the mean over the time spent there, with the smoothing that was asked for, and is faint "
    "if visits were few.",
    "paper": "Each shows the smoothed mean over the tracks that crossed it, and is faint if visits were few.",
}
_OF_TIME = "The state that took the most time at each place, faint where little time was spent."


def _study_view(study: Study) -> Bounds:
    grid = study.canvas.grid
    return (
        readable(np.reshape(grid.bounds, (2, 2)))
        if study.has_extent
        else view_of(study.fixes.xy, 2 * grid.cell_size)
    )


def view_of(xy: Floats, margin: float = 0.0, strays: float = 0.025) -> Bounds:
    """Return a view of where the animals went, but for strays that would shrink the rest to less than half of it."""
    core = np.quantile(xy[:: len(xy) // 50_000 + 1], [strays, 1 - strays], axis=0)
    reach = core + _OUTWARD * max(np.ptp(core, axis=0).max() / 2, 1.0)
    whole = np.reshape(bounds_of(xy), (2, 2))
    if (whole.clip(*reach) != whole).any():
        (x, y), (west, south, east, north) = xy.T, reach.ravel()
        within = xy.compress((x >= west) & (x <= east) & (y >= south) & (y <= north), axis=0)
        whole = np.reshape(bounds_of(within), (2, 2))
    return readable(whole + _OUTWARD * max(0.04 * np.ptp(whole, axis=0).max() + margin, 1.0))


def readable(corners: Any) -> Bounds:
    """Widen a view that is too tall or too flat for a page."""
    (width, height), middle = np.ptp(corners, axis=0), corners.mean(axis=0)
    half = np.array([max(width, height / 0.95), max(height, 0.4 * width)]) / 2
    return (*(middle - half).tolist(), *(middle + half).tolist())


def separate_sites(xy: Floats, view: Bounds, cell_size: float) -> list[Bounds]:
    """Return a view of each of a few sites that lie so far apart that a map of all shows little of any."""
    square, xy = span(view) / _SQUARES_ACROSS, xy[:: len(xy) // 20_000 + 1]
    xy = xy[((xy > view[:2]) & (xy < view[2:])).all(axis=1)]
    visited = shapely.multipoints(square * np.unique(np.rint(xy / square), axis=0))
    sites = sorted(
        shapely.get_parts(visited.buffer(1.5 * square, quad_segs=2)), key=lambda site: -site.bounds[3]
    )
    members = [xy[shapely.contains_xy(site, *xy.T)] for site in sites]
    boxes = [np.reshape(bounds_of(own), (2, 2)) for own in members if len(own) > _LEAST_SITE_SHARE * len(xy)]
    if not 1 < len(boxes) <= _MOST_SITES:
        return []
    views = [readable(box + _OUTWARD * (0.03 * np.ptp(box, axis=0).max() + 2 * cell_size)) for box in boxes]
    return [close for close in views if span(close) < 0.75 * span(view)]


def _quarter(site: Bounds, view: Bounds, on_earth: bool) -> str:
    """Say where on the whole map a site lies."""
    east, north = np.reshape(site, (2, 2)).mean(axis=0) - np.reshape(view, (2, 2)).mean(axis=0)
    words = ("north", "south", "east", "west") if on_earth else ("top", "bottom", "right", "left")
    parts = [words[int(north < 0)]] * int(abs(north) >= 0.4 * abs(east))
    return "-".join(parts + [words[2 + int(east < 0)]] * int(abs(east) >= 0.4 * abs(north)))


def add_maps(page: Page, study: Study, layers: Sequence[MapLayer], corridor_tracks: int | None) -> None:
    fixes, canvas, view = study.fixes, study.canvas, _study_view(study)
    on_earth, bearings = canvas.crs is not None, Bearings.of(study.states.tracks)
    backdrop, reduced = Backdrop.of(layers, view, bearings), Backdrop.of(layers, view, bearings, small=True)
    maps = study.maps
    grid, bands, trust = estimate_in_view(canvas.grid, maps.states, view)
    beyond = int(((fixes.xy < view[:2]) | (fixes.xy > view[2:])).any(axis=1).sum())
    page.section(
        "Maps",
        f"Cells are {metres(canvas.grid.cell_size)} wide. {_METHODS[canvas.method]} "
        f"R² tells how well such a map predicts {held_out(maps.states.skill, canvas)} that it was not "
        "made from: 0 is no better than a flat map, and 1 is perfect."
        + f" Beyond the frame: {counted(beyond, 'fix')} of {len(fixes):,}."
        * bool(beyond),
    )
    corridors = ()
    if corridor_tracks:
        corridors = find_corridors(fixes, maps.sums.states, maps.dominant.state, corridor_tracks).polygons
    caption = _OF_TIME if canvas.method == "estimated" else "The state with the largest share in each cell."
    page.figure(
        "map_states",
        dominant_map(backdrop, canvas.grid, maps.dominant, fixes.names, corridors),
        caption + " The outlines are corridors of direct travel." * bool(len(corridors)),
        is_map=True,
    )
    sites = {
        f"The site in the {_quarter(site, view, on_earth)}": site
        for site in separate_sites(fixes.xy, view, canvas.grid.cell_size)
    }
    if len(bearings.colonies) and not sites:  # a few long trips take up most of the frame
        usual = view_of(fixes.xy, strays=0.05)
        sites = {"The usual foraging range": usual} if span(usual) < 0.7 * span(view) else {}
    for number, (title, site) in enumerate(sites.items(), start=1):
        close = Backdrop.of(layers, site, bearings)
        figure = dominant_map(close, canvas.grid, maps.dominant, fixes.names, corridors)
        page.figure(
            f"map_site{number}",
            figure,
            f"{title}, closer up.",
            is_map=True,
        )
    if maps.entropy:
        _, (entropy,), of_entropy = estimate_in_view(canvas.grid, maps.entropy, view)
        page.figure(
            "map_entropy",
            value_map(backdrop, grid, entropy, "Entropy (bits)", of_entropy),
            f"Entropy: dark where paths are straight, light where they wind.{_score(maps.entropy.skill, 0)}",
            is_map=True,
        )
    skill = maps.states.skill
    for k, name in enumerate(fixes.names) if bands[1:] else ():
        figure = state_map(reduced, grid, bands[k], trust._replace(note=skill.notes[k]), k + 1, fixes.names)
        page.figure(f"map_state{k + 1}", figure, f"The map of {name}.{_score(skill, k)}", is_map=True)


def _score(skill: Skill, band: int) -> str:
    return "" if np.isnan(r2 := skill.r2[band]) else f" Held-out R² {as_score(r2)}."


def add_use(page: Page, study: Study, layers: Sequence[MapLayer]) -> None:
    """Show where the tracked time in each state was spent."""
    names, view = study.states.names, _study_view(study)
    page.section(
        "Use by state",
        "These maps say where the time in each state was spent, over all tracks together, as use.tif does. "
        f"{SHADES} For home ranges, with intervals and each animal counting once, run ranges on these results.",
    )
    backdrop = Backdrop.of(layers, view, Bearings.of(study.states.tracks), small=True)
    bands = study.maps.use or use_bands(study.canvas, study.maps.sums.states)
    for number, (name, colour, band) in enumerate(zip(names, colours_of(names), bands, strict=True), start=1):
        heights = heights_holding(band, list(USE_OPACITIES))
        grid, (seen,) = within_view(study.canvas.grid, [np.nan_to_num(band, copy=False)], view)
        page.figure(
            f"map_use{number}", use_map(backdrop, grid, seen, heights, colour), f"Use in {name}.", is_map=True
        )


def add_groups(page: Page, study: Study, layers: Sequence[MapLayer], summary: Summary) -> None:
    """Add the time budget of each group of `--by`, and their maps if they are few, where this run wrote them."""
    groups = [row for row in summary.get("groups", ()) if row["folder"] and row["group"] in study.groups]
    if not groups or summary["options"]["separate_models"]:
        return
    page.section(
        "Groups",
        "All groups have the same states and grid. This describes them, and is no test: groups of few tracks differ "
        "by chance, and their maps are smoother."
        + " The maps in differences/ show only the differences that hold."
        * bool(summary.get("differences")),
    )
    budget = TimeBudget(np.array([group["seconds"] for group in groups]))
    shares = {"seconds": budget.tracked, **budget.columns()}
    rows = [
        {"group": group["group"], "tracks": group["tracks"]}
        | {name: values[at] for name, values in shares.items()}
        for at, group in enumerate(groups)
    ]
    columns = [
        Column("Group", "group", text=True),
        Column("Tracks", "tracks", ","),
        Column("Time", show=lambda row: roughly(row["seconds"])),
        Column("Time in each state", show=bar_of, text=True),
        *(Column(name, f"share_state{k}", ".0%") for k, name in enumerate(study.fixes.names, start=1)),
    ]
    page.table("groups", f"The time budget of each group. {BAR_KEY}", columns, rows, folded=len(rows) > 20)
    if len(rows) > _MOST_GROUP_MAPS:
        page.add("paragraph", text="There are too many groups to draw here. Their maps are in groups/.")
        return
    canvas, grid, bearings = study.canvas, study.canvas.grid, Bearings.of(study.states.tracks)
    whole = Backdrop.of(layers, _study_view(study), bearings, small=True)
    for number, label in enumerate((group["group"] for group in groups), start=1):
        known = study.groups[label]
        if not isinstance(known, Dominant):
            known = dominant_state(canvas, known.states, canvas.estimate(known.states, are_shares=True))
        own = _view_of_cells(grid, known.state > 0) if known.state.any() else whole.view
        lost = span(own) < 0.3 * span(whole.view)
        backdrop = Backdrop.of(layers, own, bearings, small=True) if lost else whole
        figure = dominant_map(backdrop, grid, known, study.states.names, small=True)
        caption = f"The dominant state, {label}{', closer up' * lost}."
        page.figure(f"map_group{number}", figure, caption, is_map=True)


def _view_of_cells(grid: Grid, has_value: Flags) -> Bounds:
    rows, columns = (np.flatnonzero(has_value.any(axis=axis)) for axis in (1, 0))
    corners = np.array([[columns[0], -rows[-1] - 1], [columns[-1] + 1, -rows[0]]]) * grid.cell_size
    return readable(np.add(corners, (grid.west, grid.north)))


def add_prediction(page: Page, prediction: PredictionMap, layers: Sequence[MapLayer]) -> None:
    canvas, band, label, unit = prediction
    grid = canvas.grid
    if np.isfinite(band).any() and np.nanmax(band) > np.nanmin(band) + 1e-5 * np.nanmax(np.abs(band)):
        lines = [layer for layer in layers if isinstance(layer, VectorLayer)]  # a raster would be hidden
        backdrop = Backdrop.of(lines, _view_of_cells(grid, np.isfinite(band)), Bearings.on(canvas.crs))
        grid, (band,) = within_view(grid, [band], backdrop.view)
        figure = value_map(
            backdrop, grid, band, label[0].upper() + label[1:] + (f" ({unit})" if unit else "")
        )
        caption = (
            "What the model predicts from the landscape. It is blank where it would have to extrapolate."
        )
        page.figure("map_prediction", figure, caption, is_map=True)
