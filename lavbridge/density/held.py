"""Models whose samplers hold each row's factor scores and weights: their limits, states and mode."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.density.held_layout import held_likelihood, steps_for
from lavbridge.density.loops import with_loop_modes
from lavbridge.density.mode import Mode, climb, polish, valid_point
from lavbridge.density.patterns import cases_of
from lavbridge.density.quadrature import values_at
from lavbridge.density.quadrature_layout import ItemModel, item_model
from lavbridge.density.target import new_target
from lavbridge.density.values import as_rows, implied_moments, structure_of
from lavbridge.errors import ModelError
from lavbridge.kernels.held.likelihood import take_step
from lavbridge.kernels.jit import bound
from lavbridge.kernels.structure import moments_each, new_implied
from lavbridge.model.data import Cases
from lavbridge.model.links import ITEM_UNITS
from lavbridge.model.spec import Spec

# Takes a count, and gives uniform numbers (case, count), or one row of them that all cases share.
type Uniforms = Callable[[int], Floats]

# An answer says about as much as its predictor with this much noise, on a probit scale.
_NOISE = 1.5


def feature_of(spec: Spec) -> str:
    """The option for which a model needs held states, as the user wrote it."""
    return "latent_dist=" if spec.latent_df else f'link="{spec.link}"'


def held_items(spec: Spec, cases: Cases) -> ItemModel | None:
    """None unless the items are independent given the factors, and each answer's causes are seen."""
    model = item_model(spec, replace(cases, values=np.nan_to_num(cases.values)), for_grid=False)
    if model is None:
        return None
    graph, columns = spec.graph, model.columns.copy()
    holes = np.isnan(cases.values[:, spec.data.columns(graph.covariates + graph.observed)])
    columns[:, 1:][holes] = np.nan
    for block, direct in enumerate(model.direct):
        unseen = np.isnan(columns[model.group == block])
        if (unseen @ (direct >= 0).T & ~unseen[:, graph.n_z + model.items]).any():
            return None
    return replace(model, columns=columns)


def can_hold(spec: Spec) -> bool:
    """Whether the model's shape lets a sampler hold its scores."""
    model = held_items(spec, cases_of(spec))
    return model is not None and not _has_fixed_factor(spec, model)


def checked_items(spec: Spec) -> ItemModel:
    """The items of the model's own rows, if its shape is supported."""
    model, feature = held_items(spec, cases_of(spec)), feature_of(spec)
    instead = "Normal factors with probit items have none of these limits."
    if model is None:
        raise ModelError(
            f"{feature} is not supported for this model. It needs "
            "ordinal items that have a residual variance but no residual covariance, predict "
            "nothing, and depend directly on no variable with missing cells. For a residual "
            f"covariance, let both items load on a factor of their own. {instead}"
        )
    if _has_fixed_factor(spec, model):
        raise ModelError(
            f"{feature} is not supported for this model: a factor on which ordinal items load has "
            "no variance, given the other such factors and the continuous variables. Let the items "
            f"depend on those directly. {instead}"
        )
    if min(spec.latent_df.values(), default=3) <= 2 and (
        spec.data.categories and spec.layout.options.parameterization == "delta"
    ):
        raise ModelError(
            'parameterization="delta" needs the variance of each y*, and a factor with 2 degrees '
            "of freedom or fewer has none. Leave it out, or raise them in latent_dist=."
        )
    return model


def _has_fixed_factor(spec: Spec, model: ItemModel) -> bool:
    graph = spec.graph
    cov = implied_moments(graph, values_at(spec, np.zeros(len(spec.program.spread))))[1]
    continuous = np.setdiff1d(np.arange(len(graph.observed)), model.items)

    def rank(block: int, nodes: Ints) -> int:
        among = cov[block][np.ix_(nodes, nodes)]
        sd = np.sqrt(np.maximum(abs(np.diag(among)), 1e-300))
        return int(np.sum(abs(np.linalg.eigvalsh(among / np.outer(sd, sd))) > 1e-10))

    for block in range(graph.n_blocks if np.isfinite(cov).all() else 0):
        factors = model.factors[graph.present[block, graph.n_z + model.factors]]
        if rank(block, np.append(continuous, factors)) < rank(block, continuous) + len(factors):
            return True
    return False


class States:
    """Some rows' states at one row of table values. Arrays are in the likelihood's order of rows."""

    def __init__(self, spec: Spec, model: ItemModel) -> None:
        self.likelihood, self._structure = held_likelihood(spec, model), structure_of(spec.graph)
        self.steps, self.work = steps_for(self.likelihood), self.likelihood.work
        self._spec, self._block = spec, model.group[self.likelihood.case]
        self._implied = new_implied(self._structure, len(spec.rows))
        self._step = bound(take_step, self.likelihood, self._implied, self.steps)

    def place(self, values: Floats) -> None:
        """Take new parameters."""
        implied = self._implied
        moments_each(
            self._structure, implied, as_rows(values), implied.mean[None], implied.cov[None]
        )

    def evaluate(self) -> Floats:
        """Bring `work` up to date with the states. Returns the rows' log densities, as a view."""
        self._step(-1)
        return self.work.density

    def sweep(self, uniforms: Uniforms, count: int = 1) -> None:
        """Take all steps so many times."""
        from scipy.special import ndtri

        self.evaluate()
        for _ in range(count):
            for k, (first, last) in enumerate(self.steps.ranges.tolist()):
                u = uniforms(last - first + 1).clip(1e-16)
                u = u if len(u) == 1 else u[self.likelihood.case]
                self.work.noise[first:last], self.work.noise[-1] = ndtri(u.T[1:]), np.log(u.T[0])
                self._step(k)

    def settle(self, uniforms: Uniforms, lengths: tuple[int, ...] = (8, 8, 40)) -> None:
        """Fit the sites anew over runs of these many sweeps, and leave typical states."""
        for length in lengths:
            self.sweep(uniforms, 2)
            if len(self.likelihood.strata.factors):
                self._fit_sites(uniforms, length)
            else:
                self.sweep(uniforms, length)
        self.sweep(uniforms, 4)

    def _fit_sites(self, uniforms: Uniforms, length: int) -> None:
        """A site's slope g - h x is the regression of the true slope on x, over the run."""
        answers, work = self.likelihood.answers, self.work.answers
        sums = np.zeros((4, *work.x.shape))
        for _ in range(length):
            self.sweep(uniforms)
            self.evaluate()
            terms = work.x, work.slope, work.x * work.x, work.x * work.slope
            for total, term in zip(sums, terms, strict=True):
                total += term
        n = len(self._block)
        mean, mean_slope, square, product = sums[..., :n] / length
        variance = square - mean**2
        moved = variance > 1e-9 * (1 + square)
        h = np.maximum(mean * mean_slope - product, 0.0) / np.where(moved, variance, 1.0)
        self._soften()
        self.evaluate()
        damping = np.where(moved, work.damping[0, self._block].T, 1.0)
        fitted = [(mean_slope + h * mean) / damping, h / damping**2]
        np.copyto(answers.sites[..., :n], fitted, where=moved)
        if self._spec.latent_df:
            answers.sites[..., :n] *= ~self._on_unbounded_factor()
        self.work.state[len(self._spec.latent_df) :] = 0.0

    def _soften(self) -> None:
        """Make c s half the variance that the other variables leave in x, on a probit scale."""
        answers, graph, implied = self.likelihood.answers, self._spec.graph, self._implied
        items, p, unit = answers.nodes, len(graph.observed), ITEM_UNITS[self._spec.link]
        for block, rows in enumerate(answers.rows[..., -1]):
            scale = np.where(rows >= 0, implied.values[rows], 1.0)
            cov = implied.cov[block, :p, :p] + np.diag(~graph.present[block, graph.n_z :][:p])
            signal, noise = np.diag(cov)[items] / scale - 1, _NOISE * unit**2
            cov[items, items] += (noise - 1) * scale
            left = np.maximum(1 / np.diag(np.linalg.inv(cov))[items] / scale - noise, 0.0)
            answers.softness[block] = 0.5 * left / unit**2 / np.maximum(signal, 1e-6)

    def _on_unbounded_factor(self) -> Bools:
        """Whether each (item, row) loads on a factor that all of the row's answers push one way.

        Such a score has the tail of its prior. Without sites, it moves with its weight as it should.
        """
        answers, k = self.likelihood.answers, len(self.likelihood.strata.factors)
        codes, rows = answers.codes[:, : len(self._block)].T, answers.rows[..., :k]
        side = 1.0 * (codes == answers.sizes - 1) - (codes == 0)
        unbounded = np.empty(codes.shape, dtype=bool)
        for block, signs in enumerate(np.sign(self._implied.values[rows]) * (rows >= 0)):
            mine = self._block == block
            one_way = abs(side[mine] @ signs) == (codes[mine] < answers.sizes) @ abs(signs)
            unbounded[mine] = one_way @ (signs != 0).T
        return unbounded.T


def held_mode(spec: Spec, states: States, rng: Generator) -> Mode:
    """A point near the mode by stochastic EM, and the curvature there given the states it leaves."""
    target = new_target(spec, states.likelihood, spec.program.search)
    target = target._replace(likelihood=states.likelihood)
    u = valid_point(spec, target, spec.program, rng)

    def uniforms(count: int) -> Floats:
        return rng.random((len(states.likelihood.case), count))

    for _ in range(10):
        states.place(values_at(spec, u))
        states.settle(uniforms, (4,))
        u = climb(target, u, steps=12)[0]
    states.place(values_at(spec, u))
    states.settle(uniforms, (40,))
    return with_loop_modes(spec, states.likelihood, polish(target, u), rng)
