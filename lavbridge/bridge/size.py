"""Judges a model's size from its syntax, so that one too large never reaches lavaan."""

import math
import re

from lavbridge import capacity
from lavbridge.bridge.syntax import EXPRESSION_OPERATORS, statements
from lavbridge.model.layout import Layout


def checked_rows(syntax: str, n_groups: int = 1, n_thresholds: int = 0) -> int:
    """About how many rows lavaan's table will have. Too many rows or variables are refused."""
    model = statements(syntax)
    names: set[str] = set()
    left, right = ({op: set[str]() for op in ("=~", "~")} for _ in range(2))
    written = 0
    for _, lhs, op, rhs in model:
        if op not in (":", *EXPRESSION_OPERATORS):
            lefts, rights = _terms(lhs), _terms(rhs)
            written += len(lefts) * len(rights)
            names.update(lefts, () if op == "|" else rights)
            left.get(op, set()).update(lefts)
            right.get(op, set()).update(rights)
    names.discard("")
    capacity.check("variables", len(names))
    capacity.check("terms", written)
    latent, indicators, outcomes, predictors = left["=~"], right["=~"], left["~"], right["~"]
    correlated = (
        latent - indicators - outcomes,
        predictors - indicators - outcomes - latent,
        outcomes - indicators - predictors,
    )
    added = 2 * len(names) + n_thresholds + sum(math.comb(len(some), 2) for some in correlated)
    in_blocks = any(statement[1:3] == ("group", ":") for statement in model)
    n_rows = n_groups * added + (1 if in_blocks else n_groups) * written
    capacity.check("rows", n_rows)
    return n_rows


def check_layout(layout: Layout) -> None:
    """Refuse too many parameters. Rows with one label count once."""
    rows = enumerate(zip(layout.table["free"], layout.table["label"], strict=True))
    capacity.check("parameters", len({label or k for k, (free, label) in rows if free}))


def _terms(side: str) -> list[str]:
    """Each term's variable, or "" for an intercept."""
    while "(" in side:
        side = re.sub(r"\([^()]*\)", "", side)
    lasts = (re.split(r"[*?]", term)[-1].strip() for term in side.split(" + "))
    return ["" if last[:1].isdigit() else last for last in lasts]
