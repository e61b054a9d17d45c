"""Simulation-based calibration (Talts and others, 2018) of a model with its own priors.

A value drawn from the prior is also a draw from the posterior of the data simulated from it. So its
rank among that posterior's draws is uniform, if the sampler is right.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.backends.choose import sample_posterior, sample_prior
from lavbridge.backends.settings import Settings, checked_settings, whole_number
from lavbridge.density.likelihood import marginal_likelihood
from lavbridge.density.orientation import aligned
from lavbridge.density.target import log_likelihoods, new_target
from lavbridge.density.values import as_rows, row_values
from lavbridge.errors import DataError, LavbridgeError, ModelError
from lavbridge.many.outcome import Outcome, failures, warn_of_the_rest
from lavbridge.many.ranks import fractional_ranks, independent_draws
from lavbridge.many.running import Job, new_job
from lavbridge.many.verdict import Calibration
from lavbridge.model.data import Data
from lavbridge.model.degenerate import check_groups
from lavbridge.model.frames import from_cases
from lavbridge.model.spec import Spec, assemble
from lavbridge.posterior.convergence import problems
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.files.atomic import PathLike
from lavbridge.posterior.people.simulate import simulate_cases

LOG_LIKELIHOOD = "log-likelihood"
_MOST_DRAWS = 199
_MOST_REFUSALS_IN_A_ROW = 500


class _Replication(NamedTuple):
    truth: Floats  # (parameter,)
    data: Data


def calibrate(
    spec: Spec,
    replications: int = 200,
    *,
    alpha: float = 0.01,
    client: Any = None,
    checkpoint: PathLike | None = None,
    **sampling: Any,
) -> Calibration:
    """Simulate from the prior, refit with the priors held fixed, and test the truth's ranks."""
    replications = whole_number("replications", replications, 10)
    if not isinstance(alpha, float) or not 0 < alpha < 1:
        raise ModelError(f"alpha must lie between 0 and 1, as in 0.01, not {alpha!r}.")
    if spec.data.cases is None:
        raise DataError(
            "calibrate() simulates rows like the data's, but the model has only their moments. "
            "Build it from a pandas DataFrame of the size that you want to check."
        )
    refused = Counter[str]()
    with new_job({"model": spec}, client, checkpoint, sampling) as job:
        items = islice(_replications(spec, job, refused), replications)
        work = partial(_ranked, spec.layout, spec.by_class, spec.data.description)
        outcomes = job.run(work, items, replications)
    fitted = {k: outcome for k, outcome in enumerate(outcomes) if not outcome.failed}
    if not fitted:
        raise ModelError(f"No simulated data set could be fitted. {outcomes[0].value}")
    # What a fit says of one simulated data set, such as that a class is small, is no news.
    warn_of_the_rest([o._replace(warnings=()) for o in outcomes], "They have no ranks.")
    names = [*(spec.rows[k].name for k in _quantities(spec)), LOG_LIKELIHOOD]
    index = pd.Index(list(fitted), name="replication")
    ranks = pd.DataFrame([outcome.value[0] for outcome in fitted.values()], index, names)
    return Calibration(
        ranks=ranks.dropna(axis=1, how="all"),
        alpha=alpha,
        converged=pd.Series([outcome.converged for outcome in fitted.values()], index),
        n_draws=pd.Series([outcome.value[1] for outcome in fitted.values()], index),
        failures=failures(outcomes),
        n_redrawn=refused.total(),
        seed=job.settings.seed,
    )


def _replications(spec: Spec, job: Job, refused: Counter[str]) -> Iterator[_Replication]:
    """Data that no model may have, such as a constant item, are drawn again with their truth.

    That selects on the data alone, on which the posterior conditions, so the ranks stay uniform.
    """
    old, rng, in_a_row = spec.data, job.generator(0), 0
    assert old.cases is not None
    for truth in _prior_draws(spec, job):
        try:
            values = simulate_cases(spec, old.cases, row_values(spec, truth), rng)
            if not (np.isnan(old.cases.values) | (abs(values) < 1e100)).all():
                raise DataError("The values are too large.")
            cases = replace(old.cases, values=values)
            data = from_cases(cases, old.names, old.group_labels, old.categories)
            if spec.n_classes == 1:
                check_groups(spec.graph, data)
        except DataError as error:
            refused[str(error)] += 1
            if (in_a_row := in_a_row + 1) == _MOST_REFUSALS_IN_A_ROW:
                raise ModelError(
                    f"The priors hardly ever give data that can be fitted: {error} "
                    "Narrow them; model.sample_prior().simulate() shows what they imply."
                ) from None
        else:
            in_a_row = 0
            yield _Replication(truth, data)


def _prior_draws(spec: Spec, job: Job) -> Iterator[Floats]:
    """Independent draws without end, which do not depend on how many are wanted."""
    for batch in count():
        rng = job.generator(1, batch)
        settings = checked_settings(seed=int(rng.integers(2**31)), cores=1, progress=False)
        sample = sample_prior(spec, settings)
        draws = as_rows(sample.parameters)
        if sample.backend != "direct":
            if sample.diagnostics.failing.any():
                doubts = " ".join(problems(Posterior(spec, sample)))
                raise ModelError(f"The prior could not be sampled well. Narrow it. {doubts}")
            draws = draws[independent_draws(sample, len(draws))]
        yield from rng.permutation(draws)


def _quantities(spec: Spec) -> list[int]:
    """The free rows, once for each set of tied ones, and each `:=`."""
    return sorted({spec.relations.leader.get(k, k) for k in spec.reported})


def _ranked(
    layout: Any, by_class: Any, about: Any, replication: _Replication, settings: Settings
) -> Outcome:
    """The ranks and the number of draws behind them.

    A fit that did not converge counts like any other: to drop it would hide what is looked for.
    """
    spec = assemble(layout, replication.data, by_class, units_from=about)
    posterior = Posterior(spec, sample_posterior(spec, settings))
    draws = as_rows(posterior.sample.parameters)
    points = np.vstack([replication.truth, draws[independent_draws(posterior.sample, _MOST_DRAWS)]])
    # The draws show one of several equivalent solutions, and the truth may be any of them.
    values = row_values(spec, aligned(spec, points, posterior.center[spec.program.parameters]))
    quantities = np.column_stack([values[:, _quantities(spec)], _log_likelihoods(spec, values)])
    ranks = fractional_ranks(quantities[0], quantities[1:], posterior.generator("ranks"))
    if np.isnan(quantities[:, -1]).all():
        ranks[-1] = np.nan
    return Outcome((ranks, len(points) - 1), not problems(posterior))


def _log_likelihoods(spec: Spec, values: Floats) -> Floats:
    """Parameters alone pass a sampler that ignores the data (Modrák and others, 2023); this does not.

    Any function of parameters and data will do, so a rough grid is as good as a fine one.
    """
    try:
        likelihood = marginal_likelihood(spec)
    except LavbridgeError:
        likelihood = None
    if likelihood is None:
        return np.full(len(values), np.nan)
    return log_likelihoods(new_target(spec, likelihood), values)[0]
