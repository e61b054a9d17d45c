"""Families whose samplers hold each row's factor scores or weights."""

from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.model.data import Cases
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Integrator, Trait
from lavbridge.posterior.families.chained import Chained, Visitor
from lavbridge.posterior.measures.importance import new_importance
from lavbridge.posterior.people.held import SWEEPS, HeldChain, numbers_a_sweep
from lavbridge.posterior.people.noise import Noise


class Held(Chained):
    """Items may have any link."""

    traits = frozenset({Trait.PATHS, Trait.LINK_SCALE})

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
