"""Changes of unobserved variables that leave the likelihood as it is, on a tape's values or on draws."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from lavbridge.model.constraints import linear_form
from lavbridge.model.diagram import Diagram, Node, source, target
from lavbridge.model.scales import Scale

type Values = list[Any]  # for each row: a float, an array of draws or a tape's `Value`


class Move(Protocol):
    """One change, between the table as it was written and its standard form."""

    def apply(self, values: Values, to_standard: bool) -> None:
        """Replace the values."""


class Pin(NamedTuple):
    """What sets a scale or an origin: a weighted sum of rows has a value."""

    weights: Mapping[int, float]
    value: float

    def total(self, values: Values | Mapping[int, Any]) -> Any:
        """The sum."""
        return sum(weight * values[k] for k, weight in self.weights.items())


def scale_pin(diagram: Diagram, scale: Scale) -> Pin:
    """What sets a scale that is a convention."""
    rows = diagram.rows
    if scale.coding:
        weights, constant = linear_form(scale.coding[0], rows, diagram.relations) or ({}, 0.0)
        return Pin(weights, -constant)
    fixed = scale.markers or [k for k in scale.variances if not rows[k].free]
    k = max(fixed, key=lambda k: abs(rows[k].value))
    return Pin({k: 1.0}, rows[k].value)


@dataclass(frozen=True)
class Rescaling:
    """Multiplies some latent variables by whatever makes a pin hold."""

    powers: Mapping[int, int]
    written: Pin
    standard: Pin

    def apply(self, values: Values, to_standard: bool) -> None:
        pin = self.standard if to_standard else self.written
        ratio = pin.total(values) / pin.value
        by = 1 / np.sqrt(ratio) if self.powers[next(iter(pin.weights))] == 2 else ratio
        factors = {1: by, 2: by**2, -1: 1 / by}
        for k, power in self.powers.items():
            values[k] = values[k] * factors[power]


@dataclass(frozen=True)
class Shift:
    """Adds to some latent variables whatever makes a pin hold."""

    diagram: Diagram
    nodes: Sequence[Node]
    absorbing: Collection[int]  # the intercepts that are free in either table
    written: Pin
    standard: Pin

    def apply(self, values: Values, to_standard: bool) -> None:
        pin = self.standard if to_standard else self.written
        changes = shift_changes(self.diagram, self.nodes, self.absorbing, values)
        by = (pin.value - pin.total(values)) / pin.total(changes)
        for k, change in changes.items():
            values[k] = values[k] + by * change


def shift_changes(
    diagram: Diagram, nodes: Sequence[Node], absorbing: Collection[int], values: Values
) -> dict[int, Any]:
    """How intercepts and thresholds change as some nodes rise by 1.

    The rise runs down the paths until a free intercept, or an observed variable's, takes it up.
    """
    moved: dict[Node, Any] = dict.fromkeys(nodes, 1.0)
    changes: dict[int, Any] = defaultdict(float)
    blocks = {block for block, _ in nodes}
    for node in (node for node in diagram.depth if node[0] in blocks):
        causes = [(k, source(diagram.rows[k])) for k in diagram.incoming[node]]
        effects = [values[k] * moved[cause] for k, cause in causes if cause in moved]
        own = diagram.intercept.get(node, -1)
        if node in nodes:
            changes[own] = 1.0 - sum(effects)
        elif effects and (own in absorbing or node[1] not in diagram.latent | diagram.items):
            changes[own] = -sum(effects)
        elif effects:
            moved[node] = sum(effects)
            changes |= dict.fromkeys(diagram.thresholds[node], moved[node])
    return changes


@dataclass(frozen=True)
class Shear:
    """Replaces a factor a by a + t b in one block, which takes t times a's loadings off b's."""

    t: float
    sums: Sequence[
        tuple[int, int, float]
    ]  # a row, the row that is added to it, and how many t times
    variances: tuple[int, int] | None  # a's and b's

    def apply(self, values: Values, to_standard: bool) -> None:
        t = self.t if to_standard else -self.t
        additions = [(k, times * t * values[other]) for k, other, times in self.sums]
        if self.variances:
            additions.append((self.variances[0], t * t * values[self.variances[1]]))
        for k, addition in additions:
            values[k] = values[k] + addition


def shear(
    diagram: Diagram, cells: Mapping[tuple[str, Node, str], int], a: Node, b: Node, t: float
) -> Shear | None:
    """None if the table lacks a row that would not be zero. `cells` come from `cell_index`."""
    rows, block = diagram.rows, a[0]
    wanted = [(("path", target(rows[k]), b[1]), k, -1.0) for k in diagram.outgoing[a]]
    wanted += [(("path", a, rows[k].source), k, 1.0) for k in diagram.incoming[b]]
    wanted += [
        (("~~", a, name), k, 2.0 if (block, name) == a else 1.0)
        for (_, name), k in diagram.covariances[b].items()
    ]
    if b in diagram.intercept:
        wanted.append((("path", a, ""), diagram.intercept[b], 1.0))
    if b in diagram.variance:
        wanted.append((("~~", a, b[1]), diagram.variance[b], 1.0))
    if any(cell not in cells for cell, _, _ in wanted) or (
        b in diagram.variance and a not in diagram.variance
    ):
        return None
    variances = (diagram.variance[a], diagram.variance[b]) if b in diagram.variance else None
    return Shear(t, [(cells[cell], k, times) for cell, k, times in wanted], variances)


def cell_index(diagram: Diagram) -> dict[tuple[str, Node, str], int]:
    """Each row but the thresholds, zeros included, by its kind, its target and its source."""
    cells = {}
    for k, row in enumerate(diagram.rows):
        if row.is_cell and row.op != "|":
            cells["~~" if row.op == "~~" else "path", target(row), row.source] = k
            if row.op == "~~":
                cells["~~", source(row), row.target] = k
    return cells
