"""One orientation is reported, and mirror modes keep their mass."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import lavbridge as lb
from tests.support.examples import HS

RUN = {"seed": 1, "cores": 1, "std_lv": True}
both_samplers = pytest.mark.parametrize("backend", ["nuts", "gibbs"])


def flipped(model):
    """The names that each independent flip negates."""
    names = np.array([row.name for row in model.spec.rows])
    return [set(names[signs < 0]) for signs in model.spec.program.flips.signs]


@both_samplers
def test_a_reverse_keyed_or_empty_first_indicator_leaves_one_mode(hs, backend):
    hs["x1"], hs["none"] = -hs.x1, np.random.default_rng(3).standard_normal(len(hs))
    fit = lb.cfa("f =~ x1 + x2 + x3\ng =~ none + x4 + x5 + x6", hs, backend=backend, **RUN)
    draws = fit.draws()
    assert fit.converged and draws["f=~x1"].min() > 0 > draws["f=~x3"].max()
    assert draws["g=~none"].min() < 0 < draws["g=~none"].mean()
    assert np.sign(draws[["g=~x4", "g=~x5", "g=~x6"]]).stack().nunique() == 1
    assert (draws["f~~g"] * draws["g=~x4"] < 0).all()


@both_samplers
def test_factor_means_of_a_second_group_have_lavaan_s_signs(hs, backend):
    equal = ["loadings", "intercepts"]
    fit = lb.cfa(HS, hs, group="school", group_equal=equal, backend=backend, **RUN)
    table = fit.compare_lavaan().query("group == 2 and lhs in ['textual', 'speed']")
    means = table.query("op == '~1'")
    assert list(np.sign(means["mean"])) == list(np.sign(means.lavaan_est)) == [1, -1]
    assert table.gap.abs().max() < 0.6 and "visual~~visual.g2" in fit.draws()


def test_tied_factors_flip_together(hs):
    model = lb.Model("f =~ x1 + a*x2 + x3\ng =~ x4 + a*x5 + x6", hs, std_lv=True)
    assert flipped(model) == [{f"f=~x{k}" for k in (1, 2, 3)} | {f"g=~x{k}" for k in (4, 5, 6)}]
    draws = model.sample(seed=1, cores=1).draws()
    assert (draws.filter(like="=~") > 0).all(axis=None) and draws["f~~g"].min() > 0


@pytest.mark.parametrize(
    ("more", "n_flips"),
    [
        ("", 2),
        ("a > 0", 1),
        ("a == b^2", 1),
        ("a == 2*b", 1),
        ("a + b == 1", 0),
        ("f ~~ 0.3*g", 1),
        ("f ~ 1*1", 1),
    ],
)
def test_constraints_decide_which_flips_remain(hs, more, n_flips):
    model = lb.Model(f"f =~ x1 + a*x2 + x3\ng =~ x4 + b*x5 + x6\n{more}", hs, std_lv=True)
    assert len(flipped(model)) == n_flips


def test_higher_order_factors_are_aligned_after_their_indicators(hs):
    syntax = "top =~ mid + c + x9\nmid =~ a + b + x7\na =~ x1 + x2\nb =~ x3 + x4\nc =~ x5 + x6"
    spec = lb.Model(syntax, hs, std_lv=True).spec
    assert [spec.rows[rows[0]].lhs for rows in spec.program.flips.markers][-2:] == ["mid", "top"]


@both_samplers
def test_an_asymmetric_prior_weighs_both_mirror_modes(backend):
    """A balanced scale of two items, against a sum over a grid of both loadings."""
    covariance = np.array([[1.3, -0.85], [-0.85, 1.2]])
    syntax = "f =~ p*prior('normal(1,.5)')*a + q*prior('normal(1,.5)')*b\na ~~ 0.4*a\nb ~~ 0.4*b\nd := p + q"
    fit = lb.cfa(
        syntax,
        sample_cov=pd.DataFrame(covariance, [*"ab"], [*"ab"]),
        sample_nobs=31,
        backend=backend,
        draws=4000,
        **RUN,
    )
    grid = np.stack(np.meshgrid(*[np.linspace(-3, 3, 240)] * 2), axis=-1).reshape(-1, 2)
    implied = grid[:, :, None] * grid[:, None, :] + 0.4 * np.eye(2)
    fit_term = np.linalg.slogdet(implied)[1] + (np.linalg.inv(implied) * covariance).sum(
        axis=(1, 2)
    )
    weight = np.exp(-15 * fit_term + stats.norm(1, 0.5).logpdf(grid).sum(axis=1))
    first_positive = grid[:, 0] > grid[:, 1]
    assert 0.5 < np.average(first_positive, weights=weight) < 0.7
    aligned = np.where(first_positive[:, None], grid, -grid)
    for name, exact in (
        ("f=~a", aligned[:, 0]),
        ("f=~b", aligned[:, 1]),
        ("d", aligned.sum(axis=1)),
    ):
        draws = fit.draws()[name].to_numpy().reshape(4, -1)
        assert abs(draws.mean() - np.average(exact, weights=weight)) < 4 * array_stats.mcse(draws)
    one_mode = np.average(grid.sum(axis=1), weights=weight * first_positive)
    assert abs(draws.mean() - one_mode) > 10 * array_stats.mcse(draws)


def test_the_heavier_mode_is_reported_and_prior_draws_are_not_aligned(hs):
    model = lb.Model(
        "f =~ x1 + x4 + x5 + x6",
        hs.assign(x1=-hs.x1),
        std_lv=True,
        priors={"lambda": "normal(.5,1)"},
    )
    draws = model.sample(seed=1, cores=1).draws()
    assert draws["f=~x1"].max() < 0 < draws["f=~x4"].min()
    prior = model.sample_prior(seed=1).draws().filter(like="=~")
    assert prior.mean().to_numpy() == pytest.approx(0.5, abs=4 / np.sqrt(len(prior)))
