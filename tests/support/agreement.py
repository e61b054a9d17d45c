"""Tolerances in Monte Carlo standard errors."""

import numpy as np
from arviz_stats.base import array_stats


def _by_chain(fit):
    draws = fit.draws()
    draws = draws.loc[:, draws.std() > 1e-12 * draws.abs().mean()]
    chains = draws.index.get_level_values("chain").nunique()
    return draws.columns, draws.to_numpy().T.reshape(draws.shape[1], chains, -1)


def assert_same_posterior(first, second, errors=4.5):
    """Means and SDs of every column agree within some combined Monte Carlo standard errors."""
    (names, a), (other_names, b) = _by_chain(first), _by_chain(second)
    assert list(names) == list(other_names)
    for method, statistic in (("mean", np.mean), ("sd", np.std)):
        error = np.hypot(array_stats.mcse(a, method=method), array_stats.mcse(b, method=method))
        z = (statistic(a, axis=(1, 2)) - statistic(b, axis=(1, 2))) / error
        worst = np.argmax(abs(z))
        assert abs(z[worst]) < errors, (
            f"the {method} of {names[worst]} is {z[worst]:.1f} errors apart"
        )
