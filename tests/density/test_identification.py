"""Parameters that only their priors identify are named, and no others."""

import numpy as np
import pytest

import lavbridge as lb
from lavbridge.density.identification import unidentified
from tests.support.examples import HS
from tests.support.generated import generate

LEVELS = "level: 1\nfw =~ y1 + y2 + y3\nfw ~ x1\nlevel: 2\nfb =~ y1 + y2 + y3\nfb ~ w1"


def flat(model):
    return set(unidentified(model.spec, np.zeros(len(model.spec.program.parameters))))


@pytest.mark.parametrize("seed", range(20, 28))
def test_generated_models_are_identified(seed):
    assert flat(generate(seed, n=60).model()) == set()


@pytest.mark.parametrize(
    ("syntax", "options"),
    [
        (HS + "\ng =~ visual + textual + speed", {"std_lv": True}),
        (HS + "\ng =~ " + " + ".join(f"x{k}" for k in range(1, 10)), {"orthogonal": True}),
        (HS, {"effect_coding": True, "group": "sex", "group_equal": ["loadings", "intercepts"]}),
        ("f =~ x1 + x2\ng =~ x4 + x5", {}),
        ("f =~ x4 + x5 + x6\nf ~ year + x1 + year:x1", {}),
        ("f =~ large + small + x6", {}),
        ("f =~ i4 + i5 + i6\nf ~ year", {"ordered": True}),
        (
            "f =~ i4 + i5 + i6",
            {"ordered": True, "group": "sex", "group_equal": ["loadings", "thresholds"]},
        ),
        ("i4 ~ year", {"ordered": True}),
    ],
)
def test_identified_models_raise_no_alarm(hs, syntax, options):
    items = {f"i{k}": np.digitize(hs[f"x{k}"].rank(), [80, 200]) for k in (4, 5, 6)}
    data = hs.assign(year=hs.ageyr + 2005, large=hs.x4 * 1e6 + 1e9, small=hs.x5 * 1e-6, **items)
    assert flat(lb.Model(syntax, data, **options)) == set()


@pytest.mark.parametrize("ordered", [False, True])
def test_two_level_models_raise_no_alarm(ordered):
    data = lb.dataset("Demo.twolevel")
    if ordered:
        data[["y1", "y2", "y3"]] = data[["y1", "y2", "y3"]] > 0
    assert flat(lb.Model(LEVELS, data, cluster="cluster", ordered=ordered)) == set()


@pytest.mark.parametrize(
    ("syntax", "names"),
    [
        ("f =~ NA*x1 + x2 + x3", {"f=~x1", "f=~x2", "f=~x3", "f~~f"}),
        ("f =~ x1 + x2 + x3\nf ~ 1", {"f~1", "x1~1", "x2~1", "x3~1"}),
        ("x1 ~ x2\nx2 ~ x1\nx3 ~~ x3", {"x1~x2", "x2~x1", "x1~~x1", "x2~~x2", "x1~1", "x2~1"}),
        ("early ~~ late + x1\nlate ~~ x1", {"early~~late"}),
    ],
)
def test_the_parameters_in_a_flat_direction_are_named(hs, syntax, names):
    data = hs.assign(early=hs.x4.where(hs.index < 150), late=hs.x5.where(hs.index >= 150))
    assert flat(lb.Model(syntax, data)) == names


def test_such_a_model_is_fitted_with_a_warning(hs):
    with pytest.warns(lb.IdentificationWarning, match="do not identify f=~x4, f=~x5, f=~x6, f~~f"):
        fit = lb.cfa("f =~ NA*x4 + x5 + x6", hs, priors={"lambda": "normal(1,.2)"}, seed=1, cores=1)
    assert fit.converged
