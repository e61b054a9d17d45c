"""Completed two-level data against the conditional normal distribution of whole clusters."""

import numpy as np
import pytest

import lavbridge as lb
from lavbridge.density.completions import new_completion
from lavbridge.density.target import log_densities
from lavbridge.density.values import constrain, implied_moments
from lavbridge.kernels.completion import complete_at
from lavbridge.kernels.jit import bound
from tests.support.clusters import (
    EVERY_ROLE,
    EVERY_ROLE_IN_GROUPS,
    SINGULAR,
    as_ordinal,
    brute_force,
    clustered,
    planned_holes,
    random_point,
    whole_clusters,
    with_holes,
)

UNEQUAL = [1, 1, 2, 9, *[2] * 30, *[4] * 12]
CASES = {
    "complete": (EVERY_ROLE, clustered(UNEQUAL), {}),
    "planned holes": (EVERY_ROLE, planned_holes(), {}),
    "groups with holes": (
        EVERY_ROLE_IN_GROUPS,
        with_holes(clustered(UNEQUAL)),
        {"group": "sector"},
    ),
    "singular": (SINGULAR, with_holes(clustered(UNEQUAL)), {}),
}


def expected_products(spec, values):
    """Each block's expected cross-products of [z, nodes], given the observed cells."""
    graph, p = spec.graph, len(spec.graph.observed)
    mean, cov = implied_moments(graph, values)
    total = np.zeros((graph.n_blocks, *graph.present.shape[1:] * 2))
    for group, z, y, seen, residual, whole in whole_clusters(spec, values):
        for i, block in [*((i, 2 * group) for i in range(len(y))), (0, 2 * group + 1)]:
            reaches = np.ones(len(y)) if block % 2 else np.eye(len(y))[i]
            with_cells = np.kron(reaches, cov[block, :, :p])[:, seen.ravel()]
            gain = np.linalg.solve(whole, with_cells.T).T
            row = np.concatenate([z[i], mean[block] @ z[i] + gain @ residual])
            total[block] += np.outer(row, row)
            total[block, graph.n_z :, graph.n_z :] += cov[block] - gain @ with_cells.T
    return total


@pytest.mark.parametrize("name", CASES)
def test_completed_cross_products_have_their_conditional_expectation(name):
    syntax, frame, options = CASES[name]
    spec = lb.Model(syntax, frame, cluster="school", **options).spec
    (u, values), completion = random_point(spec), new_completion(spec, reduce=True)
    arguments, draws = (completion.unseen, completion.target, u, np.random.default_rng(1)), []
    complete = bound(complete_at, *arguments)
    for _ in range(2000):
        complete()
        draws.append(completion.completed.products.copy())
    drawn = spec.graph.present.copy()
    drawn[::2, spec.graph.n_z + len(spec.graph.observed) :] = False
    gap = abs(np.mean(draws, axis=0) - expected_products(spec, values))
    allowed = 4.5 * np.std(draws, axis=0) / len(draws) ** 0.5 + 1e-8
    assert (gap < allowed)[drawn[:, :, None] & drawn[:, None, :]].all()


@pytest.fixture(scope="module")
def ordinal():
    frame = as_ordinal(with_holes(clustered(UNEQUAL)), y1=4, y2=3, y3=2)
    options = {"cluster": "school", "group": "sector", "ordered": ["y1", "y2", "y3"]}
    spec = lb.Model(EVERY_ROLE_IN_GROUPS, frame, **options).spec
    (u, values), completion = random_point(spec), new_completion(spec, reduce=False)
    complete_at(completion.unseen, completion.target, u, np.random.default_rng(1))
    return spec, completion.target, u, values


def test_given_the_responses_the_likelihood_is_their_normal_density(ordinal):
    spec, target, u, values = ordinal
    found = log_densities(target, u)[0][0] - constrain(target.tape, u)[1]
    anchored = target.likelihood
    rows, data = anchored.work.rows, spec.data.cases.values.copy()
    x = data[:, spec.data.names.index("x")]
    x = x - spec.data.description.mean[spec.data.cases.group, spec.data.names.index("x")]
    # The covariate is distinct in every row, so it tells where the layout put each one.
    means, deviations = rows.work.clusters.means, rows.work.clusters.deviations
    placed = deviations.z + means.z[rows.cell] * rows.scale[:, None]
    at = abs(x[:, None] - placed[:, 1 + spec.graph.covariates.index("x")]).argmin(axis=1)
    items = spec.data.columns(tuple(spec.graph.observed[i] for i in anchored.items))
    data[:, items] = np.where(np.isnan(data[:, items]), np.nan, rows.y[np.ix_(at, anchored.items)])
    used = anchored.counts > 0
    jacobian = anchored.counts[used] @ np.log(abs(anchored.work.line[used, 1]))
    assert found == pytest.approx(sum(brute_force(spec, values, data)) + jacobian, abs=1e-8)


def test_given_the_responses_the_gradient_equals_differences(ordinal):
    _, target, u, _ = ordinal
    up, down = (log_densities(target, u + step * np.eye(len(u)))[0] for step in (1e-5, -1e-5))
    gradient = log_densities(target, u)[1][0]
    np.testing.assert_allclose(gradient, (up - down) / 2e-5, rtol=1e-6, atol=1e-5)
