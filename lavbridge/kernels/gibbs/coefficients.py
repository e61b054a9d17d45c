"""Intercepts, loadings and slopes: steps in which the log-likelihood is quadratic.

A step proposes from the normal conditional under a normal stand-in for its prior, and corrects by
the true prior's ratio, which is 1 where the prior is normal. If that is often refused, slice
updates follow.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.kernels.gibbs.covariances import invert_part
from lavbridge.kernels.gibbs.equations import log_loop_jacobian, set_errors
from lavbridge.kernels.gibbs.state import Plan, State
from lavbridge.kernels.holes import Completed
from lavbridge.kernels.jit import implements, kernel
from lavbridge.kernels.linalg import add_scaled, cholesky, dot, fill, solve_lower, solve_upper
from lavbridge.kernels.slice import along, slice_step
from lavbridge.kernels.structure import propagate, transpose
from lavbridge.kernels.tape import evaluate
from lavbridge.kernels.target import Target


class Parabola(NamedTuple):
    """The log-likelihood along one coefficient."""

    slope: float
    curvature: float
    in_loop: bool
    target: Target
    n: Floats  # (block,)


@implements(along, Parabola)
def _along_parabola(line: Parabola, slots: Floats, shift: float) -> float:
    value = shift * (line.slope - 0.5 * line.curvature * shift)
    return value + log_loop_jacobian(line.target, line.n) if line.in_loop else value


@kernel
def weigh_collapsed(state: State, target: Target, completed: Completed) -> None:
    """With the latent variables integrated out: weight = T' P T and score = T' P (y - mean)' z."""
    implied, p, n_z = target.implied, state.precision.shape[1], target.structure.n_z
    fill(state.weight, 0.0)
    fill(implied.d_mean, 0.0)
    gap = state.vectors[0]
    for block in range(state.weight.shape[0]):
        products, precision = completed.products[block], state.precision[block]
        for j in range(n_z):
            for i in range(p):
                gap[i] = products[j, n_z + i] - dot(implied.mean[block, i], products[j], n_z)
            for i in range(p):
                implied.d_mean[block, i, j] = dot(precision[i], gap, p)
        for i in range(p):
            add_scaled(1.0, precision[i], state.weight[block, i], p)
    propagate(target.structure, implied, implied.d_mean, True)
    propagate(target.structure, implied, state.weight, True)
    transpose(state.weight)
    propagate(target.structure, implied, state.weight, True)
    for block in range(state.weight.shape[0]):
        for i in range(state.weight.shape[1]):
            for j in range(n_z):
                state.score[block, i, j] = implied.d_mean[block, i, j]


@kernel
def weigh_conditional(plan: Plan, state: State, target: Target, completed: Completed) -> None:
    """Given the latent variables: weight = inv(S) and score = inv(S) e' [z, v]."""
    set_errors(state, target, completed.products)
    fill(state.score, 0.0)
    inverse, width = state.matrices[0], state.score.shape[2]
    for part in range(plan.part_block.size):
        block = plan.part_block[part]
        nodes = plan.part_nodes.items[plan.part_nodes.start[part] : plan.part_nodes.start[part + 1]]
        invert_part(plan.cell_slots[block], nodes, target.slots, inverse)
        for a in range(nodes.size):
            for b in range(nodes.size):
                state.weight[block, nodes[a], nodes[b]] = inverse[a, b]
                add_scaled(
                    inverse[a, b],
                    state.errors[block, nodes[b]],
                    state.score[block, nodes[a]],
                    width,
                )


@kernel
def _set_quadratic(
    plan: Plan, state: State, step: int, center: Floats, products: Floats, k: int
) -> None:
    """The log-likelihood's curvature and slope in a step's k parameters, at their current values."""
    curvature, slope, entries = state.matrices[0], state.vectors[0], plan.entries
    for a in range(k):
        slope[a] = 0.0
        for b in range(k):
            curvature[a, b] = 0.0
    for e in range(plan.entry_start[step], plan.entry_start[step + 1]):
        a, block, i, j = entries[e, 0], entries[e, 1], entries[e, 2], entries[e, 3]
        weight, shift = plan.entry_weights[e], center[block, j]
        slope[a] += weight * (state.score[block, i, j] + shift * state.score[block, i, 0])
        with_constant = products[block, j, 0] + shift * products[block, 0, 0]
        for f in range(entries[e, 4], e + 1):
            b, other = entries[f, 0], entries[f, 3]
            product = (
                products[block, j, other]
                + shift * products[block, 0, other]
                + center[block, other] * with_constant
            )
            term = weight * plan.entry_weights[f] * state.weight[block, i, entries[f, 2]] * product
            curvature[a, b] += term
            if f != e:
                curvature[b, a] += term


@kernel
def _propose(
    plan: Plan, state: State, step: int, target: Target, count: Floats, rng: Generator
) -> None:
    """A Metropolis-Hastings update of the whole step, which keeps `slope` up to date."""
    tape, slots = target.tape, target.slots
    members = plan.parameters.items[plan.parameters.start[step] : plan.parameters.start[step + 1]]
    order = plan.dependents.items[plan.dependents.start[step] : plan.dependents.start[step + 1]]
    curvature, factor, k = state.matrices[0], state.matrices[1], members.size
    slope, move, old = state.vectors[0], state.vectors[1], state.vectors[2]
    for a in range(k):
        old[a] = slots[tape.parameters[members[a]]]
        for b in range(a + 1):
            factor[a, b] = curvature[a, b]
        factor[a, a] += plan.guide[members[a], 1]
        move[a] = slope[a] + plan.guide[members[a], 1] * (plan.guide[members[a], 0] - old[a])
    if math.isnan(cholesky(factor, k)):
        return
    solve_lower(factor, move, k)
    for a in range(k):
        move[a] += rng.standard_normal()
    solve_upper(factor, move, k)
    ratio = -evaluate(tape, order, slots) - (
        log_loop_jacobian(target, count) if plan.in_loop[step] else 0.0
    )
    for a in range(k):
        slots[tape.parameters[members[a]]] = old[a] + move[a]
        ratio += (
            plan.guide[members[a], 1]
            * move[a]
            * (old[a] - plan.guide[members[a], 0] + 0.5 * move[a])
        )
    ratio += evaluate(tape, order, slots) + (
        log_loop_jacobian(target, count) if plan.in_loop[step] else 0.0
    )
    if ratio > -rng.standard_exponential():
        state.accepted[step] += 1.0
        for a in range(k):
            slope[a] -= dot(curvature[a], move, k)
        return
    for a in range(k):
        slots[tape.parameters[members[a]]] = old[a]
    evaluate(tape, order, slots)


@kernel
def draw_coefficients(
    plan: Plan, state: State, step: int, target: Target, completed: Completed, rng: Generator
) -> None:
    """Run one linear step, given the weights and scores of its kind."""
    members = plan.parameters.items[plan.parameters.start[step] : plan.parameters.start[step + 1]]
    curvature, slope, count = state.matrices[0], state.vectors[0], completed.data.count
    _set_quadratic(plan, state, step, target.structure.center, completed.products, members.size)
    _propose(plan, state, step, target, count, rng)
    for a in range(members.size if state.sliced[step] else 0):
        line = Parabola(slope[a], curvature[a, a], plan.in_loop[step], target, count)
        shift = slice_step(line, plan.slices, members[a], target.tape, target.slots, rng)
        add_scaled(-shift, curvature[a], slope, members.size)
