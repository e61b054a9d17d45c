"""One column of a user's frame: finding it, its distinct values, and naming a bad cell."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.arrays import Ints
from lavbridge.errors import DataError, suggestion


def column(frame: pd.DataFrame, name: Hashable) -> pd.Series:
    """The one column of that name."""
    if name not in frame.columns:
        hint = suggestion(name, frame.columns)
        raise DataError(f"The model names {name!r}, which is not a column of the data.{hint}")
    found = frame[name]
    if isinstance(found, pd.DataFrame):
        raise DataError(f"The data have {found.shape[1]} columns named {name!r}. Keep one.")
    return found


def distinct(series: pd.Series) -> tuple[Ints, list[Any]]:
    """Each row's position among the values, or -1, and those in order of first appearance."""
    try:
        codes, values = pd.factorize(series)
    except TypeError:
        raise DataError(f"Column {series.name!r} must hold one plain value in each row.") from None
    return codes.astype(np.int64), values.tolist()


def refuse_cells(series: pd.Series, bad: Any, problem: str) -> None:
    """Raise a DataError that names the first bad cell, if there is one."""
    if bad.any():
        row = int(np.argmax(np.asarray(bad)))
        value, label = series.iloc[[row]].tolist()[0], series.index[[row]].tolist()[0]
        raise DataError(f"Column {series.name!r}, row {label!r}: {value!r} {problem}.")
