"""Ties, equalities, inequalities and `:=`: which rows are one parameter, and which follow from others."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from types import SimpleNamespace
from typing import Any

from lavbridge.errors import ModelError, listing, suggestion
from lavbridge.kernels import instructions as op
from lavbridge.model.expressions import Chain, Tree, evaluate, names_in, parse
from lavbridge.model.graph import connected
from lavbridge.model.layout import Layout
from lavbridge.model.table import CONSTRAINT_OPERATORS, Role, Row
from lavbridge.model.tape import Value, Writer


@dataclass(frozen=True)
class Constraint:
    """One `==`, `<` or `>` statement."""

    text: str
    op: str
    lhs: Tree
    rhs: Tree
    by_user: bool

    @property
    def excess(self) -> Tree:
        """What is zero under an equality, and positive under an inequality."""
        larger, smaller = (self.rhs, self.lhs) if self.op == "<" else (self.lhs, self.rhs)
        return Chain(larger, (("-", smaller),))


@dataclass(frozen=True)
class Relations:
    """Each set of tied free rows goes by the number of its first row, its leader.

    A leader is derived if an equality gives its value, and otherwise it is a parameter.
    """

    leader: Mapping[int, int]  # for each free row
    row_named: Mapping[str, int]
    definitions: Mapping[str, Tree]  # each after those that it uses
    constraints: tuple[Constraint, ...]  # all but the ties
    linear: dict[int, tuple[dict[int, float], float]] = field(
        default_factory=dict
    )  # weights, constant
    nonlinear: dict[int, Tree] = field(default_factory=dict)
    without_prior: set[int] = field(default_factory=set)

    @property
    def parameters(self) -> list[int]:
        """The leaders that are not derived, in table order."""
        return sorted(set(self.leader.values()) - set(self.linear) - set(self.nonlinear))


class Circular(Exception):
    """A value was needed to work out that same value."""


class Resolver:
    """Gives the value of any row or expression on a tape, from the parameters' values."""

    def __init__(
        self,
        rows: Sequence[Row],
        relations: Relations,
        writer: Writer,
        parameter: Callable[[int], Value],
    ) -> None:
        self.rows, self.relations, self.writer, self._parameter = rows, relations, writer, parameter
        self._known: dict[int | str, Value] = {}
        self._open: set[int | str] = set()

    def row(self, k: int) -> Value:
        """The value of table row k."""
        if not self.rows[k].free:
            return self.writer.value(self.rows[k].value)
        return self._once(self.relations.leader[k])

    def expression(self, tree: Tree) -> Value:
        """The value of an expression in labels."""
        try:
            return self.writer.value(evaluate(tree, self._name))
        except TypeError:
            raise ModelError(
                "A constraint may use + - * / ^, sqrt, exp, log, abs, plogis, qlogis, sum, prod, mean, min and max."
            ) from None

    def _name(self, name: str) -> Value:
        return (
            self._once(name)
            if name in self.relations.definitions
            else self.row(self.relations.row_named[name])
        )

    def _once(self, key: int | str) -> Value:
        if key not in self._known:
            if key in self._open:
                raise Circular
            if len(self._open) > 60:
                raise ModelError("The constraints build on one another more than 60 deep.")
            self._open.add(key)
            try:
                self._known[key] = self._compute(key)
            finally:
                self._open.remove(key)
        return self._known[key]

    def _compute(self, key: int | str) -> Value:
        if isinstance(key, str):
            return self.expression(self.relations.definitions[key])
        if key in self.relations.nonlinear:
            return self.expression(self.relations.nonlinear[key])
        if key in self.relations.linear:
            weights, constant = self.relations.linear[key]
            return (
                self.writer.sum([self.row(k) * weight for k, weight in weights.items()]) + constant
            )
        return self._parameter(key)


def symbolic(rows: Sequence[Row], relations: Relations) -> Resolver:
    """A resolver on a scratch tape, in which a parameter's slot holds its leader as index."""
    writer = Writer()
    return Resolver(rows, relations, writer, lambda k: writer.emit(op.FREE, 0, index=k))


def on_arrays(
    rows: Sequence[Row], relations: Relations, parameter: Callable[[int], Any]
) -> Resolver:
    """A resolver for numbers, or for arrays of draws."""
    arrays: Any = SimpleNamespace(value=lambda x: x, sum=sum)
    return Resolver(rows, relations, arrays, parameter)


def linear_part(value: Value) -> tuple[dict[int, float], list[int]]:
    """A symbolic value's weight on each leader, and the slots of its other terms."""
    instructions = value.writer.instructions
    weights = {
        instructions[slot][3]: w
        for slot, w in value.terms.items()
        if instructions[slot][0] == op.FREE
    }
    return weights, [slot for slot in value.terms if instructions[slot][0] != op.FREE]


def defined_values(relations: Relations, value_of: Callable[[str], Any]) -> dict[str, Any]:
    """The value of each `:=`, given the value of each row's label."""
    values: dict[str, Any] = {}
    for label, tree in relations.definitions.items():
        values[label] = evaluate(
            tree, lambda name: values[name] if name in values else value_of(name)
        )
    return values


def relate(rows: Sequence[Row], layout: Layout) -> Relations:
    """Read a table's constraints, and solve the equalities."""
    row_named: dict[str, int] = {}
    for k, row in enumerate(rows):
        if row.role is not Role.DEFINED:
            row_named.setdefault(row.label, k)
            row_named.setdefault(row.plabel, k)
    row_named.pop("", None)
    definitions, constraints = _definitions(rows, row_named), _constraints(layout)
    for constraint in constraints:
        _check_names(constraint.text, constraint.excess, [*row_named, *definitions])
    pairs = {c: pair for c in constraints if (pair := _tied_pair(c, rows, row_named))}
    free = [k for k, row in enumerate(rows) if row.free]
    links = [*pairs.values(), *(_covariate_moments(rows) if layout.options.classes else ())]
    leader = {k: tied[0] for tied in connected(free, links) for k in tied}
    rest = tuple(c for c in constraints if c not in pairs)
    relations = Relations(leader, row_named, definitions, rest)
    _solve(rows, relations)
    if not relations.parameters:
        raise ModelError("The model has no free parameter.")
    # An equality of fixed rows has now been checked, and says nothing more.
    kept = (c for c in rest if c.op != "==" or rows_in(c, relations) & leader.keys())
    return replace(relations, constraints=tuple(kept))


def retied(
    rows: Sequence[Row],
    old: Relations,
    ties: Iterable[Sequence[int]],
    dropped: Collection[Constraint],
) -> Relations:
    """The relations once some rows are fixed or freed, with more ties and without some constraints."""
    free = [k for k, row in enumerate(rows) if row.free]
    links = [*(pair for pair in old.leader.items() if rows[pair[0]].free), *ties]
    leader = {k: tied[0] for tied in connected(free, links) for k in tied}
    kept = tuple(constraint for constraint in old.constraints if constraint not in dropped)
    relations = Relations(leader, old.row_named, old.definitions, kept)
    _solve(rows, relations)
    return relations


def rows_in(constraint: Constraint, relations: Relations) -> set[int]:
    """The rows that a constraint names, also through `:=`."""
    names, waiting = set[str](), [constraint.excess]
    while waiting:
        new = set(names_in(waiting.pop())) - names
        names |= new
        waiting += [relations.definitions[name] for name in new & relations.definitions.keys()]
    return {relations.row_named[name] for name in names - relations.definitions.keys()}


def linear_form(
    constraint: Constraint, rows: Sequence[Row], relations: Relations
) -> tuple[dict[int, float], float] | None:
    """For a linear equality, the weights on leaders and the constant that sum to zero."""
    unsolved = replace(relations, linear={}, nonlinear={})
    excess = symbolic(rows, unsolved).expression(constraint.excess)
    weights, others = linear_part(excess)
    return (weights, excess.constant) if constraint.op == "==" and not others else None


def _covariate_moments(rows: Sequence[Row]) -> list[list[int]]:
    """A covariate that is modelled only for its holes must not come to define a mixture's classes."""
    alike: dict[tuple[str, str, str], list[int]] = {}
    for k, row in enumerate(rows):
        if row.modelled_covariate and row.free:
            alike.setdefault((row.lhs, row.op, row.rhs), []).append(k)
    return list(alike.values())


def _constraints(layout: Layout) -> list[Constraint]:
    table = layout.table
    statements = [
        (lhs, symbol, rhs, user == 1)
        for lhs, symbol, rhs, user in zip(
            table["lhs"], table["op"], table["rhs"], table["user"], strict=True
        )
        if symbol in CONSTRAINT_OPERATORS
    ]
    return [
        Constraint(f"{_bare(lhs)} {symbol} {rhs}", symbol, parse(lhs), parse(rhs), by_user)
        for lhs, symbol, rhs, by_user in dict.fromkeys(statements)
    ]


def _bare(side: str) -> str:
    """A label without the parentheses that kept lavaan from reading its inequality as a bound."""
    return re.sub(r"^\(([\w.]+)\)$", r"\1", side)


def _check_names(text: str, tree: Tree, known: list[str]) -> None:
    for name in names_in(tree):
        if name not in known:
            labels = [label for label in known if not label.startswith(".p")]
            raise ModelError(
                f"{text!r} uses {name!r}, which labels no parameter.{suggestion(name, labels)}"
            )


def _definitions(rows: Sequence[Row], row_named: Mapping[str, int]) -> dict[str, Tree]:
    trees: dict[str, Tree] = {}
    for row in rows:
        if row.role is Role.DEFINED and not row.computed:
            if row.lhs in trees or row.lhs in row_named:
                raise ModelError(
                    f"{row.lhs!r} is defined by := and is already a label. Rename one."
                )
            trees[row.lhs] = parse(row.rhs)
    for label in {row.lhs for row in rows if row.computed} & set(trees):
        raise ModelError(f"The model reports {label!r} itself. Give that := another name.")
    for label, tree in trees.items():
        _check_names(f"{label} :=", tree, [*row_named, *trees])
    uses = {
        label: [name for name in names_in(tree) if name in trees] for label, tree in trees.items()
    }
    try:
        return {label: trees[label] for label in TopologicalSorter(uses).static_order()}
    except CycleError as error:
        raise ModelError(f"The definitions of {listing(error.args[1][1:])} are circular.") from None


def _tied_pair(
    constraint: Constraint, rows: Sequence[Row], row_named: Mapping[str, int]
) -> list[int]:
    sides = [
        row_named[s]
        for s in (constraint.lhs, constraint.rhs)
        if isinstance(s, str) and s in row_named
    ]
    alike = len(sides) == 2 and rows[sides[0]].role is rows[sides[1]].role
    return sides if constraint.op == "==" and alike and all(rows[k].free for k in sides) else []


def _lone_leaders(constraint: Constraint, relations: Relations) -> list[tuple[int, Tree]]:
    """The free rows that stand alone on one side, each with the other side."""
    sides = [(constraint.lhs, constraint.rhs), (constraint.rhs, constraint.lhs)]
    rows = [
        (relations.row_named.get(side, -1), other) for side, other in sides if isinstance(side, str)
    ]
    return [(relations.leader[k], other) for k, other in rows if k in relations.leader]


def _solve(rows: Sequence[Row], relations: Relations) -> None:
    resolver = symbolic(rows, relations)
    equalities = [(c, resolver.expression(c.excess)) for c in relations.constraints if c.op == "=="]
    for constraint, excess in equalities:
        if linear_part(excess)[1]:
            lone = [
                pair
                for pair in _lone_leaders(constraint, relations)
                if pair[0] not in relations.nonlinear
            ]
            if not lone:
                raise _unsolvable(constraint)
            relations.nonlinear[lone[0][0]] = lone[0][1]
            relations.without_prior.add(lone[0][0])
    for constraint, excess in equalities:
        weights, others = linear_part(excess)
        if not others:
            _eliminate(constraint, weights, excess.constant, rows, relations)
    resolver = symbolic(rows, relations)
    for constraint, _ in equalities:
        try:
            resolver.expression(constraint.excess)
        except Circular:
            raise _unsolvable(constraint) from None


def _unsolvable(constraint: Constraint) -> ModelError:
    return ModelError(
        f"The nonlinear equality {constraint.text!r} is not supported. Write it with one label alone "
        "on a side, set once, in terms of other labels: a == b*c."
    )


def _substituted(
    weights: dict[int, float], constant: float, solved: Mapping[int, tuple[dict[int, float], float]]
) -> tuple[dict[int, float], float]:
    total: dict[int, float] = {}
    for k, weight in weights.items():
        inner, shift = solved.get(k, ({k: 1.0}, 0.0))
        constant += weight * shift
        for j, inner_weight in inner.items():
            total[j] = total.pop(j, 0.0) + weight * inner_weight
            if abs(total[j]) <= 1e-10 * abs(weight * inner_weight):
                del total[j]
    return total, constant


def _eliminate(
    constraint: Constraint,
    weights: dict[int, float],
    constant: float,
    rows: Sequence[Row],
    relations: Relations,
) -> None:
    """Solve a linear equality for one leader. A label that the user set alone on a side loses its prior."""
    size = 1.0 + abs(constant)
    weights, constant = _substituted(weights, constant, relations.linear)
    if not weights:
        if not abs(constant) <= 1e-9 * size:
            raise ModelError(
                f"The constraint {constraint.text!r} cannot hold together with the rest of the model."
            )
        return
    choices = [k for k in weights if k not in relations.nonlinear]
    if not choices:
        raise _unsolvable(constraint)
    lone = [k for k, _ in _lone_leaders(constraint, relations) if k in choices]
    pivot = lone[0] if lone else max(choices, key=lambda k: (rows[k].role is Role.COEFFICIENT, k))
    if lone and constraint.by_user:
        relations.without_prior.add(pivot)
    scale = -1.0 / weights.pop(pivot)
    solution = {pivot: ({k: weight * scale for k, weight in weights.items()}, constant * scale)}
    for k, (old_weights, old_constant) in relations.linear.items():
        if pivot in old_weights:
            relations.linear[k] = _substituted(old_weights, old_constant, solution)
    relations.linear.update(solution)
