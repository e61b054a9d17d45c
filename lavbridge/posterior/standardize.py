"""lavaan's `std.all` solution, draw by draw."""

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.values import implied_moments, in_chunks, set_defined
from lavbridge.model.limits import find_neighbours
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role
from lavbridge.posterior.families import family_of
from lavbridge.posterior.families.base import Trait


def covariate_covariance(spec: Spec) -> Floats:
    """The fixed covariates' covariance matrix in each block."""
    position = {name: j for j, name in enumerate(spec.graph.covariates)}
    covariance = np.zeros((spec.graph.n_blocks, len(position), len(position)))
    for row in spec.rows:
        if row.exogenous and row.op == "~~":
            i, j = position[row.lhs], position[row.rhs]
            covariance[row.block, i, j] = covariance[row.block, j, i] = row.value
    return covariance


def total_variances(spec: Spec, values: Floats) -> Floats:
    """The variances of the covariates and then the nodes, shaped (..., block, variable)."""
    among_x, parts, values = covariate_covariance(spec), [], family_of(spec).as_variances(values)
    for chunk in in_chunks(spec.graph, values.reshape(-1, values.shape[-1])):
        mean, cov = implied_moments(spec.graph, chunk)
        nodes = np.diagonal(cov, axis1=2, axis2=3) + (mean[..., 1:] @ among_x * mean[..., 1:]).sum(
            axis=3
        )
        own = np.broadcast_to(
            np.diagonal(among_x, axis1=1, axis2=2), (len(chunk), *among_x.shape[:2])
        )
        parts.append(np.concatenate([own, nodes], axis=2))
    return np.concatenate(parts).reshape(*values.shape[:-1], *parts[0].shape[1:])


def standardize(spec: Spec, values: Floats) -> Floats:
    """Each row with all variables at unit variance. A covariance becomes a (residual) correlation."""
    family = family_of(spec)
    family.require(Trait.PATHS, "A standardized solution", "Leave out standardized=True.")
    position = {name: j for j, name in enumerate(spec.graph.covariates + spec.graph.nodes)}
    sd, near = np.sqrt(np.maximum(total_variances(spec, values), 0.0)), find_neighbours(spec.graph)
    sd[sd == 0] = 1.0
    variances = family.as_variances(values)
    result = variances.copy()
    for k, row in enumerate(spec.rows):
        if row.role in (Role.DEFINED, Role.AUXILIARY):
            continue
        target = sd[..., row.block, position[row.target]]
        if row.role is Role.SCALE:
            result[..., k] = 1.0
        elif k in near.variances:
            result[..., k] /= np.sqrt(variances[..., list(near.variances[k])].prod(axis=-1))
        elif row.op in ("~1", "|"):
            result[..., k] /= target
        else:
            source = sd[..., row.block, position[row.source]]
            result[..., k] *= 1 / (target * source) if row.op == "~~" else source / target
    set_defined(spec, result)
    return result
