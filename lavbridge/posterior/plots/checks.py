"""Plots of a predictive check."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lavbridge.errors import ModelError
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.people.checks import Check, Discrepancies, discrepancies, ppmc_table
from lavbridge.posterior.plots.canvas import grid, legend, styled
from lavbridge.posterior.plots.intervals import interval_plot

_MOST_PANELS, _MOST_ROWS = 12, 64


@styled()
def plot_ppmc(posterior: Posterior, fn: Check, n_sets: int) -> Figure:
    """A panel for each of a few statistics, or a row for each of many."""
    found = discrepancies(posterior, fn, n_sets)
    table = ppmc_table(found).reset_index().dropna()
    if table.empty:
        raise ModelError("There is nothing to plot: the check returned only missing values.")
    return (_panels if len(table) <= _MOST_PANELS else _rows)(found, table)


def _is_paired(found: Discrepancies) -> bool:
    """Whether the observed values vary too much for one line to stand for them."""
    observed, replicated = (pd.DataFrame(x).std() for x in (found.observed, found.replicated))
    return found.uses_parameters or bool((observed > replicated / 2).any())


def _panels(found: Discrepancies, table: pd.DataFrame) -> Figure:
    (figure, panels), paired = grid(len(table)), _is_paired(found)
    for axes, (j, row) in zip(panels, table.iterrows(), strict=True):
        observed, replicated = found.observed[:, j], found.replicated[:, j]
        axes.set_title(f"{row['statistic']}: ppp = {row['ppp']:.2f}")
        axes.locator_params(nbins=4)
        if paired:
            axes.scatter(observed, replicated, s=5, alpha=0.5, linewidths=0)
            axes.axline((row["observed"], row["observed"]), slope=1, color="C3")
            axes.set(xlabel="observed", ylabel="replicated")
        else:
            axes.hist(replicated[np.isfinite(replicated)], 25, alpha=0.6, label="replicated")
            axes.axvline(row["observed"], color="C3", label="observed")
            axes.set_yticks([])
            axes.spines["left"].set_visible(False)
    if not paired:
        legend(figure)
    return figure


def _rows(found: Discrepancies, table: pd.DataFrame) -> Figure:
    title, gaps = "Replicated means and 95% intervals", found.replicated - found.observed
    gaps = gaps[:, table.index]
    if _is_paired(found):
        lower, upper = np.nanquantile(gaps, [0.025, 0.975], axis=0)
        table = table.assign(replicated=np.nanmean(gaps, 0), lower=lower, upper=upper, observed=0.0)
        title = "Replicated less observed: means and 95% intervals"
    if len(table) > _MOST_ROWS:
        title += f"\nThe {_MOST_ROWS} of {len(table)} statistics that fit worst"
        misfit = np.abs(np.nanmean(gaps, axis=0)) / (np.nanstd(gaps, axis=0) + 1e-300)
        table = table.iloc[np.sort(np.argsort(-misfit)[:_MOST_ROWS])]
    table.index = pd.MultiIndex.from_product([[""], table["statistic"].astype(str)])
    observed = pd.DataFrame({"mean": table["observed"], "lower": np.nan, "upper": np.nan})
    replicated = table.rename(columns={"replicated": "mean"})
    return interval_plot({"replicated": replicated, "observed": observed}, title)
