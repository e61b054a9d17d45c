"""What the native samplers learn in warm-up in the same way."""

import numpy as np

from lavbridge.arrays import Floats

MAX_THIN = 50


def gains(n: int) -> Floats:
    """A Robbins-Monro sequence for tuning a log step size over n iterations."""
    return 1.5 * (np.arange(n) + 2.0) ** -0.6


def thinning(u: Floats) -> int:
    """How many iterations make one nearly independent draw, judged from (chain, iteration, d)."""
    if u.shape[1] < 10:
        return 1
    jump = (np.diff(u, axis=1) ** 2).mean(axis=(0, 1)) / 2
    # For an autoregression, jump / variance is one less the lag-one correlation.
    time = 2 * u.var(axis=(0, 1)) / np.maximum(jump, 1e-300) - 1
    return int(np.clip(np.round(time.max() / 1.5), 1, MAX_THIN))
