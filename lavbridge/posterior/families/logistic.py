"""Normal factors measured by items with a logistic link."""

from functools import cached_property

import numpy as np
import pandas as pd

from lavbridge.density.quadrature import quadrature_likelihood
from lavbridge.density.quadrature_layout import item_model
from lavbridge.model.data import Cases
from lavbridge.model.left_out import rows_if_any
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.families.chained import Visitor
from lavbridge.posterior.families.held import Held
from lavbridge.posterior.people.logistic import LogisticChain
from lavbridge.posterior.people.noise import Noise


class Logistic(Held):
    """Where the factors fit on a grid, their posterior comes from that instead."""

    traits = Held.traits | {Trait.NORMAL_FACTORS}

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.name = f'link="{spec.link}"'

    def new_chain(self, cases: Cases, noise: Noise, latent: bool = True) -> Visitor:
        """Cases without an answer to any item are normal, and need neither grid nor states."""
        items = self.spec.data.columns(tuple(self.spec.data.categories))
        if np.isnan(cases.values[:, items]).all() or self._has_grid:
            return LogisticChain(self.spec, cases, noise, latent)
        return super().new_chain(cases, noise, latent)

    def sweeps(self, posterior: Posterior, cases: Cases | None = None) -> int:
        """The grid has no state to mix."""
        return 0 if self._has_grid else super().sweeps(posterior, cases)

    @cached_property
    def _has_grid(self) -> bool:
        """A fit that was saved without its rows is judged by its shape."""
        if rows_if_any(self.spec.data) is not None:
            return quadrature_likelihood(self.spec) is not None
        row = Cases(np.zeros((1, len(self.spec.data.names))), np.zeros(1, int), pd.RangeIndex(1))
        return item_model(self.spec, row) is not None
