"""Where a true value lies among draws, and whether such ranks are uniform over replications."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.backends.sampler import Sample

# A chain that is stuck must still give ranks that show it.
_FEWEST_DRAWS = 9


def independent_draws(sample: Sample, most: int) -> Ints:
    """Evenly spaced draws, numbered through all chains, two autocorrelation times apart or more.

    At one such time a draw still correlates about 0.14 with the last, and ranks pile up at the ends.
    """
    total = sample.parameters[..., 0].size
    effective = np.nanmin([sample.diagnostics.ess_bulk, sample.diagnostics.ess_tail])
    n = min(most, total, max(_FEWEST_DRAWS, int(effective / 2)))
    return (2 * np.arange(n) + 1) * total // (2 * n)


def fractional_ranks(truth: Floats, draws: Floats, rng: Generator) -> Floats:
    """For each quantity a number that is uniform on (0, 1), if truth and draws are exchangeable.

    That holds for any number of draws, and with ties. An undefined value ranks above all others.
    """
    truth, draws = (np.where(np.isnan(x), np.inf, x) for x in (truth, draws))
    tied = 1 + (draws == truth).sum(axis=0)
    return np.asarray(
        ((draws < truth).sum(axis=0) + tied * rng.random(len(truth))) / (len(draws) + 1)
    )


def uniformity(ranks: pd.DataFrame) -> pd.DataFrame:
    """Three exact tests for each column: of its normal scores' mean and spread, and Kolmogorov's.

    `p_adjusted` is Bonferroni's bound over all tests, which holds however the columns depend.
    """
    from scipy import special, stats

    n, z = ranks.count(), special.ndtri(ranks)
    shift, square = z.mean(), (z**2).mean()
    chi2 = stats.chi2(n)
    smallest = np.min(
        [
            2 * special.ndtr(-abs(shift) * np.sqrt(n)),
            2 * np.minimum(chi2.cdf(n * square), chi2.sf(n * square)),
            [
                stats.ks_1samp(column.dropna(), stats.uniform.cdf).pvalue
                for _, column in ranks.items()
            ],
        ],
        axis=0,
    )
    return pd.DataFrame(
        {
            "shift": shift,
            "spread": np.sqrt(square),
            "p_value": np.minimum(3 * smallest, 1.0),
            "p_adjusted": np.minimum(3 * len(smallest) * smallest, 1.0),
        }
    )
