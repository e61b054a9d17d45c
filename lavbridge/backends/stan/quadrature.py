"""The data of `stan/quadrature.stan`, from the native layout of the same likelihood."""

import numpy as np

from lavbridge.backends.stan.model_data import Variables, slot_of_one, slots_of_rows
from lavbridge.kernels.quadrature import Quadrature
from lavbridge.kernels.quadrature_factors import Conditions
from lavbridge.kernels.quadrature_items import Items
from lavbridge.model.spec import Spec


def quadrature_data(spec: Spec, likelihood: Quadrature) -> Variables:
    """The grid's rules, the conditions, the sheets and the response patterns."""
    grid = likelihood.grid._asdict() | {"most_answered": likelihood.answers.most_answered}
    parts = _conditions(likelihood.conditions) | _items(spec, likelihood.items)
    return grid | parts | _patterns(likelihood)


def _conditions(conditions: Conditions) -> Variables:
    d, nodes = len(conditions.factors), conditions.nodes
    is_used = np.arange(nodes.shape[1]) < conditions.n_seen[:, None] + d
    return {
        "n_factors": d,
        "n_continuous": conditions.y.shape[1],
        "n_strata": len(nodes),
        "stratum_start": conditions.stratum_start,
        "n_seen": conditions.n_seen,
        "nodes": np.where(is_used, nodes + 1, 0),
        "n_conditions": len(conditions.z),
        "condition_start": conditions.start,
        "z": conditions.z,
        "y": conditions.y,
        "condition_people": conditions.people,
    }


def _items(spec: Spec, items: Items) -> Variables:
    item_slots = slots_of_rows(spec, items.rows)
    item_slots[items.rows[..., 2] < 0, 2] = slot_of_one(spec)
    return {
        "link": items.link,
        "curvature": items.curvature,
        "cut_step": items.cut_step,
        "n_items": items.rows.shape[1],
        "item_slots": item_slots,
        "n_cuts": len(items.cut_item),
        "n_cut_terms": items.cut_rows.shape[1],
        "cut_start": items.cut_start,
        "cut_item": items.cut_item + 1,
        "cut_slots": slots_of_rows(spec, items.cut_rows),
        "cut_weights": items.cut_weights,
        "pair_start": items.pair_start,
        "pairs": items.pairs + 1,
        "n_responses": items.n_responses,
    }


def _patterns(likelihood: Quadrature) -> Variables:
    """The patterns, sorted into runs and by condition within each."""
    conditions, answers = likelihood.conditions, likelihood.answers
    condition = np.repeat(np.arange(len(conditions.z)), np.diff(answers.start))
    stratum = np.searchsorted(conditions.start, condition, side="right") - 1
    block = np.searchsorted(conditions.stratum_start, stratum, side="right") - 1
    on_both = np.arange(answers.rows.shape[1]) >= answers.column_start[block, 2:3]
    keys = np.column_stack([stratum, answers.rows * on_both])
    runs, run, sizes = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    order = np.argsort(run.ravel(), kind="stable")
    return {
        "n_patterns": len(order),
        "n_answers": answers.rows.shape[1],
        "answers": answers.rows[order] + 1,
        "answer_start": answers.column_start,
        "condition": condition[order] + 1,
        "people": answers.people[order],
        "run_start": np.searchsorted(runs[:, 0], np.arange(len(conditions.nodes) + 1)),
        "pattern_start": np.cumsum([0, *sizes]),
    }
