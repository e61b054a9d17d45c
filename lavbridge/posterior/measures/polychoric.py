"""The unrestricted moments of the responses behind ordinal items, in two steps (Olsson 1979).

Each variable is first regressed on the covariates, by probit if it is ordinal. Each pair's
polychoric, polyserial or Pearson correlation is then found from the rows that have both.
"""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.density.patterns import cases_of
from lavbridge.errors import ModelError
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.measures.effort import remembered
from lavbridge.posterior.measures.observed import centred_rows, whitening
from lavbridge.posterior.people.layers import ordinal_nodes

_FAR = 8.0  # stands for infinity on the probit scale
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)


class Polychoric(NamedTuple):
    """Moments for each group. An ordinal item has mean zero and unit variance given the covariates."""

    mean: Floats  # (group, p, z)
    cov: Floats  # (group, p, p); zero for pairs never seen together
    bounds: Floats  # (group, p, bound), as `cuts_of` gives them
    influence: list[
        Floats
    ]  # (row, pair) for each group: the rows' shares of each correlation's error


@remembered
def polychoric(posterior: Posterior) -> Polychoric:
    """For single-level data."""
    spec = posterior.spec
    posterior.family.require(Trait.NORMAL, "A comparison with polychoric correlations")
    if spec.graph.n_levels > 1:
        raise ModelError(
            "Residuals and fit indices are not available for ordinal items at two levels. "
            'Use fit_measures()["ppp"] and ppmc().'
        )
    rows, n_z, ordinal = centred_rows(spec), spec.graph.n_z, ordinal_nodes(spec)
    shape = (spec.data.n_groups, len(ordinal))
    mean, cov, influence = np.zeros((*shape, n_z)), np.zeros((*shape, len(ordinal))), []
    bounds = np.full((*shape, 1 + max(map(len, spec.data.categories.values()))), np.nan)
    for g in range(spec.data.n_groups):
        z, y = np.hsplit(rows[cases_of(spec).group == g], [n_z])
        sd, spans = np.ones(len(ordinal)), np.full((len(ordinal), len(y), 2), np.nan)
        for j in np.flatnonzero(~np.isnan(y).all(axis=0)).tolist():
            seen = ~np.isnan(y[:, j])
            if ordinal[j]:
                codes = y[seen, j].astype(int)
                mean[g, j, 1:], bounds[g, j] = _probit(z[seen, 1:], codes, bounds.shape[2])
                spans[j, seen] = (
                    bounds[g, j, codes[:, None] + [0, 1]] - (z[seen] @ mean[g, j])[:, None]
                )
            else:
                mean[g, j] = np.linalg.lstsq(z[seen], y[seen, j])[0]
                sd[j] = np.std(y[seen, j] - z[seen] @ mean[g, j])
                spans[j] = ((y[:, j] - z @ mean[g, j]) / sd[j])[:, None]
        cov[g], pairs = np.diag(sd**2), list(combinations(range(len(ordinal)), 2))
        influence.append(np.zeros((len(y), len(pairs)), dtype=np.float32))
        for pair, (i, j) in enumerate(pairs):
            if (both := ~np.isnan(y[:, i] + y[:, j])).any():
                r, influence[g][both, pair] = _correlation(
                    spans[i, both], spans[j, both], ordinal[i], ordinal[j]
                )
                cov[g, i, j] = cov[g, j, i] = r * sd[i] * sd[j]
    return Polychoric(mean, cov, bounds, influence)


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


def _correlation(
    first: Floats, second: Floats, first_ordinal: bool, second_ordinal: bool
) -> tuple[float, Floats]:
    """From each row's standardized interval, or value, on two variables. Also gives the rows' influence."""
    from scipy.optimize import minimize_scalar

    if not first_ordinal and not second_ordinal:
        x, y = ((v[:, 0] - v[:, 0].mean()) / v[:, 0].std() for v in (first, second))
        r = float(np.mean(x * y))
        return r, (x * y - r * (x * x + y * y) / 2) / len(x)
    if not first_ordinal:
        first, second = second, first
    ends = pd.DataFrame(np.hstack([first, second]))
    place = ends.groupby(list(ends), sort=False).ngroup().to_numpy()
    _, example, counts = np.unique(place, return_index=True, return_counts=True)
    kind = _polychoric if first_ordinal and second_ordinal else _polyserial
    probability = kind(np.clip(first[example], -_FAR, _FAR), np.clip(second[example], -_FAR, _FAR))

    def log_likelihood(r: float) -> Floats:
        return np.log(np.maximum(probability(r), 1e-15))

    r = minimize_scalar(
        lambda r: -counts @ log_likelihood(r), bounds=(-0.999, 0.999), method="bounded"
    ).x
    score = (log_likelihood(r + 1e-5) - log_likelihood(r - 1e-5)) / 2e-5
    return float(r), score[place] / max(counts @ score**2, 1e-12)


def _polyserial(span: Floats, value: Floats) -> Callable[[float], Floats]:
    from scipy.special import ndtr

    return lambda r: np.diff(ndtr((span - r * value) / np.sqrt(1 - r * r)))[:, 0]


def _polychoric(first: Floats, second: Floats) -> Callable[[float], Floats]:
    """A rectangle's probability, by Plackett's (1954) integral of the density over the correlation."""
    from scipy.special import ndtr

    h, k = first[:, :, None, None], second[:, None, :, None]
    independent = (np.diff(ndtr(first)) * np.diff(ndtr(second)))[:, 0]

    def probability(r: float) -> Floats:
        angles = np.arcsin(r) * (_NODES + 1) / 2
        density = np.exp((h * k * np.sin(angles) - (h * h + k * k) / 2) / np.cos(angles) ** 2)
        corners = density @ _WEIGHTS * np.arcsin(r) / (4 * np.pi)
        return independent + np.diff(np.diff(corners, axis=1), axis=2)[:, 0, 0]

    return probability
