"""Reading a Q-matrix and a hierarchy, and the table and prior that follow from them."""

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.density.values import constrain, evaluate
from lavbridge.model.cdm.coordinates import for_sampling
from tests.support.diagnosis import Q, profiles_of, responses, right_chances

DATA = responses(Q, 60)
WITH_ID = DATA.assign(id=range(100, 160))[["id", *DATA]]


def names(model):
    return [row.name for row in model.spec.rows]


def needs(model):
    details = model.spec.layout.details
    return dict(zip(details["items"], details["needs"], strict=True))


@pytest.mark.parametrize(
    ("data", "q"),
    [
        (WITH_ID.assign(age=30.5), Q[::-1]),
        (DATA.iloc[:, ::-1], Q.reset_index(names="item")),
        (WITH_ID, Q.to_numpy()),
        (WITH_ID, Q.reset_index(drop=True)),
        (WITH_ID, Q.set_axis([str(j) for j in range(1, 11)])),
        (DATA.astype(bool), Q.astype(bool)),
        (DATA.astype("Int64"), Q.to_numpy().tolist()),
    ],
)
def test_items_find_their_rows(data, q):
    model, plain = lb.cdm_model(data, q), lb.cdm_model(DATA, Q)
    assert needs(model) == needs(plain)
    assert np.array_equal(model.spec.data.cases.values, DATA[list(needs(model))])


def test_arrays_get_names():
    found = names(lb.cdm_model(DATA.to_numpy(), Q.to_numpy()))
    assert found[0] == "item1|guess"
    assert found[-1] == "prevalence.A3"


@pytest.mark.parametrize(
    ("data", "q", "message"),
    [
        (DATA, Q.mul(Q.index != "y4", axis=0), "no 1 for y4"),
        (DATA, Q.assign(d=0), "no 1 for d"),
        (DATA, Q.assign(b=2), "only 0 and 1, but does not under b"),
        (DATA, Q.assign(b=np.nan), "only 0 and 1"),
        (DATA, Q.rename(index={"y2": "Y2"}), "'Y2', which is not a column.*Did you mean 'y2'"),
        (DATA, Q[:-1], "no row for y10"),
        (DATA, Q.to_numpy()[:-1], "9 rows without item names, but the data have 10"),
        (DATA.assign(age=30), Q.to_numpy(), "10 rows without item names, but the data have 11"),
        (DATA, Q.reset_index(drop=True)[::-1], "not a column"),
        (DATA, pd.concat([Q, Q[:1]]), "repeats the name y1"),
        (DATA, Q.rename(columns={"a": "y1"}), "repeats the name y1"),
        (DATA, Q.rename(columns={"a": "b:c"}), "cannot be called 'b:c'"),
        (DATA, Q.to_numpy()[0], "must be a DataFrame or an array"),
        (DATA, None, "must be a DataFrame or an array"),
        (DATA + 1, Q, "'y1', row .* is not one of its categories, 0, 1"),
        (DATA[:0], Q, "no rows"),
        (DATA.to_dict(), Q, "must be a pandas DataFrame"),
    ],
)
def test_data_errors(data, q, message):
    with pytest.raises(lb.DataError, match=message):
        lb.cdm(data, q)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"rule": "DINA"}, "Did you mean 'dina'"),
        ({"hierarchy": "a -> b -> a"}, "goes in a circle"),
        ({"hierarchy": [("a", "B")]}, "Did you mean 'b'"),
        ({"hierarchy": {"a": "b"}}, "cannot be a dict"),
        ({"hierarchy": ["a", "b"]}, "Cannot read 'a'"),
        ({"priors": {"lambda": "normal(0,1)"}}, "no prior class 'lambda'"),
        ({"priors": {"slip": "uniform(.6,1)", "guess": "uniform(.5,1)"}}, "cannot be below 1"),
        ({"priors": {"main": "uniform(-2,0)"}}, "does not suit main"),
        ({"chain": 2}, "Did you mean 'chains'"),
        ({"backend": "stan"}, '"nuts", "gibbs"'),
    ],
)
def test_model_errors(keywords, message):
    with pytest.raises(lb.ModelError, match=message):
        lb.cdm(DATA, Q, **keywords)


def test_limits():
    with pytest.raises(lb.ModelError, match="17 attributes"):
        lb.cdm(DATA, np.ones((10, 17)))
    with pytest.raises(lb.ModelError, match="'y1' has 7 attributes"):
        lb.cdm(DATA, np.ones((10, 7)), "lcdm")


@pytest.mark.parametrize("hierarchy", ["a -> b -> c", "b > c; a > b", [("a", "b"), ["b", "c"]]])
def test_a_hierarchy_drops_the_effects_that_it_confounds(hierarchy):
    found = names(lb.cdm_model(DATA, Q, "lcdm", hierarchy))
    assert [name for name in found if name.startswith("y9")] == ["y9~1", "y9~a", "y9~a:c"]
    assert [name for name in found if name[0] in "abc"] == ["a~1", "b~1", "c~1"]


@pytest.mark.parametrize(("size", "n_terms"), [(1, 1), (5, 31), (6, 21), (10, 55)])
def test_few_profiles_are_saturated_and_many_pairwise(size, n_terms):
    table = lb.cdm_model(DATA, np.eye(size)[np.arange(10) % size]).table
    assert table.prior_class.isin(["attribute", "association"]).sum() == n_terms


@pytest.mark.parametrize("rule", ["dina", "dino", "lcdm"])
def test_prior_draws_are_monotone(rule):
    draws = lb.cdm_model(DATA, Q, rule).sample_prior(chains=1, draws=10, seed=1).draws()
    profiles = profiles_of(Q)
    has_all_of = (profiles.to_numpy()[:, None] >= profiles.to_numpy()).all(axis=2)
    for _, values in draws.iterrows():
        right = right_chances(values, profiles, Q, rule)
        assert (right[:, None] >= right)[has_all_of].all()


@pytest.mark.parametrize("hierarchy", [None, "a -> c"])
def test_the_samplers_coordinates_keep_the_lcdms_prior(hierarchy):
    priors = {"main": "lognormal(0,1)", "interaction": "student_t(4,1,2)"}
    spec = lb.cdm_model(DATA, Q, "lcdm", hierarchy, priors=priors).spec
    tape, d = for_sampling(spec).program.folded, len(spec.program.parameters)
    assert tape is not spec.program.folded
    for u in np.random.default_rng(0).standard_normal((5, d)):
        parameters, density = constrain(tape, u)
        up, down = (constrain(tape, u + step * np.eye(d))[0] for step in (1e-6, -1e-6))
        jacobian = np.linalg.slogdet((up - down) / 2e-6)[1]
        stated = evaluate(spec.program.prior, parameters)[1]
        assert density == pytest.approx(stated + jacobian, abs=1e-5)
