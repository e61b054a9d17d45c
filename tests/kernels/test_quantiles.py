import numpy as np
import pytest
from scipy import special, stats

from lavbridge.kernels.quantiles import normal_quantile, truncated_quantile


def test_normal_quantile_matches_scipy():
    u = np.concatenate([np.logspace(-250, -2, 40), np.linspace(0.01, 0.99, 99), [1 - 1e-9]])
    np.testing.assert_allclose([normal_quantile(x) for x in u], special.ndtri(u), 2e-9, 1e-12)
    assert np.isfinite([normal_quantile(0.0), normal_quantile(1.0)]).all()


@pytest.mark.parametrize(
    "bounds",
    [(-np.inf, np.inf), (-1, 2), (0.5, np.inf), (-np.inf, -8), (12, 12.1), (29, 31), (1, 1 + 1e-6)],
)
def test_truncated_quantile_matches_scipy(bounds):
    u = np.linspace(0.001, 0.999, 21)
    ours = [truncated_quantile(x, *bounds) for x in u]
    np.testing.assert_allclose(ours, stats.truncnorm.ppf(u, *bounds), 1e-8, 1e-8)


@pytest.mark.parametrize("bounds", [(40, np.inf), (-200.01, -200)])
def test_far_tails_are_exponential(bounds):
    u = np.linspace(0.001, 0.999, 21)
    ours = [truncated_quantile(x, *bounds) for x in u]
    np.testing.assert_allclose(stats.truncnorm.cdf(ours, *bounds), u, atol=1e-3)
