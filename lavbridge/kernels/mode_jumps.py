"""Metropolis moves between modes, by affine maps of u (Green 1995).

A map and its inverse are proposed equally often, so each move is exact however poor the map is.
"""

from typing import Any, NamedTuple

from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.kernels.density import log_density
from lavbridge.kernels.jit import entry, kernel
from lavbridge.kernels.linalg import copy, dot

_MOST_TRIES = 16


class Jumps(NamedTuple):
    """Reflections u -> offset + sign * u, and maps u -> shift + matrix @ u with their inverses."""

    signs: Floats  # (reflection, d)
    offsets: Floats  # (reflection, d)
    matrices: Floats  # (map, d, d)
    shifts: Floats  # (map, d)
    log_determinants: Floats  # (map,)


@kernel
def _propose(jumps: Jumps, k: int, u: Floats, out: Floats) -> float:
    """Apply move k, counting the reflections first. Returns its log Jacobian."""
    m = k - jumps.signs.shape[0]
    for i in range(u.size):
        if m < 0:
            out[i] = jumps.offsets[k, i] + jumps.signs[k, i] * u[i]
        else:
            out[i] = jumps.shifts[m, i] + dot(jumps.matrices[m, i], u, u.size)
    return 0.0 if m < 0 else float(jumps.log_determinants[m])


@entry
def jump_between_modes(jumps: Jumps, target: Any, rng: Generator, u: Floats) -> None:
    """Try some of the moves, picked at random, on u."""
    n_moves = jumps.signs.shape[0] + jumps.shifts.shape[0]
    proposal, no_gradient = u.copy(), u[:0]
    current = log_density(target, u, no_gradient)
    # The count varies, or two modes of equal mass would strictly alternate.
    for _ in range(min(2 * n_moves, _MOST_TRIES) + int(2 * rng.random())):
        log_jacobian = _propose(jumps, int(n_moves * rng.random()), u, proposal)
        density = log_density(target, proposal, no_gradient)
        if density + log_jacobian - current > -rng.standard_exponential():
            current = density
            copy(proposal, u)
