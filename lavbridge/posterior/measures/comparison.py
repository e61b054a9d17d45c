"""Ranks fits of the same outcomes by cross-validation, with Bayes factors where priors were chosen."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats, Ints
from lavbridge.density.patterns import cases_of
from lavbridge.errors import DataError, LavbridgeError, ModelError, listing
from lavbridge.model.defaults import stated_priors
from lavbridge.model.spec import Spec
from lavbridge.posterior.cases import case_of_row
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.measures import loo
from lavbridge.posterior.measures.criteria import checked_margloglik
from lavbridge.posterior.nodes import outcomes
from lavbridge.switches import switch


def check_comparable(posteriors: Mapping[Hashable, Posterior]) -> dict[Hashable, Ints]:
    """Refuse fits of different rows or outcomes. Gives each fit's cases in the first one's order."""
    if len(posteriors) < 2:
        raise ModelError('compare() needs at least two fits, as in {"one": fit_1, "two": fit_2}.')
    (first_name, first), orders = next(iter(posteriors.items())), {}
    for name, posterior in posteriors.items():
        posterior.require_posterior(f"Comparing {name!r}")
        both = f"{first_name!r} and {name!r} cannot be compared"
        _check_outcomes(first.spec, posterior.spec, both)
        if len(first.parts) != len(posterior.parts):
            raise DataError(f"{both}: they are not fits to the same imputed data sets.")
        for a, b in zip(first.parts, posterior.parts, strict=True):
            orders[name] = _matching_cases(a.spec, b.spec, both)
    return orders


def _check_outcomes(a: Spec, b: Spec, both: str) -> None:
    if unshared := set(outcomes(a)) ^ set(outcomes(b)):
        raise DataError(
            f"{both}: only one of them has {listing(sorted(unshared))} among its outcomes. Model the "
            "same variables in both, with the same fixed_x. To drop a path, fix it at zero."
        )
    if mixed := set(a.data.categories) ^ set(b.data.categories):
        raise DataError(
            f"{both}: {listing(sorted(mixed))} is ordinal in only one, and a probability is not a density."
        )
    if a.graph.n_levels != b.graph.n_levels:
        raise DataError(
            f"{both}: one leaves out rows and the other clusters. Give both two levels."
        )
    if unshared := _cluster_outcomes(a) ^ _cluster_outcomes(b):
        raise DataError(f"{both}: {listing(sorted(unshared))} is a level-2 variable in only one.")


def _cluster_outcomes(spec: Spec) -> set[str]:
    return (
        set(outcomes(spec)) - {row.lhs for row in spec.rows if row.level == 1}
        if spec.graph.n_levels > 1
        else set()
    )


def _matching_cases(a: Spec, b: Spec, both: str) -> Ints:
    """Rows are matched by position or, failing that, by their labels."""
    index, other = cases_of(a).index, cases_of(b).index
    if len(index) != len(other):
        raise DataError(
            f"{both}: they use {len(index)} and {len(other)} rows. Fit both to the same rows."
        )
    names, rows = outcomes(a), np.arange(len(index))
    mine, theirs = (cases_of(spec).values[:, spec.data.columns(names)] for spec in (a, b))
    if (
        not np.array_equal(mine, theirs, equal_nan=True)
        and other.is_unique
        and set(index) == set(other)
    ):
        rows = other.get_indexer(index)
    same = np.isclose(mine, theirs[rows], rtol=1e-12, atol=0, equal_nan=True).all(axis=0)
    if not same.all():
        raise DataError(
            f"{both}: their rows differ in {listing(np.array(names)[~same])}. Use the same rows and units."
        )
    pairs = np.unique(np.column_stack([case_of_row(a), case_of_row(b)[rows]]), axis=0)
    if not len(pairs) == pairs[:, 0].max() + 1 == pairs[:, 1].max() + 1:
        raise DataError(f"{both}: they put the rows in different clusters.")
    return pairs[:, 1]


def wants_bayes_factors(posteriors: Iterable[Posterior], asked: bool | None) -> bool:
    """As asked or, by default, whether every prior that differs between the fits was stated."""
    if asked is not None:
        return switch("bayes_factors", asked)
    first, *others = (_default_priors(posterior.spec) for posterior in posteriors)
    return all(own == first for own in others)


def has_only_stated_priors(spec: Spec) -> bool:
    """Whether the user gave the prior of every parameter."""
    return not _default_priors(spec)


def _default_priors(spec: Spec) -> set[tuple[frozenset[str], str]]:
    """Each parameter whose prior the user did not give, as its rows' names and that prior."""
    rows, texts = spec.rows, spec.prior_texts()
    names: dict[int, set[str]] = {k: set() for k in spec.relations.parameters}
    for k, leader in spec.relations.leader.items():
        names.get(leader, set()).add(rows[k].name)
    # A loaded fit's `stated` has defaults too.
    given = stated_priors(rows, spec.relations, spec.by_class)
    joint = {prior for prior in given.values() if prior.is_joint}
    return {
        (frozenset(own), texts[k])
        for k, own in names.items()
        if k not in given and spec.priors.get(k) not in joint and not rows[k].modelled_covariate
    }


def compare(
    posteriors: Mapping[Hashable, Posterior], bayes_factors: bool | None = None
) -> pd.DataFrame:
    """A row for each fit, the best first. Differences and Bayes factors are against that one."""
    orders, rows, elpd = check_comparable(posteriors), [], {}
    wanted = wants_bayes_factors(posteriors.values(), bayes_factors)
    for name, posterior in posteriors.items():
        found = loo.pointwise(posterior)
        loo.warn_of_simulation_error(posterior)
        loo.warn_of_high_k(posterior, found, f"LOO of {name!r}")
        elpd[name] = found.elpd[orders[name]]
        se, n_high = loo.standard_error(found.elpd), found.doubtful.sum()
        rows.append((found.elpd.sum(), se, found.p_loo, n_high))
    frame = pd.DataFrame(rows, columns=["elpd", "se", "p_loo", "n_high_k"])
    names, best = list(posteriors), int(frame["elpd"].to_numpy().argmax())
    pointwise = np.array(list(elpd.values()))
    frame.insert(3, "elpd_diff", frame["elpd"] - frame["elpd"][best])
    frame.insert(4, "dse", [loo.standard_error(own - pointwise[best]) for own in pointwise])
    frame.insert(5, "weight", _stacking_weights(posteriors[names[0]], pointwise))
    columns, notes = _bayes_factors(posteriors, best) if wanted else ({}, {})
    frame = (
        frame.assign(**columns).set_axis(names).sort_values("elpd", ascending=False, kind="stable")
    )
    frame.insert(0, "rank", range(len(names)))
    frame.attrs = {"notes": notes}
    return frame


def _bayes_factors(
    posteriors: Mapping[Hashable, Posterior], best: int
) -> tuple[dict[str, Floats], dict[Hashable, str]]:
    """The table's columns, and why any fit has no marginal likelihood."""
    found, notes = np.full((2, len(posteriors)), np.nan), {}
    for j, (name, posterior) in enumerate(posteriors.items()):
        try:
            found[:, j] = checked_margloglik(posterior, f"margloglik of {name!r}")
        except LavbridgeError as problem:
            notes[name] = str(problem)
    value, error = found
    se = np.hypot(error, error[best]) * (np.arange(len(error)) != best)
    return {"margloglik": value, "log_bf": value - value[best], "se_log_bf": se}, notes


def _stacking_weights(first: Posterior, pointwise: Floats) -> Floats:
    """ArviZ's. Each case's best value is subtracted, as a large cluster's likelihood would underflow."""
    import arviz_stats

    zeros = np.zeros(pointwise.shape[1])
    results = {
        str(j): loo.as_arviz(
            first, loo.Pointwise(np.maximum(own, -500.0), zeros, zeros, zeros, 1000)
        )
        for j, own in enumerate(pointwise - pointwise.max(axis=0))
    }
    weights = arviz_stats.compare(results, round_to="none")["weight"]
    return np.maximum(weights[list(results)].to_numpy(), 0.0)
