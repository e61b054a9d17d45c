"""Turns whatever stands for a model into syntax: text, a parameter table or a fitted lavaan object."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from lavbridge.bridge.session import RError, call, is_r_object
from lavbridge.bridge.syntax import EXPRESSION_OPERATORS
from lavbridge.errors import ModelError, listing
from lavbridge.model.layout import NOT_BUILT
from lavbridge.model.options import LAYOUT_KEYWORDS

_PLABEL = re.compile(r"(?<![\w.])\.p\d+\.(?![\w.])")
_NUMBERS = ("free", "ustart", "est", "exo", "user", "lower", "upper", "block")

type _Record = dict[str, Any]


class Source(NamedTuple):
    """The arguments of `Model`, with the model as syntax."""

    syntax: str
    kind: str
    options: dict[str, Any]
    data: Any


def resolve(
    model: Any, kind: str, options: Mapping[str, Any], data: Any, need_data: bool
) -> Source:
    """Add `constraints` to the syntax. A fitted object also supplies the options and data not given."""
    given = {name: value for name, value in options.items() if value is not None}
    extra = _lines("constraints", given.pop("constraints", []))
    if is_r_object(model):
        model, inherited, own = _from_r(model, need_data and data is None)
        given, data = inherited | given, own if data is None else data
    if isinstance(model, pd.DataFrame):
        if settled := sorted(set(given) & set(LAYOUT_KEYWORDS)):
            raise ModelError(
                f"A parameter table already says what is free and tied, so drop {listing(settled)}."
            )
        model, implied = _from_table(model, given.get("parameterization"))
        kind, given = "lavaan", implied | given
    return Source("\n".join([*_lines("The model", model), *extra]), kind, given, data)


def _lines(what: str, text: Any) -> list[str]:
    lines = list(text) if isinstance(text, list | tuple) else [text]
    if not all(isinstance(line, str) for line in lines):
        raise ModelError(f"{what} must be lavaan syntax in a string, not {type(text).__name__}.")
    return lines


def _from_r(model: Any, with_data: bool) -> tuple[pd.DataFrame, dict[str, Any], Any]:
    try:
        parts = call("model_parts", model=model, with_data=with_data).value
    except RError as error:
        raise ModelError(f"The R object cannot stand for a model: {error}") from None
    options = {name: value for name, value in parts["options"].items() if value}
    rows = parts["data"] and pd.DataFrame(parts["data"], [int(k) - 1 for k in parts["case"]])
    return pd.DataFrame(parts["table"]), options, None if rows is None else rows.sort_index()


def _from_table(table: pd.DataFrame, parameterization: Any) -> tuple[str, dict[str, Any]]:
    """Syntax that spells out every row, for lavaan's `lavaan()`, and the options that go with it."""
    records = _records(table)
    rows = [record for record in records if record["op"] not in EXPRESSION_OPERATORS]
    expressions = [record for record in records if record["op"] in EXPRESSION_OPERATORS]
    options: dict[str, Any] = {"fixed_x": any(map(_is_covariate_moment, rows))}
    items = {row["lhs"] for row in rows if row["op"] == "|"}
    residuals = [row for row in rows if row["op"] == "~~" and row["lhs"] == row["rhs"] in items]
    # Under delta, an item's residual variance looks fixed but follows from the other rows.
    moved = any(not row["free"] and abs(row["est"] - row["ustart"]) > 1e-8 for row in residuals)
    if items and (moved or parameterization == "delta"):
        options |= {"parameterization": "delta", "auto_var": True}
        rows = [row for row in rows if row["free"] or row not in residuals]
    labels = _label_rows(rows, expressions)
    n_levels = len({row.get("level", "") for row in rows})
    blocks = sorted({row["block"] for row in rows})
    above = {(row["lhs"], row["block"] - 1) for row in rows if row["op"] == "|" and n_levels > 1}
    lines = []
    for number, block in enumerate(blocks):
        if len(blocks) > n_levels and number % n_levels == 0:
            lines.append(f"group: table_{number // n_levels + 1}")
        if n_levels > 1:
            lines.append(f"level: {number % n_levels + 1}")
        lines += [
            _formula(row)
            for row in rows
            if row["block"] == block
            and not _is_covariate_moment(row)
            and not (row["op"] == "|" and number % 2 == 0 and (row["lhs"], block) in above)
        ]
    lines += filter(None, (_expression(record, labels) for record in expressions))
    return "\n".join(lines), options


def _records(table: pd.DataFrame) -> list[_Record]:
    if absent := [name for name in ("lhs", "op", "rhs", "free", "ustart") if name not in table]:
        raise ModelError(
            f"A frame given as the model must be a table from lavaan's parTable(), but it lacks "
            f"{listing(absent)}. The model comes first, then the data."
        )
    frame = table.astype(object).where(table.notna(), "").astype(str)
    for name in ("efa", "rv"):
        if name in frame and (frame[name] != "").any():
            raise ModelError(f"{NOT_BUILT[name]} not supported.")
    numbers = table.reindex(columns=_NUMBERS).apply(pd.to_numeric, errors="coerce").astype(float)
    if "block" not in table:
        places = frame.reindex(columns=["group", "level"], fill_value="").agg(tuple, axis=1)
        numbers["block"] = pd.factorize(places)[0] + 1.0
    frame = frame.reindex(columns=frame.columns.union(["label", "plabel", "prior"]), fill_value="")
    return list(frame.assign(**numbers).to_dict("records"))


def _label_rows(rows: list[_Record], expressions: list[_Record]) -> dict[str, str]:
    """Label the rows that are tied, or named by position, as positions will change.

    Returns the label that stands for each `plabel`.
    """
    named = {name for e in expressions for name in _PLABEL.findall(f"{e['lhs']} {e['rhs']}")}
    count, shared = Counter(row["free"] for row in rows), dict[float, str]()
    for k, row in enumerate(rows, 1):
        if not re.fullmatch(r"[^\W\d][\w.]*", row["label"]):
            row["label"] = f".t{k}." if row["plabel"] in named else ""
        if row["free"] > 0 and count[row["free"]] > 1:
            row["label"] = shared.setdefault(row["free"], row["label"] or f".t{k}.")
    return {row["plabel"]: row["label"] for row in rows}


def _is_covariate_moment(row: _Record) -> bool:
    return bool(row["exo"] == 1 and row["op"] in ("~~", "~1") and not row["free"] > 0)


def _formula(row: _Record) -> str:
    if row["free"] > 0:
        bounds = [f"{end}({row[end]!r})" for end in ("lower", "upper") if math.isfinite(row[end])]
        modifiers = ["NA", *bounds, *([f'prior("{row["prior"]}")'] if row["prior"] else [])]
    elif math.isfinite(value := row["est"] if math.isnan(row["ustart"]) else row["ustart"]):
        modifiers = [repr(value)]
    else:
        raise ModelError(f"The table fixes {row['lhs']} {row['op']} {row['rhs']} at no value.")
    modifiers += [f'label("{row["label"]}")'] if row["label"] else []
    op, rhs = ("~", "1") if row["op"] == "~1" else (row["op"], row["rhs"])
    return f"{row['lhs']} {op} {'*'.join([*modifiers, rhs])}"


def _expression(record: _Record, labels: Mapping[str, str]) -> str:
    lhs, rhs = (_PLABEL.sub(lambda m: labels.get(m[0], m[0]), record[s]) for s in ("lhs", "rhs"))
    if record["op"] == "==" and lhs == rhs:
        return ""
    if record["user"] == 2 and not _PLABEL.fullmatch(record["rhs"]):
        # In effect coding every loading keeps its prior, which a label alone on one side would not.
        return f"0 == {lhs} - ({rhs})"
    return f"{lhs} {record['op']} {rhs}"
