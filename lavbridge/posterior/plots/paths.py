"""The path diagram with its estimates, laid out and drawn by Graphviz."""

import html
import io
from typing import TYPE_CHECKING, Any

import graphviz

from lavbridge.arrays import Floats
from lavbridge.errors import SetupError
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role, Row
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.plots.selection import chosen_group
from lavbridge.posterior.tables import summarize

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FONT, _INK, _FAINT, _ARC = "Helvetica", "#33414e", "#a3abb3", "#3d74a6"
_DPI, _MOST_INCHES = 192, 40


def svg(posterior: Posterior, standardized: bool = True, group: Any = None) -> str:
    """The diagram as an <svg> element."""
    text = _render(diagram(posterior, standardized, group), "svg").decode()
    return text[text.index("<svg") :]


def plot_paths(posterior: Posterior, standardized: bool, group: Any) -> "Figure":
    """The diagram as an image in a figure of its own size."""
    import matplotlib.pyplot as plt

    graph = diagram(posterior, standardized, group)
    graph.attr(dpi=str(_DPI), size=str(_MOST_INCHES))
    image = plt.imread(io.BytesIO(_render(graph, "png")))
    figure = plt.figure(figsize=(image.shape[1] / _DPI, image.shape[0] / _DPI), dpi=_DPI)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(image)
    axes.set_axis_off()
    return figure


def diagram(posterior: Posterior, standardized: bool, group: Any) -> graphviz.Digraph:
    """One group's paths and covariances, with each variable's residual variance under its name."""
    spec, (number, title) = posterior.spec, chosen_group(posterior.spec, group)
    about = summarize(posterior.reported(standardized))
    graph = graphviz.Digraph(
        "paths",
        graph_attr={"rankdir": "LR", "nodesep": "0.16", "ranksep": "0.55", "pad": "0.15"},
        node_attr={"fontname": _FONT, "fontsize": "12", "color": _INK, "style": "filled"},
        edge_attr={"fontname": _FONT, "fontsize": "10", "arrowsize": "0.6"},
    )
    graph.attr(fontname=_FONT, labelloc="t", label=f"<{html.escape(title)}>" if title else "")
    for level in range(spec.graph.n_levels):
        with graph.subgraph(name=f"cluster{level}" if spec.graph.n_levels > 1 else "all") as part:
            part.attr(label=("Within clusters", "Between clusters")[level], color=_FAINT)
            _add_block(part, spec, number * spec.graph.n_levels + level, about)
    return graph


def _number(value: float) -> str:
    text = f"{value:.2f}" if 0.005 <= abs(value) < 1000 or abs(value) < 1e-12 else f"{value:.2g}"
    return text.replace("-", "\N{MINUS SIGN}")


def _add_block(graph: graphviz.Digraph, spec: Spec, block: int, about: dict[str, Floats]) -> None:
    """Nodes get ids of our own, so that a variable's name is only ever escaped text."""
    rows = [(k, row) for k, row in enumerate(spec.rows) if row.block == block]
    links = [
        (k, row)
        for k, row in rows
        if row.op in ("=~", "~") or row.role is Role.COVARIANCE
        if not (row.exogenous or row.modelled_covariate) and (row.free or row.value != 0)
    ]
    ids = {}
    for k, row in rows:
        if row.role is Role.VARIANCE:
            ids[row.lhs] = f"n{k}"
            graph.node(f"n{k}", **_node(spec, row, about["mean"][k]))
    for k, row in links:
        unsure = about["lower"][k] < 0 < about["upper"][k]
        color = _FAINT if unsure else _ARC if row.op == "~~" else _INK
        style = {"color": color, "fontcolor": color, "style": "solid" if row.free else "dashed"}
        if row.op == "~~":
            style |= {"dir": "both", "constraint": "false"}
        graph.edge(ids[row.source], ids[row.target], f" {_number(about['mean'][k])} ", **style)


def _node(spec: Spec, variance: Row, value: float) -> dict[str, str]:
    name, label = variance.lhs, html.escape(variance.lhs)
    if not variance.exogenous:
        label += f'<br/><font point-size="8" color="#6b7681">{_number(value)}</font>'
    if name in spec.graph.latent:
        return {"label": f"<{label}>", "shape": "ellipse", "fillcolor": "#dfeaf5", "width": "1"}
    box = {"shape": "box", "fillcolor": "#f7f7f4", "height": "0.36", "width": "0.6"}
    return box | {"label": f"<{label}>", "margin": "0.08,0.02"}


def _render(graph: graphviz.Digraph, kind: str) -> bytes:
    try:
        return bytes(graph.pipe(format=kind, quiet=True))
    except graphviz.ExecutableNotFound:
        raise SetupError(
            "Path diagrams need Graphviz's dot on the PATH. Install it from conda-forge or with "
            "your system's package manager, as graphviz."
        ) from None
    except graphviz.CalledProcessError as error:
        raise SetupError(f"Graphviz could not draw the diagram: {error.stderr!r}") from None
