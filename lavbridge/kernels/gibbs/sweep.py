"""A sweep: completions, then the three conditional steps."""

from typing import Any

from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.kernels.completion import redraw, settle
from lavbridge.kernels.gibbs.coefficients import (
    draw_coefficients,
    weigh_collapsed,
    weigh_conditional,
)
from lavbridge.kernels.gibbs.covariances import draw_covariances
from lavbridge.kernels.gibbs.equations import set_squares
from lavbridge.kernels.gibbs.latent import draw_latent
from lavbridge.kernels.gibbs.leap import Leap, leap
from lavbridge.kernels.gibbs.state import Plan, State
from lavbridge.kernels.holes import Completed
from lavbridge.kernels.jit import entry
from lavbridge.kernels.linalg import copy
from lavbridge.kernels.structure import observed_precision, set_means, set_moments
from lavbridge.kernels.tape import forward, gather, invert
from lavbridge.kernels.target import Target


@entry
def advance(
    plan: Plan,
    state: State,
    target: Target,
    unseen: Any,
    completed: Completed,
    slow: Leap,
    rng: Generator,
    u: Floats,
    thin: int,
    gains: Floats,
    draws: Floats,
) -> None:
    """Fill a row of `draws` with u every `thin` sweeps. `gains` tune the leap that ends each sweep.

    The steps are written out here because each level of calls adds seconds of compiling.
    """
    tape, slots, structure, implied = target.tape, target.slots, target.structure, target.implied
    for s in range(draws.shape[0] * thin):
        forward(tape, u, slots)
        gather(slots, tape.outputs, implied.values)
        set_moments(structure, implied)
        redraw(unseen, target, rng)
        for block in range(completed.has_latent.size):
            if not completed.has_latent[block]:
                observed_precision(structure, implied, block, state.precision[block])
        weigh_collapsed(state, target, completed)
        for step in range(plan.n_linear + 1):
            if step == plan.n_collapsed:
                gather(slots, tape.outputs, implied.values)
                set_means(structure, implied)
                for block in range(completed.has_latent.size):
                    if not completed.has_latent[block]:
                        draw_latent(state, implied, completed, block, rng)
                weigh_conditional(plan, state, target, completed)
            if step < plan.n_linear:
                draw_coefficients(plan, state, step, target, completed, rng)
        set_squares(state, target, completed.products)
        for step in range(plan.n_linear, state.sliced.size):
            draw_covariances(plan, state, step, tape, slots, completed.data.count, rng)
        settle(unseen, target)
        invert(tape, slots, u)
        leap(slow, target, u, gains[s // thin], rng)
        copy(u, draws[s // thin])
