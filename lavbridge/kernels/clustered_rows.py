"""The two-level normal likelihood of rows whose values change, as the y* of ordinal items do."""

from typing import NamedTuple

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.completion import prepare
from lavbridge.kernels.jit import implements, kernel
from lavbridge.kernels.structure import Implied, Structure
from lavbridge.kernels.target import Target, log_likelihood
from lavbridge.kernels.twolevel import Clusters, cluster_log_likelihood


class RowWork(NamedTuple):
    """`clusters` has a deviation for each row, in the same order, and a mean for each cell."""

    clusters: Clusters
    weighted: Floats  # (row, p): minus the derivative in y


class ClusteredRows(NamedTuple):
    """The rows that `kernels.anchored` wraps, sorted by group and pattern."""

    y: Floats  # (row, p): the level-1 variables
    items: Ints  # the columns that change
    cell: Ints  # (row,): its row among the means
    scale: Floats  # (row,): one over the square root of its cell's size
    work: RowWork
    cost: float


@kernel
def _set_means(rows: ClusteredRows) -> None:
    means = rows.work.clusters.means.y
    for cell in range(means.shape[0]):
        for i in rows.items:
            means[cell, i] = 0.0
    for r in range(rows.cell.size):
        for i in rows.items:
            means[rows.cell[r], i] += rows.scale[r] * rows.y[r, i]


@implements(prepare, ClusteredRows)
def _prepare(rows: ClusteredRows, target: Target) -> None:
    _set_means(rows)


@implements(log_likelihood, ClusteredRows)
def _log_likelihood(
    rows: ClusteredRows, structure: Structure, implied: Implied, derive: bool
) -> float:
    data, weighted = rows.work.clusters, rows.work.weighted
    _set_means(rows)
    for r in range(rows.cell.size):
        for i in rows.items:
            data.deviations.y[r, i] = rows.y[r, i] - rows.scale[r] * data.means.y[rows.cell[r], i]
    value = cluster_log_likelihood(data, structure, implied, derive)
    of_deviations, of_means = data.work.deviations.weighted, data.work.means.weighted
    for r in range(rows.cell.size if derive else 0):
        for i in rows.items:
            weighted[r, i] = of_deviations[r, i] + rows.scale[r] * of_means[rows.cell[r], i]
    return value
