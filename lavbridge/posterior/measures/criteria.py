"""The Series of fit measures."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from lavbridge.errors import LavbridgeError, ModelError, suggestion, warn
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.measures import loo
from lavbridge.posterior.measures.covariates import n_outcome_parameters
from lavbridge.posterior.measures.likelihood import missed_parameters, simulation_error, totals
from lavbridge.posterior.measures.margloglik import margloglik
from lavbridge.posterior.measures.ppp import ppp

NAMES = tuple(
    "npar logl ppp bic dic p_dic waic p_waic se_waic looic p_loo se_loo margloglik".split()
)

_POOR_MEANS = "The posterior is so curved that its means fit the data poorly. Use looic or waic."


def fit_measures(posterior: Posterior, names: str | Iterable[str] | None = None) -> pd.Series:
    """The named measures, or all. One that this fit cannot have is NaN, with a reason in `attrs`."""
    posterior.require_posterior("fit_measures()")
    wanted = list(NAMES if names is None else [names] if isinstance(names, str) else names)
    for name in wanted:
        if name not in NAMES:
            raise ModelError(f"There is no fit measure {name!r}.{suggestion(name, NAMES)}")
    errors, (found, notes) = {}, _compute(posterior, wanted)
    if set(found) - {"npar", "ppp"}:
        loo.warn_of_simulation_error(posterior)
        errors["logl"] = simulation_error(posterior)
    if {"looic", "p_loo", "se_loo"} & set(wanted) & set(found):
        loo.warn_of_high_k(posterior, loo.pointwise(posterior))
    if "p_dic" in found and _means_fit_poorly(posterior, found["p_dic"]):
        for name in ("logl", "bic", "dic", "p_dic"):
            del found[name]
            notes |= {name: _POOR_MEANS} if name in wanted else {}
    if "margloglik" in found:
        errors["margloglik"] = float(checked_margloglik(posterior)["error"])
    result = pd.Series(found, dtype=float).reindex(wanted)
    result.attrs = {"notes": notes, "errors": errors}
    return result


def _compute(posterior: Posterior, wanted: list[str]) -> tuple[dict[str, float], dict[str, str]]:
    """The measures that can be had, and the reason for each that cannot."""
    found = {"npar": float(n_outcome_parameters(posterior.spec))}
    notes: dict[str, str] = {}
    for names, source in _SOURCES.items():
        if asked := [name for name in names if name in wanted]:
            try:
                found |= zip(names, source(posterior), strict=True)
            except LavbridgeError as error:
                notes |= dict.fromkeys(asked, str(error))
    return found, notes


def _means_fit_poorly(posterior: Posterior, p_dic: float) -> bool:
    missed = np.mean([missed_parameters(part) for part in posterior.parts])
    return bool(p_dic < 0 or missed > max(p_dic / 2, 5.0))


def checked_margloglik(posterior: Posterior, subject: str = "margloglik") -> pd.Series:
    """The estimate and its standard error, with a warning if that is too large for a Bayes factor."""
    value, error = margloglik(posterior)
    if not error <= 0.5:
        warn(f"{subject} has a standard error of {error:.1f} or more. Refit with more draws.")
    return pd.Series({"estimate": value, "error": error})


def _deviances(posterior: Posterior) -> tuple[float, ...]:
    """With imputations, the mean of theirs."""
    each = [totals(part) for part in posterior.parts]
    logl, p_dic = np.mean([(own.at_mean, own.p_dic) for own in each], axis=0)
    penalty = n_outcome_parameters(posterior.spec) * np.log(posterior.spec.data.description.n.sum())
    return logl, penalty - 2 * logl, 2 * (p_dic - logl), p_dic


def _waic(posterior: Posterior) -> tuple[float, ...]:
    found = loo.pointwise(posterior, every_k=False)
    waic = -2 * (found.lppd - found.variance)
    return float(waic.sum()), float(found.variance.sum()), loo.standard_error(waic)


def _looic(posterior: Posterior) -> tuple[float, ...]:
    found = loo.pointwise(posterior)
    looic = -2 * found.elpd
    return float(looic.sum()), found.p_loo, loo.standard_error(looic)


_SOURCES: dict[tuple[str, ...], Callable[[Posterior], tuple[float, ...]]] = {
    ("logl", "bic", "dic", "p_dic"): _deviances,
    ("ppp",): lambda posterior: (ppp(posterior),),
    ("waic", "p_waic", "se_waic"): _waic,
    ("looic", "p_loo", "se_loo"): _looic,
    ("margloglik",): lambda posterior: margloglik(posterior)[:1],
}
