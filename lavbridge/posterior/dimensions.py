"""Dimensional analysis of `:=`: by which SDs a defined quantity is to be divided.

A slope of y on x is in units of y / x, so an indirect effect (m / x)(y / m) is in y / x. An
expression may have several readings, since a label may stand on several rows, and a slope may be
taken at some value of its predictor. The terms of a sum must agree, which settles most of them.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import reduce
from itertools import combinations
from typing import NamedTuple

from lavbridge.model.expressions import Call, Chain, Tree, evaluate, names_in
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role, Row

type Variable = tuple[int, str]  # a block and a name


class Scale(NamedTuple):
    """A variable's SD or, for a covariance, the product of two residual SDs."""

    block: int
    name: str
    covariance_row: int = -1


type Unit = frozenset[tuple[Scale, float]]  # with their powers
type Readings = dict[Unit, int]  # with how many predictors each takes at a value

_PURE: Unit = frozenset()
_MOST_READINGS = 200  # a product of labels tied over G groups has a power of G


class NoUnit(Exception):
    """Why an expression has no one unit."""


def powers(row: Row) -> list[tuple[Scale, float]]:
    """The variables in whose units a row is."""
    if not row.is_cell:
        return []
    target = (Scale(row.block, row.target), 1.0)
    if row.op in ("~1", "|"):
        return [target]
    return [target, (Scale(row.block, row.source), 1.0 if row.op == "~~" else -1.0)]


def rows_named(spec: Spec, label: str) -> list[int]:
    """All the rows that bear a label, or the one that another name stands for."""
    found = [k for k, row in enumerate(spec.rows) if row.label == label]
    return found or [spec.relations.row_named[label]]


def defined_units(spec: Spec, scaled: Collection[Variable]) -> Mapping[str, Unit | NoUnit]:
    """Each `:=`'s unit in the `scaled` variables, or why it has none."""
    if not spec.relations.definitions:
        return {}
    scaled = set(scaled) - _with_unit_variance(spec)
    found = _units(spec, scaled, lambda scale: scale)
    if spec.graph.n_blocks == 1:
        return found
    # A ratio of like quantities, such as an intraclass correlation, is a pure number in any blocks.
    pooled = _units(spec, scaled, lambda scale: scale._replace(block=0))
    return found | {name: _PURE for name in found if pooled[name] == _PURE}


def takes_a_value(tree: Tree, row_of: Callable[[str], Row], scaled: Collection[Variable]) -> bool:
    """Whether an expression has a unit only if a predictor is at some value, as in a + 5*c."""

    def named(name: str) -> Readings:
        return {_unit(own, scaled): n for own, n in reversed(list(_row_readings(row_of(name))))}

    try:
        return min(_readings(tree, named).values()) > 0
    except NoUnit:
        return False


def _with_unit_variance(spec: Spec) -> set[Variable]:
    """Those that the model itself standardizes."""
    fixed = {
        (row.block, row.lhs)
        for row in spec.rows
        if row.role is Role.VARIANCE and not row.free and row.value == 1
        if row.lhs in spec.graph.latent and row.lhs not in spec.latent_df
    }
    return fixed - {(row.block, row.target) for row in spec.rows if row.op in ("=~", "~")}


def _units(
    spec: Spec, scaled: Collection[Variable], merge: Callable[[Scale], Scale]
) -> dict[str, Unit | NoUnit]:
    known, found = dict[str, Readings](), dict[str, Unit | NoUnit]()

    def of_label(label: str) -> Iterator[tuple[Unit, int]]:
        for k in rows_named(spec, label):
            row = spec.rows[k]
            for own, n in _row_readings(row):
                yield _product((merge(s), power) for s, power in _unit(own, scaled)), n
            if row.role is Role.COVARIANCE and _unit(powers(row), scaled):
                yield frozenset({(Scale(row.block, "", k), 1.0)}), 0

    def named(name: str) -> Readings:
        if name not in known:
            if name in spec.relations.definitions:
                raise NoUnit(f"it is built on {name}, which has none")
            known[name] = _likeliest(of_label(name))
        return known[name]

    for name, tree in spec.relations.definitions.items():
        try:
            known[name] = _readings(tree, named)
            found[name] = _only(known[name])
        except NoUnit as reason:
            found[name] = reason
    return found


def _row_readings(row: Row) -> Iterator[tuple[list[tuple[Scale, float]], int]]:
    """A slope on x:w is also one on x times w, and one on x with w at some value."""
    yield powers(row), 0
    if row.is_cell and row.op == "~":
        parts = [(Scale(row.block, name), -1.0) for name in row.rhs.split(":")]
        for n in range(len(parts) + 1):
            for left in combinations(parts, len(parts) - n):
                yield [powers(row)[0], *left], n


def _unit(own: Iterable[tuple[Scale, float]], scaled: Collection[Variable]) -> Unit:
    return _product(pair for pair in own if pair[0][:2] in scaled)


def _product(pairs: Iterable[tuple[Scale, float]]) -> Unit:
    total: dict[Scale, float] = {}
    for scale, power in pairs:
        total[scale] = total.get(scale, 0.0) + power
    return frozenset((s, round(power, 12)) for s, power in total.items() if abs(power) > 1e-9)


def _rank(reading: tuple[Unit, int]) -> tuple[int, int, float]:
    """The likelier reading assumes fewer values, spans fewer blocks, and cancels more."""
    unit, n = reading
    return n, len({scale.block for scale, _ in unit}), sum(abs(power) for _, power in unit)


def _likeliest(readings: Iterable[tuple[Unit, int]]) -> Readings:
    found: Readings = {}
    for unit, n in sorted(readings, key=_rank):
        if len(found) < _MOST_READINGS:
            found.setdefault(unit, n)
    return found


def _only(readings: Readings) -> Unit:
    first, *others = sorted(readings.items(), key=_rank)
    if others and _rank(others[0]) == _rank(first):
        raise NoUnit("its labels stand on several rows, whose SDs differ")
    return first[0]


def _readings(tree: Tree, named: Callable[[str], Readings]) -> Readings:
    if isinstance(tree, str):
        return named(tree)
    if isinstance(tree, Chain) and _constant(tree) is None:
        return _of_chain(tree, named)
    if not isinstance(tree, Call):
        return {_PURE: 0}
    if tree.function in ("sum", "mean", "max", "min", "abs"):
        return _of_sum(tree.arguments, named)
    parts = [_readings(argument, named) for argument in tree.arguments]
    if tree.function == "prod":
        return reduce(_times, parts)
    if tree.function == "sqrt":
        return _raised(parts[0], 0.5)
    return _pure(parts, f"{tree.function}()")


def _of_chain(tree: Chain, named: Callable[[str], Readings]) -> Readings:
    symbol, second = tree.rest[0]
    if symbol in "+-":
        return _of_sum([tree.first, *(term for _, term in tree.rest)], named)
    found = _readings(tree.first, named)
    if symbol == "^":
        if (exponent := _constant(second)) is None:
            return _pure([found, _readings(second, named)], "a power")
        return _raised(found, exponent)
    for symbol, factor in tree.rest:
        found = _times(found, _raised(_readings(factor, named), 1 if symbol == "*" else -1))
    return found


def _of_sum(terms: Iterable[Tree], named: Callable[[str], Readings]) -> Readings:
    """The units that all terms can have, and that one has as it stands. Zero has every unit."""
    parts = [_readings(term, named) for term in terms if _constant(term) != 0] or [{_PURE: 0}]
    shared = _likeliest(
        (unit, sum(part[unit] for part in parts))
        for unit in parts[0]
        if all(unit in part for part in parts)
        if any(part[unit] == min(part.values()) for part in parts)
    )
    if not shared:
        raise NoUnit("its terms are standardized by different SDs")
    return shared


def _pure(parts: list[Readings], function: str) -> Readings:
    if any(part.get(_PURE) != min(part.values()) for part in parts):
        raise NoUnit(f"it takes {function} of a quantity that has units")
    return {_PURE: 0}


def _times(left: Readings, right: Readings) -> Readings:
    return _likeliest(
        (_product([*a, *b]), m + n) for a, m in left.items() for b, n in right.items()
    )


def _raised(readings: Readings, exponent: float) -> Readings:
    return _likeliest(
        (_product((scale, power * exponent) for scale, power in unit), n)
        for unit, n in readings.items()
    )


def _constant(tree: Tree) -> float | None:
    return None if any(names_in(tree)) else float(evaluate(tree, float))
