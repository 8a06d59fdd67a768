"""Whether a column of labels behaves like the names of animals, judged against the fixes."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoengine.arrays import Floats, Integers, run_offsets
from geoengine.errors import InputError
from geoengine.reading.arrow import floats, is_number, is_text
from geoengine.reading.column_names import words
from geoengine.reading.labels import Labels
from geoengine.reading.sheet import Sheet
from geoengine.reading.time_columns import is_time_name, part_of

_SAMPLE = 20_000
_SHORTEST_TURN = 10  # fixes
_PERIODS = {"burst", "bout", "segment", "week", "season", "phase", "period"}


class Evidence:
    """The fixes of a sheet's longest file, against which a column of labels can be judged."""

    def __init__(self, sheet: Sheet, x: Floats, y: Floats, time: Floats | None) -> None:
        longest = int(np.argmax(sheet.lengths))
        self._sheet = sheet
        self._rows = slice(*sheet.offsets[longest : longest + 2].tolist())
        self._x, self._y = x[self._rows], y[self._rows]
        self._time = None if time is None else time[self._rows]
        self.doubtful: list[str] = []  # columns that may name animals, but need not

    def numbers_rows(self, labels: Labels) -> bool:
        """Say whether most rows have a label of their own."""
        codes = labels.codes[self._rows]
        return len(codes) > 2 and bool(np.count_nonzero(np.bincount(codes + 1)) > len(codes) / 2)

    def is_heading(self, labels: Labels) -> bool:
        """Say whether the labels are compass bearings, which navigators also call the track."""
        names = labels.names[:-1]
        if not all(re.fullmatch(r"([12]?\d?\d|3[0-5]\d|360)(\.\d+)?", name) for name in names):
            return False
        changes = len(self._changes(labels))
        are_many = (
            sum(not re.fullmatch(r"\d+(\.0*)?", name) for name in names) > 1 or changes > labels.count > 30
        )
        return are_many and changes > len(self._x) / 10

    def is_a_state(self, labels: Labels) -> bool:
        """Say whether labels come and go along one unbroken track, as a behaviour or a status does."""
        changes = self._changes(labels)
        recur = len(changes) >= len(np.unique(labels.codes[self._rows][np.append(changes, 0)])) > 1
        return recur and len(changes) < len(self._x) / 5 and self._are_seamless(changes)

    def find_animals(self, named: Labels | None, trips: list[Labels], passed_over: set[str]) -> Labels | None:
        """Find a column of animals under an unknown name, that tells more of them apart than a named one."""
        file = replace(self._sheet, table=self._sheet.table[self._rows])

        def may_name_animals(name: str) -> bool:
            start = file.table[name][:_SAMPLE]
            if not (
                is_text(start) or (is_number(start) and not np.modf(np.nan_to_num(floats(start)))[0].any())
            ):
                return False
            return name not in passed_over and len(start.unique()) <= len(start) / 2

        names = list(filter(may_name_animals, file.names))
        if named and set(names) <= {named.column}:
            return None
        candidates = [labels for name in names if (labels := Labels.of(file, name)).count > 1]
        found = (
            None if self._time is None or not candidates else self._untangling(candidates, trips, self._time)
        )
        if named:
            is_finer = found is not None and found.count > Labels.of(file, named.column).count
            return Labels.of(self._sheet, found.column) if found and is_finer else None
        for labels in [] if found else candidates:
            changes = np.flatnonzero(np.diff(labels.codes)) + 1
            is_in_blocks = len(changes) == labels.count - 1
            if words(labels.column)[-1:] == ("id",) and is_in_blocks and not self._are_seamless(changes):
                return Labels.of(self._sheet, labels.column)
        found = found or self._in_turn(candidates, trips)
        return found and Labels.of(self._sheet, found.column)

    def _changes(self, labels: Labels) -> Integers:
        codes = labels.codes[self._rows]
        return np.flatnonzero(codes[1:] != codes[:-1]) + 1

    def _are_seamless(self, changes: Integers) -> bool:
        """Say whether the fixes go on at their usual pace and stride at nearly all these rows."""
        start = slice(0, min(int(changes[:100].max()) + _SAMPLE, len(self._x)))
        steps = np.hypot(np.diff(self._x[start]), np.diff(self._y[start]))
        pauses = np.ones(len(steps)) if self._time is None else np.diff(self._time[start])
        known = np.isfinite(steps + pauses)
        if not known.any():
            return False
        usual = (steps <= 3 * np.quantile(steps[known], 0.9)) & (
            np.abs(pauses / (np.median(pauses[known]) or 1) - 1) <= 1
        )
        return bool(usual[changes[:100] - 1].mean() > 0.8)

    def _in_turn(self, candidates: list[Labels], trips: list[Labels]) -> Labels | None:
        """Return the finest labels that change only where the path breaks off, and starts again elsewhere."""
        candidates = [labels for labels in candidates if not _names_a_period(labels)]
        if not candidates:
            return None
        time = np.arange(len(self._x)) if self._time is None else self._time
        known = np.flatnonzero(np.isfinite(self._x + time))

        def gaps(before: Integers, after: Integers) -> tuple[Floats, Floats]:
            steps = np.hypot(self._x[after] - self._x[before], self._y[after] - self._y[before])
            return steps, np.abs(time[after] - time[before])

        steps, pauses = gaps(known[:-1][:_SAMPLE], known[1:][:_SAMPLE])
        if not steps.any():
            return None
        far, long = 5 * np.quantile(steps[steps > 0], 0.9), 20 * np.quantile(pauses, 0.9)
        found = []
        for labels in candidates:
            codes = labels.codes[known]
            runs = run_offsets(codes)
            changes = runs[1:-1]
            if not 0 < len(changes) < len(known) / _SHORTEST_TURN or codes.min() < 0:
                continue
            if np.quantile(np.diff(runs), 0.2, method="lower") < _SHORTEST_TURN:
                continue
            if any(_follows_from(codes, trip.codes[self._rows][known]) for trip in trips):
                continue
            steps, pauses = gaps(known[changes - 1], known[changes])
            leaps, waits = np.mean(steps > far) > 0.8, np.mean(pauses > long) > 0.8
            is_named = is_text(self._sheet.table[labels.column])
            # A number that changes after a wait may count one animal's outings, and a word may be its season.
            if leaps and (is_named or not waits):
                found.append(labels)
            elif waits and (is_named or leaps):
                self.doubtful.append(labels.column)
        return max(found, key=lambda labels: labels.count, default=None)

    def _untangling(self, candidates: list[Labels], trips: list[Labels], time: Floats) -> Labels | None:
        """Return the labels without which the path, in time order, leaps to and fro between animals."""
        known = np.flatnonzero(np.isfinite(time + self._x))
        for trip in trips if len(known) else ():  # trials may each start their clock again
            codes = trip.codes[self._rows][known]
            known = known[codes == np.bincount(codes + 1).argmax() - 1]
        restarts = np.flatnonzero(np.diff(time[known]) < 0)
        rows = known[np.argsort(time[known], kind="stable")]
        rows = rows[max(len(rows) - _SAMPLE, 0) // 2 :][:_SAMPLE]
        places = self._x[rows] + 1j * self._y[rows]
        mixed = np.abs(np.diff(places))
        share_at_once = np.count_nonzero(np.diff(time[rows]) == 0) / max(len(mixed), 1)
        fitting = []
        for labels in candidates:
            codes = labels.codes[rows]
            switches = np.diff(codes) != 0
            if np.count_nonzero(switches) < max(len(rows) / 5, 3):
                continue
            own = _own_steps(places, codes)
            ends_of_blocks = labels.codes[known[restarts]] != labels.codes[known[restarts + 1]]
            # If the times themselves point to several animals, it is enough that the steps get shorter.
            is_suspect = share_at_once > 0.3 or (
                0 < len(restarts) <= labels.count * 1.2 and ends_of_blocks.mean() > 0.8
            )
            if (own < mixed / (1 if is_suspect else 3))[switches].mean() > 0.6:
                fitting.append((float(np.quantile(own[np.isfinite(own)], 0.75)), labels))
        if not fitting:
            return None
        # Sex or colony may explain some leaps too. The animals explain the most, with the fewest labels.
        shortest = min(step for step, _ in fitting)
        best = sorted(
            (labels for step, labels in fitting if step <= 1.5 * shortest), key=lambda one: one.count
        )
        rivals = [
            one for one in best if one.count == best[0].count and not np.array_equal(one.codes, best[0].codes)
        ]
        if rivals:
            raise InputError(
                f"{self._sheet} mixes several animals, and either {best[0].column!r} or {rivals[0].column!r} may "
                "name them. Choose with --track."
            )
        return best[0]


def _names_a_period(labels: Labels) -> bool:
    name = labels.column
    return bool(
        is_time_name(name)
        or part_of(name)
        or _PERIODS & set(words(name))
        or re.match(r"\d+[-/.]\w+[-/.]\d+", labels.names[0])
    )


def _follows_from(codes: Integers, others: Integers) -> bool:
    """Say whether each of the other labels goes with just one of these."""
    runs = run_offsets(codes, others)[:-1]
    return len(set(zip(codes[runs], others[runs], strict=True))) == len(set(others[runs]))


def _own_steps(places: NDArray[Any], codes: Integers) -> Floats:
    """Return, for each fix but the first, the distance from the last with its code; infinity if there is none."""
    order = np.argsort(codes, kind="stable")
    steps = np.full(len(codes), np.inf)
    steps[order[1:]] = np.where(np.diff(codes[order]) == 0, np.abs(np.diff(places[order])), np.inf)
    return steps[1:]
