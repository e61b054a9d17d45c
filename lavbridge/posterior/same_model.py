"""Checks that lavaan holds our model on our rows, before any of its numbers is shown."""

import math
from typing import Any

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.bridge.estimates import Evaluation, free_rows
from lavbridge.density.likelihood import marginal_likelihood
from lavbridge.density.target import log_likelihoods, new_target
from lavbridge.errors import listing
from lavbridge.model.spec import Spec
from lavbridge.posterior.moments import observed_moments
from lavbridge.posterior.nodes import cuts_of, is_present, ordinal_nodes


def difference(spec: Spec, values: Floats, theirs: Evaluation) -> str:
    """How lavaan's model or rows differ from ours at some sampled values, or nothing."""
    if rows := sorted(theirs.free ^ free_rows(spec)):
        names = dict.fromkeys("".join(row[:3]) for row in rows)
        return f"only one of the two estimates {listing(names)}"
    n = _n_cases(spec)
    if not np.array_equal(theirs.n_cases, n):
        return f"it uses {sum(theirs.n_cases):.0f} rows for our {n.sum():.0f}, or other groups"
    if theirs.implied is not None:
        return _difference_in_moments(spec, values, theirs.implied)
    ours = _log_likelihood(spec, values)
    if not math.isclose(theirs.log_likelihood, ours, rel_tol=1e-7, abs_tol=1e-3):
        return f"its log-likelihood at our estimates is {theirs.log_likelihood:.3f}, not {ours:.3f}"
    return ""


def _n_cases(spec: Spec) -> Floats:
    """By group. WLSMV passes over a row with only fixed covariates, which tells us nothing either."""
    data = spec.data
    if not data.categories or data.cases is None:
        return data.description.n
    answered = ~np.isnan(data.cases.values[:, data.columns(spec.graph.observed)]).all(axis=1)
    return np.bincount(data.cases.group, answered, data.n_groups)


def _log_likelihood(spec: Spec, values: Floats) -> float:
    """Ours, in lavaan's convention."""
    total = float(log_likelihoods(new_target(spec, marginal_likelihood(spec)), values)[0][0])
    if spec.data.has_means:
        return total
    # Our Wishart has N - 1 rows. lavaan counts one more in each group, which lies at the means.
    for cov, present in zip(
        observed_moments(spec, values[None])[1][0], is_present(spec), strict=True
    ):
        total -= np.linalg.slogdet(2 * np.pi * cov[np.ix_(present, present)])[1] / 2
    return total


def _difference_in_moments(spec: Spec, values: Floats, blocks: list[dict[str, Any]]) -> str:
    graph = spec.graph
    for block, (ours, theirs) in enumerate(zip(_moments(spec, values), blocks, strict=True)):
        present = is_present(spec)[block]
        if set(theirs["variables"]) != set(np.array(graph.observed)[present]):
            return f"it models {listing(theirs['variables'])}"
        y = [graph.observed.index(name) for name in theirs["variables"]]
        x = [graph.covariates.index(name) for name in theirs["covariates"]]
        of_item = np.array(theirs["threshold_of"]) > 0
        cuts = ours["thresholds"][y]
        continuous = ~ordinal_nodes(spec)[y]
        pairs = {
            "covariances": (theirs["cov"], ours["cov"][np.ix_(y, y)]),
            "slopes": (theirs["slopes"], ours["slopes"][np.ix_(y, x)].T),
            "means": (np.array(theirs["mean"])[continuous], ours["mean"][y][continuous]),
            "thresholds": (np.array(theirs["thresholds"])[of_item], cuts[np.isfinite(cuts)]),
        }
        if graph.n_levels == 2 and block % 2 == 0:  # level 1 has zeros in their place
            del pairs["thresholds"]
        for name, (found, expected) in pairs.items():
            if len(found) != expected.size or not np.allclose(found, expected.ravel(), 1e-6, 1e-8):
                return f"its implied {name} at our estimates are not ours"
    return ""


def _moments(spec: Spec, values: Floats) -> list[dict[str, Floats]]:
    """Each block's, given covariates of zero, with an item's y* in units of its SD."""
    graph, p = spec.graph, len(spec.graph.observed)
    mean, cov = (part[0] for part in observed_moments(spec, values[None]))
    slopes, center = mean[..., 1:], graph.center
    intercepts = mean[..., 0] + center[:, graph.n_z :][:, :p]
    intercepts -= np.matvec(slopes, center[:, 1 : graph.n_z])
    sd = np.where(ordinal_nodes(spec), np.sqrt(np.diagonal(cov, axis1=1, axis2=2)), 1.0)
    cuts = cuts_of(spec, values).repeat(graph.n_levels, axis=0)
    return [
        {
            "cov": cov[b] / np.outer(sd[b], sd[b]),
            "slopes": slopes[b] / sd[b, :, None],
            "mean": intercepts[b],
            "thresholds": (cuts[b] - intercepts[b, :, None]) / sd[b, :, None],
        }
        for b in range(graph.n_blocks)
    ]
