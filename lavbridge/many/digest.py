"""A fingerprint of models, data and functions that is the same in every process.

A pickle is not: it depends on the order of sets, on which objects happen to be shared, and on the
file and line where a function stands.
"""

import dataclasses
import dis
import hashlib
import io
import pickle
import sys
from itertools import chain
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from lavbridge.model.data import Data
from lavbridge.model.spec import Spec


def digest(value: Any) -> str:
    """Covers a user's function by its code and by the values and functions that it names."""
    return _digest(value, ())


def _digest(value: Any, around: tuple[Any, ...]) -> str:
    stream = io.BytesIO()
    _Describer(stream, around).dump(value)
    return hashlib.sha256(stream.getbuffer()).hexdigest()


class _Describer(pickle.Pickler):
    """`around` holds the definitions that are being described, as they may name themselves."""

    def __init__(self, stream: io.BytesIO, around: tuple[Any, ...]) -> None:
        super().__init__(stream, protocol=4)
        self.fast, self._around = True, around

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, FunctionType | type):
            name = f"{value.__module__}.{value.__qualname__}"
            if value in self._around or _is_installed(value):
                return name
            return _digest(_definition(value), (*self._around, value))
        parts = _parts(value, self._around)
        return None if parts is None else _digest(parts, self._around)


def _parts(value: Any, around: tuple[Any, ...]) -> Any:
    """What defines a value, or None to pickle it. Derived numbers would vary with the processor."""
    if isinstance(value, set | frozenset):
        return sorted(_digest(member, around) for member in value)
    if isinstance(value, np.ndarray):
        cells = value.tolist() if value.dtype.kind in "OT" else value.tobytes()
        return str(value.dtype), value.shape, cells
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names, value.co_exceptiontable
    if isinstance(value, Spec):
        return value.layout, value.data, value.prior_texts()
    if isinstance(value, Data) and value.cases is not None:
        return value.names, value.group_labels, value.categories, value.cases, value.n_dropped
    if dataclasses.is_dataclass(value):
        return type(value), [getattr(value, field.name) for field in dataclasses.fields(value)]
    return None


def _is_installed(definition: FunctionType | type) -> bool:
    """Whether it is a library's, and so known by its name. A closure is not, whoever made it."""
    is_closure = isinstance(definition, FunctionType) and "<locals>" in definition.__qualname__
    return not is_closure and _is_library(definition.__module__ or "")


def _is_library(module: str) -> bool:
    if module == "__main__":
        return False
    folders = Path(getattr(sys.modules.get(module), "__file__", None) or "").parts
    known = module.partition(".")[0] in ("lavbridge", *sys.stdlib_module_names)
    return known or "site-packages" in folders or "dist-packages" in folders


def _definition(value: FunctionType | type) -> Any:
    if isinstance(value, type):
        methods = [member for member in vars(value).values() if isinstance(member, FunctionType)]
        return value.__qualname__, value.__bases__, [method.__code__ for method in methods]
    instructions = _instructions(value.__code__)
    names = sorted({i.argval for i in instructions if i.opname in ("LOAD_GLOBAL", "LOAD_NAME")})
    named = [value.__globals__[name] for name in names if name in value.__globals__]
    # `helpers.extract(fit)` names a function through its module.
    attributes = sorted({i.argval for i in instructions if i.opname == "LOAD_ATTR"})
    reached = [
        vars(module)[name]
        for module in named
        if isinstance(module, ModuleType) and not _is_library(module.__name__)
        for name in attributes
        if name in vars(module)
    ]
    enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
    return value.__code__, value.__defaults__, value.__kwdefaults__, enclosed, named, reached


def _instructions(code: CodeType) -> list[dis.Instruction]:
    inner = [_instructions(part) for part in code.co_consts if isinstance(part, CodeType)]
    return [*dis.get_instructions(code), *chain.from_iterable(inner)]
