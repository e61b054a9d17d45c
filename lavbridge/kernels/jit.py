"""How kernels are compiled, cached and dispatched.

A `kernel` is called by other kernels only and may not allocate. It is compiled without reference
counting and without a Python wrapper, which halves the time to compile it. An `entry` is called
from Python and may allocate.

A kernel cannot return an array, assign to a slice or unpack a NamedTuple. Do not use numba's
`inline="always"`: its dead-code pass drops writes to arrays that are held in a NamedTuple.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable

from lavbridge.kernels.cache import EntryCache
from lavbridge.kernels.deferred import DeferredCompiler
from lavbridge.kernels.packing import packed

# No "nnan" or "ninf": densities signal with both.
_SHARED = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
_KERNEL = _SHARED | {"_nrt": False, "no_cfunc_wrapper": True, "pipeline_class": DeferredCompiler}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Make a function callable from compiled code. From Python it runs uncompiled."""
    return cast(F, register_jitable(**_KERNEL)(function))


@kernel
def as_variable(flag: bool) -> bool:
    """numba compiles a callee anew for a literal argument. This shares the version that it has."""
    return bool(np.bool_(flag))


def entry[F: Callable[..., Any]](function: F) -> F:
    """Compile a function on its first call from Python, keep it on disk and release the GIL."""
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **_SHARED)(function)
    compiled._cache = EntryCache(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled(*map(packed, arguments))

    vars(call)["compiled"] = compiled
    return cast(F, call)


def bound(function: Callable[..., Any], *first: Any) -> Callable[..., Any]:
    """An entry with its first arguments packed once, for a caller who passes them many times."""
    return partial(function, *map(packed, first))


_IMPLEMENTATIONS: dict[tuple[Callable[..., Any], type], Callable[..., Any]] = {}


def generic[F: Callable[..., Any]](declaration: F) -> F:
    """Declare a kernel whose body depends on the NamedTuple class of its first argument.

    Passing a compiled function as an argument would do the same, but defeats the disk cache. The
    declaration's own body serves each class that has none.
    """

    @wraps(declaration)
    def dispatch(first: Any, *rest: Any) -> Any:
        return _IMPLEMENTATIONS.get((dispatch, type(first)), declaration)(first, *rest)

    def choose(first: Any, *rest: Any) -> Callable[..., Any]:
        return _IMPLEMENTATIONS.get((dispatch, first.instance_class), declaration)

    overload(dispatch, jit_options=_KERNEL, strict=False)(choose)
    return cast(F, dispatch)


def implements[F: Callable[..., Any]](
    declaration: Callable[..., Any], kind: type
) -> Callable[[F], F]:
    """Give a `generic` kernel its body for one NamedTuple class, in the module of either.

    The cache would miss an edit to a body anywhere else.
    """

    def register(function: F) -> F:
        assert function.__module__ in (declaration.__module__, kind.__module__)
        _IMPLEMENTATIONS[declaration, kind] = function
        return function

    return register
