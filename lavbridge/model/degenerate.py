"""Refuses columns that would make the likelihood unbounded: constants, and copies of others."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np

from lavbridge.arrays import Bools, Floats
from lavbridge.errors import DataError, listing
from lavbridge.model.data import Data
from lavbridge.model.dummies import dummy_names
from lavbridge.model.graph import Graph


def check_columns(data: Data) -> None:
    """Raise a DataError for a column that is constant, or that follows from other columns."""
    about = data.description
    for name, level in _absent_levels(data, about.pooled_mean):
        raise DataError(
            f"No usable row has the level {level!r} of {name!r}. Merge it with another, "
            "or build a new Model from data without it."
        )
    for name, mean, sd in zip(data.names, about.pooled_mean, about.pooled_sd, strict=True):
        if not sd > 1e-12 * abs(mean):
            raise DataError(
                f"Column {name!r} is constant in the rows used. Leave it out of the model."
            )
    moments, names = data.moments, np.array(data.names)
    sizes, continuous = np.diff(moments.start), ~np.isin(names, list(data.categories))
    seen = np.repeat(moments.observed, sizes, axis=0) & continuous
    ones, shift = moments.root[:, :1], moments.center - about.pooled_mean
    root = (moments.root[:, 1:] + ones * shift[np.repeat(moments.group, sizes)]) * seen
    root /= about.pooled_sd
    _check_pairs(ones, root, seen, names)
    commonest = moments.observed[np.argmax(moments.count)] & continuous
    rows = seen[:, commonest].all(axis=1)
    _check_combinations(ones[rows], root[rows][:, commonest], names[commonest])


def check_reference_levels(data: Data) -> None:
    """Raise a DataError for a group in which a predictor's own slopes would have no reference."""
    for label, means in zip(data.group_labels, data.description.mean, strict=True):
        for name, level in _absent_levels(data, means):
            if level == data.levels[name][0]:
                raise DataError(
                    f"Group {label!r} has no row with {level!r}, the reference level of {name!r}. "
                    "Put first a level that all groups have, or tie the slopes with "
                    'group_equal="regressions".'
                )


def _absent_levels(data: Data, means: Floats) -> Iterator[tuple[str, Any]]:
    """Each predictor and level whose share is zero, by these means of the variables."""
    mean = dict(zip(data.names, means, strict=True))
    for name, known in data.levels.items():
        if len(known) > 2:
            shares = np.array([mean.get(dummy, np.nan) for dummy in dummy_names(name, known)])
            empty = np.r_[1 - shares.sum(), shares] < 1e-12
            yield from ((name, level) for level in compress(known, empty))


def check_groups(graph: Graph, data: Data) -> None:
    """Raise a DataError for a continuous, modelled variable that is constant in one group."""
    about, columns = data.description, data.columns(graph.observed)
    variance, count = (
        np.diagonal(x, axis1=1, axis2=2) for x in (about.covariance, about.n_observed)
    )
    present = graph.present.reshape(data.n_groups, graph.n_levels, -1).any(axis=1)
    constant = (count > 2) & (variance < (1e-10 * about.pooled_sd) ** 2)
    for group, j in np.argwhere(constant[:, columns] & present[:, graph.n_z :][:, : len(columns)]):
        if graph.observed[j] not in data.categories:
            raise DataError(
                f"Column {graph.observed[j]!r} is constant in group {data.group_labels[group]!r}, "
                "so its variance there would be zero. Leave out the column or the group."
            )


def _check_pairs(ones: Floats, root: Floats, seen: Bools, names: np.ndarray) -> None:
    """Each pair is judged on the rows that have both. A few such rows may agree by chance."""
    mask = seen.astype(float)
    n, sums = (ones**2 * mask).T @ mask, (ones * root).T @ mask
    mean = sums / np.maximum(n, 1)
    squares, products = (root**2).T @ mask - sums * mean, root.T @ root - sums * mean.T
    enough = (n > 30) | ((n > 5.5) & (2 * n > np.minimum.outer(np.diag(n), np.diag(n))))
    varies = np.minimum(squares, squares.T) > 1e-6 * n
    copies = products**2 > (1 - 1e-11) * squares * squares.T
    for i, j in np.argwhere(np.triu(enough & varies & copies, 1)):
        raise DataError(
            f"Columns '{names[i]}' and '{names[j]}' are duplicates, up to scale. Keep one."
        )


def _check_combinations(ones: Floats, root: Floats, names: np.ndarray) -> None:
    n = float(np.sum(ones**2))
    if n <= 2 * len(names) + 10:
        return
    centred = root - ones * (ones.T @ root) / n
    size = np.linalg.norm(centred, axis=0)
    varies = size**2 > 1e-6 * n
    centred = centred[:, varies] / size[varies]
    values, vectors = np.linalg.eigh(centred.T @ centred)
    if (values < 1e-12).any():
        involved = listing(names[varies][np.abs(vectors[:, 0]) > 1e-4])
        raise DataError(
            f"One of the columns {involved} is a linear combination of the others. Drop one."
        )
