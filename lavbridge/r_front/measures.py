"""Fit measures, comparisons and predictive p-values."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

import lavbridge as lb
from lavbridge.arrays import Floats
from lavbridge.posterior.measures import comparison, loo
from lavbridge.posterior.measures.blavaan_indices import blavaan_indices, chosen_deviances


def shares_above(observed: Floats, replicated: Floats) -> Floats:
    """Each column's posterior predictive p-value, over the draws in which both are defined."""
    defined = ~(np.isnan(observed) | np.isnan(replicated))
    if not defined.all():
        warnings.warn(
            "discFUN gave NA for some draws. The p-values leave those draws out.",
            lb.LavbridgeWarning,
            stacklevel=1,
        )
    with np.errstate(invalid="ignore"):
        return (replicated > observed).sum(axis=0) / defined.sum(axis=0)


def fit_measures(fit: lb.Fit, names: list[str] | None) -> dict[str, Any]:
    """The measures, and why any are missing."""
    found = fit.fit_measures(names)
    notes = [f"{name}: {reason}" for name, reason in found.attrs.get("notes", {}).items()]
    return {"values": {name: float(value) for name, value in found.items()}, "notes": notes}


def pointwise_loo(fit: lb.Fit, draws: int | None) -> dict[str, Any]:
    """What `Fit.loo` is made from, with its warnings."""
    found = loo.pointwise(fit._posterior, draws)
    loo.warn_of_simulation_error(fit._posterior)
    loo.warn_of_high_k(fit._posterior, found)
    return found._asdict()


def pointwise_waic(fit: lb.Fit, draws: int | None) -> dict[str, Any]:
    """The same without Pareto k, which takes most of the time."""
    found = loo.pointwise(fit._posterior, draws, every_k=False)
    loo.warn_of_simulation_error(fit._posterior)
    return {"lppd": found.lppd, "variance": found.variance, "n_draws": found.n_draws}


def log_likelihood(fit: lb.Fit) -> Floats:
    """Shaped (draw, case), for the package loo to smooth by itself."""
    fit._posterior.require_one_data_set("An argument of loo::loo", "each has its own weights")
    return fit.log_likelihood().to_numpy()


def compare(fit: lb.Fit, other: lb.Fit, bayes_factors: bool | None = None) -> dict[str, Any]:
    """Both log marginal likelihoods if they are wanted, and the other's cases in the first one's order."""
    orders = comparison.check_comparable({"object1": fit._posterior, "object2": other._posterior})
    wanted = comparison.wants_bayes_factors([fit._posterior, other._posterior], bayes_factors)
    marginal = [fit_measures(one, ["margloglik"]) for one in (fit, other) if wanted]
    return {"marginal": marginal, "order": orders["object2"]}


def fit_indices(fit: lb.Fit, criterion: str, thin: int, baseline: lb.Fit | None) -> dict[str, Any]:
    """The draws of each index and of the rescaled deviance, one chain after another."""
    null = None if baseline is None else baseline._posterior
    found = chosen_deviances(fit._posterior, criterion, null)
    found = replace(found, chisq=found.chisq[:, :: max(1, thin // found.step)])
    indices = blavaan_indices(fit._posterior, found)
    return {
        "indices": {name: draws.ravel() for name, draws in indices.items()},
        "chisq": (found.chisq - found.p_d).ravel(),
        "df": float(found.n_moments - found.p_d),
        "pD": float(found.p_d),
    }
