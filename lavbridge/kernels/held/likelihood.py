"""The joint density of each row and its *state*: its weights' x, then its scores' places z.

Integrated over the state, a row's density is its likelihood. NUTS moves the parameters with the
states fixed, and between its transitions Metropolis steps move the states.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.held.batches import BATCH, set_all
from lavbridge.kernels.held.continuous import (
    Given,
    Strata,
    StratumWork,
    close_stratum,
    condition,
    open_stratum,
    pull_back_rows,
)
from lavbridge.kernels.held.items import (
    SCORES,
    Answers,
    AnswerWork,
    add_answers,
    add_sites,
    close_block,
    open_block,
    place_scores,
    pull_back_scores,
    pull_back_sites,
)
from lavbridge.kernels.held.weights import Weights, WeightWork, pull_back_weights, weigh
from lavbridge.kernels.jit import as_variable, entry, implements, kernel
from lavbridge.kernels.linalg import copy, fill
from lavbridge.kernels.nuts import complete
from lavbridge.kernels.patterns import LOG_2_PI
from lavbridge.kernels.structure import Implied, Structure
from lavbridge.kernels.tape import forward
from lavbridge.kernels.target import Target, log_likelihood, refresh, turn


class HeldWork(NamedTuple):
    """`density` and `scores` are those of the state that was last evaluated."""

    state: Floats  # (weight + factor, row)
    density: Floats  # (row,)
    scores: Floats  # (factor, row)
    before: Floats  # (weight + factor + 1, row): the state and density that a step may return to
    noise: Floats  # the same shape: a step's normal numbers, and last a log uniform one
    own: Floats  # a batch (weight + factor, 1) of the state
    sums: Floats  # (2, BATCH): a batch's log densities, and the determinants that they still lack
    d_total: Floats  # (block, node, coupled)
    stratum: StratumWork
    given: Given
    weights: WeightWork
    answers: AnswerWork


class Held(NamedTuple):
    """Rows are sorted by stratum, and strata by block."""

    strata: Strata
    weights: Weights
    answers: Answers
    case: Ints  # (row,): its place in the data
    work: HeldWork
    cost: float


class Steps(NamedTuple):
    """Each proposes keep * state + sd * noise for a range of the state's elements."""

    ranges: Ints  # (step, 2)
    sizes: Floats  # (step, 2): keep and sd


@kernel
def _add_batch(
    data: Held, implied: Implied, s: int, first: int, n: int, constant: float, derive: bool
) -> float:
    strata, work, answers = data.strata, data.work, data.answers
    block, given, density, determinant = strata.block[s], work.given, work.sums[0], work.sums[1]
    z, total = work.own[data.weights.df.size :], 0.0
    for i in range(work.state.shape[0]):
        copy(work.state[i, first : first + n], work.own[i, 0])
    set_all(density, constant, n)
    set_all(determinant, 1.0, n)
    condition(strata, work.stratum, given, implied, s, first, n, density)
    weigh(data.weights, work.weights, given, implied, block, work.own, n, density, determinant)
    add_sites(answers, work.answers, strata, implied.values, block, first, n)
    place_scores(work.answers, given, z, n, density, determinant)
    add_answers(answers, work.answers, block, first, n, density)
    for f in range(z.shape[0]):
        copy(work.answers.vectors[SCORES, f, 0, :n], work.scores[f, first:])
    for r in range(n):
        log_volume = math.log(determinant[r]) if determinant[r] > 0.0 else math.nan
        work.density[first + r] = density[r] - 0.5 * log_volume
        total += work.density[first + r]
    if derive:
        pull_back_scores(work.answers, given, z, n)
        pull_back_sites(answers, work.answers, strata, block, first, n)
        pull_back_weights(data.weights, work.weights, given, implied, block, n)
        pull_back_rows(strata, work.stratum, given, implied, s, first, n)
    return total


@kernel
def _evaluate(data: Held, implied: Implied, derive: bool) -> float:
    """`log_likelihood`, but the derivatives in T are left in `d_total`."""
    strata, work, total = data.strata, data.work, 0.0
    constant = data.weights.log_constant - 0.5 * strata.factors.size * LOG_2_PI
    fill(work.d_total, 0.0)
    for s in range(strata.block.size):
        block, last = strata.block[s], strata.start[s + 1]
        if s == 0 or strata.block[s - 1] != block:
            open_block(data.answers, work.answers, implied, block)
        at_mean = constant + open_stratum(strata, work.stratum, implied, s)
        for first in range(strata.start[s], last, BATCH):
            total += _add_batch(data, implied, s, first, min(BATCH, last - first), at_mean, derive)
        if derive:
            close_stratum(strata, work.stratum, implied, s, work.d_total)
            if s + 1 == strata.block.size or strata.block[s + 1] != block:
                close_block(data.answers, work.answers, implied, block)
    return total


@implements(log_likelihood, Held)
def _log_likelihood(data: Held, structure: Structure, implied: Implied, derive: bool) -> float:
    """A path from l to i changes T by T[:, i] T[l, :]."""
    value = _evaluate(data, implied, derive)
    paths, coupled = structure.paths, data.strata.coupled
    for c in range(paths.shape[0] if derive else 0):
        total, d_total = implied.total[paths[c, 1]], data.work.d_total[paths[c, 1]]
        for a in range(coupled.size):
            onward = 0.0
            for node in range(total.shape[0]):
                onward += total[node, paths[c, 2]] * d_total[node, a]
            implied.d_values[paths[c, 0]] += onward * total[paths[c, 3], coupled[a]]
    return value


@implements(turn, Held)
def _turn(data: Held, signs: Floats, n_nodes: int) -> None:
    strata, places = data.strata, data.work.state[data.weights.df.size :]
    for s in range(strata.block.size):
        for f in range(strata.factors.size):
            if signs[strata.block[s] * n_nodes + strata.factors[f]] < 0.0:
                for r in range(strata.start[s], strata.start[s + 1]):
                    places[f, r] = -places[f, r]


@kernel
def _take_step(data: Held, implied: Implied, steps: Steps, k: int) -> None:
    """One Metropolis-Hastings step for each row, whose `density` is up to date before and after."""
    state, density, before, noise = (
        data.work.state,
        data.work.density,
        data.work.before,
        data.work.noise,
    )
    first, last, keep, sd = (
        steps.ranges[k, 0],
        steps.ranges[k, 1],
        steps.sizes[k, 0],
        steps.sizes[k, 1],
    )
    copy(state, before)
    copy(density, before[-1])
    for i in range(first, last):
        for r in range(density.size):
            state[i, r] = keep * before[i, r] + sd * noise[i, r]
            back = (before[i, r] - keep * state[i, r]) / sd
            noise[-1, r] += 0.5 * (back * back - noise[i, r] * noise[i, r])
    _evaluate(data, implied, as_variable(False))
    for r in range(density.size):
        if not density[r] - before[-1, r] > noise[-1, r]:
            density[r] = before[-1, r]
            for i in range(first, last):
                state[i, r] = before[i, r]


@entry
def take_step(data: Held, implied: Implied, steps: Steps, k: int) -> None:
    """Step k, with the numbers that are in `noise`. A negative k only brings `work` up to date."""
    if k < 0:
        _evaluate(data, implied, as_variable(False))
    else:
        _take_step(data, implied, steps, k)


@implements(complete, Steps)
def _complete(steps: Steps, target: Target, u: Floats, rng: Generator) -> bool:
    data, noise = target.likelihood, target.likelihood.work.noise
    forward(target.tape, u, target.slots)
    refresh(target)
    _evaluate(data, target.implied, as_variable(False))
    for k in range(steps.ranges.shape[0]):
        for r in range(noise.shape[1]):
            noise[-1, r] = -rng.standard_exponential()
            for i in range(steps.ranges[k, 0], steps.ranges[k, 1]):
                noise[i, r] = rng.standard_normal()
        _take_step(data, target.implied, steps, k)
    return True
