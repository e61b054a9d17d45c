"""Stan's NUTS as a `Sampler`: short runs of CmdStan, each going on from the last one's draws."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.backends import tuning
from lavbridge.backends.metric import improved_root
from lavbridge.backends.nuts import ACCEPTANCE_RATES
from lavbridge.backends.sampler import Batch
from lavbridge.backends.settings import Settings
from lavbridge.backends.stan.divergences import ended_at_edge
from lavbridge.backends.stan.problem import Problem
from lavbridge.backends.stan.runner import Runner
from lavbridge.backends.workers import Progress
from lavbridge.density.values import constrain
from lavbridge.model.program import Program

# CmdStan's leading columns, under ArviZ's names
_COLUMNS = ("lp", "acceptance_rate", "step_size", "tree_depth", "n_steps", "diverging", "energy")
_FIRST_WINDOW, _LAST_METRIC_WINDOW = 40, 320
_MOST_NUMBERS = 2_000_000  # in a chain's draws from one run, which bounds disk and memory


class StanSampler(tuning.Retuning):
    """The chains share a step size and a metric, which the program applies as its `scale`."""

    name = "stan"
    _windows = _FIRST_WINDOW, 2 * _FIRST_WINDOW

    def __init__(
        self,
        program: Program,
        problem: Problem,
        runner: Runner,
        settings: Settings,
        progress: Progress,
        rngs: Sequence[Generator],
    ) -> None:
        self.mode, self.n_warmup, self.draw_cost = problem.mode.u, 0, problem.draw_cost
        self._program, self._problem, self._runner = program, problem, runner
        self._settings, self._progress = settings, progress
        self._rngs, self._rates = rngs[1:], list(ACCEPTANCE_RATES)
        self._u, self._unseen = problem.starts(settings.chains, rngs[0])
        self._width = len(self.mode) + problem.n_unseen
        self._step_size = 1.3 * self._width**-0.25
        self._has_edges = program.search is not program.folded
        self._set_root(problem.mode.root)

    def draw(self, n: int) -> Batch:
        """Continue each chain."""
        statistics, u, _ = self._run(n, adapt=False)
        return Batch(constrain(self._program.folded, u)[0], _named(statistics))

    def _tune(self, window: int) -> None:
        given = self._settings.warmup
        if given is not None:
            first, second = round(0.3 * given), round(0.45 * given)
            self._adapt_metric(first)
            self._adapt_metric(second)
            self._adapt(given - first - second)
            return
        while self._adapt_metric(window) > 1.0 and window < _LAST_METRIC_WINDOW:
            window *= 2
        self._adapt(3 * window // 4)

    def _adapt(self, n: int) -> tuple[Floats, Floats]:
        self.n_warmup += n
        return self._run(n, adapt=True)[1:] if n else (np.zeros(0), np.zeros(0))

    def _adapt_metric(self, n: int) -> float:
        """Run a window and update the metric. Returns the largest change in a log variance."""
        u, gradients = self._adapt(n)
        if n < 8:
            return 0.0
        root, change = improved_root(self._root, u[:, n // 4 :], gradients[:, n // 4 :])
        self._set_root(root)
        return change

    def _set_root(self, root: Floats) -> None:
        self._root = root
        self._runner.set_data(self._problem.data | {"scale": root})

    def _run(self, n: int, *, adapt: bool) -> tuple[Floats, Floats, Floats]:
        """The statistics, u and, when adapting, whitened gradients of n more iterations."""
        self._progress.begin("warm-up" if adapt else "sampling", n * self._settings.chains)
        parts = np.array_split(np.arange(n), min(n, 1 + n * self._width // _MOST_NUMBERS))
        runs = [self._run_once(len(part), adapt) for part in parts]
        statistics, u, gradients = (np.hstack(arrays) for arrays in zip(*runs, strict=True))
        return statistics, u, gradients

    def _run_once(self, n: int, adapt: bool) -> tuple[Floats, Floats, Floats]:
        d, table = len(self.mode), self._sample(n, adapt)
        statistics, states = table[..., : len(_COLUMNS)].copy(), table[..., len(_COLUMNS) :]
        named = _named(statistics)
        u = self._u_at(states)
        self._u, self._unseen = u[:, -1], states[:, -1, d : self._width].copy()
        if adapt:
            late = np.s_[:, n // 4 :]
            self._step_size = step_size_for(
                self._rates[0], named["step_size"][late], named["acceptance_rate"][late]
            )
        elif self._has_edges and (flagged := named["diverging"] > 0).any():
            named["diverging"][flagged] = ~ended_at_edge(
                states[flagged],
                self._step_size,
                named["n_steps"][flagged],
                named["energy"][flagged],
                lambda q: np.isfinite(constrain(self._program.folded, self._u_at(q))[1]),
                lambda q: self._runner.log_densities(q[:, :d], q[:, d:]),
            )
        return statistics, u, states[..., 2 * self._width :][..., :d].copy()

    def _u_at(self, positions: Floats) -> Floats:
        return self.mode + positions[..., : len(self.mode)] @ self._root.T

    def _sample(self, n: int, adapt: bool) -> Floats:
        white = np.linalg.solve(self._root, (self._u - self.mode).T).T
        # cmdstanpy cannot read a warm-up that fewer than two draws follow.
        n_tuning = max(n - 2, 0) if adapt else 0
        return self._runner.sample(
            self._progress,
            momenta=adapt or self._has_edges,
            chains=self._settings.chains,
            parallel_chains=self._settings.cores,
            seed=[int(rng.integers(2**31)) for rng in self._rngs],
            inits=[{"white": w, "unseen": z} for w, z in zip(white, self._unseen, strict=True)],
            iter_warmup=n_tuning,
            iter_sampling=n - n_tuning,
            save_warmup=True,
            adapt_engaged=n_tuning > 0,
            adapt_delta=self._rates[0] if n_tuning else None,
            # Stan's dual averaging aims at ten times the step size that it is given.
            step_size=self._step_size / 10 if n_tuning else self._step_size,
            metric="unit_e",
            sig_figs=12,
        )


def step_size_for(rate: float, step_sizes: Floats, accepted: Floats) -> float:
    """The step size for an acceptance rate, from the step sizes tried and their acceptance.

    Stan's dual averaging swings too widely to settle in a short window. So this fits c in
    acceptance = 2 Phi(-c step^2) (Beskos et al. 2013, theorem 3.6) to the mean acceptance of all
    chains, and solves for the step, within the range that was tried.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import ndtr, ndtri

    def misfit(log_step: float) -> float:
        expected = 2 * ndtr(ndtri(rate / 2) * (step_sizes / np.exp(log_step)) ** 2)
        return float(np.mean(expected - accepted) ** 2)

    tried = np.log([step_sizes.min(), step_sizes.max()])
    return float(np.exp(minimize_scalar(misfit, bounds=tried).x))


def _named(statistics: Floats) -> dict[str, Floats]:
    return dict(zip(_COLUMNS, np.moveaxis(statistics, 2, 0), strict=True))
