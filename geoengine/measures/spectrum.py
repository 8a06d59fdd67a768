"""Eigenvalues of many small symmetric matrices at once.

LAPACK spends most of its time on call overhead at this size. Here `LANES` matrices lie side by side on the
last axis, and every innermost loop runs over them without branching, so that it becomes vector instructions.
"""

import numpy as np

from geoengine.arrays import Floats
from geoengine.kernels import vector_kernel

LANES = 64  # with fewer, the compiler unrolls the lane loops instead of vectorising them
_TINY = 1e-100  # keeps divisors above zero, far below the rounding error of a matrix with trace 1
_MOST_SWEEPS = 40
# A sweep's state lies at fixed offsets in one array: the compiler vectorises only if it can rule out overlap.
_SHIFT, _COSINE, _SINE, _GAMMA, _PIVOT = range(0, 5 * LANES, LANES)


@vector_kernel
def tridiagonalise(matrix: Floats, diagonal: Floats, squared_off: Floats, scratch: Floats) -> None:
    """Reduce lower triangles, (size, size, LANES), by Householder reflections. Overwrites `matrix`.

    `squared_off[i]` is the square of the element that joins i and i + 1. `scratch` is (size + 2, LANES).
    """
    size = len(diagonal)
    weight, overlap = scratch[size], scratch[size + 1]
    for last in range(size - 1, 0, -1):
        normal, length = matrix[last], squared_off[last - 1]
        for lane in range(LANES):
            length[lane] = 0.0
            overlap[lane] = 0.0
        for i in range(last):
            for lane in range(LANES):
                length[lane] += normal[i, lane] * normal[i, lane]
                scratch[i, lane] = 0.0
        if last == 1:
            break
        for lane in range(LANES):
            pivot = normal[last - 1, lane]
            root = np.copysign(np.sqrt(length[lane]), pivot)
            weight[lane] = 1.0 / (length[lane] + pivot * root + _TINY) if length[lane] > 1e-60 else 0.0
            normal[last - 1, lane] = pivot + root
        for i in range(last):
            for j in range(last):
                element = matrix[max(i, j), min(i, j)]
                for lane in range(LANES):
                    scratch[i, lane] += element[lane] * normal[j, lane]
            for lane in range(LANES):
                scratch[i, lane] *= weight[lane]
                overlap[lane] += scratch[i, lane] * normal[i, lane]
        for i in range(last):
            for lane in range(LANES):
                scratch[i, lane] -= 0.5 * weight[lane] * overlap[lane] * normal[i, lane]
            for j in range(i + 1):
                element = matrix[i, j]
                for lane in range(LANES):
                    element[lane] -= normal[i, lane] * scratch[j, lane] + scratch[i, lane] * normal[j, lane]
    for i in range(size):
        for lane in range(LANES):
            diagonal[i, lane] = matrix[i, i, lane]


@vector_kernel
def diagonalise(diagonal: Floats, squared_off: Floats) -> None:
    """Turn `diagonal` into the eigenvalues by root-free QL sweeps (Pal, Walker and Kahan), in place.

    The matrices must have a trace of about 1. All lanes sweep until the slowest has converged.
    """
    size = len(diagonal)
    state = np.empty(5 * LANES)
    for top in range(size - 1):
        for _ in range(_MOST_SWEEPS):
            unconverged = 0
            for lane in range(LANES):
                unconverged += squared_off[top, lane] > 1e-14 * diagonal[top, lane] ** 2 + 1e-33
            if unconverged == 0:
                break
            for lane in range(LANES):
                half_gap = 0.5 * (diagonal[top + 1, lane] - diagonal[top, lane])
                off = squared_off[top, lane]
                reach = np.copysign(np.sqrt(half_gap * half_gap + off + _TINY), half_gap)
                state[_SHIFT + lane] = diagonal[top, lane] - off / (half_gap + reach)
            for lane in range(LANES):
                gamma = diagonal[size - 1, lane] - state[_SHIFT + lane]
                state[_COSINE + lane], state[_SINE + lane] = 1.0, 0.0
                state[_GAMMA + lane], state[_PIVOT + lane] = gamma, gamma * gamma
            for i in range(size - 2, top - 1, -1):
                _rotate(diagonal[i:].reshape(-1), squared_off[i:].reshape(-1), state)
            for lane in range(LANES):
                squared_off[top, lane] = state[_SINE + lane] * state[_PIVOT + lane]
                diagonal[top, lane] = state[_SHIFT + lane] + state[_GAMMA + lane]


@vector_kernel
def _rotate(diagonal: Floats, squared_off: Floats, state: Floats) -> None:
    """Apply one rotation of a sweep to the first two rows of the flattened bands."""
    for lane in range(LANES):
        upper, off = diagonal[lane], squared_off[lane] + _TINY
        pivot, old_gamma = state[_PIVOT + lane], state[_GAMMA + lane]
        old_cosine, old_sine = state[_COSINE + lane], state[_SINE + lane]
        length = pivot + off
        inverse = 1.0 / length
        cosine, sine = pivot * inverse, off * inverse
        gamma = cosine * (upper - state[_SHIFT + lane]) - sine * old_gamma
        squared_off[LANES + lane] = old_sine * length
        diagonal[LANES + lane] = old_gamma + upper - gamma
        usual, degenerate = gamma * gamma * length / pivot, old_cosine * off
        state[_PIVOT + lane] = usual if pivot > 1e-180 else degenerate
        state[_COSINE + lane], state[_SINE + lane], state[_GAMMA + lane] = cosine, sine, gamma
