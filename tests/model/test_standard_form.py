import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.backends.prior import draw_directly
from lavbridge.density.restating import as_standard, as_written
from lavbridge.density.values import constrain, evaluate, implied_moments
from tests.support.generated import generate
from tests.support.writings import WRITINGS, growth


def observable(spec, parameters):
    """The observed variables' covariances, slopes, and means less any thresholds."""
    graph, p = spec.graph, len(spec.graph.observed)
    values, density = evaluate(spec.program.prior, parameters)
    assert np.isfinite(density)
    mean, cov = implied_moments(graph, values)
    row, block, item, _ = graph.thresholds.T
    mean = mean.reshape(-1, graph.n_levels, *mean.shape[1:]).sum(axis=1)
    continuous = [j for j, name in enumerate(graph.observed) if name not in spec.data.categories]
    cuts = values[row] - mean[block // graph.n_levels, item, 0]
    return np.concatenate(
        [cov[:, :p, :p], mean[:, :p, 1:], mean[:, continuous, 0], cuts], axis=None
    )


def assert_equivalent(spec):
    standard = spec.standard
    u = (
        np.random.default_rng(0).normal(0, 0.1, (50, len(standard.program.spread)))
        / standard.program.spread
    )
    points, density = constrain(standard.program.prior, u)
    point = points[np.isfinite(density)][0]
    written = as_written(spec, point)
    wanted = observable(standard, point)
    np.testing.assert_allclose(observable(spec, written), wanted, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(
        observable(standard, as_standard(spec, written)), wanted, rtol=1e-5, atol=1e-6
    )


@pytest.mark.parametrize("name", WRITINGS)
def test_it_implies_the_same_distribution(name):
    specs = [model.spec for model in WRITINGS[name]()]
    assert any(spec.standard is not spec for spec in specs) or name == "units_and_origins"
    for spec in specs:
        assert_equivalent(spec)


THREE = "f =~ x1 + x2 + x3\ng =~ x4 + x5 + x6\n"
WAVES = "f =~ x1 + a*x2 + b*x3\ng =~ x4 + a*x5 + b*x6\nh =~ x7 + a*x8 + b*x9\n"
LINE = "i =~ 1*x1 + 1*x2 + 1*x3 + 1*x4\n"
GROUPS = {"group": "school", "group_equal": ["loadings", "intercepts"]}


@pytest.mark.parametrize(
    ("syntax", "options"),
    [
        (THREE + "f =~ x4\nx2 ~~ x5\ng ~ f", {"std_lv": True}),
        (THREE + "g ~ f + ageyr\nf ~ g + sex", {"std_lv": True}),
        (THREE, GROUPS | {"effect_coding": True}),
        (THREE + "g ~ f", GROUPS | {"marker_int_zero": True}),
        (THREE, GROUPS | {"group_partial": ["f=~x2", "x3~1"], "std_lv": True}),
        (WAVES + "g ~ c*f\nh ~ c*g", {"std_lv": True}),
        ("f =~ NA*x1 + a*x1 + b*x2 + c*x3\na + b + c == 3", {}),
        ("f =~ -2*x1 + x2 + x3\nd := 2", {}),
        (THREE + "h =~ x7 + x8 + x9\nk =~ f + g + h\nf ~~ 0*f", {}),
        (LINE + "s =~ 1*x2 + 2*x3 + 3*x4", {"kind": "growth"}),
        (LINE + "s =~ 70*x1 + x2 + x3 + 73*x4\nx9 ~ i + s + 1", {"kind": "growth"}),
        (
            LINE + "s =~ 0*x1 + 1*x2 + 2*x3 + 3*x4\ns ~~ 0*s + 0*i",
            {"kind": "growth", "group": "sex"},
        ),
        ("f =~ x1 + x2 + x3", {"classes": 2}),
    ],
)
def test_other_models_are_restated_exactly(hs, syntax, options):
    spec = lb.Model(syntax, hs, **options).spec
    assert spec.standard is not spec
    assert_equivalent(spec)


@pytest.mark.parametrize(
    ("syntax", "options"),
    [
        ('f =~ x1 + prior("normal(1,.5)")*x2 + x3', {}),
        ("f =~ x1 + x2 + x3", {"priors": {"psi": "gamma(1,.5)[sd]"}}),
        ("f =~ x1 + lower(0)*x2 + x3", {}),
        ("f =~ x1 + a*x2 + b*x3\nd := a - b\nd > 0", {}),
        ("f =~ x1 + x2 + x3\nf ~~ 2*f", {}),
        ("f =~ x1 + x2 + x3\nx4 ~ a*f + a*x5", {}),
        (THREE + 'f ~~ prior("beta(5,2)")*g', {}),
        (THREE + "f ~~ 0.3*g", {}),
        (LINE + "s =~ 0*x1 + 1*x2 + 2*x3 + 3*x4\ni ~~ 0*s", {"kind": "growth"}),
        (LINE + "s =~ 0*x1 + 1*x2 + 2*x3 + 3*x4\ns ~ ageyr", {"kind": "growth"}),
        (
            LINE + "s =~ 0*x1 + 1*x2 + 2*x3 + 3*x4",
            {"kind": "growth", "priors": {"alpha": "normal(0,5)"}},
        ),
    ],
)
def test_what_the_user_has_given_a_meaning_stays(hs, syntax, options):
    spec = lb.Model(syntax, hs, **options).spec
    assert spec.standard is spec


def test_a_factor_with_causes_takes_a_strong_marker(hs):
    spec = lb.Model("f =~ agemo + x4 + x5 + x6\ng =~ x1 + x2 + x3\nf ~ g", hs).spec.standard
    [marker] = [row.rhs for row in spec.rows if row.op == "=~" and not row.free]
    assert marker != "agemo"


@pytest.fixture(scope="module")
def distracting():
    """The u measure one factor, also between clusters. The v are more alike, for other reasons."""
    rng, cluster = np.random.default_rng(0), np.arange(1000) // 10
    f, h, general = rng.normal(size=(3, 1000))
    f = f + 0.6 * rng.normal(size=100)[cluster]
    columns = {f"u{k}": 0.5 * f + 0.8 * rng.normal(size=1000) for k in range(3)}
    columns |= {f"v{k}": h + 0.4 * rng.normal(size=1000) for k in range(5)}
    columns |= {f"g{k}": general + 0.3 * rng.normal(size=1000) for k in range(5)}
    columns |= {f"s{k}": columns[f"u{k}"] + 0.4 * general for k in range(3)}
    x = rng.normal(size=100)[cluster]
    return pd.DataFrame(columns).assign(x=x, cluster=cluster, half=cluster % 2)


CROSSED = "f =~ u0 + u1 + u2 + v0 + v1\nh =~ v0 + v1 + v2 + v3 + v4\n"
SPECIFIC = "f =~ g0 + g1 + s0 + s1 + s2\nh =~ g0 + g1 + g2 + g3 + g4 + s0 + s1 + s2\n"
LEVELS = "level: 1\nh =~ v0 + v1 + v2\nk =~ u0 + u1 + u2\nlevel: 2\n"


@pytest.mark.parametrize(
    ("syntax", "options"),
    [
        (CROSSED + "k =~ x\nf + h ~ k", {}),
        (CROSSED, {"group": "half", "group_equal": "loadings", "std_lv": True}),
        ("f =~ u0 + u1 + u2 + v0 + v1\nv0 ~~ v1\nk =~ x\nf ~ k", {}),
        (SPECIFIC + "k =~ x\nf ~ k", {"std_lv": True}),
        (LEVELS + "f =~ u0 + u1 + u2 + v0 + v1 + v2\nf ~ x", {"cluster": "cluster"}),
    ],
)
def test_indicators_that_are_alike_for_another_reason_make_no_marker(distracting, syntax, options):
    spec = lb.Model(syntax, distracting, **options).spec.standard
    [marker] = {row.rhs for row in spec.rows if (row.lhs, row.op, row.free) == ("f", "=~", False)}
    assert marker[0] in "us"


@pytest.mark.filterwarnings("ignore::lavbridge.LavbridgeWarning")
@pytest.mark.parametrize("seed", range(40))
def test_generated_models_are_restated_exactly_and_their_priors_can_be_drawn(seed):
    case = generate(seed, n=60)
    way = [{}, {"std_lv": True}, {"effect_coding": True}, {"marker_int_zero": True}][seed % 4]
    options = {name: x for name, x in case.options.items() if name != "std_lv"}
    spec = lb.Model(case.syntax, case.data, **options, **way).spec
    assert_equivalent(spec)
    draws = draw_directly(spec.standard, 20, np.random.default_rng(seed))
    assert np.isfinite(evaluate(spec.program.prior, as_written(spec, draws))[1]).all()


def test_squared_calendar_years_are_refused():
    with pytest.raises(lb.ModelError, match="time scores of q are too far from zero"):
        lb.Model(growth(2015, 2), lb.dataset("Demo.growth"), "growth")
