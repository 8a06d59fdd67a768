"""A number type for kernels that holds 16 floats and works on them all at once.

The compiler vectorises long plain loops by itself, but not a recursion over a few states. Written with this
type, such a recursion reads as usual and runs 16 copies in the processor's vector registers.

Only `inference` uses it. It rests on the low-level extension API of numba, which any release may change, so
pyproject.toml holds numba to one release, which fixes its own llvmlite.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16

intrinsic: Any = extending.intrinsic  # its type hints take the typing context for an argument

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def _is_plain(array: Any) -> bool:
    return array.dtype == types.float64 and array.layout == "C"


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Return `array.flat[index : index + LANES]`, with no check of the bounds."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, array, *given), align=8)

    return (_lanes(array, types.intp), build) if _is_plain(array) else None


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Set `array.flat[index : index + LANES]`, with no check of the bounds."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.store(given[2], _address(context, builder, array, *given[:2]), align=8)

    return (types.void(array, types.intp, _lanes), build) if _is_plain(array) else None


@intrinsic
def every(typing: Any, number: Any) -> Any:
    """Return the same number in every lane."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), given[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float64), build


@intrinsic
def across(typing: Any, value: Any) -> Any:
    """Return the sum over the lanes, added half to half."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        total, width = given[0], LANES
        while width := width // 2:
            picks = ir.VectorType(ir.IntType(32), width)
            halves = [
                builder.shuffle_vector(total, total, picks(list(range(at, at + width)))) for at in (0, width)
            ]
            total = builder.fadd(*halves)
        return builder.extract_element(total, ir.IntType(32)(0))

    return types.float64(_lanes), build


@intrinsic
def larger(typing: Any, left: Any, right: Any) -> Any:
    """Return the larger number in each lane."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *given), *given)

    return _lanes(_lanes, _lanes), build


@intrinsic
def power_of_two(typing: Any, exponent: Any) -> Any:
    """Return 2 ** n in each lane, given n + `WHOLE`, whose lowest bits are then the exponent's."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        bits = ir.VectorType(ir.IntType(64), LANES)
        return builder.bitcast(builder.shl(builder.bitcast(given[0], bits), bits([52] * LANES)), _VECTOR)

    return _lanes(_lanes), build


WHOLE = 2.0**52 + 1023  # adding it rounds to a whole number, and biases that as a float's exponent is


def _define(symbol: Any, instruction: str) -> None:
    @type_callable(symbol)
    def typing(context: Any) -> Any:
        return lambda left, right: _lanes if left == right == _lanes else None

    @lower_builtin(symbol, _LanesType, _LanesType)
    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return getattr(builder, instruction)(*given, flags=["contract"])


for _name in ("add", "sub", "mul", "truediv"):
    for _symbol in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _define(_symbol, f"f{_name[-3:]}")


def aligned(*shape: int) -> Any:
    """Return an empty array that starts on a cache line. NumPy's own do not, which splits half the loads in two."""
    size = math.prod(shape)
    spare = np.empty(size + 7)
    start = -spare.__array_interface__["data"][0] % 64 // 8
    return spare[start : start + size].reshape(shape)
