"""lavaan's model: normal factors and residuals, and probit items."""

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.model.data import Cases
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Integrator, Trait
from lavbridge.posterior.families.chained import Chained, Visitor
from lavbridge.posterior.measures.simulator import new_simulator
from lavbridge.posterior.people.chain import Chain
from lavbridge.posterior.people.mixing import sweeps_needed
from lavbridge.posterior.people.noise import Noise


class Normal(Chained):
    """Every result is defined for it."""

    name = "this model"
    traits = frozenset(Trait)

    def integrator(self, values: Floats, rng: Generator) -> Integrator:
        """For items that are beyond quadrature."""
        return new_simulator(self.spec, values, rng)

    def new_chain(self, cases: Cases, noise: Noise, latent: bool = True) -> Visitor:
        """Given y*, everything is normal."""
        return Chain(self.spec, cases, noise, latent)

    def sweeps(self, posterior: Posterior, cases: Cases | None = None) -> int:
        """Only the y* of answered items need any."""
        items = self.spec.data.columns(tuple(self.spec.data.categories))
        if not len(items) or (cases is not None and np.isnan(cases.values[:, items]).all()):
            return 0
        return sweeps_needed(posterior)
