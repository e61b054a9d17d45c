"""Independent draws from the prior, where it is a product of known distributions cut to a set."""

from collections import defaultdict

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.density.values import evaluate
from lavbridge.model.graph import covariance_blocks
from lavbridge.model.limits import find_neighbours
from lavbridge.model.priors import Prior
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role

_MIN_ACCEPTANCE = 0.005
_UNIFORM_CORRELATION = Prior("beta", (1.0, 1.0))


def draw_directly(spec: Spec, n: int, rng: Generator) -> Floats | None:
    """n draws of the parameters, or None if a sampler is needed."""
    kept: list[Floats] = []
    found, tried, size = 0, 0, max(n, 1000)
    while found < n:
        proposals = _propose(spec, size, rng)
        if proposals is None:
            return None
        kept.append(proposals[np.isfinite(evaluate(spec.program.prior, proposals)[1])])
        found, tried = found + len(kept[-1]), tried + size
        if found < _MIN_ACCEPTANCE * tried:
            return None
    return np.concatenate(kept)[:n]


def _propose(spec: Spec, n: int, rng: Generator) -> Floats | None:
    """Draws from the prior before it is cut by inequalities and positive definiteness."""
    rows, leader, near = spec.rows, spec.relations.leader, find_neighbours(spec.graph)
    parameters = set(spec.relations.parameters)
    derived = set(leader.values()) - parameters
    if any(k in spec.priors or rows[k].role is not Role.COEFFICIENT for k in derived):
        return None
    values: dict[int, Floats] = defaultdict(lambda: np.full(n, np.nan))
    values |= {k: np.full(n, row.value) for k, row in enumerate(rows) if not row.free}
    correlations = _joint_blocks(spec, n, rng, values)
    if correlations is None:
        return None
    for k in sorted(
        parameters - set(values),
        key=lambda k: (rows[k].role is Role.COVARIANCE, rows[k].op == "|" and int(rows[k].rhs[1:])),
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
