"""The table of posterior summaries."""

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.diagnostics import Diagnostics
from lavbridge.errors import ModelError
from lavbridge.posterior.draws import Posterior

_COLUMNS_AT_ONCE = 256


def summarize(draws: Floats, prob: float = 0.95, interval: str = "eti") -> dict[str, Floats]:
    """The mean, sd, median, lower and upper of each column of draws shaped (..., quantity)."""
    if not isinstance(prob, float) or not 0 < prob < 1:
        raise ModelError(f"prob must lie between 0 and 1, as in 0.95, not {prob!r}.")
    if interval not in ("eti", "hdi"):
        raise ModelError(f'interval must be "eti" or "hdi", not {interval!r}.')
    rows = draws.reshape(-1, draws.shape[-1])
    found = {name: rows[0].astype(float) for name in ("mean", "sd", "median", "lower", "upper")}
    found["sd"][:] = 0.0
    # Most rows of a table may be fixed, and each copy of their draws would be large.
    varying = np.flatnonzero(~(rows.min(axis=0) == rows.max(axis=0)))
    for some in np.split(varying, range(_COLUMNS_AT_ONCE, len(varying), _COLUMNS_AT_ONCE)):
        if len(some):
            for name, column in _summaries(np.sort(rows.T[some]), prob, interval).items():
                found[name][some] = column
    return found


def _summaries(draws: Floats, prob: float, interval: str) -> dict[str, Floats]:
    """Of sorted draws (quantity, draw)."""
    with np.errstate(invalid="ignore"):
        lower, median, upper = np.quantile(draws, [(1 - prob) / 2, 0.5, (1 + prob) / 2], axis=1)
        if interval == "hdi":
            from arviz_stats.base import array_stats

            lower, upper = array_stats.hdi(draws, prob).T
        mean, sd = draws.mean(axis=1), draws.std(axis=1, ddof=int(draws.shape[1] > 1))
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
    varies |= np.isnan(values.min(axis=(0, 1)))
    own = values[..., varies]
    found = summarize(own, prob, interval) if varies.any() else {}
    columns = summarize(values[:1, :1], prob, interval)
    columns |= {name: np.full(len(varies), np.nan) for name in (*Diagnostics._fields, "mcse")}
    if values is posterior.values:
        columns |= posterior.sample.diagnostics._asdict()
    else:
        found |= posterior.diagnose(own)._asdict()
    for name, column in (found | {"mcse": posterior.monte_carlo_error(own)}).items():
        columns[name][varies] = column
    return pd.concat([posterior.spec.describe_rows(), pd.DataFrame(columns)], axis=1)
