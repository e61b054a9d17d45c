"""Sizes the quadrature's grid, and checks it against a finer and wider one."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.quadrature_layout import item_model, lay_out
from lavbridge.density.target import log_likelihoods, new_target
from lavbridge.density.values import as_rows, constrain, evaluate
from lavbridge.kernels.lanes import WIDTH
from lavbridge.kernels.mixture import ClassItems, Mixture
from lavbridge.kernels.quadrature import (
    Answers,
    Grid,
    Quadrature,
    new_work,
    sheet_sizes,
)
from lavbridge.kernels.quadrature_factors import Conditions
from lavbridge.kernels.quadrature_items import Items
from lavbridge.model.spec import Spec

type Parts = tuple[Conditions, Items, Answers]

# The mean error allowed in the whole log-likelihood. It moves no probability by more than this.
TOLERANCE = 0.01
_CHECKED_DRAWS, _MOST_REFINEMENTS, _MOST_FLOATS = 32, 6, 2**25
_PARTS: WeakKeyDictionary[Spec, Parts | None] = WeakKeyDictionary()


def quadrature_likelihood(spec: Spec, values: Floats | None = None) -> Quadrature | None:
    """A likelihood that is accurate at some rows of table values, or None if there is none.

    Without values it is sized for the starting values, and not checked.
    """
    if spec not in _PARTS:
        model = item_model(spec)
        _PARTS[spec] = None if model is None else lay_out(spec, model)
    parts = _PARTS[spec]
    return None if parts is None else refined(spec, parts, values)


def refined(
    spec: Spec,
    parts: Parts,
    values: Floats | None,
    at_least: Grid | None = None,
    within: Callable[[Quadrature], Any] = lambda grid: grid,
) -> Quadrature | None:
    """The first of some ever better grids that is accurate at the values, `within` its likelihood."""
    start = np.zeros((1, len(spec.program.spread)))
    rows = values_at(spec, start) if values is None else _sample_of(values)
    n = len(parts[2].of_case)
    # The first two make the bound on the sum's error, and the expected loss in the tails, small.
    grid = at_least or Grid(
        spacing=math.pi * math.sqrt(2 / math.log(40 * n + 10_000)),
        reach=-NormalDist().inv_cdf(0.001 / (n + 300)),
        capacity=WIDTH,
    )
    for _ in range(_MOST_REFINEMENTS):
        likelihood = _sized(spec, parts, grid, rows)
        if likelihood is None or values is None:
            return likelihood
        if grid_error(spec, within(likelihood), rows) < TOLERANCE / 2:
            return likelihood
        grid = _finer(likelihood.grid)
    return None


def grid_of(likelihood: Any) -> Quadrature | None:
    """The part of a likelihood that sums over factors on a grid, if it has one."""
    if isinstance(likelihood, Mixture) and isinstance(likelihood.work.classes, ClassItems):
        likelihood = likelihood.work.classes.grid
    has_grid = isinstance(likelihood, Quadrature) and len(likelihood.conditions.factors)
    return likelihood if has_grid else None


def grid_error(spec: Spec, likelihood: Any, values: Floats) -> float:
    """The mean change in the log-likelihood, over a sample of the values, on a better grid."""
    own = grid_of(likelihood)
    if own is None:
        return 0.0
    rows, grid = _sample_of(values), _finer(own.grid)
    better = own._replace(grid=grid, work=new_work(*own[:3], grid.capacity))
    if own is not likelihood:
        classes = likelihood.work.classes._replace(grid=better)
        better = likelihood._replace(work=likelihood.work._replace(classes=classes))
    ours, theirs = (log_likelihoods(new_target(spec, x), rows)[0] for x in (likelihood, better))
    with np.errstate(invalid="ignore"):
        return float(np.mean(abs(ours - theirs)))


def values_at(spec: Spec, u: Floats) -> Floats:
    """The table's values at rows of unconstrained parameters."""
    return evaluate(spec.program.prior, constrain(spec.program.prior, u)[0])[0]


def points_needed(spec: Spec, likelihood: Quadrature, values: Floats) -> Floats:
    """An array (sampled row of values, block, axis); zero for no factor, or one without variance."""
    probe = likelihood._replace(
        grid=likelihood.grid._replace(capacity=WIDTH), work=new_work(*likelihood[:3], WIDTH)
    )
    target, needed = new_target(spec, probe), []
    for row in _sample_of(values)[::4]:
        target.likelihood.work.wanted[:] = 0.0
        log_likelihoods(target, row)
        needed.append(target.likelihood.work.wanted.copy())
    return np.nan_to_num(needed)


def _sample_of(values: Floats) -> Floats:
    rows = as_rows(values)
    return rows[:: -(-len(rows) // _CHECKED_DRAWS)]


def _finer(grid: Grid) -> Grid:
    return Grid(
        0.9 * grid.spacing, grid.reach + 1.0, WIDTH * (3 * grid.capacity // (2 * WIDTH) + 1)
    )


def _sized(spec: Spec, parts: Parts, grid: Grid, values: Floats) -> Quadrature | None:
    """With room for several times the points that the values need, as far as memory allows."""
    d = len(parts[0].factors)
    needed = points_needed(spec, Quadrature(*parts, grid, new_work(*parts, WIDTH), 0.0), values)
    typical = np.median(needed, axis=0)
    if not (typical[np.diff(parts[0].stratum_start) > 0, :d] > 0).all():
        return None

    def floats(capacity: int) -> int:
        tables = sum(rows * points for rows, points in sheet_sizes(parts[1], d, capacity))
        return 2 * (tables + capacity**d)

    least = max(WIDTH * int(1.5 * typical.max() / WIDTH + 1), grid.capacity)
    if floats(least) > _MOST_FLOATS:
        return None
    capacity = least
    while d and capacity < max(3 * least, 256) and floats(capacity) < _MOST_FLOATS // 16:
        capacity += WIDTH * (1 + capacity // 32)
    grid = grid._replace(capacity=capacity)
    return Quadrature(*parts, grid, new_work(*parts, capacity), _cost(parts, typical))


def _cost(parts: Parts, needed: Floats) -> float:
    """The rough microseconds of a gradient, given the points on each block's axes."""
    conditions, items, answers = parts
    d, p = len(conditions.factors), conditions.y.shape[1]
    first, second = (needed + WIDTH / 2 * (needed > 0)).T
    points = np.column_stack([np.maximum(first, 1), second, first * second])
    cuts, pairs = (np.diff(start).reshape(-1, 3) for start in (items.cut_start, items.pair_start))
    tables = np.sum(cuts * (0.03 + 0.025 * points) + pairs * (0.01 + 0.001 * points))
    bounds = conditions.start[conditions.stratum_start]
    n_conditions, n_patterns = np.diff(bounds), np.diff(answers.start[bounds])
    products = (np.diff(answers.column_start, axis=1) * points).sum(axis=1)
    sums = n_patterns @ (0.025 + 0.0002 * products + (d == 2) * 0.05 + 0.0003 * points[:, 2])
    weights = n_conditions @ (0.08 + 0.004 * p**2 + (d == 2) * 0.03 * first + 0.001 * points.sum(1))
    return 1.3 * float(tables + sums + weights + len(conditions.n_seen) * (0.2 + 0.001 * p**3))
