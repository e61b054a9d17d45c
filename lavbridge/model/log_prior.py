"""Writes the log prior density of the parameters."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce

import numpy as np

from lavbridge.model.constraints import Resolver
from lavbridge.model.factor import Factor
from lavbridge.model.graph import Graph
from lavbridge.model.limits import Neighbours, sd_product
from lavbridge.model.priors import Prior
from lavbridge.model.signs import Flips, linked_flips, orientations
from lavbridge.model.table import Role, Row
from lavbridge.model.tape import Value

type Term = Callable[[float], Value]  # a row's log prior, given the sign to put on its value


def row_terms(
    rows: Sequence[Row], priors: Mapping[int, Prior], near: Neighbours, resolver: Resolver
) -> dict[int, Term]:
    """The term of each leader that has a prior and can vary."""
    return {
        k: partial(_term, k, rows[k], prior, near, resolver)
        for k, prior in priors.items()
        if resolver.row(k).terms
    }


def _term(
    k: int, row: Row, prior: Prior, near: Neighbours, resolver: Resolver, sign: float
) -> Value:
    value = resolver.row(k) * sign
    if prior.family == "inv_wishart":
        return 0 * value
    if row.role is Role.VARIANCE:
        if prior.scale == "var":
            return prior.log_density(value)
        if prior.scale == "sd":
            return prior.log_density(value.sqrt()) - 0.5 * value.log() - math.log(2)
        return prior.log_density(1 / value) - 2 * value.log()
    if row.role is Role.COVARIANCE:
        jacobian = -0.5 * resolver.writer.sum([resolver.row(j).log() for j in near.variances[k]])
        correlation = value / sd_product(resolver, near.variances[k])
        if prior.family == "beta":
            return prior.log_density((correlation + 1) / 2) - math.log(2) + jacobian
        return prior.log_density(correlation) + jacobian
    if k in near.below:
        log_gap = (value - resolver.row(near.below[k])).log()
        return prior.log_density(log_gap) - log_gap
    return prior.log_density(value)


def block_term(factor: Factor, priors: Mapping[int, Prior], resolver: Resolver) -> Value:
    """An LKJ or inverse Wishart term. A block that only repeats tied cells has none."""
    writer, m = resolver.writer, len(factor.nodes)
    joint = [priors[k] for k in factor.rows.values() if k in priors and priors[k].is_joint]
    if not joint:
        return writer.value(0.0)
    log_determinant = writer.sum([factor.residual(i, i).log() for i in range(m)])
    if joint[0].family == "lkj_corr":
        eta = joint[0].arguments[0]
        log_variances = writer.sum([factor.cell(i, i).log() for i in range(m)])
        return (eta - 1) * (log_determinant - log_variances) - _log_lkj_constant(eta, m)
    df, s = joint[0].arguments
    inverse: dict[tuple[int, int], Value] = {}
    for i in range(m):
        inverse[i, i] = writer.value(1.0)
        for j in range(i):
            inverse[i, j] = -writer.sum([factor.ratio(i, k) * inverse[k, j] for k in range(j, i)])
    trace = writer.sum([cell.square() / factor.residual(i, i) for (i, _), cell in inverse.items()])
    constant = df * m / 2 * math.log(s / 2) - _log_multivariate_gamma(df / 2, m)
    return constant - (df + m + 1) / 2 * log_determinant - s / 2 * trace


def logit_terms(graph: Graph, priors: Mapping[int, Prior], resolver: Resolver) -> Value:
    """The prior of a mixture's logits, under which every two classes' log odds have the stated one.

    Each class has an independent logit with half that variance, and the table holds differences
    from the first. Intercepts are taken at the covariates' means.
    """
    writer, k, terms = resolver.writer, len(graph.logits), []
    for j, rows in enumerate(graph.logits[1:].T.tolist() if k > 1 else ()):
        variance = priors[rows[0]].arguments[1] ** 2 / 2
        logits = [resolver.row(row) for row in rows]
        if j == 0:
            logits = [x + covariates_part(graph, c, resolver) for c, x in enumerate(logits, 1)]
        squares = writer.sum([x.square() for x in logits]) - writer.sum(logits).square() / k
        constant = (k - 1) * math.log(2 * math.pi * variance) + math.log(k)
        terms.append(-0.5 * (squares / variance + constant))
    return writer.sum(terms)


def covariates_part(graph: Graph, c: int, resolver: Resolver) -> Value:
    """What the covariates, at their means, add to the logit of class c."""
    slopes = zip(graph.logits[c, 1:].tolist(), graph.logit_center.tolist(), strict=True)
    return resolver.writer.sum([resolver.row(row) * mean for row, mean in slopes])


def _log_multivariate_gamma(a: float, m: int) -> float:
    return m * (m - 1) / 4 * math.log(math.pi) + sum(math.lgamma(a - j / 2) for j in range(m))


def _log_lkj_constant(eta: float, m: int) -> float:
    """The integral of |R|^(eta - 1) over m-by-m correlation matrices."""
    a = eta + (m - 1) / 2
    return _log_multivariate_gamma(a, m) - m * math.lgamma(a)


def is_symmetric(row: Row, prior: Prior) -> bool:
    """Whether a row's prior is the same for a value and its negative."""
    if prior.location_scale is not None:
        return prior.location_scale[0] == 0
    if prior.family == "beta" and row.role is Role.COVARIANCE:
        return prior.arguments[0] == prior.arguments[1]
    return prior.is_joint or prior.support[0] == -prior.support[1]


def folded(
    terms: Mapping[int, Term], asymmetric: list[int], flips: Flips, resolver: Resolver
) -> Value:
    """The log of the prior's mean over all orientations.

    The likelihood is the same in each, so under this prior one orientation carries the mass of its
    mirror images too, and no sampler has to jump between them.
    """
    writer = resolver.writer
    affected = [k for k in asymmetric if (flips.signs[:, k] < 0).any()]
    parts = [term(1.0) for k, term in terms.items() if k not in affected]
    for members in linked_flips(flips, affected):
        mine = [k for k in affected if (flips.signs[members, k] < 0).any()]
        if not mine:
            continue
        patterns, which = np.unique(
            orientations(flips, members)[:, mine], axis=1, return_inverse=True
        )
        sums = {
            (j, sign): writer.sum(
                [terms[k](sign) for k, at in zip(mine, which, strict=True) if at == j]
            ).stored()
            for j in range(patterns.shape[1])
            for sign in (1.0, -1.0)
        }
        each = [
            writer.sum([sums[j, sign] for j, sign in enumerate(signs)])
            for signs in patterns.tolist()
        ]
        parts.append(reduce(Value.log_add_exp, each) - math.log(len(each)))
    return writer.sum(parts)
