"""Finds the parameters that the data cannot determine: the null space of the moments' Jacobian."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.cdm import unidentified_rows
from lavbridge.density.mixture import mixture_likelihood
from lavbridge.density.mode import spread_around
from lavbridge.density.target import casewise_log_likelihoods, new_target
from lavbridge.density.values import constrain, evaluate, implied_moments, in_chunks
from lavbridge.model.moments import cross_product_root
from lavbridge.model.spec import Family, Spec

_FLAT = 1e-8  # the differences' own error is about 1e-10


def unidentified(spec: Spec, near: Floats) -> list[str]:
    """The names of the parameters that only their priors identify. `near` is a valid u."""
    program, tape = spec.program, spec.program.prior
    d = len(near)
    if spec.family is Family.CDM:
        return unidentified_rows(spec)
    if spec.family is Family.MIXTURE:
        return unidentified(spec.as_groups(), near) or _unidentified_by_answers(spec, near)
    # The rank is the same at almost every point, but a mode may be special, such as a zero loading.
    jitter = np.random.default_rng(0).standard_normal((20, d)) * 0.15 / program.spread
    points = np.concatenate([jitter, near + jitter, near + jitter / 100, [near]])
    point = points[np.argmax(np.isfinite(constrain(tape, points)[1]))]
    flat = _flat_parameters(spec, point, partial(_observable, spec))
    return [spec.rows[k].name for k in flat if spec.rows[k].is_cell]


def _unidentified_by_answers(spec: Spec, near: Floats) -> list[str]:
    """In a mixture of items alone, what their table of answers leaves undetermined."""
    if spec.graph.latent or set(spec.graph.observed) != set(spec.data.categories):
        return []
    likelihood = mixture_likelihood(spec)
    units = np.unique(likelihood.of_case, return_index=True)[1]
    target = new_target(spec, likelihood._replace(of_case=likelihood.of_case[units]))
    # Classes that coincide are a special point, so the rank is taken well away from the mode.
    root = np.diag(0.4 / spec.program.spread)
    point = spread_around(target, near, root, 1, np.random.default_rng(0), np.inf)[0]
    answers = partial(casewise_log_likelihoods, target, n_cases=len(units))
    return [spec.rows[k].name for k in _flat_parameters(spec, point, answers)]


def _flat_parameters(
    spec: Spec, point: Floats, observable: Callable[[Floats], Floats]
) -> list[int]:
    """The rows of the parameters that can move from u while some function of the table stays put."""
    program, tape, d = spec.program, spec.program.prior, len(point)
    steps = np.diag(1e-5 / program.spread)
    parameters, density = constrain(tape, np.concatenate([point + steps, point - steps]))
    if not np.isfinite(density).all():
        return []
    values = evaluate(tape, parameters)[0]
    pairs = zip(in_chunks(spec.graph, values[:d]), in_chunks(spec.graph, values[d:]), strict=True)
    slopes = np.concatenate([observable(up) - observable(down) for up, down in pairs])
    size = np.linalg.norm(slopes, axis=1)
    size[size < 1e-12] = np.inf
    strength, directions = np.linalg.eigh((slopes @ slopes.T) / np.outer(size, size))
    # Squaring loses half the digits, so the weak directions are measured again.
    weak = directions[:, strength < 1e-10]
    within, strength, _ = np.linalg.svd(np.linalg.qr(slopes.T / size @ weak, mode="r").T)
    null = (weak @ within)[:, np.pad(strength, (0, len(within) - len(strength))) < _FLAT]
    flat = null / np.where(np.isfinite(size), size, 1.0)[:, None]
    moves = abs(flat.T @ (parameters[:d] - parameters[d:])) / program.unit[program.parameters]
    involved = (moves > 1e-4 * moves.max(axis=1, keepdims=True)).any(axis=0)
    return [int(k) for k in program.parameters[involved]]


def _observable(spec: Spec, values: Floats) -> Floats:
    """The moments that the data bear on, in units: an array (row of values, moment)."""
    graph, data, about = spec.graph, spec.data, spec.data.description
    p = len(graph.observed)
    levels = graph.n_levels
    y = data.columns(graph.observed)
    x = data.columns(graph.covariates)
    mean, cov = implied_moments(graph, values)
    ordinal = np.array([name in data.categories for name in graph.observed])
    moments = []
    for group in range(data.n_groups):
        blocks = range(group * levels, (group + 1) * levels)
        together = about.n_observed[group][np.ix_(y, y)] > 0
        seen, (i, j) = np.diag(together), np.nonzero(np.tril(together))
        scale = np.tile(about.pooled_sd[y], (len(values), 1))
        scale[:, ordinal] = np.sqrt(
            np.diagonal(cov[:, blocks[0]], axis1=1, axis2=2)[:, :p][:, ordinal]
        )
        total = mean[:, blocks, :p].sum(axis=1) / scale[:, :, None]
        spread = (
            cross_product_root(about.covariance[group][np.ix_(x, x)])
            if len(x)
            else np.zeros((0, 0))
        )
        moments += [cov[:, block, i, j] / (scale[:, i] * scale[:, j]) for block in blocks]
        moments += [
            total[:, seen & ~ordinal, 0],
            (total[:, seen, 1:] @ spread.T).reshape(len(values), -1),
        ]
        row, _, item, _ = graph.thresholds[
            np.isin(graph.thresholds[:, 1], blocks) & seen[graph.thresholds[:, 2]]
        ].T
        moments.append(values[:, row] / scale[:, item] - total[:, item, 0])
    return np.concatenate(moments, axis=1)
