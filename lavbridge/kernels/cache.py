"""Keeps compiled entries on disk, in place of numba's own cache.

numba's misses an edit to a callee's file, fails on a damaged file or a read-only folder, and can
mix up two signatures that two processes save at once. Here each signature has one file, named for
all the source that went into it, written whole and read with a checksum.
"""

import gzip
import hashlib
import pickle
import re
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba import types
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from lavbridge.kernels.packing import Reference
from lavbridge.resources import cache_folder

_HERE = Path(__file__).parent
# Read at import, so that a later edit cannot give its name to the code that is running.
_SOURCES = {
    ".".join([__package__, *path.relative_to(_HERE).with_suffix("").parts]): path.read_bytes()
    for path in _HERE.rglob("*.py")
}


class EntryCache(NullCache):
    """The cache of one entry, as a numba dispatcher calls it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            payload = gzip.decompress(self._path(signature, context).read_bytes())
            return CompileResult._rebuild(context, *pickle.loads(payload))
        except OSError, EOFError, zlib.error:
            _say("lavbridge is compiling its kernels. Later runs reuse them.")
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        path = self._path(signature, compiled.target_context)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, path.name)
                draft.write_bytes(gzip.compress(dumps(compiled._reduce()), compresslevel=1))
                draft.replace(path)
        except OSError:
            _say(
                f"lavbridge cannot write to {path.parent}, so the next run compiles again. "
                "Set LAVBRIDGE_CACHE to a folder that it can write to."
            )

    def _path(self, signature: Any, context: Any) -> Path:
        modules = _with_imports({self._function.__module__, *_homes(signature)})
        setting = sys.version_info[:2], numba.__version__, context.codegen().magic_tuple()
        digest = hashlib.sha256(repr((setting, str(signature), modules)).encode())
        for module in modules:
            digest.update(_SOURCES.get(module, b""))
        return cache_folder() / "kernels" / f"{self._function.__name__}-{digest.hexdigest()[:24]}"


def _homes(kinds: Any) -> Iterator[str]:
    """The modules of the NamedTuple classes among some types, which hold their generics' bodies."""
    for kind in kinds:
        if isinstance(kind, Reference):
            yield kind.instance_class.__module__
        if isinstance(kind, Reference | types.BaseTuple):
            yield from _homes(kind.types)


def _with_imports(modules: set[str]) -> list[str]:
    waiting = list(modules)
    while waiting:
        new = _imports(waiting.pop()) - modules
        modules |= new
        waiting += new
    return sorted(modules)


@cache
def _imports(module: str) -> set[str]:
    """The kernel modules that one names, in either form of `from ... import`."""
    text, found = _SOURCES.get(module, b"").decode(), set()
    for source, names in re.findall(r"from (lavbridge\S*) import (\([^)]*|.*)", text):
        found |= {source, *(f"{source}.{name}" for name in re.findall(r"\w+", names))}
    return found & _SOURCES.keys()


@cache
def _say(text: str) -> None:
    """Once in a process."""
    print(text, file=sys.stderr)
