"""A table under another identification, with the moves that lead to it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from lavbridge.model.constraints import Constraint, Relations, retied
from lavbridge.model.standard_form.moves import Move
from lavbridge.model.table import Row


@dataclass
class Edit:
    """Rows keep their numbers. Any new ones come last."""

    rows: list[Row]
    moves: list[Move] = field(default_factory=list)  # in the order that leads to the standard form
    back: list[Move] = field(default_factory=list)  # the same, in the order that leads back
    ties: list[Sequence[int]] = field(default_factory=list)
    dropped: list[Constraint] = field(default_factory=list)

    def fix(self, rows: Iterable[int], value: float) -> None:
        """Fix some rows."""
        for k in rows:
            self.rows[k] = replace(self.rows[k], free=False, value=value)

    def free(self, rows: Sequence[int]) -> None:
        """Make some fixed rows one parameter."""
        for k in rows:
            self.rows[k] = replace(self.rows[k], free=True, value=math.nan, prior=None)
        self.ties.append(rows)

    def forget_starts(self, rows: Iterable[int]) -> None:
        """A start() is on the scale of the table as it was written."""
        for k in rows:
            if self.rows[k].free and not math.isnan(self.rows[k].value):
                self.rows[k] = replace(self.rows[k], value=math.nan)

    def relations(self, old: Relations) -> Relations:
        """The ties and constraints of the edited rows."""
        return retied(self.rows, old, self.ties, self.dropped)
