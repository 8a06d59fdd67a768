"""What was found, in plain words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, Literal

from geoengine.effects import OverlayFindings, OverlayTest, kind_name
from geoengine.report.schema import Summary
from geoengine.wording import area, counted, listed, metres

Row = Mapping[str, Any]

_FEW_CONTRASTS = 5
_MUCH_UNOBSERVED = 0.25


def chance(p: float) -> str:
    """Return a p-value to three decimals, or more if it is smaller.

    >>> chance(0.00202), chance(0.0001)
    ('0.002', '0.0001')
    """
    return f"{p:.3f}" if p >= 0.001 else f"{p:.5f}".rstrip("0")


def sampling_findings(summary: Summary) -> Iterator[str]:
    """Say which animals are not independent, and which were often lost from view."""
    if herds := [listed(names) for names in summary.get("herds", ())]:
        named = "; ".join(herds[:4]) + "; and others" * (len(herds) > 4)
        yield f"Animals that moved together count as one sample: {named}."
    if lost := [
        f"{row['animal']} ({row['share']:.0%})"
        for row in summary.get("time_budgets", ())
        if row["state_name"] == "unobserved" and row["share"] > _MUCH_UNOBSERVED
    ]:
        yield f"Much of the time is unobserved, in gaps between fixes, for {listed(lost)}."


def trips_finding(trips: Row) -> str:
    """Count the trips, and give the medians of those that are complete."""
    counts = f"{counted(trips['count'], 'trip')} of {counted(trips['animals'], 'animal')}"
    line = f"{counts}, {trips['complete']:,} complete."
    if medians := trips["median"]:
        line += (
            f" The median complete trip lasts {medians['duration_h']:.3g} h, reaches "
            f"{metres(1000 * medians['range_km'])} from the colony, and is {metres(1000 * medians['length_km'])} long."
        )
    return line


def target_of(summary: Summary) -> str:
    """Return what the driver model explains. A state's probability goes by the name of the state."""
    target = str(summary["drivers"]["target"]["name"])
    if not (number := re.fullmatch(r"p_state(\d+)", target)):
        return target
    names = {row["state"]: row["name"] for row in summary.get("states", ())}
    return f"the probability of {names.get(int(number[1]), f'state {number[1]}')} ({target})"


def place_of(test: OverlayTest) -> str:
    """Return the ground that a test compares with the rest."""
    name, near = kind_name(test["layer"], test["class"]), metres(test["near_m"])
    places = {"inside": f"inside {name}", "near": f"within {near} of {name}"}
    return places.get(test["where"], f"within {near} of the edges of {name}")


def effect_of(test: OverlayTest, part: Literal["effect", "low", "high"] = "effect") -> str:
    """Return an effect, or an end of its interval, with its sign. Shares of time become percentage points."""
    value = test[part] * (100 if test["test"] == "state" else 1)
    digits = 2 if test["test"] in ("entropy", "alignment") else 1 if abs(value) >= 0.1 else 3
    return f"{value:+.{digits}f}".replace("-", "\N{MINUS SIGN}")


def association_sentences(tests: Sequence[OverlayTest]) -> list[str]:
    """Return a sentence for each finding that stands out after correction. A feature's states share one."""
    sentences = []
    found = (test for test in tests if test["significant"])
    for (place, topic), group in groupby(
        found, lambda test: (place_of(test), test["test"].replace("entropy", "state"))
    ):
        rows = sorted(group, key=lambda test: (test["test"], -test["effect"]))
        more, effect = rows[0]["effect"] > 0, effect_of(rows[0])
        if topic == "alignment":
            claim = (
                f"tracks run {'along' if more else 'across'} them more than by chance (alignment {effect})"
            )
        elif topic == "changes":
            claim = (
                f"animals change state {'more' if more else 'less'} often than elsewhere ({effect} an hour)"
            )
        else:
            claim = _state_claim(rows)
        p = max(test["p_adjusted"] for test in rows)
        sentences.append(
            f"{place[0].upper()}{place[1:]}, {claim}; corrected p {'≤' if rows[1:] else '='} {chance(p)}."
        )
    return sentences


def _state_claim(tests: Sequence[OverlayTest]) -> str:
    times = [
        f"{'more' if test['effect'] > 0 else 'less'} time in {test['state_name']} ({effect_of(test)} percentage points)"
        for test in tests
        if test["test"] == "state"
    ]
    claims = [f"animals spend {' and '.join(times)}"] * bool(times) + [
        f"entropy is {'higher' if test['effect'] > 0 else 'lower'} ({effect_of(test)} bits)"
        for test in tests
        if test["test"] == "entropy"
    ]
    return ", and ".join(claims)


def landscape_findings(summary: Summary) -> Iterator[str]:
    """Yield what the overlay and the models of covariates found, or that they found nothing."""
    if overlay := summary.get("overlay"):
        yield from _overlay_findings(overlay)
    yield from switching_sentences(summary.get("long_run_curves", ()))
    if drivers := summary.get("drivers"):
        name, skill = target_of(summary), drivers["skill"]
        if drivers["predicts"] and skill["r2"] > 0:
            ranked = [
                row["covariate"] for row in drivers["importance"] if row.get("confirmed", row["in_model"])
            ]
            yield (
                f"What best predicts {name}, the strongest first: {listed(ranked, 5)}. The model accounts for "
                f"{skill['r2']:.0%} of its variation in {skill['held_out']} that it was not fitted to."
            )
        else:
            yield f"There is no evidence that any of the covariates predicts {name}."


def switching_sentences(curves: Sequence[Row]) -> Iterator[str]:
    """Yield a sentence for each test of a covariate's effect on the changes of state."""
    for curve in curves:
        name = curve["covariate"]
        if curve["p_value"] is not None:
            yield _verdict(curve, f"Switching depends on {name}", f"No clear effect on switching of {name}")
        if test := curve.get("interaction"):
            by = test["class"]
            yield _verdict(
                test,
                f"The effect of {name} differs by {by}",
                f"No clear difference by {by} in the effect of {name}",
            )


def _verdict(test: Row, found: str, not_found: str) -> str:
    p, count = test["p_value"], test.get("contrasts", _FEW_CONTRASTS)
    text = f"{found if p < 0.05 else not_found} (p {'< 0.001' if p < 0.001 else '= ' + format(p, '.2g')})."
    if p >= 0.05 and count < _FEW_CONTRASTS:
        text += (
            f" It varies between too few separate times, places or animals (about {count:.0f}) for even a strong "
            "effect to be told from chance."
        )
    return text


def _overlay_findings(overlay: OverlayFindings) -> Iterator[str]:
    tests = overlay["tests"]
    yield from association_sentences(tests)
    linked = {test["layer"] for test in tests if test["significant"]}
    if others := list(dict.fromkeys(test["layer"] for test in tests if test["layer"] not in linked)):
        yield (
            f"Nothing stands out from chance for {listed(others, 12)}. That does not rule out an effect: "
            "the intervals show how large it could be."
        )
    if (corridors := overlay["corridors"])["count"]:
        yield (
            f"Direct travel gathers in {counted(corridors['count'], 'corridor')}, {area(corridors['area_km2'])} in "
            f"all, each shared by at least {counted(corridors['fewest_tracks'], 'track')}."
        )
