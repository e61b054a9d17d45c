"""Families whose samplers hold each row's factor scores or weights."""

from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.density.links import with_residual_variances
from lavbridge.model.data import Cases
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Integrator, Trait
from lavbridge.posterior.families.chained import Chained, Visitor
from lavbridge.posterior.measures.importance import new_importance
from lavbridge.posterior.people.held import SWEEPS, HeldChain, numbers_a_sweep
from lavbridge.posterior.people.logistic import item_probabilities
from lavbridge.posterior.people.noise import Noise


class Held(Chained):
    """Items may have any link. All but the partial credit model have a y*."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.traits = frozenset({Trait.PATHS, *[Trait.LINK_SCALE] * (spec.link != "gpcm")})

    def as_variances(self, values: Floats) -> Floats:
        """The `~~` rows of logistic items and of heavy-tailed factors are squared scales."""
        return with_residual_variances(self.spec, values)

    def integrator(self, values: Floats, rng: Generator) -> Integrator:
        """Importance sampling over each case's state."""
        return new_importance(self.spec, values, rng)

    def new_chain(self, cases: Cases, noise: Noise, latent: bool = True) -> Visitor:
        """The sampler's own steps for the states."""
        return HeldChain(self.spec, cases, noise)

    def sweeps(self, posterior: Posterior, cases: Cases | None = None) -> int:
        """A state says little about the parameters, so a few will do."""
        return SWEEPS

    def numbers_a_sweep(self) -> int:
        """The uniform numbers that a sweep takes."""
        return numbers_a_sweep(self.spec)

    def item_probabilities(
        self, values: Floats, node: int, group: Ints, mean: Floats, variance: Floats
    ) -> Floats:
        """From the moments of a probit item's y*, or of a logistic item's linear predictor."""
        return item_probabilities(self.spec, values, node, group, mean, variance)

    def codes(self, values: Floats, nodes: Floats, group: Ints) -> Floats:
        """Items without a y* are drawn as codes."""
        return super().codes(values, nodes, group) if Trait.LINK_SCALE in self.traits else nodes
