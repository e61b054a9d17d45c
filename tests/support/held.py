"""Rows with every kind of cell, and their likelihood under t factors by dense grids."""

import numpy as np
from scipy import special, stats

from lavbridge.density.values import implied_moments
from tests.support.items import by_brute_force, responses


def mixed_data(n=40):
    """Items y1 to y5, a continuous c, a covariate x and groups g. Some cells are missing."""
    rng = np.random.default_rng(7)
    scores = rng.standard_normal((n, 1))
    frame = responses(
        rng, scores, np.ones((5, 1)), [[0], [-0.5, 0.5], [-0.7, 0, 0.7], [0.3], [-0.3, 0.6]]
    )
    frame[["c", "x"]] = scores + rng.standard_normal((n, 2))
    frame[["y2", "y3", "c"]] = frame[["y2", "y3", "c"]].mask(rng.random((n, 3)) < 0.25)
    return frame.assign(g=rng.choice(["a", "b"], n))


def given_weights(spec, values, weights):
    """The table's values of the normal model that some weights, by name, leave."""
    scale = [
        (weights.get(row.lhs, 1.0) * weights.get(row.rhs, 1.0)) ** -0.5 if row.op == "~~" else 1.0
        for row in spec.rows
    ]
    return values * scale


def over_weights(spec, values, log_weights):
    """The log probability and the table's values at each point of a grid of log weights."""
    df, step = np.array(list(spec.latent_df.values())), log_weights[1] - log_weights[0]
    grid = np.exp(np.reshape(np.meshgrid(*[log_weights] * len(df)), (len(df), -1)).T)
    log_p = (stats.gamma.logpdf(grid, df / 2, scale=2 / df) + np.log(grid * step)).sum(axis=1)
    named = (dict(zip(spec.latent_df, point, strict=True)) for point in grid)
    return log_p, np.array([given_weights(spec, values, weights) for weights in named])


def summarized(log_p, mean, variance):
    """The log of a mixture's mass, and its nodes' means and SDs. Arrays end in the component."""
    shares = special.softmax(log_p)
    center = mean @ shares
    spread = ((mean - center[:, None]) ** 2 + variance) @ shares
    return special.logsumexp(log_p), center, np.sqrt(np.maximum(spread, 0.0))


def continuous_rows(spec, values):
    """`summarized` for each row of a model without items."""
    log_prior, tables = over_weights(spec, values, np.arange(-12, 3, 0.4))
    graph, cases, (means, covs) = spec.graph, spec.data.cases, implied_moments(spec.graph, tables)
    for case, block in zip(cases.values, cases.group, strict=True):
        x = np.r_[1, case[spec.data.columns(graph.covariates + graph.observed)]]
        z, y = np.split(x - graph.center[block, : len(x)], [graph.n_z])
        seen, mean, cov = np.flatnonzero(~np.isnan(y)), means[0, block] @ z, covs[:, block]
        among, gap = cov[:, seen][:, :, seen], y[seen] - mean[seen]
        precision = np.linalg.inv(among)
        deviance = np.linalg.slogdet(2 * np.pi * among)[1] + precision @ gap @ gap
        slopes = cov[:, :, seen] @ precision
        variance = np.einsum("pii->pi", cov) - (slopes * cov[:, :, seen]).sum(axis=2)
        center = graph.center[block, graph.n_z :]
        yield summarized(log_prior - deviance / 2, (center + mean + slopes @ gap).T, variance.T)


def item_rows(spec, values, factors, **grid):
    """`summarized` for each row of a model with items on the named factors."""
    log_prior, tables = np.zeros(1), [values]
    if spec.latent_df:
        log_prior, tables = over_weights(spec, values, np.arange(-5, 2.1, 0.5))
    for parts in zip(*(by_brute_force(spec, t, factors, **grid) for t in tables), strict=True):
        log_p, mean, variance = zip(*parts, strict=True)
        variance = np.repeat(np.transpose(variance), len(log_p[0]), axis=1)
        yield summarized(np.ravel(log_p + log_prior[:, None]), np.hstack(mean), variance)


def assert_rows_agree(fit, rows, names):
    """A fit at one set of values has these rows' log-likelihoods, and their scores."""
    log_p, mean, sd = map(np.array, zip(*rows, strict=True))
    np.testing.assert_allclose(fit.log_likelihood().iloc[0], log_p, atol=0.03)
    nodes, scores = [fit._posterior.spec.graph.nodes.index(name) for name in names], fit.scores()
    mean, sd = mean[:, nodes], sd[:, nodes]
    assert abs((scores[names] - mean) / sd).max(axis=None) < 0.1
    np.testing.assert_allclose(scores[[f"{name}_sd" for name in names]], sd, rtol=0.1)
    draws = fit.score_draws()
    z = (np.stack([draws[name].T for name in names], axis=2) - mean) / sd
    assert abs(z.mean(axis=0)).max() < 4.5 / len(z) ** 0.5
    assert abs(z.var() - 1) < 4 * (z**2).std() / z[..., 0].size ** 0.5
