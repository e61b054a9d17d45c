"""Simulation-based calibration: the truth's rank among posterior draws is uniform if they are right."""

from dataclasses import replace

import numpy as np
from scipy import stats

from lavbridge.backends.choose import sample_posterior, sample_prior
from lavbridge.backends.settings import checked_settings
from lavbridge.density.values import implied_moments, row_values
from lavbridge.model.frames import from_cases
from lavbridge.model.spec import assemble


def simulate(spec, values, rng):
    """The data's rows with new outcomes at the given table values. Covariates and holes stay."""
    graph, data, cases = spec.graph, spec.data, spec.data.cases
    mean, cov = implied_moments(graph, values)
    p, n_z, outcomes = len(graph.observed), graph.n_z, data.columns(graph.observed)
    z = np.column_stack(
        [np.ones(len(cases.group)), cases.values[:, data.columns(graph.covariates)]]
    )
    y = np.zeros((len(z), p))
    for block, center in enumerate(graph.center):
        group, level = divmod(block, graph.n_levels)
        unit = cases.cluster if level else np.arange(len(z))
        noise = rng.multivariate_normal(np.zeros(p), cov[block, :p, :p], unit.max() + 1)[unit]
        part = (z - center[:n_z]) @ mean[block, :p].T + center[n_z : n_z + p] + noise
        y[cases.group == group] += part[cases.group == group]
    codes = np.where(np.isin(graph.observed, list(data.categories)), 0.0, y)
    for row, block, node, _ in graph.thresholds:
        codes[:, node] += (cases.group == block // graph.n_levels) & (y[:, node] > values[row])
    simulated = cases.values.copy()
    simulated[:, outcomes] = np.where(np.isnan(simulated[:, outcomes]), np.nan, codes)
    return replace(cases, values=simulated)


def calibration_p_value(model, backend, replications=100, draws=120, seed=1):
    """The smallest p-value, times the number of tests, against uniform ranks of any parameter.

    It tests the ranks' mean and their spread, for each parameter and over all of them. The model
    needs markers, or bounds, in place of sign flips. Data with an empty category are drawn again,
    which conditions on the data alone and so keeps the ranks uniform.
    """
    spec, rng, scores = model.spec, np.random.default_rng(seed), []
    prior = sample_prior(spec, checked_settings(chains=1, draws=50 * replications, seed=seed))
    for truth in rng.permutation(prior.parameters[0]):
        cases, data = simulate(spec, row_values(spec, truth), rng), spec.data
        seen = {name: set(cases.values[:, data.names.index(name)]) for name in data.categories}
        if any(not seen[name] >= set(range(len(c))) for name, c in data.categories.items()):
            continue
        data = from_cases(cases, data.names, data.group_labels, data.categories)
        refit = assemble(spec.layout, data, spec.by_class, held=spec.named_priors())
        settings = checked_settings(backend, 1, draws, seed=seed + len(scores), cores=1)
        kept = sample_posterior(refit, settings).parameters[0, ::3]
        rank = (kept < truth).sum(axis=0) + rng.random(len(truth))
        scores.append(stats.norm.ppf(rank / (len(kept) + 1)))
        if len(scores) == replications:
            break
    assert len(scores) == replications
    z = np.array(scores)
    spread = stats.chi2(replications).cdf((z**2).sum(axis=0))
    overall = stats.ttest_1samp((z**2).mean(axis=1), 1.0).pvalue
    p_values = [
        *2 * stats.norm.sf(abs(z.mean(axis=0)) * replications**0.5),
        *2 * np.minimum(spread, 1 - spread),
        overall,
    ]
    return min(p_values) * len(p_values)
