"""The sections of the report that describe the states and their model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from geoengine.arrays import Floats, run_index, run_offsets
from geoengine.association.budgets import Budget
from geoengine.behaviour.budgets import STATELESS, TimeBudget
from geoengine.behaviour.diagnostics import Distribution, ResidualCheck
from geoengine.behaviour.states import StateFixes, States
from geoengine.plot.drawing import data_address, encoded
from geoengine.report.page import Bar, Column, Page, Row, Strip, Swatch
from geoengine.report.schema import StateRow, Summary
from geoengine.report.state_figures import (
    animals_figure,
    distribution_figure,
    evidence_figure,
    fitted_figure,
    long_run_figure,
    residual_figure,
    state_strips,
    timeline_figure,
)
from geoengine.wording import counted, duration, listed, metres, roughly

_SURE = 0.9
BAR_KEY = "Grey is rest or the colony, and the empty end of a bar is unobserved time."
_STATE = Column("State", show=lambda row: Swatch(row["state"], row["name"]), text=True)


def study_seconds(states: States, summary: Summary) -> Floats:
    """Return the time budget of the whole study, of which `states` may be only a sample."""
    if "tracked_seconds" not in summary:
        return np.asarray(states.budget.seconds.sum(axis=0))
    shares = [row["share_of_time"] for row in summary["states"]] + [
        summary.get(f"share_{kind}".replace(" ", "_"), 0) for kind in STATELESS
    ]
    return summary["tracked_seconds"] * np.array(shares)


def state_rows(states: States, summary: Summary) -> list[dict[str, Any]]:
    """Return what the summary says of each state, and what its fixes and bouts do."""
    fixes, count = states.fixes, states.n_states
    starts = np.flatnonzero(fixes.changed | ~fixes.paths.joined)
    bout_seconds, bout_state = np.add.reduceat(fixes.seconds, starts), fixes.state[starts]
    own = fixes.probabilities[np.arange(len(fixes)), fixes.state - 1]
    members, sure = (np.bincount(fixes.state, weights, count + 1) for weights in (None, own >= _SURE))
    spent = study_seconds(states, summary)
    return [
        {"state": state, "name": name, "share_of_time": spent[state - 1] / spent.sum()}
        | {
            key: value
            for key, value in said.items()
            if not isinstance(value, dict | list) and key != "share_of_time"
        }
        | {f"mean_{variable}": mean for variable, mean in said.get("means", {}).items()}
        | {
            "bouts": np.count_nonzero(bout_state == state),
            "median_bout_s": np.median(bout_seconds[bout_state == state]) if members[state] else None,
            "share_sure": sure[state] / members[state] if members[state] else None,
        }
        for state, (name, said) in enumerate(
            zip(fixes.names, summary.get("states") or [StateRow()] * count, strict=True), start=1
        )
    ]


def bar_of(row: Row) -> Bar | str:
    """Return a row's shares of the states, if it has any time."""
    shares = [row[key] for key in row if key.startswith("share_state")]
    return Bar(shares, row.get("share_rest", 0.0) + row.get("share_at_colony", 0.0)) if row["seconds"] else ""


def add_states(page: Page, fixes: StateFixes, rows: list[dict[str, Any]], summary: Summary) -> None:
    page.section(
        "States",
        "A state is a way of moving that lasts for a while. A bout is an unbroken run of one state."
        + " Straightness is the distance gained over the distance travelled. Entropy is near 0 bits on a straight "
        "path, 1 on a circle, and higher on an erratic one." * (fixes.entropy is not None),
    )
    columns = [
        Column("Time", "share_of_time", ".0%"),
        *[Column("Entropy (bits)", "mean", ".2f"), Column("SD", "sd", ".2f")] * (fixes.entropy is not None),
        Column("Median speed (m/s)", "median_speed", ".3g"),
        Column("Straightness", "median_straightness", ".2f"),
        Column("Bouts", "bouts", ","),
    ]
    columns = [column for column in columns if any(row.get(column.key) is not None for row in rows)]
    bout = Column("Median bout", show=lambda row: roughly(row["median_bout_s"]) if row["bouts"] else "")
    page.table("states", "", [_STATE, *columns, bout], rows)
    if fixes.entropy is not None:
        page.figure(
            "distributions",
            distribution_figure(fixes, fixes.entropy, "Entropy (bits)"),
            "Entropy in each state.",
        )
    else:
        page.figure(
            "distributions", distribution_figure(fixes, fixes.speed, "Speed (m/s)"), "Speed in each state."
        )
    if len(evidence := summary.get("evidence") or []) > 1:
        page.figure(
            "evidence",
            evidence_figure(evidence),
            "The evidence for each number of states. It grows with the size of a study, so a number counts only if "
            "all its states are distinct.",
        )
        columns = [
            Column("States", "states"),
            Column("Log evidence", "log_evidence", ",.1f"),
            *[Column("AIC", "aic", ",.1f"), Column("BIC", "bic", ",.1f")] * ("bic" in evidence[0]),
            Column("Least persistence", "persistence", ".2f"),
            Column("Least certainty", "certainty", ".2f"),
            Column("Verdict", "verdict", text=True),
            Column("Chosen", show=lambda row: "yes" * row["chosen"], text=True),
        ]
        page.table("evidence", "The evidence in numbers", columns, evidence, folded=True)
    if fixes.changed.any():
        _add_transitions(page, fixes)


def _add_transitions(page: Page, fixes: StateFixes) -> None:
    count, after = len(fixes.names), np.flatnonzero(fixes.paths.joined)
    pair = (fixes.state[after - 1].astype(int) - 1) * count + fixes.state[after] - 1
    steps = np.bincount(pair, minlength=count**2).reshape(count, count)
    rows = []
    for index, (name, onward) in enumerate(zip(fixes.names, steps, strict=True)):
        changes = onward.sum() - onward[index]
        row = {
            "state": index + 1,
            "name": name,
            "stays": onward[index] / onward.sum() if onward.any() else None,
        }
        shares = {
            f"to_state{k + 1}": onward[k] / changes if changes and k != index else None for k in range(count)
        }
        rows.append(row | {"changes": changes} | shares)
    columns = [_STATE, Column("Stays to the next fix", "stays", ".1%"), Column("Changes", "changes", ",")]
    columns += [Column(f"to {name}", f"to_state{k}", ".0%") for k, name in enumerate(fixes.names, start=1)]
    page.table(
        "transitions", "Transitions: how often each state ends, and which state follows it.", columns, rows
    )


def add_tracks(page: Page, states: States) -> None:
    fixes = states.fixes
    page.section("Tracks")
    page.figure(
        "timelines",
        timeline_figure(fixes),
        "The state of each track over time. White stretches have no state. Very long tracks are cut off here, and "
        "shown whole in the table.",
    )
    offsets, who = run_offsets(fixes.track), fixes.identities
    budget = TimeBudget(states.budget.seconds[fixes.track[offsets[:-1]]])
    totals = Budget.of(fixes, run_index(offsets), len(offsets) - 1).columns()
    totals |= {"seconds": budget.tracked, **budget.columns()}
    strips = [
        data_address(encoded(Image.fromarray(row[None]), "png"), "png") for row in state_strips(fixes, 400)
    ]
    rows = [
        {"track": who.track_names[track], "animal": who.animal_names[who.animal_of_track[track]]}
        | {name: values[at] for name, values in totals.items()}
        | {"_row": at}
        for at, track in enumerate(fixes.track[offsets[:-1]])
    ]
    columns = [
        Column("Track", "track", text=True),
        Column("Animal", "animal", text=True),
        Column("Tracked", show=lambda row: roughly(row["seconds"])),
        Column("Timeline, start to end", show=lambda row: Strip(strips[row["_row"]]), text=True),
        Column("Time in each state", show=bar_of, text=True),
    ]
    page.table(
        "tracks",
        f"The timeline and time budget of each track. {BAR_KEY}",
        columns,
        rows,
        folded=len(rows) > 12,
    )


def add_diagnostics(page: Page, fixes: StateFixes, rows: list[dict[str, Any]], summary: Summary) -> None:
    page.section("Diagnostics")
    lines = []
    if "status" in summary:
        outcome = "converged" if summary["status"] == "converged" else "had not converged"
        lines.append(f"The fit {outcome} after {counted(summary['iterations'], 'iteration')}.")
    if len(rows) > 1:
        sure = np.mean(fixes.probabilities[np.arange(len(fixes)), fixes.state - 1] >= _SURE)
        lines.append(
            f"At {sure:.0%} of the fixes, the model gives the assigned state a probability of {_SURE} or more."
        )
    if (correlation := summary.get("entropy_speed_correlation")) is not None:
        lines.append(
            f"The rank correlation of entropy with speed is {correlation:.2f}. Near -1 it would mean that "
            "the states say little that speed does not."
        )
    if fixes.window > 1:
        lines.append(
            f"One window spans {duration(fixes.window * fixes.interval)}, about {metres(fixes.resolution, 2)} "
            "of path. Shorter bouts and smaller features are blurred."
        )
        span = fixes.window * fixes.interval
        if brief := [row["name"] for row in rows if row["bouts"] and row["median_bout_s"] < span / 2]:
            lines.append(
                f"Most bouts of {listed(brief)} last less than half a window. Such states are better read as levels "
                "of entropy than as separate behaviours."
            )
    page.add("list", lines=lines)


def _add_validation(page: Page, names: Sequence[str], known: Row) -> None:
    rows = [
        {"label": label, "fixes": sum(counts)}
        | {str(k): count / sum(counts) for k, count in enumerate(counts)}
        for label, counts in zip(known["labels"], known["confusion"], strict=True)
        if any(counts)
    ]
    columns = [Column("Label", "label", text=True), Column("Fixes", "fixes", ",")]
    columns += [Column(f"Taken for {name}", str(k), ".0%") for k, name in enumerate(names)]
    caption = (
        f"The states of the fixes labelled in {known['column']}, by a model that was not given their labels: "
        f"{known['accuracy']:.0%} are right. In the results they keep their labels."
    )
    page.table("", caption, columns, rows)


def add_model(page: Page, names: Sequence[str], summary: Summary) -> None:
    if "parameters" not in summary:
        return
    page.section("The model", summary.get("intervals", ""))
    if distributions := summary["distributions"]:
        caption = (
            "What was observed, in grey, and what each state of the model accounts for. Zeros are left out."
        )
        page.figure("fitted", fitted_figure([Distribution(**each) for each in distributions], names), caption)
    if known := summary.get("known"):
        _add_validation(page, names, known)
    if curves := summary.get("long_run_curves"):
        caption = "The share of time in each state if a covariate stayed at one value, and the others at their means."
        caption += " Thin lines are single animals." * any("animals" in curve for curve in curves)
        page.figure("long_run_states", long_run_figure(curves, names), caption)
        tests = [
            Column("Covariate", "covariate", text=True),
            Column("p", "p_value", ".2g"),
            Column("Independent contrasts", "contrasts", ".0f"),
        ]
        tested = [curve for curve in curves if curve["p_value"] is not None]
        tested += [
            test | {"covariate": f"{curve['covariate']}, differing by {test['class']}"}
            for curve in curves
            if (test := curve.get("interaction"))
        ]
        caption = (
            "Tests that a covariate affects no transition. Fewer than about five contrasts can show nothing."
        )
        page.table("", caption, tests, tested)
    if shares := summary.get("animal_shares"):
        caption = (
            "How the animals differ: the share of time that each would spend in each state under the same conditions, "
            "with 95% intervals. An animal with few fixes is drawn towards the others."
        )
        page.figure("animals", animals_figure(shares, names), caption)
    if checks := summary["residuals"]:
        caption = "Pseudo-residuals. Under a true model the dots follow the line, and most bars stay within the band."
        page.figure("residuals", residual_figure([ResidualCheck(**each) for each in checks]), caption)

    def states(row: Row) -> str:
        return " to ".join(names[state - 1] for state in (row["state"], row["to_state"]) if state)

    columns = [
        Column("Parameter", show=lambda row: row["parameter"].replace("_", " "), text=True),
        Column("Of", "variable", text=True),
        Column("State", show=states, text=True),
        *(Column(key.capitalize(), key, ".4g") for key in ("estimate", "lower", "upper")),
    ]
    caption = "Parameters with 95% intervals, in metres, radians and seconds"
    page.table("", caption, columns, summary["parameters"], folded=True)
