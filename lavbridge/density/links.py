"""Items' response probabilities under each link, for results that need no speed."""

import math

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.model.spec import Spec

LOGISTIC_VARIANCE = math.pi**2 / 3


def category_probabilities(link: str, gaps: Floats) -> Floats:
    """An array (..., category), from (threshold - linear predictor) / scale shaped (..., threshold)."""
    from scipy.special import expit, ndtr, softmax

    padding = [(0, 0)] * (gaps.ndim - 1)
    if link == "gpcm":
        return np.asarray(softmax(-np.pad(gaps, [*padding, (1, 0)]).cumsum(axis=-1), axis=-1))
    below = ndtr if link == "probit" else expit
    z = np.pad(gaps, [*padding, (1, 1)], constant_values=(-np.inf, np.inf))
    # Differences of probabilities near 1 would be rounding error.
    return np.where(z[..., :-1] > 0, -np.diff(below(-z)), np.diff(below(z)))


def marginal_probabilities(
    link: str, gaps: Floats, variance: Floats, residual: Floats | float
) -> Floats:
    """As `category_probabilities` of gaps / sqrt(residual), less normal noise of some variance."""
    if link == "probit":
        return category_probabilities(link, gaps / np.sqrt(variance + residual + 1e-300))
    gaps, sd = gaps / np.sqrt(residual), np.sqrt(np.maximum(variance, 0.0) / residual)
    if not (sd > 1e-6).any():
        return category_probabilities(link, gaps)
    points = np.linspace(-5.0, 5.0, 15 + int(min(5 * sd.max() * gaps.shape[-1] ** 0.5, 200)))
    weights = np.exp(-(points**2) / 2)
    terms = (
        w * category_probabilities(link, gaps - x * sd)
        for x, w in zip(points, weights, strict=True)
    )
    return np.asarray(sum(terms) / weights.sum())


def with_residual_variances(spec: Spec, values: Floats) -> Floats:
    """The values with each `~~` row that is a squared scale turned into a variance or covariance.

    Those are a logistic item's and a heavy-tailed factor's. A moment that does not exist is NaN.
    """
    if spec.link == "probit" and not spec.latent_df:
        return values
    first, second = np.ones((2, len(spec.graph.nodes)))
    for node, name in enumerate(spec.graph.nodes):
        if name in spec.latent_df:
            first[node], second[node] = _moments_of_scale(spec.latent_df[name])
        elif name in spec.data.categories and spec.link != "probit":
            second[node] = LOGISTIC_VARIANCE
    row, _, i, j = spec.graph.covariances.T
    factor = np.ones(len(spec.rows))
    factor[row] = np.where(i == j, second[i], first[i] * first[j])
    return np.asarray(values * factor)


def _moments_of_scale(df: float) -> tuple[float, float]:
    """The means of w^(-1/2) and of 1/w, for w ~ Gamma(df / 2, df / 2)."""
    if df <= 2:
        return math.nan, math.nan
    mean = math.sqrt(df / 2) * math.exp(math.lgamma((df - 1) / 2) - math.lgamma(df / 2))
    return mean, df / (df - 2)
