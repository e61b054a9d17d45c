"""Reduces rows to counts, means and cross-products."""

from collections.abc import Mapping, Sequence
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
    first, count = order[start[:-1]], np.diff(start).astype(float)
    moments = Moments(center, rows, start, group[first], count, observed[first])
    return moments if keep_rows else _compressed(moments)


def merge_moments(parts: Sequence[Moments], places: Sequence[Ints], n_groups: int) -> Moments:
    """The moments of several sets of rows together. `places` renumbers each part's groups.

    Roots move by the differences between centers, so no large mean is ever squared.
    """
    group = np.concatenate([place[part.group] for part, place in zip(parts, places, strict=True)])
    old = np.concatenate([part.center[part.group] for part in parts])
    observed = np.concatenate([part.observed for part in parts])
    count = np.concatenate([part.count for part in parts])
    root = np.concatenate([part.root for part in parts])
    sizes = np.concatenate([np.diff(part.start) for part in parts])
    weights = observed * count[:, None]
    residue = np.add.reduceat(root[:, :1] * root[:, 1:], np.cumsum(sizes) - sizes)
    # A step from one of the old centers, as a sum of large means would round.
    center, n, step = np.zeros((3, n_groups, observed.shape[1]))
    i, j = np.nonzero(observed)
    center[group[i], j] = old[i, j]
    np.add.at(n, group, weights)
    np.add.at(step, group, weights * (old - center[group]) + residue)
    center += step / np.maximum(n, 1)
    pattern = np.repeat(np.arange(len(sizes)), sizes)
    root[:, 1:] += root[:, :1] * ((old - center[group]) * observed)[pattern]
    order, start = sort_by_pattern(observed[pattern], group[pattern])
    first = pattern[order[start[:-1]]]
    total = np.add.reduceat((count / sizes)[pattern[order]], start[:-1]).round()
    return _compressed(Moments(center, root[order], start, group[first], total, observed[first]))


def _compressed(moments: Moments) -> Moments:
    """Replace each root that has more rows than columns by a square one."""
    sizes, width = np.diff(moments.start), moments.root.shape[1]
    roots, done = [], 0
    for pattern in np.flatnonzero(sizes > width):
        a, b = moments.start[pattern : pattern + 2]
        rows, seen = moments.root[a:b], np.concatenate([[True], moments.observed[pattern]])
        square = np.zeros((seen.sum(), width))
        square[:, seen] = cross_product_root((rows.T @ rows)[np.ix_(seen, seen)])
        roots += [moments.root[done:a], square]
        sizes[pattern], done = len(square), b
    root = np.concatenate([*roots, moments.root[done:]])
    return replace(moments, root=root, start=np.concatenate([[0], np.cumsum(sizes)]))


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
