"""Slice sampling of one parameter (Neal 2003), under whatever prior and constraints the tape holds."""

from typing import Any, NamedTuple

from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.kernels.instructions import Tape
from lavbridge.kernels.jit import generic, kernel
from lavbridge.kernels.ragged import Ragged
from lavbridge.kernels.tape import evaluate


class Slices(NamedTuple):
    """For each parameter: the instructions that depend on it, and the width of its first interval."""

    dependents: Ragged
    width: Floats


@generic
def along(line: Any, slots: Floats, shift: float) -> float:
    """The conditional log-likelihood once the parameter has moved by `shift` to give these slots."""
    raise NotImplementedError


@kernel
def slice_step(
    line: Any, slices: Slices, k: int, tape: Tape, slots: Floats, rng: Generator
) -> float:
    """Redraw parameter k in the slots, by shrinking an interval around it. Returns how far it moved."""
    order = slices.dependents.items[slices.dependents.start[k] : slices.dependents.start[k + 1]]
    slot, origin = tape.parameters[k], slots[tape.parameters[k]]
    level = evaluate(tape, order, slots) + along(line, slots, 0.0) - rng.standard_exponential()
    left = -slices.width[k] * rng.random()
    right = left + slices.width[k]
    for _ in range(100):
        shift = left + (right - left) * rng.random()
        slots[slot] = origin + shift
        if evaluate(tape, order, slots) + along(line, slots, shift) > level:
            return shift
        if shift < 0.0:
            left = shift
        else:
            right = shift
    slots[slot] = origin
    evaluate(tape, order, slots)
    return 0.0
