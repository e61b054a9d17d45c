"""Fit measures, comparisons and predictive p-values."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

import lavbridge as lb
from lavbridge.arrays import Floats
from lavbridge.posterior.measures import comparison
from lavbridge.posterior.measures.blavaan_indices import blavaan_indices, chosen_deviances

_CASES_AT_ONCE = 256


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


def log_likelihood(fit: lb.Fit) -> Floats:
    """Shaped (draw, case), one chain after another."""
    return fit.log_likelihood().to_numpy()


def relative_efficiency(log_likelihood: Floats) -> Floats:
    """loo's `r_eff` for values shaped (iteration, chain, case). loo itself takes a case at a time."""
    from arviz_stats.base import array_stats

    found = []
    for start in range(0, log_likelihood.shape[2], _CASES_AT_ONCE):
        part = log_likelihood[..., start : start + _CASES_AT_ONCE].T
        # A cluster's likelihood can underflow, and scaling a case changes nothing here.
        scaled = np.exp(part - part.max(axis=(1, 2), keepdims=True))
        found.append(array_stats.ess(scaled, method="mean", relative=True))
    return np.nan_to_num(np.concatenate(found), nan=1.0)


def compare(fit: lb.Fit, other: lb.Fit) -> dict[str, Any]:
    """Both log marginal likelihoods, and the other's cases in the first one's order."""
    orders = comparison.check_comparable({"object1": fit._posterior, "object2": other._posterior})
    marginal = [fit_measures(one, ["margloglik"]) for one in (fit, other)]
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
