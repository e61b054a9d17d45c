"""Results for ArviZ."""

from typing import Any

import numpy as np

from lavbridge.arrays import Bools, Floats
from lavbridge.backends.choose import sample_prior
from lavbridge.backends.settings import checked_settings, whole_number
from lavbridge.backends.workers import single_threaded_blas
from lavbridge.density.patterns import cases_of
from lavbridge.model.spec import Spec
from lavbridge.posterior.cases import case_dimension, row_dimension
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.measures.likelihood import casewise_draws
from lavbridge.posterior.measures.sensitivity import stated_log_prior
from lavbridge.posterior.nodes import modelled, outcomes
from lavbridge.posterior.people.simulate import compared_sets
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
        groups |= _data_groups(posterior, predictive)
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
    """Each outcome (chain, draw, row), as `ppmc` replicates it, with ordinal items as codes."""
    spec, names = posterior.spec, outcomes(posterior.spec)
    draws = np.arange(posterior.n_draws).reshape(len(posterior.values), -1)[:, ::step]
    drawn = np.empty((len(names), draws.size, len(cases_of(spec).values)))
    for s, (_, replicated) in enumerate(compared_sets(posterior, draws.ravel())):
        drawn[:, s] = replicated.T[spec.data.columns(names)]
    drawn.swapaxes(1, 2)[_outside_model(spec)] = np.nan
    return {name: x.reshape(*draws.shape, -1) for name, x in zip(names, drawn, strict=True)}


@single_threaded_blas()
def _data_groups(posterior: Posterior, predictive: bool) -> dict[str, Any]:
    """Those who stayed in a study are no random sample, so replicates go with the completed data."""
    import xarray as xr

    spec, data = posterior.spec, cases_of(posterior.spec).values
    completed = next(compared_sets(posterior, posterior.spaced(1)))[0] if predictive else None
    covariates = tuple(name for name in spec.data.names if name not in outcomes(spec))
    names, (row, labels) = outcomes(spec), row_dimension(spec)

    def dataset(names: tuple[str, ...], columns: Any) -> Any:
        return xr.Dataset({n: (row, x) for n, x in zip(names, columns, strict=True)}, {row: labels})

    seen = data.T[spec.data.columns(names)]
    shown = seen if completed is None else completed.T[spec.data.columns(names)]
    if predictive:
        shown = np.where(_outside_model(spec), np.nan, shown)
    groups = {"observed_data": dataset(names, shown)}
    if covariates:
        groups["constant_data"] = dataset(covariates, data.T[spec.data.columns(covariates)])
    if completed is not None:
        groups["imputed_cells"] = dataset(names, np.isnan(seen) & ~np.isnan(shown))
    return groups


def _outside_model(spec: Spec) -> Bools:
    """The cells (outcome, row) whose group's model lacks the variable, and so cannot replicate it."""
    nodes = [spec.graph.observed.index(name) for name in outcomes(spec)]
    return ~modelled(spec, cases_of(spec).group).T[nodes]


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
