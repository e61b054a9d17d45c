"""Tells divergences from steps over the edge of the support, which Stan flags alike."""

from collections.abc import Callable

import numpy as np

from lavbridge.arrays import Bools, Floats

_MAX_ENERGY_ERROR = 1000.0  # Stan's own bound


def ended_at_edge(
    states: Floats,
    step_size: float,
    n_steps: Floats,
    energy: Floats,
    in_support: Callable[[Floats], Bools],
    log_densities: Callable[[Floats], tuple[Floats, Floats]],
) -> Bools:
    """Whether each flagged draw's trajectory left the support with its energy intact.

    A row of `states` is a draw's position, momentum, and gradient of the negative log density. The
    leapfrog is reversible, so `n_steps` from there in each direction cover the whole trajectory.
    A failure of the integrator in either direction leaves the draw divergent.
    """
    q, p, g = np.split(np.vstack([states, states]), 3, axis=1)
    p[len(states) :] *= -1
    n_steps, energy = np.tile(n_steps, 2), np.tile(energy, 2)
    left, diverged = np.zeros((2, len(q)), dtype=bool)
    for step in range(int(n_steps.max())):
        moving = ~(left | diverged) & (step < n_steps)
        p[moving] -= step_size / 2 * g[moving]
        q[moving] += step_size * p[moving]
        left[moving] = ~in_support(q[moving])
        moving &= ~left
        if not moving.any():
            break
        try:
            density, gradient = log_densities(q[moving])
        except RuntimeError:  # Stan rejects a point within the support only if it has gone astray
            diverged |= moving
            break
        g[moving] = -gradient
        p[moving] -= step_size / 2 * g[moving]
        error = (p[moving] ** 2).sum(axis=1) / 2 - density - energy[moving]
        diverged[moving] = ~(error < _MAX_ENERGY_ERROR)
    return left.reshape(2, -1).any(axis=0) & ~diverged.reshape(2, -1).any(axis=0)
