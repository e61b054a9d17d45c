"""The standardized solutions against lavaan's, and each `:=` against its closed form."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import lavbridge as lb
from lavbridge.cli import main
from lavbridge.posterior.standardize import TYPES, Standardization
from tests.support.chosen import fit_at
from tests.support.r import r

MIMIC = (
    "f =~ x1 + x2 + x3\ng =~ x4 + x5 + x6\nf ~ ageyr + sex\ng ~ f + sex\nx1 ~~ x4\nx9 ~ f\nx9 ~~ g"
)
TWO_LEVELS = "level: 1\nfw =~ y1 + y2 + y3\nfw ~ x1 + x2\nlevel: 2\nfb =~ y1 + y2 + y3\nfb ~ w1"
ITEMS = ["x1", "x2", "x3"]
SOLUTION = """
key <- function(x) paste(x$lhs, x$op, x$rhs, x$block)
solution <- lavaan::standardizedSolution(fit, type = type, cov.std = cov, se = FALSE, remove.eq = FALSE)
solution$est.std[match(keys, key(lavaan::parTable(fit)))]
"""


def model_of(case, hs):
    coded = hs.assign(**{name: pd.qcut(hs[name], 3, labels=False) for name in ITEMS})
    match case:
        case "groups":
            return lb.Model(MIMIC, hs, group="school", group_equal=["loadings", "intercepts"])
        case "levels":
            return lb.Model(TWO_LEVELS, lb.dataset("Demo.twolevel"), cluster="cluster")
        case "theta" | "delta":
            return lb.Model(MIMIC, coded, ordered=ITEMS, parameterization=case)
    return lb.Model(MIMIC, hs, fixed_x=case == "fixed x")


@pytest.mark.parametrize("case", ["fixed x", "free x", "groups", "levels", "theta", "delta"])
def test_each_type_equals_lavaans_at_the_same_values(hs, case):
    fit = fit_at(model_of(case, hs), repeats=2)
    rows, theirs = fit._posterior.spec.rows, fit.to_r()
    keys = tuple(f"{row.lhs} {row.op} {row.rhs} {row.block + 1}" for row in rows)
    # With ordinal items lavaan's covariates have divisor N - 1.
    close = {"rel": 4e-3 if case in ("theta", "delta") else 1e-7, "abs": 1e-9}
    for how in (Standardization(name, cov) for name in TYPES for cov in (True, False)):
        expected = np.array(r(SOLUTION, fit=theirs, type=how.type, cov=how.cov_std, keys=keys))
        ours = fit.parameters(how.type if how.cov_std else how)["mean"]
        assert dict(zip(keys, ours, strict=True)) == pytest.approx(
            dict(zip(keys, expected, strict=True)), **close
        ), how
    expected = r('unname(unlist(lavaan::lavInspect(fit, "rsquare")))', fit=theirs)
    assert sorted(fit.r_squared()["mean"]) == pytest.approx(sorted(expected), **close)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(5, [1, 2, 3, 4, 5], (200, 5)), columns=[*"xwzmy"])
    return frame.assign(g=np.arange(200) // 100)


def two_draws(syntax, data, **options):
    model = lb.Model(syntax, data, **options)
    return fit_at(model, {}, {"y~~y": 5.0, "m~~m": 2.0}, repeats=4)


@pytest.mark.parametrize(
    ("expression", "unit"),
    [
        ("a*b", "y/x"),
        ("-(d + a*b)/2", "y/x"),
        ("a*b/(d + a*b)", "1"),
        ("(a + c*5)*b", "y/x"),
        ("a*b - c*b", "y/x"),
        ("e + c*2", "m/w"),
        ("c*b", "y/xw"),
        ("-a/c", "w"),
        ("i + 3*d", "y"),
        ("sqrt(v)/a", "y*x/m"),
        ("max(abs(d), a*b)^2", "(y/x)**2"),
        ("log(a*b/d)", "1"),
    ],
)
def test_a_defined_quantity_is_divided_by_its_unit(data, expression, unit):
    syntax = f"m ~ a*x + e*w + c*x:w\ny ~ b*m + d*x + i*1\ny ~~ v*y\nq := {expression}\nagain := q"
    fit = two_draws(syntax, data)
    raw, standardized = fit.draws(), fit.draws(True)
    sd = dict(data.assign(xw=data.x * data.w).std(ddof=0))
    predictors = data[["x", "w"]].assign(xw=data.x * data.w).to_numpy()
    m = predictors @ raw[["m~x", "m~w", "m~x:w"]].to_numpy().T
    y = m * raw["y~m"].to_numpy() + np.outer(data.x, raw["y~x"])
    sd["m"] = np.sqrt(m.var(axis=0) + raw["m~~m"])
    sd["y"] = np.sqrt(y.var(axis=0) + raw["y~m"] ** 2 * raw["m~~m"] + raw["y~~y"])
    expected = raw["q"] / eval(unit, sd)
    assert np.allclose(standardized["q"], expected) and np.allclose(standardized["again"], expected)


def test_std_nox_leaves_a_covariate_in_its_own_units(data):
    fit = two_draws("m ~ a*x + c*w\ny ~ m\ngap := a - c", data)
    raw, nox = fit.draws(), fit.draws("std.nox")
    slopes = raw[["m~x", "m~w"]].to_numpy()
    sd = np.sqrt((data[["x", "w"]].to_numpy() @ slopes.T).var(axis=0) + raw["m~~m"])
    assert np.allclose(nox[["m~x", "gap"]], raw[["m~x", "gap"]].div(sd, axis=0))
    assert np.allclose(fit.draws("std.lv"), raw)


def test_a_tied_label_is_taken_in_the_group_of_the_others(data):
    syntax = "m ~ c(a1,a2)*x\ny ~ c(b,b)*m + c(d,d)*x\nsecond := a2*b\ntotal := d + second\nratio := a2/a1"
    fit = two_draws(syntax, data.assign(x=data.x * (1 + data.g)), group="g")
    draws = fit.draws(True)
    assert np.allclose(draws["second"], draws["m~x.g2"] * draws["y~m.g2"])
    assert np.allclose(draws["total"], draws["second"] + draws["y~x.g2"])
    assert np.allclose(draws["ratio"], fit.draws()["ratio"])
    with pytest.raises(lb.ModelError, match=r"'b', whose rows differ.*y~m, y~m\.g2"):
        fit.hypothesis("b > 0", True)


def test_a_covariance_is_a_correlation_however_it_is_written(data):
    syntax = "m ~ x\ny ~ x\nm ~~ c*y + u*m\ny ~~ v*y\nbare := c\nwhole := c/sqrt(u*v)"
    draws = two_draws(syntax, data).draws(True)
    assert np.allclose(draws["bare"], draws["m~~y"]) and np.allclose(draws["whole"], draws["m~~y"])


def test_an_intraclass_correlation_is_the_same_standardized(data):
    syntax = "level: 1\ny ~~ w*y\nlevel: 2\ny ~~ b*y\nicc := b/(b + w)"
    fit = fit_at(lb.Model(syntax, data.assign(g=np.arange(200) // 10), cluster="g"))
    assert np.allclose(fit.draws(True)["icc"], fit.draws()["icc"])


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("a1 - c1", "different SDs"),
        ("a1 - a2", "different SDs"),
        ("1 - a1", "different SDs"),
        ("exp(a1)", r"exp\(\) of a quantity"),
        ("2*b", "several rows"),
    ],
)
def test_a_quantity_without_a_unit_is_nan_with_the_reason(data, expression, reason):
    syntax = f"m ~ c(a1,a2)*x + c(c1,c2)*w\ny ~ c(b,b)*m\nq := {expression}"
    fit = two_draws(syntax, data, group="g")
    with pytest.warns(lb.LavbridgeWarning, match=f"q has no std.all value.*{reason}"):
        assert fit.parameters(True).query("lhs == 'q'")[["mean", "lower"]].isna().all(axis=None)
    with pytest.warns(lb.LavbridgeWarning, match=reason):
        assert fit.draws(True)["q"].isna().all()
    with pytest.raises(lb.ModelError, match=reason):
        fit.hypothesis("q > 0", True)
    assert "q has no std.all value" in fit.summary(True) and "no std" not in fit.summary()


def test_a_hypothesis_may_not_mix_standardized_slopes_with_a_raw_value(data):
    fit = two_draws("m ~ a*x + w + c*x:w\ny ~ m", data)
    with pytest.raises(lb.ModelError, match="raw value"):
        fit.hypothesis("a + 5*c > 0", True)


@pytest.fixture(scope="module")
def fit():
    model = lb.Model("f =~ x1 + x2 + x3\nf ~ ageyr", lb.dataset("HolzingerSwineford1939"))
    return fit_at(model, *({"f~~f": variance} for variance in np.linspace(0.5, 2, 120)))


def test_standardized_draws_have_the_fixed_rows_that_vary(fit):
    raw = fit.draws()
    variance = (
        raw["f~~f"]
        + raw["f~ageyr"] ** 2
        * fit.parameters().query("lhs == 'ageyr' and op == '~~'")["mean"].item()
    )
    assert np.allclose(fit.draws("std.lv")["f=~x1"], np.sqrt(variance))
    assert set(fit.draws(True)) - set(raw) == {"f=~x1"}
    assert "f=~x1" in fit.sensitivity("std.nox").index


def test_r_squared_has_the_columns_of_parameters(fit):
    table = fit.r_squared(0.8)
    assert list(table) == list(fit.parameters()) and list(table["lhs"]) == [*ITEMS, "f"]
    assert table["upper"][0] == pytest.approx((fit.draws(True)["f=~x1"] ** 2).quantile(0.9))


@pytest.mark.parametrize("value", ["std", "false", 1, None, ["std.all"]])
@pytest.mark.parametrize(
    "method",
    "parameters draws summary sensitivity plot_forest plot_trace plot_prior_posterior paths_svg".split(),
)
def test_any_other_value_is_an_error(fit, method, value):
    with pytest.raises(lb.ModelError, match="standardized cannot be"):
        getattr(fit, method)(standardized=value)


@pytest.mark.parametrize(
    ("method", "name"),
    [
        ("fit_indices", "draws"),
        ("reliability", "reverse"),
        ("irt", "standardized"),
        ("scores", "intercepts"),
        ("score_draws", "intercepts"),
        *(("to_arviz", name) for name in ("log_likelihood", "prior", "predictive", "observed")),
    ],
)
def test_text_is_no_switch(fit, method, name):
    with pytest.raises(lb.ModelError, match=f"{name} must be True or False"):
        getattr(fit, method)(**{name: "false"})


def test_nor_for_saving_comparing_or_sampling(fit, hs, tmp_path):
    for call in (
        lambda: fit.save(tmp_path / "fit.nc", include_data="false"),
        lambda: lb.compare({"a": fit, "b": fit}, bayes_factors="no"),
        lambda: lb.sem("x1 ~ x2", hs, progress="x"),
        lambda: lb.sem("x1 ~ x2", hs, std_lv="no"),
    ):
        with pytest.raises(lb.LavbridgeError, match="must be True"):
            call()


@pytest.mark.parametrize("words", [[], ["std.nox"]])
def test_the_command_line_takes_a_type_or_none(fit, tmp_path, words):
    saved, table, shares = (str(tmp_path / name) for name in ("fit.nc", "table.csv", "r2.csv"))
    fit.save(saved)
    arguments = ["show", "--standardized", *words, saved, "--csv", table, "--r-squared", shares]
    name = words[0] if words else "std.all"
    assert name.capitalize() in CliRunner().invoke(main, arguments).output
    assert np.allclose(pd.read_csv(table)["mean"], fit.parameters(name)["mean"])
    assert np.allclose(pd.read_csv(shares)["mean"], fit.r_squared()["mean"])
