"""Equalities and inequalities, on both samplers."""

import numpy as np
import pytest
from arviz_stats.base import array_stats

import lavbridge as lb
from tests.support.agreement import assert_same_posterior
from tests.support.examples import HS

RUN = {"seed": 1, "cores": 1}
SLOPES = "x4 ~ a*x5 + b*x6 + c*x1\n"
both_samplers = pytest.mark.parametrize("backend", ["nuts", "gibbs"])


def labelled(fit):
    return (fit.draws()[f"x4~x{k}"].to_numpy() for k in (5, 6, 1))


@both_samplers
def test_an_inequality_against_the_data_cuts_the_posterior(hs, backend):
    """With a known variance and normal priors, the uncut posterior is a known normal."""
    priors = {"beta": "normal(0,1)", "nu": "normal(0,1)"}
    a, b, c = labelled(
        lb.sem(SLOPES + "x4 ~~ .5*x4\nc > 0.6*a", hs, priors=priors, backend=backend, **RUN)
    )
    x = np.column_stack([hs.x5, hs.x6, hs.x1, np.ones(len(hs))])
    covariance = np.linalg.inv(x.T @ x / 0.5 + np.eye(4))
    exact = np.random.default_rng(1).multivariate_normal(
        covariance @ x.T @ hs.x4 / 0.5, covariance, 10**6
    )
    exact = exact[exact[:, 2] > 0.6 * exact[:, 0]]
    assert (c > 0.6 * a).all() and 1000 < len(exact) < 10**5
    for draws, known in zip((a, b, c), exact.T, strict=False):
        error = np.hypot(array_stats.mcse(draws.reshape(4, -1)), known.std() / np.sqrt(len(known)))
        assert abs(draws.mean() - known.mean()) < 4 * error


@pytest.mark.parametrize(
    ("lines", "holds"),
    [
        ("a + b == 1", lambda a, b, c: np.isclose(a + b, 1)),
        ("c == a*b", lambda a, b, c: np.isclose(c, a * b)),
        ("d := a - b; d == c; a > 0.5", lambda a, b, c: np.isclose(a - b, c) & (a > 0.5)),
        ("a^2 + b^2 < 0.3; x4 ~ upper(0.1)*x1", lambda a, b, c: (a**2 + b**2 < 0.3) & (c < 0.1)),
        ("c > b; b > a", lambda a, b, c: (c > b) & (b > a)),
    ],
)
def test_every_draw_obeys_and_the_samplers_agree(hs, lines, holds):
    model = lb.Model(SLOPES + lines, hs)
    fits = [model.sample(backend, **RUN) for backend in ("nuts", "gibbs")]
    assert all(holds(*labelled(fit)).all() for fit in fits)
    assert_same_posterior(*fits)
    assert holds(*labelled(model.sample_prior(**RUN))).all()


@both_samplers
def test_effect_coding(hs, backend):
    fit = lb.cfa(HS, hs, effect_coding=True, backend=backend, **RUN)
    assert np.allclose(fit.draws().filter(like="visual=~").mean(axis=1), 1)
    assert np.allclose(fit.draws()[["x7~1", "x8~1", "x9~1"]].sum(axis=1), 0)
    assert fit.compare_lavaan().gap.abs().max() < 0.8


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a > 1; a < 0", "No value of x4~x5"),
        ("a > b; b > c; c > a", "satisfy all of"),
        ("a + b == 1; a + b == 2", "cannot hold"),
        ("a == b; a > b", "cannot satisfy a > b"),
        ("a*b == 1", "nonlinear equality"),
        ("a == b*c; b == a*c", "nonlinear equality"),
        ("x4 ~~ v*x4; v < 0", "x4~~x4"),
        ("a > bb", "bb"),
        ("d := e; e := d", "circular"),
        ("a := b", "already a label"),
        ("a > pnorm(b)", "A constraint may use"),
    ],
)
def test_impossible_or_unsupported_constraints_are_model_errors(hs, lines, message):
    with pytest.raises(lb.ModelError, match=message):
        lb.sem(SLOPES + lines, hs, **RUN)
