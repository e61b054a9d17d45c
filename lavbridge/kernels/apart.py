"""Calls an entry by its address, so that a large one is compiled once.

numba copies a kernel into each caller, and optimizes it again at each level of the calls above it.
"""

import zlib
from typing import Any, NamedTuple

import numba
from numba import types
from numba.extending import intrinsic


class Apart(NamedTuple):
    """Where an entry that returns a float is in this process, and for which argument types."""

    address: int = 0
    signature: int = 0


def _digest(kinds: Any) -> int:
    return zlib.crc32(str(tuple(kinds)).encode())


def compiled_apart(function: Any, *example: Any) -> Apart:
    """Compile an entry for arguments like these, or load it from disk."""
    kinds = tuple(map(numba.typeof, example))
    function.compile(kinds)
    compiled = function.overloads[kinds]
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return Apart(address, _digest(kinds))


def _call(_typing: Any, apart: Any, arguments: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        convention, kinds = context.call_conv, tuple(arguments)
        address, digest = (builder.extract_value(given[0], k) for k in range(2))
        with builder.if_then(
            builder.icmp_signed("!=", digest, digest.type(_digest(kinds))), likely=False
        ):
            convention.return_user_exc(builder, TypeError, ("compiled for other argument types",))
        pointer = convention.get_function_type(types.float64, kinds).as_pointer()
        values = [builder.extract_value(given[1], k) for k in range(len(kinds))]
        status, result = convention.call_function(
            builder, builder.inttoptr(address, pointer), types.float64, kinds, values
        )
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return result

    return types.float64(apart, arguments), build


call_apart: Any = intrinsic(_call)  # call_apart(apart, (argument, ...))
