"""Draws every level-2 node of each cluster, given the cells that were observed.

In the terms of `kernels.twolevel`, d is the nodes' observed part b plus noise of covariance N. A
draw v of the nodes from their prior, of covariance S, and a draw e of the noise give a draw from
the conditional distribution, even where S is singular:

    v + S[:, observed] inv(C) (d - v[observed] - e).

This is linear in the data and in the draws, so it can be applied to a kind's root rows. The part
of its clusters that is orthogonal to the root has no data, and enters through a Wishart draw.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.completion import draw_part, prepare
from lavbridge.kernels.holes import Completed, Holes
from lavbridge.kernels.jit import implements, kernel
from lavbridge.kernels.linalg import copy, dot, matmul, semidefinite_cholesky
from lavbridge.kernels.random import wishart_row
from lavbridge.kernels.structure import Implied
from lavbridge.kernels.target import Target
from lavbridge.kernels.twolevel import (
    Clusters,
    add_product,
    group_rows,
    set_evidence,
    set_group,
    set_kind_matrices,
)


class EffectWork(NamedTuple):
    """Work arrays, with n nodes of which p are observed."""

    columns: Floats  # (row of means, z + n): a root's level-2 columns, in its first cell's row
    prior_factor: Floats  # (n, n): the Cholesky factor of S
    noise_factor: Floats  # (p, p): that of N
    normals: Floats  # (n + p,)


class Effects(NamedTuple):
    """The level-2 part of a completion. A kind's last `n_extra` roots are zero."""

    source: Any  # what brings the means in `clusters` up to date, if they change
    clusters: Clusters
    n_extra: Ints  # (kind,)
    y: Floats  # (row of the holes, p), with the effects still in it
    root: Ints  # (row of the holes,): the row of `columns` that holds its effect
    weight: Floats  # (row of the holes,): how many times it carries that effect
    work: EffectWork


def new_effect_work(clusters: Clusters, n_nodes: int) -> EffectWork:
    """Allocate the work arrays."""
    (n_rows, p), n_z = clusters.means.y.shape, clusters.means.z.shape[1]
    shapes = [(n_rows, n_z + n_nodes), (n_nodes, n_nodes), (p, p), (n_nodes + p,)]
    return EffectWork(*(np.zeros(shape) for shape in shapes))


@kernel
def _set_columns(part: Effects, implied: Implied, block: int, kind: int, row: int) -> None:
    """Turn the standard normal draws into one root's level-2 columns."""
    data, work, n_z = part.clusters, part.work, part.clusters.means.z.shape[1]
    z, nodes = work.columns[row, :n_z], work.columns[row, n_z:]
    g, d = data.work.vectors[0], data.work.vectors[1]
    scale, for_noise = data.cell_size[data.cell_start[kind]] ** -0.5, work.normals[nodes.size :]
    set_evidence(data, kind, row)
    for j in range(n_z):
        z[j] = scale * data.means.z[row, j]
    for i in range(nodes.size):
        nodes[i] = dot(work.prior_factor[i], work.normals, i + 1)
    for i in range(d.size):
        d[i] -= nodes[i] + dot(work.noise_factor[i], for_noise, i + 1)
    add_product(1.0, data.work.inverse, d, g)
    for i in range(nodes.size):
        nodes[i] += dot(implied.cov[block, i], g, g.size) + dot(implied.mean[block, i], z, n_z)


@kernel
def _draw_kind(part: Effects, implied: Implied, block: int, kind: int, rng: Generator) -> None:
    data, work = part.clusters, part.work
    first, n_cells = data.means.start[kind], data.cell_start[kind + 1] - data.cell_start[kind]
    n_roots = (data.means.start[kind + 1] - first) // n_cells
    n_given = n_roots - part.n_extra[kind]
    set_kind_matrices(data, implied.cov[block], kind)
    copy(data.work.noise, work.noise_factor)
    semidefinite_cholesky(work.noise_factor, work.noise_factor.shape[0])
    for r in range(n_roots):
        df = data.kind_count[kind] - n_given
        wishart_row(rng, r - n_given, df, work.normals, work.normals.size)
        _set_columns(part, implied, block, kind, first + r * n_cells)


@implements(draw_part, Effects)
def _draw(
    part: Effects, holes: Holes, completed: Completed, target: Target, rng: Generator
) -> None:
    data, work, implied, n_z = part.clusters, part.work, target.implied, target.structure.n_z
    prepare(part.source, target)
    for group in range(data.means.group_start.size - 1):
        block, (first, last) = 2 * group + 1, group_rows(data.means, group)
        set_group(data, implied, group)
        copy(implied.cov[block], work.prior_factor)
        semidefinite_cholesky(work.prior_factor, work.prior_factor.shape[0])
        for kind in range(data.means.group_start[group], data.means.group_start[group + 1]):
            _draw_kind(part, implied, block, kind, rng)
        matmul(work.columns[first:last].T, work.columns[first:last], completed.products[block])
    for r in range(part.root.size):
        effect = work.columns[part.root[r], n_z:]
        for i in range(part.y.shape[1]):
            holes.data.y[r, i] = part.y[r, i] - part.weight[r] * effect[i]
