"""Lays out rows for `kernels.held`."""

import math

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.density.quadrature_layout import ItemModel
from lavbridge.kernels.held.batches import BATCH, new_batches
from lavbridge.kernels.held.continuous import Strata, new_continuous
from lavbridge.kernels.held.items import Answers, new_answer_work
from lavbridge.kernels.held.likelihood import Held, HeldWork, Steps
from lavbridge.kernels.held.weights import Weights, new_weight_work
from lavbridge.kernels.lanes import WIDTH
from lavbridge.kernels.quadrature_items import LINKS
from lavbridge.kernels.ragged import ragged
from lavbridge.model.graph import covariance_blocks
from lavbridge.model.links import ITEM_UNITS
from lavbridge.model.moments import sort_by_pattern
from lavbridge.model.spec import Spec

# The rough microseconds of one answer, and under "gpcm" of each of its categories
_ANSWER_COST = {"probit": 0.04, "logit": 0.012, "gpcm": 0.008}


def coupled_nodes(spec: Spec) -> Ints:
    """The nodes that have a weight, then the others whose residuals covary with theirs."""
    weighted = [spec.graph.nodes.index(name) for name in spec.latent_df]
    linked = [nodes for _, nodes, _ in covariance_blocks(spec.graph) if set(nodes) & set(weighted)]
    others = {node for nodes in linked for node in nodes} - set(weighted)
    return np.array([*weighted, *sorted(others)], dtype=np.int64)


def held_likelihood(spec: Spec, model: ItemModel) -> Held:
    """With all states at zero, and rough sites."""
    strata, case = _strata(spec, model)
    weights, answers = _weights(spec, strata.coupled), _answers(spec, model, case)
    n, j, k, graph = len(case), len(strata.coupled), len(strata.factors), spec.graph
    d = len(weights.df) + k
    stratum, given = new_continuous(len(graph.observed) - len(model.items), len(graph.nodes), j, k)
    work = HeldWork(
        state=np.zeros((d, n)),
        density=np.zeros(n),
        scores=np.zeros((k, n)),
        before=np.zeros((d + 1, n)),
        noise=np.zeros((d + 1, n)),
        own=new_batches(1, d, 1)[0],
        sums=np.zeros((2, BATCH)),
        d_total=np.zeros((graph.n_blocks, len(graph.nodes), j)),
        stratum=stratum,
        given=given,
        weights=new_weight_work(j, k),
        answers=new_answer_work(answers, k),
    )
    return Held(strata, weights, answers, case, work, _cost(strata, answers))


def steps_for(held: Held) -> Steps:
    """For each weight, and for all scores at once: a walk that reaches the tails, then a fresh proposal."""
    n_weights, k = len(held.weights.df), len(held.strata.factors)
    parts = [(a, a + 1) for a in range(n_weights)] + [(n_weights, n_weights + k)] * (k > 0)
    sizes = [
        size
        for first, last in parts
        for size in ((1.0, 1.8 / (last - first) ** 0.5), (0.0, 1 + 0.1 / (last - first) ** 0.5))
    ]
    ranges = np.array(parts, dtype=np.int64).reshape(-1, 2)
    return Steps(np.repeat(ranges, 2, axis=0), np.array(sizes).reshape(-1, 2))


def _strata(spec: Spec, model: ItemModel) -> tuple[Strata, Ints]:
    """The strata, and each sorted row's place in the data."""
    graph, width = spec.graph, model.columns.shape[1]
    seen = ~np.isnan(model.columns[:, graph.n_z :])
    seen[:, model.items] = False
    case, start = sort_by_pattern(seen, model.group)
    centred = np.nan_to_num(model.columns - graph.center[model.group, :width])
    strata = Strata(
        np.array(centred[case].T, order="C"),
        model.group[case[start[:-1]]].astype(np.int64),
        start,
        ragged(np.flatnonzero(row).tolist() for row in seen[case[start[:-1]]]),
        coupled_nodes(spec),
        model.factors,
        np.array(~graph.present[:, graph.n_z + model.factors], order="C"),
    )
    return strata, case


def _weights(spec: Spec, coupled: Ints) -> Weights:
    graph, df = spec.graph, np.array(list(spec.latent_df.values()), dtype=float)
    rows = np.full((graph.n_blocks, len(graph.nodes), len(graph.nodes)), -1)
    row, block, i, j = graph.covariances.T
    rows[block, i, j] = rows[block, j, i] = row
    constant = sum((half - 0.5) * math.log(half) - math.lgamma(half) for half in df / 2)
    return Weights(df, float(constant), np.array(rows[:, coupled][:, :, coupled], order="C"))


def _answers(spec: Spec, model: ItemModel, case: Ints) -> Answers:
    graph = spec.graph
    sizes = np.array([len(spec.data.categories[graph.nodes[i]]) for i in model.items], np.int64)
    answered = model.columns[case][:, graph.n_z + model.items].T
    answered = np.pad(answered, [(0, 0), (0, WIDTH)], constant_values=np.nan)
    codes = np.where(np.isnan(answered), sizes[:, None], answered).astype(np.int16, order="C")
    side = 1.0 * (answered == sizes[:, None] - 1) - (answered == 0)
    unit = ITEM_UNITS[spec.link]
    sites: Floats = np.array([0.8 * side / unit, 0.6 * ~np.isnan(answered) / unit**2], order="C")
    return Answers(
        link=LINKS.index(spec.link),
        nodes=model.items,
        sizes=sizes,
        codes=codes,
        rows=np.array(model.rows, order="C"),
        thresholds=np.array(model.thresholds, order="C"),
        direct=np.array(model.direct, order="C"),
        center=np.array(graph.center[:, : model.columns.shape[1]], order="C"),
        sites=sites,
        softness=np.zeros(model.rows.shape[:2]),
    )


def _cost(strata: Strata, answers: Answers) -> float:
    """The rough microseconds of a gradient."""
    link, seen = LINKS[answers.link], np.diff(strata.seen.start)
    j, k = len(strata.coupled), len(strata.factors)
    items = _ANSWER_COST[link] * (answers.sizes.sum() if link == "gpcm" else len(answers.sizes))
    row = 0.03 + items + 0.002 * (j**3 + k**3) + 0.0005 * seen * (seen + 2 * (j + k))
    # A batch of few rows costs as much as one of about 20.
    return float((np.diff(strata.start) + 20) @ row + 3e-4 * np.sum(seen**3))
