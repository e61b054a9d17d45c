"""What we ask of lavaan: a model's variables and its table."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from lavbridge.bridge.blocks import Block, arranged
from lavbridge.bridge.session import Reply, RError, call
from lavbridge.bridge.size import checked_rows
from lavbridge.bridge.syntax import Statement, render, statements
from lavbridge.errors import DataError, ModelError, listing, warn
from lavbridge.model.classes import row_key, stacked, with_default_ties
from lavbridge.model.data import Data, label_text
from lavbridge.model.later_groups import with_later_groups_freed
from lavbridge.model.layout import Layout, Variables
from lavbridge.model.options import Options


def safe_syntax(syntax: str, data: Data | None = None) -> str:
    """The text to give lavaan: checked to run no R code, with a block for each of the data's groups."""
    return render(_in_blocks(syntax, data))


def variables(syntax: str) -> Variables:
    """The names that the syntax uses."""
    return Variables(**_about_model("model_variables", syntax=safe_syntax(syntax)))


def layout(syntax: str, kind: str, options: Options, data: Data) -> Layout:
    """lavaan's table for a model, unfitted."""
    if kind == "cdm":
        raise ModelError("A cognitive diagnosis model has no syntax. Use lavbridge.cdm(data, q).")
    if options.latent_df and data.cases is None:
        raise DataError("latent_dist= needs the rows of the data in memory, not their moments.")
    if options.classes is not None:
        return _class_layout(syntax, kind, options, options.classes, data)
    more = {"meanstructure": data.has_means, "parameterization": "theta"}
    n_thresholds = sum(len(values) - 1 for values in data.categories.values())
    n_rows = checked_rows(syntax, data.n_groups, n_thresholds)
    table = _about_model(
        "model_layout",
        syntax=safe_syntax(syntax, data),
        kind=kind,
        options={**options.layout, **more},
        n_categories=category_counts(data),
        n_groups=data.n_groups,
        n_rows=n_rows,
    )
    table = table_columns(table)
    if "group_equal" in options.layout and variables(syntax).blocks:
        table = with_later_groups_freed(table, options.layout, 1 if options.cluster is None else 2)
    result = Layout(syntax, kind, options, table)
    if names := result.zero_intercepts():
        warn(f"The intercept of {listing(names)} is fixed at zero. To free one, write y ~ 1.")
    return result


def _class_layout(syntax: str, kind: str, options: Options, k: int, data: Data) -> Layout:
    """The table for k groups, with a mixture's defaults unless the user says what they share."""
    if data.cases is None:
        raise DataError("classes= needs the rows of the data in memory, not their moments.")
    shared = {name: x for name, x in options.layout.items() if x != ()}
    if k == 1:
        shared = {name: x for name, x in shared.items() if not name.startswith("group_")}
    as_groups = replace(options, layout=shared, classes=None)
    table = layout(syntax, kind, as_groups, stacked(replace(data, cases=None), k)).table
    if "group_equal" not in options.layout and "group" not in variables(syntax).blocks:
        found = _about_model("rows_by_group", syntax=safe_syntax(syntax))
        apart = list(map(row_key, found["lhs"], found["op"], found["rhs"], strict=True))
        for name in options.layout.get("group_partial", ()):
            apart.append(row_key(*name.partition("~~")) if "~~" in name else name)
        table = with_default_ties(table, apart)
    return Layout(syntax, kind, options, table)


def _in_blocks(syntax: str, data: Data | None) -> Block:
    def saturated(other: Block, level: int) -> Block:
        names = _about_model("model_variables", syntax=render(other))["endogenous"]
        unit = data.categories if data and level == 1 else ()
        return [
            Statement(other[0].line, a, "~~", f"1*{b}" if a == b and a in unit else b)
            for i, a in enumerate(names)
            for b in names[i:]
        ]

    groups = group_names(data.group_labels) if data else None
    return arranged(statements(syntax), groups, saturated)


def _about_model(function: str, **arguments: Any) -> Any:
    """lavaan's answer to a question that involves no data. The result is shared: do not change it."""
    value, messages = _remembered(function, json.dumps(arguments))
    for message in messages:
        warn(f"lavaan: {message}")
    return value


@lru_cache(maxsize=32)
def _remembered(function: str, arguments: str) -> Reply:
    """Fitting one model to many data sets then takes one trip to R."""
    decoded = json.loads(arguments, object_hook=_with_vectors)
    try:
        return call(function, **decoded)
    except RError as error:
        raise ModelError(f"lavaan rejects the model: {error}") from None


def _with_vectors(mapping: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(x) if isinstance(x, list) else x for key, x in mapping.items()}


def table_columns(table: Mapping[str, Any]) -> dict[str, list[Any]]:
    return {name: [*cells] if isinstance(cells, list) else [cells] for name, cells in table.items()}


def category_counts(data: Data) -> dict[str, int]:
    return {name: len(categories) for name, categories in data.categories.items()}


def group_names(labels: Sequence[object]) -> tuple[str, ...]:
    return tuple(map(label_text, labels))
