"""Lays out two-level data for samplers that draw the cluster effects, or the y* of ordinal items."""

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.density.augmented import anchored_likelihood
from lavbridge.density.holes import with_extra_rows
from lavbridge.density.patterns import new_patterns
from lavbridge.density.target import new_target
from lavbridge.density.twolevel import (
    Nesting,
    Parts,
    deviation_roots,
    find_nesting,
    mean_roots,
    new_clusters,
)
from lavbridge.kernels.clustered_rows import ClusteredRows, RowWork
from lavbridge.kernels.effects import Effects, new_effect_work
from lavbridge.kernels.holes import Holes, new_holes
from lavbridge.kernels.nuts import NothingUnseen
from lavbridge.kernels.patterns import Patterns
from lavbridge.kernels.target import Target
from lavbridge.kernels.twolevel import Clusters
from lavbridge.model.spec import Spec


def continuous_parts(spec: Spec) -> tuple[Target, Effects, Holes]:
    """The marginal posterior, and a completion that works on the clusters' moments."""
    nesting, graph = find_nesting(spec), spec.graph
    deviations, means = deviation_roots(nesting, apart=False), mean_roots(nesting, apart=False)
    target = new_target(spec, new_clusters(spec, nesting, deviations, means))
    padded, n_extra = _with_zero_roots(nesting, means, len(graph.nodes) + len(graph.observed))
    data = new_clusters(spec, nesting, deviations, padded)
    cell, root = _places_of_means(data)
    pattern = np.concatenate([deviations.part, data.cell_pattern[cell]])
    values = np.vstack([deviations.values, np.hstack([data.means.z, data.means.y])])
    order = np.argsort(pattern, kind="stable")
    rows = _level_1_rows(spec, nesting, values[order], pattern[order])
    holes, at = with_extra_rows(rows)
    root, weight = (
        np.insert(np.pad(x, (len(deviations.part), 0))[order], at, 0)
        for x in (root, np.sqrt(data.cell_size[cell]))
    )
    work, fixed = new_effect_work(data, len(graph.nodes)), NothingUnseen(np.zeros(0))
    return target, Effects(fixed, data, n_extra, holes.data.y.copy(), root, weight, work), holes


def ordinal_parts(spec: Spec) -> tuple[Target, Effects, Holes]:
    """The posterior given the places of y*, and a completion that works on the rows."""
    nesting = find_nesting(spec)
    items = np.flatnonzero(np.isin(spec.graph.observed, list(spec.data.categories)))
    cells, means = nesting.cells, mean_roots(nesting, apart=True)
    case = np.argsort(cells.pattern[nesting.cell_of], kind="stable")
    values, cell = nesting.rows.values[case], nesting.cell_of[case]
    deviations = Parts(values - cells.mean[cell], cells.pattern[cell], cell[:0])
    data = new_clusters(spec, nesting, deviations, means)
    rows = _level_1_rows(spec, nesting, values, deviations.part)
    mean_row = np.argsort(np.argsort(means.part, kind="stable"))[cell]
    work, cost = RowWork(data, np.zeros(rows.y.shape)), data.cost + 0.003 * len(case) * len(items)
    changing = ClusteredRows(rows.y.copy(), items, mean_row, cells.size[cell] ** -0.5, work, cost)
    target = new_target(spec, anchored_likelihood(spec, changing, case))
    own = target.likelihood.work.rows
    effects = Effects(
        source=own,
        clusters=own.work.clusters,
        n_extra=np.zeros(len(data.kind_count), dtype=np.int64),
        y=own.y,
        root=_places_of_means(data)[1][mean_row],
        weight=np.ones(len(case)),
        work=new_effect_work(data, len(spec.graph.nodes)),
    )
    return target, effects, new_holes(rows, np.zeros(len(rows.count), dtype=np.int64))


def effects_cost(effects: Effects) -> float:
    """The rough microseconds of drawing the effects and taking them out of the rows."""
    data, (n_rows, width) = effects.clusters, effects.work.columns.shape
    p, n_inverses = effects.y.shape[1], 3 * len(data.kind_count) + len(data.pattern_count)
    each_root = 0.1 + 0.02 * width + 0.001 * width**2
    return n_inverses * (0.1 + 0.005 * p**2) + n_rows * each_root + 0.002 * effects.y.size


def _with_zero_roots(nesting: Nesting, means: Parts, most: int) -> tuple[Parts, Ints]:
    """Append the zero roots that `Effects` describes. Returns their number in each kind too."""
    n_cells = np.diff(nesting.cell_start)
    n_extra = np.minimum(most, np.bincount(nesting.kind) - np.bincount(means.part) // n_cells)
    kind = np.repeat(np.arange(len(n_cells)), n_extra * n_cells)
    values = np.pad(means.values, [(0, len(kind)), (0, 0)])
    return Parts(values, np.concatenate([means.part, kind]), means.cluster), n_extra


def _places_of_means(data: Clusters) -> tuple[Ints, Ints]:
    """For each row of the means: its cell, and the first row of its root."""
    row = np.arange(len(data.means.y))
    kind = np.repeat(np.arange(len(data.kind_count)), np.diff(data.means.start))
    offset = (row - data.means.start[kind]) % np.diff(data.cell_start)[kind]
    return data.cell_start[kind] + offset, row - offset


def _level_1_rows(spec: Spec, nesting: Nesting, values: Floats, pattern: Ints) -> Patterns:
    """Rows that are sorted by pattern, in the level-1 blocks. Level-2 variables count as missing."""
    rows, example, n_z = nesting.rows, nesting.pattern_row, spec.graph.n_z
    return new_patterns(
        values[:, :n_z],
        values[:, n_z:],
        np.searchsorted(pattern, np.arange(len(example) + 1)),
        2 * rows.group[example],
        np.bincount(nesting.cells.pattern, nesting.cells.size),
        rows.within[example],
        pattern[:0],
    )
