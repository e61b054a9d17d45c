"""The parameters at which an analysis model reproduces a population's distribution exactly."""

from collections.abc import Callable

import numpy as np

from lavbridge.arrays import Bools, Floats
from lavbridge.density.values import constrain, implied_moments, in_chunks, row_values
from lavbridge.model.spec import Spec
from lavbridge.planning.population import Population

_EXACT = 1e-7  # in SDs
_STEP, _FLAT = 1e-5, 1e-5


class Distance:
    """How far the analysis's distribution, given its covariates, lies from the population's."""

    def __init__(self, spec: Spec, population: Population) -> None:
        self._spec, graph = spec, spec.graph
        source, values = population.spec, population.values[None]
        intercepts, _, cov = _moments(source, values)
        y, x = (
            [source.graph.nodes.index(name) for name in names]
            for names in (graph.observed, graph.covariates)
        )
        across, among = cov[..., y, :][..., x], cov[..., x, :][..., x]
        slopes = across @ np.linalg.pinv(among, hermitian=True)
        intercepts = intercepts[..., y] - (slopes @ intercepts[..., x, None])[..., 0]
        self._x_sd = np.sqrt(np.diagonal(among, axis1=2, axis2=3).max(axis=(0, 1), initial=0.0))
        self._y_sd = np.sqrt(cov[0][:, y, y].max(axis=0))
        cov = cov[..., y, :][..., y] - slopes @ across.swapaxes(2, 3)
        self._target = self._features(source, values, intercepts, slopes, cov)[0]

    def __call__(self, values: Floats) -> Floats:
        """The differences (row of values, feature), free of units."""
        spec, p, parts = self._spec, len(self._spec.graph.observed), []
        for chunk in in_chunks(spec.graph, values):
            intercepts, slopes, cov = _moments(spec, chunk)
            parts.append(
                self._features(spec, chunk, intercepts[..., :p], slopes[:, :, :p], cov[..., :p, :p])
            )
        return np.asarray(np.concatenate(parts) - self._target)

    def is_zero(self, values: Floats) -> bool:
        """Whether one row of table values reproduces the population."""
        return bool(abs(self(values[None])).max() < _EXACT)

    def _features(
        self, spec: Spec, values: Floats, intercepts: Floats, slopes: Floats, cov: Floats
    ) -> Floats:
        """What data can show. Of an item's y* they show neither origin nor unit, only its cuts."""
        names, levels, n = self._spec.graph.observed, spec.graph.n_levels, len(values)
        place = {spec.graph.nodes.index(name): j for j, name in enumerate(names)}
        is_item = np.isin(names, list(self._spec.data.categories))
        variance = np.diagonal(cov, axis1=2, axis2=3).copy()
        if spec.link != "probit":  # the unit is that of the logistic residual
            for row, block, i, j in spec.graph.covariances.tolist():
                if i == j and i in place:
                    variance[:, block, place[i]] = values[:, row]
        with np.errstate(invalid="ignore"):
            sd = np.where(is_item, np.sqrt(variance[:, ::levels]), self._y_sd)
        means = intercepts.reshape(n, -1, levels, len(names)).sum(axis=2) / sd
        cuts = sorted(
            (block // levels, place[node], k, row)
            for row, block, node, k in spec.graph.thresholds.tolist()
            if node in place
        )
        group, item, _, rows = np.array(cuts, dtype=np.int64).reshape(-1, 4).T
        by_block = np.repeat(sd, levels, axis=1)[..., None]
        parts = (
            means[..., ~is_item],
            values[:, rows] / sd[:, group, item] - means[:, group, item],
            slopes * self._x_sd / by_block,
            (cov / by_block / by_block.swapaxes(2, 3))[:, :, *np.tril_indices(len(names))],
        )
        return np.hstack([part.reshape(n, -1) for part in parts])


def solve(spec: Spec, distance: Distance) -> tuple[Floats, Bools] | None:
    """Table values at which the distance is zero, and which rows that settles; None if it never is."""
    from scipy.optimize import least_squares

    program = spec.program
    unit = program.unit[program.parameters]

    def values(x: Floats) -> Floats:
        return row_values(spec, x * unit)

    def gaps(x: Floats) -> Floats:
        return distance(values(x))

    start = constrain(program.prior, np.zeros(len(unit)))[0] / unit
    x = least_squares(
        lambda x: gaps(x[None])[0],
        start,
        lambda x: _jacobian(gaps, x),
        ftol=1e-10,
        xtol=1e-15,
        gtol=1e-15,
        max_nfev=100,
    ).x
    x = np.where(abs(x) < _EXACT / 100, 0.0, x)
    if not distance.is_zero(values(x)):
        return None
    jacobian = _jacobian(gaps, x)
    curvature, directions = np.linalg.eigh(jacobian.T @ jacobian)
    drift = _jacobian(values, x) @ directions[:, curvature < _FLAT**2]
    return values(x), ~(abs(drift) > 1e-4 * program.unit[:, None]).any(axis=1)


def _jacobian(function: Callable[[Floats], Floats], x: Floats) -> Floats:
    """By central differences, in two calls of a function that maps over rows."""
    steps = _STEP * np.eye(len(x))
    return (function(x + steps) - function(x - steps)).T / (2 * _STEP)


def _moments(spec: Spec, values: Floats) -> tuple[Floats, Floats, Floats]:
    """The nodes' intercepts, slopes on the covariates and covariance, by row of values and block."""
    graph = spec.graph
    mean, cov = implied_moments(graph, values)
    shift = (mean[..., 1:] @ graph.center[:, 1 : graph.n_z, None])[..., 0]
    return mean[..., 0] - shift + graph.center[:, graph.n_z :], mean[..., 1:], cov
