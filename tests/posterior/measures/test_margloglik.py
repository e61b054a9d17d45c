"""The marginal likelihood against closed forms and plain Monte Carlo, and the prior's mass."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lavbridge as lb
from lavbridge.density.likelihood import marginal_likelihood
from lavbridge.density.mode import valid_point
from lavbridge.density.target import new_target
from lavbridge.density.values import constrain
from lavbridge.posterior.measures.prior_mass import log_prior_mass
from tests.support.examples import HS
from tests.support.measures import REGRESSION_PRIORS, regression_evidence, short_fit


def assert_close(fit, exact, tolerance=0.05):
    estimate, error = fit.margloglik()
    assert abs(estimate - exact) < min(tolerance, 4.5 * error)


@pytest.mark.parametrize("backend", ["nuts", "gibbs"])
def test_conjugate_regression(regression_data, backend):
    data = regression_data
    fit = lb.sem("y ~ x1 + x2", data, priors=REGRESSION_PRIORS, backend=backend, seed=1, cores=1)
    assert_close(fit, regression_evidence(data["y"], data[["x1", "x2"]]))
    assert fit.fit_measures("margloglik").attrs["errors"]["margloglik"] == fit.margloglik()["error"]


def test_a_prior_cut_at_zero_and_by_an_inequality(regression_data):
    def a_is_smaller(mean, cov):
        contrast = np.array([0, -1, 1])
        return special.ndtr(mean @ contrast / np.sqrt(cov @ contrast @ contrast))

    data, priors = regression_data, REGRESSION_PRIORS | {"psi": "normal(.5,1)[sd]"}
    fit = lb.sem("y ~ a*x1 + b*x2\n a < b", data, priors=priors, seed=1, cores=1)
    half_line = stats.truncnorm(-0.5, np.inf, 0.5, 1)
    assert_close(fit, regression_evidence(data["y"], data[["x1", "x2"]], half_line, a_is_smaller))


@pytest.mark.parametrize("center", [0.0, 0.3])
def test_mirror_images_are_summed(center):
    """One factor with two free loadings and all else fixed: the integral is over a plane."""
    rng = np.random.default_rng(2)
    y = rng.standard_normal((60, 1)) * [0.9, -0.8] + rng.standard_normal((60, 2))
    syntax = "f =~ y1 + y2\n y1 ~~ 1*y1\n y2 ~~ 1*y2\n y1 + y2 ~ 0*1"
    priors = {"lambda": f"normal({center},.6)"}
    fit = lb.cfa(
        syntax, pd.DataFrame(y, columns=["y1", "y2"]), std_lv=True, priors=priors, seed=1, cores=1
    )
    axis = np.linspace(-3, 3, 301)
    loadings = np.stack(np.meshgrid(axis, axis), axis=2).reshape(-1, 2)
    size = 1 + (loadings**2).sum(axis=1)
    distance = (y**2).sum() - ((loadings @ y.T) ** 2).sum(axis=1) / size
    density = -0.5 * (y.size * np.log(2 * np.pi) + len(y) * np.log(size) + distance)
    density += stats.norm.logpdf(loadings, center, 0.6).sum(axis=1)
    assert_close(fit, special.logsumexp(density) + 2 * np.log(axis[1] - axis[0]))


def test_a_patterned_covariance_against_the_mean_likelihood_of_prior_draws():
    rng = np.random.default_rng(3)
    y = rng.standard_normal((8, 3))
    syntax = "y1 ~~ y2 + y3\n y2 ~~ 0*y3\n y1 + y2 + y3 ~ 0*1"
    priors = dict.fromkeys(["theta", "psi"], "gamma(8,8)[sd]")
    fit = lb.sem(
        syntax, pd.DataFrame(y, columns=["y1", "y2", "y3"]), priors=priors, seed=1, cores=1
    )
    r = rng.uniform(-1, 1, (200_000, 2))
    r = r[(r**2).sum(axis=1) < 1]
    cov, sd = np.tile(np.eye(3), (len(r), 1, 1)), rng.gamma(8, 1 / 8, (len(r), 3))
    cov[:, 0, 1:] = cov[:, 1:, 0] = r
    cov *= sd[:, :, None] * sd[:, None, :]
    density = -0.5 * (
        8 * np.linalg.slogdet(2 * np.pi * cov)[1]
        + (np.linalg.inv(cov) * (y.T @ y)).sum(axis=(1, 2))
    )
    assert fit.margloglik()["estimate"] == pytest.approx(
        special.logsumexp(density) - np.log(len(r)), abs=0.05
    )


def test_a_modelled_covariate_leaves_its_own_evidence_out(regression_data):
    """A row that has only x1 says nothing about y, but makes the covariates part of the model."""
    data = regression_data
    more = pd.concat([data, pd.DataFrame({"x1": [0.3]})])
    fit = lb.sem("y ~ x1 + x2", more, priors=REGRESSION_PRIORS, seed=1, cores=1)
    assert_close(fit, regression_evidence(data["y"], data[["x1", "x2"]]))


def mass_of(syntax, data, **keywords):
    spec, rng = lb.Model(syntax, data, "cfa", **keywords).spec.standard, np.random.default_rng(1)
    u = valid_point(spec, new_target(spec, marginal_likelihood(spec)), spec.program, rng)
    return log_prior_mass(spec, constrain(spec.program.prior, u)[0], rng)


ONE = "f =~ x1 + a*x2 + b*x3 + c*x4\n"
UNIT = {"lambda": "normal(0,1)"}


@pytest.mark.parametrize(
    ("syntax", "keywords", "exact"),
    [
        (ONE, {}, 1.0),
        (ONE, {"priors": {"theta": "gamma(.001,.001)[prec]"}}, 1.0),
        (ONE, {"priors": {"theta": "cauchy(0,1)[sd]"}}, 0.5**4),
        (ONE + "a > 6", {"priors": UNIT}, stats.norm.sf(6)),
        # 3 by 3 correlation matrices fill pi^2 / 2 of the cube's volume of 8.
        (HS, {"priors": {"rho": "beta(1,1)"}}, np.pi**2 / 16),
        (HS, {}, 1.0),
        (HS, {"priors": {"rho": "lkj_corr(2.5)"}}, 1.0),
        (HS, {"priors": {"psi": "inv_wishart(4,1)"}}, 1.0),
        ("f =~ x1 + x2 + x3 + x4", {"ordered": ["x4"]}, 1.0),
    ],
)
def test_prior_masses_that_are_exact(hs, syntax, keywords, exact):
    if "ordered" in keywords:
        hs["x4"] = hs["x4"].round()
    value, error = mass_of(syntax, hs, **keywords)
    assert value == pytest.approx(np.log(exact), abs=1e-6)
    assert error < 1e-6


@pytest.mark.parametrize(
    ("syntax", "keywords", "exact"),
    [
        (ONE + "a > b\n b > c", {"priors": UNIT}, 1 / 6),
        (ONE + "x1 ~~ x2 + x3", {}, np.pi / 4),
        # All three priors apply to loadings that sum to 3.
        (
            "f =~ x1 + x2 + x3",
            {"priors": UNIT, "effect_coding": "loadings"},
            stats.norm.pdf(3, 0, 3**0.5),
        ),
    ],
)
def test_prior_masses_that_are_simulated(hs, syntax, keywords, exact):
    value, error = mass_of(syntax, hs, **keywords)
    assert abs(value - np.log(exact)) < 4.5 * error < 0.05


def test_too_few_draws_are_refused(regression_data):
    fit = short_fit(lb.Model("y ~ x1", regression_data), draws=20)
    with pytest.raises(lb.ModelError, match="at least 100 draws"):
        fit.margloglik()
    assert "100 draws" in fit.fit_measures("margloglik").attrs["notes"]["margloglik"]
