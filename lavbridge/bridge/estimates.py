"""lavaan's side of a fit: its own estimates, and an object at ours."""

from typing import Any, NamedTuple

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.bridge.lavaan import category_counts, group_names, safe_syntax, table_columns
from lavbridge.bridge.session import RError, call
from lavbridge.errors import DataError
from lavbridge.model.data import Data
from lavbridge.model.options import Options
from lavbridge.model.spec import Spec


class Estimates(NamedTuple):
    """lavaan's own fit: its table's columns, or why there are none."""

    table: dict[str, list[Any]] | None
    problem: str


def estimates(spec: Spec) -> Estimates:
    """Fit the same model by maximum likelihood or, with ordinal items, by WLSMV."""
    try:
        reply = call("lavaan_estimates", **_fit_arguments(spec))
    except RError as error:
        return Estimates(None, f"lavaan could not fit this model: {error}")
    if not reply.value["converged"]:
        return Estimates(None, "lavaan did not converge")
    return Estimates(table_columns(reply.value["table"]), "")


def lavaan_object(spec: Spec, mean: Floats, covariance: Floats) -> Any:
    """A lavaan object that holds the given mean and covariance of the table's rows."""
    rows = spec.rows
    table = {name: tuple(getattr(row, name) for row in rows) for name in ("lhs", "op", "rhs")}
    numbers = {
        "block": np.array([row.block + 1 for row in rows]),
        "est": mean,
        "se": np.sqrt(np.diag(covariance)),
    }
    try:
        arguments = _fit_arguments(spec) | {"estimates": table | numbers, "covariance": covariance}
        return call("lavaan_at", convert=False, **arguments).value
    except RError as error:
        raise DataError(f"lavaan cannot build an object for these data: {error}") from None


def _lavaan_options(options: Options, data: Data) -> dict[str, Any]:
    result = {name.replace("_", "."): value for name, value in options.layout.items()}
    result |= {"meanstructure": data.has_means, "bad.marker.crit": 0}
    if data.n_groups > 1:
        result["group"] = ".group"
    if options.cluster is not None:
        result["cluster"] = ".cluster"
    if data.categories:
        result |= {"parameterization": "theta", "estimator": "WLSMV"}
    return result


def _fit_arguments(spec: Spec) -> dict[str, Any]:
    data, options = spec.data, _lavaan_options(spec.layout.options, spec.data)
    options["fixed.x"] = bool(spec.graph.covariates)
    if not spec.graph.covariates:
        options["conditional.x"] = False
    if data.categories:
        options["parameterization"] = spec.layout.options.parameterization
    if data.description.incomplete.any():
        options["missing"] = "pairwise" if data.categories else "ml"
    if data.cases is None:
        options.pop("group", None)
    elif data.n_groups > 1:
        options["group.label"] = group_names(data.group_labels)
    syntax = safe_syntax(spec.layout.syntax, data)
    return {"syntax": syntax, "kind": spec.layout.kind, "options": options, "data": _r_data(data)}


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
