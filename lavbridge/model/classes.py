"""Latent classes as lavaan's groups: what they share by default, and their logits."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lavbridge.errors import ModelError, listing
from lavbridge.model.auxiliary import Auxiliary, auxiliary_table, table_records
from lavbridge.model.data import Cases, Data, Moments
from lavbridge.model.graph import Graph
from lavbridge.model.layout import Layout
from lavbridge.model.left_out import DataLeftOut, changed
from lavbridge.model.table import Role, Row

type Record = dict[str, Any]

_LOG_ODDS_SD = 2.5


def row_key(lhs: str, op: str, rhs: str) -> str:
    """A row's name without its class. A covariance has the same one in either order."""
    return op.join(sorted([lhs, rhs]) if op == "~~" else [lhs, rhs])


def with_default_ties(
    table: Mapping[str, list[Any]], apart: Collection[str]
) -> dict[str, list[Any]]:
    """Tie the measurement model and all (co)variances across classes, and free the factors' means.

    `table` is lavaan's for groups that share nothing. `apart` holds the keys and labels of rows
    that the user has set by class.
    """
    records, alike = table_records(table), defaultdict(list)
    for record in records:
        if record["block"] > 0:
            alike[row_key(record["lhs"], record["op"], record["rhs"])].append(record)
    indicators = defaultdict(list)
    for first, *_ in alike.values():
        if first["op"] == "=~" and first["lhs"] != first["rhs"]:
            indicators[first["lhs"]].append(first["rhs"])
    measured = {name for names in indicators.values() for name in names}
    ties, differing = [], set()
    for key, same in alike.items():
        first, labels = same[0], {record["label"] for record in same}
        locates = first["op"] in ("~1", "|")
        shared = first["lhs"] in measured if locates else first["op"] != "~"
        free = [record["plabel"] for record in same if record["free"] > 0]
        if shared and not {key, *labels} & set(apart):
            ties += [(free[0], "==", other) for other in free[1:]]
        elif locates and free and (len(labels) > 1 or not first["label"]):
            differing.add(first["lhs"])

    def is_anchored(name: str, seen: frozenset[str]) -> bool:
        """Whether a shift in this variable shows in the data, with no intercept to absorb it."""
        below = set(indicators.get(name, ())) - differing - seen
        return name not in indicators or any(is_anchored(other, seen | {name}) for other in below)

    for name in set(indicators) - measured:
        for record in alike[f"{name}~1"][1:] if is_anchored(name, frozenset()) else ():
            if not (record["user"] or record["free"]):
                record["free"], record["ustart"] = 1, math.nan
    columns = {name: [record[name] for record in records] for name in table}
    return auxiliary_table((), ties, onto=columns)


def with_logits(layout: Layout, data: Data) -> Layout:
    """Add each class's log odds against the first, as an intercept and a slope for each covariate."""
    options = layout.options
    sds = data.description.pooled_sd[data.columns(options.class_covariates)].tolist()
    terms = [("~1", "", "class_odds", 1.0)]
    terms += [
        ("~", name, "class_slopes", sd)
        for name, sd in zip(options.class_covariates, sds, strict=True)
    ]
    logits = [
        Auxiliary(
            "class",
            op,
            name,
            prior_class,
            default=f"normal(0,{_LOG_ODDS_SD / sd:.4g})",
            free=group > 1,
            unit=2 / sd,
            group=group,
        )
        for group in range(1, data.n_groups + 1)
        for op, name, prior_class, sd in terms
    ]
    return replace(layout, table=auxiliary_table(logits, onto=layout.table))


def with_membership(graph: Graph, rows: Sequence[Row], data: Data) -> Graph:
    """The graph with the places of the logits, unless its classes make no mixture."""
    modelled = graph.present[:, graph.n_z :][:, : len(graph.observed)]
    if lacking := [
        name for name, has in zip(graph.observed, modelled.T, strict=True) if not all(has)
    ]:
        raise ModelError(
            f"Every class must model the same variables, but some leave out {listing(lacking)}."
        )
    logits = np.array([k for k, row in enumerate(rows) if row.role is Role.AUXILIARY])
    logits = logits.reshape(data.n_groups, -1)
    names = tuple(rows[k].rhs for k in logits[0, 1:])
    given = {*graph.covariates, *(row.lhs for row in rows if row.modelled_covariate)}
    for name in set(names) - given:
        raise ModelError(
            f"class_covariates names {name!r}, whose distribution the syntax models. A variable "
            "can predict the classes or depend on them, not both. As a predictor it needs fixed_x."
        )
    center = data.description.pooled_mean[data.columns(names)]
    return replace(graph, logits=logits, logit_center=center)


def stacked(data: Data, k: int) -> Data:
    """The data of one group, repeated as k groups."""
    summaries: dict[str, Any] = {
        name: np.concatenate([getattr(data.description, name)] * k)
        for name in ("n", "n_observed", "mean", "covariance")
    }
    labels, description = tuple(range(1, k + 1)), replace(data.description, **summaries)
    data = changed(data, group_labels=labels, description=description)
    if isinstance(data, DataLeftOut):
        return data
    moments = Moments(
        center=np.tile(data.moments.center, (k, 1)),
        root=np.tile(data.moments.root, (k, 1)),
        start=np.cumsum(np.append(0, np.tile(np.diff(data.moments.start), k))),
        group=np.repeat(np.arange(k), len(data.moments.group)),
        count=np.tile(data.moments.count, k),
        observed=np.tile(data.moments.observed, (k, 1)),
    )
    return replace(data, moments=moments, cases=data.cases and stacked_cases(data.cases, k))


def stacked_cases(cases: Cases, k: int) -> Cases:
    """All the rows in the first group, then all in the second, and so on."""
    n = len(cases.values)
    turn = np.tile(np.arange(n), k)
    return Cases(cases.values[turn], np.repeat(np.arange(k), n), cases.index[turn])
