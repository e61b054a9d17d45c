"""A model with its draws: the argument of everything in this package."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.backends.sampler import Sample
from lavbridge.density.values import row_values
from lavbridge.model.spec import Spec
from lavbridge.posterior.delta import on_reported_scale
from lavbridge.posterior.standardize import standardize


@dataclass(frozen=True, eq=False)
class Posterior:
    """Values are shaped (chain, draw, table row)."""

    spec: Spec
    sample: Sample

    @cached_property
    def values(self) -> Floats:
        """Each row as the model was sampled, which is what likelihoods and moments take."""
        return row_values(self.spec, self.sample.parameters)

    @cached_property
    def _standardized(self) -> Floats:
        return standardize(self.spec, self.values)

    @cached_property
    def _unstandardized(self) -> Floats:
        if not self.spec.data.categories:
            return self.values
        return on_reported_scale(self.spec, self.values)

    def reported(self, standardized: bool = False) -> Floats:
        """Each row as users see it."""
        return self._standardized if standardized else self._unstandardized

    def frame(self, standardized: bool = False) -> pd.DataFrame:
        """A column for each free row and each `:=`, indexed by chain and draw."""
        rows, values = self.spec.reported, self.reported(standardized)
        index = pd.MultiIndex.from_product(
            [range(n) for n in values.shape[:2]], names=["chain", "draw"]
        )
        return pd.DataFrame(
            values[..., rows].reshape(-1, len(rows)), index, [self.spec.rows[k].name for k in rows]
        )

    def generator(self, purpose: str) -> np.random.Generator:
        """A random stream that the fit's seed and the purpose fix."""
        return np.random.default_rng([self.sample.seed, zlib.crc32(purpose.encode())])
