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


def read_rds(path: Path, labels: Collection[str]) -> pd.DataFrame:
    """A saved data frame. Ordered factors keep their order, and those in `labels` their words."""
    try:
        found = call("read_frame", path=str(path.absolute()), labels=list(labels)).value
    except RError as error:
        raise DataError(f"R finds no data frame in it: {error}") from None
    columns = [_series(**column) for column in found]
    return pd.concat(columns, axis=1) if columns else pd.DataFrame()


def _series(name: str, values: Any, levels: list[str] | None, ordered: bool) -> pd.Series:
    numbers = np.atleast_1d(np.asarray(values, dtype=float))
    if levels is None:
        return pd.Series(numbers, name=name)
    codes = np.nan_to_num(numbers).astype(int) - 1
    factor = pd.Series(pd.Categorical.from_codes(codes, levels, ordered), name=name)
    return factor if ordered else factor.astype(object)
