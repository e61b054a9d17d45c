"""Reduces rows to counts, means and cross-products."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.model.data import Cases, Description, Moments


def sort_by_pattern(observed: Bools, group: Ints) -> tuple[Ints, Ints]:
    """An order of the rows by group and pattern, and the offsets at which each pattern starts."""
    keys = [group] if observed.all() else [*np.packbits(~observed, axis=1).T, group]
    order = np.lexsort(keys)
    changes = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    return order, np.concatenate([[0], np.flatnonzero(changes) + 1, [len(order)]])


def cross_product_root(products: Floats) -> Floats:
    """A square R with R'R equal to a positive semidefinite matrix, whatever its columns' units."""
    scale = np.sqrt(np.diag(products))
    divisor = np.where(scale == 0, 1.0, scale)
    values, vectors = np.linalg.eigh(products / np.outer(divisor, divisor))
    return np.sqrt(np.maximum(values, 0.0))[:, None] * vectors.T * scale


def reduce_rows(values: Floats, group: Ints, n_groups: int, *, keep_rows: bool = False) -> Moments:
    """The moments of some rows. With `keep_rows` the roots are the rows, in `sort_by_pattern` order."""
    observed = ~np.isnan(values)
    order, start = sort_by_pattern(observed, group)
    rows = np.ones((len(values), 1 + values.shape[1]))
    rows[:, 1:] = values if len(start) == 2 else values[order]
    bounds = np.searchsorted(group[order], np.arange(n_groups + 1))
    center = np.stack([_center(rows[a:b, 1:]) for a, b in pairwise(bounds)])
    first, count = order[start[:-1]], np.diff(start)
    roots = [rows] if keep_rows else np.split(rows, start[1:-1])
    if not keep_rows:
        for pattern in np.flatnonzero(count > rows.shape[1]):
            seen = np.concatenate([[True], observed[first[pattern]]])
            products = (roots[pattern].T @ roots[pattern])[np.ix_(seen, seen)]
            roots[pattern] = np.zeros((seen.sum(), seen.size))
            roots[pattern][:, seen] = cross_product_root(products)
        start = np.cumsum([0, *map(len, roots)])
    return Moments(
        center, np.concatenate(roots), start, group[first], count.astype(float), observed[first]
    )


def _center(values: Floats) -> Floats:
    """Subtract the columns' means in place and zero the holes. Returns the means."""
    holes = np.isnan(values)
    any_holes = holes.any()
    if any_holes:
        values[holes] = 0.0
    mean = values.sum(axis=0) / np.maximum(
        len(values) - holes.sum(axis=0) if any_holes else len(values), 1
    )
    values -= mean
    if any_holes:
        values[holes] = 0.0
    return mean


def describe(moments: Moments, category_counts: Mapping[str, Floats] | None = None) -> Description:
    """Pairwise summaries of the moments."""
    n_groups = len(moments.center)
    bounds = np.searchsorted(moments.group, np.arange(n_groups + 1))
    pairs, products = [], []
    for a, b in pairwise(bounds):
        seen, root = moments.observed[a:b], moments.root[moments.start[a] : moments.start[b], 1:]
        pairs.append((seen.T * moments.count[a:b]) @ seen)
        products.append(root.T @ root)
    n, n_observed = np.bincount(moments.group, moments.count).astype(float), np.array(pairs)
    covariance = np.array(products) / np.maximum(n_observed, 1)
    n_patterns = len({pattern.tobytes() for pattern in moments.observed})
    return Description(n, n_observed, moments.center, covariance, n_patterns, category_counts or {})


def with_clusters(description: Description, cases: Cases) -> Description:
    """Add the same summaries of the clusters' means."""
    means = pd.DataFrame(cases.values).groupby(cases.cluster).mean().to_numpy()
    group = pd.Series(cases.group).groupby(cases.cluster).first().to_numpy()
    between = describe(reduce_rows(means, group, len(description.n)))
    return replace(
        description,
        n_clusters=between.n,
        cluster_mean=between.mean,
        cluster_covariance=between.covariance,
    )
