"""The normal likelihood of rows in clusters, from p-by-p matrices.

A row is (Mw + Mb) z + b + w, with b ~ N(0, B) for its cluster and w ~ N(0, W) for itself. A *cell*
is the n rows of a cluster that have one pattern of holes; P is the inverse of W on the variables
that they have, and zero elsewhere. A cell's deviations from its mean are n - 1 rows of covariance
W. With r a cell's mean residual, all that a cluster says about b is

    m = N sum(n P r),   N = inv(sum(n P)),   so that   d = (m, level-2 residuals) ~ N(0, C = B + N).

With one cell, m = r and N = W / n. B itself is never inverted. Clusters of one *kind* have the
same cells and the same level-2 holes, so they share N and C and enter through a root of their
cross-products. docs/two-levels.md gives the likelihood and its gradient in full.
"""

import math
from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.kernels.jit import implements, kernel
from lavbridge.kernels.linalg import add_scaled, copy, dot, fill, invert_positive, matmul
from lavbridge.kernels.patterns import LOG_2_PI
from lavbridge.kernels.structure import Implied, Structure
from lavbridge.kernels.target import casewise, log_likelihood


class Roots(NamedTuple):
    """Rows of centred data, in parts. Only a part's cross-products matter."""

    z: Floats  # (row, z)
    y: Floats  # (row, p), zero where missing
    cluster: Ints  # (row,); empty unless clusters are kept apart
    start: Ints  # (part + 1,): offsets into rows
    group_start: Ints  # (group + 1,): offsets into parts


class Residuals(NamedTuple):
    """For each row of some `Roots`: its residual, and that times the cluster's precision."""

    plain: Floats  # (row, p)
    weighted: Floats  # (row, p), zero where missing


class ClusterWork(NamedTuple):
    """Work arrays, with p observed variables."""

    deviations: Residuals
    means: Residuals
    precision: Floats  # (pattern, p, p): P
    log_determinant: Floats  # (pattern,): of W on the variables seen
    spread: Floats  # (pattern, p, p): the sum of Var(b | data) over the rows of mixed clusters
    log_constant: Floats  # (kind,): -2 log density of a cluster at its mean
    noise: Floats  # (p, p): N
    inverse: Floats  # (p, p): inv(C)
    products: Floats  # (2, p, p)
    coefficients: Floats  # (p, z)
    vectors: Floats  # (3, p)


class Clusters(NamedTuple):
    """Two-level data. Patterns and kinds are sorted by group.

    The parts of `deviations` are patterns. The parts of `means` are kinds: a root row of a kind
    with k cells takes k consecutive rows, each a cell's mean times the square root of its size.
    """

    deviations: Roots
    means: Roots
    pattern_seen: Bools  # (pattern, p): level-1 variables only
    pattern_count: Floats  # (pattern,): its rows, less one for each cluster that has no other cell
    pattern_mixed: Bools  # (pattern,): whether it occurs in a cluster of several cells
    kind_count: Floats  # (kind,): its clusters
    kind_within: Bools  # (kind, p): the level-1 variables that some row has
    kind_seen: Bools  # (kind, p): those, and the level-2 variables that are not missing
    cell_start: Ints  # (kind + 1,): offsets into cells
    cell_pattern: Ints
    cell_size: Floats
    work: ClusterWork
    cost: float


def new_cluster_work(deviations: Roots, means: Roots) -> ClusterWork:
    """Allocate the work arrays."""
    p, n_z = means.y.shape[1], means.z.shape[1]
    n_patterns, n_kinds = len(deviations.start) - 1, len(means.start) - 1
    each, square = (n_patterns, p, p), (p, p)
    shapes = [each, (n_patterns,), each, (n_kinds,), square, square, (2, p, p), (p, n_z), (3, p)]
    return ClusterWork(
        Residuals(np.zeros(deviations.y.shape), np.zeros(deviations.y.shape)),
        Residuals(np.zeros(means.y.shape), np.zeros(means.y.shape)),
        *(np.zeros(shape) for shape in shapes),
    )


@kernel
def _invert_seen(a: Floats, seen: Bools) -> float:
    """Invert the part that is seen and zero the rest. Returns that part's log |2 pi a|."""
    p, n_seen = seen.size, 0
    for i in range(p):
        if seen[i]:
            n_seen += 1
        else:
            for j in range(p):
                a[i, j] = a[j, i] = 0.0
            a[i, i] = 1.0
    log_determinant = invert_positive(a, p)
    for i in range(p):
        if not seen[i]:
            a[i, i] = 0.0
    return log_determinant + n_seen * LOG_2_PI


@kernel
def _add_square(scale: float, a: Floats, out: Floats, p: int) -> None:
    """out += scale a on the leading p-by-p part."""
    for i in range(p):
        for j in range(p):
            out[i, j] += scale * a[i, j]


@kernel
def add_product(scale: float, a: Floats, x: Floats, out: Floats) -> None:
    """out += scale a x."""
    for i in range(x.size):
        out[i] += scale * dot(a[i], x, x.size)


@kernel
def group_rows(roots: Roots, group: int) -> tuple[int, int]:
    """The range of a group's rows."""
    return roots.start[roots.group_start[group]], roots.start[roots.group_start[group + 1]]


@kernel
def _set_residuals(roots: Roots, group: int, coefficients: Floats, out: Floats) -> None:
    """Holes get values that mean nothing, and that only ever meet zeros."""
    first, last = group_rows(roots, group)
    matmul(roots.z[first:last], coefficients.T, out[first:last])
    for r in range(first, last):
        for i in range(out.shape[1]):
            out[r, i] = roots.y[r, i] - out[r, i]


@kernel
def set_group(data: Clusters, implied: Implied, group: int) -> None:
    """Set M, the residuals of a group's means, and P for each of its patterns."""
    work, patterns, p = data.work, data.deviations.group_start, data.means.y.shape[1]
    for i in range(p):
        for j in range(work.coefficients.shape[1]):
            work.coefficients[i, j] = (
                implied.mean[2 * group, i, j] + implied.mean[2 * group + 1, i, j]
            )
    _set_residuals(data.means, group, work.coefficients, work.means.plain)
    for pattern in range(patterns[group], patterns[group + 1]):
        precision = work.precision[pattern]
        fill(precision, 0.0)
        _add_square(1.0, implied.cov[2 * group], precision, p)
        work.log_determinant[pattern] = _invert_seen(precision, data.pattern_seen[pattern])


@kernel
def _weigh_uniform(data: Clusters, implied: Implied, group: int, kind: int, derive: bool) -> float:
    """Weigh a kind with one cell, whose rows have covariance W + n B. Returns its log constant."""
    work, rows, cell = data.work, data.work.means, data.cell_start[kind]
    first, last = data.means.start[kind], data.means.start[kind + 1]
    n, inverse, p = data.cell_size[cell], work.inverse, data.means.y.shape[1]
    within, between = implied.cov[2 * group], implied.cov[2 * group + 1]
    n_level_2 = 0
    for i in range(p):
        n_level_2 += data.kind_seen[kind, i] and not data.kind_within[kind, i]
        for j in range(i + 1):
            inverse[i, j] = within[i, j] + n * between[i, j]
    log_determinant = _invert_seen(inverse, data.kind_seen[kind]) - n_level_2 * math.log(n)
    weighted, product = rows.weighted[first:last], work.products[0]
    matmul(rows.plain[first:last], inverse, weighted)
    if derive:
        matmul(weighted.T, weighted, product)
        _add_square(-data.kind_count[kind], inverse, product, p)
        _add_square(0.5, product, implied.d_cov[2 * group], p)
        _add_square(0.5 * n, product, implied.d_cov[2 * group + 1], p)
    return log_determinant + (n - 1.0) * work.log_determinant[data.cell_pattern[cell]]


@kernel
def set_kind_matrices(data: Clusters, between: Floats, kind: int) -> float:
    """Set N and inv(C), given each P. Returns the kind's log constant."""
    work, p, constant = data.work, data.means.y.shape[1], 0.0
    fill(work.noise, 0.0)
    for cell in range(data.cell_start[kind], data.cell_start[kind + 1]):
        n, pattern = data.cell_size[cell], data.cell_pattern[cell]
        _add_square(n, work.precision[pattern], work.noise, p)
        constant += n * work.log_determinant[pattern]
    constant += _invert_seen(work.noise, data.kind_within[kind])
    for i in range(p):
        # `_invert_seen` counts 2 pi for this variable in both inv(N) and C; it belongs in neither.
        constant -= 2.0 * LOG_2_PI * data.kind_within[kind, i]
    copy(work.noise, work.inverse)
    _add_square(1.0, between, work.inverse, p)
    return constant + _invert_seen(work.inverse, data.kind_seen[kind])


@kernel
def set_evidence(data: Clusters, kind: int, first: int) -> None:
    """For the root row that starts at `first`: 0, d and m in the work vectors, and each cell's P r."""
    work, rows, cells = data.work, data.work.means, data.cell_start[kind]
    d, m = work.vectors[1], work.vectors[2]
    fill(work.vectors, 0.0)
    for c in range(data.cell_start[kind + 1] - cells):
        weighted, precision = rows.weighted[first + c], work.precision[data.cell_pattern[cells + c]]
        fill(weighted, 0.0)
        add_product(1.0, precision, rows.plain[first + c], weighted)
        add_scaled(math.sqrt(data.cell_size[cells + c]), weighted, d, d.size)
    add_product(1.0, work.noise, d, m)
    scale = data.cell_size[cells] ** -0.5
    for i in range(d.size):
        d[i] = m[i] if data.kind_within[kind, i] else scale * rows.plain[first, i]


@kernel
def _weigh_mixed_root(data: Clusters, kind: int, first: int) -> None:
    """Weigh one root row, leaving g = inv(C) d in the first work vector.

    A cell's weighted residual is P (r - E[b | data]), and E[b | data] = m - N g.
    """
    work, rows, cells = data.work, data.work.means, data.cell_start[kind]
    g, d, effect = work.vectors[0], work.vectors[1], work.vectors[2]
    p, n_cells, scale = g.size, data.cell_start[kind + 1] - cells, data.cell_size[cells] ** -0.5
    set_evidence(data, kind, first)
    add_product(1.0, work.inverse, d, g)
    add_product(-1.0, work.noise, g, effect)
    for c in range(n_cells):
        precision = work.precision[data.cell_pattern[cells + c]]
        add_product(
            -math.sqrt(data.cell_size[cells + c]), precision, effect, rows.weighted[first + c]
        )
    for i in range(p):
        if not data.kind_within[kind, i]:
            rows.weighted[first, i] = scale * g[i]


@kernel
def _weigh_mixed(data: Clusters, implied: Implied, group: int, kind: int, derive: bool) -> float:
    """Weigh a kind with several cells. Returns its log constant."""
    work, count, p = data.work, data.kind_count[kind], data.means.y.shape[1]
    first, last = data.means.start[kind], data.means.start[kind + 1]
    constant = set_kind_matrices(data, implied.cov[2 * group + 1], kind)
    g, d_between = work.vectors[0], implied.d_cov[2 * group + 1]
    for row in range(first, last, data.cell_start[kind + 1] - data.cell_start[kind]):
        _weigh_mixed_root(data, kind, row)
        if derive:
            for i in range(p):
                add_scaled(0.5 * g[i], g, d_between[i], p)
    if derive:
        weighted, product = work.means.weighted[first:last], work.products[0]
        _add_square(-0.5 * count, work.inverse, d_between, p)
        matmul(weighted.T, weighted, product)
        _add_square(0.5, product, implied.d_cov[2 * group], p)
        matmul(work.noise, work.inverse, work.products[1])
        matmul(work.products[1], work.noise, product)
        _add_square(-1.0, product, work.noise, p)
        for cell in range(data.cell_start[kind], data.cell_start[kind + 1]):
            spread = work.spread[data.cell_pattern[cell]]
            _add_square(count * data.cell_size[cell], work.noise, spread, p)
    return constant


@kernel
def _add_pattern_derivatives(data: Clusters, d_within: Floats, group: int) -> None:
    """d_within += the deviations' weighted cross-products, and P spread P - n P, over 2."""
    work, roots, p = data.work, data.deviations, data.means.y.shape[1]
    first, last = group_rows(roots, group)
    weighted, product = work.deviations.weighted[first:last], work.products[0]
    matmul(weighted.T, weighted, product)
    _add_square(0.5, product, d_within, p)
    for pattern in range(roots.group_start[group], roots.group_start[group + 1]):
        precision = work.precision[pattern]
        _add_square(-0.5 * data.pattern_count[pattern], precision, d_within, p)
        if data.pattern_mixed[pattern]:
            matmul(precision, work.spread[pattern], work.products[1])
            matmul(work.products[1], precision, product)
            _add_square(0.5, product, d_within, p)


@kernel
def _add_mean_derivatives(
    roots: Roots, weighted: Floats, group: int, product: Floats, d_mean: Floats
) -> None:
    """Both levels' coefficients enter through their sum, so both get the same derivative."""
    first, last = group_rows(roots, group)
    matmul(weighted[first:last].T, roots.z[first:last], product)
    for block in range(2 * group, 2 * group + 2):
        for i in range(product.shape[0]):
            add_scaled(1.0, product[i], d_mean[block, i], product.shape[1])


@kernel
def _distance(rows: Residuals, first: int, last: int) -> float:
    total = 0.0
    for r in range(first, last):
        total += dot(rows.plain[r], rows.weighted[r], rows.plain.shape[1])
    return total


@kernel
def _weigh_group(data: Clusters, implied: Implied, group: int, derive: bool) -> None:
    """Set a group's weighted residuals and log constants, and add its derivatives."""
    work, deviations, means = data.work, data.deviations, data.means
    coefficients, rows = work.coefficients, work.deviations
    set_group(data, implied, group)
    _set_residuals(deviations, group, coefficients, rows.plain)
    for pattern in range(deviations.group_start[group], deviations.group_start[group + 1]):
        first, last = deviations.start[pattern], deviations.start[pattern + 1]
        matmul(rows.plain[first:last], work.precision[pattern], rows.weighted[first:last])
        fill(work.spread[pattern], 0.0)
    for kind in range(means.group_start[group], means.group_start[group + 1]):
        if data.cell_start[kind + 1] - data.cell_start[kind] == 1:
            work.log_constant[kind] = _weigh_uniform(data, implied, group, kind, derive)
        else:
            work.log_constant[kind] = _weigh_mixed(data, implied, group, kind, derive)
    if derive:
        _add_pattern_derivatives(data, implied.d_cov[2 * group], group)
        _add_mean_derivatives(deviations, rows.weighted, group, coefficients, implied.d_mean)
        _add_mean_derivatives(means, work.means.weighted, group, coefficients, implied.d_mean)


@kernel
def cluster_log_likelihood(
    data: Clusters, structure: Structure, implied: Implied, derive: bool
) -> float:
    """`log_likelihood`, leaving the residuals and log constants in the work arrays."""
    work = data.work
    for group in range(data.means.group_start.size - 1):
        _weigh_group(data, implied, group, derive)
    return -0.5 * (
        dot(data.kind_count, work.log_constant, data.kind_count.size)
        + _distance(work.deviations, 0, data.deviations.start[-1])
        + _distance(work.means, 0, data.means.start[-1])
    )


implements(log_likelihood, Clusters)(cluster_log_likelihood)


@implements(casewise, Clusters)
def _casewise(data: Clusters, structure: Structure, implied: Implied, out: Floats) -> None:
    work, means = data.work, data.means
    if math.isnan(cluster_log_likelihood(data, structure, implied, False)):
        fill(out, math.nan)
        return
    for kind in range(data.kind_count.size):
        n_cells = data.cell_start[kind + 1] - data.cell_start[kind]
        for r in range(means.start[kind], means.start[kind + 1], n_cells):
            distance = _distance(work.means, r, r + n_cells)
            out[means.cluster[r]] = -0.5 * (work.log_constant[kind] + distance)
    for r in range(data.deviations.cluster.size):
        out[data.deviations.cluster[r]] -= 0.5 * _distance(work.deviations, r, r + 1)
