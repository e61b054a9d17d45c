"""Picks the Stan program for a model, and gathers what that program is given."""

from dataclasses import dataclass, replace
from typing import Any

from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.backends.jumping import chains_needed, too_few_chains
from lavbridge.backends.stan.augmented import augmented_data
from lavbridge.backends.stan.continuous import pattern_data
from lavbridge.backends.stan.model_data import Variables, model_data
from lavbridge.backends.stan.quadrature import quadrature_data
from lavbridge.backends.stan.twolevel import cluster_data
from lavbridge.density.completions import augmented_mode, new_completion
from lavbridge.density.mirrors import images, with_likely_mirrors
from lavbridge.density.mode import RIVAL_GAP, Mode, chain_starts, climb
from lavbridge.density.target import gradient_cost, log_densities, new_target
from lavbridge.errors import ModelError
from lavbridge.kernels.quadrature import Quadrature
from lavbridge.kernels.target import Target
from lavbridge.kernels.twolevel import Clusters
from lavbridge.model.spec import Family, Spec

# A draw takes about seven gradients, each some nine times as dear as a native one.
_STEPS_BY_SLOWDOWN = 60
NATIVE_ONLY = {
    Family.HEAVY_TAILED: 'latent_dist=. Use "nuts"',
    Family.MIXTURE: 'a mixture (classes=). Use "nuts"',
    Family.CDM: 'a cognitive diagnosis model. Use "nuts", "gibbs"',
}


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
        if chains < chains_needed(self.mode):
            raise too_few_chains(self.mode, 'Stan cannot jump between them as backend="nuts" does')
        u = chain_starts(self.target, self._with_mirrors(), chains, rng)
        return u, rng.standard_normal((chains, self.n_unseen))

    def _with_mirrors(self) -> Mode:
        """Stan cannot jump to the mode behind a weak marker. A chain starts there, so that R-hat sees it."""
        target, mode = with_likely_mirrors(self.target, self.mode.u), self.mode
        height = log_densities(target, mode.u, derive=False)[0][0]
        peaks = [climb(target, u) for u in images(target, mode.u)]
        rivals = [u for u, own in peaks if own > height - RIVAL_GAP]
        return replace(mode, rivals=(*rivals, *mode.rivals))


def stan_problem(spec: Spec, marginal: tuple[Any, Mode] | None, rng: Generator) -> Problem:
    """`marginal` is the native likelihood with its mode, or None if there is no such likelihood."""
    if spec.family in NATIVE_ONLY:
        raise ModelError(f'backend="stan" cannot fit {NATIVE_ONLY[spec.family]} or "auto".')
    if marginal is None:
        return _augmented_problem(spec, rng)
    likelihood, mode = marginal
    if isinstance(likelihood, Quadrature):
        program, data = "quadrature", quadrature_data(spec, likelihood)
    elif isinstance(likelihood, Clusters):
        program, data = "twolevel", cluster_data(likelihood)
    else:
        program, data = "continuous", pattern_data(likelihood)
    target = new_target(spec, likelihood)
    return Problem(
        program,
        model_data(spec, mode) | data,
        mode,
        target,
        _STEPS_BY_SLOWDOWN * gradient_cost(target),
    )


def _augmented_problem(spec: Spec, rng: Generator) -> Problem:
    if spec.link != "probit":
        raise ModelError(
            f'backend="stan" fits link="{spec.link}" only where the factors can be summed over a '
            'grid: two at most. Use "nuts" or "auto".'
        )
    if spec.graph.n_levels > 1:
        raise ModelError(
            "backend='stan' cannot fit ordinal items in a two-level model. "
            "The backends 'gibbs' and 'nuts' fit them."
        )
    completion, data = new_completion(spec, reduce=False), augmented_data(spec)
    mode, n_cells = augmented_mode(spec, completion, rng), data["n_answers"] + data["n_values"]
    cost = _STEPS_BY_SLOWDOWN * gradient_cost(completion.target) + 15.0 * n_cells
    variables = model_data(spec, mode) | data
    return Problem("augmented", variables, mode, completion.target, cost, data["n_unseen"])
