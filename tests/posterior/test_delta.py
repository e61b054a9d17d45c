"""lavaan fits both parameterizations: our map must take its theta estimates to its delta ones."""

import numpy as np
import pytest

import lavbridge as lb
from lavbridge.posterior.delta import on_reported_scale
from tests.support.items import responses
from tests.support.r import r

pytestmark = pytest.mark.filterwarnings("ignore::lavbridge.ConvergenceWarning")

ITEMS = ["y1", "y2", "y3", "y4"]
ONE = "f =~ y1 + y2 + y3 + y4\n"
INVARIANT = {"group": "g", "group_equal": ["loadings", "thresholds"]}
SAME_MODEL = {
    "marker, covariates, residual covariance": (ONE + "f ~ b*x\n y2 ~ x\n y1 ~~ y3\n d := 2*b", {}),
    "unit variance": (ONE + "f =~ c", {"std_lv": True}),
    "structural": ("f =~ y1 + y2\n h =~ y3 + y4\n h ~ f\n c ~ h", {}),
    "no factor": ("y1 ~ x\n y2 + y3 + y4 ~ y1", {}),
    "equal thresholds": (ONE, {"group": "g", "group_equal": ["thresholds"]}),
    "invariant, unit variance": (
        ONE,
        {"group": "g", "group_equal": ["loadings", "thresholds", "intercepts"], "std_lv": True},
    ),
    "partly invariant": (ONE, INVARIANT | {"group_partial": ["f=~y2", "y2|t1"]}),
    "equal loadings": ("f =~ y1 + a*y2 + a*y3 + y4", {"std_lv": True}),
    "item features": (
        "f =~ 1*y1 + 1*y2 + 1*y3 + 1*y4\n y1 | a*t1\n y2 | b*t1\n y3 | d*t1\n d == 2*b - a",
        {},
    ),
}
FIT_IN_R = """
names(options) <- gsub("_", ".", names(options))
fixed <- list(syntax, frame, ordered = items, parameterization = scale, se = "none", test = "none")
fit <- do.call(lavaan::sem, c(options, fixed))
table <- lavaan::parTable(fit)
as.list(setNames(table$est, paste(table$lhs, table$op, table$rhs, table$block)))
"""


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(4), 1200
    x, g = rng.standard_normal(n), np.arange(n) % 2
    scores = 0.5 * x + 0.3 * g + (1 + 0.2 * g) * rng.standard_normal(n)
    frame = responses(rng, scores[:, None], [[1.0], [0.7], [1.2], [0.8]], [[-0.8, 0, 0.9]] * 4)
    return frame.assign(x=x, g=g + 1, c=scores + rng.standard_normal(n))


def lavaans(spec, frame, options, scale):
    options = {name: tuple(v) if isinstance(v, list) else v for name, v in options.items()}
    found = r(
        FIT_IN_R,
        syntax=spec.layout.syntax,
        frame=frame,
        items=tuple(ITEMS),
        options=options | {"meanstructure": True},
        scale=scale,
    )
    return np.array([found[f"{w.lhs} {w.op} {w.rhs} {w.block + 1}"] for w in spec.rows])


@pytest.mark.parametrize("name", SAME_MODEL)
def test_lavaans_theta_estimates_map_to_its_delta_ones(name, data):
    syntax, options = SAME_MODEL[name]
    specs = {
        scale: lb.Model(syntax, data, ordered=ITEMS, parameterization=scale, **options).spec
        for scale in ("theta", "delta")
    }
    expected = {scale: lavaans(spec, data, options, scale) for scale, spec in specs.items()}
    sampled = np.where([row.op == "~*~" for row in specs["theta"].rows], 1.0, expected["theta"])
    for scale, spec in specs.items():
        np.testing.assert_allclose(on_reported_scale(spec, sampled), expected[scale], atol=2e-4)


@pytest.mark.parametrize(
    ("syntax", "options", "named"),
    [
        (ONE + "y2 | a*t1\n y3 | a*t1", {}, r"tying y3\|t1 to y2\|t1"),
        ("f =~ y1 + 0.5*y2 + y3 + y4", {}, "fixing f=~y2 at 0.5"),
        (ONE + "y2 | 0.3*t2", {}, r"fixing y2\|t2"),
        ("f =~ y1 + a*y2 + b*y3 + y4\n a > b", {}, "the constraint 'a > b'"),
        ("f =~ y1 + a*y2 + y3 + y4\n a > 0.5", {}, "f=~y2|a > 0.5"),
        (ONE, {"group": "g", "group_equal": "loadings"}, "tying f=~y2.g2"),
        (ONE, {"group": "g", "group_equal": ["loadings", "thresholds", "residuals"]}, "residuals"),
        (ONE + "y1 ~~ 2*y1", {}, "y1~~y1 is not a parameter"),
        (ONE + "y1 ~*~ c(1, 1)*y1", INVARIANT, "Fixing the scale factor y1"),
    ],
)
def test_a_different_delta_model_is_refused_by_name(syntax, options, named, data):
    with pytest.raises(lb.ModelError, match=named):
        lb.Model(syntax, data, ordered=ITEMS, parameterization="delta", **options)


def test_a_bound_at_zero_holds_on_both_scales(data):
    lb.Model("f =~ y1 + a*y2 + y3 + y4\n a > 0", data, ordered=ITEMS, parameterization="delta")


@pytest.fixture(scope="module")
def fits(data):
    syntax = "f =~ y1 + c(a, a)*y2 + y3 + y4\n twice := 2*a"
    options = INVARIANT | {"ordered": True, "seed": 1, "cores": 1, "chains": 1, "draws": 300}
    return {s: lb.cfa(syntax, data, parameterization=s, **options) for s in ("theta", "delta")}


@pytest.fixture(params=["theta", "delta"])
def scale(request):
    return request.param


@pytest.fixture
def fit(fits, scale):
    return fits[scale]


def test_each_delta_draw_is_the_theta_draw_over_the_first_groups_sds(fits):
    theta, delta = fits["theta"].draws(), fits["delta"].draws()
    loading = {item: theta.get(f"f=~{item}", 1.0) for item in ITEMS}
    sd = {item: np.sqrt(loading[item] ** 2 * theta["f~~f"] + 1) for item in ITEMS}
    expected = {name: theta[name] / sd["y1"] ** 2 for name in ("f~~f", "f~~f.g2")}
    for item in ITEMS:
        variance = loading[item] ** 2 * theta["f~~f.g2"] + theta[f"{item}~~{item}.g2"]
        expected[f"{item}~*~{item}.g2"] = sd[item] / np.sqrt(variance)
        expected[f"{item}~~{item}.g2"] = theta[f"{item}~~{item}.g2"] / sd[item] ** 2
        expected[f"{item}~1.g2"] = theta[f"{item}~1.g2"] / sd[item]
        expected |= {name: x / sd[item] for name, x in theta.filter(like=f"{item}|").items()}
        expected |= {
            name: x * sd["y1"] / sd[item] for name, x in theta.filter(like=f"f=~{item}").items()
        }
    for name, found in delta.drop(columns="twice").items():
        np.testing.assert_allclose(found, expected[name], rtol=1e-9, err_msg=name)


def test_the_posterior_stands_beside_wlsmv_on_the_same_scale(fit, scale, data):
    both, spec = fit.compare_lavaan(), fit._posterior.spec
    theirs = lavaans(spec, data, INVARIANT, scale)[spec.reported]
    np.testing.assert_allclose(both["lavaan_est"], theirs, atol=2e-4)
    np.testing.assert_allclose(both[["mean", "sd"]], fit.draws().agg(["mean", "std"]).T)
    np.testing.assert_allclose(both["gap"] * both["sd"], both["mean"] - both["lavaan_est"])
    estimated = both.query("note == ''")
    assert len(estimated) >= len(both) - len(ITEMS)
    np.testing.assert_allclose(estimated["sd"], estimated["lavaan_se"], rtol=0.3)
    np.testing.assert_allclose(fit.draws()["twice"], 2 * fit.draws()["f=~y2"])


def test_the_r_object_holds_the_reported_numbers(fit):
    theirs = r(
        """table <- lavaan::parameterEstimates(fit)
        as.list(setNames(table$est, paste(table$lhs, table$op, table$rhs, table$group)))""",
        fit=fit.to_r(),
    )
    for row in fit.parameters().itertuples():
        # lavaan works out scale factors and residual variances from the other means.
        derived = row.lhs in ITEMS and row.op in ("~~", "~*~")
        found = theirs[f"{row.lhs} {row.op} {row.rhs} {row.group}"]
        assert found == pytest.approx(row.mean, abs=0.02 if derived else 1e-8)
