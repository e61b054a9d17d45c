"""Lets chains jump between the modes of a feedback loop, and refuses to leave one unweighed."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.density.mode import Mode
from lavbridge.diagnostics import MIN_ESS
from lavbridge.errors import ModelError
from lavbridge.kernels.jit import bound
from lavbridge.kernels.mode_jumps import jump_between_modes
from lavbridge.kernels.target import Target


def with_jumps(
    advance: Callable[[slice], None], mode: Mode, target: Target, rng: Generator, u: Floats
) -> Callable[[slice], None]:
    """`advance`, which fills a range of one chain's draws, with jumps of its `u` before each."""
    if mode.jumps is None:
        return advance
    jump = bound(jump_between_modes, mode.jumps, target, rng, u)

    def run(part: slice) -> None:
        if not part.stop:  # an empty range asks only for compiling
            advance(part)
        for s in range(part.stop)[part]:
            jump()
            advance(slice(s, s + 1))

    return run


def require_visits(mode: Mode, u: Floats) -> None:
    """Refuse draws (chain, draw, d) that could pass for converged while they miss a heavy mode.

    With a chain started in each mode, R-hat does that job.
    """
    if len(u) > len(mode.loop_modes) or 2 * u[..., 0].size < MIN_ESS:
        return
    rows = u.reshape(-1, u.shape[2])
    for other in mode.loop_modes:
        here, home = (
            np.sum(np.linalg.solve(m.root, (rows - m.u).T) ** 2, axis=0) for m in (other, mode)
        )
        if (here < home).all() or (here > home).all():
            raise too_few_chains(mode, "the chains did not jump between them all")


def chains_needed(mode: Mode) -> int:
    """For one in each heavy mode of the loops, and at least one more if a ridge is heavy."""
    return 1 if mode.jumps is None else 1 + max(len(mode.loop_modes), bool(mode.rivals))


def too_few_chains(mode: Mode, reason: str) -> ModelError:
    """The refusal where some heavy mode would have no draws."""
    return ModelError(
        f"The model's feedback loops give the posterior several modes, and {reason}. "
        f"Use chains={chains_needed(mode)}, so that R-hat sees them, or give the loops' paths "
        "priors that rule out the modes that you do not believe in."
    )
