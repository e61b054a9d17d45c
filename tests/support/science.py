"""The posterior of four logistic items on one factor, by importance sampling in plain numpy.

A point holds the four loadings and then each item's thresholds, all under normal(0,10) priors.
"""

import numpy as np
from scipy import special, stats

_GRID = np.linspace(-5.5, 5.5, 111)


def log_posterior(points, counts, link):
    """Up to a constant, for `counts` of answers with an axis for each item."""
    loadings, cuts = points[:, :4], points[:, 4:].reshape(len(points), 4, -1)
    log_odds = loadings[:, :, None, None] * _GRID - cuts[..., None]
    if link == "gpcm":
        steps = np.pad(log_odds.cumsum(axis=2), [(0, 0), (0, 0), (1, 0), (0, 0)])
        chances, log_prior = special.softmax(steps, axis=2), -(points**2).sum(axis=1) / 200
    else:
        chances = -np.diff(special.expit(log_odds), axis=2, prepend=1.0, append=0.0)
        gaps = np.log(np.diff(cuts))
        log_prior = -((loadings**2 + cuts[..., 0] ** 2).sum(axis=1)) / 200
        log_prior -= (gaps**2 / 200 + gaps).sum(axis=(1, 2))
    first, second = (
        (chances[:, j, :, None] * chances[:, j + 1, None]).reshape(len(points), -1, len(_GRID))
        for j in (0, 2)
    )
    table = first * special.softmax(-(_GRID**2) / 2) @ second.swapaxes(1, 2)
    return special.xlogy(counts.ravel(), table.reshape(len(points), -1)).sum(axis=1) + log_prior


def posterior_means(draws, counts, link, n=8000):
    """The means and their standard errors. `draws` only shape the proposal, which is wider.

    It is a multivariate t in the log loadings and in the thresholds over sqrt(1 + loading^2).
    """
    repeats = draws.shape[1] // 4 - 1

    def stretch(loadings):
        return np.repeat(np.hypot(1, loadings), repeats, axis=1)

    draws = draws[(draws[:, :4] > 0).all(axis=1)]
    straight = np.hstack([np.log(draws[:, :4]), draws[:, 4:] / stretch(draws[:, :4])])
    proposal = stats.multivariate_t(straight.mean(axis=0), np.cov(straight.T), df=8, seed=1)
    x = proposal.rvs(n)
    loadings = np.exp(x[:, :4])
    points = np.hstack([loadings, x[:, 4:] * stretch(loadings)])
    with np.errstate(invalid="ignore"):
        log_p = np.hstack(
            [log_posterior(part, counts, link) for part in np.split(points, n // 200)]
        )
    log_p += x[:, :4].sum(axis=1) + np.log(stretch(loadings)).sum(axis=1) - proposal.logpdf(x)
    weights = special.softmax(np.fmax(log_p, -np.inf))
    means = weights @ points
    return means, np.sqrt(weights**2 @ (points - means) ** 2)
