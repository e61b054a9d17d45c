"""What a model's formulas do with each name, and the formulas with dummies written out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from lavbridge.bridge.syntax import EXPRESSION_OPERATORS, Statement, statements
from lavbridge.errors import ModelError
from lavbridge.model.dummies import Levels, expanded, parts_of
from lavbridge.model.nominal import Uses

_TERM = re.compile(r"(.*[*?])?(.*)")
_PRIOR = re.compile(r'prior\((?:"[^"]*"|c\([^*]*\))\)\*')
_LABEL = re.compile(r'"|(?<![\w.])(?!NA\b|pi\b)(?:[^\W\d]|\.(?!\d))[\w.]*+(?!\()')

type _Slope = tuple[str, frozenset[str]]  # an outcome, and the parts of its term


def uses(syntax: str, class_covariates: Iterable[str] = ()) -> Uses:
    """Which names predict, and which the model explains or gives moments."""
    predicting, modelled = list(class_covariates), list[str]()
    for _, lhs, op, rhs in statements(syntax):
        if op not in (":", *EXPRESSION_OPERATORS):
            names = [name for _, name in _terms(rhs) if op != "|" and not name[:1].isdigit()]
            (predicting if op == "~" else modelled).extend(names)
            modelled += lhs.split(" + ")
    # To give a product moments says nothing of its parts.
    plain = dict.fromkeys(name for name in modelled if ":" not in name)
    return Uses(tuple(parts_of(predicting)), tuple(plain))


def written_out(syntax: str, levels: Levels) -> str:
    """The syntax with each predictor of over two levels as its dummies, on the same lines."""
    if all(len(known) <= 2 for known in levels.values()):
        return syntax
    model = statements(syntax)
    lines: list[list[str]] = [[] for _ in range(model[-1].line)]
    for _, block in groupby(model, lambda statement: statement.op == ":"):
        for line, lhs, op, rhs in _with_dummies(list(block), levels):
            lines[line - 1].append(f'{lhs}: "{rhs}"' if op == ":" else f"{lhs} {op} {rhs}")
    return "\n".join("; ".join(line) for line in lines)


def _terms(side: str) -> list[tuple[str, str]]:
    """Each term's modifiers, with their closing sign, and its variable."""
    texts: list[str] = []
    for piece in side.split(" + "):
        if texts and texts[-1].count("(") > texts[-1].count(")"):
            texts[-1] += f" + {piece}"
        else:
            texts.append(piece)
    return [_TERM.findall(text.strip())[0] for text in texts]


def _slope(outcome: str, term: str) -> _Slope:
    return outcome, frozenset(term.split(":"))


def _with_dummies(block: Sequence[Statement], levels: Levels) -> Iterator[Statement]:
    """A dummy that is also named by itself stays in its place among the others."""
    terms = [
        (outcome, modifiers, name)
        for statement in block
        if statement.op == "~"
        for outcome in statement.lhs.split(" + ")
        for modifiers, name in _terms(statement.rhs)
    ]
    implied = {
        _slope(outcome, dummy)
        for outcome, _, name in terms
        for dummy in expanded(name, levels)
        if dummy != name
    }
    own: dict[_Slope, str] = {}
    for outcome, modifiers, name in terms:
        if (slope := _slope(outcome, name)) in implied:
            own[slope] = own.get(slope, "") + modifiers
    for statement in block:
        if statement.op != "~":
            yield statement
            continue
        for outcome in statement.lhs.split(" + "):
            written = [
                text
                for modifiers, name in _terms(statement.rhs)
                if _slope(outcome, name) not in own
                for text in _dummy_terms(outcome, modifiers, name, levels, own)
            ]
            if written:
                yield statement._replace(lhs=outcome, rhs=" + ".join(written))


def _dummy_terms(
    outcome: str, modifiers: str, name: str, levels: Levels, own: dict[_Slope, str]
) -> Iterator[str]:
    """A dummy's own modifiers replace those of its term, but for a prior if it has none."""
    dummies, prior = expanded(name, levels), "".join(_PRIOR.findall(modifiers))
    if dummies != [name] and _LABEL.search(_PRIOR.sub("", modifiers)):
        raise ModelError(
            f"In {outcome} ~ {modifiers}{name}, one label would make the slopes of all levels equal. "
            f"Label a dummy, as in {outcome} ~ {name} + {modifiers}{dummies[0]}."
        )
    for dummy in dummies:
        if given := own.get(_slope(outcome, dummy)):
            yield ("" if _PRIOR.search(given) else prior) + given + dummy
        else:
            yield modifiers + dummy
