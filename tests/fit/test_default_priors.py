"""The posterior under the default priors: the same however a model is written, and near the truth."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats

import lavbridge as lb
from lavbridge.density.likelihood import marginal_likelihood
from lavbridge.density.mode import climb
from lavbridge.density.target import new_target
from lavbridge.density.values import constrain, implied_moments
from tests.support.r import r
from tests.support.writings import WRITINGS, growth


def implied(fit):
    """Each group's implied correlations and standardized means or thresholds, as (quantity, chain, draw)."""
    spec, values = fit._posterior.spec, fit._posterior.values
    graph, data, p = spec.graph, spec.data, len(spec.graph.observed)
    mean, cov = implied_moments(graph, values)
    unit = data.description.pooled_sd[data.columns(graph.observed)]
    sd = np.sqrt(np.diagonal(cov, axis1=3, axis2=4)[..., :p])
    found = []
    for block in np.argsort(
        np.repeat(data.group_labels if data.n_groups > 1 else [0], graph.n_levels), stable=True
    ):
        i, j = np.tril_indices(p, -1)
        found.append(cov[:, :, block, i, j] / (sd[:, :, block, i] * sd[:, :, block, j]))
        row, _, item, _ = graph.thresholds[graph.thresholds[:, 1] == block].T
        found.append((values[..., row] - mean[:, :, block, item, 0]) / sd[:, :, block, item])
        if not data.categories:
            found += [sd[:, :, block] / unit, mean[:, :, block, :p, 0] / unit]
    quantities = np.moveaxis(np.concatenate(found, axis=2), 2, 0)
    return quantities[quantities.std(axis=(1, 2)) > 1e-9]


@pytest.mark.parametrize("name", WRITINGS)
def test_equivalent_models_have_one_posterior(name):
    models = WRITINGS[name]()
    draws = None if models[0].spec.data.categories else 3000
    fits = [model.sample(seed=k, cores=1, draws=draws) for k, model in enumerate(models)]
    first, evidence = implied(fits[0]), fits[0].margloglik()
    for fit in fits[1:]:
        other = implied(fit)
        for method, statistic in ("mean", np.mean), ("sd", np.std):
            error = np.hypot(*(array_stats.mcse(x, method=method) for x in (first, other)))
            assert (
                abs(statistic(first, axis=(1, 2)) - statistic(other, axis=(1, 2))) < 4.5 * error
            ).all()
        own = fit.margloglik()
        # A change of unit has its Jacobian in the density of the data.
        data = [x._posterior.spec for x in (fits[0], fit)]
        units = [
            np.log(s.data.description.pooled_sd[s.data.columns(s.graph.observed)]).sum()
            for s in data
        ]
        gap = (
            own.estimate
            - evidence.estimate
            + data[0].data.description.n.sum() * (units[1] - units[0])
        )
        assert abs(gap) < 4.5 * np.hypot(own.error, evidence.error)


@pytest.mark.parametrize(
    "options", [{}, {"group": "half", "group_equal": ["lv.variances", "lv.covariances"]}]
)
def test_a_saved_growth_fit_keeps_its_marginal_likelihood(tmp_path, options):
    data = lb.dataset("Demo.growth").assign(half=np.arange(400) % 2)
    fit = lb.growth(growth(70, 1), data, **options, seed=1, cores=1)
    fit.save(tmp_path / "fit.nc")
    own, loaded = fit.margloglik(), lb.load(tmp_path / "fit.nc").margloglik()
    assert loaded.estimate == pytest.approx(own.estimate, abs=4.5 * own.error)


def indicators(n, loadings):
    rng = np.random.default_rng(0)
    noise = np.sqrt(1 - np.square(loadings)) * rng.normal(size=(n, len(loadings)))
    data = pd.DataFrame(rng.normal(size=(n, 1)) * loadings + noise).add_prefix("y")
    return "f =~ " + " + ".join(data), data


def loadings(fit):
    return fit.parameters(standardized=True).query("op == '=~'")


def test_the_marker_of_harman_s_24_tests_keeps_its_loading():
    names = [f"y{k}" for k in range(24)]
    cov = pd.DataFrame(np.reshape(r("c(datasets::Harman74.cor$cov)"), (24, 24)), names, names)
    fit = lb.cfa("f =~ " + " + ".join(cov), sample_cov=cov, sample_nobs=145, seed=1, cores=1)
    assert loadings(fit)["mean"].iloc[0] == pytest.approx(0.57, abs=0.04)


@pytest.mark.parametrize(("p", "options"), [(10, {}), (20, {}), (40, {"std_lv": True})])
def test_many_indicators_in_a_small_sample_agree_with_maximum_likelihood(p, options):
    fit = lb.cfa(*indicators(100, [0.6] * p), **options, seed=1, cores=1)
    both = fit.compare_lavaan().query("op == '=~' or lhs == 'f'")
    assert abs(both.gap.mean()) < 0.4
    assert abs(loadings(fit)["mean"].iloc[0] - 0.6) < 3 * loadings(fit)["sd"].iloc[0]


def test_a_weak_ordinal_marker_is_weak():
    syntax, data = indicators(400, [0.02] + [0.75] * 11)
    fit = lb.cfa(
        syntax, data.apply(np.digitize, bins=[-0.7, 0, 0.7]), ordered=True, seed=1, cores=1
    )
    assert abs(loadings(fit)["mean"].iloc[0]) < 0.12


def test_identical_groups_have_like_variances():
    syntax, data = indicators(1500, [0.7] * 5)
    options = {"group": "g", "group_equal": ["loadings", "intercepts", "residuals"], "std_lv": True}
    fit = lb.cfa(syntax, data.assign(g=np.arange(1500) // 50), **options, seed=1, cores=1)
    later = fit.compare_lavaan().query("lhs == 'f' and op == '~~'")
    assert later["mean"].mean() == pytest.approx(later.lavaan_est.mean(), rel=0.15)


def test_a_probit_slope_on_a_lognormal_predictor_is_recovered():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 2, 300)
    data = pd.DataFrame({"x": x, "y": (x - 1 + rng.normal(size=300) > 0) * 1})
    slope = lb.sem("y ~ x", data, ordered=["y"], seed=1, cores=1).draws()["y~x"]
    assert abs(slope.mean() - 1) < 2.5 * slope.std()


@pytest.mark.parametrize("more", ["", "\ns ~ x"])
def test_a_latent_basis_leaves_a_small_slope_variance_small(more):
    rng = np.random.default_rng(0)
    slopes, basis = rng.normal(3, 0.15, (200, 1)), np.linspace(0, 1, 8) ** 0.7
    data = pd.DataFrame(rng.normal(10, 1, (200, 1)) + slopes * basis + rng.normal(size=(200, 8)))
    data = data.add_prefix("y")
    syntax = f"i =~ 1*{' + 1*'.join(data)}\ns =~ 0*{' + '.join(data.columns[:-1])} + 1*y7"
    fit = lb.growth(syntax + more, data.assign(x=rng.normal(size=200)), seed=1, cores=1)
    assert fit.draws()["s~~s"].quantile(0.025) < 0.15**2 < fit.draws()["s~~s"].quantile(0.975)


def test_the_search_avoids_the_neck_of_a_factor_with_many_predictors():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(150, 20))).add_prefix("x")
    factor = x @ np.tile([0.3, -0.2, 0.1, 0, 0], 4) + 0.66 * rng.normal(size=150)
    data = x.assign(**{f"y{j}": 0.7 * (factor + rng.normal(size=150)) for j in range(4)})
    spec = lb.Model("f =~ y0 + y1 + y2 + y3\nf ~ " + " + ".join(x), data).spec.standard
    program = spec.program
    target = new_target(spec, marginal_likelihood(spec), program.search)
    free_loadings = [spec.rows[k].op == "=~" for k in program.parameters]
    starts = rng.standard_normal((30, len(program.spread))) * 0.4 / program.spread
    best = max((climb(target, start) for start in starts), key=lambda peak: peak[1])[0]
    assert constrain(program.search, best)[0][free_loadings] == pytest.approx(1, abs=0.4)


@pytest.mark.filterwarnings("ignore:lavaan")
def test_a_growth_slope_that_does_not_vary_converges_with_predictors():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(200, 1)) + 0.5 * np.arange(4) + rng.normal(size=(200, 4))
    data = pd.DataFrame(
        np.hstack([y, rng.normal(size=(200, 6))]), columns=["t1", "t2", "t3", "t4", *"abcdeg"]
    )
    fit = lb.growth(growth(0, rest="i + s ~ a + b + c + d + e + g"), data, seed=1, cores=1)
    assert fit.converged
    assert (fit.compare_lavaan().query("op == '~'").gap.abs() < 0.3).all()


def test_a_predictor_whose_cluster_part_does_not_vary_converges():
    syntax = "level: 1\ny1 ~ x1\nlevel: 2\ny1 ~ x1"
    assert lb.sem(syntax, lb.dataset("Demo.twolevel"), cluster="cluster", seed=1, cores=1).converged
