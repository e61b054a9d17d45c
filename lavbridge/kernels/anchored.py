"""The likelihood of ordinal items given each response's place within its category.

The continuous response y* behind a cell is held as a place w, relative to the thresholds t:

    y* = t[c-1] + w (t[c] - t[c-1])     in a middle category c,
    y* = t[0] - w sd,  t[last] + w sd   in the end ones, with sd the item's implied SD.

A step on the parameters with w fixed carries y* along with the thresholds and the item's scale,
so it is not pinned as it would be with y* fixed. The density is the normal one of y*, times the
Jacobian of each cell.
"""

import math
from typing import Any, NamedTuple

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.jit import generic, implements, kernel
from lavbridge.kernels.linalg import fill
from lavbridge.kernels.structure import Implied, Structure
from lavbridge.kernels.target import log_likelihood


class AnchoredWork(NamedTuple):
    """`rows` is a normal likelihood with the rows in `y`, and minus its derivative in `work.weighted`."""

    rows: Any
    place: Floats  # (row, item): w
    line: Floats  # (group, item, category, 2): y* = line[0] + line[1] w
    d_line: Floats


class Anchored(NamedTuple):
    """Rows are sorted by group."""

    items: Ints  # the node of each ordinal item
    n_categories: Ints  # (item,)
    category: Ints  # (row, item): -1 where missing
    counts: Floats  # (group, item, category)
    n_placed: Floats  # the same, but zero for an item whose y* the rows hold in their own way
    threshold_rows: Ints  # (group, item, threshold): rows of the table
    group_start: Ints  # (group + 1,): offsets into rows
    n_levels: int
    work: AnchoredWork
    cost: float


@generic
def from_places(rows: Any, structure: Structure, implied: Implied) -> None:
    """Set the cells of `y` that the rows hold in their own way, if there are any."""


@generic
def to_places(rows: Any, structure: Structure, implied: Implied, drawn: bool) -> None:
    """The inverse of `from_places`. `drawn` says that a completion has just drawn the missing cells."""


@kernel
def set_lines(data: Anchored, implied: Implied) -> float:
    """Set each category's line. Returns the log Jacobian."""
    total = 0.0
    for group in range(data.counts.shape[0]):
        for item in range(data.items.size):
            line, rows, last = (
                data.work.line[group, item],
                data.threshold_rows[group, item],
                data.n_categories[item] - 1,
            )
            sd = math.sqrt(implied.cov[group * data.n_levels, data.items[item], data.items[item]])
            for c in range(last + 1):
                line[c, 0] = implied.values[rows[max(c - 1, 0)]]
                line[c, 1] = (
                    -sd if c == 0 else sd if c == last else implied.values[rows[c]] - line[c, 0]
                )
                if data.n_placed[group, item, c] > 0.0:
                    total += data.n_placed[group, item, c] * math.log(abs(line[c, 1]))
    return total


@kernel
def set_responses(data: Anchored) -> None:
    """y* from the places."""
    y, place = data.work.rows.y, data.work.place
    for group in range(data.counts.shape[0]):
        line = data.work.line[group]
        for r in range(data.group_start[group], data.group_start[group + 1]):
            for item in range(data.items.size):
                c = data.category[r, item]
                if c >= 0:
                    y[r, data.items[item]] = line[item, c, 0] + line[item, c, 1] * place[r, item]


@kernel
def set_places(data: Anchored) -> None:
    """The places from y*."""
    y, place = data.work.rows.y, data.work.place
    for group in range(data.counts.shape[0]):
        line = data.work.line[group]
        for r in range(data.group_start[group], data.group_start[group + 1]):
            for item in range(data.items.size):
                c = data.category[r, item]
                if c >= 0:
                    place[r, item] = (y[r, data.items[item]] - line[item, c, 0]) / line[item, c, 1]


@kernel
def _add_derivatives(data: Anchored, implied: Implied, group: int) -> None:
    work, d_line = data.work, data.work.d_line[group]
    weighted = work.rows.work.weighted
    fill(d_line, 0.0)
    for r in range(data.group_start[group], data.group_start[group + 1]):
        for item in range(data.items.size):
            c = data.category[r, item]
            if c >= 0:
                d = weighted[r, data.items[item]]
                d_line[item, c, 0] -= d
                d_line[item, c, 1] -= d * work.place[r, item]
    for item in range(data.items.size):
        rows, node, last = (
            data.threshold_rows[group, item],
            data.items[item],
            data.n_categories[item] - 1,
        )
        for c in range(last + 1):
            if data.n_placed[group, item, c] == 0.0:
                continue
            slope = work.line[group, item, c, 1]
            d_slope = d_line[item, c, 1] + data.n_placed[group, item, c] / slope
            implied.d_values[rows[max(c - 1, 0)]] += d_line[item, c, 0]
            if 0 < c < last:
                implied.d_values[rows[c]] += d_slope
                implied.d_values[rows[c - 1]] -= d_slope
            else:
                implied.d_cov[group * data.n_levels, node, node] += 0.5 * d_slope / slope


@implements(log_likelihood, Anchored)
def _log_likelihood(data: Anchored, structure: Structure, implied: Implied, derive: bool) -> float:
    total = set_lines(data, implied)
    set_responses(data)
    total += log_likelihood(data.work.rows, structure, implied, derive)
    for group in range(data.counts.shape[0] if derive else 0):
        _add_derivatives(data, implied, group)
    return total
