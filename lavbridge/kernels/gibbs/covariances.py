"""Variances and covariances, given the residuals' cross-products E.

A part with n rows has the log-likelihood -(n log |S| + tr(inv(S) E)) / 2. A step whose parts are
full and free proposes S from the inverse Wishart with n - 1 degrees of freedom, and corrects for
the prior. Patterned, fixed and partly tied parts, and sharp priors, take slice updates.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.gibbs.state import Plan, State
from lavbridge.kernels.instructions import Tape
from lavbridge.kernels.jit import implements, kernel
from lavbridge.kernels.linalg import add_scaled, cholesky, invert_positive, solve_upper
from lavbridge.kernels.ragged import Ragged
from lavbridge.kernels.random import wishart_row
from lavbridge.kernels.slice import along, slice_step
from lavbridge.kernels.tape import evaluate


class Parts(NamedTuple):
    """Some parts, with what their log-likelihood needs."""

    which: Ints
    nodes: Ragged
    block: Ints
    cell_slots: Ints
    squares: Floats
    n: Floats  # (block,)
    inverse: Floats


@kernel
def invert_part(cell_slots: Ints, nodes: Ints, slots: Floats, out: Floats) -> float:
    """inv(S) for one part. Returns log |S|."""
    for a in range(nodes.size):
        for b in range(a + 1):
            out[a, b] = slots[cell_slots[nodes[a], nodes[b]]]
    return invert_positive(out, nodes.size)


@implements(along, Parts)
def _log_likelihood(line: Parts, slots: Floats, shift: float) -> float:
    deviance = 0.0
    for part in line.which:
        block, nodes = (
            line.block[part],
            line.nodes.items[line.nodes.start[part] : line.nodes.start[part + 1]],
        )
        deviance += line.n[block] * invert_part(line.cell_slots[block], nodes, slots, line.inverse)
        for a in range(nodes.size):
            for b in range(nodes.size):
                deviance += line.inverse[a, b] * line.squares[block, nodes[a], nodes[b]]
    return -0.5 * deviance


@kernel
def _draw_inverse_wishart(
    parts: Parts, m: int, factor: Floats, row: Floats, rng: Generator
) -> float:
    """Put a draw for the pooled parts in `parts.inverse`. Returns its log determinant, or NaN."""
    df, draw = -1.0, parts.inverse
    for a in range(m):
        for b in range(a + 1):
            factor[a, b] = draw[a, b] = 0.0
    for part in parts.which:
        block, nodes = parts.block[part], parts.nodes.items[parts.nodes.start[part] :]
        df += parts.n[block]
        for a in range(m):
            for b in range(a + 1):
                factor[a, b] += parts.squares[block, nodes[a], nodes[b]]
    if df < m or math.isnan(cholesky(factor, m)):
        return math.nan
    for r in range(m):
        wishart_row(rng, r, df, row, m)
        solve_upper(factor, row, m)
        for a in range(m):
            add_scaled(row[a], row, draw[a], a + 1)
    return -invert_positive(draw, m)


@kernel
def _propose(
    parts: Parts,
    state: State,
    members: Ints,
    order: Ints,
    tape: Tape,
    slots: Floats,
    rng: Generator,
) -> bool:
    """The proposal is the likelihood times |S|^(-m/2), so the ratio has the prior times |S|^(m/2)."""
    first = parts.which[0]
    nodes = parts.nodes.items[parts.nodes.start[first] : parts.nodes.start[first + 1]]
    m, old = nodes.size, state.vectors[1]
    change = -invert_part(parts.cell_slots[parts.block[first]], nodes, slots, parts.inverse)
    change += _draw_inverse_wishart(parts, m, state.matrices[1], state.vectors[0], rng)
    if math.isnan(change):
        return False
    ratio, k = 0.5 * m * change - evaluate(tape, order, slots), 0
    for a in range(m):
        for b in range(a + 1):
            slot = tape.parameters[members[k]]
            old[k], slots[slot] = slots[slot], parts.inverse[a, b]
            k += 1
    if ratio + evaluate(tape, order, slots) > -rng.standard_exponential():
        return True
    for k in range(members.size):
        slots[tape.parameters[members[k]]] = old[k]
    evaluate(tape, order, slots)
    return False


@kernel
def draw_covariances(
    plan: Plan, state: State, step: int, tape: Tape, slots: Floats, count: Floats, rng: Generator
) -> None:
    """Run one covariance step, given `state.squares`."""
    members = plan.parameters.items[plan.parameters.start[step] : plan.parameters.start[step + 1]]
    order = plan.dependents.items[plan.dependents.start[step] : plan.dependents.start[step + 1]]
    which = plan.step_parts.items[plan.step_parts.start[step] : plan.step_parts.start[step + 1]]
    parts = Parts(
        which,
        plan.part_nodes,
        plan.part_block,
        plan.cell_slots,
        state.squares,
        count,
        state.matrices[0],
    )
    if plan.conjugate[step] and _propose(parts, state, members, order, tape, slots, rng):
        state.accepted[step] += 1.0
    for a in range(members.size if state.sliced[step] else 0):
        slice_step(parts, plan.slices, members[a], tape, slots, rng)
