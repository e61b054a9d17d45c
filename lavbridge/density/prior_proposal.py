"""Draws from the prior before inequalities and positive definiteness cut it."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.model.constraints import linear_part, on_arrays, symbolic
from lavbridge.model.default_priors.draws import DefaultDraws
from lavbridge.model.graph import covariance_blocks
from lavbridge.model.limits import find_neighbours
from lavbridge.model.priors import Prior
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role


def constant_bounds(spec: Spec) -> Floats:
    """For each table row, the constant bounds that the user gave it or any row tied to it."""
    relations, resolver = spec.relations, symbolic(spec.rows, spec.relations)
    bounds = np.tile([-np.inf, np.inf], (len(spec.rows), 1))
    given = [(leader, *spec.rows[k].bounds) for k, leader in relations.leader.items()]
    for constraint in relations.constraints:
        excess = resolver.expression(constraint.excess)
        weights, others = linear_part(excess)
        if constraint.op != "==" and len(weights) == 1 and not others:
            [(k, weight)] = weights.items()
            edge = -excess.constant / weight
            given.append((k, edge, np.inf) if weight > 0 else (k, -np.inf, edge))
    for k, lower, upper in given:
        bounds[k] = max(bounds[k, 0], lower), min(bounds[k, 1], upper)
    return bounds


@cache
def _distribution(prior: Prior) -> Any:
    return prior.distribution()


class Proposal:
    """Draws of some parameters of a standard form. The others keep their `valid` values.

    `log_density` is that of the draws from `spec.priors`. The other defaults are drawn exactly.
    With `spread`, full blocks of correlations are uniform instead, which is always positive definite.
    """

    def __init__(
        self,
        spec: Spec,
        leaders: Sequence[int],
        valid: Floats,
        n: int,
        rng: Generator,
        *,
        spread: bool = False,
        stratified: bool = False,
    ) -> None:
        self.log_density, self._bounds = np.zeros(n), constant_bounds(spec)
        self._spec, self._n, self._rng, self._near = spec, n, rng, find_neighbours(spec.graph)
        self._stratified, self.is_exact = stratified, not spread
        self._drawn: dict[int, Any] = dict(
            zip(spec.program.parameters.tolist(), valid, strict=True)
        )
        self._correlations: dict[int, Floats] = {}
        for k in leaders:
            del self._drawn[k]
        self.row: Any = on_arrays(spec.rows, spec.relations, self._parameter).row
        self.defaults = DefaultDraws(spec.defaults, self.row, self._bounds, n, rng)
        wanted = set(leaders)
        if len(spec.graph.logits) > 1 and wanted >= set(spec.graph.logits[1:].flat):
            self._draw_logits()
        for _, nodes, cells in covariance_blocks(spec.graph):
            self._draw_block(nodes, cells, wanted, spread)
        # In order, so that no draw waits on a long chain of others.
        for k in (k for term in spec.defaults.terms for k in term.leaders if k in wanted):
            self.row(k)

    def _draw_logits(self) -> None:
        """A mixture's, as `model.log_prior.logit_terms` states them."""
        rows, k = self._spec.graph.logits, len(self._spec.graph.logits)
        sd = np.array([self._spec.priors[j].arguments[1] for j in rows[1]]) / math.sqrt(2)
        z = self._rng.standard_normal((self._n, *rows.shape))
        squares = ((z - z.mean(axis=1, keepdims=True)) ** 2).sum(axis=(1, 2))
        self.log_density -= (squares + ((k - 1) * np.log(2 * np.pi * sd**2) + np.log(k)).sum()) / 2
        own = (z[:, 1:] - z[:, :1]) * sd
        own[..., 0] -= own[..., 1:] @ self._spec.graph.logit_center
        self._drawn |= zip(rows[1:].ravel().tolist(), own.reshape(self._n, -1).T, strict=True)

    def _draw_block(
        self, nodes: list[int], cells: dict[tuple[int, int], int], wanted: set[int], spread: bool
    ) -> None:
        """A whole block at once, where it is full and its prior is a joint one."""
        from scipy.stats import invwishart

        m, position = len(nodes), {node: i for i, node in enumerate(nodes)}
        own = {
            k: (position[a], position[b]) for (a, b), k in cells.items() if a <= b and k in wanted
        }
        pairs = {k: cell for k, cell in own.items() if cell[0] != cell[1]}
        priors = {self._spec.priors[k] for k in pairs or own if k in self._spec.priors}
        is_full = len(pairs) == m * (m - 1) // 2
        if any(prior.is_joint for prior in priors) and (len(priors) > 1 or not is_full):
            self.is_exact = False
        if not priors or not is_full:
            return
        prior = min(priors, key=lambda p: (not p.is_joint, str(p)))
        if prior.family == "inv_wishart":
            joint = invwishart(prior.arguments[0], prior.arguments[1] * np.eye(m))
            matrices = joint.rvs(self._n, self._rng).reshape(self._n, m, m)
            self.log_density += joint.logpdf(matrices.T)
            self._drawn |= {k: matrices[:, i, j] for k, (i, j) in own.items()}
        elif pairs and (prior.is_joint or spread or priors == {Prior("beta", (1.0, 1.0))}):
            matrices = self._lkj(prior.arguments[0] if prior.is_joint else 1.0, m)
            self._correlations |= {k: matrices[:, i, j] for k, (i, j) in pairs.items()}

    def _lkj(self, eta: float, m: int) -> Floats:
        """The correlations of a Wishart matrix with 2 eta + m - 1 degrees of freedom are LKJ(eta)."""
        from scipy.special import gammaln, multigammaln
        from scipy.stats import wishart

        a = eta + (m - 1) / 2
        matrices = wishart.rvs(2 * a, np.eye(m), self._n, self._rng)
        sd = np.sqrt(np.diagonal(matrices, axis1=1, axis2=2))
        matrices /= sd[:, None] * sd[..., None]
        self.log_density += (
            (eta - 1) * np.linalg.slogdet(matrices)[1] - multigammaln(a, m) + m * gammaln(a)
        )
        return np.asarray(matrices)

    def _parameter(self, k: int) -> Any:
        """Extreme draws are pulled in, which changes no weight and keeps the arithmetic finite."""
        if k in self._drawn:
            return self._drawn[k]
        if k in self.defaults:
            return self.defaults.parameter(k)
        row, prior, near = self._spec.rows[k], self._spec.priors[k], self._near
        if row.role is Role.VARIANCE:
            power = {"sd": 0.5, "var": 1.0}.get(prior.scale, -1.0)
            unit = self._spec.program.unit[k]
            ends, safe = (
                np.sort(np.maximum(x, 0.0) ** power)
                for x in (self._bounds[k], [1e-40 * unit, 1e40 * unit])
            )
            x = self._draw(prior, ends, safe)
            self.log_density += np.log(abs(power) * x) - np.log(x) / power
            return x ** (1 / power)
        if row.role is Role.COVARIANCE:
            scale = np.sqrt(self.row(near.variances[k][0]) * self.row(near.variances[k][1]))
            self.log_density -= np.log(scale)
            if k in self._correlations:
                return scale * self._correlations[k]
            if prior.family != "beta":
                return scale * self._draw(prior, (-1.0, 1.0))
            self.log_density -= np.log(2)
            return scale * (2 * self._draw(prior, (0.0, 1.0), (1e-9, 1 - 1e-9)) - 1)
        if k in near.below:
            log_gap = self._draw(prior, (-np.inf, np.inf), (-12.0, 12.0))
            self.log_density -= log_gap
            return self.row(near.below[k]) + np.exp(log_gap)
        return self._draw(
            prior, self._bounds[k], (1e-100 if prior.support[0] == 0 else -1e100, 1e100)
        )

    def _draw(self, prior: Prior, ends: Any, safe: Any = (-np.inf, np.inf)) -> Floats:
        """Draws from a prior between two ends."""
        distribution, n, shares = _distribution(prior), self._n, self._rng.random(self._n)
        if self._stratified:
            shares = (self._rng.permutation(n) + shares) / n
        # Far in the upper tail, only the survival function keeps any digits.
        if distribution.cdf(ends[0]) > 0.5:
            low, high = distribution.sf(ends)[::-1]
            x = distribution.isf(low + shares * (high - low))
        else:
            low, high = distribution.cdf(ends)
            x = distribution.ppf(low + shares * (high - low))
        x = np.clip(x, *safe)
        self.log_density += distribution.logpdf(x) - np.log(high - low)
        return x
