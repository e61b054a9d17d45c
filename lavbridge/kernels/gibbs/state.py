"""What a Gibbs chain is told, and what it keeps."""

from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.kernels.ragged import Ragged
from lavbridge.kernels.slice import Slices


class Plan(NamedTuple):
    """The steps of a sweep, each of which updates some parameters together.

    Steps before `n_collapsed` draw intercepts and covariates' slopes with the latent variables
    integrated out; those before `n_linear` draw coefficients given them; the rest, covariances.
    A part is a diagonal block of a residual covariance matrix.
    """

    n_sweeps: int  # between one completion and the next
    n_collapsed: int
    n_linear: int
    parameters: Ragged  # by step
    dependents: Ragged  # by step: the tape's instructions that depend on its parameters
    slices: Slices
    # Linear steps. An entry says that a parameter adds its weight to a cell.
    entry_start: Ints  # (step + 1,)
    entries: Ints  # (entry, 5): place in the step, block, node, column, first entry that it meets
    entry_weights: Floats
    in_loop: Bools  # (step,): whether it changes |I - A|
    guide: Floats  # (parameter, 2): the mean and precision of a normal stand-in for its prior
    # Covariance steps
    step_parts: Ragged
    conjugate: Bools  # (step,): each of its parts is the lower triangle of its parameters
    part_nodes: Ragged
    part_block: Ints
    cell_slots: Ints  # (block, node, node)


class State(NamedTuple):
    """One chain's tuning and work arrays."""

    sliced: Bools  # (step,): whether slice updates follow its proposal
    accepted: Floats  # (step,): a running count
    weight: Floats  # (block, node, node): the precision of a linear step's equations
    score: Floats  # (block, node, column): that precision times residuals' products with columns
    errors: Floats  # (block, node, column): residuals' products with columns
    errors_by_column: Floats
    squares: Floats  # (block, node, node): residuals' products
    precision: Floats  # (block, p, p)
    regression: Floats  # (latent, z + p)
    scores: Floats  # (z + p + latent, latent): a root of the latent variables' cross-products
    matrices: Floats  # (2, size, size), for the largest step
    vectors: Floats  # (3, size)


def new_state(plan: Plan, n_z: int, p: int) -> State:
    """Allocate the work arrays."""
    blocks, n = plan.cell_slots.shape[:2]
    steps, m = len(plan.in_loop), n - p
    size = max(n, int(np.diff(plan.parameters.start).max(initial=0)))
    wide, square = (blocks, n, n_z + n), (blocks, n, n)
    shapes = [(steps,), square, wide, wide, (blocks, n_z + n, n), square, (blocks, p, p)]
    shapes += [(m, n_z + p), (n_z + n, m), (2, size, size), (3, size)]
    return State(np.ones(steps, dtype=bool), *(np.zeros(shape) for shape in shapes))
