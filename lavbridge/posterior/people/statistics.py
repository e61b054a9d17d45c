"""Ready-made statistics for predictive checks."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.density.patterns import cases_of
from lavbridge.errors import ModelError, listing, suggestion
from lavbridge.model.data import label_text
from lavbridge.model.spec import Spec
from lavbridge.posterior.nodes import outcomes
from lavbridge.posterior.people.frames import are_numbers

READY_MADE = ("item_means", "item_total", "correlations", "category_shares")


def ready_made(spec: Spec, check: str) -> Callable[[Floats], pd.Series]:
    """A named check as a function of values (case, variable). Groups are checked apart."""
    if check not in READY_MADE:
        raise ModelError(
            f"There is no check named {check!r}.{suggestion(check, READY_MADE)} "
            f"Use a function, or one of {listing(map(repr, READY_MADE))}."
        )
    data, items, group = spec.data, _items(spec, check), cases_of(spec).group
    names, of_group = _definition(check, items, data.categories)
    if data.n_groups > 1:
        names = [f"{name} ({label_text(label)})" for label in data.group_labels for name in names]
    index, columns = pd.Index(names), data.columns(tuple(items))
    members = [np.flatnonzero(group == g) for g in range(data.n_groups)]
    numbers = {
        j: np.append(_numbers(data.categories[name]), np.nan)
        for j, name in enumerate(items)
        if name in data.categories
    }

    def statistic(values: Floats) -> pd.Series:
        by_variable = values.T[columns]
        for j, known in numbers.items():
            by_variable[j] = known[np.fmin(by_variable[j], len(known) - 1).astype(np.int64)]
        with np.errstate(invalid="ignore", divide="ignore"):
            found = [of_group(by_variable.take(rows, axis=1).T) for rows in members]
        return pd.Series(np.concatenate(found), index)

    return statistic


def _definition(
    check: str, items: list[str], categories: Mapping[str, tuple[Any, ...]]
) -> tuple[list[str], Callable[[Floats], Floats]]:
    """The statistics' names, and their values from one group's items as numbers (row, item)."""
    if check == "correlations":
        pairs = np.triu_indices(len(items), 1)
        return [f"{a}~~{b}" for a, b in combinations(items, 2)], lambda y: _correlate(y, y)[pairs]
    if check == "category_shares":
        names = [f"{item}={label_text(value)}" for item in items for value in categories[item]]
        return names, partial(_category_shares, [_numbers(categories[item]) for item in items])
    return items, _item_total if check == "item_total" else _mean


def _numbers(categories: tuple[Any, ...]) -> Floats:
    """The categories themselves or, for text, their ranks from 1."""
    return np.array(categories if are_numbers(categories) else range(1, len(categories) + 1), float)


def _items(spec: Spec, check: str) -> list[str]:
    names = list(outcomes(spec))
    if check == "category_shares":
        names = [name for name in names if name in spec.data.categories]
        if not names:
            raise ModelError('"category_shares" needs ordinal items. Try "item_means".')
    elif check == "item_total":
        indicators = {row.rhs for row in spec.rows if row.op == "=~"}
        names = [name for name in names if name in indicators] or names
    if check in ("item_total", "correlations") and len(names) < 2:
        raise ModelError(f'"{check}" needs two outcomes or more. Try "item_means".')
    return names


def _mean(x: Floats) -> Floats:
    """NaN where nothing is observed, without a warning."""
    return np.asarray(np.nansum(x, 0) / (~np.isnan(x)).sum(0))


def _correlate(x: Floats, y: Floats) -> Floats:
    """Pearson's r for each column of x with each of y, over the rows that have both."""
    if not (np.isnan(x).any() or np.isnan(y).any()):
        x, y = x - x.mean(axis=0), y - y.mean(axis=0)
        spread = np.outer(np.einsum("ij,ij->j", x, x), np.einsum("ij,ij->j", y, y))
        return np.asarray(np.where(spread > 0, x.T @ y / np.sqrt(spread), np.nan))
    has_x, has_y = 1.0 * ~np.isnan(x), 1.0 * ~np.isnan(y)
    x, y = np.nan_to_num(x - _mean(x)), np.nan_to_num(y - _mean(y))
    n, sum_x, sum_y = has_x.T @ has_y, x.T @ has_y, has_x.T @ y
    spread = ((x**2).T @ has_y - sum_x**2 / n) * (has_x.T @ y**2 - sum_y**2 / n)
    return np.asarray(np.where(spread > 0, (x.T @ y - sum_x * sum_y / n) / np.sqrt(spread), np.nan))


def _item_total(y: Floats) -> Floats:
    """The total is the mean of the row's other observed items."""
    seen = ~np.isnan(y)
    rest = np.nansum(y, axis=1, keepdims=True) - np.nan_to_num(y)
    rest /= seen.sum(axis=1, keepdims=True) - seen
    return np.diag(_correlate(y, rest))


def _category_shares(numbers: list[Floats], y: Floats) -> Floats:
    counts = [
        (own[:, None] == column).sum(axis=1) for own, column in zip(numbers, y.T, strict=True)
    ]
    return np.concatenate([own / own.sum() for own in counts])
