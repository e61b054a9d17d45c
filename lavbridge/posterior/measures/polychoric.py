"""The unrestricted moments of the responses behind ordinal items, in two steps (Olsson 1979).

Each variable is first regressed on the covariates, by probit if it is ordinal. Each pair's
polychoric, polyserial or Pearson correlation is then found from the rows that have both.

Those rows are a selected sample if holes depend on other answers. So incomplete data are completed
many times under the unrestricted moments themselves, by data augmentation (Tanner and Wong 1987).
The fitted model only starts that chain: holes that it filled would hide its misfit.
"""

from collections.abc import Callable, Iterator
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.density.patterns import cases_of
from lavbridge.errors import ModelError
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.effort import remembered
from lavbridge.posterior.moments import (
    centred_rows,
    diagonals,
    group_centers,
    observed_moments,
    over_sds,
    seen_together,
    whitening,
)
from lavbridge.posterior.nodes import cuts_shape, is_present, ordinal_nodes
from lavbridge.posterior.people.chain import Chain
from lavbridge.posterior.people.noise import independent
from lavbridge.posterior.people.unseen import completions

_FAR = 8.0  # stands for infinity on the probit scale
_RULES = [np.polynomial.legendre.leggauss(n) for n in (10, 24)]  # for weak and strong correlations
_MOST_ROWS = 5000  # that stand for a group in the correlations' sampling error
_FEWEST_SETS, _MOST_SETS, _BUDGET_PAIRS = (
    2,
    100,
    10_000,
)  # completed data sets, and times their pairs
_SWEEPS = 8  # over y*, for each completed set
_LEAST_VARIANCE = 0.1  # in any direction, as a share of the model's, when holes are drawn


class Polychoric(NamedTuple):
    """Moments for each group. An ordinal item has mean zero and unit variance given the covariates."""

    mean: Floats  # (group, p, z)
    cov: Floats  # (group, p, p); NaN for a pair that the data say nothing about
    bounds: Floats  # (group, p, bound), as `cuts_of` gives them
    errors: list[Floats]  # (row, pair) by group: a root of the correlations' sampling covariance


class _Variable(NamedTuple):
    """One group's standardized residuals: intervals for an item, and otherwise points."""

    ordinal: bool
    ends: Floats  # (distinct residual, 2), in rising order
    place: Ints  # (row,): among those


@remembered
def polychoric(posterior: Posterior) -> Polychoric:
    """For single-level data."""
    spec, rng = posterior.spec, posterior.generator("polychoric")
    if spec.graph.n_levels > 1:
        raise ModelError(
            "Residuals and fit indices are not available for ordinal items at two levels. "
            'Use fit_measures()["ppp"] and ppmc().'
        )
    pairwise = _of_groups(spec, centred_rows(spec), cases_of(spec).group, rng)
    if not spec.data.description.incomplete.any():
        return pairwise
    n_warmup, n_sets = _chain_lengths(spec, pairwise)
    sets = islice(_augmented(posterior, pairwise, rng), n_warmup, n_warmup + n_sets)
    return _pooled(sets)


def _chain_lengths(spec: Spec, pairwise: Polychoric) -> tuple[int, int]:
    """The chain is the slower the more rows lack a pair, and selection can double what they take away."""
    columns, about = spec.data.columns(spec.graph.observed), spec.data.description
    lacking = 1 - about.n_observed[:, columns[:, None], columns] / about.n[:, None, None]
    worst = lacking[seen_together(spec) & ~np.isnan(pairwise.cov)].max()
    rate = np.clip(1 - (1 - worst) ** 2, 0.01, 0.9)
    most = np.clip(_BUDGET_PAIRS / (pairwise.cov.size / 2), 10, _MOST_SETS)
    n_sets = np.clip(30 * rate / (1 - rate), _FEWEST_SETS, most)
    return int(np.log(0.03) / np.log(rate)), int(n_sets)


def _augmented(posterior: Posterior, pairwise: Polychoric, rng: Generator) -> Iterator[Polychoric]:
    """The moments of one completed data set after another.

    A bootstrap sample of each set stands for a posterior draw, under which the next is completed.
    """
    spec, cases, center = posterior.spec, cases_of(posterior.spec), posterior.center[None]
    rows, n_z, ordinal = centred_rows(spec), spec.graph.n_z, ordinal_nodes(spec)
    holes = np.isnan(rows[:, n_z:]) & seen_together(spec).any(axis=2)[cases.group]
    implied = observed_moments(spec, center)[1][0]
    implied = over_sds(implied + np.eye(len(ordinal)) * ~is_present(spec)[:, None])
    chain = Chain(spec, cases, independent(rng, cases), latent=False)
    y = next(completions(posterior, center, rng, "response"))
    while True:
        rows[:, n_z:][holes] = (y - group_centers(spec)[cases.group, n_z:])[holes]
        yield _determined(_of_groups(spec, rows, cases.group, rng), pairwise)
        again = _bootstrap(rows[:, n_z:][:, ordinal], cases.group, rng)
        drawn = _of_groups(spec, rows[again], cases.group[again], rng)
        mean, cov, bounds, _ = _determined(drawn, pairwise)
        chain.visit_moments(mean, _definite(cov, implied), bounds, _SWEEPS)
        y = chain.draw()[0]
        y = np.where(ordinal, np.sum(y[:, :, None] > bounds[cases.group, :, 1:], axis=2), y)


def _determined(found: Polychoric, pairwise: Polychoric) -> Polychoric:
    """Without the correlations and thresholds that only filled holes speak of."""
    unknown, (i, j) = np.isnan(pairwise.cov), np.triu_indices(found.cov.shape[1], 1)
    return Polychoric(
        found.mean,
        np.where(unknown, np.nan, found.cov),
        np.where(np.isfinite(pairwise.bounds), found.bounds, pairwise.bounds),
        [own * ~lost[i, j] for own, lost in zip(found.errors, unknown, strict=True)],
    )


def _bootstrap(codes: Floats, group: Ints, rng: Generator) -> Ints:
    """Rows drawn within groups, and one more for any category that would otherwise be lost."""
    chosen = []
    for members in (np.flatnonzero(group == g) for g in np.unique(group)):
        drawn = rng.choice(members, len(members))
        for item in codes.T:
            categories, first = np.unique(item[members], return_index=True)
            drawn = np.append(drawn, members[first[~np.isin(categories, item[drawn])]])
        chosen.append(drawn)
    return np.concatenate(chosen)


def _definite(cov: Floats, implied: Floats) -> Floats:
    """Pairwise covariances, moved towards the model's correlations until they are positive definite."""
    sd = np.sqrt(diagonals(cov))
    gap = np.nan_to_num(over_sds(cov) - implied)
    inverse = np.linalg.inv(np.linalg.cholesky(implied))
    least = np.linalg.eigvalsh(inverse @ gap @ inverse.mT)[:, :1, None]
    kept = (1 - _LEAST_VARIANCE) / np.maximum(-least, 1 - _LEAST_VARIANCE)
    return over_sds(implied + kept * gap, 1 / sd)


def _pooled(sets: Iterator[Polychoric]) -> Polychoric:
    """By Rubin's rules: the sets' spread joins the sampling error of complete data."""
    means, covs, bounds = [], [], []
    for found in sets:
        means.append(found.mean)
        covs.append(found.cov)
        bounds.append(found.bounds)
    i, j = np.triu_indices(found.cov.shape[1], 1)
    correlations = np.nan_to_num(over_sds(np.array(covs))[..., i, j])
    spread = correlations - correlations.mean(axis=0)
    # Successive sets are alike, so they count as fewer.
    lagged = np.sum(spread[1:] * spread[:-1]) / max(np.sum(spread**2), 1e-300)
    m = np.clip(len(covs) * (1 - lagged) / (1 + lagged), _FEWEST_SETS, len(covs))
    spread *= np.sqrt((m + 1) / (m - 1) / len(covs))
    errors = [np.vstack([own, spread[:, g]]) for g, own in enumerate(found.errors)]
    return Polychoric(np.mean(means, 0), np.mean(covs, 0), np.mean(bounds, 0), errors)


def _of_groups(spec: Spec, rows: Floats, group: Ints, rng: Generator) -> Polychoric:
    found = [_of_group(spec, rows[group == g], rng) for g in range(spec.data.n_groups)]
    mean, cov, bounds, errors = zip(*found, strict=True)
    return Polychoric(np.array(mean), np.array(cov), np.array(bounds), list(errors))


def _of_group(spec: Spec, rows: Floats, rng: Generator) -> tuple[Floats, Floats, Floats, Floats]:
    (z, y), (_, p, n_bounds) = np.hsplit(rows, [spec.graph.n_z]), cuts_shape(spec)
    mean, sd, bounds = np.zeros((p, z.shape[1])), np.ones(p), np.full((p, n_bounds), np.nan)
    variables = {}
    for j, ordinal in enumerate(ordinal_nodes(spec).tolist()):
        seen, place = ~np.isnan(y[:, j]), np.zeros(len(y), dtype=np.int64)
        if not seen.any():
            continue
        if ordinal:
            codes = y[seen, j].astype(int)
            mean[j, 1:], bounds[j] = _probit(z[seen, 1:], codes, n_bounds)
            ends = bounds[j, codes[:, None] + [0, 1]] - (z[seen] @ mean[j])[:, None]
        else:
            mean[j] = np.linalg.lstsq(z[seen], y[seen, j])[0]
            sd[j] = np.std(residuals := y[seen, j] - z[seen] @ mean[j]) or 1.0
            ends = np.column_stack([residuals, residuals]) / sd[j]
        # Complex numbers sort as rows do, and many times faster.
        distinct, place[seen] = np.unique(ends.view(complex)[:, 0], return_inverse=True)
        variables[j] = _Variable(ordinal, np.column_stack([distinct.real, distinct.imag]), place)
    pairs, sampled = list(combinations(range(p), 2)), rng.permutation(len(y))[:_MOST_ROWS]
    correlation = np.where(np.eye(p), 1.0, np.nan)
    errors = np.zeros((len(sampled), len(pairs)), dtype=np.float32)
    for pair, (i, j) in enumerate(pairs):
        both, influence = ~np.isnan(y[:, i] + y[:, j]), np.zeros(len(y))
        if both.any() and np.ptp(y[both, i]) and np.ptp(y[both, j]):
            r, influence[both] = _correlation(variables[i], variables[j], both)
            correlation[i, j] = correlation[j, i] = r
            errors[:, pair] = influence[sampled] * np.sqrt(len(y) / len(sampled))
    return mean, correlation * np.outer(sd, sd), bounds, errors


def _probit(x: Floats, codes: Floats, n_bounds: int) -> tuple[Floats, Floats]:
    """An ordered probit regression's slopes and bounds. An empty category has equal bounds."""
    from scipy.optimize import minimize
    from scipy.special import ndtr, ndtri

    used, rank, counts = np.unique(codes, return_inverse=True, return_counts=True)
    basis = whitening(x.T @ x / len(x))
    x, k = x @ basis, len(used) - 1

    def loss(point: Floats) -> tuple[float, Floats]:
        cuts = np.concatenate([[-np.inf], point[:k], [np.inf]])
        a, b = cuts[rank] - x @ point[k:], cuts[rank + 1] - x @ point[k:]
        mass = np.maximum(ndtr(b) - ndtr(a), 1e-100)
        at_a, at_b = (np.exp(-0.5 * end**2) / np.sqrt(2 * np.pi) / mass for end in (a, b))
        d_cuts = np.bincount(rank, at_a)[1:] - np.bincount(rank, at_b)[:-1]
        return -np.log(mass).mean(), np.concatenate([d_cuts, x.T @ (at_b - at_a)]) / len(x)

    point = np.concatenate([ndtri(np.cumsum(counts)[:-1] / len(x)), np.zeros(x.shape[1])])
    if x.shape[1] and k:
        point = minimize(loss, point, jac=True, method="BFGS").x
    cuts = np.concatenate([[-np.inf], point[:k], [np.inf]])
    return basis @ point[k:], cuts[np.searchsorted(used, np.arange(n_bounds))]


def _correlation(first: _Variable, second: _Variable, rows: Bools) -> tuple[float, Floats]:
    """On some rows. Also gives each row's share of the error."""
    from scipy.optimize import minimize_scalar

    if not first.ordinal and not second.ordinal:
        x, y = (v.ends[v.place[rows], 0] for v in (first, second))
        x, y = (x - x.mean()) / x.std(), (y - y.mean()) / y.std()
        r = float(np.mean(x * y))
        return r, (x * y - r * (x * x + y * y) / 2) / len(x)
    if not first.ordinal:
        first, second = second, first
    place, cells = pd.factorize(first.place[rows] * len(second.ends) + second.place[rows])
    counts = np.bincount(place).astype(float)
    if second.ordinal and len(first.ends) == len(second.ends) == 2 and len(cells) == 3:
        cells, counts = _without_zero(cells, counts)
    i, j = np.divmod(cells, len(second.ends))
    probability = (_polychoric if second.ordinal else _polyserial)(
        first.ends[i].clip(-_FAR, _FAR), second.ends[j].clip(-_FAR, _FAR)
    )

    def log_likelihood(r: float) -> Floats:
        return np.log(np.maximum(probability(r), 1e-15))

    r = minimize_scalar(
        lambda r: -counts @ log_likelihood(r), bounds=(-0.999, 0.999), method="bounded"
    ).x
    score = (log_likelihood(r + 1e-5) - log_likelihood(r - 1e-5)) / 2e-5
    return float(r), score[place] / max(counts @ score**2, 1e-12)


def _without_zero(cells: Ints, counts: Floats) -> tuple[Ints, Floats]:
    """A two-by-two table's empty cell would make the correlation 1 or -1, whatever the others hold.

    As in lavaan, it gets half a count, and the margins are kept.
    """
    empty = np.setdiff1d(range(4), cells)
    cells = np.append(cells, empty)
    return cells, np.append(counts, 0) + np.where(
        (cells == empty) | (cells == 3 - empty), 0.5, -0.5
    )


def _polyserial(span: Floats, value: Floats) -> Callable[[float], Floats]:
    from scipy.special import ndtr

    return lambda r: np.diff(ndtr((span - r * value) / np.sqrt(1 - r * r)))[:, 0]


def _polychoric(first: Floats, second: Floats) -> Callable[[float], Floats]:
    """A rectangle's probability, by Plackett's (1954) integral of the density over the correlation."""
    from scipy.special import ndtr

    h, k = first[:, :, None, None], second[:, None, :, None]
    product, squares = h * k, (h * h + k * k) / 2
    independent = (np.diff(ndtr(first)) * np.diff(ndtr(second)))[:, 0]

    def probability(r: float) -> Floats:
        nodes, weights = _RULES[int(abs(r) > 0.75)]
        angles = np.arcsin(r) * (nodes + 1) / 2
        density = np.exp((product * np.sin(angles) - squares) / np.cos(angles) ** 2)
        corners = density @ weights * np.arcsin(r) / (4 * np.pi)
        return independent + np.diff(np.diff(corners, axis=1), axis=2)[:, 0, 0]

    return probability
