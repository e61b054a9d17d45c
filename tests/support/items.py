"""Simulated item responses, and their likelihood by a route that shares nothing with the kernels."""

import numpy as np
import pandas as pd
from scipy import special, stats

from lavbridge import dpriors
from lavbridge.density.values import implied_moments
from tests.support.examples import PISA_ITEMS

PISA_SYNTAX = "f1 =~ " + " + ".join(PISA_ITEMS)
PISA_OPTIONS = {
    "std_lv": True,
    "ordered": PISA_ITEMS,
    "priors": dpriors() | {"tau": "normal(0,.28)", "lambda": "normal(.4,.2)"},
}
# Merkle's posterior means for these items and priors.
PISA_TABLE = pd.Series(
    [.774, .812, .328, .660, .486, .718, .700, .139, .189, -.648, -.157, -.039, -.137, -.164],
    [*(f"f1=~{item}" for item in PISA_ITEMS), *(f"{item}|t1" for item in PISA_ITEMS)],
)  # fmt: skip


def responses(rng, scores, loadings, thresholds, prefix="y"):
    """Probit items coded from 0, for scores (person, factor) and loadings (item, factor)."""
    latent = scores @ np.transpose(loadings) + rng.standard_normal((len(scores), len(loadings)))
    return pd.DataFrame(
        {
            f"{prefix}{j + 1}": np.searchsorted(cuts, latent[:, j])
            for j, cuts in enumerate(thresholds)
        }
    )


def _log_chances(link, gaps, code):
    """For gaps (threshold, point), each threshold less the linear predictor."""
    if link == "gpcm":
        steps = np.vstack([0 * gaps[:1], -gaps.cumsum(axis=0)])
        return special.log_softmax(steps, axis=0)[code]
    low, high = np.vstack([gaps[:1] - np.inf, gaps, gaps[:1] + np.inf])[code : code + 2]
    low, high = np.where(low > 0, [-high, -low], [low, high])
    below = special.ndtr if link == "probit" else special.expit
    return np.log(np.maximum(below(high) - below(low), 1e-300))


def by_brute_force(spec, values, factors, n_points=61, reach=8.0):
    """For each row: the joint log density with each point of a dense whitened grid, all nodes'
    means (node, point) given that point, and their variances."""
    graph, data = spec.graph, spec.data
    means, covs = implied_moments(graph, values)
    axes = [np.linspace(-reach, reach, n_points)] * len(factors)
    grid = np.array(np.meshgrid(*axes)).reshape(len(factors), -1 if factors else 1)
    log_weight = special.log_softmax(-0.5 * (grid**2).sum(axis=0))
    f, cuts = [graph.nodes.index(name) for name in factors], {}
    for row, block, node, _ in sorted(graph.thresholds.tolist(), key=lambda cell: cell[3]):
        cuts.setdefault((block, node), []).append([values[row]])
    for case, block in zip(data.cases.values, data.cases.group, strict=True):
        x = np.r_[1, case[data.columns(graph.covariates + graph.observed)]]
        z, y = np.split(x - graph.center[block, : len(x)], [graph.n_z])
        seen = np.flatnonzero(~np.isnan(y))
        items = [i for i in seen if graph.nodes[i] in data.categories]
        others = [i for i in seen if i not in items]
        mean, cov, log_p = means[block] @ z, covs[block], log_weight.copy()
        if others:
            among = cov[np.ix_(others, others)]
            log_p += stats.multivariate_normal.logpdf(y[others], mean[others], among)
            slopes = np.linalg.solve(among, cov[others]).T
            mean, cov = mean + slopes @ (y[others] - mean[others]), cov - slopes @ cov[others]
        slopes = np.linalg.solve(np.linalg.cholesky(cov[np.ix_(f, f)]), cov[f]).T
        mean, variance = mean[:, None] + slopes @ grid, np.diag(cov) - (slopes**2).sum(axis=1)
        variance = np.maximum(variance, 0.0)
        for i in items:
            gaps = (cuts[block, i] - mean[i]) / np.sqrt(variance[i])
            log_p += _log_chances(spec.link, gaps, int(y[i]))
        yield log_p, mean, variance


def casewise_by_brute_force(spec, values, factors, **grid):
    """Each row's log-likelihood."""
    return np.array(
        [special.logsumexp(p) for p, _, _ in by_brute_force(spec, values, factors, **grid)]
    )
