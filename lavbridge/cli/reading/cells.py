"""Turns cells into numbers, levels and labels. What could be read in two ways is an error."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from lavbridge.cli.reading.request import Request
from lavbridge.errors import DataError
from lavbridge.model.data import label_text
from lavbridge.model.nominal import ValueLabels, are_words, labelled_categories

TEXT = "string[pyarrow]"  # compact, and matched and converted a whole column at a time

_NO_LABEL = {"", "NA", "."}
_MISSING = ("", "na", ".", "n/a", "nan", "null", "<na>", "#n/a", "#null!")
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(_MISSING, math.nan)
_OTHER = {".": ",", ",": "."}
# By decimal mark: plain numbers, and those with their thousands set apart.
_PLAIN = {mark: f"[+-]?([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][+-]?[0-9]+)?" for mark in _OTHER}
_GROUPED = {
    mark: f"[+-]?[1-9][0-9]{{0,2}}([{other}'\u2019 \xa0\u202f][0-9]{{3}})+([{mark}][0-9]*)?"
    for mark, other in _OTHER.items()
}


@dataclass(frozen=True)
class About:
    """What a file says of its cells."""

    usual_decimal: str = "."  # in such a file
    value_labels: Mapping[str, ValueLabels] = field(default_factory=dict)
    nominal: Mapping[str, bool] = field(default_factory=dict)  # where SPSS declares a measure


def typed(frame: pd.DataFrame, request: Request, about: About) -> pd.DataFrame:
    """The frame with its variables as numbers or levels, its labels tidied, and NaN where missing."""
    variables = [name for name in frame if name in request.variables]
    texts = {name: _texts(frame[name], request) for name in variables if _has_text(frame[name])}
    found = {
        name: _levels(frame[name], texts[name], request)
        for name in texts.keys() & set(request.covariates) - set(request.numeric)
    }
    levels = {name: series for name, series in found.items() if series is not None}
    amounts = (cells for name, cells in texts.items() if name not in levels)
    decimal = request.decimal or _decimal_mark(amounts, about.usual_decimal)
    codes, result = _codes(request, decimal), frame.assign(**levels)
    for name in (name for name in variables if name not in levels):
        values = _numbers(frame[name], texts[name], decimal) if name in texts else frame[name]
        values = values.mask(values.isin(codes)) if codes else values
        result[name] = _as_declared(values, name, request, about)
    for name in set(request.labels) - set(variables):
        result[name] = _labels(frame[name], request)
    return result


def _levels(series: pd.Series, texts: pd.Series, request: Request) -> pd.Series | None:
    """A covariate as a Categorical or as tidy words, or None if its cells are to be numbers."""
    if series.dtype == "category":
        return series.mask(series.isin(_codes(request, ".")))
    # A workbook's numbers are not among its texts.
    cells = texts.astype(object).where(texts.notna(), series.astype(object))
    words = {x: composed(label_text(x)) for x in cells.dropna().unique()}
    words = {x: word for x, word in words.items() if word.lower() not in _MISSING}
    words = {x: word for x, word in words.items() if word not in request.na}
    if all(_value(word, ".") is not None for word in words.values()):
        return None
    if series.name in request.nominal:
        return cells.map(words).astype("category")
    return cells.map(words) if are_words(words.values()) else None


def _as_declared(values: pd.Series, name: str, request: Request, about: About) -> pd.Series:
    """A covariate's codes as a Categorical, if the user or the file says that they are nominal."""
    if name not in request.covariates or name in request.numeric:
        return values
    nominal = name in request.nominal or about.nominal.get(name)
    # SPSS declares any column of few values nominal when it imports it, but codes are whole.
    if name not in request.nominal and (values.dtype == "category" or (values % 1 > 0).any()):
        return values
    return labelled_categories(values, about.value_labels.get(name, {}), nominal)


def composed(text: str) -> str:
    """Text with one spelling for each accented letter. macOS often writes the other."""
    return unicodedata.normalize("NFC", text)


def _has_text(series: pd.Series) -> bool:
    """An ordered column keeps its categories, whatever they are."""
    return not (types.is_numeric_dtype(series) or getattr(series.dtype, "ordered", False))


def _texts(series: pd.Series, request: Request) -> pd.Series:
    """The text cells, tidied, and empty if they are a missing-value code. Any other cell is NA."""
    if not isinstance(series.dtype, pd.StringDtype):
        series = series.astype(object).map(lambda cell: cell if isinstance(cell, str) else None)
    texts = series.astype(TEXT).str.strip().str.replace("\u2212", "-")
    return texts.mask(texts.isin(request.na), "")


def _decimal_mark(columns: Iterable[pd.Series], usual: str) -> str:
    """The one mark that the cells use. 1,234 alone settles nothing, unless the comma is usual here."""
    proof: dict[str, str] = {}
    doubt: dict[str, str] = {}
    for texts in columns:
        for mark in _OTHER.keys() - proof.keys():
            marked = texts[texts.str.contains(mark, regex=False, na=False)]
            numbers = marked[marked.str.fullmatch(f"({_PLAIN[mark]}|{_GROUPED[mark]})")]
            both_ways = numbers.str.fullmatch(_GROUPED[_OTHER[mark]])
            for found, cells in ((proof, numbers[~both_ways]), (doubt, numbers[both_ways])):
                if len(cells):
                    found.setdefault(mark, _place(cells))
    if len(proof) == 2:
        raise DataError(
            f"It has both decimal points ({proof['.']}) and decimal commas ({proof[',']}). Use one."
        )
    mark = next(iter(proof), usual)
    if _OTHER[mark] in doubt:
        raise DataError(
            f"In {doubt[_OTHER[mark]]} may have a decimal mark or a thousands separator. "
            "Say which mark is the decimal one, with --decimal . or --decimal ,"
        )
    return mark


def _place(cells: pd.Series) -> str:
    return f"column {cells.name!r}, row {cells.index[0]}: {cells.iloc[0]!r}"


def _codes(request: Request, decimal: str) -> list[str | float]:
    """The missing-value codes, also as numbers, so that -99 covers -99.0."""
    numbers = (_number(code, decimal if decimal in code else ".") for code in request.na)
    return [*request.na, *(number for number in numbers if number is not None)]


def _numbers(series: pd.Series, texts: pd.Series, decimal: str) -> pd.Series:
    """Plain numbers are converted in bulk, and the other cells once for each distinct one."""
    plain = texts.str.fullmatch(_PLAIN[decimal], na=False).to_numpy(bool)
    values = np.empty(len(series))
    values[plain] = texts[plain].str.replace(",", ".").astype("float64[pyarrow]")
    rest = texts[~plain]
    positions, cells = pd.factorize(np.where(rest.isna(), series[~plain].astype(object), rest))
    found = [_value(cell, decimal) for cell in cells]
    if None in found:
        raise DataError(
            f"In {_place(series[~plain][positions == found.index(None)])} is not a number. "
            "Recode it as one or, if it stands for a missing value, name it with --na. "
            "If the column is a predictor with categories, name that in --nominal."
        )
    values[~plain] = np.array([*found, math.nan])[positions]
    return pd.Series(values, series.index)


def _value(cell: Any, decimal: str) -> float | None:
    if isinstance(cell, str):
        return _WORDS.get(cell.lower(), _number(cell, decimal))
    return float(cell) if types.is_number(cell) or types.is_bool(cell) else None


def _number(text: str, decimal: str) -> float | None:
    if re.fullmatch(_GROUPED[decimal], text):
        text = re.sub(f"[^0-9{decimal}-]", "", text)
    return float(text.replace(",", ".")) if re.fullmatch(_PLAIN[decimal], text) else None


def _labels(series: pd.Series, request: Request) -> pd.Series:
    """Whole numbers if all are written as such, and otherwise text: 01 and 1 may be two schools."""
    positions, cells = pd.factorize(series.astype(object))
    texts = [composed(label_text(cell)).strip() for cell in cells]
    known = {text for text in texts if text not in _NO_LABEL and text not in request.na}
    kind = int if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in known) else str
    labels = [kind(text) if text in known else None for text in texts]
    return pd.Series(np.array([*labels, None], dtype=object)[positions], series.index, object)
