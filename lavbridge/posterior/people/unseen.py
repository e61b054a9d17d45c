"""Draws and averages of what is unseen, for each parameter draw.

`values` is always shaped (draw, table row). Ordinal items appear as their continuous responses y*.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.density.patterns import cases_of
from lavbridge.model.data import Cases
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.people.frames import take
from lavbridge.posterior.people.logistic import new_chain
from lavbridge.posterior.people.mixing import spaced, sweeps_needed
from lavbridge.posterior.people.noise import independent, keyed, stratified

# Averages use fewer parameter draws as N grows: the draws lie closer together, and each costs more.
_ROW_VISITS = 2_000_000
_FEWEST_DRAWS, _MOST_ORDINAL_DRAWS = 100, 2000
_CHEAP_UPDATES = 10_000  # of y* for one draw; beyond this, draws fall as the root of the cost


def reported_values(posterior: Posterior, draws: Ints | slice = slice(None)) -> Floats:
    """Some draws of the table, on the scale that users see."""
    return posterior.reported().reshape(-1, len(posterior.spec.rows))[draws]


def completions(posterior: Posterior, values: Floats, rng: Generator) -> Iterator[Floats]:
    """The observed nodes (case, observed), with y* and the missing cells drawn given the data."""
    cases = cases_of(posterior.spec)
    chain = new_chain(posterior.spec, cases, independent(rng, cases), latent=False)
    for _ in chain.visit(values, _sweeps(posterior)):
        yield chain.draw()[0]


def replicates(
    posterior: Posterior, values: Floats, rng: Generator, joint: bool = False
) -> Iterator[Floats]:
    """New values of the observed nodes (case, observed), without holes and with new cluster effects.

    Covariates keep their values, even those that the model had to give a distribution, unless `joint`.
    """
    spec, cases = posterior.spec, cases_of(posterior.spec)
    held = spec.graph.covariates if joint else covariates_of(spec)
    blank = replace(cases, values=np.where(np.isin(spec.data.names, held), cases.values, np.nan))
    chain = new_chain(spec, blank, independent(rng, cases), latent=False)
    for _ in chain.visit(values, sweeps=0):
        yield chain.draw()[0]


def covariates_of(spec: Spec) -> tuple[str, ...]:
    """The variables that the user fixed with `fixed_x`, whether or not we can condition on them."""
    freed = {row.lhs for row in spec.rows if row.modelled_covariate}
    freed -= {row.target for row in spec.rows if row.op in ("=~", "~", "|")}
    return spec.graph.covariates + tuple(name for name in spec.graph.observed if name in freed)


def node_draws(posterior: Posterior, values: Floats, cases: Cases) -> Iterator[list[Floats]]:
    """For each level, a joint draw of all nodes (unit, node) given the data of any cases."""
    chain = new_chain(posterior.spec, cases, keyed(posterior.generator("nodes"), cases))
    for _ in chain.visit(values, _sweeps(posterior)):
        yield chain.draw()


def distinct_cases(cases: Cases) -> tuple[Cases, Ints]:
    """One of each set of equal rows, and where each row is among those. Clusters stay whole."""
    if cases.cluster is not None:
        return cases, np.arange(len(cases.values))
    rows = np.column_stack([cases.group, np.nan_to_num(cases.values, nan=np.inf)])
    whole = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    _, first, inverse = np.unique(whole, return_index=True, return_inverse=True)
    return take(cases, first), inverse


def node_moments(
    posterior: Posterior, cases: Cases, level: int
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Terms to average: table values, with the means and variances (unit, node) at a level from 0."""
    spec, rng, sweeps = posterior.spec, posterior.generator("moments"), _sweeps(posterior)
    n_draws = _draws_to_average(posterior, sweeps)
    noise = (
        stratified(rng, n_draws, sweeps * len(spec.graph.nodes))
        if cases.cluster is None
        else keyed(rng, cases)
    )
    chain = new_chain(spec, cases, noise)
    for values in chain.visit(reported_values(posterior, spaced(posterior, n_draws)), sweeps):
        yield values, *chain.moments()[level]


def _sweeps(posterior: Posterior) -> int:
    """Logistic items have no y* to mix."""
    return sweeps_needed(posterior) if posterior.spec.link == "probit" else 0


def _draws_to_average(posterior: Posterior, sweeps: int) -> int:
    """This depends on the fit alone, so that a row's result does not depend on its company."""
    data, available = posterior.spec.data, posterior.values[..., 0].size
    n = int(data.description.n.sum())
    if not sweeps:
        return min(available, max(_FEWEST_DRAWS, _ROW_VISITS // n))
    if len(data.categories) == len(data.names) and data.description.n_clusters is None:
        answers = math.prod(map(len, data.categories.values()))
        n = min(n, answers * data.description.n_patterns * data.n_groups)
    updates = n * sweeps * len(data.categories)
    affordable = int(_MOST_ORDINAL_DRAWS * math.sqrt(_CHEAP_UPDATES / updates))
    # Clusters cannot share stratified numbers, so they need more draws.
    fewest = _FEWEST_DRAWS * posterior.spec.graph.n_levels**2
    return min(_MOST_ORDINAL_DRAWS, max(fewest, affordable))


class Mixture:
    """The mean and SD of an equal mixture, from its components' means and variances."""

    def __init__(self) -> None:
        self._n = 0

    def add(self, mean: Floats, variance: Floats) -> None:
        """Count one more component. Sums are taken about the first, which keeps their precision."""
        if not self._n:
            self._origin, self._sum, self._squares = mean, np.zeros_like(mean), np.zeros_like(mean)
        deviation = mean - self._origin
        self._sum += deviation
        self._squares += deviation**2 + variance
        self._n += 1

    def mean_and_sd(self) -> tuple[Floats, Floats]:
        """The mixture so far."""
        shift = self._sum / self._n
        return self._origin + shift, np.sqrt(np.maximum(self._squares / self._n - shift**2, 0.0))
