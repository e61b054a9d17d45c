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
from lavbridge.kernels.packing import packed


class Skewed(NamedTuple):
    """exp(u0) is gamma with this shape, u1 is normal around u0, and u2 is half-normal.

    A shape of zero gives a funnel instead: u0 is standard normal, and the log SD of the others.
    """

    shape: float


@implements(log_density, Skewed)
def _log_density(target, u, gradient):
    if target.shape == 0:
        precision = math.exp(-2 * u[0])
        gradient[1], gradient[2] = -precision * u[1], -precision * u[2]
        square = precision * (u[1] ** 2 + u[2] ** 2)
        gradient[0] = square - u[0] - 2
        return -0.5 * (u[0] ** 2 + square) - 2 * u[0]
    if u[2] <= 0:
        return -math.inf
    gradient[0] = target.shape - math.exp(u[0]) + u[1] - u[0]
    gradient[1], gradient[2] = u[0] - u[1], -u[2]
    return target.shape * u[0] - math.exp(u[0]) - 0.5 * (u[1] - u[0]) ** 2 - 0.5 * u[2] ** 2


@pytest.fixture(scope="module")
def advance():
    """Compiled apart, so that the disk cache holds nothing that only tests can load."""
    return numba.njit(nuts.advance.__wrapped__)


def run(advance, target, root, step_size, n, lengths=0):
    chain, rng = nuts.new_nuts(np.ones(3), root, step_size), np.random.default_rng(1)
    (u, gradients), statistics = np.empty((2, n, 3)), np.empty((n, 7))
    chain.lengths[:] = lengths
    first = map(packed, (chain, target, nuts.NothingUnseen(np.zeros(0))))
    advance(*first, rng, 1, 0.8, np.zeros(n), u, gradients, statistics)
    return u.T, dict(zip(nuts.STATISTICS, statistics.T, strict=True))


def assert_means(values, expected):
    errors = array_stats.mcse(np.array(values, float)[:, None])
    assert (abs(np.mean(values, axis=1) - expected) < 4 * errors).all()


ROOT = np.array([[0.7, 0, 0], [0.5, 1, 0], [0, 0.1, 0.6]])
MIXED = [2, 3, 4, 5, 6, 7, 0, 0]


@pytest.mark.parametrize(("step_size", "lengths"), [(0.15, 0), (0.9, 0), (2.5, 0), (0.7, 3)])
def test_moments_are_exact_whatever_the_step_size(advance, step_size, lengths):
    u, statistics = run(advance, Skewed(3.0), ROOT, step_size, 200_000, lengths)
    gamma, gap = np.exp(u[0]), u[1] - u[0]
    values = [gamma, gamma**2, gap, gap**2, u[2], u[2] ** 2]
    assert_means(values, [3, 12, 0, 1, math.sqrt(2 / math.pi), 1])
    assert step_size > 1 or not statistics["diverging"].any()


@pytest.mark.parametrize("lengths", [0, 6, MIXED])
def test_split_steps_reach_the_neck_of_a_funnel(advance, lengths):
    """Whole steps of 0.7 are unstable for u0 under -1.05, which holds 15% of the mass."""
    u, _ = run(advance, Skewed(0.0), np.eye(3), 0.7, 400_000, lengths)
    tails = [math.erfc(z / math.sqrt(2)) / 2 for z in (1, 2, 3)]
    values = [u[0] < -1, u[0] < -2, u[0] < -3, u[0], (u[1] / np.exp(u[0])) ** 2]
    assert_means(values, [*tails, 0, 1])


def test_a_step_far_too_long_is_a_divergence(advance):
    only_the_normal = ROOT * [[0], [1], [0]]
    assert run(advance, Skewed(3.0), only_the_normal, 300.0, 200)[1]["diverging"].any()
