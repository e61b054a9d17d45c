"""What the samplers learn in warm-up in the same way."""

from abc import ABC, abstractmethod

import numpy as np

from lavbridge.arrays import Floats

MAX_THIN = 50


class Retuning(ABC):
    """A Hamiltonian sampler's warm-up, repeated for a higher acceptance rate after divergences."""

    _windows: tuple[int, int]  # the first window of the first warm-up, and of later ones
    _rates: list[float]  # the acceptance rate to tune for, then those still to try

    @abstractmethod
    def _tune(self, window: int) -> None:
        """Improve the metric over doubling windows until it settles, then the step size."""

    def warm_up(self) -> None:
        """Tune for the first rate."""
        self._tune(self._windows[0])

    def retune(self) -> bool:
        """Warm up for longer, for the next rate."""
        if len(self._rates) == 1:
            return False
        self._rates.pop(0)
        self._tune(self._windows[1])
        return True


def gains(n: int) -> Floats:
    """A Robbins-Monro sequence for tuning a log step size over n iterations."""
    return 1.5 * (np.arange(n) + 2.0) ** -0.6


def least_movement(u: Floats) -> float:
    """One less the largest lag-one correlation in draws (chain, iteration, d)."""
    jump = (np.diff(u, axis=1) ** 2).mean(axis=(0, 1)) / 2
    return max(float(np.min(jump / np.maximum(u.var(axis=(0, 1)), 1e-300))), 1e-6)


def thinning(u: Floats, microseconds: float) -> int:
    """How many iterations make one nearly independent draw, judged from (chain, iteration, d).

    An iteration that takes few `microseconds` is cheaper than diagnosing a draw, so it is thinned more.
    """
    if u.shape[1] < 10:
        return 1
    time = 2 / least_movement(u) - 1  # as for an autoregression
    return int(np.clip(round(time / (1.0 if microseconds < 100 else 1.5)), 1, MAX_THIN))
