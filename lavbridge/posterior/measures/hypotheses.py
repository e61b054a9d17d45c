"""The posterior probability of statements about parameters."""

import operator
import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from lavbridge.arrays import Bools, Floats
from lavbridge.errors import ModelError, listing, suggestion
from lavbridge.model.expressions import Tree, evaluate, names_in, parse
from lavbridge.model.spec import Spec
from lavbridge.posterior.dimensions import rows_named, takes_a_value
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.standardize import (
    Standardization,
    Standardized,
    scaled_variables,
    standardization,
    unitless,
)
from lavbridge.posterior.tables import summarize

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_DEEPEST = 50
# A name as in draws(), or one that is already quoted.
_ROW_NAME = re.compile(
    r"`[^`]*`|[\w.:]+\s*(?:=~|~~|~|\|(?=\s*(?:t\d+|slip|guess)\b(?:\.[gl]\d+)*(?![\w.])))\s*[\w.:]+"
)


def hypothesis(
    posterior: Posterior,
    statements: str | Iterable[str],
    standardized: Standardized = False,
    prob: float = 0.95,
    interval: str = "eti",
) -> pd.DataFrame:
    """A row for each statement. A single comparison also gets summaries of left less right."""
    given = list(statements) if isinstance(statements, list | tuple) else [statements]
    if not all(isinstance(text, str) for text in given):
        raise ModelError('A hypothesis is text, such as "a > b", or a list of such texts.')
    texts = [
        part.strip() for text in given for part in re.split(r"[;\n]", str(text)) if part.strip()
    ]
    if not texts:
        raise ModelError('The hypothesis is empty. Write one such as "a > b".')
    results = [
        _judge(text, _quoted(text), partial(_side, posterior, standardized, text)) for text in texts
    ]
    holds = np.stack([result[0] for result in results], axis=2).astype(float)
    share = holds.mean(axis=(0, 1))
    with np.errstate(divide="ignore"):
        odds = share / (1 - share)
    differences = np.stack([result[1] for result in results], axis=2)
    return pd.DataFrame(
        {"hypothesis": texts}
        | summarize(differences, prob, interval)
        | {"prob": share, "mcse": posterior.monte_carlo_error(holds), "odds": odds}
    )


def _row_of_name(spec: Spec) -> dict[str, int]:
    rows = dict(spec.relations.row_named)
    for k, row in enumerate(spec.rows):
        rows[row.name] = k
        if row.op == "~~":
            suffix = row.name.removeprefix(f"{row.lhs}~~{row.rhs}")
            rows[f"{row.rhs}~~{row.lhs}{suffix}"] = k
    return rows


def _side(posterior: Posterior, standardized: Standardized, text: str, tree: Tree) -> Floats:
    """The draws of one side of a comparison."""
    values, rows = posterior.reported(standardized), _row_of_name(posterior.spec)
    for name in names_in(tree):
        if name not in rows:
            raise ModelError(
                f"The hypothesis {text!r} uses {name!r}, which is no label or parameter.{suggestion(name, rows)}"
            )
    if how := standardization(standardized):
        _check_standardized(posterior, how, text, tree)
    with np.errstate(all="ignore"):
        draws = evaluate(tree, lambda name: values[..., rows[name]])
    return np.broadcast_to(draws, values.shape[:2])


def _check_standardized(posterior: Posterior, how: Standardization, text: str, tree: Tree) -> None:
    """Refuse arithmetic on standardized rows that would not mean what it does on raw ones."""
    spec, values, rows = posterior.spec, posterior.reported(how), _row_of_name(posterior.spec)
    reasons = unitless(spec, how)
    for name in names_in(tree):
        if name in reasons:
            raise ModelError(reasons[name])
        tied = rows_named(spec, name) if name in spec.relations.row_named else []
        if not all(np.allclose(values[..., k], values[..., tied[0]]) for k in tied[1:]):
            raise ModelError(
                f"The hypothesis {text!r} uses {name!r}, whose rows differ once standardized. "
                f"Name one of {listing(spec.rows[k].name for k in tied)}."
            )
    if takes_a_value(tree, lambda name: spec.rows[rows[name]], scaled_variables(spec, how)):
        raise ModelError(
            f"The hypothesis {text!r} takes standardized slopes at a predictor's raw value. "
            "Define that quantity with := in the model, which is standardized as a whole."
        )


def _judge(text: str, part: str, draws_of: Callable[[Tree], Floats]) -> tuple[Bools, Floats]:
    """Whether a part of a statement holds in each draw, and the difference if it is one comparison."""
    while re.fullmatch(r"\(_+\)", _masked(part := part.strip())):
        part = part[1:-1]
    for separator, join in ((r"\|\|?", np.any), ("&&?", np.all)):
        if len(pieces := _split(separator, part)[::2]) > 1:
            holds = join([_judge(text, piece, draws_of)[0] for piece in pieces], axis=0)
            return holds, np.full(holds.shape, np.nan)
    return _compare(text, part, draws_of)


def _masked(text: str) -> str:
    """With underscores for quoted names and for whatever stands in parentheses."""
    depth, characters = 0, []
    for character in re.sub(r"`[^`]*`", lambda m: "_" * len(m[0]), text):
        depth -= character == ")"
        characters.append("_" if depth > 0 else character)
        depth += character == "("
        if depth > _DEEPEST:
            raise ModelError(f"A hypothesis may nest parentheses at most {_DEEPEST} deep.")
    return "".join(characters)


def _split(separator: str, text: str) -> list[str]:
    """Parts and separators in turn, leaving quoted names and parentheses whole."""
    found = re.finditer(separator, _masked(text))
    return [
        text[a:b] for a, b in pairwise([0, *(end for m in found for end in m.span()), len(text)])
    ]


def _quoted(text: str) -> str:
    return _ROW_NAME.sub(lambda m: m[0] if m[0][0] == "`" else f"`{''.join(m[0].split())}`", text)


def _compare(text: str, part: str, draws_of: Callable[[Tree], Floats]) -> tuple[Bools, Floats]:
    pieces = _split(r"[<>=!]=|[<>=]", part)
    if len(pieces) == 1:
        raise ModelError(f'The hypothesis {text!r} needs a comparison with < or >, as in "a > b".')
    if not set(pieces[1::2]) <= set(_COMPARISONS):
        raise ModelError(
            f"The hypothesis {text!r} is an exact equality, which has no posterior probability. State a "
            'tolerance, as in "abs(a - b) < 0.1", or fit the model with the equality and use compare().'
        )
    sides = [draws_of(parse(side)) for side in pieces[::2]]
    if np.isnan(sides).any():
        raise ModelError(
            f"The hypothesis {text!r} is undefined in some draws, as log(x) is for x < 0."
        )
    each = zip(pieces[1::2], pairwise(sides), strict=True)
    holds = np.all([_COMPARISONS[symbol](*pair) for symbol, pair in each], axis=0)
    return holds, sides[0] - sides[1] if len(sides) == 2 else np.full(holds.shape, np.nan)
