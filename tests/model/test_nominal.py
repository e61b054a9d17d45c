"""A categorical predictor gives the model of dummies that were made by hand."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import lavbridge as lb

QUICK = {"chains": 2, "cores": 1, "seed": 1}
DUMMIES = "region.north + region.south_west"


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    code, x = rng.integers(3, size=240), rng.normal(size=240)
    return pd.DataFrame(
        {
            "y": np.array([0, 2, -1])[code] + x + rng.normal(size=240),
            "x": x,
            "z": rng.normal(size=240),
            "region": np.array(["east", "north", "south west"])[code],
            "sex": rng.choice(["m", "f"], 240),
            "g": rng.choice(["a", "b"], 240),
            "school": np.arange(240) // 8,
        }
    )


def by_hand(data):
    columns = {"region.north": data.region == "north", "region.south_west": data.region > "s"}
    return data.drop(columns="region").assign(sex=data.sex == "m", **columns)


def assert_same(model, expected):
    pd.testing.assert_frame_equal(model.table, expected.table)
    for spec, other in zip(model.specs, expected.specs, strict=True):
        assert spec.data.names == other.data.names
        np.testing.assert_allclose(
            spec.data.description.covariance, other.data.description.covariance, atol=1e-12
        )


@pytest.fixture(scope="module")
def fit(data):
    return lb.sem("y ~ x + region + sex", data, **QUICK)


@pytest.mark.parametrize(
    ("syntax", "written", "options"),
    [
        ("y ~ x + region + sex", f"y ~ x + {DUMMIES} + sex", {}),
        ("y ~ x + x:region", "y ~ x + x:region.north + x:region.south_west", {}),
        ("y ~ sex:region", "y ~ sex:region.north + sex:region.south_west", {}),
        ("y + z ~ region + 1", f"y + z ~ {DUMMIES} + 1", {}),
        ("y ~ b*region.north", "y ~ b*region.north", {}),
        ("y ~ 0*region + x", "y ~ 0*region.north + 0*region.south_west + x", {}),
        (
            'y ~ prior("normal(0,1)")*region\ny ~ b*region.north\nd := b + 1\nb > -9',
            'y ~ prior("normal(0,1)")*b*region.north + prior("normal(0,1)")*region.south_west\n'
            "d := b + 1\nb > -9",
            {},
        ),
        (
            "y ~ region + x",
            f"y ~ {DUMMIES} + x",
            {"group": "g", "group_equal": "regressions"},
        ),
        (
            "group: a\ny ~ region + b*region.north\ngroup: b\ny ~ region",
            f"group: a\ny ~ b*{DUMMIES}\ngroup: b\ny ~ {DUMMIES}",
            {"group": "g"},
        ),
        (
            "level: 1\ny ~ region\nlevel: 2\ny ~~ y",
            f"level: 1\ny ~ {DUMMIES}\nlevel: 2\ny ~~ y",
            {"cluster": "school"},
        ),
    ],
)
def test_the_model_is_that_of_dummies(data, syntax, written, options):
    model = lb.Model(syntax, data, **options)
    assert_same(model, lb.Model(written, by_hand(data), **options))
    assert model.spec.layout.syntax == syntax


def test_options_that_name_a_predictor_name_its_dummies(data):
    names = DUMMIES.split(" + ")
    assert_same(
        lb.Model("y ~ x", data, classes=2, class_covariates=["region"]),
        lb.Model("y ~ x", by_hand(data), classes=2, class_covariates=names),
    )
    tied = {"group": "g", "group_equal": "regressions"}
    assert_same(
        lb.Model("y ~ region + x", data, group_partial="y ~ region", **tied),
        lb.Model(
            f"y ~ {DUMMIES} + x", by_hand(data), group_partial=[f"y~{x}" for x in names], **tied
        ),
    )


def test_a_categorical_s_own_order_and_used_levels_count(data):
    region = pd.Categorical(data.region, ["moon", "south west", "north", "east"])
    sex = pd.Categorical(np.where(data.sex == "m", 1, 2))
    found = lb.Model("y ~ region + sex", data.assign(region=region, sex=sex)).spec.data
    assert found.names == ("y", "region.north", "region.east", "sex")
    assert np.array_equal(found.cases.values[:, 3], data.sex == "f")
    assert lb.Model("y ~ x", data.assign(x=data.x.astype(str))).spec.data.levels == {}


def test_any_text_gives_a_name_that_lavaan_reads(data):
    rows = data.assign(region=["a", "m²", "b`c", "鼎航"] * 60)
    names = lb.Model("y ~ region", rows).spec.data.names
    assert names == ("y", "region.b_c", "region.m_", "region.鼎航")


def test_listwise_drops_rows_without_a_level_or_a_group(data):
    holes = data.copy()
    holes.loc[0, ["region", "y"]] = "centre", np.nan
    holes.loc[1, "region"], holes.loc[2, "region"], holes.loc[3, "g"] = None, " ", None
    options = {"group": "g", "missing": "listwise"}
    expected = lb.Model("y ~ region", data[4:], **options)
    for given in (holes, dd.from_pandas(holes, npartitions=3)):
        model = lb.Model("y ~ region", given, **options)
        assert_same(model, expected)
        assert model.spec.data.n_dropped == 4


def test_partitions_and_imputations_share_their_levels(data):
    rows, syntax = (
        data.sort_values("region", ascending=False, ignore_index=True),
        "y ~ region + sex",
    )
    expected, parts = lb.Model(syntax, rows), dd.from_pandas(rows, npartitions=5)
    for given in (parts, parts.astype({"region": "category"})):
        assert_same(lb.Model(syntax, given), expected)
        assert_same(expected.with_data(given), expected)
    sets = [data, data.assign(region=np.roll(data.region, 1))]
    assert_same(lb.Model(syntax, sets), lb.Model(f"y ~ {DUMMIES} + sex", list(map(by_hand, sets))))


def test_estimates_are_least_squares_and_lavaan_s(data, fit):
    design = by_hand(data)[["x", *DUMMIES.split(" + "), "sex"]].assign(one=1).to_numpy(float)
    slopes = np.linalg.lstsq(design, data.y)[0][:4]
    table = fit.parameters().query("op == '~'")
    assert (abs(table["mean"] - slopes) < 0.3 * table["sd"]).all()
    np.testing.assert_allclose(
        fit.compare_lavaan().query("op == '~'")["lavaan_est"], slopes, atol=1e-4
    )


def test_a_saved_fit_keeps_its_levels_for_new_rows(data, fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = lb.load(tmp_path / "fit.nc")
    text = " ".join(loaded.summary().split())
    assert "Reference level of region east" in text
    assert "Reference level of sex f (1 is m)" in text
    north = data[data.region == "north"]
    pd.testing.assert_frame_equal(
        loaded.predict(north.drop(columns="y")), fit.predict(targets="y").loc[north.index]
    )
    with pytest.raises(lb.DataError, match="'moon' is not one of its levels, east, north"):
        loaded.predict(north.assign(region="moon"))
    with pytest.raises(lb.DataError, match="'region' has missing cells"):
        loaded.predict(north.assign(region=None))


def test_simulated_and_imputed_frames_have_the_levels(data, fit):
    incomplete = lb.sem("y ~ x + region + sex", data.assign(x=data.x.mask(data.z > 1)), **QUICK)
    for frame in (fit.simulate(1)[0], incomplete.simulate(1)[0], incomplete.impute(1)[0]):
        assert frame[["region", "sex"]].astype(str).equals(data[["region", "sex"]])
        assert "region.north" in lb.Model("y ~ x + region + sex", frame).spec.data.names


@pytest.mark.parametrize(
    ("syntax", "change", "message"),
    [
        ("y ~ b*region", {}, r"all levels equal.*y ~ region \+ b\*region.north"),
        ("y ~ region + b*region.east", {}, "no dummy of 'region'.*reference level east"),
        ("y ~ region; region ~ x", {}, "'region' has unordered categories"),
        ("y ~ region", {"region.north": 1}, "both a column and a dummy"),
        ("y ~ region", {"region": ["a", "b", "c", None] * 60}, "missing cells.*listwise"),
        ("y ~ x:region", {"region": ["a", "b", "c", None] * 60}, "missing cells.*listwise"),
        ("y ~ region", {"region": ["a", "b c", "b-c"] * 80}, "dummies of one name"),
        ("y ~ region", {"region": ["a", "b", "B "] * 80}, "both 'B ' and 'b'"),
        ("y ~ region", {"region": ["a", "b.", "\uff42"] * 80}, "both 'b.' and"),
        ("y ~ region", {"region": ["1", "2", "n/a"] * 80}, "'n/a' is text"),
        ("y ~ region", {"region": ["1%", "2%", "5%"] * 80}, "'1%' is text"),
        ("y ~ region", {"region": "a"}, "'region' is constant"),
        ("y ~ region", {"region": [f"p{k}" for k in range(240)]}, "more than the 50 levels"),
    ],
)
def test_what_would_mislead_is_refused(data, syntax, change, message):
    for given in (frame := data.assign(**change), dd.from_pandas(frame, npartitions=2)):
        with pytest.raises(lb.LavbridgeError, match=message):
            lb.Model(syntax, given)


def test_other_data_must_have_the_model_s_levels(data):
    model = lb.Model("y ~ region + x", data)
    with pytest.raises(lb.DataError, match="No usable row has the level 'east'"):
        model.with_data(data[data.region != "east"])
    with pytest.raises(lb.DataError, match="one slope for 'x'"):
        model.with_data(data.assign(x=pd.Categorical(data.school)))


def test_a_group_s_own_slopes_need_the_reference_level(data):
    rows = data[(data.region != "east") | (data.g == "a")]
    with pytest.raises(lb.DataError, match="Group 'b' has no row with 'east'"):
        lb.Model("y ~ region", rows, group="g")
    assert lb.Model("y ~ region", rows, group="g", group_equal="regressions").spec.data.levels
