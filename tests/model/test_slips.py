"""What lavaan would read as another model is refused, or warned of."""

import pytest

import lavbridge as lb
from tests.support.tables import rows, ties

ONE = "f =~ x1 + x2 + x3"
SCALAR = {"group": "sex", "group_equal": ["loadings", "intercepts"]}


@pytest.mark.parametrize(
    ("syntax", "options", "message"),
    [
        ("x1 ~ x2*0.5 + x3", {}, r"cannot end in 0\.5"),
        ("x1 ~ x2 + 5", {}, "cannot end in 5"),
        ("f =~ x1\nx1 ~~ (1 - 0.8)*1.36*x1", {}, "last of two values"),
        ("x1 ~ x2*0", {}, "cannot end in 0"),
        ("f =~ x1*1 + x2 + x3", {}, "cannot end in 1"),
        (f"{ONE}\nx2 ~ f", {}, "the same path"),
        ('f =~ x1 + x2 + equal("f=~x22")*x3', {}, "Did you mean 'f=~x2'"),
        ('f =~ x1 + a*x2 + equal("f=~x2")*x3', {}, "label of its own"),
        ("f =~ x1 + a*x2 + x3", SCALAR | {"group_partial": "f=~x2"}, "all the same"),
        ("f =~ x1 + a*x2 + x3", SCALAR | {"group_partial": "a"}, "all the same"),
        (ONE, SCALAR | {"group_partial": "x3~1", "effect_coding": True}, "all the same"),
        (f"{ONE}\nx1 ~*~ 1*x1", {}, "not ordinal"),
        ("f =~ x1:x3", {}, "not a range"),
        (ONE, {"missing": "pairwise"}, "Did you mean 'fiml'"),
        (ONE, {"priors": {"nu": "dnorm(0,.01)"}}, "precision"),
        (ONE, {"seed": 1}, r"sample\(seed="),
        (ONE, {"burnin": 1}, "Did you mean 'warmup'"),
    ],
)
def test_slips_are_refused(hs, syntax, options, message):
    with pytest.raises(lb.ModelError, match=message):
        lb.Model(syntax, hs, **options)


def test_a_label_that_was_meant_as_a_product_is_pointed_out(hs):
    with pytest.warns(lb.LavbridgeWarning, match=r"x1 ~ x2 \+ x3 \+ x2:x3"):
        lb.Model("x1 ~ x2*x3", hs)
    assert rows(lb.Model("x1 ~ x2*x3\nd := 2*x2", hs))["x1~x3"].label == "x2"


def test_choices_are_spelt_as_lavaan_allows(hs):
    model = lb.Model(ONE, hs, group="sex", group_equal="all", missing="FIML")
    assert len(ties(model)) == len(model.spec.program.parameters) == 9


def test_covariances_are_not_taken_for_rows(hs):
    with pytest.raises(lb.DataError, match="sample_cov"):
        lb.Model(ONE, hs.filter(like="x").cov())
