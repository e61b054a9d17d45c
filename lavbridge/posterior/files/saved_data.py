"""The data's part of a saved fit: always their description, and the rows unless left out."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.errors import DataError
from lavbridge.model.data import Cases, Data, Description, Moments
from lavbridge.model.layout import Variables
from lavbridge.model.left_out import DataLeftOut, rows_if_any
from lavbridge.model.moments import reduce_rows
from lavbridge.model.options import Options
from lavbridge.model.sample_moments import from_sample_moments
from lavbridge.posterior.files.labels import index_from, index_record

type Arrays = dict[str, np.ndarray]

_PAIRS = ("group", "variable", "other_variable")
_SUMMARIES = {
    "n": _PAIRS[:1],
    "n_observed": _PAIRS,
    "mean": _PAIRS[:2],
    "covariance": _PAIRS,
    "n_clusters": _PAIRS[:1],
    "cluster_mean": _PAIRS[:2],
    "cluster_covariance": _PAIRS,
}
DATA_DIMENSIONS = _SUMMARIES | {
    "case_values": ("case", "variable"),
    "case_group": ("case",),
    "case_cluster": ("case",),
    "moments_center": ("group", "variable"),
    "moments_root": ("root_row", "root_column"),
    "moments_start": ("pattern_edge",),
    "moments_group": ("pattern",),
    "moments_count": ("pattern",),
    "moments_observed": ("pattern", "variable"),
}
_FEWEST_HIDDEN = 3  # one or two values can be worked out from their mean and variance


def data_record(data: Data, include_rows: bool) -> tuple[dict[str, Any], Arrays]:
    """The facts about the data, and their arrays. `moments` can hold rows, and count as such."""
    about = data.description
    record = {
        "variables": list(data.names),
        "groups": list(data.group_labels),
        "ordinal": [
            {"name": name, "categories": list(values), "counts": list(about.category_counts[name])}
            for name, values in data.categories.items()
        ],
        "nominal": [{"name": name, "levels": list(x)} for name, x in data.levels.items()],
        "n_patterns": about.n_patterns,
        "has_means": data.has_means,
        "n_dropped": data.n_dropped,
    }
    arrays = {name: getattr(about, name) for name in _SUMMARIES}
    cases = rows_if_any(data)
    if cases is not None and include_rows:
        record["index"] = index_record(cases.index)
        if cases.cluster_labels is not None:
            record["clusters"] = index_record(cases.cluster_labels)
        arrays |= {
            "case_values": cases.values,
            "case_group": cases.group,
            "case_cluster": cases.cluster,
        }
    elif include_rows and _has_more_than_description(data):
        arrays |= {f"moments_{name}": array for name, array in vars(data.moments).items()}
        arrays["moments_observed"] = data.moments.observed.astype(np.uint8)
    return record, {name: array for name, array in arrays.items() if array is not None}


def data_from(record: Mapping[str, Any], arrays: Arrays) -> Data:
    """The inverse of `data_record`."""
    names, labels = tuple(record["variables"]), tuple(record["groups"])
    categories = {item["name"]: tuple(item["categories"]) for item in record["ordinal"]}
    about = Description(
        n_patterns=record["n_patterns"],
        category_counts={item["name"]: np.array(item["counts"]) for item in record["ordinal"]},
        **{name: arrays[name] for name in _SUMMARIES if name in arrays},
    )
    cases, moments = None, None
    if "index" in record:
        cases = Cases(
            np.asfortranarray(arrays["case_values"]),
            arrays["case_group"],
            index_from(record["index"]),
            arrays.get("case_cluster"),
            index_from(record["clusters"]) if "clusters" in record else None,
        )
        moments = reduce_rows(cases.values, cases.group, len(labels))
    elif "moments_root" in arrays:
        parts = {field.name: arrays[f"moments_{field.name}"] for field in fields(Moments)}
        moments = Moments(**parts | {"observed": parts["observed"].astype(bool)})
    elif not (categories or about.incomplete.any() or about.n_clusters is not None):
        moments = _moments_from(about, names, record["has_means"])
    levels = {item["name"]: tuple(item["levels"]) for item in record.get("nominal", ())}
    kind: Any = DataLeftOut if moments is None else Data
    return kind(
        names,
        labels,
        categories,
        about,
        moments,
        cases,
        record["has_means"],
        record["n_dropped"],
        levels,
    )


def _has_more_than_description(data: Data) -> bool:
    """Whether there are rows, or moments that it does not give back, as of data too large for memory."""
    about = data.description
    return not isinstance(data, DataLeftOut) and (
        data.cases is not None
        or bool(about.incomplete.any())
        or _moments_from(about, data.names, data.has_means) is None
    )


def _moments_from(about: Description, names: tuple[str, ...], has_means: bool) -> Moments | None:
    """The moments of complete, continuous data, unless their covariance matrix is singular."""
    unbiased = about.covariance * (about.n / (about.n - 1))[:, None, None]
    try:
        return from_sample_moments(
            [pd.DataFrame(matrix, names, names) for matrix in unbiased],
            list(about.mean) if has_means else None,
            list(about.n),
            Variables(list(names), [], [], [], [], []),
            Options(),
        ).moments
    except DataError:
        return None


def check_rows_are_hidden(sets: Sequence[Data]) -> None:
    """Refuse data, or their imputations, whose description alone would give rows away."""
    for data in filter(_has_more_than_description, sets):
        _check_counts(data)
    first, *others = map(rows_if_any, sets)
    if first is None:
        return
    imputed = np.zeros(first.values.shape, bool)
    for cases in others:
        if cases is not None and cases.values.shape == imputed.shape:
            imputed |= np.abs(cases.values - first.values) > 0
    # If one cell alone differs by d, its column's cross-products differ by d times its row.
    for name, rows in zip(sets[0].names, imputed.T, strict=True):
        if (np.bincount(first.group[rows]) == 1).any():
            raise DataError(
                f"include_data=False cannot hide these data: the imputations of {name!r} differ in "
                "only one row of a group, which their covariances would give away. "
                "Share parameters() or draws() instead."
            )


def _check_counts(data: Data) -> None:
    counts = np.diagonal(data.description.n_observed, axis1=1, axis2=2)
    if data.description.n_clusters is not None:
        counts = np.minimum(counts, data.description.n_clusters[:, None])
    for group, variable in np.argwhere((counts > 0) & (counts < _FEWEST_HIDDEN)):
        where = f" in the group {data.group_labels[group]!r}" if data.n_groups > 1 else ""
        raise DataError(
            f"include_data=False cannot hide these data: {data.names[variable]!r} is seen in only "
            f"{counts[group, variable]:.0f} row(s) or cluster(s){where}, whose values its mean and "
            "variance would give away. Share parameters() or draws() instead."
        )
