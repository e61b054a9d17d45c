"""A block of covariances as L D L' on a tape: its pivots, and the room that each cell has."""

from collections.abc import Callable, Mapping

from lavbridge.model.tape import Value, Writer


class Factor:
    """Positions count through `nodes`, ordered so that a patterned block keeps its zeros in L.

    Given the cells before it, cell (i, j) keeps the block positive definite within an interval.
    If every nonzero cell of L is free to choose from its interval, no draw is ever rejected.
    """

    def __init__(
        self,
        nodes: list[int],
        cells: Mapping[tuple[int, int], int],
        writer: Writer,
        value: Callable[[int], Value],
    ) -> None:
        self.nodes = _least_connected_first(nodes, cells)
        position = {node: i for i, node in enumerate(self.nodes)}
        self.rows = {
            (position[a], position[b]): row
            for (a, b), row in cells.items()
            if position[a] >= position[b]
        }
        self._writer, self._value = writer, value
        self._residuals: dict[tuple[int, int], Value] = {}
        self._ratios: dict[tuple[int, int], Value] = {}
        self._remainders: dict[tuple[int, int], Value] = {}

    def cell(self, i: int, j: int) -> Value:
        """The covariance at positions i >= j."""
        return self._value(self.rows[i, j]) if (i, j) in self.rows else self._writer.value(0.0)

    def residual(self, i: int, j: int) -> Value:
        """The partial covariance given the positions before j. For i = j it is the pivot."""
        if i == j:
            return self._remainder(i, i)
        if (i, j) not in self._residuals:
            self._residuals[i, j] = (self.cell(i, j) - self._explained(i, j)).stored()
        return self._residuals[i, j]

    def interval(self, i: int, j: int) -> tuple[Value, Value]:
        """The bounds on cell (i, j), for i > j."""
        middle = self._explained(i, j).stored()
        half = (self._remainder(i, j) * self.residual(j, j)).sqrt()
        return middle - half, middle + half

    def ratio(self, i: int, j: int) -> Value:
        """The element of L."""
        if (i, j) not in self._ratios:
            self._ratios[i, j] = self.residual(i, j) / self.residual(j, j)
        return self._ratios[i, j]

    def _explained(self, i: int, j: int) -> Value:
        shared = [k for k in range(j) if not self.residual(i, k).is_zero]
        return self._writer.sum([self.residual(i, k) * self.ratio(j, k) for k in shared])

    def _remainder(self, i: int, j: int) -> Value:
        """The partial variance of position i given those before j."""
        if (i, j) not in self._remainders:
            if j == 0:
                left = self.cell(i, i)
            else:
                left = self._remainder(i, j - 1) - self.residual(i, j - 1) * self.ratio(i, j - 1)
            self._remainders[i, j] = left.stored()
        return self._remainders[i, j]


def _least_connected_first(nodes: list[int], cells: Mapping[tuple[int, int], int]) -> list[int]:
    neighbours: dict[int, set[int]] = {node: set() for node in nodes}
    for a, b in cells:
        neighbours[a] |= {b} - {a}
    order = []
    while neighbours:
        order.append(min(neighbours, key=lambda node: len(neighbours[node])))
        joined = neighbours.pop(order[-1])
        for node in joined:
            neighbours[node] = (neighbours[node] | joined) - {node, order[-1]}
    return order
