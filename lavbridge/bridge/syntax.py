"""Makes model syntax safe for lavaan, which runs modifiers and constraints as R code."""

import hashlib
import re

from lavbridge.errors import ModelError, suggestion
from lavbridge.model.expressions import FUNCTIONS

MAX_LENGTH = 1_000_000
MAX_NESTING = 50

_MODIFIERS = {"c", "prior", "label", "equal", "start", "lower", "upper", "fixed", "rep"}
_NOT_BUILT = {"efa": "Exploratory blocks, efa(),", "rv": "Random slopes, rv(),"}
_TOKEN = re.compile(
    r"""(?P<skip>[^\S\n]+|\#[^\n]*|![^\n]*)
      | (?P<string>"[^"\n]*"|'[^'\n]*')
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]))
      | (?P<name>[\w.]+)
      | (?P<forbidden><<?-|->|:::?|\|>)
      | (?P<symbol>[-+*/^~=<>|:?(),;\n\u02dc])
      | (?P<other>.)""",
    re.VERBOSE,
)
_LABEL = re.compile(r"[\w.\s~=|:*]*")
_PRIOR = re.compile(r"[\w.\s()\[\],+\-]*")
_REPEAT = re.compile(r"rep\s*\([^(),]*,\s*(times\s*=\s*)?\d{1,3}\s*\)")


def safe_syntax(syntax: str) -> str:
    """The syntax without comments, checked to call nothing but modifiers and arithmetic.

    It closes with a digest of itself, as lavaan's parse cache confuses texts that differ only in
    the order of their characters.
    """
    if not isinstance(syntax, str) or not syntax.strip():
        raise ModelError(
            "The model must be a string of lavaan syntax, such as 'f =~ x1 + x2 + x3'."
        )
    if len(syntax) > MAX_LENGTH:
        raise ModelError(f"The syntax has more than {MAX_LENGTH:,} characters.")
    text = _checked(syntax.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff"))
    return f"{text}\n# {hashlib.sha256(text.encode()).hexdigest()}\n"


def _checked(syntax: str) -> str:
    kept: list[str] = []
    calls: list[str] = []
    before: list[re.Match[str]] = []
    for token in _TOKEN.finditer(syntax):
        kind, text = token.lastgroup, token.group()
        if kind == "skip":
            kept.append(" ")
            continue
        kept.append(text)
        if kind == "other" or (kind == "forbidden" and not _is_negative_bound(syntax, token)):
            raise _error(syntax, token, f"{text!r} is R code or a stray mark, not lavaan syntax.")
        if kind == "string" and not (_PRIOR if "prior" in calls else _LABEL).fullmatch(text[1:-1]):
            raise _error(syntax, token, f"{text} is neither a label nor a prior.")
        if text == "(":
            calls.append(_called(syntax, before[-2:]))
        elif text == ")" and not calls:
            raise _error(syntax, token, "a parenthesis closes that was never opened.")
        elif text == ")":
            calls.pop()
        elif text == ":" and calls:
            raise _error(syntax, token, "write a sequence out, as in c(1, 2, 3).")
        if len(calls) > MAX_NESTING:
            raise _error(syntax, token, f"parentheses nest more than {MAX_NESTING} deep.")
        if text != "\n":
            before = [*before[-1:], token]
    if calls:
        raise _error(syntax, before[-1], "a parenthesis opened here or above is never closed.")
    return "".join(kept).replace("<-", "< -")


def _is_negative_bound(syntax: str, token: re.Match[str]) -> bool:
    """Whether `<-` is the middle of a bound such as `a<-0.5`."""
    return (
        token.group() == "<-"
        and re.match(r"[\d.]", syntax[token.end() : token.end() + 1]) is not None
    )


def _called(syntax: str, before: list[re.Match[str]]) -> str:
    """The function that an opening parenthesis after these tokens calls, if it is allowed."""
    if not before:
        return ""
    token, name = before[-1], before[-1].group()
    starts_line = syntax[token.end() :][:200].lstrip(" \t").startswith("\n")
    if token.lastgroup in ("symbol", "number", "forbidden") and name != ")":
        return ""
    if (
        starts_line
        and not syntax[: token.start()].rstrip(" \t").endswith("\n")
        and _is_statement(syntax, token.end())
    ):
        return ""
    if name in _NOT_BUILT:
        raise _error(syntax, token, f"{_NOT_BUILT[name]} are not supported.")
    allowed = _MODIFIERS | set(FUNCTIONS)
    joined = len(before) > 1 and before[0].lastgroup == "name"
    if name not in allowed or (joined and "\n" not in syntax[before[0].end() : token.start()]):
        hint = suggestion(name, allowed) if token.lastgroup == "name" else ""
        raise _error(syntax, token, f"{name}(...) is R code, which is not run.{hint}")
    if name == "rep" and not _REPEAT.match(syntax, token.start()):
        raise _error(syntax, token, "rep() takes one value and a count below 1,000.")
    return name


def _is_statement(syntax: str, position: int) -> bool:
    """Whether the next line is a constraint of its own, such as `(a + b) == 1`."""
    return re.compile(r"\s*\([^\n#!;\"']*(==|<|>)").match(syntax, position) is not None


def _error(syntax: str, token: re.Match[str], problem: str) -> ModelError:
    number = syntax.count("\n", 0, token.start())
    line = syntax.split("\n")[number].strip()
    return ModelError(f"Line {number + 1} of the model, {line[:100]!r}: {problem}")
