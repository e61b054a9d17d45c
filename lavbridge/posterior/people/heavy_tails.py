"""Which scores and predictions keep the tail of a t factor, and so may lack a mean or an SD."""

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.model.data import Cases
from lavbridge.posterior.draws import Posterior

_N_DRAWS, _NO_EFFECT = 200, 1e-12


def tail_df(posterior: Posterior, cases: Cases) -> Floats:
    """For each case and node, the fewest degrees of freedom of a t residual that its data leave free.

    A residual is held on one side by any answer that would have to change as it went that way.
    """
    spec, graph = posterior.spec, posterior.spec.graph
    found = np.full((len(cases.values), len(graph.nodes)), np.inf)
    values = cases.values[:, spec.data.columns(graph.observed)]
    n_categories = np.array([len(spec.data.categories.get(name, ())) for name in graph.observed])
    continuous = (n_categories == 0) & ~np.isnan(values)
    could_rise, could_fall = continuous | (values < n_categories - 1), continuous | (values > 0)
    effects, p = _total_effects(posterior), len(graph.observed)
    for name, df in spec.latent_df.items():
        own = effects[..., graph.nodes.index(name)]
        reached = (abs(own) > _NO_EFFECT).any(axis=0)[cases.group]
        rises, falls = ((sign * own > _NO_EFFECT).all(axis=0)[cases.group, :p] for sign in (1, -1))
        both = could_rise & could_fall & reached[:, :p]
        above = (both | could_rise & rises | could_fall & falls).any(axis=1)
        below = (both | could_fall & rises | could_rise & falls).any(axis=1)
        found = np.where(reached & ~(above & below)[:, None], np.minimum(found, df), found)
    return found


def _total_effects(posterior: Posterior) -> Floats:
    """(I - B)^-1, shaped (draw, block, to, from)."""
    graph, values = posterior.spec.graph, posterior.reported_draws(posterior.spaced(_N_DRAWS))
    row, block, to, source = graph.paths[:, :4].T
    paths = np.zeros((len(values), graph.n_blocks, len(graph.nodes), len(graph.nodes)))
    paths[:, block, to, source] = values[:, row]
    return np.linalg.inv(np.eye(len(graph.nodes)) - paths)
