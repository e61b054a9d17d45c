"""Discriminations and difficulties against closed forms and simulated truth."""

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from tests.support.items import responses

pytestmark = pytest.mark.filterwarnings("ignore::lavbridge.ConvergenceWarning")

ONE = "f =~ y1 + y2 + y3 + y4\n"
A, B = (
    np.array([1.2, 0.7, -1.0, 1.5]),
    np.array([[-0.8, 0.5], [0.0, 1.0], [0.6, -0.4], [-0.3, 0.9]]),
)
QUICK = {"ordered": True, "seed": 1, "cores": 1, "chains": 1, "draws": 200}


def people(rng, n, mean=0.0, sd=1.0):
    x = rng.standard_normal(n)
    scores = mean + sd * (0.6 * x + 0.8 * rng.standard_normal(n))
    return responses(rng, scores[:, None], A[:, None], A[:, None] * B).assign(
        x=np.round(10 + 2 * x)
    )


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(5)
    return pd.concat([people(rng, 1500).assign(g="a"), people(rng, 1500, 0.6, 1.4).assign(g="b")])


@pytest.fixture(scope="module")
def fit(data):
    return lb.cfa(ONE, data.query("g == 'a'"), std_lv=True, **QUICK)


def assert_recovers(table, a=A, b=B):
    truth = np.column_stack([a, b]).ravel()
    assert (abs(table["median"] - truth) / table["sd"]).max(skipna=False) < 3.5
    assert table["sd"].max() < 0.25


def test_with_a_standard_factor_they_are_loadings_and_ratios(fit):
    table, draws = fit.irt(prob=0.9).set_index(["item", "threshold"]), fit.draws()
    assert table.loc[("y3", ""), "mean"] == pytest.approx(draws["f=~y3"].mean())
    ratio = draws["y3|t2"] / draws["f=~y3"]
    found = table.loc[("y3", "t2"), ["mean", "lower", "upper"]].tolist()
    assert found == pytest.approx([ratio.mean(), *ratio.quantile([0.05, 0.95])])
    assert_recovers(fit.irt())


def test_the_logistic_metric_scales_discriminations_only(fit):
    probit, logistic = fit.irt(), fit.irt("logistic")
    factor = np.where(probit["parameter"] == "discrimination", 1.702, 1.0)
    np.testing.assert_allclose(logistic["mean"], factor * probit["mean"])


def test_a_marker_and_an_uncentred_covariate_change_nothing(data):
    fit = lb.sem(ONE + "f ~ x", data.query("g == 'a'"), parameterization="delta", **QUICK)
    assert_recovers(fit.irt())
    # On the model's own scale, a difficulty is in the units of the table and of the scores.
    own, draws = fit.irt(standardized=False).set_index(["item", "threshold"]), fit.draws()
    assert own.loc[("y2", "t1"), "mean"] == pytest.approx((draws["y2|t1"] / draws["f=~y2"]).mean())
    residual = fit.parameters().query("lhs == rhs == 'y1' and op == '~~'")["median"].item()
    assert own.loc[("y1", ""), "median"] == pytest.approx(residual**-0.5, rel=1e-4)


def test_linked_groups_share_the_first_groups_scale(data):
    equal = ["loadings", "thresholds", "intercepts"]
    table = lb.cfa(ONE, data, group="g", group_equal=equal, **QUICK).irt()
    assert list(table["group_label"].unique()) == ["a", "b"]
    for _, group in table.groupby("group"):
        assert_recovers(group)


def test_unlinked_groups_each_have_their_own_scale(data):
    table = lb.cfa(ONE, data, group="g", **QUICK).irt()
    assert_recovers(table.query("group == 1"))
    assert_recovers(table.query("group == 2"), 1.4 * A, (B - 0.6) / 1.4)


def test_an_item_on_two_factors_has_one_difficulty_along_its_steepest_direction(data):
    syntax = "f =~ y1 + y2\n h =~ y2 + y3 + y4"
    prior = lb.Model(syntax, data, ordered=True, std_lv=True).sample_prior(seed=1)
    with pytest.warns(lb.LavbridgeWarning, match="no mean or SD"):
        table, draws = prior.irt().query("item == 'y2'"), prior.draws()
    assert list(table["factor"]) == ["f", "h", "f + h", "f + h"]
    expected = draws["y2|t1"] / np.hypot(draws["f=~y2"], draws["h=~y2"])
    assert table["median"].iloc[2] == pytest.approx(expected.median())


def test_refusals(fit, data):
    with pytest.raises(lb.ModelError, match='"probit" or "logistic"'):
        fit.irt("normal")
    with pytest.raises(lb.ModelError, match="load on a factor"):
        lb.Model("y1 ~ x", data, ordered=True).sample_prior(seed=1).irt()


def test_a_difficulty_over_a_loading_around_zero_has_no_mean(data):
    some = data[:400].assign(y4=np.random.default_rng(1).integers(0, 2, 400))
    fit = lb.cfa(ONE, some, std_lv=True, **QUICK)
    with pytest.warns(lb.LavbridgeWarning, match="rows of y4 have no mean or SD"):
        table = fit.irt()
    ratio = (table["item"] == "y4") & (table["parameter"] == "difficulty")
    assert table["mean"].isna().equals(ratio) and table["sd"].isna().equals(ratio)
    draws = fit.draws()
    assert table.loc[ratio, "median"].item() == pytest.approx(
        (draws["y4|t1"] / draws["f=~y4"]).median()
    )
