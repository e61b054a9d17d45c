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


def casewise_by_brute_force(spec, values, factors, n_points=161, reach=8.0):
    """Each row's log-likelihood from the joint normal of all nodes, on a dense whitened grid."""
    graph, data = spec.graph, spec.data
    means, covs = implied_moments(graph, values)
    axis = np.linspace(-reach, reach, n_points)
    grid = np.array(np.meshgrid(*[axis] * len(factors))).reshape(len(factors), -1 if factors else 1)
    log_weight = special.log_softmax(-0.5 * (grid**2).sum(axis=0))
    f, out = [graph.nodes.index(name) for name in factors], []
    cuts = {}
    for row, block, node, _ in sorted(graph.thresholds.tolist(), key=lambda cell: cell[3]):
        cuts.setdefault((block, node), [-np.inf]).append(values[row])
    for case, block in zip(data.cases.values, data.cases.group, strict=True):
        x = np.r_[1, case[data.columns(graph.covariates + graph.observed)]]
        z, y = np.split(x - graph.center[block, : len(x)], [graph.n_z])
        seen = np.flatnonzero(~np.isnan(y))
        items = [i for i in seen if graph.nodes[i] in data.categories]
        others = [i for i in seen if i not in items]
        mean, cov, total = means[block] @ z, covs[block], 0.0
        if others:
            total = stats.multivariate_normal.logpdf(
                y[others], mean[others], cov[np.ix_(others, others)]
            )
            slopes = np.linalg.solve(cov[np.ix_(others, others)], cov[others]).T
            mean, cov = (
                mean + slopes @ (y - np.r_[mean[: len(y)]])[others],
                cov - slopes @ cov[others],
            )
        slopes = np.linalg.solve(np.linalg.cholesky(cov[np.ix_(f, f)]), cov[f]).T
        log_p = log_weight.copy()
        for i in items:
            sd, ends = np.sqrt(cov[i, i] - slopes[i] @ slopes[i]), [*cuts[block, i], np.inf]
            low, high = ((ends[int(y[i]) + k] - mean[i] - slopes[i] @ grid) / sd for k in (0, 1))
            low, high = np.where(low > 0, [-high, -low], [low, high])
            log_p += np.log(np.maximum(special.ndtr(high) - special.ndtr(low), 1e-300))
        out.append(total + special.logsumexp(log_p))
    return np.array(out)
