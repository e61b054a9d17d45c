"""Fits whose draws are chosen values, and rows simulated from those without the product's help."""

from dataclasses import replace

import numpy as np

import lavbridge as lb
from lavbridge.backends.sampler import Sample
from lavbridge.diagnostics import Diagnostics
from lavbridge.model.table import Role
from lavbridge.posterior.draws import Posterior


def _plain_value(row, rng):
    if row.role is Role.THRESHOLD:
        return 0.9 * int(row.rhs[1:]) - 1.4 + rng.uniform(-0.2, 0.2)
    ranges = {Role.VARIANCE: (0.6, 1.0), Role.COVARIANCE: (0.15, 0.25)}
    return rng.uniform(*ranges.get(row.role, (0.7, 1.3) if row.op == "=~" else (0.2, 0.5)))


def fit_at(model, *chosen, repeats=1, seed=1):
    """One chain that cycles through dicts of values by name. Other parameters get plain values."""
    spec, rng = model.spec, np.random.default_rng(0)
    plain = {spec.rows[k].name: _plain_value(spec.rows[k], rng) for k in spec.relations.parameters}
    assert all(set(values) <= set(plain) for values in chosen)
    parameters = np.array([list((plain | values).values()) for values in chosen or [{}]])
    diagnostics = Diagnostics(*np.full((3, len(spec.rows)), np.nan))
    sample = Sample(np.tile(parameters, (1, repeats, 1)), {}, diagnostics, "nuts", seed, 0)
    return lb.Fit(Posterior(spec, sample))


def reseeded(fit, seed):
    """The same draws under another seed."""
    posterior = fit._posterior
    return lb.Fit(Posterior(posterior.spec, replace(posterior.sample, seed=seed)))


def _draw_block(rows, n, given, rng):
    names = list(dict.fromkeys(row.lhs for row, _ in rows if row.role is Role.VARIANCE))
    at, k = {name: j for j, name in enumerate(names)}, len(names)
    paths, covariance, intercepts = np.zeros((k, k)), np.zeros((k, k)), np.zeros(k)
    for row, value in rows:
        if row.op == "~1":
            intercepts[at[row.lhs]] = value
        elif row.op == "~~":
            covariance[at[row.lhs], at[row.rhs]] = covariance[at[row.rhs], at[row.lhs]] = value
        elif row.op in ("=~", "~"):
            paths[at[row.target], at[row.source]] = value
    shocks = rng.multivariate_normal(intercepts, covariance, n)
    for name in set(given) & set(names):
        shocks[:, at[name]] = given[name]
    return dict(zip(names, np.linalg.solve(np.eye(k) - paths, shocks.T), strict=True))


def truth(fit, n, rng, cluster_size=1, **given):
    """Responses, and each level's true variables, from the first draw of a single-group fit."""
    spec = fit._posterior.spec
    rows = list(zip(spec.rows, fit._posterior.values[0, 0], strict=True))
    levels = [
        _draw_block([pair for pair in rows if pair[0].block == block], size, given, rng)
        for block, size in enumerate([n, n // cluster_size][: spec.graph.n_levels])
    ]
    responses = {}
    for name in spec.data.names:
        parts = [np.repeat(at[name], n // len(at[name])) for at in levels if name in at]
        responses[name] = np.sum(parts, axis=0)
        if name in spec.data.categories:
            cuts = [value for row, value in rows if row.op == "|" and row.lhs == name]
            categories = np.array(spec.data.categories[name])
            responses[name] = categories[np.searchsorted(cuts, responses[name])]
    return responses, levels
