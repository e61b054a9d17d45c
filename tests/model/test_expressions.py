"""Arithmetic in definitions and constraints means what it does in R."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lavbridge as lb
from lavbridge.model.expressions import FUNCTIONS, evaluate, parse
from tests.support.r import r

VALUES = {"a": 0.3, "b.1": 1.7}
EXPRESSIONS = st.recursive(
    st.sampled_from([*VALUES, "2", ".5", "1e-1", "pi"]),
    lambda part: (
        st.builds("{}{}{}".format, part, st.sampled_from([*"+-*/^", "**", " - -"]), part)
        | st.builds("{}({})".format, st.sampled_from(["", "-", "exp", "abs", "atan"]), part)
    ),
    max_leaves=6,
)


def value(text):
    with np.errstate(all="ignore"):
        return evaluate(parse(text), lambda name: np.float64(VALUES.get(name, 1.0)))


@settings(max_examples=150)
@given(EXPRESSIONS)
def test_precedence_is_r_s(text):
    assert value(text) == pytest.approx(r(text, **VALUES), nan_ok=True)


def test_each_function_is_r_s():
    texts = [f"{name}(a)" for name in FUNCTIONS] + [
        "mean(c(a, b.1))",
        "max(a, 2, b.1)",
        "min(c(2, a))",
    ]
    assert [value(text) for text in texts] == pytest.approx(r(f"c({','.join(texts)})", **VALUES))


@settings(max_examples=300)
@given(st.text("ab1.e+-*/^(), `c", max_size=12) | st.text(max_size=12))
def test_any_text_gives_a_number_or_a_model_error(text):
    with contextlib.suppress(lb.ModelError):
        assert isinstance(value(text), float)


def test_deep_nesting_is_refused_and_long_sums_are_not():
    with pytest.raises(lb.ModelError, match="nesting"):
        parse("(" * 5000 + "a" + ")" * 5000)
    assert value("+".join(["2"] * 5000)) == 10000
