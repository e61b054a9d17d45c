"""The Series of fit measures."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from lavbridge.errors import LavbridgeError, ModelError, suggestion, warn
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.measures import loo
from lavbridge.posterior.measures.effort import require_posterior
from lavbridge.posterior.measures.likelihood import likelihood_of, totals
from lavbridge.posterior.measures.margloglik import margloglik
from lavbridge.posterior.measures.ppp import ppp

NAMES = tuple(
    "npar logl ppp bic dic p_dic waic p_waic se_waic looic p_loo se_loo margloglik".split()
)


def fit_measures(posterior: Posterior, names: str | Iterable[str] | None = None) -> pd.Series:
    """The named measures, or all. One that this fit cannot have is NaN, with a reason in `attrs`."""
    require_posterior(posterior, "fit_measures()")
    wanted = list(NAMES if names is None else [names] if isinstance(names, str) else names)
    for name in wanted:
        if name not in NAMES:
            raise ModelError(f"There is no fit measure {name!r}.{suggestion(name, NAMES)}")
    found: dict[str, float] = {"npar": _n_parameters(posterior)}
    notes: dict[str, str] = {}
    errors: dict[str, float] = {}
    if set(wanted) - {"npar", "ppp"}:
        loo.warn_of_simulation_error(posterior)
        errors["logl"] = likelihood_of(posterior).error
    for together, compute in _SOURCES.items():
        if asked := [name for name in together if name in wanted]:
            try:
                found |= zip(together, compute(posterior), strict=True)
            except LavbridgeError as error:
                notes |= dict.fromkeys(asked, str(error))
    if "looic" in found and {"looic", "p_loo", "se_loo"} & set(wanted):
        loo.warn_of_high_k(posterior, loo.pointwise(posterior))
    if "margloglik" in found:
        errors["margloglik"] = checked_margloglik(posterior)["error"]
    result = pd.Series(found, dtype=float).reindex(wanted)
    result.attrs = {"notes": notes, "errors": errors}
    return result


def checked_margloglik(posterior: Posterior, subject: str = "margloglik") -> pd.Series:
    """The estimate and its standard error, with a warning if that is too large for a Bayes factor."""
    value, error = margloglik(posterior)
    if not error <= 0.5:
        warn(f"{subject} has a standard error of {error:.1f} or more. Refit with more draws.")
    return pd.Series({"estimate": value, "error": error})


def _n_parameters(posterior: Posterior) -> int:
    spec = posterior.spec
    return sum(not spec.rows[k].modelled_covariate for k in spec.program.parameters)


def _deviances(posterior: Posterior) -> tuple[float, ...]:
    found, n = totals(posterior), posterior.spec.data.description.n.sum()
    deviance = -2 * found.at_mean
    return (
        found.at_mean,
        deviance + _n_parameters(posterior) * np.log(n),
        deviance + 2 * found.p_dic,
        found.p_dic,
    )


def _cross_validation(posterior: Posterior) -> tuple[float, ...]:
    found = loo.pointwise(posterior)
    waic, looic = -2 * (found.lppd - found.variance), -2 * found.elpd
    return (
        *(waic.sum(), found.variance.sum(), loo.standard_error(waic)),
        *(looic.sum(), np.sum(found.lppd - found.elpd), loo.standard_error(looic)),
    )


_SOURCES: dict[tuple[str, ...], Callable[[Posterior], tuple[float, ...]]] = {
    ("logl", "bic", "dic", "p_dic"): _deviances,
    ("ppp",): lambda posterior: (ppp(posterior),),
    ("waic", "p_waic", "se_waic", "looic", "p_loo", "se_loo"): _cross_validation,
    ("margloglik",): lambda posterior: margloglik(posterior)[:1],
}
