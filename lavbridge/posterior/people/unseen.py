"""Draws and averages of what is unseen, for each parameter draw.

`values` is always shaped (draw, table row). Ordinal items appear as codes on the "response"
scale, and as their continuous responses y* on the "link" scale.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.density.patterns import cases_of
from lavbridge.model.data import Cases
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.people.frames import take
from lavbridge.posterior.people.layers import ordinal_nodes
from lavbridge.posterior.people.noise import independent, keyed


def reported_values(posterior: Posterior, draws: Ints | slice = slice(None)) -> Floats:
    """Some draws of the table, on the scale that users see."""
    return posterior.reported().reshape(-1, len(posterior.spec.rows))[draws]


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
    redrawn = set(spec.graph.observed) - set(covariates_of(spec))
    blank = np.where([name in redrawn for name in spec.data.names], np.nan, cases.values)
    held = blank[:, spec.data.columns(spec.graph.observed)]
    sets, kept = (
        _observed(posterior, values, replace(cases, values=blank), rng, scale),
        ~np.isnan(held),
    )
    return (np.where(kept, held, y) for y in sets) if kept.any() else sets


def _observed(
    posterior: Posterior, values: Floats, cases: Cases, rng: Generator, scale: str
) -> Iterator[Floats]:
    family, p = posterior.family, len(posterior.spec.graph.observed)
    if scale == "link" and posterior.spec.data.categories:
        family.require(Trait.LINK_SCALE, 'scale="link"', 'Use scale="response".')
    for levels in family.draws(posterior, values, cases, independent(rng, cases), scale, False):
        yield levels[0][:, :p]


def covariates_of(spec: Spec) -> tuple[str, ...]:
    """The variables that the user fixed with `fixed_x`, whether or not we can condition on them."""
    freed = {row.lhs for row in spec.rows if row.modelled_covariate}
    freed -= {row.target for row in spec.rows if row.op in ("=~", "~", "|")}
    return spec.graph.covariates + tuple(name for name in spec.graph.observed if name in freed)


def node_draws(
    posterior: Posterior, values: Floats, cases: Cases, scale: str | None = None
) -> Iterator[list[Floats]]:
    """For each level, a joint draw of all nodes (unit, node) given the data of any cases.

    By default, items are on the link scale if they have one.
    """
    family, noise = posterior.family, keyed(posterior.generator("nodes"), cases)
    scale = scale or ("link" if Trait.LINK_SCALE in family.traits else "response")
    return family.draws(posterior, values, cases, noise, scale, True)


def distinct_cases(cases: Cases) -> tuple[Cases, Ints]:
    """One of each set of equal rows, and where each row is among those. Clusters stay whole."""
    if cases.cluster is not None:
        return cases, np.arange(len(cases.values))
    rows = np.column_stack([cases.group, np.nan_to_num(cases.values, nan=np.inf)])
    whole = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    _, first, inverse = np.unique(whole, return_index=True, return_inverse=True)
    return take(cases, first), inverse


class Mixture:
    """The mean and SD of a mixture, from its components' means and variances."""

    def __init__(self) -> None:
        self._n: Floats | float = 0.0

    def add(self, mean: Floats, variance: Floats, weight: Floats | float = 1.0) -> None:
        """Count one more component. Sums are taken about the first, which keeps their precision."""
        if not np.any(self._n):
            self._origin, self._sum, self._squares = mean, np.zeros_like(mean), np.zeros_like(mean)
        deviation = mean - self._origin
        self._sum += weight * deviation
        self._squares += weight * (deviation**2 + variance)
        self._n = self._n + weight

    def mean_and_sd(self) -> tuple[Floats, Floats]:
        """The mixture so far."""
        shift = self._sum / self._n
        return self._origin + shift, np.sqrt(np.maximum(self._squares / self._n - shift**2, 0.0))
