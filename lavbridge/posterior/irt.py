"""Discriminations and difficulties, draw by draw.

With a the discrimination and b the difficulty of threshold k, P(y >= k | f) = F(a (f - b)).
In the partial credit model that is the probability of category k against k - 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.arrays import Bools, Floats
from lavbridge.density.values import as_rows, implied_moments, in_chunks
from lavbridge.errors import ModelError, listing, warn
from lavbridge.model.graph import connected
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role
from lavbridge.posterior.draws import Posterior, varies
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.markers import has_long_tails
from lavbridge.posterior.moments import total_variances
from lavbridge.posterior.tables import diagnosed

# The logistic curve with 1.702 times the slope is within 0.01 of the normal one everywhere.
_METRICS = {"probit": 1.0, "logistic": 1.702}


@dataclass(frozen=True)
class _Item:
    """An item in one group, by the table rows of its equation."""

    name: str
    block: int
    loadings: dict[int, int]  # by the factor's node
    thresholds: list[int]
    intercept: list[int]
    variance: int


def irt(
    posterior: Posterior, metric: str | None, standardized: bool, prob: float, interval: str
) -> pd.DataFrame:
    """A row for each item's discrimination on each factor, and for each threshold's difficulty."""
    posterior.family.require(Trait.PATHS, "irt()", "Use parameters().")
    spec, values = posterior.spec, posterior.oriented if standardized else posterior.reported()
    own = "probit" if spec.link == "probit" else "logistic"
    metric = own if metric is None else metric
    if not isinstance(metric, str) or metric not in _METRICS:
        raise ModelError(f'metric must be "probit" or "logistic", not {metric!r}.')
    if spec.graph.n_levels > 1:
        raise ModelError("irt() is not defined for two levels. Use parameters() instead.")
    items = list(_items(spec))
    if not items:
        raise ModelError("irt() needs ordinal items that load on a factor. Name them in ordered=.")
    shape = (*values.shape[:2], spec.graph.n_blocks, len(spec.graph.nodes))
    mean, sd = np.zeros(shape), np.ones(shape)
    if standardized:
        units = posterior.stack(
            lambda part: np.stack(_factor_units(part.spec, part.oriented, items), axis=-1)
        )
        mean, sd = np.moveaxis(units, -1, 0)
    about, draws, ratios = [], [], list[bool]()
    for item in items:
        nodes, loadings = list(item.loadings), values[..., list(item.loadings.values())]
        slopes = loadings * sd[..., item.block, nodes]
        factors = [spec.graph.nodes[j] for j in nodes]
        origin = (loadings * mean[..., item.block, nodes]).sum(-1)
        origin += values[..., item.intercept].sum(-1)
        slope = slopes[..., 0] if len(nodes) == 1 else np.linalg.norm(slopes, axis=-1)
        draws.append(
            _METRICS[metric] / _METRICS[own] * slopes / np.sqrt(values[..., [item.variance]])
        )
        draws.append((values[..., item.thresholds] - origin[..., None]) / slope[..., None])
        ratios += _without_means(posterior, item, as_rows(draws[-1]), standardized).tolist()
        about += [_label(posterior, item, factor, "discrimination", "") for factor in factors]
        about += [
            _label(posterior, item, " + ".join(factors), "difficulty", spec.rows[k].rhs)
            for k in item.thresholds
        ]
    table = diagnosed(posterior, np.concatenate(draws, axis=-1), prob, interval)
    found = pd.DataFrame(about).assign(**table)
    if any(ratios):
        found.loc[ratios, ["mean", "sd"]] = np.nan
        warn(
            f"Some rows of {listing(found.loc[ratios, 'item'].unique())} have no mean or SD, as they "
            "are ratios whose divisor, a loading, may be near zero. Report their medians and intervals."
        )
    return found


def _without_means(
    posterior: Posterior, item: _Item, difficulties: Floats, standardized: bool
) -> Bools:
    """For the item's discriminations, which may be in a weak marker's unit, and its difficulties."""
    rows = list(item.loadings.values())
    loadings = posterior.oriented[..., rows]
    straddles = len(rows) == 1 and loadings.min() < 0 < loadings.max()
    long_tails = has_long_tails(difficulties) & varies(difficulties)
    marked = np.zeros(len(rows), bool) if standardized else posterior.is_ratio[rows]
    return np.concatenate([marked, long_tails | straddles])


def _label(
    posterior: Posterior, item: _Item, factor: str, parameter: str, threshold: str
) -> dict[str, Any]:
    return {
        "item": item.name,
        "factor": factor,
        "parameter": parameter,
        "threshold": threshold,
        "group": item.block + 1,
        "group_label": posterior.family.groups[1][item.block],
    }


def _items(spec: Spec) -> Iterator[_Item]:
    """The ordinal items that have a factor and a residual."""
    graph = spec.graph
    variances = {(r.block, r.lhs): k for k, r in enumerate(spec.rows) if r.role is Role.VARIANCE}
    for block, node in np.unique(graph.thresholds[:, 1:3], axis=0).tolist():
        paths, thresholds, intercepts = (
            sorted(cells[(cells[:, 1] == block) & (cells[:, 2] == node)][:, [3, 0]].tolist())
            for cells in (graph.paths, graph.thresholds, graph.intercepts)
        )
        name, loadings = graph.nodes[node], {j: k for j, k in paths if j >= len(graph.observed)}
        variance = spec.rows[variances[block, name]]
        if loadings and (variance.free or variance.value > 0):
            intercept = [k for j, k in intercepts if j == 0]
            yield _Item(
                name, block, loadings, [k for _, k in thresholds], intercept, variances[block, name]
            )


def _factor_units(spec: Spec, values: Floats, items: list[_Item]) -> tuple[Floats, Floats]:
    """Each factor's mean and SD, shaped (chain, draw, block, node), in its reference group.

    That is the first group of those that measure it on one scale, by a tied loading or by the
    same fixed ones throughout. A lone marker sets a unit in each group, and links none.
    """
    graph = spec.graph
    chunks = in_chunks(graph, as_rows(values))
    sd = np.sqrt(total_variances(spec, values)[..., len(graph.covariates) :])
    mean = np.concatenate([implied_moments(graph, c)[0][..., 0] for c in chunks]).reshape(sd.shape)
    for node in {node for item in items for node in item.loadings}:
        cells = [
            c
            for c in graph.paths[graph.paths[:, 3] == node, :3].tolist()
            if c[2] < len(graph.observed)
        ]
        with_free = {block for k, block, _ in cells if spec.rows[k].free}
        sharing: dict[tuple[Any, ...], list[int]] = {}
        for k, block, to in cells:
            row = spec.rows[k]
            if row.free or block not in with_free:
                key = (to, row.free, spec.relations.leader.get(k, row.value))
                sharing.setdefault(key, []).append(block)
        for linked in connected(range(graph.n_blocks), sharing.values()):
            mean[..., linked, node] = mean[..., linked[:1], node]
            sd[..., linked, node] = sd[..., linked[:1], node]
    return mean, sd
