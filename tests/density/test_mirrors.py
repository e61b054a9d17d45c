"""Under priors stated on its scale, a weak marker leaves two modes that no path of high density joins."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import lavbridge as lb
from lavbridge.backends import choose
from lavbridge.backends.stan.problem import stan_problem
from lavbridge.density.likelihood import likelihood_and_mode
from lavbridge.density.mirrors import find_mirrors
from lavbridge.density.values import constrain
from tests.support.agreement import assert_same_posterior
from tests.support.items import responses

N = 300
COV = np.array([[1.0, 0.03, 0.03], [0.03, 1.5, 1.0], [0.03, 1.0, 1.5]])
NAMES = ["y1", "y2", "y3"]


@pytest.fixture(scope="module")
def model():
    rows = np.random.default_rng(1).standard_normal((N, 3))
    rows = np.linalg.qr(rows - rows.mean(axis=0))[0] * N**0.5 @ np.linalg.cholesky(COV).T
    syntax = "f =~ y1 + y2 + y3\ny1 ~~ 1*y1\ny2 ~~ .5*y2\ny3 ~~ .5*y3\ny1 + y2 + y3 ~ 0*1"
    priors = {"lambda": "normal(1,10)", "psi": "gamma(1,.5)[sd]"}
    return lb.Model(syntax, pd.DataFrame(rows, columns=NAMES), priors=priors)


def exact_share():
    """P(f=~y2 < 0), on a grid over the marker's standardized loading and the others'."""
    others = np.r_[-1.4:-0.6:41j, 0.6:1.4:41j]
    a = np.stack(np.meshgrid(np.linspace(0.005, 0.4, 80), others, others, indexing="ij"), axis=-1)
    weighted, sd = a / [1.0, 0.5, 0.5], a[..., 0]
    spread = 1 + (a * weighted).sum(axis=-1)
    log_likelihood = N / 2 * (((weighted @ COV) * weighted).sum(axis=-1) / spread - np.log(spread))
    log_prior = -sd / 2 - ((a[..., 1:] / a[..., :1] - 1) ** 2).sum(axis=-1) / 200 - 2 * np.log(sd)
    return special.softmax(log_likelihood + log_prior)[a[..., 1] < 0].sum()


@pytest.mark.parametrize("backend", ["nuts", "gibbs"])
def test_each_side_of_a_weak_marker_gets_its_exact_share(model, backend):
    with pytest.warns(lb.LavbridgeWarning, match="y1, the marker of f"):
        fit = model.sample(backend, seed=1)
    share = exact_share()
    assert fit.converged
    assert 0.1 < share < 0.4
    error = (share * (1 - share) / fit.parameters().query("free")["ess_bulk"].min()) ** 0.5
    assert (fit.draws()["f=~y2"] < 0).mean() == pytest.approx(share, abs=4 * error)


def test_stan_starts_a_chain_on_each_side(model):
    spec, rng = model.spec, np.random.default_rng(1)
    starts = stan_problem(spec, likelihood_and_mode(spec, rng), rng).starts(4, rng)[0]
    assert set(np.sign(constrain(spec.program.prior, starts)[0][:, 0])) == {-1, 1}


def test_the_standard_form_of_a_model_with_default_priors_has_no_mirror():
    spec = lb.Model("f =~ x1 + x2 + x3", lb.dataset("HolzingerSwineford1939")).spec
    assert find_mirrors(spec)
    assert not find_mirrors(spec.standard)


def test_factors_with_tied_loadings_turn_together():
    syntax = "f =~ x1 + a*x2 + b*x3\ng =~ x4 + a*x5 + b*x6\nh =~ x7 + x8 + x9"
    spec = lb.Model(syntax, lb.dataset("HolzingerSwineford1939")).spec
    names = np.array([spec.rows[k].name for k in spec.program.parameters])
    assert [set(names[mirror.signs < 0]) for mirror in find_mirrors(spec)] == [
        {"f=~x2", "f=~x3", "f~~h", "g~~h"},
        {"h=~x8", "h=~x9", "f~~h", "g~~h"},
    ]


def test_held_scores_turn_over_with_their_factor(monkeypatch):
    rng = np.random.default_rng(3)
    frame = responses(
        rng, rng.standard_normal((150, 1)), np.array([[0.0], [1], [1], [1]]), [[-0.5, 0.5]] * 4
    )
    priors = {"lambda": "normal(0,10)", "psi": "gamma(1,.5)[sd]"}
    model = lb.Model("f =~ y1 + y2 + y3 + y4", frame, ordered=True, link="logit", priors=priors)
    with pytest.warns(lb.LavbridgeWarning, match="the marker of f"):
        on_grid = model.sample(seed=1)
    monkeypatch.setattr(choose, "likelihood_and_mode", lambda *_: None)
    with pytest.warns(lb.LavbridgeWarning, match="the marker of f"):
        held = model.sample(seed=2)
    assert_same_posterior(held, on_grid)
