"""Observed less implied moments, draw by draw, in the metric of correlations."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from lavbridge.arrays import Bools, Floats, batches
from lavbridge.density.values import as_rows
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.measures.polychoric import polychoric
from lavbridge.posterior.measures.replicated import simulated_residuals
from lavbridge.posterior.measures.saturated import saturated
from lavbridge.posterior.moments import (
    diagonals,
    means_at_top,
    observed_moments,
    over_sds,
    seen_together,
    with_covariates,
)
from lavbridge.posterior.nodes import cuts_of, is_present, ordinal_nodes
from lavbridge.posterior.rubin import widen
from lavbridge.posterior.tables import summarize

_BUDGET_CELLS = 5e6


class Cell(NamedTuple):
    """One moment, named as a row of the table would be."""

    lhs: str
    op: str
    rhs: str
    block: int


class Comparison:
    """The moments that the data determine, scaled by the observed SDs.

    The response behind an ordinal item has no scale of its own, so there it has unit variance
    both in the data and in the model.
    """

    def __init__(self, posterior: Posterior) -> None:
        spec = self._spec = posterior.spec
        if spec.data.categories:
            mean, cov, bounds, _ = polychoric(posterior)
        else:
            mean, cov = saturated(posterior)[:2]
            bounds = np.full((*mean.shape[:2], 2), np.nan)
        self._sd = _units(spec, with_covariates(spec, mean, cov))
        self._wanted = _determined(spec, cov, bounds)
        self.cells = list(_cells(spec, self._wanted))
        self.observed = self._scaled(mean[None], cov[None], bounds[None])[0]

    def implied(self, values: Floats) -> Iterator[Floats]:
        """Arrays (draw, cell), for some draws at a time."""
        spec = self._spec
        for chunk in batches(values, self._wanted[0].size):
            bounds = np.repeat(cuts_of(spec, chunk), spec.graph.n_levels, axis=1)
            yield self._scaled(*observed_moments(spec, chunk), bounds)

    def _scaled(self, mean: Floats, cov: Floats, bounds: Floats) -> Floats:
        spec, q = self._spec, len(self._spec.graph.covariates)
        cov = with_covariates(spec, mean, cov)
        sd = np.where(np.pad(ordinal_nodes(spec), (q, 0)), _sd(cov), self._sd)
        means = means_at_top(spec, mean[..., 0])
        parts = (
            over_sds(cov, sd),
            means / sd[..., q:],
            (bounds - means[..., None]) / sd[..., q:, None],
        )
        return np.hstack(
            [part[:, wanted] for part, wanted in zip(parts, self._wanted, strict=True)]
        )


def _sd(cov: Floats) -> Floats:
    variance = diagonals(cov)
    return np.sqrt(np.where(variance > 0, variance, 1.0))


def _units(spec: Spec, cov: Floats) -> Floats:
    """The observed SDs. A cluster part that hardly varies would make any residual seem large.

    So its unit is at least half the standard error of a cluster's mean.
    """
    sd, about = _sd(cov), spec.data.description
    if about.n_clusters is not None:
        within = diagonals(cov)[::2] * spec.graph.present[::2, 1 : 1 + cov.shape[-1]]
        sd[1::2] = np.fmax(sd[1::2], np.sqrt(within * (about.n_clusters / about.n)[:, None]) / 2)
    return sd


def _determined(spec: Spec, cov: Floats, bounds: Floats) -> tuple[Bools, Bools, Bools]:
    """Which covariances among covariates and nodes, which means, and which thresholds to compare."""
    q, ordinal, together = len(spec.graph.covariates), ordinal_nodes(spec), seen_together(spec)
    seen = np.diagonal(together, axis1=1, axis2=2)
    pairs = np.pad(together & ~np.diag(ordinal) & ~np.isnan(cov), ((0, 0), (q, 0), (q, 0)))
    pairs[:, q:, :q] = seen[:, :, None] & spec.graph.present[:, None, 1 : 1 + q]
    top = means_at_top(spec, np.ones(is_present(spec).shape)) > 0
    return np.tril(pairs), top & seen & ~ordinal & spec.data.has_means, np.isfinite(bounds)


def _cells(spec: Spec, wanted: tuple[Bools, Bools, Bools]) -> Iterator[Cell]:
    nodes = spec.graph.observed
    names = spec.graph.covariates + nodes
    yield from (Cell(names[j], "~~", names[i], b) for b, i, j in np.argwhere(wanted[0]).tolist())
    yield from (Cell(nodes[i], "~1", "", b) for b, i in np.argwhere(wanted[1]).tolist())
    yield from (Cell(nodes[i], "|", f"t{k}", b) for b, i, k in np.argwhere(wanted[2]).tolist())


def residuals(posterior: Posterior, prob: float = 0.95, interval: str = "eti") -> pd.DataFrame:
    """A row for each covariance, mean and threshold."""
    posterior.require_posterior("residuals()")
    normal, n_levels = Trait.NORMAL in posterior.family.traits, posterior.spec.graph.n_levels
    found = [
        _exact(part, len(posterior.parts)) if normal else _simulated(part)
        for part in posterior.parts
    ]
    cells, observed, draws = zip(*found, strict=True)
    if any(own != cells[0] for own in cells):
        posterior.require_one_data_set("residuals()", "they do not all determine the same moments")
    frame, mean = pd.DataFrame(cells[0], columns=list(Cell._fields)), np.mean(observed, axis=0)
    pooled = draws[0]
    if posterior.imputed:
        length = min(map(len, draws))
        pooled = widen(np.array([own[:length] for own in draws]), posterior.generator("residuals"))
    block, about = frame.pop("block"), summarize(pooled, prob, interval)
    return frame.assign(
        group=block // n_levels + 1,
        level=block % n_levels + 1,
        observed=mean,
        implied=mean - about["mean"],
        **about,
    )


def _exact(posterior: Posterior, n_parts: int) -> tuple[list[Cell], Floats, Floats]:
    """The cells, their observed values, and their residuals (draw, cell)."""
    comparison = Comparison(posterior)
    step = posterior.step_for(max(1000, _BUDGET_CELLS / len(comparison.cells)) / n_parts)
    implied = np.concatenate(list(comparison.implied(as_rows(posterior.values[:, ::step]))))
    return comparison.cells, comparison.observed, comparison.observed - implied


def _simulated(posterior: Posterior) -> tuple[list[Cell], Floats, Floats]:
    found = simulated_residuals(posterior)
    return [Cell(*cell) for cell in found.cells], found.observed, found.residuals
