"""Hands a NamedTuple of arrays to compiled code as one pointer.

numba would pass each array's size, shape and strides as separate arguments, which for a sampler
makes a thousand in each call. Most of the time to compile then goes into moving them about. Here
they are written to memory once, and a kernel loads a field where it uses it.
"""

import struct
import zlib
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

_WORD = ir.IntType(64)


class Reference(types.Type):
    """numba's type for a packed NamedTuple. Its fields lie one after another, in 8-byte words."""

    def __init__(self, instance_class: Any, members: tuple[Any, ...]) -> None:
        self.instance_class, self.types = instance_class, members
        fields = ", ".join(map(str, members))
        super().__init__(f"{instance_class.__module__}.{instance_class.__name__}({fields})")

    @property
    def mangling_args(self) -> Any:
        return self.instance_class.__name__, (zlib.crc32(self.name.encode()),)


class Packed:
    """A NamedTuple as an entry takes it. It shares the arrays, and keeps them alive."""

    def __init__(self, record: Any) -> None:
        words: list[int] = []
        self._numba_type_ = _numba_type(_write(record, words))
        self.record, self._words = record, np.array(words, dtype=np.int64)
        self.address = self._words.ctypes.data

    def __reduce__(self) -> Any:
        """A copy has arrays at other addresses."""
        return Packed, (self.record,)


def packed(value: Any) -> Any:
    """A NamedTuple packed, and anything else as it is."""
    return Packed(value) if hasattr(value, "_fields") else value


def _write(value: Any, words: list[int]) -> Any:
    """Append a value's words. Returns a key to its type, as making the type itself is slow."""
    if isinstance(value, np.ndarray):
        words += value.ctypes.data, value.size, *value.shape, *value.strides
        flags = value.flags
        layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
        return np.ndarray, (value.dtype, value.ndim, layout, not flags.writeable)
    if isinstance(value, tuple):
        return type(value), tuple([_write(field, words) for field in value])
    if isinstance(value, float):
        words += struct.unpack("q", struct.pack("d", value))
        return float, ()
    words.append(int(value) if isinstance(value, np.bool_) else value.__index__())
    return bool if isinstance(value, bool | np.bool_) else int, ()


@cache
def _numba_type(key: Any) -> Any:
    kind, parts = key
    if kind is np.ndarray:
        return types.Array(typeof(parts[0]).dtype, *parts[1:])
    if not issubclass(kind, tuple):
        return typeof(kind())
    members = tuple(map(_numba_type, parts))
    return types.BaseTuple.from_types(members) if kind is tuple else Reference(kind, members)


def _n_words(kind: Any) -> int:
    if isinstance(kind, Reference | types.BaseTuple):
        return sum(map(_n_words, kind.types))
    return 2 + 2 * int(kind.ndim) if isinstance(kind, types.Array) else 1


def _offsets(kind: Any) -> list[int]:
    return [0, *accumulate(map(_n_words, kind.types))]


def _read(context: Any, builder: Any, kind: Any, words: Any, offset: int) -> Any:
    """The value of a type that starts at an offset."""

    def word(k: int, as_type: Any = _WORD) -> Any:
        place = builder.bitcast(builder.gep(words, [_WORD(offset + k)]), as_type.as_pointer())
        loaded = builder.load(place, typ=as_type)
        # No store to an array can change it, so it may be kept out of loops.
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
        return loaded

    if isinstance(kind, Reference):
        return builder.gep(words, [_WORD(offset)])
    if isinstance(kind, types.BaseTuple):
        members = zip(kind.types, _offsets(kind), strict=False)
        values = [_read(context, builder, own, words, offset + k) for own, k in members]
        return context.make_tuple(builder, kind, values)
    if kind == types.boolean:
        return builder.trunc(word(0), ir.IntType(1))
    if not isinstance(kind, types.Array):
        return word(0, context.get_value_type(kind))
    model, n = context.data_model_manager[kind], kind.ndim
    array = ir.Constant(model.get_value_type(), None)
    fields = {
        "data": word(0, context.get_data_type(kind.dtype).as_pointer()),
        "nitems": word(1),
        "itemsize": _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype))),
    }
    for name, value in fields.items():
        array = builder.insert_value(array, value, model.get_field_position(name))
    for k in range(2 * n):
        place = [model.get_field_position("shape" if k < n else "strides"), k % n]
        array = builder.insert_value(array, word(2 + k), place)
    return array


@register_model(Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return dict(zip(kind.instance_class._fields, kind.types, strict=True)).get(name)


@lower_getattr_generic(Reference)
def _field(context: Any, builder: Any, kind: Any, words: Any, name: str) -> Any:
    k = kind.instance_class._fields.index(name)
    return _read(context, builder, kind.types[k], words, _offsets(kind)[k])


@unbox(Reference)
def _unbox(_kind: Any, given: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(given, "address")
    words = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(c.builder.bitcast(words, _WORD.as_pointer()))
