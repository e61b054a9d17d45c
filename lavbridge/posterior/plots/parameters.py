"""Plots of the parameters: traces, intervals, and the prior beside the posterior."""

from collections.abc import Mapping
from statistics import NormalDist

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lavbridge.arrays import Floats
from lavbridge.backends.choose import sample_prior
from lavbridge.backends.settings import checked_settings
from lavbridge.errors import ModelError
from lavbridge.posterior.beside_lavaan import compare_lavaan
from lavbridge.posterior.draws import Posterior, varies
from lavbridge.posterior.plots.canvas import GREY, density, grid, legend, styled
from lavbridge.posterior.plots.intervals import interval_plot
from lavbridge.posterior.plots.selection import Names, chosen_rows, distinct_rows, section
from lavbridge.posterior.standardize import Standardized, standardization, warn_of_unitless
from lavbridge.posterior.tables import plotted

_TRACES, _DENSITIES = 8, 30  # how many to show unless parameters are named
_PRIOR_DRAWS = 2500  # a chain


@styled()
def plot_trace(posterior: Posterior, names: Names, standardized: Standardized) -> Figure:
    """Each chain's density and trace, by default for the parameters with the smallest bulk ESS."""
    import arviz_plots
    from arviz_base import from_dict, rc_context

    spec, sample, values = posterior.spec, posterior.sample, posterior.reported(standardized)
    drawn = varies(values) & np.isfinite(values).all(axis=(0, 1))
    rows = [k for k in distinct_rows(posterior, names, standardized) if drawn[k]]
    warn_of_unitless(spec, standardized)
    if not rows:
        raise ModelError("There is no trace to plot: these parameters do not vary.")
    title = ""
    if names is None and len(rows) > _TRACES:
        title = f"The {_TRACES} of {len(rows)} parameters with the smallest effective sample size"
        ess = posterior.diagnose(values[..., rows]).ess_bulk
        rows = sorted(rows[j] for j in np.argsort(ess, kind="stable")[:_TRACES])
    groups = {"posterior": {spec.rows[k].name: values[..., k] for k in rows}}
    if "diverging" in sample.statistics:
        groups["sample_stats"] = {"diverging": sample.statistics["diverging"].astype(bool)}
    with rc_context({"plot.max_subplots": None}):
        plots = arviz_plots.plot_trace_dist(
            from_dict(groups),
            backend="matplotlib",
            compact=False,
            aes={"color": ["chain"], "linestyle": False},
            visuals={"trace": {"linewidth": 0.4, "alpha": 0.7}, "xlabel_trace": False},
            figure_kwargs={
                "figsize": (9, 1.25 * len(rows) + 0.6),
                "layout": "constrained",
                "width_ratios": [1, 2.5],
            },
        )
    figure: Figure = plots.viz["figure"].item()
    for axes in figure.axes:
        axes.set_ylabel("")  # the name is under the density; upright, a long one would overlap
    figure.suptitle(title)
    return figure


def _intervals(
    posterior: Posterior, rows: list[int], standardized: Standardized, prob: float
) -> pd.DataFrame:
    table = [posterior.spec.rows[k] for k in rows]
    index = pd.MultiIndex.from_arrays(
        [[section(posterior.spec, r) for r in table], [r.name for r in table]]
    )
    summary = plotted(posterior, standardized, prob)
    warn_of_unitless(posterior.spec, standardized)
    return pd.DataFrame(summary).iloc[rows].set_axis(index)


@styled()
def plot_forest(
    posteriors: Mapping[str, Posterior], names: Names, standardized: Standardized, prob: float
) -> Figure:
    """Means and intervals from one fit, or from several side by side, matched by name."""
    chosen = chosen_rows(list(posteriors.values()), names, standardized)
    series = {
        label: _intervals(posterior, rows, standardized, prob)
        for (label, posterior), rows in zip(posteriors.items(), chosen, strict=True)
    }
    title = f"Means and {100 * prob:g}% intervals"
    if how := standardization(standardized):
        title += f", standardized ({how.type})"
    return interval_plot(series, title)


@styled()
def plot_lavaan(posterior: Posterior, names: Names, prob: float) -> Figure:
    """Our intervals beside lavaan's normal-theory ones."""
    spec, rows = posterior.spec, chosen_rows([posterior], names)[0]
    ours = _intervals(posterior, rows, False, prob)
    table = compare_lavaan(posterior).set_axis(spec.reported).loc[rows].set_axis(ours.index)
    if table["lavaan_est"].isna().all():
        raise ModelError(f"lavaan has no estimates to plot: {table['note'].iloc[0]}")
    estimate, half = table["lavaan_est"], NormalDist().inv_cdf((1 + prob) / 2) * table["lavaan_se"]
    theirs = pd.DataFrame({"mean": estimate, "lower": estimate - half, "upper": estimate + half})
    title = f"Estimates and {100 * prob:g}% intervals"
    return interval_plot({"lavbridge": ours, "lavaan": theirs}, title)


@styled()
def plot_prior_posterior(posterior: Posterior, names: Names, standardized: Standardized) -> Figure:
    """Both densities, to one scale, in a window around the posterior."""
    if posterior.sample.prior_only:
        raise ModelError("This fit has only the prior. Use plot_forest(), or sample the posterior.")
    spec, rows, title = posterior.spec, distinct_rows(posterior, names, standardized), ""
    warn_of_unitless(spec, standardized)
    if names is None and len(rows) > _DENSITIES:
        rows, title = rows[:_DENSITIES], f"The first {_DENSITIES} of {len(rows)} parameters"
    settings = checked_settings(draws=_PRIOR_DRAWS, seed=posterior.sample.seed, progress=False)
    prior = Posterior(spec, sample_prior(spec, settings))
    figure, panels = grid(len(rows), (2.3, 1.45))
    for axes, k in zip(panels, rows, strict=True):
        before, after = (p.reported(standardized)[..., k].ravel() for p in (prior, posterior))
        inside = _near(before, after)
        density(axes, inside, len(inside) / len(before), color=GREY, label="prior")
        density(axes, after, color="C0", label="posterior")
        axes.set_title(spec.rows[k].name)
        axes.locator_params(axis="x", nbins=4)
    figure.suptitle(title)
    legend(figure)
    return figure


def _near(prior: Floats, posterior: Floats) -> Floats:
    """The prior's draws within one posterior range of the posterior's, unless too few to smooth."""
    lowest, highest = np.nanmin(posterior), np.nanmax(posterior)
    inside = prior[(prior >= 2 * lowest - highest) & (prior <= 2 * highest - lowest)]
    if len(inside) >= 50:
        return inside
    return prior[np.argsort(np.abs(prior - (lowest + highest) / 2))[:50]]
