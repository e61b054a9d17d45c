"""Each observed variable's equation, evaluated at the drawn scores."""

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.backends.workers import single_threaded_blas
from lavbridge.errors import ModelError
from lavbridge.model.data import Cases
from lavbridge.model.graph import Graph
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.chained import Chained
from lavbridge.posterior.nodes import modelled
from lavbridge.posterior.people.unseen import node_draws


@single_threaded_blas()
def fitted_responses(posterior: Posterior, cases: Cases, noise: bool) -> Floats:
    """Values (case, variable, draw), given the scores of that draw and any observed predictors.

    Variables that only predict keep their values. `noise` adds new residuals. An ordinal item
    appears as its continuous response.
    """
    spec, graph, values = posterior.spec, posterior.spec.graph, posterior.reported_draws()
    family, instead = posterior.family, "Use predict() or simulate()."
    if not isinstance(family, Chained):
        raise family.refusal("A fitted response", "a row has no one equation", instead)
    if noise and spec.link != "probit":
        raise family.refusal("A predicted y*", "its residual is not normal", instead)
    if graph.n_levels > 1:
        raise ModelError("Fitted responses are not available for two-level models.")
    p, rng = len(graph.observed), posterior.generator("fitted responses")
    only_predicts = set(graph.paths[:, 3]) - set(graph.paths[:, 2]) - set(graph.thresholds[:, 2])
    outcomes = [j for j in range(p) if j not in only_predicts]
    covariates = cases.values[:, spec.data.columns(graph.covariates)]
    z = np.column_stack([np.ones(len(covariates)), covariates])
    result = np.repeat(cases.values[None], len(values), axis=0)
    columns = spec.data.columns(graph.observed)
    for out, draw, (nodes,) in zip(
        result, values, node_draws(posterior, values, cases), strict=True
    ):
        slopes, roots = _equations(graph, draw, outcomes)
        predictors, fitted = np.hstack([z, nodes]), nodes[:, :p].copy()
        for group in range(graph.n_blocks):
            members = np.flatnonzero(cases.group == group)
            means = predictors[members] @ slopes[group].T
            if noise:
                means += rng.standard_normal(means.shape) @ roots[group].T
            fitted[np.ix_(members, outcomes)] = means
        out[:, columns] = np.where(modelled(spec, cases.group), fitted, np.nan)
    return result.transpose(1, 2, 0)


def _equations(graph: Graph, values: Floats, outcomes: list[int]) -> tuple[Floats, Floats]:
    """By group: the outcomes' coefficients on [1, x, nodes], and a root of their residual covariance."""
    n = len(graph.nodes)
    slopes, cov = np.zeros((graph.n_blocks, n, graph.n_z + n)), np.zeros((graph.n_blocks, n, n))
    for cells, offset in ((graph.intercepts, 0), (graph.paths, graph.n_z)):
        row, block, i, j = cells.T
        np.add.at(slopes, (block, i, offset + j), values[row])
    row, block, i, j = graph.covariances.T
    cov[block, i, j] = cov[block, j, i] = values[row]
    variances, axes = np.linalg.eigh(cov[:, outcomes][:, :, outcomes])
    return slopes[:, outcomes], axes * np.sqrt(np.maximum(variances, 0.0))[:, None]
