"""Whether a fit can be trusted, in words."""

from collections.abc import Callable

import numpy as np

from lavbridge.density.values import as_rows
from lavbridge.diagnostics import MAX_RHAT, MIN_ESS
from lavbridge.errors import listing
from lavbridge.posterior.draws import Posterior


def problems(posterior: Posterior) -> list[str]:
    """A sentence for each reason to doubt the draws; none if they converged."""
    return _of_each(posterior, _problems)


def cautions(posterior: Posterior) -> list[str]:
    """What the sampler and the model's family have against the fit, such as that a class is empty."""

    def of(part: Posterior) -> list[str]:
        return list(dict.fromkeys([*part.sample.cautions, *part.family.cautions(part)]))

    return _of_each(posterior, of)


def _of_each(posterior: Posterior, sentences: Callable[[Posterior], list[str]]) -> list[str]:
    """Imputations are judged apart. Only the first with something wrong is described."""
    found = {k: own for k, part in enumerate(posterior.parts, 1) if (own := sentences(part))}
    if not found or not posterior.imputed:
        return found.get(1, [])
    first, *others = found
    also = [f"See also imputation(s) {listing(others)} of {len(posterior.parts)}."] * bool(others)
    return [f"In imputation {first}: {sentence}" for sentence in found[first]] + also


def _problems(posterior: Posterior) -> list[str]:
    sample, rows = posterior.sample, posterior.spec.rows
    if sample.prior_only and not sample.n_warmup and not sample.statistics:
        return []
    rhat, ess = sample.diagnostics.rhat, np.minimum(*sample.diagnostics[1:])
    found = []
    if len(high := np.flatnonzero(rhat >= MAX_RHAT)):
        names = listing(rows[k].name for k in high[np.argsort(-rhat[high])])
        found.append(f"R-hat reaches {rhat[high].max():.3f}; it is {MAX_RHAT} or more for {names}.")
    if len(low := np.flatnonzero(ess <= MIN_ESS)):
        names = listing(rows[k].name for k in low[np.argsort(ess[low])])
        found.append(
            f"The effective sample size falls to {ess[low].min():.0f}; it is {MIN_ESS} or less for {names}."
        )
    if n_divergent := int(np.sum(sample.statistics.get("diverging", 0))):
        found.append(
            f"{n_divergent} transition(s) diverged, mostly at extreme values of {listing(_suspects(posterior))}."
        )
    return found


def _suspects(posterior: Posterior) -> list[str]:
    """The parameters whose ranks at the divergent draws are furthest from the middle."""
    draws = as_rows(posterior.sample.parameters)
    divergent = posterior.sample.statistics["diverging"].ravel() > 0
    ranks = draws.argsort(axis=0).argsort(axis=0)[divergent] / len(draws)
    worst = np.argsort(-((ranks - 0.5) ** 2).mean(axis=0))[:3]
    return [posterior.spec.rows[k].name for k in posterior.spec.program.parameters[worst]]


def identification_note(posterior: Posterior) -> str:
    """A sentence that names the parameters which only their priors identify, or nothing."""
    names = posterior.sample.unidentified
    return (
        f"The data alone do not identify {listing(names, most=20)}: their posterior rests on the priors."
        if names
        else ""
    )
