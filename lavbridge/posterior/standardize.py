"""lavaan's `std.all` solution, draw by draw."""

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.values import set_defined
from lavbridge.model.limits import find_neighbours
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role
from lavbridge.posterior.families import family_of
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.moments import total_variances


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
