"""Sorts a model's parameters into Gibbs steps."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.dependence import Dependence
from lavbridge.kernels.gibbs.state import Plan
from lavbridge.kernels.ragged import ragged
from lavbridge.model.graph import connected, covariance_blocks
from lavbridge.model.spec import Spec

type Cell = tuple[int, int, int]  # block, node, column
type Part = tuple[int, list[int], dict[tuple[int, int], int]]


@dataclass
class _Step:
    parameters: list[int]
    entries: list[tuple[int, int, Cell, float]] = field(
        default_factory=list
    )  # system, parameter, cell, weight
    parts: list[int] = field(default_factory=list)
    conjugate: bool = False


def make_plan(spec: Spec, dependence: Dependence, mode: Floats, sd: Floats, n_sweeps: int) -> Plan:
    """`mode` and `sd` are rough values for each parameter. One that fits no step is left out."""
    graph, tape = spec.graph, spec.program.folded
    parts = [part for part in covariance_blocks(graph) if not _is_singular(part, dependence)]
    part_of = {(block, node): k for k, (block, nodes, _) in enumerate(parts) for node in nodes}
    cells = {row: (block, i, j) for row, block, i, j in graph.intercepts.tolist()}
    # Cluster effects are completed together with their latent variables, so only level 1 collapses.
    collapsed = _linear_steps(
        dependence,
        {row: (cell[0], cell) for row, cell in cells.items() if cell[0] % graph.n_levels == 0},
    )
    cells |= {row: (block, i, graph.n_z + j) for row, block, i, j in graph.paths.tolist()}
    conditional = _linear_steps(
        dependence,
        {row: (part_of[cell[:2]], cell) for row, cell in cells.items() if cell[:2] in part_of},
    )
    drawn = {k for step in collapsed for k in step.parameters}
    linear = collapsed + [step for step in conditional if not drawn.issuperset(step.parameters)]
    steps = linear + _covariance_steps(dependence, parts)
    entries = [entry for step in linear for entry in _entries(step)]
    entry_start = np.cumsum([0, *(len(step.entries) for step in linear)])
    table = np.array([entry[:5] for entry in entries], dtype=np.int64).reshape(-1, 5)
    table[:, 4] += np.repeat(entry_start[:-1], np.diff(entry_start))
    cell_slots = np.zeros((graph.n_blocks, len(graph.nodes), len(graph.nodes)), dtype=np.int64)
    row, block, i, j = graph.covariances.T
    cell_slots[block, i, j] = cell_slots[block, j, i] = tape.outputs[row]
    return Plan(
        n_sweeps=n_sweeps,
        n_collapsed=len(collapsed),
        n_linear=len(linear),
        parameters=ragged(step.parameters for step in steps),
        dependents=ragged(dependence.instructions(step.parameters) for step in steps),
        slices=dependence.slices(sd),
        entry_start=entry_start,
        entries=table,
        entry_weights=np.array([entry[5] for entry in entries], dtype=float),
        in_loop=np.array(
            [graph.has_loop and any(e[2][2] >= graph.n_z for e in step.entries) for step in steps],
            dtype=bool,
        ),
        guide=_guide(spec, mode, sd),
        step_parts=ragged(step.parts for step in steps),
        conjugate=np.array([step.conjugate for step in steps], dtype=bool),
        part_nodes=ragged(nodes for _, nodes, _ in parts),
        part_block=np.array([block for block, _, _ in parts], dtype=np.int64),
        cell_slots=cell_slots,
    )


def _is_singular(part: Part, dependence: Dependence) -> bool:
    """Whether a part is fixed at a singular matrix. Its residuals then pin their own equations."""
    _, nodes, cells = part
    if any(dependence.parameters_of[row] for row in cells.values()):
        return False
    values = np.linalg.eigvalsh(
        [
            [dependence.constant[cells[a, b]] if (a, b) in cells else 0.0 for a in nodes]
            for b in nodes
        ]
    )
    return bool(values[0] <= 1e-10 * values[-1])


def _sharing(members: Iterable[int], systems: Mapping[int, Iterable[int]]) -> list[list[int]]:
    """The parameters in sets that share no system with each other."""
    users = defaultdict(list)
    for k in members:
        for system in systems[k]:
            users[system].append(k)
    return connected(members, users.values())


def _linear_steps(dependence: Dependence, places: Mapping[int, tuple[int, Cell]]) -> list[_Step]:
    """Steps for the parameters that act linearly, on the given rows alone.

    `places` gives each row's cell, and its system: the equations whose residuals are correlated.
    """
    members = dependence.linear_within(places)
    systems = {k: [places[row][0] for row in dependence.rows_of[k]] for k in members}
    return [
        _Step(
            group,
            sorted(
                (places[row][0], k, places[row][1], dependence.weights[row][k])
                for k in group
                for row in dependence.rows_of[k]
            ),
        )
        for group in _sharing(members, systems)
    ]


def _entries(step: _Step) -> list[tuple[int, int, int, int, int, float]]:
    place, first = {k: a for a, k in enumerate(step.parameters)}, dict[int, int]()
    return [
        (place[k], *cell, first.setdefault(system, e), weight)
        for e, (system, k, cell, weight) in enumerate(step.entries)
    ]


def _covariance_steps(dependence: Dependence, parts: list[Part]) -> list[_Step]:
    part_of = {row: k for k, (_, _, cells) in enumerate(parts) for row in cells.values()}
    members = [
        k
        for k, rows in enumerate(dependence.rows_of)
        if rows and all(row in part_of for row in rows)
    ]
    systems = {k: sorted({part_of[row] for row in dependence.rows_of[k]}) for k in members}
    steps = []
    for group in _sharing(members, systems):
        which = sorted({part for k in group for part in systems[k]})
        triangles = {_triangle(parts[part], dependence) for part in which}
        triangle = triangles.pop()
        if not triangles and sorted(triangle) == sorted(group):
            steps.append(_Step(list(triangle), parts=which, conjugate=True))
        else:
            steps += [_Step([k], parts=systems[k]) for k in group]
    return steps


def _triangle(part: Part, dependence: Dependence) -> tuple[int, ...]:
    """The parameter that each cell of the lower triangle is, or -1."""
    _, nodes, cells = part
    return tuple(
        dependence.sole_parameter(cells[a, b]) if (a, b) in cells else -1
        for i, a in enumerate(nodes)
        for b in nodes[: i + 1]
    )


def _guide(spec: Spec, mode: Floats, sd: Floats) -> Floats:
    """A normal prior as it is; for any other, a wide normal around the mode."""
    guide = np.column_stack([mode, (10 * sd) ** -2.0])
    for k, row in enumerate(spec.program.parameters):
        prior = spec.priors.get(row)
        if prior is not None and prior.family == "normal":
            guide[k] = prior.arguments[0], prior.arguments[1] ** -2
    return guide
