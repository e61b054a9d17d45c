"""The moments that a path diagram implies, and the way back for their derivatives.

In each block (a group, or a level of a group) the nodes v are the observed variables followed by
the latent ones, and z is a constant followed by the covariates:

    v = G z + A v + e,   e ~ N(0, S),   so   v | z ~ N(T G z, T S T'),   T = inv(I - A).

A path's column counts through [z, v]. Means are those of v - center given z - center, so that
likelihoods work on centred data and large means cost no precision.
"""

from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.kernels.jit import entry, kernel
from lavbridge.kernels.linalg import add_scaled, copy, dot, fill, invert_positive, solve_general


class Structure(NamedTuple):
    """Where each table row sits. Each list of cells has the columns (table row, block, i, j)."""

    n_z: int
    n_observed: int
    intercepts: Ints  # the cells (node, column of z) of G: intercepts and covariates' slopes
    paths: Ints  # the cells (node, node) of A; without a loop, those into a node precede those out
    covariances: Ints  # the cells (node, node) of S, one for each pair
    thresholds: Ints  # the cells (node, threshold)
    has_loop: bool
    center: Floats  # (block, column)
    present: Bools  # (block, column)


class Implied(NamedTuple):
    """Work arrays: the rows' values, what they imply, and a likelihood's derivatives in both."""

    values: Floats  # (row,)
    total: Floats  # (block, node, node): T
    mean: Floats  # (block, node, z): T G, centred
    cov: Floats  # (block, node, node): T S T'
    d_values: Floats
    d_mean: Floats
    d_cov: Floats  # symmetric
    scratch: Floats  # (block, node, node)


def new_implied(structure: Structure, n_rows: int) -> Implied:
    """Allocate the work arrays."""
    blocks, n = structure.center.shape[0], structure.center.shape[1] - structure.n_z
    square, wide = (blocks, n, n), (blocks, n, structure.n_z)
    shapes = [(n_rows,), square, wide, square, (n_rows,), wide, square, square]
    return Implied(*(np.zeros(shape) for shape in shapes))


@kernel
def _set_identity(a: Floats) -> None:
    fill(a, 0.0)
    for block in range(a.shape[0]):
        for i in range(a.shape[1]):
            a[block, i, i] = 1.0


@kernel
def transpose(a: Floats) -> None:
    """Transpose each block in place."""
    for block in range(a.shape[0]):
        for i in range(a.shape[1]):
            for j in range(i):
                a[block, i, j], a[block, j, i] = a[block, j, i], a[block, i, j]


@kernel
def propagate(structure: Structure, implied: Implied, x: Floats, transposed: bool) -> None:
    """x = T x in each block, or T' x. Without a loop this is one pass along the paths."""
    paths, width = structure.paths, x.shape[2]
    if structure.has_loop:
        for block in range(x.shape[0]):
            total, old = implied.total[block], implied.scratch[block, 0]
            for k in range(width):
                for i in range(old.size):
                    old[i] = x[block, i, k]
                for i in range(old.size):
                    x[block, i, k] = 0.0
                    for j in range(old.size):
                        x[block, i, k] += (total[j, i] if transposed else total[i, j]) * old[j]
        return
    for step in range(paths.shape[0]):
        c = paths.shape[0] - 1 - step if transposed else step
        block, to, source = paths[c, 1], paths[c, 2], paths[c, 3]
        if transposed:
            to, source = source, to
        add_scaled(implied.values[paths[c, 0]], x[block, source], x[block, to], width)


@kernel
def set_total_effects(structure: Structure, implied: Implied) -> None:
    """T = inv(I - A)."""
    _set_identity(implied.total)
    if not structure.has_loop:
        propagate(structure, implied, implied.total, False)
        return
    paths = structure.paths
    _set_identity(implied.scratch)
    for c in range(paths.shape[0]):
        implied.scratch[paths[c, 1], paths[c, 2], paths[c, 3]] -= implied.values[paths[c, 0]]
    for block in range(implied.total.shape[0]):
        solve_general(implied.scratch[block], implied.total[block])


@kernel
def set_means(structure: Structure, implied: Implied) -> None:
    """The centred coefficients T G, given T."""
    cells, mean, center, n_z = structure.intercepts, implied.mean, structure.center, structure.n_z
    fill(mean, 0.0)
    for c in range(cells.shape[0]):
        mean[cells[c, 1], cells[c, 2], cells[c, 3]] = implied.values[cells[c, 0]]
    propagate(structure, implied, mean, False)
    for block in range(mean.shape[0]):
        for i in range(mean.shape[1]):
            mean[block, i, 0] += dot(mean[block, i], center[block], n_z) - center[block, n_z + i]


@kernel
def set_moments(structure: Structure, implied: Implied) -> None:
    """Fill `total`, `mean` and `cov` from `values`."""
    set_total_effects(structure, implied)
    set_means(structure, implied)
    cells, cov = structure.covariances, implied.cov
    fill(cov, 0.0)
    for c in range(cells.shape[0]):
        block, i, j = cells[c, 1], cells[c, 2], cells[c, 3]
        cov[block, i, j] = cov[block, j, i] = implied.values[cells[c, 0]]
    propagate(structure, implied, cov, False)
    transpose(cov)
    propagate(structure, implied, cov, False)


@kernel
def observed_precision(structure: Structure, implied: Implied, block: int, out: Floats) -> float:
    """Invert the observed nodes' covariance. Returns its log determinant, or NaN if singular.

    A variable that the block lacks counts as an independent standard normal one.
    """
    for i in range(structure.n_observed):
        for j in range(i + 1):
            out[i, j] = implied.cov[block, i, j]
        if not structure.present[block, structure.n_z + i]:
            out[i, i] = 1.0
    return invert_positive(out, structure.n_observed)


@kernel
def clear_derivatives(implied: Implied) -> None:
    """Zero what a likelihood adds its derivatives to."""
    fill(implied.d_values, 0.0)
    fill(implied.d_mean, 0.0)
    fill(implied.d_cov, 0.0)


@kernel
def pull_back(structure: Structure, implied: Implied) -> None:
    """Add to `d_values` what `d_mean` and `d_cov` contribute, destroying those two.

    With D = d_cov, E = T' d_mean and U = T' D:  dG = E,  dA = 2 U cov + E mean',  dS = U T.
    """
    d_mean, d_cov, d_values = implied.d_mean, implied.d_cov, implied.d_values
    center, n_z, n = structure.center, structure.n_z, d_cov.shape[1]
    propagate(structure, implied, d_mean, True)
    propagate(structure, implied, d_cov, True)
    cells = structure.intercepts
    for c in range(cells.shape[0]):
        block, i, j = cells[c, 1], cells[c, 2], cells[c, 3]
        d_values[cells[c, 0]] += d_mean[block, i, j] + d_mean[block, i, 0] * center[block, j]
    cells = structure.paths
    for c in range(cells.shape[0]):
        block, i, j = cells[c, 1], cells[c, 2], cells[c, 3]
        d_values[cells[c, 0]] += (
            2.0 * dot(d_cov[block, i], implied.cov[block, j], n)
            + dot(d_mean[block, i], implied.mean[block, j], n_z)
            + d_mean[block, i, 0] * center[block, n_z + j]
        )
    transpose(d_cov)
    propagate(structure, implied, d_cov, True)
    cells = structure.covariances
    for c in range(cells.shape[0]):
        block, i, j = cells[c, 1], cells[c, 2], cells[c, 3]
        d_values[cells[c, 0]] += d_cov[block, i, j] * (1.0 if i == j else 2.0)


@entry
def moments_each(
    structure: Structure, implied: Implied, values: Floats, mean: Floats, cov: Floats
) -> None:
    """The implied moments for each row of `values`."""
    for s in range(values.shape[0]):
        copy(values[s], implied.values)
        set_moments(structure, implied)
        copy(implied.mean, mean[s])
        copy(implied.cov, cov[s])
