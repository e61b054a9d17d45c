"""Which rows and which of the tape's instructions depend on each parameter."""

from collections.abc import Container, Iterable

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.kernels import instructions as op
from lavbridge.kernels.ragged import ragged
from lavbridge.kernels.slice import Slices
from lavbridge.model.constraints import linear_part, symbolic
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role


class Dependence:
    """Parameters go by their index in u."""

    def __init__(self, spec: Spec) -> None:
        index = {row: k for k, row in enumerate(spec.program.parameters.tolist())}
        resolver = symbolic(spec.rows, spec.relations)
        self.weights: list[dict[int, float]] = []  # by row: its linear terms
        self.constant: list[float] = []
        self.parameters_of: list[set[int]] = []
        self.rows_of: list[list[int]] = [[] for _ in index]
        self._curved: set[int] = set()
        for row, about in enumerate(spec.rows):
            value = resolver.writer.value(0.0) if about.role is Role.DEFINED else resolver.row(row)
            weights, others = linear_part(value)
            curved = {
                index[resolver.writer.instructions[slot][3]]
                for slot in resolver.writer.inputs(others)
            }
            self.weights.append({index[leader]: weight for leader, weight in weights.items()})
            self.constant.append(value.constant)
            self.parameters_of.append(curved | set(self.weights[row]))
            self._curved |= curved
            for k in self.parameters_of[row]:
                self.rows_of[k].append(row)
        self._dependents = _dependents(spec)

    def linear_within(self, rows: Container[int]) -> list[int]:
        """The parameters that act linearly, and on the given rows alone."""
        return [
            k
            for k, own in enumerate(self.rows_of)
            if k not in self._curved and all(row in rows for row in own)
        ]

    def sole_parameter(self, row: int) -> int:
        """The parameter that a row simply is, or -1."""
        k = min(self.parameters_of[row], default=-1)
        return (
            k
            if self.weights[row] == {k: 1.0}
            and len(self.parameters_of[row]) == 1
            and not self.constant[row]
            else -1
        )

    def instructions(self, parameters: Iterable[int]) -> list[int]:
        """What must be run again, in order, after some parameters change."""
        return sorted({i for k in parameters for i in self._dependents[k]})

    def slices(self, sd: Floats) -> Slices:
        """What slice updates need, given each parameter's rough posterior SD."""
        return Slices(ragged(self._dependents), np.array(5 * sd))


def _dependents(spec: Spec) -> list[list[int]]:
    tape = spec.program.folded
    code, inputs = tape.code.tolist(), dict[int, frozenset[int]]()
    dependents: list[list[int]] = [[] for _ in tape.parameters]
    for i in tape.natural.tolist():
        kind, a, b, k = code[i]
        inputs[i] = (
            frozenset([k])
            if kind >= op.FREE
            else inputs.get(a, frozenset()) | inputs.get(b, frozenset())
        )
        for k in inputs[i]:
            dependents[k].append(i)
    return dependents
