"""The distribution of the items' factors, given covariates and continuous variables.

A *stratum* is a block with one pattern of missing continuous cells. A *condition* is one value of
the covariates and continuous variables in it. With o the observed ones, e their residuals and
B = Sigma_fo inv(Sigma_oo), the factors f are normal with

    mean = mu_f + B e,    covariance = Sigma_ff - B Sigma_of.
"""

import math
from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.jit import kernel
from lavbridge.kernels.linalg import add_scaled, dot, invert_positive
from lavbridge.kernels.patterns import LOG_2_PI
from lavbridge.kernels.structure import Implied


class Conditions(NamedTuple):
    """Sorted by block and stratum, with p continuous variables."""

    factors: Ints  # at most two nodes
    stratum_start: Ints  # (block + 1,): offsets into strata
    start: Ints  # (stratum + 1,): offsets into conditions
    n_seen: Ints  # (stratum,)
    nodes: Ints  # (stratum, p + 2): the observed continuous nodes, then the factors
    z: Floats  # (condition, z), centred
    y: Floats  # (condition, p), centred, in the order of `nodes`
    people: Floats  # (condition,)


class FactorWork(NamedTuple):
    """An axis without a factor has mean 0 and variance 1."""

    mean: Floats  # (condition, 2)
    cov: Floats  # (stratum, 2, 2)
    d_mean: Floats
    d_cov: Floats  # symmetric
    log_density: Floats  # (condition,): of the continuous variables
    weighted: Floats  # (condition, p): inv(Sigma_oo) e
    contrast: Floats  # (stratum, 2, p + 2): [-B, I], which takes `nodes` to the factors' residuals
    precision: Floats  # (p, p)
    residual: Floats  # (p,)


def new_factor_work(conditions: Conditions) -> FactorWork:
    """Allocate the work arrays."""
    (n, p), strata = conditions.y.shape, len(conditions.n_seen)
    moments = [(n, 2), (strata, 2, 2)]
    shapes = [*moments, *moments, (n,), (n, p), (strata, 2, p + 2), (p, p), (p,)]
    work = FactorWork(*(np.zeros(shape) for shape in shapes))
    work.cov[:] = np.eye(2)
    return work


@kernel
def _regress(data: Conditions, work: FactorWork, cov: Floats, s: int) -> float:
    """Set a stratum's precision, contrast and covariance. Returns log |Sigma_oo|."""
    nodes, p, d, contrast = data.nodes[s], data.n_seen[s], data.factors.size, work.contrast[s]
    for i in range(p):
        for j in range(i + 1):
            work.precision[i, j] = cov[nodes[i], nodes[j]]
    log_determinant = invert_positive(work.precision, p)
    for a in range(d):
        contrast[a, p + a] = 1.0
        for i in range(p):
            contrast[a, i] = 0.0
            for j in range(p):
                contrast[a, i] -= work.precision[i, j] * cov[nodes[p + a], nodes[j]]
        for b in range(d):
            work.cov[s, a, b] = 0.0
            for i in range(p + d):
                work.cov[s, a, b] += contrast[a, i] * cov[nodes[p + b], nodes[i]]
    return log_determinant


@kernel
def condition_factors(
    data: Conditions, work: FactorWork, implied: Implied, block: int, derive: bool
) -> None:
    """Set a block's `mean`, `cov` and `log_density`, and add the last one's derivatives."""
    mean, d_cov, e, n_z = implied.mean[block], implied.d_cov[block], work.residual, data.z.shape[1]
    for s in range(data.stratum_start[block], data.stratum_start[block + 1]):
        nodes, p = data.nodes[s], data.n_seen[s]
        constant = _regress(data, work, implied.cov[block], s) + p * LOG_2_PI
        for c in range(data.start[s], data.start[s + 1]):
            z, w = data.z[c], work.weighted[c]
            for i in range(p):
                e[i] = data.y[c, i] - dot(mean[nodes[i]], z, n_z)
            for i in range(p):
                w[i] = dot(work.precision[i], e, p)
            for a in range(data.factors.size):
                work.mean[c, a] = dot(mean[nodes[p + a]], z, n_z) - dot(work.contrast[s, a], e, p)
            work.log_density[c] = -0.5 * (constant + dot(e, w, p))
            for i in range(p if derive else 0):
                add_scaled(data.people[c] * w[i], z, implied.d_mean[block, nodes[i]], n_z)
                for j in range(p):
                    excess = w[i] * w[j] - work.precision[i, j]
                    d_cov[nodes[i], nodes[j]] += 0.5 * data.people[c] * excess


@kernel
def pull_back_factors(data: Conditions, work: FactorWork, implied: Implied, block: int) -> None:
    """With A the contrast: d mu += A' d_mean z' and d Sigma += A' d_cov A + sym(A' d_mean w')."""
    d_cov, d = implied.d_cov[block], data.factors.size
    for s in range(data.stratum_start[block], data.stratum_start[block + 1]):
        nodes, p, contrast = data.nodes[s], data.n_seen[s], work.contrast[s]
        for i in range(p + d):
            for c in range(data.start[s], data.start[s + 1]):
                slope = contrast[0, i] * work.d_mean[c, 0] + contrast[1, i] * work.d_mean[c, 1]
                add_scaled(slope, data.z[c], implied.d_mean[block, nodes[i]], data.z.shape[1])
                for j in range(p):
                    d_cov[nodes[i], nodes[j]] += 0.5 * slope * work.weighted[c, j]
                    d_cov[nodes[j], nodes[i]] += 0.5 * slope * work.weighted[c, j]
            for a in range(d):
                slope = contrast[0, i] * work.d_cov[s, 0, a] + contrast[1, i] * work.d_cov[s, 1, a]
                for j in range(p + d):
                    d_cov[nodes[i], nodes[j]] += slope * contrast[a, j]


@kernel
def lay_normal(out: Floats, first: int, last: int, center: float, variance: float) -> None:
    """out[j] = N(j; center, variance), by a recurrence outwards from the peak."""
    peak = min(max(int(center + 0.5), first), last - 1)
    x, precision = peak - center, 1.0 / variance
    top = math.sqrt(precision / (2.0 * math.pi)) * math.exp(-0.5 * precision * x * x)
    decay, ratio = math.exp(-precision), math.exp(-precision * (x + 0.5))
    value, back = top, decay / ratio
    for j in range(peak, last):
        out[j] = value
        value *= ratio
        ratio *= decay
    for j in range(peak - 1, first - 1, -1):
        top *= back
        back *= decay
        out[j] = top
