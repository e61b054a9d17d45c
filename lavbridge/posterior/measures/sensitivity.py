"""How far the posterior moves when the prior or the likelihood is raised to a power (Kallioinen and others 2024)."""

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.density.values import evaluate
from lavbridge.errors import ModelError
from lavbridge.model.limits import find_neighbours
from lavbridge.model.table import Role
from lavbridge.posterior.draws import Posterior, varies
from lavbridge.posterior.measures.covariates import covariate_rows
from lavbridge.posterior.measures.likelihood import totals
from lavbridge.posterior.standardize import Standardized, warn_of_unitless

_POWERS, _THRESHOLD, _FEWEST_DRAWS = (0.99, 1.01), 0.05, 100


def stated_log_prior(posterior: Posterior) -> Floats:
    """The log prior (chain, draw) on the scales on which it is stated, up to a constant.

    The tape's density is of variances, covariances and thresholds. Scaling its Jacobians too would
    make a flat prior on a correlation or an SD seem informative.
    """
    spec, values = posterior.spec.standard, posterior.standard.values
    density = evaluate(spec.program.folded, posterior.standard.sample.parameters)[1]
    density -= sum(term.jacobian for term in spec.defaults.densities(lambda k: values[..., k]))
    near = find_neighbours(spec.graph)
    for k, prior in spec.priors.items():
        if prior.family == "inv_wishart":
            continue
        if spec.rows[k].role is Role.VARIANCE and np.ptp(values[..., k]) > 0:
            density += {"sd": 0.5, "var": 0.0}.get(prior.scale, 2.0) * np.log(values[..., k])
        elif k in near.variances:
            density += 0.5 * np.log(values[..., list(near.variances[k])]).sum(axis=-1)
        elif k in near.below:
            density += np.log(values[..., k] - values[..., near.below[k]])
    return density


def sensitivity(posterior: Posterior, standardized: Standardized = False) -> pd.DataFrame:
    """ArviZ's two sensitivities for each row that has draws, and what they suggest."""
    posterior.require_posterior("sensitivity()")
    spec = posterior.spec
    rows = np.setdiff1d(posterior.drawn_rows(standardized), covariate_rows(spec)).tolist()
    warn_of_unitless(spec, standardized)
    each = [_to_prior_and_likelihood(part, rows, standardized) for part in posterior.parts]
    to_prior, to_likelihood = np.mean(each, axis=0)
    diagnosis = np.where(
        to_likelihood >= _THRESHOLD, "prior-data conflict", "strong prior, weak likelihood"
    )
    return pd.DataFrame(
        {
            "prior": to_prior,
            "likelihood": to_likelihood,
            "diagnosis": np.where(to_prior >= _THRESHOLD, diagnosis, ""),
        },
        [spec.rows[k].name for k in rows],
    )


def _to_prior_and_likelihood(
    posterior: Posterior, rows: list[int], standardized: Standardized
) -> tuple[Floats, Floats]:
    likelihood = totals(posterior)
    if likelihood.draws.size < _FEWEST_DRAWS:
        raise ModelError(f"sensitivity() needs at least {_FEWEST_DRAWS} draws.")
    values = posterior.reported(standardized)[..., rows]
    return (
        _sensitivities(values, stated_log_prior(posterior)),
        _sensitivities(values[:, :: likelihood.step], likelihood.draws),
    )


def _sensitivities(values: Floats, log_density: Floats) -> Floats:
    """For values (chain, draw, quantity). What is constant cannot move, or move anything."""
    from arviz_stats.base import array_stats

    result = np.where(np.isfinite(values).all(axis=(0, 1)), 0.0, np.nan)
    if np.ptp(log_density) > 1e-8:
        lower, upper = (
            np.exp(array_stats.power_scale_lw(log_density, power, axis=(0, 1))) for power in _POWERS
        )
        for k in np.flatnonzero(varies(values) & (result == 0)):
            result[k] = array_stats.power_scale_sense(values[..., k], lower, upper, *_POWERS)
    return result
