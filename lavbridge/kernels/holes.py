"""Draws missing cells, and reduces completed rows to the moments that Gibbs steps take."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.kernels.jit import kernel
from lavbridge.kernels.linalg import (
    add_scaled,
    fill,
    matmul,
    semidefinite_cholesky,
    solve_lower,
    solve_upper,
)
from lavbridge.kernels.patterns import Patterns, factor_holes, rows_of, set_residuals
from lavbridge.kernels.random import wishart_row
from lavbridge.kernels.structure import observed_precision
from lavbridge.kernels.target import Target


class Completed(NamedTuple):
    """Complete data for each block. Columns are [z, observed, latent], centred."""

    data: Patterns  # one pattern for each block, with no more root rows than it has columns
    products: Floats  # (block, column, column)
    has_latent: Bools  # (block,): whether the completion draws its latent variables too


class Holes(NamedTuple):
    """Data with missing cells. A pattern's last `n_extra` root rows are zero.

    They stand for the part of its rows that is orthogonal to the root, in which the missing
    cells are pure noise.
    """

    data: Patterns
    n_extra: Ints  # (pattern,)
    precision: Floats  # (block, p, p)
    rows: Floats  # (root row, z + p): the completed rows
    square: Floats  # (z + p, z + p)


def new_holes(data: Patterns, n_extra: Ints) -> Holes:
    """Allocate the work arrays."""
    p, width = data.y.shape[1], data.y.shape[1] + data.z.shape[1]
    shapes = [(len(data.block_start) - 1, p, p), (len(data.y), width), (width, width)]
    return Holes(data, n_extra, *(np.zeros(shape) for shape in shapes))


@kernel
def draw_holes(holes: Holes, target: Target, block: int, rng: Generator) -> None:
    """Leave a block's completed residuals f, and P f, in the data's work arrays."""
    data, work, p = holes.data, holes.data.work, holes.data.y.shape[1]
    observed_precision(target.structure, target.implied, block, work.precision)
    for i in range(p):
        for j in range(p):
            holes.precision[block, i, j] = work.precision[i, j]
    set_residuals(data, target.implied.mean[block], block)
    x, noise = work.vector, work.spread[0]
    for pattern in range(data.block_start[block], data.block_start[block + 1]):
        missing = data.missing[data.missing_start[pattern] : data.missing_start[pattern + 1]]
        k, first, last = missing.size, data.row_start[pattern], data.row_start[pattern + 1]
        if k == 0:
            continue
        factor_holes(work.precision, missing, work.holes)
        first_extra = last - holes.n_extra[pattern]
        for r in range(first, last):
            for a in range(k):
                x[a] = -work.weighted[r, missing[a]]
            solve_lower(work.holes, x, k)
            wishart_row(rng, r - first_extra, data.count[pattern] - (first_extra - first), noise, k)
            add_scaled(1.0, noise, x, k)
            solve_upper(work.holes, x, k)
            for a in range(k):
                work.residual[r, missing[a]] = x[a]
                add_scaled(x[a], work.precision[missing[a]], work.weighted[r], p)


@kernel
def reduce_block(holes: Holes, target: Target, block: int, completed: Completed) -> None:
    """Turn a block's completed residuals into its cross-products and their root."""
    data, out, (first, last) = holes.data, completed.data, rows_of(holes.data, block)
    n_z, p, mean = data.z.shape[1], data.y.shape[1], target.implied.mean[block]
    rows, square, fitted = holes.rows[first:last], holes.square, data.work.weighted
    matmul(data.z[first:last], mean[:p].T, fitted[first:last])
    for r in range(first, last):
        row, residual, fit = holes.rows[r], data.work.residual[r], fitted[r]
        for j in range(n_z):
            row[j] = data.z[r, j]
        for j in range(p):
            row[n_z + j] = residual[j] + fit[j]
    matmul(rows.T, rows, square)
    for i in range(n_z + p):
        for j in range(n_z + p):
            completed.products[block, i, j] = square[i, j]
    few = last - first <= n_z + p
    if not few:
        semidefinite_cholesky(square, n_z + p)
    start, end = rows_of(out, block)
    fill(out.y[start:end], 0.0)
    for r in range(end - start):
        for j in range(n_z):
            out.z[start + r, j] = rows[r, j] if few else square[j, r]
        for j in range(p):
            if target.structure.present[block, n_z + j]:
                out.y[start + r, j] = rows[r, n_z + j] if few else square[n_z + j, r]
