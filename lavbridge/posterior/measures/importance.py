"""The likelihood of cases whose scores and weights the sampler held, by importance sampling.

A case's state says little about the parameters (see `kernels.held`), so one proposal serves it at
all draws, and so do the same few points. Most of their error is then the same at every draw too.
It is measured at the draws' mean with many more points, and subtracted.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.density.held import States, held_items
from lavbridge.density.patterns import cases_of
from lavbridge.model.spec import Spec
from lavbridge.posterior.cases import distinct_cases, take

_WANTED_ERROR = 0.1
_REPLICATES, _CHECKED_DRAWS = 4, 8
# Rough microseconds: for the points at one draw, and for the last round of the correction
_DRAW_BUDGET, _CORRECTION_BUDGET = 3e4, 5e6
_LOGISTIC_SCALE = 0.6  # a standard logistic variable times this has an SD just over 1


class _Point(NamedTuple):
    """One for each case."""

    state: Floats  # (element, case)
    log_proposal: Floats


class _Proposal(NamedTuple):
    """center + root times independent logistic variables, whose tails are wider than normal."""

    center: Floats  # (element, case)
    root: Floats  # (element, element, case), lower triangular

    def points(self, n: int, rng: Generator) -> Iterator[_Point]:
        """Sobol' points, with a random digital shift for each case so that errors are independent."""
        from scipy.stats.qmc import Sobol

        shifts = rng.integers(2**30, size=self.center.shape)
        log_volume = np.log(_LOGISTIC_SCALE * np.diagonal(self.root)).sum(axis=1)
        for point in Sobol(max(len(shifts), 1), bits=30, seed=rng).random(n)[:, : len(shifts)]:
            u = (((point * 2**30).astype(np.int64)[:, None] ^ shifts) + 0.5) / 2**30
            below, above = np.log(u), np.log(1 - u)
            offset = np.einsum("ijc,jc->ic", self.root, _LOGISTIC_SCALE * (below - above))
            yield _Point(self.center + offset, (below + above).sum(axis=0) - log_volume)


@dataclass(frozen=True)
class Importance:
    """A model's likelihood by distinct case, accurate around some draws."""

    states: States
    points: list[_Point]
    correction: Floats  # in the states' order
    counts: Floats
    error: float  # the standard error of the total

    @property
    def cost(self) -> float:
        """The rough microseconds of one evaluation."""
        return len(self.points) * _point_cost(self.states)

    def casewise(self, values: Floats) -> Floats:
        """The log-likelihoods (row of values, distinct case)."""
        out = np.empty((len(values), len(self.counts)))
        out[:, self.states.likelihood.case] = (
            _at(self.states, values, self.points) + self.correction
        )
        return out


def new_importance(spec: Spec, values: Floats, rng: Generator) -> Importance:
    """Take more points until the total's error is small or the budget is spent."""
    chosen, place = distinct_cases(spec)
    model = held_items(spec, take(cases_of(spec), chosen))
    assert model is not None
    states, counts, mean = (
        States(spec, model),
        np.bincount(place).astype(float),
        values.mean(axis=0),
    )
    own_counts = counts[states.likelihood.case]
    states.place(mean)
    proposal = _adapted(states, rng)
    exact, error = _precisely(states, proposal, own_counts, rng)
    checked = values[np.linspace(0, len(values) - 1, _CHECKED_DRAWS).astype(int)]
    points, drift = _few_points(states, proposal, np.vstack([mean, checked]), own_counts, rng)
    correction = exact - _at(states, mean[None], points)[0]
    return Importance(states, points, correction, counts, float(np.hypot(error, drift)))


def _point_cost(states: States) -> float:
    return 30 + 0.7 * states.likelihood.cost


def _log_weights(states: States, point: _Point) -> Floats:
    states.work.state[:] = point.state
    # Far out in a tail the arithmetic may break down, where the density is as good as zero.
    return np.fmax(states.evaluate() - point.log_proposal, -1e300)


def _estimate(states: States, points: Iterable[_Point]) -> Floats:
    """The log of each case's mean weight."""
    total, n = np.full(len(states.work.density), -np.inf), 0
    for point in points:
        total, n = np.logaddexp(total, _log_weights(states, point)), n + 1
    return np.asarray(total - np.log(n))


def _at(states: States, values: Floats, points: list[_Point]) -> Floats:
    estimates = []
    for row in values:
        states.place(row)
        estimates.append(_estimate(states, points))
    return np.array(estimates)


def _adapted(states: States, rng: Generator) -> _Proposal:
    """A chain finds each case's region, and two rounds of weighted points its mean and covariance."""
    d, n = states.work.state.shape
    states.settle(lambda count: rng.random((n, count)))
    identity = np.eye(d)[:, :, None]
    proposal = _Proposal(states.work.state / 2, np.repeat(1.3 * identity, n, axis=2))
    for size in (128, 256):
        level = _estimate(states, proposal.points(32, rng))
        total, squares, first, second = (
            np.zeros(n),
            np.zeros(n),
            np.zeros((d, n)),
            np.zeros((d, d, n)),
        )
        for point in proposal.points(size, rng):
            weight = np.exp(np.minimum(_log_weights(states, point) - level, 100.0))
            total, squares = total + weight, squares + weight**2
            first += weight * point.state
            second += weight * point.state * point.state[:, None]
        center, effective = first / total, total**2 / squares
        cov = second / total - center * center[:, None]
        cov = (effective * cov + 2 * d * identity) / (effective + 2 * d)
        proposal = _Proposal(center, np.linalg.cholesky(cov.T).transpose(1, 2, 0).copy())
    return proposal


def _precisely(
    states: States, proposal: _Proposal, counts: Floats, rng: Generator
) -> tuple[Floats, float]:
    """Each case's log-likelihood where the states are placed, and the total's standard error."""
    n = 128
    while True:
        estimates = np.array(
            [_estimate(states, proposal.points(n, rng)) for _ in range(_REPLICATES)]
        )
        error = float(np.sqrt(counts**2 @ estimates.var(axis=0, ddof=1) / _REPLICATES))
        n *= 4
        if error < _WANTED_ERROR / 2 or _REPLICATES * n * _point_cost(states) > _CORRECTION_BUDGET:
            return np.logaddexp.reduce(estimates) - np.log(_REPLICATES), error


def _few_points(
    states: States, proposal: _Proposal, values: Floats, counts: Floats, rng: Generator
) -> tuple[list[_Point], float]:
    """Points whose error changes little from the first row of values to the others.

    Returns also the variance of that change in the total, which is about what it adds to the
    effective number of parameters.
    """
    n = 16
    while True:
        points, others = (list(proposal.points(n, rng)) for _ in range(2))
        gaps = _at(states, values, points) - _at(states, values, others)
        drift = float(np.mean((gaps[1:] - gaps[0]) ** 2 @ counts**2) / 2)
        n *= 2
        if drift < _WANTED_ERROR / 2 or n * _point_cost(states) > _DRAW_BUDGET:
            return points, drift
