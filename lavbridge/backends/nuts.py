"""The native NUTS back end: chains, and the tuning that they share."""

import math
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.backends import tuning
from lavbridge.backends.jumping import require_visits, with_jumps
from lavbridge.backends.metric import improved_root, longest_gaps, without_gaps
from lavbridge.backends.sampler import Batch
from lavbridge.backends.settings import Settings
from lavbridge.backends.workers import Progress, run_chains
from lavbridge.density.completions import Augmentation
from lavbridge.density.mirrors import with_likely_mirrors
from lavbridge.density.mode import Mode, chain_starts, polish
from lavbridge.density.target import gradient_cost
from lavbridge.density.values import constrain
from lavbridge.kernels.jit import bound
from lavbridge.kernels.nuts import N_LENGTHS, STATISTICS, NothingUnseen, advance, new_nuts, position
from lavbridge.kernels.target import Target

ACCEPTANCE_RATES = (0.8, 0.95, 0.99)
# How far a trajectory goes where the metric is right: pi would land on the mirror image. Nearer pi
# raises the bulk ESS. Nearer pi / 2 mixes the squares, so that R-hat passes sooner, which is what
# decides with few chains or many parameters.
_TURN, _SHORT_TURN = 2.45, 2.0
_SLOW = 0.65  # one less the lag-one correlation beyond which a direction needs more
_FARTHEST = 12.0
_USUAL_TREE = 9.0  # trees that span more than this follow long tails, which no fixed length suits
_JITTER = np.linspace(0.65, 1.35, N_LENGTHS - 2)  # the other two are trees
_FIRST_WINDOW, _LAST_METRIC_WINDOW = 25, 400


class NutsSampler(tuning.Retuning):
    """NUTS on one target for each chain. `unseen` is what each redraws between transitions."""

    name = "nuts"
    _windows = _FIRST_WINDOW, 4 * _FIRST_WINDOW

    def __init__(
        self,
        targets: Sequence[Target],
        mode: Mode,
        settings: Settings,
        progress: Progress,
        rngs: Sequence[Generator],
        unseen: Sequence[Any] = (),
    ) -> None:
        self.mode, self.n_warmup, self.thin = mode.u, 0, 1
        self.draw_cost = 10 * (gradient_cost(targets[0]) + 3e-4 * mode.root.size)
        mirrors = with_likely_mirrors(targets[0], mode.u).mirrors
        self._targets = [target._replace(mirrors=mirrors) for target in targets]
        self._settings, self._modes, self._rngs = settings, mode, rngs[1:]
        self._progress = progress
        unseen = unseen or [NothingUnseen(np.zeros(0))] * settings.chains
        starts = chain_starts(targets[0], mode, settings.chains, rngs[0])
        self._chains = [new_nuts(u, mode.root, 1.3 * len(u) ** -0.25) for u in starts]
        self._gaps = longest_gaps(mode.root)
        self._set_root(mode.root)
        self._advance = [
            bound(advance, *own)
            for own in zip(self._chains, self._targets, unseen, rngs[1:], strict=True)
        ]
        self._rates = list(ACCEPTANCE_RATES)

    def draw(self, n: int) -> Batch:
        """Continue each chain."""
        u, _, statistics = self._run("sampling", np.zeros(n), self.thin)
        require_visits(self._modes, u)
        named = dict(zip(STATISTICS, np.moveaxis(statistics, 2, 0), strict=True))
        return Batch(constrain(self._targets[0].tape, u)[0], named)

    def _tune(self, window: int) -> None:
        for chain in self._chains:
            chain.lengths[:] = 0
        self._warm(window)

    def _warm(self, window: int) -> None:
        given = self._settings.warmup
        if given is None:
            self._adapt(window // 2)
            while self._adapt_metric(window) > 1.0 and window < _LAST_METRIC_WINDOW:
                window *= 2
        else:
            for n in np.diff(np.round(given * np.array([0.1, 0.2, 0.4, 0.8]))).astype(int):
                self._adapt_metric(n)
            window = given - round(0.8 * given) + round(0.1 * given)
        pilot = self._adapt(window)[0]
        if window >= _FIRST_WINDOW:
            self._set_lengths(pilot)

    def _set_lengths(self, pilot: Floats | None) -> None:
        """Replace most trees by trajectories that cross the direction in which a pilot was slowest.

        A tree ends when most directions have turned, however far the slowest has yet to go, and its
        draw lies only half-way along it. Without a pilot the metric is taken to be right.
        """
        step, steps = (
            self._chains[0].step_size[0],
            np.quantile(self._last_steps, 0.8, method="higher"),
        )
        if step * steps >= _USUAL_TREE:
            return
        by_rhat = self._settings.chains <= 2 or len(self.mode) > 100
        distance = _SHORT_TURN if by_rhat else _TURN
        if pilot is not None and (moved := tuning.least_movement(pilot)) < _SLOW:
            # A move of m in a direction of SD s leaves a correlation of about 1 - m^2 / (2 s^2).
            sd = step * (steps + 1) / 2 / math.sqrt(2 * moved)
            distance = min(max(1.4 * sd, distance), _FARTHEST)
        step *= 0.9
        for chain in self._chains:
            chain.step_size[0] = step
            chain.lengths[: len(_JITTER)] = np.maximum(np.round(distance / step * _JITTER), 1)

    def _adapt(self, n: int) -> tuple[Floats, Floats]:
        """Run a window in which each chain tunes its step size, then give all their average."""
        u, gradients, statistics = self._run("warm-up", tuning.gains(n), 1)
        self.n_warmup += n
        self._last_steps = statistics[:, n // 2 :, STATISTICS.index("n_steps")]
        for chain in self._chains if n else ():
            chain.step_size[0] = np.exp(
                np.log(statistics[:, n // 2 :, STATISTICS.index("step_size")]).mean()
            )
        return u, gradients

    def _adapt_metric(self, n: int) -> float:
        """Run a window and update the metric. Returns the largest change in a log variance."""
        u, gradients = self._adapt(n)
        if n < 5:
            return 0.0
        root, change = improved_root(self._chains[0].root, u, gradients)
        self._set_root(root)
        return change

    def _set_root(self, root: Floats) -> None:
        root = without_gaps(root, self._gaps)
        for chain in self._chains:
            chain.root[:], chain.gaps[:] = root, self._gaps

    def _run(self, stage: str, gains: Floats, thin: int) -> tuple[Floats, Floats, Floats]:
        shape = (len(self._chains), len(gains))
        u, gradients = np.empty((2, *shape, len(self.mode)))
        statistics = np.empty((*shape, len(STATISTICS)))

        def run(c: int, part: slice) -> None:
            outputs = u[c, part], gradients[c, part], statistics[c, part]
            self._advance[c](thin, self._rates[0], gains[part], *outputs)

        runs = [
            with_jumps(partial(run, c), self._modes, self._targets[c], rng, position(chain))
            for c, (chain, rng) in enumerate(zip(self._chains, self._rngs, strict=True))
        ]
        run_chains(self._settings, self._progress, stage, len(gains), lambda c, part: runs[c](part))
        return u, gradients, statistics


class AugmentedNutsSampler(NutsSampler):
    """NUTS as the parameter step between completions, on a target that each one changes."""

    def __init__(
        self,
        completion: Augmentation,
        mode: Mode,
        settings: Settings,
        progress: Progress,
        rngs: Sequence[Generator],
    ) -> None:
        own = [deepcopy(completion) for _ in range(settings.chains)]
        super().__init__(
            [c.target for c in own], mode, settings, progress, rngs, [c.unseen for c in own]
        )
        self._iteration_cost = self.draw_cost + completion.cost

    def _warm(self, window: int) -> None:
        """The draws spread wider than the target, so the metric is its curvature after a burn-in."""
        given = self._settings.warmup
        self._adapt(2 * window if given is None else given // 2)
        self._set_root(polish(self._targets[0], position(self._chains[0]).copy()).root)
        pilot = self._adapt(2 * window if given is None else given - given // 2)[0]
        self.thin = tuning.thinning(pilot, self._iteration_cost)
        if given is None and self.thin > 3:
            self.thin = tuning.thinning(self._adapt(20 * self.thin)[0], self._iteration_cost)
        if pilot.shape[1] >= _FIRST_WINDOW:
            self._set_lengths(None)
        self.draw_cost = self.thin * self._iteration_cost
