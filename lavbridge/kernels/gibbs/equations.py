"""The residuals e = (I - A) v - G z of every node's equation, through cross-products alone."""

import math

from lavbridge.arrays import Floats
from lavbridge.kernels.gibbs.state import State
from lavbridge.kernels.jit import kernel
from lavbridge.kernels.linalg import add_scaled, copy, fill, solve_general
from lavbridge.kernels.structure import Structure
from lavbridge.kernels.tape import gather
from lavbridge.kernels.target import Target


@kernel
def _apply(structure: Structure, values: Floats, source: Floats, out: Floats) -> None:
    """From the centred columns' products with something, the residuals' products with it."""
    n_z, center, width = structure.n_z, structure.center, source.shape[2]
    for block in range(out.shape[0]):
        copy(source[block, n_z:], out[block])
        for i in range(out.shape[1]):
            add_scaled(center[block, n_z + i], source[block, 0], out[block, i], width)
    for kind in range(2):
        cells = structure.paths if kind else structure.intercepts
        for c in range(cells.shape[0]):
            block, i, column, value = (
                cells[c, 1],
                cells[c, 2],
                cells[c, 3] + kind * n_z,
                values[cells[c, 0]],
            )
            add_scaled(-value, source[block, column], out[block, i], width)
            if center[block, column] != 0.0:
                add_scaled(-value * center[block, column], source[block, 0], out[block, i], width)


@kernel
def set_errors(state: State, target: Target, products: Floats) -> None:
    """The residuals' products with each column, at the values in the slots."""
    gather(target.slots, target.tape.outputs, target.implied.values)
    _apply(target.structure, target.implied.values, products, state.errors)


@kernel
def set_squares(state: State, target: Target, products: Floats) -> None:
    """The residuals' products with each other, at the values in the slots."""
    set_errors(state, target, products)
    errors = state.errors
    for block in range(errors.shape[0]):
        for i in range(errors.shape[1]):
            for j in range(errors.shape[2]):
                state.errors_by_column[block, j, i] = errors[block, i, j]
    _apply(target.structure, target.implied.values, state.errors_by_column, state.squares)


@kernel
def log_loop_jacobian(target: Target, count: Floats) -> float:
    """The sum over blocks of n log |I - A|, which a feedback loop adds to the conditional."""
    paths, matrix = target.structure.paths, target.implied.scratch
    fill(matrix, 0.0)
    for c in range(paths.shape[0]):
        matrix[paths[c, 1], paths[c, 2], paths[c, 3]] = -target.slots[
            target.tape.outputs[paths[c, 0]]
        ]
    total = 0.0
    for block in range(matrix.shape[0]):
        for i in range(matrix.shape[1]):
            matrix[block, i, i] += 1.0
        total += count[block] * solve_general(matrix[block], target.implied.d_mean[block])
    return total if math.isfinite(total) else -math.inf
