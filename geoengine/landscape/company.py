"""Where the other animals were at the moment of each fix."""

from dataclasses import dataclass

import numpy as np

from geoengine.arrays import Floats, Integers, run_index
from geoengine.kernels import kernel
from geoengine.parallel import blocks, thread_map
from geoengine.progress import Progress, silent

_BLOCK = 5000
_STRETCH, _MOST_STRETCHES = 100, 1000


@dataclass(frozen=True)
class Company:
    """The neighbours of each fix: first the nearest few in order, then the nearest of each kind."""

    way: Floats  # (fixes, neighbours + kinds, 2); NaN where there is no such neighbour
    fix: Floats  # (fixes, neighbours + kinds): where it was, as a fractional index of the fixes; likewise
    within: Integers  # how many lie within the radius


@dataclass(frozen=True)
class Herd:
    """Fixes cut into segments, with each segment's animal, group and kind (from 0, or -1 for none)."""

    xy: Floats
    time: Floats
    offsets: Integers
    animal: Integers
    group: Integers
    kind: Integers
    slack: float  # seconds by which a segment's first and last position may be stretched

    def company(self, neighbours: int, radius: float, progress: Progress = silent) -> Company:
        """Find the other animals of the same group. Their positions are interpolated, but never over a gap."""
        return self._search(blocks(len(self.time), _BLOCK), neighbours, radius, progress)

    def sampled_gaps(self) -> Floats:
        """Return the distance to the nearest animal, or NaN, at evenly spread fixes: all, unless they are many."""
        stretches = blocks(len(self.time), _STRETCH)
        stretches = stretches[:: len(stretches) // _MOST_STRETCHES + 1]
        way = self._search(stretches, 1, 0.0, silent).way
        return np.hypot(*way[:, 0].T)

    def _search(self, stretches: list[slice], neighbours: int, radius: float, progress: Progress) -> Company:
        """Return the company of the fixes in some stretches, laid end to end."""
        starts = np.cumsum([0, *(rows.stop - rows.start for rows in stretches)])
        shape = int(starts[-1]), neighbours + int(self.kind.max(initial=-1)) + 1
        found = Company(
            np.full((*shape, 2), np.nan), np.full(shape, np.nan), np.zeros(shape[0], dtype=np.int64)
        )
        order, first, last = self._overlaps()
        segment, offsets = run_index(self.offsets), self.offsets.astype(np.int64)
        slot = np.where(self.kind >= 0, neighbours + self.kind, -1)

        def search(number: int) -> None:
            rows = stretches[number]
            for own in range(segment[rows.start], segment[rows.stop - 1] + 1):
                part = slice(max(rows.start, int(offsets[own])), min(rows.stop, int(offsets[own + 1])))
                into = slice(*(starts[number] + at - rows.start for at in (part.start, part.stop)))
                others = order[first[own] : last[own]]
                others = others[self.animal[others] != self.animal[own]]
                _meet(
                    (self.xy, self.time, offsets, slot),
                    others,
                    part.start,
                    self.slack,
                    neighbours,
                    float(radius),
                    (found.way[into], found.fix[into], found.within[into]),
                )

        thread_map(search, range(len(stretches)), progress, "Finding neighbours")
        return found

    def _overlaps(self) -> tuple[Integers, Integers, Integers]:
        """Return an order of the segments, and for each the stretch of it that holds all that it may meet."""
        start, end = self.time[self.offsets[:-1]], self.time[self.offsets[1:] - 1]
        margin = self.slack + 1
        apart = self.group * (end.max() - start.min() + 3 * margin)  # lays the groups end to end in time
        start, end = start + apart, end + apart
        order = np.argsort(start, kind="stable")
        first = np.searchsorted(np.maximum.accumulate(end[order]), start - margin)
        return order, first, np.searchsorted(start[order], end + margin)


@kernel
def _meet(
    herd: tuple[Floats, Floats, Integers, Integers],
    others: Integers,
    start: int,
    slack: float,
    neighbours: int,
    radius: float,
    found: tuple[Floats, Floats, Integers],
) -> None:
    """Fill in the company of consecutive fixes of one segment, from `start` on, among some other segments."""
    (xy, time, offsets, slot_of_segment), (way, fix, within) = herd, found
    gaps = np.full(fix.shape, np.inf)
    for other in others:
        at, last, slot = offsets[other], offsets[other + 1] - 1, slot_of_segment[other]
        begins, ends = time[at] - slack, time[last] + slack
        for row in range(len(within)):
            now = time[start + row]
            if now > ends:
                break
            if now < begins:
                continue
            stride = 1
            while at < last and time[at + 1] <= now:  # gallops, since the other may have begun long before
                stride = 2 * stride if at + 2 * stride <= last and time[at + 2 * stride] <= now else 1
                at += stride
            after = min(at + 1, last)
            share = max(now - time[at], 0.0) / (time[after] - time[at]) if after > at else 0.0
            east = xy[at, 0] + share * (xy[after, 0] - xy[at, 0]) - xy[start + row, 0]
            north = xy[at, 1] + share * (xy[after, 1] - xy[at, 1]) - xy[start + row, 1]
            gap = east * east + north * north
            within[row] += gap <= radius * radius
            rank = neighbours
            while rank and gap < gaps[row, rank - 1]:
                rank -= 1
            for moved in range(neighbours - 1, rank, -1):
                gaps[row, moved], fix[row, moved] = gaps[row, moved - 1], fix[row, moved - 1]
                way[row, moved, 0], way[row, moved, 1] = way[row, moved - 1, 0], way[row, moved - 1, 1]
            for place in (rank if rank < neighbours else -1, slot):
                if place >= 0 and gap < gaps[row, place]:
                    gaps[row, place], fix[row, place] = gap, at + share
                    way[row, place, 0], way[row, place, 1] = east, north
