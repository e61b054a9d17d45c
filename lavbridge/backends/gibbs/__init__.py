"""The Gibbs back end: chains, and the tuning that they share."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.backends.gibbs.plan import make_plan
from lavbridge.backends.jumping import require_visits, with_jumps
from lavbridge.backends.sampler import Batch
from lavbridge.backends.settings import Settings
from lavbridge.backends.tuning import gains, thinning
from lavbridge.backends.workers import Progress, run_chains
from lavbridge.density.completions import Completion, with_threshold_steps
from lavbridge.density.dependence import Dependence
from lavbridge.density.mirrors import with_likely_mirrors
from lavbridge.density.mode import Mode, rough_sd
from lavbridge.density.target import gradient_cost
from lavbridge.density.values import constrain
from lavbridge.kernels.gibbs.leap import new_leap
from lavbridge.kernels.gibbs.state import new_state
from lavbridge.kernels.gibbs.sweep import advance
from lavbridge.kernels.jit import bound
from lavbridge.model.spec import Spec

# A direction is slow if the sweeps leave more than this autocorrelation in it.
SLOW_CORRELATION = 0.6
_GOOD_ACCEPTANCE = 0.6


def sweep_cost(completion: Completion) -> float:
    """The rough microseconds of a sweep: a completion, the conditional steps and a leap."""
    return completion.cost + 5 * gradient_cost(completion.target)


class GibbsSampler:
    """One chain for each start."""

    name = "gibbs"

    def __init__(
        self,
        spec: Spec,
        completion: Completion,
        mode: Mode,
        starts: Floats,
        settings: Settings,
        progress: Progress,
        rngs: Sequence[Generator],
    ) -> None:
        self.mode, self.n_warmup, self.draw_cost = mode.u, 0, sweep_cost(completion)
        self._settings, self._progress, self._rngs = settings, progress, rngs[1:]
        self._tape = spec.program.folded
        self._root, self._modes = mode.root, mode
        self._u = np.array(starts)
        self._thin = 1
        sd = rough_sd(self._tape, mode)
        # A dear completion is worth several sweeps.
        n_sweeps = 4 if completion.cost > 10 * completion.completed.data.cost else 1
        self._plan = make_plan(
            spec, Dependence(spec), constrain(self._tape, mode.u)[0], sd, n_sweeps
        )
        completion, thresholds = with_threshold_steps(spec, completion, sd)
        self._unmoved = np.setdiff1d(
            np.arange(len(sd)), [*self._plan.parameters.items, *thresholds]
        )
        self._completions = [deepcopy(completion) for _ in starts]
        self._states = [
            new_state(self._plan, spec.graph.n_z, len(spec.graph.observed)) for _ in starts
        ]
        self._leaps = [new_leap(mode.root[:0]) for _ in starts]

    def warm_up(self) -> None:
        """Learn where proposals fail and which directions are slow, then how much to thin."""
        given, chains = self._settings.warmup, self._settings.chains
        first = max(50, 4 * len(self.mode) // chains) if given is None else given // 2
        # Jumps would pass for long steps, and which are likely shows only once the data are completed.
        mirrors = self._completions[0].target.mirrors
        self._set_mirrors(mirrors[:0])
        modes, self._modes = self._modes, replace(self._modes, jumps=None)
        steps = np.diff(self._warm(first), axis=1).reshape(-1, len(self.mode))
        self._modes = modes
        completed = self._completions[0].target._replace(mirrors=mirrors)
        self._set_mirrors(with_likely_mirrors(completed, self.mode).mirrors)
        accepted = np.mean([state.accepted for state in self._states], axis=0)
        for state in self._states:
            state.sliced[:] = accepted <= _GOOD_ACCEPTANCE * self._plan.n_sweeps * first
        slow = self._slow_directions(steps)
        self._leaps = [new_leap(slow) for _ in range(chains)]
        self._thin = thinning(self._warm(60 if given is None else given - first), self.draw_cost)
        if given is None and self._thin > 3:
            self._thin = thinning(self._warm(30 * self._thin), self.draw_cost)
        step_size = np.exp(np.mean(np.log([leap.step_size for leap in self._leaps])))
        for leap in self._leaps:
            leap.step_size[0] = step_size
        self.draw_cost *= self._thin

    def retune(self) -> bool:
        """Gibbs has no divergences."""
        return False

    def draw(self, n: int) -> Batch:
        """Continue each chain."""
        u = self._run("sampling", np.zeros(n), self._thin)
        require_visits(self._modes, u)
        return Batch(constrain(self._tape, u)[0], {})

    def _set_mirrors(self, mirrors: Floats) -> None:
        self._completions = [
            replace(own, target=own.target._replace(mirrors=mirrors)) for own in self._completions
        ]

    def _slow_directions(self, steps: Floats) -> Floats:
        """Where a sweep's steps are short beside the posterior's width, and where it takes none."""
        whitened = np.linalg.solve(self._root, steps.T)
        jumps, axes = np.linalg.eigh(whitened @ whitened.T / (2 * max(len(steps), 1)))
        wanted = np.hstack(
            [axes[:, jumps < 1 - SLOW_CORRELATION], np.linalg.qr(self._root[self._unmoved].T)[0]]
        )
        basis, lengths, _ = np.linalg.svd(wanted, full_matrices=False)
        return np.asarray(self._root @ basis[:, lengths > 0.3]).T

    def _warm(self, n: int) -> Floats:
        self.n_warmup += n
        return self._run("warm-up", gains(n), 1)

    def _run(self, stage: str, gain: Floats, thin: int) -> Floats:
        u = np.empty((len(self._states), len(gain), len(self.mode)))
        chains = [
            bound(advance, self._plan, state, c.target, c.unseen, c.completed, leap)
            for state, c, leap in zip(self._states, self._completions, self._leaps, strict=True)
        ]

        def run(c: int, part: slice) -> None:
            chains[c](self._rngs[c], self._u[c], thin, gain[part], u[c, part])

        runs = [
            with_jumps(partial(run, c), self._modes, own.target, self._rngs[c], self._u[c])
            for c, own in enumerate(self._completions)
        ]
        run_chains(self._settings, self._progress, stage, len(gain), lambda c, part: runs[c](part))
        return u
