"""Data frames as `describe_frame` in R sends them."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.bridge.files import r_column, value_labels
from lavbridge.errors import DataError
from lavbridge.model.dummies import parts_of
from lavbridge.model.nominal import labelled_categories
from lavbridge.model.spec import Spec

type Record = Mapping[str, Any]


def as_frame(
    frame: Record | None, covariates: Collection[str] = (), nominal: bool | None = None
) -> pd.DataFrame | None:
    """Its rows count from 1, as in R. On the way back, reticulate would add 1 to a RangeIndex.

    `nominal` says that the `covariates` are categorical, whatever their value labels suggest.
    """
    if frame is None:
        return None
    n, columns = frame["n"], frame["columns"]
    result = pd.DataFrame(
        {
            j: _covariate(column, nominal) if column["name"] in covariates else _column(column, n)
            for j, column in enumerate(columns)
        },
        pd.Index(np.arange(1, n + 1)),
        copy=False,
    )
    result.columns = pd.Index([column["name"] for column in columns])
    return result


def _covariate(column: Record, nominal: bool | None) -> Any:
    if column.get("unusable"):
        raise DataError(f"Column {column['name']!r} is a list or matrix. Make it a plain column.")
    series = r_column(column)
    if column["nominal"]:
        return series.cat.as_unordered().array
    if labels := value_labels(column):
        return labelled_categories(series, labels, nominal).array
    return series.array


def _column(column: Record, n: int) -> Any:
    if column.get("unusable"):
        return np.full(n, "a list or matrix", dtype=object)
    if "values" not in column:
        return np.broadcast_to(np.nan, n)
    series = r_column(column)
    if column["levels"] is not None:
        return series.array
    values = series.to_numpy()
    whole = (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
    return values.astype(np.int64) if whole else values


def refuse_nominal(spec: Spec, frame: Record | None) -> None:
    """An unordered factor whose labels look like numbers would otherwise count as numeric."""
    data = spec.data
    numeric = set(parts_of(data.names)) - {*data.categories, *data.levels}
    for column in frame["columns"] if frame else ():
        if column.get("nominal") and column["name"] in numeric:
            raise DataError(
                f"Column {column['name']!r} is an unordered factor. Name it in ordered= if it is "
                "an ordinal item, or recode it as numbers."
            )
