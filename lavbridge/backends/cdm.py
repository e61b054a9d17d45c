"""The samplers for cognitive diagnosis: NUTS with the profiles summed out, or between draws of them."""

from collections.abc import Sequence

from numpy.random import Generator

from lavbridge.backends.nuts import AugmentedNutsSampler, NutsSampler
from lavbridge.backends.sampler import Sampler
from lavbridge.backends.settings import Settings
from lavbridge.backends.workers import Progress
from lavbridge.density.cdm import drawn_profiles, profiles_likelihood
from lavbridge.density.completions import augmented_mode
from lavbridge.density.mode import find_mode
from lavbridge.density.target import new_target
from lavbridge.errors import ModelError
from lavbridge.model.spec import Spec

_SUMMED_PROFILES = 64


class DrawnProfilesSampler(AugmentedNutsSampler):
    """Draws the profiles, then takes a NUTS transition on their counts."""

    name = "gibbs"


def cdm_sampler(
    spec: Spec, settings: Settings, progress: Progress, rngs: Sequence[Generator]
) -> Sampler:
    """The sampler that the settings ask for. "auto" sums over the profiles where they are few."""
    if settings.backend == "stan":
        raise ModelError(
            'backend="stan" cannot fit a cognitive diagnosis model. Use "nuts", "gibbs" or "auto".'
        )
    likelihood = profiles_likelihood(spec)
    drawn, many = drawn_profiles(spec, likelihood), len(likelihood.walk.parent) > _SUMMED_PROFILES
    if settings.backend == "gibbs" or (settings.backend == "auto" and many):
        mode = augmented_mode(spec, drawn, rngs[0])
        return DrawnProfilesSampler(drawn, mode, settings, progress, rngs)
    targets = [new_target(spec, likelihood) for _ in range(settings.chains)]
    mode = find_mode(spec, likelihood, rngs[0])
    # An idle completion lets both routes share one compiled sampler.
    return NutsSampler(targets, mode, settings, progress, rngs, [drawn.unseen] * settings.chains)
