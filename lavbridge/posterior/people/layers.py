"""Lays out cases for `kernels.conditioning`: the rows and, in a two-level model, their clusters."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats, Ints
from lavbridge.errors import DataError
from lavbridge.kernels.conditioning import Rows
from lavbridge.model.data import Cases
from lavbridge.model.moments import sort_by_pattern
from lavbridge.model.spec import Spec
from lavbridge.posterior.cases import first_rows
from lavbridge.posterior.nodes import cuts_shape, ordinal_nodes


@dataclass(frozen=True)
class Layer:
    """The units of one level."""

    rows: Rows
    block: Ints  # (unit,): in the graph
    members: Mapping[int, Ints | slice]  # the units of each block that occurs
    z: Floats  # (unit, 1 + covariate), centred

    def mean(self, coefficients: Floats) -> Floats:
        """Each unit's nodes given its covariates alone, from coefficients (block, node, z)."""
        mean = np.empty((len(self.z), coefficients.shape[1]))
        for block, units in self.members.items():
            mean[units] = self.z[units] @ coefficients[block].T
        return mean


def lay_out(spec: Spec, cases: Cases, n_nodes: int) -> list[Layer]:
    """A layer for each level, which keeps track of the first `n_nodes` nodes."""
    graph = spec.graph
    values = cases.values[:, spec.data.columns(graph.covariates + graph.observed)]
    block = cases.group * graph.n_levels
    within = graph.present[block, 1 : 1 + values.shape[1]]
    layers = [_layer(spec, np.where(within, values, np.nan), block, n_nodes)]
    if cases.cluster is not None:
        between = _by_cluster(spec, cases, np.where(within, np.nan, values))
        layers.append(_layer(spec, between, block[first_rows(cases)] + 1, n_nodes, apart=True))
    return layers


def _by_cluster(spec: Spec, cases: Cases, values: Floats) -> Floats:
    clusters = pd.DataFrame(values).groupby(cases.cluster)
    lowest, highest = clusters.min().to_numpy(), clusters.max().to_numpy()
    for cluster, j in np.argwhere(highest - lowest > 1e-8 * np.abs(highest)):
        assert cases.cluster_labels is not None
        raise DataError(
            f"{(spec.graph.covariates + spec.graph.observed)[j]!r} is in the model at level 2 only, "
            f"but varies within cluster {cases.cluster_labels.tolist()[cluster]!r}."
        )
    return np.asarray(highest)


def _layer(spec: Spec, values: Floats, block: Ints, n_nodes: int, apart: bool = False) -> Layer:
    """With `apart`, each unit has a covariance matrix of its own."""
    graph, n, p = spec.graph, len(values), len(spec.graph.observed)
    z = np.nan_to_num(np.column_stack([np.ones(n), values[:, : graph.n_z - 1]]))
    z -= graph.center[block, : graph.n_z]
    y, ordinal = values[:, graph.n_z - 1 :], ordinal_nodes(spec)
    seen = np.zeros((n, n_nodes), dtype=bool)
    seen[:, :p] = ~np.isnan(y) & graph.present[block, graph.n_z : graph.n_z + p]
    y = np.where(seen[:, :p], y, 0.0)
    cell = (block // graph.n_levels)[:, None] * p + np.arange(p)
    interval = cell * cuts_shape(spec)[2] + (y * ordinal).astype(np.int64)
    blocks = np.unique(block).tolist()
    members = {b: np.flatnonzero(block == b) if len(blocks) > 1 else slice(n) for b in blocks}
    order, start = (np.arange(n), np.arange(n + 1)) if apart else sort_by_pattern(seen, block)
    first, usual = order[start[:-1]], np.zeros((graph.n_blocks, n_nodes), dtype=bool)
    for b, units in members.items():
        usual[b] = seen[units].mean(axis=0) > 0.5
    rows = Rows(
        order=order,
        start=start,
        block=first if apart else block[first],
        seen=seen[first],
        usual=seen if apart else usual,
        y=np.array(y * ~ordinal, order="C"),
        ordinal=ordinal,
        interval=np.array(interval, order="C"),
    )
    return Layer(rows, block, members, z)
