"""Pooled draws against Rubin's rules, and against the truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lavbridge as lb
from lavbridge.posterior.pooling import pool
from lavbridge.posterior.rubin import widen
from tests.support.imputed import assert_pooled, rubin
from tests.support.measures import short_fit


def shifted_slopes(shifts):
    rng = np.random.default_rng(1)
    x, noise = rng.normal(size=(2, 200))
    return [pd.DataFrame({"x": x, "y": (0.5 + shift) * x + noise}) for shift in shifts]


def test_five_imputations_give_rubins_t():
    fit = lb.sem("y ~ b*x\n c := 2*b", shifted_slopes([-0.1, -0.05, 0, 0.05, 0.1]), seed=1, cores=1)
    each = np.array([own.draws()["c"] for own in fit.imputations])
    total, df = rubin(each.mean(axis=1), each.var(axis=1))
    row, t = fit.parameters().iloc[-1], stats.t(df, each.mean(), np.sqrt(total))
    assert row["sd"] == pytest.approx(t.std(), rel=0.03)
    assert [row["lower"], row["upper"]] == pytest.approx(t.interval(0.95), abs=0.1 * t.std())
    assert fit.draws()["c"].std() == pytest.approx(row["sd"])


def test_intervals_cover_a_mean_with_half_of_the_data_imputed():
    """The complete data's mean has the variance 1, and the observed half's has 2."""
    rng, n = np.random.default_rng(1), 4000
    means = np.sqrt(2) * rng.standard_normal(n) + rng.standard_normal((5, 1, n))
    draws = means + rng.standard_normal((5, 200, n))

    def coverage(x):
        lower, upper = np.quantile(x, [0.025, 0.975], axis=(0, 1))
        return np.mean((lower < 0) & (upper > 0))

    assert coverage(draws) < 0.92
    assert coverage(widen(draws, rng)) == pytest.approx(0.95, abs=0.012)


def test_what_the_imputations_agree_on_is_left_alone():
    draws = np.tile(np.random.default_rng(1).gamma(2.0, size=(1, 500, 1)), (3, 1, 1))
    np.testing.assert_allclose(widen(draws, np.random.default_rng(2)), draws, atol=0.005)


def test_two_far_imputations_give_valid_draws_that_the_seed_fixes():
    frames = shifted_slopes([-0.2, 0.2])
    frames[1]["y"] *= 1.3
    fit = short_fit(lb.Model("y ~ b*x\n y ~~ v*y\n b > 0.2\n b^2 < v", frames), 300)
    slope, variance = fit.draws().to_numpy()[:, :2].T
    assert (slope > 0.2).all()
    assert (slope**2 < variance).all()
    parts = fit._posterior.parts
    np.testing.assert_array_equal(pool(parts, 7).values, pool(parts, 7).values)
    assert not np.allclose(pool(parts, 7).values, pool(parts, 8).values)


@pytest.mark.parametrize("std_lv", [False, True])
def test_tables_of_factors_follow_the_rules(hs, std_lv):
    rng = np.random.default_rng(1)
    hs = hs.assign(x5=-hs["x5"])
    frames = [hs.assign(x6=hs["x6"] + shift * hs["x4"]) for shift in rng.normal(0, 0.15, 5)]
    fit = lb.cfa("f =~ x4 + x5 + x6", frames, std_lv=std_lv, seed=1, cores=1)
    for table in (lambda x: x.parameters().query("free"), lb.Fit.reliability):
        assert_pooled(table(fit), [table(own) for own in fit.imputations])
