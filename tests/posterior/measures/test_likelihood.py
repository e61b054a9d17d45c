"""Casewise likelihoods: covariates' density, data in parts, and the simulator."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lavbridge as lb
from lavbridge.density.likelihood import marginal_likelihood
from lavbridge.density.target import casewise_log_likelihoods, new_target
from lavbridge.density.values import as_rows, implied_moments
from lavbridge.posterior.cases import distinct_cases
from lavbridge.posterior.measures import likelihood
from lavbridge.posterior.measures.simulator import new_simulator
from tests.support.clusters import EVERY_ROLE, clustered, with_holes
from tests.support.items import responses
from tests.support.measures import short_fit


def test_a_covariate_with_holes_is_conditioned_on(regression_data):
    data = regression_data.copy()
    data.loc["p3", "x2"] = np.nan
    fit = short_fit(lb.Model("y ~ x1 + x2", data))
    draws, found = fit.draws(), fit.log_likelihood()
    row = data.loc["p7"]
    mean = draws["y~1"] + draws["y~x1"] * row["x1"] + draws["y~x2"] * row["x2"]
    np.testing.assert_allclose(found["p7"], stats.norm.logpdf(row["y"], mean, draws["y~~y"] ** 0.5))
    measures = fit.fit_measures(["npar", "logl", "p_dic"])
    assert measures["npar"] == 4
    assert measures["logl"] - measures["p_dic"] / 2 == pytest.approx(found.sum(axis=1).mean())


@pytest.mark.parametrize("holed", [["x"], ["w"], ["x", "w"]])
def test_covariates_with_holes_at_either_level(holed):
    data = clustered([4, 6] * 12)
    whole = data["school"] == "school 5"
    for name in holed:
        data.loc[data["school"] == "school 0", name] = np.nan
    fit = short_fit(lb.Model("level: 1\n y1 ~ x\nlevel: 2\n y1 ~ w", data, cluster="school"), 20)
    d, rows = fit.draws().iloc[7], data[whole]
    mean = d["y1~1.l2"] + d["y1~x"] * rows["x"] + d["y1~w.l2"] * rows["w"]
    cov = d["y1~~y1"] * np.eye(len(rows)) + d["y1~~y1.l2"]
    expected = stats.multivariate_normal.logpdf(rows["y1"], mean, cov)
    assert fit.log_likelihood()["school 5"].iloc[7] == pytest.approx(expected)


@pytest.fixture(scope="module")
def two_level_fit():
    return short_fit(
        lb.Model(EVERY_ROLE, with_holes(clustered([3, 5, 8] * 12)), cluster="school"), 20
    )


def test_data_in_parts_give_the_same_values(hs, two_level_fit, pisa_fit, monkeypatch):
    hs = hs.sample(frac=1, random_state=1)
    hs.loc[hs.index[::9], ["x2", "x4"]] = np.nan
    groups = short_fit(lb.Model("f =~ x1 + x2 + x3\n f ~ x4", hs, group="school"), 20)
    for fit, step, cells in [(groups, 1, 2000), (two_level_fit, 1, 400), (pisa_fit, 100, 2000)]:
        whole = likelihood.casewise_draws(fit._posterior, step)
        with monkeypatch.context() as patch:
            patch.setattr(likelihood, "_PART_CELLS", cells)
            assert len(list(likelihood.casewise_parts(fit._posterior, step))) > 1
            np.testing.assert_allclose(
                likelihood.casewise_draws(fit._posterior, step), whole, atol=1e-4
            )


def simulated(fit, at):
    spec, values = fit._posterior.spec, as_rows(fit._posterior.values)
    simulator = new_simulator(spec, values, np.random.default_rng(1))
    return simulator.casewise(values[at])[:, distinct_cases(spec)[1]], simulator.error, values[at]


def compiled(fit, values, n):
    spec = fit._posterior.spec
    return casewise_log_likelihoods(
        new_target(spec, marginal_likelihood(spec, values, casewise=True)), values, n
    )


def test_the_simulator_is_exact_without_ordinal_items(two_level_fit):
    found, _, values = simulated(two_level_fit, [0, 25])
    np.testing.assert_allclose(found, compiled(two_level_fit, values, 36), atol=1e-3)


def test_the_simulator_against_quadrature():
    rng = np.random.default_rng(1)
    x = rng.standard_normal(200)
    scores = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 200) + 0.5 * x[:, None]
    cuts = [[0.0], [-1, 0, 1], [-0.5, 0.5], [0.5], [-1.5, -1, 0, 0.2, 1], [-0.3]]
    data = responses(rng, scores, np.kron(np.eye(2), [[1.0], [1.3], [0.8]]), cuts).astype(float)
    ordered = list(data)
    data = data.assign(c=scores[:, 0] + rng.standard_normal(200)).mask(rng.random((200, 7)) < 0.1)
    syntax = "f =~ y1 + y2 + y3 + c\n g =~ y4 + y5 + y6\n f + g ~ x"
    model = lb.Model(
        syntax, data.assign(x=x), ordered=ordered, std_lv=True, priors={"lambda": "normal(1,.5)"}
    )
    fit = short_fit(model, 30)
    found, error, values = simulated(fit, slice(None, None, 3))
    gaps = found - compiled(fit, values, 200)
    assert abs(gaps.sum(axis=1).mean()) < 4.5 * error < 0.5
    assert gaps.sum(axis=1).std() < 0.15
    assert abs(gaps).max() < 0.06


def test_residual_correlations_against_scipy():
    rng = np.random.default_rng(2)
    data = responses(
        rng, rng.standard_normal((150, 1)), np.ones((3, 1)), [[0.0], [-0.5, 0.6], [0.3]]
    )
    fit = short_fit(lb.Model("y1 ~~ y2 + y3\n y2 ~~ y3", data, ordered=list(data)), 30)
    found, draw = fit.log_likelihood().iloc[11], fit.draws().iloc[11]
    cov = implied_moments(fit._posterior.spec.graph, as_rows(fit._posterior.values)[11])[1][0]
    order = list(fit._posterior.spec.graph.observed)
    cuts = [np.r_[-np.inf, draw.filter(like=f"{name}|"), np.inf] for name in order]
    for label, codes in data[order].drop_duplicates().iterrows():
        lower, upper = ([c[k + side] for c, k in zip(cuts, codes, strict=True)] for side in (0, 1))
        exact = stats.multivariate_normal(cov=cov, seed=1).cdf(upper, lower_limit=lower)
        assert found[label] == pytest.approx(np.log(exact), abs=0.02)


def test_ordinal_items_in_clusters_against_an_integral_over_the_effect():
    rng = np.random.default_rng(3)
    school = np.repeat(np.arange(30), rng.integers(1, 15, 30))
    x = rng.standard_normal(len(school))
    latent = 0.5 * x + 0.8 * rng.standard_normal(30)[school] + rng.standard_normal(len(school))
    y = np.searchsorted([-0.5, 0.8], latent)
    data = pd.DataFrame({"y": y, "x": x, "school": school})
    priors = {"beta": "normal(.5,.1)", "tau": "normal(0,.2)"} | dict.fromkeys(
        ["psi", "theta"], "gamma(40,50)[sd]"
    )
    model = lb.Model(
        "level: 1\n y ~ x\nlevel: 2\n y ~~ y", data, cluster="school", ordered=["y"], priors=priors
    )
    fit = model.sample_prior(chains=1, draws=16, seed=1)
    (found, error, _), grid, exact = simulated(fit, slice(None)), np.linspace(-7, 7, 281), []
    for _, d in fit.draws().iterrows():
        cuts = np.r_[-np.inf, d.filter(like="y|"), np.inf]
        mean = d["y~x"] * x[:, None] + np.sqrt(d["y~~y.l2"]) * grid
        mass = special.ndtr(cuts[y + 1, None] - mean) - special.ndtr(cuts[y, None] - mean)
        by_school = pd.DataFrame(np.log(np.maximum(mass, 1e-300))).groupby(school).sum().to_numpy()
        exact.append(special.logsumexp(by_school + special.log_softmax(-(grid**2) / 2), axis=1))
    assert abs(np.sum(found - exact, axis=1).mean()) < 4.5 * error < 0.5
    assert np.abs(found - exact).max() < 0.05


def test_a_covariate_with_a_part_at_each_level_is_conditioned_on():
    data = clustered([4, 6] * 12)
    fit = short_fit(lb.Model("level: 1\n y1 ~ x\nlevel: 2\n y1 ~ x", data, cluster="school"), 60)
    d, rows = fit.draws().iloc[7], data[data["school"] == "school 5"]
    paths = [np.array([[1, 0], [d[f"y1~x{level}"], 1]]) for level in ("", ".l2")]
    within, between = (
        total * [d[f"x~~x{level}"], d[f"y1~~y1{level}"]] @ total.T
        for total, level in zip(paths, ("", ".l2"), strict=True)
    )
    cov = np.kron(within, np.eye(6)) + np.kron(between, np.ones((6, 6)))
    residual = (rows[["x", "y1"]] - paths[1] @ [d["x~1.l2"], d["y1~1.l2"]]).to_numpy().ravel("F")
    joint, own = (stats.multivariate_normal.logpdf(residual[:n], cov=cov[:n, :n]) for n in (12, 6))
    assert fit.log_likelihood()["school 5"].iloc[7] == pytest.approx(joint - own)
    assert np.isfinite(fit.fit_measures(["margloglik", "ppp"])).all()
