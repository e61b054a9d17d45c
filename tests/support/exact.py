"""Posteriors of tiny models by importance sampling, and a check of draws that shows its own power.

Nothing here or in `tiny.py` uses lavbridge: priors and likelihoods are written from the docs.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import special, stats

ERRORS = 4.0  # the tolerance, in Monte Carlo errors of the draws and the reference together
FAULTS = {  # as (factor on the SD, bias in SDs)
    "an SD 15% too small": (0.85, 0.0),
    "an SD 15% too large": (1.15, 0.0),
    "a bias of a quarter of an SD down": (1.0, -0.25),
    "a bias of a quarter of an SD up": (1.0, 0.25),
}
_PROPOSAL_DF, _PILOTS, _PILOT_POINTS = 8, 8, 2**10

type Rows = Mapping[str, np.ndarray]  # each row's value at every point
# From a real z and the rows before it, to a row's value and the log prior density of z.
type Prior = Callable[[np.ndarray, Rows], tuple[np.ndarray, np.ndarray]]


def normal(mean, sd):
    return lambda z, _: (mean + sd * z, -(z**2) / 2)


def gamma(shape, rate, power=1):
    """A row that is some power of a gamma variable: a variance is SD^2, or precision^-1."""

    def prior(z, _):
        x = shape / rate * np.exp(z / np.sqrt(shape))
        return x**power, shape * np.log(x) - rate * x

    return prior


def beta(a, b):
    def prior(z, _):
        x = special.expit(np.log(a / b) + z)
        return x, a * np.log(x) + b * np.log1p(-x)

    return prior


def covariance(first, second, on_unit_interval):
    """Its prior is on (r + 1) / 2, for the correlation r."""

    def prior(z, rows):
        x, density = on_unit_interval(z, rows)
        variances = rows[f"{first}~~{first}"] * rows[f"{second}~~{second}"]
        return (2 * x - 1) * np.sqrt(variances), density

    return prior


def above(name, on_log_gap):
    def prior(z, rows):
        log_gap, density = on_log_gap(z, rows)
        return rows[name] + np.exp(log_gap), density

    return prior


def cut_below(floor, log_density):
    """A density above `floor(rows)`, not renormalized."""

    def prior(z, rows):
        x = floor(rows) + np.logaddexp(0, 1 + z)
        return x, log_density(x) + special.log_expit(1 + z)

    return prior


class Moments(NamedTuple):
    """Frames (quantity, mean or SD)."""

    value: pd.DataFrame
    error: pd.DataFrame


@dataclass(frozen=True)
class Tiny:
    """A model twice over: as lavbridge takes it, and as densities."""

    arguments: Mapping
    priors: Mapping[str, Prior]
    log_likelihood: Callable[[Rows], np.ndarray]
    # Picks one of the points that are the same model under other signs, scales or labels.
    identified: Callable[[Rows], Rows] = dict
    n_points: int = 2**14

    def quantities(self, rows, log_likelihood):
        """The log-likelihood tests the joint distribution. SDs have lighter tails than variances."""
        found = {"log-likelihood": log_likelihood}
        for name in self.priors:
            lhs, _, rhs = name.removesuffix(".l2").partition("~~")
            found[name] = np.sqrt(rows[name]) if lhs == rhs else rows[name]
        return pd.DataFrame(found)

    @cached_property
    def exact(self):
        """From a t proposal that pilot runs move from the prior to the posterior."""
        center, root = np.zeros(len(self.priors)), np.eye(len(self.priors))
        for pilot in range(_PILOTS):
            z, log_weight, _ = self._weighted(center, root, _PILOT_POINTS, pilot)
            weight = _tempered(log_weight)
            center, root = weight @ z, np.linalg.cholesky(np.cov(z.T, aweights=weight))
        _, log_weight, quantities = self._weighted(center, root, self.n_points, _PILOTS)
        weight = special.softmax(log_weight)
        assert weight.max() < 0.01, "the proposal is too poor for the errors to be trusted"
        return _weighted_moments(quantities, weight)

    def _weighted(self, center, root, n, seed):
        k = len(center)
        u = stats.qmc.Sobol(k + 1, rng=seed).random(n)
        t = special.ndtri(u[:, 1:]) / np.sqrt(stats.chi2.ppf(u[:, :1], _PROPOSAL_DF) / _PROPOSAL_DF)
        z, rows = center + t @ root.T, {}
        log_weight = -stats.multivariate_t(np.zeros(k), df=_PROPOSAL_DF).logpdf(t)
        for column, (name, prior) in zip(z.T, self.priors.items(), strict=True):
            rows[name], density = prior(column, rows)
            log_weight += density
        log_likelihood = self._in_batches(rows)
        return z, log_weight + log_likelihood, self.quantities(rows, log_likelihood)

    def _in_batches(self, rows, size=256):
        """So that the grids behind the likelihood stay in the processor's cache."""
        starts = range(0, len(next(iter(rows.values()))), size)
        batches = ({name: x[k : k + size] for name, x in rows.items()} for k in starts)
        return np.concatenate([self.log_likelihood(batch) for batch in batches])

    def assert_matches(self, draws):
        """Each quantity has its exact mean and SD, and would not with any one of the faults."""
        rows = self.identified({name: x.to_numpy() for name, x in draws.items()})
        found = self.quantities(rows, self._in_batches(rows))
        chains = found.to_numpy().T.reshape(found.shape[1], len(draws.index.unique("chain")), -1)
        apart = self._errors_apart(chains)
        assert (apart.abs() < ERRORS).all(axis=None), f"errors from the exact posterior:\n{apart}"
        mean, sd = chains.mean(axis=(1, 2), keepdims=True), chains.std(axis=(1, 2), keepdims=True)
        for fault, (factor, bias) in FAULTS.items():
            apart = self._errors_apart(mean + factor * (chains - mean) + bias * sd)
            assert (apart.abs() > ERRORS).any(axis=1).all(), f"{fault} could pass:\n{apart}"

    def _errors_apart(self, chains):
        value = np.transpose([chains.mean(axis=(1, 2)), chains.std(axis=(1, 2))])
        error = np.transpose([array_stats.mcse(chains, method=name) for name in ("mean", "sd")])
        return (value - self.exact.value) / np.hypot(error, self.exact.error)


def _tempered(log_weight):
    """Weights that are flattened until a tenth of the points count, to give a stable covariance."""
    weight = special.softmax(log_weight)
    return weight if weight @ weight < 10 / len(weight) else _tempered(0.8 * log_weight)


def _weighted_moments(quantities, weight):
    """The errors are the delta method's for independent points, which Sobol's points improve on."""
    mean = weight @ quantities
    squares = (quantities - mean) ** 2
    variance = weight @ squares
    errors = {"mean": squares, "sd": (squares - variance) ** 2 / (4 * variance)}
    return Moments(
        pd.DataFrame({"mean": mean, "sd": np.sqrt(variance)}),
        pd.DataFrame({name: np.sqrt(weight**2 @ terms) for name, terms in errors.items()}),
    )
