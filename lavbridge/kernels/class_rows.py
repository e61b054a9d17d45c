"""Each continuous row's normal density in each latent class, and the derivatives of a weighted sum.

The formulas are those of `kernels.patterns`. Here no row can be merged with another, so rows run
along the last axis, where the loops over them vectorize however few the variables are.
"""

import math
from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.jit import kernel
from lavbridge.kernels.linalg import add_scaled, copy, fill, invert_factored, matmul
from lavbridge.kernels.patterns import LOG_2_PI, factor_holes
from lavbridge.kernels.structure import Implied, Structure, observed_precision


class ClassRows(NamedTuple):
    """Centred rows, sorted by pattern of holes, and work arrays."""

    z: Floats  # (z, row)
    y: Floats  # (p, row), zero where missing
    row_start: Ints  # (pattern + 1,): offsets into rows
    missing_start: Ints  # (pattern + 1,): offsets into `missing`
    missing: Ints
    inverse_start: Ints  # (pattern + 1,): offsets into `inverse`
    inverse: Floats  # (class, cell): each pattern's inv(P_mm)
    precision: Floats  # (class, p, p): P
    weighted: Floats  # (class, p, row): P f
    residual: Floats  # (p, row)
    squares: Floats  # (3, p, p)
    d_mean: Floats  # (p, z)
    vector: Floats  # (p,)


def new_class_rows(z: Floats, y: Floats, start: Ints, k: int) -> ClassRows:
    """From z and y as (row, column), with NaN in the holes, and the offsets of their patterns."""
    (n, p), holes = y.shape, np.isnan(y[start[:-1]])
    sizes = holes.sum(axis=1)
    shapes = [(k, sizes @ sizes), (k, p, p), (k, p, n), (p, n), (3, p, p), (p, z.shape[1]), (p,)]
    return ClassRows(
        np.array(z.T, order="C"),
        np.array(np.nan_to_num(y.T), order="C"),
        start.astype(np.int64),
        np.cumsum(np.append(0, sizes)),
        np.nonzero(holes)[1].copy(),
        np.cumsum(np.append(0, sizes**2)),
        *(np.zeros(shape) for shape in shapes),
    )


@kernel
def _set_residuals(data: ClassRows, mean: Floats) -> None:
    """e, which is zero where missing."""
    (p, n), residual = data.y.shape, data.residual
    copy(data.y, residual)
    for i in range(p):
        for j in range(data.z.shape[0]):
            add_scaled(-mean[i, j], data.z[j], residual[i], n)
    for pattern in range(data.row_start.size - 1):
        for i in data.missing[data.missing_start[pattern] : data.missing_start[pattern + 1]]:
            for r in range(data.row_start[pattern], data.row_start[pattern + 1]):
                residual[i, r] = 0.0


@kernel
def _fill_holes(data: ClassRows, c: int, pattern: int) -> float:
    """Turn a pattern's P e into P f, and keep inv(P_mm). Returns log |P_mm|."""
    missing = data.missing[data.missing_start[pattern] : data.missing_start[pattern + 1]]
    m, precision, weighted = missing.size, data.precision[c], data.weighted[c]
    inverse, x = data.squares[0], data.vector
    log_determinant = factor_holes(precision, missing, inverse)
    invert_factored(inverse, m)
    for a in range(m):
        for b in range(m):
            data.inverse[c, data.inverse_start[pattern] + a * m + b] = inverse[a, b]
    for r in range(data.row_start[pattern], data.row_start[pattern + 1]):
        for a in range(m):
            x[a] = 0.0
            for b in range(m):
                x[a] -= inverse[a, b] * weighted[missing[b], r]
        for a in range(m):
            for i in range(x.size):
                weighted[i, r] += x[a] * precision[missing[a], i]
    return log_determinant


@kernel
def row_densities(data: ClassRows, structure: Structure, implied: Implied, out: Floats) -> bool:
    """Fill out (class, row) with log densities. Returns False if a class's covariance is singular."""
    p, n = data.y.shape
    for c in range(out.shape[0]):
        log_determinant = observed_precision(structure, implied, c, data.precision[c])
        if math.isnan(log_determinant):
            return False
        _set_residuals(data, implied.mean[c])
        matmul(data.precision[c], data.residual, data.weighted[c])
        density = out[c]
        for pattern in range(data.row_start.size - 1):
            m = data.missing_start[pattern + 1] - data.missing_start[pattern]
            constant = log_determinant + (p - m) * LOG_2_PI
            if m > 0:
                constant += _fill_holes(data, c, pattern)
            fill(density[data.row_start[pattern] : data.row_start[pattern + 1]], -0.5 * constant)
        for i in range(p):
            e, weighted = data.residual[i], data.weighted[c, i]
            for r in range(n):
                density[r] -= 0.5 * e[r] * weighted[r]
    return True


@kernel
def _set_spread(data: ClassRows, c: int, weights: Floats, spread: Floats) -> float:
    """The weighted sum of inv(P_mm) over the rows. Returns the sum of the weights."""
    fill(spread, 0.0)
    total = 0.0
    for pattern in range(data.row_start.size - 1):
        missing = data.missing[data.missing_start[pattern] : data.missing_start[pattern + 1]]
        own, count = weights[data.row_start[pattern] : data.row_start[pattern + 1]], 0.0
        for r in range(own.size):
            count += own[r]
        total += count
        inverse = data.inverse[c, data.inverse_start[pattern] :]
        for a in range(missing.size):
            for b in range(missing.size):
                spread[missing[a], missing[b]] += count * inverse[a * missing.size + b]
    return total


@kernel
def add_row_derivatives(
    data: ClassRows, structure: Structure, implied: Implied, weights: Floats
) -> None:
    """With W a class's weights: d_cov += (P (F'WF + spread) P - n P) / 2, d_mean += P F'W Z."""
    (p, n), scaled = data.y.shape, data.residual
    spread, half, product = data.squares[0], data.squares[1], data.squares[2]
    for c in range(weights.shape[0]):
        precision, weight, d_cov = data.precision[c], weights[c], implied.d_cov[c]
        count = _set_spread(data, c, weight, spread)
        for i in range(p):
            weighted, out = data.weighted[c, i], scaled[i]
            for r in range(n):
                out[r] = weight[r] * weighted[r]
        matmul(scaled, data.z.T, data.d_mean)
        matmul(scaled, data.weighted[c].T, product)
        for i in range(p):
            add_scaled(1.0, data.d_mean[i], implied.d_mean[c, i], data.z.shape[0])
            add_scaled(0.5, product[i], d_cov[i], p)
            add_scaled(-0.5 * count, precision[i], d_cov[i], p)
        if data.missing.size:
            matmul(precision, spread, half)
            matmul(half, precision, product)
            for i in range(p):
                add_scaled(0.5, product[i], d_cov[i], p)
