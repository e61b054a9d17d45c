"""The methods of a fit that report its estimates."""

from typing import Any

import pandas as pd

from lavbridge.posterior import beside_lavaan, convergence, icc, summary, tables
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.matrices import Matrices, fit_matrices
from lavbridge.posterior.standardize import Standardized


class Estimates:
    """Tables, draws and the verdict on convergence."""

    _posterior: Posterior

    def __repr__(self) -> str:
        return f"<{summary.verdict(self._posterior)[0]}; see .summary()>"

    @property
    def converged(self) -> bool:
        """Whether every R-hat is under 1.01, every bulk and tail ESS over 400, and nothing diverged."""
        return not convergence.problems(self._posterior)

    @property
    def backend(self) -> str:
        """The sampler that ran."""
        return self._posterior.sample.backend

    @property
    def seed(self) -> int:
        """The seed that reproduces the draws, whether it was given or drawn."""
        return self._posterior.sample.seed

    def summary(
        self, standardized: Standardized = False, prob: float = 0.95, interval: str = "eti"
    ) -> summary.Summary:
        """Text laid out like lavaan's summary. `standardized` is as for `parameters`."""
        return summary.summary(self._posterior, standardized, prob, interval)

    def parameters(
        self, standardized: Standardized = False, prob: float = 0.95, interval: str = "eti"
    ) -> pd.DataFrame:
        """Each row of the table with its mean, SD, median, interval and diagnostics.

        Args:
            standardized: True or "std.all" gives every variable unit variance, "std.lv" only the
                latent ones, and "std.nox" all but the covariates.
            prob: The share of the posterior that an interval holds.
            interval: "eti" or "hdi".
        """
        return tables.parameters(self._posterior, standardized, prob, interval)

    def draws(self, standardized: Standardized = False) -> pd.DataFrame:
        """A column for each free row and each `:=`, indexed by chain and draw.

        Standardized draws also have the fixed rows that then vary, such as a marker's loading.
        """
        return self._posterior.frame(standardized)

    def r_squared(self, prob: float = 0.95, interval: str = "eti") -> pd.DataFrame:
        """The share of each outcome's variance that is explained, in the columns of `parameters`."""
        return tables.r_squared(self._posterior, prob, interval)

    def matrices(self, what: str = "est") -> Matrices:
        """lavaan's matrices by name, with posterior means ("est") or the free cells' numbers ("free").

        With groups, levels or classes, a list has those of each block.
        """
        return fit_matrices(self._posterior, what)

    def icc(self, prob: float = 0.95, interval: str = "eti") -> pd.DataFrame:
        """In a two-level model, the share of each variable's variance that lies between clusters."""
        return icc.intraclass_correlations(self._posterior, prob, interval)

    def compare_lavaan(self) -> pd.DataFrame:
        """The posterior beside lavaan's estimates, with the gap in posterior SDs."""
        return beside_lavaan.compare_lavaan(self._posterior)

    def to_r(self) -> Any:
        """A lavaan object, as rpy2 holds it, with the posterior means and covariance."""
        return beside_lavaan.to_r(self._posterior)
