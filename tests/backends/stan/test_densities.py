"""Stan's log density, and its gradient by automatic differentiation, against the native ones."""

import re

import numpy as np
import pytest
from scipy.stats import norm

import lavbridge as lb
from lavbridge.backends.stan.problem import stan_problem
from lavbridge.density.likelihood import marginal_likelihood
from lavbridge.density.mode import Mode, spread_around, valid_point
from lavbridge.density.quadrature import points_needed, values_at
from lavbridge.density.target import log_densities, new_target
from lavbridge.density.values import constrain, implied_moments
from lavbridge.kernels.quadrature import Grid, Quadrature, new_work
from lavbridge.model.moments import sort_by_pattern
from tests.support import clusters
from tests.support.examples import HS, democracy, holzinger
from tests.support.generated import generate
from tests.support.items import responses
from tests.support.stan import stan_log_densities


def assert_same_density(spec, folder):
    rng, likelihood = np.random.default_rng(1), marginal_likelihood(spec)
    if isinstance(likelihood, Quadrature):
        # The two grids lie differently, so the sums agree only as far as both are exact.
        capacity = 400 if len(likelihood.conditions.factors) == 2 else 4000
        grid = Grid(spacing=0.7 if spec.link == "probit" else 0.5, reach=9.0, capacity=capacity)
        likelihood = likelihood._replace(grid=grid, work=new_work(*likelihood[:3], grid.capacity))
    target, d = new_target(spec, likelihood), len(spec.program.spread)
    start = valid_point(spec, target, spec.program, rng)
    u = spread_around(target, start, np.diag(0.2 / spec.program.spread), 4, rng, slack=1e4)
    root = np.tril(rng.uniform(-0.1, 0.1, (d, d))) + np.eye(d)
    problem = stan_problem(spec, (likelihood, Mode(start, root)), rng)
    density, gradient = log_densities(target, u)
    if isinstance(likelihood, Quadrature):
        for values in values_at(spec, u):
            assert points_needed(spec, likelihood, values).max() < capacity
    found, found_gradient = stan_log_densities(
        problem, np.linalg.solve(root, (u - start).T).T, folder
    )
    np.testing.assert_allclose(found - found[0], density - density[0], rtol=0, atol=1e-8)
    np.testing.assert_allclose(found_gradient, gradient @ root, rtol=0, atol=1e-8)


def with_holes(frame, names, share):
    holes = np.random.default_rng(2).random((len(frame), len(names))) < share
    return frame.assign(**frame[names].mask(holes))


TESTS = [f"x{k}" for k in range(1, 10)]
ONE_LEVEL = {
    "holes in groups": lambda: lb.Model(
        HS + "\nspeed ~ ageyr + visual", with_holes(holzinger(), TESTS, 0.2), group="school"
    ),
    "no paths": lambda: lb.Model("x1 ~~ x2", holzinger()),
    "a loop": lambda: lb.Model("x1 ~ x2 + x4\nx2 ~ x1 + x7", holzinger()),
    "mirror images under uneven priors": lambda: lb.Model(
        HS, holzinger(), std_lv=True, priors={"lambda": "normal(1,.5)", "rho": "lkj_corr(1.5)"}
    ),
    "every instruction": lambda: lb.Model(
        """
        f =~ y1 + a*y2 + b*y3 + c*y4 + d*y5 + e*y6
        y1 ~~ y5 + y3
        y2 ~~ y4 + y6
        c == a^1.5 / exp(b - 1)
        a > 0.2
        b > 0.1
        d > a / 4
        d > b / 4
        d < 5
        e^2 + d^2 < 9
        """,
        democracy(),
        priors={"lambda": "student_t(4,1,2)", "theta": "inv_gamma(2,3)[var]"},
    ),
    "a variable that one group lacks": lambda: lb.Model(
        "group: 1\nf =~ x1 + x2 + x3 + x4\ngroup: 2\nf =~ x1 + x2 + x3", holzinger(), group="school"
    ),
}


@pytest.mark.parametrize("name", ONE_LEVEL)
def test_one_level(name, tmp_path):
    assert_same_density(ONE_LEVEL[name]().spec, tmp_path)


@pytest.mark.parametrize("seed", range(20))
def test_generated_models(seed, tmp_path):
    assert_same_density(generate(seed).model().spec, tmp_path)


def schools():
    return clusters.clustered([1, 1, 2, 7, 12, 30, *[3] * 30, *[5] * 14])


def same_holes_in_each_school():
    frame = clusters.clustered([3] * 60)
    return frame.assign(y2=frame["y2"].where(frame.groupby("school").cumcount() > 0))


def blank_rows():
    frame = clusters.with_holes(schools())
    blank = (frame["school"] == "school 3") | (frame.index % 11 == 0)
    frame.loc[blank, ["y1", "y2", "y3", "y4"]] = np.nan
    return frame


TWO_LEVELS = {
    "complete": (clusters.EVERY_ROLE, schools(), {}),
    "holes in groups": (clusters.EVERY_ROLE, clusters.with_holes(schools()), {"group": "sector"}),
    "planned holes": (clusters.EVERY_ROLE, same_holes_in_each_school(), {}),
    "blank rows": (clusters.EVERY_ROLE, blank_rows(), {}),
    "singular": (clusters.ONE_FACTOR + "\n y1 ~~ 0*y1\n y2 ~~ 0*y2", blank_rows(), {}),
    "split covariate": ("level: 1\n y1 ~ x\nlevel: 2\n y1 ~ x + w", blank_rows(), {}),
    "one variable": ("level: 1\n y1 ~~ y1\nlevel: 2\n y1 ~~ y1", schools(), {}),
}


@pytest.mark.parametrize("name", TWO_LEVELS)
def test_two_levels(name, tmp_path):
    syntax, frame, options = TWO_LEVELS[name]
    assert_same_density(lb.Model(syntax, frame, cluster="school", **options).spec, tmp_path)


def item_model(syntax, **options):
    rng, n = np.random.default_rng(1), 60
    scores = rng.standard_normal((n, 1))
    cuts = [[0], [-0.5, 0.5], np.linspace(-1.4, 1.4, 6), [0.3], [-0.3, 0.6], [0]]
    frame = responses(rng, scores, np.full((6, 1), 0.8), cuts)
    frame[["c1", "c2", "x"]] = 3 + 0.6 * scores + rng.standard_normal((n, 3))
    frame = with_holes(frame, ["y1", "y2", "y5", "c1", "c2"], 0.15).assign(g=np.arange(n) % 2)
    return lb.Model(syntax, frame, ordered=sorted(set(re.findall(r"y\d", syntax))), **options)


ONE, TWO = "f =~ y1 + y2 + y3 + y4\n", "f =~ y1 + y2 + y3\n h =~ y4 + y5 + y6\n"
TIED = {"group": "g", "group_equal": ["loadings", "thresholds"]}
ITEMS = {
    "no factor": ("y3 ~ x", {}),
    "groups": (ONE, TIED | {"std_lv": True}),
    "covariates and direct effects": (ONE + "f ~ x + g\n y2 ~ g\n y3 ~ x", {}),
    "continuous indicators": ("f =~ c1 + y1 + y2 + y3 + c2\n c1 ~~ c2\n f ~ x", TIED),
    "means too far apart to share weights": ("f =~ c1 + y1 + y2 + y3\n c1 ~~ 0.02*c1", {}),
    "two factors": (TWO, {"std_lv": True}),
    "structural": (TWO + "h =~ c1 + c2\n h ~ f + x", TIED),
    "cross-loadings": (TWO + "f =~ y5 + y6\n f ~ x", {}),
    "all on both": ("f =~ 1*y1 + 1*y2 + 1*y3\n h =~ -1*y1 + .5*y2 + 2*y3", {}),
}


@pytest.mark.parametrize("name", ITEMS)
def test_items(name, tmp_path):
    syntax, options = ITEMS[name]
    assert_same_density(item_model(syntax, **options).spec, tmp_path)


@pytest.mark.parametrize("link", ["logit", "gpcm"])
@pytest.mark.parametrize("name", ["groups", "covariates and direct effects", "cross-loadings"])
def test_logistic_items(name, link, tmp_path):
    syntax, options = ITEMS[name]
    assert_same_density(item_model(syntax, link=link, **options).spec, tmp_path)


def sequential_log_density(spec, u, scores):
    """The density that `augmented.stan` describes, one person and variable at a time."""
    graph, cases, values = spec.graph, spec.data.cases, values_at(spec, u)
    means, covs = implied_moments(graph, values)
    total, scores = constrain(spec.program.folded, u)[1], list(scores[::-1])
    y, x = (cases.values[:, spec.data.columns(n)] for n in (graph.observed, graph.covariates))
    order = sorted(range(y.shape[1]), key=lambda j: graph.observed[j] in spec.data.categories)
    for person in sort_by_pattern(~np.isnan(y[:, order]), cases.group)[0]:
        block = cases.group[person]
        center, cov = graph.center[block], covs[block]
        mean = means[block] @ np.r_[1, x[person] - center[1 : graph.n_z]] + center[graph.n_z :]
        seen = [j for j in order if not np.isnan(y[person, j])]
        for j in seen:
            value, sd = y[person, j], np.sqrt(cov[j, j])
            if graph.observed[j] in spec.data.categories:
                own = graph.thresholds[(graph.thresholds[:, 1:3] == (block, j)).all(axis=1), 0]
                cuts = np.r_[-np.inf, np.sort(values[own]), np.inf][int(value) : int(value) + 2]
                low, high = norm.cdf(cuts, mean[j], sd)
                score = scores.pop() if j != seen[-1] else 0.0
                total += np.log(high - low) - score**2 / 2
                value = norm.ppf(low + norm.cdf(score) * (high - low), mean[j], sd)
            else:
                total += norm.logpdf(value, mean[j], sd)
            slopes = cov[j] / cov[j, j]
            mean, cov = mean + slopes * (value - mean[j]), cov - np.outer(slopes, cov[j])
    assert not scores
    return total


def test_items_whose_responses_are_parameters(tmp_path):
    syntax = ONE + "f =~ c1\n y1 ~~ y2\n c2 ~ y5 + f\n y5 ~ x\n f ~ x"
    spec, rng = item_model(syntax, group="g").spec, np.random.default_rng(1)
    assert marginal_likelihood(spec) is None
    problem = stan_problem(spec, None, rng)
    u, scores = problem.starts(3, rng)
    white = np.linalg.solve(problem.mode.root, (u - problem.mode.u).T).T
    found = stan_log_densities(problem, np.hstack([white, scores]), tmp_path)[0]
    expected = np.array([sequential_log_density(spec, *at) for at in zip(u, scores, strict=True)])
    np.testing.assert_allclose(found - found[0], expected - expected[0], rtol=0, atol=1e-8)
