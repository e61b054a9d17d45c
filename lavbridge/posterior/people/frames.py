"""From a user's new rows to cases, and from cases back to frames with the user's labels and values."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats, Ints
from lavbridge.density.patterns import cases_of
from lavbridge.errors import DataError, listing
from lavbridge.model.data import Cases
from lavbridge.model.dummies import expanded, refuse_missing_levels, with_dummies, without_dummies
from lavbridge.model.frames import cluster_codes, encode, label_codes
from lavbridge.model.spec import Spec
from lavbridge.posterior.nodes import outcomes


def cases_for(spec: Spec, frame: pd.DataFrame | None, optional: Sequence[str] = ()) -> Cases:
    """The fit's own rows, or all rows of a new frame, which may lack the `optional` columns."""
    if frame is None:
        return cases_of(spec)
    if not isinstance(frame, pd.DataFrame):
        hint = " For one row, write df.loc[[label]]." if isinstance(frame, pd.Series) else ""
        raise DataError(f"The data must be a pandas DataFrame, not {type(frame).__name__}.{hint}")
    if not len(frame):
        raise DataError("The data have no rows.")
    data = spec.data
    if not data.has_means:
        raise DataError("New rows need the variables' means. Fit the model with sample_mean too.")
    # Items that were fitted from numbered columns are named by the numbers' text.
    unnamed = set(data.names) - set(frame.columns)
    frame = frame.rename(columns={c: str(c) for c in frame.columns if str(c) in unnamed})
    frame = with_dummies(frame, data.levels)
    absent = [name for name in optional if name not in frame.columns]
    filled = frame.assign(**{name: np.nan for name in absent if not _is_product(name, frame)})
    values, group = encode(filled, data.names, data.categories), _group_numbers(spec, frame)
    refuse_missing_levels(filled, data.levels, "Fill them in, or leave out those rows.")
    _check_covariates(spec, values, frame.index)
    return Cases(values, group, frame.index, *cluster_codes(frame, spec.layout.options, group))


def _is_product(name: str, frame: pd.DataFrame) -> bool:
    return all(part in frame.columns for part in name.split(":"))


def _group_numbers(spec: Spec, frame: pd.DataFrame) -> Ints:
    name, known = spec.layout.options.group, spec.data.group_labels
    if spec.data.n_groups == 1 and name not in frame.columns:
        return np.zeros(len(frame), dtype=np.int64)
    # A fit from each group's moments has no column of groups to name.
    codes, labels = label_codes(frame, "group" if name is None else name, "group")
    for label in labels.tolist():
        if label not in known:
            raise DataError(f"The fit has no group {label!r}. Its groups are {listing(known)}.")
    return np.array([known.index(label) for label in labels.tolist()], dtype=np.int64)[codes]


def _check_covariates(spec: Spec, values: Floats, index: pd.Index) -> None:
    covariates = spec.graph.covariates
    for i, j in np.argwhere(np.isnan(values[:, spec.data.columns(covariates)])):
        raise DataError(
            f"Column {covariates[j]!r}, row {index[[i]].tolist()[0]!r}: the fit is conditional on "
            "this covariate, so it cannot be missing. Fill it in, or refit with fixed_x=False."
        )


def are_numbers(categories: tuple[Any, ...]) -> bool:
    """Whether an item's categories are numbers, or False and True, in rising order."""
    return all(isinstance(c, Real) for c in categories) and list(categories) == sorted(categories)


def decode(codes: Floats, categories: tuple[Any, ...]) -> Any:
    """The categories that codes stand for: as numbers, or else as an ordered Categorical."""
    holes = np.isnan(codes)
    positions = np.where(holes, -1, codes).astype(np.int64)
    if not are_numbers(categories):
        return pd.Categorical.from_codes(positions, list(categories), ordered=True)
    values = np.array(categories)[positions]
    return np.where(holes, np.nan, values) if holes.any() else values


def data_frame(spec: Spec, values: Floats, coded: bool = True) -> pd.DataFrame:
    """Values (case, variable) for the fit's rows, with the index, groups and clusters of the data."""
    data, options, cases = spec.data, spec.layout.options, cases_of(spec)
    columns: dict[Any, Any] = {
        name: decode(column, data.categories[name]) if coded and name in data.categories else column
        for name, column in zip(data.names, values.T, strict=True)
    }
    if options.group is not None:
        columns[options.group] = pd.Index(data.group_labels).array[cases.group]
    if cases.cluster_labels is not None:
        columns[options.cluster] = cases.cluster_labels.array[cases.cluster]
    # Where a replicate may draw a dummy as a normal variable, it is a number in every frame.
    drawn = set(outcomes(spec))
    held = {
        name: x for name, x in data.levels.items() if not drawn & set(expanded(name, data.levels))
    }
    return without_dummies(pd.DataFrame(columns, cases.index), held)
