"""Extreme numbers, depths and characters give a model or one of our errors."""

import contextlib
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lavbridge as lb
from lavbridge.model.expressions import FUNCTIONS, evaluate, parse
from lavbridge.model.priors import FAMILIES, parse_prior

BASE = "x4 ~ a*x5 + b*x6\nx4 ~~ v*x4\n"
NUMBERS = st.sampled_from("0 1 -1 .5 700 1e15 1e99 -1e99 1e-99 1e200 1e-320 1e999".split())


def arithmetic(leaves):
    return st.recursive(
        leaves,
        lambda part: (
            st.builds("({}{}{})".format, part, st.sampled_from("+-*/^"), part)
            | st.builds("{}({})".format, st.sampled_from(FUNCTIONS), part)
        ),
        max_leaves=4,
    )


SIDES = arithmetic(NUMBERS | st.sampled_from("abv"))
CONSTRAINTS = st.builds(f"{BASE}{{}} {{}} {{}}".format, SIDES, st.sampled_from(["==", "<"]), SIDES)
MODIFIERS = st.builds(
    str.format,
    st.sampled_from(["f =~ {}*x1 + x2 + x3", "x1 ~~ {}*x1 + x2", "x1 ~ lower({})*x2"]),
    arithmetic(NUMBERS),
)
NAMES = st.text(st.characters(), min_size=1, max_size=3).map("{0} =~ x1 + {0}1*x2".format)
PRIORS = st.builds(
    lambda name, numbers, scale: (
        f"{name}({','.join(numbers[: len(FAMILIES[name].arguments)])}){scale}"
    ),
    st.sampled_from(list(FAMILIES)),
    st.tuples(NUMBERS, NUMBERS, NUMBERS),
    st.sampled_from(["", "", "[sd]"]),
)


def build_or_refuse(syntax, data, **options):
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(lb.LavbridgeError):
        model = pickle.loads(pickle.dumps(lb.Model(syntax, data, **options)))
        assert np.isfinite([row.value for row in model.spec.rows if not row.free]).all()


def chain(n, step):
    return BASE + "d0 := a\n" + "".join(f"d{k + 1} := {step.format(f'd{k}')}\n" for k in range(n))


@settings(max_examples=150)
@given(syntax=CONSTRAINTS | MODIFIERS | NAMES)
def test_any_numbers_and_names(_holzinger, syntax):
    build_or_refuse(syntax, _holzinger)


@settings(max_examples=150)
@given(prior=PRIORS, name=st.sampled_from(["nu", "lambda", "theta", "rho", "tau"]))
def test_any_prior(_holzinger, prior, name):
    build_or_refuse(
        "f =~ x1 + x2 + ageyr\nx1 ~~ x2", _holzinger, ordered="ageyr", priors={name: prior}
    )


@pytest.mark.parametrize(
    "line",
    ["x1 ~ sqrt(-1)*x2", "x1 ~ start(1e999)*x2", "a == 9^9^9", "a/0 > b", "d := a*(0/0)"],
)
def test_constants_must_be_finite(hs, line):
    with pytest.raises(lb.ModelError, match=r"^Line 3 .*not to a finite number"):
        lb.Model(BASE + line, hs)


@pytest.mark.parametrize("line", ["pi := a", "x1 ~ label('pi')*x2"])
def test_pi_is_no_label(hs, line):
    with pytest.raises(lb.ModelError, match="label"):
        lb.Model(BASE + line, hs)


def test_definitions_that_double_do_not_blow_up(hs):
    draws = lb.Model(chain(55, "{0} + {0}") + "d55 > 0", hs).sample_prior(draws=5, seed=1).draws()
    assert (draws["d55"] == 2**55 * draws["x4~x5"]).all()
    assert (draws["d55"] > 0).all()


@pytest.mark.parametrize(
    "syntax",
    [chain(20, "exp(" * 40 + "{}" + ")" * 40) + "d20 > 0", BASE + "*".join("ab" * 600) + " > 0"],
    ids=["nested", "flat"],
)
def test_constraints_too_deep_to_resolve(hs, syntax):
    with pytest.raises(lb.ModelError, match="too many operations"):
        lb.Model(syntax, hs)


@pytest.mark.parametrize("read", [parse, parse_prior])
def test_long_runs_do_not_backtrack(read):
    """A quadratic search would take hours on these."""
    for text in ("1" * 900_000 + "a(", " " * 900_000 + ")", "`" + "a" * 900_000):
        with pytest.raises(lb.ModelError) as raised:
            read(text)
        assert len(str(raised.value)) < 400


def test_min_and_max_are_exact_at_any_size():
    values = {"a": 1e20, "b": np.inf}
    assert evaluate(parse("min(a, 1, b) + max(-a, -b, 2)"), values.get) == 3
