"""The integral of the tape's prior, which is not 1 where the prior is cut or constrained.

The prior is a product over sets of parameters that share a term or a check. Each set's integral
is found by importance sampling from its priors, with the other sets held at one valid point. Where
only a half-line or bounds cut a set, the weights are constant and the result is exact.
"""

from collections import defaultdict
from functools import cache
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.density.values import evaluate
from lavbridge.errors import ModelError, listing
from lavbridge.kernels import instructions as op
from lavbridge.kernels.instructions import Tape
from lavbridge.model.constraints import Circular, Resolver, linear_part, symbolic
from lavbridge.model.graph import connected, covariance_blocks
from lavbridge.model.limits import find_neighbours
from lavbridge.model.priors import Prior
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role
from lavbridge.posterior.moments import over_sds

_FIRST_DRAWS, _WANTED_ERROR, _TOLERABLE_ERROR = 256, 0.004, 0.2
_BUDGET_MICROSECONDS, _BATCH = 4e5, 4096
_ARRAYS: Any = SimpleNamespace(value=lambda x: x, sum=sum)  # lets a Resolver work on draws


def log_prior_mass(spec: Spec, valid: Floats, rng: Generator) -> tuple[float, float]:
    """The log of the integral and its standard error, given any valid parameter values."""
    tape = spec.program.prior
    base = float(evaluate(tape, valid)[1])
    bounds = _bounds(spec)
    found = np.array(
        [_integrate(spec, members, valid, bounds, rng) for members in _independent_sets(tape)]
    )
    return base + float(np.sum(found[:, 0] - base)), float(np.linalg.norm(found[:, 1]))


def _bounds(spec: Spec) -> Floats:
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


def _independent_sets(tape: Tape) -> list[list[int]]:
    inputs = defaultdict(
        frozenset, {slot: frozenset([j]) for j, slot in enumerate(tape.parameters.tolist())}
    )
    links = []
    for slot in tape.natural.tolist():
        code, a, b, _ = tape.code[slot].tolist()
        if code < op.FREE:
            inputs[slot] = inputs[a] | inputs[b]
        if code == op.REQUIRE or tape.weights[slot] != 0:
            links.append(inputs[slot])
    return connected(range(len(tape.parameters)), set(links))


def _integrate(
    spec: Spec, members: list[int], valid: Floats, bounds: Floats, rng: Generator
) -> tuple[float, float]:
    """Over some parameters, with the others at their valid values."""
    leaders = spec.program.parameters[members].tolist()

    def log_weights(n: int, spread: bool) -> Floats:
        points = np.tile(valid, (n, 1))
        proposal = _Proposal(spec, leaders, valid, bounds, n, rng, spread)
        points[:, members] = np.column_stack([proposal.row(k) for k in leaders])
        weights = evaluate(spec.program.prior, points)[1] - proposal.log_density
        return np.where(np.isfinite(weights), weights, -np.inf)

    try:
        with np.errstate(all="ignore"):
            spread, (value, error) = False, _log_mean(log_weights(_FIRST_DRAWS, False))
            if error > 0.1 and (other := _log_mean(log_weights(_FIRST_DRAWS, True)))[1] < error:
                spread, (value, error) = True, other
            if error > _WANTED_ERROR:
                # A set that the first draws all but missed gets more time.
                each = 0.01 * len(spec.program.prior.natural) + 1.5 * len(members)
                most = _BUDGET_MICROSECONDS / each * (10 if error > 0.5 else 1)
                n = min(_FIRST_DRAWS * (error / _WANTED_ERROR) ** 2, most)
                batches = [log_weights(_BATCH, spread) for _ in range(int(np.ceil(n / _BATCH)))]
                value, error = _log_mean(np.concatenate(batches))
    except Circular:
        error = np.inf
    if not error <= _TOLERABLE_ERROR:
        raise ModelError(
            "The marginal likelihood cannot be found: constraints leave too little of the prior on "
            f"{listing(spec.rows[k].name for k in leaders)} to measure. Compare models with loo()."
        )
    return float(value), float(error)


def _log_mean(log_weights: Floats) -> tuple[float, float]:
    """The log of the weights' mean, and its standard error."""
    if (top := log_weights.max()) == -np.inf:
        return -np.inf, np.inf
    ratios = np.exp(log_weights - top)
    return top + np.log(ratios.mean()), ratios.std() / ratios.mean() / np.sqrt(len(ratios))


@cache
def _distribution(prior: Prior) -> Any:
    return prior.distribution()


class _Proposal:
    """Draws of some parameters from their priors before these are cut, and their log density.

    With `spread`, full blocks of correlations are uniform instead, which is always positive definite.
    """

    def __init__(
        self,
        spec: Spec,
        leaders: list[int],
        valid: Floats,
        bounds: Floats,
        n: int,
        rng: Generator,
        spread: bool,
    ) -> None:
        self.log_density, self._bounds = np.zeros(n), bounds
        self._spec, self._n, self._rng, self._near = spec, n, rng, find_neighbours(spec.graph)
        self._drawn: dict[int, Any] = dict(
            zip(spec.program.parameters.tolist(), valid, strict=True)
        )
        self._correlations: dict[int, Floats] = {}
        for k in leaders:
            del self._drawn[k]
        self.row: Any = Resolver(spec.rows, spec.relations, _ARRAYS, cast(Any, self._parameter)).row
        if len(leaders) > 1 or spec.priors[leaders[0]].is_joint:
            for _, nodes, cells in covariance_blocks(spec.graph):
                self._draw_block(nodes, cells, set(leaders), spread)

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
        priors = {self._spec.priors[k] for k in pairs or own}
        if not priors or len(pairs) < m * (m - 1) // 2:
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
        matrices = over_sds(wishart.rvs(2 * a, np.eye(m), self._n, self._rng))
        self.log_density += (
            (eta - 1) * np.linalg.slogdet(matrices)[1] - multigammaln(a, m) + m * gammaln(a)
        )
        return matrices

    def _parameter(self, k: int) -> Any:
        """Extreme draws are pulled in, which changes no weight and keeps the arithmetic finite."""
        if k in self._drawn:
            return self._drawn[k]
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
        """Stratified draws from a prior between two ends."""
        distribution, n = _distribution(prior), self._n
        shares = (self._rng.permutation(n) + self._rng.random(n)) / n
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
