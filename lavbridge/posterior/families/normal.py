"""lavaan's model: normal factors and residuals, and probit items."""

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.density.links import marginal_probabilities
from lavbridge.model.data import Cases
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Integrator, Trait
from lavbridge.posterior.families.chained import Chained, Visitor
from lavbridge.posterior.measures.simulator import new_simulator
from lavbridge.posterior.people.chain import Chain
from lavbridge.posterior.people.layers import cuts_of
from lavbridge.posterior.people.mixing import sweeps_needed
from lavbridge.posterior.people.noise import Noise


class Normal(Chained):
    """Every result is defined for it."""

    traits = frozenset(Trait)

    @property
    def name(self) -> str:
        """As in a refusal."""
        return "this model"

    def integrator(self, values: Floats, rng: Generator) -> Integrator:
        """For items that are beyond quadrature."""
        return new_simulator(self.spec, values, rng)

    def new_chain(self, cases: Cases, noise: Noise, latent: bool = True) -> Visitor:
        """Given y*, everything is normal."""
        return Chain(self.spec, cases, noise, latent)

    def sweeps(self, posterior: Posterior, cases: Cases | None = None) -> int:
        """Only the y* of answered items need any."""
        items = self.spec.data.columns(tuple(self.spec.data.categories))
        if cases is not None and np.isnan(cases.values[:, items]).all():
            return 0
        return sweeps_needed(posterior)

    def item_probabilities(
        self, values: Floats, node: int, group: Ints, mean: Floats, variance: Floats
    ) -> Floats:
        """From the moments of y*."""
        n = len(self.spec.data.categories[self.spec.graph.nodes[node]])
        gaps = cuts_of(self.spec, values)[group, node, 1:n] - mean[:, None]
        return marginal_probabilities("probit", gaps, variance[:, None], 0.0)
