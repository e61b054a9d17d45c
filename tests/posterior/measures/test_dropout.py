"""Dropout that depends on earlier answers is no misfit, and hides none."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.posterior.measures.polychoric import polychoric
from tests.support.chosen import fit_at
from tests.support.measures import short_fit

NAMES = [f"y{j}" for j in range(6)]
SYNTAX = "f =~ " + " + ".join(NAMES)
ORDINAL = {"ordinal": NAMES, "mixed": NAMES[::2], "continuous": []}


def answers(kind, extra=0.0, n=3000):
    """The last three are missing for a third, mostly those with high early answers."""
    rng, correlations = np.random.default_rng(1), 0.64 + 0.36 * np.eye(6)
    correlations[3, 4] = correlations[4, 3] = 0.64 + extra
    data = pd.DataFrame(rng.multivariate_normal(np.zeros(6), correlations, n), columns=NAMES)
    for name in ORDINAL[kind]:
        data[name] = np.digitize(data[name], [-0.8, 0, 0.8]).astype(float)
    early = data[NAMES[:3]].sum(axis=1)
    data.loc[rng.logistic(size=n) < 2 * (early - early.mean()) / early.std() - 1, NAMES[3:]] = (
        np.nan
    )
    return data


@cache
def fitted(kind, extra=0.0):
    return short_fit(lb.Model(SYNTAX, answers(kind, extra), ordered=ORDINAL[kind], std_lv=True))


@pytest.mark.parametrize("kind", ORDINAL)
def test_a_true_model_fits(kind):
    fit = fitted(kind)
    indices = fit.fit_indices()["at_mean"]
    assert indices["rmsea"] < 0.05 and indices["cfi"] > 0.995 and indices["srmr"] < 0.015
    assert fit.residuals()["mean"].abs().max() < 0.04
    assert fit.fit_measures("ppp").item() > 0.05


@pytest.mark.parametrize("check", ["correlations", "item_means", "item_total", pd.DataFrame.std])
@pytest.mark.parametrize("kind", ORDINAL)
def test_a_true_model_passes_the_checks(kind, check):
    assert fitted(kind).ppmc(check, 100)["ppp"].between(0.025, 0.975).all()


def test_category_shares_are_those_of_everyone():
    found = fitted("ordinal").ppmc("category_shares", 100)
    assert found["ppp"].between(0.025, 0.975).all()
    assert found.loc["y5=3", "observed"] == pytest.approx(0.212, abs=0.025)


@pytest.mark.parametrize("kind", ORDINAL)
def test_real_misfit_is_seen_at_its_full_size(kind):
    fit = fitted(kind, 0.15)
    pair = fit.residuals().query("lhs == 'y3' and rhs == 'y4'").iloc[0]
    assert pair["observed"] == pytest.approx(0.79, abs=0.025)
    # That of the population's correlations, within two standard errors.
    assert fit.fit_indices().loc["rmsea", "at_mean"] == pytest.approx(0.116, abs=0.025)
    assert fit.fit_measures("ppp").item() < 0.01
    assert fit.ppmc("correlations", 100).loc["y3~~y4", "ppp"] < 0.025


def test_unrestricted_moments_owe_nothing_to_the_fitted_values():
    fit = fit_at(lb.Model(SYNTAX, answers("ordinal"), ordered=True, std_lv=True), {"f=~y5": 0.0})
    found = polychoric(fit._posterior)
    assert found.cov[0, 5, :5] == pytest.approx(0.64, abs=0.05)
    assert found.bounds[0, 5, 1:4] == pytest.approx([-0.8, 0, 0.8], abs=0.08)


@pytest.mark.parametrize("link", ["probit", "logit"])
def test_replicates_share_a_covariate_that_is_missing_for_high_outcomes(link):
    data = answers("mixed", n=1000)[["y0", "y2", "y3"]]
    fit = short_fit(
        lb.Model("f =~ a*y0 + a*y2\n f ~ y3", data, ordered=["y0", "y2"], std_lv=True, link=link)
    )
    assert fit.ppmc("item_means", 100)["ppp"].between(0.2, 0.8).all()
    assert fit.residuals()["mean"].abs().max() < 0.06


def test_what_only_filled_holes_speak_of_has_no_residual():
    data = answers("ordinal", n=300).assign(g=np.arange(300) % 2)
    data.loc[data["y3"].notna(), "y0"] = np.nan
    data.loc[(data["g"] == 1) & (data["y5"] == 3), "y5"] = 2
    found = fit_at(lb.Model(SYNTAX, data, ordered=True, group="g")).residuals()
    assert np.isfinite(found["mean"]).all()
    assert set(found.query("lhs == 'y0' and op == '~~'")["rhs"]) == {"y1", "y2"}
    assert found.query("lhs == 'y5' and op == '|'")["group"].tolist() == [1, 1, 1, 2, 2]


def test_a_prior_does_not_fill_the_holes():
    data = answers("continuous", n=100)
    found = lb.Model(SYNTAX, data).sample_prior(draws=10, seed=1).ppmc("item_means", 5)
    assert found["observed"].to_numpy() == pytest.approx(data.mean())


def test_groups_with_different_items_have_residuals_and_no_indices():
    data = answers("ordinal", n=200).assign(
        g=np.arange(200) % 2, y3=lambda d: d["y0"][::-1].to_numpy()
    )
    data.loc[0, "y1"] = np.nan
    syntax = "group: 0\n f =~ y0 + y1 + y2 + y3\n group: 1\n f =~ y0 + y1 + y2"
    fit = fit_at(lb.Model(syntax, data, group="g", ordered=NAMES[:3]))
    assert np.isfinite(fit.residuals()["mean"]).all()
    with pytest.raises(lb.ModelError, match="the same variables in every group"):
        fit.fit_indices()


def test_a_plot_pairs_each_replicate_with_its_completed_data():
    points = fitted("continuous").plot_ppmc("item_means", 20).axes[5].collections[0].get_offsets()
    assert len(np.unique(points[:, 0])) == 20
