"""Implied variances, means and units by path tracing, on a tape's values or on arrays of draws."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.model.data import Data
from lavbridge.model.diagram import Diagram, Node, source, target
from lavbridge.model.graph import connected, recentred
from lavbridge.model.priors import Prior
from lavbridge.model.scales import Scale, find_scales
from lavbridge.model.units import Units, find_units

type Number = Any  # a float, an array of draws or a tape's `Value`

LAST = 10**9  # a rank after that of any term


@dataclass(frozen=True, eq=False)
class Setting:
    """A model, and the sample's summaries from which its default priors take their units.

    A term may use only rows of a lower rank than its own. Paths and intercepts are ranked apart.
    """

    diagram: Diagram
    scale_of: Mapping[Node, Scale]
    units: Units
    item_unit: float
    data: Data
    rank: dict[int, float]  # by leader or marker; any other row comes first
    _covariances: dict[tuple[str, ...], Floats] = field(default_factory=dict)

    def rank_of(self, k: int) -> float:
        """Of any row."""
        relations = self.diagram.relations
        leader = relations.leader.get(k, k)
        if leader in relations.linear:
            rows = self.diagram.rows
            alike = (rows[k].op,) if rows[k].op == "~1" else ("~", "=~")
            ranks = [
                self.rank_of(j) if rows[j].op in alike else math.inf
                for j in relations.linear[leader][0]
            ]
            return max(ranks, default=-1)
        return math.inf if leader in relations.nonlinear else self.rank.get(leader, -1)

    def unit(self, node: Node) -> float:
        """A node's rough SD. At level 2 an observed variable's is that of its cluster means."""
        level = self.diagram.level(node)
        return self.units.size[level, node[1]] * (
            self._between.get(node[1], 1.0) if level > 1 else 1.0
        )

    def has_residual_unit(self, node: Node) -> bool:
        """Whether paths into a node are measured against its residual SD, for want of a unit."""
        scale = self.scale_of.get(node)
        return bool(scale and scale.variances) and node not in self.untraced

    def covariance(self, names: Iterable[str]) -> Floats:
        """The sample's, made positive definite. Exactly collinear columns count as unrelated."""
        if (key := tuple(names)) not in self._covariances:
            self._covariances[key] = _positive(self.data, key)
        return self._covariances[key]

    @cached_property
    def sample_mean(self) -> dict[str, float]:
        """Over all groups."""
        return dict(zip(self.data.names, self.data.description.pooled_mean.tolist(), strict=True))

    @cached_property
    def center(self) -> dict[Node, float]:
        """Each continuous variable's mean in each group, at its highest level."""
        graph = recentred(self.diagram.graph, self.data)
        names = (*graph.covariates, *graph.observed)
        return {
            (block, name): mean
            for block, means in enumerate(graph.center[:, 1:].tolist())
            for name, mean in zip(names, means, strict=False)
            if name not in self.diagram.items
        }

    @cached_property
    def untraced(self) -> set[Node]:
        """The nodes whose block of covariances has a cell that an equality gives, perhaps from paths."""
        diagram = self.diagram
        pairs = [(a, b) for a, others in diagram.covariances.items() for b in others]
        found = set[Node]()
        for nodes in connected(
            diagram.variance, [p for p in pairs if set(p) <= diagram.variance.keys()]
        ):
            cells = [
                k for n in nodes for k in (diagram.variance[n], *diagram.covariances[n].values())
            ]
            found.update(nodes if any(map(diagram.is_derived, cells)) else ())
        return found

    @cached_property
    def roots(self) -> dict[str, dict[str, float]]:
        """The covariances of the columns that act on unobserved variables."""
        diagram = self.diagram
        acting = (
            diagram.rows[k].source
            for (_, name), paths in diagram.incoming.items()
            if name not in diagram.columns
            for k in paths
        )
        names = sorted(set(acting) & diagram.columns)
        matrix = self.covariance(names).tolist() if names else []
        return {a: dict(zip(names, row, strict=True)) for a, row in zip(names, matrix, strict=True)}

    @cached_property
    def deepest(self) -> dict[Node, float]:
        """For each node, the highest rank of a path behind it that can be traced."""
        diagram, found = self.diagram, dict[Node, float]()
        for node in diagram.depth:
            paths = () if node[1] in diagram.columns else self.paths(node, LAST)
            ranks = (max(self.rank_of(k), found[source(diagram.rows[k])]) for k in paths)
            found[node] = max(ranks, default=-1)
        return found

    def paths(self, node: Node, rank: float) -> list[int]:
        """The paths into a node that a term of this rank may use."""
        diagram = self.diagram
        return [
            k for k in diagram.incoming[node] if k not in diagram.in_loop and self.rank_of(k) < rank
        ]

    @cached_property
    def _between(self) -> dict[str, float]:
        about = self.data.description
        if about.cluster_covariance is None or about.cluster_mean is None:
            return {}
        spread = np.diagonal(about.cluster_covariance, axis1=1, axis2=2)
        spread = spread + (about.cluster_mean - about.cluster_mean.mean(axis=0)) ** 2
        ratios = np.sqrt(np.nan_to_num(spread).mean(axis=0)) / about.pooled_sd
        return dict(zip(self.data.names, np.clip(ratios, 0.05, 1.0).tolist(), strict=True))


def new_setting(
    diagram: Diagram, stated: Mapping[int, Prior], data: Data, item_unit: float
) -> Setting:
    """With nothing ranked yet."""
    units = find_units(diagram.rows, diagram.relations, data, item_unit)
    return Setting(diagram, find_scales(diagram, stated), units, item_unit, data, {})


def _positive(data: Data, names: tuple[str, ...]) -> Floats:
    covariance = data.description.pooled_covariance(data.columns(names))
    sd = np.sqrt(np.diag(covariance))
    values, vectors = np.linalg.eigh(covariance / np.outer(sd, sd))
    # Pairwise covariances can have negative eigenvalues.
    values = np.where(abs(values) < 1e-14, 1.0, abs(values))
    return np.asarray((vectors * values) @ vectors.T * np.outer(sd, sd))


class Tracing:
    """Columns of the data enter as causes with the sample's moments. Feedback loops are not traced."""

    def __init__(
        self,
        setting: Setting,
        row: Callable[[int], Number],
        total: Callable[[Iterable[Number]], Number] = sum,
    ) -> None:
        self.setting, self.row, self.total = setting, row, total
        self._diagram, self._rows = setting.diagram, setting.diagram.rows
        self._known: dict[tuple[Any, ...], Number] = {}

    def average(self, numbers: list[Number]) -> Number:
        """The mean."""
        return self.total(numbers) / len(numbers)

    def variance(self, nodes: tuple[Node, ...], rank: float = LAST) -> Number:
        """The total variance, pooled over some nodes.

        One that is continuous takes its unit's, which does not vanish with a cluster part. So does one without any.
        """

        def of(node: Node) -> Number:
            if node in self.setting.center or not self._varies(node, rank):
                return self.setting.unit(node) ** 2
            return self._covariance(node, node, rank)

        return self._once(("variance", nodes, rank), lambda: self.average(list(map(of, nodes))))

    def item_variance(self, items: tuple[Node, ...]) -> Number:
        """The variance of y* over all levels, pooled over some items."""

        def of(item: Node) -> Number:
            parts = [part for part in self._diagram.parts(item) if self._varies(part, LAST)]
            own = [self._covariance(part, part, LAST) for part in parts]
            return self.total(own) if own else self.setting.unit(item) ** 2

        return self._once(("item", items), lambda: self.average(list(map(of, items))))

    def squared_unit(self, node: Node) -> Number:
        """Of the paths into a node."""
        if not self.setting.has_residual_unit(node):
            return self.setting.unit(node) ** 2
        if node in self._diagram.variance:
            return self._residual(node, node)
        return self._pooled_residual(self.setting.scale_of[node])

    def squared_slope_unit(self, node: Node) -> Number:
        """As `squared_unit`. But fixed loadings give a factor a unit that does not vanish with its variance."""
        scale = self.setting.scale_of.get(node)
        if not (scale and scale.is_fixed):
            return self.squared_unit(node)

        def compute() -> Number:
            units = [self.squared_unit(target(self._rows[k])) for k in scale.markers]
            return self.total(units) / self.total([self.row(k) ** 2 for k in scale.markers])

        return self._once(("slope unit", scale), compute)

    def information(self, node: Node, seen: frozenset[Scale] = frozenset()) -> Number:
        """1 / d^2, where a shift of d in the node moves what is observed by about one unit."""
        scale = self.setting.scale_of.get(node)
        if scale is None or not (scale.variances or scale.loadings or scale.markers):
            return self.setting.unit(node) ** -2

        def compute() -> Number:
            paths = [
                k
                for k in (*scale.markers, *scale.loadings)
                if self.setting.rank_of(k) < LAST
                and self.setting.scale_of.get(target(self._rows[k])) not in {scale, *seen}
            ]
            if not paths or node[1] not in self._diagram.latent:
                return 1 / self._pooled_residual(scale)
            below = [self.information(target(self._rows[k]), seen | {scale}) for k in paths]
            return self.average([self.row(k) ** 2 * x for k, x in zip(paths, below, strict=True)])

        return self._once(("information", scale), compute)

    def mean(self, node: Node, rank: float = LAST) -> Number:
        """The mean over all levels, without the intercepts of this rank or later."""
        return self.total([self._mean(part, rank) for part in self._diagram.parts(node)])

    def _mean(self, node: Node, rank: float) -> Number:
        def compute() -> Number:
            own, center = self._diagram.intercept.get(node), self.setting.center
            terms = [self.row(own)] if own is not None and self.setting.rank_of(own) < rank else []
            for k in self._diagram.incoming[node]:
                cause = source(self._rows[k])
                if self.setting.rank_of(k) < LAST and cause in center:
                    terms.append(self.row(k) * center[cause])
                elif self.setting.rank_of(k) < LAST and k not in self._diagram.in_loop:
                    terms.append(self.row(k) * self._mean(cause, rank))
            return self.total(terms)

        return self._once(("mean", node, rank), compute)

    def _once(self, key: tuple[Any, ...], compute: Callable[[], Number]) -> Number:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def _varies(self, node: Node, rank: float) -> bool:
        return node in self._diagram.variance or bool(self.setting.paths(node, rank))

    def _pooled_residual(self, scale: Scale) -> Number:
        nodes = [target(self._rows[k]) for k in scale.variances]
        if not nodes:
            return self.setting.unit(scale.nodes[0]) ** 2
        return self._once(
            ("residual", scale), lambda: self.average([self._residual(n, n) for n in nodes])
        )

    def _residual(self, a: Node, b: Node) -> Number:
        """The covariance of two nodes' residuals."""
        diagram = self._diagram
        if a in self.setting.untraced:
            return self.setting.unit(a) ** 2 if a == b else 0.0
        if a != b:
            return self.row(diagram.covariances[a][b]) if b in diagram.covariances[a] else 0.0
        is_item = a[1] in diagram.items and diagram.level(a) == 1
        link = self.setting.item_unit**2 if is_item else 1.0
        return self.row(diagram.variance[a]) * link if a in diagram.variance else 0.0

    def _covariance(self, a: Node, b: Node, rank: float) -> Number:
        """cov(a, b) = the sum over a's causes of path * cov(cause, b), plus cov(a's residual, b)."""
        diagram, deepest = self._diagram, self.setting.deepest
        if a[1] in diagram.columns and b[1] in diagram.columns:
            return self.setting.roots[a[1]][b[1]]
        b, a = sorted([a, b], key=lambda n: (n[1] not in diagram.columns, diagram.depth[n], n))
        rank = min(rank, max(deepest[a], deepest[b]) + 1)

        def compute() -> Number:
            explained = [
                self.row(k) * self._covariance(source(self._rows[k]), b, rank)
                for k in self.setting.paths(a, rank)
            ]
            return self.total([*explained, self._with_residual(a, b, rank)])

        return self._once(("covariance", a, b, rank), compute)

    def _with_residual(self, a: Node, b: Node, rank: float) -> Number:
        """cov(a's residual, b), where a is no cause of b."""
        if b[1] in self._diagram.columns:
            return 0.0
        if not self._diagram.covariances[a]:
            return self._residual(a, b)

        def compute() -> Number:
            inherited = [
                self.row(k) * self._with_residual(a, source(self._rows[k]), rank)
                for k in self.setting.paths(b, rank)
            ]
            return self.total([self._residual(a, b), *inherited])

        return self._once(("with residual", a, b, rank), compute)
