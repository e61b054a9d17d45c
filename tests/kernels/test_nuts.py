"""NUTS on a density that has nothing to do with SEM."""

import math
from typing import NamedTuple

import numba
import numpy as np
import pytest
from arviz_stats.base import array_stats

from lavbridge.kernels import nuts
from lavbridge.kernels.density import log_density
from lavbridge.kernels.jit import implements


class Skewed(NamedTuple):
    """exp(u0) is gamma with this shape, u1 is normal around u0, and u2 is half-normal."""

    shape: float


@implements(log_density, Skewed)
def _log_density(target, u, gradient):
    if u[2] <= 0:
        return -math.inf
    gradient[0] = target.shape - math.exp(u[0]) + u[1] - u[0]
    gradient[1], gradient[2] = u[0] - u[1], -u[2]
    return target.shape * u[0] - math.exp(u[0]) - 0.5 * (u[1] - u[0]) ** 2 - 0.5 * u[2] ** 2


@pytest.fixture(scope="module")
def advance():
    """Compiled apart, so that the disk cache holds nothing that only tests can load."""
    return numba.njit(nuts.advance.__wrapped__)


def run(advance, step_size, n, towards_edge=1.0, fixed_steps=0):
    root = np.array([[0.7, 0, 0], [0.5, 1, 0], [0, 0.1, 0.6]]) * [[1], [1], [towards_edge]]
    chain, (u, gradients), statistics = (
        nuts.new_nuts(np.ones(3), root, step_size),
        np.empty((2, n, 3)),
        np.empty((n, 7)),
    )
    chain.fixed_steps[0] = fixed_steps
    nothing, rng = nuts.NothingUnseen(np.zeros(0)), np.random.default_rng(1)
    advance(chain, Skewed(3.0), nothing, rng, 1, 0.8, np.zeros(n), u, gradients, statistics)
    return u, dict(zip(nuts.STATISTICS, statistics.T, strict=True))


@pytest.mark.parametrize(("step_size", "fixed_steps"), [(0.15, 0), (0.9, 0), (0.7, 3)])
def test_moments_are_exact_whatever_the_step_size(advance, step_size, fixed_steps):
    u, statistics = run(advance, step_size, 200_000, fixed_steps=fixed_steps)
    gamma, gap = np.exp(u[:, 0]), u[:, 1] - u[:, 0]
    values = np.array([gamma, gamma**2, gap, gap**2, u[:, 2], u[:, 2] ** 2])
    expected = [3, 12, 0, 1, math.sqrt(2 / math.pi), 1]
    assert (abs(values.mean(axis=1) - expected) < 4 * array_stats.mcse(values[:, None])).all()
    assert step_size > 0.5 or not statistics["diverging"].any()


def test_a_step_far_too_long_is_a_divergence(advance):
    assert run(advance, 30.0, 200, towards_edge=0.0)[1]["diverging"].any()
