"""The table of posterior summaries."""

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.errors import ModelError
from lavbridge.posterior.draws import Posterior


def summarize(draws: Floats, prob: float = 0.95, interval: str = "eti") -> dict[str, Floats]:
    """The mean, sd, median, lower and upper of each column of draws shaped (..., quantity)."""
    if not isinstance(prob, float) or not 0 < prob < 1:
        raise ModelError(f"prob must lie between 0 and 1, as in 0.95, not {prob!r}.")
    if interval not in ("eti", "hdi"):
        raise ModelError(f'interval must be "eti" or "hdi", not {interval!r}.')
    columns = np.sort(np.ascontiguousarray(draws.reshape(-1, draws.shape[-1]).T))
    with np.errstate(invalid="ignore"):
        lower, median, upper = np.quantile(columns, [(1 - prob) / 2, 0.5, (1 + prob) / 2], axis=1)
        if interval == "hdi":
            from arviz_stats.base import array_stats

            lower, upper = array_stats.hdi(columns, prob).T
        constant = columns[:, 0] == columns[:, -1]
        mean = np.where(constant, median, columns.mean(axis=1))
        sd = np.where(constant, 0.0, columns.std(axis=1, ddof=int(columns.shape[1] > 1)))
    return {"mean": mean, "sd": sd, "median": median, "lower": lower, "upper": upper}


def derived(
    posterior: Posterior, prob: float = 0.95, interval: str = "eti"
) -> dict[str, pd.DataFrame]:
    """The family's further tables by their titles, with a row for each quantity."""
    found, tables = [part.family.derived(part) for part in posterior.parts], {}
    for title, names in found[0].items():
        draws = np.concatenate([np.stack([own[title][n] for n in names], axis=2) for own in found])
        columns = summarize(draws, prob, interval) | posterior.diagnose(draws)._asdict()
        tables[title] = pd.DataFrame(columns, list(names))
    return tables


def parameters(
    posterior: Posterior, standardized: bool, prob: float, interval: str
) -> pd.DataFrame:
    """A row for each row of the table. Constant rows have no diagnostics."""
    values = posterior.reported(standardized)
    # Rounding makes a standardized constant, such as a factor's variance, seem to vary.
    varies = np.ptp(values, axis=(0, 1)) > 1e-14 * abs(values[0, 0])
    values = np.where(varies | np.isnan(values).any(axis=(0, 1)), values, values[:1, :1])
    diagnostics = (
        posterior.sample.diagnostics
        if posterior.reported(standardized) is posterior.values
        else posterior.diagnose(values)
    )
    columns = (
        summarize(values, prob, interval)
        | diagnostics._asdict()
        | {"mcse": posterior.monte_carlo_error(values)}
    )
    return pd.concat([posterior.spec.describe_rows(), pd.DataFrame(columns)], axis=1)
