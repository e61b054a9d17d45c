"""Replicated data sets, and the data with their holes filled."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.backends.settings import whole_number
from lavbridge.backends.workers import single_threaded_blas
from lavbridge.density.patterns import cases_of
from lavbridge.errors import ModelError
from lavbridge.model.data import Cases
from lavbridge.model.dummies import without_dummies
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families import family_of
from lavbridge.posterior.nodes import modelled
from lavbridge.posterior.people.frames import data_frame
from lavbridge.posterior.people.noise import independent
from lavbridge.posterior.people.unseen import (
    completions,
    completions_with_replicates,
    distinct_draws,
    replicates,
)


def simulated(posterior: Posterior, draws: Ints, scale: str = "response") -> Iterator[Floats]:
    """For each draw, values (case, variable) like those of the cases, with the same holes."""
    if scale not in ("response", "link"):
        raise ModelError(f'scale must be "response" or "link", not {scale!r}.')
    for part, own in posterior.split(draws):
        cases, values = cases_of(part.spec), part.reported_draws(own)
        sets = replicates(part, values, part.generator("simulate"), scale)
        yield from _filled(part.spec, cases, sets, ~np.isnan(cases.values))


def compared_sets(posterior: Posterior, draws: Ints) -> Iterator[tuple[Floats | None, Floats]]:
    """For each draw, the completed data and a complete replicate, as values (case, variable).

    Holes that depend on the data's answers would not depend on a replicate's, so copying them would
    look like misfit. None stands for the data as they are: without holes, or in a prior's check,
    where the prior must not fill them.
    """
    for part, own in posterior.split(draws):
        spec, cases = part.spec, cases_of(part.spec)
        if part.sample.prior_only or not spec.data.description.incomplete.any():
            yield from ((None, replicated) for replicated in simulated(part, own))
            continue
        values, every = part.reported_draws(own), np.ones(cases.values.shape, dtype=bool)
        for y, (new,) in completions_with_replicates(part, values, part.generator("simulate"), 1):
            completed, replicated = _filled(spec, cases, iter([y, new]), every)
            yield completed, replicated


def simulate_cases(spec: Spec, cases: Cases, values: Floats, rng: Generator) -> Floats:
    """Values like those of any cases, with their holes, at one row of table values and without a fit.

    Every variable that has a distribution is redrawn, modelled covariates too.
    """
    redrawn = [name in spec.graph.observed for name in spec.data.names]
    blank = replace(cases, values=np.where(redrawn, np.nan, cases.values))
    noise = independent(rng, cases)
    levels = next(family_of(spec).draws(None, values[None], blank, noise, "response", False))
    y = levels[0][:, : len(spec.graph.observed)]
    return next(_filled(spec, cases, iter([y]), ~np.isnan(cases.values)))


def _imputed(posterior: Posterior, draws: Ints) -> Iterator[Floats]:
    """For each draw, the cases' values (case, variable) with the holes drawn given the rest."""
    cases, values = cases_of(posterior.spec), posterior.reported_draws(draws)
    sets = completions(posterior, values, posterior.generator("impute"), "response")
    return _filled(posterior.spec, cases, sets, np.isnan(cases.values))


def _filled(spec: Spec, cases: Cases, sets: Iterator[Floats], cells: Bools) -> Iterator[Floats]:
    """Copies of the data that take some of their cells from each set of observed nodes."""
    columns = spec.data.columns(spec.graph.observed)
    observed, taken = cases.values[:, columns], cells[:, columns] & modelled(spec, cases.group)
    for y in sets:
        new = cases.values.copy()
        new[:, columns] = np.where(taken, y, observed)
        yield new


@single_threaded_blas()
def simulate(posterior: Posterior, n_sets: int, scale: str) -> list[pd.DataFrame]:
    """Frames like the data, from evenly spaced draws."""
    return [
        data_frame(part.spec, values, coded=scale == "response")
        for part, own in posterior.split(posterior.spaced(whole_number("n_sets", n_sets, 1)))
        for values in simulated(part, own, scale)
    ]


@single_threaded_blas()
def impute(posterior: Posterior, m: int) -> list[pd.DataFrame]:
    """Completed copies of the data, from evenly spaced draws."""
    spec, draws = posterior.spec, distinct_draws(posterior, "m", m)
    types = {
        name: pd.CategoricalDtype(spec.data.categories[name], True)
        for name in _ordinal_by_type(spec)
    }
    return [
        without_dummies(data_frame(part.spec, values), spec.data.levels).astype(types)
        for part, own in posterior.split(draws)
        for values in _imputed(part, own)
    ]


def _ordinal_by_type(spec: Spec) -> list[str]:
    """The items that only their columns' type made ordinal. As numbers, a refit would not know them."""
    ordered, table = spec.layout.options.ordered, spec.layout.table
    if ordered is True:
        return []
    written = zip(table["lhs"], table["op"], table["user"], strict=True)
    named = {*(ordered or ()), *(lhs for lhs, op, user in written if op == "|" and user == 1)}
    return [name for name in spec.data.categories if name not in named]
