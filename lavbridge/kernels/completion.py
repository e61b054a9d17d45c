"""A completion: one draw of all that is unseen in the data, given the parameters.

It has up to three parts, in this order: cluster effects, missing cells, and the continuous
responses behind ordinal items. A part that a model lacks is `NothingUnseen`, and is not compiled.
"""

from typing import Any, NamedTuple

from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.kernels.holes import Completed, Holes, draw_holes, reduce_block
from lavbridge.kernels.jit import entry, generic, implements
from lavbridge.kernels.nuts import NothingUnseen, complete
from lavbridge.kernels.tape import forward
from lavbridge.kernels.target import Target, refresh


class Unseen(NamedTuple):
    """The parts of a completion. `holes` has the level-1 rows, in every `n_levels`-th block."""

    effects: Any
    holes: Holes
    responses: Any
    completed: Completed
    n_levels: int
    reduce: bool  # whether anyone reads `completed`


@generic
def redraw(unseen: Any, target: Target, rng: Generator) -> None:
    """Draw what is unseen at the target's current moments."""
    raise NotImplementedError


@generic
def prepare(part: Any, target: Target) -> None:
    """Bring a part up to date with parameters that a marginal step has moved."""
    raise NotImplementedError


@generic
def draw_part(
    part: Any, holes: Holes, completed: Completed, target: Target, rng: Generator
) -> None:
    """Draw one part. Cluster effects are subtracted from the rows in `holes` before its cells are drawn."""
    raise NotImplementedError


@generic
def settle(unseen: Any, target: Target) -> None:
    """Get ready for a marginal step, after conditional ones have moved the values in the slots."""
    raise NotImplementedError


@implements(redraw, NothingUnseen)
def _redraw_nothing(unseen: NothingUnseen, target: Target, rng: Generator) -> None:
    pass


@implements(prepare, NothingUnseen)
@implements(settle, NothingUnseen)
def _leave(unseen: NothingUnseen, target: Target) -> None:
    pass


@implements(draw_part, NothingUnseen)
def _draw_nothing(
    part: NothingUnseen, holes: Holes, completed: Completed, target: Target, rng: Generator
) -> None:
    pass


@implements(redraw, Unseen)
def _redraw(unseen: Unseen, target: Target, rng: Generator) -> None:
    holes, completed, n_blocks = unseen.holes, unseen.completed, unseen.completed.has_latent.size
    prepare(unseen.responses, target)
    draw_part(unseen.effects, holes, completed, target, rng)
    for block in range(0, n_blocks, unseen.n_levels):
        draw_holes(holes, target, block, rng)
    draw_part(unseen.responses, holes, completed, target, rng)
    for block in range(0, n_blocks if unseen.reduce else 0, unseen.n_levels):
        reduce_block(holes, target, block, completed)


@implements(settle, Unseen)
def _settle(unseen: Unseen, target: Target) -> None:
    settle(unseen.responses, target)


@implements(complete, Unseen)
def _complete(unseen: Unseen, target: Target, u: Floats, rng: Generator) -> bool:
    forward(target.tape, u, target.slots)
    refresh(target)
    redraw(unseen, target, rng)
    return True


@entry
def complete_at(unseen: Unseen, target: Target, u: Floats, rng: Generator) -> None:
    """One completion at u."""
    complete(unseen, target, u, rng)
