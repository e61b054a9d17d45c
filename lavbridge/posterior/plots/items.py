"""Plots of items' response and information curves."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lavbridge.arrays import Floats
from lavbridge.errors import ModelError, listing, suggestion
from lavbridge.model.data import label_text
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.plots.canvas import grid, legend, styled
from lavbridge.posterior.plots.curves import Curves, Measurement
from lavbridge.posterior.plots.selection import Names, as_list, chosen_group
from lavbridge.posterior.tables import summarize

_DRAWS = 400


@styled()
def plot_items(posterior: Posterior, items: Names, kind: str, group: Any, prob: float) -> Figure:
    """A panel for each item and factor that it loads on."""
    if kind not in ("response", "information"):
        raise ModelError(f'kind must be "response" or "information", not {kind!r}.')
    posterior.family.require(Trait.PATHS, "plot_items()", "Use plot_forest().")
    spec, (number, title) = posterior.spec, chosen_group(posterior.spec, group)
    pairs = _loadings(spec, number, items)
    causes = spec.graph.paths[spec.graph.paths[:, 1] == number * spec.graph.n_levels, 2]
    for item, _ in pairs:
        # Its other causes are integrated out as normal.
        if np.sum(causes == spec.graph.nodes.index(item)) > 1:
            what = f"The curve of {item}, which has several causes,"
            posterior.family.require(Trait.NORMAL_FACTORS, what, "Name other items in items=.")
    measured = Measurement(spec, posterior.reported_draws(posterior.spaced(_DRAWS)), number)
    curves = {pair: measured.curves(*pair) for pair in pairs}
    if kind == "information":
        curves |= _totals(measured, curves)
    figure, panels = grid(len(curves), (2.3, 1.8))
    for axes, ((item, factor), curve) in zip(panels, curves.items(), strict=True):
        axes.set(title=item, xlabel=factor, xlim=(curve.x[0], curve.x[-1]))
        if kind == "information":
            _band(
                axes,
                curve.x,
                curve.information,
                prob,
                color="C0" if (item, factor) in pairs else "C1",
            )
        else:
            _responses(axes, curve, spec, item, prob)
    if kind == "information":
        top = max(axes.get_ylim()[1] for axes in panels[: len(pairs)])
        for axes in panels:
            axes.set_ylim(0, max(top, axes.get_ylim()[1]) * 1.05)
    ordinal = [item in spec.data.categories for item, _ in pairs]
    response = ["Category probability"] * any(ordinal) + ["Expected response"] * (not all(ordinal))
    what = "Information" if kind == "information" else " or ".join(response).capitalize()
    figure.suptitle(f"{what}, with {100 * prob:g}% bands" + f". {title}" * bool(title))
    if kind == "response" and any(ordinal):
        legend(figure)
    return figure


def _loadings(spec: Spec, group: int, items: Names) -> list[tuple[str, str]]:
    pairs = [
        (row.rhs, row.lhs)
        for row in spec.rows
        if row.op == "=~" and row.block == group * spec.graph.n_levels
        if row.rhs in spec.graph.observed and (row.free or row.value != 0)
    ]
    if not pairs:
        raise ModelError(
            "There are no item curves: no observed variable loads on a level-1 factor."
        )
    known = list(dict.fromkeys(item for item, _ in pairs))
    for name in (names := known if items is None else as_list(items)):
        if name not in known:
            raise ModelError(
                f"{name!r} is not one of the indicators, {listing(known)}.{suggestion(name, known)}"
            )
    return [pair for pair in pairs if pair[0] in names]


def _totals(
    measured: Measurement, curves: dict[tuple[str, str], Curves]
) -> dict[tuple[str, str], Curves]:
    """For each factor, the information of the items shown, where it is their sum."""
    totals = {}
    for factor in dict.fromkeys(factor for _, factor in curves):
        own = {item: curve for (item, along), curve in curves.items() if along == factor}
        if len(own) > 1 and measured.are_independent(list(own), factor):
            total = np.sum([curve.information for curve in own.values()], axis=0)
            totals[f"{len(own)} items together", factor] = next(iter(own.values()))._replace(
                information=total
            )
    return totals


def _responses(axes: Axes, curve: Curves, spec: Spec, item: str, prob: float) -> None:
    """A category has one colour in all panels. A binary item shows only its higher one."""
    if item not in spec.data.categories:
        _band(axes, curve.x, curve.response[..., 0], prob, color="0.3")
        return
    by_size = sorted(spec.data.categories.values(), key=len, reverse=True)
    known = list(dict.fromkeys(label_text(value) for values in by_size for value in values))
    shown = list(enumerate(spec.data.categories[item]))
    for k, category in shown[1:] if len(shown) == 2 else shown:
        place = known.index(label_text(category))
        color = (
            f"C{place}" if len(known) <= 10 else matplotlib.colormaps["turbo"](place / len(known))
        )
        _band(
            axes,
            curve.x,
            curve.response[..., k],
            prob,
            color=color,
            label=f"response {known[place]}",
        )
    axes.set_ylim(0, 1)


def _band(axes: Axes, x: Floats, draws: Floats, prob: float, **style: Any) -> None:
    about = summarize(draws, prob)
    axes.plot(x, about["median"], linewidth=1.2, **style)
    axes.fill_between(
        x, about["lower"], about["upper"], color=style["color"], alpha=0.2, linewidth=0
    )
