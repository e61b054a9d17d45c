"""The multinomial No-U-Turn sampler (Hoffman and Gelman 2014; Betancourt 2017), for any density.

Momentum lives in whitened coordinates: a step moves u by step_size * root @ momentum, where
root root' approximates the target's covariance. Trees are built without recursion: every aligned
run of 2^k leaves is a subtree, checked for a U-turn when its last leaf is known.

A step is split where the density bends too sharply for it (Bou-Rabee, Carpenter, Kleppe and Liu 2025).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.density import jump, log_density
from lavbridge.kernels.jit import entry, generic, implements, kernel
from lavbridge.kernels.linalg import add_scaled, copy, dot, fill

MAX_DEPTH = 10
N_LENGTHS = 8
_ENERGY_STEP = 2.0  # the most by which one step may change the energy
_MOST_PARTS = 64  # a step that does so even in this many parts has diverged
STATISTICS = ("lp", "energy", "acceptance_rate", "tree_depth", "n_steps", "diverging", "step_size")

# The rows of a point in phase space. The last row starts with the log density.
_POSITION, _GRADIENT, _MOMENTUM, _DENSITY = 0, 1, 2, 3
# Why a subtree ended
_COMPLETE, _TURNED, _DIVERGED = 0, 1, 2


class Nuts(NamedTuple):
    """One chain's tuning, state and work arrays, in d dimensions."""

    root: Floats  # (d, d), lower triangular
    gaps: Ints  # (d, 2): a range of columns in which each row of the root is zero
    step_size: Floats  # (1,)
    lengths: Ints  # (N_LENGTHS,): each transition picks one: so many steps, or 0 for a tree
    current: Floats  # (4, d): a point, with the whitened gradient
    proposal: Floats  # (4, d)
    spare: Floats  # (4, d): for trying a step again, or backwards
    ends: Floats  # (2, 4, d): the trajectory's two ends
    pending: Floats  # (MAX_DEPTH + 1, 3, d): first, last and summed momentum of finished subtrees
    momenta: Floats  # (2, 3, d): the same for the newest subtree and for the whole trajectory
    gradient: Floats  # (d,)
    statistics: Floats  # in the order of STATISTICS


def new_nuts(u: Floats, root: Floats, step_size: float) -> Nuts:
    """A chain at u."""
    d = u.size
    shapes = [*[(4, d)] * 3, (2, 4, d), (MAX_DEPTH + 1, 3, d), (2, 3, d), (d,), (len(STATISTICS),)]
    gaps, lengths = np.zeros((d, 2), dtype=np.int64), np.zeros(N_LENGTHS, dtype=np.int64)
    tuning = np.array(root, order="C"), gaps, np.array([step_size]), lengths
    nuts = Nuts(*tuning, *(np.zeros(s) for s in shapes))
    nuts.current[_POSITION] = u
    return nuts


def position(nuts: Nuts) -> Floats:
    """The chain's u, as a view."""
    return nuts.current[_POSITION]


@generic
def complete(unseen: Any, target: Any, u: Floats, rng: Generator) -> bool:
    """Redraw whatever the target conditions on, given u. Returns whether its density changed."""
    raise NotImplementedError


class NothingUnseen(NamedTuple):
    """For a target that conditions on nothing but the data."""

    work: Floats


@implements(complete, NothingUnseen)
def _nothing(unseen: NothingUnseen, target: Any, u: Floats, rng: Generator) -> bool:
    return False


@kernel
def _gap(nuts: Nuts, i: int) -> tuple[int, int]:
    return nuts.gaps[i, 0], nuts.gaps[i, 1]


@kernel
def _evaluate(nuts: Nuts, target: Any, point: Floats) -> None:
    point[_DENSITY, 0] = log_density(target, point[_POSITION], nuts.gradient)
    fill(point[_GRADIENT], 0.0)
    for i in range(nuts.gradient.size):
        row, whitened, (first, last) = nuts.root[i], point[_GRADIENT], _gap(nuts, i)
        add_scaled(nuts.gradient[i], row, whitened, first)
        add_scaled(nuts.gradient[i], row[last:], whitened[last:], i + 1 - last)


@kernel
def _energy(point: Floats) -> float:
    return 0.5 * dot(point[_MOMENTUM], point[_MOMENTUM], point.shape[1]) - point[_DENSITY, 0]


@kernel
def _leapfrog(nuts: Nuts, target: Any, point: Floats, step: float) -> None:
    d = point.shape[1]
    add_scaled(0.5 * step, point[_GRADIENT], point[_MOMENTUM], d)
    for i in range(d):
        row, momentum, (first, last) = nuts.root[i], point[_MOMENTUM], _gap(nuts, i)
        speed = dot(row, momentum, first) + dot(row[last:], momentum[last:], i + 1 - last)
        point[_POSITION, i] += step * speed
    _evaluate(nuts, target, point)
    add_scaled(0.5 * step, point[_GRADIENT], point[_MOMENTUM], d)


@kernel
def _is_smooth(nuts: Nuts, target: Any, point: Floats, step: float, n: int) -> bool:
    """Split a step into n. Returns whether they keep the energy, or else leave the support."""
    lowest = highest = _energy(point)
    for _ in range(n):
        _leapfrog(nuts, target, point, step / n)
        nuts.statistics[4] += 1.0
        energy = _energy(point)
        if not highest - _ENERGY_STEP < energy < lowest + _ENERGY_STEP:
            return bool(point[_DENSITY, 0] == -math.inf)
        lowest, highest = min(lowest, energy), max(highest, energy)
    return True


@kernel
def _step(nuts: Nuts, target: Any, point: Floats, step: float) -> int:
    """One step, in the fewest parts of 1, 2, 4, ... that keep the energy. Returns how it ended.

    It counts only if the way back takes as many parts, which keeps the chain reversible.
    """
    n = 1
    copy(point, nuts.spare)
    while not _is_smooth(nuts, target, point, step, n):
        if n == _MOST_PARTS:
            return _DIVERGED
        n *= 2
        copy(nuts.spare, point)
    if point[_DENSITY, 0] == -math.inf:
        # The edge of the support ends a trajectory, but says nothing against the integrator.
        return _TURNED
    while n > 1:
        n //= 2
        copy(point, nuts.spare)
        if _is_smooth(nuts, target, nuts.spare, -step, n):
            return _TURNED
    return _COMPLETE


@kernel
def _opposed(first: Floats, last: Floats, part: Floats, rest: Floats) -> bool:
    """Whether either end's momentum points against the summed momentum, part + rest."""
    d = first.size
    along_first = dot(first, part, d) + dot(first, rest, d)
    return along_first <= 0.0 or dot(last, part, d) + dot(last, rest, d) <= 0.0


@kernel
def _join(old: Floats, new: Floats) -> bool:
    """Extend `new` back over the subtree before it. Returns whether the two make a U-turn.

    Each holds its first, last and summed momentum. Also checked are both halves extended by one
    leaf across the seam, which catches a near-normal target's full orbits.
    """
    turned = (
        _opposed(old[0], new[1], old[2], new[2])
        or _opposed(old[0], new[0], old[2], new[0])
        or _opposed(old[1], new[1], old[1], new[2])
    )
    copy(old[0], new[0])
    add_scaled(1.0, old[2], new[2], new.shape[1])
    return turned


@kernel
def _subtree(
    nuts: Nuts, target: Any, rng: Generator, point: Floats, step: float, depth: int, energy: float
) -> tuple[int, float]:
    """Take 2^depth steps from `point`, and pick `proposal` among them by weight.

    Returns why it ended, and its weight relative to a point with the given energy.
    """
    weight, newest, statistics = 0.0, nuts.momenta[0], nuts.statistics
    for leaf in range(1 << depth):
        outcome = _step(nuts, target, point, step)
        if outcome != _COMPLETE:
            return outcome, weight
        error = _energy(point) - energy
        leaf_weight = math.exp(min(-error, 600.0))
        statistics[2] += min(1.0, leaf_weight)
        weight += leaf_weight
        if rng.random() * weight <= leaf_weight:
            copy(point, nuts.proposal)
        for k in range(3):
            copy(point[_MOMENTUM], newest[k])
        level = 0
        while (leaf >> level) & 1:
            if _join(nuts.pending[level], newest):
                return _TURNED, weight
            level += 1
        copy(newest, nuts.pending[level])
    return _COMPLETE, weight


@kernel
def _fixed_trajectory(nuts: Nuts, target: Any, rng: Generator, n: int, energy: float) -> int:
    """Plain Hamiltonian Monte Carlo with n steps. Returns why it ended."""
    point, step, error = nuts.ends[0], nuts.step_size[0], 0.0
    for _ in range(n):
        outcome = _step(nuts, target, point, step)
        if outcome != _COMPLETE:
            return outcome
        error = _energy(point) - energy
        nuts.statistics[2] += math.exp(min(-error, 0.0))
    if rng.standard_exponential() > error:
        copy(point, nuts.current)
    return _TURNED


@kernel
def transition(nuts: Nuts, target: Any, rng: Generator) -> None:
    """Move `current`, whose density and gradient are up to date, and fill `statistics`."""
    current, statistics, newest, whole = (
        nuts.current,
        nuts.statistics,
        nuts.momenta[0],
        nuts.momenta[1],
    )
    for i in range(current.shape[1]):
        current[_MOMENTUM, i] = rng.standard_normal()
    copy(current, nuts.ends[0])
    copy(current, nuts.ends[1])
    for k in range(3):
        copy(current[_MOMENTUM], whole[k])
    fill(statistics, 0.0)
    energy, weight, depth, outcome = _energy(current), 1.0, 0, _COMPLETE
    n_steps = nuts.lengths[int(N_LENGTHS * rng.random())]
    if n_steps > 0:
        outcome = _fixed_trajectory(nuts, target, rng, n_steps, energy)
    while outcome == _COMPLETE and depth < MAX_DEPTH:
        side = 1 if rng.random() < 0.5 else 0
        copy(nuts.ends[1 - side, _MOMENTUM], whole[0])
        copy(nuts.ends[side, _MOMENTUM], whole[1])
        step = (2 * side - 1) * nuts.step_size[0]
        outcome, added = _subtree(nuts, target, rng, nuts.ends[side], step, depth, energy)
        if outcome == _COMPLETE:
            depth += 1
            if rng.random() * weight < added:
                copy(nuts.proposal, current)
            weight += added
            if _join(whole, newest):
                outcome = _TURNED
            copy(newest[2], whole[2])
    statistics[0], statistics[1] = current[_DENSITY, 0], _energy(current)
    statistics[2] /= statistics[4]
    statistics[3], statistics[5] = depth, 1.0 if outcome == _DIVERGED else 0.0
    statistics[6] = nuts.step_size[0]


@entry
def advance(
    nuts: Nuts,
    target: Any,
    unseen: Any,
    rng: Generator,
    thin: int,
    acceptance: float,
    gains: Floats,
    draws: Floats,
    gradients: Floats,
    statistics: Floats,
) -> None:
    """Fill a row of `draws`, whitened `gradients` and `statistics` every `thin` transitions.

    Draw s moves the log step size by gains[s] times its excess over the wanted `acceptance`.
    """
    stale = True
    for s in range(draws.shape[0]):
        diverged = 0.0
        for _ in range(thin):
            stale |= complete(unseen, target, nuts.current[_POSITION], rng)
            if jump(target, nuts.current[_POSITION], rng) or stale:
                _evaluate(nuts, target, nuts.current)
                stale = False
            transition(nuts, target, rng)
            diverged = max(diverged, nuts.statistics[5])
        nuts.statistics[5] = diverged
        nuts.step_size[0] *= math.exp(gains[s] * (nuts.statistics[2] - acceptance))
        copy(nuts.current[_POSITION], draws[s])
        copy(nuts.current[_GRADIENT], gradients[s])
        copy(nuts.statistics, statistics[s])
