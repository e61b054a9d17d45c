"""The saturated and baseline models of continuous data, by maximum likelihood."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lavbridge.arrays import Bools, Floats
from lavbridge.density.target import log_likelihoods, new_target
from lavbridge.density.values import structure_of
from lavbridge.errors import DataError
from lavbridge.kernels.structure import new_implied
from lavbridge.kernels.target import Target
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.effort import remembered
from lavbridge.posterior.measures.likelihood import likelihood_of
from lavbridge.posterior.moments import (
    block_sizes,
    covariate_covariance,
    means_at_top,
    observed_moments,
    seen_together,
    whitening,
)
from lavbridge.posterior.nodes import is_present


class Unrestricted(NamedTuple):
    """Moments as `observed_moments` gives them for one draw."""

    mean: Floats
    cov: Floats
    log_likelihood: float
    n_parameters: int


@remembered
def saturated(posterior: Posterior) -> Unrestricted:
    """Every mean, slope and covariance is free, at each level."""
    present = is_present(posterior.spec)
    return _maximize(posterior, present[:, :, None] & present[:, None, :], slopes=True)


@remembered
def baseline(posterior: Posterior) -> Unrestricted:
    """lavaan's baseline: means and variances are free, and only exogenous variables covary."""
    present, exogenous = is_present(posterior.spec), exogenous_nodes(posterior.spec)
    alone = present[:, :, None] & np.eye(present.shape[1], dtype=bool)
    return _maximize(posterior, alone | exogenous[:, :, None] & exogenous[:, None, :], slopes=False)


def exogenous_nodes(spec: Spec) -> Bools:
    """In each block, the observed nodes that the syntax names only as predictors."""
    table, shape = spec.layout.table, is_present(spec).shape
    predictor: set[tuple[int, str]] = set()
    other: set[tuple[int, str]] = set()
    for lhs, op, rhs, block, user in zip(
        *(table[c] for c in ("lhs", "op", "rhs", "block", "user")), strict=True
    ):
        if user == 1:
            other.add((block - 1, lhs))
            (predictor if op == "~" else other).add((block - 1, rhs))
    only = predictor - other
    return np.array(
        [(b, name) in only for b in range(shape[0]) for name in spec.graph.observed]
    ).reshape(shape)


class _Coordinates:
    """Free moments as a function of a vector in which the log-likelihood is close to a sphere.

    cov = L A A' L' and mean = start + L B W', where L whitens the nodes and W the covariates.
    """

    def __init__(self, posterior: Posterior, covaries: Bools, slopes: bool) -> None:
        spec, present = posterior.spec, is_present(posterior.spec)
        (mean,), (cov,) = observed_moments(spec, posterior.center[None])
        n, eye = block_sizes(spec)[:, None, None], np.eye(present.shape[1])
        cov = cov * covaries
        total = cov + eye * ~present[:, :, None]
        if spec.graph.n_levels == 2:
            total[1::2] += cov[::2] * covaries[1::2] * n[1::2] / n[::2]
        self.root = np.linalg.cholesky(total)
        inverse = np.linalg.inv(self.root)
        self.first = np.linalg.cholesky(inverse @ cov @ inverse.mT + 0.01 * eye) * covaries
        self.basis = _covariate_bases(spec) * slopes
        self.basis[:, 0, 0] = spec.data.has_means
        self.start, top = mean * slopes, means_at_top(spec, np.ones(present.shape)) > 0
        self.start[..., 0] = means_at_top(spec, mean[..., 0])
        self.free_mean = present[:, :, None] & self.basis.any(axis=1)[:, None, :]
        self.free_mean[..., 0] &= top
        self.free_cov, self.step = np.tril(covaries), n**-0.5

    def moments(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean coefficients, the covariances and their root L A."""
        a, b = np.zeros(self.free_cov.shape), np.zeros(self.free_mean.shape)
        a[self.free_cov], b[self.free_mean] = np.split(x, [self.free_cov.sum()])
        factor = self.root @ (self.first + a * self.step)
        return self.start + self.root @ (b * self.step) @ self.basis.mT, factor @ factor.mT, factor

    def gradient(self, d_mean: Floats, d_cov: Floats, factor: Floats) -> Floats:
        """From the derivatives in the means and in the lower triangle of the covariances."""
        d_a = self.root.mT @ (d_cov + d_cov.mT) @ factor * self.step
        d_b = self.root.mT @ d_mean @ self.basis * self.step
        return np.concatenate([d_a[self.free_cov], d_b[self.free_mean]])


def _covariate_bases(spec: Spec) -> Floats:
    bases = np.zeros((spec.graph.n_blocks, spec.graph.n_z, spec.graph.n_z))
    for block, covariance in enumerate(covariate_covariance(spec)):
        basis = whitening(covariance)
        bases[block, 1:, 1 : 1 + basis.shape[1]] = basis
    return bases


def _target(posterior: Posterior, means: Bools, covariances: Bools) -> Target:
    """The fit's likelihood, with the marked cells of the centred moments as its values."""
    spec, graph = posterior.spec, posterior.spec.graph
    cells = np.concatenate([np.argwhere(means), np.argwhere(covariances)])
    cells = np.ascontiguousarray(np.column_stack([np.arange(len(cells)), cells]))
    present = np.ascontiguousarray(graph.present[:, : graph.n_z + len(graph.observed)])
    free = replace(
        graph,
        latent=(),
        intercepts=cells[: means.sum()],
        paths=cells[:0],
        covariances=cells[means.sum() :],
        has_loop=False,
        present=present,
        center=np.zeros(present.shape),
    )
    structure = structure_of(free)
    source: Any = likelihood_of(posterior).source
    return new_target(spec, source.likelihood)._replace(
        structure=structure, implied=new_implied(structure, len(cells))
    )


def _maximize(posterior: Posterior, covaries: Bools, *, slopes: bool) -> Unrestricted:
    from scipy.optimize import minimize

    space = _Coordinates(posterior, covaries, slopes)
    means, covariances = np.ones(space.start.shape, dtype=bool), space.free_cov
    target = _target(posterior, means, covariances)

    def evaluate(x: Floats) -> tuple[float, Floats]:
        mean, cov, factor = space.moments(x)
        (value,), (derivatives,) = log_likelihoods(
            target, np.concatenate([mean[means], cov[covariances]]), derive=True
        )
        d_cov = np.zeros(cov.shape)
        d_cov[covariances] = derivatives[mean.size :]
        return value, space.gradient(derivatives[: mean.size].reshape(mean.shape), d_cov, factor)

    origin = np.zeros(covariances.sum() + space.free_mean.sum())
    base = evaluate(origin)[0]

    def loss(x: Floats) -> tuple[float, Floats]:
        value, gradient = evaluate(x)
        # Worse than the start, and finite: the line search then backs off instead of failing.
        return (base - value, -gradient) if np.isfinite(value) else (10.0 + float(x @ x), 2 * x)

    options = {"gtol": 1e-4, "ftol": 1e-14, "maxiter": 2000, "maxls": 40}
    found = minimize(loss, origin, jac=True, method="L-BFGS-B", options=options)
    if not abs(found.jac).max() < 0.05:
        raise DataError(
            "The saturated model has no maximum on these data: a group, a level or a set of "
            "variables has too few complete cases."
        )
    n_unseen = int(np.sum(covariances & ~seen_together(posterior.spec)))
    mean, cov, _ = space.moments(found.x)
    return Unrestricted(mean, cov, base - float(found.fun), len(origin) - n_unseen)
