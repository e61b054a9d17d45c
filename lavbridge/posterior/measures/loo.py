"""Leave-one-out cross-validation by ArviZ's Pareto-smoothed importance sampling, and WAIC."""

from typing import Any, NamedTuple

import numpy as np

from lavbridge.arrays import Floats, Ints, batches
from lavbridge.backends.settings import whole_number
from lavbridge.errors import ModelError, listing, warn
from lavbridge.posterior.cases import case_dimension, case_labels, distinct_cases
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.effort import remembered
from lavbridge.posterior.measures.likelihood import casewise_parts, likelihood_of, simulation_error

_BUDGET_CELLS, _BLOCK_CELLS, _FEWEST_DRAWS = 2.5e6, 2**18, 25
_FEW_CASES, _MILD_LOG_WEIGHT = 1000, 1.0
_TOLERABLE_ERROR = 0.5


class Pointwise(NamedTuple):
    """A value for each case."""

    elpd: Floats
    pareto_k: Floats
    lppd: Floats  # the log of the mean likelihood
    variance: Floats  # of the log-likelihood
    n_draws: int
    r_eff: Floats | None = None  # the likelihood's effective sample size, as a share of the draws

    @property
    def p_loo(self) -> float:
        """The effective number of parameters."""
        return float(np.sum(self.lppd - self.elpd))

    @property
    def good_k(self) -> float:
        """The Pareto k above which this many draws are too few (Vehtari and others 2024)."""
        return _good_k(self.n_draws)

    @property
    def doubtful(self) -> Any:
        """Which cases' estimates are unreliable."""
        return ~(self.pareto_k <= self.good_k)


def pointwise(posterior: Posterior, draws: int | None = None, *, every_k: bool = True) -> Pointwise:
    """From at least `draws` draws if there are as many; by default, from as many as are affordable.

    Without `every_k`, large data's cases whose weights are all close to their mean get a k of 0.
    Imputations each have their own, and a case gets the mean and the worst k.
    """
    posterior.require_posterior("Cross-validation")
    each = [_of_one(part, draws, every_k, len(posterior.parts)) for part in posterior.parts]
    arrays = np.array([(*own[:4], own.r_eff) for own in each])
    elpd, k, lppd, variance, r_eff = np.moveaxis(arrays, 1, 0)
    n_draws = min(own.n_draws for own in each)
    return Pointwise(elpd.mean(0), k.max(0), lppd.mean(0), variance.mean(0), n_draws, r_eff.mean(0))


def _of_one(posterior: Posterior, draws: int | None, every_k: bool, n_parts: int) -> Pointwise:
    n_cases = len(distinct_cases(posterior.spec)[0])
    if draws is None:
        enough = max(1000, _BUDGET_CELLS / (n_cases * n_parts))
        wanted = min(likelihood_of(posterior).affordable_draws, enough)
    else:
        wanted = whole_number("draws", draws, _FEWEST_DRAWS)
    step, every_k = posterior.step_for(wanted), every_k or n_cases <= _FEW_CASES
    return _pointwise(posterior, step, every_k, draws is None)


@remembered
def _pointwise(posterior: Posterior, step: int, every_k: bool, retry: bool) -> Pointwise:
    """With `retry`, cases for which thinned draws were too few are given all."""
    n_draws = posterior.values[:, ::step, 0].size
    if n_draws < _FEWEST_DRAWS:
        raise ModelError(f"Cross-validation needs at least {_FEWEST_DRAWS} draws, not {n_draws}.")
    columns = _columns(posterior, step, slice(None), every_k)
    again = np.flatnonzero(~(columns[1] <= _good_k(n_draws)))
    if retry and step > 1 and 0 < len(again) <= _FEW_CASES and likelihood_of(posterior).is_compiled:
        columns[:, again] = _columns(posterior, 1, again, True)
    elpd, k, lppd, variance, r_eff = columns[:, distinct_cases(posterior.spec)[1]]
    return Pointwise(elpd, k, lppd, variance, n_draws, r_eff)


def _columns(posterior: Posterior, step: int, which: Ints | slice, every_k: bool) -> Floats:
    """The arrays of `Pointwise`, for some of the distinct cases."""
    found = [
        _smoothed(np.ascontiguousarray(some), len(posterior.values), every_k)
        for _, values in casewise_parts(posterior, step, which)
        for some in batches(values.T, len(values), _BLOCK_CELLS)
    ]
    return np.hstack(found)


def _smoothed(values: Floats, n_chains: int, every_k: bool) -> Floats:
    """From log-likelihoods (case, draw), with one chain's draws after another's."""
    from arviz_stats.base import array_stats

    log_weights = -values - _log_sum_exp(-values)[:, None]
    k, r_eff = np.zeros(len(values)), np.ones(len(values))
    # ArviZ cannot fit a tail to a case that says nothing about the parameters.
    least = 1e-9 if every_k else _MILD_LOG_WEIGHT
    fitted = np.flatnonzero(values.mean(axis=1) - values.min(axis=1) > least)
    if len(fitted):
        likelihood = np.exp(values - values.max(axis=1, keepdims=True))[fitted]
        by_chain = likelihood.reshape(len(fitted), n_chains, -1)
        r_eff[fitted] = array_stats.ess(by_chain, method="mean", relative=True)
    for i in fitted:  # ArviZ takes one r_eff a call
        log_weights[i], k[i] = array_stats.psislw(values[i], r_eff[i])
    lppd = _log_sum_exp(values) - np.log(values.shape[1])
    elpd = _log_sum_exp(values + log_weights)
    return np.array([elpd, k, lppd, values.var(axis=1, ddof=1), r_eff])


def _good_k(n_draws: int) -> float:
    return min(1 - 1 / float(np.log10(n_draws)), 0.7)


def _log_sum_exp(x: Floats) -> Floats:
    """By rows, several times faster than SciPy's."""
    top = x.max(axis=1)
    return top + np.log(np.exp(x - top[:, None]).sum(axis=1))


def standard_error(values: Floats) -> float:
    """Of a sum over cases, as ArviZ takes it."""
    return float(np.sqrt(len(values) * np.var(values, ddof=int(len(values) > 1))))


def warn_of_high_k(posterior: Posterior, found: Pointwise, subject: str = "LOO") -> None:
    """Name the cases whose Pareto k is too high, the worst first."""
    high = np.flatnonzero(found.doubtful)
    if len(high):
        labels = case_labels(posterior.parts[0].spec)[high[np.argsort(-found.pareto_k[high])]]
        unit = "row" if posterior.spec.graph.n_levels == 1 else "cluster"
        first = posterior.parts[0]
        thinned = found.n_draws < first.n_draws and not likelihood_of(first).is_compiled
        warn(
            f"{subject} is unreliable for {len(high)} {unit}(s) with a Pareto k above {found.good_k:.2f}: "
            f"{listing(map(repr, labels.tolist()), most=20)}. They sway the fit, so check their data"
            + (f", or give loo() more draws than the {found.n_draws} it used." if thinned else ".")
        )


def warn_of_simulation_error(posterior: Posterior) -> None:
    """Say so if the likelihood itself is imprecise."""
    if not (error := simulation_error(posterior)) <= _TOLERABLE_ERROR:
        warn(
            f"This model's log-likelihood is simulated, with a standard error of {error:.1f}. "
            "Differences between models of less than a few times that mean nothing."
        )


def as_arviz(posterior: Posterior, found: Pointwise) -> Any:
    """ArviZ's result object. It has no `log_weights`, which would take draws times cases of memory."""
    import xarray as xr
    from arviz_stats.utils import ELPDDataLOO

    name, labels = case_dimension(posterior.parts[0].spec)
    return ELPDDataLOO(
        elpd=float(found.elpd.sum()),
        se=standard_error(found.elpd),
        p=found.p_loo,
        n_samples=found.n_draws,
        n_data_points=len(found.elpd),
        scale="log",
        warning=bool(found.doubtful.any()),
        good_k=found.good_k,
        elpd_i=xr.DataArray(found.elpd.copy(), {name: labels}, [name]),
        pareto_k=xr.DataArray(found.pareto_k.copy(), {name: labels}, [name]),
    )


def loo(posterior: Posterior, draws: int | None = None) -> Any:
    """PSIS-LOO over rows or, with two levels, clusters."""
    found = pointwise(posterior, draws)
    warn_of_simulation_error(posterior)
    warn_of_high_k(posterior, found)
    return as_arviz(posterior, found)
