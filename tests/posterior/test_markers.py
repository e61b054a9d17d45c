"""A marker that hardly loads changes the raw rows' units and nothing else."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb

ONE = "f =~ y0 + y1 + y2 + y3 + y4"
TWO = "f =~ y0 + y1 + y2 + y3 + y4\ng =~ y5 + y6 + y7"
KINDS = {
    "continuous": (TWO, {}),
    "outcome": (TWO + "\nf ~ g", {}),
    "probit": (ONE, {"ordered": True}),
    "logit": (ONE, {"ordered": True, "link": "logit"}),
    "simulated": (ONE, {"latent_dist": {"f": "student_t(8)"}}),
}


def answers(ordered: bool = False) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    factors = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 200)[:, [0] * 5 + [1] * 3]
    y = factors * np.r_[0.02, np.ones(7)] + rng.normal(size=(200, 8))
    return pd.DataFrame(np.digitize(y, [-0.6, 0.6]) if ordered else y).add_prefix("y")


@cache
def fits(kind: str) -> tuple[lb.Fit, lb.Fit]:
    syntax, options = KINDS[kind]
    data = answers("ordered" in options)
    with warnings.catch_warnings(action="error", category=lb.LavbridgeWarning):
        weak, plain = (
            lb.sem(syntax, data, std_lv=std_lv, seed=1, cores=1, **options)
            for std_lv in (False, True)
        )
    assert 0.05 < (weak.draws()["f=~y1"] > 0).mean() < 0.95
    return weak, plain


@pytest.mark.parametrize("kind", KINDS)
def test_standardized_results_are_those_under_std_lv(kind):
    weak, plain = (fit.parameters(standardized=True) for fit in fits(kind))
    varying = plain["sd"] > 0
    for column in ("mean", "lower", "upper"):
        assert ((weak[column] - plain[column]).abs() < 0.3 * plain["sd"])[varying].all()


@pytest.mark.parametrize("kind", KINDS)
def test_measures_are_those_under_std_lv(kind):
    weak, plain = fits(kind)
    gaps = (weak.fit_measures() - plain.fit_measures()).abs()
    assert gaps["ppp"] < 0.1
    assert gaps[["logl", "p_dic", "p_loo", "margloglik"]].max(skipna=False) < 0.7
    assert gaps[["dic", "waic", "looic"]].max(skipna=False) < 1.5
    for result in ("fit_indices", "residuals", "reliability"):
        a, b = (getattr(fit, result)().filter(regex="mean$") for fit in (weak, plain))
        np.testing.assert_allclose(a, b, atol=0.015, err_msg=result)


@pytest.mark.parametrize("kind", KINDS)
def test_scores_keep_their_order_and_their_precision(kind):
    weak, plain = (fit.scores() for fit in fits(kind))
    assert weak["f"].corr(plain["f"]) > 0.995
    unit = fits(kind)[1].draws()["f=~y0"].abs().mean()
    assert weak["f"].std() == pytest.approx(unit * plain["f"].std(), rel=0.15)


def test_matrices_and_lavaans_object_imply_the_same_moments():
    from rpy2 import robjects

    def implied(fit):
        found = fit.matrices()
        return found["lambda"] @ found["psi"] @ found["lambda"].T + found["theta"]

    weak, plain = fits("continuous")
    np.testing.assert_allclose(implied(weak), implied(plain), atol=0.04)
    fitted = robjects.r("function(x) lavaan::lavInspect(x, 'implied')$cov")(weak.to_r())
    np.testing.assert_allclose(np.reshape(list(fitted), (8, 8)), implied(plain), atol=0.04)
    beside = weak.compare_lavaan().query("op == '=~'")
    assert list(beside["note"].str.contains("median")) == list(beside["lhs"] == "f")


def test_the_summary_and_the_report_show_medians_and_say_why(tmp_path):
    weak, plain = fits("continuous")
    median = f"{weak.draws()['f=~y1'].median():.3f}"
    weak.report(tmp_path / "report.html")
    for text in (weak.summary(), (tmp_path / "report.html").read_text()):
        assert "The marker of f is weak" in text
        assert median in text
    assert "marker" not in plain.summary()


def test_a_higher_order_factor_points_one_way_too():
    rng = np.random.default_rng(2)
    factors = rng.normal(size=(300, 1)) + rng.normal(size=(300, 3))
    y = np.repeat(factors, 4, axis=1) * np.r_[0.0, np.ones(11)] + rng.normal(size=(300, 12))
    syntax = "a =~ y0 + y1 + y2 + y3\nb =~ y4 + y5 + y6 + y7\nc =~ y8 + y9 + y10 + y11"
    fit = lb.cfa(syntax + "\ng =~ a + b + c", pd.DataFrame(y).add_prefix("y"), seed=1, cores=1)
    loadings = fit.parameters(standardized=True).query("op == '=~' and rhs != 'y0'")
    assert (loadings["lower"] * loadings["upper"] > 0.2).all()
    assert "The marker of a, g is weak" in fit.summary()


def test_imputations_point_the_same_way():
    data = answers()
    frames = [data, data.assign(y0=-data["y0"])]
    fit = lb.cfa(ONE, frames, seed=1, cores=1)
    assert fit.parameters(standardized=True).query("rhs == 'y1'")["sd"].max() < 0.1
    assert fit.scores()["f"].corr(fit.imputations[0].scores()["f"]) > 0.99


@pytest.mark.filterwarnings("ignore:lavaan")
def test_a_unit_residual_variance_that_is_nearly_nothing_gives_medians_too():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(300, 1)) + rng.normal(size=(300, 6))).add_prefix("y")
    syntax = "f =~ y0 + y1 + y2\ng =~ y3 + y4 + y5\ng ~ f"
    fit = lb.sem(syntax, data, std_lv=True, seed=1, cores=1)
    text = " ".join(str(fit.summary()).split())
    assert "residual variance of g may be near zero" in text
    assert f"{fit.draws()['g~f'].median():.3f}" in text
