"""Reads and writes R's own file format."""

import gzip
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.bridge.session import RError, call
from lavbridge.errors import DataError, LavbridgeError
from lavbridge.model.nominal import ValueLabels


def serialize_fit(
    lavaan: Any,
    table: pd.DataFrame,
    draws: Floats,
    names: tuple[str, ...],
    about: Mapping[str, Any],
) -> bytes:
    """A fit's parts as one list, in the bytes of an .rds file. `draws` is shaped (chain, draw, name)."""
    columns = {name: column.to_numpy() for name, column in table.items()}
    parts = {"lavaan": lavaan, "table": columns, "draws": draws, "names": names, "about": about}
    try:
        return gzip.compress(call("serialize_fit", **parts).value, compresslevel=6)
    except RError as error:
        raise LavbridgeError(f"R cannot serialize the fit: {error}") from None


def read_rds(path: Path, labels: Collection[str]) -> tuple[pd.DataFrame, dict[str, ValueLabels]]:
    """A saved data frame, and its columns' value labels. Those in `labels` come as their words."""
    try:
        found = call("read_frame", path=str(path.absolute()), labels=list(labels)).value
    except RError as error:
        raise DataError(f"R finds no data frame in it: {error}") from None
    frame = pd.concat(map(r_column, found), axis=1) if found else pd.DataFrame()
    return frame, {column["name"]: value_labels(column) for column in found}


def r_column(column: Mapping[str, Any]) -> pd.Series:
    """A column as `plain_column` in R describes it: numbers, text or a Categorical."""
    numbers = np.array(column["values"], dtype=float, ndmin=1)
    if column["levels"] is None:
        # R's NA is a signalling NaN, on which numpy would warn.
        numbers[np.isnan(numbers)] = np.nan
        return pd.Series(numbers, name=column["name"], copy=False)
    codes = np.nan_to_num(numbers).astype(int) - 1
    factor = pd.Categorical.from_codes(codes, column["levels"], column["ordered"])
    return pd.Series(factor, name=column["name"], dtype=object if column["text"] else None)


def value_labels(column: Mapping[str, Any]) -> ValueLabels:
    """haven's labels of such a column."""
    return dict(zip(column["codes"] or (), column["words"] or (), strict=True))
