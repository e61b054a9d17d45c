"""The fit indices under blavaan's names, with its choice of pD and of a baseline."""

from dataclasses import replace

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.errors import DataError
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.measures.comparison import check_comparable
from lavbridge.posterior.measures.criteria import fit_measures
from lavbridge.posterior.measures.indices import (
    Deviances,
    degrees_of_freedom,
    deviance_indices,
    deviances,
)


def chosen_deviances(posterior: Posterior, criterion: str, baseline: Posterior | None) -> Deviances:
    """With pD from "loo", "waic" or "dic", and with another fit as the baseline if one is given."""
    found = deviances(posterior)
    if criterion != "dic":
        found = replace(found, p_d=_effective_parameters(posterior, criterion))
    if baseline is None:
        return found
    check_comparable({"object": posterior, "baseline.model": baseline})
    null = chosen_deviances(baseline, criterion, None)
    return replace(found, baseline_chisq=float(null.chisq.mean()), baseline_p_d=null.p_d)


def _effective_parameters(posterior: Posterior, criterion: str) -> float:
    measures = fit_measures(posterior, [f"p_{criterion}"])
    for reason in measures.attrs["notes"].values():
        raise DataError(f'pD = "{criterion}" is not available: {reason} Use pD = "dic".')
    return float(measures.iloc[0])


def blavaan_indices(posterior: Posterior, found: Deviances) -> dict[str, Floats]:
    """Each as an array (chain, draw), after Garnier-Villarreal and Jorgensen (2020)."""
    shared, df = deviance_indices(posterior, found), degrees_of_freedom(posterior, found)
    misfit = np.maximum(found.chisq - found.n_moments, 0.0) / found.n
    p = len(posterior.spec.data.names)
    gamma = p / (p + 2 * misfit)
    return {
        "BRMSEA": shared["rmsea"],
        "BGammaHat": gamma,
        "adjBGammaHat": 1 - found.n_moments / df * (1 - gamma),
        "BMc": np.exp(-misfit / 2),
        "BCFI": shared["cfi"],
        "BTLI": shared["tli"],
        "BNFI": 1 - (found.chisq - found.p_d) / (found.baseline_chisq - found.baseline_p_d),
    }
