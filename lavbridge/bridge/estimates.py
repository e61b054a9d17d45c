"""lavaan's side of a fit: its own estimates, and an object at ours.

lavaan gets our table, not the syntax. From the syntax it would lay out another model wherever we
model a covariate that it would condition on.
"""

import re
from typing import Any, NamedTuple

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.bridge.lavaan import category_counts, group_names, table_columns
from lavbridge.bridge.session import call
from lavbridge.errors import ModelError
from lavbridge.model.data import Data
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role, Row

type RowKey = tuple[str, str, str, int]

_TEXT = ("lhs", "op", "rhs", "label", "plabel")
_NUMBERS = ("user", "block", "group", "level", "free", "ustart", "exo", "lower", "upper")


class Evaluation(NamedTuple):
    """What lavaan says of the model that it holds, at values of ours."""

    free: set[RowKey]
    n_cases: list[int]  # by group
    log_likelihood: float  # NaN with ordinal items, which instead have
    implied: list[dict[str, Any]] | None  # each block's moments, as `lavaan_moments` gives them


class Side(NamedTuple):
    """A result from lavaan, the evidence that it is of our model, and the warnings on the way."""

    value: Any
    evaluation: Evaluation
    warnings: list[str]


def row_key(row: Row) -> RowKey:
    """How lavaan's table identifies a row. A `:=` goes by its name alone."""
    return row.lhs, row.op, "" if row.op == ":=" else row.rhs, row.block + 1


def estimates(spec: Spec, point: Floats) -> Side:
    """Each row's estimate and SE by maximum likelihood or WLSMV, or None without convergence."""
    reply = call("lavaan_estimates", **fit_arguments(spec), point=_by_row(spec, point))
    table = table_columns(reply.value["table"])
    found = dict(zip(row_keys(table), zip(table["est"], table["se"], strict=True), strict=True))
    evaluation = _evaluation(reply.value["evaluation"])
    return Side(found if reply.value["converged"] else None, evaluation, reply.warnings)


def lavaan_object(spec: Spec, point: Floats, mean: Floats, covariance: Floats) -> Side:
    """A lavaan object that holds the given mean and covariance of the table's rows."""
    held = {"estimates": _by_row(spec, mean), "covariance": covariance}
    fit, warnings = call("lavaan_at", convert=False, **fit_arguments(spec), **held)
    evaluation = call("lavaan_evaluation", fit=fit, point=_by_row(spec, point)).value
    return Side(fit, _evaluation(evaluation), warnings)


def _by_row(spec: Spec, values: Floats) -> dict[str, Any]:
    columns = zip(*map(row_key, spec.rows), strict=True)
    return dict(zip(("lhs", "op", "rhs", "block"), columns, strict=True)) | {"est": values}


def row_keys(table: Any) -> list[RowKey]:
    """Of the columns of one of lavaan's tables."""
    rows = zip(table["lhs"], table["op"], table["rhs"], table["block"], strict=True)
    return [(lhs, op, "" if op == ":=" else rhs, block) for lhs, op, rhs, block in rows]


def _evaluation(found: dict[str, Any]) -> Evaluation:
    return Evaluation(**found)._replace(free=set(row_keys(found["free"])))


def free_rows(spec: Spec) -> set[RowKey]:
    """The rows that lavaan should estimate. Under delta, an item's scale is free for its variance."""
    return {
        (row.lhs, "~*~", row.rhs, row.block + 1) if is_derived(spec, row) else row_key(row)
        for row in spec.rows
        if row.free
    }


def is_derived(spec: Spec, row: Row) -> bool:
    """Whether a row is an item's variance that lavaan works out from the scale factor."""
    delta = spec.layout.options.parameterization == "delta"
    return delta and row.role is Role.VARIANCE and row.lhs in spec.data.categories


def _table(spec: Spec) -> dict[str, Any]:
    given, covariates = spec.layout.table, spec.graph.covariates
    table: dict[str, Any] = {name: np.array(given[name], dtype=object) for name in _TEXT}
    table |= {name: np.array(given[name], dtype=float) for name in _NUMBERS if name in given}
    keys, free = row_keys(given), free_rows(spec)
    _refuse_code(given)
    table["free"] = np.array([key in free for key in keys])
    modelled = {row_key(row) for row in spec.rows if row.modelled_covariate}
    derived = {row_key(row) for row in spec.rows if is_derived(spec, row)}
    for k, key in enumerate(keys):
        if key in modelled:
            # lavaan takes a predictor for a fixed covariate unless the user wrote its moments.
            table["exo"][k], table["user"][k] = 0, 1
        elif key[1] == ":=":
            table["rhs"][k] = _with_fixed_values(given["rhs"][k], spec)
        elif key in derived:
            table["ustart"][k] = 1.0
        elif key[1] == "~" and spec.data.categories:
            # This is how a table says conditional.x.
            table["exo"][k] = key[2] in covariates
    return table


def _refuse_code(table: Any) -> None:
    """lavaan pastes names into R code, and a saved fit's table has not passed the syntax's check."""
    for lhs, op, rhs in zip(table["lhs"], table["op"], table["rhs"], strict=True):
        if "`" in lhs + rhs or (op == ":=" and not re.fullmatch(r"[\w.]+", lhs)):
            raise ModelError(f"lavaan could take a name in {lhs} {op} {rhs} for R code.")


def _with_fixed_values(expression: str, spec: Spec) -> str:
    """lavaan's `:=` knows only the labels of free rows."""

    def value(name: re.Match[str]) -> str:
        k = spec.relations.row_named.get(name[0])
        return name[0] if k is None or spec.rows[k].free else f"({spec.rows[k].value!r})"

    return re.sub(r"[\w.]++(?!\s*\()", value, expression)


def fit_arguments(spec: Spec) -> dict[str, Any]:
    """The table, options and data with which lavaan holds this model."""
    data, conditional = spec.data, bool(spec.graph.covariates)
    options: dict[str, Any] = {
        "meanstructure": data.has_means,
        "fixed.x": conditional,
        "conditional.x": conditional and bool(data.categories),
        "bad.marker.crit": 0,
    }
    if data.cases is not None and data.n_groups > 1:
        options |= {"group": ".group", "group.label": group_names(data.group_labels)}
    if spec.graph.n_levels > 1:
        options["cluster"] = ".cluster"
    if data.categories:
        options |= {"parameterization": spec.layout.options.parameterization, "estimator": "WLSMV"}
    if data.description.incomplete.any():
        options["missing"] = "pairwise" if data.categories else "ml"
    if spec.graph.n_levels > 1 and any(map(_is_zero_variance, spec.rows)):
        # With missing cells lavaan would use EM, and put 0.0001 in the zero's place.
        options["optim.method"] = "nlminb"
    return {"table": _table(spec), "options": options, "data": _r_data(data)}


def _is_zero_variance(row: Row) -> bool:
    return row.role is Role.VARIANCE and not row.free and row.value == 0


def _r_data(data: Data) -> dict[str, Any]:
    if data.cases is None:
        about, names = data.description, group_names(data.group_labels)
        unbiased = about.covariance * (about.n / (about.n - 1))[:, None, None]
        return {
            "names": data.names,
            "cov": dict(zip(names, unbiased, strict=True)),
            "mean": list(about.mean) if data.has_means else None,
            "n": about.n,
        }
    columns: dict[str, Any] = dict(zip(data.names, data.cases.values.T, strict=True))
    if data.n_groups > 1:
        columns[".group"] = np.array(group_names(data.group_labels))[data.cases.group]
    if data.cases.cluster is not None:
        columns[".cluster"] = data.cases.cluster + 1
    return {"columns": columns, "n_categories": category_counts(data)}
