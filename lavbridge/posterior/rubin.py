"""Draws that follow Rubin's (1987, section 3.3) rules for m imputations.

With U the mean variance within imputations and B the variance of their means, a quantity has a t
distribution with the squared scale T = U + (1 + 1/m) B and (m - 1) (T / (T - U))^2 degrees of
freedom. The imputations' draws together have the variance U + (1 - 1/m) B, and lighter tails.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.density.orientation import align
from lavbridge.density.restating import as_written
from lavbridge.density.values import constrain, evaluate, unconstrain
from lavbridge.posterior.draws import Posterior

# Two or three imputations can give a t with no variance, whose exponential would swamp any mean.
_MOST_STRETCH = 5.0


def widen(draws: Floats, rng: Generator) -> Floats:
    """Unbounded quantities (imputation, draw, quantity), with each draw moved a little.

    A draw keeps its deviation from its imputation's mean. That mean gets normal noise with the
    covariance 2 B / m, which makes up T, and a chi-squared stretch about the grand mean, which gives
    the t's tails. Both vanish as m grows, and for a quantity that the imputations agree on.
    """
    from scipy.special import chdtri

    m, n, _ = draws.shape
    means = np.nanmean(draws, axis=1)
    center = means.mean(axis=0)
    between = (1 + 1 / m) * means.var(axis=0, ddof=1)
    total = np.nanvar(draws, axis=1).mean(axis=0) + between
    # Only the share (T - U) / T is stretched, so Rubin's tails take that share of his df.
    df = (m - 1) / np.fmax(between / np.fmax(total, 1e-300), 1e-6)
    weights = rng.standard_normal((m, n, m))
    weights -= weights.mean(axis=1, keepdims=True)
    noise = weights @ (means - center) * np.sqrt(2 / (m * (m - 1)))
    # Each imputation gets the same quantiles in an order of its own, which keeps the mean in place.
    stretch = np.sqrt(df / chdtri(df, (np.arange(n)[:, None] + 0.5) / n))
    order = rng.permuted(np.tile(np.arange(n), (m, 1)), axis=1)
    shift = (means - center)[:, None]
    return np.asarray(draws - shift + np.minimum(stretch, _MOST_STRETCH)[order] * (shift + noise))


def widened_parameters(mixed: Posterior, parts: Sequence[Posterior]) -> list[Floats]:
    """Each part's parameters, widened in the standard form's unconstrained coordinates.

    `mixed` has the parts' chains one after another. A draw that would break a constraint stays.
    """
    spec, standard = mixed.spec, mixed.standard
    tape, shape = standard.spec.program.prior, standard.sample.parameters.shape
    u = unconstrain(tape, standard.sample.parameters).reshape(len(parts), -1, shape[-1])
    u = widen(np.where(np.isfinite(u), u, np.nan), mixed.generator("pooling"))
    parameters, density = constrain(tape, u.reshape(shape))
    parameters[~np.isfinite(density)] = np.nan
    if standard is not mixed:
        parameters = align(spec.program, as_written(spec, parameters), mixed.typical_draw)
    return [
        _where_valid(part, own)
        for part, own in zip(parts, np.split(parameters, len(parts)), strict=True)
    ]


def _where_valid(part: Posterior, parameters: Floats) -> Floats:
    density = evaluate(part.spec.program.prior, parameters)[1]
    valid = np.isfinite(density) & np.isfinite(parameters).all(axis=-1)
    return np.where(valid[..., None], parameters, part.sample.parameters)
