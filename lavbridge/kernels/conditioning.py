"""The normal distribution of each row's unseen nodes given its seen ones.

Sweeping a covariance matrix on the seen nodes o (Goodnight 1979) leaves, for the others u,

    A[o, o] = -inv(S[o, o]),   A[u, o] = S[u, o] inv(S[o, o]),   A[u, u] = cov(u | o).

A block is swept once on the nodes that most of its rows show. Each pattern of holes then costs one
sweep for each node in which it differs.
"""

import math
from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.kernels.jit import entry, kernel
from lavbridge.kernels.linalg import add_scaled, copy, dot
from lavbridge.kernels.quantiles import normal_quantile, truncated_quantile

# A conditional variance this small, relative to the marginal one, is rounding error.
_DETERMINED = 1e-12


class Rows(NamedTuple):
    """Rows in patterns of seen nodes. Patterns are sorted by block; observed nodes come first."""

    order: Ints  # (row,)
    start: Ints  # (pattern + 1,): offsets into `order`
    block: Ints  # (pattern,)
    seen: Bools  # (pattern, node)
    usual: Bools  # (block, node)
    y: Floats  # (row, observed): the seen cells, with y* for an ordinal item
    ordinal: Bools  # (observed,)
    interval: Ints  # (row, observed): where an ordinal cell's lower bound is in a list of cuts


@kernel
def _sweep(a: Floats, k: int, sign: float) -> None:
    """Condition on node k, or with a negative sign undo that."""
    n, scale = a.shape[0], 1.0 / a[k, k]
    for i in range(n):
        if i != k:
            add_scaled(-a[i, k] * scale, a[k], a[i], n)
    for i in range(n):
        a[i, k] = a[k, i] = sign * scale * a[k, i]
    a[k, k] = -scale


@kernel
def _condition(rows: Rows, cov: Floats, pattern: int, base: Floats, a: Floats) -> None:
    """Set `a` to a pattern's swept matrix. Patterns must be visited in order, as `base` is kept."""
    block = rows.block[pattern]
    usual, seen = rows.usual[block], rows.seen[pattern]
    if pattern == 0 or block != rows.block[pattern - 1]:
        copy(cov[block], base)
        for k in range(seen.size):
            if usual[k]:
                _sweep(base, k, 1.0)
    copy(base, a)
    for k in range(seen.size):
        if seen[k] != usual[k]:
            _sweep(a, k, 1.0 if seen[k] else -1.0)


@kernel
def _set_deviations(y: Floats, mean: Floats, seen: Bools, out: Floats) -> None:
    for j in range(out.size):
        out[j] = y[j] - mean[j] if seen[j] else 0.0


@kernel
def _set_mean(a: Floats, seen: Bools, y: Floats, deviations: Floats, mean: Floats) -> None:
    """Replace a row's marginal mean by its conditional one."""
    _set_deviations(y, mean, seen, deviations)
    for k in range(seen.size):
        mean[k] = y[k] if seen[k] else mean[k] + dot(a[k], deviations, y.size)


@kernel
def _variance(a: Floats, cov: Floats, k: int) -> float:
    return a[k, k] if a[k, k] > _DETERMINED * cov[k, k] else 0.0


@kernel
def _passed_on(a: Floats, seen: Bools, k: int, spread: Floats, weights: Floats) -> float:
    """The variance that node k's conditional mean takes from a shift of the observed nodes' means."""
    for j in range(weights.size):
        weights[j] = -a[k, j] if seen[j] else 1.0 if j == k else 0.0
    total = 0.0
    for j in range(weights.size):
        total += weights[j] * dot(spread[j], weights, weights.size)
    return max(total, 0.0)


@entry
def condition_moments(
    rows: Rows, cov: Floats, mean: Floats, variance: Floats, cluster: Ints, spread: Floats
) -> None:
    """Make `mean` (row, node) conditional on the seen cells, and fill `variance`.

    `spread` (cluster, observed, observed), unless empty, is the covariance of a shift that the rows
    of a cluster share and whose mean is already in `mean`.
    """
    base, a, work = np.empty_like(cov[0]), np.empty_like(cov[0]), np.empty(rows.y.shape[1])
    for pattern in range(rows.block.size):
        _condition(rows, cov, pattern, base, a)
        seen, marginal = rows.seen[pattern], cov[rows.block[pattern]]
        for position in range(rows.start[pattern], rows.start[pattern + 1]):
            i = rows.order[position]
            _set_mean(a, seen, rows.y[i], work, mean[i])
            for k in range(seen.size):
                variance[i, k] = 0.0 if seen[k] else _variance(a, marginal, k)
                if spread.size and not seen[k]:
                    variance[i, k] += _passed_on(a, seen, k, spread[cluster[i]], work)


@entry
def condition_covariances(rows: Rows, cov: Floats, out: Floats) -> None:
    """The observed nodes' conditional covariance in each pattern: zero for seen nodes."""
    base, a = np.empty_like(cov[0]), np.empty_like(cov[0])
    for pattern in range(rows.block.size):
        _condition(rows, cov, pattern, base, a)
        seen = rows.seen[pattern]
        for j in range(out.shape[1]):
            for k in range(out.shape[1]):
                out[pattern, j, k] = 0.0 if seen[j] or seen[k] else a[j, k]


@kernel
def _set_root(a: Floats, cov: Floats, seen: Bools, unseen: Ints, root: Floats) -> int:
    """List the unseen nodes and factor their covariance, which may be singular. Returns how many."""
    count = 0
    for k in range(seen.size):
        if not seen[k]:
            unseen[count] = k
            count += 1
    for j in range(count):
        k = unseen[j]
        pivot = a[k, k] - dot(root[j], root[j], j)
        scale = 1.0 / math.sqrt(pivot) if pivot > _DETERMINED * cov[k, k] and pivot > 0 else 0.0
        for i in range(j, count):
            root[i, j] = (a[unseen[i], k] - dot(root[i], root[j], j)) * scale
    return count


@entry
def condition_draws(rows: Rows, cov: Floats, mean: Floats, uniforms: Floats) -> None:
    """Replace `mean` (row, node) by a draw of all nodes given the seen cells."""
    base, a, root = np.empty_like(cov[0]), np.empty_like(cov[0]), np.empty_like(cov[0])
    work, normals = np.empty(rows.y.shape[1]), np.empty(cov.shape[1])
    unseen = np.empty(cov.shape[1], dtype=np.int64)
    for pattern in range(rows.block.size):
        _condition(rows, cov, pattern, base, a)
        count = _set_root(a, cov[rows.block[pattern]], rows.seen[pattern], unseen, root)
        for position in range(rows.start[pattern], rows.start[pattern + 1]):
            i = rows.order[position]
            _set_mean(a, rows.seen[pattern], rows.y[i], work, mean[i])
            for j in range(count):
                normals[j] = normal_quantile(uniforms[i, j]) if root[j, j] > 0 else 0.0
                mean[i, unseen[j]] += dot(root[j], normals, j + 1)


@entry
def add_information(
    rows: Rows, cov: Floats, mean: Floats, cluster: Ints, score: Floats, information: Floats
) -> None:
    """Add up what the rows say about a shift of their cluster's observed means.

    With P the precision of a row's seen cells, `score` gains P (y - mean) and `information`,
    unless it is empty, gains P.
    """
    base, a, work = np.empty_like(cov[0]), np.empty_like(cov[0]), np.empty(rows.y.shape[1])
    for pattern in range(rows.block.size):
        _condition(rows, cov, pattern, base, a)
        seen = rows.seen[pattern]
        for position in range(rows.start[pattern], rows.start[pattern + 1]):
            i = rows.order[position]
            _set_deviations(rows.y[i], mean[i], seen, work)
            for j in range(work.size):
                if seen[j]:
                    score[cluster[i], j] -= dot(a[j], work, work.size)
                    for k in range(work.size if information.size else 0):
                        information[cluster[i], j, k] -= a[j, k] if seen[k] else 0.0


@kernel
def _set_moves(
    a: Floats, free: Bools, loadings: Floats, moves: Floats, pulls: Floats, sds: Floats
) -> None:
    """For each factor its loadings d on the free cells, A d, and the SD of a step along d.

    The SD is zero for a factor with fewer than two such cells.
    """
    p = free.size
    for f in range(loadings.shape[0]):
        count = 0
        for j in range(p):
            moves[f, j], pulls[f, j] = loadings[f, j] if free[j] else 0.0, 0.0
        for j in range(p):
            if moves[f, j] != 0.0:
                add_scaled(moves[f, j], a[j], pulls[f], p)
                count += 1
        sds[f] = 1.0 / math.sqrt(-dot(moves[f], pulls[f], p)) if count > 1 else 0.0


@kernel
def _slide(
    move: Floats, center: float, sd: float, u: float, bounds: Floats, deviations: Floats
) -> None:
    """Move a row along a direction, by a normal step cut to what keeps each cell in its bounds."""
    lowest, highest = -math.inf, math.inf
    for j in range(move.size):
        if move[j] != 0.0:
            first = (bounds[0, j] - deviations[j]) / move[j]
            second = (bounds[1, j] - deviations[j]) / move[j]
            lowest, highest = max(lowest, min(first, second)), min(highest, max(first, second))
    if lowest < highest:
        step = center + sd * truncated_quantile(u, (lowest - center) / sd, (highest - center) / sd)
        add_scaled(step, move, deviations, move.size)


@kernel
def _scan(
    a: Floats, free: Bools, sds: Floats, uniforms: Floats, bounds: Floats, deviations: Floats
) -> None:
    """Redraw each free cell of a row given its other seen cells."""
    for j in range(free.size):
        if free[j]:
            sd = sds[j]
            center = deviations[j] + dot(a[j], deviations, free.size) * sd * sd
            lower, upper = (bounds[0, j] - center) / sd, (bounds[1, j] - center) / sd
            deviations[j] = center + sd * truncated_quantile(uniforms[j], lower, upper)


@entry
def update_responses(
    rows: Rows, cov: Floats, mean: Floats, cuts: Floats, loadings: Floats, uniforms: Floats
) -> None:
    """Gibbs sweeps over the y* of seen ordinal cells, with all unseen nodes integrated out.

    After the single cells, a sweep slides the row along each factor's `loadings` (factor, observed):
    someone who gives only extreme answers would otherwise creep. `uniforms` is
    (row, sweep, observed + factor), or has one row that all share.
    """
    m, p = loadings.shape
    base, a = np.empty_like(cov[0]), np.empty_like(cov[0])
    deviations, bounds, free = np.empty(p), np.empty((2, p)), np.empty(p, dtype=np.bool_)
    moves, pulls, sds = np.empty((m, p)), np.empty((m, p)), np.empty(p + m)
    for pattern in range(rows.block.size):
        _condition(rows, cov, pattern, base, a)
        for j in range(p):
            free[j] = rows.seen[pattern, j] and rows.ordinal[j]
            sds[j] = 1.0 / math.sqrt(-a[j, j]) if free[j] else 0.0
        _set_moves(a, free, loadings, moves, pulls, sds[p:])
        for position in range(rows.start[pattern], rows.start[pattern + 1]):
            i = rows.order[position]
            _set_deviations(rows.y[i], mean[i], rows.seen[pattern], deviations)
            for j in range(p):
                bounds[0, j] = cuts[rows.interval[i, j]] - mean[i, j]
                bounds[1, j] = cuts[rows.interval[i, j] + 1] - mean[i, j]
            for sweep in range(uniforms.shape[1]):
                u = uniforms[min(i, uniforms.shape[0] - 1), sweep]
                _scan(a, free, sds, u, bounds, deviations)
                for f in range(m):
                    if sds[p + f] > 0.0:
                        center = dot(pulls[f], deviations, p) * sds[p + f] ** 2
                        _slide(moves[f], center, sds[p + f], u[p + f], bounds, deviations)
            for j in range(p):
                if free[j]:
                    rows.y[i, j] = mean[i, j] + deviations[j]
