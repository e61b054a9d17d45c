"""The second mode that a weak marker gives: its factor turned over against it.

A marker's loading is fixed, so this is no symmetry. The way between the two modes leads through
a variance of zero and unbounded loadings, which a chain may never take, so samplers jump instead.
"""

from collections import defaultdict
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.values import as_rows, constrain, unconstrain
from lavbridge.kernels.density import log_density_each
from lavbridge.kernels.target import Target, turn
from lavbridge.model.graph import connected
from lavbridge.model.spec import Spec

# The fall in log density from a mode to its image is about 2 z^2, for a marker whose loading would
# be z standard errors from zero. Past this, the other side holds about 1e-4 of the mass or less.
_NEGLIGIBLE = 28.0
_NOTICEABLE_SHARE = 0.05


class Mirror(NamedTuple):
    """Factors that turn together, as ties link them."""

    marker: int  # a table row
    loadings: list[int]  # the parameters that are their free loadings
    signs: Floats  # (parameter,)
    turned: Floats  # (block, node): -1 for its factors


_FOUND: WeakKeyDictionary[Spec, tuple[list[Mirror], Floats]] = WeakKeyDictionary()


def _found(spec: Spec) -> tuple[list[Mirror], Floats]:
    if spec not in _FOUND:
        mirrors = find_mirrors(spec)
        width = len(spec.program.parameters) + spec.graph.n_blocks * len(spec.graph.nodes)
        signs = np.array([np.append(m.signs, m.turned) for m in mirrors]).reshape(-1, width)
        _FOUND[spec] = mirrors, signs
    return _FOUND[spec]


def find_mirrors(spec: Spec) -> list[Mirror]:
    """One for each set of factors with both fixed and free loadings."""
    rows, graph, leader = spec.rows, spec.graph, spec.relations.leader
    place = {int(k): j for j, k in enumerate(spec.program.parameters)}
    rows_of, tied = defaultdict(list), defaultdict(list)
    for k, row in enumerate(rows):
        for name in {row.lhs, row.rhs} & set(graph.latent) if row.lhs != row.rhs else ():
            rows_of[row.block, name].append(k)
        if row.op == "=~" and row.free and row.lhs != row.rhs:
            tied[leader[k]].append((row.block, row.lhs))
    mirrors = []
    for factors in connected(rows_of, tied.values()):
        touched, times = np.unique([k for f in factors for k in rows_of[f]], return_counts=True)
        odd = [k for k in touched[times == 1].tolist() if rows[k].is_cell]
        own = [k for k in odd if rows[k].op == "=~" and (rows[k].block, rows[k].lhs) in factors]
        markers = [k for k in own if not rows[k].free and rows[k].value]
        loadings = [place[k] for k in own if k in place]
        if markers and loadings:
            signs = np.ones(len(place))
            signs[[place[k] for k in odd if k in place]] = -1.0
            turned = np.ones((graph.n_blocks, len(graph.nodes)))
            for block, name in factors:
                turned[block, graph.nodes.index(name)] = -1.0
            mirrors.append(Mirror(markers[0], loadings, signs, turned))
    return mirrors


def mirror_signs(spec: Spec) -> Floats:
    """All of a model's mirrors, as a target holds them."""
    return _found(spec)[1]


def images(target: Target, u: Floats) -> Floats:
    """u under each of the target's mirrors; NaN where a limit forbids it."""
    return unconstrain(target.tape, constrain(target.tape, u)[0] * target.mirrors[:, : len(u)])


def with_likely_mirrors(target: Target, mode: Floats) -> Target:
    """The target without the jumps that would never be taken."""
    if not len(target.mirrors):
        return target
    u = np.vstack([mode, images(target, mode)])
    density, n_nodes = np.empty(len(u)), target.implied.cov.shape[1]
    for k, signs in enumerate([np.ones(target.mirrors.shape[1]), *target.mirrors]):
        turn(target.likelihood, signs[len(mode) :], n_nodes)
        log_density_each(target, u[k : k + 1], density[k:], np.empty((1, 0)))
        turn(target.likelihood, signs[len(mode) :], n_nodes)
    return target._replace(mirrors=target.mirrors[density[1:] > density[0] - _NEGLIGIBLE])


def weak_markers(spec: Spec, parameters: Floats) -> list[str]:
    """A sentence for each factor whose draws lie on both sides of its marker."""
    draws, found = as_rows(parameters) / spec.program.unit[spec.program.parameters], []
    # Where the standard form has another scale, the two sides are one mode.
    kept = {mirror.marker for mirror in _found(spec.standard)[0]}
    for mirror in (mirror for mirror in _found(spec)[0] if mirror.marker in kept):
        loadings, marker = draws[:, mirror.loadings], spec.rows[mirror.marker]
        share = np.mean(loadings @ np.linalg.eigh(loadings.T @ loadings)[1][:, -1] > 0)
        if min(share, 1 - share) > _NOTICEABLE_SHARE:
            found.append(
                f"The data do not tell whether {marker.rhs}, the marker of {marker.lhs}, goes with "
                "the other indicators or against them, so their loadings take either sign and their "
                "means say little. List a stronger indicator first, or use std_lv=True."
            )
    return found
