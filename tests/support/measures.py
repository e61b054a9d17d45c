"""Closed forms for a normal regression, and posteriors made from given parameter values."""

import warnings

import numpy as np
from scipy import special, stats

import lavbridge as lb

REGRESSION_PRIORS = {"nu": "normal(0,1)", "beta": "normal(0,1)", "psi": "gamma(2,2)[prec]"}


def regression_given_variance(y, x, variances):
    """log p(y | variance) and the coefficients' posterior mean and covariance, under normal(0,1)."""
    z = np.column_stack([np.ones(len(y)), x])
    cov = np.linalg.inv(np.eye(z.shape[1]) + z.T @ z / variances[:, None, None])
    mean = cov @ (z.T @ y) / variances[:, None]
    distance = (y @ y - mean @ (z.T @ y)) / variances
    log_determinant = len(y) * np.log(2 * np.pi * variances) - np.linalg.slogdet(cov)[1]
    return -0.5 * (log_determinant + distance), mean, cov


def regression_evidence(y, x, sd_prior=None, region=None):
    """The log marginal likelihood, with the one variance integrated over a grid.

    `region(mean, cov)` is the posterior probability of a constraint that has half of the prior.
    """
    sd = np.linspace(0.2, 4.0, 3000)
    density, mean, cov = regression_given_variance(np.asarray(y), np.asarray(x), sd**2)
    if sd_prior is None:
        density += stats.gamma.logpdf(sd**-2, 2, scale=0.5) + np.log(2 / sd**3)
    else:
        density += sd_prior.logpdf(sd)
    if region is not None:
        density += np.log(2 * region(mean, cov))
    return special.logsumexp(density) + np.log(sd[1] - sd[0])


def short_fit(model, draws=100, **sampling):
    """Too few draws to converge, for checks that hold at any draws."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lb.ConvergenceWarning)
        warnings.filterwarnings("ignore", ".*the marker of")
        return model.sample(chains=2, draws=draws, seed=1, cores=1, **sampling)
