"""Categorical predictors as 0/1 columns against their first level, and the way back."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.arrays import Bools
from lavbridge.errors import DataError, listing
from lavbridge.model.columns import column, distinct, refuse_cells
from lavbridge.model.data import label_text

type Levels = Mapping[str, tuple[Any, ...]]  # each predictor's values, the reference first


def dummy_names(name: str, levels: Sequence[Any]) -> list[str]:
    """A name for each level but the first. With two levels it is the column's own."""
    if len(levels) <= 2:
        return [name]
    return [f"{name}.{''.join(map(_in_name, label_text(level)))}" for level in levels[1:]]


def _in_name(character: str) -> str:
    return character if character.isalpha() or character in ".0123456789" else "_"


def expanded(term: str, levels: Levels) -> list[str]:
    """The variables that a name, or a product of names, stands for."""
    parts = (dummy_names(part, levels.get(part, ())) for part in term.split(":"))
    return [":".join(names) for names in product(*parts)]


def parts_of(terms: Iterable[str]) -> list[str]:
    """The names in these terms, with products taken apart."""
    return list(dict.fromkeys(part for term in terms for part in term.split(":")))


def source_column(name: str, columns: Collection[Any]) -> str:
    """The column that a name such as `region.north` is a dummy of, or else the name itself."""
    stems = [name, *(name[: dot.start()] for dot in reversed(list(re.finditer(r"\.", name))))]
    return next((stem for stem in stems if stem in columns), name)


def is_blank(value: object) -> bool:
    """Empty text is how SPSS, Stata and R's read.csv() give a missing word."""
    return isinstance(value, str) and not value.strip()


def with_dummies(frame: pd.DataFrame, levels: Levels, used: Bools | bool = True) -> pd.DataFrame:
    """The frame with its predictors' dummies. Only rows that are `used` must have a known level."""
    added: dict[str, Any] = {}
    for name, known in levels.items():
        names = dummy_names(name, known)
        if name not in frame.columns and (len(known) <= 2 or set(names) & set(frame.columns)):
            continue  # what is needed and absent is refused when it is read
        series = column(frame, name)
        found, values = distinct(series)
        # R sends a factor's levels as text, and its numbers as numbers.
        place = {label_text(level): k for k, level in enumerate(known)}
        places = [np.nan if is_blank(x) else place.get(label_text(x), -1) for x in values]
        codes = np.array([*places, np.nan])[found]
        refuse_cells(series, (codes < 0) & used, f"is not one of its levels, {listing(known)}")
        added |= {
            dummy: np.where(np.isnan(codes), np.nan, codes == k) for k, dummy in enumerate(names, 1)
        }
    return frame.assign(**added) if added else frame


def refuse_missing_levels(frame: pd.DataFrame, levels: Levels, advice: str) -> None:
    """Dummies that exclude each other are far from jointly normal, so we cannot model a missing one."""
    for name, known in levels.items():
        dummies = frame.columns.intersection(dummy_names(name, known))
        if len(known) > 2 and frame[dummies].isna().any(axis=None):
            raise DataError(
                f"The categorical predictor {name!r} has missing cells, which is not supported "
                f"with more than two levels. {advice}"
            )


def without_dummies(frame: pd.DataFrame, levels: Levels) -> pd.DataFrame:
    """The frame with a Categorical in place of each set of dummies that is whole and holds 0 or 1."""
    for name, known in levels.items():
        names = dummy_names(name, known)
        if not set(names) <= set(frame.select_dtypes(float).columns):
            continue
        values = frame[names].to_numpy()
        if (np.isin(values, (0, 1)) | np.isnan(values)).all():
            codes = np.nan_to_num(values @ np.arange(1, len(known)), nan=-1).astype(int)
            frame = frame.drop(columns=names[1:]).rename(columns={names[0]: name})
            frame[name] = pd.Categorical.from_codes(codes, list(known))
    return frame


def reference_levels(levels: Levels, variables: Iterable[str]) -> dict[str, str]:
    """Lines for a summary. A level whose dummy is not among the variables is in the reference."""
    parts, lines = set(parts_of(variables)), {}
    for name, (first, *others) in levels.items():
        names = zip(others, dummy_names(name, (first, *others)), strict=True)
        pooled = [first, *(level for level, dummy in names if dummy not in parts)]
        text = listing(map(label_text, pooled))
        lines[f"Reference level of {name}"] = (
            text if others[1:] else f"{text} (1 is {label_text(others[0])})"
        )
    return lines
