"""A mixture's completion: each row's class, then its missing cells, reduced to each class's moments.

The class is drawn with the row's missing cells and latent variables integrated out.
"""

from typing import NamedTuple

from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.class_rows import ClassRows
from lavbridge.kernels.completion import redraw, settle
from lavbridge.kernels.holes import Completed
from lavbridge.kernels.jit import implements, kernel
from lavbridge.kernels.linalg import matmul, semidefinite_cholesky, solve_lower, solve_upper
from lavbridge.kernels.mixture import set_memberships
from lavbridge.kernels.patterns import factor_holes
from lavbridge.kernels.target import Target


class Labels(NamedTuple):
    """For a target whose likelihood is a `Mixture` of `ClassRows`."""

    label: Ints  # (row,)
    rows: Floats  # (row, z + p): one class's completed rows
    square: Floats  # (z + p, z + p)
    completed: Completed


@kernel
def _draw_cells(
    data: ClassRows, c: int, missing: Ints, mean: Floats, row: Floats, rng: Generator
) -> None:
    """Fill a row's holes from N(mean - inv(P_mm) (P e)_m, inv(P_mm)), given the factor of P_mm."""
    n_z, x, factor = data.z.shape[0], data.vector, data.squares[0]
    e, m = data.squares[1, 0], missing.size
    for i in range(e.size):
        e[i] = row[n_z + i]
        for j in range(n_z):
            e[i] -= mean[i, j] * row[j]
    for i in missing:
        row[n_z + i], e[i] = -e[i], 0.0
    for a in range(m):
        x[a] = 0.0
        for i in range(e.size):
            x[a] -= data.precision[c, missing[a], i] * e[i]
    solve_lower(factor, x, m)
    for a in range(m):
        x[a] += rng.standard_normal()
    solve_upper(factor, x, m)
    for a in range(m):
        row[n_z + missing[a]] += x[a]


@kernel
def _complete_class(labels: Labels, data: ClassRows, c: int, mean: Floats, rng: Generator) -> int:
    """Gather and complete a class's rows. Returns how many it has."""
    n, n_z = 0, data.z.shape[0]
    for pattern in range(data.row_start.size - 1):
        missing = data.missing[data.missing_start[pattern] : data.missing_start[pattern + 1]]
        factor_holes(data.precision[c], missing, data.squares[0])
        for r in range(data.row_start[pattern], data.row_start[pattern + 1]):
            if labels.label[r] != c:
                continue
            row, n = labels.rows[n], n + 1
            for j in range(n_z):
                row[j] = data.z[j, r]
            for i in range(data.y.shape[0]):
                row[n_z + i] = data.y[i, r]
            if missing.size:
                _draw_cells(data, c, missing, mean, row, rng)
    return n


@kernel
def _reduce_class(labels: Labels, c: int, n: int) -> None:
    """A root may not have more rows than its class, so the roots' offsets change with the labels."""
    out, rows, square = labels.completed.data, labels.rows[:n], labels.square
    n_z, width = out.z.shape[1], square.shape[0]
    matmul(rows.T, rows, square)
    for i in range(width):
        for j in range(width):
            labels.completed.products[c, i, j] = square[i, j]
    semidefinite_cholesky(square, width)
    start = out.row_start[c]
    out.count[c], out.row_start[c + 1] = n, start + min(n, width)
    for r in range(min(n, width)):
        for j in range(width):
            cell = rows[r, j] if n <= width else square[j, r]
            if j < n_z:
                out.z[start + r, j] = cell
            else:
                out.y[start + r, j - n_z] = cell


@implements(redraw, Labels)
def _redraw(labels: Labels, target: Target, rng: Generator) -> None:
    work = target.likelihood.work
    set_memberships(target.likelihood, target.structure, target.implied)
    k, n = work.weights.shape
    for r in range(n):
        left, label = rng.random(), 0
        for c in range(k - 1):
            left -= work.weights[c, r]
            label += left >= 0.0
        labels.label[r] = label
    for c in range(k):
        _reduce_class(
            labels, c, _complete_class(labels, work.classes, c, target.implied.mean[c], rng)
        )


@implements(settle, Labels)
def _settle(labels: Labels, target: Target) -> None:
    pass
