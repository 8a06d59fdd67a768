"""The sections of the report on the daily rhythm, trips and rest sites."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from geoengine.behaviour.activity import CLOCKS
from geoengine.behaviour.states import States
from geoengine.behaviour.trips import Trips
from geoengine.landscape import MapLayer
from geoengine.plot.bearings import Bearings
from geoengine.plot.maps import Backdrop
from geoengine.plot.routines import rhythm_figure, sites_map, trips_figure, trips_map
from geoengine.report.map_sections import view_of
from geoengine.report.page import Column, Page, Row
from geoengine.store.tables import plain_rows
from geoengine.wording import counted

_FEWEST_TO_DRAW = 5  # trips


def add_rhythm(page: Page, names: Sequence[str], activity: Mapping[str, Any]) -> None:
    column, rows, noun = activity["clock"], activity["rows"], activity["unit"]
    page.section(
        "Daily rhythm",
        f"Solar time, day and night are unknown, as {activity['no_sun']}."
        if activity["no_sun"]
        else "In local solar time the sun is highest at 12 h. Twilight lasts until the sun is 6° below the horizon.",
    )
    units = counted(rows[0]["units"], f"independent {noun}") + " or lone animals" * (
        noun == "herd" and rows[0]["units"] > 1
    )
    has_intervals = rows[0]["low"] is not None
    intervals = (
        f"with 95% intervals over {units}"
        if has_intervals
        else f"without intervals, which {units} cannot give"
    )
    figure = rhythm_figure([row for row in rows if column in row], column, CLOCKS[column], names)
    page.figure("daily_rhythm", figure, f"How each hour of the day was spent, {intervals}.")

    def share(kind: Any, period: Row) -> str:
        if "share" not in (row := period[kind]):
            return row["note"] * (kind == 1)
        return f"{row['share']:.0%}" + (
            "" if row["low"] is None else f" ({100 * row['low']:.0f}\N{EN DASH}{100 * row['high']:.0f})"
        )

    periods: dict[tuple[str, str], dict[Any, Any]] = {}
    for row in (row for row in rows if column not in row):
        when = row["group"], row.get("daylight", "all")
        periods.setdefault(when, {"group": when[0] or "all", "when": when[1]})[
            row["state"] or row["state_name"]
        ] = row
    kinds = [kind for kind in periods["", "all"] if kind not in ("group", "when")]
    kinds = [kind for kind in kinds if isinstance(kind, int) or periods["", "all"][kind]["share"] >= 0.005]
    columns = [Column("Group", "group", text=True)] * any(group for group, _ in periods)
    columns += [Column("When", "when", text=True)]
    columns += [
        Column(kind if isinstance(kind, str) else names[kind - 1], show=partial(share, kind))
        for kind in kinds
    ]
    caption = f"Shares of the tracked time, {intervals}. activity.csv has them by the hour too."
    page.table("", caption, columns, list(periods.values()), folded=len(periods) > 16)


def add_trips(
    page: Page, trips: Trips, layers: Sequence[MapLayer] = (), in_all: int = 0, written: Any = None
) -> None:
    """`in_all` counts the trips of a study of which these are a sample. `written` is their table, if saved."""
    page.section(
        "Trips",
        "A trip runs from the first fix away from the colony to the first one back. Its range is the greatest distance "
        "from the colony, and its bearing leads to that point. It is complete if it was seen to start and to end."
        + f" Shown are the {len(trips):,} of a sample of tracks; trips.csv has all {in_all:,}."
        * (in_all > len(trips)),
    )
    if len(trips) == 0:
        page.add("paragraph", text="No absence from the colony was long and far enough to be a trip.")
        return
    lines, tracks = trips.lines_by_animal, trips.tracks
    table = trips.layer.table if written is None else written
    view = view_of(np.concatenate([line for own in lines.values() for line in own]))
    backdrop = Backdrop.of(layers, view, Bearings.of(tracks, labelled=False))
    page.figure(
        "map_trips", trips_map(backdrop, lines), "Every trip, in a colour for each animal.", is_map=True
    )
    rows = plain_rows(table)
    complete = table.filter(table["complete"])
    if len(complete) >= _FEWEST_TO_DRAW:
        figure = trips_figure(*(complete[name].to_numpy() for name in ("duration_h", "range_km", "bearing")))
        page.figure(
            "trips",
            figure,
            f"The durations, ranges and bearings of {counted(len(complete), 'complete trip')}.",
        )
    columns = [
        Column("Animal", "animal", text=True),
        Column("Trip", "trip"),
        Column(f"Departure ({tracks.clock.label})", "departure", text=True),
        Column("Hours", "duration_h", ",.1f"),
        Column("Range (km)", "range_km", ",.1f"),
        Column("Length (km)", "length_km", ",.1f"),
        Column("Bearing", "bearing", ".0f"),
        Column("Complete", show=lambda row: "yes" if row["complete"] else "no", text=True),
    ]
    page.table("", "Each trip. trips.csv also has its time budget.", columns, rows, folded=len(rows) > 12)


def add_rest_sites(page: Page, states: States, found: Mapping[str, Any], layers: Sequence[MapLayer]) -> None:
    tracks, sites = states.tracks, found["longest"]
    page.section(
        "Rest sites",
        "A rest site is a place that an animal came back to, for half an hour or more in all, or where it stayed for "
        f"a day. The sites hold {found['share_of_stops']:.0%} of the time at stops; beds that were used once are in "
        "the layer stops. Tags that fall silent count as resting if they are next heard from the same place.",
    )
    first, second = ("lon", "lat") if "lon" in sites[0] else ("x", "y")
    xy = tracks.projection.from_lonlat(*np.array([[site[first], site[second]] for site in sites]).T)
    view = view_of(np.vstack([np.reshape(view_of(tracks.xy), (2, 2)), xy]), strays=0)  # no site is a stray
    backdrop = Backdrop.of(layers, view, Bearings.of(tracks, labelled=False))
    which = "The" if len(sites) == found["count"] else f"Of {found['count']:,}, the {len(sites)} most used"
    caption = (
        f"{which} rest sites. A circle's area is the time spent there, up to {sites[0]['hours']:,.1f} h."
    )
    page.figure("map_rest_sites", sites_map(backdrop, tracks.xy, xy, sites), caption, is_map=True)
    columns = [
        Column("Animal", "animal", text=True),
        Column("Site", "site"),
        *(
            Column(name.capitalize(), name, ".5f" if name.startswith("l") else ",.0f")
            for name in (first, second)
        ),
        Column("Visits", "visits"),
        Column("Hours", "hours", ",.1f"),
        Column(f"First use ({tracks.clock.label})", "first_use", text=True),
        Column("Last use", "last_use", text=True),
    ]
    page.table(
        "", "The most used rest sites. rest_sites.csv has all.", columns, sites[:20], folded=len(sites) > 12
    )
