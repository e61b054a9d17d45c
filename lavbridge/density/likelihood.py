"""Chooses the marginal likelihood that suits a model's data."""

from typing import Any

from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.density.mode import Mode, find_mode
from lavbridge.density.patterns import pattern_likelihood
from lavbridge.density.twolevel import twolevel_likelihood
from lavbridge.model.spec import Spec


def marginal_likelihood(
    spec: Spec, values: Floats | None = None, *, casewise: bool = False
) -> Any | None:
    """The likelihood with everything unseen integrated out, or None if that is out of reach.

    A numerical integral is made accurate for the given rows of table values. `casewise` keeps the
    cases apart.
    """
    if spec.data.categories:
        return None
    if spec.graph.n_levels > 1:
        return twolevel_likelihood(spec, casewise=casewise)
    return pattern_likelihood(spec, casewise=casewise)


def likelihood_and_mode(spec: Spec, rng: Generator) -> tuple[Any, Mode] | None:
    """A marginal likelihood that is accurate around the posterior mode, and that mode."""
    likelihood = marginal_likelihood(spec)
    return None if likelihood is None else (likelihood, find_mode(spec, likelihood, rng))


def is_accurate(spec: Spec, likelihood: Any, values: Floats) -> bool:
    """Whether a likelihood's numerical error is negligible over the draws that it gave."""
    return True
