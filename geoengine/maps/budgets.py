"""Time budgets, which account for all tracked time: each state, rest, and what was not observed."""

from dataclasses import dataclass

import numpy as np

from geoengine.arrays import Flags, Floats, Integers
from geoengine.maps.paths import Paths
from geoengine.tracks.tracks import Tracks

STATELESS = ("rest", "unobserved")


def rest_before(tracks: Tracks) -> Flags:
    """Whether the time from the previous fix to each was rest: a wait that went nowhere, or a step beside rest."""
    return tracks.waited | ((np.roll(tracks.seconds, 1) > 0) & (tracks.resting | np.roll(tracks.resting, 1)))


@dataclass(frozen=True)
class TimeBudget:
    """Seconds, with a row for each track, animal or group, and a column for each state and then each of `STATELESS`."""

    seconds: Floats

    @classmethod
    def of_tracks(cls, tracks: Tracks, paths: Paths, probabilities: Floats) -> "TimeBudget":
        """Count time in a state by its probability at each fix of the tracks. `paths` joins those that have one."""
        tracked = tracks.tracked_seconds
        seconds = cls.of_fixes(tracks, paths, probabilities, tracks.track, len(tracked)).seconds
        seconds[:, -1] = (tracked - seconds[:, :-1].sum(axis=1)).round(4).clip(0)
        return cls(seconds)

    @classmethod
    def of_fixes(
        cls, tracks: Tracks, paths: Paths, probabilities: Floats, label: Integers, count: int
    ) -> "TimeBudget":
        """The same for any labels of the fixes. Time without a state goes to the label of the fix before it."""
        stands_for, own = paths.seconds, label[paths.fix]
        columns = [np.bincount(own, stands_for * each[paths.fix], count) for each in probabilities.T]
        stateless = np.diff(tracks.track, prepend=-1) == 0
        stateless[paths.fix[paths.joined]] = False
        resting = rest_before(tracks)
        for ends in map(np.flatnonzero, (stateless & resting, stateless & ~resting)):
            columns.append(np.bincount(label[ends - 1], tracks.time[ends] - tracks.time[ends - 1], count))
        return cls(np.column_stack(columns).astype(float))

    def merged(self, label: Integers, count: int) -> "TimeBudget":
        """Add up the rows that have the same label."""
        return TimeBudget(np.column_stack([np.bincount(label, column, count) for column in self.seconds.T]))

    @property
    def tracked(self) -> Floats:
        return self.seconds.sum(axis=1)

    @property
    def shares(self) -> Floats:
        """The shares of each row's tracked time; NaN if it has none."""
        with np.errstate(invalid="ignore"):
            return self.seconds / self.tracked[:, None]

    def columns(self) -> dict[str, Floats]:
        """Return the shares as columns of a table."""
        names = [*(f"state{k + 1}" for k in range(self.seconds.shape[1] - len(STATELESS))), *STATELESS]
        return {f"share_{name}": shares for name, shares in zip(names, self.shares.T, strict=True)}
