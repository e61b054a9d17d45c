"""What the plots share: their style, grids of panels, and density curves."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lavbridge.arrays import Floats

GREY = "0.55"
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "figure.titlesize": 10,
    "figure.labelsize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a dollar sign in a user's label is text
}


@contextmanager
def styled() -> Iterator[None]:
    """Our style for the figures made inside, as a block or a decorator."""
    with plt.rc_context(_STYLE):
        yield


def grid(n: int, size: tuple[float, float] = (2.5, 1.9)) -> tuple[Figure, list[Axes]]:
    """A figure of n panels, each of about this size in inches."""
    columns = n if n <= 3 else min(5, math.ceil(math.sqrt(n)))
    rows, zoom = math.ceil(n / columns), {1: 1.9, 2: 1.35}.get(columns, 1.0)
    figure = plt.figure(
        figsize=(zoom * size[0] * columns + 0.4, zoom * size[1] * rows + 0.6), layout="constrained"
    )
    return figure, [figure.add_subplot(rows, columns, k + 1) for k in range(n)]


def density(axes: Axes, draws: Floats, share: float = 1.0, **style: Any) -> None:
    """A filled density curve whose area is `share`, or a vertical line for a constant."""
    from arviz_stats.base import array_stats

    draws = draws[np.isfinite(draws)]
    if len(draws) and np.ptp(draws) <= 1e-12 * np.abs(draws).max():
        axes.axvline(draws[0], **style)
    elif len(draws):
        x, height, _ = array_stats.kde(draws, bw="silverman")
        (line,) = axes.plot(x, share * height, **style)
        axes.fill_between(x, share * height, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def legend(figure: Figure) -> None:
    """One legend under the figure, with each label that occurs in its panels."""
    # Matplotlib's own search would skip a user's label that starts with an underscore.
    found = {
        str(artist.get_label()): artist
        for axes in figure.axes
        for artist in (*axes.patches, *axes.lines)
        if not str(artist.get_label()).startswith(("_child", "_nolegend_"))
    }
    columns = max(1, min(len(found), int(figure.get_figwidth() / 1.6)))
    figure.legend(found.values(), found.keys(), loc="outside lower center", ncols=columns)
