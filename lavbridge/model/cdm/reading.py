"""Reads a user's Q-matrix and hierarchy, and matches the items with the data's columns."""

import re
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from lavbridge import capacity
from lavbridge.errors import DataError, ModelError, listing, suggestion
from lavbridge.model.cdm.design import RULES, Design
from lavbridge.model.qmatrix import check_cells

_HIERARCHY_EXAMPLE = 'Write [("add", "multiply")] or "add -> multiply", the prerequisite first.'


def read_design(data: pd.DataFrame, q: Any, rule: str, hierarchy: Any) -> Design:
    """A checked design for a frame whose columns have text for names."""
    if not isinstance(rule, str) or rule not in RULES:
        raise ModelError(
            f"rule cannot be {rule!r}.{suggestion(rule, RULES)} Use one of {listing(map(repr, RULES))}."
        )
    q = _as_frame(q)
    capacity.check("attributes", q.shape[1], "The Q-matrix")
    capacity.check("variables", sum(q.shape))
    items = _by_position(data, len(q)) if _is_unnamed(q.index, data) else _by_name(data, q.index)
    attributes = _attribute_names(q.columns)
    q = q.set_axis(items).set_axis(attributes, axis=1)
    check_cells(q)
    needs = q.to_numpy(dtype=np.int64) @ (1 << np.arange(len(attributes)))
    if rule == "lcdm":
        for item, code in zip(items, needs.tolist(), strict=True):
            capacity.check("item_attributes", code.bit_count(), f"Item {item!r}")
    prerequisites = _prerequisites(hierarchy, attributes)
    return Design(rule, tuple(items), tuple(attributes), tuple(needs.tolist()), prerequisites)


def _as_frame(q: Any) -> pd.DataFrame:
    """A lone column of text, as a file of the Q-matrix has, names the items."""
    if isinstance(q, np.ndarray | list | tuple) and np.array(q, dtype=object).ndim == 2:
        q = pd.DataFrame(q)
    if not isinstance(q, pd.DataFrame) or q.empty or q.index.nlevels + q.columns.nlevels > 2:
        raise DataError(
            "The Q-matrix must be a DataFrame or an array, with a row for each item and a column "
            "for each attribute."
        )
    text = [k for k in range(q.shape[1]) if all(isinstance(x, str) for x in q.iloc[:, k])]
    if len(text) == 1 < q.shape[1] and not q.iloc[:, text[0]].isin(["0", "1"]).all():
        rest = [k for k in range(q.shape[1]) if k != text[0]]
        return q.iloc[:, rest].set_axis(q.iloc[:, text[0]].tolist())
    return q


def _is_unnamed(index: pd.Index, data: pd.DataFrame) -> bool:
    """Whether the labels are mere row numbers, as pandas and R give them."""
    labels = list(map(str, index))
    if not all(label.isdecimal() for label in labels):
        return False
    if isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(index))):
        return True
    rising = all(int(a) < int(b) for a, b in pairwise(labels))
    return rising and not any(label in data.columns for label in labels)


def _by_name(data: pd.DataFrame, index: pd.Index) -> list[str]:
    items = list(map(str, index))
    for item in items:
        if item not in data.columns:
            raise DataError(
                f"The Q-matrix has a row {item!r}, which is not a column of the data."
                f"{suggestion(item, set(data.columns) - set(items))} To match its rows with the "
                "columns by position, pass only its zeros and ones, under a default index."
            )
    if extra := [name for name, cells in data.items() if name not in items and _is_item(cells)]:
        raise DataError(
            f"The Q-matrix has no row for {listing(extra)}, which the data hold as zeros and ones. "
            "Add the rows, or pass only the items' columns, as in data[q.index]."
        )
    return items


def _by_position(data: pd.DataFrame, n_items: int) -> list[str]:
    """Only identifiers are passed over: guessing among other columns could shift every item."""
    items = [str(name) for name, cells in data.items() if not _is_identifier(cells)]
    if len(items) != n_items:
        raise DataError(
            f"The Q-matrix has {n_items} rows without item names, but the data have {len(items)} "
            f"columns that could be items ({listing(items)}). Pass only the items' columns, in the "
            "order of the rows, or give the Q-matrix the items' names as its index."
        )
    return items


def _is_item(cells: pd.Series) -> bool:
    seen = cells.dropna()
    return bool(seen.isin([0, 1]).all() and seen.nunique() == 2)


def _is_identifier(cells: pd.Series) -> bool:
    return len(cells) > 3 and bool(cells.notna().all()) and cells.astype(str).is_unique


def _attribute_names(columns: pd.Index) -> list[str]:
    names = list(map(str, columns))
    if all(name.isdecimal() for name in names):
        return [f"A{k + 1}" for k in range(len(names))]
    for name in names:
        if not name.strip() or name == "1" or set(name) & set(":~|"):
            raise DataError(
                f"An attribute cannot be called {name!r}: the names of parameters are built from it "
                "with 1, :, ~ and |. Rename that column of the Q-matrix."
            )
        if f"{name}_sd" in names:
            raise DataError(
                f"scores() would have two columns called {name}_sd. Rename one attribute."
            )
    return names


def _prerequisites(hierarchy: Any, attributes: list[str]) -> tuple[int, ...]:
    direct: dict[str, set[str]] = {name: set() for name in attributes}
    for chain in _chains(hierarchy):
        for name in chain:
            if name not in attributes:
                raise ModelError(
                    f"The hierarchy names {name!r}, which is not an attribute."
                    f"{suggestion(name, attributes)} The attributes are {listing(attributes, 16)}."
                )
        for before, after in pairwise(chain):
            direct[after].add(before)
    try:
        order = list(TopologicalSorter(direct).static_order())
    except CycleError as error:
        circle = " -> ".join(error.args[1])
        raise ModelError(f"The hierarchy goes in a circle: {circle}. Drop one step.") from None
    codes = dict.fromkeys(attributes, 0)
    for name in order:
        for before in direct[name]:
            codes[name] |= codes[before] | 1 << attributes.index(before)
    return tuple(codes.values())


def _chains(hierarchy: Any) -> list[list[Any]]:
    """Lists of attributes, each a prerequisite of the next."""
    if hierarchy is None:
        return []
    if isinstance(hierarchy, str):
        hierarchy = [line for line in re.split(r"[;\n]", hierarchy) if line.strip()]
    if isinstance(hierarchy, Mapping | pd.DataFrame) or not isinstance(hierarchy, Iterable):
        raise ModelError(f"hierarchy cannot be a {type(hierarchy).__name__}. {_HIERARCHY_EXAMPLE}")
    chains = []
    for given in hierarchy:
        chain = (
            [name.strip() for name in re.split(r"-?>", given)] if isinstance(given, str) else given
        )
        if not isinstance(chain, list | tuple | np.ndarray) or len(chain) < 2:
            raise ModelError(f"Cannot read {given!r} in the hierarchy. {_HIERARCHY_EXAMPLE}")
        chains.append(list(chain))
    return chains
