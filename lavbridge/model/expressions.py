"""Parses and evaluates the arithmetic in `:=`, in constraints and in hypotheses.

The grammar is R's. Evaluation is generic: names may stand for arrays of draws or for values on
a tape.
"""

import math
import operator
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from lavbridge import capacity
from lavbridge.errors import ModelError, suggestion
from lavbridge.model.tape import Value

_NUMBER = r"(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?+"


def _special(name: str) -> Callable[[Any], Any]:
    def function(x: Any) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(x)

    return function


def _larger(a: Any, b: Any) -> Any:
    for symbolic, other in ((a, b), (b, a)):
        if isinstance(symbolic, Value):
            return symbolic.maximum(symbolic.writer.value(other))
    return np.maximum(a, b)


_OF_ONE: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(np, name) for name in "sqrt exp log sin cos tan tanh".split()},
    "abs": abs,
    "atan": np.arctan,
    "atanh": np.arctanh,
    "log2": lambda x: np.log(x) / math.log(2),
    "log10": lambda x: np.log(x) / math.log(10),
    "plogis": lambda x: 1 / (1 + np.exp(-x)),
    "qlogis": lambda x: np.log(x / (1 - x)),
    "pnorm": _special("ndtr"),
    "qnorm": _special("ndtri"),
    "dnorm": lambda x: np.exp(-x * x / 2) / math.sqrt(2 * math.pi),
}
_OF_MANY: dict[str, Callable[[list[Any]], Any]] = {
    "sum": sum,
    "prod": math.prod,
    "mean": lambda xs: sum(xs) / len(xs),
    "max": lambda xs: reduce(_larger, xs),
    "min": lambda xs: -reduce(_larger, [-x for x in xs]),
}
FUNCTIONS = (*_OF_ONE, *_OF_MANY)
_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
}
_TOKEN = re.compile(rf"\s*+({_NUMBER}(?![\w.])|[\w.]+|`[^`]+`|\*\*|\S)")


@dataclass(frozen=True)
class Chain:
    """Operands combined from left to right. Being flat, a long sum needs no deep recursion."""

    first: Tree
    rest: tuple[tuple[str, Tree], ...]


@dataclass(frozen=True)
class Call:
    """A function of some arguments."""

    function: str
    arguments: tuple[Tree, ...]


type Tree = float | str | Chain | Call


def parse(text: str, opaque: Collection[str] = ()) -> Tree:
    """The tree of an expression. A name in backticks may hold any character.

    `opaque` names further functions, for a tree that is to be checked but not evaluated.
    """
    capacity.check("characters", len(text), "An expression")
    parser = _Parser(text, opaque)
    tree = parser.sum()
    parser.expect("")
    with np.errstate(all="ignore"):
        _constant(tree, text)
    return tree


def _constant(tree: Tree, text: str) -> float | None:
    """The value of a tree without names. Any such part that is not a finite number is an error."""
    if isinstance(tree, str):
        return None
    if isinstance(tree, Chain):
        value = _constant(tree.first, text)
        for symbol, operand in tree.rest:
            other = _constant(operand, text)
            if value is not None and other is not None:
                value = _constant(_OPERATORS[symbol](np.float64(value), other), text)
            else:
                value = _constant(math.inf, text) if (symbol, other) == ("/", 0) else None
        return value
    if isinstance(tree, Call):
        values = [_constant(argument, text) for argument in tree.arguments]
        known = tuple(value for value in values if value is not None)
        if len(known) < len(values) or tree.function not in FUNCTIONS:
            return None
        return _constant(evaluate(Call(tree.function, known), float), text)
    if not math.isfinite(tree):
        raise ModelError(f"Part of {text[:100]!r} works out to {tree}, not to a finite number.")
    return tree


def names_in(tree: Tree) -> Iterator[str]:
    """The names that an expression mentions, with repeats."""
    if isinstance(tree, str):
        yield tree
    elif isinstance(tree, Chain):
        for part in (tree.first, *(operand for _, operand in tree.rest)):
            yield from names_in(part)
    elif isinstance(tree, Call):
        for part in tree.arguments:
            yield from names_in(part)


def evaluate(tree: Tree, value_of: Callable[[str], Any]) -> Any:
    """An expression's value, given each name's."""
    if isinstance(tree, str):
        return value_of(tree)
    if isinstance(tree, Chain):
        result = evaluate(tree.first, value_of)
        for symbol, operand in tree.rest:
            result = _OPERATORS[symbol](result, evaluate(operand, value_of))
        return result
    if isinstance(tree, Call):
        arguments = [evaluate(argument, value_of) for argument in tree.arguments]
        if tree.function in _OF_ONE:
            return _OF_ONE[tree.function](arguments[0])
        return _OF_MANY[tree.function](arguments)
    return np.float64(tree)


class _Parser:
    """Recursive descent, one method for each level of precedence."""

    def __init__(self, text: str, opaque: Collection[str]) -> None:
        self.text, self.opaque = text, opaque
        self.tokens = ["", *reversed(_TOKEN.findall(text.rstrip()))]
        self.depth = 0

    def fail(self, problem: str) -> ModelError:
        return ModelError(f"Cannot read the expression {self.text[:100]!r}: {problem}")

    def expect(self, token: str) -> None:
        if self.tokens[-1] != token:
            raise self.fail(f"{self.tokens[-1][:100] or 'the end'!r} is unexpected.")
        if token:
            self.tokens.pop()

    def chain(self, symbols: tuple[str, ...], operand: Callable[[], Tree]) -> Tree:
        first, rest = operand(), []
        while self.tokens[-1] in symbols:
            rest.append((self.tokens.pop(), operand()))
        return Chain(first, tuple(rest)) if rest else first

    def sum(self) -> Tree:
        return self.chain(("+", "-"), lambda: self.chain(("*", "/"), self.signed))

    def signed(self) -> Tree:
        self.depth += 1
        capacity.check("nesting", self.depth, "An expression")
        if self.tokens[-1] in ("+", "-"):
            tree: Tree = Chain(0.0, ((self.tokens.pop(), self.signed()),))
        else:
            tree = self.atom()
            if self.tokens[-1] in ("^", "**"):
                self.tokens.pop()
                tree = Chain(tree, (("^", self.signed()),))
        self.depth -= 1
        return tree

    def atom(self) -> Tree:
        token = self.tokens[-1]
        if not re.fullmatch(r"\(|[\w.][\w.+-]*|`[^`]+`", token):
            raise self.fail(f"{token[:100] or 'the end'!r} is unexpected.")
        self.tokens.pop()
        if token == "(":
            tree = self.sum()
            self.expect(")")
            return tree
        if self.tokens[-1] == "(":
            return self.call(token)
        if re.fullmatch(_NUMBER, token):
            return float(token)
        return math.pi if token == "pi" else token.strip("`")

    def call(self, function: str) -> Tree:
        if function not in FUNCTIONS and function not in self.opaque:
            raise self.fail(
                f"there is no function {function[:100]!r}.{suggestion(function, FUNCTIONS)}"
            )
        self.expect("(")
        wrapped = function in _OF_MANY and self.tokens[-2:] == ["(", "c"]
        if wrapped:
            del self.tokens[-2:]
        arguments = [self.sum()]
        while self.tokens[-1] == ",":
            self.tokens.pop()
            arguments.append(self.sum())
        for _ in range(1 + wrapped):
            self.expect(")")
        if len(arguments) > 1 and (function in _OF_ONE or (function == "mean" and not wrapped)):
            raise self.fail(f"{function}() takes one argument.")
        return Call(function, tuple(arguments))
