"""The table of posterior summaries."""

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats, batches
from lavbridge.diagnostics import Diagnostics
from lavbridge.errors import ModelError, listing
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role
from lavbridge.posterior.draws import Posterior, varies
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.markers import nearly_explained
from lavbridge.posterior.standardize import Standardized, warn_of_unitless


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
    for some in batches(np.flatnonzero(varies(rows)), len(rows)):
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


def plotted(
    posterior: Posterior, standardized: Standardized, prob: float = 0.95
) -> dict[str, Floats]:
    """The rows' summaries, with the median as the mean of a ratio that a weak marker gives."""
    found = summarize(posterior.reported(standardized), prob)
    if not standardized:
        found["mean"] = np.where(posterior.is_ratio, found["median"], found["mean"])
    return found


def joint_estimates(posterior: Posterior) -> Floats:
    """Rows that imply the right moments together: the means, but ratios at the posterior's center."""
    means, ratios = summarize(posterior.reported())["mean"], posterior.is_ratio
    if ratios.any():
        means[ratios] = posterior.family.reported(posterior.center[None])[0, ratios]
    return means


def with_medians(posterior: Posterior, table: pd.DataFrame) -> pd.DataFrame:
    """Unstandardized `row_summaries` for display. A ratio has its median and scaled MAD as mean and SD."""
    if not (ratios := posterior.is_ratio).any():
        return table
    from scipy.stats import median_abs_deviation  # slow to import

    table, draws = table.copy(), posterior.reported()[..., ratios]
    table.loc[ratios, "mean"] = table.loc[ratios, "median"]
    table.loc[ratios, "sd"] = median_abs_deviation(draws, axis=(0, 1), scale="normal")
    return table


def medians_note(posterior: Posterior) -> str:
    """Why `with_medians` changes some rows, or nothing."""
    names = dict.fromkeys(name for own in posterior.weakly_marked for name in own.factors)
    causes = [f"The marker of {listing(names)} is weak"] * bool(names)
    if explained := nearly_explained(posterior.spec, posterior.reported()):
        causes.append(f"The residual variance of {listing(explained)} may be near zero")
    if not causes:
        return ""
    return (
        f"{'. '.join(causes)}, so rows in its units are ratios with long tails. "
        "They show the median and the scaled median absolute deviation in place of the mean and "
        "SD. Standardized results are not affected."
    )


def diagnosed(posterior: Posterior, draws: Floats, prob: float, interval: str) -> dict[str, Floats]:
    """The summaries and diagnostics of quantities (chain, draw, quantity) computed from the draws."""
    return summarize(draws, prob, interval) | posterior.diagnose(draws)._asdict()


def derived(
    posterior: Posterior, prob: float = 0.95, interval: str = "eti"
) -> dict[str, pd.DataFrame]:
    """The family's further tables by their titles, with a row for each quantity."""
    titles = posterior.parts[0].family.derived(posterior.parts[0])
    if not titles:
        return {}

    def columns(part: Posterior) -> Floats:
        return np.stack([x for own in part.family.derived(part).values() for x in own.values()], 2)

    index = pd.MultiIndex.from_tuples((title, name) for title in titles for name in titles[title])
    table = pd.DataFrame(diagnosed(posterior, posterior.stack(columns), prob, interval), index)
    return {title: table.loc[[title]].droplevel(0) for title in titles}


def row_summaries(
    posterior: Posterior, standardized: Standardized, prob: float, interval: str
) -> pd.DataFrame:
    """A row for each row of the table. Constant rows have no diagnostics."""
    values, diagnostics = posterior.reported(standardized), np.array(posterior.sample.diagnostics)
    found = summarize(values, prob, interval)
    if values is not posterior.values:
        rescaled = (values != posterior.values).any(axis=(0, 1))
        diagnostics[:, rescaled] = np.nan
        rescaled &= found["sd"] != 0
        diagnostics[:, rescaled] = posterior.diagnose(values[..., rescaled])
    return posterior.spec.describe_rows().assign(**found, **Diagnostics(*diagnostics)._asdict())


def parameters(
    posterior: Posterior, standardized: Standardized, prob: float, interval: str
) -> pd.DataFrame:
    """`row_summaries` with each mean's Monte Carlo error."""
    table = row_summaries(posterior, standardized, prob, interval)
    warn_of_unitless(posterior.spec, standardized)
    return _with_errors(posterior, table, posterior.reported(standardized))


def outcome_rows(spec: Spec) -> list[int]:
    """The residual variance of each variable that has a cause in the model."""
    paths = [row for row in spec.rows if row.is_cell and row.op in ("=~", "~")]
    caused = {(row.block, row.target) for row in paths if row.lhs != row.rhs}
    return [
        k
        for k, row in enumerate(spec.rows)
        if row.role is Role.VARIANCE and (row.block, row.lhs) in caused
    ]


def r_squared(posterior: Posterior, prob: float, interval: str) -> pd.DataFrame:
    """One less each outcome's standardized residual variance, in the columns of `parameters`."""
    posterior.family.require(Trait.PATHS, "R-squared")
    if not (rows := outcome_rows(posterior.spec)):
        return parameters(posterior, False, prob, interval).iloc[:0]
    draws = 1 - posterior.reported(True)[..., rows]
    table = posterior.spec.describe_rows().iloc[rows].reset_index(drop=True)
    table = table.assign(op="r2", label="", free=False, prior="")
    table = table.assign(**diagnosed(posterior, draws, prob, interval))
    table.loc[table["sd"] == 0, list(Diagnostics._fields)] = np.nan
    return _with_errors(posterior, table, draws)


def _with_errors(posterior: Posterior, table: pd.DataFrame, draws: Floats) -> pd.DataFrame:
    errors = posterior.monte_carlo_error(draws)
    return table.assign(mcse=np.where(table["sd"] == 0, np.nan, errors))
