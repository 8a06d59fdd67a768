"""A tree of boxes over straight edges, and the searches that run down it.

The edges lie in the order of a Hilbert curve, `_LEAF` to a leaf. Node 1 is the root, and the children of node
k are 2k and 2k + 1. An edge is a row of x0, y0, x1, y1, and a box one of west, south, east, north.
"""

import math

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.kernels import kernel

_LEAF = 4
_DEPTH = 64


def hilbert_positions(xy: Floats) -> Integers:
    """Return how far along a Hilbert curve each point lies. What is close on the curve is close on the ground.

    >>> hilbert_positions(np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])).argsort().tolist()
    [0, 3, 2, 1]
    """
    xy = xy - xy.min(axis=0)
    x, y = (xy * (65535 / max(xy.max(), 1e-9))).astype(np.int64).T
    position = np.zeros(len(xy), dtype=np.int64)
    for bit in range(15, -1, -1):
        right, up = (x >> bit) & 1, (y >> bit) & 1
        position = 4 * position + ((3 * right) ^ up)
        flip = -(right & (1 - up))
        x, y = np.where(up, x, y ^ flip), np.where(up, y, x ^ flip)
    return position


def build_boxes(edges: Floats) -> Floats:
    """Return the box of every node. Those of empty nodes are inside out, so that nothing is near them."""
    leaves = 1 << max(math.ceil(math.log2(len(edges) / _LEAF)), 0)
    low, high = np.full((2 * leaves, 2), np.inf), np.full((2 * leaves, 2), -np.inf)
    starts = np.arange(0, len(edges), _LEAF)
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
def find_nearest(edges: Floats, boxes: Floats, xy: Floats, nearest: Integers, offsets: Floats) -> None:
    """Fill in the nearest edge to each point, the first of equals, and the way to it."""
    leaves, stack, best = len(boxes) // 2, np.empty(_DEPTH, dtype=np.int64), 0
    for point in range(len(xy)):
        x, y = xy[point, 0], xy[point, 1]
        if not np.isfinite(x + y):
            continue
        # The last point's edge is nearly always close, which rules out most of the tree at once.
        east, north = _offset(edges, best, x, y)
        least = east * east + north * north
        stack[0], depth = 1, 1
        if point and x == xy[point - 1, 0] and y == xy[point - 1, 1]:
            depth = 0
        while depth:
            depth -= 1
            node = stack[depth]
            while node < leaves:
                left, right = _box_gap(boxes, 2 * node, x, y), _box_gap(boxes, 2 * node + 1, x, y)
                node = 2 * node + (right < left)
                if min(left, right) > least:
                    node = 0
                    break
                if max(left, right) <= least:
                    stack[depth] = node ^ 1
                    depth += 1
            if node:
                for edge in range((node - leaves) * _LEAF, min((node - leaves + 1) * _LEAF, len(edges))):
                    dx, dy = _offset(edges, edge, x, y)
                    gap = dx * dx + dy * dy
                    if gap < least or (gap == least and edge < best):
                        least, best, east, north = gap, edge, dx, dy
        nearest[point], offsets[point, 0], offsets[point, 1] = best, east, north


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
def find_enclosing(
    edges: Floats, boxes: Floats, polygon: Integers, xy: Floats, clearance: Floats, enclosing: Integers
) -> None:
    """Fill in the last polygon that holds each point, or -1, by counting the edges that a ray east crosses.

    `polygon` is -1 for the edges of lines. `clearance` is each point's distance from the nearest edge: until
    the track has moved that far, it cannot have crossed one.
    """
    leaves, crossed = len(boxes) // 2, np.empty(len(edges), dtype=np.int64)
    last_x, last_y, safe, answer = 0.0, 0.0, 0.0, -1
    for point in range(len(xy)):
        x, y = xy[point, 0], xy[point, 1]
        if not (x - last_x) ** 2 + (y - last_y) ** 2 < safe:
            count, node = 0, _next_leaf(boxes, 0, x, y, np.inf, y)
            while node:
                for edge in range((node - leaves) * _LEAF, min((node - leaves + 1) * _LEAF, len(edges))):
                    ay, by = edges[edge, 1] - y, edges[edge, 3] - y
                    if polygon[edge] >= 0 and (ay > 0) != (by > 0):
                        crossed[count] = polygon[edge]
                        count += ((edges[edge, 0] - x) * by > (edges[edge, 2] - x) * ay) == (by > 0)
                node = _next_leaf(boxes, node, x, y, np.inf, y)
            last_x, last_y, safe, answer = x, y, clearance[point] ** 2, _last_odd(crossed, count)
        enclosing[point] = answer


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
            return greatest
        count = kept
    return -1


@kernel
def sum_within(edges: Floats, boxes: Floats, xy: Floats, radius: float, areas: bool, sums: Floats) -> None:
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
