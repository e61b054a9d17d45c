"""The sign changes of latent variables that leave the likelihood and the constraints as they are.

A row changes sign if exactly one of its two variables does. With a bit for each latent variable
in each block, a row's parity is a sum of bits, each fixed value and tie is a linear equation on
them modulo 2, and the flips are a basis of the solutions.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.errors import ModelError
from lavbridge.kernels import instructions as op
from lavbridge.model.constraints import Relations, symbolic
from lavbridge.model.graph import Graph, connected
from lavbridge.model.limits import Limit
from lavbridge.model.table import Row
from lavbridge.model.tape import Value, Writer

MAX_LINKED_FLIPS = 10


@dataclass(frozen=True)
class Flips:
    """Independent flips, lower-order factors first."""

    signs: Floats  # (flip, row): -1 where the flip negates the row
    markers: tuple[tuple[int, ...], ...]  # for each flip, the rows that show which way it points


def find_flips(
    rows: Sequence[Row], relations: Relations, graph: Graph, limits: Iterable[Limit]
) -> Flips:
    """A basis of the flips."""
    p, m = len(graph.observed), len(graph.latent)

    def bit(block: int, node: int) -> int:
        return 1 << (block * m + node - p) if node >= p else 0

    parity = dict.fromkeys(range(len(rows)), 0)
    for cells, both in ((graph.intercepts, False), (graph.paths, True), (graph.covariances, True)):
        for row, block, i, j in cells.tolist():
            parity[row] = bit(block, i) ^ (bit(block, j) if both else 0)
    resolver = symbolic(rows, relations)
    even = [limit.slack(resolver) for limit in limits if not limit.symmetric]
    values = {k: resolver.row(k) for k, row in enumerate(rows) if parity[k] or row.free}
    equations = _Equations(resolver.writer, parity)
    for k, value in values.items():
        if not value.is_zero:
            equations.add(equations.parity(value) ^ parity[k])
    for value in even:
        equations.add(equations.parity(value))
    found = []
    for own, mask in equations.solutions(graph.n_blocks * m):
        negated = [k for k in values if rows[k].free and (parity[k] & mask).bit_count() % 2]
        block, name = own // m, graph.latent[own % m]
        mine = [
            k
            for k in negated
            if rows[k].block == block and rows[k].source == name and rows[k].op != "~~"
        ]
        if negated:
            found.append((mine or negated, negated))
    order = _orders(rows, graph.latent)
    found.sort(key=lambda pair: order.get(rows[pair[0][0]].source, 0))
    signs = np.ones((len(found), len(rows)))
    for flip, (_, negated) in enumerate(found):
        signs[flip, negated] = -1.0
    markers = [[k for k in mine if rows[k].op == "=~"] or mine for mine, _ in found]
    return Flips(signs, tuple(map(tuple, markers)))


def _orders(rows: Sequence[Row], latent: Sequence[str]) -> dict[str, int]:
    """1 for a factor of observed variables, 2 for a factor of such factors, and so on."""
    order = dict.fromkeys(latent, 1)
    higher = [row for row in rows if row.op == "=~" and row.rhs in order and row.rhs != row.lhs]
    for _ in latent:
        for row in higher:
            order[row.lhs] = max(order[row.lhs], order[row.rhs] + 1)
    return order


def linked_flips(flips: Flips, asymmetric: Iterable[int]) -> list[list[int]]:
    """The sets of flips that rows with asymmetric priors link, and that must be weighed together."""
    links = [np.flatnonzero(flips.signs[:, k] < 0).tolist() for k in asymmetric]
    sets = connected(range(len(flips.signs)), links)
    if max(map(len, sets), default=0) > MAX_LINKED_FLIPS:
        raise ModelError(
            f"Priors that are not symmetric about zero link the signs of more than {MAX_LINKED_FLIPS} factors. "
            "Fix each factor's sign with a marker or with lower(0) on a loading."
        )
    return sets


def orientations(flips: Flips, members: list[int]) -> Floats:
    """The rows' signs under each combination of some flips, starting with none."""
    choices = np.array(list(product((0, 1), repeat=len(members))))
    return 1.0 - 2.0 * (choices @ (flips.signs[members] < 0) % 2)


class _Equations:
    """Linear equations modulo 2, as bit masks, in reduced echelon form."""

    def __init__(self, writer: Writer, row_parity: dict[int, int]) -> None:
        self._writer, self._row_parity = writer, row_parity
        self._solved: dict[int, int] = {}
        self._slot_parity: dict[int, int] = {}

    def add(self, mask: int) -> None:
        if not mask:
            return
        for pivot, equation in self._solved.items():
            mask ^= equation if mask >> pivot & 1 else 0
        if mask:
            pivot = mask.bit_length() - 1
            self._solved = {
                b: e ^ mask if e >> pivot & 1 else e for b, e in self._solved.items()
            } | {pivot: mask}

    def solutions(self, n_bits: int) -> list[tuple[int, int]]:
        """For each bit that is free, the solution in which it alone of those is set."""
        free = [b for b in range(n_bits) if b not in self._solved]
        return [
            (b, 1 << b | sum(1 << pivot for pivot, e in self._solved.items() if e >> b & 1))
            for b in free
        ]

    def parity(self, value: Value) -> int:
        """A symbolic value's parity, adding the equations under which it has one."""
        return self._common(
            [self._of_slot(slot) for slot in value.terms] + ([0] if value.constant else [])
        )

    def _common(self, parities: list[int]) -> int:
        for other in parities[1:]:
            self.add(parities[0] ^ other)
        return parities[0] if parities else 0

    def _of_slot(self, slot: int) -> int:
        if slot not in self._slot_parity:
            self._slot_parity[slot] = self._of_instruction(*self._writer.instructions[slot])
        return self._slot_parity[slot]

    def _of_instruction(
        self, code: int, a: int, b: int, index: int, c0: float, c1: float, c2: float
    ) -> int:
        if code in (op.CONSTANT, op.FREE):
            return self._row_parity[index] if code == op.FREE else 0
        if code in (op.PRODUCT, op.RATIO):
            return self._of_slot(a) ^ self._of_slot(b)
        if code in (op.LINEAR, op.SQUARE):
            inner = self._common(
                [self._of_slot(a)] + ([self._of_slot(b)] if c1 else []) + ([0] if c2 else [])
            )
            return inner if code == op.LINEAR else 0
        return self._common([0, self._of_slot(a), self._of_slot(b)])
