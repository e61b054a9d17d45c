"""Linear algebra on one small matrix for each of n rows of data.

A batch is shaped (i, j, BATCH), and a vector is a matrix of one column. The rows of data run along
the last axis, so that the processor works on several at once. Past the first n it holds anything.
"""

import math

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.kernels.jit import kernel
from lavbridge.kernels.lanes import WIDTH, load, splat, store
from lavbridge.kernels.linalg import add_scaled

BATCH = 128
# Which side of a product is transposed
AB, ATB, ABT = 0, 1, 2


def new_batches(count: int, height: int, width: int) -> Floats:
    """Room for several batches of one shape."""
    return np.zeros((count, height, width, BATCH))


@kernel
def set_all(out: Floats, value: float, n: int) -> None:
    """Fill the first n places of one element of a batch."""
    for r in range(0, n, WIDTH):
        store(out, r, splat(value))


@kernel
def clear(out: Floats, n: int) -> None:
    """out = 0."""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            set_all(out[i, j], 0.0, n)


@kernel
def assign(scale: float, a: Floats, out: Floats, n: int) -> None:
    """out = scale a."""
    for first in range(0, out.size, BATCH):
        for r in range(first, first + n, WIDTH):
            store(out, r, splat(scale) * load(a, r))


@kernel
def add(scale: float, a: Floats, out: Floats, n: int) -> None:
    """out += scale a."""
    for first in range(0, out.size, BATCH):
        for r in range(first, first + n, WIDTH):
            store(out, r, load(out, r) + splat(scale) * load(a, r))


@kernel
def add_times(scale: float, x: Floats, y: Floats, out: Floats, n: int) -> None:
    """out += scale x y, for single elements of batches."""
    for r in range(0, n, WIDTH):
        store(out, r, load(out, r) + splat(scale) * load(x, r) * load(y, r))


@kernel
def add_product(scale: float, form: int, a: Floats, b: Floats, out: Floats, n: int) -> None:
    """out += scale a b, a' b or a b'."""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            for k in range(a.shape[0] if form == ATB else a.shape[1]):
                x = a[k, i] if form == ATB else a[i, k]
                add_times(scale, x, b[j, k] if form == ABT else b[k, j], out[i, j], n)


@kernel
def product(form: int, a: Floats, b: Floats, out: Floats, n: int) -> None:
    """out = a b, a' b or a b'."""
    clear(out, n)
    add_product(1.0, form, a, b, out, n)


@kernel
def apply(matrix: Floats, transposed: bool, x: Floats, out: Floats, n: int) -> None:
    """out = matrix x or matrix' x, for vectors and one matrix that all rows share."""
    clear(out, n)
    for i in range(out.shape[0]):
        for k in range(x.shape[0]):
            add_scaled(matrix[k, i] if transposed else matrix[i, k], x[k, 0], out[i, 0], n)


@kernel
def sum_of(x: Floats, n: int) -> float:
    """One element's sum over the rows."""
    total = 0.0
    for r in range(n):
        total += x[r]
    return total


@kernel
def eliminate(a: Floats, out: Floats, below_only: bool, determinant: Floats, n: int) -> None:
    """Reduce a by row operations, which leaves inv(a) in `out`, and multiply `determinant` by |a|.

    With `below_only`, for a positive definite a = L L', it leaves inv(L) instead, or NaN for any
    other a. Rows of data cannot each have their own order of pivots, so there is no pivoting.
    """
    size = a.shape[0]
    clear(out, n)
    for j in range(size):
        set_all(out[j, j], 1.0, n)
    for j in range(size):
        pivot = a[j, j]
        for r in range(n):
            determinant[r] *= pivot[r]
            pivot[r] = 1.0 / (math.sqrt(pivot[r]) if below_only else pivot[r])
        for k in range(size):
            row = out[j, k] if k <= j else a[j, k]
            for r in range(0, n, WIDTH):
                store(row, r, load(row, r) * load(pivot, r))
        for i in range(j + 1 if below_only else 0, size):
            factor = a[j, i] if below_only else a[i, j]
            for k in range(size if i != j else 0):
                side = out if k <= j else a
                add_times(-1.0, factor, side[j, k], side[i, k], n)
