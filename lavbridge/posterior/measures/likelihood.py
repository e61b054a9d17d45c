"""The log-likelihood of a fit's draws, in total and by case, with everything unseen integrated out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats, Ints, batches
from lavbridge.density.likelihood import marginal_likelihood
from lavbridge.density.target import (
    casewise_log_likelihoods,
    gradient_cost,
    log_likelihoods,
    new_target,
)
from lavbridge.density.values import as_rows, evaluate
from lavbridge.kernels.target import Target
from lavbridge.model.spec import Spec
from lavbridge.posterior.cases import case_labels, case_of_row, distinct_cases, in_parts
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.effort import remembered
from lavbridge.posterior.families.base import Integrator
from lavbridge.posterior.markers import Marked, marked_factors, steadied
from lavbridge.posterior.measures.covariates import covariate_model

_BUDGET_MICROSECONDS = 3e5
_PART_CELLS = 2**23


@dataclass(frozen=True)
class Likelihood:
    """The density of all modelled variables: compiled where it can be, and otherwise the family's own."""

    spec: Spec
    source: Target | Integrator
    marked: Sequence[Marked] = ()  # what an integrator needs steadied, as it is tuned to one point

    @property
    def is_compiled(self) -> bool:
        """Whether it has a gradient, and can be laid out for any rows."""
        return isinstance(self.source, Target)

    @property
    def error(self) -> float:
        """The standard error that simulation adds to a total."""
        return 0.0 if isinstance(self.source, Target) else self.source.error

    @property
    def affordable_draws(self) -> float:
        """How many draws to evaluate. It is a formula, so that a seed fixes the results."""
        if not isinstance(self.source, Target):
            return max(400, 5 * _BUDGET_MICROSECONDS / self.source.cost)
        return max(1000, _BUDGET_MICROSECONDS / gradient_cost(self.source))

    def simulated(self, values: Floats) -> Floats:
        """An integrator's log-likelihoods (row of values, distinct case)."""
        assert not isinstance(self.source, Target)
        if self.marked:
            values = steadied(values, marked_factors(self.spec, values, self.marked))
        return self.source.casewise(values)

    def total(self, values: Floats) -> Floats:
        """The log-likelihood at each row of values."""
        if not isinstance(self.source, Target):
            return self.simulated(values) @ self.source.counts
        return log_likelihoods(new_target(self.spec, self.source.likelihood), values)[0]


class Totals(NamedTuple):
    """The log-likelihood at every `step`-th draw of each chain, and at the posterior means."""

    step: int
    draws: Floats  # (chain, draw)
    at_mean: float

    @property
    def p_dic(self) -> float:
        """The effective number of parameters."""
        return 2 * (self.at_mean - float(self.draws.mean()))


@remembered
def likelihood_of(posterior: Posterior) -> Likelihood:
    """A likelihood that is accurate over the posterior."""
    posterior.require_one_data_set("One likelihood", "each has its own")
    spec, values = posterior.spec, as_rows(posterior.values)
    compiled = marginal_likelihood(spec, values)
    if compiled is None:
        marked = posterior.marked if posterior.weakly_marked else []
        rng = posterior.generator("likelihood")
        return Likelihood(spec, posterior.family.integrator(steadied(values, marked), rng), marked)
    return Likelihood(spec, new_target(spec, compiled))


def simulation_error(posterior: Posterior) -> float:
    """The standard error that simulation adds to a total log-likelihood, at worst."""
    return float(np.max([likelihood_of(part).error for part in posterior.parts]))


@remembered
def joint_totals(posterior: Posterior) -> Totals:
    """Of all modelled variables, which is what was sampled."""
    likelihood = likelihood_of(posterior)
    step = posterior.step_for(likelihood.affordable_draws)
    values = posterior.values[:, ::step]
    if not isinstance(likelihood.source, Target):
        draws: Floats = _simulated(posterior, step) @ likelihood.source.counts
    else:
        draws = likelihood.total(as_rows(values))
    at_mean = likelihood.total(posterior.center[None])
    return Totals(step, draws.reshape(values.shape[:2]), float(at_mean[0]))


def missed_parameters(posterior: Posterior) -> float:
    """How far `p_dic` falls short because the posterior is curved, so that its means fit poorly.

    The log-likelihood's variance counts the parameters that the data determine, whatever the
    shape. It also counts some that sharp priors determine, so the prior's own count is taken off.
    """
    found, parameters = joint_totals(posterior), as_rows(posterior.standard.sample.parameters)
    count = min(2 * float(found.draws.var()), parameters.shape[1])
    prior = evaluate(
        posterior.spec.standard.program.folded, np.vstack([parameters.mean(axis=0), parameters])
    )[1]
    return count - found.p_dic - max(0.0, 2 * float(prior[0] - prior[1:].mean()))


@remembered
def totals(posterior: Posterior) -> Totals:
    """Of the outcomes, given the covariates."""
    joint, covariates = joint_totals(posterior), covariate_model(posterior.spec)
    if covariates is None:
        return joint
    draws = covariates.total(as_rows(posterior.values[:, :: joint.step])).reshape(joint.draws.shape)
    at_mean = covariates.total(posterior.center[None])
    return Totals(joint.step, joint.draws - draws, joint.at_mean - float(at_mean[0]))


@remembered
def _simulated(posterior: Posterior, step: int) -> Floats:
    return likelihood_of(posterior).simulated(as_rows(posterior.values[:, ::step]))


def casewise_parts(
    posterior: Posterior, step: int, which: Ints | slice = slice(None)
) -> Iterator[tuple[slice, Floats]]:
    """The outcomes' log-likelihoods (draw, case), for a few of some distinct cases at a time."""
    spec, values = posterior.spec, as_rows(posterior.values[:, ::step])
    chosen, size = distinct_cases(spec)[0][which], max(1, _PART_CELLS // len(values))
    simulated = not likelihood_of(posterior).is_compiled
    covariates = covariate_model(spec)
    for part, on_part, numbers in in_parts(spec, chosen, size):
        joint = (
            _simulated(posterior, step)[:, which][:, part]
            if simulated
            else _compiled(on_part, values, numbers, as_rows(posterior.values))
        )
        if covariates is not None:
            mine = np.flatnonzero(np.isin(covariates.owner, chosen[part]))
            order = np.argsort(chosen[part])
            place = order[np.searchsorted(chosen[part], covariates.owner[mine], sorter=order)]
            joint = joint.copy()
            for some, own, own_numbers in in_parts(covariates.spec, mine, size):
                np.subtract.at(
                    joint.T, place[some], _compiled(own, values[:, covariates.rows], own_numbers).T
                )
        yield part, joint


def _compiled(spec: Spec, values: Floats, numbers: Ints, every: Floats | None = None) -> Floats:
    """A grid is sized for `every` draw, so that thinning them changes no value."""
    target = new_target(spec, marginal_likelihood(spec, every, casewise=True))
    n = case_of_row(spec).max() + 1
    chunks = batches(values, n)
    return np.concatenate(
        [casewise_log_likelihoods(target, chunk, n).take(numbers, axis=1) for chunk in chunks]
    )


def casewise_draws(posterior: Posterior, step: int = 1) -> Floats:
    """The outcomes' log-likelihoods (chain, draw, case), at every `step`-th draw."""
    chosen, place = distinct_cases(posterior.spec)
    shape = posterior.values[:, ::step].shape[:2]
    distinct = np.empty((shape[0] * shape[1], len(chosen)))
    for part, values in casewise_parts(posterior, step):
        distinct[:, part] = values
    if not np.array_equal(place, np.arange(len(place))):
        distinct = distinct[:, place]
    return distinct.reshape(*shape, -1)


def casewise_frame(posterior: Posterior) -> pd.DataFrame:
    """A column for each case, indexed by chain and draw."""
    posterior.require_posterior("The log-likelihood")
    return pd.DataFrame(
        as_rows(np.concatenate([casewise_draws(part) for part in posterior.parts])),
        posterior.index(),
        case_labels(posterior.parts[0].spec),
        copy=False,
    )
