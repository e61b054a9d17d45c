"""The rows of an ordinal model on the scale that the user asked for, draw by draw."""

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.density.links import with_residual_variances
from lavbridge.density.values import as_rows, implied_moments, in_chunks, set_defined
from lavbridge.model.delta import delta_rescaling
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role


def on_reported_scale(spec: Spec, values: Floats) -> Floats:
    """Rows sampled on the theta scale, as lavaan would report them in either parameterization.

    A `~*~` row is 1 / sd(y* | covariates) on that scale. With two levels, it is each level's own.
    """
    graph, result = spec.graph, values.copy()
    scales = [k for k, row in enumerate(spec.rows) if row.role is Role.SCALE]
    if spec.layout.options.parameterization == "delta":
        rescaling = delta_rescaling(spec.rows, spec.relations, graph)
        result[..., scales] = 1.0
        result *= np.exp(np.log(_sds(spec, values, rescaling.items)) @ rescaling.powers.T)
    elif scales:
        items = [(spec.rows[k].block, graph.nodes.index(spec.rows[k].lhs)) for k in scales]
        with np.errstate(divide="ignore"):
            result[..., scales] = 1.0 / _sds(spec, values, np.array(items))
    set_defined(spec, result)
    return result


def _sds(spec: Spec, values: Floats, items: Ints) -> Floats:
    """The SDs of some (block, node) pairs, given the covariates."""
    (block, node), values = items.T, with_residual_variances(spec, values)
    variances = [
        implied_moments(spec.graph, chunk)[1][:, block, node, node]
        for chunk in in_chunks(spec.graph, as_rows(values))
    ]
    return np.sqrt(np.concatenate(variances)).reshape(*values.shape[:-1], len(items))
