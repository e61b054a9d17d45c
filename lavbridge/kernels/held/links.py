"""The probability of each row's answer to one item, and its derivatives.

Everything is divided by the item's scale. A row comes as x, its linear predictor less the middle of
its category. A row without an answer has the category after the last.
"""

import math

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.jit import kernel
from lavbridge.kernels.quadrature_items import LOGIT, PARTIAL_CREDIT
from lavbridge.kernels.quantiles import normal_cdf, normal_density

# An item's table has a row for each category, and these columns. The last two gather derivatives.
CUT, MIDDLE, _LOWER, _UPPER, _SHARE, _WIDENING, _TERM, D_CUT, D_MIDDLE = range(9)
TABLE_WIDTH = 9
_SMALLEST = 1e-200


@kernel
def set_table(table: Floats, size: int) -> None:
    """Complete a table whose CUT holds the threshold below each category but the first."""
    for c in range(size):
        lower, upper = table[max(c, 1), CUT], table[min(c + 1, size - 1), CUT]
        odds = math.exp(-0.5 * abs(upper - lower))
        table[c, MIDDLE] = 0.5 * (lower + upper)
        table[c, _LOWER] = odds if c > 0 else 0.0
        table[c, _UPPER] = odds if c < size - 1 else 0.0
        table[c, _SHARE] = -math.expm1(lower - upper) if 0 < c < size - 1 else 1.0
        table[c, _WIDENING] = 1.0 / table[c, _SHARE]
    table[size, _SHARE] = table[size, _WIDENING] = 1.0


@kernel
def _logit(table: Floats, codes: Ints, x: Floats, chance: Floats, slope: Floats) -> None:
    """P(y >= c) P(y <= c) (1 - exp(-gap)), which has no difference of near numbers."""
    for r in range(codes.size):
        chance[r] = math.exp(min(max(x[r], -400.0), 400.0))
    for r in range(codes.size):
        c, odds = codes[r], chance[r]
        at_least, at_most = odds / (odds + table[c, _LOWER]), 1.0 / (1.0 + table[c, _UPPER] * odds)
        chance[r], slope[r] = at_least * at_most * table[c, _SHARE], at_most - at_least
        table[c, D_CUT] += at_least - table[c, _WIDENING]
        table[c + 1, D_CUT] += table[c, _WIDENING] - at_most


@kernel
def _below_and_density(z: float) -> tuple[float, float]:
    return (0.0, 0.0) if z < -37.0 else (normal_cdf(z), normal_density(z))


@kernel
def _probit(
    table: Floats, size: int, codes: Ints, x: Floats, chance: Floats, slope: Floats
) -> None:
    """An interval is mirrored into the lower tail, where digits are kept."""
    for r in range(codes.size):
        c, chance[r], slope[r] = codes[r], 1.0, 0.0
        if c == size:
            continue
        half = table[c, MIDDLE] - table[c, CUT] if 0 < c < size - 1 else 0.0
        mirrored = c > 0 and (c == size - 1 or x[r] < 0.0)
        center = max(x[r] if mirrored else -x[r], -29.0 - half)
        near, at_near = _below_and_density(center + half)
        far, at_far = _below_and_density(center - half if 0 < c < size - 1 else -math.inf)
        chance[r] = max(near - far, _SMALLEST)
        at_lower, at_upper = (at_near, at_far) if mirrored else (at_far, at_near)
        slope[r] = (at_lower - at_upper) / chance[r]
        table[c, D_CUT] -= at_lower / chance[r]
        table[c + 1, D_CUT] += at_upper / chance[r]


@kernel
def _partial_credit(
    table: Floats, size: int, codes: Ints, x: Floats, chance: Floats, slope: Floats
) -> None:
    for r in range(codes.size):
        c, chance[r], slope[r] = codes[r], 1.0, 0.0
        if c == size:
            continue
        predictor, top, total, above = x[r] + table[c, MIDDLE], 0.0, 0.0, 0.0
        table[0, _TERM] = 0.0
        for k in range(1, size):
            table[k, _TERM] = table[k - 1, _TERM] + predictor - table[k, CUT]
            top = max(top, table[k, _TERM])
        for k in range(size):
            table[k, _TERM] = math.exp(table[k, _TERM] - top)
            total += table[k, _TERM]
        chance[r] = max(table[c, _TERM] / total, _SMALLEST)
        for k in range(size - 1, 0, -1):
            above += table[k, _TERM]
            excess = above / total - (1.0 if c >= k else 0.0)
            table[k, D_CUT] += excess
            slope[r] -= excess


@kernel
def respond(
    link: int, table: Floats, size: int, codes: Ints, x: Floats, chance: Floats, slope: Floats
) -> None:
    """Set each row's `chance`, and the `slope` of its log in the predictor. Add to D_CUT."""
    if link == LOGIT:
        _logit(table, codes, x, chance, slope)
    elif link == PARTIAL_CREDIT:
        _partial_credit(table, size, codes, x, chance, slope)
    else:
        _probit(table, size, codes, x, chance, slope)
