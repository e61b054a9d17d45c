"""The path diagram with its estimates, laid out and drawn by Graphviz."""

import html
import io
from collections import Counter
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import graphviz

from lavbridge.arrays import Floats
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role, Row
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.plots.layout import Arc, render
from lavbridge.posterior.plots.selection import chosen_group
from lavbridge.posterior.standardize import Standardized
from lavbridge.posterior.tables import plotted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FONT, _INK, _FAINT, _ARC = "Helvetica", "#33414e", "#a3abb3", "#3d74a6"
_DPI, _MOST_INCHES = 192, 40


def svg(posterior: Posterior, standardized: Standardized = True, group: Any = None) -> str:
    """The diagram as an <svg> element."""
    text = render(*diagram(posterior, standardized, group), "svg").decode()
    return text[text.index("<svg") :]


def plot_paths(posterior: Posterior, standardized: Standardized, group: Any) -> Figure:
    """The diagram as an image in a figure of its own size."""
    import matplotlib.pyplot as plt

    graph, arcs = diagram(posterior, standardized, group)
    graph.attr(dpi=str(_DPI), size=str(_MOST_INCHES))
    image = plt.imread(io.BytesIO(render(graph, arcs, "png")))
    figure = plt.figure(figsize=(image.shape[1] / _DPI, image.shape[0] / _DPI), dpi=_DPI)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(image)
    axes.set_axis_off()
    return figure


def diagram(
    posterior: Posterior, standardized: Standardized, group: Any
) -> tuple[graphviz.Digraph, list[Arc]]:
    """One group's paths and covariances, with each variable's residual variance under its name."""
    posterior.family.require(Trait.PATHS, "A path diagram", "Use plot_forest().")
    spec, (number, title) = posterior.spec, chosen_group(posterior.spec, group)
    about = plotted(posterior, standardized)
    graph = graphviz.Digraph(
        "paths",
        graph_attr={"rankdir": "LR", "nodesep": "0.12", "newrank": "true", "pad": "0.15"},
        node_attr={"fontname": _FONT, "fontsize": "12", "color": _INK, "style": "filled"},
        edge_attr={"fontname": _FONT, "fontsize": "10", "arrowsize": "0.6"},
    )
    into = Counter((row.block, row.target) for row in spec.rows if row.op in ("=~", "~"))
    # Crossing paths need more room for their labels.
    graph.attr(ranksep="1.3" if sum(count > 1 for count in into.values()) > 2 else "0.55")
    graph.attr(fontname=_FONT, labelloc="t", label=f"<{html.escape(title)}>" if title else "")
    arcs = []
    for level in range(spec.graph.n_levels):
        with graph.subgraph(name=f"cluster{level}" if spec.graph.n_levels > 1 else "all") as part:
            part.attr(label=("Within clusters", "Between clusters")[level], peripheries="0")
            arcs += _add_block(part, spec, number * spec.graph.n_levels + level, about)
    return graph, arcs


def _number(value: float) -> str:
    text = f"{value:.2f}" if 0.005 <= abs(value) < 1000 or abs(value) < 1e-12 else f"{value:.2g}"
    return text.replace("-", "\N{MINUS SIGN}")


def _add_block(
    graph: graphviz.Digraph, spec: Spec, block: int, about: dict[str, Floats]
) -> list[Arc]:
    """Returns the covariances that are left to draw. Nodes get ids, so names stay escaped text."""
    rows = {k: row for k, row in enumerate(spec.rows) if row.block == block and row.is_cell}
    ids = {row.lhs: f"n{k}" for k, row in rows.items() if row.role is Role.VARIANCE}
    links = {
        k: row
        for k, row in rows.items()
        if row.op in ("=~", "~") or row.role is Role.COVARIANCE
        if not (row.exogenous or row.modelled_covariate) and (row.free or row.value != 0)
    }
    for k, row in rows.items():
        if row.role is Role.VARIANCE:
            graph.node(ids[row.lhs], **_node(spec, row, about["mean"][k]))
    sides = _sides(graph, list(links.values()), ids)
    arcs = []
    for k, row in links.items():
        unsure, label = about["lower"][k] < 0 < about["upper"][k], f" {_number(about['mean'][k])} "
        color = _FAINT if unsure else _ARC if row.op == "~~" else _INK
        style = {"color": color, "fontcolor": color, "style": "solid" if row.free else "dashed"}
        if row.op != "~~":
            port = "w" if sides.get(row.target) == 1 else "_"
            graph.edge(ids[row.source], ids[row.target], label, headport=port, **style)
        elif sides.get(row.lhs, 0) * sides.get(row.rhs, 0) == 1:
            arcs.append(Arc((ids[row.lhs], ids[row.rhs]), sides[row.lhs], label, style))
        else:
            # dot writes labels across edges within a rank, so this is a node with two arrows.
            graph.node(f"n{k}", label, fontcolor=color, shape="plain", style="", fontsize="10")
            for name in (row.lhs, row.rhs):
                graph.edge(f"n{k}", ids[name], **style)
    return arcs


def _sides(graph: graphviz.Digraph, links: list[Row], ids: dict[str, str]) -> dict[str, int]:
    """Stand correlated causes in a column on the left (-1), and final outcomes on the right (1)."""
    paths = [row for row in links if row.op != "~~"]
    sources, targets = {row.source for row in paths}, {row.target for row in paths}
    pairs = [{row.lhs, row.rhs} for row in links if row.op == "~~"]
    inner = {name for pair in pairs if pair & targets for name in pair}
    left = [name for name in ids if name not in targets | inner and any(name in p for p in pairs)]
    right = list(dict.fromkeys(row.target for row in paths if row.target not in sources))
    with graph.subgraph(graph_attr={"rank": "same"}) as column:
        for name in left:
            column.node(ids[name])
    with graph.subgraph(graph_attr={"rank": "same"}) as column:
        for above, below in pairwise(right):  # keeps the order of the syntax
            column.edge(ids[above], ids[below], style="invis")
    return dict.fromkeys(left, -1) | dict.fromkeys(right, 1)


def _node(spec: Spec, variance: Row, value: float) -> dict[str, str]:
    name, label = variance.lhs, html.escape(variance.lhs)
    if not variance.exogenous:
        label += f'<br/><font point-size="8" color="#6b7681">{_number(value)}</font>'
    if name in spec.graph.latent:
        return {"label": f"<{label}>", "shape": "ellipse", "fillcolor": "#dfeaf5", "width": "1"}
    box = {"shape": "box", "fillcolor": "#f7f7f4", "height": "0.36", "width": "0.6"}
    return box | {"label": f"<{label}>", "margin": "0.08,0.02"}
