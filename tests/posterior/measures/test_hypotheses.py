"""Statements about parameters, and sensitivity to the priors."""

import arviz_stats
import numpy as np
import pytest
from scipy import stats

import lavbridge as lb
from lavbridge.posterior.measures.sensitivity import stated_log_prior
from tests.support.measures import short_fit

SYNTAX = "f =~ x1 + a*x2 + b*x3\n f ~ x4\n ab := a*b"


@pytest.fixture(scope="module")
def fit(_holzinger):
    return short_fit(lb.Model(SYNTAX, _holzinger), 300)


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("a > b", lambda d: d["f=~x2"] > d["f=~x3"]),
        ("f =~ x2 <= .5", lambda d: d["f=~x2"] <= 0.5),
        ("`f~x4`*2>x1~~x1", lambda d: 2 * d["f~x4"] > d["x1~~x1"]),
        ("0.2 < ab < .3", lambda d: d["ab"].between(0.2, 0.3)),
        ("abs(a - b) < 1e-1", lambda d: abs(d["f=~x2"] - d["f=~x3"]) < 0.1),
        (
            "(a > .5) & (b - 1) * 2 < -0.8 | x1~1 > 4",
            lambda d: (d["f=~x2"] > 0.5) & (d["f=~x3"] < 0.6) | (d["x1~1"] > 4),
        ),
        (
            "((a > .5 | b > .6) & (ab < .3 || f~x4 > 1))",
            lambda d: ((d["f=~x2"] > 0.5) | (d["f=~x3"] > 0.6)) & (d["ab"] < 0.3),
        ),
        ("f=~x1 > 2*a", lambda d: d["f=~x2"] < 0.5),
    ],
)
def test_probabilities_are_shares_of_draws(fit, text, holds):
    share = holds(fit.draws()).mean()
    assert 0 < share < 1
    row = fit.hypothesis(text).iloc[0]
    assert [row["prob"], row["odds"]] == pytest.approx([share, share / (1 - share)])


def test_several_statements_and_the_standardized_scale(fit):
    table, draws = fit.hypothesis(["a > b; a > 0", "0 < a < 1"], standardized=True), fit.draws(True)
    assert table["hypothesis"].tolist() == ["a > b", "a > 0", "0 < a < 1"]
    assert table["mean"][0] == pytest.approx((draws["f=~x2"] - draws["f=~x3"]).mean())
    assert table["odds"][1] == np.inf and np.isnan(table["mean"][2])


def test_thresholds_are_names_and_not_alternatives(pisa_fit):
    draws = pisa_fit.draws()
    share = (draws["M192Q01|t1"] > draws["M406Q01|t1"]).mean()
    assert pisa_fit.hypothesis("M192Q01 | t1 > M406Q01|t1")["prob"][0] == pytest.approx(share)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a == b", "exact equality"),
        ("a - b", "needs a comparison"),
        ("A > 0", "Did you mean 'a'"),
        ("log(a - b) > 0", "undefined in some draws"),
        ("__import__('os') > 0", "no function"),
        ("a > ", "Cannot read"),
        ("(a > 0 & b > 0", "needs a comparison"),
        ("(a > 0 & " * 60 + "b > 0" + ")" * 60, "at most 50 deep"),
        (" ", "empty"),
        (3, "is text"),
    ],
)
def test_what_is_no_hypothesis_is_refused(fit, text, message):
    with pytest.raises(lb.ModelError, match=message):
        fit.hypothesis(text)


def test_the_scaled_prior_is_the_stated_one(hs):
    priors = {
        "nu": "normal(0,9)",
        "psi": "gamma(2,1)[sd]",
        "theta": "gamma(2,1)[sd]",
        "rho": "beta(3,2)",
    }
    fit = short_fit(
        lb.Model('x1 ~~ x2\n x2 ~~ prior("gamma(3,1)[prec]")*x2', hs, priors=priors), 20
    )
    d = fit.draws()
    correlation = d["x1~~x2"] / np.sqrt(d["x1~~x1"] * d["x2~~x2"])
    stated = stats.norm.logpdf(d[["x1~1", "x2~1"]], 0, 9).sum(axis=1) + stats.beta.logpdf(
        (correlation + 1) / 2, 3, 2
    )
    stated += stats.gamma.logpdf(d["x1~~x1"] ** 0.5, 2) + stats.gamma.logpdf(1 / d["x2~~x2"], 3)
    assert np.ptp(stated_log_prior(fit._posterior).ravel() - stated) < 1e-9


def test_sensitivity_finds_a_conflict_and_is_arvizs(hs):
    fit = lb.sem('x4 ~ prior("normal(0,.05)")*x5\n x1 ~ x2\n x1 ~~ 0*x4', hs, seed=1, cores=1)
    table = fit.sensitivity()
    assert table.loc["x4~x5", "diagnosis"] == "prior-data conflict"
    assert table.loc["x1~x2", "diagnosis"] == ""
    theirs = arviz_stats.psense_summary(fit.to_arviz(log_likelihood=True), round_to=6)
    columns = ["prior", "likelihood"]
    np.testing.assert_allclose(table[columns], theirs.loc[table.index, columns], atol=1e-5)
