"""Vague priors that move the estimates are named; harmless and deliberate ones are not."""

import warnings

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.posterior import distortion

NINE = "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\nspeed =~ x7 + x8 + x9"


def one_factor(n, p, loading=0.6):
    rng = np.random.default_rng(1)
    y = loading * rng.normal(size=(n, 1)) + np.sqrt(1 - loading**2) * rng.normal(size=(n, p))
    data = pd.DataFrame(y).add_prefix("y")
    return "f =~ " + " + ".join(data), data


def growth(first):
    rng = np.random.default_rng(1)
    y = rng.normal(10, 2, (100, 1)) + rng.normal(0.5, 0.35, (100, 1)) * np.arange(4)
    slope = " + ".join(f"{first + t}*y{t}" for t in range(4))
    data = pd.DataFrame(y + rng.normal(size=(100, 4))).add_prefix("y")
    return f"i =~ 1*y0 + 1*y1 + 1*y2 + 1*y3\ns =~ {slope}", data


def caution(function, syntax, data, **keywords):
    with warnings.catch_warnings(record=True, action="always") as caught:
        function(syntax, data, seed=1, cores=1, draws=500, **{"priors": lb.dpriors()} | keywords)
    return " ".join(str(one.message) for one in caught if "distort" in str(one.message))


@pytest.mark.parametrize(("p", "std_lv"), [(10, False), (40, False), (40, True)])
def test_many_vague_loadings_are_named(p, std_lv):
    assert "Leave out" in caution(lb.cfa, *one_factor(100, p), std_lv=std_lv)


def test_many_vague_group_variances_are_named():
    syntax, data = one_factor(1500, 5, 0.7)
    equal, data = ["loadings", "intercepts", "residuals"], data.assign(g=np.arange(1500) // 50)
    assert "psi" in caution(lb.cfa, syntax, data, group="g", group_equal=equal, std_lv=True)


@pytest.mark.parametrize("first", [0, 70, 2015])
def test_a_far_origin_of_time_is_named(first):
    assert bool(caution(lb.growth, *growth(first))) == bool(first)


def test_deliberate_priors_are_left_alone_however_far_they_pull():
    assert not caution(lb.cfa, *one_factor(100, 10), priors={"lambda": "normal(3,.1)"})


def test_an_ordinary_fit_assembles_no_second_model(monkeypatch):
    monkeypatch.delattr(distortion, "assemble")
    assert not caution(lb.cfa, NINE, lb.dataset("HolzingerSwineford1939"))


def test_the_predicted_shift_is_that_of_a_refit():
    syntax, data = one_factor(200, 6, 0.7)
    vague, default = (lb.cfa(syntax, data, priors=p, seed=1, cores=1) for p in (lb.dpriors(), None))
    posterior, before = vague._posterior, vague.parameters().query("op == '~~' and lhs == 'f'")
    moved = ((default.parameters()["mean"] - before["mean"]) / before["sd"]).dropna()
    predicted = distortion.shifts(posterior, set(posterior.spec.stated))[moved.index]
    assert moved.item() > 0.3
    assert predicted.item() == pytest.approx(moved.item(), abs=0.15)


def test_priors_in_the_syntax_count_and_a_saved_fit_keeps_the_caution(tmp_path):
    data = one_factor(100, 10)[1]
    syntax = "f =~ y0 + " + " + ".join(f'prior("normal(1,20)")*y{j}' for j in range(1, 10))
    with warnings.catch_warnings(action="ignore"):
        lb.cfa(syntax, data, seed=1, cores=1, draws=500).save(tmp_path / "fit.nc")
    assert "Stated priors that look vague distort f" in lb.load(tmp_path / "fit.nc").summary()
