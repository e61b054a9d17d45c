"""Rough starting values for the search for the mode."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.model.data import Data
from lavbridge.model.graph import Graph
from lavbridge.model.priors import Prior
from lavbridge.model.table import Role, Row
from lavbridge.model.units import Units


def starting_values(
    rows: Sequence[Row], graph: Graph, units: Units, data: Data, priors: Mapping[int, Prior]
) -> Floats:
    """A value for each row. An intercept's is its variable's mean; a threshold's is from that mean."""
    start = np.array([0.0 if row.free or row.role is Role.DEFINED else row.value for row in rows])
    factors = defaultdict(list)
    for k, row in enumerate(rows):
        if (
            row.is_cell
            and row.op == "=~"
            and (row.free or row.value != 0)
            and not _is_shrunk(row, priors.get(k), units)
        ):
            factors[row.block, row.lhs].append(k)
        elif row.free and row.role is Role.VARIANCE:
            start[k] = units.of(row) * (0.5 if row.level == 1 else 0.2)
        elif row.free and row.role is Role.THRESHOLD:
            counts = data.description.category_counts[row.lhs]
            counts = np.where(counts > 0, counts, 0.5)
            share = float(counts[: int(row.rhs[1:])].sum() / counts.sum())
            start[k] = 1.3 * units.of(row) * NormalDist().inv_cdf(share)
    correlation = data.description.correlation
    for loadings in factors.values():
        signs = _loading_signs([rows[k] for k in loadings], correlation, data)
        size = 0.7 if all(rows[k].free for k in loadings) else 1.0
        for k, sign in zip(loadings, signs, strict=True):
            if rows[k].free:
                start[k] = sign * size * units.of(rows[k])
    for k, row in enumerate(rows):
        from_mean = row.is_cell and row.op in ("~1", "|")
        if row.free and not math.isnan(row.value) and not from_mean:
            start[k] = row.value
    _set_means(start, rows, graph, units)
    return start


def _is_shrunk(row: Row, prior: Prior | None, units: Units) -> bool:
    """Whether a loading's prior holds it near zero, as for an approximate cross-loading."""
    around = prior.location_scale if prior else None
    return around is not None and math.hypot(*around) < 0.25 * units.of(row)


def _loading_signs(loadings: list[Row], correlation: Floats, data: Data) -> Floats:
    """The signs of the indicators' first principal component, turned to agree with the marker."""
    signs = np.ones(len(loadings))
    seen = [j for j, row in enumerate(loadings) if row.rhs in data.names]
    if seen:
        columns = data.columns(tuple(loadings[j].rhs for j in seen))
        signs[seen] = np.where(
            np.linalg.eigh(correlation[np.ix_(columns, columns)])[1][:, -1] < 0, -1, 1
        )
        marker = next((j for j in seen if not loadings[j].free), seen[0])
        signs[seen] *= signs[marker] * (-1 if loadings[marker].value < 0 else 1)
    return signs


def _set_means(start: Floats, rows: Sequence[Row], graph: Graph, units: Units) -> None:
    """Latent means that best match the observed means, once the free `nu` have done what they can."""
    n_z, p, n = graph.n_z, len(graph.observed), len(graph.nodes)
    for block in range(graph.n_blocks):
        cells, center = graph.intercepts[graph.intercepts[:, 1] == block], graph.center[block]
        free = (
            np.array([cell for cell in cells if cell[3] == 0 and rows[cell[0]].free])
            .reshape(-1, 4)
            .astype(int)
        )
        means = center[n_z:].copy()
        if (free[:, 2] >= p).any():
            paths, total, fixed = graph.paths[graph.paths[:, 1] == block], np.eye(n), np.zeros(n)
            total[paths[:, 2], paths[:, 3]] -= start[paths[:, 0]]
            total = np.linalg.pinv(total)
            np.add.at(
                fixed,
                cells[:, 2],
                start[cells[:, 0]] * np.where(cells[:, 3] == 0, 1, center[cells[:, 3]]),
            )
            size = np.array(
                [units.size[block % graph.n_levels + 1, name] for name in graph.nodes[:p]]
            )
            effort = np.array([units.of(rows[k]) for k in free[:, 0]]) * np.where(
                free[:, 2] < p, 1.0, 1e-3
            )
            design = total[:p, free[:, 2]] * effort / size[:, None]
            fixed[free[:, 2]] += (
                effort * np.linalg.lstsq(design, (means - total @ fixed)[:p] / size)[0]
            )
            means[p:] = (total @ fixed)[p:]
        start[free[:, 0]] = means[free[:, 2]]
