"""Items' response and information curves along a factor, draw by draw.

Given the factor, an item's linear predictor is normal. Covariates stand at their means, the
cluster is an average one, and other factors are integrated out.
"""

from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.links import marginal_probabilities
from lavbridge.density.values import implied_moments, in_chunks
from lavbridge.model.spec import Spec
from lavbridge.posterior.moments import total_variances
from lavbridge.posterior.nodes import cuts_of, residual_variances

_POINTS, _REACH = 121, 3.5  # the grid, in SDs of the factor
_NUDGE = 1e-5  # of an item's linear predictor, for its probabilities' derivatives


class Curves(NamedTuple):
    """One item along one factor."""

    x: Floats  # (point,)
    response: Floats  # (draw, point, category): probabilities, or one column of expected values
    information: Floats  # (draw, point)


class Measurement:
    """One group's level-1 moments at some draws of the table."""

    def __init__(self, spec: Spec, values: Floats, group: int) -> None:
        graph = spec.graph
        block, p = group * graph.n_levels, len(graph.observed)
        moments = (implied_moments(graph, chunk) for chunk in in_chunks(graph, values))
        parts = [(mean[..., 0].copy(), cov[:, block].copy()) for mean, cov in moments]
        means, self._cov = map(np.concatenate, zip(*parts, strict=True))
        means += graph.center[:, graph.n_z :]
        self._spec, self._mean = spec, means[:, block].copy()
        self._mean[:, :p] = means[:, block : block + graph.n_levels, :p].sum(axis=1)
        self._sd = np.sqrt(total_variances(spec, values)[:, block, graph.n_z - 1 :])
        self._cuts = cuts_of(spec, values)[:, group]
        self._residuals = residual_variances(spec, values)[:, block]

    def curves(self, item: str, factor: str) -> Curves:
        """Fisher's information about the factor is the sum over categories of (dP)^2 / P."""
        j, f = map(self._spec.graph.nodes.index, (item, factor))
        x = np.median(self._mean[:, f]) + np.median(self._sd[:, f]) * np.linspace(
            -_REACH, _REACH, _POINTS
        )
        slope = (self._cov[:, j, f] / self._cov[:, f, f])[:, None]
        mean = self._mean[:, j, None] + slope * (x - self._mean[:, f, None])
        variance = self._cov[:, j, j, None] - slope * self._cov[:, j, f, None]
        if item not in self._spec.data.categories:
            exact = variance < 1e-12 * self._cov[:, j, j, None]
            information = slope**2 / np.where(exact, np.nan, variance)
            return Curves(x, mean[..., None], np.broadcast_to(information, mean.shape))
        gaps = self._cuts[:, None, j, 1 : len(self._spec.data.categories[item])] - mean[..., None]
        residual = self._residuals[:, j, None, None]
        chances, higher, lower = (
            marginal_probabilities(
                self._spec.link, gaps + shift, variance[..., None] - residual, residual
            )
            for shift in (0.0, -_NUDGE, _NUDGE)
        )
        steps = ((higher - lower) / (2 * _NUDGE)) ** 2
        information = slope**2 * (steps / np.maximum(chances, 1e-300)).sum(axis=2)
        return Curves(x, chances, information)

    def are_independent(self, items: list[str], factor: str) -> bool:
        """Whether the items are independent given the factor, so that their information adds up."""
        nodes = [self._spec.graph.nodes.index(n) for n in items]
        f = self._spec.graph.nodes.index(factor)
        cov = self._cov[0]
        rest = cov[np.ix_(nodes, nodes)] - np.outer(cov[nodes, f], cov[nodes, f]) / cov[f, f]
        scale = np.sqrt(np.outer(cov[nodes, nodes], cov[nodes, nodes]))
        return bool(np.all(np.abs(np.triu(rest, 1)) <= 1e-10 * scale))
