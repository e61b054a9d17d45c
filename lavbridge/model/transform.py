"""Writes the map from the sampler's unconstrained vector u to the parameters.

Each parameter is placed within the bounds that those before it leave. u = 0 is the starting
point, and a unit of u is roughly a posterior SD. An intercept's u moves its variable's mean, not
the intercept itself, so uncentred predictors do not bend the posterior.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce

from lavbridge.arrays import Floats
from lavbridge.errors import ModelError, listing
from lavbridge.kernels import instructions as op
from lavbridge.model.constraints import Circular, Relations, Resolver, linear_part, symbolic
from lavbridge.model.factor import Factor
from lavbridge.model.graph import Graph, covariance_blocks
from lavbridge.model.limits import Limit, Neighbours
from lavbridge.model.log_prior import covariates_part
from lavbridge.model.table import Role, Row
from lavbridge.model.tape import Value, Writer

_ORDER = {Role.VARIANCE: 0, Role.COVARIANCE: 1, Role.COEFFICIENT: 2, Role.THRESHOLD: 4}


class Transform:
    """After construction, `resolver` gives every row's value and `walls` what is not built in."""

    def __init__(
        self,
        rows: Sequence[Row],
        relations: Relations,
        graph: Graph,
        limits: list[Limit],
        near: Neighbours,
        start: Floats,
        unit: Floats,
        spread: Floats,
    ) -> None:
        """`start` and `unit` have an element for each row; `spread` is the SD in those units."""
        self.writer = Writer()
        self.resolver = Resolver(rows, relations, self.writer, self._parameter)
        self.factors = [
            Factor(nodes, cells, self.writer, self.resolver.row)
            for _, nodes, cells in covariance_blocks(graph)
        ]
        self._rows, self._relations, self._graph, self._near = rows, relations, graph, near
        self._start, self._unit, self._spread = start.tolist(), unit.tolist(), spread.tolist()
        self._index = {k: j for j, k in enumerate(relations.parameters)}
        self._cell = {
            row: (factor, i, j)
            for factor in self.factors
            for (i, j), row in sorted(factor.rows.items())
            if i != j
        }
        self._incoming = _incoming(graph)
        self._place = {
            row: (block, i)
            for cells in (graph.intercepts, graph.thresholds)
            for row, block, i, _ in cells.tolist()
        }
        self._followed = set(near.below.values())
        self._variances = {
            (block, i): row for row, block, i, j in graph.covariances.tolist() if i == j
        }
        self._exogenous_variance = {
            row: self._variances.get((block, source))
            for row, block, _, source in graph.paths.tolist()
            if not any(column for _, column in self._incoming[block, source])
        }
        self._means: dict[tuple[int, int], Value] = {}
        self._placed_cells: set[int] = set()
        self._placed_limits: set[Limit] = set()
        rank = {k: n for n, k in enumerate(self._cell)}
        order = sorted(self._index, key=lambda k: (_stage(rows[k]), rank.get(k, k)))
        self._limits = self._assign(limits, {k: n for n, k in enumerate(order)})
        for k in order:
            self.resolver.row(k)
        self.walls = [
            limit.slack(self.resolver) for limit in limits if limit not in self._placed_limits
        ]
        self.walls += [
            f.residual(i, i) / f.cell(i, i)
            for f in self.factors
            if self._can_fail(f)
            for i in range(1, len(f.nodes))
        ]

    def _assign(
        self, limits: list[Limit], rank: dict[int, int]
    ) -> dict[int, list[tuple[Limit, float]]]:
        """Give each limit to the last parameter in which it is linear, with that one's weight."""
        resolver, assigned = symbolic(self._rows, self._relations), defaultdict(list)
        for limit in limits:
            slack = limit.slack(resolver)
            if not slack.terms and not slack.constant > 0:
                raise ModelError(f"The model cannot satisfy {limit.text}.")
            weights, others = linear_part(slack)
            curved = {
                resolver.writer.instructions[slot][3] for slot in resolver.writer.inputs(others)
            }
            if choices := set(weights) - curved:
                k = max(choices, key=rank.__getitem__)
                assigned[k].append((limit, weights[k]))
        return assigned

    def _can_fail(self, factor: Factor) -> bool:
        cells = [(i, j) for i in range(len(factor.nodes)) for j in range(i)]
        return any(
            factor.rows.get(cell) not in self._placed_cells and not factor.residual(*cell).is_zero
            for cell in cells
        )

    def _bounds(self, k: int) -> tuple[Value | None, Value | None]:
        """A bound that depends on the parameter itself is left to be checked afterwards."""
        zero, lower, upper = self.writer.value(0.0), list[Value](), list[Value]()
        without = Resolver(
            self._rows,
            self._relations,
            self.writer,
            lambda j: zero if j == k else self.resolver.row(j),
        )
        for limit, weight in self._limits.get(k, ()):
            with suppress(Circular):
                (lower if weight > 0 else upper).append(limit.slack(without) / -weight)
                self._placed_limits.add(limit)
        if k in self._cell:
            with suppress(Circular):
                factor, i, j = self._cell[k]
                low, high = factor.interval(i, j)
                lower, upper = [*lower, low], [*upper, high]
                self._placed_cells.add(k)
        return (
            reduce(Value.maximum, lower) if lower else None,
            -reduce(Value.maximum, [-bound for bound in upper]) if upper else None,
        )

    def _parameter(self, k: int) -> Value:
        row, (lower, upper), index = self._rows[k], self._bounds(k), self._index[k]
        start, unit, spread = self._start[k], self._unit[k], self._spread[k]
        if lower is not None and upper is not None:
            width, share = (upper - lower).constant, 0.5
            if not (upper - lower).terms and not width > 0:
                texts = listing(dict.fromkeys(limit.text for limit, _ in self._limits[k]))
                raise ModelError(f"No value of {row.name} satisfies all of: {texts}.")
            if not (upper - lower).terms and width > 1e12 * unit:
                # The parameter is the lower bound plus a share of the width, which has 16 digits.
                raise ModelError(
                    f"The bounds or the prior on {row.name} span too wide a range to compute with. "
                    "Narrow it, or bound it on one side only."
                )
            slope = 2 * spread
            if not lower.terms and not upper.terms:
                margin = min(0.1, 0.1 * unit / width)
                share = min(max((start - lower.constant) / width, margin), 1 - margin)
                slope = min(1.0, unit * spread / (width * share * (1 - share)))
            return self.writer.emit(
                op.BETWEEN,
                lower.slot(),
                upper.slot(),
                index,
                0.0,
                math.log(share / (1 - share)),
                slope,
            )
        bound, sign = (lower, 1.0) if upper is None else (upper, -1.0)
        if bound is None:
            return self._unbounded(k)
        below = self._start[self._near.below[k]] if k in self._near.below else start
        gap = max(sign * (start - (below if bound.terms else bound.constant)), 0.1 * unit)
        if row.role is Role.VARIANCE and sign > 0:
            # The SD is linear in u until it is well within its uncertainty of zero, then exponential.
            # Without data it is exponential throughout, which suits a prior's long tail.
            knee, slope = (0.025 * spread, math.sqrt(10 * spread)) if spread < 1 else (1e30, 1.0)
            return self.writer.emit(
                op.VARIANCE,
                bound.slot(),
                0,
                index,
                unit * knee,
                _unsoften(math.sqrt(gap / (unit * knee))),
                slope,
            )
        knee = 2 * unit * spread
        return self.writer.emit(
            op.BEYOND, bound.slot(), 0, index, sign * knee, _unsoften(gap / knee), 0.5
        )

    def _unbounded(self, k: int) -> Value:
        index, start, step = self._index[k], self._start[k], self._unit[k] * self._spread[k]
        scaling = self._item_sd if self._rows[k].role is Role.THRESHOLD else self._inverse_factor_sd
        scale, shift = self._optional(lambda: scaling(k)), self._optional(lambda: self._shift(k))
        if scale.terms:
            return self.writer.emit(op.SCALED, shift.slot(), scale.slot(), index, c1=start, c2=step)
        return self.writer.emit(op.FREE, (shift + start).slot(), index=index, c2=step)

    def _item_sd(self, k: int) -> Value:
        """For a binary item's threshold, roughly its item's SD over that at the start; else zero.

        The data fix a threshold over that SD, which bends the posterior of an item that is seldom
        endorsed. With two levels the thresholds sit beside a variance that may well be near zero.
        Scaling the first of several thresholds, which the others follow, mixes a little worse.
        """
        graph, (block, node) = self._graph, self._place[k]
        own = self._variances.get((block, node))
        is_lone = graph.thresholds_rise and k not in self._followed
        if own is None or self._spread[k] == 1 or graph.n_levels > 1 or not is_lone:
            return self.writer.value(0.0)
        now, first = [self.resolver.row(own)], self._start[own]
        for row, column in self._incoming[block, node]:
            if (variance := self._variances.get((block, column - graph.n_z))) is not None:
                now.append(self.resolver.row(row).square() * self.resolver.row(variance))
                first += self._start[row] ** 2 * self._start[variance]
        return (self.writer.sum(now) / first).sqrt()

    def _optional(self, compute: Callable[[], Value]) -> Value:
        with suppress(Circular):
            return compute()
        return self.writer.value(0.0)

    def _inverse_factor_sd(self, k: int) -> Value:
        """For a loading on a marker-scaled factor, what makes u move it as if standardized; else zero.

        The data fix the loading times the factor's SD, a curved ridge that this straightens. A floor
        under the variance keeps a factor that barely exists from making a funnel instead.
        """
        variance, row = self._exogenous_variance.get(k), self._rows[k]
        if variance is None or row.op != "=~" or self._start[k] == 0 or self._spread[k] == 1:
            return self.writer.value(0.0)
        floor = 0.5 * self._unit[variance] * self._spread[variance]
        return ((self._start[variance] + floor) / (self.resolver.row(variance) + floor)).sqrt()

    def _shift(self, k: int) -> Value:
        """What an intercept must offset, or a threshold follow, for its variable's mean to stay put."""
        if k in self._graph.logits[:, 0]:
            return -covariates_part(self._graph, self._rows[k].block, self.resolver)
        if k not in self._place or self._rows[k].op not in ("~1", "|"):
            return self.writer.value(0.0)
        (block, node), levels = self._place[k], self._graph.n_levels
        others = [
            b for b in range(block - block % levels, block - block % levels + levels) if b != block
        ]
        shared = others if node < len(self._graph.observed) else []
        total = self.writer.sum(
            [self._mean(block, node, k), *(self._mean(b, node) for b in shared)]
        )
        return total if self._rows[k].op == "|" else -total

    def _mean(
        self, block: int, node: int, leaving_out: int = -1, seen: frozenset[int] = frozenset()
    ) -> Value:
        """A node's mean in a block, taking observed causes at their sample means."""
        if node in seen:
            raise Circular
        if leaving_out < 0 and (block, node) in self._means:
            return self._means[block, node]
        graph, terms = self._graph, []
        for row, column in self._incoming[block, node]:
            center, source = graph.center[block, column], column - graph.n_z
            if row == leaving_out:
                continue
            if column == 0:
                terms.append(self.resolver.row(row))
            elif source < 0 or center != 0:
                terms.append(self.resolver.row(row) * center)
            else:
                terms.append(self.resolver.row(row) * self._mean(block, source, seen=seen | {node}))
        mean = self.writer.sum(terms).stored()
        if leaving_out < 0:
            self._means[block, node] = mean
        return mean


def _stage(row: Row) -> int:
    """Parameters are placed stage by stage, as later ones' origins and bounds use earlier ones."""
    return _ORDER[row.role] + (row.op == "~1") if row.is_cell else max(_ORDER.values()) + 1


def _incoming(graph: Graph) -> dict[tuple[int, int], list[tuple[int, int]]]:
    """For each block and node, the row and column of each coefficient in its equation."""
    incoming = defaultdict(list)
    for cells, offset in ((graph.intercepts, 0), (graph.paths, graph.n_z)):
        for row, block, i, j in cells.tolist():
            incoming[block, i].append((row, j + offset))
    return incoming


def _unsoften(x: float) -> float:
    """The inverse of softplus."""
    return x + math.log(-math.expm1(-x))
