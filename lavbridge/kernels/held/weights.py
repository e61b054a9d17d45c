"""What a row's weights change in the normal model of `continuous.py`.

Residual a is divided by the root of its weight w[a] ~ Gamma(df / 2, df / 2). That adds
M[a, b] = S[a, b] (1 / sqrt(w[a] w[b]) - 1) to the coupled residuals' covariance, which is of low
rank in the variables'. With A = inv(I + M Q) and N = A M, by Woodbury's identity,

    log density += (t' N t + log |A|) / 2,    mean += R N t,    cov += R N R'.

A weight is held as x = sqrt(df / 2) log w, which is roughly standard normal.
"""

import math
from typing import NamedTuple

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.held.batches import (
    AB,
    ABT,
    ATB,
    add,
    add_product,
    add_times,
    assign,
    clear,
    eliminate,
    new_batches,
    product,
    set_all,
)
from lavbridge.kernels.held.continuous import Given
from lavbridge.kernels.jit import kernel
from lavbridge.kernels.linalg import add_scaled, dot
from lavbridge.kernels.structure import Implied


class Weights(NamedTuple):
    """The first coupled nodes each have a weight."""

    df: Floats
    log_constant: float  # of the density of all x
    rows: Ints  # (block, coupled, coupled): the table rows of S, or -1


class WeightWork(NamedTuple):
    """Batches."""

    squares: Floats  # six (j, j)
    vectors: Floats  # three (j, 1)
    wide: Floats  # two (k, j)


def new_weight_work(j: int, k: int) -> WeightWork:
    """Allocate the work arrays."""
    return WeightWork(new_batches(6, j, j), new_batches(3, j, 1), new_batches(2, k, j))


@kernel
def weigh(
    weights: Weights,
    work: WeightWork,
    given: Given,
    implied: Implied,
    block: int,
    x: Floats,
    n: int,
    density: Floats,
    determinant: Floats,
) -> None:
    """Update `given` for a batch x of weights, and add their own density too."""
    stretch, inverse, gain = work.squares[0], work.squares[1], work.squares[2]
    change, system, scale, shift = (
        work.squares[3],
        work.squares[4],
        work.vectors[0],
        work.vectors[1],
    )
    rows, j = weights.rows[block], scale.shape[0]
    for a in range(j):
        set_all(scale[a, 0], 1.0, n)
    for a in range(weights.df.size):
        half = 0.5 * weights.df[a]
        for r in range(n):
            log_w = x[a, 0, r] / math.sqrt(half)
            scale[a, 0, r] = math.exp(-0.5 * log_w)
            density[r] += half * (log_w - 1.0 / (scale[a, 0, r] * scale[a, 0, r]))
    clear(system, n)
    clear(change, n)
    for a in range(j):
        set_all(system[a, a], 1.0, n)
        for b in range(j):
            set_all(stretch[a, b], -1.0, n)
            add_times(1.0, scale[a, 0], scale[b, 0], stretch[a, b], n)
            if rows[a, b] >= 0:
                add_scaled(implied.values[rows[a, b]], stretch[a, b], change[a, b], n)
    add_product(1.0, AB, change, given.information[0], system, n)
    eliminate(system, inverse, False, determinant, n)
    product(AB, inverse, change, gain, n)
    product(AB, gain, given.score[0], shift, n)
    for a in range(j):
        add_times(0.5, given.score[0, a, 0], shift[a, 0], density, n)
    product(AB, given.reach[0], gain, work.wide[0], n)
    add_product(1.0, AB, given.reach[0], shift, given.mean[0], n)
    add_product(1.0, ABT, work.wide[0], given.reach[0], given.cov[0], n)


@kernel
def pull_back_weights(
    weights: Weights, work: WeightWork, given: Given, implied: Implied, block: int, n: int
) -> None:
    """Set the derivatives in t, Q and R from those in the factors' moments, and add those in S.

    With D the derivative in N, that in Q is -N D N - N / 2, and that in M is A' D A - Q A / 2.
    """
    stretch, inverse, gain = work.squares[0], work.squares[1], work.squares[2]
    d_gain, half, d_change = work.squares[3], work.squares[4], work.squares[5]
    score, shift, pull, reach = given.score[0], work.vectors[1], work.vectors[2], given.reach[0]
    product(ATB, reach, given.mean[1], pull, n)
    product(AB, gain, pull, given.score[1], n)
    add(1.0, shift, given.score[1], n)
    product(ABT, given.mean[1], shift, given.reach[1], n)
    add_product(1.0, AB, given.cov[1], work.wide[0], given.reach[1], n)
    add_product(1.0, ATB, given.cov[1], work.wide[0], given.reach[1], n)
    add(0.5, score, pull, n)
    product(ABT, pull, score, d_gain, n)
    product(AB, given.cov[1], reach, work.wide[1], n)
    add_product(1.0, ATB, reach, work.wide[1], d_gain, n)
    product(AB, gain, d_gain, half, n)
    assign(-0.5, gain, given.information[1], n)
    add_product(-1.0, AB, half, gain, given.information[1], n)
    product(ATB, inverse, d_gain, half, n)
    add(-0.5, given.information[0], half, n)
    product(AB, half, inverse, d_change, n)
    rows = weights.rows[block]
    for a in range(rows.shape[0]):
        for b in range(rows.shape[0]):
            if rows[a, b] >= 0:
                implied.d_values[rows[a, b]] += dot(d_change[a, b], stretch[a, b], n)
