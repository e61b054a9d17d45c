"""The data of `stan/augmented.stan`, whose parameters include the responses behind the items."""

import numpy as np

from lavbridge.backends.stan.model_data import Variables, slots_of_rows
from lavbridge.density.patterns import cases_of
from lavbridge.model.moments import sort_by_pattern
from lavbridge.model.spec import Spec


def augmented_data(spec: Spec) -> Variables:
    """The people, sorted by group and pattern of holes, with continuous variables before items."""
    cases, graph, n_z = cases_of(spec), spec.graph, spec.graph.n_z
    is_item = np.array([name in spec.data.categories for name in graph.observed])
    nodes, n_continuous = np.argsort(is_item, kind="stable"), int((~is_item).sum())
    columns = np.concatenate([np.arange(1, n_z), n_z + nodes])
    x = cases.values[:, spec.data.columns(graph.covariates + graph.observed)[columns - 1]]
    x = np.where(graph.present[:, columns][cases.group], x, np.nan)
    z, y = np.hsplit(x - graph.center[:, columns][cases.group], [n_z - 1])
    order, start = sort_by_pattern(~np.isnan(y), cases.group)
    z, y, group = np.nan_to_num(z[order]), y[order], cases.group[order]
    seen = ~np.isnan(y)
    patterns, answered = seen[start[:-1]], seen[:, n_continuous:]

    # An item's thresholds, with a zero at each end for the infinite ones
    row, block, node, k = graph.thresholds.T
    cuts = np.zeros((graph.n_blocks, len(nodes), k.max() + 3), dtype=np.int64)
    cuts[block, node, k + 1] = slots_of_rows(spec, row)
    person, item = np.nonzero(answered)
    code = y[person, n_continuous + item].astype(np.int64)
    ends = [cuts[group[person], nodes[n_continuous + item], code + side] for side in (0, 1)]
    values = y[:, :n_continuous][seen[:, :n_continuous]]
    return {
        "n_strata": len(patterns),
        "stratum_start": np.searchsorted(group[start[:-1]], np.arange(graph.n_blocks + 1)),
        "n_continuous": patterns[:, :n_continuous].sum(axis=1),
        "n_seen": patterns.sum(axis=1),
        "nodes": nodes[np.argsort(~patterns, axis=1, kind="stable")] + 1,
        "person_start": start,
        "z": np.column_stack([np.ones(len(z)), z]),
        "n_values": len(values),
        "y": values,
        "n_answers": len(code),
        "ends": np.column_stack(ends),
        "n_unseen": int(answered.sum() - answered.any(axis=1).sum()),
    }
