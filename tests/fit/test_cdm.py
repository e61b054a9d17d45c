"""Whole fits of cognitive diagnosis models."""

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from tests.support.agreement import assert_same_posterior
from tests.support.diagnosis import (
    Q,
    classify,
    profiles_of,
    responses,
    right_chances,
    shares,
)
from tests.support.r import r

PAIRS = [("a", "b")]
DATA = responses(Q, 200, missing=0.1).set_axis([f"p{i}" for i in range(200)])
SHORT = pytest.mark.filterwarnings("ignore::lavbridge.ConvergenceWarning")


@pytest.fixture(scope="module")
def fit():
    return lb.cdm(DATA, Q, "lcdm", PAIRS, seed=1, cores=1)


@pytest.fixture(scope="module")
def exact(fit):
    """Over 100 draws: each person's mean chance of each profile, and of a right answer to each item."""
    draws, profiles = fit.draws(), profiles_of(Q, PAIRS)
    some = [values for _, values in draws.iloc[:: len(draws) // 100].iterrows()]
    chances = np.array([classify(values, DATA, Q, "lcdm", PAIRS)[1] for values in some])
    right = np.array([right_chances(values, profiles, Q, "lcdm") for values in some])
    return chances.mean(axis=0) @ profiles.to_numpy(), (chances @ right).mean(axis=0)


def test_ecpe_is_near_the_package_cdms_estimates():
    data, q = lb.dataset("data.ecpe", "CDM"), lb.dataset("data.ecpe", "CDM", part="q.matrix")
    fit = lb.cdm(data, q, seed=1, cores=1)
    theirs = r(
        """
        fit <- CDM::din(y[-1], q, conv.crit = 1e-5, dev.crit = 1e-8, progress = FALSE)
        c(rbind(fit$guess$est, fit$slip$est))
        """,
        y=data,
        q=q,
    )
    ours = fit.parameters().query("op == '|'")
    assert fit.converged
    assert fit.backend == "nuts"
    assert (abs(ours["mean"] - theirs) < 0.5 * ours["sd"]).all()


def test_both_routes_give_one_posterior(fit):
    drawn = lb.cdm(DATA, Q, "lcdm", PAIRS, backend="gibbs", chains=2, seed=2, cores=1)
    assert (fit.backend, drawn.backend) == ("nuts", "gibbs")
    assert_same_posterior(fit, drawn)


@SHORT
def test_many_attributes_are_drawn_and_recovered():
    first = np.eye(10, dtype=int)
    q = pd.DataFrame(np.vstack([first, first, first + np.roll(first, 1, axis=1)]))
    fit = lb.cdm(responses(q, 800), q, chains=1, draws=100, seed=1)
    table = fit.parameters().query("op in ('|', ':=')")
    z = (table["mean"] - np.where(table.op == "|", 0.15, 0.5)) / table["sd"]
    assert fit.backend == "gibbs"
    assert abs(z).max() < 4
    assert 0.7 < z.std() < 1.3


def test_scores_are_chances_of_mastery(fit, exact):
    scores = fit.scores()
    assert list(scores) == ["a", "a_sd", "b", "b_sd", "c", "c_sd"]
    assert scores.index.equals(DATA.index)
    assert abs(scores[[*"abc"]] - exact[0]).mean(axis=None) < 0.01
    assert (scores.a >= scores.b - 1e-12).all()
    assert scores.a_sd.to_numpy() == pytest.approx(np.sqrt(scores.a * (1 - scores.a)))
    assert fit.scores(DATA[::-7]).to_numpy() == pytest.approx(scores[::-7].to_numpy())


def test_drawn_scores_are_profiles(fit, exact):
    draws = fit.score_draws(n_draws=400)
    assert (draws["a"] >= draws["b"]).all(axis=None)
    means = np.column_stack([draws[name].mean(axis=1) for name in "abc"])
    assert abs(means - exact[0]).mean() < 0.02


def test_holes_are_predicted_and_imputed(fit, exact):
    holes = DATA.isna().to_numpy()
    assert abs(fit.predict(DATA)[list(DATA)].to_numpy() - exact[1])[holes].mean() < 0.01
    filled = np.mean([frame.to_numpy() for frame in fit.impute(200)], axis=0)
    assert abs(filled - exact[1])[holes].mean() < 0.04
    assert np.array_equal(filled[~holes], DATA.to_numpy()[~holes])


def test_simulated_data_have_the_models_joint_chances(fit):
    sets, profiles = np.array(fit.simulate(200), dtype=float), profiles_of(Q, PAIRS)
    draws, expected = fit.draws(), []
    for _, values in draws.iloc[:: len(draws) // 50].iterrows():
        right = right_chances(values, profiles, Q, "lcdm")
        expected.append(right.T * shares(values, profiles) @ right)
    found, pairs = np.nanmean(sets[..., None] * sets[..., None, :], (0, 1)), np.triu_indices(10, 1)
    assert found[pairs] == pytest.approx(np.mean(expected, axis=0)[pairs], abs=0.02)
    assert (np.isnan(sets) == DATA.isna().to_numpy()).all()
    assert np.nanmean(sets != DATA.to_numpy()) > 0.4


def test_the_summary(fit):
    text = " ".join(fit.summary().split())
    for part in ("Rule LCDM", "Profiles 6 (saturated)", "Main Effects:", "a~~c", "prevalence.b"):
        assert part in text


def test_measures(fit):
    casewise, measures = fit.log_likelihood(), fit.fit_measures(["p_loo", "npar"])
    expected = classify(fit.draws().iloc[0], DATA, Q, "lcdm", PAIRS)[0]
    assert casewise.iloc[0].to_numpy() == pytest.approx(expected)
    assert 0.4 * measures["npar"] < measures["p_loo"] < measures["npar"]


@SHORT
def test_ppp_tells_the_right_rule_from_the_wrong_one():
    data, settings = responses(Q, 600), {"chains": 1, "draws": 200, "seed": 1}
    right, wrong = (lb.cdm(data, Q, rule, **settings) for rule in ("dina", "dino"))
    assert wrong.fit_measures("ppp").item() < 0.01 < right.fit_measures("ppp").item() < 0.99


def test_a_saved_fit_is_whole(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = lb.load(tmp_path / "fit.nc")
    assert loaded.parameters().equals(fit.parameters())
    assert loaded.scores(DATA[:3]).equals(fit.scores(DATA[:3]))


@SHORT
def test_an_incomplete_q_matrix_is_reported():
    q = Q.loc[["y1", "y4", "y9", "y7", "y10"], ["a", "b"]]
    with pytest.warns(lb.IdentificationWarning, match="a~1, b~1, a~~b"):
        lb.cdm(DATA[q.index], q, chains=1, draws=10, warmup=10, seed=1)


@SHORT
def test_imputations_are_pooled(fit):
    pooled = lb.cdm(fit.impute(2), Q, chains=1, draws=10, warmup=10, seed=1)
    assert len(pooled.imputations) == 2
