"""Plots of scores: everyone in rank order, chosen people, or against a covariate."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.errors import DataError, ModelError, listing, suggestion
from lavbridge.model.columns import column
from lavbridge.model.data import label_text
from lavbridge.posterior.cases import first_rows, take
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.people.frames import cases_for, data_frame
from lavbridge.posterior.people.scores import frame_draws, scored, scores
from lavbridge.posterior.plots.canvas import density, grid, legend, styled
from lavbridge.posterior.plots.selection import Names, as_list

_DENSITY_DRAWS, _LINES = 2000, 50
_MOST_RANKS, _MOST_POINTS, _MOST_LEVELS, _MOST_PEOPLE = 150, 3000, 6, 10


class ScorePlots:
    """Plots with a panel for each chosen factor at one level."""

    def __init__(
        self, posterior: Posterior, factors: Names, frame: pd.DataFrame | None, level: int
    ) -> None:
        self._posterior, self._frame, self._level = posterior, frame, level
        self._cases = cases_for(posterior.parts[0].spec, frame)
        self._intercepts = level == 2 and factors is not None
        self._about = scored(posterior.spec, self._cases, level, self._intercepts)
        known = self._about.names
        self._names = known if factors is None else as_list(factors)
        for name in self._names:
            if name not in known:
                raise ModelError(
                    f"{name!r} is not one of the factors, {listing(known)}.{suggestion(name, known)}"
                )

    @styled()
    def ranked(self) -> Figure:
        """Means with two SDs on either side, at evenly spaced ranks."""
        table = self._scores()
        figure, panels = grid(len(self._names), (3.0, 2.4))
        for axes, name in zip(panels, self._names, strict=True):
            ordered = table[[name, f"{name}_sd"]].dropna(subset=name).sort_values(name)
            ranks = _thinned(len(ordered), _MOST_RANKS)
            mean, sd = ordered.to_numpy()[ranks].T
            axes.vlines(ranks + 1, mean - 2 * sd, mean + 2 * sd, linewidth=0.8, alpha=0.4)
            axes.plot(ranks + 1, mean, ".", markersize=3)
            axes.set(xlabel="rank", ylabel=name)
        figure.suptitle("Scores, with two SDs on either side")
        return figure

    @styled()
    def people(self, labels: Any) -> Figure:
        """The distributions of some rows' or clusters' scores."""
        labels = [labels] if isinstance(labels, tuple) and labels in self._about.index else labels
        labels, spec, cases = as_list(labels), self._posterior.spec, self._cases
        units = np.array([self._position(label) for label in labels])
        if len(units) > _MOST_PEOPLE:
            raise ModelError(f"Choose at most {_MOST_PEOPLE} people, not {len(units)}.")
        rows = units if self._level == 1 else first_rows(cases)[units]
        whole = np.arange(len(cases.values)) if cases.cluster is None else cases.cluster
        needed = np.flatnonzero(np.isin(whole, whole[rows]))
        some, positions = take(cases, needed), np.searchsorted(needed, rows)
        if self._level == 2 and some.cluster is not None:
            positions = some.cluster[positions].astype(np.intp)
        figure, panels = grid(len(self._names), (3.0, 2.2))
        for axes, name, draws in zip(
            panels, self._names, self._draws(_DENSITY_DRAWS, needed), strict=True
        ):
            for k, (label, position) in enumerate(zip(labels, positions, strict=True)):
                kind = "row" if self._level == 1 else spec.layout.options.cluster
                density(
                    axes, draws[:, position], color=f"C{k}", label=f"{kind} {label_text(label)}"
                )
            axes.set_xlabel(name)
        legend(figure)
        return figure

    @styled()
    def against(self, x: Hashable, by: Hashable | None) -> Figure:
        """Mean scores against a covariate, with a regression line for each of some draws."""
        covariate, table = self._covariate(x), self._scores()
        if not pd.api.types.is_numeric_dtype(covariate):
            raise DataError(f"x={x!r} must hold numbers. To split by it, use by={x!r}.")
        values = covariate.to_numpy(dtype=float, na_value=np.nan)
        parts = {"": np.arange(len(values))} if by is None else _split(self._covariate(by))
        rng, lines = self._posterior.generator("lines"), self._draws(_LINES)
        figure, panels = grid(len(self._names), (3.0, 2.6))
        for axes, name, draws in zip(panels, self._names, lines, strict=True):
            for k, (label, rows) in enumerate(parts.items()):
                rows = rows[~np.isnan(values[rows] + draws[0, rows])]
                shown, color = rows[_thinned(len(rows), _MOST_POINTS)], f"C{k}"
                means = table[name].to_numpy()[shown]
                axes.scatter(values[shown], means, 8, color, alpha=0.35, linewidths=0)
                axes.plot([], [], color=color, label=label)
                _regression_lines(axes, values[rows], draws[:, rows], rng, color)
            axes.set(xlabel=str(x), ylabel=name)
        if by is not None:
            legend(figure)
        return figure

    def _scores(self) -> pd.DataFrame:
        return scores(self._posterior, self._frame, self._level, self._intercepts)

    def _draws(self, n: int, rows: Ints | None = None) -> Floats:
        chosen = self._posterior.spaced(n)
        draws = frame_draws(
            self._posterior, self._frame, self._level, self._intercepts, chosen, rows
        )
        return draws[[self._about.names.index(name) for name in self._names]]

    def _position(self, label: Any) -> int:
        found = self._about.index.to_flat_index().get_indexer_for(
            pd.Index([label], tupleize_cols=False)
        )
        if len(found) != 1 or found[0] < 0:
            raise DataError(
                f"{label!r} must occur once in the index of scores(), but occurs "
                f"{np.sum(found >= 0)} times."
            )
        return int(found[0])

    def _covariate(self, name: Hashable) -> pd.Series:
        """A column for each unit. Clusters take their rows' mean, or else their common value."""
        frame, cluster = self._frame, self._cases.cluster
        if frame is None:
            what = "plot_scores() with x but without data"
            self._posterior.require_one_data_set(what, "the covariate may differ between them")
            frame = data_frame(self._posterior.spec, self._cases.values)
        if name not in frame.columns:
            hint = "Pass a frame that has it as data=." if self._frame is None else ""
            raise DataError(f"There is no column {name!r}.{suggestion(name, frame.columns)} {hint}")
        series = column(frame, name).reset_index(drop=True)
        if self._level == 1:
            return series
        clusters = series.groupby(cluster)
        if (clusters.nunique() <= 1).all():
            return clusters.first()
        if not pd.api.types.is_numeric_dtype(series):
            raise DataError(f"{name!r} varies within clusters, and has no mean.")
        return clusters.mean()


def _thinned(n: int, most: int) -> Ints:
    return np.linspace(0, n - 1, min(n, most)).round().astype(np.int64)


def _split(series: pd.Series) -> dict[str, Ints]:
    """The rows at each of a few values, or on each side of the median of many."""
    if series.nunique() <= _MOST_LEVELS:
        found = series.groupby(series, observed=True).indices
        return {f"{series.name} = {label_text(value)}": rows for value, rows in found.items()}
    if not pd.api.types.is_numeric_dtype(series):
        raise DataError(f"by={series.name!r} has more than {_MOST_LEVELS} values. Merge some.")
    values, median = series.to_numpy(dtype=float, na_value=np.nan), series.median()
    return {
        f"{series.name} ≤ {median:.4g}": np.flatnonzero(values <= median),
        f"{series.name} > {median:.4g}": np.flatnonzero(values > median),
    }


def regression_draws(x: Floats, draws: Floats, at: Floats, rng: Generator) -> Floats:
    """For each draw of the scores (draw, unit), one line from its regression's posterior, at some x.

    The least-squares lines alone would leave out that these units are a sample.
    """
    n, centred = len(x), x - x.mean()
    level, slope = draws.mean(axis=1), draws @ centred / (centred @ centred)
    squares = n * draws.var(axis=1) - slope**2 * (centred @ centred)
    noise = np.sqrt(np.maximum(squares, 0) / rng.chisquare(n - 2, len(draws)))
    level = level + noise * rng.standard_normal(len(draws)) / np.sqrt(n)
    slope = slope + noise * rng.standard_normal(len(draws)) / np.sqrt(centred @ centred)
    return np.asarray(level + np.outer(at - x.mean(), slope))


def _regression_lines(axes: Axes, x: Floats, draws: Floats, rng: Generator, color: str) -> None:
    if len(x) > 2 and np.ptp(x) > 0:
        ends = np.array([x.min(), x.max()])
        lines = regression_draws(x, draws, ends, rng)
        axes.plot(ends, lines, color=color, alpha=0.15, linewidth=0.7)
        axes.plot(ends, lines.mean(axis=1), color=color, linewidth=1.8)
