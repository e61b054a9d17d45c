"""Rubin's rules, as the textbooks give them."""

import numpy as np
from scipy import stats


def rubin(means, variances):
    """The total variance and the degrees of freedom, from arrays (imputation, ...)."""
    m, within = len(means), np.mean(variances, axis=0)
    between = (1 + 1 / m) * np.var(means, axis=0, ddof=1)
    return within + between, (m - 1) * (1 + within / between) ** 2


def assert_pooled(table, each):
    """For functions of several parameters, whose tails lie between Rubin's and a t's on m - 1 df."""
    means, sds = (np.array([own[name] for own in each]) for name in ("mean", "sd"))
    total, df = rubin(means, sds**2)
    quantile = (table["upper"] - table["lower"]) / 2 / np.sqrt(total)
    assert (abs(table["mean"] - means.mean(axis=0)) < 0.15 * table["sd"]).all()
    assert (quantile > 0.95 * stats.t.ppf(0.975, df)).all()
    assert (quantile < 1.05 * stats.t.ppf(0.975, len(each) - 1)).all()
