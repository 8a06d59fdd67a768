"""Puts the report together from whatever an operation has: findings first, then the evidence, then the methods."""

from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple, cast

from geoengine import __version__
from geoengine.behaviour.budgets import STATELESS
from geoengine.behaviour.maps import Study
from geoengine.landscape import MapLayer
from geoengine.plot.drawing import house_style
from geoengine.report.findings import landscape_findings, sampling_findings, trips_finding
from geoengine.report.map_sections import add_groups, add_maps, add_prediction, add_use
from geoengine.report.methods import describe_methods
from geoengine.report.overlay_sections import add_drivers, add_overlay, add_zonal
from geoengine.report.page import Column, Page, Row, Section
from geoengine.report.routine_sections import add_rest_sites, add_rhythm, add_trips
from geoengine.report.sampling import mark_sample
from geoengine.report.schema import Summary
from geoengine.report.state_sections import (
    add_diagnostics,
    add_model,
    add_states,
    add_tracks,
    state_rows,
    study_seconds,
)
from geoengine.result import Result
from geoengine.store.styles import colours_of
from geoengine.wording import counted, duration, listed, metres, roughly

if TYPE_CHECKING:
    from geoengine.association.predictions import PredictionMap

_WITHOUT_A_STATE = (
    "still, or silent and then heard from the same place",
    "within the colony's radius, and left out of the model",
    "silent, and then heard from elsewhere",
)
_FATES = {
    "used": "Used",
    "resting": "At rest",
    "at_colony": "At the colony",
    "no_position": "Without a position",
    "no_time": "Without a readable time",
    "marked_outlier": "Marked as outliers in the input",
    "duplicate": "Duplicates",
    "spike": "Speed spikes",
    "after_arrival": "After arrival",
    "not_deployed": "Not on a live, free animal",
    "isolated": "In a stretch too short to be given a state",
    "thinned": "Within a step, whose state they take",
}


class StudySections(NamedTuple):
    """The sections that need nothing but the study, and so can be drawn while the landscape is tested."""

    states: Sequence[Row] = ()
    maps: Sequence[Section] = ()
    details: Sequence[Section] = ()


def draw_study(
    page: Page, result: Result, study: Study, layers: Sequence[MapLayer], corridor_tracks: int | None
) -> StudySections:
    """With `corridor_tracks`, the map of states shows the corridors that so many tracks share."""
    summary = cast(Summary, result.summary)
    states = state_rows(study.states, summary)
    with house_style():
        add_maps(page, study, layers, corridor_tracks)
        add_use(page, study, layers)
        add_groups(page, study, layers, summary)
        maps = page.set_aside()
        if "activity" in summary:
            add_rhythm(page, study.states.names, summary["activity"])
        if "trips" in summary and study.states.trips is not None:
            add_trips(page, study.states.trips, layers, summary["trips"]["count"], study.trip_table)
        if "rest_sites" in summary:
            add_rest_sites(page, study.states, summary["rest_sites"], layers)
        add_states(page, study.fixes, states, summary)
        add_tracks(page, study.states)
        add_model(page, study.states.names, summary)
        add_diagnostics(page, study.fixes, states, summary)
    return StudySections(states, maps, page.set_aside())


def compose(
    page: Page,
    result: Result,
    study: Study | None,
    layers: Sequence[MapLayer],
    drivers: Row | None = None,
    prediction: PredictionMap | None = None,
    title: str = "",
    sections: Callable[[Page], None] | None = None,
    drawn: StudySections | None = None,
) -> str:
    """Return the page. `drivers` is what drivers.json holds."""
    summary = cast(Summary, result.summary)
    if drawn is None:
        fewest = summary["overlay"]["corridors"]["fewest_tracks"] if "overlay" in summary else None
        drawn = draw_study(page, result, study, layers, fewest) if study else StudySections()
    with house_style():
        _add_findings(page, result, summary, study, drawn.states)
        if sections:
            sections(page)
        page.sections += drawn.maps
        if study and "overlay" in summary:
            add_overlay(page, summary["overlay"], study.fixes.names)
        if "zonal" in summary:
            add_zonal(page, summary["zonal"])
        if drivers:
            add_drivers(page, summary["drivers"], drivers["lines"], drivers["curves"])
        elif "drivers" in summary:  # of an earlier run
            add_drivers(page, summary["drivers"])
        if prediction:
            add_prediction(page, prediction, layers)
    page.sections += drawn.details
    if "rows" in summary:
        _add_cleaning(page, summary)
    _add_methods(page, summary)
    if study:
        mark_sample(page, summary, study.states.tracks)
    title = title or (
        "Behavioural states"
        if study
        else "States in polygons"
        if "zonal" in summary
        else "Drivers of movement"
    )
    title += " over the landscape" * bool(study and layers)
    return page.render(
        title=title,
        subtitle=_subtitle(summary),
        colours=colours_of(study.states.names) if study else (),
        version=__version__,
    )


def _subtitle(summary: Summary) -> str:
    """Files go by their names alone: the page is for sending, and the folders are the sender's business."""
    sources = summary.get("inputs") or [summary.get("options", {}).get("analysis", "")]
    names = listed([PurePath(source).name for source in sources], 3)
    if "input_rows" not in summary:
        return names
    counts = f"{counted(summary['tracks'], 'track')} of {counted(summary['animals'], 'animal')}"
    return " · ".join(filter(None, [names, counts, f"steps of {duration(summary['interval'])}"]))


def _add_findings(
    page: Page, result: Result, summary: Summary, study: Study | None, states: Sequence[Row]
) -> None:
    page.section("Findings")
    lines = list(landscape_findings(summary))
    if study:
        options = summary.get("options", {})
        chosen = options.get("states") == "auto" and not options.get("model")
        spent = study_seconds(study.states, summary)
        movement = f"the {roughly(spent.sum())} of tracking, summed over tracks"
        if not chosen:
            lead = f"A model of {counted(len(states), 'state')} was used to divide {movement}."
        elif len(states) == 1:
            lead = f"There is no evidence for more than one behavioural state in {movement}."
        elif summary.get("is_continuum"):
            lead = f"Behaviour looks like a continuum, cut here into {len(states)} levels, in {movement}."
        elif summary["evidence"][-1]["chosen"]:
            lead = f"The most states that were tried, {len(states)}, best fit {movement}. Not all need be behaviours."
        else:
            lead = f"{len(states)} behavioural states can be told apart in {movement}."
        page.add("lead", text=lead)
        stateless = [
            {"name": name, "share": f"{seconds / spent.sum():.0%}", "about": about}
            for name, seconds, about in zip(
                STATELESS, spent[-len(STATELESS) :], _WITHOUT_A_STATE, strict=True
            )
            if seconds >= 0.005 * spent.sum()
        ]
        page.add(
            "states", states=[_card(row, study.states.tracks.interval) for row in states], stateless=stateless
        )
        lines += [trips_finding(summary["trips"])] if "trips" in summary else []
        lines += sampling_findings(summary)
    elif not lines:
        lines = list(result.lines)
    page.add("findings", lines=lines)
    if result.warnings:
        page.add("cautions", lines=list(dict.fromkeys(result.warnings)))


def _keeps_rest(summary: Summary) -> bool:
    """Whether the states are told by more than windows, which a resting animal lacks."""
    return any(variable["name"] not in ("entropy", "root_speed") for variable in summary.get("observed", ()))


def _card(row: Row, interval: float) -> dict[str, str]:
    about = []
    if "mean_step" in row:
        step = f"{metres(row['mean_step'], 2)} in {duration(interval)}"
        about.append("mean step " + step.replace(" ", "\N{NO-BREAK SPACE}"))
    elif row.get("median_speed") is not None:
        about += [f"{row['median_speed']:.3g}\N{NO-BREAK SPACE}m/s"]
        if row["median_straightness"] is not None:
            about.append(f"straightness\N{NO-BREAK SPACE}{row['median_straightness']:.2f}")
    if row["bouts"]:
        about.append("median bout " + roughly(row["median_bout_s"]).replace(" ", "\N{NO-BREAK SPACE}"))
    return {
        "name": row["name"],
        "share": f"{row['share_of_time']:.0%}",
        "about": ", ".join(filter(None, about)),
    }


def _add_cleaning(page: Page, summary: Summary) -> None:
    page.section(
        "Cleaning", f"Every one of the {counted(summary['input_rows'], 'input row')} is accounted for here."
    )
    rows = [
        {"status": status, "rows": count, "share": count / summary["input_rows"]}
        for status, count in summary["rows"].items()
        if count
    ]
    fates = _FATES | ({"used": "Used, moving", "resting": "Used, at rest"} if _keeps_rest(summary) else {})
    fate = Column("What became of them", show=lambda row: fates.get(row["status"], row["status"]), text=True)
    page.table("cleaning", "", [fate, Column("Rows", "rows", ","), Column("Share", "share", ".1%")], rows)
    cleaning, lines = summary.get("cleaning", {}), []
    if not cleaning:
        lines.append("The tracks were cleaned by an earlier step.")
    if count := cleaning.get("restored_times"):
        lines.append(f"The times of {counted(count, 'fix')} were restored from a rounded clock.")
    if (recorded := cleaning.get("recorded_interval")) not in (None, summary["interval"]):
        lines.append(
            f"Fixes recorded every {duration(recorded)} were thinned to {duration(summary['interval'])}."
        )
    if count := cleaning.get("arrivals"):
        radius = metres(cleaning["arrival_radius"] or 0)
        lines.append(f"{counted(count, 'track')} reached a shared destination, to within {radius}.")
    page.add("list", lines=lines)
    skipped = [{"track": name, "reason": why} for name, why in summary.get("skipped_tracks", {}).items()]
    columns = [Column("Track", "track", text=True), Column("Why", "reason", text=True)]
    page.table(
        "skipped_tracks", f"{counted(len(skipped), 'track')} without any state", columns, skipped, folded=True
    )


def _add_methods(page: Page, summary: Summary) -> None:
    if "zonal" in summary:
        return
    paragraph, references = describe_methods(summary)
    page.section("Methods", "This paragraph states the settings of this run, and may be copied into a paper.")
    page.add("methods", text=paragraph)
    page.add("references", lines=references)
