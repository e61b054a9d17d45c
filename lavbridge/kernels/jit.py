"""How kernels are compiled, cached and dispatched.

A `kernel` is called by other kernels only and may not allocate. It is compiled without reference
counting and without a Python wrapper, which halves the time to compile it and the time to pass it
a NamedTuple of arrays. An `entry` is called from Python and may allocate.

A kernel cannot return an array or assign to a slice. Do not use numba's `inline="always"`: its
dead-code pass drops writes to arrays that are held in a NamedTuple.
"""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event
from numba.extending import overload, register_jitable

from lavbridge.kernels.deferred import DeferredCompiler
from lavbridge.resources import cache_folder

# No "nnan" or "ninf": densities signal with both.
_SHARED = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
_KERNEL = _SHARED | {"_nrt": False, "no_cfunc_wrapper": True, "pipeline_class": DeferredCompiler}


def _cache_directory() -> str:
    """A folder named for all kernel sources, as numba misses an edit to a callee's file."""
    digest = hashlib.sha256(numba.__version__.encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return str(cache_folder() / "kernels" / digest.hexdigest()[:16])


_CACHE_DIRECTORY = _cache_directory()


class ByContent:
    """Tells numba where an entry's machine code is kept. The folder's name says that it is fresh."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._py_file = function.__code__.co_filename

    @classmethod
    def from_function(cls, function: Callable[..., Any], _path: str) -> "ByContent":
        return cls(function)

    def ensure_cache_path(self) -> None:
        Path(_CACHE_DIRECTORY).mkdir(parents=True, exist_ok=True)

    def get_cache_path(self) -> str:
        return _CACHE_DIRECTORY

    def get_source_stamp(self) -> int:
        return 0

    def get_disambiguator(self) -> str:
        return "0"


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Make a function callable from compiled code. From Python it runs uncompiled."""
    return cast(F, register_jitable(**_KERNEL)(function))


def entry[F: Callable[..., Any]](function: F) -> F:
    """Compile a function on its first call from Python, keep it on disk and release the GIL."""
    users_choice = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.ByContent"
    try:
        compiled = numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **_SHARED)(function)
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = users_choice
    return cast(F, compiled)


def specialized[F: Callable[..., Any]](function: F, *example: Any) -> F:
    """An entry compiled for arguments like these. It skips the type checks, which are slow."""
    return cast(F, cast(Any, function).compile(tuple(map(numba.typeof, example))))


class _Announcer(event.Listener):
    """Says, once in a process, why the user is waiting."""

    announced = False

    def on_start(self, started: Any) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("lavbridge.")
        if ours and not self.announced:
            self.announced = True
            print("lavbridge is compiling its kernels. Later runs reuse them.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())

_IMPLEMENTATIONS: dict[tuple[Callable[..., Any], type], Callable[..., Any]] = {}


def generic[F: Callable[..., Any]](declaration: F) -> F:
    """Declare a kernel whose body depends on the NamedTuple class of its first argument.

    Passing a compiled function as an argument would do the same, but defeats the disk cache.
    """

    def choose(first: Any, *rest: Any) -> Callable[..., Any]:
        return _IMPLEMENTATIONS[declaration, first.instance_class]

    overload(declaration, jit_options=_KERNEL, strict=False)(choose)
    return declaration


def implements[F: Callable[..., Any]](
    declaration: Callable[..., Any], kind: type
) -> Callable[[F], F]:
    """Give a `generic` kernel its body for one NamedTuple class."""

    def register(function: F) -> F:
        _IMPLEMENTATIONS[declaration, kind] = function
        return function

    return register
