"""Draws of what is unseen, for each parameter draw.

`values` is always shaped (draw, table row). Ordinal items appear as codes on the "response"
scale, and as their continuous responses y* on the "link" scale.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.backends.settings import whole_number
from lavbridge.density.patterns import cases_of
from lavbridge.errors import ModelError
from lavbridge.model.data import Cases
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.nodes import modelled_covariates, ordinal_nodes, outcomes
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
    posterior: Posterior, values: Floats, rng: Generator, scale: str, given: Floats | None = None
) -> Iterator[Floats]:
    """New values of the observed nodes (case, observed), without holes and with new cluster effects.

    Covariates keep their values, even those that the model had to give a distribution. Those
    take them from the observed nodes `given`, if there are any.
    """
    spec, cases = posterior.spec, cases_of(posterior.spec)
    blank = cases.values.copy()
    if given is not None:
        blank[:, spec.data.columns(spec.graph.observed)] = given
    blank[:, spec.data.columns(outcomes(spec))] = np.nan
    held = blank[:, spec.data.columns(spec.graph.observed)]
    sets = _observed(posterior, values, replace(cases, values=blank), rng, scale)
    kept = ~np.isnan(held)
    return (np.where(kept, held, y) for y in sets) if kept.any() else sets


def completions_with_replicates(
    posterior: Posterior, values: Floats, rng: Generator, n_sets: int
) -> Iterator[tuple[Floats, list[Floats]]]:
    """For each draw, the completed responses and some replicates that share their covariates.

    If the model holds and cells are missing at random, all have one distribution (Gelman et al. 2005).
    """
    spec, completed = posterior.spec, completions(posterior, values, rng, "response")
    if np.isnan(cases_of(spec).values[:, spec.data.columns(modelled_covariates(spec))]).any():
        for draw, y in zip(values, completed, strict=True):
            yield y, list(replicates(posterior, np.tile(draw, (n_sets, 1)), rng, "response", y))
        return
    sets = replicates(posterior, values.repeat(n_sets, axis=0), rng, "response")
    for y in completed:
        yield y, list(islice(sets, n_sets))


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
