"""Draws the continuous responses behind ordinal items and, for Gibbs, the thresholds.

Each y* is drawn given the rest of its row with the latent variables integrated out, so residual
correlations and a y* that predicts something need no special care. A threshold is drawn with the
places of `kernels.anchored` fixed: y* is then linear in it, and the normal log density quadratic.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.anchored import (
    Anchored,
    from_places,
    set_lines,
    set_places,
    set_responses,
    to_places,
)
from lavbridge.kernels.completion import draw_part, prepare, settle
from lavbridge.kernels.holes import Completed, Holes
from lavbridge.kernels.jit import implements, kernel
from lavbridge.kernels.linalg import add_scaled
from lavbridge.kernels.ragged import Ragged
from lavbridge.kernels.random import truncated_normal
from lavbridge.kernels.slice import Slices, along, slice_step
from lavbridge.kernels.target import Target, refresh


class Responses(NamedTuple):
    """The ordinal part of a completion. `data` is the target's own likelihood."""

    data: Anchored


class ResponsesAndThresholds(NamedTuple):
    """The same, with a step for each threshold parameter."""

    data: Anchored
    parameters: Ints  # (step,)
    moved: Ragged  # by step: group * n_items + item, sorted
    rates: Floats  # (moved item, category, 2): the derivative of its line in the parameter
    slices: Slices


class Stretch(NamedTuple):
    """The log-likelihood along one threshold parameter."""

    slope: float
    curvature: float
    moved: Ints
    rates: Floats
    data: Anchored


@kernel
def _move(data: Anchored, holes: Holes, block: int, r: int, node: int, shift: float) -> None:
    """Add to one y*, keeping its row's residual f and P f up to date."""
    work = holes.data.work
    data.work.rows.y[r, node] += shift
    work.residual[r, node] += shift
    add_scaled(shift, holes.precision[block, node], work.weighted[r], work.weighted.shape[1])


@kernel
def _draw_responses(data: Anchored, holes: Holes, target: Target, rng: Generator) -> None:
    y, weighted, sds = data.work.rows.y, holes.data.work.weighted, holes.data.work.vector
    for group in range(data.counts.shape[0]):
        block, line = group * data.n_levels, data.work.line[group]
        for node in data.items:
            sds[node] = holes.precision[block, node, node] ** -0.5
        for r in range(data.group_start[group], data.group_start[group + 1]):
            for item in range(data.items.size):
                c, node = data.category[r, item], data.items[item]
                if c < 0:
                    continue
                sd = sds[node]
                mean = y[r, node] - weighted[r, node] * sd * sd
                lower = (line[item, c, 0] - mean) / sd if c > 0 else -math.inf
                upper = (
                    (line[item, c + 1, 0] - mean) / sd
                    if c < data.n_categories[item] - 1
                    else math.inf
                )
                _move(
                    data,
                    holes,
                    block,
                    r,
                    node,
                    mean + sd * truncated_normal(rng, lower, upper) - y[r, node],
                )
    set_places(data)
    to_places(data.work.rows, target.structure, target.implied, True)


@implements(along, Stretch)
def _along_stretch(line: Stretch, slots: Floats, shift: float) -> float:
    data, total = line.data, shift * (line.slope - 0.5 * line.curvature * shift)
    for m in range(line.moved.size):
        group, item = divmod(line.moved[m], data.items.size)
        for c in range(1, data.n_categories[item] - 1):
            if line.rates[m, c, 1] != 0.0:
                gap = data.work.line[group, item, c, 1] + shift * line.rates[m, c, 1]
                total += data.counts[group, item, c] * math.log(gap)
    return total


@kernel
def _rate(data: Anchored, rates: Floats, r: int, item: int) -> float:
    """How fast one y* moves with a threshold parameter."""
    c = data.category[r, item]
    return rates[c, 0] + rates[c, 1] * data.work.place[r, item] if c >= 0 else 0.0


@kernel
def _slope_and_curvature(
    data: Anchored, holes: Holes, moved: Ints, rates: Floats
) -> tuple[float, float]:
    slope = curvature = 0.0
    for m in range(moved.size):
        group, item = divmod(moved[m], data.items.size)
        node, precision = data.items[item], holes.precision[group * data.n_levels]
        for r in range(data.group_start[group], data.group_start[group + 1]):
            rate = _rate(data, rates[m], r, item)
            slope -= rate * holes.data.work.weighted[r, node]
            curvature += rate * rate * precision[node, node]
        for earlier in range(m):
            other = moved[earlier] - group * data.items.size
            for r in range(
                data.group_start[group], data.group_start[group + 1] if other >= 0 else 0
            ):
                both = _rate(data, rates[m], r, item) * _rate(data, rates[earlier], r, other)
                curvature += 2.0 * both * precision[node, data.items[other]]
    return slope, curvature


@implements(draw_part, Responses)
def _draw(
    part: Responses, holes: Holes, completed: Completed, target: Target, rng: Generator
) -> None:
    _draw_responses(part.data, holes, target, rng)


@implements(draw_part, ResponsesAndThresholds)
def _draw_with_thresholds(
    part: ResponsesAndThresholds, holes: Holes, completed: Completed, target: Target, rng: Generator
) -> None:
    data = part.data
    _draw_responses(data, holes, target, rng)
    for step in range(part.parameters.size):
        first, last = part.moved.start[step], part.moved.start[step + 1]
        moved, rates = part.moved.items[first:last], part.rates[first:last]
        slope, curvature = _slope_and_curvature(data, holes, moved, rates)
        line = Stretch(slope, curvature, moved, rates, data)
        shift = slice_step(line, part.slices, part.parameters[step], target.tape, target.slots, rng)
        for m in range(moved.size):
            group, item = divmod(moved[m], data.items.size)
            for c in range(data.n_categories[item]):
                add_scaled(shift, rates[m, c], data.work.line[group, item, c], 2)
            for r in range(data.group_start[group], data.group_start[group + 1]):
                rate = _rate(data, rates[m], r, item)
                if rate != 0.0:
                    _move(data, holes, group * data.n_levels, r, data.items[item], shift * rate)


@implements(prepare, Responses)
@implements(prepare, ResponsesAndThresholds)
def _prepare(part: Responses, target: Target) -> None:
    set_lines(part.data, target.implied)
    set_responses(part.data)
    from_places(part.data.work.rows, target.structure, target.implied)


@implements(settle, ResponsesAndThresholds)
def _settle(part: ResponsesAndThresholds, target: Target) -> None:
    refresh(target)
    set_lines(part.data, target.implied)
    set_places(part.data)
    to_places(part.data.work.rows, target.structure, target.implied, False)
