"""Writes a tape by doing arithmetic on symbolic values."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from lavbridge.kernels import instructions as op
from lavbridge.kernels.instructions import Tape

type Instruction = tuple[int, int, int, int, float, float, float]


class Value:
    """A constant plus a weighted sum of slots. Sums stay symbolic, so linear relations are visible."""

    __slots__ = ("constant", "terms", "writer")
    __array_priority__ = 1000

    def __init__(self, writer: Writer, terms: dict[int, float], constant: float = 0.0) -> None:
        self.writer, self.terms, self.constant = writer, terms, float(constant)

    def __add__(self, other: Value | float) -> Value:
        if not isinstance(other, Value):
            return Value(self.writer, self.terms, self.constant + other)
        return self.writer.sum((self, other))

    def __mul__(self, other: Value | float) -> Value:
        if not isinstance(other, Value):
            terms = {slot: weight * other for slot, weight in self.terms.items()} if other else {}
            return Value(self.writer, terms, self.constant * other)
        if not other.terms:
            return self * other.constant
        if not self.terms:
            return other * self.constant
        (a, x), (b, y) = self._factored(), other._factored()
        return self.writer.apply(op.PRODUCT, x, y) * (a * b)

    def __truediv__(self, other: Value | float) -> Value:
        other = self.writer.value(other)
        if not other.terms:
            return self * float(np.divide(1.0, other.constant))
        (a, x), (b, y) = self._factored(), other._factored()
        return self if self.is_zero else self.writer.apply(op.RATIO, x, y) * (a / b)

    def __pow__(self, other: Value | float) -> Value:
        other = self.writer.value(other)
        if not self.terms and not other.terms:
            return self.writer.value(np.power(self.constant, other.constant))
        if not other.terms and other.constant in (1.0, 2.0):
            return self if other.constant == 1.0 else self.square()
        return self.writer.apply(op.POWER, self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Value:
        return self * -1.0

    def __sub__(self, other: Value | float) -> Value:
        return self + -other

    def __rsub__(self, other: float) -> Value:
        return -self + other

    def __rtruediv__(self, other: float) -> Value:
        return self.writer.value(other) / self

    def __rpow__(self, other: float) -> Value:
        return self.writer.value(other) ** self

    def __abs__(self) -> Value:
        return self.maximum(-self)

    @property
    def is_zero(self) -> bool:
        """Whether this is the constant 0."""
        return not self.terms and self.constant == 0.0

    def square(self) -> Value:
        """x^2, in one instruction when x is affine in one slot."""
        if not self.terms:
            return self * self
        [(slot, weight)] = self.terms.items() if len(self.terms) == 1 else [(self.slot(), 1.0)]
        shift = self.constant if len(self.terms) == 1 else 0.0
        return self.writer.emit(op.SQUARE, slot, c0=weight, c2=shift)

    def sqrt(self) -> Value:
        """The square root."""
        weight, x = self._factored()
        return x._unary(op.SQRT, np.sqrt) * math.sqrt(weight)

    def exp(self) -> Value:
        """The exponential."""
        return self._unary(op.EXP, np.exp)

    def log(self) -> Value:
        """The natural logarithm."""
        weight, x = self._factored()
        code, inner = self.writer.instructions[x.slot() if x.terms else 0][:2]
        if code == op.SQRT:
            return 0.5 * Value(self.writer, {inner: 1.0}).log() + math.log(weight)
        return x._unary(op.LOG, np.log) + math.log(weight)

    def maximum(self, other: Value) -> Value:
        """The larger of two values."""
        difference = self - other
        if not difference.terms:
            return self if difference.constant > 0 else other
        return self.writer.apply(op.MAXIMUM, self, other)

    def log_add_exp(self, other: Value) -> Value:
        """log(exp(x) + exp(other))."""
        return self.writer.apply(op.LOG_ADD_EXP, self, other)

    def _factored(self) -> tuple[float, Value]:
        """A positive weight and the rest. The weight then needs no instruction of its own."""
        if len(self.terms) != 1 or self.constant:
            return 1.0, self
        [(slot, weight)] = self.terms.items()
        return (weight, Value(self.writer, {slot: 1.0})) if 0 < weight < math.inf else (1.0, self)

    def _unary(self, code: int, function: Any) -> Value:
        if not self.terms:
            return self.writer.value(function(self.constant))
        return self.writer.emit(code, self.slot())

    def stored(self) -> Value:
        """The same value as a single term, so that later sums do not repeat its work."""
        return Value(self.writer, {self.slot(): 1.0}) if len(self.terms) > 1 else self

    def slot(self) -> int:
        """A slot that holds this value, written if need be."""
        write, terms = self.writer.write, sorted(self.terms.items())
        if not terms:
            return write((op.CONSTANT, 0, 0, 0, 0.0, 0.0, self.constant))
        (slot, weight), shift = terms[0], self.constant
        for other, other_weight in terms[1:]:
            slot = write((op.LINEAR, slot, other, 0, weight, other_weight, shift))
            weight = 1.0
            shift = 0.0
        return (
            slot
            if (weight, shift) == (1.0, 0.0)
            else write((op.LINEAR, slot, 0, 0, weight, 0.0, shift))
        )


class Writer:
    """Collects instructions, each distinct one once. Slot 0 holds zero."""

    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self._slots: dict[Instruction, int] = {}
        self.value(0.0).slot()

    def write(self, instruction: Instruction) -> int:
        """The slot of an instruction: its code, a, b, index into u, c0, c1 and c2."""
        slot = self._slots.setdefault(instruction, len(self.instructions))
        if slot == len(self.instructions):
            self.instructions.append(instruction)
        return slot

    def emit(
        self,
        code: int,
        a: int,
        b: int = 0,
        index: int = 0,
        c0: float = 0.0,
        c1: float = 0.0,
        c2: float = 0.0,
    ) -> Value:
        """The value of an instruction."""
        return Value(self, {self.write((code, a, b, index, c0, c1, c2)): 1.0})

    def apply(self, code: int, a: Value, b: Value) -> Value:
        """The value of an instruction on two values."""
        return self.emit(code, a.slot(), b.slot())

    def value(self, x: Value | float) -> Value:
        """A number as a value; a value as it is."""
        return x if isinstance(x, Value) else Value(self, {}, x)

    def sum(self, values: Iterable[Value]) -> Value:
        """A sum, in time linear in its terms."""
        terms: dict[int, float] = {}
        constant = 0.0
        for value in values:
            constant += value.constant
            for slot, weight in value.terms.items():
                total = terms.pop(slot, 0.0) + weight
                if abs(total) > 1e-13 * abs(weight):
                    terms[slot] = total
        return Value(self, terms, constant)

    def require(self, positive: Value) -> int:
        """The slot of a check that a value is positive."""
        return self.write((op.REQUIRE, positive.slot(), 0, 0, 0.0, 0.0, 0.0))

    def tape(
        self,
        density: Value,
        checks: Iterable[int],
        parameters: Sequence[int],
        outputs: Sequence[int],
    ) -> Tape:
        """The instructions that a log density, its checks and some slots need."""
        roots = [0, *density.terms, *checks, *parameters, *outputs]
        table = np.array(self.instructions)
        code = table[:, :4].astype(np.int64)
        kept = np.flatnonzero(self._needed(roots, stop=math.inf))
        kept = kept[np.argsort(code[kept, 0] != op.CONSTANT, kind="stable")]
        renumbered = np.zeros(len(code), dtype=np.int64)
        renumbered[kept] = np.arange(len(kept))
        code[:, 1:3] = renumbered[code[:, 1:3]]
        weights = np.zeros(len(code))
        weights[list(density.terms)] = list(density.terms.values())
        is_constant = code[:, 0] == op.CONSTANT
        return Tape(
            code=code[kept],
            numbers=np.ascontiguousarray(table[kept, 4:]),
            weights=weights[kept],
            constant=density.constant,
            n_constants=int(is_constant[kept].sum()),
            parameters=renumbered[list(parameters)],
            outputs=renumbered[list(outputs)],
            natural=renumbered[np.array(self._needed(roots, stop=op.FREE)) & ~is_constant],
        )

    def inputs(self, slots: Iterable[int]) -> set[int]:
        """The slots of the parameters on which some slots depend."""
        seen, waiting = set(), list(slots)
        while waiting:
            slot = waiting.pop()
            if slot not in seen:
                seen.add(slot)
                if self.instructions[slot][0] < op.FREE:
                    waiting += self.instructions[slot][1:3]
        return {slot for slot in seen if self.instructions[slot][0] >= op.FREE}

    def _needed(self, roots: Iterable[int], stop: float) -> list[bool]:
        """Which slots the roots depend on, not looking behind codes from `stop` up."""
        needed = [False] * len(self.instructions)
        for slot in roots:
            needed[slot] = True
        for slot in reversed(range(len(needed))):
            code, a, b = self.instructions[slot][:3]
            if needed[slot] and code < stop:
                needed[a] = needed[b] = True
        return needed
