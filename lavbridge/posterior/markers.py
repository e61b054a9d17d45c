"""Factors whose marker is only a convention, and hardly loads.

Such a factor's unit is the marker's loading on the standardized factor, which may be near zero and
of either sign. Its rows are then ratios, and it points the other way in some draws.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Bools, Floats
from lavbridge.density.values import as_rows, set_defined
from lavbridge.model.diagram import is_path
from lavbridge.model.spec import Spec
from lavbridge.model.standard_form.moves import Rescaling

WEAK_Z = 4.0  # a unit within this many SDs of zero gives the ratios long tails


class Marked(NamedTuple):
    """Factors that share a marker."""

    factors: tuple[str, ...]
    powers: dict[int, int]  # of their unit, for each row that has one
    direction: dict[int, float]  # by loading: where they point, as a unit vector
    unit: Floats  # (draw,): negative where the marker runs against that direction

    @property
    def is_weak(self) -> bool:
        """Whether the unit is within a few SDs of zero."""
        return bool(abs(self.unit.mean()) < WEAK_Z * self.unit.std())


def marked_factors(spec: Spec, values: Floats, like: Sequence[Marked] = ()) -> list[Marked]:
    """Lower-order factors first. Each points as in `like`, or else as its marker mostly does."""
    rows, found = spec.rows, list[Marked]()
    if not any(isinstance(move, Rescaling) for move in spec.form.moves):
        return found
    columns = [*as_rows(values).T, *[0.0] * (len(spec.form.diagram.rows) - len(rows))]
    known = {tuple(own.direction): list(own.direction.values()) for own in like}
    for move in spec.form.moves:
        before = list(columns)
        with np.errstate(all="ignore"):
            move.apply(columns, True)
        if not isinstance(move, Rescaling) or move.powers[next(iter(move.written.weights))] == 2:
            continue
        loadings = [
            k for k, row in enumerate(rows) if move.powers.get(k) == -1 and row.op == "=~"
        ] or list(move.written.weights)
        vectors = np.column_stack([columns[k] / spec.program.unit[k] for k in loadings])
        direction = np.linalg.eigh(vectors.T @ vectors)[1][:, -1]
        signs, marker = np.where(vectors @ direction < 0, -1, 1), move.written.total(columns)
        usual = np.median(signs * marker) * move.written.value
        if (direction @ known[key] if (key := tuple(loadings)) in known else usual) < 0:
            direction, signs = -direction, -signs
        for k, power in move.powers.items():
            columns[k] = columns[k] * signs ** (power % 2)
        unit = signs * marker / move.written.total(before)
        found.append(_marked(spec, dict(zip(loadings, direction.tolist(), strict=True)), unit))
    return found


def _marked(spec: Spec, direction: dict[int, float], unit: Floats) -> Marked:
    nodes, powers = {(spec.rows[k].block, spec.rows[k].source) for k in direction}, {}
    for k, row in enumerate(spec.rows):
        if row.is_cell and row.op != "|":
            to, source = ((row.block, name) in nodes for name in (row.target, row.source))
            powers[k] = to + source if row.op == "~~" else to - source
    names = tuple(sorted({name for _, name in nodes}))
    return Marked(names, {k: power for k, power in powers.items() if power}, direction, unit)


def steadied(values: Floats, marked: Sequence[Marked]) -> Floats:
    """Draws (draw, row) with the factors on their standard scales, where rows can be averaged."""
    values = values.copy()
    for own in marked:
        values[:, list(own.powers)] /= own.unit[:, None] ** np.array(list(own.powers.values()))
    return values


def turned(spec: Spec, values: Floats, marked: Sequence[Marked]) -> Floats:
    """The draws with each factor pointing one way, and so its marker at -1 in some. No likelihood changes."""
    if not (split := [own for own in marked if (own.unit < 0).any()]):
        return values
    rows = as_rows(values).copy()
    for own in split:
        rows[np.ix_(own.unit < 0, [k for k, power in own.powers.items() if power % 2])] *= -1
    set_defined(spec, rows)
    return rows.reshape(values.shape)


def has_long_tails(draws: Floats) -> Bools:
    """For draws (draw, quantity): whether a few of them make up most of the SD."""
    lower, upper = np.quantile(draws, [0.25, 0.75], axis=0)
    return np.asarray(draws.std(axis=0) > 1.5 * (upper - lower))  # twice what a normal has


def nearly_explained(spec: Spec, values: Floats) -> list[str]:
    """The factors whose unit is a residual SD that may be near zero, as under `std_lv` at a high R-squared."""
    found = []
    for move in spec.form.moves:
        k = next(iter(move.written.weights)) if isinstance(move, Rescaling) else -1
        if isinstance(move, Rescaling) and move.powers[k] == 2 and move.written != move.standard:
            into = [j for j, power in move.powers.items() if power == 1 and is_path(spec.rows[j])]
            found += [spec.rows[k].lhs] * bool(has_long_tails(as_rows(values)[:, into]).any())
    return found


def ratio_rows(spec: Spec, values: Floats, weak: Sequence[Marked]) -> Bools:
    """The weakly marked factors' rows that vary, and others that inherit their tails, as a `:=` may."""
    found = np.zeros(len(spec.rows), bool)
    if weak or nearly_explained(spec, values):
        draws = as_rows(values)
        lower, upper = np.quantile(draws, [0.25, 0.75], axis=0)
        found[[k for own in weak for k in own.powers]] = True
        found |= has_long_tails(draws)
        found &= upper - lower > 1e-12 * abs(upper)
    return found
