"""The posterior predictive p-value of the likelihood ratio against the saturated model.

Whitened by a draw's own moments, the residuals of a replicated data set are standard normal. So
the replicated ratio has one known distribution for all draws, and no data need be simulated.
Holes and the responses behind ordinal items are first drawn given the data. With two levels the
ratio has a part for the deviations from the clusters' means and one for those means.
Other families, and imputed data sets, have the p-value of `replicated.py`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.density.patterns import cases_of
from lavbridge.density.values import as_rows
from lavbridge.errors import DataError, LavbridgeError
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.effort import remembered
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.measures.replicated import simulated_ppp
from lavbridge.posterior.moments import centred_rows, group_centers, observed_moments, whitening
from lavbridge.posterior.nodes import is_present, modelled_covariates
from lavbridge.posterior.people.unseen import completions

_DRAWS, _FEWEST_DRAWS, _REPLICATES, _WANTED_ERROR = 1000, 100, 4000, 0.008
_CHEAP_MICROSECONDS, _COSTLY_CELLS, _COSTLY_RELATIVE_ERROR = 60_000, 20_000, 0.05


class _Stratum(NamedTuple):
    """Rows with one covariance matrix: a group's, or its means of clusters of one size."""

    block: int
    size: int  # of the clusters; zero at level 1
    n: float
    members: Ints | None  # rows at level 1, clusters at level 2


def cheap_ppp(posterior: Posterior) -> float | None:
    """The p-value if it takes only some tens of milliseconds, and otherwise None."""
    spec = posterior.spec
    if posterior.sample.prior_only or not _has_ratio(posterior) or _needs_completing(spec):
        return None
    try:
        rows = spec.data.description.n.sum() * (spec.graph.n_levels - 1)
        if rows > 1e5:
            return None
        p, nodes = len(spec.graph.observed), len(spec.graph.nodes)
        each = len(_strata(spec)) * (1 + 0.05 * p**2) + spec.graph.n_blocks * 0.02 * nodes**2
        return ppp(posterior) if _DRAWS * each < _CHEAP_MICROSECONDS else None
    except LavbridgeError:
        return None


def ppp(posterior: Posterior) -> float:
    """The probability that replicated data are further from the model than the observed data."""
    return _ratio_ppp(posterior) if _has_ratio(posterior) else simulated_ppp(posterior)


def _has_ratio(posterior: Posterior) -> bool:
    """Imputed cells would inflate the ratio, which takes them for data."""
    return Trait.NORMAL in posterior.family.traits and not posterior.imputed


@remembered
def _ratio_ppp(posterior: Posterior) -> float:
    """Draws are visited in random order, until the simulation error is small."""
    spec, rng = posterior.spec, posterior.generator("ppp")
    values = rng.permutation(as_rows(posterior.values[:, :: posterior.step_for(_DRAWS)]))
    strata, shares = _strata(spec), np.zeros(0)
    blocks: list[_Block] = []
    for chunk, products in _cross_products(posterior, values, strata, rng):
        if not blocks:
            blocks = [_Block(spec, b, strata, products[0]) for b in range(spec.graph.n_blocks)]
            blocks = [block for block in blocks if len(block.nodes) > block.n_covariates]
            replicated = np.sort(np.sum([block.replicated_ratios(rng) for block in blocks], axis=0))
        mean, cov = observed_moments(spec, chunk)
        observed = sum(block.ratio(products, mean, cov) for block in blocks)
        shares = np.append(shares, 1 - np.searchsorted(replicated, observed) / _REPLICATES)
        if len(shares) >= _FEWEST_DRAWS and _is_precise(spec, shares):
            break
    return float(shares.mean())


def _is_precise(spec: Spec, shares: Floats) -> bool:
    """Where completing the data is costly, a p-value far from 0 and 1 may be rougher."""
    costly = _needs_completing(spec) and cases_of(spec).values.size > _COSTLY_CELLS
    rough = costly * _COSTLY_RELATIVE_ERROR * min(shares.mean(), 1 - shares.mean())
    return bool(shares.std() < max(_WANTED_ERROR, rough) * np.sqrt(len(shares)))


def _needs_completing(spec: Spec) -> bool:
    return bool(spec.data.categories) or bool(spec.data.description.incomplete.any())


def _strata(spec: Spec) -> list[_Stratum]:
    if spec.graph.n_levels == 1:
        moments = spec.data.moments
        group = cases_of(spec).group if _needs_completing(spec) else None
        return [
            _Stratum(g, 0, n, None if group is None else np.flatnonzero(group == g))
            for g, n in enumerate(np.bincount(moments.group, moments.count))
        ]
    cases, strata = cases_of(spec), []
    for g in range(spec.data.n_groups):
        rows = np.flatnonzero(cases.group == g)
        clusters, sizes = np.unique(np.asarray(cases.cluster)[rows], return_counts=True)
        strata.append(_Stratum(2 * g, 0, len(rows) - len(clusters), rows))
        for size, n in zip(*np.unique(sizes, return_counts=True), strict=True):
            strata.append(_Stratum(2 * g + 1, size, n, clusters[sizes == size]))
    return strata


def _cross_products(
    posterior: Posterior, values: Floats, strata: list[_Stratum], rng: Generator
) -> Iterator[tuple[Floats, Floats]]:
    """Some draws at a time, with the products (draw or 1, stratum, column, column) of the centred data."""
    spec, graph = posterior.spec, posterior.spec.graph
    width = graph.n_z + len(graph.observed)
    size = max(1, 2**20 // (len(strata) * width**2))
    size = min(size, _FEWEST_DRAWS) if _needs_completing(spec) else size
    chunks = np.split(values, range(size, len(values), size))
    if _needs_completing(spec):
        rows, completed = centred_rows(spec), completions(posterior, values, rng)
        center = group_centers(spec)[cases_of(spec).group, graph.n_z :]
        for chunk in chunks:
            products: Floats = np.empty((len(chunk), len(strata), width, width))
            for s in range(len(chunk)):
                np.subtract(next(completed), center, out=rows[:, graph.n_z :])
                products[s] = _products_of_rows(spec, rows, strata)
            yield chunk, products
        return
    if graph.n_levels == 1:
        moments = spec.data.moments
        root = moments.root[:, [0, *(1 + spec.data.columns(graph.covariates + graph.observed))]]
        products = np.array([part.T @ part for part in np.split(root, moments.start[1:-1])])
    else:
        products = _products_of_rows(spec, centred_rows(spec), strata)
    yield from ((chunk, products[None]) for chunk in chunks)


def _products_of_rows(spec: Spec, rows: Floats, strata: list[_Stratum]) -> Floats:
    cluster, means = cases_of(spec).cluster, rows
    if cluster is not None:
        sums = np.column_stack([np.bincount(cluster, column) for column in rows.T])
        means = sums / sums[:, :1]
        rows = rows - means[cluster]
    parts = [(means if stratum.size else rows)[stratum.members] for stratum in strata]
    return np.array([part.T @ part for part in parts])


class _Block:
    """A group's, or a level's, share of the ratio, given any modelled covariates: these come first."""

    def __init__(self, spec: Spec, block: int, strata: list[_Stratum], products: Floats) -> None:
        graph, covariates = spec.graph, modelled_covariates(spec)
        self.block, self.n_z = block, graph.n_z
        self.strata = {k: stratum for k, stratum in enumerate(strata) if stratum.block == block}
        self.n = sum(stratum.n for stratum in self.strata.values())
        own = np.flatnonzero(is_present(spec)[block])
        is_outcome = np.array([graph.observed[i] not in covariates for i in own], dtype=bool)
        self.nodes, self.n_covariates = own[np.argsort(is_outcome)], int(np.sum(~is_outcome))
        self.z = np.flatnonzero(graph.present[block, : graph.n_z])
        self.basis = whitening(products[list(self.strata)].sum(axis=0)[np.ix_(self.z, self.z)])
        if self.n - self.basis.shape[1] < len(self.nodes):
            raise DataError(
                "The saturated model cannot be fitted: a group or level has fewer cases than variables."
            )

    def ratio(self, products: Floats, mean: Floats, cov: Floats) -> Floats:
        """Twice the log ratio at each draw."""
        parts = [self._whitened(k, products, mean, cov) for k in self.strata]
        ee, ze = (np.sum(terms, axis=0) for terms in zip(*parts, strict=True))
        explained, first = self.basis.T @ ze, self.n_covariates
        left = (ee - explained.mT @ explained) / self.n
        log_determinant = np.linalg.slogdet(left)[1] - np.linalg.slogdet(left[:, :first, :first])[1]
        trace = np.trace(ee[:, first:, first:], axis1=1, axis2=2)
        return trace - self.n * (log_determinant + len(self.nodes) - first)

    def _whitened(
        self, k: int, products: Floats, mean: Floats, cov: Floats
    ) -> tuple[Floats, Floats]:
        """E'E and Z'E in a stratum, for residuals E with unit covariance."""
        size, nodes = self.strata[k].size, self.nodes
        coefficients, variance = mean[:, self.block], cov[:, self.block]
        if size:
            coefficients = coefficients + mean[:, self.block - 1]
            variance = variance + cov[:, self.block - 1] / size
        contrast = np.zeros((len(mean), len(nodes), products.shape[-1]))
        contrast[:, :, : self.n_z] = -coefficients[:, nodes]
        contrast[:, np.arange(len(nodes)), self.n_z + nodes] = 1.0
        contrast = np.linalg.solve(np.linalg.cholesky(variance[:, nodes[:, None], nodes]), contrast)
        half = products[:, k] @ contrast.mT
        return contrast @ half, half[:, self.z]

    def replicated_ratios(self, rng: Generator) -> Floats:
        """Draws of the ratio when the model holds, by Bartlett's decomposition."""
        p, q = len(self.nodes) - self.n_covariates, self.basis.shape[1] + self.n_covariates
        pivots = rng.chisquare(self.n - q - np.arange(p), (_REPLICATES, p))
        others = rng.gamma((p * (p - 1) / 2 + p * q) / 2, 2.0, _REPLICATES)
        return (pivots - self.n - self.n * np.log(pivots / self.n)).sum(axis=1) + others
