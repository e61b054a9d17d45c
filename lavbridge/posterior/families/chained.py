"""Families whose unseen values come from a chain that visits one parameter draw after another."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.model.data import Cases
from lavbridge.model.spec import Spec
from lavbridge.posterior.delta import on_reported_scale
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Family, Term, Trait
from lavbridge.posterior.nodes import item_probabilities, to_codes
from lavbridge.posterior.people.noise import Noise, keyed, stratified

# Averages use fewer parameter draws as N grows: the draws lie closer together, and each costs more.
_ROW_VISITS = 2_000_000
_FEWEST_DRAWS, _MOST_ITEM_DRAWS, _MOST_ORDINAL_DRAWS = 100, 1000, 2000
_CHEAP_UPDATES = 10_000  # of y* for one draw; beyond this, draws fall as the root of the cost


class Visitor(Protocol):
    """What `people.chain.Chain` is for the normal model."""

    def visit(self, values: Floats, sweeps: int) -> Iterator[Floats]:
        """Stop at each row of table values, after so many sweeps. Yields that row."""

    def draw(self) -> list[Floats]:
        """For each level, a joint draw of the nodes."""

    def moments(self) -> list[tuple[Floats, Floats]]:
        """For each level, the nodes' means and variances given the chain's state."""


class Chained(Family):
    """A path model in known groups."""

    @abstractmethod
    def new_chain(self, cases: Cases, noise: Noise, latent: bool = True) -> Visitor:
        """A chain over these cases. Without `latent` it may keep the observed nodes only."""

    @abstractmethod
    def sweeps(self, posterior: Posterior, cases: Cases | None = None) -> int:
        """How many sweeps forget the previous draw: for any rows or, if given, for these."""

    def numbers_a_sweep(self) -> int:
        """How many uniform numbers a row takes in one sweep, which stratifying them must know."""
        return len(self.spec.graph.nodes)

    def reported(self, values: Floats) -> Floats:
        """Items are sampled on the theta scale."""
        return on_reported_scale(self.spec, values) if self.spec.data.categories else values

    def facts(self, posterior: Posterior) -> dict[str, str]:
        """The items' link and scale."""
        if not self.spec.data.categories:
            return {}
        delta = self.spec.layout.options.parameterization == "delta"
        scale = "delta (priors are on the theta scale)" if delta else "theta"
        return {"Link": self.spec.link, "Parameterization": scale}

    def draws(
        self,
        posterior: Posterior | None,
        values: Floats,
        cases: Cases,
        noise: Noise,
        scale: str,
        latent: bool,
    ) -> Iterator[list[Floats]]:
        """The chain's draws."""
        chain = self.new_chain(cases, noise, latent)
        # Items without a y* are drawn as codes.
        cut = scale == "response" and self.spec.data.categories and Trait.LINK_SCALE in self.traits
        sweeps = 0 if posterior is None else self.sweeps(posterior, cases)
        for draw in chain.visit(values, sweeps):
            levels = chain.draw()
            if cut:
                levels[0] = to_codes(self.spec, draw, levels[0], cases.group)
            yield levels

    def terms(self, posterior: Posterior, cases: Cases, level: int) -> Iterator[Term]:
        """The chain's moments."""
        rng, sweeps = posterior.generator("moments"), self.sweeps(posterior)
        n_draws = draws_to_average(posterior, sweeps)
        noise = (
            stratified(rng, n_draws, sweeps * self.numbers_a_sweep())
            if cases.cluster is None
            else keyed(rng, cases)
        )
        chain, weight = self.weighted_chain(cases, noise)
        for draw in chain.visit(posterior.reported_draws(posterior.spaced(n_draws)), sweeps):
            mean, variance = chain.moments()[level]
            chances = partial(_chances, self.spec, draw, cases.group, mean, variance)
            yield Term(mean, variance, chances, weight())

    def weighted_chain(self, cases: Cases, noise: Noise) -> tuple[Visitor, Callable[[], Floats]]:
        """The chain for averages, and what gives the importance weights of its current state."""
        return self.new_chain(cases, noise), lambda: np.ones((1, 1))


def _chances(
    spec: Spec, values: Floats, group: Ints, mean: Floats, variance: Floats, node: int, rows: Ints
) -> Floats:
    return item_probabilities(
        spec, values, node, group[rows], mean[rows, node], variance[rows, node]
    )


def draws_to_average(posterior: Posterior, sweeps: int = 0) -> int:
    """This depends on the fit alone, so that a row's result does not depend on its company."""
    alone = max(_draws_alone(posterior, sweeps), posterior.family.fewest_draws if sweeps else 0)
    return min(alone, max(_FEWEST_DRAWS // 4, int(posterior.share * alone)))


def _draws_alone(posterior: Posterior, sweeps: int) -> int:
    data, available = posterior.spec.data, posterior.n_draws
    n = int(data.description.n.sum())
    if not sweeps:
        most = _MOST_ITEM_DRAWS if data.categories else available
        return min(available, most, max(_FEWEST_DRAWS, _ROW_VISITS // n))
    if len(data.categories) == len(data.names) and data.description.n_clusters is None:
        answers = math.prod(map(len, data.categories.values()))
        n = min(n, answers * data.description.n_patterns * data.n_groups)
    updates = n * sweeps * max(1, len(data.categories))
    affordable = int(_MOST_ORDINAL_DRAWS * math.sqrt(_CHEAP_UPDATES / updates))
    # Clusters cannot share stratified numbers, so they need more draws.
    fewest = _FEWEST_DRAWS * posterior.spec.graph.n_levels**2
    return min(_MOST_ORDINAL_DRAWS, max(fewest, affordable))
