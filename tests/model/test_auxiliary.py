"""Parameters outside the path graph, and the options that choose a family."""

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.backends.prior import draw_directly
from lavbridge.density.values import constrain, row_values
from lavbridge.model.auxiliary import Auxiliary, auxiliary_table
from lavbridge.model.layout import Layout
from lavbridge.model.options import Options, checked_options
from lavbridge.model.spec import Family, assemble

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=["x1", "x2", "x3"])
FACTOR = "f =~ x1 + x2 + x3"


@pytest.fixture(scope="module")
def spec():
    """Twenty pairs of uniform probabilities, each cut to a sum below one."""
    items = lb.Model(FACTOR, (FRAME > 0).astype(int), ordered=True).spec.data
    parameters = [
        Auxiliary(f"x{j}", "|", name, name, "beta(1,1)", 0.2, label=f"{name}{j}")
        for j in range(20)
        for name in ("guess", "slip")
    ]
    statements = [(f"slip{j}", "<", f"1 - guess{j}") for j in range(20)]
    table = auxiliary_table(parameters, [*statements, ("gap", ":=", "1 - slip1 - guess1")])
    return assemble(Layout("", "cdm", Options(), table), items, {})


def test_every_u_meets_the_supports_and_constraints(spec):
    u = np.random.default_rng(1).normal(size=(100, 40)) * 10
    parameters, density = constrain(spec.program.prior, u)
    assert spec.family is Family.CDM
    assert np.isfinite(density).all()
    assert (parameters > 0).all()
    assert (row_values(spec, parameters)[:, -1] > 0).all()


def test_separate_cuts_are_drawn_directly(spec):
    draws = draw_directly(spec, 4000, np.random.default_rng(1))
    assert (draws[:, ::2] + draws[:, 1::2] < 1).all()
    np.testing.assert_allclose(draws.mean(axis=0), 1 / 3, atol=4.5 * (1 / 18 / 4000) ** 0.5)


def test_latent_dist_gives_degrees_of_freedom():
    spec = lb.Model(FACTOR, FRAME, latent_dist={"f": "student_t(4.5)"}).spec
    assert (spec.family, spec.latent_df) == (Family.HEAVY_TAILED, {"f": 4.5})
    assert lb.Model(FACTOR, FRAME, latent_dist={"f": "normal"}).spec.family is Family.NORMAL
    with pytest.raises(lb.ModelError, match="'x1', which is not a latent variable"):
        lb.Model(FACTOR, FRAME, latent_dist={"x1": "student_t(4)"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": 0}, "whole number"),
        ({"classes": 2.5}, "whole number"),
        ({"classes": True}, "whole number"),
        ({"classes": "2"}, "whole number"),
        ({"class_covariates": ["x"]}, "needs the number of latent classes"),
        ({"classes": 2, "class_covariates": ["x", "x"]}, "twice"),
        ({"classes": 2, "group": "g"}, "group="),
        ({"classes": 2, "cluster": "g"}, "cluster="),
        ({"classes": 2, "latent_dist": {"f": "student_t(4)"}}, "latent_dist="),
        ({"latent_dist": "student_t(4)"}, "must map"),
        ({"latent_dist": {"f": "student_t(0)"}}, "positive degrees"),
        ({"latent_dist": {"f": "skew_normal(2)"}}, "classes="),
    ],
)
def test_options_are_refused_by_name(options, message):
    with pytest.raises(lb.ModelError, match=message):
        checked_options("cfa", options)
