"""Default priors stay out of the way, wherever a variable has its origin and whatever its unit."""

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb


def test_an_interaction_with_a_calendar_year_is_that_of_least_squares():
    rng = np.random.default_rng(1)
    time, treated = rng.integers(-4, 5, 200), rng.integers(2, size=200)
    y = 0.15 * time * treated + rng.standard_normal(200)
    design = np.column_stack([np.ones(200), time, treated, time * treated])
    slopes, [squares], *_ = np.linalg.lstsq(design, y)
    error = np.sqrt(squares / 196 * np.linalg.inv(design.T @ design)[3, 3])
    data = pd.DataFrame({"y": y, "year": 2010 + time, "treated": treated})
    fit = lb.sem("y ~ year + treated + year:treated", data, seed=1, cores=1)
    found = fit.draws()["y~year:treated"]
    assert found.mean() == pytest.approx(slopes[3], abs=0.15 * error)
    assert found.std() == pytest.approx(error, rel=0.1)


def test_growth_in_calendar_years_has_the_slope_of_growth_from_zero():
    data = lb.dataset("Demo.growth")

    def slope(first):
        scores = " + ".join(f"{first + k}*t{k + 1}" for k in range(4))
        syntax = f"i =~ 1*t1 + 1*t2 + 1*t3 + 1*t4\ns =~ {scores}"
        return lb.growth(syntax, data, seed=1, cores=1).draws()[["s~1", "s~~s"]]

    usual, in_years = slope(0), slope(2001)
    assert (abs(in_years.mean() - usual.mean()) < 0.25 * usual.std()).all()


def prior_draws(syntax, data, **options):
    return lb.Model(syntax, data, **options).sample_prior(draws=50, seed=1).draws()


def test_a_formative_factor_has_the_unit_of_its_fixed_cause(hs):
    syntax = "f =~ 0\nf ~ 1*x1 + x2\nf ~~ 0*f\nx4 + x5 ~ f"
    usual, larger = (prior_draws(syntax, hs.assign(x1=by * hs.x1)) for by in (1, 1000))
    np.testing.assert_allclose(larger["f~x2"], 1000 * usual["f~x2"])
    np.testing.assert_allclose(larger["x4~f"], usual["x4~f"] / 1000)


def test_an_item_s_unit_follows_a_larger_residual(hs):
    usual, larger = (prior_draws(f"sex ~ x1\nsex ~~ {v}*sex", hs, ordered="sex") for v in (1, 100))
    np.testing.assert_allclose(larger, 10 * usual)
