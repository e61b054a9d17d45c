"""Factors whose residuals have Student's t distribution."""

from collections.abc import Callable

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.model.data import Cases
from lavbridge.model.table import Role
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.chained import Visitor
from lavbridge.posterior.families.held import Held
from lavbridge.posterior.people.held import HeldChain
from lavbridge.posterior.people.noise import Noise


class Student(Held):
    """Each named factor's normal residual is divided by the root of a gamma weight of its own."""

    name = "heavy-tailed factors (latent_dist=)"
    fewest_draws = 1000

    def weighted_chain(self, cases: Cases, noise: Noise) -> tuple[Visitor, Callable[[], Floats]]:
        """Rare small weights hold much of a score's variance, so the chain has heavier tails still."""
        df = np.array(list(self.spec.latent_df.values()))
        fewer = np.maximum(df - 2, df / 2)
        chain = HeldChain(self.spec, cases, noise, fewer)

        def gamma_ratio() -> Floats:
            return np.exp((np.log(chain.weights) + 1 - chain.weights) @ (df - fewer)[:, None] / 2)

        return chain, gamma_ratio

    def reported(self, values: Floats) -> Floats:
        """A `~*~` row is 1 over the SD of y*, which needs the factors' variances."""
        scales = [row.role is Role.SCALE for row in self.spec.rows]
        if any(scales) and min(self.spec.latent_df.values()) <= 2:
            return np.where(scales, np.nan, values)
        return super().reported(values)

    def as_variances(self, values: Floats) -> Floats:
        """A variance is df / (df - 2) times the squared scale."""
        for name, df in self.spec.latent_df.items():
            if df <= 2:
                raise self.refusal(
                    "A result in standard deviations",
                    f"{name} has {df:g} degrees of freedom, and so no variance",
                    "Use standardized=False, or more than 2 degrees of freedom.",
                )
        return super().as_variances(values)

    def facts(self, posterior: Posterior) -> dict[str, str]:
        """Each heavy-tailed factor's distribution."""
        return super().facts(posterior) | {
            f"Distribution of {name}": f"student_t({df:g}); its ~~ is a squared scale"
            for name, df in self.spec.latent_df.items()
        }
