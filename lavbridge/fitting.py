"""Runs a back end on a model, or on each of its imputations, and warns of what the draws show."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lavbridge import capacity
from lavbridge.backends.sampler import FIRST_COSTLY_DRAWS, Sample
from lavbridge.backends.settings import Settings, checked_settings
from lavbridge.errors import ConvergenceWarning, IdentificationWarning, warn
from lavbridge.fit import Fit
from lavbridge.model.options import unknown_option
from lavbridge.model.spec import Spec
from lavbridge.posterior.convergence import cautions, identification_note, problems
from lavbridge.posterior.distortion import distortion
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.pooling import pool

SAMPLING_KEYWORDS = tuple(inspect.signature(checked_settings).parameters)


def take_sampling(keywords: dict[str, Any]) -> dict[str, Any]:
    """Remove the keywords of `Model.sample` from a call's others, and return them."""
    return {name: keywords.pop(name) for name in SAMPLING_KEYWORDS if name in keywords}


def settings_from(sampling: Mapping[str, Any], also_known: Iterable[str] = ()) -> Settings:
    """Settings from keywords that may be misspelt. `also_known` only helps to suggest a spelling."""
    for name in sampling:
        if name not in SAMPLING_KEYWORDS:
            raise unknown_option(name, [*SAMPLING_KEYWORDS, *also_known])
    return checked_settings(**sampling)


def fitted(
    specs: Sequence[Spec], settings: Settings, sample: Callable[[Spec, Settings], Sample]
) -> Fit:
    """One fit from `sample`'s draws for each spec."""
    n_chains = len(specs) * settings.chains
    capacity.most_draws(n_chains, len(specs[0].rows), settings.draws or FIRST_COSTLY_DRAWS)
    parts = [
        Posterior(spec, sample(spec, replace(settings, seed=seed)))
        for spec, seed in zip(specs, _seeds(settings.seed, len(specs)), strict=True)
    ]
    posterior = pool([_with_distortion(part) for part in parts], settings.seed)
    if note := identification_note(posterior):
        warn(note, IdentificationWarning)
    for caution in cautions(posterior):
        warn(caution)
    if doubts := problems(posterior):
        warn(" ".join(["The fit did not converge.", *doubts]), ConvergenceWarning)
    return Fit(posterior)


def _with_distortion(part: Posterior) -> Posterior:
    """The sample carries the caution, so that a saved fit keeps it."""
    found = (*part.sample.cautions, *distortion(part))
    return replace(part, sample=replace(part.sample, cautions=found))


def _seeds(seed: int, n: int) -> list[int]:
    """Seeds of 31 bits, which R's integers can hold."""
    return [seed] if n == 1 else (np.random.SeedSequence(seed).generate_state(n) >> 1).tolist()
