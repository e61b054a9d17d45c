"""The observed nodes: which blocks have them, which are outcomes, and how items are answered."""

import numpy as np

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.density.links import marginal_probabilities
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role


def is_present(spec: Spec) -> Bools:
    """Which observed nodes each block has."""
    graph = spec.graph
    return graph.present[:, graph.n_z : graph.n_z + len(graph.observed)]


def modelled(spec: Spec, group: Ints) -> Bools:
    """Whether each row's group has each observed node, at either level."""
    present = is_present(spec)
    return np.asarray(present.reshape(spec.data.n_groups, -1, present.shape[1]).any(axis=1))[group]


def modelled_covariates(spec: Spec) -> tuple[str, ...]:
    """The observed nodes that are covariates at every level at which they occur."""
    variances = [row for row in spec.rows if row.role is Role.VARIANCE]
    explained = {row.lhs for row in variances if not row.modelled_covariate}
    named = {row.lhs for row in variances} - explained
    return tuple(name for name in spec.graph.observed if name in named)


def outcomes(spec: Spec) -> tuple[str, ...]:
    """The variables whose density the measures are about."""
    covariates = modelled_covariates(spec)
    return tuple(name for name in spec.graph.observed if name not in covariates)


def ordinal_nodes(spec: Spec) -> Bools:
    """Whether each observed node is an ordinal item."""
    return np.array([name in spec.data.categories for name in spec.graph.observed], dtype=bool)


def cuts_of(spec: Spec, values: Floats) -> Floats:
    """The thresholds between -inf and inf, shaped (..., group, observed, cut)."""
    row, block, item, k = spec.graph.thresholds.T
    cuts = np.full((*values.shape[:-1], *cuts_shape(spec)), np.inf)
    cuts[..., 0] = -np.inf
    cuts[..., block // spec.graph.n_levels, item, k + 1] = values[..., row]
    return cuts


def to_codes(spec: Spec, values: Floats, y: Floats, group: Ints) -> Floats:
    """Observed nodes (row, observed) with y* cut into codes from 0, at one draw's thresholds."""
    cuts, codes = cuts_of(spec, values), y.copy()
    for j in np.flatnonzero(ordinal_nodes(spec)):
        column = y[:, j].copy()
        codes[:, j] = sum(column > cut[group] for cut in cuts[:, j, 1:-1].T)
    return codes


def cuts_shape(spec: Spec) -> tuple[int, int, int]:
    """That of `cuts_of` at one draw."""
    most = max(map(len, spec.data.categories.values()), default=1)
    return spec.graph.n_blocks // spec.graph.n_levels, len(spec.graph.observed), most + 1


def residual_variances(spec: Spec, values: Floats) -> Floats:
    """Each item's, shaped (..., block, observed); 1 for a continuous node."""
    row, block, node = _variance_cells(spec).T
    variances = np.ones((*values.shape[:-1], spec.graph.n_blocks, len(spec.graph.observed)))
    variances[..., block, node] = values[..., row]
    return variances


def item_probabilities(
    spec: Spec, values: Floats, node: int, group: Ints, mean: Floats, variance: Floats
) -> Floats:
    """An array (case, category) at one draw, from a chain's normal moments of an item."""
    cuts = cuts_of(spec, values)[group, node, 1 : len(spec.data.categories[spec.graph.nodes[node]])]
    residual = 0.0 if spec.link == "probit" else residual_variances(spec, values)[group, node, None]
    return marginal_probabilities(spec.link, cuts - mean[:, None], variance[:, None], residual)


def normal_part(spec: Spec, values: Floats) -> Floats:
    """The values under which a logistic item's node is its linear predictor."""
    linear = values.copy()
    if spec.link != "probit":
        linear[..., _variance_cells(spec)[:, 0]] = 0.0
    return linear


def _variance_cells(spec: Spec) -> Ints:
    cells, items = spec.graph.covariances, np.flatnonzero(ordinal_nodes(spec))
    return cells[np.isin(cells[:, 2], items) & (cells[:, 2] == cells[:, 3]), :3]
