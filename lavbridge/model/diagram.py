"""The table's rows by the variables that they join, for code that walks the path diagram."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

import numpy as np

from lavbridge.model.constraints import Relations
from lavbridge.model.graph import Graph
from lavbridge.model.table import Role, Row

type Node = tuple[int, str]  # a block and a variable's name


def target(row: Row) -> Node:
    """The node whose equation holds a row."""
    return row.block, row.target


def source(row: Row) -> Node:
    """A path's origin, or a covariance's second variable."""
    return row.block, row.source


def is_path(row: Row) -> bool:
    """Whether a row is a loading or a slope."""
    return row.is_cell and row.op in ("=~", "~")


def is_zero(row: Row) -> bool:
    """Whether a row is fixed at zero."""
    return not row.free and row.value == 0


@dataclass(eq=False, repr=False)
class Diagram:
    """Paths, variances and covariances that are fixed at zero are left out."""

    rows: Sequence[Row]
    relations: Relations
    graph: Graph
    items: frozenset[str]

    def __post_init__(self) -> None:
        rows, relations, graph = self.rows, self.relations, self.graph
        self.latent = set(graph.latent)
        self.incoming: dict[Node, list[int]] = defaultdict(list)
        self.outgoing: dict[Node, list[int]] = defaultdict(list)
        self.intercept: dict[Node, int] = {}
        self.variance: dict[Node, int] = {}
        self.covariances: dict[Node, dict[Node, int]] = defaultdict(dict)
        self.thresholds: dict[Node, list[int]] = defaultdict(list)
        self.tied: dict[int, list[int]] = defaultdict(list)  # by leader
        for k, leader in relations.leader.items():
            self.tied[leader].append(k)
        cells = [(k, row) for k, row in enumerate(rows) if row.is_cell]
        for k, row in cells:
            self._place(k, row)
        self.nodes = list(dict.fromkeys((r.block, name) for _, r in cells for name in r.variables))
        levels = defaultdict(set)
        for block, name in self.nodes:
            levels[name].add(block % graph.n_levels)
        # Observed, continuous and at one level: the sample's moments describe these.
        self.columns = {n for n in levels if len(levels[n]) == 1} - self.latent - self.items
        self.in_loop = self._loop_paths() if graph.has_loop else set()
        self.depth = self._depths()

    def _place(self, k: int, row: Row) -> None:
        if row.op == "~1":
            self.intercept[target(row)] = k
        elif row.role is Role.THRESHOLD:
            self.thresholds[target(row)].append(k)
        elif is_zero(row) or row.exogenous:
            return
        elif row.role is Role.VARIANCE:
            self.variance[target(row)] = k
        elif row.role is Role.COVARIANCE:
            self.covariances[target(row)][source(row)] = k
            self.covariances[source(row)][target(row)] = k
        else:
            self.incoming[target(row)].append(k)
            self.outgoing[source(row)].append(k)

    def level(self, node: Node) -> int:
        """Counted from 1."""
        return node[0] % self.graph.n_levels + 1

    def parts(self, node: Node) -> list[Node]:
        """An observed variable at each level of the node's group; a latent one by itself."""
        first = node[0] - self.level(node) + 1
        blocks = range(first, first + self.graph.n_levels)
        return [node] if node[1] in self.latent else [(block, node[1]) for block in blocks]

    def is_unitless(self, node: Node) -> bool:
        """Whether the data give a node no unit: it is a latent variable, or an item's y*."""
        return node[1] in self.latent or (node[1] in self.items and self.level(node) == 1)

    def has_free_intercept(self, node: Node) -> bool:
        """Whether a node's intercept is a parameter, and not fixed or set by an equality."""
        k = self.intercept.get(node, -1)
        return k in self.relations.leader and not self.is_derived(k)

    def is_derived(self, k: int) -> bool:
        """Whether an equality gives a row's value."""
        leader = self.relations.leader.get(k)
        return leader in self.relations.linear or leader in self.relations.nonlinear

    def source_depth(self, k: int) -> int:
        """The longest chain of unobserved causes behind a path."""
        return 0 if self.rows[k].source in self.columns else self.depth[source(self.rows[k])]

    def _loop_paths(self) -> set[int]:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        number = {node: j for j, node in enumerate(self.nodes)}
        paths = [k for own in self.incoming.values() for k in own]
        ends = np.array([[number[end(self.rows[k])] for k in paths] for end in (source, target)])
        edges = coo_array((np.ones(len(paths)), tuple(ends)), (len(number), len(number)))
        loop = connected_components(edges, connection="strong")[1]
        return {k for k, (a, b) in zip(paths, loop[ends].T, strict=True) if a == b}

    def _depths(self) -> dict[Node, int]:
        """In causal order."""
        paths = {n: [k for k in self.incoming[n] if k not in self.in_loop] for n in self.nodes}
        causes = {node: [source(self.rows[k]) for k in own] for node, own in paths.items()}
        self.depth = {}
        for node in TopologicalSorter(causes).static_order():
            self.depth[node] = max((self.source_depth(k) + 1 for k in paths[node]), default=0)
        return self.depth
