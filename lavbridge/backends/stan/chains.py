"""Stan's NUTS as a `Sampler`: short runs of CmdStan, each going on from the last one's draws."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.backends import tuning
from lavbridge.backends.metric import improved_root
from lavbridge.backends.nuts import ACCEPTANCE_RATES
from lavbridge.backends.sampler import Batch
from lavbridge.backends.settings import Settings
from lavbridge.backends.stan.problem import Problem
from lavbridge.backends.stan.process import Processes, read_csv, write_json
from lavbridge.backends.workers import Progress
from lavbridge.density.values import constrain
from lavbridge.model.program import Program

# CmdStan's leading columns, under ArviZ's names
_COLUMNS = ("lp", "acceptance_rate", "step_size", "tree_depth", "n_steps", "diverging", "energy")
_FIRST_WINDOW, _LAST_METRIC_WINDOW = 40, 320
_MOST_NUMBERS = 2_000_000  # in a chain's draws from one run, which bounds disk and memory
_MICROSECONDS_BETWEEN_REPORTS = 30_000


class StanSampler(tuning.Retuning):
    """The chains share a step size and a metric, which the program applies as its `scale`."""

    name = "stan"
    _windows = _FIRST_WINDOW, 2 * _FIRST_WINDOW

    def __init__(
        self,
        program: Program,
        problem: Problem,
        executable: Path,
        folder: Path,
        settings: Settings,
        progress: Progress,
        rngs: Sequence[Generator],
    ) -> None:
        self.mode, self.n_warmup, self.draw_cost = problem.mode.u, 0, problem.draw_cost
        self._program, self._problem, self._executable = program, problem, executable
        self._folder, self._settings, self._progress = folder, settings, progress
        self._rngs, self._rates = rngs[1:], list(ACCEPTANCE_RATES)
        self._u, self._unseen = problem.starts(settings.chains, rngs[0])
        self._width = len(self.mode) + problem.n_unseen
        self._step_size = 1.3 * self._width**-0.25
        # Only a report of every iteration shows which of them ended at the edge of the support.
        has_walls = program.search is not program.folded
        self._refresh = 1 if has_walls else 1 + int(_MICROSECONDS_BETWEEN_REPORTS / self.draw_cost)
        self._set_root(problem.mode.root)

    def draw(self, n: int) -> Batch:
        """Continue each chain."""
        statistics, u, _ = self._run(n, adapt=False)
        named = dict(zip(_COLUMNS, np.moveaxis(statistics, 2, 0), strict=True))
        return Batch(constrain(self._program.folded, u)[0], named)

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
        write_json(self._folder / "data.json", self._problem.data | {"scale": root})

    def _run(self, n: int, *, adapt: bool) -> tuple[Floats, Floats, Floats]:
        """The statistics, u and, when adapting, whitened gradients of n more iterations."""
        self._progress.begin("warm-up" if adapt else "sampling", n * self._settings.chains)
        parts = np.array_split(np.arange(n), min(n, 1 + n * self._width // _MOST_NUMBERS))
        runs = [self._run_once(len(part), adapt) for part in parts]
        statistics, u, gradients = (np.hstack(arrays) for arrays in zip(*runs, strict=True))
        return statistics, u, gradients

    def _run_once(self, n: int, adapt: bool) -> tuple[Floats, Floats, Floats]:
        chains, d = range(self._settings.chains), len(self.mode)
        white = np.linalg.solve(self._root, (self._u - self.mode).T).T
        for c in chains:
            write_json(
                self._folder / f"init{c}.json", {"white": white[c], "unseen": self._unseen[c]}
            )
        commands = [self._command(c, n, adapt) for c in chains]
        left_support = Processes(self._folder, self._progress).run(commands, self._settings.cores)
        name = "diagnostic" if adapt else "draws"
        table = np.stack([read_csv(self._folder / f"{name}{c}.csv") for c in chains])
        statistics, rest = table[..., : len(_COLUMNS)].copy(), table[..., len(_COLUMNS) :]
        for c in chains if self._refresh == 1 else ():
            statistics[c, left_support[c], _COLUMNS.index("diverging")] = 0.0
        u = self.mode + rest[..., :d] @ self._root.T
        self._u, self._unseen = u[:, -1], rest[:, -1, d : self._width].copy()
        if adapt:
            step_sizes = statistics[:, n // 2 :, _COLUMNS.index("step_size")]
            self._step_size = float(np.exp(np.log(step_sizes).mean()))
        # The diagnostic file holds positions, momenta and gradients.
        return statistics, u, rest[..., 2 * self._width :][..., :d].copy()

    def _command(self, chain: int, n: int, adapt: bool) -> list[str]:
        if adapt:
            # Stan's dual averaging aims at ten times the step size that it is given, and by default
            # swings too widely to settle in a window this short.
            method = f"num_warmup={n} num_samples=0 save_warmup=true adapt delta={self._rates[0]} gamma=0.3"
            step_size, output = self._step_size / 10, f"diagnostic_file=diagnostic{chain}.csv"
        else:
            method = f"num_warmup=0 num_samples={n} adapt engaged=false"
            step_size, output = self._step_size, ""
        arguments = (
            f"sample {method} algorithm=hmc metric=unit_e stepsize={step_size!r} "
            f"data file=data.json init=init{chain}.json random seed={self._rngs[chain].integers(2**31)} "
            f"output file=draws{chain}.csv {output} refresh={self._refresh} sig_figs=12"
        )
        return [str(self._executable), *arguments.split()]
