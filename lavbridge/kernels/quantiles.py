"""The normal distribution, and its variates as functions of uniform ones."""

import math

from lavbridge.kernels.jit import kernel

# Acklam's rational approximations, whose relative error is under 1.2e-9.
_CENTER = (
    (-39.69683028665376, 220.9460984245205, -275.9285104469687,
     138.3577518672690, -30.66479806614716, 2.506628277459239),
    (-54.47609879822406, 161.5858368580409, -155.6989798598866,
     66.80131188771972, -13.28068155288572, 1.0),
)  # fmt: skip
_TAIL = (
    (-0.007784894002430293, -0.3223964580411365, -2.400758277161838,
     -2.549732539343734, 4.374664141464968, 2.938163982698783),
    (0.0, 0.007784695709041462, 0.3224671290700398,
     2.445134137142996, 3.754408661907416, 1.0),
)  # fmt: skip
_TAIL_MASS = 0.02425
_FAR = -30.0  # beyond this the normal tail is exponential, and soon underflows


@kernel
def _polynomial(c: tuple[float, ...], x: float) -> float:
    return ((((c[0] * x + c[1]) * x + c[2]) * x + c[3]) * x + c[4]) * x + c[5]


@kernel
def normal_cdf(x: float) -> float:
    """The standard normal distribution function."""
    return 0.0 if x == -math.inf else 0.5 * math.erfc(-x * math.sqrt(0.5))


@kernel
def normal_density(x: float) -> float:
    """The standard normal density."""
    return math.exp(-0.5 * x * x) / math.sqrt(2.0 * math.pi)


@kernel
def normal_quantile(u: float) -> float:
    """The inverse of the standard normal distribution function, kept finite at 0 and 1."""
    q = u - 0.5
    if abs(q) <= 0.5 - _TAIL_MASS:
        return q * _polynomial(_CENTER[0], q * q) / _polynomial(_CENTER[1], q * q)
    r = math.sqrt(-2.0 * math.log(max(u, 1e-300) if q < 0 else max(1.0 - u, 1e-16)))
    x = _polynomial(_TAIL[0], r) / _polynomial(_TAIL[1], r)
    return x if q < 0 else -x


@kernel
def truncated_quantile(u: float, lower: float, upper: float) -> float:
    """The u-quantile of a standard normal variable that is cut to an interval."""
    sign = 1.0
    if lower > -upper:  # probabilities are precise only in the left tail
        sign, u, lower, upper = -1.0, 1.0 - u, -upper, -lower
    if upper < _FAR:
        below = math.exp(upper * (upper - lower))
        x = upper - math.log(max(below + u * (1.0 - below), 1e-300)) / upper
    else:
        below = normal_cdf(lower)
        x = normal_quantile(below + u * (normal_cdf(upper) - below))
    return sign * min(max(x, lower), upper)
