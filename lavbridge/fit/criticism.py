"""The methods of a fit that judge and compare models."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import pandas as pd

from lavbridge.errors import ModelError
from lavbridge.posterior import datatree
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.measures import (
    comparison,
    criteria,
    hypotheses,
    indices,
    likelihood,
    loo,
    reliability,
    residuals,
    sensitivity,
)
from lavbridge.posterior.standardize import Standardized
from lavbridge.switches import switch


class Criticism:
    """Methods that judge and compare models."""

    _posterior: Posterior

    def fit_measures(self, names: str | Iterable[str] | None = None) -> pd.Series:
        """Information criteria, the posterior predictive p-value and the log marginal likelihood.

        A measure that this fit cannot have is NaN, and `.attrs["notes"]` says why.
        `.attrs["errors"]` has the simulation errors of `logl` and `margloglik`.

        Args:
            names: Which to compute of npar, logl, ppp, bic, dic, p_dic, waic, p_waic, se_waic,
                looic, p_loo, se_loo and margloglik. By default, all.
        """
        return criteria.fit_measures(self._posterior, names)

    def loo(self, draws: int | None = None) -> Any:
        """ArviZ's PSIS-LOO result, over rows or clusters. A warning names those with a high Pareto k.

        Args:
            draws: The fewest draws to use. By default, large data are given about 1,000.
        """
        return loo.loo(self._posterior, draws)

    def margloglik(self) -> pd.Series:
        """The log marginal likelihood by bridge sampling: its `estimate` and standard `error`."""
        return criteria.checked_margloglik(self._posterior)

    def log_likelihood(self) -> pd.DataFrame:
        """The marginal log-likelihood of each row or cluster, indexed by chain and draw."""
        return likelihood.casewise_frame(self._posterior)

    def fit_indices(
        self, prob: float = 0.95, interval: str = "eti", draws: bool = False
    ) -> pd.DataFrame:
        """Bayesian RMSEA, CFI, TLI and SRMR: a row of summaries for each or, with `draws`, a column."""
        return indices.fit_indices(self._posterior, prob, interval, switch("draws", draws))

    def residuals(self, prob: float = 0.95, interval: str = "eti") -> pd.DataFrame:
        """Observed less implied covariances, means and thresholds, in the metric of correlations."""
        return residuals.residuals(self._posterior, prob, interval)

    def reliability(
        self,
        prob: float = 0.95,
        interval: str = "eti",
        scale: str | None = None,
        reverse: bool = True,
        items: Mapping[str, str | Iterable[str]] | None = None,
    ) -> pd.DataFrame:
        """Omega for the sum of each factor's main indicators.

        Args:
            prob: The interval's probability.
            interval: "eti" or "hdi".
            scale: For ordinal items, "response" sums their codes and "link" the continuous
                responses behind them. The default is "response", except with two levels.
            reverse: Whether to reverse items that load negatively before summing.
            items: For some factors, the items to sum, as in `{"f": ["x1", "x2"]}`.
        """
        return reliability.reliability(
            self._posterior, prob, interval, scale, switch("reverse", reverse), items
        )

    def hypothesis(
        self,
        statements: str | Iterable[str],
        standardized: Standardized = False,
        prob: float = 0.95,
        interval: str = "eti",
    ) -> pd.DataFrame:
        """The posterior probability of statements such as "a > b" or "0 < f=~x2 < 1 & a*b > 0"."""
        return hypotheses.hypothesis(self._posterior, statements, standardized, prob, interval)

    def sensitivity(self, standardized: Standardized = False) -> pd.DataFrame:
        """How much each parameter depends on the prior and on the likelihood, by power-scaling."""
        return sensitivity.sensitivity(self._posterior, standardized)

    def to_arviz(
        self,
        log_likelihood: bool = False,
        prior: bool = False,
        predictive: bool = False,
        observed: bool = False,
        draws: int | None = None,
    ) -> Any:
        """The draws and the sampler's statistics as an `xarray.DataTree`.

        Args:
            log_likelihood: Add the log-likelihood of each row or cluster, and the log prior.
            prior: Add as many draws from the prior.
            predictive: Add data replicated from each draw, and the observed data. One draw fills
                their holes, which the group `imputed_cells` marks.
            observed: Add the observed data. Ordinal items are codes from 0.
            draws: Thin every group evenly, to no fewer than this many draws in all.
        """
        return datatree.to_arviz(
            self._posterior, log_likelihood, prior, predictive, observed, draws
        )


def compare(fits: Mapping[Any, Criticism], bayes_factors: bool | None = None) -> pd.DataFrame:
    """Rank fits of the same rows and outcomes by LOO.

    Args:
        fits: The fits by name.
        bayes_factors: Whether to add Bayes factors against the best. By default they are added
            only if every prior that differs between the fits was stated.
    """
    if not isinstance(fits, Mapping) or not all(
        isinstance(fit, Criticism) for fit in fits.values()
    ):
        raise ModelError('compare() takes fits by name, as in {"one": fit_1, "two": fit_2}.')
    posteriors: dict[Hashable, Posterior] = {name: fit._posterior for name, fit in fits.items()}
    return comparison.compare(posteriors, bayes_factors)
