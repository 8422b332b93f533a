"""Eight floats as one Numba value.

Numba's own vectoriser pays a set-up and a scalar tail for each loop, which on rows of 30 to 400
numbers makes it slower than torch. A place counts from the start of a whole table.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from xfer_rec.kernels.backends import LANES

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FLAGS = ("contract", "reassoc", "nsz")


class _Lanes(types.Type):
    pass


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


_lanes = _Lanes("lanes")


@intrinsic
def load(_: Any, table: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, table, *arguments), align=4)

    return _lanes(table, types.intp), emit


@intrinsic
def store(_: Any, table: Any, at: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, table, *arguments[:2]), align=4)

    return types.void(table, types.intp, _lanes), emit


@intrinsic
def prefetch(_: Any, table: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, word = _address(context, builder, table, *arguments), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])  # to read, soon, as data

    return types.void(table, types.intp), emit


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [ir.FloatType()(0), *arguments], fastmath=_FLAGS)

    return types.float32(_lanes), emit


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _lanes(_lanes, _lanes), emit


@intrinsic
def reaching(_: Any, left: Any, right: Any) -> Any:
    """A bit for each lane in which ``left >= right``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.fcmp_ordered(">=", *arguments), ir.IntType(LANES))

    return types.uint8(_lanes, _lanes), emit


def _address(context: Any, builder: Any, kind: Any, table: Any, at: Any) -> Any:
    start = context.make_array(kind)(context, builder, table).data
    return builder.bitcast(builder.gep(start, [at]), _VECTOR.as_pointer())


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    type_callable(symbol)(lambda _: lambda left, right: _lanes if left == right == _lanes else None)
    lower_builtin(symbol, _lanes, _lanes)(
        lambda context, builder, signature, arguments: getattr(builder, instruction)(
            *arguments, flags=_FLAGS
        )
    )


for _symbol, _instruction in (
    (operator.add, "fadd"),
    (operator.iadd, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
):
    _define(_symbol, _instruction)
