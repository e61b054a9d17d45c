"""Which of a model's columns are categorical predictors, and what their levels are."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
from pandas.api import types

from lavbridge import capacity
from lavbridge.errors import DataError, ModelError, listing, suggestion
from lavbridge.model.columns import column, distinct
from lavbridge.model.data import label_text
from lavbridge.model.dummies import Levels, dummy_names, expanded, is_blank, source_column
from lavbridge.model.options import Options

type ValueLabels = Mapping[Any, str]  # the word for each code, in SPSS, Stata and haven

# Numbers, amounts such as "$1,200" or "12%", and dates.
_AMOUNT = re.compile(
    r"[-+]?[$€£]? ?[.,]?\d[\d.,' ]*(e[-+]?\d+)?[%$€£]?|[-+]?inf|\d+[-/]\d+[-/]\d+.*", re.IGNORECASE
)
_SCALE_LABEL = re.compile(
    r"^\W*\d|\b((dis)?agree|(dis|un)?satisfied|(un)?(likely|important|happy|true)|strongly|very|"
    r"extremely|somewhat|slightly|moderate(ly)?|fairly|quite|completely|neutral|neither|not at all|"
    r"a little|a lot|never|rarely|seldom|sometimes|often|always|daily|weekly|monthly|poor|fair|"
    r"good|bad|excellent|low|medium|high|mild|severe)\b",
    re.IGNORECASE,
)


class Uses(NamedTuple):
    """The names in a model's formulas, with products taken apart."""

    predicting: tuple[str, ...]  # on the right of ~, or among `class_covariates`
    modelled: tuple[str, ...]  # anywhere else

    @property
    def covariates(self) -> tuple[str, ...]:
        """The names that do nothing but predict."""
        return tuple(name for name in self.predicting if name not in self.modelled)


class Seen(NamedTuple):
    """What some rows show of a column of text or of unordered categories."""

    values: list[Any]  # at most one more than a predictor may have
    order: list[Any] | None  # a Categorical's own


def may_be_nominal(dtype: Any) -> bool:
    """Whether a column of this type is text or an unordered Categorical."""
    if isinstance(dtype, pd.CategoricalDtype):
        return not dtype.ordered
    return bool(types.is_object_dtype(dtype) or types.is_string_dtype(dtype))


def are_words(values: Collection[Any]) -> bool:
    """Whether text names categories. With a number among it, it is more likely numbers gone wrong."""
    return bool(values) and all(
        isinstance(value, str) and not _AMOUNT.fullmatch(value.strip()) for value in values
    )


def labelled_categories(
    codes: pd.Series, labels: ValueLabels, nominal: bool | None = None
) -> pd.Series:
    """A column with value labels as a Categorical in the order of its codes, if it is nominal.

    Where the file does not say, it is if each value has a label and the labels are not a rating
    scale's. In doubt dummies are the safe reading: they assume nothing about the codes.
    """
    if nominal is False or not (nominal or labels):
        return codes
    values = codes.dropna().drop_duplicates().sort_values().tolist()
    if nominal is None:
        rated = sum(bool(_SCALE_LABEL.search(label)) for label in labels.values())
        if set(values) - set(labels) or rated >= max(2, len(labels) / 2):
            return codes
    words = [labels.get(value, label_text(value)) for value in values]
    names = words if len(set(words)) == len(words) else list(map(label_text, values))
    return codes.astype(pd.CategoricalDtype(values)).cat.rename_categories(names)


def candidates(frame: pd.DataFrame, uses: Uses, items: Collection[str]) -> list[str]:
    """The model's columns whose type allows levels, but for the ordinal `items`."""
    names = [*(source_column(name, frame.columns) for name in uses.predicting), *uses.modelled]
    return [
        name
        for name in dict.fromkeys(names)
        if name in frame.columns and name not in items and may_be_nominal(column(frame, name).dtype)
    ]


def seen_in(series: pd.Series) -> Seen:
    """The distinct values of one frame's or one partition's column."""
    values = [value for value in distinct(series)[1] if not is_blank(value)]
    order = series.cat.categories.tolist() if series.dtype == "category" else None
    return Seen(values[: capacity.CEILINGS["levels"].most + 1], order)


def found_levels(
    pieces: Mapping[str, Sequence[Seen]], uses: Uses, columns: Collection[Any], options: Options
) -> Levels:
    """The levels of those candidates that are categorical, from all imputations or partitions."""
    levels = {}
    for name, seen in pieces.items():
        values, declared = _in_order(seen), seen[0].order is not None
        if name in uses.modelled and name not in uses.predicting:
            # As in lavaan, a factor of two levels may stand anywhere.
            if declared and len(values) == 2 and all(isinstance(x, str) for x in values):
                levels[name] = values
        elif declared or are_words(values):
            _check_role(name, values, uses, options)
            _check_levels(name, values, columns, declared)
            levels[name] = values
    for name in uses.predicting:
        _check_dummy(name, source_column(name, columns), levels)
    return levels


def _in_order(pieces: Sequence[Seen]) -> tuple[Any, ...]:
    values = {value for piece in pieces for value in piece.values}
    for order in (piece.order for piece in pieces):
        if order is not None and values <= set(order):
            return tuple(value for value in order if value in values)
    return tuple(
        sorted(values, key=lambda x: (0, x) if isinstance(x, int | float) else (1, str(x)))
    )


def _check_role(name: str, values: Sequence[Any], uses: Uses, options: Options) -> None:
    if name in (options.group, options.cluster):
        raise ModelError(
            f"{name!r} labels the groups or clusters, so it cannot be a predictor as well."
        )
    if name in uses.modelled and len(values) > 2:
        raise ModelError(
            f"{name!r} has unordered categories ({listing(values)}), so it can only stand on the "
            "right of ~. If they have an order, make it an ordinal item or numbers."
        )


def _check_levels(
    name: str, values: Sequence[Any], columns: Collection[Any], declared: bool
) -> None:
    most, _, advice, _ = capacity.CEILINGS["levels"]
    if len(values) > most:
        raise DataError(
            f"The categorical predictor {name!r} has more than the {most} levels that are "
            f"supported: {listing(values[:4])}, and so on. {advice}"
        )
    if not declared:
        for a, b in _alike(values, list(map(_spelling, values))):
            raise DataError(
                f"Column {name!r} has both {a!r} and {b!r}. Spell them alike or, if they are two "
                "levels, make the column a Categorical or a factor, or name it in --nominal."
            )
    if len(values) > 2:
        names = dummy_names(name, values)
        for a, b in _alike(values[1:], names):
            raise DataError(
                f"The levels {a!r} and {b!r} of {name!r} would give dummies of one name. Rename one."
            )
        for taken in (dummy for dummy in names if dummy in columns):
            raise DataError(
                f"{taken!r} names both a column and a dummy of {name!r}. Rename or drop that column."
            )


def _spelling(text: object) -> str:
    """Without case, width, spacing or a closing stop. Other marks count, as in A+ and A-."""
    plain = unicodedata.normalize("NFKC", str(text)).casefold()
    return "".join(filter(str.isprintable, "".join(plain.split()))).rstrip(".,;")


def _alike(values: Sequence[Any], keys: Sequence[str]) -> Iterable[tuple[Any, Any]]:
    return ((values[keys.index(key)], values[k]) for k, key in enumerate(keys) if key in keys[:k])


def _check_dummy(name: str, source: str, levels: Levels) -> None:
    if source != name and source in levels:
        names = dummy_names(source, levels[source])
        if name not in names:
            raise DataError(
                f"{name!r} is no column, and no dummy of {source!r}. Against its reference level "
                f"{listing(levels[source][:1])}, that has {listing(names)}.{suggestion(name, names)}"
            )


def with_dummy_options(options: Options, levels: Levels) -> Options:
    """The options with dummies wherever they name a categorical predictor."""
    layout = dict(options.layout)
    if "group_partial" in layout:
        rows = (text.rpartition("~") for text in layout["group_partial"])
        layout["group_partial"] = tuple(
            lhs + op + term for lhs, op, rhs in rows for term in expanded(rhs, levels if op else {})
        )
    covariates = (dummy for name in options.class_covariates for dummy in expanded(name, levels))
    return replace(options, layout=layout, class_covariates=tuple(dict.fromkeys(covariates)))
