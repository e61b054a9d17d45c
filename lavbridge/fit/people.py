"""The methods of a fit that simulate, score and predict."""

from collections.abc import Sequence

import pandas as pd

from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.people import checks, predict, scores, simulate
from lavbridge.switches import switch


class People:
    """Methods that simulate, score and predict. The fit's seed fixes their results."""

    _posterior: Posterior

    def simulate(self, n_sets: int = 1, scale: str = "response") -> list[pd.DataFrame]:
        """New data sets with the data's index, covariates, groups, clusters and holes.

        Args:
            n_sets: How many. Each comes from its own, evenly spaced, parameter draw.
            scale: "response", or "link" for the continuous responses behind ordinal items.
        """
        return simulate.simulate(self._posterior, n_sets, scale)

    def ppmc(
        self, fn: checks.Check = "correlations", n_sets: int = 1000, prob: float = 0.95
    ) -> pd.DataFrame:
        """A predictive check. `ppp` is the share of replicates above the observed value.

        Each draw fills the data's missing cells, and its replicate has none.

        Args:
            fn: "item_means", "item_total", "correlations", "category_shares", or a function
                `fn(data)` or `fn(data, params)` that returns a number or several.
            n_sets: The number of replicated data sets.
            prob: The mass of the replicates between `lower` and `upper`.
        """
        return checks.ppmc_table(checks.discrepancies(self._posterior, fn, n_sets), prob)

    def scores(
        self, data: pd.DataFrame | None = None, level: int = 1, intercepts: bool = False
    ) -> pd.DataFrame:
        """Each factor's posterior mean and, as `<name>_sd`, its SD, on the data's own index.

        Args:
            data: New rows to score without refitting. By default, the rows that were fitted.
            level: 2 scores the clusters, indexed by their labels.
            intercepts: At level 2, add each observed variable's random intercept.
        """
        return scores.scores(self._posterior, data, level, switch("intercepts", intercepts))

    def classes(self, data: pd.DataFrame | None = None) -> pd.DataFrame:
        """Each row's posterior probability of each latent class: of the fitted rows, or of new ones."""
        return scores.classes(self._posterior, data)

    def score_draws(
        self,
        data: pd.DataFrame | None = None,
        level: int = 1,
        intercepts: bool = False,
        n_draws: int | None = None,
    ) -> pd.DataFrame:
        """Draws of the scores, with columns (factor, chain, draw) that match the rows of `draws()`.

        Takes the arguments of `scores`. `n_draws` keeps so many evenly spaced draws.
        """
        return scores.score_draws(
            self._posterior, data, level, switch("intercepts", intercepts), n_draws
        )

    def predict(
        self, data: pd.DataFrame | None = None, targets: str | Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Predictive means and SDs of unobserved responses, and probabilities of ordinal categories.

        Args:
            data: Rows whose empty cells and absent columns are to be predicted from the rest.
                Observed cells come back as they are. By default, the rows that were fitted.
            targets: Predict only these variables, ignoring any values that the rows have for them.
        """
        return predict.predict(self._posterior, data, targets)

    def impute(self, m: int = 5) -> list[pd.DataFrame]:
        """m copies of the model's variables, each with its holes drawn given one parameter draw."""
        return simulate.impute(self._posterior, m)
