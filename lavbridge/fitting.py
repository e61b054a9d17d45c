"""Runs a back end on a model, or on each of its imputations, and warns of what the draws show."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lavbridge import capacity
from lavbridge.backends.sampler import FIRST_COSTLY_DRAWS, Sample
from lavbridge.backends.settings import Settings
from lavbridge.errors import ConvergenceWarning, IdentificationWarning, warn
from lavbridge.fit import Fit
from lavbridge.model.spec import Spec
from lavbridge.posterior.convergence import cautions, identification_note, problems
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.pooling import pool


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
    posterior = pool(parts, settings.seed)
    if note := identification_note(posterior):
        warn(note, IdentificationWarning)
    for caution in cautions(posterior):
        warn(caution)
    if doubts := problems(posterior):
        warn(" ".join(["The fit did not converge.", *doubts]), ConvergenceWarning)
    return Fit(posterior)


def _seeds(seed: int, n: int) -> list[int]:
    """Seeds of 31 bits, which R's integers can hold."""
    return [seed] if n == 1 else (np.random.SeedSequence(seed).generate_state(n) >> 1).tolist()
