"""Decides whether ordinal data suit `kernels.quadrature`, and lays them out for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.quadrature import Answers
from lavbridge.kernels.quadrature_factors import Conditions
from lavbridge.kernels.quadrature_items import (
    ABOVE_ALL,
    BELOW_ALL,
    FIRST_CUT,
    LINKS,
    NO_RESPONSE,
    Items,
)
from lavbridge.model.data import Cases
from lavbridge.model.spec import Spec

# A bundle of items with more distinct answers than this no longer fits in the processor's cache.
_LARGEST_BUNDLE = 300
# Probabilities are multiplied as they are, and a float ends near exp(-708).
_LOWEST_LOG_PROBABILITY = -550.0


@dataclass(frozen=True)
class ItemModel:
    """Items that are independent given their factors. Arrays of table rows hold -1 for none."""

    items: Ints  # their nodes
    factors: Ints  # their nodes
    rows: Ints  # (block, item, column): each factor's loading, at least two, and the residual variance
    thresholds: Ints  # (block, item, threshold)
    direct: Ints  # (block, item, column): the intercept and slopes on [1, covariates, observed]
    columns: Floats  # (case, column): those columns' values; ordinal codes from 0, NaN if missing
    group: Ints  # (case,)
    link: str


def item_model(
    spec: Spec, cases: Cases | None = None, *, for_grid: bool = True
) -> ItemModel | None:
    """None unless the items are independent given their factors, and cause nothing.

    `for_grid` adds the quadrature's limits: two factors at most, and no test too long for a float.
    """
    graph, data, cases = spec.graph, spec.data, cases or spec.data.cases
    is_item = np.array([name in data.categories for name in graph.nodes])
    if graph.n_levels > 1 or cases is None or is_item.sum() != len(data.categories):
        return None
    items, n_z, n_observed = np.flatnonzero(is_item), graph.n_z, len(graph.observed)
    columns = np.ones((len(cases.values), n_z + n_observed))
    columns[:, 1:] = cases.values[:, data.columns(graph.covariates + graph.observed)]
    columns[~graph.present[:, : n_z + n_observed][cases.group]] = np.nan
    paths, variances = graph.paths, graph.covariances[is_item[graph.covariances[:, 2:]].any(axis=1)]
    parents = np.unique(paths[is_item[paths[:, 2]], 3])
    factors = parents[parents >= n_observed]
    if (
        is_item[paths[:, 3]].any()
        or (variances[:, 2] != variances[:, 3]).any()
        or (for_grid and len(factors) > 2)
    ):
        return None

    def table(cells: Ints, width: int) -> Ints:
        cells, out = cells[is_item[cells[:, 2]]], np.full((graph.n_blocks, len(items), width), -1)
        out[cells[:, 1], np.searchsorted(items, cells[:, 2]), cells[:, 3]] = cells[:, 0]
        return out

    into = table(
        np.vstack([graph.intercepts, paths + np.array([0, 0, 0, n_z])]), graph.present.shape[1]
    )
    rows = np.full((graph.n_blocks, len(items), max(len(factors), 2) + 1), -1)
    rows[..., : len(factors)] = into[..., n_z + factors]
    rows[..., -1:] = table(variances * np.array([1, 1, 1, 0]), 1)
    direct = into[..., : n_z + n_observed]
    unseen_cause = (np.isnan(columns) & (direct >= 0).any(axis=1)[cases.group]).any()
    if unseen_cause or ((rows[..., -1] < 0) & graph.present[:, n_z + items]).any():
        return None
    if for_grid and _lowest_log_probability(columns[:, n_z + items]) < _LOWEST_LOG_PROBABILITY:
        return None
    thresholds = table(graph.thresholds, graph.thresholds[:, 3].max(initial=0) + 1)
    return ItemModel(items, factors, rows, thresholds, direct, columns, cases.group, spec.link)


def lay_out(spec: Spec, model: ItemModel) -> tuple[Conditions, Items, Answers]:
    """Reduce the cases to distinct conditions, response patterns and rows of tables."""
    conditions, condition = _conditions(spec, model)
    codes = np.nan_to_num(model.columns[:, spec.graph.n_z + model.items], nan=-1).astype(np.int16)
    causes = np.nan_to_num(model.columns[:, (model.direct >= 0).any(axis=(0, 1))])
    # People with like totals use the same stretch of each table, which then stays in the cache.
    pattern, first = distinct([condition, codes.sum(axis=1), *causes.T, *codes.T])
    bounds = np.searchsorted(model.group[first], np.arange(spec.graph.n_blocks + 1))
    width = 1 + int((model.direct >= 0).sum(axis=2).max())
    sheets = [
        _sheet(model, block, k, codes[first[a:b]], model.columns[first[a:b]], width)
        for block, (a, b) in enumerate(pairwise(bounds))
        for k in range(3)
    ]
    n_columns = np.array([len(sheet.columns) for sheet in sheets]).reshape(-1, 3)
    rows = np.zeros((len(first), n_columns.sum(axis=1).max()), dtype=np.int32)
    for block, (a, b) in enumerate(pairwise(bounds)):
        for k, column in enumerate(c for s in sheets[3 * block : 3 * block + 3] for c in s.columns):
            rows[a:b, k] = column
    items = Items(
        model.rows,
        _offsets([len(sheet.cut_item) for sheet in sheets]),
        np.concatenate([sheet.cut_item for sheet in sheets]),
        np.concatenate([sheet.cut_rows for sheet in sheets]),
        np.concatenate([sheet.cut_weights for sheet in sheets]),
        _offsets([len(sheet.pairs) for sheet in sheets]),
        np.array([sheet.n_responses for sheet in sheets]),
        np.concatenate([sheet.pairs for sheet in sheets]),
        LINKS.index(model.link),
        np.concatenate([sheet.cut_step for sheet in sheets]),
        _curvatures(model),
    )
    answers = Answers(
        _offsets(np.bincount(condition[first])),
        np.bincount(pattern).astype(float),
        rows,
        np.array([_offsets(n) for n in n_columns]),
        int((codes >= 0).sum(axis=1).max()),
        pattern,
    )
    return conditions, items, answers


def _curvatures(model: ItemModel) -> Floats:
    """A partial credit item's is the largest variance that its codes can have."""
    n = (model.thresholds >= 0).sum(axis=2).max(axis=0)
    by_link = {"probit": np.ones(len(n)), "logit": np.minimum(n, 2) / 4, "gpcm": n**2 / 4}
    return np.asarray(by_link[model.link], dtype=float)


def _lowest_log_probability(codes: Floats) -> float:
    """The least likely person's, were the items independent."""
    total = np.zeros(len(codes))
    for item in codes.T:
        seen = ~np.isnan(item)
        answers = item[seen].astype(np.int64)
        total[seen] += np.log(np.bincount(answers)[answers] / len(answers))
    return float(total.min())


def distinct(keys: Sequence[Floats | Ints]) -> tuple[Ints, Ints]:
    """Number the distinct combinations of some keys in sorted order, and give a case of each."""
    order = np.lexsort(keys[::-1])
    new = np.concatenate([[True], np.any([np.diff(key[order]) != 0 for key in keys], axis=0)])
    number = np.empty(len(order), dtype=np.int64)
    number[order] = np.cumsum(new) - 1
    return number, order[new]


def _offsets(lengths: Sequence[int] | Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def _conditions(spec: Spec, model: ItemModel) -> tuple[Conditions, Ints]:
    """The conditions, and each case's."""
    graph, group, d = spec.graph, model.group, len(model.factors)
    continuous = np.setdiff1d(np.arange(len(graph.observed)), model.items)
    wanted = np.concatenate([np.arange(graph.n_z), graph.n_z + continuous])
    z, y = np.hsplit(model.columns[:, wanted] - graph.center[:, wanted][group], [graph.n_z])
    matters = np.isin(
        np.arange(graph.n_z), graph.intercepts[~np.isin(graph.intercepts[:, 2], model.items), 3]
    )
    missing, z, y = np.isnan(y), np.nan_to_num(z) * matters, np.nan_to_num(y)
    z[:, 0] = 1.0
    stratum, example = distinct([group, *missing.T.astype(np.int8)])
    condition, first = distinct([stratum, *z.T, *y.T])
    seen_first = np.argsort(missing[example], axis=1, stable=True)
    n_seen = (~missing[example]).sum(axis=1)
    nodes = np.zeros((len(example), len(continuous) + 2), dtype=np.int64)
    nodes[:, :-2] = continuous[seen_first]
    np.put_along_axis(nodes, n_seen[:, None] + np.arange(d), model.factors[None], axis=1)
    conditions = Conditions(
        model.factors,
        np.searchsorted(group[example], np.arange(graph.n_blocks + 1)),
        _offsets(np.bincount(stratum[first])),
        n_seen,
        nodes,
        np.ascontiguousarray(z[first]),
        np.ascontiguousarray(np.take_along_axis(y[first], seen_first[stratum[first]], axis=1)),
        np.bincount(condition).astype(float),
    )
    return conditions, condition


@dataclass(frozen=True)
class _Sheet:
    """One sheet's share of `Items`, and its columns of `Answers.rows`."""

    cut_item: Ints
    cut_step: Ints
    cut_rows: Ints
    cut_weights: Floats
    n_responses: int
    pairs: Ints
    columns: list[Ints]


def _sheet(
    model: ItemModel, block: int, k: int, codes: Ints, columns: Floats, width: int
) -> _Sheet:
    """A block's k-th sheet, from its patterns' codes and columns. Items without a factor join the first."""
    loads = model.rows[block, :, :2] >= 0
    members = np.flatnonzero((loads[:, 1] * (1 + loads[:, 0]) == k) & (codes >= 0).any(axis=0))
    cut_item = [np.zeros(0, int)]
    cut_step = [np.zeros(0, int)]
    cut_rows = [np.zeros((0, width), int)]
    cut_weights: list[Floats] = [np.zeros((0, width))]
    pairs, answers, n_cuts, n_responses = [np.zeros((0, 2), int)], [], 0, 0
    for item in members.tolist():
        seen = codes[:, item] >= 0
        steps, rows, weights, between, response = _cuts(
            model, block, item, codes[seen, item], columns[seen], width
        )
        cut_item.append(np.full(len(rows), item))
        cut_step.append(steps)
        cut_rows.append(rows)
        cut_weights.append(weights)
        pairs.append(np.where(between < 0, [BELOW_ALL, ABOVE_ALL], FIRST_CUT + n_cuts + between))
        answers.append(np.full(len(codes), -1))
        answers[-1][seen] = n_responses + response
        n_cuts, n_responses = n_cuts + len(rows), n_responses + len(between)
    own = [np.where(answer < 0, NO_RESPONSE, FIRST_CUT + n_cuts + answer) for answer in answers]
    products, bundles = _bundle(own, FIRST_CUT + n_cuts + n_responses)
    return _Sheet(
        np.concatenate(cut_item),
        np.concatenate(cut_step),
        np.concatenate(cut_rows),
        np.concatenate(cut_weights),
        n_responses,
        np.concatenate(pairs + products),
        bundles,
    )


def _cuts(
    model: ItemModel, block: int, item: int, codes: Ints, columns: Floats, width: int
) -> tuple[Ints, Ints, Floats, Ints, Ints]:
    """An item's cuts as steps, rows and weights, each response's two cuts or -1, and each pattern's response."""
    thresholds, direct = model.thresholds[block, item], model.direct[block, item]
    n, causes = int((thresholds >= 0).sum()) + 1, columns[:, direct >= 0]
    setting, example = distinct([np.zeros(len(codes)), *causes.T])
    responses, response = np.unique(setting * n + codes, return_inverse=True)
    sides = responses[:, None] + np.array([-1, 0])
    finite = sides % n != n - 1
    every = np.flatnonzero(np.arange(len(example) * n) % n != n - 1)
    cuts = every if model.link == "gpcm" else np.unique(sides[finite])
    rows = np.repeat(thresholds[cuts % n, None], width, axis=1)
    weights = np.zeros(rows.shape)
    rows[:, 1 : 1 + causes.shape[1]] = direct[direct >= 0]
    weights[:, 0], weights[:, 1 : 1 + causes.shape[1]] = 1.0, -causes[example[cuts // n]]
    return cuts % n, rows, weights, np.where(finite, np.searchsorted(cuts, sides), -1), response


def _bundle(items: list[Ints], n_rows: int) -> tuple[list[Ints], list[Ints]]:
    """Multiply items together while few distinct products result. Returns those, and each bundle's rows."""
    products, bundles = [], items[:1]
    for rows in items[1:]:
        joined, product = np.unique(bundles[-1] * n_rows + rows, return_inverse=True)
        if len(joined) > min(len(rows) / 3, _LARGEST_BUNDLE):
            bundles.append(rows)
            continue
        products.append(np.column_stack(np.divmod(joined, n_rows)))
        bundles[-1], n_rows = n_rows + product, n_rows + len(joined)
    return products, bundles
