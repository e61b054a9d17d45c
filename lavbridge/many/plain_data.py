"""Pickles that may hold only data: numbers, text, containers, arrays, frames and fits.

An ordinary pickle can call any function, so opening someone's checkpoint would run their code.
"""

import copyreg
import dataclasses
import io
import pickle
import sys
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.errors import LavbridgeError, LavbridgeWarning
from lavbridge.fit import Fit
from lavbridge.posterior.draws import Posterior

_NAMED = {
    "builtins": "bool bytearray bytes complex dict float frozenset int list range set slice str tuple",
    "collections": "Counter OrderedDict defaultdict deque",
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "numpy": "ndarray",
    "numpy._core.multiarray": "_reconstruct scalar",
    "numpy._core.numeric": "_frombuffer",
    "pandas": "NA Interval Period Timedelta Timestamp",
    "pandas._libs.arrays": "__pyx_unpickle_NDArrayBacked",
    "pandas._libs.internals": "_unpickle_block",
    "pandas._libs.interval": "Interval __pyx_unpickle_IntervalMixin",
    "pandas._libs.missing": "NA",
    "pandas._libs.tslibs.nattype": "_nat_unpickle",
    "pandas._libs.tslibs.timedeltas": "_timedelta_unpickle",
    "pandas._libs.tslibs.timestamps": "_unpickle_timestamp",
    "pandas.core.indexes.base": "_new_Index",
    "pandas.core.indexes.datetimes": "_new_DatetimeIndex",
    "pandas.core.indexes.interval": "_new_IntervalIndex",
    "pandas.core.internals.managers": "BlockManager SingleBlockManager",
    "pyarrow.lib": "_restore_array chunked_array py_buffer type_for_alias",
    "types": "SimpleNamespace",
}
_LIBRARY_KINDS = (
    np.dtype,
    np.generic,
    pd.DataFrame,
    pd.Series,
    pd.Index,
    pd.api.extensions.ExtensionArray,
    pd.api.extensions.ExtensionDtype,
    pd.offsets.BaseOffset,
)


def dump_data(value: Any) -> bytes:
    """Raises an error for a value that `load_data` would refuse."""
    stream = io.BytesIO()
    _Bare(stream).dump(value)
    load_data(stream.getvalue())
    return stream.getvalue()


def load_data(payload: bytes) -> Any:
    """Raises a `pickle.UnpicklingError` that names the first thing which is not plain data."""
    return _DataOnly(io.BytesIO(payload)).load()


class _Bare(pickle.Pickler):
    """Leaves out what a fit has cached, and the tracebacks that Dask has pickle add to errors."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Posterior):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return copyreg.__newobj__, (type(value),), fields  # type: ignore[attr-defined]
        if isinstance(value, LavbridgeError | LavbridgeWarning):
            return value.__reduce__()
        return NotImplemented


class _DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name in _NAMED.get(module, "").split():
            return super().find_class(module, name)
        package = module.partition(".")[0]
        # Importing a module runs it, so only those that are loaded already are looked into.
        found = vars(sys.modules[module]).get(name) if module in sys.modules else None
        if isinstance(found, type) and package == found.__module__.partition(".")[0]:
            if package in ("numpy", "pandas") and issubclass(found, _LIBRARY_KINDS):
                return found
            if package == "lavbridge" and _is_record(found):
                return found
        raise pickle.UnpicklingError(f"{module}.{name}")


def _is_record(kind: type) -> bool:
    """Whether making one of our objects only stores its arguments. A `Model` would call R."""
    is_plain = dataclasses.is_dataclass(kind) and kind.__module__ != "lavbridge.api"
    return is_plain or issubclass(kind, tuple | str | Exception | Fit)
