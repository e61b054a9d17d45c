"""The Series of measures, LOO, and comparisons between fits."""

import arviz_stats
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats

import lavbridge as lb
from lavbridge.posterior.files.report.criticism import measures
from lavbridge.posterior.measures import loo
from lavbridge.posterior.measures.criteria import NAMES
from lavbridge.posterior.measures.indices import deviances
from tests.support.chosen import fit_at
from tests.support.examples import HS
from tests.support.measures import REGRESSION_PRIORS, regression_evidence, short_fit


def test_published_values_for_the_pisa_items(pisa_fit):
    published = {"logl": -2493.3, "bic": 5075.3, "dic": 5010.8, "waic": 5010.4, "looic": 5010.4}
    published |= {"p_loo": 11.7, "margloglik": -2520.8}
    found = pisa_fit.fit_measures()
    assert tuple(found.index) == NAMES
    assert found[list(published)].to_dict() == pytest.approx(published, abs=1)
    assert found["ppp"] == pytest.approx(0.27, abs=0.05)
    assert found["npar"] == 14


def test_blavaans_values_for_the_nine_tests(hs_fit):
    found = hs_fit.fit_measures()
    theirs = {"logl": -3738.38, "bic": 7647.88, "waic": 7539.75, "looic": 7539.83, "se_loo": 86.0}
    assert found[list(theirs)].to_dict() == pytest.approx(theirs, abs=1.5)
    assert found["ppp"] < 0.005
    assert found["dic"] == pytest.approx(-2 * found["logl"] + 2 * found["p_dic"])


def test_measures_follow_from_the_seed_whatever_was_asked_before(regression_data):
    data = regression_data.mask(np.eye(30, 3, dtype=bool) & [True, False, False])
    model = lb.Model("y ~ x1 + x2", data, priors=REGRESSION_PRIORS)
    first, second = (model.sample(seed=4, cores=1) for _ in range(2))
    second.fit_measures(["margloglik", "ppp"])
    pd.testing.assert_series_equal(first.fit_measures(), second.fit_measures(), check_exact=True)


@pytest.fixture(scope="module")
def regression(regression_data):
    return lb.sem("y ~ x1 + x2", regression_data, priors=REGRESSION_PRIORS, seed=1, cores=1)


def test_loo_against_refitting_without_each_row(regression, regression_data):
    y, x = regression_data["y"], regression_data[["x1", "x2"]]
    exact = [regression_evidence(y, x) - regression_evidence(y.drop(i), x.drop(i)) for i in y.index]
    result = regression.loo()
    assert list(result.elpd_i["row"].to_numpy()) == list(y.index)
    ratios = np.exp(-regression.log_likelihood().to_numpy().T).reshape(30, 4, -1)
    errors = array_stats.mcse(ratios) / ratios.mean(axis=(1, 2))
    assert (abs(result.elpd_i - exact) < 4.5 * errors).all()
    assert result.elpd == pytest.approx(np.sum(exact), abs=0.2)


def test_loo_is_arvizs(regression):
    ours, theirs = (
        regression.loo(),
        arviz_stats.loo(regression.to_arviz(log_likelihood=True), pointwise=True),
    )
    assert type(ours) is type(theirs)
    assert [ours.elpd, ours.se, ours.p] == pytest.approx(
        [theirs.elpd, theirs.se, theirs.p], abs=0.01
    )
    assert "Pareto k" in str(ours)


def test_an_influential_row_is_named(regression_data):
    data = regression_data.copy()
    data.loc["p12", ["y", "x1"]] = [-25.0, 12.0]
    fit = lb.sem("y ~ x1 + x2", data, seed=1, cores=1)
    with pytest.warns(lb.LavbridgeWarning, match=r"row\(s\) with a Pareto k above 0.70: 'p12'"):
        assert fit.loo().warning
    with pytest.warns(lb.LavbridgeWarning, match="'p12'"):
        fit.fit_measures()


def test_probit_regression_has_about_one_effective_parameter_for_each():
    rng = np.random.default_rng(1)
    x = rng.standard_normal((300, 2))
    y = np.searchsorted([-0.5, 0.5], x @ [0.5, -0.3] + rng.standard_normal(300))
    fit = lb.sem(
        "y ~ x1 + x2",
        pd.DataFrame({"y": y, "x1": x[:, 0], "x2": x[:, 1]}),
        ordered=["y"],
        seed=1,
        cores=1,
    )
    assert fit.loo().p == pytest.approx(4, abs=0.6)


def test_moments_alone_give_what_needs_no_rows(hs, hs_fit):
    tests = hs.filter(regex=r"^x\d")
    fit = lb.cfa(
        HS,
        sample_cov=tests.cov(),
        sample_mean=tests.mean(),
        sample_nobs=301,
        priors=lb.dpriors(),
        seed=1,
        cores=1,
    )
    found, without = fit.fit_measures(), "waic p_waic se_waic looic p_loo se_loo".split()
    assert list(found.index[found.isna()]) == without == list(found.attrs["notes"])
    both = ["logl", "margloglik"]
    assert found[both].to_numpy() == pytest.approx(hs_fit.fit_measures(both).to_numpy(), abs=0.2)
    with pytest.raises(lb.DataError, match="rows"):
        fit.loo()


def test_prior_draws_and_unknown_names_are_refused(regression, regression_data):
    prior = lb.Model("y ~ x1", regression_data).sample_prior(draws=50, seed=1)
    for (
        method
    ) in "fit_measures loo margloglik log_likelihood fit_indices residuals sensitivity".split():
        with pytest.raises(lb.ModelError, match="from the prior"):
            getattr(prior, method)()
    with pytest.raises(lb.ModelError, match="Did you mean 'looic'"):
        regression.fit_measures("loo_ic")


def test_comparison_against_closed_forms_with_rows_in_another_order(regression, regression_data):
    data = regression_data
    smaller = lb.sem("y ~ x2", data[::-1], priors=REGRESSION_PRIORS, seed=2, cores=1)
    table = lb.compare({"smaller": smaller, "full": regression})
    gaps = smaller.loo().elpd_i - regression.loo().elpd_i
    assert list(table.index) == ["full", "smaller"]
    assert list(table["rank"]) == [0, 1]
    assert table.loc["full", ["elpd_diff", "dse", "log_bf"]].tolist() == [0, 0, 0]
    assert table.loc["smaller", "elpd_diff"] == pytest.approx(float(gaps.sum()))
    assert table.loc["smaller", "dse"] == pytest.approx(float(gaps.std(ddof=1)) * 30**0.5)
    exact = regression_evidence(data["y"], data[["x2"]]) - regression_evidence(
        data["y"], data[["x1", "x2"]]
    )
    assert table.loc["smaller", "log_bf"] == pytest.approx(exact, abs=0.05)
    assert table["weight"].sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "keywords", "message"),
    [
        (lambda data: data, {"fixed_x": False}, "x1, x2 among its outcomes"),
        (lambda data: data[1:], {}, "30 and 29 rows"),
        (lambda data: data.assign(y=2 * data["y"]), {}, "differ in y"),
        (lambda data: data.assign(y=data["y"] > 0), {"ordered": ["y"]}, "y is ordinal in only one"),
    ],
)
def test_fits_of_other_data_are_not_compared(
    regression, regression_data, change, keywords, message
):
    other = short_fit(lb.Model("y ~ x1 + x2", change(regression_data), **keywords), 20)
    with pytest.raises(lb.DataError, match=message):
        lb.compare({"a": regression, "b": other})


@pytest.mark.filterwarnings("ignore:LOO of")
def test_bayes_factors_need_stated_priors_or_a_request(regression_data, tmp_path):
    def fit(syntax):
        return lb.sem(syntax, regression_data, seed=1, cores=1)

    none, default = fit("y ~ x1 + 0*x2"), fit("y ~ x1 + x2")
    stated = fit('y ~ x1 + prior("normal(0,1)")*x2')
    assert "log_bf" not in lb.compare({"none": none, "default": default})
    assert "log_bf" not in lb.compare({"stated": stated, "default": default})
    assert lb.compare({"none": none, "default": default}, True)["log_bf"].notna().all()
    none.save(tmp_path / "none.nc")
    pair = {"none": lb.load(tmp_path / "none.nc"), "stated": stated}
    assert lb.compare(pair)["log_bf"].notna().all()
    assert "log_bf" not in lb.compare(pair, bayes_factors=False)
    with pytest.raises(lb.ModelError, match="True or False"):
        lb.compare(pair, bayes_factors="yes")


def test_a_report_has_the_marginal_likelihood_only_under_stated_priors(regression, regression_data):
    default = lb.sem("y ~ x1 + x2", regression_data, seed=1, cores=1)
    for fit, shown in (regression, True), (default, False):
        assert ("Log marginal likelihood" in str(list(measures(fit._posterior)))) is shown


def test_compare_needs_named_fits(regression):
    for fits in ([regression, regression], {"a": regression}, {"a": regression, "b": None}):
        with pytest.raises(lb.ModelError, match="fit_1"):
            lb.compare(fits)


@pytest.mark.filterwarnings("ignore::lavbridge.IdentificationWarning")
def test_a_curved_posterior_spoils_dic_but_not_the_fit_indices(hs):
    """Only the product of a and b is identified, so the means' product is far from it."""
    syntax = "f =~ NA*x4 + a*x4\n f ~ b*x5\n f ~~ 0*f\n x4 ~~ x4"
    priors = dict.fromkeys(["lambda", "beta"], "gamma(2,2)")
    fit = short_fit(lb.Model(syntax, hs, priors=priors), 500)
    found = fit.fit_measures(["dic", "p_waic"])
    assert np.isnan(found["dic"]) and "means fit the data poorly" in found.attrs["notes"]["dic"]
    assert deviances(fit._posterior).p_d == found["p_waic"]


def test_every_case_of_many_is_smoothed_with_its_own_efficiency(regression_data, monkeypatch):
    monkeypatch.setattr(loo, "_FEW_CASES", 10)
    monkeypatch.setattr(loo, "_BLOCK_CELLS", 2**14)
    fit = lb.sem("y ~ x1 + x2", regression_data, backend="nuts", seed=1, cores=1)
    values = fit.log_likelihood().to_numpy().T
    r_eff = array_stats.ess(
        np.exp(values).reshape(len(values), 4, -1), method="mean", relative=True
    )
    weights, k = map(
        np.array, zip(*map(array_stats.psislw, values, r_eff, strict=True), strict=True)
    )
    elpd = np.log(np.exp(values + weights).sum(axis=1))
    assert r_eff.max() > 1.3 * r_eff.min()
    np.testing.assert_allclose(loo.pointwise(fit._posterior).r_eff, r_eff)
    np.testing.assert_allclose(fit.loo().pareto_k, k, atol=1e-8)
    np.testing.assert_allclose(fit.loo().elpd_i, elpd, rtol=1e-10)
    assert fit.fit_measures("looic").item() == pytest.approx(-2 * elpd.sum(), rel=1e-10)


def test_a_case_with_a_high_k_on_thinned_draws_gets_all_of_them(hs, monkeypatch):
    monkeypatch.setattr(loo, "_BUDGET_CELLS", 0)
    hs.loc[7, "x1"] = 40.0
    posterior = lb.sem("x1 ~ x2", hs, seed=1, cores=1)._posterior
    default, thinned, every = (loo.pointwise(posterior, n) for n in (None, 1000, 4000))
    assert np.flatnonzero(thinned.doubtful).tolist() == [7]
    assert thinned.elpd[7] != pytest.approx(every.elpd[7])
    assert default.elpd == pytest.approx(np.where(thinned.doubtful, every.elpd, thinned.elpd))


def test_a_covariate_that_is_an_outcome_at_level_2_has_all_its_parameters_counted():
    """Each variable has a mean and two variances, and there are two slopes."""
    syntax = "level: 1\n y1 ~ x1\nlevel: 2\n y1 ~~ y1\n x1 ~ w1"
    fit = fit_at(lb.Model(syntax, lb.dataset("Demo.twolevel"), cluster="cluster"))
    assert fit.fit_measures("npar").item() == 8
