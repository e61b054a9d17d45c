"""Turns a user's DataFrame into checked numbers. The frame itself is never changed."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from lavbridge.arrays import Floats, Ints
from lavbridge.errors import DataError, ModelError, listing, suggestion
from lavbridge.model.data import Cases, Data, Moments
from lavbridge.model.layout import Variables
from lavbridge.model.moments import describe, reduce_rows, with_clusters
from lavbridge.model.options import Options


def from_frame(frame: pd.DataFrame, variables: Variables, options: Options) -> Data:
    """The model's variables from a frame."""
    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"The data must be a pandas DataFrame, not {type(frame).__name__}.")
    for name in variables.latent:
        if name in frame.columns:
            raise ModelError(f"{name!r} names both a factor and a column of the data. Rename one.")
    names = tuple(variables.observed)
    ordinal = _ordinal_names(frame, variables, options)
    used = _rows_used(frame, names, options)
    kept = frame if used.all() else frame[used]
    categories = {name: _categories(column(kept, name)) for name in ordinal}
    group, group_labels = _groups(kept, options)
    cases = Cases(
        encode(kept, names, categories), group, kept.index, *_clusters(kept, options, group)
    )
    return from_cases(cases, names, group_labels, categories, n_dropped=len(frame) - len(kept))


def from_cases(
    cases: Cases,
    names: tuple[str, ...],
    group_labels: tuple[Any, ...],
    categories: Mapping[str, tuple[Any, ...]],
    n_dropped: int = 0,
) -> Data:
    """Reduce and check rows that are already numbers."""
    moments = reduce_rows(cases.values, cases.group, len(group_labels))
    counts = {}
    for name, values in categories.items():
        codes = cases.values[:, names.index(name)]
        counts[name] = np.bincount(
            codes[~np.isnan(codes)].astype(int), minlength=len(values)
        ).astype(float)
    description = describe(moments, counts)
    if cases.cluster is not None:
        description = with_clusters(description, cases)
    data = Data(names, group_labels, categories, description, moments, cases, n_dropped=n_dropped)
    _check_variation(data)
    _check_independence(moments, names, [name not in categories for name in names])
    return data


def encode(
    frame: pd.DataFrame, names: Sequence[str], categories: Mapping[str, tuple[Any, ...]]
) -> Floats:
    """The named variables as a matrix, with `a:b` as a product and ordinal items as codes."""
    values = np.empty((len(frame), len(names)), order="F")
    for j, name in enumerate(names):
        if name in categories:
            values[:, j] = _codes(column(frame, name), categories[name])
        else:
            values[:, j] = np.prod([_numbers(part) for part in _parts(frame, name)], axis=0)
    return values


def column(frame: pd.DataFrame, name: Hashable) -> pd.Series:
    """The one column of that name."""
    if name not in frame.columns:
        hint = suggestion(name, frame.columns)
        raise DataError(f"The model names {name!r}, which is not a column of the data.{hint}")
    found = frame[name]
    if isinstance(found, pd.DataFrame):
        raise DataError(f"The data have {found.shape[1]} columns named {name!r}. Keep one.")
    return found


def _parts(frame: pd.DataFrame, name: str) -> list[pd.Series]:
    return [column(frame, part) for part in ([name] if name in frame.columns else name.split(":"))]


def _ordinal_names(frame: pd.DataFrame, variables: Variables, options: Options) -> list[str]:
    """Covariates are never ordinal: the model is conditional on their values."""
    named = variables.endogenous if options.ordered is True else options.ordered or ()
    for name in named:
        column(frame, name)
    declared = [
        name
        for name in variables.endogenous
        if name in frame.columns and getattr(column(frame, name).dtype, "ordered", False)
    ]
    return [name for name in variables.endogenous if name in named or name in declared]


def _rows_used(frame: pd.DataFrame, names: Sequence[str], options: Options) -> Any:
    seen = np.array([part.notna().to_numpy() for name in names for part in _parts(frame, name)])
    for name, where in zip(
        [part.name for name in names for part in _parts(frame, name)], seen, strict=True
    ):
        if len(frame) and not where.any():
            raise DataError(f"Column {name!r} has no observed value.")
    used = seen.all(axis=0) if options.missing == "listwise" else seen.any(axis=0)
    if options.group is not None and options.group_label is not None:
        labels = column(frame, options.group)
        used &= (labels.isin(options.group_label) | labels.isna()).to_numpy()
    if used.sum() < 2:
        kind = "complete rows" if options.missing == "listwise" else "rows"
        raise DataError(
            f"The data have {used.sum()} {kind} on the model's variables, too few to fit."
        )
    return used


def _numbers(series: pd.Series) -> Floats:
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object)
    if types.is_object_dtype(series) or types.is_string_dtype(series):
        converted = pd.to_numeric(
            series.astype(object).where(series.notna(), np.nan), errors="coerce"
        )
        _refuse(
            series,
            converted.isna() & series.notna(),
            "is text. Recode it as numbers, or as NaN if it is missing",
        )
        series = converted
    if not types.is_numeric_dtype(series) or types.is_complex_dtype(series):
        raise DataError(
            f"Column {series.name!r} holds {series.dtype} values. Convert it to numbers."
        )
    values: Floats = series.to_numpy(dtype=float, na_value=np.nan)
    _refuse(series, np.abs(values) > 1e100, "is infinite or too large")
    return values


def _refuse(series: pd.Series, bad: Any, problem: str) -> None:
    if bad.any():
        row = int(np.argmax(np.asarray(bad)))
        value, label = series.iloc[[row]].tolist()[0], series.index[[row]].tolist()[0]
        raise DataError(f"Column {series.name!r}, row {label!r}: {value!r} {problem}.")


def _categories(series: pd.Series) -> tuple[Any, ...]:
    """An ordinal item's observed values, in the Categorical's order or else in numeric order."""
    if getattr(series.dtype, "ordered", False):
        values = series.cat.remove_unused_categories().cat.categories.tolist()
    else:
        values = series.dropna().unique().tolist()
        if any(isinstance(value, str) for value in values):
            raise DataError(
                f"The ordinal item {series.name!r} holds text, which has no order. Give it one: "
                f"df[{series.name!r}] = pd.Categorical(df[{series.name!r}], categories={values[:7]}, "
                "ordered=True), with the categories from lowest to highest."
            )
        _numbers(series)
        values.sort()
    return tuple(values)


def _codes(series: pd.Series, categories: tuple[Any, ...]) -> Floats:
    codes = series.astype(object).map({value: code for code, value in enumerate(categories)})
    _refuse(
        series,
        codes.isna() & series.notna(),
        f"is not one of its categories, {listing(categories)}",
    )
    return codes.to_numpy(dtype=float, na_value=np.nan)


def _labels(frame: pd.DataFrame, name: Hashable, what: str) -> tuple[Ints, pd.Index]:
    series = column(frame, name)
    _refuse(series, series.isna(), f"is a missing {what} label. Fill it in or drop the row")
    codes, labels = pd.factorize(series)
    return codes.astype(np.int64), pd.Index(labels.tolist(), name=name)


def _groups(frame: pd.DataFrame, options: Options) -> tuple[Ints, tuple[Any, ...]]:
    """Groups are in order of first appearance, as in lavaan, unless `group_label` orders them."""
    if options.group is None:
        return np.zeros(len(frame), dtype=np.int64), (None,)
    codes, labels = _labels(frame, options.group, "group")
    if options.group_label is None:
        return codes, tuple(labels.tolist())
    for label in options.group_label:
        if label not in labels or options.group_label.count(label) > 1:
            raise DataError(
                f"group_label must name groups of {options.group!r} once each, but has {label!r}."
            )
    return pd.Index(options.group_label).get_indexer(labels)[codes], options.group_label


def _clusters(
    frame: pd.DataFrame, options: Options, group: Ints
) -> tuple[Ints | None, pd.Index | None]:
    """A label that recurs in another group names another cluster, as in lavaan."""
    if options.cluster is None:
        return None, None
    codes, labels = _labels(frame, options.cluster, "cluster")
    cluster, keys = pd.factorize(group * len(labels) + codes)
    return cluster.astype(np.int64), labels[keys % len(labels)]


def _check_variation(data: Data) -> None:
    about = data.description
    for name, mean, sd in zip(data.names, about.pooled_mean, about.pooled_sd, strict=True):
        if not sd > 1e-12 * abs(mean):
            raise DataError(
                f"Column {name!r} is constant in the rows used. Leave it out of the model."
            )


def _check_independence(moments: Moments, names: Sequence[str], continuous: list[bool]) -> None:
    """Refuse a column that copies others: the likelihood would be unbounded."""
    weight = moments.count * (moments.observed[:, continuous].sum(axis=1) > 1)
    seen = moments.observed[np.argmax(weight)] & continuous
    patterns = moments.observed[:, seen].all(axis=1)
    n, k = moments.count[patterns].sum(), int(seen.sum())
    if k < 2:
        return
    root = moments.root[np.repeat(patterns, np.diff(moments.start))]
    center = moments.center[
        np.repeat(moments.group, np.diff(moments.start))[
            np.repeat(patterns, np.diff(moments.start))
        ]
    ]
    ones = root[:, :1]
    columns = (root[:, 1:] + ones * (center - moments.center.mean(axis=0)))[:, seen]
    columns = columns - ones * (ones.T @ columns) / n
    columns /= np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    correlation, kept = columns.T @ columns, np.array(names)[seen]
    if n > 5:
        for i, j in np.argwhere(np.triu(np.abs(correlation) > 1 - 1e-11, 1)):
            raise DataError(
                f"Columns '{kept[i]}' and '{kept[j]}' are duplicates, up to scale. Keep one."
            )
    values, vectors = np.linalg.eigh(correlation)
    if n > 2 * k + 10 and values[0] < 1e-12:
        involved = listing(kept[np.abs(vectors[:, 0]) > 1e-4])
        raise DataError(
            f"One of the columns {involved} is a linear combination of the others. Drop one."
        )
