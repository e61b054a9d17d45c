"""The likelihood of cognitive diagnosis models, against its definition and the R package CDM."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lavbridge as lb
from lavbridge.density.cdm import drawn_profiles, profiles_likelihood, unidentified_rows
from lavbridge.density.target import casewise_log_likelihoods, log_likelihoods, new_target
from lavbridge.density.values import unconstrain
from lavbridge.kernels.completion import complete_at
from tests.support.diagnosis import (
    Q,
    classify,
    profiles_of,
    random_values,
    responses,
    shares,
)
from tests.support.r import r

WIDE = pd.DataFrame(
    np.vstack([np.eye(7), np.eye(7) + np.roll(np.eye(7), 2, axis=1), [[1, 1, 1, 1, 0, 0, 0]]]),
    index=[f"y{j}" for j in range(15)],
    columns=[*"abcdefg"],
)
DESIGNS = [(Q, ()), (Q, [("c", "a"), ("c", "b")]), (WIDE, [("b", "a")]), (Q[Q.a == 1][["a"]], ())]


def marginal(spec):
    return new_target(spec, profiles_likelihood(spec))


def assert_gradient(target, spec, values):
    free, x = spec.program.parameters, values.to_numpy()
    steps = 1e-6 * np.eye(len(x))[free]
    up, down = (log_likelihoods(target, x + sign * steps)[0] for sign in (1, -1))
    gradient = log_likelihoods(target, x, derive=True)[1][0, free]
    assert gradient == pytest.approx((up - down) / 2e-6, rel=1e-5, abs=1e-4)


@pytest.mark.parametrize("rule", ["dina", "dino", "lcdm"])
@pytest.mark.parametrize(("q", "pairs"), DESIGNS)
def test_the_sum_over_profiles(rule, q, pairs):
    data = responses(q, 300, missing=0.1).dropna(how="all")
    spec = lb.cdm_model(data, q, rule, pairs).spec
    values, target, profiles = random_values(spec), marginal(spec), profiles_of(q, pairs)
    expected = classify(values, data, q, rule, pairs)[0]
    casewise = casewise_log_likelihoods(target, values.to_numpy(), len(data))[0]
    assert casewise == pytest.approx(expected, abs=1e-10)
    assert log_likelihoods(target, values.to_numpy())[0][0] == pytest.approx(expected.sum(), 1e-12)
    prevalences = values.filter(like="prevalence").to_numpy()
    assert prevalences == pytest.approx(shares(values, profiles) @ profiles.to_numpy())
    assert_gradient(target, spec, values)


def test_a_long_test_does_not_underflow():
    q = pd.DataFrame({"a": 1}, [f"y{j}" for j in range(200)])
    data = responses(q, 30)
    spec = lb.cdm_model(data, q).spec
    values = random_values(spec)
    values[values.index.str.contains("guess|slip")] = 2.0**-50  # so that 1 - slip is exact
    total = log_likelihoods(marginal(spec), values.to_numpy())[0][0]
    assert total == pytest.approx(classify(values, data, q, "dina")[0].sum(), 1e-12)


@pytest.mark.parametrize("rule", ["dina", "dino", "lcdm"])
def test_the_package_cdm_agrees_at_fixed_values(rule):
    data, q = lb.dataset("data.ecpe", "CDM"), lb.dataset("data.ecpe", "CDM", part="q.matrix")
    items = data.drop(columns="id")
    items = items.mask(np.random.default_rng(0).random(items.shape) < 0.05)
    spec = lb.cdm_model(items, q, rule).spec
    values = random_values(spec)
    by_item = [values.filter(regex=f"^{item}[|~]").to_numpy() for item in items]
    if rule != "lcdm":
        by_item = [np.array([guess, 1 - slip - guess]) for guess, slip in by_item]
    theirs = r(
        """
        delta <- unname(split(delta, item))
        CDM::gdina(y, as.matrix(q), skillclasses = as.matrix(profiles), rule = rule, linkfct = link,
            delta.init = delta, delta.fixed = delta, attr.prob.init = shares, attr.prob.fixed = shares,
            maxit = 1, PEM = FALSE, calc.se = FALSE, progress = FALSE)$loglike
        """,
        y=items,
        q=q,
        profiles=profiles_of(q),
        rule={"lcdm": "GDINA"}.get(rule, rule.upper()),
        link="logit" if rule == "lcdm" else "identity",
        delta=np.concatenate(by_item),
        item=np.repeat(np.arange(len(by_item)), [len(own) for own in by_item]),
        shares=shares(values, profiles_of(q)),
    )
    ours = log_likelihoods(marginal(spec), values.to_numpy())[0][0]
    assert ours == pytest.approx(np.ravel(theirs)[0], abs=1e-6)


@pytest.mark.parametrize(("rule", "pairs"), [("dina", ()), ("dino", ()), ("lcdm", [("b", "a")])])
def test_drawn_profiles_follow_their_conditional(rule, pairs):
    few = responses(Q, 12, missing=0.2, seed=3)
    spec = lb.cdm_model(pd.concat([few] * 2000), Q, rule, pairs).spec
    values, rng = random_values(spec), np.random.default_rng(1)
    drawn = drawn_profiles(spec, profiles_likelihood(spec))
    u = unconstrain(spec.program.folded, values.to_numpy()[spec.program.parameters])
    for _ in range(40):
        complete_at(drawn.unseen, drawn.target, u, rng)
    chances = classify(values, few, Q, rule, pairs)[1]
    found = drawn.unseen.profile.reshape(2000, len(few), 1) == np.arange(chances.shape[1])
    counts, binomial = found.sum(axis=0), stats.binom(2000, chances)
    tails = np.minimum(binomial.cdf(counts), binomial.sf(counts - 1))
    assert 2 * tails.min() * tails.size > 1e-3
    assert_gradient(drawn.target, spec, values / 2)


@pytest.mark.parametrize(
    ("q", "rule", "expected"),
    [
        (Q, "dina", []),
        (Q, "lcdm", []),
        # Nothing tells a person who masters b alone from one who masters nothing.
        (Q[Q.a == 1][["a", "b"]].iloc[[0, 1, 3, 2, 4]], "dina", ["a~1", "b~1", "a~~b"]),
    ],
)
def test_unidentified_parameters_are_named(q, rule, expected):
    assert unidentified_rows(lb.cdm_model(responses(q, 200), q, rule).spec) == expected
