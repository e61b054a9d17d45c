"""Users' labels and indexes as JSON, so that they come back with their types and without pickle."""

import datetime as dt
import math
import warnings
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from lavbridge.errors import LavbridgeWarning


def _zone(timezone: dt.tzinfo | None) -> str | None:
    """The name that pandas knows a time zone by. One that has none is saved as UTC."""
    if timezone is None:
        return None
    try:
        return str(pd.Timestamp(0, tz=str(timezone)).tz)
    except KeyError, ValueError:
        return "UTC"


def _timestamp(text: str, zone: str | None, unit: str) -> pd.Timestamp:
    stamp = pd.Timestamp(text).as_unit(unit)
    return stamp.tz_convert(zone) if zone else stamp


# For each tag: the type, its parts, and the way back from those. Subclasses come first.
_TAGS: dict[str, tuple[type, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "float": (float, lambda x: [repr(x)], float),
    "tuple": (tuple, list, lambda *parts: parts),
    "NA": (type(pd.NA), lambda x: [], lambda: pd.NA),
    "NaT": (type(pd.NaT), lambda x: [], lambda: pd.NaT),
    "timestamp": (pd.Timestamp, lambda x: [x.isoformat(), _zone(x.tz), x.unit], _timestamp),
    "datetime": (dt.datetime, lambda x: [x.isoformat()], dt.datetime.fromisoformat),
    "date": (dt.date, lambda x: [x.isoformat()], dt.date.fromisoformat),
    "time": (dt.time, lambda x: [x.isoformat()], dt.time.fromisoformat),
    "duration": (
        pd.Timedelta,
        lambda x: [int(x.to_timedelta64().astype("int64")), x.unit],
        lambda ticks, unit: pd.Timedelta(np.timedelta64(ticks, unit)),
    ),
    "timedelta": (dt.timedelta, lambda x: [x.days, x.seconds, x.microseconds], dt.timedelta),
    "period": (
        pd.Period,
        lambda x: [x.ordinal, x.freqstr],
        lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    "interval": (pd.Interval, lambda x: [x.left, x.right, x.closed], pd.Interval),
    "decimal": (Decimal, lambda x: [str(x)], Decimal),
    "bytes": (bytes, lambda x: [x.hex()], bytes.fromhex),
    "uuid": (UUID, lambda x: [str(x)], UUID),
}


def to_json(value: Any) -> Any:
    """Lists, dicts and JSON's own values stay; any other becomes `{"$": [tag, *parts]}`."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, list):
        return [to_json(item) for item in value]
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, np.datetime64 | np.timedelta64):
        return to_json(pd.Index([value])[0])
    if isinstance(value, np.generic):
        return to_json(float(value) if isinstance(value, np.floating) else value.item())
    for tag, (kind, parts, _) in _TAGS.items():
        if isinstance(value, kind):
            return {"$": [tag, *to_json(parts(value))]}
    warnings.warn(
        f"Labels of the type {type(value).__name__} are saved as text.",
        LavbridgeWarning,
        stacklevel=1,
    )
    return str(value)


def untagged(entry: dict[str, Any]) -> Any:
    """The inverse of `to_json`, as an `object_hook` for `json.loads`."""
    if "$" not in entry:
        return entry
    tag, *parts = entry["$"]
    return _TAGS[tag][2](*parts)


def index_record(index: pd.Index) -> dict[str, Any]:
    """An index as values that `to_json` takes."""
    record: dict[str, Any]
    if isinstance(index, pd.MultiIndex):
        levels = [index_record(index.get_level_values(k)) for k in range(index.nlevels)]
        return {"kind": "levels", "levels": levels}
    if isinstance(index, pd.RangeIndex):
        record = {"kind": "range", "values": [index.start, index.stop, index.step]}
    elif isinstance(index, pd.CategoricalIndex):
        record = {"kind": "categorical", "values": index.codes.tolist(), "ordered": index.ordered}
        record["categories"] = index_record(index.categories)
    elif isinstance(index, pd.DatetimeIndex):
        record = {"kind": "times", "values": index.asi8.tolist(), "unit": index.unit}
        record["zone"] = _zone(index.tz)
    else:
        record = {"kind": "plain", "values": index.tolist(), "dtype": str(index.dtype)}
    return record | {"name": index.name}


def index_from(record: dict[str, Any]) -> pd.Index:
    """The inverse of `index_record`."""
    if record["kind"] == "levels":
        return pd.MultiIndex.from_arrays([index_from(level) for level in record["levels"]])
    values, name = record["values"], record["name"]
    if record["kind"] == "range":
        return pd.RangeIndex(*values, name=name)
    if record["kind"] == "categorical":
        categories = index_from(record["categories"])
        return pd.CategoricalIndex(
            pd.Categorical.from_codes(values, categories, record["ordered"]), name=name
        )
    if record["kind"] == "times":
        times = pd.DatetimeIndex(np.array(values).view(f"M8[{record['unit']}]"), name=name)
        return times.tz_localize("UTC").tz_convert(record["zone"]) if record["zone"] else times
    try:
        return pd.Index(values, dtype=record["dtype"], name=name, tupleize_cols=False)
    except TypeError, NotImplementedError:
        # Some dtypes cannot be rebuilt from their names; the labels themselves are still right.
        return pd.Index(values, name=name, tupleize_cols=False)
