"""Data frames as `describe_frame` in R sends them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.errors import DataError
from lavbridge.model.spec import Spec

type Record = Mapping[str, Any]


def as_frame(frame: Record | None) -> pd.DataFrame | None:
    """Its rows count from 1, as in R. On the way back, reticulate would add 1 to a RangeIndex."""
    if frame is None:
        return None
    n, columns = frame["n"], frame["columns"]
    result = pd.DataFrame(
        {j: _column(column, n) for j, column in enumerate(columns)},
        pd.Index(np.arange(1, n + 1)),
        copy=False,
    )
    result.columns = pd.Index([column["name"] for column in columns])
    return result


def _column(column: Record, n: int) -> Any:
    if column.get("unusable"):
        return np.full(n, "a list or matrix", dtype=object)
    if "values" not in column:
        return np.broadcast_to(np.nan, n)
    values = np.array(column["values"], dtype=float, ndmin=1)
    if column["levels"] is not None:
        codes = np.nan_to_num(values).astype(int) - 1
        return pd.Categorical.from_codes(codes, column["levels"], column["ordered"])
    # R's NA is a signalling NaN, on which numpy would warn.
    values[np.isnan(values)] = np.nan
    whole = (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
    return values.astype(np.int64) if whole else values


def refuse_nominal(spec: Spec, frame: Record | None) -> None:
    """An unordered factor whose labels look like numbers would otherwise count as numeric."""
    data = spec.data
    numeric = {part for name in data.names for part in name.split(":")} - set(data.categories)
    for column in frame["columns"] if frame else ():
        if column.get("nominal") and column["name"] in numeric:
            raise DataError(
                f"Column {column['name']!r} is an unordered factor. Name it in ordered= if it is "
                "an ordinal item, or recode it as numbers or dummy variables."
            )
