"""The posterior probability of statements about parameters."""

import operator
import re
from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import pairwise

import numpy as np
import pandas as pd

from lavbridge.arrays import Bools, Floats
from lavbridge.errors import ModelError, suggestion
from lavbridge.model.expressions import evaluate, parse
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.tables import summarize

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# A name as in draws(), or one that is already quoted.
_ROW_NAME = re.compile(
    r"`[^`]*`|[\w.:]+\s*(?:=~|~~|~|\|(?=\s*(?:t\d+|slip|guess)\b(?:\.[gl]\d+)*(?![\w.])))\s*[\w.:]+"
)


def hypothesis(
    posterior: Posterior,
    statements: str | Iterable[str],
    standardized: bool = False,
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
    values, rows = posterior.reported(standardized), _row_of_name(posterior.spec)
    results = [_judge(text, values, rows) for text in texts]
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


def _judge(text: str, values: Floats, rows: Mapping[str, int]) -> tuple[Bools, Floats]:
    """Whether a statement holds in each draw, and the difference if it is one comparison."""
    quoted = _ROW_NAME.sub(lambda m: m[0] if m[0][0] == "`" else f"`{''.join(m[0].split())}`", text)
    alternatives = [
        [
            _comparisons(text, _unwrapped(part), values, rows)
            for part in _split(r"&&?", alternative)[::2]
        ]
        for alternative in _split(r"\|\|?", quoted)[::2]
    ]
    found = [[pair for part in parts for pair in part] for parts in alternatives]
    holds = reduce(operator.or_, [reduce(operator.and_, [h for h, _ in pairs]) for pairs in found])
    single = len(found) == 1 and len(found[0]) == 1
    return holds, found[0][0][1] if single else np.full(holds.shape, np.nan)


def _split(separator: str, text: str) -> list[str]:
    """Parts and separators in turn, leaving quoted names whole."""
    masked = re.sub(r"`[^`]*`", lambda m: "_" * len(m[0]), text)
    ends = [0, *(end for m in re.finditer(separator, masked) for end in m.span()), len(text)]
    return [text[a:b] for a, b in pairwise(ends)]


def _unwrapped(text: str) -> str:
    """Without parentheses around the whole."""
    text = text.strip()
    depth = np.cumsum([(character == "(") - (character == ")") for character in text])
    return text[1:-1] if len(text) > 2 and (depth[:-1] > 0).all() and text[-1] == ")" else text


def _comparisons(
    text: str, part: str, values: Floats, rows: Mapping[str, int]
) -> list[tuple[Bools, Floats]]:
    pieces = _split(r"[<>=!]=|[<>=]", part)
    if len(pieces) == 1:
        raise ModelError(f'The hypothesis {text!r} needs a comparison with < or >, as in "a > b".')
    if not set(pieces[1::2]) <= set(_COMPARISONS):
        raise ModelError(
            f"The hypothesis {text!r} is an exact equality, which has no posterior probability. State a "
            'tolerance, as in "abs(a - b) < 0.1", or fit the model with the equality and use compare().'
        )

    def value_of(name: str) -> Floats:
        if name not in rows:
            raise ModelError(
                f"The hypothesis {text!r} uses {name!r}, which is no label or parameter.{suggestion(name, rows)}"
            )
        return values[..., rows[name]]

    with np.errstate(all="ignore"):
        sides = [
            np.broadcast_to(evaluate(parse(side), value_of), values.shape[:2])
            for side in pieces[::2]
        ]
    if np.isnan(sides).any():
        raise ModelError(
            f"The hypothesis {text!r} is undefined in some draws, as log(x) is for x < 0."
        )
    return [
        (_COMPARISONS[symbol](left, right), left - right)
        for symbol, (left, right) in zip(pieces[1::2], pairwise(sides), strict=True)
    ]
