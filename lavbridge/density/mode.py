"""Finds the posterior mode and the curvature there, to start and to precondition the samplers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.density.target import gradient_cost, log_densities, new_target
from lavbridge.density.values import constrain
from lavbridge.errors import ModelError, listing
from lavbridge.kernels.density import log_density_each
from lavbridge.kernels.instructions import Tape
from lavbridge.kernels.jit import bound
from lavbridge.kernels.mode_jumps import Jumps
from lavbridge.kernels.target import Target
from lavbridge.model.diagram import is_path
from lavbridge.model.program import Program
from lavbridge.model.spec import Family, Spec

# A lower mode within this much log density of the best gets a chain, so that R-hat sees it.
RIVAL_GAP = 4.0


@dataclass(frozen=True)
class Mode:
    """The best mode found, in u, and any other that may hold real mass."""

    u: Floats
    root: Floats  # lower triangular; root root' is the inverse of the curvature
    rivals: tuple[Floats, ...] = ()
    loop_modes: tuple[Mode, ...] = ()  # the other heavy modes of feedback loops, heaviest first
    jumps: Jumps | None = None


def find_mode(spec: Spec, likelihood: Any, rng: Generator, program: Program | None = None) -> Mode:
    """Climb from the starting values and from a few points around them."""
    program = program or spec.program
    target = new_target(spec, likelihood, program.search)
    first, cost = valid_point(spec, target, program, rng), gradient_cost(target)
    # Factors whose paths are all fixed, as in growth models, have no sign or pattern to get wrong.
    has_unseen = spec.family is Family.CDM or any(
        row.free and is_path(row) and row.source in spec.graph.latent for row in spec.rows
    )
    multimodal = has_unseen or spec.graph.has_loop or spec.relations.nonlinear
    n_others = 0 if not multimodal or cost > 2000 else 1 if cost > 300 else 2
    others = spread_around(
        target, first, np.diag(0.4 / program.spread), n_others, rng, slack=np.inf
    )
    peaks = [climb(target, start) for start in (first, *others)]
    best = max(height for _, height in peaks)
    mode = polish(target, next(u for u, height in peaks if height > best - 0.05))
    rivals = [u for u, height in peaks if 0.05 < best - height < RIVAL_GAP]
    return Mode(mode.u, mode.root, tuple(rivals))


def polish(target: Target, u: Floats) -> Mode:
    """Climb on in coordinates whitened by the curvature, until the mode is within a fraction of an SD."""
    root = curvature_root(target, u)
    for _ in range(4):
        if np.sum((log_densities(target, u)[1] @ root) ** 2) < 0.1:
            break
        u = climb(target, u, root)[0]
        root = curvature_root(target, u)
    return Mode(u, root)


def valid_point(spec: Spec, target: Target, program: Program, rng: Generator) -> Floats:
    """The starting values or, if they break a constraint, the first random point that does not."""
    for size, tries in [(0.0, 1), *((size, 500) for size in (0.3, 1, 3, 10, 100, 1000))]:
        points = rng.standard_normal((tries, len(program.spread))) * size / program.spread
        for point in points[np.isfinite(constrain(target.tape, points)[1])][:20]:
            density, gradient = log_densities(target, point)
            if np.isfinite(density).all() and np.isfinite(gradient).all():
                return np.asarray(point)
    texts = listing(constraint.text for constraint in spec.relations.constraints)
    raise ModelError(
        "No parameter values were found that give the data a positive definite covariance matrix"
        + (
            f" and satisfy all of: {texts}."
            if texts
            else ". Look for variances, or bounds, fixed at impossible values."
        )
    )


def spread_around(
    target: Target, center: Floats, root: Floats, n: int, rng: Generator, slack: float
) -> Floats:
    """n normal draws, each pulled in until its log density is within `slack` of the center's."""
    offsets = rng.standard_normal((n, len(center))) @ root.T
    floor = log_densities(target, center, derive=False)[0] - slack
    for _ in range(60):
        low = ~(log_densities(target, center + offsets, derive=False)[0] > floor)
        if not low.any():
            break
        offsets[low] *= 0.6
    return center + offsets


def chain_starts(target: Target, mode: Mode, chains: int, rng: Generator) -> Floats:
    """Starting points spread a little wider than the posterior. The last chains go to rival modes."""
    others = [*(other.u for other in mode.loop_modes), *mode.rivals[: chains // 2]][: chains - 1]
    centers = [*[mode.u] * chains, *others][-chains:]
    slack = 10.0 + 2.0 * len(mode.u)
    return np.concatenate(
        [spread_around(target, center, 1.3 * mode.root, 1, rng, slack) for center in centers]
    )


def rough_sd(tape: Tape, mode: Mode) -> Floats:
    """Each parameter's SD under the normal approximation at the mode."""
    step = 1e-3
    points = constrain(tape, mode.u + step * np.concatenate([mode.root.T, -mode.root.T]))[0]
    return np.sqrt((np.subtract(*np.split(points, 2)) ** 2).sum(axis=0)) / (2 * step)


def climb(
    target: Target, start: Floats, root: Floats | None = None, steps: int = 400
) -> tuple[Floats, float]:
    """A local maximum and its log density, by L-BFGS in the coordinates start + root x."""
    from scipy.optimize import minimize

    u, density, gradient = np.array([start]), np.empty(1), np.empty((1, len(start)))
    evaluate = bound(log_density_each, target, u, density, gradient)
    evaluate()
    base = density[0]

    def loss(x: Floats) -> tuple[float, Floats]:
        u[0] = start + (x if root is None else root @ x)
        evaluate()
        if not np.isfinite(density[0] + gradient.sum()):
            # Worse than the start, and finite: the line search then backs off instead of failing.
            return 10.0 + float(x @ x), 2 * x
        return base - density[0], -(gradient[0] if root is None else gradient[0] @ root)

    found = minimize(
        loss,
        np.zeros(len(start)),
        jac=True,
        method="L-BFGS-B",
        options={"gtol": 0.02, "ftol": 1e-13, "maxiter": steps, "maxls": 40},
    )
    return start + (found.x if root is None else root @ found.x), float(base - found.fun)


def curvature_root(target: Target, u: Floats) -> Floats:
    """A triangular root of the inverse curvature, from differences of the gradient."""
    d = len(u)
    curvature, step, waiting = np.eye(d), 0.1, np.arange(d)
    while len(waiting) and step > 1e-7:
        shifts = step * np.eye(d)[waiting]
        density, gradient = log_densities(target, np.concatenate([u - shifts, u + shifts]))
        gradient[~np.isfinite(density)] = np.nan
        rows = (gradient[: len(waiting)] - gradient[len(waiting) :]) / (2 * step)
        valid = np.isfinite(rows).all(axis=1)
        curvature[waiting[valid]] = rows[valid]
        step, waiting = step / 10, waiting[~valid]
    scale = np.maximum(abs(np.diag(curvature)), 1e-10) ** -0.5
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2 * np.outer(scale, scale))
    return triangular(scale[:, None] * vectors / np.sqrt(np.maximum(abs(values), 1e-10)))


def triangular(root: Floats) -> Floats:
    """The lower triangular matrix with the same root root'."""
    upper = np.linalg.qr(root.T, mode="r")
    return np.ascontiguousarray(upper.T * np.sign(np.diag(upper)))
