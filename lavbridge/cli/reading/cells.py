"""Turns cells into numbers and labels. What could be read in two ways is an error."""

import math
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from lavbridge.cli.reading.request import Request
from lavbridge.errors import DataError
from lavbridge.model.data import label_text

_NO_LABEL = {"", "NA", "."}
_NO_NUMBER = {"", "na", ".", "n/a", "nan", "null", "<na>", "#n/a", "#null!"}
_TRUTH = {"true": 1.0, "false": 0.0}
_OTHER = {".": ",", ",": "."}
_PLAIN = {
    mark: re.compile(rf"[+-]?([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][+-]?[0-9]+)?")
    for mark in _OTHER
}
# By decimal mark: numbers with their thousands set apart, by the other mark or in a way that is never one.
_GROUPED = {
    mark: re.compile(
        rf"[+-]?[1-9][0-9]{{0,2}}([{other}'\u2019 \xa0\u202f][0-9]{{3}})+([{mark}][0-9]*)?"
    )
    for mark, other in _OTHER.items()
}


def typed(frame: pd.DataFrame, request: Request, usual_decimal: str) -> pd.DataFrame:
    """The frame with its variables as numbers, its labels tidied and its missing cells as NaN."""
    numeric = [name for name in frame if name in request.variables]
    fractions = {name: _fractions(frame[name], request) for name in numeric}
    rest = {name: frame[name].drop(fractions[name].index) for name in numeric}
    texts = {name: _texts(rest[name], request) for name in numeric}
    decimal = request.decimal or _decimal_mark(frame, texts, usual_decimal)
    columns = {name: _numbers(rest[name], texts[name], decimal, request) for name in numeric}
    for name, values in fractions.items():
        if len(values):
            columns[name] = pd.concat(
                [columns[name], values.mask(values.isin(_codes(request, decimal)))]
            )
    for name in set(request.labels) - set(numeric):
        columns[name] = _labels(frame[name], request)
    return frame.assign(**columns)


def composed(text: str) -> str:
    """Text with one spelling for each accented letter. macOS often writes the other."""
    return unicodedata.normalize("NFC", text)


def _fractions(series: pd.Series, request: Request) -> pd.Series:
    """Most cells of a continuous column, read in bulk: those such as 1.25, which have one reading.

    The first is left out, to show the decimal mark and to be checked against it with the rest.
    """
    if series.dtype == object and types.infer_dtype(series, skipna=False) == "string":
        cells = series.astype("string[pyarrow]")
        for mark in _OTHER:
            plain = cells.str.fullmatch(rf"-?[0-9]+[{mark}][0-9]+") & ~cells.isin(request.na)
            sure = cells[plain & ~cells.str.fullmatch(rf"-?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}")]
            if len(sure):
                return sure.iloc[1:].str.replace(",", ".").astype(float)
    return pd.Series(index=series.index[:0], dtype=float)


def _texts(series: pd.Series, request: Request) -> dict[str, str]:
    """The column's distinct text cells that are not missing, each with its tidied form."""
    if types.is_numeric_dtype(series) or getattr(series.dtype, "ordered", False):
        return {}
    cells = (cell for cell in series.unique() if isinstance(cell, str))
    tidied = {cell: cell.strip().replace("\u2212", "-") for cell in cells}
    return {
        cell: text
        for cell, text in tidied.items()
        if text.lower() not in _NO_NUMBER and text not in request.na
    }


def _number(text: str, decimal: str) -> float | None:
    if _PLAIN[decimal].fullmatch(text):
        return float(text.replace(",", "."))
    if _GROUPED[decimal].fullmatch(text):
        return float(re.sub(rf"[^0-9{decimal}-]", "", text).replace(",", "."))
    return _TRUTH.get(text.lower())


def _decimal_mark(frame: pd.DataFrame, texts: dict[str, dict[str, str]], usual: str) -> str:
    """The one mark that the cells use. 1,234 alone settles nothing, unless the comma is usual here."""
    proof: dict[str, str] = {}
    doubt: dict[str, str] = {}
    for name, cells in texts.items():
        for mark, other in _OTHER.items():
            for cell, text in cells.items():
                if mark in text and mark not in proof and _number(text, mark) is not None:
                    found = proof if _number(text, other) is None else doubt
                    if mark not in found and (found is proof or _PLAIN[mark].fullmatch(text)):
                        found[mark] = _place(frame[name], cell)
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


def _place(series: pd.Series, cell: Any) -> str:
    row = series.index[(series == cell).to_numpy(dtype=bool, na_value=False)][0]
    return f"column {series.name!r}, row {row}: {cell!r}"


def _codes(request: Request, decimal: str) -> list[float]:
    """The missing-value codes that are numbers, so that -99 also covers -99.0."""
    numbers = (_number(code, decimal if decimal in code else ".") for code in request.na)
    return [number for number in numbers if number is not None]


def _numbers(series: pd.Series, texts: dict[str, str], decimal: str, request: Request) -> pd.Series:
    codes = _codes(request, decimal)
    if getattr(series.dtype, "ordered", False):
        return series.mask(series.isin([*request.na, *codes]))
    if not types.is_numeric_dtype(series):
        positions, cells = pd.factorize(series.astype(object))
        values = [_value(cell, texts, decimal) for cell in cells]
        if None in values:
            raise DataError(
                f"In {_place(series, cells[values.index(None)])} is not a number. Recode it as "
                "one or, if it stands for a missing value, name it with --na."
            )
        series = pd.Series(np.array([*values, math.nan])[positions], series.index)
    return series.mask(series.isin(codes)) if codes else series


def _value(cell: Any, texts: dict[str, str], decimal: str) -> float | None:
    if isinstance(cell, str):
        return _number(texts[cell], decimal) if cell in texts else math.nan
    return float(cell) if types.is_number(cell) or types.is_bool(cell) else None


def _labels(series: pd.Series, request: Request) -> pd.Series:
    """Whole numbers if all are written as such, and otherwise text: 01 and 1 may be two schools."""
    positions, cells = pd.factorize(series.astype(object))
    texts = [composed(label_text(cell)).strip() for cell in cells]
    known = {text for text in texts if text not in _NO_LABEL and text not in request.na}
    kind = int if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in known) else str
    labels = [kind(text) if text in known else None for text in texts]
    return pd.Series(np.array([*labels, None], dtype=object)[positions], series.index, object)
