"""The conditional steps by themselves: the marginal leap is off, so it cannot hide a wrong one."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats

import lavbridge as lb
from lavbridge.backends import gibbs, tuning
from tests.support.agreement import assert_same_posterior
from tests.support.examples import HS
from tests.support.generated import generate

pytestmark = pytest.mark.filterwarnings("ignore::lavbridge.errors.ConvergenceWarning")


@pytest.fixture(autouse=True)
def _no_slow_directions(monkeypatch):
    monkeypatch.setattr(gibbs, "SLOW_CORRELATION", 2.0)
    monkeypatch.setattr(tuning, "MAX_THIN", 4)


def assert_like_nuts(model):
    assert_same_posterior(
        model.sample("gibbs", seed=1, draws=1000), model.sample("nuts", seed=2, draws=500)
    )


def assert_moments(draws, mean, sd):
    x = draws.to_numpy().reshape(4, -1)
    assert abs(x.mean() - mean) < 4 * array_stats.mcse(x)
    assert abs(x.std() - sd) < 4 * array_stats.mcse(x, method="sd")


@pytest.fixture(scope="module")
def few_rows():
    rng = np.random.default_rng(1)
    x = rng.normal(5, 1, 12)
    return pd.DataFrame(
        {"x": x, "y": 2 * x + rng.standard_normal(12), "w": x + rng.standard_normal(12)}
    )


def test_coefficients_given_the_variance_are_normal(few_rows):
    priors = {"nu": "normal(1,2)", "beta": "normal(1,.5)"}
    draws = lb.sem(
        "y ~ x\ny ~~ 2*y", few_rows, priors=priors, backend="gibbs", seed=1, draws=4000
    ).draws()
    design, prior_precision = np.column_stack([np.ones(12), few_rows.x]), np.diag([1 / 4, 4.0])
    covariance = np.linalg.inv(design.T @ design / 2 + prior_precision)
    mean = covariance @ (design.T @ few_rows.y / 2 + prior_precision @ np.ones(2))
    for j, name in enumerate(["y~1", "y~x"]):
        assert_moments(draws[name], mean[j], covariance[j, j] ** 0.5)


def test_covariances_given_the_means_are_inverse_wishart(few_rows):
    prior = "inv_wishart(6,2)"
    syntax = "y ~~ w\ny ~ 10*1\nw ~ 5*1"
    draws = lb.sem(
        syntax, few_rows, priors={"theta": prior, "psi": prior}, backend="gibbs", seed=1, draws=4000
    ).draws()
    residuals = few_rows[["y", "w"]].to_numpy() - [10, 5]
    scale, df = residuals.T @ residuals + 2 * np.eye(2), 18 - 2
    for name, (i, j) in {"y~~y": (0, 0), "y~~w": (0, 1), "w~~w": (1, 1)}.items():
        variance = ((df + 1) * scale[i, j] ** 2 + (df - 1) * scale[i, i] * scale[j, j]) / (
            df * (df - 1) ** 2 * (df - 3)
        )
        assert_moments(draws[name], scale[i, j] / (df - 1), variance**0.5)


@pytest.mark.parametrize(
    ("seed", "feature"), list(enumerate(["loop", "pattern", "ties", "missing", "covariates"]))
)
def test_generated_models(seed, feature):
    assert_like_nuts(
        generate(
            seed, n=300, having=(feature,), without=() if feature == "ties" else ("groups",)
        ).model()
    )


def test_leaving_out_the_loops_determinant_is_noticed(monkeypatch):
    make_plan = gibbs.make_plan

    def without_loops(*arguments):
        plan = make_plan(*arguments)
        return plan._replace(in_loop=np.zeros_like(plan.in_loop))

    monkeypatch.setattr(gibbs, "make_plan", without_loops)
    with pytest.raises(AssertionError, match="errors apart"):
        assert_like_nuts(generate(0, n=300, having=("loop",), without=("groups",)).model())


@pytest.mark.parametrize(
    "more",
    [
        'visual =~ prior("student_t(1,0,.01)")*x5 + prior("double_exponential(0,.05)")*x6',
        'x2 ~~ prior("gamma(400,500)[var]")*x2\nvisual ~~ prior("beta(30,20)")*textual',
        "visual =~ a*x2 + b*x3\na > b\ntextual =~ c*x5 + d*x6\nc + d == 2",
        "visual =~ a*x2 + b*x3\ntextual =~ c*x6\na == b*c",
        "x1 ~~ r*x4\nx2 ~~ r*x5\nx3 ~~ 0.1*x6\nx5 ~~ v*x5\nx6 ~~ w*x6\nv == 2*w",
        "x5 ~~ 0*x5",
    ],
)
def test_sharp_priors_and_constraints(hs, more):
    lines = HS.splitlines()[:2]
    assert_like_nuts(lb.Model("\n".join([*lines, more]), hs, "cfa"))


def test_fewer_rows_than_variables_with_holes(hs):
    data = hs.head(6).copy()
    data.loc[[1, 4], "x2"] = np.nan
    priors = {"lambda": "normal(1,.2)", "theta": "gamma(8,8)", "psi": "gamma(8,8)"}
    assert_like_nuts(lb.Model(HS, data, "cfa", priors=priors))


def test_a_planned_design_with_few_large_patterns(hs):
    hs.loc[:99, ["x2", "x5"]] = np.nan
    hs.loc[100:199, "x3"] = np.nan
    # Without its leap Gibbs sticks where x1 has next to no error, so the prior keeps it from there.
    priors = {"theta": "gamma(6,8)[sd]"}
    assert_like_nuts(lb.Model("\n".join(HS.splitlines()[:2]), hs, "cfa", priors=priors))
