"""Checks a Q-matrix, and writes lavaan syntax from one."""

import re

import pandas as pd

from lavbridge.errors import DataError, listing
from lavbridge.model.priors import parse_prior


def q_syntax(q: pd.DataFrame, cross_loadings: str | None = None) -> str:
    """lavaan syntax for a frame of zeros and ones, with items as its index and factors as columns.

    Given a prior such as "student_t(1,0,.01)", `cross_loadings` frees the zero cells under it.
    """
    _check(q)
    modifier = None if cross_loadings is None else f'prior("{parse_prior(cross_loadings)}")*'
    lines = []
    for factor, cells in q.items():
        terms = [str(item) for item in q.index[cells == 1]]
        if modifier:
            terms += [f"{modifier}{item}" for item in q.index[cells == 0]]
        lines.append(f"{factor} =~ " + " + ".join(terms))
    return "\n".join(lines)


def _check(q: pd.DataFrame) -> None:
    if not isinstance(q, pd.DataFrame) or q.empty:
        raise DataError(
            "The Q-matrix must be a DataFrame with items as its index and factors as its columns."
        )
    names = [*q.index, *q.columns]
    if bad := [name for name in names if not re.fullmatch(r"[^\W\d_][\w.]*", str(name))]:
        raise DataError(
            f"The Q-matrix needs item and factor names that lavaan can read, not {listing(map(repr, bad))}."
        )
    check_cells(q)


def check_cells(q: pd.DataFrame) -> None:
    """Refuse repeated names, values other than 0 and 1, and an empty row or column."""
    names = [*q.index, *q.columns]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise DataError(f"The Q-matrix repeats the name {listing(sorted(repeated))}.")
    if len(bad_columns := q.columns[~q.isin([0, 1]).all()]):
        raise DataError(
            f"The Q-matrix must hold only 0 and 1, but does not under {listing(bad_columns)}."
        )
    if empty := [*q.index[~(q == 1).any(axis=1)], *q.columns[~(q == 1).any()]]:
        raise DataError(
            f"The Q-matrix has no 1 for {listing(empty)}. Each row and each column needs one."
        )
