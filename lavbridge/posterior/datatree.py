"""Results for ArviZ."""

from typing import Any

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.backends.choose import sample_prior
from lavbridge.backends.settings import checked_settings, whole_number
from lavbridge.backends.workers import single_threaded_blas
from lavbridge.density.patterns import cases_of
from lavbridge.density.values import as_rows
from lavbridge.posterior.cases import case_dimension, row_dimension
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.measures.likelihood import casewise_draws
from lavbridge.posterior.measures.sensitivity import stated_log_prior
from lavbridge.posterior.nodes import outcomes
from lavbridge.posterior.people.unseen import replicates
from lavbridge.switches import switch

_STATISTIC_TYPES = {"diverging": bool, "tree_depth": int, "n_steps": int}


def to_arviz(
    posterior: Posterior,
    log_likelihood: bool = False,
    prior: bool = False,
    predictive: bool = False,
    observed: bool = False,
    draws: int | None = None,
) -> Any:
    """A DataTree with a variable for each free row and each `:=`, and the sampler's statistics.

    Without keywords it needs none of the data.
    """
    import xarray as xr

    spec, sample = posterior.spec, posterior.sample
    log_likelihood, prior = switch("log_likelihood", log_likelihood), switch("prior", prior)
    predictive, observed = switch("predictive", predictive), switch("observed", observed)
    if log_likelihood or predictive or observed:
        what = "to_arviz() with log_likelihood, predictive or observed"
        posterior.require_one_data_set(what, "ArviZ would take the imputations for one data set")
    step = 1 if draws is None else posterior.step_for(whole_number("draws", draws, 1))
    groups = _drawn_groups(posterior, step, predictive)
    if log_likelihood:
        posterior.require_posterior("The log-likelihood")
        groups["log_likelihood"] = _dataset(
            {"y": casewise_draws(posterior, step)}, step, case_dimension(spec)
        )
        groups["log_prior"] = _dataset({"all": stated_log_prior(posterior)[:, ::step]}, step)
    if prior and not sample.prior_only:
        chains, n = posterior.values[:, ::step].shape[:2]
        settings = checked_settings(chains=chains, draws=n, seed=sample.seed, progress=False)
        groups |= _drawn_groups(Posterior(spec, sample_prior(spec, settings)), 1, predictive)
    if observed or predictive:
        (row, labels), values = row_dimension(spec), cases_of(spec).values
        covariates = tuple(name for name in spec.data.names if name not in outcomes(spec))
        for group, names in (("observed_data", outcomes(spec)), ("constant_data", covariates)):
            if names:
                columns = zip(names, values.T[spec.data.columns(names)], strict=True)
                groups[group] = xr.Dataset({name: (row, x) for name, x in columns}, {row: labels})
    return xr.DataTree.from_dict(groups)


def _drawn_groups(posterior: Posterior, step: int, predictive: bool) -> dict[str, Any]:
    spec, sample, values = posterior.spec, posterior.sample, posterior.reported()[:, ::step]
    name = "prior" if sample.prior_only else "posterior"
    groups = {
        name: _dataset({spec.rows[k].name: values[..., k].copy() for k in spec.reported}, step)
    }
    groups[name].attrs |= {"inference_library": "lavbridge", "sampler": sample.backend}
    if sample.statistics:
        statistics: dict[str, Any] = {
            key: x[:, ::step].astype(_STATISTIC_TYPES.get(key, float))
            for key, x in sample.statistics.items()
        }
        groups["sample_stats_prior" if sample.prior_only else "sample_stats"] = _dataset(
            statistics, step
        )
    if predictive:
        groups[f"{name}_predictive"] = _dataset(
            _replicated(posterior, step), step, row_dimension(spec)
        )
    return groups


@single_threaded_blas()
def _replicated(posterior: Posterior, step: int) -> dict[str, Floats]:
    """Each outcome (chain, draw, row), with the data's holes, and ordinal items as codes."""
    spec = posterior.spec
    values = posterior.reported()[:, ::step]
    holes = np.isnan(cases_of(spec).values[:, spec.data.columns(spec.graph.observed)])
    drawn = np.empty((holes.shape[1], values[..., 0].size, len(holes)))
    sets = replicates(posterior, as_rows(values), posterior.generator("to_arviz"), "response")
    for s, y in enumerate(sets):
        drawn[:, s] = np.where(holes, np.nan, y).T
    return {
        name: drawn[spec.graph.observed.index(name)].reshape(*values.shape[:2], -1)
        for name in outcomes(spec)
    }


def _dataset(variables: dict[str, Any], step: int, last: tuple[str, Any] | None = None) -> Any:
    """From arrays (chain, draw) or (chain, draw, `last`). Draws keep their numbers in the fit."""
    from arviz_base import dict_to_dataset

    n = next(iter(variables.values())).shape[1]
    # A := may be called "draw" or "chain", and would be taken for that coordinate.
    variables = {name + "_" * (name in ("chain", "draw")): x for name, x in variables.items()}
    return dict_to_dataset(
        variables,
        sample_dims=["chain", "draw"],
        coords={"draw": step * np.arange(n)} | dict([last] if last else []),
        dims={name: [last[0]] for name in variables} if last else None,
        check_conventions=False,
    )
