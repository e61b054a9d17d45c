"""Rows of points with intervals, in headed panels that flow into columns."""

import itertools
import math
from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lavbridge.arrays import Floats, Ints
from lavbridge.posterior.plots.canvas import legend

_PANEL_ROWS = 32
_HEADING_ROWS = 3.2  # what a panel's title and axis take
_MOST_COLUMNS = 5


def interval_plot(series: Mapping[str, pd.DataFrame], title: str) -> Figure:
    """Each frame has the index (section, name) and the columns mean, lower and upper.

    A series whose bounds are all missing is drawn as crosses over the others.
    """
    names: dict[str, dict[str, None]] = {}
    for frame in series.values():
        for section, name in frame.index:
            names.setdefault(section, {})[name] = None
    panels = [
        (section, part.tolist())
        for section, own in names.items()
        for part in np.array_split(list(own), math.ceil(len(own) / _PANEL_ROWS))
    ]
    lanes = [label for label, frame in series.items() if frame["lower"].notna().any()]
    longest = max(len(name) for own in names.values() for name in own)
    figure, placed = _place(
        [len(rows) for _, rows in panels], 3.2 + 0.08 * longest, 0.11 + 0.07 * max(len(lanes), 1)
    )
    by_section: dict[str, list[Axes]] = {}
    for axes, (section, rows) in zip(placed, panels, strict=True):
        _draw(axes, series, lanes, section, rows)
        by_section.setdefault(section, []).append(axes)
    for alike in by_section.values():
        _share_scale(alike)
    figure.suptitle(title)
    if len(series) > 1:
        legend(figure)
    return figure


def _pack(heights: Floats, room: int) -> Ints:
    """The column of each panel, when columns of some height are filled in turn."""
    columns, column, used = [], 0, 0.0
    for height in heights:
        column, used = (column, used + height) if used + height <= room else (column + 1, height)
        columns.append(column)
    return np.array(columns)


def _place(lengths: list[int], width: float, row_height: float) -> tuple[Figure, list[Axes]]:
    heights = np.array(lengths) + _HEADING_ROWS
    wanted = min(_MOST_COLUMNS, math.ceil(heights.sum() / (_PANEL_ROWS + _HEADING_ROWS)))
    column = next(
        packed
        for room in itertools.count(math.ceil(heights.max()))
        if (packed := _pack(heights, room))[-1] < wanted
    )
    totals = np.bincount(column, heights)
    figure = plt.figure(
        figsize=(max(width * len(totals), 5.5), row_height * totals.max() + 1), layout="constrained"
    )
    placed = []
    for c, part in enumerate(figure.subfigures(1, len(totals), squeeze=False)[0]):
        ratios = np.array(lengths)[column == c].tolist()
        cells = part.add_gridspec(
            len(ratios) + 1, height_ratios=[*ratios, totals.max() - totals[c] + 1e-3]
        )
        placed += [part.add_subplot(cells[k]) for k in range(len(ratios))]
    return figure, placed


def _draw(
    axes: Axes, series: Mapping[str, pd.DataFrame], lanes: list[str], section: str, rows: list[str]
) -> None:
    for k, (label, frame) in enumerate(series.items()):
        shown, y = frame.reindex([(section, name) for name in rows]), np.arange(len(rows))
        if label not in lanes:
            axes.plot(shown["mean"], y, "x", color="C3", markersize=5, label=label, zorder=3)
            continue
        lane = y + 0.7 * (lanes.index(label) - (len(lanes) - 1) / 2) / len(lanes)
        axes.hlines(lane, shown["lower"], shown["upper"], color=f"C{k}", linewidth=1.3)
        axes.plot(shown["mean"], lane, "o", color=f"C{k}", markersize=3.5, label=label)
    axes.set_yticks(range(len(rows)), rows)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_title(section, loc="left", fontweight="bold")
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="y", color="0.93", linewidth=0.6)
    axes.set_axisbelow(True)


def _share_scale(panels: list[Axes]) -> None:
    """`sharex` across subfigures would redraw the whole figure at every change."""
    limits = np.array([axes.get_xlim() for axes in panels])
    for axes in panels:
        axes.set_xlim(limits.min(), limits.max())
        if limits.min() < 0 < limits.max():
            axes.axvline(0, color="0.7", linewidth=0.8, zorder=0)
