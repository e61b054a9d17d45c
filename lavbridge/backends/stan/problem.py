"""Picks the Stan program for a model, and gathers what that program is given."""

from dataclasses import dataclass
from typing import Any

from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.backends.stan.continuous import pattern_data
from lavbridge.backends.stan.model_data import Variables, model_data
from lavbridge.backends.stan.quadrature import quadrature_data
from lavbridge.backends.stan.twolevel import cluster_data
from lavbridge.density.mode import Mode, chain_starts
from lavbridge.density.target import gradient_cost, new_target
from lavbridge.errors import ModelError
from lavbridge.kernels.quadrature import Quadrature
from lavbridge.kernels.target import Target
from lavbridge.kernels.twolevel import Clusters
from lavbridge.model.spec import Spec


@dataclass(frozen=True)
class Problem:
    """A program of `stan/` with its data. Its parameters are `white`, then perhaps `unseen`."""

    program: str
    data: Variables
    mode: Mode
    target: Target  # the native density whose mode that is
    draw_cost: float  # the rough microseconds of one draw
    n_unseen: int = 0

    def starts(self, chains: int, rng: Generator) -> tuple[Floats, Floats]:
        """Each chain's u and `unseen`."""
        u = chain_starts(self.target, self.mode, chains, rng)
        return u, rng.standard_normal((chains, self.n_unseen))


def stan_problem(spec: Spec, marginal: tuple[Any, Mode] | None) -> Problem:
    """`marginal` is the native likelihood with its mode, or None if there is no such likelihood."""
    if marginal is None:
        raise ModelError("backend='stan' cannot fit this model. Use 'gibbs' or 'nuts'.")
    likelihood, mode = marginal
    if isinstance(likelihood, Quadrature):
        program, data = "quadrature", quadrature_data(spec, likelihood)
    elif isinstance(likelihood, Clusters):
        program, data = "twolevel", cluster_data(likelihood)
    else:
        program, data = "continuous", pattern_data(likelihood)
    target = new_target(spec, likelihood)
    return Problem(program, model_data(spec, mode) | data, mode, target, 60 * gradient_cost(target))
