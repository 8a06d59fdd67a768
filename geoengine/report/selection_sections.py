"""The report of `selection`."""

from geoengine.association.selection import ALL_STATES, SelectionFit
from geoengine.maps.grid import Grid
from geoengine.plot.bearings import Bearings
from geoengine.plot.drawing import chart
from geoengine.plot.maps import Backdrop, difference_map, within_view
from geoengine.plot.selection import plot_animals
from geoengine.report.page import Column, Page

_MOST_FIGURES = 12  # of each kind

_COVARIATE = Column("Covariate", "covariate", text=True)
_STATE = Column("State", show=lambda row: row["state_name"] or ALL_STATES, text=True)
_ANIMAL = Column("Animal", "animal", text=True)
_P = Column("p", show=lambda row: "< 0.001" if row["p"] < 0.001 else f"{row['p']:.3f}")
_ESTIMATE = [
    Column("log-RSS", "estimate", ".3g"),
    Column("95% interval", show=lambda row: f"{row['low']:.3g} to {row['high']:.3g}"),
    Column("Per", "per", text=True),
    _P,
]


def add_selection(page: Page, fit: SelectionFit, grid: Grid) -> None:
    _add_maps(page, fit, grid)
    effects = sorted(fit.parts[0].function.effects, key=lambda effect: -effect.gain)
    page.section(
        "Relative selection strength",
        "How many times as likely an animal is to step to one place as to another that is equally easy to reach, and "
        "alike in all else. The other place has the median of what was on offer, or the first class.",
    )
    for number, effect in enumerate(effects[:_MOST_FIGURES], start=1):
        figure, axes = chart(6.2, 3.3, right=1.5 if len(fit.parts) > 1 else 0.15, bottom=0.8, left=0.8)
        fit.plot(axes, effect.name)
        page.figure(f"strength{number}", figure, f"Selection for {effect.name}, with 95% intervals.")
    rows = [row | {"significant": row["p"] < 0.05} for row in fit.rows["selection"]]
    population = [row for row in rows if row["animal"] is None]
    between = [Column("S.d. between animals", "sd_between", ".2g")] * fit.parts[0].function.over_units
    page.table(
        "", "The linear coefficients of selection.csv", [_COVARIATE, _STATE, *_ESTIMATE, *between], population
    )

    page.section(
        "Each animal", "An animal's own interval rests on the stretches of its track, and on its places."
    )
    overall = sorted((row for row in population if row["state"] is None), key=lambda row: row["p"])
    for number, term in enumerate(overall[: _MOST_FIGURES // 2] if fit.parts[0].animals > 1 else (), start=1):
        figure, axes = chart(4.8, 0.9 + 0.45 * len(fit.parts), left=1.4)
        own = [row for row in rows if row["covariate"] == term["covariate"]]
        plot_animals(own, fit.states.names if fit.states else (), axes)
        page.figure(
            f"animals{number}", figure, "The population with its 95% interval, and a dot for each animal."
        )
    animals, steps = [row for row in rows if row["animal"] is not None], Column("Steps", "steps", ",")
    page.table(
        "", "Each animal's coefficients", [_ANIMAL, _COVARIATE, _STATE, *_ESTIMATE, steps], animals, True
    )
    movement = [
        Column("Mean step (m)", "step_mean_m", ".4g"),
        Column("Gamma shape", "step_shape", ".2f"),
        Column("Concentration of turns", "turn_concentration", ".2f"),
    ]
    caption = "How each animal would move if it selected nothing"
    page.table("", caption, [_ANIMAL, _STATE, steps, *movement], fit.rows["selection_movement"], True)


def _add_maps(page: Page, fit: SelectionFit, grid: Grid) -> None:
    page.section(
        "What held-out data confirm",
        "An effect is mapped if it is significant after allowing for the number of effects, and also helps to predict "
        "steps that it was not fitted to. The map says where an animal would rather step, of the places within its "
        "reach. It is not a map of where animals spend their time.",
    )
    bearings = Bearings.of(fit.available.tracks)
    for part in (part for part in fit.parts if part.function.mapped):
        backdrop = Backdrop.of(fit.available.layers, grid.bounds, bearings, small=True)
        seen, (band,) = within_view(grid, [fit.band(part, grid)], grid.bounds)
        names, skill = ", ".join(each.name for each in part.function.mapped), part.function.map_skill
        page.figure(
            f"map_selection{part.state or ''}",
            difference_map(backdrop, seen, band, fit.label(part)),
            f"Selection in {part.name}, from {names}. Above 0, a place is chosen more than the usual one on offer; "
            f"blank is unlike any that was. Held-out concordance {skill.concordance:.2f} ({skill.low:.2f} to "
            f"{skill.high:.2f}), where 0.5 is chance.",
            is_map=True,
        )
    columns = [
        Column("Shape", "shape", text=True),
        _P,
        Column(
            "Held-out gain in log-likelihood per 1,000 steps",
            show=lambda row: f"{1000 * row['held_out_gain']:.2f}",
        ),
        Column("Mapped", show=lambda row: "yes" if row["mapped"] else "no", text=True),
    ]
    rows = [row | {"significant": row["mapped"]} for row in fit.rows["selection_skill"]]
    page.table("", "The effects of selection_skill.csv", [_COVARIATE, _STATE, *columns], rows)
