"""Starts R once, and calls the functions in `r_helpers/` with plain Python values."""

import atexit
import logging
import os
import re
import sys
import threading
import warnings
import weakref
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from lavbridge.errors import SetupError
from lavbridge.interrupts import interrupts_held
from lavbridge.resources import shipped

OLDEST_R = (4, 5)
OLDEST_LAVAAN = (0, 7, 2)
_GET_R = "Install R 4.5 or later and put it on the PATH or set R_HOME, or use ./run in a clone."
_GET_LAVAAN = 'In R, run install.packages("lavaan").'
_ONE_CALL_AT_A_TIME = threading.RLock()
# rpy2 takes no lock to release an R object, which would corrupt R while another thread runs it.
# The objects that we hand out wait here, once unused, for the next call.
_UNUSED: list[Any] = []

if hasattr(os, "register_at_fork"):
    # A child must not inherit R in the middle of another thread's call.
    os.register_at_fork(
        before=_ONE_CALL_AT_A_TIME.acquire,
        after_in_parent=_ONE_CALL_AT_A_TIME.release,
        after_in_child=_ONE_CALL_AT_A_TIME.release,
    )


class RError(Exception):
    """An error raised in R, which the caller turns into one that a user can act on."""


class Reply(NamedTuple):
    """What an R function returned, and the warnings that it raised."""

    value: Any
    warnings: list[str]


class _Session(NamedTuple):
    rinterface: Any
    helpers: Any
    versions: dict[str, str]


def call(function: str, *, convert: bool = True, **arguments: Any) -> Reply:
    """Call a function from `r_helpers/R/bridge-*.R`. Without `convert`, its value stays in R."""
    with _ONE_CALL_AT_A_TIME:
        started = _session()
        _UNUSED.clear()
        try:
            with interrupts_held(partial(_interrupt_r, started.rinterface, True)):
                outcome = _outcome(started, function, arguments, convert)
        finally:
            _interrupt_r(started.rinterface, False)
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def _outcome(
    started: _Session, function: str, arguments: Mapping[str, Any], convert: bool
) -> Reply | BaseException:
    """Returns an error rather than raise it, as its traceback would keep R objects past the lock."""
    ri, helpers, _ = started
    outcome = helpers["guarded"](helpers[function], _to_r(ri, arguments))
    parts = dict(zip(outcome.names, outcome, strict=True))
    if "interrupted" in parts:
        return KeyboardInterrupt()
    if "error" in parts:
        return RError(_tidy(parts["error"][0]))
    value = _from_r(ri, parts["value"]) if convert else parts["value"]
    if not convert and value is not ri.NULL:
        weakref.finalize(value, _UNUSED.append, value.__sexp__)
    return Reply(value, [_tidy(text[0]) for text in parts["warnings"]])


def _interrupt_r(ri: Any, pending: bool) -> None:
    setattr(ri.openrlib.rlib, "UserBreak" if os.name == "nt" else "R_interrupts_pending", pending)


def is_r_object(value: object) -> bool:
    """Whether a value is an R object that rpy2 holds. This does not start R."""
    return any(kind.__module__.startswith("rpy2.") for kind in type(value).__mro__)


def versions() -> dict[str, str]:
    """The versions of R and lavaan, under the keys "r" and "lavaan"."""
    with _ONE_CALL_AT_A_TIME:
        return dict(_session().versions)


def check_versions(found: Mapping[str, str | None]) -> None:
    """Raise a SetupError unless R and lavaan are recent enough."""
    if _numbers(found["r"]) < OLDEST_R:
        raise SetupError(f"R {found['r']} is too old. {_GET_R}")
    if found["lavaan"] is None:
        raise SetupError(f"The R package lavaan is not installed. {_GET_LAVAAN}")
    if _numbers(found["lavaan"]) < OLDEST_LAVAAN:
        raise SetupError(f"lavaan {found['lavaan']} is older than 0.7-2. {_GET_LAVAAN}")


@cache
def _session() -> _Session:
    if "rpycall" in sys.modules:
        # Under reticulate R is running already, and an import in another thread would call it.
        return _start()
    with ThreadPoolExecutor(1) as pool:
        # R starts without holding the GIL, in about the time that every fit's slowest import takes.
        pool.submit(import_module, "arviz_stats.base")
        return _start()


@interrupts_held()  # rpy2 also sets a handler of its own, which would leave R deaf under reticulate
def _start() -> _Session:
    warnings.filterwarnings("ignore", "R is not initialized by the main thread")
    logging.getLogger("rpy2").setLevel(logging.ERROR)
    try:
        import rpy2.rinterface as ri

        ri.initr()
    except Exception as error:
        raise SetupError(f"R could not be started ({error}). {_GET_R}") from error
    if hasattr(os, "register_at_fork"):
        # In ending R, a child would delete the temporary folder that it shares with its parent.
        os.register_at_fork(after_in_child=partial(atexit.unregister, ri.endr))
    helpers = ri.baseenv["new.env"](parent=ri.baseenv)
    for source in sorted((shipped("r_helpers") / "R").glob("bridge-*.R")):
        ri.baseenv["sys.source"](str(source), envir=helpers)
    found = _from_r(ri, helpers["installed_versions"]())
    check_versions(found)
    return _Session(ri, helpers, found)


def _numbers(version: str | None) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version or ""))


def _tidy(message: str) -> str:
    """Drop the name of lavaan's internal function and its terminal colours from a message."""
    plain = re.sub(r"\x1b\[[0-9;]*m", "", message)
    return re.sub(r"^lavaan->\S*\(\):\s*", "", plain.strip()).replace(" \n   ", " ")


def _to_r(ri: Any, value: Any) -> Any:
    """Mappings become named lists, lists unnamed ones, and tuples and arrays vectors."""
    if value is None:
        return ri.NULL
    if isinstance(value, ri.Sexp):
        return value
    if isinstance(value, Mapping):
        result = _to_r(ri, list(value.values()))
        result.names = ri.StrSexpVector(list(value))
        return result
    if isinstance(value, list):
        return ri.ListSexpVector([_to_r(ri, item) for item in value])
    array = np.asarray(value)
    if array.dtype.kind in "UO":
        return ri.StrSexpVector([str(item) for item in array.ravel()])
    if array.dtype.kind == "b":
        return ri.BoolSexpVector(array.ravel().tolist())
    result = ri.FloatSexpVector.from_memoryview(memoryview(array.astype(float).ravel(order="F")))
    if array.ndim > 1:
        result.do_slot_assign("dim", ri.IntSexpVector(array.shape))
    return result


def _from_r(ri: Any, value: Any) -> Any:
    """Lists become dicts or lists, raw vectors bytes, and others lists or their only element."""
    if value is ri.NULL or value.typeof == ri.RTYPES.NILSXP:
        return None
    if value.typeof == ri.RTYPES.RAWSXP:
        return np.asarray(value).tobytes()
    if value.typeof == ri.RTYPES.VECSXP:
        items = [_from_r(ri, item) for item in value]
        unnamed = value.names.typeof == ri.RTYPES.NILSXP
        return items if unnamed else dict(zip(value.names, items, strict=True))
    if value.typeof in (ri.RTYPES.REALSXP, ri.RTYPES.INTSXP) and len(value):
        numbers = np.asarray(value.memoryview()).ravel(order="F").tolist()
        # R's NA is a signalling NaN, on which numpy's arithmetic warns.
        items = [x if x == x else np.nan for x in numbers]
    else:
        items = [None if item is ri.NA_Character else item for item in value]
    return items[0] if len(items) == 1 else items
