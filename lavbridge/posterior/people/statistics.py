"""Ready-made statistics for predictive checks. Each takes one group's items as numbers."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.patterns import cases_of
from lavbridge.errors import ModelError, listing, suggestion
from lavbridge.model.spec import Spec
from lavbridge.posterior.people.frames import are_numbers, value_name
from lavbridge.posterior.people.unseen import covariates_of

type Statistic = Callable[[Floats, list[str], Mapping[str, Any]], dict[str, float]]


def _mean(x: Floats, axis: int = 0) -> Floats:
    """NaN where nothing is observed, without a warning."""
    return np.asarray(np.nansum(x, axis) / (~np.isnan(x)).sum(axis))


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


def _item_means(y: Floats, names: list[str], _: Mapping[str, Any]) -> dict[str, float]:
    return dict(zip(names, _mean(y).tolist(), strict=True))


def _item_total(y: Floats, names: list[str], _: Mapping[str, Any]) -> dict[str, float]:
    """The total is the mean of the row's other observed items."""
    seen = ~np.isnan(y)
    rest = np.nansum(y, axis=1, keepdims=True) - np.nan_to_num(y)
    rest /= seen.sum(axis=1, keepdims=True) - seen
    return dict(zip(names, np.diag(_correlate(y, rest)).tolist(), strict=True))


def _correlations(y: Floats, names: list[str], _: Mapping[str, Any]) -> dict[str, float]:
    r = _correlate(y, y).tolist()
    return {f"{a}~~{b}": r[i][j] for i, a in enumerate(names) for j, b in enumerate(names) if i < j}


def _category_shares(
    y: Floats, names: list[str], categories: Mapping[str, Any]
) -> dict[str, float]:
    shares = {}
    for name, column in zip(names, y.T, strict=True):
        for category, number in zip(categories[name], _numbers(categories[name]), strict=True):
            shares[f"{name}={value_name(category)}"] = (column == number).sum() / (
                ~np.isnan(column)
            ).sum()
    return shares


READY_MADE: dict[str, Statistic] = {
    "item_means": _item_means,
    "item_total": _item_total,
    "correlations": _correlations,
    "category_shares": _category_shares,
}


def _numbers(categories: tuple[Any, ...]) -> Floats:
    """The categories themselves or, for text, their ranks from 1."""
    return np.array(categories if are_numbers(categories) else range(1, len(categories) + 1), float)


def _items(spec: Spec, check: str) -> list[str]:
    names = [name for name in spec.graph.observed if name not in covariates_of(spec)]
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


def ready_made(spec: Spec, check: str) -> Callable[[Floats], dict[str, float]]:
    """A named check as a function of values (case, variable). Groups are checked apart."""
    if check not in READY_MADE:
        raise ModelError(
            f"There is no check named {check!r}.{suggestion(check, READY_MADE)} "
            f"Use a function, or one of {listing(map(repr, READY_MADE))}."
        )
    data, names, group = spec.data, _items(spec, check), cases_of(spec).group
    suffixes = (
        [f" ({value_name(label)})" for label in data.group_labels] if data.n_groups > 1 else [""]
    )

    columns = data.columns(tuple(names))
    members = [np.flatnonzero(group == g) for g in range(data.n_groups)]
    numbers = {
        j: np.append(_numbers(data.categories[name]), np.nan)
        for j, name in enumerate(names)
        if name in data.categories
    }

    def statistic(values: Floats) -> dict[str, float]:
        by_variable = values.T[columns]
        found: dict[str, float] = {}
        for j, known in numbers.items():
            by_variable[j] = known[np.fmin(by_variable[j], len(known) - 1).astype(np.int64)]
        for rows, suffix in zip(members, suffixes, strict=True):
            with np.errstate(invalid="ignore", divide="ignore"):
                own = READY_MADE[check](by_variable.take(rows, axis=1).T, names, data.categories)
            found |= {name + suffix: value for name, value in own.items()}
        return found

    return statistic
