"""Draws of what is unseen, for each parameter draw.

`values` is always shaped (draw, table row). Ordinal items appear as codes on the "response"
scale, and as their continuous responses y* on the "link" scale.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.backends.settings import whole_number
from lavbridge.density.patterns import cases_of
from lavbridge.errors import ModelError
from lavbridge.model.data import Cases
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.nodes import ordinal_nodes, outcomes
from lavbridge.posterior.people.noise import independent, keyed


def distinct_draws(posterior: Posterior, name: str, count: int) -> Ints:
    """As many evenly spaced draws as a user's keyword asks for, of which none recurs."""
    if (count := whole_number(name, count, 1)) > posterior.n_draws:
        raise ModelError(f"{name} is {count}, but the fit has only {posterior.n_draws} draws.")
    return posterior.spaced(count)


def completions(
    posterior: Posterior, values: Floats, rng: Generator, scale: str = "link"
) -> Iterator[Floats]:
    """The observed nodes (case, observed), with the missing cells and any y* drawn given the data."""
    spec, cases = posterior.spec, cases_of(posterior.spec)
    data = cases.values[:, spec.data.columns(spec.graph.observed)]
    known = ~np.isnan(data) & (~ordinal_nodes(spec) | (scale == "response"))
    if known.all():
        return (data for _ in values)
    return (np.where(known, data, y) for y in _observed(posterior, values, cases, rng, scale))


def replicates(
    posterior: Posterior, values: Floats, rng: Generator, scale: str
) -> Iterator[Floats]:
    """New values of the observed nodes (case, observed), without holes and with new cluster effects.

    Covariates keep their values, even those that the model had to give a distribution.
    """
    spec, cases = posterior.spec, cases_of(posterior.spec)
    blank = np.where(np.isin(spec.data.names, outcomes(spec)), np.nan, cases.values)
    held = blank[:, spec.data.columns(spec.graph.observed)]
    sets = _observed(posterior, values, replace(cases, values=blank), rng, scale)
    kept = ~np.isnan(held)
    return (np.where(kept, held, y) for y in sets) if kept.any() else sets


def _observed(
    posterior: Posterior, values: Floats, cases: Cases, rng: Generator, scale: str
) -> Iterator[Floats]:
    family, p = posterior.family, len(posterior.spec.graph.observed)
    if scale == "link" and posterior.spec.data.categories:
        family.require(Trait.LINK_SCALE, 'scale="link"', 'Use scale="response".')
    for levels in family.draws(posterior, values, cases, independent(rng, cases), scale, False):
        yield levels[0][:, :p]


def node_draws(
    posterior: Posterior, values: Floats, cases: Cases, scale: str | None = None
) -> Iterator[list[Floats]]:
    """For each level, a joint draw of all nodes (unit, node) given the data of any cases.

    By default, items are on the link scale if they have one.
    """
    family, noise = posterior.family, keyed(posterior.generator("nodes"), cases)
    scale = scale or ("link" if Trait.LINK_SCALE in family.traits else "response")
    return family.draws(posterior, values, cases, noise, scale, True)
