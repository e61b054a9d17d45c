"""Gives a model other data, without going back to lavaan."""

from typing import Any

import pandas as pd

from lavbridge.errors import DataError, listing
from lavbridge.model.data import Data
from lavbridge.model.imputations import assemble_each
from lavbridge.model.layout import Variables
from lavbridge.model.sources import data_sets
from lavbridge.model.spec import Family, Spec


def with_data_sets(spec: Spec, given: Any, *, same_categories: bool = False) -> tuple[Spec, ...]:
    """The same model on whatever may stand for `data`, with the groups in the model's order.

    With `same_categories`, each item keeps its categories even if the data lack some.
    """
    old = spec.data
    if spec.family is Family.CDM and isinstance(given, pd.DataFrame):
        given = given.rename(columns=str)
    categories = old.categories if same_categories or spec.family is Family.CDM else None
    sets = data_sets(given, variables_of(spec), spec.layout.options, old.group_labels, categories)
    _check_same_layout(old, sets[0])
    return assemble_each(spec.layout, sets, spec.by_class)


def variables_of(spec: Spec) -> Variables:
    """What reading data needs to know about the syntax, recovered from the table."""
    table, names = spec.layout.table, spec.data.names
    columns = (table[name] for name in ("lhs", "op", "rhs", "user", "block"))
    explained, thresholded, at_level = set[str](), set[str](), (set[str](), set[str]())
    for lhs, op, rhs, user, block in zip(*columns, strict=True):
        if user != 1 or not block:
            continue
        explained |= {lhs} if op in ("~", "~1", "|") else {lhs, rhs}
        thresholded |= {lhs} if op == "|" else set()
        if spec.layout.options.cluster is not None:
            at_level[int(block - 1) % 2].update((lhs,) if op == "|" else (lhs, rhs))
    return Variables(
        observed=list(names),
        endogenous=[name for name in names if name in explained],
        latent=list(spec.graph.latent),
        operators=[],
        columns=[],
        blocks=[],
        thresholded=sorted(thresholded),
        within=sorted(at_level[0]),
        between=sorted(at_level[1]),
        levels=spec.data.levels,
    )


def _check_same_layout(old: Data, new: Data) -> None:
    """Refuse data for which lavaan would have written another table."""
    if not old.has_means:
        raise DataError(
            "The model was built without means, so it has no intercepts. Build a new Model."
        )
    if changed := sorted(old.categories.keys() ^ new.categories.keys()):
        raise DataError(
            f"The model and the new data disagree on whether {listing(changed)} is ordinal. Use an "
            "ordered Categorical in both or in neither, or name the items in ordered=."
        )
    for name, values in old.categories.items():
        if len(new.categories[name]) != len(values):
            raise DataError(
                f"The model has thresholds for {len(values)} categories of {name!r} ({listing(values)}), "
                f"but the new data have {listing(new.categories[name])}. Build a new Model."
            )
