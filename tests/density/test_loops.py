"""A feedback loop's posterior has modes and ridges that no path of high density joins."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import special

import lavbridge as lb
from lavbridge.backends import jumping
from lavbridge.backends.stan.problem import stan_problem
from lavbridge.density.likelihood import likelihood_and_mode
from lavbridge.density.loops import find_loops
from lavbridge.density.values import constrain

BACKENDS = pytest.mark.parametrize("backend", ["nuts", "gibbs"])
VAGUE = {"beta": "normal(0,10)", "psi": "gamma(1,.5)[sd]", "theta": "gamma(1,.5)[sd]"}
SDS = np.geomspace(0.05, 80, 600)


def rows_with(cov, n, names):
    """Data with exactly this covariance, and means of zero."""
    rows = np.random.default_rng(1).standard_normal((n, len(cov)))
    rows = np.linalg.qr(rows - rows.mean(axis=0))[0] * n**0.5 @ np.linalg.cholesky(cov).T
    return pd.DataFrame(rows, columns=names)


def equation(b, frame, own, other, instrument=None):
    """An equation's log likelihood at each path b, with its SD and instrument's slope summed out."""
    e = frame[own].to_numpy() - np.outer(b, frame[other])
    z = frame[instrument].to_numpy() if instrument else np.zeros(len(frame))
    spread = 1 + 100 * (z @ z) / SDS**2
    squares = (e**2).sum(axis=1)[:, None] - 100 * (e @ z)[:, None] ** 2 / (SDS**2 * spread)
    each = -squares / (2 * SDS**2) - (len(frame) - 1) * np.log(SDS) - np.log(spread) / 2 - SDS / 2
    return special.logsumexp(each, axis=1)


def assert_share(fit, inside, exact):
    draws = inside.to_numpy(float).reshape(len(inside.index.unique("chain")), -1)
    assert fit.converged
    assert 0.02 < exact < 0.98
    assert draws.mean() == pytest.approx(exact, abs=4 * array_stats.mcse(draws))


@pytest.fixture(scope="module")
def weak():
    """A loop with weak instruments, and the exact posterior of its paths on a grid."""
    cov = [[1, 0.5, -0.3, 0], [0.5, 1, -0.2, 0.1], [-0.3, -0.2, 1, 0], [0, 0.1, 0, 1]]
    frame = rows_with(cov, 60, ["z1", "z2", "y1", "y2"])
    b = np.arange(-44.975, 45, 0.05)
    first, second = (
        equation(b, frame, *names) - b**2 / 200
        for names in (("y1", "y2", "z1"), ("y2", "y1", "z2"))
    )
    mass = special.softmax(first[:, None] + second + 60 * np.log(abs(1 - np.outer(b, b))))
    syntax = "y1 ~ y2 + z1 + 0*1\ny2 ~ y1 + z2 + 0*1\ny1 ~~ 0*y2"
    return lb.Model(syntax, frame, priors=VAGUE), b, mass


@BACKENDS
def test_each_quadrant_behind_weak_instruments_gets_its_exact_share(weak, backend):
    model, b, mass = weak
    with pytest.warns(lb.LavbridgeWarning, match="Stated priors that look vague distort"):
        fit = model.sample(backend, seed=1)
    first, second = fit.draws()["y1~y2"], fit.draws()["y2~y1"]
    assert_share(fit, first > 0, mass[b > 0].sum())
    assert_share(fit, second > 0, mass[:, b > 0].sum())
    assert_share(fit, first * second > 1, mass[np.outer(b, b) > 1].sum())


def ring(size, path, n_groups=1):
    """Each variable causes the next by one path a, so 1/a fits as well where the ring is of two.

    Returns the model, and the exact share of a > 1 in a group.
    """
    names, n = [f"y{i}" for i in range(size)], 200
    total = np.linalg.inv(np.eye(size) - path * np.roll(np.eye(size), 1, axis=0))
    frame, a = rows_with(total @ total.T, n, names), np.arange(-0.9975, 6, 0.005)
    pairs = [(names[i], names[i - 1]) for i in range(size)]
    each = sum(equation(a, frame, *pair) for pair in pairs) + n * np.log(abs(1 - a**size))
    labels = ", ".join(f"a{g}" for g in range(n_groups))
    syntax = "\n".join(f"{own} ~ c({labels})*{other} + 0*1" for own, other in pairs)
    frame = pd.concat([frame.assign(g=g) for g in range(n_groups)])
    model = lb.Model(syntax, frame, priors=VAGUE, group="g" if n_groups > 1 else None)
    return model, special.softmax(each - a**2 / 200)[a > 1].sum()


@BACKENDS
@pytest.mark.parametrize(("size", "n_groups"), [(2, 1), (3, 1), (2, 3)])
def test_sharp_modes_on_both_sides_of_the_singularity_get_their_exact_shares(
    size, n_groups, backend
):
    model, exact = ring(size, 0.5, n_groups)
    fit = model.sample(backend, seed=1)
    paths = fit.draws().filter(regex=r"^(a\d|y0~y\d)")
    assert paths.shape[1] == n_groups
    for name in paths:
        assert_share(fit, paths[name] > 1, exact)


def starts_of_stan(model, chains):
    spec, rng = model.spec.standard, np.random.default_rng(1)
    starts = stan_problem(spec, likelihood_and_mode(spec, rng), rng).starts(chains, rng)[0]
    return constrain(spec.program.prior, starts)[0][:, list(find_loops(spec)[0].paths)]


def test_stan_starts_a_chain_in_each_mode_or_refuses():
    model = ring(2, 0.5)[0]
    assert set(starts_of_stan(model, 2)[:, 0] > 1) == {False, True}
    with pytest.raises(lb.ModelError, match="Use chains=2"):
        starts_of_stan(model, 1)


def test_stan_starts_chains_on_ridges_that_have_no_peak(weak):
    starts = starts_of_stan(weak[0], 8)
    assert len({tuple(paths > 0) for paths in starts if abs(paths).min() > 1}) == 4


@BACKENDS
def test_chains_that_cannot_jump_are_not_called_converged(monkeypatch, backend):
    monkeypatch.setattr(jumping, "jump_between_modes", lambda *_: None)
    model = ring(2, 0.5)[0]
    with pytest.warns(lb.ConvergenceWarning):
        assert not model.sample(backend, seed=1, draws=500).converged
    with pytest.raises(lb.ModelError, match="did not jump"):
        model.sample(backend, seed=1, chains=1)


@BACKENDS
def test_a_loop_among_factors_is_weighed_as_among_their_error_free_markers(backend):
    exact = ring(2, 0.5)[1]
    frame = rows_with(np.array([[20, 16], [16, 20]]) / 9, 200, ["y0", "y1"])
    syntax = "f =~ y0\ng =~ y1\nf ~ a0*g\ng ~ a0*f\ny0 + y1 ~ 0*1"
    fit = lb.Model(syntax, frame, priors=VAGUE).sample(backend, seed=1)
    assert_share(fit, fit.draws().filter(regex="^(a0|f~g)").iloc[:, 0] > 1, exact)
