"""Results of a fit to imputed data sets, against those of each imputation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families import chained
from lavbridge.posterior.measures import loo, replicated
from lavbridge.posterior.pooling import pool
from tests.support.imputed import assert_pooled

NAMES = [f"y{j}" for j in range(6)]
SYNTAX = "f =~ " + " + ".join(NAMES) + "\nf ~ x"
M, N = 4, 300


def imputations(extra=0.0):
    """Proper imputations of 60% of y0 and y1, each from a posterior draw of their regression."""
    rng = np.random.default_rng(1)
    x = rng.standard_normal(N)
    y = (0.5 * x + rng.standard_normal(N))[:, None] + rng.standard_normal((N, 6))
    y[:, 2:4] += extra * rng.standard_normal((N, 1))
    z, seen, frames = np.column_stack([np.ones(N), x, y[:, 2:]]), np.arange(N) < 0.4 * N, []
    for _ in range(M):
        rows = rng.choice(np.flatnonzero(seen), seen.sum())
        slopes = np.linalg.lstsq(z[rows], y[rows, :2])[0]
        errors = rng.choice(y[rows, :2] - z[rows] @ slopes, N)
        filled = np.where(seen[:, None], y[:, :2], z @ slopes + errors)
        frames.append(pd.DataFrame(np.column_stack([x, filled, y[:, 2:]]), columns=["x", *NAMES]))
    return frames


@pytest.fixture(scope="module")
def fit():
    return lb.cfa(SYNTAX, imputations(), std_lv=True, seed=1, cores=1)


@pytest.mark.parametrize("standardized", [False, True])
def test_tables_pool_and_convergence_is_judged_within(fit, standardized):
    table = fit.parameters(standardized).query("free")
    each = [own.parameters(standardized).query("free") for own in fit.imputations]
    means, sds, rhats = (np.array([own[name] for own in each]) for name in ("mean", "sd", "rhat"))
    assert_pooled(table, each)
    if not standardized:
        assert table["rhat"].to_numpy() == pytest.approx(rhats.max(axis=0))
    assert table["rhat"].max() < 1.01
    assert (table["mcse"] >= 0.9 * means.std(axis=0, ddof=1) / np.sqrt(M)).all()
    assert (means.std(axis=0) > 0.5 * sds.mean(axis=0)).any()
    assert fit.converged


def test_one_bad_imputation_is_named(fit):
    parts = list(fit._posterior.parts)
    sample = parts[2].sample
    bad = sample.diagnostics._replace(rhat=sample.diagnostics.rhat + 0.1)
    parts[2] = Posterior(parts[2].spec, replace(sample, diagnostics=bad))
    pooled = lb.Fit(pool(parts, 1))
    assert not pooled.converged
    assert "In imputation 3: R-hat" in pooled.summary()


def test_a_mirrored_and_longer_run_is_turned_and_counts_the_same(fit):
    first, second = fit._posterior.parts[:2]
    program = second.spec.program
    mirrored = (
        second.sample.parameters.repeat(3, axis=1) * program.flips.signs[0][program.parameters]
    )
    longer = Posterior(second.spec, replace(second.sample, parameters=mirrored, statistics={}))
    assert np.allclose(pool([first, longer], 1).values, pool([first, second], 1).values)


def test_results_on_rows_come_from_each_imputations_own(fit, monkeypatch):
    monkeypatch.setattr(chained, "_ROW_VISITS", 800 * N)
    monkeypatch.setattr(loo, "_BUDGET_CELLS", 0)
    each, frames = fit.imputations, imputations()
    scores = np.array([own.scores() for own in each])
    assert fit.scores()["f"].to_numpy() == pytest.approx(scores[..., 0].mean(axis=0), abs=0.03)
    total = np.mean(scores[..., 1] ** 2, axis=0) + (1 + 1 / M) * scores[..., 0].var(axis=0, ddof=1)
    assert fit.scores()["f_sd"].to_numpy() == pytest.approx(np.sqrt(total), rel=0.03)
    assert np.allclose(fit.predict()["y0"], np.mean([frame["y0"] for frame in frames], axis=0))
    check = fit.ppmc(lambda data: data["y0"].var(), n_sets=2 * M)
    assert check["observed"].item() == pytest.approx(np.mean([own["y0"].var() for own in frames]))
    names = ["logl", "dic", "looic"]
    mean = np.mean([own.fit_measures(names) for own in each], axis=0)
    assert fit.fit_measures(names).to_numpy() == pytest.approx(mean)
    observed = np.mean([own.residuals()["observed"] for own in each], axis=0)
    assert fit.residuals()["observed"].to_numpy() == pytest.approx(observed)


def test_residuals_follow_rubins_rules(fit):
    varies = fit.residuals()["sd"] > 0
    assert_pooled(fit.residuals()[varies], [own.residuals()[varies] for own in fit.imputations])


def test_casewise_likelihoods_are_at_each_imputations_own_draws(fit):
    each = np.vstack([own.log_likelihood() for own in fit.imputations])
    np.testing.assert_array_equal(fit.log_likelihood(), each)


def test_ppp_does_not_take_the_imputations_noise_for_misfit(fit, monkeypatch):
    monkeypatch.setattr(replicated, "_MOST_DRAWS", 80)
    assert np.mean([own.fit_measures("ppp").item() for own in fit.imputations]) < 0.05
    assert fit.fit_measures("ppp").item() > 0.1
    wrong = lb.cfa(SYNTAX, imputations(1.5), seed=1, cores=1)
    assert wrong.fit_measures("ppp").item() < 0.05


def test_what_cannot_be_pooled_is_refused_by_name(fit):
    for method in (fit.margloglik, fit.fit_indices, fit.to_r, lambda: fit.to_arviz(observed=True)):
        with pytest.raises(lb.ModelError, match="not available for imputed data sets"):
            method()
    with pytest.raises(lb.DataError, match="same imputed data sets"):
        lb.compare({"all": fit, "first": fit.imputations[0]})
