"""The density of a row's continuous cells, and the normal distribution that they leave its factors.

This is the model with all weights at 1. A *stratum* is a block with a set o of seen continuous
nodes. With P = inv(cov[o, o]), residuals e, and W = [T[:, coupled], cov[:, factors]], all that the
later steps need is t = W[o]' P e for each row and G = W[o]' P W[o] for the stratum.
"""

from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.kernels.held.batches import (
    add,
    add_times,
    apply,
    assign,
    clear,
    new_batches,
    set_all,
    sum_of,
)
from lavbridge.kernels.jit import kernel
from lavbridge.kernels.linalg import add_scaled, dot, fill, invert_positive
from lavbridge.kernels.patterns import LOG_2_PI
from lavbridge.kernels.ragged import Ragged
from lavbridge.kernels.structure import Implied


class Strata(NamedTuple):
    """Rows are sorted by stratum."""

    columns: Floats  # (z + observed, row): centred, and zero where missing
    block: Ints  # (stratum,)
    start: Ints  # (stratum + 1,): offsets into rows
    seen: Ragged  # by stratum: o
    coupled: Ints  # the j nodes that have a weight, followed by those that covary with them
    factors: Ints  # the k nodes on which items load
    absent: Bools  # (block, factor): one that a block lacks counts as standard normal


class Given(NamedTuple):
    """Batches of what the continuous cells say. Each holds its value, and then the derivative in it."""

    score: Floats  # (2, j, 1): the first j of t
    information: Floats  # (2, j, j): Q, that part of G
    reach: Floats  # (2, k, j): R, the coupled residuals' effects on the factors with o held fixed
    mean: Floats  # (2, k, 1): of the factors
    cov: Floats  # (2, k, k)


class StratumWork(NamedTuple):
    """With m = j + k. Those that come in pairs hold a value and the derivative in it."""

    precision: Floats  # (o, o)
    w: Floats  # (2, node, m)
    slopes: Floats  # (2, o, m): V = P W[o], and V times the derivative in G
    gram: Floats  # (2, m, m): G
    cells: Floats  # two batches (o, 1)
    t: Floats  # a batch (m, 1)


def new_continuous(n_seen: int, n_nodes: int, j: int, k: int) -> tuple[StratumWork, Given]:
    """Allocate the work arrays."""
    m = j + k
    work = StratumWork(
        precision=np.zeros((n_seen, n_seen)),
        w=np.zeros((2, n_nodes, m)),
        slopes=np.zeros((2, n_seen, m)),
        gram=np.zeros((2, m, m)),
        cells=new_batches(2, n_seen, 1),
        t=new_batches(1, m, 1)[0],
    )
    return work, Given(*(new_batches(2, *s) for s in [(j, 1), (j, j), (k, j), (k, 1), (k, k)]))


@kernel
def open_stratum(strata: Strata, work: StratumWork, implied: Implied, s: int) -> float:
    """Set P, W, V and G. Returns the log density of a row at its mean."""
    seen = strata.seen.items[strata.seen.start[s] : strata.seen.start[s + 1]]
    cov, total, j = (
        implied.cov[strata.block[s]],
        implied.total[strata.block[s]],
        strata.coupled.size,
    )
    w, slopes, m = work.w[0], work.slopes[0], work.w.shape[2]
    fill(work.w, 0.0)
    fill(work.slopes, 0.0)
    fill(work.gram, 0.0)
    for node in range(w.shape[0]):
        for a in range(m):
            w[node, a] = (
                total[node, strata.coupled[a]] if a < j else cov[node, strata.factors[a - j]]
            )
    for a in range(seen.size):
        for b in range(a + 1):
            work.precision[a, b] = cov[seen[a], seen[b]]
    log_determinant = invert_positive(work.precision, seen.size)
    for a in range(seen.size):
        for b in range(seen.size):
            add_scaled(work.precision[a, b], w[seen[b]], slopes[a], m)
        for c in range(m):
            add_scaled(w[seen[a], c], slopes[a], work.gram[0, c], m)
    return -0.5 * (log_determinant + seen.size * LOG_2_PI)


@kernel
def condition(
    strata: Strata,
    work: StratumWork,
    given: Given,
    implied: Implied,
    s: int,
    first: int,
    n: int,
    density: Floats,
) -> None:
    """Set `given` for n rows from the first, and add -e' P e / 2 to their `density`."""
    seen = strata.seen.items[strata.seen.start[s] : strata.seen.start[s + 1]]
    block, j, n_z = strata.block[s], strata.coupled.size, implied.mean.shape[2]
    mean, w, gram = implied.mean[block], work.w[0], work.gram[0]
    e, weighted = work.cells[0, : seen.size], work.cells[1, : seen.size]
    clear(e, n)
    for a in range(seen.size):
        add_scaled(1.0, strata.columns[n_z + seen[a], first:], e[a, 0], n)
        for c in range(n_z):
            add_scaled(-mean[seen[a], c], strata.columns[c, first:], e[a, 0], n)
    apply(work.precision, False, e, weighted, n)
    apply(work.slopes[0], True, e, work.t, n)
    for a in range(seen.size):
        add_times(-0.5, e[a, 0], weighted[a, 0], density, n)
    assign(1.0, work.t[:j], given.score[0], n)
    assign(1.0, work.t[j:], given.mean[0], n)
    for a in range(j):
        for b in range(j):
            set_all(given.information[0, a, b], gram[a, b], n)
    for f in range(strata.factors.size):
        node = strata.factors[f]
        for c in range(n_z):
            add_scaled(mean[node, c], strata.columns[c, first:], given.mean[0, f, 0], n)
        for a in range(w.shape[1]):
            out = given.reach[0, f, a] if a < j else given.cov[0, f, a - j]
            stand_in = a - j == f and strata.absent[block, f]
            set_all(out, 1.0 if stand_in else w[node, a] - gram[j + f, a], n)


@kernel
def _add_symmetric(a: Floats, i: int, j: int, value: float) -> None:
    a[i, j] += 0.5 * value
    a[j, i] += 0.5 * value


@kernel
def pull_back_rows(
    strata: Strata, work: StratumWork, given: Given, implied: Implied, s: int, first: int, n: int
) -> None:
    """Pass the derivatives in `given` on to the implied moments, W and G."""
    seen = strata.seen.items[strata.seen.start[s] : strata.seen.start[s + 1]]
    block, j, n_z = strata.block[s], strata.coupled.size, implied.mean.shape[2]
    d_mean, d_cov, d_w, d_t = implied.d_mean[block], implied.d_cov[block], work.w[1], work.t
    pull, weighted = work.cells[0, : seen.size], work.cells[1, : seen.size]
    assign(1.0, given.score[1], d_t[:j], n)
    assign(1.0, given.mean[1], d_t[j:], n)
    apply(work.slopes[0], False, d_t, pull, n)
    add(-0.5, weighted, pull, n)
    for a in range(seen.size):
        for b in range(seen.size):
            products = dot(pull[a, 0], weighted[b, 0], n) + 0.5 * n * work.precision[a, b]
            _add_symmetric(d_cov, seen[a], seen[b], -products)
        for c in range(d_t.shape[0]):
            d_w[seen[a], c] += dot(weighted[a, 0], d_t[c, 0], n)
        for c in range(n_z):
            z = strata.columns[c, first:]
            d_mean[seen[a], c] += 0.5 * dot(weighted[a, 0], z, n) - dot(pull[a, 0], z, n)
    for a in range(j):
        for b in range(j):
            _add_symmetric(work.gram[1], a, b, sum_of(given.information[1, a, b], n))
    for f in range(strata.factors.size):
        node = strata.factors[f]
        for c in range(n_z):
            d_mean[node, c] += dot(given.mean[1, f, 0], strata.columns[c, first:], n)
        for a in range(d_t.shape[0]):
            slope = sum_of(given.reach[1, f, a] if a < j else given.cov[1, f, a - j], n)
            d_w[node, a] += slope
            _add_symmetric(work.gram[1], j + f, a, -slope)


@kernel
def close_stratum(
    strata: Strata, work: StratumWork, implied: Implied, s: int, d_total: Floats
) -> None:
    """Pass the derivatives in W and G on to `d_cov`, and to `d_total` (block, node, coupled)."""
    seen = strata.seen.items[strata.seen.start[s] : strata.seen.start[s + 1]]
    block, j, m = strata.block[s], strata.coupled.size, work.w.shape[2]
    d_cov, d_w, slopes, pulled = implied.d_cov[block], work.w[1], work.slopes[0], work.slopes[1]
    for a in range(seen.size):
        for c in range(m):
            add_scaled(slopes[a, c], work.gram[1, c], pulled[a], m)
        add_scaled(2.0, pulled[a], d_w[seen[a]], m)
        for b in range(seen.size):
            d_cov[seen[a], seen[b]] -= dot(pulled[a], slopes[b], m)
    for node in range(d_w.shape[0]):
        add_scaled(1.0, d_w[node], d_total[block, node], j)
        for f in range(strata.factors.size):
            _add_symmetric(d_cov, node, strata.factors[f], d_w[node, j + f])
