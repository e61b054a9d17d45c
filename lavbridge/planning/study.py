"""`power`: fits an analysis model to samples of several sizes from a population."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from lavbridge.api import Model
from lavbridge.arrays import Floats
from lavbridge.backends.choose import sample_posterior
from lavbridge.backends.settings import Settings, whole_number
from lavbridge.bridge import lavaan
from lavbridge.density.orientation import aligned
from lavbridge.density.values import as_rows, row_values
from lavbridge.errors import IdentificationWarning, ModelError, listing, suggestion, warn
from lavbridge.fitting import take_sampling
from lavbridge.many.outcome import Outcome, failures, warn_of_convergence, warn_of_the_rest
from lavbridge.many.running import new_job
from lavbridge.model.reuse import with_data_sets
from lavbridge.model.spec import Spec
from lavbridge.planning.population import Population, group_labels, read_population
from lavbridge.planning.result import Power, tabulate
from lavbridge.planning.truth import true_values
from lavbridge.posterior.convergence import identification_note, problems
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.files.atomic import PathLike
from lavbridge.posterior.tables import summarize

_PILOT_ROWS = 2000  # in each group, to lay out the analysis and to start the search for the truth
_NOT_SIMULATED = ("classes", "class_covariates", "latent_dist", "data", "sample_cov")


def power(
    population: str,
    analysis: str,
    n: Any,
    replications: int = 500,
    *,
    kind: str = "sem",
    prob: float = 0.95,
    interval: str = "eti",
    cluster_size: int | None = None,
    truth: Mapping[str, float] | None = None,
    client: Any = None,
    checkpoint: PathLike | None = None,
    **keywords: Any,
) -> Power:
    """Power, bias, coverage and the rate of convergence, by simulation.

    Args:
        population: lavaan syntax with values. As in lavaan's `simulateData()`, a loading or a
            variance without one is 1, and anything else 0. Thresholds make an item ordinal.
        analysis: The syntax of the model to fit.
        n: Sample sizes. Each is the size of every group, or a tuple with one size for each.
        replications: The samples of each size.
        kind: Whose defaults the analysis has: lavaan's "cfa", "sem", "growth" or "lavaan".
        prob: The mass of the intervals. Power is the share of them that exclude zero.
        interval: "eti" or "hdi".
        cluster_size: The rows in each cluster, for a population with two levels.
        truth: True values by parameter name, in place of those that are worked out.
        client: A `dask.distributed.Client`. By default the fits run on this machine's cores.
        checkpoint: A folder from which the same call resumes, as for `sample_many`.
        **keywords: Those of `Model`, for the analysis, and of `Model.sample`.
    """
    replications = whole_number("replications", replications, 2)
    summarize(np.arange(10.0)[:, None], prob, interval)  # refuses them now, not in every fit
    sampling = take_sampling(keywords)
    sizes = _sizes(n)
    source, rows_a_cluster = _population(population, sizes, cluster_size, keywords)
    spec = _analysis(analysis, kind, source, rows_a_cluster, keywords)
    found = true_values(spec, source)
    true = _with_given(spec, found.reported, truth or {})
    reference = np.nan_to_num(found.sampled[spec.program.parameters])
    work = _Replicate(source, rows_a_cluster, spec, reference, prob, interval)
    about = {
        "population": (source.spec.layout, source.spec.data.group_labels, rows_a_cluster),
        "analysis": (spec.layout, spec.by_class),
        "prob or interval": (prob, interval),
    }
    with new_job(about, client, checkpoint, sampling) as job:
        # Sizes take turns, so that asking for more replications extends a checkpoint.
        outcomes = job.run(work, sizes * replications, len(sizes) * replications)
    if all(outcome.failed for outcome in outcomes):
        raise ModelError(f"No simulated sample could be fitted. {outcomes[0].value}")
    if found.note and not truth:
        warn(found.note)
    warn_of_convergence(outcomes, "They count like the others; see the column `converged`.")
    warn_of_the_rest(outcomes, "They count as not converged, and in nothing else.")
    table, estimates = tabulate(spec, true, sizes, outcomes)
    return Power(
        table, estimates, source.table(), found.note, failures(outcomes), job.settings.seed
    )


@dataclass(frozen=True, eq=False)
class _Replicate:
    """Simulates one sample and fits it, with default priors from that sample as a user would have."""

    population: Population
    cluster_size: int
    spec: Spec
    reference: Floats  # the parameters whose signs the factors are to have
    prob: float
    interval: str

    def __call__(self, size: tuple[int, ...], settings: Settings) -> Outcome:
        old, rng = self.spec, np.random.default_rng([settings.seed, 1])
        sizes = size * (old.data.n_groups // len(size))
        frame = self.population.simulate(sizes, self.cluster_size, rng)
        # A category that this sample lacks keeps its threshold, so that the rows keep their meaning.
        [spec] = with_data_sets(old, frame, same_categories=True)
        posterior = Posterior(spec, sample_posterior(spec, settings))
        if note := identification_note(posterior):
            warn(note, IdentificationWarning)
        draws = as_rows(posterior.sample.parameters)
        mean = draws.mean(axis=0)
        # All draws turn together, so that each interval is the one that the user would see.
        signs = np.where(aligned(spec, mean[None], self.reference)[0] * mean < 0, -1, 1)
        values = posterior.family.reported(row_values(spec, draws * signs))[:, spec.reported]
        found = summarize(values, self.prob, self.interval)
        found["mean"] = np.where(posterior.is_ratio[spec.reported], found["median"], found["mean"])
        columns = [found[name] for name in ("mean", "sd", "lower", "upper")]
        return Outcome(np.column_stack(columns), not problems(posterior))


def _sizes(n: Any) -> list[tuple[int, ...]]:
    def several(value: Any) -> list[Any]:
        return (
            list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        )

    sizes = [tuple(whole_number("n", k, 2) for k in several(size)) for size in several(n)]
    if not sizes or not all(sizes) or len(set(sizes)) < len(sizes):
        raise ModelError(
            f"n must be one or more different sample sizes, as in [100, 200], not {n!r}."
        )
    return sizes


def _population(
    syntax: str, sizes: list[tuple[int, ...]], cluster_size: Any, keywords: dict[str, Any]
) -> tuple[Population, int]:
    """The population, and the rows in a cluster. Its groups and clusters get columns of any name."""
    if not isinstance(syntax, str):
        raise ModelError(f"The population must be lavaan syntax, not {type(syntax).__name__}.")
    for name in _NOT_SIMULATED:
        if keywords.get(name) is not None:
            raise ModelError(
                f"power() does not take {name}=. Simulate the data yourself, and use sample_many()."
            )
    labels = tuple(keywords.get("group_label") or group_labels(syntax))
    if len(labels) == 1:
        labels = tuple(range(1, 1 + max(map(len, sizes))))
    for size in sizes:
        if len(size) not in (1, len(labels)):
            raise ModelError(f"There are {len(labels)} groups, but n has the sizes {size}.")
    if len(labels) == 1 and keywords.get("group") is not None:
        raise ModelError(
            "The population has one group. Give values for each, as in c(0.3, 0.5)*x, or a size "
            "for each, as in n=[(100, 100)]."
        )
    two_levels = "level" in lavaan.variables(syntax).blocks
    if two_levels != (cluster_size is not None):
        raise ModelError(
            "A population with level: blocks needs cluster_size=, and no other takes it."
        )
    group = keywords.get("group") or "group" if len(labels) > 1 else None
    cluster = keywords.get("cluster") or "cluster" if two_levels else None
    found = read_population(syntax, labels, group, cluster, keywords.get("link"))
    return found, whole_number("cluster_size", cluster_size, 2) if two_levels else 1


def _analysis(
    syntax: str, kind: str, population: Population, cluster_size: int, keywords: dict[str, Any]
) -> Spec:
    """The analysis, laid out on one large sample in which every category occurs."""
    if not isinstance(syntax, str):
        raise ModelError(f"The analysis must be lavaan syntax, not {type(syntax).__name__}.")
    data, options = population.spec.data, population.spec.layout.options
    variables = lavaan.variables(syntax)
    for name in {part for term in variables.observed for part in term.split(":")} - set(data.names):
        raise ModelError(
            f"The analysis names {name!r}, which the population does not observe."
            + suggestion(name, data.names)
        )
    sizes = [max(_PILOT_ROWS, 50 * cluster_size)] * data.n_groups
    pilot = population.simulate(sizes, cluster_size, np.random.default_rng(0))
    for name, categories in data.categories.items():
        pilot.loc[: len(categories) - 1, name] = np.array(categories)
    ordered = keywords.get("ordered", list(data.categories))
    named = variables.endogenous if ordered is True else np.ravel(ordered or []).tolist()
    if continuous := sorted((set(named) & set(variables.endogenous)) - set(data.categories)):
        raise ModelError(f"The population has no thresholds for the ordered {listing(continuous)}.")
    design = {"group": options.group, "ordered": ordered}
    design["cluster"] = options.cluster if "level" in variables.blocks else keywords.get("cluster")
    return Model(syntax, pilot, kind, **keywords | design).spec


def _with_given(spec: Spec, values: Floats, given: Mapping[str, float]) -> Floats:
    """The true values of the reported rows."""
    names = [spec.rows[k].name for k in spec.reported]
    if not isinstance(given, Mapping) or not all(isinstance(x, Real) for x in given.values()):
        raise ModelError('truth must map names to numbers, as in {"y~x": 0.3}.')
    for name in set(given) - set(names):
        raise ModelError(f"truth names {name!r}, which is no parameter.{suggestion(name, names)}")
    return np.array([given.get(spec.rows[k].name, values[k]) for k in spec.reported], dtype=float)
