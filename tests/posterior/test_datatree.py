"""ArviZ's own functions work on `to_arviz()`."""

import arviz_stats
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import lavbridge as lb
from tests.support.clusters import ONE_FACTOR, clustered
from tests.support.measures import short_fit


def test_every_group_on_the_users_rows(hs, tmp_path):
    data = hs[::4].assign(x3=lambda d: np.where(d["x3"] > 2, 20, 10))
    data.loc[8, "x2"] = np.nan
    fit = short_fit(lb.Model("f =~ x1 + x2 + x3\n f ~ x4", data, ordered=["x3"]), 200)
    tree = fit.to_arviz(log_likelihood=True, prior=True, predictive=True, draws=200)
    assert set(tree.children) >= {
        "posterior",
        "prior",
        "prior_predictive",
        "log_prior",
        "constant_data",
    }
    assert list(tree.observed_data["row"]) == list(data.index)
    np.testing.assert_array_equal(tree.observed_data["x3"], data["x3"] == 20)
    np.testing.assert_array_equal(tree.posterior["f~x4"][1], fit.draws().loc[1, "f~x4"][::2])
    np.testing.assert_allclose(
        tree.log_likelihood["y"][1], fit.log_likelihood().loc[1][::2], atol=1e-4
    )
    replicated = tree.posterior_predictive
    assert set(replicated.data_vars) == {"x1", "x2", "x3"}
    assert set(np.unique(replicated["x3"])) == {0, 1}
    assert tree.imputed_cells["x2"].to_pandas().idxmax() == 8
    assert float(replicated["x1"].mean()) == pytest.approx(data["x1"].mean(), abs=0.1)
    assert arviz_stats.summary(tree).shape[0] == fit.draws().shape[1]
    tree.to_netcdf(tmp_path / "tree.nc", engine="h5netcdf")
    with xr.open_datatree(tmp_path / "tree.nc", engine="h5netcdf") as saved:
        assert set(saved.children) == set(tree.children)


def test_clusters_are_the_cases_and_the_default_holds_no_data():
    data = clustered([5] * 20)
    fit = short_fit(lb.Model(ONE_FACTOR, data, cluster="school"), 20)
    assert set(fit.to_arviz().children) <= {"posterior", "sample_stats"}
    clusters = fit.to_arviz(log_likelihood=True).log_likelihood["cluster"]
    assert list(clusters.to_numpy()) == list(data["school"].unique())


def test_a_definition_named_like_a_dimension_is_kept(hs):
    fit = short_fit(lb.Model("x1 ~ a*x2\n draw := 2*a", hs), 20)
    np.testing.assert_array_equal(fit.to_arviz().posterior["draw_"][0], fit.draws().loc[0, "draw"])


def test_a_true_model_predicts_the_data_under_dropout():
    rng = np.random.default_rng(1)
    full = pd.DataFrame(
        rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 600), None, ["a", "b"]
    )
    data = full.assign(b=full["b"].mask(full["a"] > 0.3))
    fit = short_fit(lb.Model("a ~~ b", data), 200)
    tree = fit.to_arviz(predictive=True)
    observed, means = tree.observed_data["b"], tree.posterior_predictive["b"].mean("row")
    assert 0.025 < (means > observed.mean()).mean() < 0.975
    assert (means > data["b"].mean()).all()
    np.testing.assert_array_equal(observed.where(~tree.imputed_cells["b"]), data["b"])
    np.testing.assert_array_equal(fit.to_arviz(observed=True).observed_data["b"], data["b"])


def test_a_variable_that_a_group_lacks_is_blank_on_both_sides(hs):
    syntax = "group: Pasteur\n f =~ x1 + x2 + x3 + x4\n group: Grant-White\n f =~ x1 + x2 + x3"
    fit = short_fit(lb.Model(syntax, hs, group="school"), 20)
    tree, lacks = fit.to_arviz(predictive=True), hs["school"] != "Pasteur"
    np.testing.assert_array_equal(tree.observed_data["x4"].isnull(), lacks)
    np.testing.assert_array_equal(tree.posterior_predictive["x4"][0, 0].isnull(), lacks)
