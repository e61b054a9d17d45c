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
from lavbridge.density.target import gradient_cost, new_target
from lavbridge.model.cdm.coordinates import for_sampling
from lavbridge.model.spec import Spec

# An effective draw takes about 20 gradients of the sum. It takes about 20 sweeps if the attributes
# are well measured, but hundreds if not, so a cheap sum is always preferred.
_GRADIENT_IN_SWEEPS, _CHEAP_MICROSECONDS = 1.5, 600.0


class DrawnProfilesSampler(AugmentedNutsSampler):
    """Draws the profiles, then takes a NUTS transition on their counts."""

    name = "gibbs"


def cdm_sampler(
    spec: Spec, settings: Settings, progress: Progress, rngs: Sequence[Generator]
) -> Sampler:
    """The sampler that the settings ask for. "auto" sums over the profiles where that is cheap."""
    spec, likelihood = for_sampling(spec), profiles_likelihood(spec)
    drawn = drawn_profiles(spec, likelihood)
    sweep = drawn.cost + 10 * gradient_cost(drawn.target)
    dear = likelihood.cost > max(_CHEAP_MICROSECONDS, _GRADIENT_IN_SWEEPS * sweep)
    if settings.backend == "gibbs" or (settings.backend == "auto" and dear):
        mode = augmented_mode(spec, drawn, rngs[0])
        return DrawnProfilesSampler(drawn, mode, settings, progress, rngs)
    targets = [new_target(spec, likelihood) for _ in range(settings.chains)]
    mode = find_mode(spec, likelihood, rngs[0])
    # An idle completion lets both routes share one compiled sampler.
    return NutsSampler(targets, mode, settings, progress, rngs, [drawn.unseen] * settings.chains)
