"""Everything that must be positive for the prior to have mass, other than a block's pivots."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from lavbridge.model.constraints import Relations, Resolver
from lavbridge.model.graph import Graph
from lavbridge.model.priors import Prior
from lavbridge.model.table import Role, Row
from lavbridge.model.tape import Value


@dataclass(frozen=True)
class Limit:
    """An inequality. `symmetric` marks one of a pair that a change of sign merely swaps."""

    text: str
    slack: Callable[[Resolver], Value]
    symmetric: bool = False


@dataclass(frozen=True)
class Neighbours:
    """The rows that a covariance's or a threshold's prior refers to."""

    variances: Mapping[int, tuple[int, int]]
    below: Mapping[int, int]


def find_neighbours(graph: Graph) -> Neighbours:
    """For each covariance its two variances (-1 for a zero one), and for each threshold the one below."""
    cells, thresholds = graph.covariances.tolist(), graph.thresholds.tolist()
    variance = {(block, i): row for row, block, i, j in cells if i == j}
    threshold = {(block, i, k): row for row, block, i, k in thresholds}
    return Neighbours(
        {
            row: (variance.get((block, i), -1), variance.get((block, j), -1))
            for row, block, i, j in cells
            if i != j
        },
        {
            row: threshold[block, i, k - 1]
            for row, block, i, k in thresholds
            if (block, i, k - 1) in threshold and graph.thresholds_rise
        },
    )


def sd_product(resolver: Resolver, variances: tuple[int, int]) -> Value:
    """What turns a correlation into a covariance."""
    return resolver.row(variances[0]).sqrt() * resolver.row(variances[1]).sqrt()


def find_limits(
    rows: Sequence[Row], relations: Relations, priors: Mapping[int, Prior], near: Neighbours
) -> list[Limit]:
    """The user's inequalities and bounds, the priors' supports, positive variances and ordered thresholds."""
    limits = [
        Limit(c.text, partial(Resolver.expression, tree=c.excess))
        for c in relations.constraints
        if c.op != "=="
    ]
    for k, row in enumerate(rows):
        if row.free:
            limits += _between(f"the bounds on {row.name}", k, row.bounds, lambda _, bound: bound)
        if (
            row.role is Role.VARIANCE
            and relations.leader.get(k) == k
            and relations.linear.get(k) != ({}, 0.0)
        ):
            limits.append(Limit(f"{row.name} > 0", partial(Resolver.row, k=k)))
        if k in near.below:
            limits.append(
                Limit(f"{row.name} > {rows[near.below[k]].name}", partial(_gap, k, near.below[k]))
            )
        if k in priors and not priors[k].is_joint:
            limits += _support(k, row, priors[k], near)
    return limits


def _gap(k: int, below: int, resolver: Resolver) -> Value:
    return resolver.row(k) - resolver.row(below)


def _between(
    text: str,
    k: int,
    bounds: tuple[float, float],
    place: Callable[[Resolver, float], Value | float],
) -> Iterator[Limit]:
    """Limits that keep row k between where `place` puts two bounds."""
    lower, upper = bounds
    if lower > -math.inf:
        yield Limit(text, lambda r: r.row(k) - place(r, lower), lower == -upper)
    if upper < math.inf:
        yield Limit(text, lambda r: place(r, upper) - r.row(k), lower == -upper)


def _support(k: int, row: Row, prior: Prior, near: Neighbours) -> Iterator[Limit]:
    text, (lower, upper) = f"the prior {prior} on {row.name}", prior.support
    if row.role is Role.VARIANCE:
        power = {"sd": 2.0, "var": 1.0}.get(prior.scale, -1.0)
        ends = sorted(
            end**power if end > 0 else 0.0 if power > 0 else math.inf for end in (lower, upper)
        )
        return _between(text, k, (ends[0] or -math.inf, ends[1]), lambda _, bound: bound)
    if row.role is Role.COVARIANCE:
        inner = (lower if lower > -1 else -math.inf, upper if upper < 1 else math.inf)
        bounds = (-math.inf, math.inf) if prior.family == "beta" else inner
        return _between(text, k, bounds, lambda r, bound: bound * sd_product(r, near.variances[k]))
    if k in near.below:
        return _between(
            text,
            k,
            prior.support,
            lambda r, bound: r.row(near.below[k]) + math.exp(min(bound, 700)),
        )
    return _between(text, k, prior.support, lambda _, bound: bound)
