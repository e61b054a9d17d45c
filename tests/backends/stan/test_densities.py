"""Stan's log density, and its gradient by automatic differentiation, against the native ones."""

import numpy as np
import pytest

import lavbridge as lb
from lavbridge.backends.stan.problem import stan_problem
from lavbridge.density.likelihood import marginal_likelihood
from lavbridge.density.mode import Mode, spread_around, valid_point
from lavbridge.density.target import log_densities, new_target
from tests.density.test_twolevel import CASES as TWO_LEVELS
from tests.support.examples import HS, democracy, holzinger
from tests.support.stan import stan_log_densities


def assert_same_density(spec, folder):
    rng, likelihood = np.random.default_rng(1), marginal_likelihood(spec)
    target, d = new_target(spec, likelihood), len(spec.program.spread)
    start = valid_point(spec, target, spec.program, rng)
    u = spread_around(target, start, np.diag(0.2 / spec.program.spread), 4, rng, slack=1e4)
    root = np.tril(rng.uniform(-0.1, 0.1, (d, d))) + np.eye(d)
    problem = stan_problem(spec, (likelihood, Mode(start, root)))
    density, gradient = log_densities(target, u)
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


@pytest.mark.parametrize("name", TWO_LEVELS)
def test_two_levels(name, tmp_path):
    syntax, frame, options = TWO_LEVELS[name]
    assert_same_density(lb.Model(syntax, frame, cluster="school", **options).spec, tmp_path)
