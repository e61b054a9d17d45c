"""The table as a path diagram: every variable a node, every row a cell."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.errors import ModelError
from lavbridge.model.data import Data
from lavbridge.model.table import Row


@dataclass(frozen=True)
class Graph:
    """All blocks share one list of columns: a constant, covariates, observed and latent nodes.

    Block number = group * n_levels + level, from 0. Each list of cells has the columns
    (table row, block, i, j); `kernels.structure.Structure` says what i and j are.
    """

    covariates: tuple[str, ...]
    observed: tuple[str, ...]
    latent: tuple[str, ...]
    n_levels: int
    intercepts: Ints
    paths: Ints
    covariances: Ints
    thresholds: Ints
    has_loop: bool
    present: Bools  # (block, column)
    center: Floats  # (block, column): a continuous variable's group mean, at its highest level
    thresholds_rise: bool = True  # a partial credit item's steps may come in any order
    # A mixture's blocks are its classes: their rows (class, 1 + covariate), and those covariates' means.
    logits: Ints = field(default_factory=lambda: np.zeros((0, 1), dtype=np.int64))
    logit_center: Floats = field(default_factory=lambda: np.zeros(0))

    @property
    def nodes(self) -> tuple[str, ...]:
        """The observed variables that are modelled, then the latent ones."""
        return self.observed + self.latent

    @property
    def n_z(self) -> int:
        """The number of columns that are not nodes."""
        return 1 + len(self.covariates)

    @property
    def n_blocks(self) -> int:
        """Groups times levels."""
        return len(self.present)


def path_graph(rows: Sequence[Row], covariates: tuple[str, ...], data: Data) -> Graph:
    """Place each row. Cells fixed at zero are left out."""
    placed = [(k, row) for k, row in enumerate(rows) if row.is_cell]
    mentioned = dict.fromkeys((row.block, name) for _, row in placed for name in row.variables)
    observed = tuple(name for name in data.names if name not in covariates)
    latent = tuple(dict.fromkeys(name for _, name in mentioned if name not in data.names))
    column = {name: j for j, name in enumerate(("", *covariates, *observed, *latent))}
    n_z, n_levels = 1 + len(covariates), max(row.level for row in rows)
    present = np.zeros((data.n_groups * n_levels, len(column)), dtype=bool)
    present[:, 0] = True
    for block, name in mentioned:
        present[block, column[name]] = True
    # A model without cells, such as a diagnosis model, has all its variables in its likelihood.
    present |= not placed
    cells: dict[str, list[tuple[int, int, int, int]]] = {"z": [], "path": [], "~~": [], "|": []}
    for k, row in placed:
        if row.exogenous or (not row.free and row.value == 0 and row.op != "|"):
            continue
        if not row.free and not np.isfinite(row.value):
            raise ModelError(f"{row.name} is fixed, but not at a finite number.")
        i = column[row.target] - n_z
        j = int(row.rhs[1:]) - 1 if row.op == "|" else column[row.source] - n_z
        if i < 0 or (j < 0 and row.op == "~~"):
            raise ModelError(f"{row.name} involves a fixed covariate. Use fixed_x=False.")
        kind = row.op if row.op in cells else "z" if j < 0 else "path"
        cells[kind].append((k, row.block, i, j + n_z if kind == "z" else j))
    paths, has_loop = _in_causal_order(cells["path"])
    z, path, pair, cut = (
        np.array(found, dtype=np.int64).reshape(-1, 4)
        for found in (cells["z"], paths, cells["~~"], cells["|"])
    )
    center = _center(present, list(column), n_levels, data)
    return Graph(
        covariates, observed, latent, n_levels, z, path, pair, cut, has_loop, present, center
    )


def with_cells(graph: Graph, rows: Sequence[Row], data: Data) -> Graph:
    """The graph of the same variables, once some rows are fixed at other values or freed."""
    kept = {name: getattr(graph, name) for name in ("thresholds_rise", "logits", "logit_center")}
    return replace(path_graph(rows, graph.covariates, data), **kept)


def recentred(graph: Graph, data: Data) -> Graph:
    """The graph centred on other data's means. A mixture's classes share those of its one group."""
    columns, blocks = ["", *graph.covariates, *graph.nodes], data.n_groups * graph.n_levels
    center = _center(graph.present[:blocks], columns, graph.n_levels, data)
    return replace(graph, center=np.tile(center, (graph.n_blocks // blocks, 1)))


def connected[T](items: Iterable[T], links: Iterable[Iterable[T]]) -> list[list[T]]:
    """The sets that some links join the items into, each and all in the items' order."""
    leader = {item: item for item in items}

    def find(item: T) -> T:
        while leader[item] != item:
            leader[item] = item = leader[leader[item]]
        return item

    for link in links:
        roots = [find(item) for item in link]
        for root in roots[1:]:
            leader[root] = roots[0]
    sets: dict[T, list[T]] = {}
    for item in leader:
        sets.setdefault(find(item), []).append(item)
    return list(sets.values())


def covariance_blocks(graph: Graph) -> list[tuple[int, list[int], dict[tuple[int, int], int]]]:
    """The diagonal blocks of each S: its block, its nodes, and the table row of each pair of them."""
    cells = graph.covariances.tolist()
    nodes = sorted({(block, node) for _, block, i, j in cells for node in (i, j)})
    sets = connected(nodes, [((block, i), (block, j)) for _, block, i, j in cells if i != j])
    blocks: list[tuple[int, list[int], dict[tuple[int, int], int]]] = [
        (members[0][0], [node for _, node in members], {}) for members in sets
    ]
    where = {member: k for k, members in enumerate(sets) for member in members}
    for row, block, i, j in cells:
        blocks[where[block, i]][2].update({(i, j): row, (j, i): row})
    return blocks


def _in_causal_order(
    paths: list[tuple[int, int, int, int]],
) -> tuple[list[tuple[int, int, int, int]], bool]:
    sorter: TopologicalSorter[tuple[int, int]] = TopologicalSorter()
    for _, block, to, source in paths:
        sorter.add((block, to), (block, source))
    try:
        rank = {node: k for k, node in enumerate(sorter.static_order())}
    except CycleError:
        return paths, True
    return sorted(paths, key=lambda cell: rank[cell[1], cell[2]]), False


def _center(present: Bools, columns: list[str], n_levels: int, data: Data) -> Floats:
    center = np.zeros(present.shape)
    for j, name in enumerate(columns):
        if name in data.names and name not in data.categories:
            for group, mean in enumerate(data.description.mean[:, data.names.index(name)]):
                blocks = [
                    b for b in range(group * n_levels, (group + 1) * n_levels) if present[b, j]
                ]
                center[blocks[-1:], j] = mean
    return center
