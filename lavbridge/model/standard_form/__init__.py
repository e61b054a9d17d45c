"""A model's standard form: the same model, identified in a way that does not depend on how it was written.

The default priors are stated for that form, and samplers work in it. Draws are then restated for
the table that the user wrote. So a marker, `std_lv`, effect coding and the origin of time change the
rows' meaning and nothing else.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lavbridge.model.constraints import Relations
from lavbridge.model.data import Data
from lavbridge.model.diagram import Diagram
from lavbridge.model.graph import Graph, with_cells
from lavbridge.model.priors import Prior
from lavbridge.model.scales import find_scales
from lavbridge.model.standard_form.editing import Edit
from lavbridge.model.standard_form.moves import Move, Values
from lavbridge.model.standard_form.origins import recentred
from lavbridge.model.standard_form.scaling import rescaled
from lavbridge.model.table import Row


@dataclass(frozen=True, eq=False)
class StandardForm:
    """Its table has the rows of the written one, in their order, and perhaps more fixed loadings."""

    diagram: Diagram
    moves: Sequence[Move]  # none if the table was written in this form
    back: Sequence[Move]

    def from_written(self, values: Values) -> Values:
        """The values of its rows."""
        values = [*values, *[0.0] * (len(self.diagram.rows) - len(values))]
        for move in self.moves:
            move.apply(values, True)
        return values

    def to_written(self, values: Values) -> Values:
        """The inverse. Any further rows come out as zeros, and `:=` is left as it was."""
        values = list(values)
        for move in self.back:
            move.apply(values, False)
        return values


def standard_form(
    rows: Sequence[Row], relations: Relations, graph: Graph, data: Data, stated: Mapping[int, Prior]
) -> StandardForm:
    """What a stated prior, a bound or a constraint refers to stays as it was written."""

    def edited(diagram: Diagram, edit: Edit) -> Diagram:
        if not edit.moves:
            return diagram
        new = tuple(edit.rows)
        return Diagram(
            new, edit.relations(diagram.relations), with_cells(graph, new, data), diagram.items
        )

    diagram = Diagram(rows, relations, graph, frozenset(data.categories))
    origins = recentred(diagram, stated)
    diagram = edited(diagram, origins)
    scales = rescaled(diagram, find_scales(diagram, stated), data)
    return StandardForm(
        edited(diagram, scales), origins.moves + scales.moves, scales.back + origins.back
    )
