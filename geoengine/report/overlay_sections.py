"""The sections of the report on the landscape: the overlay, zonal statistics and the driver model."""

from collections.abc import Sequence

from geoengine.effects import DriverFindings, OverlayFindings, ResponseCurve, kind_name
from geoengine.plot.landscape import (
    MOST_KINDS,
    curves_figure,
    effects_figure,
    entropy_by_distance_figure,
    importance_figure,
    states_by_distance_figure,
)
from geoengine.report.findings import chance, effect_of, place_of
from geoengine.report.page import Column, Page, Row
from geoengine.report.state_sections import bar_of
from geoengine.wording import counted, metres, roughly

_MEASURES = {"entropy": "entropy (bits)", "changes": "changes an hour", "alignment": "alignment"}
_TEST_COLUMNS = (
    Column("Where", show=place_of, text=True),
    Column("What", show=lambda row: _MEASURES.get(row["test"]) or row["state_name"], text=True),
    Column("Effect", show=effect_of),
    Column("95% interval", show=lambda row: f"{effect_of(row, 'low')} to {effect_of(row, 'high')}"),
    Column("p", show=lambda row: chance(row["p"])),
    Column("Corrected p", show=lambda row: chance(row["p_adjusted"])),
    Column("Animals there that agree", show=lambda row: f"{row['animals_agreeing']} of {row['animals']}"),
)


def add_overlay(page: Page, overlay: OverlayFindings, names: Sequence[str]) -> None:
    tests, zones = overlay["tests"], [row for row in overlay["time_by_zone"] if row["seconds"]]
    if not zones:
        return
    page.section("Landscape")
    kinds = len({(row["layer"], row["class"]) for row in zones})
    cut = f" Only {MOST_KINDS} of the {kinds} layers and classes are drawn." * (kinds > MOST_KINDS)
    if tests:
        rings = (
            "Fixes were compared only with others as far from where the tracks start or end, and the "
            f"{overlay['left_out_share']:.0%} of the time within {metres(overlay['left_out_m'])} was left out. "
        ) * (overlay["left_out_share"] > 0)
        page.add(
            "paragraph",
            text="Animals share routes, so a feature can seem to matter just by lying on one. So each association was "
            f"compared with {overlay['permutations']:,} copies of the landscape, shifted and turned at random "
            f"under the same tracks. {rings}"
            f"The resolution is about {metres(tests[0]['resolution_m'])}: features closer together than "
            "that, or than the error of the positions, cannot be told apart. An association does not show a cause.",
        )
        page.figure(
            "overlay_effects",
            effects_figure(overlay, names),
            "The difference at each kind of feature, with its 95% interval. Filled dots stand out after correcting for "
            f"{counted(len(tests), 'test')}; intervals are not corrected. Alignment is 0 if headings ignore a line, "
            f"and up to 1 if they follow it.{cut}",
        )
        found = [row for row in tests if row["significant"]]
        page.table(
            "",
            "The associations that stand out. Effects on states are percentage points of time.",
            _TEST_COLUMNS,
            found,
        )
        page.table(
            "", f"All {counted(len(tests), 'test')}, as in overlay.csv", _TEST_COLUMNS, tests, folded=True
        )
    least = overlay["least_fixes"]
    plainly = (
        f"by distance from each kind of feature, where there are {least} fixes or more. This is no test.{cut}"
    )
    if len(names) > 1:
        figure = states_by_distance_figure(overlay, names)
        page.figure("states_by_distance", figure, f"The share of time in each state {plainly}")
    entropic = any(row["mean_entropy"] is not None for row in zones)
    if entropic:
        page.figure("entropy_by_distance", entropy_by_distance_figure(overlay), f"Mean entropy {plainly}")
    columns = [
        Column("Feature", show=lambda row: kind_name(row["layer"], row["class"]), text=True),
        Column("Zone", "zone", text=True),
        Column("Time", show=lambda row: roughly(row["seconds"])),
        Column(
            "Time in each state",
            show=lambda row: bar_of(row) if "share_state1" in row else "too few fixes",
            text=True,
        ),
        *(Column(name, f"share_state{number}", ".0%") for number, name in enumerate(names, start=1)),
        *[Column("Entropy", "mean_entropy", ".2f")] * entropic,
    ]
    near = overlay["near_m"]
    caption = (
        f"Time on features (inside, or within {metres(near / 5)}), near them (within {metres(near)}) and away"
    )
    plain = ("layer", "class", "zone", "seconds")
    zones = [row if row["fixes"] >= least else {key: row[key] for key in plain} for row in zones]
    page.table("", caption, columns, zones, folded=len(zones) > 12)


def add_zonal(page: Page, rows: Sequence[Row]) -> None:
    page.section(
        "Polygons",
        "These are plain means over cells, and no test. Those for each polygon are in zonal.csv and overlay.gpkg.",
    )
    columns = [Column("Layer", "layer", text=True), Column("Band", "band", text=True)]
    columns += [Column("Inside", "inside", ".3g"), Column("Outside", "outside", ".3g")]
    page.table("zonal_means", "The mean of each band inside and outside the polygons.", columns, rows)


def add_drivers(
    page: Page, found: DriverFindings, lines: Sequence[str] = (), curves: Sequence[ResponseCurve] = ()
) -> None:
    page.section(
        "Drivers",
        f"One model weighs all the covariates together, and keeps only those that the evidence supports. It is judged "
        f"on {found['skill']['held_out']} that it was not fitted to.",
    )
    if lines:
        page.add("list", lines=lines)
    if not found["predicts"]:
        return
    page.figure(
        "driver_importance", importance_figure(found), "How much the predictions rely on each covariate."
    )
    if curves:
        page.figure(
            "driver_curves",
            curves_figure(found, curves),
            f"How {found['target']['name']} responds to each driver.",
        )
