"""Runs a tape: forwards, backwards for the gradient, and from given parameter values."""

import math

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels import instructions as op
from lavbridge.kernels.instructions import Tape
from lavbridge.kernels.jit import entry, kernel


@kernel
def softplus(t: float) -> float:
    """log(1 + exp(t))."""
    return t if t > 36.0 else math.log1p(math.exp(t))


@kernel
def logistic(t: float) -> float:
    """1 / (1 + exp(-t))."""
    return 1.0 / (1.0 + math.exp(-t))


@kernel
def _compute(code: int, a: float, b: float, c0: float, c1: float, c2: float) -> float:
    if code == op.LINEAR:
        return c0 * a + c1 * b + c2
    if code == op.SQUARE:
        return (c0 * a + c2) * (c0 * a + c2)
    if code == op.PRODUCT:
        return a * b
    if code == op.RATIO:
        return a / b
    if code == op.SQRT:
        return math.sqrt(a)
    if code == op.LOG:
        return math.log(a)
    if code == op.EXP:
        return math.exp(a)
    if code == op.POWER:
        return math.pow(a, b)
    if code == op.MAXIMUM:
        return max(a, b)
    if code == op.LOG_ADD_EXP:
        return max(a, b) + softplus(-abs(a - b))
    return 0.0


@kernel
def _slopes(
    code: int, a: float, b: float, c0: float, c1: float, c2: float, value: float
) -> tuple[float, float]:
    """The derivatives of an instruction's value with respect to a and b."""
    if code == op.LINEAR:
        return c0, c1
    if code == op.SQUARE:
        return 2.0 * c0 * (c0 * a + c2), 0.0
    if code == op.PRODUCT:
        return b, a
    if code == op.RATIO:
        return 1.0 / b, -value / b
    if code == op.SQRT:
        return 0.5 / value, 0.0
    if code == op.LOG:
        return 1.0 / a, 0.0
    if code == op.EXP:
        return value, 0.0
    if code == op.POWER:
        return b * math.pow(a, b - 1.0), value * math.log(a) if a > 0.0 else 0.0
    if code == op.MAXIMUM:
        return (1.0, 0.0) if a > b else (0.0, 1.0)
    if code == op.LOG_ADD_EXP:
        return math.exp(a - value), math.exp(b - value)
    return 0.0, 0.0


@kernel
def _constrain(code: int, a: float, b: float, c0: float, t: float) -> tuple[float, float]:
    """A parameter's value, and the size of its derivative with respect to t."""
    if code == op.FREE:
        return a + t, 1.0
    if code == op.SCALED:
        return a + b * t, b
    odds = math.exp(min(t, 700.0))
    share = odds / (1.0 + odds)
    if code == op.BETWEEN:
        return a + (b - a) * share, (b - a) * share * (1.0 - share)
    # softplus(t), from the exponential that we have and by the quicker logarithm where it is exact
    gap = t if t > 36.0 else math.log(1.0 + odds) if t > -2.0 else math.log1p(odds)
    if code == op.BEYOND:
        return a + c0 * gap, abs(c0) * share
    return a + c0 * gap * gap, 2.0 * c0 * gap * share


@kernel
def _unconstrain(code: int, a: float, b: float, c0: float, value: float) -> float:
    if code == op.FREE:
        return value - a
    if code == op.SCALED:
        return (value - a) / b
    if code == op.BETWEEN:
        return math.log((value - a) / (b - value))
    gap = (value - a) / c0 if code == op.BEYOND else math.sqrt((value - a) / c0)
    return gap + math.log(-math.expm1(-gap))


@kernel
def forward(tape: Tape, u: Floats, slots: Floats) -> float:
    """Fill the slots from u. Returns the log prior density of u, or -inf outside the support."""
    code, numbers = tape.code, tape.numbers
    total, jacobian = tape.constant, 1.0
    for i in range(tape.n_constants, slots.size):
        a, b = slots[code[i, 1]], slots[code[i, 2]]
        if code[i, 0] >= op.FREE:
            t = numbers[i, 2] * u[code[i, 3]] + numbers[i, 1]
            slots[i], slope = _constrain(code[i, 0], a, b, numbers[i, 0], t)
            if slope <= 0.0:
                return -math.inf
            jacobian *= slope * numbers[i, 2]
            if not 1e-100 < jacobian < 1e100:
                total += math.log(jacobian)
                jacobian = 1.0
        elif code[i, 0] == op.REQUIRE and not a > 0.0:
            return -math.inf
        else:
            slots[i] = _compute(code[i, 0], a, b, numbers[i, 0], numbers[i, 1], numbers[i, 2])
        if tape.weights[i] != 0.0:
            total += tape.weights[i] * slots[i]
    return total + math.log(jacobian)


@kernel
def backward(tape: Tape, u: Floats, slots: Floats, adjoint: Floats, gradient: Floats) -> None:
    """The gradient in u of `forward` plus a function whose slot derivatives are in `adjoint`."""
    code, numbers = tape.code, tape.numbers
    for i in range(slots.size - 1, tape.n_constants - 1, -1):
        kind, first, second = code[i, 0], code[i, 1], code[i, 2]
        a, b, c0, d = slots[first], slots[second], numbers[i, 0], adjoint[i] + tape.weights[i]
        if kind < op.FREE:
            if d != 0.0:
                d_a, d_b = _slopes(kind, a, b, c0, numbers[i, 1], numbers[i, 2], slots[i])
                adjoint[first] += d * d_a
                adjoint[second] += d * d_b
            continue
        d_a, d_t = d, d
        if kind == op.SCALED:
            d_t = d * b
            adjoint[second] += (d * (slots[i] - a) + 1.0) / b
        elif kind != op.FREE:
            t = numbers[i, 2] * u[code[i, 3]] + numbers[i, 1]
            share = logistic(t)
            if kind == op.BEYOND:
                d_t = d * c0 * share + 1.0 - share
            elif kind == op.VARIANCE:
                gap = math.sqrt((slots[i] - a) / c0) if a == 0.0 else softplus(t)
                d_t = (2.0 * d * c0 * gap + 1.0 / gap) * share + 1.0 - share
            else:
                d_t = d * (b - a) * share * (1.0 - share) + 1.0 - 2.0 * share
                d_b = d * share + 1.0 / (b - a)
                adjoint[second] += d_b
                d_a = d - d_b
        adjoint[first] += d_a
        gradient[code[i, 3]] = d_t * numbers[i, 2]


@kernel
def evaluate(tape: Tape, order: Ints, slots: Floats) -> float:
    """Run some instructions, taking the parameters' slots as given. Returns their log prior terms."""
    code, numbers = tape.code, tape.numbers
    total = 0.0
    for i in order:
        if code[i, 0] < op.FREE:
            a, b = slots[code[i, 1]], slots[code[i, 2]]
            if code[i, 0] == op.REQUIRE and not a > 0.0:
                return -math.inf
            slots[i] = _compute(code[i, 0], a, b, numbers[i, 0], numbers[i, 1], numbers[i, 2])
        if tape.weights[i] != 0.0:
            total += tape.weights[i] * slots[i]
    return total


@kernel
def invert(tape: Tape, slots: Floats, u: Floats) -> None:
    """Find the u that gives the values now in the parameters' slots."""
    code, numbers = tape.code, tape.numbers
    for i in range(tape.n_constants, slots.size):
        a, b = slots[code[i, 1]], slots[code[i, 2]]
        if code[i, 0] < op.FREE:
            slots[i] = _compute(code[i, 0], a, b, numbers[i, 0], numbers[i, 1], numbers[i, 2])
        else:
            t = _unconstrain(code[i, 0], a, b, numbers[i, 0], slots[i])
            u[code[i, 3]] = (t - numbers[i, 1]) / numbers[i, 2]


@kernel
def gather(slots: Floats, which: Ints, out: Floats) -> None:
    """out = slots[which]."""
    for k in range(which.size):
        out[k] = slots[which[k]]


@kernel
def scatter(values: Floats, which: Ints, slots: Floats) -> None:
    """slots[which] = values."""
    for k in range(which.size):
        slots[which[k]] = values[k]


def new_slots(tape: Tape) -> Floats:
    """Slots that hold the tape's constants, ready for a run."""
    return np.where(tape.code[:, 0] == op.CONSTANT, tape.numbers[:, 2], 0.0)


@entry
def constrain_each(tape: Tape, slots: Floats, u: Floats, parameters: Floats, out: Floats) -> None:
    """For each row of u: the parameters' values, and in `out` the log prior density of u."""
    for s in range(u.shape[0]):
        out[s] = forward(tape, u[s], slots)
        gather(slots, tape.parameters, parameters[s])


@entry
def unconstrain_each(tape: Tape, slots: Floats, parameters: Floats, u: Floats) -> None:
    """For each row of parameter values: its u."""
    for s in range(u.shape[0]):
        scatter(parameters[s], tape.parameters, slots)
        invert(tape, slots, u[s])


@entry
def evaluate_each(
    tape: Tape, slots: Floats, parameters: Floats, values: Floats, out: Floats
) -> None:
    """For each row of parameter values: the table rows' values, and in `out` the log prior."""
    for s in range(parameters.shape[0]):
        scatter(parameters[s], tape.parameters, slots)
        out[s] = tape.constant + evaluate(tape, tape.natural, slots)
        gather(slots, tape.outputs, values[s])
