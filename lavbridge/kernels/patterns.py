"""The normal likelihood of continuous rows, in any pattern of missing cells.

Rows that share a block and a pattern enter through a root: any matrix with the same
cross-products, such as the rows themselves. With P the precision of all observed variables, m a
pattern's missing cells and e a residual that is zero in them, the observed part has

    log |Sigma_oo| = log |Sigma| + log |P_mm|,    e' inv(Sigma_oo) e = e' P f,

where f is e with its holes filled by their conditional mean -inv(P_mm) (P e)_m. So a pattern
costs the cube of its holes, not of its variables. The gradient is the complete-data one at the
expected cross-products (Fisher's identity).
"""

import math
from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.jit import implements, kernel
from lavbridge.kernels.linalg import (
    add_scaled,
    cholesky,
    dot,
    fill,
    invert_factored,
    matmul,
    solve_lower,
    solve_upper,
)
from lavbridge.kernels.structure import Implied, Structure, observed_precision
from lavbridge.kernels.target import casewise, log_likelihood

LOG_2_PI = math.log(2.0 * math.pi)


class PatternWork(NamedTuple):
    """Work arrays, with p observed variables."""

    residual: Floats  # (root row, p): f
    weighted: Floats  # (root row, p): P f
    log_constant: Floats  # (pattern,): -2 log density of a row at its mean
    precision: Floats  # (p, p): P
    holes: Floats  # (p, p): the factor of P_mm
    spread: Floats  # (p, p): the sum of inv(P_mm) over rows
    products: Floats  # (2, p, p)
    d_mean: Floats  # (p, z)
    vector: Floats  # (p,)


class Patterns(NamedTuple):
    """Centred data, sorted by block and then by pattern."""

    z: Floats  # (root row, z)
    y: Floats  # (root row, p), zero where missing
    case: Ints  # (root row,): its place in the data; empty unless the roots are the rows
    block_start: Ints  # (block + 1,): offsets into patterns
    row_start: Ints  # (pattern + 1,): offsets into root rows
    missing_start: Ints  # (pattern + 1,): offsets into `missing`
    missing: Ints
    count: Floats  # type: ignore[assignment]  # (pattern,): the rows that it stands for
    work: PatternWork
    cost: float


def new_pattern_work(n_rows: int, n_patterns: int, n_z: int, p: int) -> PatternWork:
    """Allocate the work arrays."""
    tall, square = (n_rows, p), (p, p)
    shapes = [tall, tall, (n_patterns,), square, square, square, (2, p, p), (p, n_z), (p,)]
    return PatternWork(*(np.zeros(shape) for shape in shapes))


@kernel
def rows_of(data: Patterns, block: int) -> tuple[int, int]:
    """The range of a block's root rows."""
    return data.row_start[data.block_start[block]], data.row_start[data.block_start[block + 1]]


@kernel
def set_residuals(data: Patterns, mean: Floats, block: int) -> None:
    """Set e, which is zero where missing, and P e for a block's rows, given P."""
    work, (first, last) = data.work, rows_of(data, block)
    residual, p = work.residual, data.y.shape[1]
    matmul(data.z[first:last], mean[:p].T, residual[first:last])
    for r in range(first, last):
        y, e = data.y[r], residual[r]
        for i in range(p):
            e[i] = y[i] - e[i]
    for pattern in range(data.block_start[block], data.block_start[block + 1]):
        for i in data.missing[data.missing_start[pattern] : data.missing_start[pattern + 1]]:
            for r in range(data.row_start[pattern], data.row_start[pattern + 1]):
                residual[r, i] = 0.0
    matmul(residual[first:last], work.precision, work.weighted[first:last])


@kernel
def factor_holes(precision: Floats, missing: Ints, out: Floats) -> float:
    """The Cholesky factor of P_mm. Returns log |P_mm|."""
    for a in range(missing.size):
        for b in range(a + 1):
            out[a, b] = precision[missing[a], missing[b]]
    return cholesky(out, missing.size)


@kernel
def _fill_holes(data: Patterns, pattern: int, derive: bool) -> float:
    """Put conditional means in a pattern's holes and update P f. Returns log |P_mm|."""
    work = data.work
    missing = data.missing[data.missing_start[pattern] : data.missing_start[pattern + 1]]
    k, p, x = missing.size, data.y.shape[1], work.vector
    log_determinant = factor_holes(work.precision, missing, work.holes)
    for r in range(data.row_start[pattern], data.row_start[pattern + 1]):
        for a in range(k):
            x[a] = -work.weighted[r, missing[a]]
        solve_lower(work.holes, x, k)
        solve_upper(work.holes, x, k)
        for a in range(k):
            work.residual[r, missing[a]] = x[a]
            add_scaled(x[a], work.precision[missing[a]], work.weighted[r], p)
    if derive:
        invert_factored(work.holes, k)
        for a in range(k):
            for b in range(k):
                work.spread[missing[a], missing[b]] += data.count[pattern] * work.holes[a, b]
    return log_determinant


@kernel
def _add_derivatives(data: Patterns, implied: Implied, block: int, n: float, holes: bool) -> None:
    """d_cov += (P (F'F + spread) P - n P) / 2 and d_mean += P F' Z."""
    work, (first, last) = data.work, rows_of(data, block)
    weighted, product, p = work.weighted[first:last], work.products[0], data.y.shape[1]
    d_cov = implied.d_cov[block]
    matmul(weighted.T, data.z[first:last], work.d_mean)
    matmul(weighted.T, weighted, product)
    for i in range(p):
        add_scaled(1.0, work.d_mean[i], implied.d_mean[block, i], data.z.shape[1])
        for j in range(p):
            d_cov[i, j] += 0.5 * (product[i, j] - n * work.precision[i, j])
    if holes:
        matmul(work.precision, work.spread, work.products[1])
        matmul(work.products[1], work.precision, product)
        for i in range(p):
            add_scaled(0.5, product[i], d_cov[i], p)


@kernel
def pattern_log_likelihood(
    data: Patterns, structure: Structure, implied: Implied, derive: bool
) -> float:
    """`log_likelihood`, leaving f and P f in the work arrays."""
    work, p, deviance = data.work, structure.n_observed, 0.0
    for block in range(data.block_start.size - 1):
        log_determinant = observed_precision(structure, implied, block, work.precision)
        if math.isnan(log_determinant):
            return math.nan
        set_residuals(data, implied.mean[block], block)
        fill(work.spread, 0.0)
        n, holes = 0.0, False
        for pattern in range(data.block_start[block], data.block_start[block + 1]):
            k = data.missing_start[pattern + 1] - data.missing_start[pattern]
            work.log_constant[pattern] = log_determinant + (p - k) * LOG_2_PI
            if k > 0:
                work.log_constant[pattern] += _fill_holes(data, pattern, derive)
                holes = True
            n += data.count[pattern]
            deviance += data.count[pattern] * work.log_constant[pattern]
        first, last = rows_of(data, block)
        for r in range(first, last):
            deviance += dot(work.residual[r], work.weighted[r], p)
        if derive:
            _add_derivatives(data, implied, block, n, holes)
    return -0.5 * deviance


implements(log_likelihood, Patterns)(pattern_log_likelihood)


@implements(casewise, Patterns)
def _casewise(data: Patterns, structure: Structure, implied: Implied, out: Floats) -> None:
    work = data.work
    if math.isnan(pattern_log_likelihood(data, structure, implied, False)):
        fill(out, math.nan)
        return
    for pattern in range(data.count.size):
        for r in range(data.row_start[pattern], data.row_start[pattern + 1]):
            distance = dot(work.residual[r], work.weighted[r], structure.n_observed)
            out[data.case[r]] = -0.5 * (work.log_constant[pattern] + distance)
