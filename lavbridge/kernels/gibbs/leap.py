"""A Metropolis move along the few directions in which the conditional steps are slow.

A factor's scale, a nearly error-free item or a small cluster variance pins the parameters to the
latent variables. This move integrates those out, and follows the marginal density's gradient for a
few leapfrog steps within the slow subspace. It also carries any parameter that has no conditional
step, such as the loading of an item without error.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.kernels.density import log_density
from lavbridge.kernels.jit import kernel
from lavbridge.kernels.linalg import add_scaled, copy, dot

_ACCEPTANCE = 0.75
_DISTANCE = 1.6  # in posterior SDs: a quarter of a normal density's orbit
_MOST_STEPS = 32


class Leap(NamedTuple):
    """The subspace, the step size and work arrays."""

    directions: Floats  # (k, d): each about one posterior SD long, and uncorrelated
    step_size: Floats  # (1,)
    momentum: Floats  # (k,)
    position: Floats  # (d,)
    gradient: Floats  # (d,)


def new_leap(directions: Floats) -> Leap:
    """A move along the rows of `directions`; none if there are no rows."""
    k, d = directions.shape
    return Leap(
        np.array(directions, order="C"),
        np.array([max(k, 1) ** -0.25]),
        np.zeros(k),
        np.zeros(d),
        np.zeros(d),
    )


@kernel
def leap(move: Leap, target: Any, u: Floats, gain: float, rng: Generator) -> None:
    """Update u. The log step size moves by `gain` times the excess acceptance probability."""
    (k, d), momentum = move.directions.shape, move.momentum
    if k == 0:
        return
    step = move.step_size[0] * (0.6 + 0.6 * rng.random())
    n_steps, ratio = min(_MOST_STEPS, math.ceil(_DISTANCE / move.step_size[0])), 0.0
    for a in range(k):
        momentum[a] = rng.standard_normal()
    copy(u, move.position)
    for s in range(n_steps + 1):
        density = log_density(target, move.position, move.gradient)
        if not math.isfinite(density):
            ratio = -math.inf
            break
        if s == 0:
            ratio = 0.5 * dot(momentum, momentum, k) - density
        for a in range(k):
            momentum[a] += (step if 0 < s < n_steps else 0.5 * step) * dot(
                move.directions[a], move.gradient, d
            )
        if s == n_steps:
            ratio += density - 0.5 * dot(momentum, momentum, k)
        for a in range(k if s < n_steps else 0):
            add_scaled(step * momentum[a], move.directions[a], move.position, d)
    probability = math.exp(min(ratio, 0.0)) if ratio > -math.inf else 0.0
    if rng.random() < probability:
        copy(move.position, u)
    move.step_size[0] = min(1.5, move.step_size[0] * math.exp(gain * (probability - _ACCEPTANCE)))
