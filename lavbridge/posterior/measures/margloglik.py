"""The log marginal likelihood, by bridge sampling (Meng and Wong 1996) from a normal proposal in u."""

from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.backends.choose import sample_posterior
from lavbridge.backends.settings import checked_settings
from lavbridge.density.mode import curvature_root
from lavbridge.density.orientation import align, aligned
from lavbridge.density.target import new_target
from lavbridge.density.values import as_rows, constrain, row_values, unconstrain
from lavbridge.errors import ModelError
from lavbridge.kernels.target import Target
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.effort import remembered
from lavbridge.posterior.measures.covariates import covariate_model
from lavbridge.posterior.measures.likelihood import Likelihood, joint_totals, likelihood_of
from lavbridge.posterior.measures.prior_mass import log_prior_mass

_FEWEST_DRAWS, _MOST_PROPOSALS = 100, 10_000


class Estimate(NamedTuple):
    """A simulated number and its standard error."""

    value: float
    error: float


class _Proposal(NamedTuple):
    center: Floats
    root: Floats  # lower triangular

    def log_density(self, u: Floats) -> Floats:
        from scipy.linalg import solve_triangular

        z = solve_triangular(self.root, (u - self.center).T, lower=True)
        return (
            -0.5 * ((z**2).sum(axis=0) + len(z) * np.log(2 * np.pi))
            - np.log(np.diag(self.root)).sum()
        )


@remembered
def margloglik(posterior: Posterior) -> Estimate:
    """The log density of the outcomes given the covariates, with the parameters integrated out."""
    posterior.require_posterior("The marginal likelihood")
    posterior.require_one_data_set(
        "The marginal likelihood", "imputed cells would count as evidence. Compare by loo()"
    )
    posterior, spec = posterior.standard, posterior.spec.standard
    mass, mass_error = log_prior_mass(
        spec, posterior.sample.parameters[0, 0], posterior.generator("prior mass")
    )
    value, error = _log_integral(posterior)
    errors, covariates = [error, mass_error, likelihood_of(posterior).error], covariate_model(spec)
    if covariates is not None:
        settings = checked_settings(seed=posterior.sample.seed, cores=1, progress=False)
        own = margloglik(Posterior(covariates.spec, sample_posterior(covariates.spec, settings)))
        value, errors = value - own.value, [*errors, own.error]
    return Estimate(value - mass, float(np.linalg.norm(errors)))


def _log_integral(posterior: Posterior) -> Estimate:
    """Of the likelihood times the tape's prior.

    Under the folded prior all orientations hold equal mass, so we integrate over the one to which
    the draws are aligned and multiply; likewise for labels of classes. The proposal
    is fitted to draws that the bridge does not use.
    """
    spec, program = posterior.spec, posterior.spec.program
    likelihood, totals = likelihood_of(posterior), joint_totals(posterior)
    parameters, rng = posterior.sample.parameters, posterior.generator("margloglik")
    if parameters[..., 0].size < _FEWEST_DRAWS or parameters.shape[1] < 16:
        raise ModelError(
            f"The marginal likelihood needs at least {_FEWEST_DRAWS} draws, and 16 a chain."
        )
    reference, family = posterior.typical_draw, posterior.family
    parameters = aligned(spec, parameters, reference)
    u = unconstrain(program.folded, parameters)
    half = totals.draws.shape[1] // 2
    proposal = _fit_proposal(likelihood, as_rows(u[:, : half * totals.step]))
    kept = u[:, :: totals.step][:, half:]
    at_draws = constrain(program.folded, kept)[1] + totals.draws[:, half:]
    used = as_rows(parameters[:, :: totals.step][:, half:])
    at_draws += family.log_labellings(posterior, used).reshape(at_draws.shape)
    at_draws -= proposal.log_density(as_rows(kept)).reshape(at_draws.shape)

    n = int(min(_MOST_PROPOSALS, likelihood.affordable_draws / (2 - likelihood.is_compiled)))
    points = proposal.center + rng.standard_normal((n, len(reference))) @ proposal.root.T
    proposed, at_points = constrain(program.folded, points)
    inside = np.isfinite(at_points)
    inside[inside] = (align(program, proposed[inside], reference) == proposed[inside]).all(axis=1)
    at_points[inside] += likelihood.total(row_values(spec, proposed[inside]))
    at_points[inside] += family.log_labellings(posterior, proposed[inside])
    at_points = np.where(
        inside & np.isfinite(at_points), at_points, -np.inf
    ) - proposal.log_density(points)
    value, error = _bridge(at_draws, at_points)
    return Estimate(value + len(program.flips.signs) * float(np.log(2)), error)


def _fit_proposal(likelihood: Likelihood, u: Floats) -> _Proposal:
    """The draws' covariance, shrunk (Ledoit and Wolf 2004) towards what the curvature implies.

    With hundreds of parameters the plain covariance is too noisy to overlap with the posterior.
    """
    center, (n, d) = u.mean(axis=0), u.shape
    root: Floats = np.eye(d)
    if isinstance(likelihood.source, Target):
        root = curvature_root(new_target(likelihood.spec, likelihood.source.likelihood), center)
    z = np.linalg.solve(root, (u - center).T).T
    sd = z.std(axis=0)
    z /= sd
    correlation = z.T @ z / n
    noise = (np.mean((z**2).sum(axis=1) ** 2) - np.sum(correlation**2)) / n
    share = min(1.0, noise / max(np.sum((correlation - np.eye(d)) ** 2), 1e-12))
    return _Proposal(
        center, root * sd @ np.linalg.cholesky((1 - share) * correlation + share * np.eye(d))
    )


def _bridge(at_draws: Floats, at_points: Floats) -> Estimate:
    """From log ratios of target to proposal. The error is that of Fruehwirth-Schnatter (2004)."""
    from arviz_stats.base import array_stats
    from scipy.optimize import brentq
    from scipy.special import expit

    if not np.isfinite(at_draws).all() or not np.isfinite(at_points).any():
        raise ModelError("Bridge sampling failed: the posterior is too far from normal. Use loo().")
    odds = np.log(
        min(float(array_stats.ess(at_draws, method="mean")), at_draws.size) / len(at_points)
    )

    def sides(value: float) -> tuple[Floats, Floats]:
        return expit(at_points - value + odds), expit(value - at_draws - odds)

    def imbalance(value: float) -> float:
        points, draws = sides(value)
        return float(points.mean() - np.exp(odds) * draws.mean())

    both = np.concatenate([at_draws.ravel(), at_points[np.isfinite(at_points)]])
    value = brentq(imbalance, both.min() - 30, both.max() + 30)
    points, draws = sides(value)
    points, draws = points / points.mean(), draws / draws.mean()
    return Estimate(
        value, float(np.sqrt(points.var() / len(points) + array_stats.mcse(draws) ** 2))
    )
