"""The posterior density: a tape for the prior, a structure, and any likelihood.

A likelihood is a NamedTuple that implements the two generic kernels below. It keeps everything
that it writes to in a field named `work`, and has a `cost`: the rough microseconds of a gradient.
"""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.kernels.density import jump, log_density
from lavbridge.kernels.instructions import Tape
from lavbridge.kernels.jit import as_variable, entry, generic, implements, kernel
from lavbridge.kernels.linalg import copy, fill
from lavbridge.kernels.structure import (
    Implied,
    Structure,
    clear_derivatives,
    pull_back,
    set_moments,
)
from lavbridge.kernels.tape import backward, evaluate, forward, gather, invert


@generic
def log_likelihood(likelihood: Any, structure: Structure, implied: Implied, derive: bool) -> float:
    """The log-likelihood at the implied moments, or NaN if they are singular.

    With `derive`, adds its derivatives to `d_mean`, `d_cov` and, for thresholds, `d_values`.
    """
    raise NotImplementedError


@generic
def casewise(likelihood: Any, structure: Structure, implied: Implied, out: Floats) -> None:
    """The log-likelihood of each case: a row or, with two levels, a cluster."""
    raise NotImplementedError


@generic
def turn(likelihood: Any, signs: Floats, n_nodes: int) -> None:
    """Negate any scores that it holds of the nodes that `signs`, by block and node, turns over."""


class NoData(NamedTuple):
    """The likelihood under which the posterior is the prior."""

    work: Floats
    cost: float = 0.0


@implements(log_likelihood, NoData)
def _flat(likelihood: NoData, structure: Structure, implied: Implied, derive: bool) -> float:
    return 0.0


class Target(NamedTuple):
    """A posterior and the work arrays to evaluate it. Each thread needs its own."""

    tape: Tape
    structure: Structure
    likelihood: Any
    implied: Implied
    slots: Floats
    adjoint: Floats
    # The signs that turn a factor over against its marker: (mirror, parameter and then block * node)
    mirrors: Floats


@kernel
def refresh(target: Target) -> None:
    """Set the implied moments from the values in the slots."""
    gather(target.slots, target.tape.outputs, target.implied.values)
    set_moments(target.structure, target.implied)


@kernel
def _current_log_likelihood(target: Target, derive: bool) -> float:
    refresh(target)
    return log_likelihood(target.likelihood, target.structure, target.implied, derive)


@implements(log_density, Target)
def _log_posterior(target: Target, u: Floats, gradient: Floats) -> float:
    tape, implied, derive = target.tape, target.implied, gradient.size > 0
    value = forward(tape, u, target.slots)
    if not value > -math.inf:
        return value
    if derive:
        clear_derivatives(implied)
    value += _current_log_likelihood(target, derive)
    if derive:
        pull_back(target.structure, implied)
        fill(target.adjoint, 0.0)
        for row in range(tape.outputs.size):
            target.adjoint[tape.outputs[row]] += implied.d_values[row]
        backward(tape, u, target.slots, target.adjoint, gradient)
    return value


@kernel
def _mirror(target: Target, signs: Floats) -> None:
    parameters = target.tape.parameters
    for k in range(parameters.size):
        target.slots[parameters[k]] *= signs[k]
    turn(target.likelihood, signs[parameters.size :], target.implied.cov.shape[1])


@implements(jump, Target)
def _jump(target: Target, u: Floats, rng: Generator) -> bool:
    """A Metropolis step to each mirror image, taken on the parameters so that it has no Jacobian."""
    tape, mirrors, moved, current = target.tape, target.mirrors, False, 0.0
    if mirrors.shape[0] == 0:
        return False
    forward(tape, u, target.slots)
    for m in range(-1, mirrors.shape[0]):
        # Some are left out at random, or two modes of equal height would strictly alternate.
        if m >= 0 and rng.random() < 0.2:
            continue
        if m >= 0:
            _mirror(target, mirrors[m])
        density = evaluate(tape, tape.natural, target.slots)
        if density > -math.inf:
            density += _current_log_likelihood(target, as_variable(False))
        if m < 0 or density - current > -rng.standard_exponential():
            current, moved = density, m >= 0
        else:
            _mirror(target, mirrors[m])
    if moved:
        invert(tape, target.slots, u)
    return moved


@entry
def log_likelihood_each(target: Target, values: Floats, out: Floats, d_values: Floats) -> None:
    """For each row of table values: the log-likelihood and, if there is room, its gradient."""
    structure, implied, derive = target.structure, target.implied, d_values.size > 0
    for s in range(values.shape[0]):
        copy(values[s], implied.values)
        set_moments(structure, implied)
        clear_derivatives(implied)
        out[s] = log_likelihood(target.likelihood, structure, implied, derive)
        if derive:
            pull_back(structure, implied)
            copy(implied.d_values, d_values[s])


@entry
def casewise_each(target: Target, values: Floats, out: Floats) -> None:
    """For each row of table values: the log-likelihood of each case."""
    for s in range(values.shape[0]):
        copy(values[s], target.implied.values)
        set_moments(target.structure, target.implied)
        casewise(target.likelihood, target.structure, target.implied, out[s])
