"""The moments that draws imply, and the data in the form that is compared with them."""

import numpy as np

from lavbridge.arrays import Bools, Floats
from lavbridge.density.patterns import cases_of
from lavbridge.density.values import as_rows, implied_moments, in_chunks
from lavbridge.model.spec import Spec
from lavbridge.posterior.families import family_of
from lavbridge.posterior.nodes import is_present


def observed_moments(spec: Spec, values: Floats) -> tuple[Floats, Floats]:
    """Centred mean coefficients (draw, block, p, z) and covariance (draw, block, p, p) given z."""
    p, means, covs = len(spec.graph.observed), [], []
    for chunk in in_chunks(spec.graph, values):
        mean, cov = implied_moments(spec.graph, chunk)
        means.append(mean[:, :, :p].copy())
        covs.append(cov[:, :, :p, :p].copy())
    return np.concatenate(means), np.concatenate(covs)


def group_centers(spec: Spec) -> Floats:
    """What the moments subtract from [1, covariates, observed] in each group."""
    graph = spec.graph
    center = graph.center[:, : graph.n_z + len(graph.observed)]
    return center.reshape(spec.data.n_groups, graph.n_levels, -1).sum(axis=1)


def centred_rows(spec: Spec) -> Floats:
    """Each row's [1, covariates, observed], centred. Holes are NaN and ordinal items are codes."""
    cases, graph = cases_of(spec), spec.graph
    values = cases.values[:, spec.data.columns(graph.covariates + graph.observed)]
    return np.column_stack([np.ones(len(values)), values]) - group_centers(spec)[cases.group]


def block_sizes(spec: Spec) -> Floats:
    """The number of independent units in each block: rows at level 1, clusters at level 2."""
    about = spec.data.description
    return about.n if about.n_clusters is None else np.ravel([about.n, about.n_clusters], "F")


def whitening(products: Floats) -> Floats:
    """A matrix W with W' products W = I, and as many columns as the products' rank."""
    scale = np.sqrt(np.diag(products))
    scale = np.where(scale > 0, scale, 1.0)
    values, vectors = np.linalg.eigh(products / np.outer(scale, scale))
    kept = values > 1e-10
    return vectors[:, kept] / np.sqrt(values[kept]) / scale[:, None]


def means_at_top(spec: Spec, means: Floats) -> Floats:
    """Means (..., block, node) summed over the levels, in the highest block that has each node."""
    present = is_present(spec)
    if spec.graph.n_levels == 1:
        return means * present
    total, moved = means[..., ::2, :] + means[..., 1::2, :], np.empty(means.shape)
    moved[..., ::2, :] = total * (present[::2] & ~present[1::2])
    moved[..., 1::2, :] = total * present[1::2]
    return moved


def seen_together(spec: Spec) -> Bools:
    """In each block, the pairs of observed nodes whose covariance the data say something about."""
    columns = spec.data.columns(spec.graph.observed)
    pairs = spec.data.description.n_observed[:, columns[:, None], columns] > 0
    pairs = np.repeat(pairs, spec.graph.n_levels, axis=0)
    if spec.graph.n_levels == 2:
        seen = np.diagonal(pairs[1::2], axis1=1, axis2=2).copy()
        pairs[1::2] = seen[:, :, None] & seen[:, None, :]
    present = is_present(spec)
    return pairs & present[:, :, None] & present[:, None, :]


def covariate_covariance(spec: Spec) -> Floats:
    """The fixed covariates' covariance matrix in each block."""
    position = {name: j for j, name in enumerate(spec.graph.covariates)}
    covariance = np.zeros((spec.graph.n_blocks, len(position), len(position)))
    for row in spec.rows:
        if row.exogenous and row.op == "~~":
            i, j = position[row.lhs], position[row.rhs]
            covariance[row.block, i, j] = covariance[row.block, j, i] = row.value
    return covariance


def with_covariates(spec: Spec, mean: Floats, cov: Floats) -> Floats:
    """The covariance (..., block, variable, variable) of the fixed covariates and then the nodes."""
    among_x = covariate_covariance(spec)
    cross = mean[..., 1:] @ among_x
    among_x = np.broadcast_to(among_x, (*cov.shape[:-2], *among_x.shape[1:]))
    return np.block([[among_x, cross.mT], [cross, cov + cross @ mean[..., 1:].mT]])


def total_variances(spec: Spec, values: Floats) -> Floats:
    """The variances of the covariates and then the nodes, shaped (..., block, variable)."""
    among_x, parts = covariate_covariance(spec), []
    for chunk in in_chunks(spec.graph, as_rows(family_of(spec).as_variances(values))):
        mean, cov = implied_moments(spec.graph, chunk)
        explained = (mean[..., 1:] @ among_x * mean[..., 1:]).sum(axis=3)
        own = np.tile(diagonals(among_x), (len(chunk), 1, 1))
        parts.append(np.concatenate([own, diagonals(cov) + explained], axis=2))
    return np.concatenate(parts).reshape(*values.shape[:-1], *parts[0].shape[1:])


def diagonals(matrices: Floats) -> Floats:
    """Of the last two axes."""
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def over_sds(cov: Floats, sd: Floats | None = None) -> Floats:
    """Covariance matrices divided by some SDs: by default their own, which gives correlations."""
    sd = np.sqrt(diagonals(cov)) if sd is None else sd
    return cov / (sd[..., :, None] * sd[..., None, :])
