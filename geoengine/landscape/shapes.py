"""Distances from many points to many points, lines and polygons on one plane, by a tree of boxes over their edges.

The edges lie in the order of a Hilbert curve, `_LEAF` to a leaf. Node 1 is the root, and the children of node
k are 2k and 2k + 1. An edge is a row of x0, y0, x1, y1, and a box one of west, south, east, north.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from geoengine.arrays import Flags, Floats, Integers, hilbert_positions
from geoengine.kernels import kernel
from geoengine.parallel import blocks, thread_map
from geoengine.progress import Progress, silent

_BLOCK = 20_000
_STAGE = "Measuring the landscape"
_NUDGE = (1.234567e-6, 0.765432e-6)  # metres; takes a point off any edge that it lies exactly on
_LEAF = 4
_DEPTH = 128


@dataclass(frozen=True)
class Nearest:
    """What lies nearest to each point: NaN, or -1 for `feature`, where that is not known."""

    feature: Integers  # the one that holds the point (the last, if several do), else the nearest
    inside: Flags  # of a polygon
    offset: Floats  # (points, 2), the way to the nearest point, line or outline of a polygon
    direction: Floats  # of that line or outline, in radians anticlockwise from east; NaN for a point

    @property
    def edge_distance(self) -> Floats:
        """The distance to the nearest point, line or outline, from inside or outside."""
        return np.sqrt(self.offset[:, 0] ** 2 + self.offset[:, 1] ** 2)

    @property
    def distance(self) -> Floats:
        """The distance to the nearest feature, which is 0 inside a polygon."""
        return np.where(self.inside, 0.0, self.edge_distance)


class Shapes:
    """An index of shapely geometries. Queries are fastest when each point lies near the one before.

    >>> shapes = Shapes([shapely.LineString([(0, 0), (10, 0)]), shapely.box(0, 5, 4, 9)])
    >>> nearest = shapes.nearest(np.array([[8.0, 2.0], [1.0, 7.0]]))
    >>> nearest.feature.tolist(), nearest.distance.tolist(), nearest.edge_distance.tolist()
    ([0, 1], [2.0, 0.0], [2.0, 1.0])
    """

    def __init__(self, geometries: Any) -> None:
        self._parts, self._feature_of_part = single_parts(geometries)
        dimensions = shapely.get_dimensions(self._parts)
        self.dimension = int(dimensions.max(initial=0))  # 0 for points, 1 with any line, 2 with any polygon
        edges, part = _edges(self._parts, dimensions)
        middles = (edges[:, :2] + edges[:, 2:]) / 2
        order = np.argsort(hilbert_positions(middles), kind="stable") if len(edges) else slice(None)
        self._edges, self._part = edges[order], part[order]
        self._boxes = _build_boxes(self._edges, _LEAF)
        bounds = np.where(dimensions[:, None] == 2, shapely.bounds(self._parts), np.nan)
        in_order = self._part[np.sort(np.unique(self._part, return_index=True)[1])]
        polygons = bounds[in_order[dimensions[in_order] == 2]]
        self._polygons = self._part, bounds, _build_boxes(polygons, 1)

    def nearest(
        self, xy: Floats, progress: Progress = silent, reach: float = np.inf, bands: Floats | None = None
    ) -> Nearest:
        """Return what lies nearest to each of (n, 2) points, which may be NaN. No edge beyond `reach` is found.

        `bands` are rising distances. Past the first, a point may get the answer of another that lies in the same band
        and polygon, which spares most searches along a track.
        """
        xy = np.array(xy, dtype=float, order="C")
        edge, enclosing, offset = np.full(len(xy), -1), np.full(len(xy), -1), np.full(xy.shape, np.nan)
        limits = np.append([] if bands is None else bands, np.inf)
        if bands is not None:  # to know that the next points are beyond the bands, look somewhat further
            reach = min(reach, 1.5 * bands[-1])

        def search(rows: slice) -> None:
            _find_nearest(self._edges, self._boxes, xy[rows], float(reach), limits, edge[rows], offset[rows])
            if self.dimension == 2:
                enclosing[rows] = self._enclosing(xy[rows], offset[rows])

        if len(self._edges):
            thread_map(search, blocks(len(xy), _BLOCK), progress, _STAGE)
        part = np.where(enclosing >= 0, enclosing, np.append(self._part, -1)[edge])
        return Nearest(
            np.append(self._feature_of_part, -1)[part], enclosing >= 0, offset, self._directions[edge]
        )

    def amount_within(self, xy: Floats, radius: float, progress: Progress = silent) -> Floats:
        """Return the number of points, the length of lines or the share covered by polygons, within a radius.

        Of a mixture, only the features of the highest dimension count.
        """
        if len(xy) == 0:  # spare the dissolving
            return np.empty(0)
        shapes, xy = self._measured, np.ascontiguousarray(xy, dtype=float)
        areas = self.dimension == 2
        xy, sums = xy + _NUDGE if areas else xy, np.zeros(len(xy))

        def add_up(rows: slice) -> None:
            _sum_within(shapes._edges, shapes._boxes, xy[rows], float(radius), areas, sums[rows])
            if areas:
                inside = shapes._enclosing(xy[rows], np.zeros_like(xy[rows])) >= 0
                sums[rows] = np.clip(inside + sums[rows] / (np.pi * radius**2), 0, 1)

        if len(shapes._edges):
            thread_map(add_up, blocks(len(xy), _BLOCK // 4), progress, _STAGE)
        return np.where(np.isfinite(xy[:, 0] + xy[:, 1]), sums, np.nan)

    def _enclosing(self, xy: Floats, offsets: Floats) -> Integers:
        return _find_enclosing(self._edges, self._boxes, *self._polygons, xy, offsets)

    @cached_property
    def _directions(self) -> Floats:
        east, north = (self._edges[:, 2:] - self._edges[:, :2]).T
        return np.append(np.where((east == 0) & (north == 0), np.nan, np.arctan2(north, east)), np.nan)

    @cached_property
    def _measured(self) -> Shapes:
        parts = self._parts[shapely.get_dimensions(self._parts) == self.dimension]
        if self.dimension < 2:
            return self if len(parts) == len(self._parts) else Shapes(parts)
        # Overlaps must count once, and outer rings run anticlockwise: the reverse of the normal form.
        return Shapes(shapely.reverse(shapely.normalize(_dissolved(parts))))


def single_parts(geometries: Any) -> tuple[Any, Integers]:
    """Return the points, lines and polygons in some geometries, and the geometry that each came from."""
    parts = np.asarray(geometries, dtype=object)
    source = np.arange(len(parts))
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, index = shapely.get_parts(parts, return_index=True)
        source = source[index]
    real = shapely.get_num_coordinates(parts) > 0
    return parts[real], source[real]


def _dissolved(polygons: Any) -> Any:
    """Return polygons that cover the same ground without overlapping."""
    parts, _ = single_parts(shapely.make_valid(polygons))
    return shapely.get_parts(shapely.disjoint_subset_union_all(parts[shapely.get_dimensions(parts) == 2]))


def _edges(parts: Any, dimensions: Integers) -> tuple[Floats, Integers]:
    """Return every straight edge and its part. A point is an edge of no length."""
    polygons, others = np.flatnonzero(dimensions == 2), np.flatnonzero(dimensions < 2)
    rings, owner = shapely.get_rings(parts[polygons], return_index=True)
    vertices, path = shapely.get_coordinates(np.append(parts[others], rings), return_index=True)
    part_of_path = np.append(others, polygons[owner])
    start = np.flatnonzero((path[1:] == path[:-1]) & (vertices[1:] != vertices[:-1]).any(axis=1))
    lone = np.searchsorted(path, np.setdiff1d(path, path[start]))
    start, end = np.append(start, lone), np.append(start + 1, lone)
    return np.hstack([vertices[start], vertices[end]]), part_of_path[path[start]]


def _build_boxes(edges: Floats, per_leaf: int) -> Floats:
    """Return the box of every node. Those of empty nodes are inside out, so that nothing is near them."""
    leaves = 1 << math.ceil(math.log2(max(len(edges) / per_leaf, 1)))
    low, high = np.full((2 * leaves, 2), np.inf), np.full((2 * leaves, 2), -np.inf)
    starts = np.arange(0, len(edges), per_leaf)
    for corner, extreme in ((low, np.minimum), (high, np.maximum)):
        corner[leaves : leaves + len(starts)] = extreme.reduceat(extreme(edges[:, :2], edges[:, 2:]), starts)
        level = leaves
        while level := level // 2:
            children = corner[2 * level : 4 * level]
            corner[level : 2 * level] = extreme(children[::2], children[1::2])
    return np.hstack([low, high])


@kernel
def _box_gap(boxes: Floats, node: int, x: float, y: float) -> float:
    """Return the squared distance to a node's box."""
    east = max(boxes[node, 0] - x, x - boxes[node, 2], 0.0)
    north = max(boxes[node, 1] - y, y - boxes[node, 3], 0.0)
    return east * east + north * north


@kernel
def _offset(edges: Floats, edge: int, x: float, y: float) -> tuple[float, float]:
    """Return the way from a point to the nearest point of an edge."""
    ax, ay, bx, by = edges[edge, 0] - x, edges[edge, 1] - y, edges[edge, 2] - x, edges[edge, 3] - y
    dx, dy = bx - ax, by - ay
    along, length = -(ax * dx + ay * dy), dx * dx + dy * dy
    if along <= 0:
        return ax, ay
    if along >= length:
        return bx, by
    return ax + dx * along / length, ay + dy * along / length


@kernel
def _find_nearest(
    edges: Floats, boxes: Floats, xy: Floats, reach: float, bands: Floats, nearest: Integers, offsets: Floats
) -> None:
    """Fill in the nearest edge within reach of each point, the first of equals, and the way to it.

    A point that cannot have left the band of the one before is moved onto it.
    """
    leaves, stack, best = len(boxes) // 2, np.empty(_DEPTH, dtype=np.int64), 0
    last, leeway = 0, -1.0
    for point in range(len(xy)):
        x, y = xy[point, 0], xy[point, 1]
        if not np.isfinite(x + y):
            continue
        if (x - xy[last, 0]) ** 2 + (y - xy[last, 1]) ** 2 <= leeway:
            xy[point, 0], xy[point, 1], nearest[point] = xy[last, 0], xy[last, 1], nearest[last]
            offsets[point, 0], offsets[point, 1] = offsets[last, 0], offsets[last, 1]
            continue
        # The last point's edge is nearly always close, which rules out most branches on the way up from it.
        east, north = _offset(edges, best, x, y)
        least, node, depth = min(east * east + north * north, reach * reach), leaves + best // _LEAF, 1
        stack[0] = node
        while node > 1:
            stack[depth] = node ^ 1
            depth += _box_gap(boxes, node ^ 1, x, y) <= least
            node >>= 1
        while depth:
            depth -= 1
            node = stack[depth]
            while node < leaves:
                left, right = _box_gap(boxes, 2 * node, x, y), _box_gap(boxes, 2 * node + 1, x, y)
                node = 2 * node + (right < left)
                if min(left, right) > least:
                    node = 0
                    break
                stack[depth] = node ^ 1
                depth += max(left, right) <= least
            if node:
                for edge in range((node - leaves) * _LEAF, min((node - leaves + 1) * _LEAF, len(edges))):
                    dx, dy = _offset(edges, edge, x, y)
                    gap = dx * dx + dy * dy
                    if gap < least or (gap == least and edge < best):
                        least, best, east, north = gap, edge, dx, dy
        if east * east + north * north <= reach * reach:
            nearest[point], offsets[point, 0], offsets[point, 1] = best, east, north
        distance, band = np.sqrt(least), 0
        while bands[band] <= distance:
            band += 1
        last, leeway = point, 0.0
        if band:
            above = min(bands[band], reach) if band < len(bands) - 1 else np.inf
            leeway = (0.999 * min(distance - bands[band - 1], above - distance)) ** 2


@kernel
def _next_leaf(boxes: Floats, node: int, west: float, south: float, east: float, north: float) -> int:
    """Return the first leaf after `node` whose box meets a rectangle, or 0. Start with node 0."""
    descend, node = node == 0, max(node, 1)
    while True:
        if not descend:
            while node & 1:
                node >>= 1
            if node == 0:
                return 0
            node += 1
        descend = boxes[node, 0] <= east and boxes[node, 2] >= west
        descend = descend and boxes[node, 1] <= north and boxes[node, 3] >= south
        if descend:
            if 2 * node >= len(boxes):
                return node
            node *= 2


@kernel
def _find_enclosing(
    edges: Floats,
    boxes: Floats,
    part: Integers,
    bounds: Floats,
    polygons: Floats,
    xy: Floats,
    offsets: Floats,
) -> Integers:
    """Return the last polygon that holds each point, or -1, by counting the edges that a ray east crosses.

    The ray ends with the `bounds` of the parts that might hold the point; `polygons` is a tree of those. Until the
    track has moved as far as the offset to the nearest edge, it cannot have crossed one.
    """
    leaves, crossed = len(boxes) // 2, np.empty(len(edges), dtype=np.int64)
    enclosing = np.empty(len(xy), dtype=np.int64)
    last_x, last_y, safe, answer = np.nan, np.nan, 0.0, -1
    for point in range(len(xy)):
        x, y = xy[point, 0], xy[point, 1]
        moved = (x - last_x) ** 2 + (y - last_y) ** 2
        if not (moved < safe or moved == 0):
            count, end, node = 0, -np.inf, _next_leaf(polygons, 0, x, y, x, y)
            while node:
                end, node = max(end, polygons[node, 2]), _next_leaf(polygons, node, x, y, x, y)
            node = _next_leaf(boxes, 0, x, y, end, y)
            while node:
                for edge in range((node - leaves) * _LEAF, min((node - leaves + 1) * _LEAF, len(edges))):
                    ay, by = edges[edge, 1] - y, edges[edge, 3] - y
                    if (ay > 0) != (by > 0) and bounds[part[edge], 0] <= x:
                        crossed[count] = part[edge]
                        count += ((edges[edge, 0] - x) * by > (edges[edge, 2] - x) * ay) == (by > 0)
                node = _next_leaf(boxes, node, x, y, end, y)
            last_x, last_y, answer = x, y, _last_odd(crossed, count)
            safe = offsets[point, 0] ** 2 + offsets[point, 1] ** 2
        enclosing[point] = answer
    return enclosing


@kernel
def _last_odd(values: Integers, count: int) -> int:
    """Return the greatest value that occurs an odd number of times among the first `count`, or -1."""
    while count:
        greatest, kept = values[:count].max(), 0
        for index in range(count):
            if values[index] != greatest:
                values[kept] = values[index]
                kept += 1
        if (count - kept) % 2:
            return int(greatest)
        count = kept
    return -1


@kernel
def _sum_within(edges: Floats, boxes: Floats, xy: Floats, radius: float, areas: bool, sums: Floats) -> None:
    """Add up the length of the edges within a radius of each point, counting 1 for an edge of no length.

    With `areas`, add up the slivers between those chords and the circle, as seen from the point. They are
    what separates the area of a polygon within the circle from all of the circle, or none of it.
    """
    leaves = len(boxes) // 2
    for point in range(len(xy)):
        x, y, total = xy[point, 0], xy[point, 1], 0.0
        node = _next_leaf(boxes, 0, x - radius, y - radius, x + radius, y + radius)
        while node:
            for edge in range((node - leaves) * _LEAF, min((node - leaves + 1) * _LEAF, len(edges))):
                ax, ay = edges[edge, 0] - x, edges[edge, 1] - y
                dx, dy = edges[edge, 2] - edges[edge, 0], edges[edge, 3] - edges[edge, 1]
                length, along = dx * dx + dy * dy, -(ax * dx + ay * dy)
                beyond = ax * ax + ay * ay - radius * radius
                room = along * along - length * beyond
                if length == 0:
                    total += beyond <= 0 and not areas
                elif room > 0:
                    enter = max((along - np.sqrt(room)) / length, 0.0)
                    leave = min((along + np.sqrt(room)) / length, 1.0)
                    if leave > enter and areas:
                        cross = (leave - enter) * (ax * dy - ay * dx)
                        dot = (ax + enter * dx) * (ax + leave * dx) + (ay + enter * dy) * (ay + leave * dy)
                        total += (cross - radius * radius * np.arctan2(cross, dot)) / 2
                    elif leave > enter:
                        total += (leave - enter) * np.sqrt(length)
            node = _next_leaf(boxes, node, x - radius, y - radius, x + radius, y + radius)
        sums[point] = total
