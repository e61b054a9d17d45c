"""An iteration: a completion, one or more sweeps through the conditional steps, a leap and a jump."""

from typing import Any

from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.kernels.completion import redraw, settle
from lavbridge.kernels.density import jump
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
from lavbridge.kernels.jit import entry, kernel
from lavbridge.kernels.linalg import copy
from lavbridge.kernels.structure import observed_precision, set_means
from lavbridge.kernels.tape import forward, gather, invert
from lavbridge.kernels.target import Target, refresh


@kernel
def _sweep(plan: Plan, state: State, target: Target, completed: Completed, rng: Generator) -> None:
    tape, slots, structure, implied = target.tape, target.slots, target.structure, target.implied
    refresh(target)
    for block in range(completed.has_latent.size):
        if not completed.has_latent[block]:
            observed_precision(structure, implied, block, state.precision[block])
    weigh_collapsed(state, target, completed)
    for step in range(plan.n_collapsed):
        draw_coefficients(plan, state, step, target, completed, rng)
    gather(slots, tape.outputs, implied.values)
    set_means(structure, implied)
    for block in range(completed.has_latent.size):
        if not completed.has_latent[block]:
            draw_latent(state, implied, completed, block, rng)
    weigh_conditional(plan, state, target, completed)
    for step in range(plan.n_collapsed, plan.n_linear):
        draw_coefficients(plan, state, step, target, completed, rng)
    set_squares(state, target, completed.products)
    for step in range(plan.n_linear, state.sliced.size):
        draw_covariances(plan, state, step, tape, slots, completed.data.count, rng)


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
    """Fill a row of `draws` with u every `thin` iterations. `gains` tune the leap."""
    for s in range(draws.shape[0] * thin):
        forward(target.tape, u, target.slots)
        refresh(target)
        redraw(unseen, target, rng)
        for _ in range(plan.n_sweeps):
            _sweep(plan, state, target, completed, rng)
        settle(unseen, target)
        invert(target.tape, target.slots, u)
        leap(slow, target, u, gains[s // thin], rng)
        jump(target, u, rng)
        copy(u, draws[s // thin])
