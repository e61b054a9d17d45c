"""A model's parameters and prior as tapes, which every back end evaluates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.errors import ModelError, listing
from lavbridge.kernels.instructions import Tape
from lavbridge.model.constraints import Relations
from lavbridge.model.data import Data
from lavbridge.model.default_priors.plan import Defaults
from lavbridge.model.factor import Factor
from lavbridge.model.graph import Graph
from lavbridge.model.limits import find_limits, find_neighbours
from lavbridge.model.log_prior import block_term, folded, is_symmetric, logit_terms, row_terms
from lavbridge.model.priors import Prior
from lavbridge.model.signs import Flips, find_flips, linked_flips
from lavbridge.model.starts import starting_values
from lavbridge.model.table import Role, Row
from lavbridge.model.tape import Value, Writer
from lavbridge.model.transform import Transform
from lavbridge.model.units import Units


@dataclass(frozen=True)
class Program:
    """Three tapes with the same u, parameters and rows, which differ in their density."""

    parameters: Ints  # the table row of each parameter
    prior: Tape  # as stated; not normalized where it is cut
    folded: Tape  # averaged over the orientations, for sampling the posterior
    search: Tape  # `folded` with log barriers at each limit that u can cross and each neck, for optimizers
    unit: Floats  # (row,)
    spread: Floats  # (parameter,): the share of its unit by which one unit of u moves it
    flips: Flips
    linked: tuple[tuple[int, ...], ...]  # the flips, in sets that the prior treats independently


def write_program(
    rows: Sequence[Row],
    relations: Relations,
    graph: Graph,
    units: Units,
    data: Data,
    priors: Mapping[int, Prior],
    defaults: Defaults | None,
    *,
    informed: bool = True,
) -> Program:
    """`informed` scales u for the posterior; without it, for the prior alone."""
    near = find_neighbours(graph)
    for k, variances in near.variances.items():
        if -1 in variances:
            raise ModelError(
                f"{rows[k].name} involves a variance that is fixed at zero. Fix it at zero too."
            )
    limits = find_limits(rows, relations, priors, near)
    unit = np.array([units.of(row) if row.role is not Role.DEFINED else 1.0 for row in rows])
    spread = _spread(rows, data) if informed else np.ones(len(rows))
    with np.errstate(all="ignore"):
        start = starting_values(rows, graph, units, data, priors)
        transform = Transform(rows, relations, graph, limits, near, start, unit, spread)
        writer, resolver = transform.writer, transform.resolver
        positive = [limit.slack(resolver) for limit in limits]
        positive += [pivot for factor in transform.factors for pivot in _pivots(factor, rows)]
        flips = find_flips(rows, relations, graph, limits)
        logits = set(graph.logits.ravel().tolist())
        singly = {k: prior for k, prior in priors.items() if k not in logits}
        terms = row_terms(rows, singly, near, resolver)
        asymmetric = [k for k in terms if not is_symmetric(rows[k], priors[k])]
        blocks = writer.sum([block_term(factor, priors, resolver) for factor in transform.factors])
        blocks += logit_terms(graph, priors, resolver)
        barrier = writer.sum([wall.log() for wall in transform.walls if wall.terms])
        if defaults:
            total = partial(_stored_sum, writer)
            blocks += writer.sum(
                writer.value(x) for term in defaults.densities(resolver.row, total) for x in term
            )
            barrier += defaults.log_volume(resolver.row, total)
        checks = [writer.require(value) for value in positive if value.terms]
        sampled = folded(terms, asymmetric, flips, resolver) + blocks
        stated = (
            writer.sum([term(1.0) for term in terms.values()]) + blocks
            if len(flips.signs)
            else sampled
        )
    outputs = [
        0 if row.role is Role.DEFINED else resolver.row(k).slot() for k, row in enumerate(rows)
    ]
    parameters = [outputs[k] for k in relations.parameters]
    sampled_tape = writer.tape(sampled, checks, parameters, outputs)
    return Program(
        parameters=np.array(relations.parameters),
        prior=sampled_tape
        if stated is sampled
        else writer.tape(stated, checks, parameters, outputs),
        folded=sampled_tape,
        search=writer.tape(sampled + barrier, checks, parameters, outputs)
        if barrier.terms
        else sampled_tape,
        unit=unit,
        spread=spread[relations.parameters],
        flips=flips,
        linked=tuple(map(tuple, linked_flips(flips, asymmetric))),
    )


def _stored_sum(writer: Writer, terms: Iterable[Value | float]) -> Value:
    return writer.sum(map(writer.value, terms)).stored()


def _spread(rows: Sequence[Row], data: Data) -> Floats:
    about = data.description
    cases = [about.n, about.n if about.n_clusters is None else about.n_clusters]
    return np.array([cases[row.level - 1][row.group - 1] for row in rows]) ** -0.5


def _pivots(factor: Factor, rows: Sequence[Row]) -> list[Value]:
    """What must be positive for a block to be a covariance matrix. A fixed block may be singular."""
    m = len(factor.nodes)
    names = listing(rows[factor.rows[i, i]].name for i in range(m))
    if not any(factor.cell(i, j).terms for i, j in factor.rows):
        values = np.linalg.eigvalsh(
            [[factor.cell(max(i, j), min(i, j)).constant for j in range(m)] for i in range(m)]
        )
        if values[0] < -1e-12 * abs(values[-1]):
            raise ModelError(f"The values fixed for {names} do not make a covariance matrix.")
        return []
    pivots = [factor.residual(i, i) for i in range(m)]
    if any(not pivot.terms and not pivot.constant > 0 for pivot in pivots):
        raise ModelError(
            f"The values fixed in the block of {names} leave it no positive definite value."
        )
    return pivots[1:]
