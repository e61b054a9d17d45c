import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import lavbridge as lb
from lavbridge.posterior.people.unseen import completions
from tests.support.chosen import fit_at, reseeded, truth
from tests.support.examples import holzinger

ANSWERS = ["never", "sometimes", "always"]


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 400
    columns = {
        "a": pd.Categorical.from_codes(rng.integers(-1, 3, n), ANSWERS, ordered=True),
        "b": rng.choice([10, 20, 40], n),
        "c": rng.random(n) < 0.5,
        "y": np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
        "x": rng.normal(2, 1, n),
        "site": rng.choice(["north", "south"], n),
    }
    return pd.DataFrame(columns, [f"p{k}" for k in rng.permutation(n)])


@pytest.fixture(scope="module")
def mixed(frame):
    model = lb.Model("f =~ y + a + b + c\nf ~ x", frame, ordered=["a", "b", "c"], group="site")
    return fit_at(model, {"y~1.g2": 5.0}, repeats=100)


def test_sets_keep_the_index_covariates_groups_holes_and_category_values(frame, mixed):
    for new in mixed.simulate(2):
        pd.testing.assert_frame_equal(new.isna(), frame.isna(), check_like=True)
        pd.testing.assert_frame_equal(new[["x", "site"]], frame[["x", "site"]])
        assert new.dtypes.to_dict() == frame.dtypes.to_dict()
        assert set(new["b"]) == {10, 20, 40}
        assert not new["b"].equals(frame["b"])


def test_the_seed_fixes_the_sets(mixed):
    for method in (lb.Fit.simulate, lb.Fit.impute):
        first, second = method(mixed, 2)
        pd.testing.assert_frame_equal(first, method(mixed, 2)[0])
        assert not first.equals(second)
        assert not first.equals(method(reseeded(mixed, 2), 2)[0])


def test_responses_are_the_link_values_cut_at_the_groups_thresholds(frame, mixed):
    response, link, at = mixed.simulate()[0], mixed.simulate(1, "link")[0], mixed.draws().iloc[0]
    for site, suffix in zip(frame["site"].unique(), ["", ".g2"], strict=True):
        rows = frame["site"] == site
        codes = np.searchsorted(at[[f"b|t1{suffix}", f"b|t2{suffix}"]], link["b"][rows])
        assert response["b"][rows].tolist() == np.array([10, 20, 40])[codes].tolist()


def test_link_values_have_the_models_moments(frame, mixed):
    at = mixed.draws().iloc[0]
    new = pd.concat(mixed.simulate(100, "link")).query("site != @frame.site.iloc[0]").dropna()
    loading, variance = at["f=~b.g2"], at["f~~f.g2"]
    residuals = np.array([new["y"] - 5.0, new["b"]])
    residuals -= np.outer([1, loading], at["f~x.g2"] * new["x"])
    expected = variance * np.outer([1, loading], [1, loading]) + np.diag([at["y~~y.g2"], 1])
    error = 4 * expected.max() * (2 / len(new)) ** 0.5
    np.testing.assert_allclose(residuals.mean(axis=1), 0, atol=error)
    np.testing.assert_allclose(np.cov(residuals), expected, atol=error)


def test_a_prior_fit_simulates_the_prior_predictive_distribution():
    priors = {"nu": "normal(100,10)", "theta": "gamma(400,400)[sd]", "psi": "gamma(400,400)[sd]"}
    prior = lb.Model("x1 ~~ x1", holzinger(), priors=priors).sample_prior(draws=100, seed=1)
    means = np.array([new["x1"].mean() for new in prior.simulate(400)])
    assert means.mean() == pytest.approx(100, abs=4 * 10 / 400**0.5)
    assert means.std() == pytest.approx(10, abs=4 * 10 / 800**0.5)


def test_a_covariate_with_holes_is_kept_and_drives_the_outcome():
    frame = holzinger()
    frame.loc[::7, "x2"] = np.nan
    new = fit_at(lb.Model("x1 ~ x2", frame), {"x1~x2": 10.0}).simulate()[0]
    pd.testing.assert_series_equal(new["x2"], frame["x2"])
    assert new["x1"].corr(frame["x2"]) > 0.99


def test_clusters_get_new_effects_of_the_right_size():
    frame = lb.dataset("Demo.twolevel").sample(frac=1, random_state=1)
    model = lb.Model("level: 1\ny1 ~ x1\nlevel: 2\ny1 ~ w1", frame, cluster="cluster")
    values = {"y1~~y1": 0.5, "y1~~y1.l2": 2.0, "y1~x1": 1.0, "y1~w1.l2": -1.0, "y1~1.l2": 3.0}
    sets = fit_at(model, values).simulate(20)
    kept = ["x1", "w1", "cluster"]
    pd.testing.assert_frame_equal(sets[0][kept], frame[kept], check_dtype=False)
    residuals = pd.concat([new.eval("y1 - 3 - x1 + w1") for new in sets], axis=1)
    by_cluster = residuals.groupby(frame["cluster"])
    assert by_cluster.var().mean(axis=None) == pytest.approx(0.5, rel=0.03)
    expected = 2.0 + (0.5 / by_cluster.size()).mean()
    assert by_cluster.mean().var(axis=1).mean() == pytest.approx(
        expected, rel=4 * (2 / 3800) ** 0.5
    )


def test_imputations_fill_the_holes_and_change_nothing_else(frame, mixed):
    for new in mixed.impute(3):
        assert new.notna().all(axis=None)
        pd.testing.assert_frame_equal(new[frame.columns].mask(frame.isna()), frame)


def test_imputations_repair_missingness_that_depends_on_another_variable():
    rng = np.random.default_rng(1)
    x = rng.normal(size=1000)
    y = 1 + x + 0.5 * rng.normal(size=1000)
    frame = pd.DataFrame({"x": x, "y": np.where(x > 0.3, np.nan, y)})
    means = [new["y"].mean() for new in lb.sem("y ~ x", frame, seed=1, cores=1).impute(50)]
    assert abs(np.mean(means) - y.mean()) < 4 * np.std(means) < abs(frame["y"].mean() - y.mean())


def test_completions_of_simulated_data_follow_the_models_joint_distribution(frame):
    """Drawing y* given responses that came from the model must give back the model's y*."""
    syntax, ordered = "f =~ y + b + c\nb ~~ c", ["b", "c"]
    responses, (true,) = truth(
        fit_at(lb.Model(syntax, frame, ordered=ordered)), 20_000, np.random.default_rng(1)
    )
    new = pd.DataFrame(responses).assign(y=lambda d: d["y"].mask(d["b"] == 40))
    posterior = fit_at(lb.Model(syntax, new, ordered=ordered))._posterior
    drawn = next(completions(posterior, posterior.values[0], np.random.default_rng(2)))
    actual = np.array([true[name] for name in posterior.spec.graph.observed])
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(actual), atol=0.05)
    np.testing.assert_allclose(drawn.mean(axis=0), actual.mean(axis=1), atol=0.025)


def test_predictions_are_the_conditional_normal():
    frame = holzinger()
    values = {"x1~x2": 2.0, "x1~1": 1.0, "x1~~x1": 1.0, "x3~x1": 1.0, "x3~1": 0.0, "x3~~x3": 1.0}
    fixed = fit_at(lb.Model("x1 ~ x2\nx3 ~ x1", frame), values)
    prior_mean = 1 + 2 * frame["x2"]
    ahead = fixed.predict(frame[["x2"]])
    np.testing.assert_allclose(ahead[["x1", "x3"]].T, [prior_mean, prior_mean])
    np.testing.assert_allclose(ahead[["x1_sd", "x3_sd"]].iloc[0], [1, 2**0.5])
    back = fixed.predict(targets="x1")
    assert list(back) == ["x1", "x1_sd"]
    np.testing.assert_allclose(back["x1"], (prior_mean + frame["x3"]) / 2)
    np.testing.assert_allclose(back["x1_sd"], 0.5**0.5)
    np.testing.assert_allclose(fixed.predict()[["x3", "x3_sd"]].T, [frame["x3"], 0 * frame["x3"]])


def test_predictions_include_the_parameters_uncertainty():
    settings = [{"x1~x2": slope, "x1~1": 0.0, "x1~~x1": 1.0} for slope in (1.0, 3.0)]
    found = fit_at(lb.Model("x1 ~ x2", holzinger()), *settings).predict(pd.DataFrame({"x2": [2]}))
    assert found.iloc[0].tolist() == pytest.approx([4, 5**0.5])


def test_ordinal_predictions_from_covariates_are_probit_probabilities(frame):
    fixed = fit_at(lb.Model("a ~ x\nb ~ x", frame, ordered=["b"]))
    at, found = fixed.draws().iloc[0], fixed.predict(frame[["x"]][:20])
    lowest = norm.cdf(at["b|t1"] - at["b~x"] * frame["x"][:20])
    np.testing.assert_allclose(found["b=10"], lowest)
    np.testing.assert_allclose(found["b"], found[["b=10", "b=20", "b=40"]] @ [10, 20, 40])
    likeliest = found.filter(like="a=").idxmax(axis=1).str.removeprefix("a=")
    assert found["a"].tolist() == likeliest.tolist()


def test_ordinal_predictions_match_the_shares_among_like_rows(frame):
    fixed = fit_at(lb.Model("f =~ a + b + c\na ~~ b", frame, ordered=["b", "c"]))
    rows = pd.DataFrame(truth(fixed, 200_000, np.random.default_rng(1))[0])
    shares = pd.crosstab([rows["a"], rows["c"]], rows["b"], normalize="index")
    found = fixed.predict(shares.index.to_frame(index=False))
    np.testing.assert_allclose(found[["b=10", "b=20", "b=40"]], shares, atol=0.015)


def test_one_new_row_with_its_columns_in_another_order(frame, mixed):
    label = frame.index[frame["y"].isna() & frame["a"].isna()][3]
    alone = mixed.predict(frame.loc[[label], frame.columns[::-1]])
    pd.testing.assert_frame_equal(alone, mixed.predict(frame[:99]).loc[[label]], rtol=1e-9)


def test_two_level_predictions_borrow_from_the_cluster():
    frame = lb.dataset("Demo.twolevel")[:100]
    model = lb.Model("level: 1\ny1 ~~ y1\nlevel: 2\ny1 ~~ y1", frame, cluster="cluster")
    fixed = fit_at(model, {"y1~~y1": 1.0, "y1~~y1.l2": 1.0, "y1~1.l2": 0.0})
    found = fixed.predict(pd.DataFrame({"y1": [2, 4, np.nan, np.nan], "cluster": list("aaab")}))
    np.testing.assert_allclose(found[2:], [[2, (4 / 3) ** 0.5], [0, 2**0.5]], atol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit, _: fit.simulate(0), "n_sets must be"),
        (lambda fit, _: fit.simulate(1, "logit"), "scale must be"),
        (lambda fit, _: fit.impute(101), "only 100 draws"),
        (lambda fit, _: fit.predict(targets="x"), "not one of the model's outcomes"),
        (lambda fit, frame: fit.predict(frame.assign(b=30)), "not one of its categories"),
        (lambda fit, frame: fit.predict(frame.drop(columns="x")), "'x', which is not a column"),
        (lambda fit, frame: fit.predict(frame[["site"]]), "none of the model's variables"),
    ],
)
def test_refusals(frame, mixed, call, message):
    with pytest.raises(lb.LavbridgeError, match=message):
        call(mixed, frame)


def test_imputations_keep_the_type_that_made_an_item_ordinal(hs):
    data = (hs[["x1", "x2", "x3"]] > hs[["x1", "x2", "x3"]].median()).astype(float)
    data.loc[0, "x1"] = np.nan
    data["x1"] = pd.Categorical(data["x1"], ordered=True)
    (filled,) = fit_at(lb.Model("f =~ x1 + x2 + x3", data, ordered=["x2"])).impute(1)
    assert filled["x1"].dtype == data["x1"].dtype
    assert filled["x1"].notna().all()
    assert filled["x2"].dtype == float


def test_a_variable_is_not_overwritten_by_the_sd_of_another():
    frame = pd.DataFrame(np.random.default_rng(1).random((20, 2)), columns=["time", "time_sd"])
    fixed = fit_at(lb.Model("time ~~ time_sd", frame))
    with pytest.raises(lb.ModelError, match="both that variable and the SD of 'time'"):
        fixed.predict(frame)
    assert list(fixed.predict(frame, "time_sd")) == ["time_sd", "time_sd_sd"]
