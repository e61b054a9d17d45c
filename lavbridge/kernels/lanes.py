"""Four floats at a time, for loops too short for the compiler's own vectorizer.

`Lanes` add and multiply with `+` and `*`. They exist only in compiled code, on any processor.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 4
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)
_FUSE = ("contract",)

type Lanes = Any


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


register_model(_LanesType)(_LanesModel)
_LANES = _LanesType()


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _load(_typing: Any, array: Any, _start: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8, typ=_VECTOR)

    return _LANES(array, types.intp), build


def _store(_typing: Any, array: Any, _start: Any, _lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.none(array, types.intp, _LANES), build


def _splat(_typing: Any, _value: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        lanes = ir.Constant(_VECTOR, ir.Undefined)
        for k in range(WIDTH):
            lanes = builder.insert_element(lanes, arguments[0], _INDEX(k))
        return lanes

    return _LANES(types.float64), build


def _total(_typing: Any, _lanes: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        a, b, c, d = (builder.extract_element(arguments[0], _INDEX(k)) for k in range(WIDTH))
        return builder.fadd(builder.fadd(a, c), builder.fadd(b, d))

    return types.float64(_LANES), build


def _define(python_operator: Any, instruction: str) -> None:
    def typed(_typing: Any, _a: Any, _b: Any) -> Any:
        def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=_FUSE)

        return _LANES(_LANES, _LANES), build

    apply: Any = intrinsic(typed)

    def choose(a: Any, b: Any) -> Any:
        return (lambda a, b: apply(a, b)) if a == b == _LANES else None

    overload(python_operator, strict=False)(choose)


_define(operator.add, "fadd")
_define(operator.mul, "fmul")

load: Any = intrinsic(_load)  # load(array, start): from a contiguous array, counted flat
store: Any = intrinsic(_store)  # store(array, start, lanes)
splat: Any = intrinsic(_splat)  # splat(x): x in each lane
total: Any = intrinsic(_total)  # total(lanes): their sum
