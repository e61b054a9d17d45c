"""Data given as `sample_cov`, `sample_mean` and `sample_nobs`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lavbridge import capacity
from lavbridge.arrays import Floats
from lavbridge.errors import DataError, ModelError
from lavbridge.model.columns import column
from lavbridge.model.data import Data, Moments, label_text
from lavbridge.model.layout import Variables
from lavbridge.model.moments import describe
from lavbridge.model.options import Options


def from_sample_moments(
    cov: Any, mean: Any, nobs: Any, variables: Variables, options: Options
) -> Data:
    """Each of `cov`, `mean` and `nobs` is one group's, or a list or dict with one for each group.

    `cov` has the divisor N - 1. Without means the likelihood is the Wishart one, with N - 1
    degrees of freedom: what the rows would give under flat priors on the intercepts.
    """
    if options.ordered or options.cluster is not None or options.group is not None:
        raise ModelError(
            "ordered=, cluster= and group= need the rows. For groups, give a list of sample_cov."
        )
    if nobs is None:
        raise DataError("sample_cov needs sample_nobs, the number of rows behind it.")
    several = isinstance(cov, Mapping | list | tuple)
    labels = _labels(cov, options.group_label) if several else (None,)
    capacity.check("groups", len(labels), "sample_cov")
    covs = _by_group("sample_cov", cov, labels, several)
    counts = _by_group("sample_nobs", nobs, labels, several)
    means = (
        [None] * len(labels) if mean is None else _by_group("sample_mean", mean, labels, several)
    )
    names, k = tuple(variables.observed), len(variables.observed)
    n = np.array([_count(count, k) for count in counts])
    roots = np.zeros((len(labels), k + 1, k + 1))
    for g, matrix in enumerate(covs):
        roots[g, 1:, 1:] = np.sqrt(n[g] - 1) * _factor(matrix, names).T
        roots[g, 0, 0] = 0.0 if mean is None else np.sqrt(n[g])
    center = np.array(
        [_mean(given, matrix, names) for given, matrix in zip(means, covs, strict=True)]
    )
    groups = np.arange(len(labels))
    start, observed = np.arange(len(labels) + 1) * (k + 1), np.ones((len(labels), k), dtype=bool)
    moments = Moments(center, roots.reshape(-1, k + 1), start, groups, n, observed)
    description = describe(moments)
    if mean is None:
        kept = moments.root.any(axis=1)
        moments = replace(moments, root=moments.root[kept], start=start // (k + 1) * k, count=n - 1)
    return Data(names, labels, {}, description, moments, None, has_means=mean is not None)


def _labels(cov: Any, named: tuple[Any, ...] | None) -> tuple[Any, ...]:
    labels = named or tuple(cov if isinstance(cov, Mapping) else range(1, len(cov) + 1))
    if not labels or len(set(map(label_text, labels))) != len(cov):
        raise DataError("sample_cov needs one matrix, and one distinct label, for each group.")
    return labels


def _by_group(name: str, given: Any, labels: tuple[Any, ...], several: bool) -> list[Any]:
    if not several:
        return [given]
    if isinstance(given, pd.Series | pd.DataFrame):  # as from groupby
        given = given.T.to_dict()
    if isinstance(given, Mapping) and set(given) == set(labels):
        return [given[label] for label in labels]
    if not isinstance(given, list | tuple | np.ndarray) or len(given) != len(labels):
        raise DataError(f"{name} must have one entry for each of the {len(labels)} groups.")
    return list(given)


def _count(count: Any, k: int) -> float:
    if (
        not isinstance(count, int | float | np.number)
        or not k < count < 1e15
        or count != int(count)
    ):
        raise DataError(
            f"sample_nobs must be a whole number above the number of variables, not {count!r}."
        )
    return float(count)


def _factor(matrix: Any, names: tuple[str, ...]) -> Floats:
    if not isinstance(matrix, pd.DataFrame) or matrix.shape[0] != matrix.shape[1]:
        raise DataError(
            "sample_cov must be a square DataFrame with the variables' names as columns."
        )
    if set(matrix.index) != set(matrix.columns) or not matrix.index.is_unique:
        matrix = matrix.set_axis(matrix.columns, axis=0)
    picked = pd.concat([column(matrix, name) for name in names], axis=1).loc[list(names)]
    values = picked.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    scale = np.sqrt(np.abs(np.outer(np.diag(values), np.diag(values))))
    if not np.isfinite(values).all() or (np.abs(values - values.T) > 1e-8 * scale).any():
        raise DataError(
            "sample_cov must be a symmetric matrix of finite numbers, with both triangles filled in."
        )
    try:
        return np.linalg.cholesky(values)
    except np.linalg.LinAlgError:
        raise DataError("sample_cov is not positive definite on the model's variables.") from None


def _mean(given: Any, matrix: pd.DataFrame, names: tuple[str, ...]) -> Floats:
    if given is None:
        return np.zeros(len(names))
    if not isinstance(given, pd.Series | Mapping):
        if np.shape(given) != (matrix.shape[1],):
            raise DataError(
                "sample_mean must be named, or have one value for each column of sample_cov."
            )
        given = dict(zip(matrix.columns, given, strict=True))
    values = pd.to_numeric(pd.Series(given).reindex(list(names)), errors="coerce").to_numpy(
        dtype=float
    )
    for name in np.array(names)[~np.isfinite(values)]:
        raise DataError(f"sample_mean has no finite value for '{name}'.")
    return values
