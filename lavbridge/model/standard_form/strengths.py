"""Rough loadings from the sample's correlations, by which a strong marker is chosen."""

import numpy as np

from lavbridge.arrays import Bools, Floats
from lavbridge.model.data import Data
from lavbridge.model.diagram import Diagram, Node, source, target
from lavbridge.model.graph import connected

_RIDGE = 1e-3  # shares out evenly what the correlations leave open
_LITTLE = 0.4  # of a factor's variance


class Strengths:
    """Judges indicators by their first principal component. A factor counts as its own strongest.

    That component also takes in what indicators share through other factors, correlated residuals or
    the other level. So where they do, it only starts a least-squares fit of the level's loadings.
    """

    def __init__(self, diagram: Diagram, data: Data) -> None:
        self._diagram, self._data = diagram, data
        self._correlation = data.description.correlation
        self._fitted: dict[int, dict[tuple[str, str], float]] = {}

    def of(self, loadings: list[int]) -> Floats:
        """The sizes of some loadings of one scale, relative to each other."""
        diagram, rows = self._diagram, [self._diagram.rows[k] for k in loadings]
        nodes = [target(row) for row in rows]
        if any(row.target in diagram.latent for row in rows) or all(map(self._is_pure, nodes)):
            return self._by_component(nodes, frozenset())
        for level in {row.level for row in rows} - self._fitted.keys():
            self._fitted[level] = self._fit(level)
        return np.abs([self._fitted[row.level][row.target, row.source] for row in rows])

    def may_be_explained(self, factor: Node) -> bool:
        """False if its causes are columns that carry little of what its indicators share."""
        diagram, rows = self._diagram, self._diagram.rows
        causes = tuple(rows[k].source for k in diagram.incoming[factor])
        names = tuple(rows[k].target for k in diagram.outgoing[factor] if rows[k].op == "=~")
        if (
            diagram.level(factor) > 1
            or set(causes) - diagram.columns
            or set(names) & diagram.latent
        ):
            return True
        x, y = self._data.columns(causes), self._data.columns(names)
        among, across = (self._correlation[np.ix_(a, y)] for a in (y, x))
        explained = across.T @ np.linalg.lstsq(self._correlation[np.ix_(x, x)], across)[0]
        weights = np.outer(*[_component(among)] * 2) * (1 - np.eye(len(y)))
        return not (weights * explained).sum() < _LITTLE * (weights * among).sum()

    def _is_pure(self, node: Node) -> bool:
        diagram = self._diagram
        factors = [k for k in diagram.incoming[node] if diagram.rows[k].source in diagram.latent]
        return len(factors) == len(diagram.parts(node)) == 1 and not diagram.covariances[node]

    def _by_component(self, nodes: list[Node], seen: frozenset[Node]) -> Floats:
        names = [self._stand_in(node, seen) for node in nodes]
        known = [j for j, name in enumerate(names) if name]
        strength = np.zeros(len(nodes))
        if known:
            columns = self._data.columns(tuple(names[j] for j in known))
            strength[known] = abs(_component(self._correlation[np.ix_(columns, columns)]))
        return strength

    def _stand_in(self, node: Node, seen: frozenset[Node]) -> str:
        if node[1] not in self._diagram.latent:
            return node[1]
        paths = (self._diagram.rows[k] for k in self._diagram.outgoing[node])
        below = [target(row) for row in paths if row.op == "=~" and target(row) not in seen]
        if not below:
            return ""
        strongest = self._by_component(below, seen | {node}).argmax()
        return self._stand_in(below[strongest], seen | {node})

    def _fit(self, level: int) -> dict[tuple[str, str], float]:
        """Each path from a factor to an observed variable, by their names, over all groups."""
        diagram, latent = self._diagram, self._diagram.latent
        nodes = [node for node in diagram.nodes if diagram.level(node) == level]
        paths = {(n[1], source(diagram.rows[k])[1]) for n in nodes for k in diagram.incoming[n]}
        covarying = {(n[1], other[1]) for n in nodes for other in diagram.covariances[n]}
        cells = sorted((y, f) for y, f in paths if f in latent and y not in latent)
        names, factors = (tuple(dict.fromkeys(side)) for side in zip(*cells, strict=True))
        links = (pair for pair in paths | covarying if set(pair) <= latent)
        family = {f: j for j, own in enumerate(connected(latent, links)) for f in own}
        columns = self._data.columns(names)
        loadings = _least_squares(
            self._at_level(level)[np.ix_(columns, columns)],
            np.array([[a != b and (a, b) not in covarying for b in names] for a in names]),
            np.array([[(y, f) in paths for f in factors] for y in names]),
            np.array([[f != g and family[f] == family[g] for g in factors] for f in factors]),
        )
        return {(y, f): loadings[names.index(y), factors.index(f)] for y, f in cells}

    def _at_level(self, level: int) -> Floats:
        """Correlations, of which level 2's are over the SDs of the clusters' means."""
        about = self._data.description
        if about.cluster_covariance is None or about.n_clusters is None:
            return self._correlation
        of_means = np.nan_to_num(about.cluster_covariance).mean(axis=0)
        of_means /= np.outer(about.pooled_sd, about.pooled_sd)
        size = max(float(about.n.sum() / about.n_clusters.sum()), 1.5)
        within = (self._correlation - of_means) * size / (size - 1)
        if level == 1:
            return np.asarray(within)
        sd = np.sqrt(np.maximum(np.diag(of_means), 1 / size / 2))
        return np.asarray((self._correlation - within) / np.outer(sd, sd))


def _component(correlation: Floats) -> Floats:
    return np.asarray(np.linalg.eigh(correlation)[1][:, -1])


def _least_squares(correlation: Floats, counts: Bools, loads: Bools, related: Bools) -> Floats:
    """The loadings (indicator, factor) that best give the correlations that count."""
    from scipy.optimize import minimize

    n, start = loads.sum(), np.zeros(loads.shape)
    for j, own in enumerate(loads.T):
        # Factors that start alike would stay alike, so an indicator that has no other leads.
        weight = own[own] / loads[own].sum(axis=1) ** 2
        start[own, j] = _component(
            (correlation * counts)[np.ix_(own, own)] * np.outer(weight, weight)
        )

    def loss(x: Floats) -> tuple[float, Floats]:
        loadings, phi = np.zeros(loads.shape), np.eye(len(related))
        loadings[loads], phi[related] = x[:n], x[n:]
        misfit = (loadings @ phi @ loadings.T - correlation) * counts
        slopes = [2 * (misfit @ loadings @ phi)[loads], (loadings.T @ misfit @ loadings)[related]]
        return float((misfit**2).sum() + _RIDGE * x @ x) / 2, np.concatenate(slopes) + _RIDGE * x

    x = np.append(start[loads], np.zeros(related.sum()))
    options = {"maxiter": 200, "ftol": 1e-6}
    start[loads] = minimize(loss, x, jac=True, bounds=[(-1, 1)] * len(x), options=options).x[:n]
    return start
