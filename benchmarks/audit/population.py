"""A linear model with known coefficients. It shares no code with lavbridge, whose truth it is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import TopologicalSorter

import numpy as np
import pandas as pd

type Coefficients = Mapping[str, Mapping[str, float]]
type Shape = Callable[[np.random.Generator, int], np.ndarray]


@dataclass(frozen=True)
class Population:
    """One group at one level. By default variances are 1, so that coefficients are standardized.

    Attributes:
        loadings: For each factor, its indicators' loadings. A factor follows those it loads on.
        slopes: For each outcome, its predictors' slopes.
        correlations: Between variables that nothing predicts.
        residuals: Residual variances, in place of those that make a variance 1.
        means: Intercepts other than 0.
        shape: Draws the first covariate, if that is not normal.
    """

    loadings: Coefficients = field(default_factory=dict)
    slopes: Coefficients = field(default_factory=dict)
    correlations: Mapping[tuple[str, str], float] = field(default_factory=dict)
    residuals: Mapping[str, float] = field(default_factory=dict)
    means: Mapping[str, float] = field(default_factory=dict)
    shape: Shape | None = None

    @cached_property
    def parents(self) -> dict[str, dict[str, float]]:
        """Each variable's coefficients on those that predict it, in causal order."""
        found = {outcome: dict(slopes) for outcome, slopes in self.slopes.items()}
        for factor, loadings in self.loadings.items():
            for item, loading in loadings.items():
                found.setdefault(item, {})[factor] = loading
        return {name: found.get(name, {}) for name in TopologicalSorter(found).static_order()}

    @cached_property
    def observed(self) -> list[str]:
        return [name for name in self.parents if name not in self.loadings]

    @cached_property
    def covariates(self) -> list[str]:
        return [name for name in self.observed if not self.parents[name]]

    @cached_property
    def _matrices(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A and Psi, where the variables are A times residuals whose covariance is Psi."""
        at = {name: k for k, name in enumerate(self.parents)}
        total, psi = np.eye(len(at)), np.zeros((len(at), len(at)))
        for (a, b), correlation in self.correlations.items():
            scale = np.sqrt(self.residuals.get(a, 1) * self.residuals.get(b, 1))
            psi[at[a], at[b]] = psi[at[b], at[a]] = correlation * scale
        for name, k in at.items():
            total[k] += sum(value * total[at[p]] for p, value in self.parents[name].items())
            psi[k, k] = self.residuals.get(name, 1 - total[k] @ psi @ total[k])
        return pd.DataFrame(total, list(at), list(at)), pd.DataFrame(psi, list(at), list(at))

    @cached_property
    def sd(self) -> dict[str, float]:
        total, psi = self._matrices
        return dict(zip(self.parents, np.sqrt(np.diag(total @ psi @ total.T)), strict=True))

    def residual(self, name: str) -> float:
        return float(self._matrices[1].loc[name, name])

    def standardized(self, source: str, target: str) -> float:
        return float(self.parents[target][source] * self.sd[source] / self.sd[target])

    def sample(self, rng: np.random.Generator, n: int) -> pd.DataFrame:
        """Rows whose covariates have exactly the population's means and covariances.

        A standardized slope is conditional on the covariates' sample moments (`fixed_x`), so only
        then is its truth the same in each replication.
        """
        total, psi = self._matrices
        noise = rng.standard_normal((n, len(psi)))
        if self.covariates:
            columns = psi.columns.get_indexer(self.covariates)
            if self.shape:
                noise[:, columns[0]] = self.shape(rng, n)
            noise[:, columns] = _whitened(noise[:, columns])
        residuals = noise @ np.linalg.cholesky(psi).T + [self.means.get(name, 0) for name in psi]
        # Rounding keeps the two values of a binary covariate two.
        values = (residuals @ total.loc[self.observed].to_numpy().T).round(9)
        return pd.DataFrame(values, columns=self.observed)


def _whitened(x: np.ndarray) -> np.ndarray:
    """Means 0 and covariance I. The first column is only shifted and scaled."""
    centered = x - x.mean(axis=0)
    return centered @ np.linalg.inv(np.linalg.cholesky(centered.T @ centered / len(x))).T
