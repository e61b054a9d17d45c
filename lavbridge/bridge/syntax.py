"""Makes model syntax safe for lavaan, which runs modifiers and constraints as R code.

The text is cut into statements, and each is checked and written afresh on one line. lavaan then
sees no comment or line break that it could read in another way than we did.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from lavbridge import capacity
from lavbridge.errors import ModelError, suggestion
from lavbridge.model.expressions import FUNCTIONS, parse
from lavbridge.model.layout import NOT_BUILT
from lavbridge.model.priors import parse_prior

EXPRESSION_OPERATORS = ("==", "<", ">", ":=")

_NUMBERED_LINES = 1000  # lavaan is slow over empty lines too
_MODIFIERS = {"prior", "label", "equal", "start", "lower", "upper", "fixed"}
_CALLABLE = {*_MODIFIERS, *FUNCTIONS, "c", "rep"}
_RESERVED = set("if else repeat while function for in next break efa".split())
# A group's name is the token's letter in a statement's shape; a symbol stands for itself.
_TOKEN = re.compile(
    r"""[^\S\n]+ | [\#!][^\n]*
      | (?P<s>"[^"\n]*"|'[^'\n]*')
      | (?P<d>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<n>[\w.]+)
      | (?P<O>=[ ]*~|<~|~\*~|~[ ]*~|\|~|==|:=|[~|<>])
      | (?P<symbol>[-+*/^:?(),;\n])
      | (?P<X>.)""",
    re.VERBOSE,
)
_TERM = re.compile(r"([-ndsg/^]+[*?])*(n(:n)?|d)|")
_LABEL = re.compile(r"[\w.~=|:* ]*")


class Statement(NamedTuple):
    """A formula, constraint, definition or, with the operator ":", a block's heading."""

    line: int
    lhs: str
    op: str
    rhs: str


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


@lru_cache(maxsize=8)
def statements(syntax: str) -> tuple[Statement, ...]:
    """The statements of a model, checked to call nothing but modifiers and arithmetic."""
    capacity.check("characters", len(syntax))
    text = re.sub(r"\r\n?", "\n", syntax).replace("\u02dc", "~").lstrip("\ufeff")
    found, joined = [], _joined(_pieces(text))
    capacity.check("statements", len(joined))
    capacity.check("tokens", sum(map(len, joined)))
    for tokens in joined:
        try:
            found.append(_statement(tokens))
        except ModelError as error:
            first, last = tokens[0].line, tokens[-1].line
            where = f"Line {first}" if first == last else f"Lines {first} to {last}"
            source = text.split("\n")[first - 1].strip()
            raise ModelError(f"{where} of the model, {source[:100]!r}: {error}") from None
    capacity.check("expressions", sum(part.op in EXPRESSION_OPERATORS for part in found))
    if all(statement.op in (":", *EXPRESSION_OPERATORS) for statement in found):
        raise ModelError("The model has no formula, such as 'f =~ x1 + x2 + x3' or 'y ~ x'.")
    return tuple(found)


def render(model: Iterable[Statement]) -> str:
    """The text for lavaan, with each statement on its own line's number where the order allows.

    It closes with a digest of itself, as lavaan's parse cache confuses texts that differ only in
    the order of their characters.
    """
    lines: list[list[str]] = []
    for line, lhs, op, rhs in model:
        lines += [[] for _ in range(min(line, _NUMBERED_LINES) - len(lines))]
        # lavaan turns `a > 0` into a bound, which replaces any other bound on a.
        lines[-1].append(f"({lhs}) {op} {rhs}" if op in ("<", ">") else f"{lhs} {op} {rhs}")
    capacity.check("statements", sum(map(len, lines)), "The model, written out for each group,")
    text = "\n".join("; ".join(line) or "#" for line in lines)
    return f"{text}\n# {hashlib.sha256(text.encode(errors='replace')).hexdigest()}\n"


def _pieces(text: str) -> Iterator[list[_Token]]:
    """The tokens between line ends and semicolons."""
    line, piece = 1, list[_Token]()
    for match in _TOKEN.finditer(text + "\n"):
        kind, token = match.lastgroup, match.group()
        if token in ("\n", ";"):
            if piece:
                yield piece
            line, piece = line + (token == "\n"), []
        elif kind is not None:
            piece.append(_Token(token if kind == "symbol" else kind, token, line))


def _joined(pieces: Iterable[list[_Token]]) -> list[list[_Token]]:
    """A statement runs on while it is unfinished, or if the next line cannot stand alone."""
    joined: list[list[_Token]] = []
    depth, has_operator = 0, False
    for piece in pieces:
        shape = _shape(piece)
        follows = shape[0] not in "ndsX(" and not (has_operator and "O" in shape)
        if joined and (depth > 0 or joined[-1][-1].kind not in "ndsX)" or follows):
            joined[-1] += piece
        else:
            joined.append(piece)
            depth, has_operator = 0, False
        depth += shape.count("(") - shape.count(")")
        has_operator |= "O" in shape
    return joined


def _shape(tokens: list[_Token]) -> str:
    return "".join(token.kind for token in tokens)


def _statement(tokens: list[_Token]) -> Statement:
    shape, line = _shape(tokens), tokens[0].line
    capacity.check("statement_tokens", len(tokens), "the statement")
    capacity.check("token_characters", max(len(t.text) for t in tokens), "a name, number or string")
    if "X" in shape:
        raise ModelError(f"{tokens[shape.index('X')].text!r} is R code or a stray mark.")
    if re.fullmatch(r"n:(s|[nd][-nd]*)", shape):
        label = "".join(token.text for token in tokens[2:]).strip("\"'")
        return Statement(line, tokens[0].text.lower(), ":", label)
    if gap := re.search(r"[ds)][nds(]|n[nds]", shape):
        a, b = (token.text for token in tokens[gap.start() : gap.end()])
        raise ModelError(
            f"nothing joins {a!r} and {b!r}. A name starts with a letter and holds no space."
        )
    outline = _outline(tokens)
    if shape.count("O") != 1 or "O" not in outline:
        raise ModelError("a statement needs exactly one operator, such as =~, ~, ~~, := or ==.")
    at = shape.index("O")
    lhs, op, rhs = _text(tokens[:at]), tokens[at].text.replace(" ", ""), _text(tokens[at + 1 :])
    if op not in EXPRESSION_OPERATORS:
        _check_formula(outline)
        _check_numbers(tokens[at + 1 :])
        _check_constants(op, tokens[at:])
    elif op == ":=" and (at != shape.count("n", 0, 1) or lhs == "pi"):
        raise ModelError("the left of := must be one new label.")
    else:
        parse(lhs), parse(rhs)
        lhs = f"({lhs})" if shape[0] in "+-" else lhs
    return Statement(line, lhs, op, rhs)


def _outline(tokens: list[_Token]) -> str:
    """Check each name, call and string. Returns the shape, with g for each part in parentheses."""
    calls: list[str] = []
    outline = []
    for i, (kind, text, line) in enumerate(tokens):
        if kind == "n" and text in _RESERVED and _shape(tokens[i + 1 : i + 2]) != "(":
            raise ModelError(f"{text!r} is a word of R or lavaan, and cannot be a name.")
        if kind == "s":
            tokens[i] = _Token(kind, _string(text[1:-1], "prior" in calls), line)
        if kind in ":?" and calls:
            raise ModelError(f"{text!r} cannot stand in parentheses. Write a list as c(1, 2, 3).")
        if not calls:
            outline.append("g" if kind == "(" else kind)
        if kind == "(":
            calls.append(_called(tokens, i, calls))
        elif kind == ")" and not calls:
            raise ModelError("a parenthesis closes that was never opened.")
        elif kind == ")":
            calls.pop()
    if calls:
        raise ModelError("a parenthesis is never closed.")
    return "".join(outline)


def _called(tokens: list[_Token], i: int, calls: list[str]) -> str:
    """The function that the opening parenthesis at i calls, if any."""
    capacity.check("nesting", len(calls) + 1, "the statement")
    if i == 0 or tokens[i - 1].kind != "n":
        return ""
    name = tokens[i - 1].text
    if name in ("efa", "rv"):
        raise ModelError(f"{NOT_BUILT[name]} not supported.")
    if name not in _CALLABLE:
        raise ModelError(f"{name}(...) is R code, which is not run.{suggestion(name, _CALLABLE)}")
    if name in _MODIFIERS - {"label", "equal"} and any(calls):
        raise ModelError(f"{name}() must be outermost. For groups, write {name}(c(..., ...)).")
    if name == "rep" and not re.match(r"\([^(),]*,[0-9]{1,3}\)", _text(tokens[i : i + 8])):
        raise ModelError("rep() takes one value and a count below 1,000.")
    return name


def _string(text: str, is_prior: bool) -> str:
    if is_prior and text:
        return f'"{parse_prior(text)}"'
    if text.strip() == "pi":
        raise ModelError("pi is a number, and cannot be a label.")
    if not _LABEL.fullmatch(text):
        raise ModelError(f'{text!r} is not a label. A prior is written prior("...")*x.')
    return f'"{text.replace(" ", "")}"'


def _check_formula(outline: str) -> None:
    """lavaan would pass over part of a term such as `a*x1 - x2` without a word."""
    left, right = (side.split("+") for side in outline.split("O"))
    if not all(term in ("n", "n:n") for term in left):
        raise ModelError("the left of a formula takes names, joined by +.")
    if not right[-1] or not all(_TERM.fullmatch(term) for term in right):
        raise ModelError("the right of a formula takes terms such as x, a*x or x:z, joined by +.")
    capacity.check("modifiers", max(term.count("*") + term.count("?") for term in right), "a term")
    if any(len(re.findall(r"(?<![^*?])[-dg/^]+\*", term)) > 1 for term in right):
        raise ModelError("lavaan keeps the last of two values. Write a product as (0.2*1.5)*x.")


def _check_numbers(tokens: list[_Token]) -> None:
    """lavaan would take a modifier such as sqrt(-1) for NA, and free the row."""
    plain = {"s": "text", ":": "*", "?": "*"}
    parse("".join(plain.get(kind, text) for kind, text, _ in tokens), _CALLABLE)


def _check_constants(op: str, tokens: list[_Token]) -> None:
    """lavaan would take `y ~ 5` for a free intercept, and `y ~ x*0.5` for one that is labelled x."""
    depth = 0
    for before, token, after in zip(tokens, tokens[1:], [*_shape(tokens[2:]), "+"], strict=False):
        depth += (token.kind == "(") - (token.kind == ")")
        if depth or (token.kind, after) != ("d", "+"):
            continue
        if (op, token.text) != ("~", "1") and (
            before.kind in "*?" or (op == "~" and token.text != "0")
        ):
            raise ModelError(
                f"a term cannot end in {token.text}. A value goes first, as in {token.text}*x, or "
                f"{token.text}*1 for an intercept."
            )


def _text(tokens: list[_Token]) -> str:
    return "".join(f" {t.text} " if t.kind in "+-" else t.text for t in tokens).strip()
