"""NUTS for heavy-tailed factors, and for logistic or binary items beyond the grid."""

from collections.abc import Sequence

from numpy.random import Generator

from lavbridge.backends.nuts import NutsSampler
from lavbridge.backends.sampler import Sampler
from lavbridge.backends.settings import Settings
from lavbridge.backends.workers import Progress
from lavbridge.density.held import States, checked_items, feature_of, held_mode
from lavbridge.density.target import new_target
from lavbridge.errors import ModelError
from lavbridge.model.spec import Spec


def held_sampler(
    spec: Spec, settings: Settings, progress: Progress, rngs: Sequence[Generator]
) -> Sampler:
    """Chains that move each row's scores and weights between their transitions."""
    model = checked_items(spec)
    if settings.backend == "gibbs":
        raise ModelError(f'backend="gibbs" cannot fit {feature_of(spec)}. Use "nuts" or "auto".')
    states = States(spec, model)
    mode = held_mode(spec, states, rngs[0])
    targets = [new_target(spec, states.likelihood) for _ in range(settings.chains)]
    sampler = NutsSampler(targets, mode, settings, progress, rngs, [states.steps] * settings.chains)
    sampler.draw_cost += 0.6 * states.likelihood.cost * len(states.steps.ranges)
    return sampler
