"""Items' response probabilities under each link, for results that need no speed."""

import math

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.errors import ModelError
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
    """The values with a logistic item's `~~` row, its squared scale, turned into its variance."""
    if spec.link == "probit":
        return values
    rows = [row.op == "~~" and row.lhs == row.rhs in spec.data.categories for row in spec.rows]
    return np.asarray(values * np.where(rows, LOGISTIC_VARIANCE, 1.0))


def require_probit(spec: Spec, what: str) -> None:
    """Refuse something that rests on normal responses behind the items."""
    if spec.link != "probit":
        raise ModelError(
            f'{what} is not available with link="{spec.link}": it needs normal responses behind the '
            'items. Judge the fit with ppmc() and loo(), or use link="probit".'
        )
