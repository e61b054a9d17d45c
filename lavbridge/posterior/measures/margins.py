"""The misfit of thresholds, means and variances, which polychoric correlations do not see.

Each answer is scored by the mean of y* in its category. The items' mean scores estimate the means
of y*, whose misfit counts as that of continuous variables would. What is left of each variable's
own likelihood ratio is added.
"""

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.patterns import cases_of
from lavbridge.density.values import as_rows
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.moments import group_centers, observed_moments, over_sds
from lavbridge.posterior.nodes import cuts_of
from lavbridge.posterior.people.unseen import completions

_DRAWS = 100


def excess_in_margins(posterior: Posterior) -> float:
    """The posterior mean deviance beyond its expectation, for one level without covariates.

    Holes are drawn given the rest, so that cells which are missing at random are no misfit.
    """
    spec, values = posterior.spec, as_rows(posterior.values)[posterior.spaced(_DRAWS)]
    sets = completions(posterior, values, posterior.generator("margins"), "response")
    members = [np.flatnonzero(cases_of(spec).group == g) for g in range(spec.data.n_groups)]
    centers, total = group_centers(spec)[:, 1:], 0.0
    for draw, y in zip(values, sets, strict=True):
        (means,), (covs,) = observed_moments(spec, draw[None])
        each = zip(members, means[..., 0] + centers, covs, cuts_of(spec, draw), strict=True)
        total += sum(_excess(y[rows], mean, cov, cuts) for rows, mean, cov, cuts in each)
    return total / len(values)


def _excess(y: Floats, mean: Floats, cov: Floats, cuts: Floats) -> float:
    """Of one group's rows at one draw."""
    from scipy.special import ndtr, rel_entr

    n, sd, rest = len(y), np.sqrt(np.diag(cov)), 0.0
    scores, cuts = ((y - mean) / sd).T.copy(), (cuts - mean[:, None]) / sd[:, None]
    for j, size in enumerate(np.isfinite(cuts).sum(axis=1) + 1):
        if size == 1:
            variance = scores[j].var()
            rest += n * (variance - np.log(variance) - 1) - 1
            continue
        own, codes = cuts[j, : size + 1], y[:, j].astype(np.int64)
        chances = np.maximum(np.diff(ndtr(own)), 1e-15)
        within = -np.diff(np.exp(-(own**2) / 2)) / np.sqrt(2 * np.pi) / chances
        information = chances @ within**2
        scores[j] = within[codes] / information
        ratio = 2 * rel_entr(np.bincount(codes, minlength=size), n * chances).sum()
        rest += ratio - n * information * scores[j].mean() ** 2 - (size - 2)
    shift = scores.mean(axis=1)
    noise = scores @ scores.T / n - np.outer(shift, shift)
    return float(rest + np.sum(np.linalg.inv(over_sds(cov)) * (n * np.outer(shift, shift) - noise)))
