"""Runs Graphviz, and adds the arcs that its own routing would tangle."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import graphviz

from lavbridge.errors import SetupError

_FIRST_REACH, _NEXT_REACH, _ARROW = 24.0, 30.0, 6.0  # in points


class Arc(NamedTuple):
    """A two-headed arrow beside a column of nodes: on its left (-1) or its right (1)."""

    ends: tuple[str, str]
    side: int
    label: str
    style: dict[str, str]


def render(graph: graphviz.Digraph, arcs: Sequence[Arc], kind: str) -> bytes:
    """dot places the graph, and neato draws it as placed, together with the arcs."""
    try:
        if not arcs:
            return bytes(graph.pipe(kind, quiet=True))
        placed = graph.pipe("dot", quiet=True, encoding="utf-8")
        nodes = json.loads(graph.pipe("json0", quiet=True))["objects"]
        extra = _drawn(arcs, {node["name"]: node for node in nodes})
        source = placed[: placed.rindex("}")] + "".join(extra.body) + "}"
        return bytes(graphviz.Source(source, engine="neato").pipe(kind, neato_no_op=2, quiet=True))
    except graphviz.ExecutableNotFound:
        raise SetupError(
            "Path diagrams need Graphviz's dot on the PATH. Install it from conda-forge or with "
            "your system's package manager, as graphviz."
        ) from None
    except graphviz.CalledProcessError as error:
        raise SetupError(f"Graphviz could not draw the diagram: {error.stderr!r}") from None


def _drawn(arcs: Sequence[Arc], nodes: dict[str, Any]) -> graphviz.Digraph:
    """An arc that passes more nodes reaches further out, so that no two labels meet."""
    extra = graphviz.Digraph()
    extra.attr(bb="", outputorder="edgesfirst")
    for side in (-1, 1):
        own = [arc for arc in arcs if arc.side == side]
        at = {name: _port(nodes[name], side) for arc in own for name in arc.ends}
        order = sorted(at, key=lambda name: at[name][1])
        spans = [abs(order.index(arc.ends[0]) - order.index(arc.ends[1])) for arc in own]
        outermost = side * max((side * x for x, _ in at.values()), default=0.0)
        for arc, span in zip(own, spans, strict=True):
            apex = outermost + side * (_FIRST_REACH + _NEXT_REACH * sorted(set(spans)).index(span))
            _add_arc(extra, arc, at[arc.ends[0]], at[arc.ends[1]], apex)
    return extra


def _port(node: dict[str, Any], side: int) -> tuple[float, float]:
    x, y = map(float, node["pos"].split(","))
    return x + side * 36 * float(node["width"]), y


def _add_arc(
    graph: graphviz.Digraph,
    arc: Arc,
    start: tuple[float, float],
    end: tuple[float, float],
    apex: float,
) -> None:
    (x0, y0), (x1, y1) = start, end
    inner0, inner1 = x0 + arc.side * _ARROW, x1 + arc.side * _ARROW
    control = (8 * apex - inner0 - inner1) / 6  # puts the cubic's midpoint at the apex
    spline = f"s,{x0},{y0} e,{x1},{y1} {inner0},{y0} {control},{y0} {control},{y1} {inner1},{y1}"
    graph.edge(*arc.ends, pos=spline, dir="both", **arc.style)
    graph.node(
        "_".join(arc.ends),
        arc.label,
        pos=f"{apex},{(y0 + y1) / 2}",
        shape="plain",
        fontsize="10",
        fillcolor="white",
        fontcolor=arc.style["fontcolor"],
    )
