"""What `Model.calibrate` returns: the ranks, their tests, a verdict and plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from lavbridge.errors import ModelError, listing, suggestion
from lavbridge.many.outcome import FitFailure
from lavbridge.many.ranks import uniformity

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_FAILURES = 0.05  # the share of fits beyond which uniform ranks no longer vouch for the model
_MOST_PANELS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """The ranks of the true values among posterior draws, and whether they are uniform.

    Attributes:
        ranks: A row for each replication and a column for each quantity, between 0 and 1.
        alpha: The chance, at most, that a correct sampler fails.
        converged: Whether each replication's fit converged. Those that did not still count.
        n_draws: The nearly independent draws among which each replication's truth was ranked.
        failures: The `FitFailure` of each replication that has no ranks.
        n_redrawn: How many simulated data sets were unfit for any model, and were drawn again.
        seed: The seed that reproduces the run.
    """

    ranks: pd.DataFrame
    alpha: float
    converged: pd.Series
    n_draws: pd.Series
    failures: dict[int, FitFailure]
    n_redrawn: int
    seed: int

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each quantity's `shift`, `spread`, `p_value`, and `p_adjusted` for all the quantities.

        A shift above 0 means that the posterior lies too low, and a spread above 1 that it is too
        narrow. Both are roughly in posterior SDs.
        """
        return uniformity(self.ranks)

    @property
    def p_value(self) -> float:
        """The smallest adjusted p-value."""
        return float(self.table["p_adjusted"].min())

    @property
    def verdict(self) -> str:
        """One of "passed", "failed", and "inconclusive" where over 5% of the fits gave an error."""
        if self.p_value < self.alpha:
            return "failed"
        attempted = len(self.ranks) + len(self.failures)
        return "inconclusive" if len(self.failures) > _MOST_FAILURES * attempted else "passed"

    @property
    def passed(self) -> bool:
        """Whether the verdict is "passed"."""
        return self.verdict == "passed"

    def __repr__(self) -> str:
        n, p = len(self.ranks), self.table["p_adjusted"].sort_values()
        suspects = listing(p.index[p < self.alpha])
        lines = [
            f"Calibration {'is ' * (self.verdict == 'inconclusive')}{self.verdict}: {n:,} "
            f"replications, {len(p)} quantities, adjusted p = {self.p_value:.2g} (alpha = {self.alpha:g}).",
            f"The ranks are not uniform for {suspects}." if suspects else "",
            f"Each truth was ranked among about {self.n_draws.median():.0f} draws.",
        ]
        counts = {
            "fit(s) did not converge, and are included": n - int(self.converged.sum()),
            "fit(s) failed, so nothing is known of such data; see .failures": len(self.failures),
            "data set(s) had a constant or duplicate column, and were drawn again": self.n_redrawn,
        }
        lines += [f"{count:,} {what}." for what, count in counts.items() if count]
        return "\n".join(filter(None, lines))

    def plot(self, parameters: str | Sequence[str] | None = None) -> Figure:
        """ArviZ's rank plots: each quantity's distribution of ranks, less the uniform one.

        Args:
            parameters: Columns of `ranks`. By default, the 20 with the smallest p-values.
        """
        import xarray as xr
        from arviz_plots import plot_ecdf_pit

        from lavbridge.posterior.plots.canvas import styled

        names = self._chosen(parameters)
        # ArviZ reads a leading ~ or a slash in a name, and wants as many ranks in every panel.
        ranks = self.ranks[names].dropna()
        variables = {
            f"q{k}": ("replication", ranks[name].to_numpy()) for k, name in enumerate(names)
        }
        columns = min(len(names), 4)
        size = (2.8 * columns + 0.6, 2.0 * -(-len(names) // columns) + 0.7)
        with styled():
            plots = plot_ecdf_pit(
                xr.DataTree.from_dict({"prior_sbc": xr.Dataset(variables)}),
                sample_dims="replication",
                envelope_prob=1 - self.alpha / self.ranks.shape[1],
                visuals={"p_value_text": False, "xlabel": False, "ylabel": False},
                backend="matplotlib",
                col_wrap=columns,
                figure_kwargs={"figsize": size, "layout": "constrained"},
            )
            figure: Figure = plots.viz["figure"].item()
            for axes, name in zip(figure.axes, names, strict=False):
                axes.set_title(f"{name}\nadjusted p = {self.table.at[name, 'p_adjusted']:.2g}")
            figure.supxlabel("Rank of the true value among the draws")
            figure.supylabel("ECDF less uniform")
        return figure

    def _chosen(self, parameters: str | Sequence[str] | None) -> list[str]:
        known = list(self.ranks.columns)
        names = [parameters] if isinstance(parameters, str) else list(parameters or ())
        for name in set(names) - set(known):
            raise ModelError(f"There are no ranks of {name!r}.{suggestion(name, known)}")
        worst = set(self.table["p_value"].nsmallest(_MOST_PANELS).index)
        return names or [name for name in known if name in worst]
