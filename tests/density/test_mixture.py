"""A mixture's likelihood against its formula, and relabelling against the likelihood."""

from itertools import permutations

import numpy as np
import pytest
from scipy import special, stats

import lavbridge as lb
from lavbridge.density.labelling import Labelling
from lavbridge.density.mixture import memberships, mixture_likelihood
from lavbridge.density.orientation import aligned
from lavbridge.density.target import casewise_log_likelihoods, log_densities, new_target
from lavbridge.density.values import constrain, row_values
from tests.support import mixtures

DATA = mixtures.factor(60, 1).assign(w=np.random.default_rng(0).normal(3, 2, 60).round())
HOLED = mixtures.with_holes(DATA, ["x1", "x2", "x3", "u1", "u2", "u3"], 0.25)
FACTOR, ITEMS = "f =~ x1 + x2 + x3", "f =~ u1 + u2 + u3"


def anywhere(spec, n=1):
    """Points in u at which the classes differ."""
    noise = np.random.default_rng(2).standard_normal((n, len(spec.program.spread)))
    return 0.3 * noise / spec.program.spread


def casewise(spec, parameters):
    values = row_values(spec, parameters)
    target = new_target(spec, mixture_likelihood(spec, values))
    return casewise_log_likelihoods(target, values, len(DATA))


def check_against(spec, log_density, tolerance):
    """`log_density(value)` gives each row's within a class, from that class's rows by name."""
    u = anywhere(spec)
    parameters = constrain(spec.program.prior, u)[0]
    values = row_values(spec, parameters)
    named = [
        {r.lhs + r.op + r.rhs: x for r, x in zip(spec.rows, values[0], strict=True) if r.group == c}
        for c in range(1, spec.n_classes + 1)
    ]
    logits = [value["class~1"] + value["class~w"] * DATA.w for value in named]
    joint = special.log_softmax(logits, axis=0) + [log_density(value) for value in named]
    expected, likelihood = special.logsumexp(joint, axis=0), mixture_likelihood(spec, values)
    np.testing.assert_allclose(casewise(spec, parameters)[0], expected, atol=tolerance)
    found = next(memberships(spec, likelihood, values))
    np.testing.assert_allclose(found, np.exp(joint - expected), atol=tolerance)

    target, steps = new_target(spec, likelihood), 1e-4 * np.eye(u.size)
    density, gradient = log_densities(target, u)
    prior = constrain(target.tape, u)[1]
    np.testing.assert_allclose(density - prior, expected.sum(), atol=10 * tolerance)
    up, down = (log_densities(target, u + x, derive=False)[0] for x in (steps, -steps))
    np.testing.assert_allclose(gradient[0], (up - down) / 2e-4, atol=1e-6 + 10 * tolerance)


def test_continuous_rows_with_holes():
    def log_density(value):
        names = ["x1", "x2", "x3"]
        loadings = np.array([value[f"f=~{name}"] for name in names])
        cov = value["f~~f"] * np.outer(loadings, loadings)
        cov += np.diag([value[f"{name}~~{name}"] for name in names])
        mean = np.outer(value["f~w"] * DATA.w, loadings) + [value[f"{name}~1"] for name in names]
        gaps = HOLED[names].to_numpy() - mean
        return [
            stats.multivariate_normal(cov=cov[np.ix_(seen, seen)]).logpdf(gap[seen])
            for gap, seen in zip(gaps, ~np.isnan(gaps), strict=True)
        ]

    model = lb.Model(FACTOR + "; f ~ w", HOLED, classes=3, class_covariates="w", group_equal=[])
    check_against(model.spec, log_density, 1e-9)


@pytest.mark.parametrize(("link", "cdf"), [("probit", special.ndtr), ("logit", special.expit)])
def test_items_beside_a_continuous_indicator(link, cdf):
    def log_density(value):
        points, weights = special.roots_hermitenorm(200)
        f = value["f~1"] + np.sqrt(value["f~~f"]) * points
        density = stats.norm.pdf(
            DATA[["x1"]].to_numpy(), value["x1~1"] + value["f=~x1"] * f, np.sqrt(value["x1~~x1"])
        )
        for name in ("u1", "u2", "u3"):
            cuts = np.array([-np.inf, value[f"{name}|t1"], value[f"{name}|t2"], np.inf])
            chances = np.diff(cdf(cuts[:, None] - value[f"f=~{name}"] * f), axis=0)
            seen = HOLED[name].notna().to_numpy()
            density[seen] *= chances[HOLED[name][seen].astype(int)]
        return np.log(density @ weights / weights.sum())

    options = {"ordered": ["u1", "u2", "u3"], "link": link, "class_covariates": "w"}
    check_against(lb.Model(ITEMS + " + x1", HOLED, classes=2, **options).spec, log_density, 1e-4)


@pytest.mark.parametrize(
    ("syntax", "options"),
    [
        ("x1 ~ w; x2 ~~ c(a, b, d)*x2", {"class_covariates": "w"}),
        (FACTOR + "; x4 ~ f", {}),
        (FACTOR + "; f ~ w", {"std_lv": True, "group_equal": ["loadings", "intercepts"]}),
        (FACTOR, {"std_lv": True, "group_equal": []}),
        ("u1 | t1; u2 | t1", {}),
        (ITEMS, {"ordered": True}),
        (ITEMS, {"ordered": True, "group_equal": ["loadings", "thresholds"]}),
    ],
)
def test_relabelling_keeps_the_likelihood_and_is_undone(syntax, options):
    spec = lb.Model(syntax, DATA, classes=3, **options).spec
    labelling, point = Labelling(spec), constrain(spec.program.prior, anywhere(spec))[0][0]
    images = np.array([labelling.permuted(point, order) for order in permutations(range(3))])
    assert len(np.unique(images.round(6), axis=0)) == 6
    each = casewise(spec, images)
    np.testing.assert_allclose(each, np.tile(each[0], (6, 1)), atol=1e-6)
    np.testing.assert_allclose(aligned(spec, images, point), np.tile(point, (6, 1)), atol=1e-9)


@pytest.mark.parametrize(
    ("syntax", "kind"),
    [
        ("x1 ~ c(a, b, d)*1; gap := a - b", [0, 0, 0]),
        ("x1 ~ c(a, b, d)*1; a > -9; b > -9; d > -9", [0, 0, 0]),
        ("x1 ~ c(a, b, d)*1; b > -900", [0, 1, 0]),
        ("x1 ~ c(a, b, d)*1; a < b", [0, 1, 2]),
        ("x1 ~ c(0, NA, NA)*1", [0, 1, 1]),
        ("x1 ~ 1; x1 ~~ c(v, v, other)*x1", [0, 0, 2]),
        ('x1 ~ prior(c("normal(0,1)", "normal(3,1)", "normal(0,1)"))*1', [0, 1, 0]),
        (FACTOR + '; x1 ~ prior("normal(0,.1)")*1', [0, 1, 1]),
        (FACTOR + "; f =~ c(a, b, d)*x4", [0, 1, 1]),
    ],
)
def test_only_classes_that_the_model_treats_alike_are_exchanged(syntax, kind):
    assert Labelling(lb.Model(syntax, DATA, classes=3).spec).kind.tolist() == kind
