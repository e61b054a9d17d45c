"""The quadrature likelihood against a brute-force integral and against finite differences."""

import numpy as np
import pytest

import lavbridge as lb
from lavbridge.density.likelihood import is_accurate, marginal_likelihood
from lavbridge.density.quadrature import values_at
from lavbridge.density.target import casewise_log_likelihoods, log_likelihoods, new_target
from lavbridge.kernels.quadrature import new_work
from tests.support.items import casewise_by_brute_force, responses

ONE, TWO = "f =~ y1 + y2 + y3 + y4\n", "f =~ y1 + y2 + y3\n g =~ y4 + y5 + y6\n"
TIED = {"group": "school", "group_equal": ["loadings", "thresholds"]}
MODELS = {
    "marker": (ONE, ["f"], {}),
    "groups": (ONE, ["f"], TIED | {"std_lv": True}),
    "covariates and DIF": (ONE + "f ~ x + sex + x:sex\n y2 ~ sex\n y3 ~ x", ["f"], {}),
    "continuous indicators": ("f =~ c1 + y1 + y2 + y3 + c2\n c1 ~~ c2\n f ~ x", ["f"], TIED),
    "observed mediator": (ONE + "f ~ m\n m ~ x\n y2 ~ m", ["f"], {}),
    "covariate with holes": (ONE + "f ~ c1 + x", ["f"], {}),
    "probit regression": ("y3 ~ x + sex", [], {}),
    "item without a factor": (ONE + "y5 ~ x\n f ~~ 0*y5", ["f"], {}),
    "two factors": (TWO, ["f", "g"], {"std_lv": True}),
    "structural": (TWO + "g =~ c1 + c2\n g ~ f + x\n f ~ sex\n y5 ~ sex", ["f", "g"], TIED),
    "cross-loading": (TWO + "f =~ y5 + y6", ["f", "g"], {"group": "school"}),
    "all on both": ("f =~ 1*y1 + 1*y2 + 1*y3\n g =~ -1*y1 + .5*y2 + 2*y3", ["f", "g"], {}),
    "logit": (ONE + "f ~ x\n y3 ~ sex", ["f"], TIED | {"link": "logit"}),
    "logit, cross-loading": (TWO + "f =~ y5 + c1", ["f", "g"], {"link": "logit"}),
    "gpcm": (ONE + "f ~ x\n y3 ~ x", ["f"], TIED | {"link": "gpcm"}),
    "gpcm, cross-loading": (TWO + "g =~ y3 + c1", ["f", "g"], {"link": "gpcm"}),
    "gpcm, no factor": ("y3 ~ x + sex", [], {"link": "gpcm"}),
    "second order": (TWO + "k =~ c1 + c2\n h =~ f + g + k", ["f", "g"], {}),
}


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(1), 60
    scores = rng.standard_normal((n, 1))
    cuts = [[0], [-0.5, 0.5], np.linspace(-1.4, 1.4, 6), [0.3], [-0.3, 0.6], [0]]
    frame = responses(rng, scores, np.full((6, 1), 0.8), cuts)
    for name in ("c1", "c2", "x", "m"):
        frame[name] = 3 + 0.6 * scores[:, 0] + rng.standard_normal(n)
    holes = ["y1", "y2", "y5", "c1", "c2"]
    frame[holes] = frame[holes].mask(rng.random((n, 5)) < 0.15)
    return frame.assign(sex=rng.integers(2, size=n), school=rng.choice(["a", "b"], n))


def spec_of(syntax, frame, **options):
    ordered = [
        name for name in frame if name[0] == "y" and name in syntax.replace("*", " ").split()
    ]
    return lb.Model(syntax, frame, ordered=ordered, **options).spec


def some_values(spec, **named):
    u = np.random.default_rng(2).normal(0, 0.25, len(spec.program.spread)) / spec.program.spread
    values = values_at(spec, u)
    for k, row in enumerate(spec.rows):
        values[k] = named.get(row.name, values[k])
    return values


def casewise_error(spec, values, factors, **grid):
    target = new_target(spec, marginal_likelihood(spec, values, casewise=True))
    ours = casewise_log_likelihoods(target, values, len(spec.data.cases.values))[0]
    assert ours.sum() == pytest.approx(log_likelihoods(target, values)[0][0], abs=1e-8)
    return abs(ours - casewise_by_brute_force(spec, values, factors, **grid)).max()


@pytest.mark.parametrize("name", MODELS)
def test_values_and_gradient(name, data):
    syntax, factors, options = MODELS[name]
    spec = spec_of(syntax, data, **options)
    values = some_values(spec)
    assert casewise_error(spec, values, factors) < 2e-4
    likelihood = marginal_likelihood(spec, values)
    fine = likelihood._replace(grid=likelihood.grid._replace(spacing=0.9, reach=7.0))
    free = [k for k, row in enumerate(spec.rows) if row.free]
    steps, target = 1e-5 * np.eye(len(values))[free], new_target(spec, fine)
    numerical = (
        log_likelihoods(target, values + steps)[0] - log_likelihoods(target, values - steps)[0]
    ) / 2e-5
    for each, tolerance in ((fine, 1e-4), (likelihood, 0.02)):
        gradient = log_likelihoods(new_target(spec, each), values, derive=True)[1][0]
        np.testing.assert_allclose(gradient[free], numerical, atol=tolerance)


@pytest.mark.parametrize("correlation", [0.95, -0.999])
def test_high_factor_correlations(correlation, data):
    spec = spec_of(TWO, data, std_lv=True)
    assert casewise_error(spec, some_values(spec, **{"f~~g": correlation}), ["f", "g"]) < 2e-4


def test_a_grid_short_of_room_stays_near_the_truth_and_is_found_out(data):
    spec = spec_of(TWO, data, std_lv=True)
    values = some_values(spec, **{"f~~g": 1 - 1e-9})
    roomy = marginal_likelihood(spec)
    cramped = roomy._replace(grid=roomy.grid._replace(capacity=16), work=new_work(*roomy[:3], 16))
    truth = casewise_by_brute_force(spec, values, ["f", "g"]).sum()
    assert log_likelihoods(new_target(spec, roomy), values)[0][0] == pytest.approx(truth, abs=0.02)
    assert not is_accurate(spec, cramped, values)


@pytest.mark.parametrize(
    ("n_items", "loading", "cuts"),
    [(80, 1.0, [-1, 0, 1]), (8, 12.0, [0.0]), (25, 1.0, [3.3]), (25, 1.0, [-3.3])],
    ids=["long", "sharp", "one percent", "ninety-nine percent"],
)
@pytest.mark.parametrize("link", ["probit", "logit", "gpcm"])
def test_hard_tests_with_people_at_both_extremes(n_items, loading, cuts, link):
    rng = np.random.default_rng(3)
    frame = responses(
        rng, rng.standard_normal((20, 1)), np.full((n_items, 1), loading), [cuts] * n_items
    )
    frame.iloc[0], frame.iloc[1], frame.iloc[2] = 0, len(cuts), np.arange(n_items) % (len(cuts) + 1)
    spec = spec_of("f =~ " + " + ".join(frame), frame, std_lv=True, link=link)
    named = {f"f=~{y}": loading for y in frame}
    named |= {f"{y}|t{k + 1}": cut for y in frame for k, cut in enumerate(cuts)}
    assert casewise_error(spec, some_values(spec, **named), ["f"], n_points=1201, reach=10) < 2e-3


@pytest.mark.parametrize(
    "syntax",
    [
        ONE + "y1 ~~ y2",
        ONE + "m ~ y1",
        ONE + "y2 ~ c1",
        TWO + "f ~~ 1*g",
        "f =~ y1 + y2\n g =~ y3 + y4\n h =~ y5 + y6",
    ],
)
def test_other_models_have_no_quadrature(syntax, data):
    spec = spec_of(syntax, data, std_lv=True)
    assert marginal_likelihood(spec, some_values(spec)) is None
