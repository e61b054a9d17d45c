"""What `power` returns: rates over the replications, with their Monte Carlo errors, and a plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.errors import ModelError, listing, suggestion
from lavbridge.many.outcome import FitFailure, Outcome
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MEASURES = ("power", "bias", "coverage", "converged")
_MOST_LINES = 10


@dataclass(frozen=True, eq=False, repr=False)
class Power:
    """The results of a power study.

    Attributes:
        table: A row for each sample size and parameter, with `truth`, the average posterior `mean`
            and `sd`, `rmse`, and `power`, `bias`, `coverage` and `converged`, each with its Monte
            Carlo error as `<name>_mcse`. `replications` counts the fits that gave draws.
        estimates: Each replication's `mean`, `sd`, `lower` and `upper`, and whether it `converged`.
        population: Each row of the population with its value, given or not.
        note: Where the true values come from, if they are not simply the population's.
        failures: Each `FitFailure`, by position among all fits, in which the sizes take turns.
        seed: The seed that reproduces the study.
    """

    table: pd.DataFrame
    estimates: pd.DataFrame
    population: pd.DataFrame
    note: str
    failures: dict[int, FitFailure]
    seed: int

    def __repr__(self) -> str:
        shown = ["n", "parameter", "truth", *(m + end for m in _MEASURES for end in ("", "_mcse"))]
        text = self.table[shown].to_string(index=False, na_rep="", float_format="{:.3f}".format)
        return f"{text}\n{self.note}".rstrip()

    def plot(self, parameters: str | Sequence[str] | None = None, measure: str = "power") -> Figure:
        """A measure against the sample size, with bars of two Monte Carlo errors.

        Args:
            parameters: Names or labels. By default the first ten of those that have a label or are
                regressions, or else of the loadings and covariances.
            measure: "power", "bias", "coverage" or "converged".
        """
        from lavbridge.posterior.plots.canvas import GREY, grid, legend, styled

        if measure not in _MEASURES:
            raise ModelError(f"measure must be one of {listing(_MEASURES)}, not {measure!r}.")
        table = self._chosen(parameters)
        with styled():
            figure, (axes,) = grid(1, (3.0, 1.9))
            for name, rows in table.sort_values("n_total").groupby("parameter", sort=False):
                x, y = rows["n_total"], rows[measure]
                (line,) = axes.plot(x, y, marker="o", markersize=4, label=name)
                error = 2 * rows[f"{measure}_mcse"]
                axes.vlines(x, y - error, y + error, color=line.get_color(), linewidth=1)
            if measure in ("power", "bias"):
                axes.axhline(0.8 * (measure == "power"), color=GREY, linestyle=":", linewidth=1)
            if measure != "bias":
                axes.set_ylim(-0.02, 1.02)
            axes.set(xlabel="Rows in all groups", ylabel=measure.capitalize())
            legend(figure)
        return figure

    def _chosen(self, parameters: str | Sequence[str] | None) -> pd.DataFrame:
        table = self.table
        if parameters is not None:
            names = [parameters] if isinstance(parameters, str) else list(parameters)
            known = {*table["parameter"], *table["label"]} - {""}
            for name in set(names) - known:
                raise ModelError(f"There is no parameter {name!r}.{suggestion(name, known)}")
            return table[table["parameter"].isin(names) | table["label"].isin(names)]
        tested = table[table["power"].notna()]
        is_named = tested["label"].str.match(r"[^.]")  # lavaan's own labels are like .p3.
        choices = tested[is_named | (tested["op"] == "~")], tested[tested["op"] != "~1"], table
        rows = next(choice for choice in choices if len(choice))
        return rows[rows["parameter"].isin(rows["parameter"].unique()[:_MOST_LINES])]


def tabulate(
    spec: Spec, truth: Floats, sizes: Sequence[tuple[int, ...]], outcomes: Sequence[Outcome]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table, and the estimates behind it. The sizes take turns among the outcomes."""
    rows, tables, estimates = [spec.rows[k] for k in spec.reported], [], []
    names = [row.name for row in rows]
    for k, size in enumerate(sizes):
        own, n = outcomes[k :: len(sizes)], size[0] if len(size) == 1 else size
        fitted = {r: outcome for r, outcome in enumerate(own) if not outcome.failed}
        found = np.array([outcome.value for outcome in fitted.values()]).reshape(-1, len(rows), 4)
        about = {
            "n": [n] * len(rows),
            "n_total": sum(size) * (spec.data.n_groups // len(size)),
            "parameter": names,
            "op": [row.op for row in rows],
            "label": [row.label for row in rows],
            "truth": truth,
        }
        converged = np.array([[outcome.converged] * len(rows) for outcome in own], dtype=float)
        measures = _measures(found, truth, _can_be_zero(spec)) | _share("converged", converged)
        tables.append(pd.DataFrame(about | measures | {"replications": len(fitted)}))
        index = pd.MultiIndex.from_product([fitted, names], names=["replication", "parameter"])
        each = pd.DataFrame(found.reshape(-1, 4), index, ["mean", "sd", "lower", "upper"])
        each["converged"] = np.repeat([o.converged for o in fitted.values()], len(rows)) > 0
        each = each.reset_index()
        each.insert(0, "n", [n] * len(each))
        estimates.append(each)
    return pd.concat(tables, ignore_index=True), pd.concat(estimates, ignore_index=True)


def _measures(found: Floats, truth: Floats, can_be_zero: list[bool]) -> dict[str, pd.Series]:
    """From summaries (replication, parameter, 4). Undefined summaries leave a measure undefined."""
    mean, sd, lower, upper = np.moveaxis(found, 2, 0)
    defined, error = ~np.isnan(lower + upper), pd.DataFrame(mean - truth)
    excludes_zero = np.where(defined & can_be_zero, (lower > 0) | (upper < 0), np.nan)
    covers = np.where(defined & ~np.isnan(truth), (lower <= truth) & (truth <= upper), np.nan)
    return {
        "mean": pd.DataFrame(mean).mean(skipna=False),
        "sd": pd.DataFrame(sd).mean(skipna=False),
        "rmse": (error**2).mean(skipna=False) ** 0.5,
        **_share("power", excludes_zero),
        "bias": error.mean(skipna=False),
        "bias_mcse": error.sem(skipna=False),
        **_share("coverage", covers),
    }


def _share(name: str, hits: Floats) -> dict[str, pd.Series]:
    share = pd.DataFrame(hits).mean(skipna=False)
    return {name: share, f"{name}_mcse": (share * (1 - share) / len(hits)) ** 0.5}


def _can_be_zero(spec: Spec) -> list[bool]:
    """An interval that a variance, a bound or a prior keeps from zero is no test."""

    def allows(k: int) -> bool:
        row, prior = spec.rows[k], spec.priors.get(spec.relations.leader.get(k, -1))
        ranges = [row.bounds, *([prior.support] if prior and row.role is Role.COEFFICIENT else [])]
        return row.role is not Role.VARIANCE and all(low < 0 < high for low, high in ranges)

    return [allows(k) for k in spec.reported]
