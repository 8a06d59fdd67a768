"""What the ranges of a study come to, in facts and sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from geoengine.result import Result
from geoengine.space_use.estimation import FEWEST_IN_STATE
from geoengine.space_use.ranges import AREA_COLUMN, Ranges, Row
from geoengine.utilisation import FEWEST_UNITS
from geoengine.wording import counted, listed

_REPRESENTATIVE = 0.7  # Lascelles et al. (2016)
_FEW_CROSSINGS = 5
_MOST_POLYGON_LINES = 6


def figure(value: float) -> str:
    """Return a number to three significant digits, without an exponent.

    >>> figure(1234.5), figure(0.00012345), figure(12)
    ('1,230', '0.000123', '12')
    """
    if not np.isfinite(value):
        return ""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else np.format_float_positional(rounded, trim="-")


def percent(share: float) -> str:
    return (
        f"{figure(float(f'{100 * share:.2g}') if share < 0.1 else round(100 * share))}%"
        if share > 5e-5
        else "0%"
    )


def between(row: Row, prefix: str = "", show: Any = figure) -> str:
    """Return a row's interval, or nothing."""
    low, high = (row.get(prefix + end) for end in ("low", "high"))
    return "" if low is None or not np.isfinite(low) else f"{show(low)} to {show(high)}"


def _with_interval(value: str, interval: str) -> str:
    return f"{value} (95% interval {interval})" if interval else value


def describe_ranges(ranges: Ranges) -> Result:
    level, ranged = ranges.levels[-1], [animal for animal in ranges.animals if animal.distributions]
    widest = [row for row in ranges.rows["ranges"] if row["level"] == level and row["state"] is None]
    lines = []
    for kind, noun in (("home range", "resident animal"), ("ground used", "other animal")):
        rows = [row for row in widest if row["estimate"] == kind]
        areas = [row[AREA_COLUMN[kind]] for row in rows]
        if len(rows) == 1:
            size = _with_interval(f"{figure(areas[0])} km²", between(rows[0]))
            lines.append(f"The {level:.0%} {kind} of {rows[0]['animal']} is {size}.")
        elif rows:
            low, middle, high = map(figure, np.quantile(areas, [0, 0.5, 1]))
            whose = counted(len(rows), noun if len(rows) < len(ranged) else "animal")
            lines.append(
                f"The {level:.0%} {kind} of {whose} has a median of {middle} km², from {low} to {high}."
            )
    for row in widest:
        if row["animal"] is None:
            size = _with_interval(f"{figure(row['area_km2'])} km²", between(row))
            away = " away from the colony" * (ranges.tracks.colonies is not None)
            lines.append(f"Together, the animals spent {level:.0%} of their time{away} on {size}.")
    warnings = list(_cautions(ranges))
    representativeness = None
    if ranges.population and (curve := ranges.population[0].inclusion):
        last = min({row["level"]: row for row in curve}.values(), key=lambda row: row["representativeness"])
        representativeness = last["representativeness"]
        lines.append(
            f"The sample is {representativeness:.0%} representative: on average, an animal spends "
            f"{last['inclusion']:.0%} of its time within the {last['level']:.0%} range of all the others."
        )
        if representativeness < _REPRESENTATIVE:
            warnings.append(
                "More animals would add much new ground, so the population's range describes the tracked animals only."
            )
    lines += list(_polygon_lines(ranges))[:_MOST_POLYGON_LINES]
    facts = {
        "levels": ranges.levels,
        "residents": sum(animal.reason is None for animal in ranged),
        "not_resident": {animal.name: animal.reason for animal in ranged if animal.reason},
        "without_a_range": {
            animal.name: animal.reason for animal in ranges.animals if not animal.distributions
        },
        "state_names": ranges.names,
        "representativeness": representativeness,
        "polygons": list(dict.fromkeys(row["polygons"] for row in ranges.rows_inside)),
    }
    return Result({"ranges": facts}, tuple(lines), tuple(warnings))


def _polygon_lines(ranges: Ranges) -> Iterator[str]:
    for row in ranges.rows_inside:
        if row["animal"] is None:
            trips = f" on {row['trips']:,} of {counted(row['of_trips'], 'trip')}" if "trips" in row else ""
            yield (
                f"Inside {row['polygons']}, {row['state_name']}: "
                f"{_with_interval(percent(row['share']) + ' of the time', between(row, show=percent))}; "
                f"{figure(row['hours'])} h, by {row['animals']:,} of {counted(row['of_animals'], 'animal')}{trips}."
            )


def _cautions(ranges: Ranges) -> Iterator[str]:
    ranged = [animal for animal in ranges.animals if animal.distributions]
    groups: dict[tuple[bool, str], list[str]] = {}
    for animal in ranges.animals:
        if animal.reason:
            groups.setdefault((bool(animal.distributions), animal.reason), []).append(animal.name)
    for (has_ground, reason), names in groups.items():
        if has_ground:
            yield f"Not resident ({reason}): {listed(names)}. Given instead of a home range is ground_used_km2."
        else:
            yield f"No range ({reason}): {listed(names)}."
    if names := [each.name for each in ranged if each.model and each.model.area_dof < _FEW_CROSSINGS]:
        yield f"Tracked for under {_FEW_CROSSINGS} crossings of the range, which may well be larger: {listed(names)}."
    for state, name in enumerate(ranges.names, start=1):
        if names := [animal.name for animal in ranged if state not in animal.distributions]:
            yield f"No range in {name} (fewer than {FEWEST_IN_STATE} fixes): {listed(names)}."
    if len(ranged) == 1:
        yield "One animal is no population: utilisation.tif is its own, and nothing has an interval over animals."
    elif (units := len({animal.unit for animal in ranged})) < FEWEST_UNITS:
        yield (
            f"Representativeness and intervals over animals need {FEWEST_UNITS} that are independent, and the study "
            f"has {counted(units, ranges.tracks.units.noun)}."
        )
