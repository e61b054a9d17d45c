"""The quadrature's innermost loops. A person's rows of a sheet start at `offsets`."""

import math

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.jit import kernel
from lavbridge.kernels.lanes import WIDTH, load, splat, store, total

# Grid points that hold less than this share of a person's posterior add nothing to the gradient.
_NEGLIGIBLE = 1e-10


@kernel
def window_around(center: float, variance: float, reach: float, n: int) -> tuple[int, int]:
    """The points within reach of a center, widened to whole lanes."""
    half = reach * math.sqrt(variance)
    first = min(max(int(center - half + 0.5), 0) // WIDTH * WIDTH, n - WIDTH)
    return first, max(min(int(center + half + 0.5) // WIDTH * WIDTH + WIDTH, n), first + WIDTH)


@kernel
def multiply(
    value: Floats, offsets: Ints, weight: Floats, out: Floats, first: int, last: int
) -> float:
    """out = weight times a person's rows, from first to last. Returns its sum."""
    running = splat(0.0)
    for q in range(first, last, WIDTH):
        product = load(weight, q)
        for k in range(offsets.size):
            product = product * load(value, offsets[k] + q)
        store(out, q, product)
        running = running + product
    return float(total(running))


@kernel
def spread(
    mass: Floats,
    offsets: Ints,
    posterior: Floats,
    scale: float,
    also: Floats,
    first: int,
    last: int,
) -> None:
    """Add scale times a posterior to the mass of a person's rows, and to `also`."""
    for q in range(first, last, WIDTH):
        people = load(posterior, q) * splat(scale)
        if offsets.size < 3 or total(people) > _NEGLIGIBLE:
            store(also, q, load(also, q) + people)
            for k in range(offsets.size):
                store(mass, offsets[k] + q, load(mass, offsets[k] + q) + people)


@kernel
def margins(
    plane: Floats, window: Ints, n: int, own: Floats, steps: Floats, first: int, last: int
) -> tuple[float, float]:
    """The margins of own[0][i] plane[i, j] own[1][j], but for the second's own[1].

    Returns the total, and the sum weighted by i j. `steps` holds own[1][j] j.
    """
    f, g, rows, columns, probability, moment = own[0], own[1], own[2], own[3], 0.0, splat(0.0)
    for i in range(first, last):
        along, weighted, height = splat(0.0), splat(0.0), splat(f[i])
        for j in range(window[i, 0], window[i, 1], WIDTH):
            weight = load(plane, i * n + j)
            along, weighted = along + weight * load(g, j), weighted + weight * load(steps, j)
            store(columns, j, load(columns, j) + weight * height)
        rows[i] = f[i] * total(along)
        probability += rows[i]
        moment = moment + weighted * splat(f[i] * i)
    return probability, total(moment)


@kernel
def take_moments(mass: Floats, center: float, first: int, last: int) -> tuple[float, float]:
    """The first two moments of some mass about a center, leaving it zero."""
    linear, square = 0.0, 0.0
    for q in range(first, last):
        linear += mass[q] * (q - center)
        square += mass[q] * (q - center) ** 2
        mass[q] = 0.0
    return linear, square
