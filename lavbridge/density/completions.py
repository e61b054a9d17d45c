"""Lays out what a chain draws besides the parameters, with the target that it leaves."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.density.augmented import single_level_parts, with_thresholds
from lavbridge.density.holes import with_extra_rows
from lavbridge.density.loops import with_loop_modes
from lavbridge.density.mode import Mode, climb, polish, valid_point
from lavbridge.density.patterns import new_patterns, pattern_likelihood
from lavbridge.density.target import new_target
from lavbridge.density.twolevel_effects import continuous_parts, effects_cost, ordinal_parts
from lavbridge.kernels.completion import Unseen, complete_at
from lavbridge.kernels.holes import Completed, Holes
from lavbridge.kernels.labels import Labels
from lavbridge.kernels.mixture import Mixture
from lavbridge.kernels.nuts import NothingUnseen
from lavbridge.kernels.patterns import Patterns
from lavbridge.kernels.responses import Responses
from lavbridge.kernels.target import Target
from lavbridge.model.spec import Spec

NOTHING = NothingUnseen(np.zeros(0))


class Augmentation(Protocol):
    """A target that depends on unseen values, and what draws those."""

    @property
    def target(self) -> Target:
        """The posterior given the last draw."""

    @property
    def unseen(self) -> Any:
        """What the `complete` kernel takes."""

    @property
    def cost(self) -> float:
        """The rough microseconds of one draw."""


@dataclass(frozen=True)
class Completion:
    """One chain's share. The three share arrays, and `deepcopy` keeps them shared in the copy."""

    target: Target  # for marginal steps between completions
    unseen: Any
    completed: Completed

    @property
    def cost(self) -> float:
        """The rough microseconds of one completion."""
        if isinstance(self.unseen, NothingUnseen):
            return 0.0
        category = getattr(self.target.likelihood, "category", np.zeros(0))
        effects = effects_cost(self.unseen.effects) if self.unseen.n_levels > 1 else 0.0
        return float(self.unseen.holes.data.cost + 0.04 * category.size + effects)


def new_completion(spec: Spec, *, reduce: bool) -> Completion:
    """`reduce` says whether Gibbs steps will read the completed cross-products."""
    if spec.graph.n_levels > 1:
        return _two_level_completion(spec, reduce)
    if spec.data.categories:
        target, holes = single_level_parts(spec)
        responses = Responses(target.likelihood)
        completed = new_completed(spec, holes, spec.data.description.n)
        return Completion(
            target, Unseen(NOTHING, holes, responses, completed, 1, reduce), completed
        )
    rows = pattern_likelihood(spec)
    if not len(rows.missing):
        return Completion(new_target(spec, rows), NOTHING, _as_completed(spec, rows))
    holes = with_extra_rows(rows)[0]
    completed = new_completed(spec, holes, np.add.reduceat(rows.count, rows.block_start[:-1]))
    target = new_target(spec, rows)._replace(likelihood=completed.data)
    return Completion(target, Unseen(NOTHING, holes, NOTHING, completed, 1, reduce), completed)


@dataclass(frozen=True)
class LabelCompletion(Completion):
    """Its target has the labels summed out, so the leap also moves the logits."""

    @property
    def cost(self) -> float:
        """The rough microseconds of one completion."""
        return float(self.target.likelihood.cost)


def label_completion(spec: Spec, likelihood: Mixture) -> LabelCompletion:
    """What Gibbs needs for a mixture of continuous rows."""
    graph, k, n = spec.graph, spec.n_classes, len(likelihood.people)
    p, classes = len(graph.observed), np.arange(spec.n_classes)
    width = graph.n_z + p
    roots = new_patterns(
        np.zeros((k * width, graph.n_z)),
        np.zeros((k * width, p)),
        np.arange(k + 1) * width,
        classes,
        np.zeros(k),
        np.ones((k, p), dtype=bool),
        classes[:0],
    )
    completed = Completed(roots, np.zeros((k, *graph.present.shape[1:] * 2)), classes < 0)
    labels = Labels(
        np.zeros(n, dtype=np.int64), np.zeros((n, width)), np.zeros((width, width)), completed
    )
    return LabelCompletion(new_target(spec, likelihood), labels, completed)


def with_threshold_steps(spec: Spec, completion: Completion, sd: Floats) -> tuple[Completion, Ints]:
    """The completion for Gibbs, and the parameters that it updates itself."""
    if not spec.data.categories:
        return completion, np.zeros(0, dtype=np.int64)
    responses = with_thresholds(spec, completion.target.likelihood, sd)
    return Completion(
        completion.target, completion.unseen._replace(responses=responses), completion.completed
    ), responses.parameters


def augmented_mode(spec: Spec, completion: Augmentation, rng: Generator) -> Mode:
    """A point near the mode by stochastic EM, and the curvature there given the last completion."""
    target = new_target(spec, completion.target.likelihood, spec.program.search)._replace(
        likelihood=completion.target.likelihood
    )
    u = valid_point(spec, target, spec.program, rng)
    for _ in range(15):
        for _ in range(2):
            complete_at(completion.unseen, completion.target, u, rng)
        u = climb(target, u, steps=8)[0]
    return with_loop_modes(spec, target.likelihood, polish(target, u), rng)


def new_completed(spec: Spec, holes: Holes, count: Floats) -> Completed:
    """Room for each block's completed moments. A block without rows in `holes` draws its own latent variables."""
    graph, rows = spec.graph, holes.data
    n_z, p = graph.n_z, len(graph.observed)
    n_rows = np.zeros(graph.n_blocks, dtype=np.int64)
    n_rows[: len(rows.block_start) - 1] = np.diff(rows.row_start[rows.block_start])
    start, blocks = np.cumsum([0, *np.minimum(n_rows, n_z + p)]), np.arange(graph.n_blocks)
    data = new_patterns(
        np.zeros((start[-1], n_z)),
        np.zeros((start[-1], p)),
        start,
        blocks,
        count,
        np.ones((graph.n_blocks, p), dtype=bool),
        blocks[:0],
    )
    return Completed(data, np.zeros((graph.n_blocks, *graph.present.shape[1:] * 2)), n_rows == 0)


def _two_level_completion(spec: Spec, reduce: bool) -> Completion:
    """The target has the cluster effects and the missing cells integrated out."""
    ordinal, about = bool(spec.data.categories), spec.data.description
    target, effects, holes = ordinal_parts(spec) if ordinal else continuous_parts(spec)
    responses = Responses(target.likelihood) if ordinal else NOTHING
    completed = new_completed(spec, holes, np.ravel([about.n, about.n_clusters], order="F"))
    return Completion(target, Unseen(effects, holes, responses, completed, 2, reduce), completed)


def _as_completed(spec: Spec, rows: Patterns) -> Completed:
    products = np.zeros((spec.graph.n_blocks, *spec.graph.present.shape[1:] * 2))
    for block, root in enumerate(np.split(np.hstack([rows.z, rows.y]), rows.row_start[1:-1])):
        products[block, : root.shape[1], : root.shape[1]] = root.T @ root
    return Completed(rows, products, np.zeros(spec.graph.n_blocks, dtype=bool))
