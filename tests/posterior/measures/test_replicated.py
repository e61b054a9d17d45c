"""The p-value, residuals and omega of models that are not normal, against simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import lavbridge as lb
from lavbridge.posterior.measures import replicated
from tests.support.chosen import fit_at

NAMES = [f"y{j}" for j in range(6)]
SYNTAX = "f =~ " + " + ".join(NAMES)
TRUTH = {f"f=~{y}": 1.7 for y in NAMES} | {f"{y}|t{k}": 2.0 * k - 3 for y in NAMES for k in (1, 2)}
SAMPLING = {"chains": 2, "draws": 50, "seed": 1, "cores": 1}
pytestmark = pytest.mark.filterwarnings("ignore::lavbridge.ConvergenceWarning")


@pytest.fixture(autouse=True)
def _few_draws(monkeypatch):
    monkeypatch.setattr(replicated, "_MOST_DRAWS", 40)


def graded(correlation, n=600):
    """Three items on each of two factors."""
    rng = np.random.default_rng(1)
    factors = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], n)
    y = 1.7 * factors.repeat(3, axis=1) + rng.logistic(size=(n, 6))
    return pd.DataFrame((y[..., None] > [-1, 1]).sum(axis=2), columns=NAMES, dtype=float)


def logit(data):
    return lb.Model(SYNTAX, data, "cfa", ordered=True, std_lv=True, link="logit")


def test_a_second_factor_shows_in_ppp_and_residuals():
    right, wrong = (logit(graded(r)).sample(**SAMPLING) for r in (1.0, 0.7))
    assert right.fit_measures("ppp").item() > 0.1
    assert wrong.fit_measures("ppp").item() < 0.02
    pairs = wrong.residuals().query("op == '~~'")
    same_factor = (pairs["lhs"] < "y3") == (pairs["rhs"] < "y3")
    assert pairs["mean"][same_factor].min() > 0 > pairs["mean"][~same_factor].mean()
    srmr = wrong.fit_indices().loc["srmr", "at_mean"]
    assert srmr == pytest.approx(np.sqrt(np.mean(pairs["mean"] ** 2)))


def test_cells_missing_at_random_are_not_misfit():
    data = graded(1.0)
    data.loc[data["y0"] == 2, ["y1", "y2"]] = np.nan
    assert logit(data).sample(**SAMPLING).fit_measures("ppp").item() > 0.1


def test_two_peaks_show_although_the_covariances_fit():
    rng = np.random.default_rng(1)
    factor = 2.0 * rng.choice([-1, 1], 400) + 0.5 * rng.standard_normal(400)
    data = pd.DataFrame(factor[:, None] + rng.standard_normal((400, 3)), columns=NAMES[:3])
    one, two = (lb.cfa("f =~ y0 + y1 + y2", data, classes=k, **SAMPLING) for k in (1, 2))
    assert one.fit_measures("ppp").item() < 0.02
    assert two.fit_measures("ppp").item() > 0.1


def test_implied_correlations_shares_and_omega_equal_their_integrals():
    data = graded(1.0)
    fit = fit_at(logit(data), TRUTH, repeats=40)
    z, weights = np.polynomial.hermite_e.hermegauss(80)
    above = expit(1.7 * z[:, None] - [-1, 1])
    weights, expected = weights / weights.sum(), above.sum(axis=1)
    common = weights @ expected**2 - 1
    variance = weights @ above @ [1, 3] - 1
    omega = 36 * common / (30 * common + 6 * variance)
    assert fit.reliability()["mean"].item() == pytest.approx(omega, abs=1e-6)
    link = fit.reliability(scale="link")["mean"].item()
    assert link == pytest.approx(6 * 1.7**2 / (6 * 1.7**2 + np.pi**2 / 3))

    table = fit.residuals().set_index(["op", "lhs", "rhs"]).sort_index()
    assert table.loc["~~", "implied"].to_numpy() == pytest.approx(common / variance, abs=0.01)
    assert table.loc[("~~", "y0", "y1"), "observed"] == pytest.approx(data["y0"].corr(data["y1"]))
    below = np.tile(1 - weights @ above, 6)
    assert table.loc["|", "implied"].to_numpy() == pytest.approx(below, abs=0.006)
    # All draws are the same, so any spread is simulation noise: 0.016 before it is taken out.
    assert table["sd"].mean() < 0.005
