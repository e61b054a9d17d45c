"""Lays out a cognitive diagnosis model for its kernels."""

from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.density.patterns import cases_of
from lavbridge.density.prevalence import design_of, population_of
from lavbridge.density.target import log_likelihoods, new_target
from lavbridge.density.values import constrain, evaluate
from lavbridge.kernels.cdm.completion import Masteries
from lavbridge.kernels.cdm.items import MISSING, RIGHT, WRONG, Items
from lavbridge.kernels.cdm.likelihood import Profiles, ProfilesWork, Responses
from lavbridge.kernels.cdm.sums import BLOCK, Sums, Walk
from lavbridge.kernels.ragged import Ragged, ragged
from lavbridge.kernels.target import Target
from lavbridge.model.cdm.design import Design
from lavbridge.model.spec import Spec


class DrawnProfiles(NamedTuple):
    """One chain's completion. `deepcopy` gives another's."""

    target: Target
    unseen: Masteries
    cost: float  # the rough microseconds of drawing every profile


def profiles_likelihood(spec: Spec, answers: Floats | None = None) -> Profiles:
    """The likelihood with the profiles summed out, of the model's rows or of others (case, item)."""
    design = design_of(spec)
    items, (population, shares) = _items(design), population_of(spec, design)
    walk = _walk(design)
    responses = _responses(cases_of(spec).values if answers is None else answers)
    n_profiles, n_cells, n_regions = len(walk.parent), items.start[-1], walk.crossed.items.max() + 1
    sums = Sums(np.zeros((n_profiles, BLOCK)), np.zeros((n_regions, BLOCK)), *np.zeros((2, BLOCK)))
    work = ProfilesWork(
        shares,
        sums,
        np.zeros((n_cells, 3)),
        np.zeros((n_cells, 3)),
        np.zeros(n_profiles),
        np.zeros(responses.frequency.shape),
    )
    passes = 10 * n_profiles + 2 * len(walk.sign) + 3 * (n_cells - len(design.items)) + 20
    cost = _counts_cost(design, items) + 2.5e-4 * passes * responses.frequency.size
    return Profiles(items, population, walk, responses, True, work, float(cost))


def drawn_profiles(spec: Spec, likelihood: Profiles) -> DrawnProfiles:
    """The completion. People start with all attributes or none, by their share of right answers."""
    design, values = design_of(spec), cases_of(spec).values
    score = np.nanmean(values, axis=1)
    profile = np.where(score > np.median(score), len(design.profiles) - 1, 0)
    items_of = ragged(
        [j for j, code in enumerate(design.needs) if code >> k & 1]
        for k in range(len(design.attributes))
    )
    answers = np.nan_to_num(values, nan=MISSING).astype(np.uint8, order="C")
    state = Masteries(profile, answers, _flipped(design), design.cells, items_of)
    given = likelihood._replace(summed=False, cost=_counts_cost(design, likelihood.items))
    visits = 0.012 * len(design.attributes) + 0.002 * (len(items_of.items) + len(design.items))
    return DrawnProfiles(new_target(spec, given), state, visits * len(values))


def unidentified_rows(spec: Spec) -> list[str]:
    """The parameters that can move together without changing any pattern's chance.

    Scores of random patterns span all directions but those. The patterns have the data's holes.
    """
    rng, program, likelihood = np.random.default_rng(0), spec.program, profiles_likelihood(spec)
    signs = np.moveaxis(likelihood.responses.signs, 1, 2)[likelihood.responses.frequency > 0]
    holes = np.unique(signs == 0, axis=0)
    point = rng.standard_normal(len(program.spread)) * 0.05 / program.spread
    values = evaluate(program.prior, constrain(program.prior, point)[0])[0]
    target, scores = new_target(spec, likelihood), []
    for _ in range(len(point) + 20):
        patterns = 1.0 * (rng.random((BLOCK, holes.shape[1])) < rng.random((BLOCK, 1)))
        patterns[holes[rng.integers(len(holes), size=BLOCK)]] = np.nan
        responses = _responses(patterns, rng.standard_normal(BLOCK))
        own = target._replace(likelihood=target.likelihood._replace(responses=responses))
        scores.append(log_likelihoods(own, values, derive=True)[1][0, program.parameters])
    _, strength, directions = np.linalg.svd(scores, full_matrices=False)
    involved = (abs(directions[strength < 1e-10 * strength[0]]) > 1e-4).any(axis=0)
    return [spec.rows[k].name for k in program.parameters[involved]]


def _counts_cost(design: Design, items: Items) -> float:
    n = len(design.attributes)
    return float(0.05 * items.start[-1] + 0.005 * len(design.profiles) + 6e-4 * n * 2**n)


def _items(design: Design) -> Items:
    """The table starts with a row for each cell."""
    if design.rule != "lcdm":
        start = 2 * np.arange(len(design.items) + 1)
        return Items(start, ragged([cell] for cell in range(start[-1])), False)
    effects = [design.effects(item) for item in range(len(design.items))]
    start = np.cumsum([0, *map(len, effects)])
    rows = ragged(
        [first + k for k, part in enumerate(codes) if part & code == part]
        for first, codes in zip(start[:-1], effects, strict=True)
        for code in codes
    )
    return Items(start, rows, True)


def _flipped(design: Design) -> Ints:
    place = np.full(1 << len(design.attributes), -1)
    place[design.profiles] = np.arange(len(design.profiles))
    return place[design.profiles[:, None] ^ 1 << np.arange(len(design.attributes))]


def _walk(design: Design) -> Walk:
    """Cells that hold the same profiles share a region."""
    regions: dict[bytes, int] = {}

    def region(holds: np.ndarray) -> int:
        return regions.setdefault(holds.tobytes(), len(regions))

    of_attribute = [region(column == 1) for column in design.mastered.T]
    of_cell = [
        region(column == cell) if cell else -1
        for column in design.cells.T
        for cell in range(int(column.max()) + 1)
    ]
    smaller = np.where(design.mastered == 1, _flipped(design), -1)
    parent = np.maximum(smaller.max(axis=1), 0)
    holds = np.array([np.frombuffer(key, dtype=np.int8) for key in regions]).T
    change = holds - holds[parent]
    profile, crossed = np.nonzero(change)
    return Walk(
        parent,
        Ragged(np.searchsorted(profile, np.arange(len(parent) + 1)), crossed.copy()),
        change[profile, crossed].astype(float),
        np.array(of_cell),
        np.array(of_attribute),
    )


def _responses(values: Floats, weights: Floats | None = None) -> Responses:
    signs = np.nan_to_num(2 * values - 1).astype(np.int8, order="C")
    keys = signs.view(f"V{signs.shape[1]}").ravel()
    _, first, pattern = np.unique(keys, return_index=True, return_inverse=True)
    size = -(-len(first) // BLOCK) * BLOCK
    padded = np.zeros((size, signs.shape[1]), dtype=np.int8)
    padded[: len(first)] = signs[first]
    count = np.bincount(pattern, weights, minlength=size).astype(float)
    totals = np.zeros((signs.shape[1], 2))
    totals[:, WRONG], totals[:, RIGHT] = count @ (padded < 0), count @ (padded > 0)
    blocks = padded.reshape(-1, BLOCK, signs.shape[1]).transpose(0, 2, 1).copy()
    return Responses(blocks, count.reshape(-1, BLOCK), totals, pattern)
