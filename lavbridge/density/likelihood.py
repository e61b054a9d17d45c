"""Chooses the marginal likelihood that suits a model's data."""

from dataclasses import replace
from typing import Any

from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.density.mode import Mode, find_mode, polish, spread_around
from lavbridge.density.patterns import pattern_likelihood
from lavbridge.density.quadrature import TOLERANCE, grid_error, quadrature_likelihood, values_at
from lavbridge.density.target import new_target
from lavbridge.density.twolevel import twolevel_likelihood
from lavbridge.errors import ModelError
from lavbridge.kernels.quadrature import Quadrature
from lavbridge.model.spec import Spec


def marginal_likelihood(
    spec: Spec, values: Floats | None = None, *, casewise: bool = False
) -> Any | None:
    """The likelihood with everything unseen integrated out, or None if that is out of reach.

    A numerical integral is made accurate for the given rows of table values. `casewise` keeps the
    cases apart. Logistic items have no other route, so for them None is an error.
    """
    if spec.data.categories:
        likelihood = quadrature_likelihood(spec, values)
        if likelihood is None and spec.link != "probit":
            raise needs_quadrature(spec)
        return likelihood
    if spec.graph.n_levels > 1:
        return twolevel_likelihood(spec, casewise=casewise)
    return pattern_likelihood(spec, casewise=casewise)


def likelihood_and_mode(spec: Spec, rng: Generator) -> tuple[Any, Mode] | None:
    """A marginal likelihood that is accurate around the posterior mode, and that mode."""
    likelihood = marginal_likelihood(spec)
    if likelihood is None or _is_too_dear(spec, likelihood):
        return None
    mode = find_mode(spec, likelihood, rng)
    if not isinstance(likelihood, Quadrature):
        return likelihood, mode
    target = new_target(spec, likelihood)
    around = values_at(spec, spread_around(target, mode.u, mode.root, 8, rng, 10.0 + len(mode.u)))
    sized = marginal_likelihood(spec, around)
    if sized is None or _is_too_dear(spec, sized):
        return None
    if sized.grid.reach > likelihood.grid.reach:
        mode = replace(
            polish(new_target(spec, sized, spec.program.search), mode.u), rivals=mode.rivals
        )
    return sized, mode


def is_accurate(spec: Spec, likelihood: Any, values: Floats) -> bool:
    """Whether a likelihood's numerical error is negligible over the draws that it gave."""
    return (
        not isinstance(likelihood, Quadrature) or grid_error(spec, likelihood, values) < TOLERANCE
    )


def needs_quadrature(spec: Spec) -> ModelError:
    """The error for logistic items that cannot be summed over a grid."""
    return ModelError(
        f'link="{spec.link}" is not supported for this model. It needs one level, and items that load '
        "on at most two distinct factors, have no residual covariance, predict nothing, depend on no "
        'variable with missing cells, and fit on a grid in memory. link="probit" has none of these limits.'
    )


def _is_too_dear(spec: Spec, likelihood: Any) -> bool:
    """Whether drawing the responses behind the items is clearly quicker than summing over a grid."""
    cells = float(spec.data.description.n.sum()) * len(spec.data.categories)
    has_choice = isinstance(likelihood, Quadrature) and spec.link == "probit"
    return has_choice and likelihood.cost > 2000 + 0.5 * cells
