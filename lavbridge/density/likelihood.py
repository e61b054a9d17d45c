"""Chooses the marginal likelihood that suits a model's data."""

import math
from dataclasses import replace
from typing import Any

from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.density.cdm import profiles_likelihood
from lavbridge.density.loops import with_loop_modes
from lavbridge.density.mixture import mixture_likelihood
from lavbridge.density.mixture_modes import mixture_mode
from lavbridge.density.mode import Mode, find_mode, polish, spread_around
from lavbridge.density.patterns import pattern_likelihood
from lavbridge.density.quadrature import (
    TOLERANCE,
    grid_error,
    grid_of,
    quadrature_likelihood,
    values_at,
)
from lavbridge.density.target import new_target
from lavbridge.density.twolevel import twolevel_likelihood
from lavbridge.model.spec import Family, Spec


def marginal_likelihood(
    spec: Spec, values: Floats | None = None, *, casewise: bool = False
) -> Any | None:
    """The likelihood with everything unseen integrated out, or None if that is out of reach.

    A numerical integral is made accurate for the given rows of table values. `casewise` keeps the
    cases apart.
    """
    if spec.family is Family.HEAVY_TAILED:
        return None
    if spec.family is Family.MIXTURE:
        return mixture_likelihood(spec, values)
    if spec.family is Family.CDM:
        return profiles_likelihood(spec)
    if spec.data.categories:
        return quadrature_likelihood(spec, values)
    if spec.graph.n_levels > 1:
        return twolevel_likelihood(spec, casewise=casewise)
    return pattern_likelihood(spec, casewise=casewise)


def likelihood_and_mode(
    spec: Spec, rng: Generator, dearest: float = math.inf
) -> tuple[Any, Mode] | None:
    """A marginal likelihood that is accurate around the posterior mode, and that mode.

    None if there is none whose gradient costs less than `dearest`.
    """
    likelihood = marginal_likelihood(spec)
    if likelihood is None or likelihood.cost > dearest:
        return None
    mode = (mixture_mode if spec.family is Family.MIXTURE else find_mode)(spec, likelihood, rng)
    if (rough := grid_of(likelihood)) is None:
        return likelihood, with_loop_modes(spec, likelihood, mode, rng)
    target = new_target(spec, likelihood)
    around = values_at(spec, spread_around(target, mode.u, mode.root, 8, rng, 10.0 + len(mode.u)))
    sized = marginal_likelihood(spec, around)
    # Steep items make the grid fine, but they slow the other routes too.
    if sized is None or sized.cost > 4 * dearest:
        return None
    if (fine := grid_of(sized)) is not None and fine.grid.reach > rough.grid.reach:
        polished = polish(new_target(spec, sized, spec.program.search), mode.u)
        mode = replace(polished, rivals=mode.rivals)
    return sized, with_loop_modes(spec, sized, mode, rng)


def is_accurate(spec: Spec, likelihood: Any, values: Floats) -> bool:
    """Whether a likelihood's numerical error is negligible over the draws that it gave."""
    return grid_error(spec, likelihood, values) < TOLERANCE
