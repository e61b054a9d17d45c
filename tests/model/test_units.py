"""Default priors stay out of the way, wherever a variable has its origin and whatever its unit."""

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from tests.support.tables import priors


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


def test_a_formative_factor_has_the_unit_of_its_fixed_cause(hs):
    def sd(data, name):
        model = lb.Model("f =~ 0\nf ~ 1*x1 + x2\nf ~~ 0*f\nx4 + x5 ~ f", data)
        return float(priors(model)[name].removeprefix("normal(0,").removesuffix(")"))

    larger = hs.assign(x1=1000 * hs.x1)
    assert sd(larger, "f~x2") == pytest.approx(1000 * sd(hs, "f~x2"))
    assert sd(larger, "x4~f") == pytest.approx(sd(hs, "x4~f") / 1000)


def test_an_item_s_unit_follows_a_larger_residual(hs):
    found = priors(
        lb.Model("sex ~ x1\nsex ~~ 100*sex", hs.assign(x1=hs.x1 / hs.x1.std(ddof=0)), ordered="sex")
    )
    assert found["sex~x1"] == "normal(0,25)"
