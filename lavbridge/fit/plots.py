"""The methods of a fit that draw pictures. Each imports Matplotlib only when it is called."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from lavbridge.errors import ModelError
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.people.checks import Check
from lavbridge.posterior.plots.selection import Names
from lavbridge.posterior.standardize import Standardized

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Plots:
    """Methods that return Matplotlib figures.

    `parameters` takes names as in `draws()`, labels, or operators such as "=~".
    """

    _posterior: Posterior

    def plot_trace(self, parameters: Names = None, standardized: Standardized = False) -> Figure:
        """Each chain's density and trace. By default, of the eight parameters that mix worst."""
        from lavbridge.posterior.plots.parameters import plot_trace

        return plot_trace(self._posterior, parameters, standardized)

    def plot_forest(
        self, parameters: Names = None, standardized: Standardized = False, prob: float = 0.95
    ) -> Figure:
        """Means and intervals, with a panel for each kind of parameter."""
        return plot_compare({"": self}, parameters, standardized, prob)

    def plot_prior_posterior(
        self, parameters: Names = None, standardized: Standardized = False
    ) -> Figure:
        """The prior's density under the posterior's. By default, for the first 30 parameters."""
        from lavbridge.posterior.plots.parameters import plot_prior_posterior

        return plot_prior_posterior(self._posterior, parameters, standardized)

    def plot_ppmc(self, fn: Check = "correlations", n_sets: int = 1000) -> Figure:
        """The observed statistics of a `ppmc` check among the replicated ones."""
        from lavbridge.posterior.plots.checks import plot_ppmc

        return plot_ppmc(self._posterior, fn, n_sets)

    def plot_lavaan(self, parameters: Names = None, prob: float = 0.95) -> Figure:
        """The posterior's intervals beside lavaan's. This needs R."""
        from lavbridge.posterior.plots.parameters import plot_lavaan

        return plot_lavaan(self._posterior, parameters, prob)

    def plot_items(
        self, items: Names = None, kind: str = "response", group: Any = None, prob: float = 0.95
    ) -> Figure:
        """Indicators' "response" or "information" curves with bands, in one group: by default the first."""
        from lavbridge.posterior.plots.items import plot_items

        return plot_items(self._posterior, items, kind, group, prob)

    def plot_scores(
        self,
        factor: Names = None,
        people: Any = None,
        x: Hashable | None = None,
        by: Hashable | None = None,
        data: pd.DataFrame | None = None,
        level: int = 1,
    ) -> Figure:
        """Scores in rank order, for chosen people, or against a covariate.

        Args:
            factor: One factor or several. By default, all.
            people: Index labels whose distributions to draw.
            x: A covariate to plot the scores against, with posterior regression lines.
            by: A second covariate, which splits the rows by its values or at its median.
            data: The rows to score. Needed where `x` or `by` is not in the model.
            level: 2 plots the clusters.
        """
        from lavbridge.posterior.plots.scores import ScorePlots

        if (people is not None and x is not None) or (by is not None and x is None):
            raise ModelError("Give either people, or x and perhaps by.")
        plots = ScorePlots(self._posterior, factor, data, level)
        if x is not None:
            return plots.against(x, by)
        return plots.ranked() if people is None else plots.people(people)

    def plot_paths(self, standardized: Standardized = True, group: Any = None) -> Figure:
        """The path diagram with posterior means, for one group: by default the first."""
        from lavbridge.posterior.plots.paths import plot_paths

        return plot_paths(self._posterior, standardized, group)

    def paths_svg(self, standardized: Standardized = True, group: Any = None) -> str:
        """The diagram of `plot_paths` as SVG text, which scales without loss."""
        from lavbridge.posterior.plots.paths import svg

        return svg(self._posterior, standardized, group)


def plot_compare(
    fits: Mapping[Any, Plots],
    parameters: Names = None,
    standardized: Standardized = False,
    prob: float = 0.95,
) -> Figure:
    """Several fits' means and intervals side by side, matched by the parameters' names."""
    from lavbridge.posterior.plots.parameters import plot_forest

    if not (
        isinstance(fits, Mapping) and fits and all(isinstance(f, Plots) for f in fits.values())
    ):
        raise ModelError('plot_compare takes named fits, as in {"default": a, "informative": b}.')
    posteriors = {str(name): fit._posterior for name, fit in fits.items()}
    return plot_forest(posteriors, parameters, standardized, prob)
