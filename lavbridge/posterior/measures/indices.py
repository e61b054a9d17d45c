"""Bayesian RMSEA, CFI, TLI and SRMR (Garnier-Villarreal and Jorgensen 2020)."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats, batches
from lavbridge.density.values import as_rows
from lavbridge.errors import DataError, ModelError
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.effort import remembered
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.measures.covariates import n_outcome_parameters
from lavbridge.posterior.measures.likelihood import joint_totals, missed_parameters
from lavbridge.posterior.measures.loo import pointwise
from lavbridge.posterior.measures.margins import excess_in_margins
from lavbridge.posterior.measures.polychoric import polychoric
from lavbridge.posterior.measures.replicated import simulated_residuals
from lavbridge.posterior.measures.residuals import Comparison
from lavbridge.posterior.measures.saturated import baseline, exogenous_nodes, saturated
from lavbridge.posterior.moments import (
    block_sizes,
    covariate_covariance,
    observed_moments,
    over_sds,
    seen_together,
)
from lavbridge.posterior.nodes import is_present, ordinal_nodes
from lavbridge.posterior.tables import summarize


@dataclass(frozen=True)
class Deviances:
    """Distances from the saturated model. Under a true model, their mean is `n_moments`."""

    chisq: Floats  # (chain, draw), at every `step`-th draw
    step: int
    n_moments: int
    p_d: float
    baseline_chisq: float  # its posterior mean
    baseline_p_d: float
    n: float
    n_groups: int


@remembered
def deviances(posterior: Posterior) -> Deviances:
    """The model's, draw by draw, and the baseline's."""
    _require_one_posterior(posterior)
    posterior.family.require(Trait.NORMAL, "An index such as RMSEA or CFI", "Use ppp and SRMR.")
    data = posterior.spec.data
    if data.categories:
        return _ordinal_deviances(posterior)
    totals, full, null = joint_totals(posterior), saturated(posterior), baseline(posterior)
    found = Deviances(
        chisq=2 * (full.log_likelihood - totals.draws),
        step=totals.step,
        n_moments=full.n_parameters,
        p_d=_effective_parameters(posterior),
        baseline_chisq=2 * (full.log_likelihood - null.log_likelihood) + null.n_parameters,
        baseline_p_d=null.n_parameters,
        n=float(data.description.n.sum()),
        n_groups=data.n_groups,
    )
    spec, present = posterior.spec, is_present(posterior.spec)
    has_all_pairs = (seen_together(spec) == present[:, :, None] & present[:, None, :]).all()
    if data.description.incomplete.any() and spec.graph.n_levels == 1 and has_all_pairs:
        return _as_if_complete(posterior, found)
    return found


def _as_if_complete(posterior: Posterior, found: Deviances) -> Deviances:
    """What the data would have given without their holes, which hide misfit (Zhang and Savalei 2023).

    Each excess over `n_moments` is scaled by the ratio of the complete-data deviance, taken at the
    saturated moments, to the observed-data one.
    """
    spec, full, null = posterior.spec, saturated(posterior), baseline(posterior)
    among_z = np.pad(covariate_covariance(spec), ((0, 0), (1, 0), (1, 0)))
    among_z[:, 0, 0] = 1.0
    absent = np.eye(full.cov.shape[1]) * ~is_present(spec)[:, None]

    def complete(mean: Floats, cov: Floats) -> Floats:
        gap, cov = mean - full.mean, cov + absent
        in_means = np.sum(np.linalg.solve(cov, gap) * (gap @ among_z), axis=(-2, -1))
        return (_discrepancy(full.cov + absent, cov) + in_means) @ block_sizes(spec)

    chunks = batches(as_rows(posterior.values[:, :: found.step]), full.cov.size)
    own = np.concatenate([complete(*observed_moments(spec, chunk)) for chunk in chunks])
    null_ratio = (complete(null.mean, null.cov) + null.n_parameters) / found.baseline_chisq
    return replace(
        found,
        chisq=found.n_moments + (found.chisq - found.n_moments) * own.mean() / found.chisq.mean(),
        baseline_chisq=found.n_moments
        + (found.baseline_chisq - found.n_moments) * float(null_ratio),
    )


def _require_one_posterior(posterior: Posterior) -> None:
    posterior.require_posterior("fit_indices()")
    posterior.require_one_data_set(
        "fit_indices()", "the imputations' noise would count as misfit. Use ppp and residuals()"
    )


def _effective_parameters(posterior: Posterior) -> float:
    """DIC's count or, where a curved posterior makes that too low, WAIC's."""
    spec, p_dic, missed = (
        posterior.spec,
        joint_totals(posterior).p_dic,
        missed_parameters(posterior),
    )
    if missed <= p_dic / 4:
        # What exceeds the parameters is simulation error, which matters where df is small.
        return min(p_dic, len(spec.program.parameters))
    if spec.data.cases is None:
        return p_dic + missed
    p_waic, own = pointwise(posterior, every_k=False).variance.sum(), n_outcome_parameters(spec)
    return min(float(p_waic), own) + (len(spec.program.parameters) - own)


def _ordinal_deviances(posterior: Posterior) -> Deviances:
    """What the responses behind the items would have given, had they been seen (Savalei 2021).

    That is the normal-theory discrepancy of the polychoric correlations, with the part that their
    sampling error adds exchanged for the part that continuous data would have added, and with
    the misfit of the margins.
    """
    spec, sample = posterior.spec, polychoric(posterior)
    if spec.graph.covariates:
        raise ModelError(
            "Fit indices are not available for ordinal items with fixed covariates, because they would "
            'miss direct effects on the items. Use residuals(), fit_measures()["ppp"] or fixed_x=False.'
        )
    if not is_present(spec).all():
        raise ModelError(
            "Fit indices for ordinal items need the same variables in every group. "
            'Use residuals() or fit_measures()["ppp"].'
        )
    observed, n = over_sds(sample.cov), block_sizes(spec)
    if np.isnan(observed).any() or np.linalg.eigvalsh(observed).min() <= 1e-6:
        raise DataError(
            "Fit indices for ordinal items need polychoric correlations that are all defined and "
            'positive definite, and these are not. Use residuals() or fit_measures()["ppp"].'
        )
    totals, exogenous, p = joint_totals(posterior), exogenous_nodes(spec), observed.shape[1]
    values = as_rows(posterior.values[:, :: totals.step])
    chunks = batches(values, observed.size)
    gaps = [
        _discrepancy(observed, over_sds(observed_moments(spec, chunk)[1])) @ n for chunk in chunks
    ]
    center = over_sds(observed_moments(spec, posterior.center[None])[1][0])
    free = exogenous[:, :, None] & exogenous[:, None, :] | np.eye(p, dtype=bool)
    margins = int(np.isfinite(sample.bounds).sum() + 2 * len(n) * np.sum(~ordinal_nodes(spec)))
    n_moments = margins + len(n) * p * (p - 1) // 2
    null = _discrepancy(observed, observed * free) - _noise(sample.errors, observed * free)
    correction = n_moments - _noise(sample.errors, center) @ n + excess_in_margins(posterior)
    return Deviances(
        chisq=np.concatenate(gaps).reshape(totals.draws.shape) + correction,
        step=totals.step,
        n_moments=n_moments,
        p_d=_effective_parameters(posterior),
        baseline_chisq=float(null @ n) + n_moments,
        baseline_p_d=margins + int(np.tril(free, -1).sum()),
        n=float(n.sum()),
        n_groups=len(n),
    )


def _discrepancy(observed: Floats, implied: Floats) -> Floats:
    ratio = np.linalg.solve(implied, observed)
    return np.trace(ratio, axis1=-2, axis2=-1) - np.linalg.slogdet(ratio)[1] - observed.shape[-1]


def _noise(roots: list[Floats], implied: Floats) -> Floats:
    """Each group's expected discrepancy from the correlations' errors E alone: tr((inv(R) E)^2) / 2."""
    noise, (i, j) = np.zeros(len(implied)), np.triu_indices(implied.shape[1], 1)
    for g, precision in enumerate(np.linalg.inv(implied)):
        for rows in batches(roots[g], precision.size):
            errors = np.zeros((len(rows), *precision.shape))
            errors[:, i, j] = errors[:, j, i] = rows
            weighted = errors @ precision
            noise[g] += np.sum(weighted * weighted.mT) / 2
    return noise


@remembered
def index_draws(posterior: Posterior) -> dict[str, Floats]:
    """Each index as an array (chain, draw). RMSEA and TLI are NaN without degrees of freedom."""
    found = deviances(posterior)
    return _indices(posterior, found.chisq, posterior.values[:, :: found.step])


def degrees_of_freedom(posterior: Posterior, found: Deviances) -> float:
    """The moments less the effective parameters, or NaN if that leaves none."""
    df = found.n_moments - found.p_d
    # A just-identified model's p_D falls a little short of its parameters by chance or by its priors.
    exact = len(posterior.spec.program.parameters) >= found.n_moments and df < 1
    return np.nan if exact or df < 0.5 else df


def deviance_indices(posterior: Posterior, found: Deviances) -> dict[str, Floats]:
    """RMSEA, CFI and TLI for each deviance."""
    excess, null_excess = found.chisq - found.n_moments, found.baseline_chisq - found.n_moments
    df, null_df = degrees_of_freedom(posterior, found), found.n_moments - found.baseline_p_d
    misfit = np.maximum(excess, 0.0)
    return {
        "rmsea": np.sqrt(found.n_groups * misfit / (df * found.n)),
        "cfi": 1 - misfit / np.maximum(misfit, max(null_excess, 1e-300)),
        "tli": 1 - excess / df * null_df / (null_excess if null_excess > 0 else np.nan),
    }


def _indices(posterior: Posterior, chisq: Floats, values: Floats) -> dict[str, Floats]:
    indices = deviance_indices(posterior, replace(deviances(posterior), chisq=chisq))
    srmr = _srmr(posterior, as_rows(values)).reshape(*chisq.shape, -1)
    indices["srmr"] = srmr.sum(axis=-1)
    if posterior.spec.graph.n_levels == 2:
        indices |= {"srmr_within": srmr[..., 0], "srmr_between": srmr[..., 1]}
    return indices


def _srmr(posterior: Posterior, values: Floats) -> Floats:
    """An array (draw, level). As in lavaan, fixed covariates' moments count, as zeros."""
    spec, comparison = posterior.spec, Comparison(posterior)
    graph, has_means = spec.graph, spec.data.has_means and not spec.data.categories
    block = np.array([cell.block for cell in comparison.cells])
    counted = np.array(
        [cell.op == "~~" or (cell.op == "~1" and has_means) for cell in comparison.cells]
    )
    members = (block[:, None] == np.arange(graph.n_blocks)) & counted[:, None]
    q = graph.present[:, 1 : graph.n_z].sum(axis=1)
    size = members.sum(axis=0) + q * (q + 1) / 2 + q * has_means + ordinal_nodes(spec).sum()
    squares = np.concatenate(
        [(comparison.observed - part) ** 2 @ members for part in comparison.implied(values)]
    )
    by_group = np.sqrt(squares / np.maximum(size, 1)).reshape(len(values), -1, graph.n_levels)
    return np.average(by_group, axis=1, weights=spec.data.description.n)


def fit_indices(
    posterior: Posterior, prob: float = 0.95, interval: str = "eti", draws: bool = False
) -> pd.DataFrame:
    """A row of summaries for each index or, with `draws`, a column of draws."""
    if Trait.NORMAL not in posterior.family.traits:
        return _simulated_srmr(posterior, prob, interval, draws)
    indices, found = index_draws(posterior), deviances(posterior)
    values = as_rows(np.stack(list(indices.values()), axis=2))
    if draws:
        return pd.DataFrame(values, posterior.index(found.step), list(indices))
    # By the definition of p_D, the mean deviance is that at the means plus p_D.
    at_mean = _indices(posterior, found.chisq.mean(keepdims=True), posterior.center)
    first = {"at_mean": [index.item() for index in at_mean.values()]}
    return pd.DataFrame(first | summarize(values, prob, interval), list(indices))


def _simulated_srmr(posterior: Posterior, prob: float, interval: str, draws: bool) -> pd.DataFrame:
    """Of the correlations. The other indices need a saturated model, and only normal data have one."""
    _require_one_posterior(posterior)
    found = simulated_residuals(posterior)
    pairs = np.array([op == "~~" and lhs != rhs for lhs, op, rhs, _ in found.cells])
    if not pairs.any():
        raise ModelError("SRMR needs at least two variables. Use residuals().")
    group = np.array([cell[3] for cell in found.cells])
    members = (group[:, None] == np.unique(group[pairs])) & pairs[:, None]
    squares = np.vstack([found.residuals, found.residuals.mean(axis=0)]) ** 2
    n = posterior.spec.data.description.n[np.unique(group[pairs])]
    srmr = np.average(np.sqrt(squares @ members / members.sum(axis=0)), axis=1, weights=n)
    if draws:
        return pd.DataFrame({"srmr": srmr[:-1]}, posterior.index()[found.draws])
    return pd.DataFrame(
        {"at_mean": srmr[-1:]} | summarize(srmr[:-1, None], prob, interval), ["srmr"]
    )
