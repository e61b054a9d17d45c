"""The instruction set of a tape, shared by its writer and by its readers in numba and Stan.

A tape is a straight-line program. Instruction i writes slot i from the slots `a` and `b` and the
numbers c0, c1 and c2. It takes the sampler's unconstrained vector u to the value of each row of
the parameter table, and to the log prior. Below, t = c2 u + c1 for the parameter's element of u.
"""

from typing import NamedTuple

from lavbridge.arrays import Floats, Ints

CONSTANT = 0  # c2
LINEAR = 1  # c0 a + c1 b + c2
SQUARE = 2  # (c0 a + c2)^2
PRODUCT = 3  # a b
RATIO = 4  # a / b
SQRT = 5
LOG = 6
EXP = 7
POWER = 8  # a^b
MAXIMUM = 9
LOG_ADD_EXP = 10  # log(exp(a) + exp(b))
REQUIRE = 11  # the density is zero unless a > 0
# Parameters, with their Jacobians
FREE = 12  # a + t
BEYOND = 13  # a + c0 softplus(t): above a, or below it if c0 < 0
VARIANCE = 14  # a + c0 softplus(t)^2
BETWEEN = 15  # a + (b - a) logistic(t)
SCALED = 16  # a + b t, with b > 0


class Tape(NamedTuple):
    """log density = constant + weights . slots, plus the log Jacobian when reading u."""

    code: Ints  # (slot, 4): instruction, a, b, index into u
    numbers: Floats  # (slot, 3)
    weights: Floats  # (slot,)
    constant: float
    n_constants: int  # the CONSTANT instructions come first
    parameters: Ints  # the slot of each parameter
    outputs: Ints  # the slot of each table row
    natural: Ints  # the instructions needed when the parameters' values are given, in order
