"""All that a general-purpose sampler or optimizer may ask of a model."""

from typing import Any

from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.kernels.jit import entry, generic


@generic
def log_density(target: Any, u: Floats, gradient: Floats) -> float:
    """The log density at u, with its gradient unless `gradient` is empty.

    -inf means that u is outside the support; NaN, that the arithmetic broke down.
    """
    raise NotImplementedError


@generic
def jump(target: Any, u: Floats, rng: Generator) -> bool:
    """Perhaps move u to another mode, leaving the density invariant. Returns whether it moved."""
    return False


@entry
def log_density_each(target: Any, u: Floats, out: Floats, gradient: Floats) -> None:
    """`log_density` for each row of u."""
    for s in range(u.shape[0]):
        out[s] = log_density(target, u[s], gradient[s])
