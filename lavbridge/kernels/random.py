"""Random draws that numpy's Generator does not offer."""

import math

from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.kernels.jit import kernel


@kernel
def truncated_normal(rng: Generator, lower: float, upper: float) -> float:
    """A standard normal draw between two bounds, exact however far out they lie (Robert 1995).

    Rejection from the normal, a uniform or an exponential, whichever accepts most.
    """
    sign = 1.0
    if abs(lower) > abs(upper):
        sign, lower, upper = -1.0, -upper, -lower
    if not lower < upper:
        return sign * lower
    nearest = max(lower, 0.0)
    if (upper - lower) * max(1.0, 1.5 * nearest) < 2.0:
        while True:
            x = lower + (upper - lower) * rng.random()
            if 2.0 * rng.standard_exponential() >= x * x - nearest * nearest:
                return sign * x
    if lower < 0.3:
        while True:
            x = rng.standard_normal()
            x = abs(x) if lower >= 0.0 else x
            if lower < x < upper:
                return sign * x
    rate = 0.5 * (lower + math.hypot(lower, 2.0))
    while True:
        x = lower + rng.standard_exponential() / rate
        if x < upper and 2.0 * rng.standard_exponential() >= (x - rate) ** 2:
            return sign * x


@kernel
def wishart_row(rng: Generator, row: int, df: float, out: Floats, k: int) -> None:
    """One of the min(k, df) rows whose cross-products are those of df standard normal k-vectors.

    This is Bartlett's decomposition. A negative `row` gives an ordinary normal vector.
    """
    for i in range(k):
        out[i] = rng.standard_normal() if i > row else 0.0
    if row >= 0:
        out[row] = math.sqrt(2.0 * rng.standard_gamma(0.5 * (df - row)))
