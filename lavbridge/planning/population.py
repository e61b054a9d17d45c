"""A population, from lavaan syntax with values, read as lavaan's `simulateData()` reads it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.bridge import lavaan
from lavbridge.bridge.syntax import statements
from lavbridge.density.values import implied_moments, set_defined
from lavbridge.errors import ModelError, listing, warn
from lavbridge.model.auxiliary import table_records
from lavbridge.model.data import Cases
from lavbridge.model.defaults import class_priors
from lavbridge.model.frames import from_frame
from lavbridge.model.graph import covariance_blocks
from lavbridge.model.layout import Layout, Variables
from lavbridge.model.options import checked_options
from lavbridge.model.spec import Spec, assemble
from lavbridge.model.table import CONSTRAINT_OPERATORS
from lavbridge.posterior.people.simulate import simulate_cases

_AS_SIMULATE_DATA = {
    "std_lv": True,
    "fixed_x": False,
    "int_ov_free": True,
    "auto_var": True,
    "auto_cov_lv_x": True,
    "auto_cov_y": True,
    "meanstructure": True,
}


@dataclass(frozen=True, eq=False)
class Population:
    """The spec's own data are placeholders. Only its graph, names and labels mean anything."""

    spec: Spec
    values: Floats  # (table row,)

    def table(self) -> pd.DataFrame:
        """Each row with its value, whether that was given or not."""
        rows = self.spec.describe_rows()[["lhs", "op", "rhs", "group", "level", "label"]]
        return rows.assign(value=self.values)

    def simulate(self, sizes: Sequence[int], cluster_size: int, rng: Generator) -> pd.DataFrame:
        """So many rows in each group, with ordinal items numbered from 1."""
        data, options = self.spec.data, self.spec.layout.options
        group, cluster = _design(sizes, cluster_size)
        cases = Cases(np.zeros((len(group), len(data.names))), group, pd.RangeIndex(len(group)))
        if options.cluster is not None:
            cases = replace(cases, cluster=cluster, cluster_labels=pd.RangeIndex(cluster[-1] + 1))
        values = simulate_cases(self.spec, cases, self.values, rng)
        frame = pd.DataFrame(values + np.isin(data.names, list(data.categories)), None, data.names)
        return _with_design(
            frame, options.group, data.group_labels, group, options.cluster, cluster
        )


def group_labels(syntax: str) -> tuple[Any, ...]:
    """The labels of the `group:` blocks, or else a number for each value in the longest `c()`."""
    found = statements(syntax)
    if labels := [s.rhs for s in found if (s.lhs, s.op) == ("group", ":")]:
        return tuple(labels)
    lists = [text for s in found for text in re.findall(r"(?<![\w.])c\s*\(([^()]*)\)", s.rhs)]
    return tuple(range(1, 2 + max((text.count(",") for text in lists), default=0)))


def read_population(
    syntax: str, labels: Sequence[Any], group: Any, cluster: Any, link: str | None
) -> Population:
    """`group` and `cluster` name the columns that the simulated frames will have, or are None."""
    variables, n_categories = lavaan.variables(syntax), _n_categories(syntax)
    for name in variables.observed:
        if ":" in name:
            raise ModelError(
                f"A population cannot have a product such as {name}. Simulate the data yourself, "
                "and fit them with sample_many()."
            )
    for name in set(n_categories) - set(variables.endogenous):
        raise ModelError(
            f"{name} only predicts, so it cannot have thresholds. For a treatment and a control, "
            "use groups, as in y ~ c(0, 0.5)*1."
        )
    for name in {group, cluster} & set(variables.observed):
        raise ModelError(f"{name!r} names both a variable and the column of groups or clusters.")
    given = {"group": group, "cluster": cluster, "link": link if n_categories else None}
    options = checked_options("lavaan", _AS_SIMULATE_DATA | given)
    variables.check(options)
    frame = _placeholders(variables, n_categories, labels, group, cluster)
    data = from_frame(frame, variables, options)
    layout = lavaan.layout(syntax, "lavaan", options, data)
    spec = assemble(_with_values(layout), data, class_priors(None))
    values = np.array([row.value for row in spec.rows])
    if spec.link == "probit" and cluster is None:
        _give_unit_variances(spec, values, _items_without_residual(layout, n_categories))
    set_defined(spec, values)
    return Population(spec, values)


def _design(sizes: Sequence[int], cluster_size: int) -> tuple[Ints, Ints]:
    """Each row's group and cluster. A group's last cluster takes what is left."""
    first = np.concatenate([np.arange(size) % cluster_size == 0 for size in sizes])
    return np.repeat(np.arange(len(sizes)), sizes), np.cumsum(first) - 1


def _with_design(
    frame: pd.DataFrame,
    group_name: Any,
    labels: Sequence[Any],
    group: Ints,
    cluster_name: Any,
    cluster: Ints,
) -> pd.DataFrame:
    if group_name is not None:
        frame[group_name] = pd.Index(labels)[group]
    if cluster_name is not None:
        frame[cluster_name] = cluster
    return frame


def _n_categories(syntax: str) -> dict[str, int]:
    found: dict[str, int] = {}
    for statement in (s for s in statements(syntax) if s.op == "|"):
        numbers = re.findall(r"(?<![\w.])t(\d{1,3})\s*(?:\+|$)", statement.rhs)
        for name in map(str.strip, statement.lhs.split("+")):
            found[name] = max(found.get(name, 2), *(int(k) + 1 for k in ["1", *numbers]))
    return found


def _placeholders(
    variables: Variables,
    n_categories: dict[str, int],
    labels: Sequence[Any],
    group_name: Any,
    cluster_name: Any,
) -> pd.DataFrame:
    """Noise with the variables' kinds, as a table needs data to be laid out."""
    size = 4 * (20 + len(variables.observed) + max(n_categories.values(), default=0))
    rng, (group, cluster) = np.random.default_rng(0), _design([size] * len(labels), 2)
    columns = {}
    for name in variables.observed:
        if name in n_categories:
            columns[name] = rng.permutation(len(group)) % n_categories[name] + 1.0
        else:
            between_only = cluster_name is not None and name not in variables.within
            columns[name] = rng.standard_normal(len(group))[
                cluster if between_only else slice(None)
            ]
    return _with_design(pd.DataFrame(columns), group_name, labels, group, cluster_name, cluster)


def _with_values(layout: Layout) -> Layout:
    """Every row at its value. The intercepts stay free, as a spec must have a parameter."""
    kept, unset = [], []
    for row in table_records(layout.table):
        text = f"{row['lhs']} {row['op']} {row['rhs']}"
        if row["op"] in CONSTRAINT_OPERATORS:
            if row["user"] == 1:
                raise ModelError(f"The population has the constraint {text}. Give it values alone.")
            continue
        if math.isnan(row["ustart"]) and row["op"] != ":=":
            is_variance = row["op"] in ("~~", "~*~") and row["lhs"] == row["rhs"]
            row["ustart"] = float(is_variance or row["op"] == "=~")
            unset += [text] if row["op"] in ("~", "|") and row["user"] == 1 else []
        kept.append(row | {"free": int(row["op"] == "~1"), "prior": ""})
    if unset:
        warn(f"The population gives no value for {listing(dict.fromkeys(unset))}, so it is zero.")
    return replace(layout, table={name: [row[name] for row in kept] for name in layout.table})


def _items_without_residual(layout: Layout, items: dict[str, int]) -> set[tuple[int, str]]:
    """The block and name of each item whose residual variance the syntax does not give."""
    return {
        (int(row["block"]) - 1, row["lhs"])
        for row in table_records(layout.table)
        if row["op"] == "~~"
        and row["lhs"] == row["rhs"] in items
        and (row["user"] != 1 or math.isnan(row["ustart"]))
    }


def _give_unit_variances(spec: Spec, values: Floats, items: set[tuple[int, str]]) -> None:
    """Set those items' residual variances, in place, so that each y* has variance 1."""
    graph = spec.graph
    cells = [c for c in graph.covariances.tolist() if c[2] == c[3]]
    cells = [c for c in cells if (c[1], graph.nodes[c[2]]) in items]
    if not cells:
        return
    rows, block, node, _ = np.array(cells).T
    for _ in cells:  # an item that predicts another passes its change on
        values[rows] += 1 - implied_moments(graph, values)[1][block, node, node]
    for _, nodes, row_of in covariance_blocks(graph):
        if changed := sorted(set(row_of.values()) & set(rows.tolist())):
            cov = [[values[row_of[i, j]] if (i, j) in row_of else 0 for j in nodes] for i in nodes]
            if not np.linalg.eigvalsh(cov)[0] > 0:
                name = spec.rows[changed[0]].lhs
                raise ModelError(
                    f"As in lavaan's simulateData(), the y* behind {name} has variance 1, and the "
                    f"population leaves no room in that for its residual. Use smaller values, or "
                    f"give the residual variance, as in {name} ~~ 1*{name}."
                )
