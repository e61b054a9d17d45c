"""Adds to a table the parameters that are no cell of the path graph, such as a mixture's logits."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

AUXILIARY, COMPUTED = "auxiliary", "computed"  # what such rows have in the column of matrices
_BLANK = dict.fromkeys(("lhs", "op", "rhs", "label", "plabel", "mat", "prior_class", "default"), "")
_BLANK_NUMBERS = dict.fromkeys(("user", "block", "group", "free", "exo"), 0)


@dataclass(frozen=True)
class Auxiliary:
    """One parameter. Its prior, `default` unless the user sets its class, is on its value."""

    lhs: str
    op: str
    rhs: str
    prior_class: str
    default: str = ""
    value: float = 0.0  # where a free one starts
    free: bool = True
    unit: float = 1.0
    bounds: tuple[float, float] = (-math.inf, math.inf)
    label: str = ""
    group: int = 1


def auxiliary_table(
    parameters: Iterable[Auxiliary],
    statements: Iterable[tuple[str, str, str]] = (),
    onto: Mapping[str, list[Any]] | None = None,
    computed: Mapping[str, str] | None = None,
) -> dict[str, list[Any]]:
    """The columns of a `Layout`'s table: the rows of `onto`, then these.

    `statements` are constraints and `:=` on labels, each as (lhs, op, rhs). `computed` maps names
    to descriptions: they are reported as `:=` is, but their family works them out.
    """
    records = table_records(onto or {})
    records += [_record(parameter) for parameter in parameters]
    records += [{"lhs": lhs, "op": op, "rhs": rhs, "user": 1} for lhs, op, rhs in statements]
    records += [
        {"lhs": name, "op": ":=", "rhs": text, "mat": COMPUTED}
        for name, text in (computed or {}).items()
    ]
    blank = _BLANK | _BLANK_NUMBERS | {"prior": "", "ustart": math.nan}
    names = dict.fromkeys([*blank, *(name for record in records for name in record)])
    return {
        name: [record.get(name, blank.get(name, math.nan)) for record in records] for name in names
    }


def table_records(table: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """A table's columns as rows."""
    return [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]


def _record(parameter: Auxiliary) -> dict[str, Any]:
    record = asdict(parameter)
    record["lower"], record["upper"] = record.pop("bounds")
    record["ustart"] = record.pop("value")
    return record | {
        "mat": AUXILIARY,
        "block": parameter.group,
        "free": int(parameter.free),
        "user": 1,
    }
