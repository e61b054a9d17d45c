"""The modes of a feedback loop, and the jumps between them.

A loop's likelihood has the factor |det(I - A)|^n, so no chain crosses the surface where that is
zero. Nor can a path pass through infinity, where the likelihood joins its two signs.
"""

from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.density.mode import RIVAL_GAP, Mode, climb, polish
from lavbridge.density.orientation import align
from lavbridge.density.target import log_densities, new_target
from lavbridge.density.values import constrain, unconstrain
from lavbridge.kernels.mode_jumps import Jumps
from lavbridge.kernels.target import Target
from lavbridge.model.spec import Spec

_FAR = 3.0  # a standardized path that lies well beyond the singularity
_MOST_SIGNS = 4  # a loop with more paths gets random patterns of signs, not all
_N_NEAR = 3  # the trials that come before those with far paths
_NEGLIGIBLE = 12.0  # in log mass; generous, as a normal approximation misjudges a ridge


class Loop(NamedTuple):
    """Variables that all affect each other, by their places among the parameters."""

    paths: tuple[int, ...]  # from one of them to another
    equations: tuple[tuple[int, ...], ...]  # each one's slopes and residual covariances


def find_loops(spec: Spec) -> list[Loop]:
    """Each block's loops. Those that ties make the same count once."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph, n = spec.graph, len(spec.graph.nodes)
    place = {int(k): j for j, k in enumerate(spec.program.parameters)}

    def places(rows: Ints) -> tuple[int, ...]:
        leaders = {spec.relations.leader.get(int(k), -1) for k in rows}
        return tuple(sorted(place[k] for k in leaders if k in place))

    def ends(cells: Ints) -> Ints:
        return n * cells[:, 1] + cells[:, 2:].T

    slopes = np.vstack([graph.paths, graph.intercepts[graph.intercepts[:, 3] > 0]])
    pairs = graph.covariances[graph.covariances[:, 2] != graph.covariances[:, 3]]
    cells = np.vstack([slopes, pairs, pairs[:, [0, 1, 3, 2]]])
    to, source = ends(graph.paths)
    arrows = coo_array((np.ones(len(to)), (to, source)), shape=(n * graph.n_blocks,) * 2)
    label = connected_components(arrows, connection="strong")[1]
    loops = [
        Loop(
            places(graph.paths[(label[to] == own) & (label[source] == own), 0]),
            tuple(places(cells[ends(cells)[0] == i, 0]) for i in np.flatnonzero(label == own)),
        )
        for own in np.unique(label[to][label[to] == label[source]])
    ]
    return [loop for loop in dict.fromkeys(loops) if loop.paths]


def with_loop_modes(spec: Spec, likelihood: Any, mode: Mode, rng: Generator) -> Mode:
    """The heaviest mode on any side of each loop, with the other heavy ones and jumps to all."""
    loops = find_loops(spec) if spec.graph.has_loop else []
    if not loops:
        return mode
    target = new_target(spec, likelihood, spec.program.search)
    best, others = mode, list[Mode]()
    # Each loop is varied with the rest at their best, so one that improves calls for a second round.
    for _ in range(2):
        first, others, ridges = best, [], list[tuple[float, Floats]]()
        for loop in loops:
            trials = _trials(spec, target, loop, best.u, rng)
            best, *own = _modes_from(spec, target, best, trials)
            others += own
            ridges += [(_ridge_mass(spec, target, loop, u), u) for u in trials[_N_NEAR:]]
        if best is first or len(loops) == 1:
            break
    others = _distinct([best, *sorted(others, key=lambda m: -_log_mass(target, m))])[1:]
    least = _log_mass(target, best) - RIVAL_GAP
    heavy = [u for mass, u in sorted(ridges, key=lambda ridge: -ridge[0]) if mass > least]
    return replace(
        best,
        rivals=(*heavy, *(mode.rivals if best is mode else ())),
        loop_modes=tuple(other for other in others if _log_mass(target, other) > least),
        jumps=Jumps(*_reflections(target, loops, best.u), *_maps(best, others)),
    )


def _trials(spec: Spec, target: Target, loop: Loop, u: Floats, rng: Generator) -> list[Floats]:
    """Points with a loop's paths at trial values, and the rest at their best given those."""
    paths = list(loop.paths)
    unit = spec.program.unit[spec.program.parameters[paths]]
    rest = np.diag(np.isin(np.arange(len(u)), paths, invert=True).astype(float))
    trials = _trial_paths(constrain(target.tape, u)[0][paths] / unit, rng)
    starts = [_placed(target, u, paths, values * unit) for values in trials]
    return [
        climb(target, start, rest, steps=60)[0] if _height(target, start) > -np.inf else start
        for start in starts
    ]


def _modes_from(spec: Spec, target: Target, mode: Mode, starts: list[Floats]) -> list[Mode]:
    """Of a mode and those above some starts, the ones that hold any mass, the heaviest first."""
    tape, found, height = target.tape, [mode], _height(target, mode.u)
    reference = constrain(tape, mode.u)[0]
    for u, own in (climb(target, start) for start in starts if _height(target, start) > -np.inf):
        peak = unconstrain(tape, align(spec.program, constrain(tape, u)[0], reference))
        if own > height - 3 * _NEGLIGIBLE and not any(_is_at(known, peak) for known in found):
            found = _distinct([*found, polish(target, peak)])
    found.sort(key=lambda m: -_log_mass(target, m))
    return [m for m in found if _log_mass(target, m) > _log_mass(target, found[0]) - _NEGLIGIBLE]


def _trial_paths(now: Floats, rng: Generator) -> Floats:
    """Standardized paths to climb from: none, the loop run backwards, then far ones of each sign."""
    signs = (
        np.array(list(product([-1.0, 1.0], repeat=len(now))))
        if len(now) <= _MOST_SIGNS
        else rng.choice([-1.0, 1.0], (2**_MOST_SIGNS, len(now)))
    )
    backwards = np.copysign(1 / np.maximum(abs(now), 0.05), now)
    return np.vstack([0 * now, backwards, backwards[::-1], _FAR * signs])


def _placed(target: Target, u: Floats, places: list[int], values: Floats) -> Floats:
    """u with some parameters at other values, save those that their bounds forbid."""
    moved, parameters = u.copy(), constrain(target.tape, u)[0]
    for k, value in zip(places, values, strict=True):
        own = unconstrain(target.tape, np.where(np.arange(len(u)) == k, value, parameters))[k]
        moved[k] = own if np.isfinite(own) else u[k]
    return moved


def _height(target: Target, u: Floats) -> float:
    return float(log_densities(target, u, derive=False)[0][0])


def _ridge_mass(spec: Spec, target: Target, loop: Loop, u: Floats) -> float:
    """As `_log_mass`, for a box of paths around far ones. A ridge can hold much without any peak."""
    paths, step = list(loop.paths), 1e-3
    rest = np.delete(np.eye(len(u)), paths, axis=0)
    density, gradient = log_densities(target, np.vstack([u, u - step * rest]))
    if not np.isfinite(density).all():
        return -np.inf
    curvature = (gradient[1:] - gradient[0]) @ rest.T / step
    widths = _FAR / spec.program.spread[paths] / np.sqrt(2 * np.pi)
    return float(density[0] + np.log(widths).sum() - np.linalg.slogdet(curvature)[1] / 2)


def _log_mass(target: Target, mode: Mode) -> float:
    """By Laplace's approximation, up to a constant."""
    return _height(target, mode.u) + float(np.log(np.diag(mode.root)).sum())


def _is_at(mode: Mode, u: Floats) -> bool:
    return bool(np.sum(np.linalg.solve(mode.root, u - mode.u) ** 2) < 1)


def _distinct(modes: list[Mode]) -> list[Mode]:
    return [m for k, m in enumerate(modes) if not any(_is_at(seen, m.u) for seen in modes[:k])]


def _reflections(target: Target, loops: list[Loop], u: Floats) -> tuple[Floats, Floats]:
    """Negate the right-hand side of one equation. Where its slopes are large, that changes little."""
    equations = list(dict.fromkeys(own for loop in loops for own in loop.equations if own))
    signs, offsets = np.ones((len(equations), len(u))), np.zeros((len(equations), len(u)))
    for k, own in enumerate(map(list, equations)):
        signs[k, own], offsets[k, own] = -1.0, 2 * _placed(target, u, own, np.zeros(len(own)))[own]
    return signs, offsets


def _maps(best: Mode, others: list[Mode]) -> tuple[Floats, Floats, Floats]:
    """Carry the best mode's normal approximation onto each other's, and back.

    Such a map leaves alone what is independent of its loop, so it serves whichever mode that is in.
    """
    d, pairs = len(best.u), [pair for other in others for pair in ((best, other), (other, best))]
    matrices = np.array([to.root @ np.linalg.inv(at.root) for at, to in pairs]).reshape(-1, d, d)
    shifts = [to.u - matrix @ at.u for (at, to), matrix in zip(pairs, matrices, strict=True)]
    return matrices, np.reshape(shifts, (-1, d)), np.linalg.slogdet(matrices)[1]
