import numpy as np
import pytest
from scipy import stats

from lavbridge.kernels.random import truncated_normal, wishart_row

INTERVALS = [
    (-np.inf, 0.4),
    (0.1, np.inf),
    (-0.5, 0.7),
    (-3, 2),
    (1, 1.6),
    (2, 5),
    (-np.inf, -40),
    (9, 9.001),
]


@pytest.mark.parametrize(("lower", "upper"), INTERVALS)
def test_truncated_normal_follows_scipys(lower, upper):
    rng = np.random.default_rng(1)
    draws = [truncated_normal(rng, lower, upper) for _ in range(5000)]
    assert stats.kstest(draws, stats.truncnorm(lower, upper).cdf).pvalue > 1e-3


@pytest.mark.parametrize("df", [2, 3, 12])
def test_wishart_rows_have_the_law_of_normal_cross_products(df):
    rng, k = np.random.default_rng(2), 3
    roots = np.zeros((4000, min(k, df), k))
    for root in roots:
        for row, out in enumerate(root):
            wishart_row(rng, row, df, out, k)
    direction = np.array([0.6, -0.48, 0.64])
    assert stats.kstest(((roots @ direction) ** 2).sum(axis=1), stats.chi2(df).cdf).pvalue > 1e-3
