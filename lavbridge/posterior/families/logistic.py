"""Normal factors measured by items with a logistic link."""

from lavbridge.arrays import Floats, Ints
from lavbridge.density.links import with_residual_variances
from lavbridge.model.data import Cases
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.families.chained import Chained, Visitor
from lavbridge.posterior.people.logistic import LogisticChain, item_probabilities
from lavbridge.posterior.people.noise import Noise


class Logistic(Chained):
    """The graded response model has a y* behind each item, and the partial credit model none."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.traits = frozenset(
            {Trait.PATHS, Trait.NORMAL_FACTORS, *[Trait.LINK_SCALE] * (spec.link == "logit")}
        )

    @property
    def name(self) -> str:
        """As in a refusal."""
        return f'link="{self.spec.link}"'

    def as_variances(self, values: Floats) -> Floats:
        """An item's `~~` row is its squared scale."""
        return with_residual_variances(self.spec, values)

    def new_chain(self, cases: Cases, noise: Noise, latent: bool = True) -> Visitor:
        """The factors' posterior comes from the quadrature."""
        return LogisticChain(self.spec, cases, noise, latent)

    def sweeps(self, posterior: Posterior, cases: Cases | None = None) -> int:
        """There is no y* to mix."""
        return 0

    def item_probabilities(
        self, values: Floats, node: int, group: Ints, mean: Floats, variance: Floats
    ) -> Floats:
        """From the moments of the linear predictor."""
        return item_probabilities(self.spec, values, node, group, mean, variance)

    def codes(self, values: Floats, nodes: Floats, group: Ints) -> Floats:
        """Items without a y* are drawn as codes."""
        return super().codes(values, nodes, group) if Trait.LINK_SCALE in self.traits else nodes
