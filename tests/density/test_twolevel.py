"""The two-level likelihood against lavaan, and against one normal density for each cluster."""

from functools import cache

import numpy as np
import pytest

import lavbridge as lb
from lavbridge.density.target import casewise_log_likelihoods, log_likelihoods, new_target
from lavbridge.density.twolevel import twolevel_likelihood
from tests.support.clusters import (
    ANOVA,
    EVERY_ROLE,
    EVERY_ROLE_IN_GROUPS,
    ONE_FACTOR,
    SINGULAR,
    brute_force,
    clustered,
    lavaan_at,
    planned_holes,
    random_point,
    with_holes,
)

UNEQUAL = [1, 1, 2, 7, 12, 30, *[3] * 30, *[5] * 14]
SPLIT = "level: 1\n y1 ~ x\n y2 ~ y1\nlevel: 2\n y1 ~ x + w\n y2 ~ y1"
SATURATED = "level: 1\n fw =~ y1 + y2 + y3\nlevel: 2\n y1 ~~ y2 + y3\n y2 ~~ y3"
EMPTY = "level: 1\n fw =~ y1 + y2 + y3\nlevel: 2\n y1 ~~ 0*y1\n y2 ~~ 0*y2\n y3 ~~ 0*y3"


def ragged():
    """Rows and a whole school without a level-1 outcome, and level-2 values on one row only."""
    frame = with_holes(clustered(UNEQUAL))
    blank = (frame["school"] == "school 3") | (frame.index % 11 == 0)
    frame.loc[blank, ["y1", "y2", "y3", "y4"]] = np.nan
    return frame.assign(v1=frame["v1"].where(frame.groupby("school").cumcount() == 1))


SHARED_WITH_LAVAAN = {
    "every role": (EVERY_ROLE, clustered(UNEQUAL), {}),
    "holes": (EVERY_ROLE, with_holes(clustered(UNEQUAL)), {}),
    "planned holes": (EVERY_ROLE, planned_holes(), {}),
    "groups": (EVERY_ROLE_IN_GROUPS, clustered(UNEQUAL), {"group": "sector"}),
    "groups with holes": (
        EVERY_ROLE_IN_GROUPS,
        with_holes(clustered(UNEQUAL)),
        {"group": "sector"},
    ),
    "saturated": (SATURATED, clustered(UNEQUAL), {}),
    "nearly singular": (SINGULAR.replace("0*", "0.0001*"), with_holes(clustered(UNEQUAL)), {}),
    "one variable": (ANOVA, clustered(UNEQUAL), {}),
}
CASES = SHARED_WITH_LAVAAN | {
    # lavaan puts 0.0001 in the place of a level-2 variance that is fixed at zero.
    "singular": (SINGULAR, with_holes(clustered(UNEQUAL)), {}),
    "ragged": (EVERY_ROLE, ragged(), {}),
    "split covariate": (SPLIT, with_holes(clustered(UNEQUAL)), {}),
    "empty level": (EMPTY, with_holes(clustered(UNEQUAL)), {}),
    "nearly all of size one": (ONE_FACTOR, clustered([2, *[1] * 40]), {}),
}


@cache
def at_random_values(name):
    syntax, frame, options = CASES[name]
    spec = lb.Model(syntax, frame, kind="sem", cluster="school", **options).spec
    return spec, new_target(spec, twolevel_likelihood(spec)), random_point(spec)[1]


@pytest.mark.parametrize("name", CASES)
def test_equals_one_normal_density_for_each_cluster(name):
    spec, target, values = at_random_values(name)
    expected = brute_force(spec, values)
    apart = new_target(spec, twolevel_likelihood(spec, casewise=True))
    assert log_likelihoods(target, values)[0][0] == pytest.approx(sum(expected), abs=1e-8)
    found = casewise_log_likelihoods(apart, values, len(expected))[0]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_gradient_equals_differences(name):
    spec, target, values = at_random_values(name)
    free = [k for k, row in enumerate(spec.rows) if row.free]
    steps = 1e-6 * np.eye(len(values))[free]
    up, down = (log_likelihoods(target, values + sign * steps)[0] for sign in (1, -1))
    gradient = log_likelihoods(target, values, derive=True)[1][0, free]
    np.testing.assert_allclose(gradient, (up - down) / 2e-6, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("name", SHARED_WITH_LAVAAN)
def test_value_and_gradient_equal_lavaans(name):
    spec, target, values = at_random_values(name)
    code = """
    exported <- lavaan::lav_export_estimation(fit)
    slope <- exported$gradient_function(exported$starting_values, fit)
    list(value = as.numeric(lavaan::logLik(fit)), gradient = c(0, slope)[table$free[ours] + 1])
    """
    theirs = lavaan_at(spec, CASES[name][1], values, code)
    value, gradient = log_likelihoods(target, values, derive=True)
    assert value[0] == pytest.approx(theirs["value"], abs=1e-8)
    free = [row.free for row in spec.rows]
    n = spec.data.description.n
    expected = -n.sum() * np.array(theirs["gradient"])
    if not spec.data.description.incomplete.any():
        # With complete data, lavaan's gradient carries each group's share of the rows once more.
        expected *= n.sum() / n[[row.group - 1 for row in spec.rows]]
    np.testing.assert_allclose(gradient[0, free], expected[free], rtol=0, atol=1e-8)


def test_the_layout_does_not_grow_with_the_number_of_clusters():
    few, many = (
        twolevel_likelihood(lb.Model(EVERY_ROLE, clustered([4, 9] * n), cluster="school").spec)
        for n in (20, 400)
    )
    assert many.means.y.shape == few.means.y.shape
    assert many.deviations.y.shape == few.deviations.y.shape
    assert many.cost == few.cost


def test_a_singular_within_covariance_gives_nan():
    spec, target, values = at_random_values("holes")
    flat = np.where([row.op == "~~" and row.level == 1 for row in spec.rows], 0.0, values)
    apart = new_target(spec, twolevel_likelihood(spec, casewise=True))
    assert np.isnan(log_likelihoods(target, flat)[0]).all()
    assert np.isnan(casewise_log_likelihoods(apart, flat, len(UNEQUAL))).all()


def test_large_means_cost_no_precision():
    spec, target, values = at_random_values("saturated")
    frame = CASES["saturated"][1]
    moved = lb.Model(SATURATED, frame.assign(y1=frame["y1"] + 1e6), cluster="school").spec
    shift = 1e6 * np.array([row.name == "y1~1.l2" for row in spec.rows])
    found = log_likelihoods(new_target(moved, twolevel_likelihood(moved)), values + shift)[0]
    assert found == pytest.approx(log_likelihoods(target, values)[0], abs=1e-6)
