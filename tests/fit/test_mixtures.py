"""Mixtures from end to end: against simulated truth, exact integration and each other."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

import lavbridge as lb
from tests.support import mixtures
from tests.support.agreement import assert_same_posterior

WAVES = ["y1", "y2", "y3", "y4"]
GROWTH = mixtures.with_holes(mixtures.growth(300, 1, slope=1.0), WAVES, 0.15)
GROWTH.index = GROWTH.index[::-1] * 2
RUN = {"seed": 1, "cores": 1}


def assert_recovers(fit, truth):
    draws = fit.draws()[list(truth)]
    assert fit.converged
    assert ((draws.mean() - pd.Series(truth)).abs() / draws.std()).max() < 3.5


@pytest.fixture(scope="module")
def model():
    return lb.Model(mixtures.GROWTH, GROWTH, "growth", classes=2, class_covariates="x")


@pytest.fixture(scope="module")
def fit(model):
    return model.sample(**RUN)


def test_a_growth_mixture_recovers_its_truth(fit):
    assert_recovers(fit, mixtures.GROWTH_TRUTH | {"class~x.g2": 1.0})


def test_gibbs_agrees(model, fit):
    assert_same_posterior(fit, model.sample(backend="gibbs", **RUN))


def test_classes_shares_and_entropy(fit):
    chances = fit.classes()
    assert chances.index.equals(GROWTH.index)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert ((chances.class2 > 0.5) == GROWTH.truth).mean() > 0.9
    pd.testing.assert_frame_equal(fit.classes(GROWTH.iloc[5:8]), chances.iloc[5:8])
    lines = dict(line.strip().split("  ", 1) for line in str(fit.summary()).splitlines()[2:10])
    shares = [float(share) for share in lines["Class shares"].split(",")]
    np.testing.assert_allclose(shares, chances.mean(), atol=0.005)
    entropy = 1 - stats.entropy(chances, base=2, axis=1).mean()
    assert float(lines["Entropy"]) == pytest.approx(entropy, abs=0.001)


def test_scores_and_their_draws_agree(fit):
    scores, draws = fit.scores(GROWTH.iloc[:20]), fit.score_draws(GROWTH.iloc[:20])
    slopes = draws["s"]
    error = scores.s_sd / np.sqrt(slopes.shape[1])
    assert ((slopes.mean(axis=1) - scores.s).abs() < 4.5 * error).all()
    np.testing.assert_allclose(slopes.std(axis=1), scores.s_sd, rtol=0.08)


def test_simulated_rows_follow_their_covariates(fit):
    simulated = pd.concat(fit.simulate(50))
    slopes = [np.polyfit(d.x, d.y1, 1) for d in (simulated, GROWTH)]
    np.testing.assert_allclose(*slopes, atol=0.15)


def test_a_class_too_many_is_reported_and_saved(tmp_path):
    with pytest.warns(lb.LavbridgeWarning) as caught:
        fit = lb.growth(mixtures.GROWTH, GROWTH, classes=3, chains=1, **RUN)
    assert any("too many classes" in str(warning.message) for warning in caught)
    fit.save(tmp_path / "fit.nc")
    assert "too many classes" in str(lb.load(tmp_path / "fit.nc").summary())


def test_latent_classes_of_items():
    data = mixtures.with_holes(mixtures.items(500, 1), ["u1", "u2", "u3"], 0.1)
    truth = {
        f"u{j + 1}|t1{suffix}": -special.ndtri(chance)
        for suffix, chances in zip(["", ".g2"], mixtures.ITEM_CHANCES, strict=True)
        for j, chance in enumerate(chances)
    }
    fit = lb.sem(mixtures.ITEMS, data, classes=2, **RUN)
    assert_recovers(fit, truth | {"class~1.g2": np.log(0.4 / 0.6)})
    with pytest.raises(lb.ModelError, match=r'"gibbs" cannot fit.*"nuts"'):
        lb.sem(mixtures.ITEMS, data, classes=2, backend="gibbs")


def test_two_items_do_not_identify_two_classes():
    with pytest.warns(lb.LavbridgeWarning) as caught:
        lb.sem("u1 | t1; u2 | t1", mixtures.items(300, 1), classes=2, draws=20, warmup=20, **RUN)
    assert lb.IdentificationWarning in [warning.category for warning in caught]


def test_a_factor_mixture_of_ordinal_items():
    data = mixtures.factor(400, 1, 6)
    syntax = "f =~ u1 + u2 + u3 + u4 + u5 + u6"
    fit = lb.cfa(syntax, data, ordered=True, std_lv=True, classes=2, **RUN)
    assert_recovers(fit, {"f~1.g2": 3 / 0.8, "f=~u1": 0.8 / 0.6, "class~1.g2": np.log(3 / 7)})


def test_regressions_that_cross():
    rng = np.random.default_rng(1)
    x, second = rng.standard_normal(300), rng.random(300) < 0.35
    data = pd.DataFrame({"x": x, "y": rng.normal(np.where(second, -x, x), 0.5)})
    assert_recovers(lb.sem("y ~ x", data, classes=2, **RUN), {"y~x": 1, "y~x.g2": -1, "y~~y": 0.25})


def test_a_constraint_names_the_classes():
    fit = lb.sem("y4 ~ c(high, low)*1; high > low; y1 ~ 1", GROWTH, classes=2, **RUN)
    assert_recovers(fit, {"y4~1": 6.6, "y4~1.g2": 1.6})


@pytest.mark.filterwarnings("ignore::lavbridge.errors.LavbridgeWarning")
@pytest.mark.parametrize("backend", ["nuts", "gibbs"])
def test_eight_rows_against_a_grid(backend):
    """With so few rows, the classes swap and empty all the time."""
    rows, axis = np.array([-1.9, -1.2, -0.8, -0.3, 0.4, 1.5, 2.1, 2.6]), np.linspace(-10, 10, 81)
    first, second, odds = np.meshgrid(axis, axis, axis, indexing="ij", sparse=True)
    mass = stats.norm.pdf(first, 0, 2) * stats.norm.pdf(second, 0, 2) * stats.norm.pdf(odds, 0, 2.5)
    share = special.expit(odds)
    for y in rows:
        mass *= (1 - share) * stats.norm.pdf(y, first) + share * stats.norm.pdf(y, second)
    exact = (mass * share * (1 - share) * (first - second) ** 2).sum() / mass.sum()

    frame, priors = pd.DataFrame({"y": rows}), {"nu": "normal(0,2)"}
    model = lb.Model("y ~~ c(1, 1)*y", frame, classes=2, priors=priors)
    fit = model.sample(backend=backend, draws=2000, **RUN)
    draws = fit.draws()
    share, gap = special.expit(draws["class~1.g2"]), draws["y~1"] - draws["y~1.g2"]
    between = (share * (1 - share) * gap**2).to_numpy().reshape(4, -1)
    assert abs(between.mean() - exact) < 4.5 * array_stats.mcse(between)
    assert (np.sign(gap) == np.sign(gap.mean())).mean() > 0.9
    assert fit.fit_measures()["margloglik"] == pytest.approx(np.log(mass.sum() * 0.25**3), abs=0.1)
