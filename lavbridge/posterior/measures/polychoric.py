"""The unrestricted moments of the responses behind ordinal items, in two steps (Olsson 1979).

Each variable is first regressed on the covariates, by probit if it is ordinal. Each pair's
polychoric, polyserial or Pearson correlation is then found from the rows that have both.
"""

from collections.abc import Callable
from itertools import combinations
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
from lavbridge.posterior.moments import centred_rows, whitening
from lavbridge.posterior.nodes import cuts_shape, ordinal_nodes

_FAR = 8.0  # stands for infinity on the probit scale
_RULES = [np.polynomial.legendre.leggauss(n) for n in (10, 24)]  # for weak and strong correlations
_MOST_ROWS = 5000  # that stand for a group in the correlations' sampling error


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
    rows, group = centred_rows(spec), cases_of(spec).group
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
        ends, place[seen] = np.unique(ends, axis=0, return_inverse=True)
        variables[j] = _Variable(ordinal, ends, place)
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
