"""When lavaan's delta parameterization is the theta one in other units, and what those units are.

Multiplying each item's y* and each factor by a number s of its own changes no likelihood. The delta
scale takes s = 1 / sd(y* | covariates) for each item whose residual variance is fixed, and the
other s so that fixed values, ties and constraints still hold. All these conditions are linear in
log s. Where they have no solution, delta is another model.
"""

from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.errors import ModelError
from lavbridge.model.constraints import Constraint, Relations
from lavbridge.model.expressions import evaluate
from lavbridge.model.graph import Graph
from lavbridge.model.layout import Layout
from lavbridge.model.table import Role, Row

_USE_THETA = 'Use parameterization="theta"; standardized=True then gives each y* unit variance.'


@dataclass(frozen=True)
class Rescaling:
    """A row on the delta scale is its value, or 1 for `~*~`, times the product of sd ** powers."""

    items: Ints  # (item, 2): the block and node of each sd(y* | covariates)
    powers: Floats  # (row, item)


def check_scales(layout: Layout, rows: Sequence[Row], relations: Relations, graph: Graph) -> None:
    """Refuse a scale factor that is a parameter, and a delta model that is not the theta one in other units."""
    for row in rows:
        if row.role is Role.SCALE and (row.free or row.value != 1):
            raise ModelError(
                f"The scale factor {row.name} cannot be freed or set. "
                f"Free or fix {row.lhs} ~~ {row.lhs} instead. {_USE_THETA}"
            )
    items, table = {row.lhs for row in rows if row.role is Role.THRESHOLD}, layout.table
    if layout.options.parameterization != "delta" or not items:
        return
    free = {(row.block + 1, row.lhs) for row in rows if row.role is Role.VARIANCE and row.free}
    columns = (table[name] for name in ("lhs", "op", "rhs", "block", "user"))
    for lhs, op, rhs, block, user in zip(*columns, strict=True):
        if user == 1 and op == "~~" and lhs == rhs and lhs in items:
            raise ModelError(f"{lhs}~~{lhs} is not a parameter on the delta scale. {_USE_THETA}")
        if user == 1 and op == "~*~" and (block, lhs) in free:
            raise ModelError(
                f"Fixing the scale factor {lhs}~*~{lhs} is not supported. {_USE_THETA}"
            )
    if graph.n_levels > 1:
        raise ModelError(f'parameterization="delta" is not defined for two levels. {_USE_THETA}')
    if "residuals" in layout.options.layout.get("group_equal", ()):
        raise ModelError(
            f'group_equal="residuals" cannot hold for items on the delta scale. {_USE_THETA}'
        )
    delta_rescaling(rows, relations, graph)


def delta_rescaling(rows: Sequence[Row], relations: Relations, graph: Graph) -> Rescaling:
    """Solve for the delta scale, or name the first thing in the model that rules it out."""
    items = [(block, node) for _, block, node, k in graph.thresholds.tolist() if k == 0]
    latent = range(len(graph.observed), len(graph.nodes))
    scaled = items + [(block, node) for block in range(graph.n_blocks) for node in latent]
    place = {(block, graph.nodes[node]): j for j, (block, node) in enumerate(scaled)}
    in_s, in_sd = _exponents(rows, place), _equal_sds(rows, relations, graph, items)
    residuals = {
        k: place[row.block, row.lhs]
        for k, row in enumerate(rows)
        if row.role is Role.VARIANCE and place.get((row.block, row.lhs), len(items)) < len(items)
    }
    anchors = [j for k, j in residuals.items() if not rows[k].free]
    kept = [(why, a) for why, a in _kept(rows, relations, in_s, set(residuals)) if a.any()]
    lhs = np.vstack([np.eye(len(scaled))[anchors], *(a for _, a in kept)])
    rhs = np.vstack([-in_sd[anchors], np.zeros((len(kept), len(items)))])

    def solve(n: int) -> Floats | None:
        solution = np.linalg.lstsq(lhs[:n], rhs[:n])[0]
        return solution if np.allclose(lhs[:n] @ solution, rhs[:n], atol=1e-8) else None

    log_s = solve(len(lhs))
    if log_s is None:
        first = bisect_left(
            range(len(kept)), True, key=lambda n: solve(len(anchors) + n + 1) is None
        )
        raise ModelError(
            f'Under parameterization="delta", {kept[first][0]} makes a different model from the '
            f"theta one, and that model is not supported. {_USE_THETA}"
        )
    powers = in_s @ log_s
    for k, row in enumerate(rows):
        if row.role is Role.SCALE and (row.block, row.lhs) in place:
            powers[k] = -log_s[place[row.block, row.lhs]] - in_sd[place[row.block, row.lhs]]
    return Rescaling(np.array(items), powers.round(10))


def _exponents(rows: Sequence[Row], place: dict[tuple[int, str], int]) -> Floats:
    """The power of each s by which each row is multiplied."""
    exponents = np.zeros((len(rows), len(place) + 1))
    for k, row in enumerate(rows):
        if row.role not in (Role.SCALE, Role.DEFINED):
            exponents[k, place.get((row.block, row.target), -1)] += 1
            exponents[k, place.get((row.block, row.source), -1)] += 1 if row.op == "~~" else -1
    return exponents[:, :-1]


def _equal_sds(
    rows: Sequence[Row], relations: Relations, graph: Graph, items: list[tuple[int, int]]
) -> Floats:
    """A matrix that maps each item to the first with the same equation, as in a Rasch model."""
    causes = {(block, source) for _, block, _, source in graph.paths.tolist()}
    equation: dict[tuple[int, int], set[Hashable]] = {item: {item[0]} for item in items}

    def note(block: int, node: int, term: Hashable, k: int) -> None:
        value = ("free", relations.leader[k]) if rows[k].free else rows[k].value
        equation.get((block, node), set()).add((term, value))

    for k, block, node, source in graph.paths.tolist():
        note(block, node, source, k)
        if graph.has_loop:
            note(block, source, ("causes", node), k)
    for k, block, i, j in graph.covariances.tolist():
        for node, other in ((i, j), (j, i)):
            if node == other or (block, other) in causes:
                note(block, node, "variance" if node == other else ("with", other), k)
    equations = [equation[item] for item in items]
    return np.eye(len(items))[[equations.index(own) for own in equations]]


def _kept(
    rows: Sequence[Row], relations: Relations, exponents: Floats, residuals: set[int]
) -> Iterator[tuple[str, Floats]]:
    """Each thing that must survive the rescaling, with the form in log s that must be zero."""
    for k, row in enumerate(rows):
        if not row.free and row.value != 0 and k not in residuals:
            yield f"fixing {row.name} at {row.value:g}", exponents[k]
        if any(0 < abs(bound) < np.inf for bound in row.bounds):
            yield f"the bound on {row.name}", exponents[k]
    for k, leader in relations.leader.items():
        yield f"tying {rows[k].name} to {rows[leader].name}", exponents[k] - exponents[leader]
    for constraint in relations.constraints:
        involved, homogeneous = _terms(constraint, rows, relations)
        for k in involved:
            yield (
                f"the constraint {constraint.text!r}",
                exponents[k] - homogeneous * exponents[involved[0]],
            )


def _terms(
    constraint: Constraint, rows: Sequence[Row], relations: Relations
) -> tuple[list[int], bool]:
    """The rows in a constraint, and whether it is unchanged when all are multiplied by one number."""
    rng = np.random.default_rng(0)
    trials: dict[int, Floats] = {}
    defined: dict[str, Floats] = {}

    def value(name: str) -> Floats | float:
        if name in relations.definitions:
            if name not in defined:
                defined[name] = evaluate(relations.definitions[name], value)
            return defined[name]
        k = relations.row_named[name]
        if not rows[k].free and rows[k].value == 0:
            return 0.0
        return trials.setdefault(k, np.outer([1, 2], rng.uniform(0.1, 0.4, 4)))

    with np.errstate(all="ignore"):
        before, after = np.broadcast_to(evaluate(constraint.excess, value), (2, 4))
        ratio = after / before
    return list(trials), bool(np.allclose(ratio, ratio[0]))
