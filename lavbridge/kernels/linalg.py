"""Small dense linear algebra in place. A size `n` selects the leading n-by-n part of an array."""

import math

import numpy as np
from numba.extending import register_jitable

from lavbridge.arrays import Floats
from lavbridge.kernels.jit import kernel

# A pivot this small, relative to its diagonal element, is rounding error.
_SINGULAR = 1e-12
# Below this many multiplications, calling BLAS costs more than it saves.
_SMALL_PRODUCT = 150


@register_jitable(_nrt=True)
def _blas_product(a: Floats, b: Floats, out: Floats) -> None:
    np.dot(a, b, out)


@kernel
def matmul(a: Floats, b: Floats, out: Floats) -> None:
    """out = a b. Each array is contiguous, or the transpose of a contiguous one."""
    if out.size * b.shape[0] > _SMALL_PRODUCT:
        _blas_product(a, b, out)
        return
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            total = 0.0
            for k in range(b.shape[0]):
                total += a[i, k] * b[k, j]
            out[i, j] = total


@kernel
def fill(a: Floats, value: float) -> None:
    """Set every element of a contiguous array."""
    flat = a.flat
    for i in range(a.size):
        flat[i] = value


@kernel
def copy(source: Floats, out: Floats) -> None:
    """Copy between contiguous arrays of one size."""
    flat_source, flat_out = source.flat, out.flat
    for i in range(source.size):
        flat_out[i] = flat_source[i]


@kernel
def dot(x: Floats, y: Floats, n: int) -> float:
    """The inner product of the first n elements."""
    total = 0.0
    for i in range(n):
        total += x[i] * y[i]
    return total


@kernel
def add_scaled(scale: float, x: Floats, y: Floats, n: int) -> None:
    """y += scale x over the first n elements."""
    for i in range(n):
        y[i] += scale * x[i]


@kernel
def cholesky(a: Floats, n: int) -> float:
    """Overwrite the lower triangle with L, where a = L L'. Returns log |a|, or NaN if singular."""
    log_determinant, product = 0.0, 1.0
    for j in range(n):
        pivot = a[j, j] - dot(a[j], a[j], j)
        if not pivot > _SINGULAR * a[j, j]:
            return math.nan
        product *= pivot
        if not 1e-100 < product < 1e100:
            log_determinant += math.log(product)
            product = 1.0
        a[j, j] = math.sqrt(pivot)
        scale = 1.0 / a[j, j]
        for i in range(j + 1, n):
            a[i, j] = (a[i, j] - dot(a[i], a[j], j)) * scale
    return log_determinant + math.log(product)


@kernel
def semidefinite_cholesky(a: Floats, n: int) -> None:
    """Overwrite a positive semidefinite matrix with L, which has a zero column for each lost rank."""
    for j in range(n):
        pivot = a[j, j] - dot(a[j], a[j], j)
        scale = 1.0 / math.sqrt(pivot) if pivot > _SINGULAR * abs(a[j, j]) else 0.0
        a[j, j] = pivot * scale
        for i in range(j + 1, n):
            a[i, j] = (a[i, j] - dot(a[i], a[j], j)) * scale
            a[j, i] = 0.0


@kernel
def solve_lower(factor: Floats, x: Floats, n: int) -> None:
    """x = inv(L) x."""
    for i in range(n):
        x[i] = (x[i] - dot(factor[i], x, i)) / factor[i, i]


@kernel
def solve_upper(factor: Floats, x: Floats, n: int) -> None:
    """x = inv(L') x."""
    for i in range(n - 1, -1, -1):
        x[i] /= factor[i, i]
        add_scaled(-x[i], factor[i], x, i)


@kernel
def invert_factored(a: Floats, n: int) -> None:
    """Overwrite L, as `cholesky` leaves it, with the whole of inv(L L').

    From inv(L L') L = inv(L'), which is upper triangular, a column at a time from the last.
    """
    for j in range(n - 1, -1, -1):
        scale = 1.0 / a[j, j]
        below, rest = a[j, j + 1 :], n - j - 1
        for i in range(j + 1, n):
            a[j, i] = a[i, j] * scale
        diagonal = scale * scale
        for i in range(j + 1, n):
            a[i, j] = -dot(a[i, j + 1 :], below, rest)
        for i in range(j + 1, n):
            diagonal -= a[j, i] * a[i, j]
            a[j, i] = a[i, j]
        a[j, j] = diagonal


@kernel
def invert_positive(a: Floats, n: int) -> float:
    """Invert a positive definite matrix in place. Returns log |a|, or NaN if singular."""
    log_determinant = cholesky(a, n)
    if not math.isnan(log_determinant):
        invert_factored(a, n)
    return log_determinant


@kernel
def solve_general(a: Floats, b: Floats) -> float:
    """b = inv(a) b by Gauss-Jordan elimination, destroying a. Returns log |det a|."""
    n, log_determinant = a.shape[0], 0.0
    for j in range(n):
        best = j
        for i in range(j + 1, n):
            if abs(a[i, j]) > abs(a[best, j]):
                best = i
        for k in range(n):
            a[j, k], a[best, k] = a[best, k], a[j, k]
        for k in range(b.shape[1]):
            b[j, k], b[best, k] = b[best, k], b[j, k]
        log_determinant += math.log(abs(a[j, j]))
        for i in range(n):
            if i != j and a[i, j] != 0.0:
                scale = -a[i, j] / a[j, j]
                add_scaled(scale, a[j], a[i], n)
                add_scaled(scale, b[j], b[i], b.shape[1])
    for j in range(n):
        for k in range(b.shape[1]):
            b[j, k] /= a[j, j]
    return log_determinant
