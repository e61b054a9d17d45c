"""Situations in which tools for continuous models have given wrong answers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lavbridge as lb
from tests.support.agreement import assert_same_posterior
from tests.support.examples import HS
from tests.support.r import r
from tests.support.tables import means, outline

RUN = {"seed": 1, "cores": 1}
both_samplers = pytest.mark.parametrize("backend", ["nuts", "gibbs"])


class Standardized:
    def __init__(self, fit, leaving_out=()):
        self.draws = lambda: fit.draws(standardized=True).drop(columns=list(leaving_out))


def assert_close_to_lavaan(fit, gap=0.6):
    assert fit.compare_lavaan().gap.abs().max(skipna=False) < gap


@pytest.fixture(scope="module")
def fit(_holzinger):
    return lb.cfa(HS, _holzinger, backend="nuts", **RUN)


@both_samplers
def test_units_change_no_standardized_result(hs, fit, backend):
    other = lb.cfa(HS, hs.assign(x1=hs.x1 * 1000 + 50000, x5=hs.x5 / 1000), backend=backend, **RUN)
    assert_same_posterior(Standardized(fit, ["x1~1"]), Standardized(other, ["x1~1"]))
    if backend == "nuts":
        steps = [f.to_arviz().sample_stats["n_steps"].sum().item() for f in (fit, other)]
        assert steps[1] < 1.3 * steps[0]


@both_samplers
def test_a_calendar_year_predictor_is_not_shrunk(backend):
    rng = np.random.default_rng(1)
    year = rng.integers(2018, 2022, 60)
    data = pd.DataFrame({"year": year, "y": 0.9 * (year - 2020) + 0.3 * rng.standard_normal(60)})
    draws, line = (
        lb.sem("y ~ year", data, backend=backend, **RUN).draws(),
        stats.linregress(year, data.y),
    )
    assert draws["y~year"].mean() == pytest.approx(line.slope, abs=0.1 * line.stderr)
    assert draws["y~1"].mean() == pytest.approx(line.intercept, abs=0.1 * line.intercept_stderr)
    assert draws["y~year"].std() == pytest.approx(line.stderr, rel=0.1)


def test_a_growth_curve_far_from_zero_is_not_shrunk(hs):
    syntax = "i =~ 1*x4 + 1*x5 + 1*x6\ns =~ 0*x4 + 1*x5 + 2*x6\ns ~~ 0*s + 0*i\ni + s ~ ageyr"
    data = hs[["x4", "x5", "x6"]].sub(hs[["x4", "x5", "x6"]].mean()) + 1e4
    assert_close_to_lavaan(lb.growth(syntax, data.assign(ageyr=hs.ageyr + 2000), **RUN))


def test_definitions_are_computed_draw_by_draw(hs):
    syntax = "x2 ~ a*x1\nx9 ~ b*x2 + x1\ntwice := 2*ab\nab := a*b"
    fit = lb.sem(syntax, hs[:60], **RUN)
    for standardized in (False, True):
        draws, table = fit.draws(standardized), fit.parameters(standardized).set_index("lhs")
        product = draws["x2~x1"] * draws["x9~x2"]
        assert np.allclose(draws.twice, 2 * product)
        expected = [product.mean(), *product.quantile([0.025, 0.975])]
        assert list(table.loc["ab", ["mean", "lower", "upper"]]) == pytest.approx(expected)
    assert expected[2] - expected[0] > 1.1 * (expected[0] - expected[1])


@both_samplers
def test_single_indicators_and_zero_variances(hs, backend):
    syntax = "f =~ x1\ng =~ x4 + x5 + x6\nx4 ~~ 0*x4\ng ~ f"
    assert_close_to_lavaan(lb.sem(syntax, hs, backend=backend, **RUN))


def test_lavaan_s_negative_variance_is_pointed_out():
    covariance = [[1, 0.7, 0.7], [0.7, 1, 0.4], [0.7, 0.4, 1]]
    data = pd.DataFrame(
        np.random.default_rng(1).multivariate_normal([0] * 3, covariance, 300), columns=[*"abd"]
    )
    fit = lb.cfa("f =~ a + b + d", data, **RUN)
    with pytest.warns(lb.LavbridgeWarning, match="lavaan: some estimated ov variances"):
        row = fit.compare_lavaan().query("lhs == 'a' and op == '~~'").iloc[0]
    assert fit.draws()["a~~a"].min() > 0 > row.lavaan_est and "negative" in row.note


def test_with_fewer_rows_than_variables_our_fit_stands(hs):
    fit = lb.cfa(
        HS,
        hs[:8],
        std_lv=True,
        priors={"lambda": "normal(1,.3)", "theta": "gamma(4,4)[sd]", "rho": "lkj_corr(3)"},
        **RUN,
    )
    with pytest.warns(lb.LavbridgeWarning, match="nothing to compare"):
        table = fit.compare_lavaan()
    assert (
        fit.converged and table.lavaan_est.isna().all() and table.note.str.contains("lavaan").all()
    )


def test_odd_column_names_do_no_harm_and_the_frame_is_unchanged(hs):
    data = hs.rename(
        columns={"x1": "größe", "x2": "a.b_1", "x4": "item 1", "x5": "in", "x6": "1x", "x7": 7}
    )
    data = data.set_index(data.id.astype(str))
    data.iloc[0, 6] = np.nan
    before = data.copy()
    fit = lb.cfa("größer =~ größe + a.b_1 + x3", data, group="school", **RUN)
    assert "größer=~a.b_1.g2" in fit.draws() and "größe" in str(fit.summary())
    assert_close_to_lavaan(fit, gap=1.0)
    pd.testing.assert_frame_equal(data, before)


def test_every_view_gives_the_same_number(fit):
    table = fit.parameters().query("free")
    assert list(table["mean"]) == pytest.approx(list(means(fit)))
    assert all(f"{mean:.3f}" in str(fit.summary()) for mean in table["mean"])
    posterior = fit.to_arviz().posterior
    in_arviz = np.concatenate(
        [x.mean(["chain", "draw"]).values.ravel() for x in posterior.data_vars.values()]
    )
    assert sorted(in_arviz) == pytest.approx(sorted(table["mean"]))
    in_r = r(
        "e <- lavaan::parameterEstimates(fit); list(e$est, e$se, lavaan::vcov(fit))", fit=fit.to_r()
    )
    assert in_r[0] == pytest.approx(list(fit.parameters()["mean"]))
    assert in_r[1] == pytest.approx(list(fit.parameters().sd))
    assert in_r[2] == pytest.approx(list(fit.draws().cov().to_numpy().ravel()))


def test_to_r_holds_ties_bounds_and_definitions_in_groups(hs):
    syntax = "f =~ x4 + c(a, a)*x5 + x6\nf ~ c(b1, b2)*grade\nd := b1*b2\na > 0"
    fit = lb.sem(syntax, hs, group="school", **RUN)
    code = "with(lavaan::parameterEstimates(fit), list(key = paste(lhs, op, rhs, group), mean = est, sd = se))"
    theirs, ours = pd.DataFrame(r(code, fit=fit.to_r())).set_index("key"), fit.parameters()
    ours.index = [f"{t.lhs} {t.op} {t.rhs} {t.group}" for t in ours.itertuples()]
    pd.testing.assert_frame_equal(theirs, ours.loc[theirs.index, ["mean", "sd"]], check_names=False)
    assert len(theirs) == len(ours)
    assert r("lavaan::lavInspect(lavaan::update(fit), 'iterations')", fit=fit.to_r()) > 0


def test_models_and_fits_survive_pickling(hs, fit):
    model = lb.Model(HS + "\nvisual =~ a*x2; a > 0; d := a^2", hs, "cfa")
    copy = pickle.loads(pickle.dumps(model))
    assert outline(copy) == outline(model) and "gamma(1," in repr(copy)
    assert copy.sample(**RUN).draws().equals(model.sample(**RUN).draws())
    assert pickle.loads(pickle.dumps(fit)).parameters().equals(fit.parameters())
    with pytest.raises(AttributeError):
        model.spec = None


@both_samplers
def test_moments_by_group_give_the_posterior_of_the_rows(hs, backend):
    syntax, names = "f =~ x4 + x5 + x6\nf ~ x1", ["x6", "x1", "x5", "x2", "x4"]
    groups = {label: rows[names] for label, rows in hs.groupby("school", sort=False)}
    given = {
        "sample_cov": {label: rows.cov() for label, rows in groups.items()},
        "sample_mean": [rows.mean() for rows in groups.values()],
        "sample_nobs": hs.school.value_counts(),
    }
    more = {"group_equal": "loadings", "backend": backend, **RUN}
    moments, whole = lb.sem(syntax, **given, **more), lb.sem(syntax, hs, group="school", **more)
    assert_same_posterior(moments, whole)
    estimates = [fit.compare_lavaan().lavaan_est.to_numpy() for fit in (moments, whole)]
    assert estimates[0] == pytest.approx(estimates[1], abs=1e-4)
    bare = lb.sem(syntax, **given | {"sample_mean": None}, **more)
    assert_same_posterior(Standardized(bare), Standardized(whole, whole.draws().filter(like="~1")))
    assert r("lavaan::lavInspect(fit, 'nobs')", fit=bare.to_r()) == [156, 145]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sample_nobs": None}, "needs sample_nobs"),
        ({"sample_nobs": 2.5}, "whole number"),
        ({"sample_cov": np.eye(2)}, "square DataFrame"),
        ({"sample_cov": pd.DataFrame({"y": [1, 0], "x": [0.5, 1]})}, "symmetric"),
        ({"sample_cov": pd.DataFrame({"y": [1, 2], "x": [2, 1]})}, "not positive definite"),
        ({"sample_mean": {"y": 1}}, "no finite value for 'x'"),
        ({"meanstructure": True}, "needs sample_mean"),
        ({"constraints": "y ~ 1"}, "needs sample_mean"),
        ({"data": pd.DataFrame()}, "either data"),
    ],
)
def test_bad_moments_are_named(change, message):
    given = {"sample_cov": pd.DataFrame({"y": [1, 0.5], "x": [0.5, 1]}), "sample_nobs": 50}
    with pytest.raises(lb.DataError, match=message):
        lb.Model("y ~ x", **given | change)


@both_samplers
def test_missing_outcomes_drop_no_row_and_agree_with_lavaan(hs, backend):
    items = ["x4", "x5", "x6"]
    hs[items] = hs[items].mask(np.random.default_rng(1).random((len(hs), 3)) < 0.25)
    model = lb.Model("f =~ x4 + x5 + x6\nf ~ x1", hs, fixed_x=True)
    assert model.spec.data.n_dropped == 0 and model.spec.graph.covariates == ("x1",)
    assert_close_to_lavaan(model.sample(backend=backend, **RUN))


@both_samplers
def test_missingness_that_depends_on_x_does_not_bias_the_mean_of_y(backend):
    x, noise = np.random.default_rng(1).standard_normal((2, 2000))
    data = pd.DataFrame({"x": x, "y": np.where(x > 0.3, np.nan, 1 + 0.8 * x + 0.6 * noise)})
    full, listwise = (
        lb.sem("y ~~ x", data, missing=m, backend=backend, **RUN).draws()["y~1"]
        for m in ("fiml", "listwise")
    )
    assert abs(full.mean() - 1) < 3 * full.std() and listwise.mean() < 1 - 10 * listwise.std()


def test_a_q_matrix_gives_syntax_with_shrunk_cross_loadings(hs):
    q = pd.DataFrame({"f": [0, 0, 1, 1], "g": [1, 1, 0, 0]}, ["x1", "x2", "x4", "x5"])
    assert lb.q_syntax(q) == "f =~ x4 + x5\ng =~ x1 + x2"
    table = lb.Model(lb.q_syntax(q, "student_t(1,0,.01)"), hs, "cfa").table.query("op == '=~'")
    assert list(table.rhs[~table.free]) == ["x4", "x1"]
    assert list(table.prior == "student_t(1,0,0.01)") == [False, False, True, True] * 2
    for bad in (q * 2, q.assign(g=0), q.rename(index={"x1": "x1; y"}), q.to_numpy()):
        with pytest.raises(lb.DataError, match="Q-matrix"):
            lb.q_syntax(bad)


def test_too_few_draws_are_reported_as_such(hs):
    with pytest.warns(lb.ConvergenceWarning, match="effective sample size") as caught:
        fit = lb.cfa(HS, hs, draws=30, **RUN)
    assert not fit.converged and len(fit.draws()) == 120 and caught[0].filename == __file__
