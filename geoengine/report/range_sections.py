"""The report of `ranges`, and the section of an analysis that shows where each state's time is spent."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from geoengine.landscape import Bounds, MapLayer, span
from geoengine.maps.grid import Grid, cover
from geoengine.maps.use import heights_holding
from geoengine.plot.bearings import Bearings
from geoengine.plot.drawing import chart
from geoengine.plot.maps import Backdrop
from geoengine.plot.ranges import plot_areas, plot_inclusion, ranges_map, use_map
from geoengine.report.map_sections import SHADES, readable, separate_sites
from geoengine.report.page import Column, Page, Row
from geoengine.report.range_summary import between, figure, percent
from geoengine.space_use.ranges import ALL_STATES, Ranges, on_grid
from geoengine.store.styles import ALL_STATES_COLOUR, USE_OPACITIES, colours_of

_MOST_DRAWN, _MOST_CHARTED = 200, 50  # animals
_CELLS_ACROSS = 500


def add_ranges(page: Page, ranges: Ranges, layers: Sequence[MapLayer], basis: Sequence[str]) -> None:
    """`basis` says how the tracks were read and their states found."""
    _add_animals(page, ranges, layers, _view_of([own[-1] for own in ranges.outlines(0).values()]))
    _add_population(page, ranges, layers, _view_of([each.polygons[-1] for each in ranges.overall.values()]))
    _add_polygons(page, ranges.rows_inside)
    page.section("The tracks and their states" if ranges.names else "The tracks")
    page.add("list", lines=basis)


def _view_of(polygons: Sequence[shapely.MultiPolygon]) -> Bounds:
    corners = np.reshape(shapely.total_bounds(polygons), (2, 2))
    return readable(corners + np.array([[-0.06], [0.06]]) * np.ptp(corners, axis=0).max())


def _add_animals(page: Page, ranges: Ranges, layers: Sequence[MapLayer], view: Bounds) -> None:
    page.section(
        "Each animal",
        "A home range is where a resident animal would be found in the long run, so it takes in ground that was not "
        "visited while it was tracked. Its precision depends on how often the animal crossed it, not on the number of "
        "fixes. An animal that is not resident gets the ground that it used, which has no interval.",
    )
    outlines, bearings = (
        dict(list(ranges.outlines(0).items())[:_MOST_DRAWN]),
        Bearings.of(ranges.tracks, labelled=False),
    )
    levels = " and ".join(f"{level:.0%}" for level in ranges.levels)
    caption = f"The {levels} ranges" + f" of the first {_MOST_DRAWN} animals" * (len(outlines) == _MOST_DRAWN)
    page.figure(
        "map_ranges", ranges_map(Backdrop.of(layers, view, bearings), outlines), f"{caption}.", is_map=True
    )
    edges = shapely.get_coordinates([own[-1] for own in outlines.values()])
    for number, site in enumerate(separate_sites(edges, view, span(view) / _CELLS_ACROSS), start=1):
        close = ranges_map(Backdrop.of(layers, site, bearings), outlines)
        page.figure(f"map_ranges_site{number}", close, "One site, closer up.", is_map=True)
    rows = [row for row in ranges.rows["ranges"] if row["animal"] is not None]
    widest = [row for row in rows if row["state"] is None and row["level"] == ranges.levels[-1]]
    if len(widest) <= _MOST_CHARTED:
        chart_of_areas, axes = chart(6.2, 1.1 + 0.2 * len(widest), left=1.3, top=0.4)
        plot_areas(widest, axes)
        page.figure(
            "range_areas",
            chart_of_areas,
            "Areas with their 95% intervals. Plain kernels and convex polygons take the fixes to be independent.",
        )
    columns = [
        Column("Animal", "animal", text=True),
        Column("Estimate", "estimate", text=True),
        *_AREA_COLUMNS,
        *[_number("Ground used (km²)", "ground_used_km2")]
        * any(row["estimate"] == "ground used" for row in rows),
        _number("Plain kernel", "kernel_km2"),
        _number("Convex polygon", "convex_km2"),
    ]
    page.table("", "The areas of ranges.csv", columns, rows, folded=len(rows) > 12)
    columns = [
        Column("Animal", "animal", text=True),
        Column("Fixes", "fixes", ","),
        _number("Days", "days"),
        Column("Model", show=lambda row: row["reason"] or row["model"], text=True),
        _number("Crossing time (h)", "position_time_h"),
        _number("Velocity persists (h)", "velocity_time_h"),
        _number("Effective sample size", "dof"),
    ]
    page.table(
        "", "The movement models of range_models.csv", columns, ranges.rows["range_models"], folded=True
    )


def _add_population(page: Page, ranges: Ranges, layers: Sequence[MapLayer], view: Bounds) -> None:
    who = "Each animal counts once, however long it was tracked. " * bool(ranges.population)
    page.section("The population" if ranges.population else "Use", who + SHADES)
    backdrop = Backdrop.of(layers, view, Bearings.of(ranges.tracks, labelled=False), small=True)
    grid: Grid = cover(view, span(view) / _CELLS_ACROSS)
    names, colours = (ALL_STATES, *ranges.names), (ALL_STATES_COLOUR, *colours_of(ranges.names))
    for state, distribution in ranges.overall.items():
        band = on_grid(distribution, grid)
        drawn = use_map(backdrop, grid, band, heights_holding(band, list(USE_OPACITIES)), colours[state])
        page.figure(f"map_use{state or ''}", drawn, f"Use in {names[state]}.", is_map=True)
    rows = [row for row in ranges.rows["ranges"] if row["animal"] is None]
    page.table("", "The population's areas, with intervals over animals", _AREA_COLUMNS, rows)
    if ranges.population and (curve := ranges.population[0].inclusion):
        chart_of_inclusion, axes = chart(right=0.8)
        plot_inclusion(curve, ranges.tracks.units.noun, axes)
        page.figure(
            "representativeness",
            chart_of_inclusion,
            "How much of the other animals' use lies within the range of a random sample. One "
            "that represents the population reaches the dashed line.",
        )


def _add_polygons(page: Page, rows: Sequence[Row]) -> None:
    if not rows:
        return
    page.section(
        "Use inside polygons",
        "This is time along the tracked paths. In the share each animal counts once; hours are added up as tracked. "
        "The 95% intervals, in brackets, say what other samples of as many animals could give.",
    )

    def with_interval(key: str, prefix: str, show: Any) -> Column:
        def cell(row: Row) -> str:
            interval = between(dict(row), prefix, show)
            whole = f" of {row[f'of_{key}']:,}" if key in ("animals", "trips") else ""
            return f"{show(row[key])}{whole}" + f" ({interval})" * bool(interval)

        return Column(key.capitalize(), show=cell)

    columns = [
        Column("Polygons", "polygons", text=True),
        Column("State", "state_name", text=True),
        with_interval("share", "", percent),
        with_interval("hours", "hours_", figure),
        *(with_interval(key, f"{key}_", round) for key in ("animals", "trips") if key in rows[0]),
    ]
    together = [row for row in rows if row["animal"] is None]
    page.table("", "use_in_polygons.csv also has a row for each animal.", columns, together)


def _number(title: str, key: str) -> Column:
    def show(row: Any) -> str:
        return "" if row.get(key) is None else figure(row[key])

    return Column(title, show=show)


_AREA_COLUMNS = [
    Column("State", "state_name", text=True),
    Column("Level", "level", ".0%"),
    _number("Area (km²)", "area_km2"),
    Column("95% interval", show=lambda row: between(dict(row))),
]
