"""Lays out continuous, two-level data for `kernels.twolevel`, which explains cells and kinds."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.density.patterns import cases_of
from lavbridge.kernels.twolevel import Clusters, Roots, new_cluster_work
from lavbridge.model.moments import sort_by_pattern
from lavbridge.model.spec import Spec


class Rows(NamedTuple):
    """The rows of the data, in the user's order."""

    values: Floats  # (row, z + p): centred, and zero where missing
    within: Bools  # (row, p): the level-1 variables that the row has
    between: Bools  # (row, p): the level-2 variables that its cluster has
    group: Ints
    cluster: Ints


class Cells(NamedTuple):
    """Sorted by cluster, then by pattern."""

    cluster: Ints
    pattern: Ints
    size: Ints
    mean: Floats  # (cell, z + p)
    first_row: Ints


class Nesting(NamedTuple):
    """How rows fall into cells, and clusters into kinds."""

    rows: Rows
    cells: Cells
    cell_of: Ints  # (row,)
    kind: Ints  # (cluster,)
    pattern_row: Ints  # (pattern,): a row that has it
    kind_cells: Ints  # the cells of each kind's first cluster, which stand for those of all
    cell_start: Ints  # (kind + 1,): offsets into `kind_cells`


class Parts(NamedTuple):
    """Rows (row, z + p) in any order, each with its part and, if they are kept apart, its cluster."""

    values: Floats
    part: Ints
    cluster: Ints


def twolevel_likelihood(spec: Spec, *, casewise: bool = False) -> Clusters:
    """The likelihood on the clusters' moments. With `casewise`, clusters are kept apart."""
    nesting = find_nesting(spec)
    deviations = deviation_roots(nesting, apart=casewise)
    return new_clusters(spec, nesting, deviations, mean_roots(nesting, apart=casewise))


def find_nesting(spec: Spec) -> Nesting:
    """Sort the rows into cells and the clusters into kinds."""
    rows = _centred_rows(spec)
    order, start = sort_by_pattern(rows.within, rows.group)
    pattern = np.empty_like(order)
    pattern[order] = np.repeat(np.arange(len(start) - 1), np.diff(start))
    cells, cell_of = _find_cells(rows, pattern)
    kind = _find_kinds(cells, rows.between[cells.first_row])
    example = np.unique(kind, return_index=True)[1]
    own = np.flatnonzero(np.isin(cells.cluster, example))
    own = own[np.argsort(kind[cells.cluster[own]], kind="stable")]
    cell_start = _offsets(kind[cells.cluster[own]], len(example))
    return Nesting(rows, cells, cell_of, kind, order[start[:-1]], own, cell_start)


def new_clusters(spec: Spec, nesting: Nesting, deviations: Parts, means: Parts) -> Clusters:
    """The likelihood on the given roots. Within a part, rows keep their order."""
    rows, cells, _, kind, pattern_row, own, cell_start = nesting
    kind_row, n_cells = cells.first_row[own[cell_start[:-1]]], np.diff(cell_start)
    kind_within = np.logical_or.reduceat(rows.within[cells.first_row[own]], cell_start[:-1])
    alone = n_cells[kind[cells.cluster]] == 1
    by_pattern = _roots(spec, deviations, rows.group[pattern_row])
    by_kind = _roots(spec, means, rows.group[kind_row])
    return Clusters(
        deviations=by_pattern,
        means=by_kind,
        pattern_seen=np.ascontiguousarray(rows.within[pattern_row]),
        pattern_count=np.bincount(cells.pattern, cells.size - alone),
        pattern_mixed=np.bincount(cells.pattern, ~alone) > 0,
        kind_count=np.bincount(kind).astype(float),
        kind_within=np.ascontiguousarray(kind_within),
        kind_seen=np.ascontiguousarray(kind_within | rows.between[kind_row]),
        cell_start=cell_start,
        cell_pattern=cells.pattern[own],
        cell_size=cells.size[own].astype(float),
        work=new_cluster_work(by_pattern, by_kind),
        cost=_cost(by_pattern, by_kind, n_cells),
    )


def deviation_roots(nesting: Nesting, *, apart: bool) -> Parts:
    """Roots of the rows' deviations from their cells' means, by pattern.

    A reflection that takes a cell's first row to its mean leaves n - 1 rows, one for each degree
    of freedom.
    """
    values, cells = nesting.rows.values, nesting.cells
    origin = cells.mean + (values[cells.first_row] - cells.mean) / (cells.size**0.5 + 1)[:, None]
    later = np.delete(np.arange(len(values)), cells.first_row)
    cell = nesting.cell_of[later]
    deviations = values[later] - origin[cell]
    if not apart:
        return Parts(*_shrink(deviations, cells.pattern[cell]), cell[:0])
    roots, cell = _shrink(deviations, cell)
    return Parts(roots, cells.pattern[cell], cells.cluster[cell])


def mean_roots(nesting: Nesting, *, apart: bool) -> Parts:
    """Roots of the cells' scaled means, by kind. Kept apart, they are the cells in their order."""
    cells, n_cells = nesting.cells, np.diff(nesting.cell_start)
    means, cell_kind = cells.mean * np.sqrt(cells.size)[:, None], nesting.kind[cells.cluster]
    if apart:
        return Parts(means, cell_kind, cells.cluster)
    roots, kinds, width = [], [], means.shape[1]
    for k in np.unique(n_cells):
        chosen = n_cells[cell_kind] == k
        root, root_kind = _shrink(means[chosen].reshape(-1, k * width), cell_kind[chosen][::k])
        roots.append(root.reshape(-1, width))
        kinds.append(np.repeat(root_kind, k))
    return Parts(np.concatenate(roots), np.concatenate(kinds), cell_kind[:0])


def _centred_rows(spec: Spec) -> Rows:
    """A level-2 value that any row of a cluster has is given to all its rows."""
    cases, graph, n_z = cases_of(spec), spec.graph, spec.graph.n_z
    assert cases.cluster is not None
    columns = spec.data.columns(graph.covariates + graph.observed)
    used = slice(1, 1 + len(columns))
    at_1, at_2 = (graph.present[level::2, used][cases.group] for level in (0, 1))
    values = (
        cases.values[:, columns] - (graph.center[::2, used] + graph.center[1::2, used])[cases.group]
    )
    level_2 = at_2 & ~at_1
    for j in np.flatnonzero((level_2 & np.isnan(values)).any(axis=0)):
        shared = pd.Series(values[:, j]).groupby(cases.cluster).transform("first")
        values[:, j] = np.where(level_2[:, j], shared, values[:, j])
    seen = ~np.isnan(values) & (at_1 | at_2)
    return Rows(
        np.column_stack([np.ones(len(values)), np.where(seen, values, 0.0)]),
        (seen & at_1)[:, n_z - 1 :],
        (seen & level_2)[:, n_z - 1 :],
        cases.group,
        cases.cluster,
    )


def _find_cells(rows: Rows, pattern: Ints) -> tuple[Cells, Ints]:
    """The cells, and the cell of each row."""
    _, first, cell_of, size = np.unique(
        rows.cluster * (pattern.max() + 1) + pattern,
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    sums = np.column_stack([np.bincount(cell_of, column) for column in rows.values.T])
    return Cells(rows.cluster[first], pattern[first], size, sums / size[:, None], first), cell_of


def _find_kinds(cells: Cells, between: Bools) -> Ints:
    """Each cluster's kind. Kinds are numbered in the order of their first patterns, so by group."""
    traits = np.column_stack([cells.pattern, cells.size, np.packbits(between, axis=1)])
    start = _offsets(cells.cluster, cells.cluster[-1] + 1)
    keys = [(int(traits[a, 0]), traits[a:b].tobytes()) for a, b in pairwise(start.tolist())]
    number = {key: k for k, key in enumerate(sorted(set(keys)))}
    return np.array([number[key] for key in keys], dtype=np.int64)


def _shrink(rows: Floats, part: Ints) -> tuple[Floats, Ints]:
    """Replace each part that is taller than wide by a square with the same cross-products."""
    width, size = rows.shape[1], np.bincount(part)[part]
    roots, parts = [rows[size <= width]], [part[size <= width]]
    for n in np.unique(size[size > width]):
        chosen = np.flatnonzero(size == n)
        chosen = chosen[np.argsort(part[chosen], kind="stable")]
        roots.append(np.linalg.qr(rows[chosen].reshape(-1, n, width), mode="r").reshape(-1, width))
        parts.append(np.repeat(part[chosen[::n]], width))
    return np.concatenate(roots), np.concatenate(parts)


def _roots(spec: Spec, parts: Parts, part_group: Ints) -> Roots:
    order, n_z = np.argsort(parts.part, kind="stable"), spec.graph.n_z
    return Roots(
        z=np.ascontiguousarray(parts.values[order, :n_z]),
        y=np.ascontiguousarray(parts.values[order, n_z:]),
        cluster=parts.cluster[order] if len(parts.cluster) else parts.cluster,
        start=_offsets(parts.part[order], len(part_group)),
        group_start=_offsets(part_group, spec.data.n_groups),
    )


def _offsets(labels: Ints, n: int) -> Ints:
    """Where each of the sorted labels 0 to n - 1 starts, and where the last one ends."""
    return np.searchsorted(labels, np.arange(n + 1))


def _cost(deviations: Roots, means: Roots, n_cells: Ints) -> float:
    """The rough microseconds of a gradient."""
    p, mixed = means.y.shape[1], n_cells > 1
    inverses = len(deviations.start) - 1 + len(n_cells) + mixed.sum()
    mixed_rows = np.diff(means.start)[mixed].sum()
    return float(
        len(means.group_start) * 0.7
        + inverses * (0.45 + 0.004 * p**2 + 1e-4 * p**3)
        + (len(deviations.y) + len(means.y)) * (0.002 * p + 1e-4 * p**2)
        + (mixed_rows + n_cells[mixed].sum()) * (0.035 + 5e-4 * p**2)
    )
