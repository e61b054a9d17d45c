"""The chance of a right answer in each cell: an item, with the profiles that it cannot tell apart."""

import math
from typing import NamedTuple

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.jit import kernel
from lavbridge.kernels.ragged import Ragged
from lavbridge.kernels.tape import softplus

WRONG, RIGHT, MISSING = 0, 1, 2


class Items(NamedTuple):
    """An item's first cell holds the profile in which nothing is mastered.

    A `logistic` cell's logit is the sum of its table rows. Otherwise an item has two cells of one
    row each: the chance of a guess, and the chance of a slip.
    """

    start: Ints  # (item + 1,): offsets into the cells
    rows: Ragged  # for each cell
    logistic: bool


@kernel
def set_log_chances(items: Items, values: Floats, log_chance: Floats) -> None:
    """Fill (cell, answer). The column for MISSING stays zero."""
    for cell in range(log_chance.shape[0]):
        total = 0.0
        for at in range(items.rows.start[cell], items.rows.start[cell + 1]):
            total += values[items.rows.items[at]]
        if items.logistic:
            log_chance[cell, WRONG] = -softplus(total)
            log_chance[cell, RIGHT] = log_chance[cell, WRONG] + total
        else:
            error = WRONG if cell % 2 else RIGHT
            log_chance[cell, error] = math.log(total)
            log_chance[cell, 1 - error] = math.log1p(-total)


@kernel
def add_item_derivatives(
    items: Items, log_chance: Floats, answers: Floats, d_values: Floats
) -> None:
    """The derivatives of the sum of answers * log_chance, both shaped (cell, answer)."""
    for cell in range(log_chance.shape[0]):
        wrong, right = math.exp(log_chance[cell, WRONG]), math.exp(log_chance[cell, RIGHT])
        slope = answers[cell, RIGHT] * wrong - answers[cell, WRONG] * right
        if not items.logistic:
            slope /= -wrong * right if cell % 2 else wrong * right
        for at in range(items.rows.start[cell], items.rows.start[cell + 1]):
            d_values[items.rows.items[at]] += slope
