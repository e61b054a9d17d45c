"""Turns a user's DataFrame into checked numbers. The frame itself is never changed."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from lavbridge import capacity
from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.errors import DataError, ModelError, listing, suggestion, warn
from lavbridge.model.clusters import check_items, settle_levels
from lavbridge.model.columns import column, distinct, refuse_cells
from lavbridge.model.data import Cases, Data, label_text
from lavbridge.model.degenerate import check_columns
from lavbridge.model.dummies import (
    Levels,
    is_blank,
    parts_of,
    refuse_missing_levels,
    source_column,
    with_dummies,
)
from lavbridge.model.layout import Variables
from lavbridge.model.missing_codes import check_codes, count_ends, extremes, is_code
from lavbridge.model.moments import describe, reduce_rows, with_clusters
from lavbridge.model.options import Options

MANY_CATEGORIES = 12
MISSING_LEVEL_ADVICE = (
    'Drop those rows with missing="listwise", pass imputed data sets, or give those cells a level '
    "of their own."
)

type Categories = Mapping[str, tuple[Any, ...]]


def from_frame(
    frame: pd.DataFrame,
    variables: Variables,
    options: Options,
    groups: tuple[Any, ...] | None = None,
    held: Categories | None = None,
) -> Data:
    """The model's variables from a frame.

    `groups` are the labels that it must have, in the order wanted. `held` gives the ordinal items
    and their categories, in place of those that the frame shows.
    """
    check_frame(frame, variables)
    names = tuple(dict.fromkeys([*variables.observed, *options.class_covariates]))
    ordinal = ordinal_names(frame, variables, options) if held is None else list(held)
    check_items(ordinal, variables, options)
    if options.group_label is not None:
        frame, found = in_named_groups(frame, options)
        check_named_groups(found, options)
    kept = frame = with_checked_dummies(frame, variables, options)
    categories = held or {name: _categories(column(frame, name)) for name in ordinal}
    values = encode(frame, names, categories)
    holes = np.isnan(values)
    used = rows_used(frame, holes, options)
    _check_class_covariates(holes[used], names, options)
    check_rows(names, len(frame) - holes.sum(axis=0), len(frame), int(used.sum()), options)
    if not used.all():
        kept = frame[used]
        categories = held or {name: _categories(column(kept, name)) for name in ordinal}
        values = encode(kept, names, categories)
    refuse_missing_levels(kept, variables.levels, MISSING_LEVEL_ADVICE)
    if held is None:
        check_codes(_suspect_columns(kept, names, values, categories), options.accept_codes)
    group, labels = group_codes(kept, options)
    position, labels = group_order(labels, np.bincount(group), options, groups)
    group = position[group]
    for name, seen in categories.items():
        if options.ordered is True and len(seen) > MANY_CATEGORIES and held is None:
            warn(
                f"ordered=True makes {name!r} an ordinal item of {len(seen)} categories. "
                "List the ordinal items in ordered= to confirm that, or to keep it continuous."
            )
    cases = Cases(values, group, kept.index, *cluster_codes(kept, options, group))
    settle_levels(cases, names, variables)
    return from_cases(cases, names, labels, categories, len(frame) - len(kept), variables.levels)


def _suspect_columns(
    frame: pd.DataFrame, names: Sequence[str], values: Floats, categories: Categories
) -> dict[str, pd.Series]:
    """The ends of the columns whose least or greatest value could be a code for a missing one."""
    found = {}
    for name in plain_names(frame, names):
        own = values[:, names.index(name)] if name in names else _numbers(column(frame, name))
        if name in categories:
            numbers = pd.to_numeric(pd.Series([*categories[name], None]), errors="coerce")
            own = numbers.to_numpy(float)[np.nan_to_num(own, nan=-1).astype(int)]
        if is_code(extremes(own)).any():
            found[name] = count_ends(own)
    return found


def plain_names(frame: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """The frame's columns behind these variables, with products taken apart."""
    return list(dict.fromkeys(str(part.name) for name in names for part in _parts(frame, name)))


def check_frame(frame: pd.DataFrame, variables: Variables) -> None:
    """Refuse what is no frame, or has column names that the model cannot use."""
    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"The data must be a pandas DataFrame, not {type(frame).__name__}.")
    if frame.columns.nlevels > 1:
        raise DataError("The data's columns have several levels of names. Flatten them to one.")
    if frame.index.equals(frame.columns) and frame.index.inferred_type == "string":
        raise DataError(
            "The data look like covariances. Pass them as sample_cov, with sample_nobs."
        )
    for name in variables.latent:
        if name in frame.columns:
            raise ModelError(f"{name!r} names both a factor and a column of the data. Rename one.")


def with_checked_dummies(
    frame: pd.DataFrame, variables: Variables, options: Options
) -> pd.DataFrame:
    """The frame with the model's dummies. No other predictor's labels may pass for amounts."""
    if variables.levels:
        frame = with_dummies(frame, variables.levels, rows_with_levels(frame, variables, options))
    for term in (*variables.observed, *options.class_covariates):
        for part in _parts(frame, term) if term not in variables.endogenous else ():
            kind = part.dtype
            if isinstance(kind, pd.CategoricalDtype) and not kind.ordered and part.nunique() > 2:
                raise DataError(
                    f"The model has one slope for {part.name!r}, but here it is an unordered "
                    "Categorical. Make it numbers, or build a new Model from these data."
                )
    return frame


def from_cases(
    cases: Cases,
    names: tuple[str, ...],
    group_labels: tuple[Any, ...],
    categories: Categories,
    n_dropped: int = 0,
    levels: Levels | None = None,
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
    data = Data(
        names,
        group_labels,
        categories,
        description,
        moments,
        cases,
        n_dropped=n_dropped,
        levels=levels or {},
    )
    check_columns(data)
    return data


def encode(frame: pd.DataFrame, names: Sequence[str], categories: Categories) -> Floats:
    """The named variables as a matrix, with `a:b` as a product and ordinal items as codes."""
    values = np.empty((len(frame), len(names)), order="F")
    for j, name in enumerate(names):
        if name in categories:
            values[:, j] = _codes(column(frame, name), categories[name])
        else:
            values[:, j] = reduce(np.multiply, map(_numbers, _parts(frame, name)))
    return values


def _parts(frame: pd.DataFrame, name: str) -> list[pd.Series]:
    return [column(frame, part) for part in ([name] if name in frame.columns else name.split(":"))]


def ordinal_names(frame: pd.DataFrame, variables: Variables, options: Options) -> list[str]:
    """Covariates are never ordinal: the model is conditional on their values."""
    named = variables.endogenous if options.ordered is True else options.ordered or ()
    for name in set(named) - set(variables.observed):
        if name not in frame.columns:
            hint = suggestion(name, variables.endogenous)
            raise DataError(f"ordered names {name!r}, which is not a column of the data.{hint}")
    return [
        name
        for name in variables.endogenous
        if name in variables.thresholded
        or (name in named and ":" not in name)
        or (name in frame.columns and getattr(column(frame, name).dtype, "ordered", False))
    ]


def in_named_groups(frame: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, list[str]]:
    """The rows that `group_label` asks for, and all labels found. Rows without one stay, to be refused."""
    if options.group is None:
        raise ModelError("group_label needs group=, the name of the column that holds the labels.")
    codes, labels = distinct(column(frame, options.group))
    found, named = list(map(label_text, labels)), set(map(label_text, options.group_label or ()))
    return frame[np.array([*(text in named for text in found), True])[codes]], found


def check_named_groups(found: Sequence[str], options: Options) -> None:
    """Refuse a `group_label` that repeats a label, or has one that was not found."""
    named = Counter(map(label_text, options.group_label or ()))
    for label in options.group_label or ():
        if label_text(label) not in found or named[label_text(label)] > 1:
            raise DataError(
                f"group_label must name groups of {options.group!r} once each, but has {label!r}. "
                f"The groups are {listing(found)}."
            )


def rows_used(frame: pd.DataFrame, holes: Bools, options: Options) -> Bools:
    """Which rows have enough observed cells to count."""
    if options.missing != "listwise":
        return np.asarray(~holes.all(axis=1))
    labelled = options.group is None or column(frame, options.group).notna().to_numpy()
    return np.asarray(~holes.any(axis=1) & labelled)


def rows_with_levels(frame: pd.DataFrame, variables: Variables, options: Options) -> Bools:
    """The rows whose levels count, as far as missing cells decide that before any is coded."""
    needed = variables.observed if options.missing == "listwise" else []
    names = parts_of([*needed, *options.class_covariates])
    holes = np.zeros((len(frame), 1 + len(names)), bool)
    for j, name in enumerate(source_column(name, frame.columns) for name in names):
        if name in frame.columns:
            series = column(frame, name)
            blank = not types.is_numeric_dtype(series) and series.astype(object).map(is_blank)
            holes[:, j] = series.isna() | blank
    return np.asarray(rows_used(frame, holes, options) & ~holes.any(axis=1))


def _check_class_covariates(holes: Bools, names: tuple[str, ...], options: Options) -> None:
    """Dropping such rows would bias the classes wherever missingness depends on the outcomes."""
    for name in options.class_covariates:
        if n := holes[:, names.index(name)].sum():
            raise DataError(
                f"The class covariate {name!r} is missing in {n:,} row(s), which cannot yet be modelled. "
                'Pass imputed data sets or, if the cells are missing completely at random, missing="listwise".'
            )


def check_rows(
    names: Sequence[str], n_observed: Ints, n_rows: int, n_used: int, options: Options
) -> None:
    """Refuse an empty column, and data with next to no usable rows."""
    for name, count in zip(names, n_observed, strict=True):
        if n_rows and not count:
            raise DataError(f"Column {name!r} has no observed value.")
    if n_used < 2:
        kind = "complete rows" if options.missing == "listwise" else "rows"
        raise DataError(f"The data have {n_used} {kind} on the model's variables, too few to fit.")


def _numbers(series: pd.Series) -> Floats:
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object)
    if types.is_object_dtype(series) or types.is_string_dtype(series):
        converted = pd.to_numeric(
            series.astype(object).where(series.notna(), np.nan), errors="coerce"
        )
        refuse_cells(
            series,
            converted.isna() & series.notna(),
            "is text. Recode the column as numbers, with NaN where it is missing, or make a "
            "predictor with categories an unordered Categorical or factor",
        )
        series = converted
    is_real = types.is_numeric_dtype(series) and not types.is_complex_dtype(series)
    if not (is_real or types.is_bool_dtype(series)):
        raise DataError(
            f"Column {series.name!r} holds {series.dtype} values. Convert it to numbers."
        )
    values: Floats = series.to_numpy(dtype=float, na_value=np.nan)
    if (holes := np.isnan(values)).any():
        # R's NA is a signalling NaN, on which numpy's arithmetic warns.
        values = np.where(holes, np.nan, values)
    refuse_cells(series, np.abs(values) > 1e100, "is infinite or too large")
    return values


def _categories(series: pd.Series) -> tuple[Any, ...]:
    """An ordinal item's observed values, in the Categorical's order or else in numeric order."""
    if getattr(series.dtype, "ordered", False):
        values = series.cat.remove_unused_categories().cat.categories.tolist()
    else:
        values = distinct(series)[1]
        if any(isinstance(value, str) for value in values):
            raise DataError(
                f"The ordinal item {series.name!r} holds text, which has no order. Give it one: "
                f"df[{series.name!r}] = pd.Categorical(df[{series.name!r}], categories={values[:7]}, "
                "ordered=True), with the categories from lowest to highest."
            )
        _numbers(series)
        values.sort()
    capacity.check("categories", len(values), f"The ordinal item {series.name!r}")
    return tuple(values)


def _codes(series: pd.Series, categories: tuple[Any, ...]) -> Floats:
    (found, values), code = distinct(series), {value: k for k, value in enumerate(categories)}
    codes: Floats = np.array([*(code.get(value, -1) for value in values), np.nan])[found]
    refuse_cells(series, codes < 0, f"is not one of its categories, {listing(categories)}")
    return codes


def label_codes(frame: pd.DataFrame, name: Hashable, what: str) -> tuple[Ints, pd.Index]:
    """Each row's group or cluster, numbered by first appearance, and the labels in that order."""
    series = column(frame, name)
    codes, labels = distinct(series)
    refuse_cells(series, codes < 0, f"is a missing {what} label. Fill it in or drop the row")
    return codes, pd.Index(labels, name=name, tupleize_cols=False)


def group_codes(frame: pd.DataFrame, options: Options) -> tuple[Ints, tuple[Any, ...]]:
    """Each row's group, numbered by first appearance, and the labels in that order."""
    if options.group is None:
        return np.zeros(len(frame), dtype=np.int64), (None,)
    codes, labels = label_codes(frame, options.group, "group")
    capacity.check("groups", len(labels), f"Column {options.group!r}")
    return codes, tuple(labels.tolist())


def group_order(
    labels: tuple[Any, ...], sizes: Ints, options: Options, wanted: tuple[Any, ...] | None
) -> tuple[Ints, tuple[Any, ...]]:
    """Each group's place, and the labels in that order.

    It is the order of first appearance, as in lavaan, unless `group_label` or `wanted` gives one.
    """
    found = list(map(label_text, labels))
    for text in {label_text(label) for label in options.group_label or ()} - set(found):
        raise DataError(f"Group {text!r} has no usable row.")
    for lone in np.flatnonzero(sizes == 1):
        raise DataError(
            f"Group {labels[lone]!r} of {options.group!r} has one usable row. Drop it or merge it."
        )
    if options.group is None and len(wanted or labels) > 1:
        raise DataError(
            "The model has groups, but no column of them. Build a new Model with group=."
        )
    named = list(map(label_text, options.group_label or wanted or labels))
    if options.group is None or named == found:
        return np.arange(len(labels)), labels
    if sorted(named) != sorted(found) or len(set(found)) < len(found):
        raise DataError(
            f"The groups of {options.group!r} must be {listing(named)}, but are {listing(found)}. "
            f"They differ in {listing(sorted(set(named) ^ set(found))) or 'their types'}."
        )
    position = np.array([named.index(text) for text in found])
    return position, tuple(labels[g] for g in np.argsort(position))


def cluster_codes(
    frame: pd.DataFrame, options: Options, group: Ints
) -> tuple[Ints | None, pd.Index | None]:
    """A label that recurs in another group names another cluster, as in lavaan."""
    if options.cluster is None:
        return None, None
    codes, labels = label_codes(frame, options.cluster, "cluster")
    cluster, keys = pd.factorize(group * len(labels) + codes)
    return cluster.astype(np.int64), labels[keys % len(labels)]
