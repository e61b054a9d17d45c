"""Independent draws from the prior, where it is a product of known distributions cut to a set."""

from collections import defaultdict

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.density.values import constrain, evaluate
from lavbridge.model.constraints import symbolic
from lavbridge.model.graph import connected, covariance_blocks
from lavbridge.model.limits import find_neighbours
from lavbridge.model.priors import Prior
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role

_MIN_ACCEPTANCE = 0.005
_UNIFORM_CORRELATION = Prior("beta", (1.0, 1.0))


def draw_directly(spec: Spec, n: int, rng: Generator) -> Floats | None:
    """n draws of the parameters, or None if a sampler is needed."""
    tape, sets = spec.program.prior, _independent_sets(spec)
    valid = constrain(tape, np.zeros(len(tape.parameters)))
    if not np.isfinite(valid[1]):
        sets = [list(range(len(tape.parameters)))]
    draws, found = np.empty((n, len(tape.parameters))), np.zeros(len(sets), dtype=np.int64)
    tried, size = 0, max(n, 1000)
    while found.min() < n:
        proposals = _propose(spec, size, rng)
        if proposals is None:
            return None
        for j in np.flatnonzero(found < n):
            trial = np.tile(valid[0], (size, 1))
            trial[:, sets[j]] = proposals[:, sets[j]]
            kept = trial[np.isfinite(evaluate(tape, trial)[1])][: n - found[j], sets[j]]
            draws[found[j] : found[j] + len(kept), sets[j]] = kept
            found[j] += len(kept)
        tried += size
        if found.min() < min(n, _MIN_ACCEPTANCE * tried):
            return None
    return draws


def _independent_sets(spec: Spec) -> list[list[int]]:
    """Sets of parameters that no constraint joins, so that each can be rejected apart from the rest.

    Only auxiliary parameters are split off. A diagnosis model cuts each item's prior, and all the
    cuts together would leave next to nothing.
    """
    rows, relations = spec.rows, spec.relations
    resolver = symbolic(rows, relations)
    instructions, inputs = resolver.writer.instructions, resolver.writer.inputs
    links = [
        [instructions[slot][3] for slot in inputs(resolver.expression(constraint.excess).terms)]
        for constraint in relations.constraints
    ]
    links.append([k for k in relations.parameters if rows[k].is_cell or k in spec.graph.logits])
    position = {k: j for j, k in enumerate(relations.parameters)}
    whole = any(constraint.op == "==" for constraint in relations.constraints)
    sets = connected(relations.parameters, [relations.parameters] if whole else links)
    return [[position[k] for k in members] for members in sets]


def _propose(spec: Spec, n: int, rng: Generator) -> Floats | None:
    """Draws from the prior before it is cut by inequalities and positive definiteness."""
    rows, leader, near = spec.rows, spec.relations.leader, find_neighbours(spec.graph)
    parameters = set(spec.relations.parameters)
    derived = set(leader.values()) - parameters
    if any(k in spec.priors or rows[k].role is not Role.COEFFICIENT for k in derived):
        return None
    values: dict[int, Floats] = defaultdict(lambda: np.full(n, np.nan))
    values |= {k: np.full(n, row.value) for k, row in enumerate(rows) if not row.free}
    values |= _logits(spec, n, rng)
    correlations = _joint_blocks(spec, n, rng, values)
    if correlations is None:
        return None
    for k in sorted(
        parameters - set(values),
        key=lambda k: (rows[k].role is Role.COVARIANCE, k in near.below and int(rows[k].rhs[1:])),
    ):
        prior = spec.priors[k]
        if rows[k].role is Role.VARIANCE:
            values[k] = _truncated(prior, 0, np.inf, n, rng) ** {"sd": 2, "var": 1}.get(
                prior.scale, -1
            )
        elif rows[k].role is Role.COVARIANCE:
            r = correlations[k] if k in correlations else _correlation(prior, n, rng)
            values[k] = r * np.prod(
                [np.sqrt(values[leader.get(j, j)]) for j in near.variances[k]], axis=0
            )
        elif k in near.below:
            values[k] = values[leader.get(near.below[k], near.below[k])] + np.exp(
                prior.distribution().rvs(n, rng)
            )
        else:
            values[k] = _truncated(prior, *rows[k].bounds, n, rng)
    return np.column_stack([values[k] for k in spec.relations.parameters])


def _logits(spec: Spec, n: int, rng: Generator) -> dict[int, Floats]:
    """A mixture's, as `model.log_prior.logit_terms` states them."""
    rows = spec.graph.logits
    if len(rows) < 2:
        return {}
    sd = np.array([spec.priors[k].arguments[1] for k in rows[1]]) / np.sqrt(2)
    own = rng.standard_normal((n, *rows.shape)) * sd
    own[..., 0] -= own[..., 1:] @ spec.graph.logit_center
    return dict(zip(rows.ravel().tolist(), (own - own[:, :1]).reshape(n, -1).T, strict=True))


def _truncated(prior: Prior, lower: float, upper: float, n: int, rng: Generator) -> Floats:
    distribution = prior.distribution()
    low, high = distribution.cdf([lower, upper])
    if low > 0.5:
        # Far out in the upper tail, the distribution function rounds to one.
        high, low = distribution.sf([lower, upper])
        return np.asarray(distribution.isf(rng.uniform(low, high, n)))
    return np.asarray(distribution.ppf(rng.uniform(low, high, n)))


def _correlation(prior: Prior, n: int, rng: Generator) -> Floats:
    return (
        2 * rng.beta(prior.arguments[0], prior.arguments[1], n) - 1
        if prior.family == "beta"
        else _truncated(prior, -1, 1, n, rng)
    )


def _joint_blocks(
    spec: Spec, n: int, rng: Generator, values: dict[int, Floats]
) -> dict[int, Floats] | None:
    """Draw inverse Wishart blocks into `values`, and return the correlations of LKJ blocks."""
    from scipy.stats import invwishart, wishart

    correlations: dict[int, Floats] = {}
    for _, nodes, cells in covariance_blocks(spec.graph):
        m, position = len(nodes), {node: i for i, node in enumerate(nodes)}
        own = {
            k: (position[a], position[b])
            for (a, b), k in cells.items()
            if a <= b and k in spec.priors
        }
        pairs = {k: cell for k, cell in own.items() if cell[0] != cell[1]}
        priors = {spec.priors[k] for k in pairs or own}
        prior = next(iter(priors)) if len(priors) == 1 and len(pairs) == m * (m - 1) // 2 else None
        if prior and prior.family == "inv_wishart":
            matrices = invwishart.rvs(
                prior.arguments[0], prior.arguments[1] * np.eye(m), n, rng
            ).reshape(n, m, m)
            values |= {k: matrices[:, i, j] for k, (i, j) in own.items()}
        elif prior and pairs and (prior.family == "lkj_corr" or prior == _UNIFORM_CORRELATION):
            # The correlations of a Wishart matrix with 2 eta + m - 1 degrees of freedom are LKJ(eta).
            matrices = wishart.rvs(2 * prior.arguments[0] + m - 1, np.eye(m), n, rng)
            correlations |= {
                k: matrices[:, i, j] / np.sqrt(matrices[:, i, i] * matrices[:, j, j])
                for k, (i, j) in pairs.items()
            }
        elif any(p.is_joint for p in priors):
            return None
    return correlations
