"""Ordinal models of any shape, with the continuous responses y* as part of the sampler's state."""

from typing import Any

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.density.dependence import Dependence
from lavbridge.density.patterns import cases_of, pattern_likelihood
from lavbridge.density.target import new_target
from lavbridge.kernels.anchored import Anchored, AnchoredWork
from lavbridge.kernels.holes import Holes, new_holes
from lavbridge.kernels.patterns import Patterns
from lavbridge.kernels.ragged import ragged
from lavbridge.kernels.responses import ResponsesAndThresholds
from lavbridge.kernels.sequential import KNOWN, MISSING, Sequential, new_sequential
from lavbridge.kernels.target import Target
from lavbridge.model.spec import Spec

# An item is lopsided if one category holds more than this share of its responses.
LOPSIDED = 0.9


def single_level_parts(spec: Spec) -> tuple[Target, Holes]:
    """The target given the places of the y*, and its rows as a completion takes them."""
    rows = pattern_likelihood(spec, casewise=True)
    target = new_target(spec, _with_quantiles(anchored_likelihood(spec, rows, rows.case)))
    own = target.likelihood.work.rows
    patterns = own.data if isinstance(own, Sequential) else own
    return target, new_holes(patterns, np.zeros(len(rows.count), dtype=np.int64))


def _with_quantiles(data: Anchored) -> Anchored:
    """The same posterior, with the y* of lopsided items held as `kernels.sequential` holds them."""
    counts = data.counts.sum(axis=0)
    share = counts.max(axis=1) / counts.sum(axis=1)
    held = np.flatnonzero(share > LOPSIDED)
    if not len(held):
        return data
    rows: Patterns = data.work.rows
    p, nodes = rows.y.shape[1], data.items[held]
    rank = np.zeros(p)
    rank[nodes] = share[held]
    order = np.argsort(rank, kind="stable")
    missing = np.zeros((len(rows.count), p), dtype=bool)
    missing[np.repeat(np.arange(len(missing)), np.diff(rows.missing_start)), rows.missing] = True
    code = np.where(np.repeat(missing, np.diff(rows.row_start), axis=0), MISSING, KNOWN)
    code[:, nodes] = data.category[:, held]
    cuts = np.full((len(data.counts), p, counts.shape[1] + 1), -1)
    for item, size in zip(held, data.n_categories[held], strict=True):
        cuts[:, data.items[item], 1:size] = data.threshold_rows[:, item, : size - 1]
    sequential = new_sequential(
        rows, order, code.T[order].astype(np.int16, order="C"), cuts[:, order].copy()
    )
    return data._replace(
        n_placed=data.counts * (share <= LOPSIDED)[:, None],
        work=data.work._replace(rows=sequential),
        cost=data.cost - rows.cost + sequential.cost,
    )


def anchored_likelihood(spec: Spec, rows: Any, case: Ints) -> Anchored:
    """Wrap a normal likelihood whose row r is the data's row case[r]. Each y* starts mid-category."""
    graph, cases, n_groups = spec.graph, cases_of(spec), spec.data.n_groups
    names = tuple(name for name in graph.observed if name in spec.data.categories)
    items = np.array([graph.observed.index(name) for name in names])
    sizes = np.array([len(spec.data.categories[name]) for name in names])
    group = cases.group[case]
    codes = np.nan_to_num(cases.values[np.ix_(case, spec.data.columns(names))], nan=-1)
    category = np.where(
        graph.present[group * graph.n_levels][:, graph.n_z + items], codes, -1
    ).astype(np.int16, order="C")
    counts = np.zeros((n_groups, len(items), sizes.max()))
    r, item = np.nonzero(category >= 0)
    np.add.at(counts, (group[r], item, category[r, item]), 1.0)
    threshold_rows = np.zeros(counts.shape, dtype=np.int64)
    row, block, node, k = graph.thresholds.T
    threshold_rows[block // graph.n_levels, np.searchsorted(items, node), k] = row
    work = AnchoredWork(
        rows,
        np.full(category.shape, 0.5),
        np.zeros((*counts.shape, 2)),
        np.zeros((*counts.shape, 2)),
    )
    group_start = np.searchsorted(group, np.arange(n_groups + 1))
    return Anchored(
        items,
        sizes,
        category,
        counts,
        counts,
        threshold_rows,
        group_start,
        graph.n_levels,
        work,
        rows.cost + 0.005 * category.size,
    )


def with_thresholds(spec: Spec, data: Anchored, sd: Floats) -> ResponsesAndThresholds:
    """Steps for the parameters that are linear in thresholds and in nothing else."""
    dependence, (_, n_items, n_categories) = Dependence(spec), data.counts.shape
    place = {
        row: (block // data.n_levels * n_items + int(np.searchsorted(data.items, node)), k)
        for row, block, node, k in spec.graph.thresholds.tolist()
    }
    parameters, moved, rates = dependence.linear_within(place), [], []
    for parameter in parameters:
        speeds: dict[int, Floats] = {}
        for row in dependence.rows_of[parameter]:
            speeds.setdefault(place[row][0], np.zeros(n_categories))[place[row][1]] = (
                dependence.weights[row][parameter]
            )
        moved.append(sorted(speeds))
        for key in moved[-1]:
            middle = np.arange(n_categories) < data.n_categories[key % n_items] - 1
            below = speeds[key][np.maximum(np.arange(n_categories) - 1, 0)]
            rates.append(np.column_stack([below, middle * (speeds[key] - below)]))
    return ResponsesAndThresholds(
        data,
        np.array(parameters, dtype=np.int64),
        ragged(moved),
        np.array(rates).reshape(-1, n_categories, 2),
        dependence.slices(sd),
    )
