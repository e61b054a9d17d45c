"""Fits on Stan against the native samplers, closed forms and published results."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import lavbridge as lb
from tests.support import clusters
from tests.support.agreement import assert_same_posterior
from tests.support.examples import HS, democracy, holzinger, pisa
from tests.support.items import PISA_OPTIONS, PISA_SYNTAX, PISA_TABLE, responses

CONSTRAINED = """
ind60 =~ x1 + x2 + x3
dem60 =~ y1 + a*y2 + b*y3 + c*y4
dem65 =~ y5 + a*y6 + b*y7 + c*y8
dem60 ~ p*ind60
dem65 ~ ind60 + q*dem60
y1 ~~ y5
y2 ~~ y4 + y6
a > c
indirect := p*q
"""


def items(n, n_items):
    rng = np.random.default_rng(1)
    cuts = [[0.2], [-0.5, 0.6]] * n_items
    frame = responses(rng, rng.standard_normal((n, 1)), np.full((n_items, 1), 0.8), cuts[:n_items])
    return frame.mask(rng.random(frame.shape) < 0.05)


MODELS = {
    "constraints": lambda: lb.Model(CONSTRAINED, democracy()),
    "groups and free signs": lambda: lb.Model(
        HS, holzinger(), "cfa", std_lv=True, group="school", group_equal=["loadings", "intercepts"]
    ),
    "two levels": lambda: lb.Model(
        clusters.ONE_FACTOR,
        clusters.clustered([4, 8] * 50, between_sd=1.0).assign(
            y2=lambda frame: frame["y2"].mask(frame.index < 3)
        ),
        cluster="school",
    ),
    "items with a residual correlation": lambda: lb.Model(
        "f =~ y1 + y2 + y3 + y4\ny1 ~~ y2",
        items(100, 4),
        ordered=True,
        std_lv=True,
        priors={"lambda": "normal(0.8,0.3)"},
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_three_back_ends_agree(name):
    model = MODELS[name]()
    fit = model.sample(backend="stan", seed=1)
    assert fit.backend == "stan" and fit.converged
    for backend in ("nuts", "gibbs"):
        assert_same_posterior(fit, model.sample(backend=backend, seed=1))


@pytest.mark.parametrize(("scale", "power"), [("sd", 1), ("var", 2), ("prec", -2)])
def test_a_variance_prior_is_on_the_scale_that_it_names(scale, power):
    y = np.array([-1.5, 0.4, 0.9, 2.1])
    syntax = f'y ~~ prior("gamma(2,1)[{scale}]")*y\ny ~ 0*1'
    fit = lb.sem(syntax, pd.DataFrame({"y": y}), backend="stan", seed=1, draws=2000)
    found = fit.draws()["y~~y"].to_numpy().reshape(4, -1) ** (power / 2)
    grid = np.linspace(1e-3, 40, 40_000)
    weights = stats.gamma.pdf(grid, 2) * stats.norm.pdf(y[:, None], 0, grid ** (1 / power)).prod(0)
    assert abs(found.mean() - np.average(grid, weights=weights)) < 4 * array_stats.mcse(found)


def test_the_edge_of_the_support_is_no_divergence():
    # The data prefer loadings outside the circle, and no transform keeps the sampler inside.
    model = lb.Model("f =~ x4 + a*x5 + b*x6\na^2 + b^2 < 2", holzinger())
    assert model.spec.program.search is not model.spec.program.folded
    fit = model.sample(backend="stan", seed=1)
    radius = fit.draws()[["f=~x5", "f=~x6"]].pow(2).sum(axis=1)
    assert fit.converged and 1.99 < radius.max() < 2
    assert_same_posterior(fit, model.sample(backend="gibbs", seed=1))


@pytest.mark.filterwarnings("ignore::lavbridge.ConvergenceWarning")
def test_the_edge_is_no_divergence_where_responses_are_parameters():
    syntax = "f =~ y1 + a*y2 + b*y3 + y4\ny1 ~~ y2\na^2 + b^2 < 1"
    model = lb.Model(syntax, items(40, 4), ordered=True, std_lv=True)
    sampled = model.sample(backend="stan", seed=1, draws=100)._posterior.sample
    assert not sampled.statistics["diverging"].any()


def test_merkles_table_for_seven_pisa_items():
    fit = lb.cfa(PISA_SYNTAX, pisa(), backend="stan", draws=5000, seed=1, **PISA_OPTIONS)
    np.testing.assert_allclose(fit.draws().mean()[PISA_TABLE.index], PISA_TABLE, rtol=0, atol=0.015)


def test_partial_credit_items_agree_with_the_native_sampler():
    model = lb.Model(
        "f =~ y1 + y2 + y3 + y4", items(400, 4), ordered=True, std_lv=True, link="gpcm"
    )
    assert_same_posterior(*(model.sample(backend=name, seed=1) for name in ("stan", "nuts")))


def test_logistic_items_are_never_exported_as_probit_ones(tmp_path):
    with pytest.raises(lb.ModelError, match="logit"):
        syntax = "f =~ y1 + y2\ng =~ y3 + y4\nh =~ y5 + y6"
        lb.Model(syntax, items(100, 6), ordered=True, link="logit").export_stan(tmp_path)


def test_two_level_items_are_refused_with_the_back_ends_that_fit_them():
    frame = clusters.clustered([5] * 30)
    frame[["y1", "y2", "y3"]] = frame[["y1", "y2", "y3"]] > 2
    with pytest.raises(lb.ModelError, match="'gibbs' and 'nuts'"):
        lb.sem(clusters.ONE_FACTOR, frame, cluster="school", ordered=True, backend="stan")
